"""The cells of .xlsx, .ods and .xls workbooks, as text."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time

from schemas import limits
from schemas.codes import Code, InputError
from transforms.sources import markup

_Worksheet = Iterable[Sequence[object]]


def read_worksheets(data: bytes, filename: str) -> list[list[tuple[int, list[str]]]]:
    """The non-empty rows of each worksheet, with their row numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            worksheets = _read_zipped_workbook(data, filename) if data.startswith(b"PK") else _read_xls(data)
            return [list(_format_rows(worksheet, filename)) for worksheet in worksheets]
    except InputError:
        raise
    except Exception as error:  # The libraries have no common exception for a damaged part.
        detail = f"{filename} cannot be read as a workbook ({type(error).__name__}): it is damaged or encrypted."
        raise InputError(Code.EXPORT_DAMAGED, detail) from error


def _read_zipped_workbook(data: bytes, filename: str) -> Iterator[_Worksheet]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.RECORD_BYTES:
            raise InputError(Code.LIMIT, f"{filename} expands to over {limits.RECORD_BYTES >> 20} MiB. Save it as CSV.")
        if "content.xml" in archive.namelist():
            yield from map(_read_ods_table, markup.parse_xml(archive.read("content.xml"), filename).iter("{*}table"))
            return
    import openpyxl

    for worksheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        worksheet.reset_dimensions()
        yield worksheet.iter_rows(values_only=True)


def _read_ods_table(table: markup.Element) -> _Worksheet:
    """Repeated rows are read once. Trailing empty cells, which pad each row to the maximum width, are omitted."""
    for row in table.iter("{*}table-row"):
        cells: list[str] = []
        column_index = 0
        for cell in row.iterchildren("{*}table-cell", "{*}covered-table-cell"):
            repeat_count = markup.parse_integer(markup.get_attribute(cell, "number-columns-repeated")) or 1
            for space in cell.iter("{*}s"):
                space.text = " "
            paragraphs = "\n".join(map(markup.get_text, cell.iterchildren("{*}p")))
            typed_value = markup.get_attribute(cell, "date-value") or markup.get_attribute(cell, "boolean-value")
            if text := typed_value.removesuffix("T00:00:00") or paragraphs:
                if column_index + repeat_count > limits.SHEET_CELLS:
                    raise InputError(Code.LIMIT, f"A row of the workbook has over {limits.SHEET_CELLS:,} cells.")
                cells += [""] * (column_index - len(cells)) + [text] * repeat_count
            column_index += repeat_count
        yield cells


def _read_xls(data: bytes) -> Iterator[_Worksheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ragged_rows=True)

    def get_value(cell: xlrd.sheet.Cell) -> object:
        return xlrd.xldate_as_datetime(cell.value, book.datemode) if cell.ctype == xlrd.XL_CELL_DATE else cell.value

    for worksheet in book.sheets():
        yield (list(map(get_value, row)) for row in worksheet.get_rows())


def _format_rows(rows: _Worksheet, filename: str) -> Iterator[tuple[int, list[str]]]:
    cell_count = 0
    for number, cells in enumerate(rows, 1):
        if (cell_count := cell_count + len(cells) + 1) > limits.SHEET_CELLS:
            raise InputError(Code.LIMIT, f"A worksheet of {filename} has over {limits.SHEET_CELLS:,} cells.")
        if any(texts := list(map(_format_cell, cells))):
            yield number, texts


def _format_cell(cell: object) -> str:
    if isinstance(cell, datetime):
        return cell.date().isoformat() if cell.time() == time() else cell.isoformat()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip()
