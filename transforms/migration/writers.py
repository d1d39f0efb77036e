"""Write sheets as one workbook or as CSV files, counting the rows that are written."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xlsxwriter

from schemas.codes import RunError
from schemas.sources import escape_invalid_utf8
from transforms.migration.dataset import Sheet, format_cell

WORKBOOK = "dspace.xlsx"
WORKBENCH = "workbench"
LONG_VALUES = "long_values"
MAX_SHEET_ROWS = 1_048_576

_MAX_CELL_UNITS = 32_767  # Excel counts UTF-16 units.
_PART_CHARACTERS = _MAX_CELL_UNITS // 2
_PREVIEW_CHARACTERS = 1000

# A matching cell is prefixed so that no spreadsheet evaluates it. Apostrophes match to keep this reversible.
FORMULA = r"'*[\s=+@-]"
_FORMULA = re.compile(FORMULA, re.ASCII)


@dataclass
class WriteSummary:
    """`rows` counts by sheet, without headers. `notes` are printed for the user."""

    rows: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def write_csv(sheets: Iterable[Sheet], directory: Path, summary: WriteSummary) -> None:
    """Formulas get an apostrophe, which the migrations remove, or for Workbench a space, which it trims."""
    formula_count = 0
    for name, header, rows in sheets:
        prefix = " " if name == WORKBENCH else "'"
        with open(directory / f"{name}.csv", "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(header)
            summary.rows[name] = 0
            for row in rows:
                cells = list(map(format_cell, row))
                writer.writerow(escaped := [prefix + cell if cell and _FORMULA.match(cell) else cell for cell in cells])
                summary.rows[name] += 1
                formula_count += escaped != cells
    if formula_count:
        summary.notes.append(
            f"Rows with a value that a spreadsheet would run as a formula: {formula_count:,}. "
            "Each has an apostrophe or a space in front, which the import removes."
        )


def write_workbook(sheets: Iterable[Sheet], directory: Path, summary: WriteSummary) -> None:
    options = {"constant_memory": True, "tmpdir": str(directory), "use_zip64": True}
    try:
        with xlsxwriter.Workbook(str(directory / WORKBOOK), options) as workbook:
            writer = _WorkbookWriter(workbook, summary)
            for sheet in sheets:
                writer.add_sheet(sheet)
            writer.add_long_values()
    except xlsxwriter.exceptions.XlsxFileError as error:
        raise RunError(f"The workbook cannot be written ({error}).") from error


class _WorkbookWriter:
    def __init__(self, workbook: Any, summary: WriteSummary) -> None:
        self._workbook = workbook
        self._text_format = workbook.add_format({"num_format": "@"})  # An edited cell then stays text.
        self._long_values: list[tuple[str, int, str, str]] = []
        self.summary = summary

    def add_sheet(self, sheet: Sheet) -> None:
        worksheet, row_index, worksheet_count = self._add_worksheet(sheet.name, sheet.header), 0, 1
        self.summary.rows[sheet.name] = 0
        for row in sheet.rows:
            if (row_index := row_index + 1) == MAX_SHEET_ROWS:
                worksheet_count += 1
                worksheet, row_index = self._add_worksheet(f"{sheet.name}_{worksheet_count}", sheet.header), 1
                self.summary.notes.append(f"{sheet.name} exceeds Excel's row limit, and continues in {worksheet.name}.")
            self._write_row(worksheet, row_index, row, sheet.header)
            self.summary.rows[sheet.name] += 1

    def add_long_values(self) -> None:
        if self._long_values:
            self.add_sheet(Sheet(LONG_VALUES, ("sheet", "row", "column", "part", "text"), self._split_long_values()))
            self.summary.notes.append(f"Cells too long for Excel: {len(self._long_values):,}. See {LONG_VALUES}.")

    def _add_worksheet(self, name: str, header: Sequence[str]) -> Any:
        worksheet = self._workbook.add_worksheet(name)
        worksheet.freeze_panes(1, 0)
        worksheet.set_column(0, len(header) - 1, 20, self._text_format)
        self._write_row(worksheet, 0, header, header)
        return worksheet

    def _write_row(self, worksheet: Any, row_index: int, row: Sequence[object], header: Sequence[str]) -> None:
        for column, cell in enumerate(row):
            if not (text := format_cell(cell)):
                continue
            text = text if text.isascii() else escape_invalid_utf8(text)
            if len(text) > _PART_CHARACTERS and len(text.encode("utf-16-le")) > 2 * _MAX_CELL_UNITS:
                self._long_values.append((worksheet.name, row_index + 1, header[column], text))
                text = f"{text[:_PREVIEW_CHARACTERS]} [\u2026 truncated; the full value is in the sheet {LONG_VALUES}]"
            if text.startswith("<r>"):  # XlsxWriter would treat it as rich text, and write it as raw XML.
                worksheet.write_rich_string(row_index, column, text[0], text[1], text[2:], self._text_format)
            else:
                worksheet.write_string(row_index, column, text, self._text_format)

    def _split_long_values(self) -> Iterator[tuple[object, ...]]:
        for *cell_address, text in self._long_values:
            for part, start in enumerate(range(0, len(text), _PART_CHARACTERS), 1):
                yield *cell_address, part, text[start : start + _PART_CHARACTERS]
