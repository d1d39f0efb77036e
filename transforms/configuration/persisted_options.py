"""The options that an output persists between runs."""

import os
from typing import Any

from pydantic import ValidationError

from schemas.codes import UsageError
from schemas.extraction import ExtractionOptions, SiteFieldOptions, check_dspace_fields
from schemas.fields import get_flag
from schemas.options import Override, PersistedOptions
from transforms.configuration.layers import LoadedOptions
from transforms.filesystems.files import StoragePath
from transforms.sources.walking import compute_fingerprint, to_absolute_path

_ORIGINS = "origins"
_FORMER_PASSWORD_FILES = "former_password_files"


def merge_persisted_options(previous: dict[str, Any], options: LoadedOptions) -> dict[str, Any]:
    """Return the options that were set explicitly in this run or in `previous` ones, as JSON values.

    A new configuration file resets every option that the previous file of its type set, except the `SiteFields`.
    """
    origins, previous_password_files = dict(previous.get(_ORIGINS, {})), _list_password_files(previous)
    superseded = {name for name, kinds in origins.items() if any(getattr(options, kind) for kind in kinds)}
    dropped = superseded - SiteFieldOptions.model_fields.keys() | set(map(_resolve_forget_key, options.forget))
    retained = {
        name: value for name, value in previous.items() if name in PersistedOptions.model_fields.keys() - dropped
    }
    explicit = options.model_dump(include=set(PersistedOptions.model_fields), exclude_unset=True, warnings=False)
    origins = {name: kinds for name, kinds in origins.items() if name in retained and name not in explicit}
    origins |= {name: kinds for name, kinds in options.origins.items() if name in explicit}
    if not options.input_list and not (retained | explicit).get("html_field"):
        try:
            check_dspace_fields(
                tuple(name for name in options.hide_fields if name not in retained.get("hide_fields", ()))
            )
        except ValueError as error:
            raise UsageError(f"--hide-field: {error}, and there is no --input-list with such a column.") from None
    for values in (retained, *retained.get("overrides", ())):
        if not os.path.isfile(values.get("password_file") or ""):
            values.pop("password_file", None)
    for values in (explicit, *explicit.get("overrides", ())):
        values.update(
            {name: to_absolute_path(value) for name, value in values.items() if isinstance(value, os.PathLike)}
        )
    former_password_files = sorted(previous_password_files - _list_password_files(retained | explicit))
    state = {_ORIGINS: origins, _FORMER_PASSWORD_FILES: former_password_files}
    return retained | explicit | {key: value for key, value in state.items() if value}


def _list_password_files(persisted: dict[str, Any]) -> set[str]:
    paths = (values.get("password_file") for values in (persisted, *persisted.get("overrides", ())))
    return {*filter(None, paths), *persisted.get(_FORMER_PASSWORD_FILES, ())}


def stat_former_password_files(persisted: dict[str, Any]) -> dict[str, str]:
    """Return the fingerprint by path of each file that an option once named, so that it is never extracted as text."""
    paths = filter(os.path.isfile, persisted.get(_FORMER_PASSWORD_FILES, ()))
    return {path: compute_fingerprint(os.stat(path)) for path in paths}


def resolve_persisted_options(
    persisted: dict[str, Any], output: StoragePath
) -> tuple[ExtractionOptions, tuple[Override, ...]]:
    try:
        options = PersistedOptions(
            **{name: value for name, value in persisted.items() if name in PersistedOptions.model_fields}
        )
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        flag = get_flag(name, PersistedOptions.model_fields[name]) or "config"
        raise UsageError(
            f"{output} remembers a --{flag} that this release cannot use. Pass the option again."
        ) from error
    return ExtractionOptions(
        **{name: getattr(options, name) for name in ExtractionOptions.model_fields}
    ), options.overrides


def _resolve_forget_key(key: str) -> str:
    from transforms.configuration.toml_file import resolve_option_name

    if (name := resolve_option_name(key, "--forget")) not in PersistedOptions.model_fields:
        raise UsageError(f"--forget: {key} is never remembered.")
    return name
