"""The rows of CSV text, with unclosed quotes detected."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schemas import limits

SEPARATORS = ",;\t|"
_SENTINEL = "\ufdd0"  # A noncharacter after the last line. An unclosed quote includes it in its cell.


class Row(NamedTuple):
    number: int
    cells: list[str]
    is_unclosed: bool = False


def read_csv_rows(text: str, separator: str) -> Iterator[Row]:
    """Cells are stripped of white space."""
    csv.field_size_limit(limits.RECORD_BYTES)
    lines = [*io.StringIO(text.rstrip("\x1a").replace("\0", ""), newline=None), _SENTINEL]
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for number, cells in enumerate(reader, 1):
        row_lines, start = lines[start : reader.line_num], reader.line_num
        if cells != [_SENTINEL]:
            is_unclosed = len(row_lines) > 1 and not _is_well_quoted(row_lines, separator)
            yield Row(number, [cell.strip() for cell in cells], is_unclosed)


def _is_well_quoted(lines: Iterable[str], separator: str) -> bool:
    """An unclosed quote extends to the end of the file, or to the opening quote of a cell in a later row."""
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True
