"""The interface of a text engine."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pikepdf import Object

from schemas.document import PageText
from schemas.extraction import ExtractionOptions
from schemas.geometry import CoordinateTransform, Matrix
from schemas.protocols import Typography
from transforms.pdf.content import ContentScanner, ContentSummary
from transforms.pdf.opening import OpenPdf


@dataclass
class PageObject:
    """`dictionary` is empty if the page is missing from the file, or if pikepdf cannot read the file."""

    page_index: int
    dictionary: Object
    scanner: ContentScanner

    @functools.cached_property
    def summary(self) -> ContentSummary:
        """The content is scanned only if the engine that loaded the page has no summary of its own."""
        return self.scanner.summarize_page(self.dictionary)


class PageContent(Protocol):
    """A page as an engine has loaded it. A class that inherits from this one needs only `frame` and `read_text`."""

    frame: CoordinateTransform

    def read_text(self) -> PageText: ...

    def get_summary(self) -> ContentSummary | None:
        return None

    def has_visible_content(self) -> bool:
        """Called only for a page without text and images. True is the safe answer: the page then needs OCR."""
        return True

    def prefers_fallback(self, text: PageText) -> bool:
        """Return True if the next engine may map more of the glyphs of this unusable `text`."""
        return False

    def list_image_matrices(self, max_count: int, from_end: bool = False) -> list[Matrix]:
        """Return the first or last `max_count` image matrices in paint order. Without them the content is parsed."""
        return []

    def get_typography(self) -> Typography | None:
        return None

    def close(self) -> None:
        return None


class TextEngine(Protocol):
    """Created once for each open PDF. Pages are requested in ascending order."""

    batch_size: int = 1  # The maximum page count that `read_texts` reads within one page timeout.
    needs_summary: bool = True  # The scan enforces the limits on content before the engine sees it.

    def __init__(self, pdf: OpenPdf, options: ExtractionOptions) -> None: ...

    def load_page(self, page: PageObject) -> PageContent | None:
        """Load `page`. Return None, or raise InputError, to pass it to the next engine."""

    def read_texts(self, contents: Sequence[PageContent]) -> list[PageText]:
        return [content.read_text() for content in contents]
