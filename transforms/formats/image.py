"""JPEG, PNG and TIFF files, which are converted to PDF so that they are read like any other scan."""

from collections.abc import Iterator
from typing import IO

from schemas.document import Document, Page
from schemas.monitoring import Step
from schemas.protocols import Context, PageGraphics
from transforms.formats.pdf import PdfReader
from transforms.pdf.image_conversion import ImageFile
from transforms.sources import media


def open_image(file: IO[bytes], media_type: str, context: Context) -> ImageReader | None:
    """Without OCR an image has no text, and is skipped."""
    if context.options.ocr == "never" or not media.is_image(file.read(media.HEAD_BYTES)):
        return None
    context.monitor.begin_step(Step.OPEN, size=context.source.size)
    return ImageReader(ImageFile(file), context)


class ImageReader:
    """Converts only the pages that are requested."""

    is_seekable = True

    def __init__(self, image_file: ImageFile, context: Context) -> None:
        self._image_file, self._context, self.page_count = image_file, context, image_file.page_count
        self._reader: PdfReader | None = None
        self._converted_indexes = range(0)

    def read_document(self, document: Document) -> None:
        """An image file has no metadata that the tables store."""

    def read_pages(self, page_indexes: range) -> Iterator[Page]:
        return self._convert_pages(page_indexes).read_pages(page_indexes)

    def get_page_graphics(self, page: Page) -> PageGraphics | None:
        return self._convert_pages(range(page.number - 1, page.number)).get_page_graphics(page)

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def _convert_pages(self, page_indexes: range) -> PdfReader:
        if self._reader is None or page_indexes.start not in self._converted_indexes:
            self.close()
            self._context.monitor.begin_step(Step.OPEN, size=self._context.source.size)
            self._reader = PdfReader(self._image_file.convert_to_pdf(page_indexes), self._context)
            self._converted_indexes = page_indexes
        return self._reader
