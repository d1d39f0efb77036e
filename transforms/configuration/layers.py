"""Option precedence, lowest first: defaults, persisted options, other tools' files, --config, flags."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ByteSize, ValidationError

from schemas import limits
from schemas.codes import UsageError
from schemas.fields import get_field_extra, get_flag
from schemas.options import IngestOptions, Override
from transforms.configuration.names import find_closest_name, suggest_name


class LoadedOptions(IngestOptions):
    """Options merged with their files. `origins` maps an option to the file options through which it was set."""

    origins: dict[str, list[str]]


def load_options(**arguments: Any) -> LoadedOptions:
    """Merge `arguments` over the files that they name. Inexact translations of Tika parameters are logged."""
    layers: dict[str, dict[str, Any]] = {}
    if (path := arguments.get("config")) is not None:
        from transforms.configuration.toml_file import parse_toml_options

        layers["config"] = parse_toml_options(*_read_file(path))
    notices: list[str] = []
    if (path := (layers.get("config", {}) | arguments).get("tika_config")) is not None:
        from transforms.configuration.tika_parameters import parse_tika_options

        from_tika, notices = parse_tika_options(*_read_file(path))
        if (layers.get("config", {}) | arguments).get("images") == "none":
            from_tika.pop("ocr_images", None)  # It was only implied by extractInlineImages.
        layers = {"tika_config": from_tika} | layers
    if (pipelet := (layers.get("config", {}) | arguments).get("boilerpipe_config")) is not None:
        from transforms.configuration.pipelet_file import parse_pipelet_options

        layers = {"boilerpipe_config": parse_pipelet_options(*_read_file(pipelet))} | layers
    merged = {name: value for layer in (*layers.values(), arguments) for name, value in layer.items()}
    kinds = {name: kind for kind, layer in layers.items() for name in layer if name not in arguments}
    files = {name: merged[kind] for name, kind in kinds.items()}
    origins = {name: [kind, kinds[kind]] if kind in kinds else [kind] for name, kind in kinds.items()}
    options = validate_options(LoadedOptions, merged | {"origins": origins}, files)
    for notice in notices:
        logging.getLogger("pagequarry").warning("%s: %s", Path(path or "").name, notice)
    return options


def ensure_loaded(options: IngestOptions) -> LoadedOptions:
    if isinstance(options, LoadedOptions):
        return options
    return load_options(**{name: getattr(options, name) for name in options.model_fields_set})


def _read_file(argument: object) -> tuple[Path, bytes]:
    path = Path(os.path.expanduser(str(argument)))
    try:
        with path.open("rb") as file:
            content = file.read(limits.CONFIGURATION_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read ({error.strerror}).") from None
    if len(content) > limits.CONFIGURATION_BYTES:
        raise UsageError(f"{path} is over {limits.CONFIGURATION_BYTES >> 20} MiB, too large for a configuration.")
    return path, content


def _add_unit(message: str, metavar: str) -> str:
    """Append the unit that `metavar` implies to `message`, which ends with the bound of an option."""
    start, _, bound = message.rpartition(" ")
    if metavar == "SIZE":
        return f"{start} {ByteSize(bound).human_readable(decimal=True)}. Give a unit, as in 4GiB."
    return message + {"S": " seconds", "PPI": " pixels per inch"}.get(metavar, "")


def validate_options[Model: BaseModel](
    model: type[Model], values: Mapping[str, object], files: Mapping[str, object] = {}
) -> Model:
    """Build `model` from `values`. A UsageError names the invalid value by its flag, or by its key in `files`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name, *nested = first["loc"] or ("",)
        field, message = model.model_fields.get(str(name)), first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            message = "it must be given."
        if first["type"] == "literal_error":
            message += "." + suggest_name(str(first["input"]), re.findall("'(.*?)'", first["ctx"]["expected"]))
        if first["type"].startswith(("greater_than", "less_than")):
            bounded_field = Override.model_fields.get(str(nested[1])) if name == "overrides" and nested[1:] else field
            message = _add_unit(message, get_field_extra(bounded_field, "metavar") if bounded_field else "")
        if first["type"] == "extra_forbidden":
            known = Override.model_fields if name == "overrides" else model.model_fields
            message = f"no such option. Did you mean {find_closest_name(str(first['loc'][-1]), known)}?"
        if name == "overrides" and nested and isinstance(nested[0], int):
            location = ": ".join(map(str, (files.get(name, name), f"override {nested[0] + 1}", *nested[1:2])))
        elif name in files:
            location = f"{files[str(name)]}: {name}"
        else:
            location = f"--{get_flag(str(name), field)}" if field else str(name)
        raise UsageError(f"{location}: {message}" if location else message) from error
