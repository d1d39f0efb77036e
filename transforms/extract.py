"""Run one format and the page processors on a file, independently of the job, the output and Beam."""

import hashlib
from collections.abc import Iterator
from typing import IO

from schemas.codes import Code, InputError, to_input_error
from schemas.document import Document, Page
from schemas.protocols import Context, DocumentReader, GraphicsGetter, PageProcessor
from schemas.sources import ProcessingMode
from transforms import registry
from transforms.sources import media
from transforms.sources.fixity import check_md5

_BLOCK_BYTES = 1 << 18


def detect_media_type(file: IO[bytes], context: Context) -> str:
    if context.source.is_record:
        return registry.RECORD_MEDIA_TYPE
    file.seek(0)
    return media.detect_media_type(file.read(media.HEAD_BYTES), context.source.filename)


def identify_file(file: IO[bytes], media_type: str, document: Document, context: Context) -> bool:
    """Add the checksum and media type to `document`, check its fixity, and return True if it is to be extracted."""
    source = context.source
    if source.is_record:
        return True
    bitstream = None if source.attachment_chain else source.bitstream
    sha256, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
    file.seek(0)
    while block := file.read(_BLOCK_BYTES):
        sha256.update(block)
        if bitstream and bitstream.md5:
            md5.update(block)
    document.columns |= {"sha256": sha256.hexdigest(), "media_type": media_type}
    if bitstream:
        check_md5(md5.hexdigest(), bitstream.md5)
        if bitstream.mode != ProcessingMode.EXTRACT:
            return False
    if not file.tell() and _is_named_pdf(context):
        raise InputError(Code.EMPTY_FILE, "The file is empty.")
    return True


def open_document(file: IO[bytes], media_type: str, context: Context) -> DocumentReader | None:
    """Return None if no format reads the file."""
    if media_type == media.UNKNOWN and _is_named_pdf(context):  # It then fails as a damaged PDF, unless it is repaired.
        media_type = media.PDF
    reader: DocumentReader | None = None
    if component := registry.find_format(media_type):
        context.scopes.add(component.scope)
        file.seek(0)
        reader = component.load_class()(file, media_type, context)
    context.scopes.add(registry.PAGES if reader else registry.SKIPPED)
    return reader


def _is_named_pdf(context: Context) -> bool:
    return context.source.filename.lower().endswith(".pdf")


class PagePipeline:
    """The page processors that the options enable."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._processors: list[tuple[str, PageProcessor]] = [
            (component.scope, component.load_class()(context))
            for component in registry.PAGE_PROCESSORS
            if component.is_enabled(context.options)
        ]

    def extract_pages(self, reader: DocumentReader, page_indexes: range) -> Iterator[tuple[Page, int | None]]:
        """Yield each page with None if it is final, or else with the `first_processor` for `resume_page`."""
        for page in reader.read_pages(page_indexes):
            yield page, self._process_page(page, reader.get_page_graphics, 0, may_defer=True)

    def resume_page(self, page: Page, first_processor: int, get_graphics: GraphicsGetter) -> None:
        """Run the remaining processors on a deferred page."""
        self._process_page(page, get_graphics, first_processor, may_defer=False)

    def _process_page(
        self, page: Page, get_graphics: GraphicsGetter, first_processor: int, may_defer: bool
    ) -> int | None:
        for index, (scope, processor) in enumerate(self._processors[first_processor:], first_processor):
            if not processor.should_process(page):
                continue
            self._context.scopes.add(scope)
            if processor.is_deferred and may_defer:
                if self._context.language_data:  # Without it the page is final until a run has the data.
                    return index
                continue
            try:
                processor.process_page(page, get_graphics)
            except Exception as error:
                if processor.is_deferred:
                    page.remove_problems(Code.NEEDS_OCR)  # This error says why the page still needs OCR.
                page.add_problem(processor.stage, to_input_error(error))
        return None
