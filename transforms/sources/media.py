"""Media type detection from the first bytes of a file."""

import bz2
import lzma
import re
import tarfile
import zlib
from typing import Literal

import puremagic

from transforms.sources.text_types import detect_text_type, is_text_by_name_and_bytes

HEAD_BYTES = 64 << 10
PDF = "application/pdf"
UNKNOWN = "application/octet-stream"

_PDF_HEADER = re.compile(rb"%PDF-\d\.\d")
_PDF_OBJECT = re.compile(rb"\d\s+\d+\s+obj")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"  # The ._a.pdf file that macOS adds to zips and network shares.
_TAR_MAGIC = slice(257, 262)
_IMAGE_TYPES = {
    b"\xff\xd8\xff": "image/jpeg",
    b"\x89PNG\r\n\x1a\n": "image/png",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "image/tiff"),
}
_WARC = rb"\s*WARC/\d\.\d+\r?\n"
# Formats that can store a PDF uncompressed. puremagic knows further ones.
_CONTAINERS = {
    rb"filedesc://": "application/x-internet-archive",
    rb"PAR1\x15|PARE..\0\0": "application/vnd.apache.parquet",
    rb"ARROW1": "application/vnd.apache.arrow.file",
    rb"\xff{4}..\0\0\x10\0\0\0": "application/vnd.apache.arrow.stream",
    rb"Obj\x01": "application/avro",
    rb"SEQ[\x04-\x06]": "application/x-hadoop-sequence-file",
    rb"SQLite format 3\0": "application/vnd.sqlite3",
    rb"!<arch>\n": "application/x-archive",
    rb"07070[127][\dA-Fa-f]{70}|\xc7\x71.{24}[ -~]+\0": "application/x-cpio",
    rb"\x78\x9f\x3e\x22": "application/vnd.ms-tnef",
    rb".{32769}CD001": "application/x-iso9660-image",
}
# These keep the media type from `detect_text_type` or puremagic, unless they contain a PDF.
_PDF_CONTAINERS = {
    rb"From \S+ [^\n]*\n[\w-]+:": "application/mbox",
    rb"(?i:(?:[^\r\n]+\r?\n)*?(?:From|Received|Message-ID|Subject):)": "message/rfc822",
    rb"(?i:(?:[^\r\n]+\r?\n)*?Content-Type:\s*multipart/)": "multipart/mixed",
    rb"ORC": "application/vnd.apache.orc",
    rb"PAR1": "application/vnd.apache.parquet",
    rb"\{\\rtf": "application/rtf",
    rb"\x04?%!|\xc5\xd0\xd3\xc6": "application/postscript",
    rb"\xd0\xcf\x11\xe0": "application/x-ole-storage",
    rb"PK(?:\x03\x04|\x07\x08|00)": "application/zip",
    rb"\x1f\x8b": "application/gzip",
    rb"\x28\xb5\x2f\xfd": "application/zstd",
    rb"\x04\x22\x4d\x18": "application/x-lz4",
    rb"MZ.{58}..\0\0": "application/vnd.microsoft.portable-executable",
}
# Prefixes of exactly one document: padding, HTTP headers, PJL, MacBinary, AppleSingle and a PKCS #7 signature.
_PDF_WRAPPER = re.compile(
    rb"(?s)[\s\0\xef\xbb\xbf\xfe\xff]*+(?:\Z|HTTP/\d|(?i:Content-\w+:)|\x1b%-12345X|@PJL)"
    rb"|\0[\x01-\x3f].{72}\0.{7}\0.{45}\Z|\0\x05\x16\0|\x30[\x80-\x84].{0,4}\x06\x09\x2a\x86\x48"
)
# Names that imply no other format: a PDF's, a download script's, a number, or none.
_NEUTRAL_NAME = re.compile(r"(?i)^[^.]*$|\.pdf\b|\.(?:\d\w*|php|as[ph]x?|jsp|cgi|cfm|do|bin|dat|tmp|prn)\b[^.]*$")
_SECOND_PDF = re.compile(rb"%%EOF(?s:.*?)(?<!stream\n)(?<!stream\r\n)%PDF-\d\.\d")
_MIN_SIGNATURE_BYTES = 4


