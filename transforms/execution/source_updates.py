"""Update committed rows with the path, identifiers and access of a new source that has the same content."""

from collections.abc import Mapping, Set
from typing import Any

import pyarrow as pa

from schemas.access import Access
from schemas.job import Job
from schemas.sources import Source
from transforms.execution.assembly import build_document_row
from transforms.store.denormalized_columns import build_denormalized_columns
from transforms.store.manifest import ManifestEntry
from transforms.versioning import compute_version

SourcePair = tuple[Source, Source]  # The committed source and the new one.


def update_entry(job: Job, entry: ManifestEntry, input_file: Source) -> ManifestEntry:
    """`entry` is that of `input_file` or of a document inside it. An outdated entry stays outdated."""
    old = entry.source
    source = input_file._replace(attachment_chain=old.attachment_chain, size=old.size)
    is_current = (
        entry.version == compute_version(job, old, entry.scopes)
        and old.match_overrides(job.overrides) == source.match_overrides(job.overrides)
        and bool(old.bitstream) == bool(source.bitstream)
    )
    version = compute_version(job, source, entry.scopes) if is_current else ""
    return entry._replace(doc_id=source.doc_id, source=source, version=version, result_hash="")


def get_updated_columns(pair: SourcePair, access: str | None) -> dict[str, Any]:
    """A plain file retains its `access`, or gets `unknown` if an export decided its access before."""
    old, new = pair
    columns = build_denormalized_columns(new) | {"source": new.address}
    return columns if new.bitstream else columns | {"access": Access.UNKNOWN.value if old.bitstream else access}


def update_rows(table: str, rows: pa.Table, pairs: Mapping[str, SourcePair]) -> pa.Table:
    """`pairs` are keyed by the committed `doc_id`."""
    if table == "documents":
        return pa.Table.from_pylist([_update_document_row(row, pairs) for row in rows.to_pylist()], rows.schema)
    names = [name for name in ("doc_id", "filename", "source", "handle", "access") if name in rows.column_names]
    values = rows.select(names).to_pylist()
    updated_values: dict[str, dict[str, Any]] = {}
    for index, row in enumerate(values):
        if (doc_id := row["doc_id"]) in pairs:
            if doc_id not in updated_values:
                updated_values[doc_id] = get_updated_columns(pairs[doc_id], row.get("access"))
            values[index] = updated_values[doc_id]
    columns = {name: pa.array([row[name] for row in values], pa.string()) for name in names}
    if table == "renders":
        numbers, images = rows["page_number"].to_pylist(), rows["image"].combine_chunks()
        paths = pa.array(f"{row['doc_id']}-{number}.png" for row, number in zip(values, numbers, strict=True))
        columns["image"] = pa.StructArray.from_arrays([images.field("bytes"), paths], type=images.type)
    return pa.table({name: columns.get(name, rows[name]) for name in rows.column_names})


def _update_document_row(row: dict[str, Any], pairs: Mapping[str, SourcePair]) -> dict[str, Any]:
    if not (pair := pairs.get(row["doc_id"])):
        return row
    old, new = pair
    columns = row | dict.fromkeys(("item_id", "bundle", "format", "embargo_until"))
    columns["metadata"] = [(entry["field"], entry["value"]) for entry in row["metadata"][len(old.metadata) :]]
    if old.bitstream and old.bitstream.title == row["title"]:
        columns["title"] = None
    return build_document_row(new, columns) | get_updated_columns(pair, row["access"])


def mark_unknown(rows: pa.Table, doc_ids: Set[str]) -> pa.Table:
    if "access" not in rows.column_names:
        return rows
    pairs = zip(rows["doc_id"].to_pylist(), rows["access"].to_pylist(), strict=True)
    values = [Access.UNKNOWN.value if doc_id in doc_ids else access for doc_id, access in pairs]
    return rows.set_column(rows.column_names.index("access"), "access", pa.array(values, pa.string()))
