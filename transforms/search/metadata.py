"""Read the file properties and DSpace item records that the index and the sinks share."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from schemas.search import Record, build_access_label
from transforms.store.output import Output
from transforms.store.parquet import scan_rows
from transforms.store.policy import Policy
from transforms.store.visibility import is_content, read_labelled_rows

_COPIED_COLUMNS = "filename title handle item_id access embargo_until status media_type sha256 source".split()
_AUTHOR_FIELDS = ("dc.contributor.author", "dc.creator", "dcterms.creator")
_YEAR_FIELDS = ("dc.date.issued", "dcterms.issued", "dc.date.created", "dc.date")
# Other PDF metadata describes the authoring software, and may contain the author's local paths.
_TECHNICAL = re.compile(r"pdf:(creator|producer)")
_is_descriptive = functools.lru_cache(1024)(
    re.compile(r"(dc|dcterms|prism):(?!format|date|language)|pdf:Keywords").match
)
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")

_Row = dict[str, Any]


def read_document_rows(output: Output, shard: str, policy: Policy) -> Iterator[_Row]:
    """Return the rows of content files, which excludes licences and thumbnails. `access` is an access label."""
    return filter(is_content, read_labelled_rows(output, shard, policy, None))


def build_file_record(row: _Row) -> Record:
    copied: _Row = {name: str(row[name] or "") for name in _COPIED_COLUMNS}
    pairs = [*row["metadata"], *(pair for pair in row["xmp"] or () if _is_descriptive(pair["field"]))]
    return Record(
        row["doc_id"],
        authors=deduplicate_values((row["author"] or "").split(";")),
        year=row["created"].year if row["created"] else None,
        page_count=row["page_count"] or 0,
        metadata=[(pair["field"], pair["value"]) for pair in pairs if not _TECHNICAL.match(pair["field"])],
        parent_doc_id=row["parent_doc_id"] or "",
        **copied,
    )


def deduplicate_values(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, ((value or "").strip() for value in values))))


def extract_item_fields(item: _Row) -> _Row:
    pairs = [(value["field"], value["value"]) for value in item["metadata"] if value["value"]]
    dates = (value for year_field in _YEAR_FIELDS for field, value in pairs if field == year_field)
    return {
        "title": item["title"] or "",
        "handle": item["handle"] or "",
        "authors": deduplicate_values(value for field, value in pairs if field in _AUTHOR_FIELDS),
        "year": next((int(year[0]) for date in dates if (year := _YEAR.search(date))), None),
        "metadata": pairs,
    }


def read_collections(output: Output) -> dict[str, tuple[str, str, list[str]]]:
    """Map each collection id to its name, its access label, and its lookup keys (id and handle)."""
    columns = ("collection_id", "handle", "name", "access", "public_until")
    return {
        key: (name or handle or key, build_access_label(access, public_until), deduplicate_values((key, handle)))
        for key, handle, name, access, public_until in scan_rows(output, "collections", columns)
    }
