"""Media type detection for HTML, plain text and other text formats."""

import mimetypes
import os
import re

from schemas.sources import Source

HTML = "text/html"
XHTML = "application/xhtml+xml"
WEB_PAGES = (HTML, XHTML)
PLAIN = "text/plain"

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_PREAMBLE = rb"(?is)(?:\xef\xbb\xbf|\s|<\?.*?>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(_PREAMBLE + rb"<(?:!doctype\s+html|html|head|body)[\s>]")
_HTML_FRAGMENT = re.compile(
    _PREAMBLE + rb"<(?:meta|title|script|style|link|div|p|h1|table|article|main|center|font)[\s>]"
)
_TYPES_BY_SUFFIX = {
    **dict.fromkeys((".html", ".htm", ".shtml"), HTML),
    **dict.fromkeys((".xhtml", ".xht"), XHTML),
    **dict.fromkeys((".txt", ".text"), PLAIN),
    **dict.fromkeys((".jsonl", ".ndjson"), "application/jsonl"),
    ".eml": "message/rfc822",
    ".mbox": "application/mbox",
    ".md": "text/markdown",
    ".sql": "application/sql",
}
_MIME_HEADERS = rb"(?:(?:[\w-]+:|[ \t]).*\n)*(?:MIME-Version|Content-Transfer-Encoding):"
# These formats are ASCII and often have no extension, but their source is not their text content.
_TYPES_BY_SIGNATURE = {
    re.compile(rb"\{\\rtf"): "application/rtf",
    re.compile(rb"\x04?%!"): "application/postscript",
    re.compile(rb"\x1b[%E&]|@PJL"): "application/vnd.hp-pcl",
    re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY"): "application/x-pem-file",
    re.compile(rb"(?i)From .*\n" + _MIME_HEADERS): "application/mbox",
    re.compile(rb"(?i)" + _MIME_HEADERS): "message/rfc822",
}
# Keys, dumps and configuration files are also plain text, but should not be searchable.
_PROSE_SUFFIXES = ("", ".txt", ".text", ".md", ".rst", ".log")


def detect_text_type(head: bytes, filename: str) -> str | None:
    """Return the media type, or None if `head` is not text."""
    from w3lib.encoding import read_bom, to_unicode  # A run on PDFs does not import it.

    by_name = _TYPES_BY_SUFFIX.get(_get_suffix(filename)) or mimetypes.guess_type(filename)[0] or ""
    if encoding := read_bom(head)[0]:
        head = to_unicode(head, encoding).encode().removeprefix(b"\xef\xbb\xbf")
    if _HTML_DOCUMENT.match(head):
        return XHTML if by_name == XHTML else HTML
    if by_name in WEB_PAGES and _HTML_FRAGMENT.match(head):  # Even if it contains control bytes.
        return by_name
    if not head:
        return by_name if by_name in (*WEB_PAGES, PLAIN) else None
    if _CONTROL_BYTE.search(head, 0, 4096):
        return None
    if by_signature := next(
        (media_type for signature, media_type in _TYPES_BY_SIGNATURE.items() if signature.match(head)), None
    ):
        return by_signature
    if by_name.startswith("text/") or by_name.endswith(("json", "jsonl", "xml", "sql", "mbox", "rfc822")):
        return by_name
    return HTML if _HTML_FRAGMENT.match(head) else PLAIN


def is_text_by_name_and_bytes(head: bytes, filename: str) -> bool:
    return _get_suffix(filename) in _TYPES_BY_SUFFIX and not _CONTROL_BYTE.search(head)


def is_readable_text(media_type: str, source: Source) -> bool:
    """Return whether to extract `source` as text. A web page named .pdf is a failed download, not the document."""
    filename = source.filename
    if _get_suffix(filename) == ".pdf":
        return False
    if source.attachment_chain and media_type == PLAIN:
        return True
    is_prose = _get_suffix(filename) in _PROSE_SUFFIXES and not filename.startswith(".")
    return media_type in WEB_PAGES or (is_prose and media_type.startswith("text/"))


def _get_suffix(filename: str) -> str:
    return os.path.splitext(filename)[1].lower()
