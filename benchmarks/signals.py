"""Measure the CPU time of the signal columns, the coverage of `language`, and header and footer detection.

A page's language is compared with the most frequent language of its document.
Headers and footers are compared with the text that the PDF's producer marked as pagination.
Producers leave many unmarked, so the precision is a lower bound.
"""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import pypdfium2
import pypdfium2.raw as pdfium

from benchmarks.harness import build_ingest_command, create_corpus_parser, create_temporary_directory, time_command
from pagequarry import Document, read_documents
from transforms.signals.columns import add_signals


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of born-digital PDFs").parse_args().corpus
    with create_temporary_directory() as directory:
        time_command(build_ingest_command(corpus, directory / "out", "--images=none", "--no-attachments"))
        print(f"{measure_microseconds_per_page(directory / 'out'):.0f} microseconds of CPU per page")
        documents = list(read_documents(directory / "out"))
    print(f"language, in pages: {dict(sum(map(count_language_results, documents), Counter[str]()))}")
    marked = [counts for document in documents if (counts := count_margin_words(document))["marked"]]
    total = sum(marked, Counter[str]())
    print(f"headers and footers, in words of {len(marked)} documents: {dict(total)}")
    print(
        f"precision {total['both'] / (total['detected'] or 1):.3f}, recall {total['both'] / (total['marked'] or 1):.3f}"
    )


def measure_microseconds_per_page(output: Path) -> float:
    batches = pq.read_table(output / "pages").combine_chunks().to_batches(256)
    times = []
    for _ in range(5):
        start_time = time.process_time()
        rows = sum(add_signals(batch).num_rows for batch in batches)
        times.append((time.process_time() - start_time) / rows)
    return 1e6 * float(min(times))


def count_language_results(document: Document) -> Counter[str]:
    codes = [page.language for page in document.pages if page.word_count]
    same_count, null_count = max(Counter(filter(None, codes)).values(), default=0), codes.count(None)
    return Counter(same=same_count, null=null_count, other=len(codes) - same_count - null_count)


def count_margin_words(document: Document) -> Counter[str]:
    counts: Counter[str] = Counter()
    if document.pages and document.media_type == "application/pdf":
        with pypdfium2.PdfDocument(document.source) as pdf:
            for page in (page for page in document.pages if page.word_count):
                pdf_page = pdf[page.page_number - 1]
                areas = [
                    get_bounds(pdf_page, page_object)
                    for page_object in pdf_page.get_objects(max_depth=1)
                    if is_pagination(page_object)
                ]
                for word in page.words("thousandths"):
                    x, y = (word.box.x0 + word.box.x1) / 2, (word.box.top + word.box.bottom) / 2
                    is_marked = any(x0 <= x <= x1 and top <= y <= bottom for x0, top, x1, bottom in areas)
                    is_detected = not page.body_start <= word.start < page.body_end
                    counts.update(words=1, marked=is_marked, detected=is_detected, both=is_marked and is_detected)
    return counts


def is_pagination(page_object: Any) -> bool:
    """Return True if `page_object` is text in an artifact with an Attached key, as headers and footers have."""
    count = pdfium.FPDFPageObj_CountMarks(page_object) if page_object.type == pdfium.FPDF_PAGEOBJ_TEXT else 0
    marks = (pdfium.FPDFPageObj_GetMark(page_object, index) for index in range(count))
    return any(pdfium.FPDFPageObjMark_GetParamValueType(mark, b"Attached") for mark in marks)


def get_bounds(page: Any, page_object: Any) -> tuple[int, int, int, int]:
    """Return the bounds of `page_object` in thousandths of `page`, with a small padding."""
    left, bottom, right, top = page_object.get_bounds()
    converter = pypdfium2.PdfPosConv(page, (0, 0, 1000, 1000, 0))
    xs, ys = zip(converter.to_bitmap(left, top), converter.to_bitmap(right, bottom), strict=True)
    return min(xs) - 2, min(ys) - 5, max(xs) + 2, max(ys) + 5


if __name__ == "__main__":
    main()
