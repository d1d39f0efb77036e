"""The location of the search index, and the deletion of its files. Each is named after the hash of its shard."""

import contextlib
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from schemas.sources import compute_hash
from transforms.filesystems import files
from transforms.store.output import UNSHARDED_PREFIX, Output

CATALOG = ""  # The shard name used for the index of DSpace records, which depends on every shard.
SHARD_HASH_LENGTH = 12
_SHARD_HASH_PATTERN = re.compile(f"[0-9a-f]{{{SHARD_HASH_LENGTH}}}")
_UNINDEXED_PREFIXES = (f"{UNSHARDED_PREFIX}formats", f"{UNSHARDED_PREFIX}communities")
_MAX_OTHER_INDEX_BYTES = 4 << 30
_MAX_IDLE_SECONDS = 7 * 24 * 3600


def get_index_directory(output: Output) -> Path:
    """The index of a bucket output is in the user's cache directory."""
    if isinstance(output.root, Path):
        return output.root / "_search"
    cache_directory = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache_directory, "pagequarry", "search", compute_hash(str(output.root)))


def make_index_directory(output: Output) -> Path:
    directory = get_index_directory(output)
    if isinstance(output.root, Path):
        directory.mkdir(exist_ok=True)
        return directory
    from transforms.filesystems.buckets import scratch  # A local run imports no bucket modules.

    scratch.make_private_directory(directory.parent)
    directory.mkdir(exist_ok=True)
    os.utime(directory)
    _evict_other_indexes(directory)
    return directory


def _evict_other_indexes(index_directory: Path) -> None:
    """Delete the cached indexes of other outputs that are idle or exceed the size limit, least recently used first."""
    access_times = {}
    for directory in set(index_directory.parent.iterdir()) - {index_directory}:
        with contextlib.suppress(FileNotFoundError):
            access_times[directory] = directory.stat().st_mtime
    available_bytes = _MAX_OTHER_INDEX_BYTES
    for directory in sorted(access_times, key=lambda directory: -access_times[directory]):
        available_bytes -= sum(files.list_file_sizes(directory).values())
        if available_bytes < 0 or time.time() - access_times[directory] > _MAX_IDLE_SECONDS:
            with contextlib.suppress(FileNotFoundError):
                files.remove_files(directory.parent, [directory.name])


def compute_shard_hash(shard: str) -> str:
    return compute_hash(shard)[:SHARD_HASH_LENGTH]


def remove_shard_indexes(output: Output, shards: Iterable[str]) -> None:
    """Delete the index files of `shards`, so that their text is removed together with their rows."""
    indexed_shards = [shard for shard in shards if not shard.startswith(_UNINDEXED_PREFIXES)]
    _remove_by_shard_hash(output, set(map(compute_shard_hash, [*indexed_shards, CATALOG] if indexed_shards else [])))


def remove_stale_indexes(output: Output) -> None:
    """The index of a bucket output is on this machine, but the commit may have run on another."""
    if not isinstance(output.root, Path) and (names := files.list_names(get_index_directory(output))):
        shard_hashes = {name[:SHARD_HASH_LENGTH] for name in names if _SHARD_HASH_PATTERN.match(name)}
        if stale_hashes := shard_hashes - set(map(compute_shard_hash, [*output.list_shards("documents"), CATALOG])):
            _remove_by_shard_hash(output, {*stale_hashes, compute_shard_hash(CATALOG)})


def _remove_by_shard_hash(output: Output, shard_hashes: set[str]) -> None:
    directory = get_index_directory(output)
    names = [name for name in files.list_names(directory) if name[:SHARD_HASH_LENGTH] in shard_hashes]
    remove_index_files(directory, names)


def remove_index_files(directory: Path, names: Iterable[str]) -> None:
    # The JSON segment list marks a partition of the index as complete, so it is deleted first.
    files.remove_files(directory, sorted(names, key=lambda name: not name.endswith(".json")))
