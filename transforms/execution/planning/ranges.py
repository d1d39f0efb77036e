"""Split a document into page ranges. The boundaries depend only on the file, so all attempts agree on them."""

from schemas.extraction import ExtractionOptions
from schemas.records import PageRange, PageRangeResult
from schemas.sources import Source
from transforms.registry import list_engines

_RANGE_BYTES = 8 << 20
_MIN_PAGES = 8
_MAX_PAGES, _MAX_SLOW_PAGES = 128, 16
_MAX_RANGES = 64  # Each range reopens the file, at a cost that grows with its size.


def compute_range_length(size: int, page_count: int, options: ExtractionOptions) -> int:
    if options.stop_at_damage:  # A later range would not know whether an earlier page is damaged.
        return page_count
    max_length = _MAX_SLOW_PAGES if options.page_renders or list_engines(options)[0].is_slow else _MAX_PAGES
    target_length = min(max(_RANGE_BYTES * page_count // max(size, 1), _MIN_PAGES), max_length)
    range_count = min(-(-page_count // target_length), _MAX_RANGES)
    return -(-page_count // range_count)


def list_following_ranges(source: Source, first_result: PageRangeResult) -> list[PageRange]:
    """Return the ranges that follow the first range of a document."""
    length, page_count = first_result.stop, first_result.page_count
    starts = range(length, page_count, length or 1)
    return [
        PageRange(source, start, min(start + length, page_count), page_count, first_result.min_failure_count)
        for start in starts
    ]


def list_deferred_ranges(source: Source, result: PageRangeResult) -> list[PageRange]:
    """Return a range for each deferred page of `result`."""
    return [
        PageRange(source, index, index + 1, result.page_count, deferred_segment=result.segments[segment_index])
        for index, segment_index in result.deferred_pages
    ]


def list_later_ranges(source: Source, result: PageRangeResult) -> list[PageRange]:
    """Return the work that follows from `result`: the other ranges after a first one, and its deferred pages."""
    if result.is_deferred:
        return []
    return [*([] if result.start else list_following_ranges(source, result)), *list_deferred_ranges(source, result)]
