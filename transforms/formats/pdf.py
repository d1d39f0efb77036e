"""PDF files."""

import re
from collections.abc import Iterator
from typing import IO

from schemas.codes import Code, InputError
from schemas.document import Document, Page, create_failed_page, create_text_page
from schemas.monitoring import MAX_ATTEMPTS, Step
from schemas.protocols import Context, PageGraphics
from transforms.pdf.document_extras import read_document_extras
from transforms.pdf.metadata import read_metadata
from transforms.pdf.opening import OpenPdf
from transforms.pdf.page_reader import PageReader
from transforms.pdf.permissions import check_permissions, list_permissions
from transforms.sources import media

_LINE_END = re.compile(r"\r\n?")
_CONTROL = re.compile("[\0-\x09\x0b-\x1f]")
_DAMAGE_CODES = frozenset({Code.PAGE_DAMAGED, Code.IMAGE_DAMAGED})


def open_pdf(file: IO[bytes], media_type: str, context: Context) -> PdfReader:
    monitor = context.monitor
    # The last attempt repairs the file first.
    repair_first = monitor.begin_step(Step.OPEN, 0, context.source.size, MAX_ATTEMPTS + 1) >= MAX_ATTEMPTS
    try:
        pdf = OpenPdf(file, context.passwords, repair_first)
    except InputError as error:
        raise (repair_first and monitor.get_earlier_error(Step.OPEN)) or error from error
    context.needs_password |= pdf.needs_password
    return PdfReader(pdf, context)


class PdfReader:
    is_seekable = True

    def __init__(self, pdf: OpenPdf, context: Context) -> None:
        self._pdf, self._context, self._page_reader = pdf, context, PageReader(pdf, context)
        self.page_count = pdf.page_count
        self._form_text: str | None = None  # With `xfa_only`, it replaces the pages.

    def read_document(self, document: Document) -> None:
        pdf, context = self._pdf, self._context
        document.columns.update(media_type=media.PDF, encrypted=pdf.encrypted, permissions=list_permissions(pdf))
        check_permissions(pdf, context.options, context.passwords)
        read_metadata(pdf, document)
        self._form_text = read_document_extras(pdf, document, context)
        if self._form_text is not None:
            self.page_count = 1

    def read_pages(self, page_indexes: range) -> Iterator[Page]:
        if self._form_text is not None:
            yield create_text_page(1, _CONTROL.sub(" ", _LINE_END.sub("\n", self._form_text)).strip(), None)
            return
        for page in self._page_reader.read_pages(page_indexes):
            is_damaged = any(problem.code in _DAMAGE_CODES for problem in page.problems)
            yield page
            if is_damaged and self._context.options.stop_at_damage:
                detail = f"It was not read, since page {page.number} is damaged and --stop-at-damage is set."
                error = InputError(Code.PAGE_DAMAGED, detail)
                yield from (create_failed_page(index, error) for index in range(page.number, page_indexes.stop))
                return

    def get_page_graphics(self, page: Page) -> PageGraphics | None:
        return self._page_reader.get_page_graphics(page)

    def close(self) -> None:
        self._page_reader.close()
        self._pdf.close()
