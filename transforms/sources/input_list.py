"""A list of sources as text, CSV or Parquet."""

import csv
import functools
import io
import itertools
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from schemas.addresses import is_bucket_path, is_valid_bucket_url, parse_bucket_url
from schemas.codes import InputError, UsageError
from schemas.sources import escape_invalid_utf8
from transforms.filesystems.files import make_path
from transforms.sources.csv_rows import SEPARATORS, Row, read_csv_rows
from transforms.sources.text import decode_text
from transforms.sources.walking import has_files, normalize_path, to_absolute_path

SOURCE_COLUMNS = ("path", "filepath", "source", "file", "filename", "pdf", "location", "uri", "url")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS_UTF8 = 'Save it as UTF-8 ("CSV UTF-8" in Excel).'
_MAX_HEADER_ROW = 50
_MAX_DENIAL_COUNT = 100


class ListEntry(NamedTuple):
    """`metadata` omits empty cells, except those of access columns: they can lift an earlier restriction."""

    path: str
    metadata: tuple[tuple[str, str], ...]


def read_list(list_path: str) -> Iterator[ListEntry]:
    try:
        with make_path(list_path).open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        yield from _read_parquet_list(list_path) if is_parquet else _read_text_list(list_path)
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise UsageError(f"The input list {list_path} cannot be read: {error}") from error


def find_base_directory(list_path: str) -> str:
    """Return the base of the relative paths: the list's directory or the working directory, whichever has the files.

    The entire list is read, so that any error in it is raised before work starts.
    """
    if is_bucket_path(list_path) and not has_files(list_path):
        raise UsageError(f"The input list {list_path} does not exist.")
    first, base, any_exists = None, None, False
    denials: list[UsageError] = []
    for path, _ in read_list(list_path):
        first = first or path
        is_relative = not parse_bucket_url(path) and not os.path.isabs(os.path.expanduser(path))
        if base or (any_exists and not is_relative):
            continue
        try:
            bases = _find_matching_bases(list_path, path)
        except UsageError as error:  # A forbidden object gets an error row, but many initial denials are fatal.
            denials.append(error)
            if not isinstance(error.__cause__, OSError) or len(denials) > _MAX_DENIAL_COUNT:
                raise
            continue
        any_exists = any_exists or bool(bases)
        if is_relative and len(bases) > 1:
            raise UsageError(
                f"{path!r} in {list_path} exists both beside the list and in the working directory. "
                "Write full paths, or run from the list's directory."
            )
        base = bases[0] if is_relative and bases else None
    if first is None:
        raise UsageError(f"The input list {list_path} names no files.")
    if denials and not any_exists:
        raise denials[0]
    if not any_exists:
        raise UsageError(
            f"None of the files in {list_path} exists; the first is {first!r}. "
            f"A table needs a column named one of: {', '.join(SOURCE_COLUMNS)}."
        )
    return base or os.path.dirname(list_path)


def resolve_listed_path(path: str, base: str) -> str | None:
    """Return `path` resolved against `base`, or None if it is neither a local path nor a bucket address."""
    if address := parse_bucket_url(path):
        return address if is_valid_bucket_url(address) else None
    if "://" in path or "\0" in path:
        return None
    resolved = os.path.join(base, os.path.expanduser(path))
    return normalize_path(resolved) if is_bucket_path(resolved) else to_absolute_path(resolved)


def _find_matching_bases(list_path: str, path: str) -> list[str]:
    bases = {os.path.dirname(list_path)} if parse_bucket_url(path) else {os.path.dirname(list_path), os.getcwd()}
    return [base for base in bases if (resolved := resolve_listed_path(path, base)) and has_files(resolved)]


def _find_source_column(header: Sequence[str]) -> int | None:
    names = [re.sub(r"[\s_-]", "", name).lower() for name in header]
    return next((names.index(name) for name in SOURCE_COLUMNS if name in names), None)


