"""The functions that the templates use to format text and build URLs."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from flask import g, request, url_for

from schemas.search import Span
from transforms.web.inventory import Json
from transforms.web.request_parameters import FILTERS

_DOC_ID = re.compile("[0-9a-f]{32}")
_LABELS = {
    "ok": "Read in full",
    "partial": "Read in part",
    "failed": "Could not be read",
    "needs_ocr": "Awaiting OCR",
    "truncated": "Cut short",
    "native": "The file's own text",
    "ocr": "Recognised by OCR",
    "mixed": "Both",
    "none": "No text",
    "unmanaged": "Plain file",
    "extras": "Notes, links and forms",
    "record": "Record",
    "properties": "File properties",
}


def format_label(code: str) -> str:
    return _LABELS.get(code) or code.replace("_", " ").capitalize()


def format_filter_value(name: str, value: object) -> str:
    if name == "file" and _DOC_ID.fullmatch(str(value)):
        return "one document"
    return format_label(str(value)) if name == "access" else str(value)


def format_count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or f'{singular}s'}"


def get_display_name(document: Json) -> str:
    return str(document["title"] or document["filename"] or "Untitled")


def split_at_marks(text: str, marks: Iterable[Span]) -> Iterator[tuple[str, int]]:
    """Yield the segments of `text`, each with its mark number or 0, so that the template escapes each one."""
    offset = 0
    for number, (start, end) in enumerate(marks, 1):
        if offset <= start < len(text):
            yield text[offset:start], 0
            yield text[start:end], number
            offset = end
    yield text[offset:], 0


def build_url(endpoint: str, **changes: Any) -> str:
    """Return the URL of `endpoint` with the current search parameters, without `offset`, updated by `changes`."""
    current: dict[str, Any] = {name: request.args.getlist(name) for name in ("q", "by", "limit", *FILTERS)}
    return url_for(endpoint, **{name: value for name, value in (current | changes).items() if value})


def build_toggle_url(endpoint: str, name: str, value: object) -> str:
    selected = list(map(str, getattr(g.parameters, name)))
    values = [other for other in selected if other != str(value)] if str(value) in selected else [*selected, str(value)]
    return build_url(endpoint, **{name: values})


def build_document_url(doc_id: str, **position: Any) -> str:
    """Return a document's URL. It retains the search parameters for the link back to the results."""
    return build_url("document", doc_id=doc_id, **{"offset": g.parameters.offset} | position)


def get_spans(matches: Iterable[Json]) -> list[Span]:
    return [(match["start"], match["end"]) for match in matches]
