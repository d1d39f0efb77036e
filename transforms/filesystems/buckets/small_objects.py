"""Small objects, downloaded completely during format detection, so that extraction needs no second request.

They are cached in memory and not on disk, since their access has not been evaluated yet.
"""

import threading
import time

from transforms.filesystems.buckets.client import ObjectMetadata
from transforms.filesystems.buckets.paths import BucketPath

MAX_OBJECT_BYTES = 128 << 10
_MAX_CACHE_BYTES = 64 << 20
_ENTRY_OVERHEAD_BYTES = 512

_cache: dict[tuple[str, str], tuple[bytes, float]] = {}
_used_bytes = 0
_cache_lock = threading.RLock()


def prefetch_object(path: BucketPath, metadata: ObjectMetadata) -> bytes | None:
    """Return the content, or None if the object is too large or the cache is full. Raises VersionMismatchError."""
    global _used_bytes
    if not 0 < metadata.size < MAX_OBJECT_BYTES or _used_bytes + metadata.size > _MAX_CACHE_BYTES:
        return None
    content = path.read_versioned(version=metadata.version)[0]
    with _cache_lock:
        pop_object(path, metadata)
        _cache[path.address, metadata.version] = content, time.monotonic()
        _used_bytes += len(content) + _ENTRY_OVERHEAD_BYTES
    return content


def pop_object(path: BucketPath, metadata: ObjectMetadata) -> bytes | None:
    return _pop_entry((path.address, metadata.version))


def evict_objects(min_age_seconds: float = 0) -> None:
    with _cache_lock:
        for key in [key for key, (_, fetch_time) in _cache.items() if time.monotonic() - fetch_time >= min_age_seconds]:
            _pop_entry(key)


def _pop_entry(key: tuple[str, str]) -> bytes | None:
    global _used_bytes
    with _cache_lock:
        if key not in _cache:
            return None
        content = _cache.pop(key)[0]
        _used_bytes -= len(content) + _ENTRY_OVERHEAD_BYTES
    return content
