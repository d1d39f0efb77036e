"""Build the `alerts` table from a shard's other tables, so that changing the terms requires no re-extraction."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from schemas.search import Span
from transforms.search.alerts.term_matcher import TermMatcher
from transforms.search.passages import Passage, read_extras_passages, read_page_passages
from transforms.search.text.boxes import SIDES, Words
from transforms.store.parquet import TableReader

_Match = tuple[Passage, Span, str, str]  # The passage, the span in it, the term, and the matched text.


class _Page(NamedTuple):
    """`joins` is `Words.joins`, and `body` is the span between the running header and footer."""

    passage: Passage
    joins: Sequence[int]
    body: Span


def build_alert_rows(terms: tuple[str, ...], read_table: TableReader) -> Iterator[dict[str, Any]]:
    matcher, groups = TermMatcher(terms), read_table("documents", ("doc_id", "filename", "handle", "access"))
    documents = {row["doc_id"]: row for group in groups for row in group.to_pylist()}
    extras = (match for passage in read_extras_passages(read_table) for match in _find_in_passage(matcher, passage))
    for matches in (_find_in_pages(matcher, read_table), extras):
        for passage, (start, end), term, text in matches:
            boxes = Words(passage.words).boxes(passage.text, start, end)
            yield documents[passage.doc_id] | {
                "page_number": passage.page_number or None,
                "found_in": passage.origin,
                "term": term,
                "text": text,
                "start": start,
                "end": end,
                "boxes": [dict(zip(SIDES, box, strict=True)) for box in boxes],
            }


def _find_in_passage(matcher: TermMatcher, passage: Passage) -> Iterator[_Match]:
    for (start, end), term in matcher.find_terms(passage.text, Words(passage.words).joins()):
        yield passage, (start, end), term, passage.text[start:end]


def _find_in_pages(matcher: TermMatcher, read_table: TableReader) -> Iterator[_Match]:
    bodies = (row for group in read_table("pages", ("body_start", "body_end")) for row in group.to_pylist())
    previous: _Page | None = None
    for passage, row in zip(read_page_passages(read_table), bodies, strict=True):
        page = _Page(passage, Words(passage.words).joins(), (row["body_start"] or 0, row["body_end"] or 0))
        if previous and previous.passage.doc_id == passage.doc_id:
            for span, term, text in sorted(set(_find_across_pages(matcher, previous, page))):
                yield previous.passage, span, term, text
        yield from _find_in_passage(matcher, passage)
        if page.body[0] < page.body[1]:  # A sentence continues past a page without body text, such as a figure.
            previous = page


def _find_across_pages(matcher: TermMatcher, first: _Page, second: _Page) -> Iterator[tuple[Span, str, str]]:
    """Yield (span on `first`, term, matched text), both with and without the running footer and header."""
    for stop in {first.body[1], len(first.passage.text)}:
        for start in {second.body[0], 0}:
            left = max(stop - matcher.max_match_length, 0)
            tail = first.passage.text[left:stop].rstrip()
            head = second.passage.text[start : start + matcher.max_match_length]
            joins = [offset - left for offset in first.joins if 0 < offset - left < len(tail)]
            joins += (len(tail) + 1 + offset - start for offset in second.joins if 0 < offset - start < len(head))
            text = f"{tail}\n{head}"
            for (begin, end), term in matcher.find_terms(text, joins):
                if begin < len(tail) < end - 1:
                    yield (left + begin, left + len(tail)), term, text[begin:end]
