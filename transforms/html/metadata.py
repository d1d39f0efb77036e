"""Extraction of a web page's title, author, dates and language from JSON-LD, meta tags and elements."""

import contextlib
import email.utils
import html
import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

# In order of precedence. `ld:` is JSON-LD, and a name in angle brackets is an element.
_TITLE = "citation_title og:title ld:headline dc.title dcterms.title twitter:title <title>".split()
_AUTHOR = (
    "citation_author ld:author author dc.creator dcterms.creator article:author parsely-author sailthru.author byl <a>"
).split()
_PUBLISHED = (
    "citation_publication_date citation_date article:published_time ld:datePublished datepublished dcterms.issued "
    "dc.date.issued dc.date dcterms.date dcterms.created date pubdate publishdate publish-date parsely-pub-date "
    "sailthru.date article.published ld:dateCreated <time>"
).split()
_MODIFIED = "article:modified_time ld:dateModified datemodified og:updated_time dcterms.modified last-modified".split()
_LANGUAGE = "<lang> content-language citation_language dc.language dcterms.language ld:inLanguage og:locale".split()
_CREATIVE_WORK_TYPE = re.compile("Article|Posting|Report|Review|WebPage|Recipe|Book|Thesis")
_NUMERIC_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?!\d).*)?)?")
_LANGUAGE_TAG = re.compile(r"([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8})*)(?:\s*,.*)?")
_MAX_VALUE_LENGTH = 2000

_ValuesByName = dict[str, list[str]]


class PageMetadata(NamedTuple):
    title: str | None = None
    author: str | None = None
    created: datetime | None = None
    modified: datetime | None = None
    language: str | None = None


def extract_metadata(entries: Sequence[tuple[str, str]]) -> PageMetadata:
    values_by_name: _ValuesByName = {}
    for name, value in entries:
        for key, text in _parse_json_ld(value) if name == "<script>" else [(name, value)]:
            if text := " ".join(text[:_MAX_VALUE_LENGTH].split()):
                values_by_name.setdefault(key, []).append(text)
    return PageMetadata(
        _select_title(values_by_name),
        next(filter(None, (_join_authors(name, values_by_name.get(name, [])) for name in _AUTHOR)), None),
        next(filter(None, map(_parse_timestamp, _iter_values(values_by_name, _PUBLISHED))), None),
        next(filter(None, map(_parse_timestamp, _iter_values(values_by_name, _MODIFIED))), None),
        next(filter(None, map(_parse_language, _iter_values(values_by_name, _LANGUAGE))), None),
    )


def _iter_values(values_by_name: _ValuesByName, names: Sequence[str]) -> Iterator[str]:
    return (value for name in names for value in values_by_name.get(name, ()))


def _select_title(values_by_name: _ValuesByName) -> str | None:
    title = next(_iter_values(values_by_name, _TITLE), None)
    if title and (site := next(_iter_values(values_by_name, ["og:site_name"]), None)):
        return re.sub(rf" [-|\u2013\u2014·] {re.escape(site)}$", "", title)
    return title


def _join_authors(name: str, values: list[str]) -> str:
    """Join the distinct author names. Only the first `<a>` counts: later ones belong to other articles."""
    names = (re.sub(r"^[Bb]y ", "", value) for value in (values[:1] if name == "<a>" else values))
    return "; ".join(dict.fromkeys(name for name in names if not re.match("https?://|@", name)))


def _parse_timestamp(text: str) -> datetime | None:
    """Parse `text` as a timestamp, in UTC if it has no time zone. Return None if it is invalid."""
    for parse in (datetime.fromisoformat, _parse_date, email.utils.parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError):
            timestamp = parse(text)
            if timestamp.year > 1:  # .NET serializes a missing date as year 1.
                return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    return None


def _parse_date(text: str) -> datetime:
    if match := _NUMERIC_DATE.fullmatch(text):
        return datetime(int(match[1]), int(match[2] or 1), int(match[3] or 1))
    return datetime.strptime(text, "%B %d, %Y")


def _parse_language(text: str) -> str | None:
    match = _LANGUAGE_TAG.fullmatch(text)
    return match and match[1].lower() + match[2].replace("_", "-")


def _parse_json_ld(script: str) -> Iterator[tuple[str, str]]:
    try:
        roots = _list_objects(json.loads(script, strict=False))
    except ValueError, RecursionError:
        return
    nodes = [node for root in roots for node in (root, *_list_objects(root.get("@graph")))]
    names = {str(node["@id"]): node.get("name") for node in nodes if "@id" in node}
    for work in (node for node in nodes if _CREATIVE_WORK_TYPE.search(str(node.get("@type")))):
        for key in ("headline", "author", "datePublished", "dateCreated", "dateModified", "inLanguage"):
            for value in _ensure_list(work.get(key)):
                text = value.get("name") or names.get(str(value.get("@id"))) if isinstance(value, dict) else value
                if isinstance(text, str):
                    yield f"ld:{key}", html.unescape(text[:_MAX_VALUE_LENGTH]).encode(errors="replace").decode()


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _list_objects(value: Any) -> list[dict[str, Any]]:
    return [member for member in _ensure_list(value) if isinstance(member, dict)]
