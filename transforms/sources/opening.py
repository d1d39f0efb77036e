"""Opening a source as a seekable file, after checking that it has not changed since it was listed."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING

from schemas import limits
from schemas.addresses import is_bucket_path
from schemas.codes import Code, InputError, convert_os_error, to_input_error
from schemas.sources import Member, Source
from transforms.sources.archives import Archive
from transforms.sources.walking import compute_fingerprint, parse_fingerprint_size

if TYPE_CHECKING:
    from transforms.filesystems.buckets.client import ObjectMetadata
    from transforms.filesystems.buckets.paths import BucketPath

_LARGE_BYTES = 64 << 20

_large_archive_lock = threading.Lock()


def read_fingerprint(path: str) -> str:
    if not is_bucket_path(path):
        return compute_fingerprint(os.stat(path))
    from transforms.filesystems.buckets import paths  # A local run does not import the bucket modules.
    from transforms.sources import bucket_listing

    return bucket_listing.to_source(bucket_path := paths.BucketPath(path), bucket_path.stat()).file_fingerprint


def _get_listed_object(source: Source) -> tuple[BucketPath, ObjectMetadata]:
    from transforms.filesystems.buckets import paths
    from transforms.sources import bucket_listing

    return paths.BucketPath(source.path), bucket_listing.to_object(source)


def open_outermost(source: Source) -> IO[bytes]:
    """Open the file at `source.path`. An object is downloaded, unless it is an archive that exceeds the cache."""
    if not is_bucket_path(source.path):
        return open(source.path, "rb")
    from transforms.filesystems.buckets import download_cache

    path, metadata = _get_listed_object(source)
    if source.members and parse_fingerprint_size(source.file_fingerprint) > download_cache.MAX_CACHE_BYTES:
        return path.open(metadata=metadata)
    return download_cache.open_local_copy(path, metadata)


def open_for_listing(source: Source) -> IO[bytes]:
    """Open `source` to read its first bytes. A small object is prefetched for extraction."""
    if not is_bucket_path(source.path):
        return open(source.path, "rb")
    from transforms.filesystems.buckets import small_objects

    path, metadata = _get_listed_object(source)
    content = small_objects.prefetch_object(path, metadata)
    return io.BytesIO(content) if content else path.open(metadata=metadata)


@contextlib.contextmanager
def fetch_archive(source: Source) -> Iterator[IO[bytes]]:
    """Download an archive for listing. Large ones are processed one at a time, so that they cannot fill the disk."""
    share_downloads()
    with _large_archive_lock if source.size > _LARGE_BYTES else contextlib.nullcontext():  # noqa: SIM117
        with open_outermost(source._replace(members=(Member(""),))) as file:
            yield file


def share_downloads(upcoming: Iterable[Source] = ()) -> None:
    from transforms.filesystems.buckets import download_cache

    download_cache.enable_cache()
    for source in upcoming:
        if is_bucket_path(source.path) and source.file_fingerprint and not (source.is_withheld or source.problem):
            download_cache.spill_small_object(*_get_listed_object(source))


@contextlib.contextmanager
def retain_downloads() -> Iterator[None]:
    """Clear the download cache when the block ends, if the run has used a bucket."""
    try:
        yield
    finally:
        if downloads := sys.modules.get("transforms.filesystems.buckets.download_cache"):
            downloads.clear_cache()


def check_unchanged(source: Source) -> None:
    if is_bucket_path(source.path):  # Requests always specify the version that was listed.
        return
    try:
        fingerprint = read_fingerprint(source.path)
    except OSError as error:
        raise convert_os_error(error) from error
    if fingerprint != source.file_fingerprint:
        raise InputError(Code.CHANGED, "The file changed during the run.")


class SourceOpener:
    """Keeps the last file and its enclosing archives open, since the next page range usually needs the same ones."""

    def __init__(self) -> None:
        self._key: tuple[str, str] | None = None
        self._files: list[IO[bytes]] = []
        self._archives: list[Archive] = []
        self._members: list[Member] = []

    def open_source(self, source: Source) -> IO[bytes]:
        """Return the content of `source` as a file that stays valid until the next call."""
        if source.size > limits.FILE_BYTES:
            raise InputError(Code.LIMIT, f"The file is larger than {limits.FILE_BYTES >> 30} GiB.")
        check_unchanged(source)
        if self._key != (source.path, source.file_fingerprint):
            self.close()
            try:
                self._files.append(open_outermost(source))
            except OSError as error:  # A full disk during a download must not be recorded as a file error.
                raise to_input_error(error) from error
            self._key = source.path, source.file_fingerprint
        while tuple(self._members) != source.members[: len(self._members)]:
            self._members.pop()
            self._files.pop().close()
            self._close_archives(len(self._files))
        for member in source.members[len(self._members) :]:
            if len(self._archives) < len(self._files):
                self._archives.append(Archive(self._files[-1]))
            self._files.append(self._archives[-1].extract_member(member))
            self._members.append(member)
        self._close_archives(len(self._members))  # The caller moves the position of the innermost file.
        self._files[-1].seek(0)
        return self._files[-1]

    def _close_archives(self, depth: int) -> None:
        while len(self._archives) > depth:
            self._archives.pop().close()

    def close(self) -> None:
        self._close_archives(0)
        for file in self._files:
            file.close()
        self._key, self._files, self._members = None, [], []
