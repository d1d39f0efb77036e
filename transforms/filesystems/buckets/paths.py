"""The path of an object or prefix, with the subset of `pathlib.Path` that applies to buckets."""

import errno
import io
import itertools
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from schemas.installation import require_extra
from transforms.filesystems.buckets.client import BucketClient, ObjectMetadata

_MAX_KEYS_PER_REQUEST = 1000
_MIN_READ_BYTES, _MAX_READ_AHEAD_BYTES = 128 << 10, 16 << 20
# The size of the first request to each object, which detects its format. Python's default is 128 KiB.
_BUFFER_BYTES = 8 << 10


@dataclass(frozen=True)
class BucketPath:
    """The key in `address` is used verbatim, without unescaping or normalization."""

    address: str

    def __str__(self) -> str:
        return self.address

    def __truediv__(self, name: str) -> BucketPath:
        return BucketPath(f"{self.address}/{name}")

    @cached_property
    def bucket(self) -> BucketClient:
        scheme, _, name, *_ = self.address.split("/", 3)
        if scheme == "s3:":
            require_extra("s3", "boto3", "s3://")
            from transforms.filesystems.buckets.s3 import S3Client

            return S3Client(name)
        require_extra("gcs", "google.cloud.storage", "gs://")
        from transforms.filesystems.buckets.gcs import GcsClient

        return GcsClient(name)

    @property
    def key(self) -> str:
        return "".join(self.address.split("/", 3)[3:])

    @property
    def prefix(self) -> str:
        return f"{self.key}/" if self.key else ""

    @property
    def name(self) -> str:
        return posixpath.basename(self.address)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A prefix exists implicitly."""

    def stat(self) -> ObjectMetadata:
        return self._send_request(self.bucket.get_metadata, self.key)

    def exists(self) -> bool:
        try:
            return bool(self.stat())
        except FileNotFoundError:
            return False

    def list_objects(
        self, name_prefix: str = "", shallow: bool = False, page_size: int = _MAX_KEYS_PER_REQUEST
    ) -> Iterator[ObjectMetadata]:
        """Yield the objects under this prefix whose names begin with `name_prefix`. `shallow` does not recurse."""
        prefix, token = self.prefix + name_prefix, None
        while True:  # An empty page need not be the last.
            objects, token = self._send_request(self.bucket.list_page, prefix, shallow, token, page_size)
            yield from objects
            if token is None:
                return

    def download_to(self, target: IO[bytes], byte_range: range | None = None, version: str | None = None) -> str:
        """Write to `target`, and return the version. A stale `version` raises VersionMismatchError."""
        start = target.tell()

        def download_from_start() -> str:
            target.seek(start)
            return self.bucket.download_object(self.key, target, byte_range, version)

        actual_version = self._send_request(download_from_start)
        target.flush()
        return actual_version

    def read_versioned(self, byte_range: range | None = None, version: str | None = None) -> tuple[bytes, str]:
        """Return the content and its version."""
        target = io.BytesIO()
        actual_version = self.download_to(target, byte_range, version)
        return target.getvalue()[: target.tell()], actual_version

    def read_bytes(self) -> bytes:
        return self.read_versioned()[0]

    def open(self, mode: str = "rb", metadata: ObjectMetadata | None = None) -> IO[bytes]:
        """Return a file that reads a single version of the object with range requests."""
        assert mode == "rb"
        return io.BufferedReader(_RangeReader(self, metadata or self.stat()), _BUFFER_BYTES)

    def write_bytes(self, content: bytes, if_version: str | None = None) -> None:
        self._send_request(self.bucket.write_object, self.key, content, if_version)

    def upload_from(self, file: Path) -> None:
        self._send_request(self.bucket.upload_file, self.key, file)

    def copy_to(self, target: BucketPath) -> None:
        self._send_request(self.bucket.copy_object, self.key, target.key)

    def delete_objects(self, names: Iterable[str]) -> None:
        """Delete the objects `names` under this prefix."""
        for keys in itertools.batched((self.prefix + name for name in names), _MAX_KEYS_PER_REQUEST, strict=False):
            self._send_request(self.bucket.delete_objects, keys)

    def unlink(self, missing_ok: bool = True) -> None:
        self._send_request(self.bucket.delete_objects, [self.key])

    def _send_request[Value](self, request: Callable[..., Value], *arguments: object) -> Value:
        return self.bucket.call_with_retries(self.key, lambda: request(*arguments))


class _RangeReader(io.RawIOBase):
    """Doubles its read-ahead while reads are sequential."""

    def __init__(self, path: BucketPath, metadata: ObjectMetadata) -> None:
        self._path, self._metadata = path, metadata
        self._position = 0
        self._buffer, self._buffer_range = b"", range(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._metadata.size)[whence]) < 0:
            raise OSError(errno.EINVAL, f"negative seek position {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._metadata.size:
            return 0
        if self._position not in self._buffer_range:
            self._fill_buffer(len(buffer))
        start = self._position - self._buffer_range.start
        chunk = memoryview(self._buffer)[start : start + len(buffer)]
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)

    def _fill_buffer(self, requested_bytes: int) -> None:
        is_sequential = self._position == self._buffer_range.stop
        read_ahead_bytes = min(2 * len(self._buffer_range), _MAX_READ_AHEAD_BYTES) if is_sequential else 0
        min_bytes = _MIN_READ_BYTES if self._position else 0  # A read at offset 0 usually only detects the format.
        stop = min(self._position + max(requested_bytes, read_ahead_bytes, min_bytes), self._metadata.size)
        byte_range = range(max(min(self._position, stop - min_bytes), 0), stop)
        self._buffer, self._buffer_range = self._path.read_versioned(byte_range, self._metadata.version)[0], byte_range
