"""The layout of an output, which is a directory or a bucket prefix."""

from pathlib import Path
from typing import Self

from schemas.addresses import MARKER
from schemas.codes import UsageError
from transforms.filesystems.files import PathArgument, StoragePath, get_filesystem, list_names, parse_path
from transforms.store.journal import Journal, LocalJournal

PLACEHOLDER = "empty"
UNSHARDED_PREFIX = "all-"  # The name prefix of a file that contains an entire table.
SUFFIX = ".parquet"
VERIFIED_FILE = "_verified.json"


def _create_journal(root: StoragePath) -> Journal:
    if isinstance(root, Path):
        return LocalJournal(root)
    from transforms.store.lease import Lease  # A local run imports no bucket modules.

    return Lease(root)


class Output:
    def __init__(self, root: PathArgument) -> None:
        self.root = parse_path(root)
        self.filesystem = get_filesystem(self.root)
        self.journal = _create_journal(self.root)
        self.marker = self.root / MARKER
        self.last_run = self.root / "_last_run.json"
        self.dataset_card = self.root / "README.md"
        self.row_counts = self.root / "_row_counts.json"
        self.stage = self.root / "_stage"
        self.pending = self.root / "_pending"

    @classmethod
    def open_existing(cls, root: PathArgument) -> Self:
        output = cls(root)
        with output.filesystem.apply_startup_timeout():
            if not output.filesystem.file_exists(output.marker):
                raise UsageError(f"{output.root} is not an output of Pagequarry.")
        return output

    def get_shard_path(self, table: str, shard: str) -> StoragePath:
        return self.root / table / f"{shard}{SUFFIX}"

    def get_pending_path(self, table: str, shard: str) -> StoragePath:
        return self.pending / f"{table}-{shard}"

    def list_table_files(self, table: str) -> set[str]:
        """Return the shard names of `table`, including its placeholder if it has one."""
        names = list_names(self.root / table)
        return {name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX) and not name.startswith(".")}

    def list_shards(self, table: str) -> list[str]:
        return sorted(self.list_table_files(table) - {PLACEHOLDER})
