"""Select the documents of an output that may be published, and their public metadata."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from schemas.search import Audience, Record, build_access_label, get_current_access
from transforms.search.metadata import build_file_record, extract_item_fields, read_collections, read_document_rows
from transforms.store.output import Output
from transforms.store.policy import Policy
from transforms.store.unsharded_tables import read_table_rows
from transforms.store.visibility import CurrentAccess

_COLUMNS = ("filename", "page_count", "parent_doc_id")
_EMPTY_METADATA: dict[str, Any] = {"title": "", "authors": (), "year": None, "metadata": ()}

Items = dict[str, dict[str, Any]]


class SelectedDocument(NamedTuple):
    """`root_doc_id` is the id of the input file, which differs from the doc_id only for an attachment."""

    root_doc_id: str
    shard: str
    item_id: str | None


class Selection(NamedTuple):
    """`restricted` maps doc_id to filename. `unknown_count` counts the documents that require `assume_public`."""

    documents: dict[str, SelectedDocument]
    restricted: dict[str, str]
    unknown_count: int


def get_audience(assume_public: bool) -> Audience:
    return Audience.ASSUME_PUBLIC if assume_public else Audience.PUBLIC


def select_documents(output: Output, audience: Audience) -> Selection:
    documents, restricted, unknown_count = {}, {}, 0
    shards_with_pages, current_access = set(output.list_shards("pages")), CurrentAccess(output)
    for shard in output.list_shards("documents"):
        rows = {row["doc_id"]: row for row in current_access.read_content(_COLUMNS, [shard])}
        for doc_id, row in rows.items():
            has_pages = row["page_count"] and shard in shards_with_pages
            if not Audience.ASSUME_PUBLIC.can_see(row["access"]):
                restricted[doc_id] = row["filename"]
            elif has_pages and audience.can_see(row["access"]):
                documents[doc_id] = SelectedDocument(_find_root_doc_id(row, rows), shard, row["item_id"])
            elif has_pages:
                unknown_count += 1
    return Selection(documents, restricted, unknown_count)


def _find_root_doc_id(row: dict[str, Any], rows: Mapping[str, dict[str, Any]]) -> str:
    while row["parent_doc_id"] in rows:
        row = rows[row["parent_doc_id"]]
    return str(row["parent_doc_id"] or row["doc_id"])


def read_visible_items(output: Output, audience: Audience, selection: Selection) -> Items:
    """Return the record fields of each item of `selection` that `audience` may see, by item id."""
    item_ids, items = {selected.item_id for selected in selection.documents.values()}, {}
    names = {key: name for key, (name, access, _) in read_collections(output).items() if audience.can_see(access)}
    for item in read_table_rows(output, "items"):
        if item["item_id"] in item_ids and audience.can_see(build_access_label(item["access"], item["public_until"])):
            collections = [names[key] for key in item["collection_ids"] or () if key in names]
            items[item["item_id"]] = extract_item_fields(item) | {"collections": collections}
    return items


def read_records(output: Output, shard: str, doc_ids: Container[str], items: Items) -> dict[str, Record]:
    """Return the public records of `doc_ids`. A DSpace file has its item's metadata, or none if that is hidden."""
    records, policy = {}, Policy.read(output)
    for row in read_document_rows(output, shard, policy):
        if row["doc_id"] in doc_ids:
            metadata = items.get(row["item_id"], _EMPTY_METADATA) if row["item_id"] else {}
            record = policy.redact_record(build_file_record(row))
            records[row["doc_id"]] = record._replace(source="", access=get_current_access(record.access), **metadata)
    return records
