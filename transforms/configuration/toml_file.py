"""Options from a TOML file, with keys converted to field names and paths made absolute."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, get_origin

from schemas.codes import UsageError
from schemas.extraction import SiteFieldOptions
from schemas.fields import get_flag, list_nested_types
from schemas.options import IngestOptions, Override
from transforms.configuration.names import suggest_name

# A key may be the field name or the flag.
_NAMES = {get_flag(name, field).replace("-", "_") or name: name for name, field in IngestOptions.model_fields.items()}
_NAMES |= {name: name for name in IngestOptions.model_fields} | {"override": "overrides"}
_PER_FILE = Override.model_fields.keys() - SiteFieldOptions.model_fields.keys()


def resolve_option_name(key: str, location: object) -> str:
    identifier = key.lstrip("-").replace("-", "_")
    if identifier not in _NAMES:
        raise UsageError(
            f"{location}: there is no option {key}.{suggest_name(identifier, _NAMES) or ' See --help-all.'}"
        )
    return _NAMES[identifier]


def parse_toml_options(path: Path, content: bytes) -> dict[str, Any]:
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
        options = _parse_table(path, table)
    except RecursionError:
        raise UsageError(f"{path} nests arrays or tables too deeply.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} must be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        advice = " Give a tika-config.xml with --tika-config." if content.lstrip().startswith(b"<") else ""
        raise UsageError(f"{path} is not valid TOML: {error}.{advice}") from None
    if "config" in options:
        raise UsageError(f"{path}: one TOML file cannot name another.")
    overrides = options.get("overrides", [])
    if not isinstance(overrides, list) or not all(isinstance(override, dict) for override in overrides):
        raise UsageError(f"{path}: begin each override with [[override]], and give it a pattern.")
    return options | {"overrides": [_parse_override(path, override) for override in overrides]}


def _parse_override(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    if "pattern" not in table:
        raise UsageError(f'{path}: each [[override]] needs a pattern, such as pattern = "scans/".')
    options = _parse_table(path, {key: value for key, value in table.items() if key != "pattern"})
    for name in sorted(options.keys() - _PER_FILE):
        raise UsageError(f"{path}: {name} applies to the entire run. Put it above the first [[override]].")
    return options | {"pattern": table["pattern"]}


def _parse_table(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    options = {}
    for key, value in table.items():
        is_known = key.replace("-", "_") in _NAMES
        if isinstance(value, dict) and not is_known:
            advice = suggest_name(key, ["[[override]]"]) or " Options belong at the top level, or under [[override]]."
            raise UsageError(f"{path}: there is no section [{key}].{advice}")
        if (name := resolve_option_name(key, path)) in options:
            raise UsageError(f"{path}: {name} is given twice.")
        annotation = IngestOptions.model_fields[name].annotation
        kinds = list_nested_types(annotation)
        if isinstance(value, bool) and bool not in kinds:
            raise UsageError(f"{path}: {key} takes a value, not true or false. See --help.")
        if isinstance(value, str) and get_origin(annotation) in (tuple, dict):
            value = [value]
        options[name] = _resolve_paths(path, value, get_origin(annotation) is dict) if Path in kinds else value
    return options


def _resolve_paths(path: Path, value: object, may_be_numbered: bool) -> object:
    """Resolve the relative paths in `value` against the directory of `path`, not the working directory."""
    if isinstance(value, list):
        return [_resolve_paths(path, member, may_be_numbered) for member in value]
    if isinstance(value, dict):
        return {key: _resolve_paths(path, member, False) for key, member in value.items()}
    if not isinstance(value, str) or re.match(r"$|~|\w+://", value):
        return value
    number = match[0] if may_be_numbered and (match := re.match("[0-9]+=", value)) else ""
    return number + os.path.join(path.absolute().parent, value.removeprefix(number))
