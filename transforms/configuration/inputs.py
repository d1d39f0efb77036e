"""Validation of a command's inputs before work starts."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import SecretStr

from schemas.addresses import is_bucket_path
from schemas.codes import UsageError
from transforms.filesystems.files import StoragePath
from transforms.sources.walking import has_files, is_within, to_absolute_path

_READ_AND_SEARCH = os.R_OK | os.X_OK


def validate_inputs(inputs: Iterable[Path | str], output: StoragePath) -> tuple[str, ...]:
    paths = {to_absolute_path(argument): argument for argument in inputs}
    for path, argument in paths.items():
        if is_within(path, str(output)):
            raise UsageError(f"The input {argument} is the output directory, or is inside it.")
        if not has_files(path):
            raise UsageError(f"The input {argument} matches no file.")
    return tuple(paths)


def validate_assetstores(stores: Mapping[int, Path | str]) -> tuple[tuple[int, str], ...]:
    for argument in stores.values():
        path = to_absolute_path(argument)
        if not (has_files(path) if is_bucket_path(path) else os.path.isdir(path) and os.access(path, _READ_AND_SEARCH)):
            raise UsageError(f"The assetstore {argument} is not a readable directory.")
    return tuple((number, to_absolute_path(argument)) for number, argument in sorted(stores.items()))


def validate_databases(addresses: Iterable[SecretStr]) -> tuple[str, ...]:
    """Validate the database `addresses`, and return them without passwords."""
    if not addresses:
        return ()
    from transforms.dspace.database.server import validate_database  # Lazy: plain files need no DSpace code.

    return tuple(dict.fromkeys(validate_database(address.get_secret_value()) for address in addresses))
