"""Command-line flags generated from an options model."""

import argparse
import functools
import inspect
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ByteSize
from pydantic.fields import FieldInfo

from pipelines.cli.command import CommandParser
from schemas.fields import get_field_extra, get_flag, list_nested_types
from schemas.options import InputOutputOptions


def build_parser(model: type[BaseModel], arguments: Sequence[str], name: str, **texts: Any) -> CommandParser:
    """Return a parser whose namespace has only the options that were passed, for `model` to validate."""
    parser = CommandParser(
        f"pagequarry {name}",
        usage="%(prog)s --input PATH --output DIR [options]",
        formatter_class=functools.partial(argparse.HelpFormatter, max_help_position=36, width=120),
        argument_default=argparse.SUPPRESS,
        **texts,
    )
    if any(get_field_extra(field, "hidden") for field in model.model_fields.values()):
        parser.add_argument("--help-all", action="help", help="also show the options for fine tuning")
    for title, fields in group_options(model).items():
        group = parser.add_argument_group(title)
        for option, field in fields.items():
            if flag := get_flag(option, field):
                is_shown = "--help-all" in arguments or not get_field_extra(field, "hidden")
                help_text = _format_help(field) if is_shown else argparse.SUPPRESS
                group.add_argument(f"--{flag}", dest=option, help=help_text, **_get_argument_settings(option, field))
    return parser


def group_options(model: type[BaseModel]) -> dict[str, dict[str, FieldInfo]]:
    """Group the fields of `model` by the title of the class that declares them."""
    groups: dict[str, dict[str, FieldInfo]] = {}
    for base_class in sorted(model.__mro__, key=lambda base: base is not InputOutputOptions):
        for option in inspect.get_annotations(base_class):
            if option in model.model_fields:
                title = base_class.model_config.get("title", "")  # type: ignore[attr-defined]
                groups.setdefault(title, {})[option] = model.model_fields[option]
    return groups


def get_choices(field: FieldInfo) -> list[str]:
    return [
        choice
        for kind in list_nested_types(field.annotation)
        if get_origin(kind) is Literal
        for choice in get_args(kind)
    ]


def _get_argument_settings(option: str, field: FieldInfo) -> dict[str, Any]:
    if bool in list_nested_types(field.annotation):
        return {"action": argparse.BooleanOptionalAction}
    settings: dict[str, Any] = {"metavar": get_field_extra(field, "metavar") or None}
    if choices := get_choices(field):
        settings["choices"] = choices
    if option == "inputs":  # A shell glob expands to several arguments.
        return settings | {"action": "extend", "nargs": "+"}
    return settings | ({"action": "append"} if get_origin(field.annotation) in (tuple, dict) else {})


def format_default(field: FieldInfo) -> str:
    """Return the default of `field` as text, or "" if it is false or unset."""
    default = field.default
    if field.is_required() or not default:
        return ""
    if isinstance(default, ByteSize):
        return default.human_readable()
    return "on" if default is True else "+".join(default) if isinstance(default, tuple) else str(default)


def _format_help(field: FieldInfo) -> str:
    default = format_default(field)
    return f"{field.description}{default and f' (default: {default})'}".replace("%", "%%")
