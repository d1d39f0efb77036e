"""A page that PDFium has loaded."""

import ctypes
import itertools
import math
from collections.abc import Iterator
from typing import Any, Self

import pypdfium2.raw as pdfium

from schemas.geometry import IDENTITY, Matrix, multiply_matrices
from transforms.pdf.engines.pdfium import bindings
from transforms.pdf.rendering import get_page_frame

_IMAGE_OR_FORM = (pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_FORM)


class PdfiumPage:
    """Leaks native memory unless it is closed. Its text runs left to right under the transform `upright`."""

    def __init__(self, page: Any, unit: float) -> None:
        self.handle = page
        self.frame = get_page_frame(page, unit)
        self._load_text()
        text_turns = _detect_text_rotation(self.text_page, self.glyph_count, self.frame.turns)
        self.upright = self.frame.replace_rotation(text_turns)
        if self.upright is not self.frame:
            # PDFium orders lines in the displayed orientation, which scrambles text that is displayed rotated.
            pdfium.FPDFText_ClosePage(self.text_page)
            pdfium.FPDFPage_SetRotation(page, self.upright.turns)
            self._load_text()
            pdfium.FPDFPage_SetRotation(page, self.frame.turns)

    @classmethod
    def load(cls, document: Any, index: int, unit: float, lacks_glyph_shapes: bool = False) -> Self | None:
        """Return the page at `index`, or None if PDFium cannot load it."""
        page = pdfium.FPDF_LoadPage(document, index)
        if page and lacks_glyph_shapes:
            _widen_zero_width_text(bindings.get_handle(page), is_page=True)
        return cls(page, unit) if page else None

    def _load_text(self) -> None:
        self.text_page = pdfium.FPDFText_LoadPage(self.handle)
        self.glyph_count: int = max(pdfium.FPDFText_CountChars(self.text_page), 0)

    def close(self) -> None:
        pdfium.FPDFText_ClosePage(self.text_page)
        pdfium.FPDF_ClosePage(self.handle)

    def list_image_matrices(self, max_count: int, from_end: bool = False) -> list[Matrix]:
        """Return the matrices of the first `max_count` images, or of the last if `from_end`, in paint order."""
        step = -1 if from_end else 1
        matrices = _iterate_image_matrices(bindings.get_handle(self.handle), None, step)
        return list(itertools.islice(matrices, max_count))[::step]


def _iterate_image_matrices(parent: Any, parent_matrix: Matrix | None, step: int) -> Iterator[Matrix]:
    """`parent_matrix` is None for a page."""
    for page_object, kind in bindings.iterate_objects(parent, parent_matrix is None, _IMAGE_OR_FORM, step):
        local_matrix = bindings.get_object_matrix(page_object)
        matrix = local_matrix if parent_matrix is None else multiply_matrices(local_matrix, parent_matrix)
        if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            yield matrix
        else:
            yield from _iterate_image_matrices(page_object, matrix, step)


def _widen_zero_width_text(parent: Any, is_page: bool) -> None:
    """Give zero-width text objects a width by measuring them as stroked, since PDFium omits their text otherwise.

    An example is a single glyph whose font is not installed.
    """
    for page_object, kind in bindings.iterate_objects(parent, is_page, bindings.TEXT_OR_FORM):
        if kind == pdfium.FPDF_PAGEOBJ_FORM:
            _widen_zero_width_text(page_object, is_page=False)
        elif bindings.get_object_width(page_object) < bindings.MIN_TEXT_WIDTH:
            text = ctypes.cast(page_object, pdfium.FPDF_PAGEOBJECT)
            mode = pdfium.FPDFTextObj_GetTextRenderMode(text)
            pdfium.FPDFPageObj_SetStrokeWidth(text, 1)
            pdfium.FPDFTextObj_SetTextRenderMode(text, pdfium.FPDF_TEXTRENDERMODE_STROKE)
            pdfium.FPDFPageObj_Transform(text, *IDENTITY)
            pdfium.FPDFTextObj_SetTextRenderMode(text, mode)


def _detect_text_rotation(text_page: Any, count: int, page_turns: int) -> int:
    """Return the page rotation, in quarter turns, under which the majority of the text runs left to right."""

    def sample_turns(indices: range) -> list[int]:
        matrix, turns = pdfium.FS_MATRIX(), []
        for index in indices:
            if not pdfium.FPDFText_IsGenerated(text_page, index):
                pdfium.FPDFText_GetMatrix(text_page, index, matrix)
                angle = math.atan2(matrix.b, matrix.a) + math.pi * (pdfium.FPDFText_GetFontSize(text_page, index) < 0)
                turns += [round(angle / (math.pi / 2)) % 4] if math.isfinite(angle) else []
        return turns

    if set(sample_turns(range(count // 4, count, count // 2 + 1))) == {page_turns}:
        return page_turns
    votes = sample_turns(range(0, count, count // 24 + 1))
    return max((page_turns, 0, 1, 2, 3), key=votes.count)
