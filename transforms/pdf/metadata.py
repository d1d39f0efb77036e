"""Document metadata: title, author, dates, XMP and page labels."""

import ctypes
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

import pikepdf
import pypdfium2.raw as pdfium

from schemas import limits
from schemas.codes import Code, InputError
from schemas.document import Document
from schemas.sources import escape_invalid_utf8
from transforms.pdf import objects, values
from transforms.pdf.extras import xmp
from transforms.pdf.extras.collector import ExtrasCollector
from transforms.pdf.opening import OpenPdf

_OTHER_KEYS = ("Subject", "Keywords", "Creator", "Producer")
_INFO_KEYS = ("Title", "Author", "CreationDate", "ModDate", *_OTHER_KEYS)
# A PDF date, or the ISO 8601 form of XMP. Either may end after any component.
_DATE = re.compile(
    r"(?:D:)?(\d{4})(?:-?(\d\d)(?:-?(\d\d)(?:[T ]?(\d\d)(?::?(\d\d)(?::?(\d\d))?)?)?)?)?(?:\.\d+)?"
    r"(?:([+-])(\d\d?)[':]?(\d\d)?'?|Z[0':]*)?"
)


def read_metadata(pdf: OpenPdf, document: Document) -> None:
    """Set the metadata of `document`. As in Tika, XMP takes precedence for title and author, and /Info for dates."""
    info = {key: _read_pdfium_string(pdfium.FPDF_GetMetaText, pdf.handle, key.encode()) for key in _INFO_KEYS}
    properties: list[tuple[str, str]] = []
    custom_fields: list[tuple[str, str]] = []
    if pdf.objects is not None:
        collector = ExtrasCollector(problems=document.problems)
        with collector.record_errors("The XMP packet"):
            properties += xmp.read_properties(pdf.objects.Root)
        with collector.record_errors("The document's metadata"):
            document.columns["pdf_version"] = _get_version(pdf.objects)
            document.columns["language"] = values.read_text(pdf.objects.Root.get("/Lang"))
            custom_fields += _read_custom_fields(pdf.objects)
    first_values = dict(reversed(properties))
    title = first_values.get("dc:title", info["Title"])
    author = "; ".join(value for field, value in properties if field == "dc:creator") or info["Author"]
    keys = [*_OTHER_KEYS, *(key for key, value in (("Title", title), ("Author", author)) if value != info[key])]
    document.columns |= {
        "title": title,
        "author": author,
        "created": _parse_date(info["CreationDate"] or first_values.get("xmp:CreateDate")),
        "modified": _parse_date(info["ModDate"] or first_values.get("xmp:ModifyDate")),
        "repaired": pdf.repaired,
        "xmp": [{"field": field, "value": value} for field, value in properties],
        "metadata": [(f"pdf:{key.lower()}", info[key]) for key in keys if info[key]] + custom_fields,
    }


def _get_version(pdf: pikepdf.Pdf) -> str:
    """Return the later of the header's version and the catalog's, which an incremental update may raise."""
    catalog_version = objects.get_name(pdf.Root.get("/Version"))[1:].decode()
    version = max(pdf.pdf_version, catalog_version if re.fullmatch(r"\d\.\d", catalog_version) else "")
    return f"{version} Adobe Extension Level {level}" if (level := pdf.extension_level) else version


def _read_custom_fields(pdf: pikepdf.Pdf) -> Iterator[tuple[str, str]]:
    remaining_length = limits.EXTRAS_BYTES
    for key, value in objects.get_dictionary(pdf.trailer, "/Info").items():
        if key[1:] not in _INFO_KEYS and isinstance(value, pikepdf.String | pikepdf.Name):
            if (remaining_length := remaining_length - len(text := values.read_text(value) or "")) < 0:
                raise InputError(Code.LIMIT, f"The Info dictionary is over {limits.EXTRAS_BYTES >> 20} MiB.")
            if text:
                yield f"pdf:custom:{escape_invalid_utf8(key[1:])}", text


def get_page_label(pdf: OpenPdf, index: int) -> str | None:
    return _read_pdfium_string(pdfium.FPDF_GetPageLabel, pdf.handle, index)


def _read_pdfium_string(getter: Callable[..., int], *arguments: object) -> str | None:
    size = getter(*arguments, None, 0)
    if size <= 2:
        return None
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, buffer, size)
    return buffer.raw.decode("utf-16-le", "replace").replace("\0", "").strip() or None


def _parse_date(text: str | None) -> int | None:
    """Return the date `text` in epoch milliseconds, or None if it is invalid. The default time zone is UTC."""
    if not (match := _DATE.fullmatch(text or "")):
        return None
    year, month, day, hour, minute, second, sign, zone_hours, zone_minutes = match.groups()
    try:
        day_start = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
        local_time = day_start.replace(hour=int(hour or 0), minute=int(minute or 0), second=int(second or 0))
        zone = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
        return int((local_time + zone if sign == "-" else local_time - zone).timestamp()) * 1000
    except ValueError, OverflowError:
        return None
