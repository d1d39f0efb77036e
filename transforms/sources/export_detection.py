"""Preliminary detection of the files of a DSpace export, from the bytes that listing already reads."""

import os
import re
import zipfile
import zlib
from enum import StrEnum
from typing import IO

from transforms.sources.media import decompress_head
from transforms.sources.text import decode_text


class ExportType(StrEnum):
    ITEM_DIRECTORY = "item_folder"
    BAG = "bag"
    METS = "mets"
    SHEET = "sheet"
    NEARBY_SHEET = "nearby_sheet"  # Not an input itself.
    UNRELATED_TABLE = "unrelated_table"  # Stored, so that the next run does not inspect the file again.
    DUMP_ARCHIVE = "dump_archive"
    DUMP = "dump"
    ASSET = "asset"
    AIP_FILE = "aip_file"


TYPES_WITHOUT_RECORD = (ExportType.ASSET, ExportType.AIP_FILE)  # Access is recorded in another file.
PACKAGE_NAME = re.compile(r"(?:ITEM|COLLECTION|COMMUNITY|SITE)@(\d[\w.]*)-([^/]+?)\.(?:zip|tgz|xml)")
MARKERS = {"dublin_core.xml": ExportType.ITEM_DIRECTORY, "bagit.txt": ExportType.BAG, "mets.xml": ExportType.METS}
METADATA_DIRECTORY = re.compile(r"(?i).*(meta|sheet|csv|excel|xlsx?|manifest|catalog).*")
SHEET_PREFIX_BYTES = 1 << 20

_TEXT_SHEET_EXTENSIONS = (".csv", ".tsv", ".tab")
_WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x09\x00\x04\x00")  # Zip, OLE and BIFF2.
_WORKBOOK_PART = re.compile(r"xl/(worksheets/)?[^/]+\.xml|content\.xml")
_FIELD_HEADING = re.compile(r"""(?im)(?:^|[,;|\t">])[ \xa0]*dc(?:terms)?\.[a-z]""")
_PLAIN_HEADER = re.compile(r"(?im)^(?=.*\bfile[ _]?name\b)(?=.*embargo)[\w \"]{1,40}[,;|\t]\S")
_SHEET_KEYWORD = re.compile(
    r"(?i)\bdc(terms)?[._:]|embarg|acc?ess?o?(?![a-z]{3})|accessr|restri|confiden|visib|availab|release|rights|zugriff"
    r"|zugang|toegang|sperr|public|private|closed|withdrawn|permission|\.pdf"
)

_ASSET_PATH = re.compile(r"(?:^|/)(\d\d)/(\d\d)/(\d\d)/\1\2\3\d*$|(?:^|/)\d{30,39}$")
_AIP_PATH = re.compile(r"ITEM@\d[\w.]*-[^/]+\.zip/|(?:^|/)bitstream_(?:\d+|[0-9a-f-]{36})(?:\.[\w.]+)?(?:/|$)")
_SQL = re.compile(
    r"(?m)^(-- PostgreSQL database (cluster )?dump|SET client_encoding|CREATE TABLE|INSERT INTO|COPY \S+ \()"
)
_DUMP_NAME = re.compile(r"\.(sql|dump\.bz2|sql\.\w+)$")  # A long preamble or a bzip2 block may hide the SQL.
_METS = re.compile(r"(?is)<(\w+:)?mets\b[^>]*dspace")


def is_export_type(export_type: str) -> bool:
    return export_type not in ("", ExportType.UNRELATED_TABLE)


def has_sheet_extension(filename: str) -> bool:
    """Excludes the lock files of Excel and the AppleDouble files of macOS."""
    return filename.lower().endswith(_TEXT_SHEET_EXTENSIONS + _WORKBOOK_EXTENSIONS) and not os.path.basename(
        filename
    ).startswith(("~$", "._"))


def is_workbook(head: bytes, filename: str) -> bool:
    """A text file may have the extension .xls, which Excel accepts."""
    return head.startswith(_WORKBOOK_MAGIC) or filename.lower().endswith((".xlsx", ".xlsm", ".ods"))


def has_sheet_keywords(file: IO[bytes], filename: str) -> bool:
    """False if the start of a table shows that it describes no documents. True if it is empty or damaged."""
    prefix = file.read(SHEET_PREFIX_BYTES)
    if not is_workbook(prefix, filename):
        return _may_be_text_sheet(decode_text(prefix[:4096], filename, errors="replace"))
    try:
        with zipfile.ZipFile(file) as workbook:
            names = filter(_WORKBOOK_PART.fullmatch, workbook.namelist())
            parts = (workbook.open(name).read(SHEET_PREFIX_BYTES).decode(errors="replace") for name in names)
            return any(_SHEET_KEYWORD.search(re.sub(r"<[^<>]*>?", " ", part)) for part in parts)
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError:
        return True


def _may_be_text_sheet(text: str) -> bool:
    return not text.strip(",;|\t \r\n") or bool(_SHEET_KEYWORD.search(text.replace("\0", "")))


def is_asset_path(path: str) -> bool:
    """An assetstore names each file with a long number, in directories named after its first six digits."""
    return path[-1:].isdigit() and _ASSET_PATH.search(path) is not None


def is_aip_path(path: str) -> bool:
    """Return whether `path` is named like a file of a DSpace AIP, or is inside a zip that is named like an AIP."""
    return ("bitstream_" in path or "@" in path) and _AIP_PATH.search(path) is not None


def _is_part_of_item(name: str, head: bytes) -> bool:
    """Detect an item directory without dublin_core.xml, since its files may still be restricted."""
    if name == "contents":
        return b"\tbundle:" in head or b"permissions:-" in head
    return name.startswith("metadata_") and name.endswith(".xml") and b"<dublin_core" in head


def detect_export_type(path: str, head: bytes) -> str:
    """Return the type that the export's reader must confirm, or "" for a plain file. `path` includes member names."""
    if is_asset_path(path):
        return ExportType.ASSET
    return _detect_record_type(path, head) or (ExportType.AIP_FILE if is_aip_path(path) else "")


def _detect_record_type(path: str, head: bytes) -> str:
    if head.startswith(b"%PDF-"):
        return ""
    if marker := MARKERS.get(os.path.basename(path).lower()):
        return marker
    if _is_part_of_item(os.path.basename(path).lower(), head):
        return ExportType.ITEM_DIRECTORY
    if head.startswith(b"PGDMP"):
        return ExportType.DUMP_ARCHIVE
    if has_sheet_extension(path) and is_workbook(head, path):
        return ExportType.SHEET
    if head.startswith(b"PK"):
        return ExportType.SHEET if b"xl/" in head or b"opendocument.spreadsheet" in head else ""
    text = decode_text(decompress_head(head, len(head)), path, errors="replace")
    if _SQL.search(text) or text.startswith("PGDMP") or _DUMP_NAME.search(path):
        return ExportType.DUMP
    if _METS.search(text):
        return ExportType.METS
    if has_sheet_extension(path):
        return ExportType.SHEET if _may_be_text_sheet(text) else ExportType.UNRELATED_TABLE
    return ExportType.SHEET if _FIELD_HEADING.search(text) or _PLAIN_HEADER.search(text) else ""
