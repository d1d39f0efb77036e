"""Search results as text and as JSON."""

import json
from collections.abc import Iterator

from pipelines.cli.formatting import escape_control_characters, format_count
from schemas.search import Grouping, Hit, Record, Results, Snippet, TextOrigin

_BOLD, _HIGHLIGHT, _RESET = "\x1b[1m", "\x1b[30;43m", "\x1b[0m"
_RECORD_FIELDS = ("doc_id", "filename", "title", "handle", "access")


def format_hit_json(hit: Hit) -> str:
    matches = [match._asdict() | {"text": hit.text[match.start : match.end]} for match in hit.matches]
    hit_fields = {
        "page_number": hit.page_number,
        "found_in": hit.found_in,
        "score": hit.score,
        "snippet": hit.snippet.text,
    }
    return json.dumps(
        {name: getattr(hit.record, name) or None for name in _RECORD_FIELDS} | hit_fields | {"matches": matches}
    )


def format_results(results: Results, in_colour: bool) -> Iterator[str]:
    bold, reset = (_BOLD, _RESET) if in_colour else ("", "")
    for document in results.documents:
        yield f"{bold}{_format_record(document.record)}{reset} ({format_count(document.hit_count, 'hit')})"
        yield from (f"  {_format_location(hit)}: {_format_snippet(hit.snippet, in_colour)}" for hit in document.hits)
    for hit in () if results.documents else results.hits:
        yield f"{bold}{_format_record(hit.record)}, {_format_location(hit)}{reset}"
        yield f"  {_format_snippet(hit.snippet, in_colour)}"


def format_total(results: Results, by: Grouping) -> str:
    listed_count = len(results.documents if by == "document" else results.hits)
    total = format_count(results.total, "document" if by == "document" else "hit")
    return (
        "Nothing was found."
        if not results.total
        else f"{total}."
        if listed_count == results.total
        else f"{listed_count} of {total}."
    )


def _format_record(record: Record) -> str:
    restriction = [record.access] if record.handle and not record.is_readable else []
    return escape_control_characters(
        " · ".join(filter(None, (record.filename or record.title, record.handle, *restriction)))
    )


def _format_location(hit: Hit) -> str:
    if not hit.page_number:
        return hit.found_in
    return f"page {hit.page_number}" + (" (extras)" if hit.found_in == TextOrigin.EXTRAS else "")


def _format_snippet(snippet: Snippet, in_colour: bool) -> str:
    line, offset = "", 0
    for start, end in snippet.marks if in_colour else ():
        line += (
            escape_control_characters(snippet.text[offset:start])
            + _HIGHLIGHT
            + escape_control_characters(snippet.text[start:end])
            + _RESET
        )
        offset = end
    return line + escape_control_characters(snippet.text[offset:])
