"""Streaming HTML parsing. No tree is built, so a limit stops the parser, and no external resource is fetched."""

import re
import sys
from collections.abc import Mapping
from html import escape

from lxml import etree

from schemas import limits
from schemas.codes import Code, InputError

_CHUNK_CHARACTERS = 1 << 16
_MAX_METADATA_ENTRIES = 1000  # A typical page has a few dozen.
_CDATA = re.compile(r"<!\[CDATA\[(.*?)]]>", re.DOTALL)

Attributes = Mapping[str, str]


class _LimitReachedError(Exception):
    pass


class Listener:
    """An lxml parser target that enforces the block and tag limits and collects metadata entries."""

    def __init__(self, max_blocks: int) -> None:
        self._remaining_blocks = max_blocks if max_blocks >= 0 else sys.maxsize
        # A million links with no break between them are a single block, so tags are counted too.
        self._remaining_tags = max(self._remaining_blocks * limits.HTML_TAGS_PER_BLOCK, _MAX_METADATA_ENTRIES)
        self._captured: list[str] | None = None
        self._captured_tag = ""
        self.metadata_entries: list[tuple[str, str]] = []

    def start(self, tag: str, attributes: Attributes) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError

    def data(self, text: str) -> None:
        raise NotImplementedError

    def end_block(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Required by lxml's parser target interface."""

    def count_block(self) -> None:
        if not self._remaining_blocks:
            raise _LimitReachedError
        self._remaining_blocks -= 1

    def record_start_tag(self, tag: str, attributes: Attributes) -> None:
        self._remaining_tags -= 1
        if self._remaining_tags < 0:
            raise _LimitReachedError
        if tag == "meta":
            get = attributes.get
            for name in {get("property"), get("name"), get("itemprop"), get("http-equiv")}:
                self._add_metadata(name, get("content"))
        elif tag == "html":
            self._add_metadata("<lang>", attributes.get("lang") or attributes.get("xml:lang"))
        elif tag == "time":
            self._add_metadata("<time>", attributes.get("datetime"))
        elif (
            tag == "title"
            or (tag == "script" and "ld+json" in attributes.get("type", ""))
            or (tag == "a" and attributes.get("rel") == "author")
        ):
            self._captured, self._captured_tag = [], tag

    def record_end_tag(self, tag: str) -> None:
        if tag == self._captured_tag and self._captured is not None:
            self._add_metadata(f"<{tag}>", "".join(self._captured))
            self._captured = None

    def _add_metadata(self, name: str | None, value: str | None) -> None:
        if name and value and len(self.metadata_entries) < _MAX_METADATA_ENTRIES:
            self.metadata_entries.append((name.lower(), value))


def _escape_cdata(html: str) -> str:
    """Convert the CDATA sections of XHTML to escaped text, since an HTML parser drops them as comments."""
    if not html.startswith("<?xml"):
        return html
    head, end, tail = html.rpartition("]]>")  # Searching after the last terminator would take quadratic time.
    return _CDATA.sub(lambda section: escape(section[1], quote=False), head + end) + tail


def parse_html(html: str, listener: Listener) -> InputError | None:
    """Send the tags and text of `html` to `listener`. Return the error that stopped parsing early, if any."""
    html = _escape_cdata(html)
    parser = etree.HTMLParser(target=listener, encoding="utf-8", no_network=True, huge_tree=True)  # type: ignore[call-overload]
    try:
        try:
            for start in range(0, len(html) + 1, _CHUNK_CHARACTERS):
                parser.feed(html[start : start + _CHUNK_CHARACTERS].replace("\0", "").encode(errors="replace"))
            parser.close()
        finally:
            listener.end_block()
    except _LimitReachedError:
        return InputError(Code.TRUNCATED, "The page has too many blocks of text or tags, so its end was not read.")
    fatal = parser.feed_error_log.filter_from_fatals()
    return InputError(Code.LIMIT, f"The page could be parsed only as far as line {fatal[0].line}.") if fatal else None
