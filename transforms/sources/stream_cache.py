"""Random access to a decompressing stream, in which each backward seek would decompress from the start again."""

import io
import shutil
import tempfile
from typing import IO

_BLOCK_BYTES = 1 << 20


class CachedStream(io.IOBase):
    """After the first backward seek, decompressed bytes are cached in a temporary file. Forward reads need no cache.

    The cache stops growing once half of the free space of TMPDIR is used. Reads past it go to `stream`.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._position = stream, stream.tell()
        self._cache: IO[bytes] | None = None
        self._cached_bytes = self._reserved_bytes = 0
        self._is_complete = False

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset < 0 or whence != io.SEEK_SET:
            raise ValueError(f"cannot seek to offset={offset}, whence={whence}")
        self._position = offset
        return offset

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            raise ValueError(f"size={size} must not be negative")
        if self._cache is None and self._position < self._stream.tell():
            self._cache, self._reserved_bytes = tempfile.TemporaryFile(), _get_free_bytes() // 2  # noqa: SIM115
            self._stream.seek(0)
        file = self._cache if self._cache and self._fill_cache(self._cache, self._position + size) else self._stream
        file.seek(self._position)
        content = file.read(size)
        self._position += len(content)
        return content

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    def _fill_cache(self, cache: IO[bytes], end_offset: int) -> bool:
        """Return whether `cache` holds all of the stream before `end_offset`."""
        while self._cached_bytes < end_offset and not self._is_complete:
            if self._stream.tell() != self._cached_bytes or _get_free_bytes() <= self._reserved_bytes:
                return False
            block = self._stream.read(min(_BLOCK_BYTES, end_offset - self._cached_bytes))
            cache.seek(self._cached_bytes)
            self._cached_bytes += cache.write(block)
            self._is_complete = not block
        return True


def _get_free_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).free
