"""Paths of any file system, and shorthands for the most common `FileSystem` operations."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schemas.addresses import is_bucket_path, parse_bucket_url
from transforms.filesystems.local import LocalFileSystem, generate_temporary_name
from transforms.filesystems.protocol import FileSystem

if TYPE_CHECKING:
    from transforms.filesystems.buckets.paths import BucketPath

type StoragePath = Path | BucketPath
type PathArgument = str | os.PathLike[str] | BucketPath


def make_path(path: str) -> StoragePath:
    """`path` is a local path or a normalized bucket address."""
    if not is_bucket_path(path):
        return Path(path)
    from transforms.filesystems.buckets.paths import BucketPath

    return BucketPath(path)


def parse_path(argument: PathArgument) -> StoragePath:
    """Normalize a path or bucket address that the user gave."""
    text = os.fspath(argument) if isinstance(argument, os.PathLike) else str(argument)
    return make_path(parse_bucket_url(text) or os.path.expanduser(text))


def get_filesystem(path: StoragePath) -> FileSystem[Any]:
    if isinstance(path, Path):
        return LocalFileSystem()
    from transforms.filesystems.buckets.filesystem import BucketFileSystem

    return BucketFileSystem()


def map_io[Item, Value](path: StoragePath, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Apply `function` to `items`: sequentially if `path` is local, and concurrently if it is in a bucket."""
    return get_filesystem(path).map_io(function, items)


def list_names(directory: StoragePath) -> list[str]:
    return get_filesystem(directory).list_names(directory)


def list_file_sizes(directory: StoragePath) -> dict[str, int]:
    return {name: status.size for name, status in get_filesystem(directory).list_statuses(directory).items()}


def remove_files(directory: StoragePath, names: Iterable[str]) -> None:
    get_filesystem(directory).remove_files(directory, names)


def get_temporary_path(directory: StoragePath) -> Path:
    """Return a new local path for a file that will be published to `directory`."""
    return get_filesystem(directory).get_temporary_directory(directory) / generate_temporary_name()


def publish_file(file: Path, target: StoragePath) -> None:
    get_filesystem(target).publish_file(file, target)


def sync_directory(directory: StoragePath) -> None:
    get_filesystem(directory).sync_directory(directory)


def write_text(path: StoragePath, text: str) -> None:
    get_filesystem(path).write_file(path, text.encode())


def write_json(path: StoragePath, value: object) -> None:
    write_text(path, json.dumps(value))


def read_json(path: StoragePath) -> Any:
    """Return None if `path` does not exist."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
