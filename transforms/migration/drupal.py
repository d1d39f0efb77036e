"""Generate the Drupal Migrate definitions that read the CSV files, and the list of fields that they populate."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from schemas.sources import compute_hash
from transforms.migration.content_sheets import SEPARATOR
from transforms.migration.dataset import VALUE_ATTRIBUTES, Dataset, Sheet
from transforms.migration.writers import FORMULA

MODULE = "dspace_migration"

_DEPENDENCIES = "drupal:migrate drupal:media drupal:path migrate_source_csv:migrate_source_csv redirect:redirect"
_ADMIN_UID = 1  # Drush defaults to the anonymous user as owner, and an owner can view unpublished content.
_MAX_FIELD_NAME_LENGTH = 32
_CONSTANTS = {"internal": "internal:", "mark": f"/^'(?={FORMULA})/", "nothing": ""}
_CONTAINER_TEXTS = ("short_description", "introductory_text", "side_bar_text", "copyright_text")
_FIXED_FIELDS = (
    *(
        ("node", bundle, name, kind, count)
        for bundle, parent in (("community", "community"), ("collection", "community"), ("item", "collection"))
        for name, kind, count in (
            ("field_handle", "string", "1"),
            ("field_access", "string", "1"),
            ("field_embargo_until", "datetime (date only)", "1"),
            ("field_parents", f"entity_reference (dspace_{parent})", "unlimited"),
            *((f"field_{text}", "string_long", "1") for text in _CONTAINER_TEXTS if bundle != "item"),
        )
    ),
    ("media", "file", "field_media_file", "file", "1"),
    ("media", "file", "field_item", "entity_reference (dspace_item)", "1"),
    ("media", "file", "field_weight", "integer", "1"),
    ("media", "file", "field_description", "string_long", "1"),
    ("media", "file", "field_access", "string", "1"),
    ("media", "file", "field_embargo_until", "datetime (date only)", "1"),
)

_Step = dict[str, Any]


def assign_field_names(dataset: Dataset) -> dict[str, str]:
    """Map each metadata column to a field name. A truncated or colliding name ends in a hash of its column."""
    names: dict[str, str] = {}
    used_names = {name for _, _, name, *_ in _FIXED_FIELDS}
    for column in dataset.columns:
        name = "field_" + re.sub(r"[^a-z0-9]+", "_", column.lower())
        if len(name) > _MAX_FIELD_NAME_LENGTH or name in used_names:
            name = f"{name[: _MAX_FIELD_NAME_LENGTH - 7]}_{compute_hash(column)[:6]}"
        used_names.add(names.setdefault(column, name))
    return names


def build_fields_sheet(dataset: Dataset) -> Sheet:
    rows = [(entity, f"dspace_{bundle}", *rest, "") for entity, bundle, *rest in _FIXED_FIELDS]
    names = assign_field_names(dataset)
    rows += [("node", "dspace_item", name, "string_long", "unlimited", column) for column, name in names.items()]
    return Sheet("drupal_fields", ("entity_type", "bundle", "field", "type", "values", "column"), rows)


def write_module(dataset: Dataset, directory: Path, output: Path) -> None:
    """Write the module into `directory`. Its migrations read the CSV files from `output`."""
    (migrations := directory / MODULE / "migrations").mkdir(parents=True)
    info = {"name": "DSpace migration", "type": "module", "core_version_requirement": "^10 || ^11"}
    write_yaml(directory / MODULE / f"{MODULE}.info.yml", {**info, "dependencies": _DEPENDENCIES.split()})
    for name, sheet, key, destination, process, required in _list_migrations(dataset):
        # With the default escape character, a value that ends in a backslash would escape its closing quote.
        source = {"plugin": "csv", "path": str(output / f"{sheet}.csv"), "ids": [key], "escape": '"'}
        migration = {
            "id": f"dspace_{name}",
            "label": f"DSpace {name}",
            "migration_tags": ["dspace"],
            "source": source | {"track_changes": True, "constants": _CONSTANTS},
            "process": process,
            "destination": destination,
            "migration_dependencies": {"required": [f"dspace_{other}" for other in required]},
        }
        write_yaml(migrations / f"dspace_{name}.yml", migration)


def write_yaml(path: Path, value: object) -> None:
    path.write_text(yaml.safe_dump(value, sort_keys=False, allow_unicode=True), encoding="utf-8")


def _list_migrations(dataset: Dataset) -> Iterator[tuple[str, str, str, _Step, _Step, tuple[str, ...]]]:
    user = {"name": _map_text("username"), "mail": _map_text("email"), "status": "can_log_in"}
    yield "users", "eperson", "eperson_id", {"plugin": "entity:user"}, user, ()
    texts = {f"field_{text}": _map_text(text) for text in _CONTAINER_TEXTS}
    container = _map_record("parent_ids", "communities") | texts
    yield "communities", "communities", "community_id", _build_destination("node", "community"), container, ()
    destination = _build_destination("node", "collection")
    yield "collections", "collections", "collection_id", destination, container, ("communities",)
    separator = dataset.select_separator(SEPARATOR)
    metadata = {name: _map_values(column, separator) for column, name in assign_field_names(dataset).items()}
    item = _map_record("collection_ids", "collections") | metadata
    yield "items", "items", "item_id", _build_destination("node", "item"), item, ("collections",)
    copy = {"plugin": "file_copy", "source": ["path", "@destination"], "file_exists": "replace"}
    file = {"destination": _skip_empty("uri", "row"), "uri": copy}
    file |= {"uid": _map_constant(_ADMIN_UID), "status": _map_constant(1)}
    yield "files", "files", "file_id", {"plugin": "entity:file"}, file, ()
    # Drupal serves a private file to anyone who may view an entity that references it, so only a media entity does.
    media = {
        "field_media_file/target_id": [
            _look_up_id("files") | {"source": "file_id"},
            {"plugin": "skip_on_empty", "method": "row"},
        ],
        "name": _map_text("title"),
        **_map_access(),
        "field_item": _look_up_id("items") | {"source": "item_id"},
        "field_weight": "weight",
        "field_description": _map_text("description"),
    }
    yield "media", "files", "file_id", _build_destination("media", "file"), media, ("files", "items")
    redirect = {
        "redirect_source/path": "redirect_source",
        "redirect_redirect/uri": {"plugin": "concat", "source": ["constants/internal", "redirect_target"]},
        "status_code": _map_constant(301),
    }
    yield "redirects", "redirects", "redirect_source", {"plugin": "entity:redirect"}, redirect, ("items",)


def _build_destination(kind: str, bundle: str) -> _Step:
    return {"plugin": f"entity:{kind}", "default_bundle": f"dspace_{bundle}"}


def _map_constant(value: int) -> _Step:
    return {"plugin": "default_value", "default_value": value}


def _map_access() -> _Step:
    steps = {"uid": _map_constant(_ADMIN_UID), "status": "published", "field_access": "access"}
    return steps | {"field_embargo_until": _skip_empty("embargo_until")}


def _map_record(parents: str, migration: str) -> _Step:
    names = {"title": _map_text("title"), "path/alias": "alias", "field_handle": "handle"}
    return names | _map_access() | {"field_parents": [*_split_column(parents, SEPARATOR), _look_up_id(migration)]}


def _skip_empty(column: str, method: str = "process") -> _Step:
    return {"plugin": "skip_on_empty", "method": method, "source": column}


def _map_text(column: str) -> _Step:
    """Read `column`, removing the apostrophe that escapes a spreadsheet formula."""
    arguments = ["constants/mark", "constants/nothing", column]
    return {"plugin": "callback", "callable": "preg_replace", "unpack_source": True, "source": arguments}


def _split_column(column: str, separator: str) -> list[_Step]:
    """Unlike `skip_on_empty`, a non-strict `explode` keeps a value of "0"."""
    return [_map_text(column), {"plugin": "explode", "delimiter": separator, "strict": False}]


def _map_values(column: str, separator: str) -> list[_Step]:
    """Drupal drops empty values, which would give a language or an authority to the wrong value."""
    placeholder = {"plugin": "static_map", "map": {"": "-"}, "bypass": True}
    is_attribute = column.endswith(tuple(f"@{attribute}" for attribute in VALUE_ATTRIBUTES))
    return _split_column(column, separator) + [placeholder] * is_attribute


def _look_up_id(migration: str) -> _Step:
    # A stub would be a published node without access fields.
    return {"plugin": "migration_lookup", "migration": f"dspace_{migration}", "no_stub": True}
