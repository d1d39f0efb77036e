"""Generate docs/options.md and docs/schemas.md from the code: python -m scripts.reference."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from pipelines.cli.flags import format_default, get_choices, group_options
from schemas.fields import get_field_extra, get_flag
from schemas.options import IngestOptions, MigrateOptions
from schemas.tables import MANIFEST_TABLE, TABLES

DOCS = Path(__file__).parents[1] / "docs"
_NOTICE = "<!-- Written by `python -m scripts.reference`. Change the code, not this page. -->"


def generate_options_page() -> Iterator[str]:
    yield from ("# Options", "", "[Configuration](configuration.md) says how they are given, combined and remembered.")
    yield "A key is the option's name in TOML and in Python. Each switch has a `--no-` flag too."
    yield "`search`, `serve` and `report` list their flags under `--help`; `publish` takes those under Publishing."
    yield from _generate_sections(IngestOptions, set())
    yield from _generate_sections(MigrateOptions, IngestOptions.model_fields.keys() - {"strict"})


def _generate_sections(model: type[BaseModel], excluded_names: set[str]) -> Iterator[str]:
    for title, fields in group_options(model).items():
        if rows := [_format_option_row(name, field) for name, field in fields.items() if name not in excluded_names]:
            heading = title.partition(" (")[0]
            yield from ("", f"## {heading[0].upper()}{heading[1:]}", "", "| Flag | Key | Default | Meaning |")
            yield from ("|---|---|---|---|", *rows)


def _format_option_row(name: str, field: FieldInfo) -> str:
    value = "\\|".join(get_choices(field)) or get_field_extra(field, "metavar")
    flag = f"`{f'--{flag} {value}'.strip()}`" if (flag := get_flag(name, field)) else ""
    default = "off" if field.default is False else format_default(field)
    meaning = (field.description or "").replace("*", "\\*")
    return f"| {flag} | `{name}` | {default} | {meaning} |"


def generate_schemas_page() -> Iterator[str]:
    yield from (
        "# Schemas",
        "",
        "Each table's columns, by Arrow type. [The tables](tables.md) says what they mean.",
    )
    for table, schema, *_ in reversed(TABLES.values()):
        if table != MANIFEST_TABLE:
            by_type: dict[str, list[str]] = {}
            for field in schema:
                by_type.setdefault(_format_type(field.type), []).append(f"`{field.name}`")
            yield from ("", f"## {table}", "", "| Columns | Type |", "|---|---|")
            yield from (f"| {', '.join(names)} | `{data_type}` |" for data_type, names in by_type.items())


def _format_type(data_type: pa.DataType) -> str:
    return str(data_type).replace("item: ", "").replace("float", "float32")


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "options.md": generate_options_page,
    "schemas.md": generate_schemas_page,
}


def render_page(page: str) -> str:
    return "\n".join((_NOTICE, *PAGES[page](), ""))


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(render_page(page), "utf-8")
