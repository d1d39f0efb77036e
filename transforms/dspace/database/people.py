"""Read people, groups and READ policies."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.dspace.access_rules import parse_policy_date
from transforms.dspace.database.columns import iterate_rows
from transforms.dspace.database.schema_versions import Objects, ObjectType, is_true
from transforms.dspace.model import ANONYMOUS, TITLE, Group, Person, Policy

_READ_ACTION = "0"


def read_people(objects: Objects) -> dict[str, Person]:
    column_fields = {column: f"eperson.{column}" for column in ("firstname", "lastname", "phone")}
    rows = iterate_rows(objects.read_table(ObjectType.EPERSON, "email netid can_log_in", **column_fields))
    return {
        key: Person(key, email or "", first, last, phone, netid or "", is_true(can_log_in))
        for key, email, netid, can_log_in, first, last, phone in rows
    }


def read_groups(objects: Objects) -> dict[str, Group]:
    members = objects.read_links("epersongroup2eperson", "eperson_group_id eperson_id")
    subgroups = objects.read_links("group2group", "parent_id child_id")
    groups = {}
    for key, name in iterate_rows(objects.read_table(ObjectType.EPERSONGROUP, name=TITLE)):
        # Before DSpace 6, the anonymous group is identified by id 0, regardless of its name.
        if not objects.has_uuids and (key == "0") != (name == ANONYMOUS):
            name = ANONYMOUS if key == "0" else f"{name} ({key})"
        groups[key] = Group(key, name, tuple(members.get(key, ())), tuple(subgroups.get(key, ())))
    return groups


class ReadPolicies:
    """Most objects share the same policies, so each policy set is serialized as one string and parsed once."""

    def __init__(self, objects: Objects, groups: dict[str, Group]) -> None:
        self._objects = objects
        owner = "dspace_object" if objects.has_uuids else "resource_id"
        columns = f"action_id resource_type_id {owner} epersongroup_id start_date end_date"
        rows = objects.tables.get_table("resourcepolicy", columns)
        rows = rows.filter(pc.equal(rows["action_id"], _READ_ACTION))
        objects.tables.release_memory("resourcepolicy")
        policies = _encode_dictionary(pc.binary_join_element_wise(*rows.columns[3:], "\t", null_handling="replace"))
        owners = _encode_dictionary(objects.build_keys(rows["resource_type_id"], rows[owner]))
        owner_indexes = owners.indices.to_numpy()
        offsets = np.concatenate([[0], np.bincount(owner_indexes).cumsum()]).astype(np.int32)
        sorted_indexes = policies.indices.take(owner_indexes.argsort(kind="stable"))
        lists = pa.ListArray.from_arrays(offsets, sorted_indexes.cast(pa.string()))
        self._keys, self._serialized = owners.dictionary, pc.binary_join(lists, " ").dictionary_encode()
        names = {key: group.name for key, group in groups.items()} | ({} if objects.has_uuids else {"0": ANONYMOUS})
        parsed_policies = [_parse_policy(names, *text.split("\t")[:3]) for text in policies.dictionary.to_pylist()]
        self._sets = {
            code: tuple(parsed_policies[int(number)] for number in dict.fromkeys(text.split()))
            for code, text in enumerate(self._serialized.dictionary.to_pylist())
        }

    def read_table(self, kind: ObjectType, columns: str, **column_fields: str) -> pa.Table:
        """Like `Objects.read_table`, with a last column of codes for `get_policies`."""
        table = self._objects.read_table(kind, columns, **column_fields)
        keys = self._objects.build_keys(kind, table["id"])
        codes = self._serialized.indices.take(pc.index_in(keys, self._keys, skip_nulls=True))
        return table.append_column("policies", pc.fill_null(codes, -1))

    def get_policies(self, code: int) -> tuple[Policy, ...]:
        return self._sets.get(code, ())


def _parse_policy(names: dict[str, str], group: str, start: str, end: str) -> Policy:
    return Policy(names.get(group, ""), parse_policy_date(start), parse_policy_date(end))


def _encode_dictionary(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return column.dictionary_encode(null_encoding="encode").combine_chunks()
