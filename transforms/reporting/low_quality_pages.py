"""Detection of pages that need OCR or have garbled text."""

from collections import defaultdict
from dataclasses import dataclass

from schemas.codes import PageStatus
from transforms.reporting.overview import read_sources
from transforms.signals.garbling import compute_invalid_word_ratio, count_garbled_characters
from transforms.signals.language import sample_middle
from transforms.store.output import Output
from transforms.store.parquet import scan_rows

_MAX_GARBLED_RATIO = 0.1
_SAMPLE_LENGTH = 400
_MIN_SAMPLE_LENGTH = 80


@dataclass
class PageList:
    source: str
    pages: list[int]


def find_low_quality_pages(output: Output) -> tuple[list[PageList], list[PageList]]:
    """Return the pages that need OCR and the garbled pages, each grouped by document."""
    needs_ocr: defaultdict[str, list[int]] = defaultdict(list)
    garbled: defaultdict[str, list[int]] = defaultdict(list)
    columns = ("doc_id", "page_number", "status", "text")
    for doc_id, page_number, status, text in scan_rows(output, "pages", columns):
        if status == PageStatus.NEEDS_OCR:
            needs_ocr[doc_id].append(page_number)
        elif is_garbled(text):
            garbled[doc_id].append(page_number)
    sources = sorted((source, doc_id) for doc_id, source in read_sources(output, {*needs_ocr, *garbled}).items())

    def group_pages(pages_by_id: dict[str, list[int]]) -> list[PageList]:
        return [PageList(source, sorted(pages_by_id[doc_id])) for source, doc_id in sources if doc_id in pages_by_id]

    return group_pages(needs_ocr), group_pages(garbled)


def is_garbled(text: str) -> bool:
    """Return True if a sample from the middle of `text` has many invalid characters or implausible words."""
    sample = sample_middle(text, _SAMPLE_LENGTH)
    if len(sample) < _MIN_SAMPLE_LENGTH:
        return False
    return max(count_garbled_characters(sample) / len(sample), compute_invalid_word_ratio(sample)) > _MAX_GARBLED_RATIO
