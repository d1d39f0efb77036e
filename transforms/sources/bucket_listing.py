"""Listing of a bucket address: one object, all objects under a prefix, or those that match a glob."""

import contextlib
import errno
import functools
import glob
import posixpath
import re
import time
from collections.abc import Iterator

from schemas.addresses import MARKER, MIGRATION_MARKER
from schemas.codes import RunError, Stage, convert_os_error
from schemas.sources import Source
from transforms.filesystems.buckets.client import ObjectMetadata
from transforms.filesystems.buckets.paths import BucketPath
from transforms.sources.patterns import matches_glob

_PERMANENT_ERRNOS = (errno.ENOENT, errno.EACCES, errno.ENXIO)
_DIRECTORY_SUFFIXES = ("/", "_$folder$")
_MARKERS = (MARKER, MIGRATION_MARKER)
_GLOB_CACHE_SECONDS = 60


def to_source(path: BucketPath, metadata: ObjectMetadata) -> Source:
    """The modification time orders exports, but is not in `fingerprint`, so it alone causes no reprocessing."""
    fingerprint, file_fingerprint = (
        f"{metadata.size}:{metadata.version}",
        f"{metadata.size}:{int(metadata.modified * 1e9)}:{metadata.version}",
    )
    return Source(
        f"{path.bucket.address}/{metadata.key}",
        size=metadata.size,
        fingerprint=fingerprint,
        file_fingerprint=file_fingerprint,
    )


def to_object(source: Source) -> ObjectMetadata:
    size, _, version = source.file_fingerprint.split(":", 2)
    return ObjectMetadata(BucketPath(source.path).key, int(size), version)


def _build_error_source(address: str, error: OSError) -> Source:
    """Return a failed source for a permanent `error`. Otherwise raise RunError: content and access are unknown."""
    if error.errno not in _PERMANENT_ERRNOS:
        raise RunError(f"{address} cannot be listed ({error.strerror}).") from None
    return Source(address, problem=convert_os_error(error).to_problem(Stage.FIND))


def stat_file(address: str) -> Source:
    path = BucketPath(address)
    try:
        return to_source(path, path.stat())
    except OSError as error:
        error_source = _build_error_source(address, error)
        if isinstance(error, PermissionError):  # S3 also returns 403 for a missing object if listing is forbidden.
            with contextlib.suppress(PermissionError):
                first = next(BucketPath(posixpath.dirname(address)).list_objects(path.name, page_size=1), None)
                return to_source(path, first) if first and first.key == path.key else error_source
        return error_source


def list_directory(directory: str) -> tuple[list[Source], list[str]]:
    """Return the objects and the prefixes directly under `directory`, or none if listing it is forbidden."""
    path = BucketPath(directory)
    try:
        objects = [entry for entry in path.list_objects(shallow=True) if entry.key != path.prefix]
    except OSError as error:
        _build_error_source(directory, error)
        return [], []
    directories = [entry.key[:-1] for entry in objects if entry.key.endswith("/")]
    files = [to_source(path, entry) for entry in _exclude_placeholders(objects, set(directories))]
    return files, [f"{path.bucket.address}/{key}" for key in directories]


def walk_input(input_path: str) -> Iterator[Source]:
    directory, patterns = split_glob(input_path)
    path = BucketPath(directory)
    exact_match = stat_file(input_path) if path.key and not patterns else None
    if exact_match and exact_match.size:
        yield exact_match
        if "." in path.name:  # Unlikely to be a prefix too. Saves a request per line of an input list.
            return
    try:
        objects = list(path.list_objects(_get_literal_prefix(patterns)))
    except OSError as error:
        error_source = _build_error_source(directory, error)
        if not exact_match or not exact_match.size:
            yield exact_match if exact_match and exact_match.fingerprint else error_source
        return
    if exact_match and not exact_match.size and not objects:
        yield exact_match
    directories = {
        directory for key in {posixpath.dirname(entry.key) for entry in objects} for directory in _iter_prefixes(key)
    }
    outputs = {key for key, _, name in (entry.key.rpartition("/") for entry in objects) if name in _MARKERS}
    if _get_literal_prefix(patterns) and any(stat_file(f"{directory}/{marker}").fingerprint for marker in _MARKERS):
        return
    for entry in _exclude_placeholders(objects, directories):
        if _matches_patterns(path, entry, patterns) and (not outputs or outputs.isdisjoint(_iter_prefixes(entry.key))):
            yield to_source(path, entry)


def has_files(input_path: str) -> bool:
    """Return whether `input_path` matches an object. Raise OSError if listing fails."""
    directory, patterns = split_glob(input_path)
    path = BucketPath(directory)
    if path.key and not patterns and stat_file(input_path).fingerprint:
        return True
    if not patterns and any(stat_file(f"{directory}/{marker}").fingerprint for marker in _MARKERS):
        return False
    objects = path.list_objects(_get_literal_prefix(patterns), page_size=1000 if patterns else 20)
    return any(
        not entry.key.endswith(_DIRECTORY_SUFFIXES) and _matches_patterns(path, entry, patterns) for entry in objects
    )


def split_glob(input_path: str) -> tuple[str, tuple[str, ...]]:
    """Return the prefix to list and the patterns below it. An existing key is never treated as a pattern."""
    return (
        _split_glob(input_path, int(time.monotonic() / _GLOB_CACHE_SECONDS))
        if glob.has_magic(input_path)
        else (input_path, ())
    )


@functools.lru_cache(4096)
def _split_glob(input_path: str, _: int) -> tuple[str, tuple[str, ...]]:
    parts = input_path.split("/")
    for count in range(3, len(parts)):
        if glob.has_magic(parts[count]) and not _has_objects("/".join(parts[: count + 1]), input_path):
            return "/".join(parts[:count]), tuple(parts[count:])
    return input_path, ()


def _has_objects(prefix: str, input_path: str) -> bool:
    try:
        return bool(stat_file(input_path).fingerprint) or any(BucketPath(prefix).list_objects(page_size=1))
    except OSError as error:
        _build_error_source(prefix, error)
        return False


def _get_literal_prefix(patterns: tuple[str, ...]) -> str:
    return re.split(r"[*?\[]", patterns[0])[0] if patterns else ""


def _matches_patterns(directory: BucketPath, entry: ObjectMetadata, patterns: tuple[str, ...]) -> bool:
    return not patterns or matches_glob(tuple(entry.key[len(directory.prefix) :].split("/")), patterns)


def _exclude_placeholders(objects: list[ObjectMetadata], directories: set[str]) -> Iterator[ObjectMetadata]:
    """Omit the empty objects that consoles and file system adapters create to represent directories."""
    return (
        entry
        for entry in objects
        if entry.size or not (entry.key.endswith(_DIRECTORY_SUFFIXES) or entry.key in directories)
    )


def _iter_prefixes(key: str) -> Iterator[str]:
    """Yield `key` and each of its ancestors, ending with "" for the bucket root."""
    while key:
        yield key
        key = key.rpartition("/")[0]
    yield ""
