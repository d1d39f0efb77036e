"""Index the metadata of a document: its file properties, and the record of its DSpace item."""

from collections import defaultdict

from schemas.search import Record, build_access_label, combine_access_labels
from schemas.sources import compute_hash
from transforms.search import metadata
from transforms.search.index.layout import FULL, REDACTED, Collections
from transforms.search.index.writing import PartWriter
from transforms.store.output import Output
from transforms.store.policy import Policy
from transforms.store.unsharded_tables import read_table_rows


def _join_text(record: Record, *extra_values: str) -> str:
    values = record.title, *record.authors, *(value for _, value in record.metadata), *extra_values
    return "\n".join(metadata.deduplicate_values(values))


def add_documents(writer: PartWriter, output: Output, shard: str, policy: Policy) -> dict[str, str]:
    """Return the access label of each document whose text may be indexed."""
    labels = {}
    for row in metadata.read_document_rows(output, shard, policy):
        record = metadata.build_file_record(row)
        labels[record.doc_id] = record.access
        redacted = policy.redact_record(record)
        has_private_fields = len(redacted.metadata) < len(record.metadata)
        for variant, indexed in [(FULL, record), (REDACTED, redacted)] if has_private_fields else [("", record)]:
            if record.item_id:  # The title belongs to the item, and is indexed in the item's record.
                writer.add_properties(record, _join_text(indexed._replace(title=""), record.filename), variant)
            else:
                writer.add_record(record, record.access, _join_text(indexed, record.filename), shard, [], variant)
    return labels


def add_catalog(writer: PartWriter, output: Output, policy: Policy) -> None:
    """Add a record for each file of each item, and for each item without files. Only item metadata is indexed."""
    if not output.list_shards("items"):
        return
    files: defaultdict[str, list[tuple[Record, str]]] = defaultdict(list)
    for shard in output.list_shards("documents"):
        for row in metadata.read_document_rows(output, shard, policy):
            if row["item_id"]:
                record = metadata.build_file_record(row)._replace(title="", authors=(), metadata=())
                files[row["item_id"]].append((record, shard))
    collections = metadata.read_collections(output)
    for item in read_table_rows(output, "items"):
        item_fields = metadata.extract_item_fields(item)
        parents: Collections = [collections[key] for key in item["collection_ids"] or () if key in collections]
        item_label = build_access_label(item["access"], item["public_until"])
        item_record = Record(compute_hash("item", item["item_id"]), item_id=item["item_id"], access=item_label)
        for file, shard in files.pop(item["item_id"], [(item_record, "")]):
            record = file._replace(**item_fields)
            # A public item must not reveal the attachments of a restricted file.
            access = combine_access_labels(item_label, file.access) if file.parent_doc_id else item_label
            writer.add_record(record, access, _join_text(record, record.handle), shard, parents)
    for file, shard in (orphan for item_files in files.values() for orphan in item_files):
        writer.add_record(file, file.access, file.handle, shard, [])
