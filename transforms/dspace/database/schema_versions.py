"""A uniform interface to the objects in every version of DSpace's database schema.

Up to DSpace 5, each type has a separate id sequence, so an id is unique only per type. From 6, the UUID is the key,
and the integer ids are null on newer rows. From 5, names and descriptions are metadata values instead of columns.
"""

import re
from collections import defaultdict
from enum import StrEnum
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from transforms.dspace.database.columns import Cell
from transforms.dspace.database.tables import Tables
from transforms.dspace.fields import build_field_name

TRUE_LITERALS = ("t", "true", "1")

_VERSION_HANDLE = re.compile(r"/.*\.\d+$")


class ObjectType(StrEnum):
    """DSpace's `resource_type_id` values."""

    BITSTREAM = "0"
    BUNDLE = "1"
    ITEM = "2"
    COLLECTION = "3"
    COMMUNITY = "4"
    EPERSONGROUP = "6"
    EPERSON = "7"


def is_true(cell: Cell) -> bool:
    return cell is not None and cell.lower() in TRUE_LITERALS


class Objects:
    def __init__(self, tables: Tables) -> None:
        self.tables, self.values = tables, tables.values
        self.has_uuids = tables.has_column("metadatavalue", "dspace_object_id")
        schemas = {row[0]: row[1] for row in tables.get_rows("metadataschemaregistry", "metadata_schema_id short_id")}
        registry = tables.get_rows("metadatafieldregistry", "metadata_field_id metadata_schema_id element qualifier")
        field_names = {key: build_field_name(schemas.get(schema), *parts) for key, schema, *parts in registry}
        self.values.build_index(field_names)
        self._handles: defaultdict[tuple[Cell, Cell], list[str]] = defaultdict(list)
        for handle, kind, native_id in tables.get_rows("handle", "handle resource_type_id resource_id"):
            if handle and native_id:
                self._handles[None if self.has_uuids else kind, native_id].append(handle)

    def build_keys(self, kind: Any, native_ids: Any) -> Any:
        """Return keys that are unique across object types. `kind` is an ObjectType or a column of them."""
        kind = kind.value if isinstance(kind, ObjectType) else kind
        return native_ids if self.has_uuids else pc.binary_join_element_wise(kind, native_ids, ":")

    def read_table(self, kind: ObjectType, columns: str = "", **column_fields: str) -> pa.Table:
        """Return `id`, `columns` and `column_fields`, which maps a column to the metadata field that replaced it."""
        name = kind.name.lower()
        integer_id = "eperson_group_id" if kind == ObjectType.EPERSONGROUP else f"{name}_id"
        id_column = "uuid" if self.has_uuids else integer_id
        table = self.tables.get_table(name, " ".join([id_column, columns, *column_fields]))
        table = table.rename_columns({id_column: "id"})
        table = table.filter(table["id"].is_valid()) if table["id"].null_count else table
        for column, field in column_fields.items():
            values = self.values.read_first_values(self.build_keys(kind, table["id"]), field)
            table = table.drop_columns(column).append_column(column, pc.coalesce(table[column], values, ""))
        return table

    def read_links(self, table: str, columns: str) -> dict[Cell, list[str]]:
        """Map each value in the first of `columns` to its distinct values in the second."""
        links: dict[Cell, list[str]] = {}
        for origin, target in dict.fromkeys(self.tables.get_rows(table, columns)):
            if target:
                links.setdefault(origin, []).append(target)
        return links

    def get_handles(self, kind: ObjectType, native_id: str) -> list[str]:
        """The unversioned handle, which only the newest version of an item has, comes first."""
        handles = self._handles.get((None if self.has_uuids else kind, native_id), [])
        return sorted(handles, key=lambda handle: (bool(_VERSION_HANDLE.search(handle)), len(handle), handle))
