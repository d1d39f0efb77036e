"""The operations that differ between a local disk and a bucket."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol


class FileStatus(NamedTuple):
    """`version` changes with every write: it is the ctime of a local file, or the version of an object."""

    size: int
    version: str


class FileSystem[PathType](Protocol):
    """`PathType` itself provides `/`, `name`, `exists`, `open`, `read_bytes`, `mkdir` and `unlink`."""

    def apply_startup_timeout(self) -> AbstractContextManager[None]:
        """Within the block, an unavailable server raises UsageError after a few seconds."""

    def map_io[Item, Value](self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Apply the I/O-bound `function` to `items`, concurrently if that hides latency."""

    def file_exists(self, path: PathType) -> bool:
        """Unlike `path.exists()`, raise OSError if the bucket is missing."""

    def list_names(self, directory: PathType) -> list[str]:
        """Return the sorted entry names. A missing `directory` is empty."""

    def list_statuses(self, directory: PathType) -> dict[str, FileStatus]: ...

    def remove_files(self, directory: PathType, names: Iterable[str]) -> None:
        """Missing `names` are ignored."""

    def remove_empty_directory(self, directory: PathType) -> None: ...

    def get_temporary_directory(self, directory: PathType) -> Path:
        """Return the local directory in which to write a file that will be published to `directory`."""

    def publish_file(self, file: Path, target: PathType, cache: bool = False) -> None:
        """Move the local `file` to `target` atomically. With `cache`, keep a local copy for `fetch_ranges`."""

    def write_file(self, path: PathType, content: bytes) -> None:
        """Write `content` atomically."""

    def move_file(self, source: PathType, target: PathType) -> None:
        """A bucket cannot rename, so there `source` remains until the caller deletes it."""

    def sync_directory(self, directory: PathType) -> None:
        """Make the names that were published to `directory` survive a power failure."""

    def fetch_ranges(self, directory: PathType, ranges: Iterable[tuple[str, range]]) -> AbstractContextManager[Path]:
        """Yield a local directory in which `ranges`, pairs of a file name and a byte range, can be read."""