def _build_entry(header: Sequence[str], column: int, cells: Sequence[str]) -> ListEntry:
    pairs = ((name.strip(), value.strip()) for name, value in zip(header, cells, strict=False))
    others = (pair for index, pair in enumerate(pairs) if index != column)
    return ListEntry(
        cells[column], tuple((name, escape_invalid_utf8(value)) for name, value in others if value or _is_access(name))
    )


@functools.lru_cache(1024)
def _is_access(heading: str) -> bool:
    from transforms.sources.access_labels import is_access_heading  # Slow to import, and most runs have no list.

    return is_access_heading(heading)


def _read_parquet_list(list_path: str) -> Iterator[ListEntry]:
    with make_path(list_path).open("rb") as file:
        table = pq.ParquetFile(file)
        header = table.schema_arrow.names
        column = 0 if len(header) == 1 else _find_source_column(header)
        if column is None:
            raise UsageError(f"{list_path} needs a column named one of: {', '.join(SOURCE_COLUMNS)}.")
        for batch in table.iter_batches():
            for row in zip(*(values.to_pylist() for values in batch.columns), strict=True):
                if row[column]:
                    yield _build_entry(header, column, [_format_cell(value) for value in row])


def _format_cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return os.fsdecode(value) if isinstance(value, bytes) else str(value)


def _read_text(list_path: str) -> str:
    data = make_path(list_path).read_bytes()
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise UsageError(f"The input list {list_path} is not text, CSV or Parquet. Save a workbook as CSV.")
    try:
        text = decode_text(data, list_path)
    except InputError:
        line_number = _find_line_number(decode_text(data, list_path, errors="replace"), "\ufffd")
        message = f"Row {line_number} of the input list {list_path} is not in the encoding UTF-8. {_SAVE_AS_UTF8}"
        raise UsageError(message) from None
    if "\0" in text:
        line_number = _find_line_number(text, "\0")
        raise UsageError(
            f"Row {line_number} of the input list {list_path} contains a NUL character. "
            f"Remove it. If the encoding is UTF-16 without a byte order mark: {_SAVE_AS_UTF8}"
        )
    return text


def _find_line_number(text: str, character: str) -> int:
    return len(re.findall(r"\r\n?|\n", text.partition(character)[0])) + 1


def _read_text_list(list_path: str) -> Iterator[ListEntry]:
    text = _read_text(list_path)
    headers = [candidate for separator in SEPARATORS if (candidate := _find_header(list_path, text, separator))]
    if not headers:
        lines = (line.strip() for line in io.StringIO(text, newline=None))
        yield from (ListEntry(line.removeprefix('"').removesuffix('"'), ()) for line in lines if line)
        return
    header, column, rows = max(headers, key=lambda candidate: len(candidate[0]))
    if len(header) == 1:  # A comma is then part of the path.
        _, _, rows = _find_header(list_path, text, "\0") or (header, column, rows)
    for row_number, cells, _ in rows:
        if any(cells[len(header) :]):
            raise UsageError(f"Row {row_number} of {list_path} has more cells than its header. Quote its values.")
        if column < len(cells) and cells[column]:
            yield _build_entry(header, column, cells)


def _check_quotes(list_path: str, row: Row) -> Row:
    if row.is_unclosed:
        raise UsageError(f"Row {row.number} of the input list {list_path} has an unclosed quote.")
    return row


def _find_header(list_path: str, text: str, separator: str) -> tuple[list[str], int, Iterator[Row]] | None:
    rows = read_csv_rows(text, separator)
    for row in itertools.islice(rows, _MAX_HEADER_ROW):
        if (column := _find_source_column(cells := row.cells)) is not None:
            rows = map(functools.partial(_check_quotes, list_path), itertools.chain([row], rows))
            # In a plain list, a line such as "pdf" may be a directory.
            is_plain = len(cells) == 1 and not list_path.lower().endswith((".csv", ".tsv"))
            return (
                None
                if is_plain and _find_matching_bases(list_path, cells[0])
                else (cells, column, itertools.islice(rows, 1, None))
            )
    return None