def find_pdf_offset(head: bytes) -> int | None:
    """Return the offset of the PDF header in `head`. After a prefix, the header must be followed by an object."""
    if head.startswith(b"%PDF-"):
        return 0
    header = _PDF_HEADER.search(head)
    return header.start() if header and _PDF_OBJECT.search(head, header.end()) else None


def is_pdf(head: bytes, filename: str) -> bool:
    """Return whether the file is one PDF, possibly after junk, and not a container or a text that includes one."""
    if not (offset := find_pdf_offset(head)):
        return offset == 0
    if _detect_container(head) or is_text_by_name_and_bytes(head, filename):
        return False
    if _PDF_WRAPPER.match(prefix := head[:offset]):
        return True
    return _NEUTRAL_NAME.search(filename) is not None and not _has_binary_signature(prefix)


def _has_binary_signature(prefix: bytes) -> bool:
    """Text, such as a web server's warning, is not a signature."""
    try:
        matches = [] if detect_text_type(prefix, "") else puremagic.magic_string(prefix)
    except puremagic.PureError:
        return False
    return any(not match.offset and len(match.byte_match.strip(b"\0")) >= _MIN_SIGNATURE_BYTES for match in matches)


def _detect_container(head: bytes) -> str | None:
    offset = find_pdf_offset(head)
    if offset and _is_tar_header(head):
        return "application/x-tar"
    if re.match(_WARC, decompress_head(head, 512)):
        return "application/warc"
    for signature, container_type in (_CONTAINERS | _PDF_CONTAINERS if offset else _CONTAINERS).items():
        if re.match(signature, head[:offset], re.DOTALL):
            return container_type
    return "multipart/mixed" if offset and _SECOND_PDF.match(head, head.find(b"%%EOF")) else None


def _is_tar_header(head: bytes) -> bool:
    """The original format has a checksum, but no magic number."""
    try:
        return head[_TAR_MAGIC] == b"ustar" or bool(tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "latin-1", ""))
    except tarfile.HeaderError:
        return False


def is_image(head: bytes) -> bool:
    """Return whether `head` starts a JPEG, PNG or TIFF file."""
    return head.startswith(tuple(_IMAGE_TYPES))


def detect_archive_type(head: bytes) -> Literal["zip", "tar"] | None:
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    # bzip2 produces no output before the end of its first block, which may be longer than `head`.
    start = decompress_head(head, 512)
    return "tar" if _is_tar_header(start) or (head.startswith(b"BZh") and not start) else None


def decompress_head(head: bytes, size: int) -> bytes:
    try:
        if head.startswith(b"\x1f\x8b"):
            return zlib.decompressobj(wbits=31).decompress(head, size)
        if head.startswith(b"\xfd7zXZ"):
            return lzma.LZMADecompressor().decompress(head, size)
        if head.startswith(b"BZh"):
            return bz2.BZ2Decompressor().decompress(head, size)
    except zlib.error, lzma.LZMAError, OSError:
        pass
    return head


def detect_media_type(head: bytes, filename: str) -> str:
    if head.startswith(_APPLE_DOUBLE):
        return "application/applefile"
    if is_image(head):
        return next(image_type for signature, image_type in _IMAGE_TYPES.items() if head.startswith(signature))
    if is_pdf(head, filename):
        return PDF
    if detected := _detect_container(head) or detect_text_type(head, filename):
        return detected
    try:
        detected = puremagic.from_string(head, mime=True, filename=re.sub(r"(?i)\.pdf$", "", filename))
    except puremagic.PureError, ValueError:
        detected = ""
    if detected and detected != PDF and detected != UNKNOWN:
        return detected
    # With UNKNOWN, a container that is named .pdf would be opened as one.
    return "multipart/mixed" if (offset := find_pdf_offset(head)) and _has_binary_signature(head[:offset]) else UNKNOWN
