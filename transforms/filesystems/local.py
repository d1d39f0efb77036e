"""The `FileSystem` of local and mounted disks."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from transforms.filesystems.protocol import FileStatus

TEMPORARY_PREFIX = "_partial-"


class LocalFileSystem:
    def apply_startup_timeout(self) -> AbstractContextManager[None]:
        return nullcontext()

    def map_io[Item, Value](self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        return list(map(function, items))

    def file_exists(self, path: Path) -> bool:
        return os.path.exists(path)

    def list_names(self, directory: Path) -> list[str]:
        try:
            return sorted(os.listdir(directory))
        except FileNotFoundError:
            return []

    def list_statuses(self, directory: Path) -> dict[str, FileStatus]:
        statuses = {}
        for name in self.list_names(directory):
            with suppress(FileNotFoundError):
                status = os.stat(directory / name)
                statuses[name] = FileStatus(status.st_size, str(status.st_ctime_ns))
        return statuses

    def remove_files(self, directory: Path, names: Iterable[str]) -> None:
        for name in names:
            if (directory / name).is_dir():
                shutil.rmtree(directory / name)
            else:
                (directory / name).unlink(missing_ok=True)

    def remove_empty_directory(self, directory: Path) -> None:
        with suppress(OSError):
            directory.rmdir()

    def get_temporary_directory(self, directory: Path) -> Path:
        return directory

    def publish_file(self, file: Path, target: Path, cache: bool = False) -> None:
        _sync_path(file)
        if file != target:
            file.replace(target)

    def write_file(self, path: Path, content: bytes) -> None:
        (temporary_path := path.parent / generate_temporary_name()).write_bytes(content)
        self.publish_file(temporary_path, path)

    def move_file(self, source: Path, target: Path) -> None:
        source.replace(target)

    def sync_directory(self, directory: Path) -> None:
        if os.name != "nt":  # Windows cannot open a directory.
            _sync_path(directory)

    def fetch_ranges(self, directory: Path, ranges: Iterable[tuple[str, range]]) -> AbstractContextManager[Path]:
        return nullcontext(directory)


def generate_temporary_name() -> str:
    return f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
