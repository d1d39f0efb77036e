"""Plain text, and the reader of any format whose pages are all parsed at once and have no geometry."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from schemas import limits
from schemas.codes import Code, InputError, Stage
from schemas.document import Document, Page, create_text_page
from schemas.monitoring import Step
from schemas.protocols import Context
from transforms.html.encoding import decode_text
from transforms.signals.garbling import count_mojibake_sequences
from transforms.sources.text_types import is_readable_text


@dataclass(slots=True)
class ParsedDocument:
    """A `DocumentReader` of pages in memory. `columns` are those of `documents`."""

    pages: list[Page]
    columns: dict[str, Any]
    page_count: int = 0
    is_seekable: bool = False

    def __post_init__(self) -> None:
        self.page_count = len(self.pages)

    def read_document(self, document: Document) -> None:
        document.columns |= self.columns

    def read_pages(self, page_indexes: range) -> Iterator[Page]:
        return (self.pages[index] for index in page_indexes)

    def get_page_graphics(self, page: Page) -> None:
        return None

    def close(self) -> None:
        self.pages = []


def open_text(file: IO[bytes], media_type: str, context: Context) -> ParsedDocument | None:
    if not is_readable_text(media_type, context.source):
        return None
    context.monitor.begin_step(Step.OPEN, size=context.source.size)
    if file.seek(0, os.SEEK_END) > limits.TEXT_BYTES:
        raise InputError(Code.LIMIT, f"The text file is larger than {limits.TEXT_BYTES >> 20} MiB.")
    file.seek(0)
    encoding, text = decode_text(file.read(), context.options.default_encoding)
    texts = itertools.islice(split_pages(text), limits.PAGES + 1)
    pages = [create_text_page(number, text, "text") for number, text in enumerate(texts, 1)]
    if len(pages) > limits.PAGES:
        raise InputError(Code.LIMIT, f"The text file has over {limits.PAGES:,} pages.")
    report_mojibake(pages, encoding)
    return ParsedDocument(pages, {"metadata": [("text:encoding", encoding)]})


def report_mojibake(pages: list[Page], encoding: str | None) -> None:
    """Add an error to the first page with mojibake, if `encoding` is a legacy encoding."""
    if not encoding or encoding.startswith("utf"):
        return
    if page := next((page for page in pages if count_mojibake_sequences(page.text.text)), None):
        message = (
            f"The text is garbled: it was decoded as {encoding}, but contains UTF-8. "
            "Save the file as UTF-8, or give --default-encoding utf-8 if it declares no encoding."
        )
        page.add_problem(Stage.TEXT, InputError(Code.FILE_DAMAGED, message))


def split_pages(text: str) -> Iterator[str]:
    """Split `text` at form feeds, or else at the last paragraph, line or word break within the page size limit."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").rstrip("\x1a").rstrip()
    start, max_length = 0, limits.TEXT_PAGE_CHARACTERS
    while True:
        stop = text.find("\f", start, start + max_length + 1) + 1
        if not stop and len(text) - start <= max_length:
            yield text[start:].strip("\n")
            return
        breaks = (
            text.rfind(separator, start + max_length // 2, start + max_length) + 1 for separator in ("\n\n", "\n", " ")
        )
        stop = stop or next(filter(None, breaks), start + max_length)
        yield text[start:stop].strip("\n").rstrip()
        start = stop
