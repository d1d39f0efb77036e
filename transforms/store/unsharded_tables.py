"""Single-file tables. The file name is a hash of the content, so an unchanged table is not rewritten."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from schemas.records import WrittenShard
from transforms.filesystems.files import publish_file
from transforms.store.output import UNSHARDED_PREFIX, Output
from transforms.store.parquet import read_rows, write_temporary_file


def read_table_rows(output: Output, table: str) -> Iterator[dict[str, Any]]:
    for shard in output.list_shards(table):
        yield from read_rows(output.get_shard_path(table, shard))


def replace_table(output: Output, table: str, rows: Iterable[dict[str, Any]]) -> tuple[list[WrittenShard], list[str]]:
    """Return the shards that a commit must add and delete for `table` to contain `rows`."""
    writer = write_temporary_file(output.pending, table, rows)
    with open(writer.path, "rb") as file:
        name = f"{UNSHARDED_PREFIX}{table}-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
    existing_shards = output.list_shards(table)
    replaced = [shard for shard in existing_shards if shard != name]
    if name in existing_shards or not writer.row_count:
        writer.path.unlink()
        return [], replaced
    size = writer.path.stat().st_size
    publish_file(writer.path, output.get_pending_path(table, name))
    return [WrittenShard(name, (table,), size)], replaced
