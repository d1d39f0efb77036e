"""Reading and writing one Parquet file in bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from schemas.codes import RunError
from schemas.tables import TABLES
from transforms.filesystems.files import StoragePath, get_temporary_path, make_path
from transforms.store.output import VERIFIED_FILE, Output

ROW_GROUP_BYTES = 16 << 20
_READ_BATCH_ROW_COUNT, _WRITE_BATCH_ROW_COUNT = 1024, 2048
_UNCOMPRESSED_COLUMN = "image.bytes"
_DICTIONARY_COLUMNS = (
    "doc_id",
    "filename",
    "status",
    "text_source",
    "engine",
    "access",
    "format",
    "media_type",
    "code",
    "kind",
    "language",
)
_STATISTICS_COLUMNS = (
    *_DICTIONARY_COLUMNS,
    "page_number",
    "image_number",
    "page_count",
    "word_count",
    "width_px",
    "height_px",
)


class DamagedFileError(RunError):
    """A table file is not the Parquet file that was committed."""


@contextmanager
def open_parquet(path: StoragePath) -> Iterator[pq.ParquetFile]:
    """From a bucket, only the columns and row groups that are read are fetched. Raises DamagedFileError."""
    with pa.OSFile(os.fsencode(path)) if isinstance(path, Path) else path.open() as source:
        try:
            yield pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
        except (OSError, ValueError, LookupError, TypeError, NotImplementedError) as error:
            # Arrow reports a corrupt page as a plain OSError without errno.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            with suppress(OSError):  # The next run then verifies every file, whatever its fingerprint.
                (make_path(os.path.dirname(os.path.dirname(str(path)))) / VERIFIED_FILE).unlink()
            raise DamagedFileError(
                f"{path} is damaged. Restore it from a backup, or run ingest to extract its documents again."
            ) from error


def read_row_groups(path: StoragePath, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    with open_parquet(path) as file:
        for index in range(file.num_row_groups):
            yield file.read_row_group(index, columns, use_threads=False)


def read_rows(path: StoragePath, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
    for group in read_row_groups(path, columns):
        for batch in group.to_batches(_READ_BATCH_ROW_COUNT):
            yield from batch.to_pylist()


type TableReader = Callable[[str, Sequence[str] | None], Iterable[pa.Table]]  # By table name and columns.


def create_table_reader(get_path: Callable[[str], StoragePath]) -> TableReader:
    """A table whose file does not exist has no rows."""
    return lambda table, columns: read_row_groups(get_path(table), columns) if get_path(table).exists() else ()


def read_row_count(path: StoragePath) -> int:
    with open_parquet(path) as file:
        return int(file.metadata.num_rows)


def scan_table(output: Output, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
    for shard in output.list_shards(table):
        yield from read_row_groups(output.get_shard_path(table, shard), columns)


def scan_rows(output: Output, table: str, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    for group in scan_table(output, table, columns):
        yield from zip(*(group[column].to_pylist() for column in columns), strict=True)


def _list_leaf_columns(path: str, data_type: pa.DataType) -> list[str]:
    if pa.types.is_list(data_type):
        return _list_leaf_columns(f"{path}.list.element", data_type.value_type)
    if pa.types.is_struct(data_type):
        return [leaf for field in data_type for leaf in _list_leaf_columns(f"{path}.{field.name}", field.type)]
    return [path]


def write_temporary_file(
    directory: StoragePath, table: str, rows: Iterable[dict[str, Any]], metadata: dict[str, str] | None = None
) -> TableWriter:
    """Write `rows` to a file that can be published to `directory`, and return the closed writer."""
    writer = TableWriter(get_temporary_path(directory), TABLES[table].schema)
    for row in rows:
        writer.add_row(row)
    writer.close(metadata)
    return writer


class TableWriter:
    """Accepts rows as dictionaries or Arrow data, and limits row groups to `ROW_GROUP_BYTES`."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self._schema = path, schema
        self.row_count = 0
        self._rows: list[dict[str, Any]] = []
        self._batches: list[pa.RecordBatch] = []
        self._buffered_bytes = 0
        leaves = [leaf for field in schema for leaf in _list_leaf_columns(field.name, field.type)]
        self._sink = pa.OSFile(os.fsencode(path), "wb")
        self._writer = pq.ParquetWriter(
            self._sink,
            schema,
            compression={leaf: "none" if leaf == _UNCOMPRESSED_COLUMN else "snappy" for leaf in leaves},
            write_page_checksum=True,
            use_dictionary=list(_DICTIONARY_COLUMNS),
            write_statistics=list(_STATISTICS_COLUMNS),
        )

    def add_row(self, row: dict[str, Any]) -> None:
        self._rows.append(row)
        if len(self._rows) >= _WRITE_BATCH_ROW_COUNT:
            self._convert_rows()

    def add_table(self, table: pa.Table) -> None:
        for batch in table.cast(self._schema).to_batches():
            self.add_batch(batch, batch.nbytes)

    def add_batch(self, batch: pa.RecordBatch, size: int) -> None:
        if size > ROW_GROUP_BYTES and batch.num_rows > 1:
            for half in (batch[: batch.num_rows // 2], batch[batch.num_rows // 2 :]):
                self.add_batch(half, half.nbytes)
        elif batch.num_rows:
            if self._buffered_bytes + size > ROW_GROUP_BYTES:
                self._write_row_group()
            self._batches.append(batch)
            self._buffered_bytes += size
            self.row_count += batch.num_rows

    def close(self, metadata: dict[str, str] | None = None) -> None:
        self._convert_rows()
        self._write_row_group()
        self._writer.add_key_value_metadata(metadata or {})
        self._writer.close()
        self._sink.close()

    def _convert_rows(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            batch = pa.RecordBatch.from_pylist(rows, self._schema)
            self.add_batch(batch, batch.nbytes)

    def _write_row_group(self) -> None:
        if self._batches:
            self._writer.write_table(pa.Table.from_batches(self._batches, self._schema))
        self._batches, self._buffered_bytes = [], 0
