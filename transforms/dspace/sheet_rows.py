"""The header and rows of a CSV file or a workbook that may describe documents."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from schemas.codes import Code, InputError
from transforms.sources.access_labels import is_access_heading, may_restrict_access
from transforms.sources.csv_rows import SEPARATORS, Row, read_csv_rows
from transforms.sources.export_detection import SHEET_PREFIX_BYTES, is_workbook
from transforms.sources.text import decode_text

FILE_HEADING = re.compile(
    r"(?i)(pdf[ _-]?)?(file[ _-]?(name|path)?|bitstream|datei(name)?|fichier|archivo|arquivo)(s|\(s\))?[ _-]?\d*"
    r"|bundle:.+"
)
DUBLIN_CORE = re.compile(r"(?i)dc(terms)?\.[a-z][\w.-]*\s*(\[[^\]]*\]|[a-z]{2}([_-]\w+)?)?")
_MAX_HEADER_ROW = 50
_MAX_HEADING_LENGTH = 80


class Sheet(NamedTuple):
    header: list[str]
    rows: Iterator[Row]


def parse_sheets(data: bytes, filename: str, default_encoding: str | None) -> Iterator[Sheet]:
    """Yield each sheet that has a recognized header. Invalid bytes become U+FFFD; the caller checks the encoding."""
    if is_workbook(data, filename):
        from transforms.dspace.workbooks import read_worksheets  # Its parsers are slow to import.

        worksheets = ((Row(number, cells) for number, cells in rows) for rows in read_worksheets(data, filename))
        yield from filter(None, map(_find_header, worksheets))
        return
    text = decode_text(data, filename, default_encoding, errors="replace")
    if not text.strip(f"{SEPARATORS} \r\n"):
        raise InputError(Code.EXPORT_DAMAGED, f"{filename} is empty.")
    if "\0" in text[:2]:  # UTF-16 or UTF-32 without a byte order mark.
        raise InputError(Code.EXPORT_DAMAGED, f"{filename} is not text in the expected encoding. Save it as UTF-8.")
    prefix = text[:SHEET_PREFIX_BYTES]
    headers = {
        separator: sheet.header for separator in SEPARATORS if (sheet := _find_header(read_csv_rows(prefix, separator)))
    }
    if headers:
        separator = max(headers, key=lambda separator: _score_header(headers[separator]))
        yield from filter(None, [_find_header(read_csv_rows(text, separator))])
    elif any(map(_has_unparsed_header, prefix.splitlines()[:_MAX_HEADER_ROW])):
        detail = f"The header of {filename} cannot be split into columns. Check its quotes and separators."
        raise InputError(Code.EXPORT_DAMAGED, detail)


def _has_unparsed_header(line: str) -> bool:
    words = re.findall(r"[\w.]+", line) if line.count(" ") < 8 else []
    has_field = any(DUBLIN_CORE.fullmatch(word) or is_access_heading(word) for word in words)
    return has_field and any(map(FILE_HEADING.fullmatch, words))


def _score_header(cells: list[str]) -> tuple[int, int]:
    """Return a rank (3: Dublin Core, 2: file and access columns, 1: access only, 0: none) and the heading count."""
    headings = [cell.partition("__")[0] for cell in cells if 0 < len(cell) <= _MAX_HEADING_LENGTH]
    if any(map(DUBLIN_CORE.fullmatch, cells)):
        return 3, len(headings)
    if len(headings) < 2 or not any(may_restrict_access(cell) for cell in headings if not cell[-1:].isdigit()):
        return 0, 0
    return 2 if any(map(FILE_HEADING.fullmatch, headings)) else 1, len(headings)


def _find_header(rows: Iterator[Row]) -> Sheet | None:
    first_rows = list(itertools.islice(rows, _MAX_HEADER_ROW))
    scores = [(0, 0) if row.is_unclosed else _score_header(row.cells) for row in first_rows]
    if not (best_rank := max(scores, default=(0, 0))[0]):
        return None
    index = scores.index(max(scores)) if best_rank == 1 else [rank for rank, _ in scores].index(best_rank)
    if best_rank == 1 and any(sum(map(bool, row.cells)) >= scores[index][1] for row in first_rows[:index]):
        return None  # It is a data row below another header.
    header, *body = first_rows[index:]
    # A list of field names, such as a crosswalk, has another header above them.
    pairs = zip(header.cells, body[0].cells if body else (), strict=False)
    if any(above != below and DUBLIN_CORE.fullmatch(above) and DUBLIN_CORE.fullmatch(below) for above, below in pairs):
        return None
    return Sheet(header.cells, itertools.chain(body, rows))
