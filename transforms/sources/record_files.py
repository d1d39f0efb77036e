"""JSON Lines and Parquet files as containers of records. Like an archive member, each record is a source."""

import contextlib
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any, cast

from schemas import limits
from schemas.codes import Code, InputError, Problem, Stage
from schemas.sources import RECORD, Member, Source
from transforms.sources.media import decompress_head
from transforms.sources.stream_cache import CachedStream

_NAME = re.compile(r"\.(parquet|pq|(jsonl|ndjson|jsonlines|jl|json)(\.gz)?)$", re.IGNORECASE)
_SINGLE_LINE_OBJECT = re.compile(rb'[^\[{]{0,8}\{ *"([^\n]*\}\s*\n|[^\n]*$)')
_ROWS_PER_BATCH = 16


def may_contain_records(source: Source) -> bool:
    return not source.is_record and _NAME.search(source.filename) is not None


def list_records(container: Source, file: IO[bytes]) -> Iterator[Source]:
    """Yield a source per record. `container` itself is yielded last if it is damaged, and alone if it is empty."""
    is_empty = True
    try:
        with _translate_errors():
            for source in _open_reader(file).list_sources(container):
                is_empty = False
                yield source
    except InputError as error:
        yield container._replace(problem=error.to_problem(Stage.FIND))
        return
    if is_empty:
        yield container


class RecordReader:
    """Keeps its position in the last file, since records are usually read in order."""

    def __init__(self) -> None:
        self._reader: _JsonLinesReader | _ParquetReader | None = None

    def read_record(self, source: Source, file: IO[bytes]) -> object:
        """Return the record `source` from its container `file`."""
        last, self._reader = self._reader, None
        with _translate_errors():
            self._reader = last if last and last.file is file else _open_reader(file)
            return self._reader.read_record(source)


@contextlib.contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, zlib.error, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(Code.FILE_DAMAGED, "The file of records is truncated or corrupt.") from error


def _open_reader(file: IO[bytes]) -> _JsonLinesReader | _ParquetReader:
    file.seek(0)
    head = file.read(4096)
    file.seek(0)
    return _ParquetReader(file) if head.startswith(b"PAR1") else _JsonLinesReader(file, head)


def _build_record_source(container: Source, number: int, offset: int, size: int, fingerprint: str) -> Source:
    members = (*container.members, Member(str(number), RECORD))
    return container._replace(members=members, offset=offset, size=size, fingerprint=fingerprint, export_type="")


class _JsonLinesReader:
    def __init__(self, file: IO[bytes], head: bytes) -> None:
        from w3lib.encoding import read_bom  # A run on PDFs does not import it.

        self.file, self._position = file, 0
        self._stream = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if head[:2] == b"\x1f\x8b" else file
        self._head = decompress_head(head, len(head))
        self._seekable = file if self._stream is file else CachedStream(self._stream)
        self._encoding = read_bom(self._head)[0] or "utf-8"

    def list_sources(self, container: Source) -> Iterator[Source]:
        is_named_json = ".json" in container.filename.lower().removesuffix(".gz")[-5:]
        if is_named_json and not _SINGLE_LINE_OBJECT.match(self._head.replace(b"\0", b"")):
            return
        offset, number, is_line_start = 0, 0, True
        for line in self._iter_lines():
            number += is_line_start
            source = _build_record_source(container, number, offset, len(line), f"{len(line)}:{zlib.crc32(line):08x}")
            if is_line_start and len(line) >= limits.RECORD_BYTES:
                detail = f"The record is larger than {limits.RECORD_BYTES >> 20} MiB."
                yield source._replace(problem=Problem(Stage.FIND, Code.LIMIT, detail))
            elif is_line_start and line.strip(b" \t\r\n\0\x1a\xef\xbb\xbf\xff\xfe"):
                yield source
            offset, is_line_start = offset + len(line), line.rstrip(b"\0").endswith((b"\n", b"\r"))

    def _iter_lines(self) -> Iterator[bytes]:
        """Yield the bytes of each line. The wrapper knows every line ending, and `errors` keeps invalid bytes."""
        errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        text = io.TextIOWrapper(self._stream, self._encoding, errors, newline="")
        try:
            while line := text.readline(limits.RECORD_BYTES):
                yield line.encode(self._encoding, errors)
        finally:
            text.detach()

    def read_record(self, source: Source) -> object:
        self.file.seek(self._position)  # The caller has moved the position, which gzip depends on.
        self._seekable.seek(source.offset)
        line = self._seekable.read(source.size)
        self._position = self.file.tell()
        try:
            return json.loads(line.decode(self._encoding).lstrip("\ufeff"), strict=False)
        except json.JSONDecodeError as error:
            detail = f"The line is not one whole JSON object ({error.msg.removesuffix(' at')} at column {error.colno})."
        except UnicodeError:
            detail = f"The line is not valid {self._encoding}. Save the file as UTF-8, which JSON requires."
        except RecursionError, ValueError:
            detail = "The line's JSON is nested too deeply, or has a number of thousands of digits."
        raise InputError(Code.BAD_RECORD, detail)


class _ParquetReader:
    def __init__(self, file: IO[bytes]) -> None:
        import pyarrow.parquet as pq

        self.file, self._parquet = file, pq.ParquetFile(file)
        groups = map(self._parquet.metadata.row_group, range(self._parquet.num_row_groups))
        self._groups = [(group.num_rows, group.total_byte_size) for group in groups]
        self._rows: Iterator[tuple[int, Any]] = iter(())
        self._remaining_range = range(0)

    def list_sources(self, container: Source) -> Iterator[Source]:
        sizes = (size // rows for rows, size in self._groups for _ in range(rows))
        return (
            _build_record_source(container, row + 1, row, size, container.fingerprint) for row, size in enumerate(sizes)
        )

    def read_record(self, source: Source) -> object:
        if source.offset not in self._remaining_range:
            self._open_row_group(source.offset)
        stop, self._remaining_range = self._remaining_range.stop, range(0)
        row = next(row for number, row in self._rows if number == source.offset)
        self._remaining_range = range(source.offset + 1, stop)
        try:
            return row.to_pylist(maps_as_pydicts="lossy")[0]
        except ValueError, OverflowError:
            raise InputError(Code.BAD_RECORD, "The row holds text that is not UTF-8, or an impossible date.") from None

    def _open_row_group(self, row: int) -> None:
        first = 0
        for group, (rows, _) in enumerate(self._groups):
            if row < first + rows:
                batches = self._parquet.iter_batches(_ROWS_PER_BATCH, [group], use_threads=False)
                self._rows = enumerate(
                    (batch.slice(index, 1) for batch in batches for index in range(len(batch))), first
                )
                self._remaining_range = range(first, first + rows)
                return
            first += rows
