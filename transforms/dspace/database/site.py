"""Build a repository from the tables of any schema version."""

from collections.abc import Iterable, Iterator
from typing import Any

from schemas.codes import Code, InputError
from schemas.sources import Source, compute_hash
from transforms.dspace.assetstore import Assetstores
from transforms.dspace.database.columns import Cell, iterate_rows
from transforms.dspace.database.files import Files
from transforms.dspace.database.people import ReadPolicies, read_groups, read_people
from transforms.dspace.database.relations import merge_related_values
from transforms.dspace.database.schema_versions import Objects, ObjectType, is_true
from transforms.dspace.database.tables import Tables
from transforms.dspace.database.values import ObjectValues
from transforms.dspace.fields import CONTAINER_FIELDS, parse_timestamp
from transforms.dspace.model import Container, Item, Kind, Record, Repository, State, Value
from transforms.sources.markup import parse_integer

_REQUIRED_TABLES = ("item", "handle", "metadatavalue", "metadatafieldregistry")
_SUBMISSION_TABLES = ("workspaceitem", "workflowitem", "cwf_workflowitem")
_PARENT_LINKS = {
    ObjectType.COMMUNITY: ("community2community", "child_comm_id parent_comm_id"),
    ObjectType.COLLECTION: ("community2collection", "collection_id community_id"),
}
_MAX_VERSION = 20


def read_site(tables: Tables, source: Source, stores: Assetstores) -> Repository:
    if missing := [table for table in _REQUIRED_TABLES if table not in tables.columns]:
        detail = f"The database is incomplete or older than DSpace 1.4: it lacks {', '.join(missing)}."
        raise InputError(Code.EXPORT_DAMAGED, detail)
    if not tables.count_rows("epersongroup") and not tables.count_rows("item"):
        raise InputError(Code.EXPORT_DAMAGED, "The database has DSpace's tables but none of their rows.")
    repository = _SiteReader(tables, source, stores).repository
    tables.release_memory(*tables.columns)
    for table, count in (+tables.malformed).items():
        detail = f"{count:,} of the rows of {table} do not fit its columns, and were left out."
        repository.add_failure(source, InputError(Code.EXPORT_DAMAGED, detail), label=table)
    if repository.items and "resourcepolicy" not in tables.columns:
        repository.notes.add(f"{source.filename} lacks the table resourcepolicy, so nothing in it is public.")
    repository.is_complete = not repository.failures
    return repository


