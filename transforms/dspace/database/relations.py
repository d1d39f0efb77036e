"""Compute the virtual metadata values that DSpace 7 and later derive from relationships."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from transforms.dspace.database.schema_versions import Objects
from transforms.dspace.database.values import ObjectValues
from transforms.dspace.fields import get_title
from transforms.dspace.model import Value
from transforms.sources.markup import parse_integer

_AUTHORSHIP = "isAuthorOfPublication"
_AUTHOR = "dc.contributor.author"
_LEFT_IS_NEWEST, _RIGHT_IS_NEWEST = "1", "2"

_IndexedValue = tuple[int, Value]


def merge_related_values(
    objects: Objects, keys: Mapping[str, str], stored: Mapping[str, ObjectValues]
) -> Iterator[tuple[str, list[Value]]]:
    """Yield the UUID and merged metadata of each item that has relationships. `keys` and `stored` are by UUID."""
    get_rows = objects.tables.get_rows
    types = {key: names for key, *names in get_rows("relationship_type", "id leftward_type rightward_type")}
    columns = "type_id left_id right_id left_place right_place rightward_value latest_version_status"
    added: defaultdict[str, list[_IndexedValue]] = defaultdict(list)
    for kind, left, right, left_index, right_index, variant, version_status in get_rows("relationship", columns):
        if kind not in types or not left or not right or left not in keys or right not in keys:
            continue
        leftward, rightward = types[kind]
        # An item references only the newest version of a related item.
        if version_status != _LEFT_IS_NEWEST:
            index = parse_integer(left_index) or 0
            added[left].append((index, Value(f"relation.{leftward}", keys[right])))
            if leftward == _AUTHORSHIP:
                author = Value(_AUTHOR, variant or _get_entity_name(stored[right]), None, keys[right])
                added[left].append((index, author))
        if version_status != _RIGHT_IS_NEWEST:
            added[right].append((parse_integer(right_index) or 0, Value(f"relation.{rightward}", keys[left])))
    for native_id, extra in added.items():
        yield native_id, _sort_values([*stored[native_id].enumerate_values(), *extra])


def _get_entity_name(stored: ObjectValues) -> str:
    values = [value for value in stored if not value.is_secret]
    return get_title(value for value in values if value.field.startswith("person.")) or get_title(values)


def _sort_values(indexed_values: list[_IndexedValue]) -> list[Value]:
    """Sort by field, then by index. Linked and literal authors share one index sequence."""
    fields = {name: rank for rank, name in enumerate(dict.fromkeys(value.field for _, value in indexed_values))}
    indexed_values.sort(key=lambda pair: (fields[pair[1].field], pair[0]))
    return [value for _, value in indexed_values if value.value]
