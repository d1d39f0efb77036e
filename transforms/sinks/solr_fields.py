"""The Solr fields of a page or an image, and their mapping to an existing schema."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from schemas.codes import UsageError
from schemas.search import Record
from transforms.configuration.names import find_closest_name
from transforms.search.metadata import deduplicate_values

# Not renamable, since revocation finds rows by it. The suffix matches the default dynamic field for strings.
FINGERPRINT_FIELD = "pagequarry_stamp_s"
_METADATA_PREFIX = "metadata."
_MAX_VALUE_LENGTH = 8000  # Characters. Solr rejects a string of over 32,766 bytes.

_STRING, _STRINGS = {"type": "string", "multiValued": False}, {"type": "string", "multiValued": True}
_TEXT, _NUMBER = {"type": "text_general", "multiValued": False}, {"type": "pint", "multiValued": False}
_FINGERPRINT_TYPE = _STRING | {"docValues": True}
_FACETS = {
    "subject": re.compile(r"dc(terms)?[.:]subject(\.|$)"),
    "type": re.compile(r"dc(terms)?\.type$"),
    "language": re.compile(r"dc(terms)?\.language(\.iso)?$"),
}
_FIELD_TYPES = {
    **dict.fromkeys(
        "kind doc_id filename parent_doc_id item_id handle access text_source image_id format".split(), _STRING
    ),
    **dict.fromkeys("page_number image_number width_px height_px year".split(), _NUMBER),
    **dict.fromkeys(("author", "collection", *_FACETS), _STRINGS),
    **dict.fromkeys(("text", "title"), _TEXT),
    "page_numbers": _NUMBER | {"multiValued": True},
}


def resolve_field_names(renames: Mapping[str, str]) -> dict[str, str]:
    """Map the default name of each published field to its name in the schema."""
    for name, schema_name in renames.items():
        if name not in _FIELD_TYPES and not name.startswith(_METADATA_PREFIX):
            hint = f"{_METADATA_PREFIX}{name}" if "." in name else find_closest_name(name, _FIELD_TYPES)
            raise UsageError(f"--solr-field: there is no field {name}. Did you mean {hint}?")
        if not re.fullmatch(r"([A-Za-z_][\w.-]*)?", schema_name, re.A):
            raise UsageError(f"--solr-field: {schema_name!r} is not a valid Solr field name.")
    all_names = {name: name for name in _FIELD_TYPES} | dict(renames)
    names = {name: schema_name for name, schema_name in all_names.items() if schema_name}
    used_names = [FINGERPRINT_FIELD, "id", "_version_"]
    for schema_name in names.values():
        if schema_name in used_names:
            raise UsageError(f"--solr-field: the name {schema_name} is already in use.")
        used_names.append(schema_name)
    return names


def build_definitions(names: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Return the field definitions in Solr Schema API format."""
    types = {schema_name: _FIELD_TYPES.get(name, _STRINGS) for name, schema_name in names.items()}
    types[FINGERPRINT_FIELD] = _FINGERPRINT_TYPE
    return {name: {"name": name, "indexed": True, "stored": True} | field_type for name, field_type in types.items()}


def build_document_fields(record: Record, names: Mapping[str, str]) -> dict[str, Any]:
    """The fields are listed explicitly, so that a new column is never published by accident."""
    lists = defaultdict(list, author=list(record.authors), collection=list(record.collections))
    for field, value in record.metadata:
        for name in _get_target_fields(field):
            if name in names:
                lists[name].append(value)
    fields: dict[str, Any] = {
        name: [text[:_MAX_VALUE_LENGTH] for text in deduplicate_values(values)] for name, values in lists.items()
    }
    for name in ("doc_id", "filename", "parent_doc_id", "item_id", "handle", "access", "title"):
        fields[name] = getattr(record, name)[:_MAX_VALUE_LENGTH]
    return rename_fields(fields | {"year": record.year}, names)


@functools.lru_cache(1024)
def _get_target_fields(field: str) -> tuple[str, ...]:
    return _METADATA_PREFIX + field, *(name for name, pattern in _FACETS.items() if pattern.match(field))


def rename_fields(values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names[name]: value for name, value in values.items() if value and name in names}
