"""Font size and weight of words, queried from PDFium on demand."""

import ctypes
import math
import re
from typing import Any

import pypdfium2.raw as pdfium

from schemas.geometry import Boxes, Indices
from schemas.protocols import Style
from transforms.pdf.engines.pdfium.bindings import Pointer, bind_function
from transforms.pdf.engines.pdfium.tags import get_text_object

# PDFium derives a font's weight from its stem width, which is often wrong, so the name takes precedence.
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi(?!um)|-bd|cmb|sfbx|sfsx|[-.]b$|tb$|-w[6-9]", re.I)
_REGULAR = re.compile(rb"regu|roman|book|light|medium|ital|obli|mt$|cm[rtms]|calibri|arial|times", re.I)
_BOLD_WEIGHT = 600

_get_font = bind_function(pdfium.FPDFTextObj_GetFont, ctypes.c_void_p)
_get_name = bind_function(pdfium.FPDFFont_GetBaseFontName, ctypes.c_size_t)
_get_weight = bind_function(pdfium.FPDFFont_GetWeight, ctypes.c_int)
_get_size = bind_function(pdfium.FPDFText_GetFontSize, ctypes.c_double)
_get_matrix = bind_function(pdfium.FPDFText_GetMatrix, None)

_name = ctypes.create_string_buffer(256)
_matrix = (ctypes.c_float * 6)()


class FontStyles:
    """`glyphs` has the index of each word's first glyph, and `heights` the height of its box."""

    def __init__(self, text_page: Any, glyphs: Indices, heights: Boxes, unit: float) -> None:
        self._text_page, self._glyphs, self._heights, self._unit = text_page, glyphs.tolist(), heights.tolist(), unit
        self._cache: dict[tuple[int | None, int], Style] = {}

    def get_style(self, word_index: int) -> Style:
        glyph = self._glyphs[word_index]
        key = _get_font(get_text_object(self._text_page, glyph)), int(8 * self._heights[word_index])
        if key not in self._cache:
            self._cache[key] = self._measure_style(glyph, key[0], self._heights[word_index])
        return self._cache[key]

    def _measure_style(self, glyph: int, font: int | None, height: float) -> Style:
        _get_matrix(self._text_page, glyph, _matrix)
        size = abs(_get_size(self._text_page, glyph)) * math.hypot(_matrix[2], _matrix[3]) * self._unit
        if not 0.2 * height < size < 3 * height:  # A Type 3 font has its own scale.
            size = height
        _name.value = b""
        _get_name(Pointer(font), _name, ctypes.c_size_t(len(_name)))
        name = _name.value.rpartition(b"+")[2]
        is_bold = _BOLD.search(name) or (not _REGULAR.search(name) and _get_weight(Pointer(font)) >= _BOLD_WEIGHT)
        return Style(round(size, 1), bool(is_bold))
