"""The parameters and results of a search."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import Literal, NamedTuple

from schemas.access import RESTRICTED_ACCESS, Access
from schemas.codes import UsageError

MAX_QUERY_LENGTH = 1000  # Characters.
MAX_ALERT_TERMS = 10_000
MAX_HITS = 100_000  # The limit on `offset + limit`.
_STRICTNESS = ("unmanaged", *Access)

Box = tuple[float, float, float, float]  # x0, top, x1, bottom, in the coordinate system of the tables.
Span = tuple[int, int]
Grouping = Literal["page", "document"]
FacetName = Literal["collection", "author", "year", "access"]


class QueryError(UsageError):
    """An invalid query. The message is safe to show to a public user."""


def build_access_label(access: str, public_until: date | str | None) -> str:
    """Return `access` and, after a space, the last day of its lease. Unlike `access`, the label never goes stale."""
    return f"{access} {public_until}" if public_until and access not in RESTRICTED_ACCESS else access


def get_current_access(label: str) -> str:
    access, _, public_until = label.partition(" ")
    return Access.RESTRICTED.value if public_until and public_until < date.today().isoformat() else access


def combine_access_labels(*labels: str) -> str:
    """Return a label with the strictest level and the earliest lease expiry of `labels`."""
    levels, _, leases = zip(*(label.partition(" ") for label in labels), strict=True)
    return build_access_label(max(levels, key=_STRICTNESS.index), min(filter(None, leases), default=None))


class Audience(StrEnum):
    OPERATOR = "operator"
    PUBLIC = "public"
    ASSUME_PUBLIC = "assume_public"  # Like PUBLIC, but `unknown` access counts as public.

    def can_see(self, label: str | None) -> bool:
        """Return True if content with the access level or access label `label` is visible today."""
        access = get_current_access(label or "")
        if self == Audience.OPERATOR or access in (Access.PUBLIC, "unmanaged"):
            return True
        return self == Audience.ASSUME_PUBLIC and access == Access.UNKNOWN


class TextOrigin(StrEnum):
    """The kind of text that a hit is in."""

    PAGE = "page"
    EXTRAS = "extras"
    RECORD = "record"
    PROPERTIES = "properties"  # A DSpace file's embedded metadata, which has the access level of the file.


class Filters(NamedTuple):
    """A document must match one value of each non-empty filter.

    A file is an id, a name or a pattern with * and ?. A collection is a name, a handle or an id.
    An author is a full name as in the facet, or consecutive words of one.
    """

    files: tuple[str, ...] = ()
    collections: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    years: tuple[int, ...] = ()
    access: tuple[str, ...] = ()


class Record(NamedTuple):
    """A document as visible to one audience, or a DSpace item with no file. `access` is the level of the file.

    If `is_readable` is False, only the item's metadata is visible. `source` is set only for the operator.
    """

    doc_id: str
    filename: str = ""
    title: str = ""
    authors: Sequence[str] = ()
    year: int | None = None
    collections: Sequence[str] = ()
    handle: str = ""
    item_id: str = ""
    access: str = ""
    embargo_until: str = ""
    status: str = ""
    page_count: int = 0
    media_type: str = ""
    sha256: str = ""
    source: str = ""
    metadata: Sequence[tuple[str, str]] = ()
    parent_doc_id: str = ""
    is_readable: bool = True


class Match(NamedTuple):
    """The span `text[start:end]` with one box per line. `boxes` is empty for text without coordinates."""

    start: int
    end: int
    boxes: list[Box]


class Snippet(NamedTuple):
    """One line of plain text, and the spans of the matches in it."""

    text: str
    marks: list[Span]


class Hit(NamedTuple):
    """A page, its extras or a record. The offsets of `matches` are into `text`, which for a page is `pages.text`."""

    record: Record
    found_in: TextOrigin
    page_number: int | None
    width_pt: float
    height_pt: float
    score: float
    text: str
    snippet: Snippet
    matches: list[Match]


class DocumentHit(NamedTuple):
    """A document with its top-ranked `hits`, out of `hit_count`."""

    record: Record
    score: float
    hit_count: int
    hits: list[Hit]


class Results(NamedTuple):
    """By page, `total` counts hits and `documents` is empty. By document, `hits` are those of `documents`.

    Facets count documents, with either grouping.
    """

    total: int
    hits: list[Hit]
    documents: list[DocumentHit]
    facets: dict[FacetName, list[tuple[str, int]]]
