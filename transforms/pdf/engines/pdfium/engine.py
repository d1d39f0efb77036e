"""PDFium as a `TextEngine`, with workarounds for fonts that it misreads."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pikepdf
import pypdfium2.raw as pdfium

from schemas.document import PageText
from schemas.extraction import ExtractionOptions
from schemas.geometry import Boxes, Indices, Matrix
from schemas.protocols import Styles, Tag, Typography
from transforms.pdf import objects, rendering
from transforms.pdf.engines.pdfium.bindings import get_handle
from transforms.pdf.engines.pdfium.fonts import FontStyles
from transforms.pdf.engines.pdfium.page import PdfiumPage
from transforms.pdf.engines.pdfium.ruling_lines import find_ruling_lines
from transforms.pdf.engines.pdfium.tags import get_content_ids, read_tag_tree
from transforms.pdf.engines.pdfium.text import read_page_texts
from transforms.pdf.engines.protocol import PageContent, PageObject, TextEngine
from transforms.pdf.font_defects import FontDefect
from transforms.pdf.opening import OpenPdf


class PdfiumEngine(TextEngine):
    def __init__(self, pdf: OpenPdf, options: ExtractionOptions) -> None:
        self.pdf, self.options, self.is_tika_compatible = pdf, options, options.is_tika_compatible
        self.batch_size = 1 if self.is_tika_compatible else 64

    def load_page(self, page: PageObject) -> PageContent | None:
        loaded = _load_page(self.pdf.handle, page)
        return _PdfiumContent(self, page, loaded) if loaded else None

    def read_texts(self, contents: Sequence[PageContent]) -> list[PageText]:
        pages = cast(Sequence[_PdfiumContent], contents)
        texts = self.compose_texts([content.page for content in pages])
        return [content.repair_text(text) for content, text in zip(pages, texts, strict=True)]

    def compose_texts(self, pages: Sequence[PdfiumPage]) -> list[PageText]:
        if not self.is_tika_compatible:
            return read_page_texts(pages, self.options.markdown)
        from transforms.pdf.engines.pdfium.positioned_glyphs import read_tika_compatible_text

        return [read_tika_compatible_text(page, self.options) for page in pages]


def _load_page(document: Any, page: PageObject) -> PdfiumPage | None:
    lacks_glyph_shapes = FontDefect.NOT_EMBEDDED in page.summary.font_defects
    return PdfiumPage.load(document, page.page_index, objects.get_user_unit(page.dictionary), lacks_glyph_shapes)


class _PdfiumContent(PageContent):
    def __init__(self, engine: PdfiumEngine, page_object: PageObject, page: PdfiumPage) -> None:
        self._engine, self._object, self.page, self.frame = engine, page_object, page, page.frame

    def read_text(self) -> PageText:
        return self._engine.read_texts([self])[0]

    def repair_text(self, text: PageText) -> PageText:
        """Read the page again from a copy with repaired ToUnicode maps, if that may map more glyphs."""
        may_improve = text.unmapped and FontDefect.WIDE_RANGE in self._object.summary.font_defects
        document = self._engine.pdf.repaired_maps_handle if may_improve else None
        if not (repaired := document and _load_page(document, self._object)):
            return text
        self.page.close()
        self.page = repaired
        return self._engine.compose_texts([repaired])[0]

    def prefers_fallback(self, text: PageText) -> bool:
        """PDFium discards a ToUnicode block that declares a wrong count, whereas other engines accept it."""
        fonts = objects.get_dictionary(objects.get_resources(self._object.dictionary), "/Font").values()
        return any(isinstance(f, pikepdf.Dictionary) and "/DescendantFonts" in f and "/ToUnicode" in f for f in fonts)

    def has_visible_content(self) -> bool:
        return rendering.PdfCanvas(self.page.handle).has_visible_content()

    def list_image_matrices(self, max_count: int, from_end: bool = False) -> list[Matrix]:
        return self.page.list_image_matrices(max_count, from_end)

    def get_typography(self) -> Typography:
        return _PdfiumTypography(self.page)

    def close(self) -> None:
        self.page.close()


class _PdfiumTypography:
    def __init__(self, page: PdfiumPage) -> None:
        self._page, self.transform, self.upright_transform = page, page.frame, page.upright

    def locate_glyphs(self, text: PageText) -> Indices:
        unrotated = self.transform.replace_rotation(0)
        x0, top, x1, bottom = self.transform.convert_boxes(unrotated, text.boxes) / unrotated.unit
        xs, ys = unrotated.visible[0] + (x0 + x1) / 2, unrotated.visible[1] - (top + bottom) / 2
        centres = zip(xs.tolist(), ys.tolist(), np.minimum(x1 - x0, bottom - top).tolist(), strict=True)
        text_page = self._page.text_page
        return np.array([pdfium.FPDFText_GetCharIndexAtPos(text_page, x, y, size, size) for x, y, size in centres])

    def get_styles(self, glyphs: Indices, word_heights: Boxes) -> Styles:
        return FontStyles(get_handle(self._page.text_page), glyphs, word_heights, self.transform.unit).get_style

    def get_tag_tree(self) -> Tag | None:
        return read_tag_tree(get_handle(self._page.handle))

    def get_content_ids(self, glyphs: Indices) -> Indices:
        return get_content_ids(get_handle(self._page.text_page), glyphs)

    def find_ruling_lines(self) -> Boxes | None:
        return find_ruling_lines(get_handle(self._page.handle))
