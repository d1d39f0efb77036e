"""Listing of a path, a directory or a glob. Bucket addresses are delegated to `sources.bucket_listing`."""

import contextlib
import functools
import glob
import os
import posixpath
import stat
from collections.abc import Container, Iterator
from pathlib import PurePath

from schemas.addresses import MARKER, MIGRATION_MARKER, is_bucket_path, parse_bucket_url
from schemas.codes import Code, Problem, Stage, convert_os_error
from schemas.sources import Source
from transforms.sources.patterns import compile_glob, matches_glob


def to_absolute_path(path: str | os.PathLike[str]) -> str:
    """Return the canonical form of `path`, so that `doc_id` does not depend on how an input was written."""
    if address := parse_bucket_url(path):
        return address
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        return os.path.realpath(path)
    directory, name = os.path.split(path)
    return os.path.join(os.path.realpath(directory), name)


def normalize_path(path: str) -> str:
    """Remove the `.` and `..` components of `path`."""
    return path[:5] + posixpath.normpath(path[5:]) if is_bucket_path(path) else posixpath.normpath(path)


def resolve_links(path: str) -> str:
    """Resolve the symbolic links in a local `path`."""
    return path if is_bucket_path(path) else os.path.realpath(path)


def iter_ancestors(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def compute_fingerprint(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def parse_fingerprint_size(fingerprint: str) -> int:
    return int(fingerprint.partition(":")[0])


def get_fetch_size(source: Source) -> int:
    """Return the maximum number of bytes to read for `source`: its size, or that of its outermost archive."""
    return max(source.size, parse_fingerprint_size(source.file_fingerprint))


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip(os.sep) + os.sep)


def walk_input(input_path: str) -> Iterator[Source]:
    """Yield each file under an absolute path or glob, in name order. An existing path is never treated as a glob."""
    if is_bucket_path(input_path):
        from transforms.sources import bucket_listing  # A local run does not import the bucket modules.

        yield from bucket_listing.walk_input(input_path)
        return
    if not is_glob(input_path):
        yield from _walk_path(input_path)
        return
    directory, patterns = _split_glob(input_path)
    for match in _expand_glob(directory, patterns):
        if rejected := _reject_escaping_link(match, directory):
            yield rejected
        else:
            yield from _walk_path(to_absolute_path(match), directory)


def has_files(input_path: str) -> bool:
    """Return whether `input_path` matches a file. Raise UsageError if its bucket is unavailable."""
    if is_bucket_path(input_path):
        from transforms.filesystems.buckets import client
        from transforms.sources import bucket_listing

        with client.apply_startup_timeout():
            return bucket_listing.has_files(input_path)
    first = next(walk_input(input_path), None)
    return first is not None and os.path.lexists(first.path)


def covers_path(input_path: str, path: str, include_ancestors: bool = False) -> bool:
    """Return whether walking `input_path` would yield `path` or, with `include_ancestors`, would descend into it."""
    if not is_glob(input_path):
        return is_within(path, input_path)
    directory, patterns = _split_glob(input_path)
    if not is_within(path, directory):
        return False
    parts = tuple(path[len(directory) :].removeprefix(os.sep).split(os.sep)) if path != directory else ()
    if include_ancestors and not parts:
        return True
    depths = range(1, len(patterns)) if include_ancestors else ()
    return matches_glob(parts, patterns) or any(matches_glob(parts, patterns[:depth]) for depth in depths)


def is_glob(input_path: str) -> bool:
    if is_bucket_path(input_path):
        return bool(_split_glob(input_path)[1])
    return glob.has_magic(input_path) and not os.path.lexists(input_path)


def _split_glob(input_path: str) -> tuple[str, tuple[str, ...]]:
    if is_bucket_path(input_path):
        from transforms.sources import bucket_listing

        return bucket_listing.split_glob(input_path)
    parts = PurePath(input_path).parts
    literal_count = next(count for count in range(len(parts), 0, -1) if os.path.isdir(os.path.join(*parts[:count])))
    return os.path.join(*parts[:literal_count]), parts[literal_count:]


def _expand_glob(root: str, root_patterns: tuple[str, ...]) -> Iterator[str]:
    """Unlike `glob.glob`, `**` follows no links, and an unlistable directory is yielded to get an error row."""
    stack = [(root, root_patterns)]
    while stack:
        path, patterns = stack.pop()
        if not patterns:
            yield path
        if not patterns or not os.path.isdir(path) or _is_output(path):
            continue
        try:
            names = sorted(os.listdir(path), reverse=True)
        except OSError:
            yield path
            continue
        is_recursive = patterns[0] == "**"
        name_pattern = compile_glob("*" if is_recursive else patterns[0])
        children = [os.path.join(path, name) for name in names if name_pattern.match(name)]
        if not is_recursive:
            stack += ((child, patterns[1:]) for child in children)
            continue
        if len(patterns) > 1:
            stack += ((child, patterns) for child in children if not os.path.islink(child))
        stack.append((path, patterns[1:]))


def _is_output(directory: str) -> bool:
    """Detect ingest and migration outputs. The latter contain unmarked copies of restricted files."""
    return any(os.path.exists(os.path.join(directory, marker)) for marker in (MARKER, MIGRATION_MARKER))


def _walk_path(path: str, boundary: str | None = None) -> Iterator[Source]:
    """Yield the files at `path`. Links must resolve within `boundary`, which defaults to `path`."""
    try:
        status = os.stat(path)
    except OSError as error:
        yield Source(path, problem=convert_os_error(error).to_problem(Stage.FIND))
        return
    if stat.S_ISDIR(status.st_mode):
        yield from _walk_directory(path, boundary or path)
    else:
        yield _build_source(path, status)


def stat_file(path: str, within: str) -> Source:
    """Return the source for the file at `path`, which must resolve inside the directory `within`."""
    if is_bucket_path(path):
        from transforms.sources import bucket_listing

        return bucket_listing.stat_file(path)
    try:
        status = os.lstat(path)
        if not stat.S_ISLNK(status.st_mode) and is_within(path, within):
            return _build_source(path, status)
        return _reject_escaping_link(path, within) or _build_source(path, os.stat(path))
    except OSError as error:
        return Source(path, problem=convert_os_error(error).to_problem(Stage.FIND))


def list_directory(directory: str, excluded_names: Container[str]) -> tuple[list[Source], list[str]]:
    """Return the files not in `excluded_names` and the subdirectories. Both are empty if listing `directory` fails."""
    if is_bucket_path(directory):
        from transforms.sources import bucket_listing

        objects, prefixes = bucket_listing.list_directory(directory)
        return [file for file in objects if posixpath.basename(file.path) not in excluded_names], prefixes
    files, subdirectories = [], []
    with contextlib.suppress(OSError, ValueError):
        for entry in list(os.scandir(directory)):
            if entry.is_dir(follow_symlinks=False):
                subdirectories.append(entry.path)
            elif entry.name not in excluded_names and not entry.is_dir():
                files.append(stat_file(entry.path, within=directory))
    return files, subdirectories


def _build_source(path: str, status: os.stat_result) -> Source:
    if not stat.S_ISREG(status.st_mode):
        return Source(
            path, problem=Problem(Stage.FIND, Code.UNREADABLE, "It is a directory, pipe, socket or device, not a file.")
        )
    fingerprint, mount = compute_fingerprint(status), _find_mount_point(os.path.dirname(path), status.st_dev)
    return Source(path, size=status.st_size, fingerprint=fingerprint, file_fingerprint=fingerprint, mount_point=mount)


@functools.lru_cache(4096)
def _find_mount_point(directory: str, device: int) -> str:
    """`device` is part of the cache key, so that a new mount invalidates the entry."""
    parents = (directory, *iter_ancestors(directory))
    return next((parent for parent in parents if _is_mount_point(parent, device)), parents[-1])


@functools.lru_cache(4096)
def _is_mount_point(directory: str, device: int) -> bool:
    return os.path.ismount(directory)


def _walk_directory(root: str, boundary: str) -> Iterator[Source]:
    stack = [root]
    while stack:
        directory = stack.pop()
        if _is_output(directory):
            continue
        try:
            names = sorted(os.listdir(directory))
        except OSError as error:
            yield Source(directory, problem=convert_os_error(error).to_problem(Stage.FIND))
            continue
        for path in (os.path.join(directory, name) for name in names):
            try:
                status = os.lstat(path)
                if stat.S_ISLNK(status.st_mode):
                    yield from _follow_link(path, boundary)
                elif stat.S_ISDIR(status.st_mode):
                    stack.append(path)
                else:
                    yield _build_source(path, status)
            except OSError as error:
                yield Source(path, problem=convert_os_error(error).to_problem(Stage.FIND))


def _follow_link(path: str, boundary: str) -> Iterator[Source]:
    status = os.stat(path)
    if rejected := _reject_escaping_link(path, boundary):
        yield rejected
    elif not stat.S_ISDIR(status.st_mode):  # Directory links are not followed, so there are no cycles.
        yield _build_source(path, status)


def _reject_escaping_link(path: str, boundary: str) -> Source | None:
    if is_within(os.path.realpath(path), boundary):
        return None
    return Source(path, problem=Problem(Stage.FIND, Code.OUTSIDE_INPUT, "This link leads out of the input directory."))
