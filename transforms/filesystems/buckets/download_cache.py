"""Local copies of objects, which the processes of one machine share during a run."""

import contextlib
import os
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

from schemas.sources import compute_hash
from transforms.filesystems.buckets import scratch, small_objects
from transforms.filesystems.buckets.client import ObjectMetadata
from transforms.filesystems.buckets.paths import BucketPath
from transforms.filesystems.locks import lock_file

MAX_CACHE_BYTES = 4 << 30
_EVICTION_INTERVAL_BYTES = 64 << 20
_IDLE_SECONDS = 300

_bytes_since_eviction = 0
_expiry_thread_lock = threading.Lock()


def _get_directory() -> Path:
    return scratch.get_user_directory() / "downloads"


def _get_cache_path(path: BucketPath, version: str = "") -> Path:
    return _get_directory() / compute_hash(str(path), version)


def enable_cache() -> None:
    """Called by each step of a run. A worker is not notified when the run ends, so idle entries expire."""
    _get_directory().mkdir(exist_ok=True)
    if _expiry_thread_lock.acquire(blocking=False):
        threading.Thread(target=_expire_entries, daemon=True).start()


def clear_cache() -> None:
    """Safe for concurrent runs: their open files stay readable, and other objects are downloaded again."""
    shutil.rmtree(_get_directory(), ignore_errors=True)
    small_objects.evict_objects()
    scratch.remove_stale_directories()


def _expire_entries() -> None:
    while True:
        time.sleep(_IDLE_SECONDS / 10)
        small_objects.evict_objects(_IDLE_SECONDS)
        with contextlib.suppress(OSError):
            _evict_files(0)
            scratch.remove_stale_directories()


def spill_small_object(path: BucketPath, metadata: ObjectMetadata) -> None:
    """Move a prefetched object from memory to disk, for the worker process that will read it."""
    if content := small_objects.pop_object(path, metadata):
        with contextlib.suppress(OSError):
            _get_cache_path(path, metadata.version).write_bytes(content)


def _pop_spilled_object(path: BucketPath, metadata: ObjectMetadata) -> bytes | None:
    with contextlib.suppress(OSError):
        content = (cache_path := _get_cache_path(path, metadata.version)).read_bytes()
        if len(content) == metadata.size:
            cache_path.unlink()
            return content
    return None


def add_file(path: BucketPath, file: Path) -> None:
    """Cache `file` as the content of the immutable object `path`."""
    with contextlib.suppress(OSError):
        _reserve_space(file.stat().st_size)
        os.link(file, _get_cache_path(path))


def link_file(path: BucketPath, link: Path) -> bool:
    """Return False if `path` is not cached. Otherwise create the hard link `link`, which survives eviction."""
    try:
        os.link(_get_cache_path(path), link)
    except OSError:
        return False
    return True


def open_local_copy(path: BucketPath, metadata: ObjectMetadata) -> IO[bytes]:
    """Raise VersionMismatchError if the object no longer has the version in `metadata`."""
    if metadata.size >= small_objects.MAX_OBJECT_BYTES and (cached_copy := _open_cached_copy(path, metadata)):
        return cached_copy
    with contextlib.ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        if content := small_objects.pop_object(path, metadata) or _pop_spilled_object(path, metadata):
            copy.write(content)
            copy.flush()
        else:
            path.download_to(copy, version=metadata.version)
        on_failure.pop_all()
    return copy


def _open_cached_copy(path: BucketPath, metadata: ObjectMetadata) -> IO[bytes] | None:
    """Return None if the cache is not enabled."""
    cache_path = _get_cache_path(path, metadata.version)
    with contextlib.ExitStack() as lock_stack, contextlib.ExitStack() as on_failure:
        try:
            lock_stack.enter_context(lock_file(cache_path.with_suffix(".lock")))
            cache_path.touch()
            copy = on_failure.enter_context(open(cache_path, "r+b"))
        except FileNotFoundError:
            return None
        if os.fstat(copy.fileno()).st_size != metadata.size:  # A partial download is shorter.
            _reserve_space(metadata.size, pinned_name=cache_path.name)
            path.download_to(copy, version=metadata.version)
        on_failure.pop_all()
    return copy


def _reserve_space(size: int, pinned_name: str = "") -> None:
    global _bytes_since_eviction
    _bytes_since_eviction += size
    if _bytes_since_eviction >= _EVICTION_INTERVAL_BYTES:
        _bytes_since_eviction = 0
        _evict_files(size, pinned_name)


def _evict_files(required_bytes: int, pinned_name: str = "") -> None:
    copies = []
    with contextlib.suppress(FileNotFoundError):
        for file in list(_get_directory().iterdir()):
            with contextlib.suppress(FileNotFoundError):
                copies += [] if file.suffix or file.name == pinned_name else [(file.stat(), file)]
    usable_bytes = shutil.disk_usage(scratch.get_user_directory()).free + sum(status.st_size for status, _ in copies)
    available_bytes = min(MAX_CACHE_BYTES, usable_bytes // 4) - required_bytes
    for status, file in sorted(copies, key=lambda copy: -copy[0].st_mtime):
        available_bytes -= status.st_size
        if available_bytes < 0 or time.time() - status.st_mtime > _IDLE_SECONDS:
            with contextlib.suppress(PermissionError):  # Windows cannot delete an open file.
                file.unlink(missing_ok=True)
                file.with_suffix(".lock").unlink(missing_ok=True)
