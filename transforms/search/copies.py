"""Write highlighted PDFs and page previews for a list of hits."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from schemas.codes import InputError
from schemas.search import Hit, Record
from transforms.search.library import Library
from transforms.search.rendering import NotAvailableError, Renderer, marks_of
from transforms.workers.pool import count_usable_cores

_MAX_STEM_LENGTH = 50  # Characters, of up to four bytes each.


def build_file_stem(record: Record) -> str:
    """Return a safe file stem. The doc_id prefix makes it unique, and keeps a copy from overwriting its source."""
    name = re.sub(r"[^\w.-]+", "_", re.sub(r"(?i)\.pdf$", "", record.filename)).lstrip(".-")
    return f"{name[:_MAX_STEM_LENGTH] or 'document'}-{record.doc_id[:8]}"


def write_copies(
    library: Library, query: str, hits: Sequence[Hit], pdf_directory: Path | None, png_directory: Path | None, ppi: int
) -> Iterator[tuple[Record, str]]:
    """Write the copies and previews, and yield (record, reason) for each failure, which does not stop the others."""
    pages: defaultdict[Record, set[int]] = defaultdict(set)
    for hit in hits:
        pages[hit.record].update([hit.page_number] if hit.page_number else [])

    def write_document(record: Record) -> list[str]:
        marks, reasons = marks_of(library.hits_in(record.doc_id, query)), []
        for page_number in (*([None] if pdf_directory else ()), *(sorted(pages[record]) if png_directory else ())):
            try:
                if page_number and png_directory:
                    boxes = [box for match_boxes in marks.get(page_number, ()) for box in match_boxes]
                    png = renderer.render_png(record.doc_id, page_number, ppi, boxes)
                    (png_directory / f"{build_file_stem(record)}-p{page_number}.png").write_bytes(png)
                elif pdf_directory:
                    renderer.write_pdf(record.doc_id, pdf_directory / f"{build_file_stem(record)}.pdf", marks)
            except NotAvailableError:  # A record without a file, or a web page.
                break
            except InputError as error:
                reasons.append(error.detail)
        return list(dict.fromkeys(reasons))

    with ThreadPoolExecutor(count_usable_cores()) as threads, contextlib.closing(Renderer(library)) as renderer:
        for record, reasons in zip(pages, threads.map(write_document, pages), strict=True):
            yield from ((record, reason) for reason in reasons)
