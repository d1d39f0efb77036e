"""Declare an option once for its flag, its TOML key and its Python argument."""

from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo


class Options(BaseModel):
    """A subclass's `title` heads its options in --help."""

    # Worker processes only unpickle options, so `defer_build` saves them the cost of building a validator.
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False, defer_build=True
    )


def option(
    default: object, description: str, metavar: str = "", flag: str | None = None, hidden: bool = False, **limits: Any
) -> Any:
    """Return a pydantic field. `flag` overrides the flag's name, or is empty for none. --help omits a `hidden` one."""
    extra: dict[str, Any] = {"metavar": metavar, "flag": flag, "hidden": hidden}
    return Field(default, description=description, json_schema_extra=extra, **limits)


def get_field_extra(field: FieldInfo, name: str) -> Any:
    return field.json_schema_extra.get(name) if isinstance(field.json_schema_extra, dict) else None


def get_flag(name: str, field: FieldInfo) -> str:
    """Return the flag of the option `name`, without the leading dashes."""
    return name.replace("_", "-") if (flag := get_field_extra(field, "flag")) is None else str(flag)


def list_nested_types(annotation: object) -> list[object]:
    """Return `annotation` and its type arguments, recursively."""
    return [annotation, *(nested for argument in get_args(annotation) for nested in list_nested_types(argument))]
