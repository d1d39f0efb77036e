"""The `FileSystem` of s3:// and gs://. Each path provides the client of its service."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from transforms.filesystems.buckets import client, download_cache, scratch
from transforms.filesystems.buckets.paths import BucketPath
from transforms.filesystems.protocol import FileStatus

_MAX_GAP_BYTES = 256 << 10  # Downloading this many unneeded bytes is cheaper than another request.


class BucketFileSystem:
    def apply_startup_timeout(self) -> contextlib.AbstractContextManager[None]:
        return client.apply_startup_timeout()

    def map_io[Item, Value](self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """The first failure cancels the calls that have not started."""
        with ThreadPoolExecutor(client.MAX_CONCURRENT_REQUESTS) as executor:
            return list(executor.map(function, items))

    def file_exists(self, path: BucketPath) -> bool:
        try:
            path.read_versioned(range(1))  # The response to HEAD would have no error code.
        except FileNotFoundError:
            return False
        return True

    def list_names(self, directory: BucketPath) -> list[str]:
        return sorted(self.list_statuses(directory))

    def list_statuses(self, directory: BucketPath) -> dict[str, FileStatus]:
        return {
            name: FileStatus(entry.size, entry.version)
            for entry in directory.list_objects(shallow=True)
            if (name := entry.key.removeprefix(directory.prefix).rstrip("/"))
        }

    def remove_files(self, directory: BucketPath, names: Iterable[str]) -> None:
        directory.delete_objects(names)

    def remove_empty_directory(self, directory: BucketPath) -> None:
        """A prefix exists only while it has objects."""

    def get_temporary_directory(self, directory: BucketPath) -> Path:
        return scratch.get_process_directory()

    def publish_file(self, file: Path, target: BucketPath, cache: bool = False) -> None:
        if cache:
            download_cache.add_file(target, file)
        try:
            target.upload_from(file)
        finally:
            file.unlink()

    def write_file(self, path: BucketPath, content: bytes) -> None:
        path.write_bytes(content)

    def move_file(self, source: BucketPath, target: BucketPath) -> None:
        source.copy_to(target)

    def sync_directory(self, directory: BucketPath) -> None:
        """An acknowledged write is durable."""

    @contextlib.contextmanager
    def fetch_ranges(self, directory: BucketPath, ranges: Iterable[tuple[str, range]]) -> Iterator[Path]:
        """Nearby `ranges` share a request, and are written to sparse files. Cached files need no request."""
        merged: list[tuple[str, range]] = []
        for name, start, stop in sorted((name, byte_range.start, byte_range.stop) for name, byte_range in ranges):
            if merged and merged[-1][0] == name and start - merged[-1][1].stop < _MAX_GAP_BYTES:
                start = merged.pop()[1].start
            merged.append((name, range(start, stop)))
        with tempfile.TemporaryDirectory(dir=scratch.get_process_directory()) as local_directory:

            def download_range(request: tuple[str, range]) -> None:
                name, byte_range = request
                Path(local_directory, name).touch()
                with open(Path(local_directory, name), "r+b") as file:
                    file.seek(byte_range.start)
                    (directory / name).download_to(file, byte_range)

            cached_names = {
                name for name in dict(merged) if download_cache.link_file(directory / name, Path(local_directory, name))
            }
            self.map_io(download_range, [request for request in merged if request[0] not in cached_names])
            yield Path(local_directory)