class _SiteReader:
    def __init__(self, tables: Tables, source: Source, stores: Assetstores) -> None:
        self._objects = objects = Objects(tables)
        tables.release_memory()
        self._address = source.address
        rows = tables.get_rows("schema_version", "version")
        versions = (parse_integer((version or "").partition(".")[0]) for (version,) in rows)
        # Sites add custom migrations, some of which are numbered by date.
        self._version = max((version for version in versions if version and version < _MAX_VERSION), default=0)
        self._stored: dict[str, ObjectValues] = {}
        self.repository = site = Repository(Kind.DATABASE, source.address)
        site.people, site.groups = read_people(objects), read_groups(objects)
        self._policies = ReadPolicies(objects, site.groups)
        tables.release_memory()
        files = Files(objects, self._policies, stores)
        tables.release_memory()
        site.formats = {file_format.name: file_format for file_format in files.formats.values()}
        site.excluded += files.excluded
        item_keys = objects.build_keys(ObjectType.ITEM, objects.read_table(ObjectType.ITEM)["id"])
        site.excluded["blank values"] = objects.values.count_blanks(item_keys)
        site.communities = _sort_records(self._read_containers(ObjectType.COMMUNITY))
        site.collections = _sort_records(self._read_containers(ObjectType.COLLECTION))
        site.items = _sort_records(self._read_items(files))
        items = {item.native_id: item for item in site.items}
        keys = {native_id: item.key for native_id, item in items.items()}
        for native_id, metadata in merge_related_values(objects, keys, self._stored):
            items[native_id].metadata = metadata

    def _read_rows(self, kind: ObjectType, columns: str) -> Iterator[tuple[tuple[Any, ...], ObjectValues]]:
        """Yield the id, `columns` and policy code of each object of `kind`, paired with its metadata values."""
        table = self._policies.read_table(kind, columns)
        values = self._objects.values.get_object_values(self._objects.build_keys(kind, table["id"]))
        return zip(iterate_rows(table), values, strict=True)

    def _get_key(self, kind: ObjectType, native_id: str) -> str:
        if handles := self._objects.get_handles(kind, native_id):
            return handles[0]
        return native_id if self._objects.has_uuids else compute_hash(self._address, kind.value, native_id)

    def _set_identity(self, record: Record, kind: ObjectType, policies: int) -> None:
        record.handle, *others = self._objects.get_handles(kind, record.native_id) or [""]
        record.other_handles, record.dspace_version = tuple(others), self._version
        record.policies = self._policies.get_policies(policies)

    def _read_containers(self, kind: ObjectType) -> Iterator[Container]:
        parents = self._objects.read_links(*_PARENT_LINKS[kind])
        for row, values in self._read_rows(kind, f"admin submitter {' '.join(CONTAINER_FIELDS)}"):
            native_id, admin, submitter, *cells, policies = row
            legacy_values = map(Value, CONTAINER_FIELDS.values(), cells, strict=True)
            parent_keys = (self._get_key(ObjectType.COMMUNITY, key) for key in parents.get(native_id, ()))
            container = Container(
                key=self._get_key(kind, native_id),
                native_id=native_id,
                metadata=[*values, *(value for value in legacy_values if value.value)],
                parents=tuple(sorted(parent_keys, key=_get_natural_key)),
                admin_group=admin or "",
                submitter_group=submitter or "",
            )
            self._set_identity(container, kind, policies)
            yield container

    def _read_items(self, files: Files) -> Iterator[Item]:
        objects, people = self._objects, self.repository.people
        collections = {collection.native_id: collection.key for collection in self.repository.collections}
        mapped = objects.read_links("collection2item", "item_id collection_id")
        unarchived = self._read_unarchived()
        columns = "in_archive withdrawn discoverable owning_collection submitter_id last_modified"
        for row, values in self._read_rows(ObjectType.ITEM, columns):
            native_id, in_archive, withdrawn, discoverable, owner, submitter, last_modified, policies = row
            self._stored[native_id] = values
            state, destination = unarchived.get(native_id, (State.DRAFT, None))
            others = sorted(filter(None, map(collections.get, mapped.get(native_id, ()))), key=_get_natural_key)
            item = Item(
                key=self._get_key(ObjectType.ITEM, native_id),
                native_id=native_id,
                metadata=values,
                parents=tuple(dict.fromkeys(filter(None, [collections.get(owner or destination or ""), *others]))),
                state=State.WITHDRAWN if is_true(withdrawn) else State.LIVE if is_true(in_archive) else state,
                is_discoverable=discoverable is None or is_true(discoverable),
                submitter=people[submitter].email if submitter in people else "",
                last_modified=parse_timestamp(last_modified),
                files=files.by_item.get(native_id, []),
            )
            self._set_identity(item, ObjectType.ITEM, policies)
            yield item

    def _read_unarchived(self) -> dict[Cell, tuple[State, Cell]]:
        """Return the state and target collection of each item that may be outside the archive."""
        tables = self._objects.tables
        states: dict[Cell, tuple[State, Cell]] = {
            key: (State.SUPERSEDED, None) for (key,) in tables.get_rows("versionitem", "item_id")
        }
        for table in _SUBMISSION_TABLES:
            for key, collection in tables.get_rows(table, "item_id collection_id"):
                states[key] = State.DRAFT, collection
        templates = iterate_rows(self._objects.read_table(ObjectType.COLLECTION, "template_item_id"))
        return states | {key: (State.TEMPLATE, collection) for collection, key in templates}


def _get_natural_key(key: str) -> tuple[int, str]:
    return len(key), key


def _sort_records[R: Record](records: Iterable[R]) -> list[R]:
    """A dump lists rows in physical order, which every update changes."""
    return sorted(records, key=lambda record: _get_natural_key(record.key))
