"""The tables of items, collections, communities and formats. Each run rewrites them, merged with the stored rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from schemas.access import RESTRICTED_ACCESS, Access, AccessDecision
from schemas.job import Job
from schemas.records import CatalogueChanges
from transforms.dspace.fields import CONTAINER_FIELDS, build_hidden_predicate, get_title
from transforms.dspace.identity import DEFAULT_PREFIX, Identity
from transforms.dspace.merging import Site
from transforms.dspace.model import Container, ExportTimes, Item, Kind, Record, State, Value, get_first_value
from transforms.store import unsharded_tables
from transforms.store.output import Output
from transforms.store.parquet import scan_rows

ID_COLUMNS = {"items": "item_id", "collections": "collection_id", "communities": "community_id"}

_Row = dict[str, Any]


class StoredRecord(NamedTuple):
    """A row that an earlier run wrote."""

    handle: str
    kind: str
    source: str
    parents: list[str]
    decision: AccessDecision
    last_modified: datetime | None
    times: ExportTimes


StoredRecords = dict[str, dict[str, StoredRecord]]


def get_records_by_table(site: Site) -> dict[str, dict[str, Any]]:
    return {"items": site.items, "collections": site.collections, "communities": site.communities}


def read_stored_records(output: Output) -> StoredRecords:
    stored: StoredRecords = {}
    for table, id_column in ID_COLUMNS.items():
        parent_column = "collection_ids" if table == "items" else "community_ids"
        columns = (id_column, "handle", "export", "source", parent_column, "access", "embargo_until", "public_until")
        times = ("last_modified", *ExportTimes._fields) if table == "items" else ()
        stored[table] = {key: _parse_stored_record(*row) for key, *row in scan_rows(output, table, (*columns, *times))}
    return stored


def _parse_stored_record(*row: Any) -> StoredRecord:
    handle, kind, source, parents, access, embargo_until, public_until, *times = row
    decision, last_modified = AccessDecision(Access(access), embargo_until, public_until), times[0] if times else None
    return StoredRecord(handle or "", kind, source, parents, decision, last_modified, ExportTimes(*times[1:]))


def read_identities(output: Output, stored: StoredRecords) -> dict[str, Identity]:
    """Return the identities in each table that has a handle with the default prefix."""
    return {
        key: Identity(table, native_id or "", title or "", stored[table][key].source)
        for table, id_column in ID_COLUMNS.items()
        if any(key.startswith(DEFAULT_PREFIX) for key in stored[table])
        for key, native_id, title in scan_rows(
            output, table, (id_column, "dspace_id", "title" if table == "items" else "name")
        )
    }


def find_deleted_keys(site: Site, stored: StoredRecords) -> dict[str, set[str]]:
    """Return the deleted keys of each table. A dump and a stored export are of one site if they share a handle."""
    rows = [row for table in stored.values() for row in table.values()]
    prefixes: defaultdict[str, set[str]] = defaultdict(set)
    rewritten = {export.address for export in site.exports if export.kind == Kind.SHEET and not export.failures}
    for export in (export for export in site.exports if export.is_complete):
        handles = {record.handle for record in export.records} - {""}
        handle_prefixes = {handle.partition("/")[0] for handle in handles}
        sources = {row.source for row in rows if not handles.isdisjoint([row.handle, *row.parents])}
        for source in sources | {export.address}:
            prefixes[source] |= handle_prefixes

    def is_deleted(row: StoredRecord) -> bool:
        if row.source in prefixes:
            return row.kind == Kind.DATABASE or row.handle.partition("/")[0] in prefixes[row.source]
        return not row.handle and row.source in rewritten  # Such a row is identified only by its index.

    return {
        table: {key for key, row in stored[table].items() if key not in records and is_deleted(row)}
        for table, records in get_records_by_table(site).items()
    }


class CatalogueWriter:
    def __init__(
        self, job: Job, site: Site, stored: StoredRecords, deleted: dict[str, set[str]], delisted: set[str]
    ) -> None:
        self._job, self._site, self._stored, self._deleted, self._delisted = job, site, stored, deleted, delisted
        self._output, self._is_hidden = Output(job.output), build_hidden_predicate(job.extraction.hide_fields)

    def write_tables(self) -> CatalogueChanges:
        """Write the tables as pending files. The commit publishes them and counts the files of each format."""
        changes = [
            unsharded_tables.replace_table(self._output, table, self._build_rows(table, records))
            for table, records in get_records_by_table(self._site).items()
        ]
        registry = {row["name"]: row for row in unsharded_tables.read_table_rows(self._output, "formats")}
        for name, file_format in self._site.formats.items():
            if file_format.description or name not in registry:  # A database has more detail than an AIP.
                registry[name] = file_format._asdict()
        return CatalogueChanges(
            new_shards=tuple(file for shards, _ in changes for file in shards),
            replaced_shards=tuple(name for _, replaced in changes for name in replaced),
            formats=tuple(registry[name] for name in sorted(registry)),
        )

    def _build_rows(self, table: str, records: dict[str, Any]) -> Iterator[_Row]:
        # A collection from a sheet has only a handle, so it does not replace a stored row.
        updated = {
            key: record
            for key, record in records.items()
            if table == "items" or record.metadata or key not in self._stored[table]
        }
        build_columns: Any = self._build_item_columns if table == "items" else self._build_container_columns
        yield from (_build_record_row(record, table) | build_columns(record) for record in updated.values())
        if self._stored[table].keys() - updated.keys():
            yield from self._copy_retained_rows(table, updated.keys() | self._deleted[table])

    def _copy_retained_rows(self, table: str, dropped: Collection[str]) -> Iterator[_Row]:
        for row in unsharded_tables.read_table_rows(self._output, table):
            if row[ID_COLUMNS[table]] in dropped:
                continue
            if row[ID_COLUMNS[table]] in self._delisted:
                row |= {"access": Access.WITHDRAWN, "embargo_until": None, "public_until": None}
                row |= {"state": State.WITHDRAWN} if table == "items" else {}
            elif row["public_until"] and row["public_until"] < self._job.today:
                row |= {"access": Access.RESTRICTED, "public_until": None}
            if table == "items":
                row |= self._build_metadata_columns((Value(**value) for value in row["metadata"]), row["access"])
            yield row

    def _build_metadata_columns(self, metadata: Iterable[Value], access: str) -> _Row:
        """The metadata of a restricted item is withheld, like the text of a restricted file."""
        is_withheld = access in RESTRICTED_ACCESS and not self._job.include_closed
        values = [] if is_withheld else [value for value in metadata if not self._is_hidden(value)]
        return {"title": get_title(values) or None, "metadata": [value[:4] for value in values]}

    def _build_item_columns(self, item: Item) -> _Row:
        columns: _Row = {"collection_ids": item.parents, "state": item.state, "last_modified": item.last_modified}
        return columns | item.times._asdict() | self._build_metadata_columns(item.metadata, item.decision.access)

    def _build_container_columns(self, container: Container) -> _Row:
        values = [value for value in container.metadata if not self._is_hidden(value)]
        names = ("name", "short_description", "introductory_text")
        columns = {name: get_first_value(values, CONTAINER_FIELDS[name]) or None for name in names}
        return columns | {"community_ids": container.parents}


def _build_record_row(record: Record, table: str) -> _Row:
    assert record.origin is not None
    return {
        ID_COLUMNS[table]: record.key,
        "handle": record.handle or None,
        "dspace_id": record.native_id or None,
        "access": record.decision.access,
        "embargo_until": record.decision.embargo_until,
        "public_until": record.decision.public_until,
        "export": record.decided_by,
        "source": record.origin.address,
    }
