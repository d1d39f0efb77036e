"""Compare the content of a source with that of a committed document."""

import contextlib
import functools
import hashlib
import os
from typing import Self

from schemas.addresses import is_bucket_path
from schemas.codes import InputError
from schemas.sources import Source
from transforms.sources.opening import SourceOpener
from transforms.store.output import Output
from transforms.store.parquet import read_rows


class ContentHashes:
    """A context manager that lazily reads and caches the hashes of files and of committed documents."""

    def __init__(self, output: Output) -> None:
        self._output, self._opener = output, SourceOpener()
        self._read_shard = functools.cache(self._read_shard_hashes)
        self.hash_source = functools.cache(self._hash_source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opener.close()

    def get_committed_hash(self, shard: str, doc_id: str) -> str | None:
        return self._read_shard(shard).get(doc_id)

    def has_same_content(self, source: Source, committed: Source, shard: str) -> bool:
        if source.problem or source.size != committed.size:
            return False
        # A modified time identifies content only at one path. The fingerprint of an object or a record is a checksum.
        is_comparable = source.location_id == committed.location_id or is_bucket_path(source.path) or source.is_record
        if is_comparable and source.fingerprint == committed.fingerprint:
            return True
        expected = self.get_committed_hash(shard, committed.doc_id)
        return expected is not None and expected == self.hash_source(source, "sha256")

    def _hash_source(self, source: Source, algorithm: str) -> str | None:
        """Return None for a source that cannot or must not be opened as a file."""
        if not (source.problem or source.is_record or source.is_withheld):
            with contextlib.suppress(InputError, OSError):
                digest, file = hashlib.new(algorithm, usedforsecurity=False), self._opener.open_source(source)
                while block := file.read(1 << 20):
                    digest.update(block)
                return digest.hexdigest()
        return None

    def _read_shard_hashes(self, shard: str) -> dict[str, str | None]:
        file = self._output.get_shard_path("documents", shard)
        return {row["doc_id"]: row["sha256"] for row in read_rows(file, ("doc_id", "sha256"))} if file.exists() else {}


def get_file_identity(path: str) -> object:
    """Return the device and inode of `path`, which its links share, or else `path` itself."""
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return path
