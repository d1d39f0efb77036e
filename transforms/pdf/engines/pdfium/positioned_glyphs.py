"""A page's glyphs in paint order, without PDFium's generated spaces and reordering."""

import ctypes
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from schemas.document import PageText
from schemas.extraction import TextRules
from schemas.geometry import IDENTITY, Matrix, multiply_matrices
from transforms.pdf.engines.pdfium import bindings
from transforms.pdf.engines.pdfium.page import PdfiumPage
from transforms.text.glyphs import BROKEN_WORD
from transforms.text.tika_compatible.page_text import compose_tika_compatible_text
from transforms.text.tika_compatible.rules import PositionedGlyph

_DEFAULT_SPACE_WIDTH = 0.45  # Fraction of the font size, for a font without a space glyph.

_get_text_object = bindings.bind_function(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_is_generated = bindings.bind_function(pdfium.FPDFText_IsGenerated, ctypes.c_int)
_get_origin = bindings.bind_function(pdfium.FPDFText_GetCharOrigin, None)


def read_tika_compatible_text(page: PdfiumPage, options: TextRules) -> PageText:
    glyphs = _iterate_glyphs(page)
    return compose_tika_compatible_text(glyphs, options, page.upright, page.frame, reverses_ligatures=True)


def _get_address(pointer: Any) -> int:
    return ctypes.addressof(pointer.contents)


class _Font:
    def __init__(self, font: Any) -> None:
        self._font = font
        self.get_advance = functools.cache(self._measure_advance)
        self.space_width = self.get_advance(" ") or _DEFAULT_SPACE_WIDTH
        font_height = self._get_metric(pdfium.FPDFFont_GetAscent) - self._get_metric(pdfium.FPDFFont_GetDescent)
        self.height = min(max(font_height / 2, 0.5), 0.7)

    def _get_metric(self, getter: Any, *arguments: int) -> float:
        getter(self._font, *arguments, 1, metric := ctypes.c_float())
        return metric.value

    def _measure_advance(self, text: str) -> float:
        """Return the advance of `text`, or 0 if it identifies no single glyph, as in ligatures and shaped scripts."""
        return self._get_metric(pdfium.FPDFFont_GetGlyphWidth, ord(text)) if len(text) == 1 and text < "\u0590" else 0


def _iterate_text_objects(parent: Any, parent_matrix: Matrix, is_page: bool) -> Iterator[tuple[Any, Matrix]]:
    for page_object, kind in bindings.iterate_objects(parent, is_page, bindings.TEXT_OR_FORM):
        matrix = multiply_matrices(bindings.get_object_matrix(page_object), parent_matrix)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            yield ctypes.cast(page_object, pdfium.FPDF_PAGEOBJECT), matrix
        else:
            yield from _iterate_text_objects(page_object, matrix, is_page=False)


def _group_characters(page: PdfiumPage) -> dict[int, list[tuple[str, float, float, tuple[float, ...], bool]]]:
    """Map each text object's address to its glyphs, as (text, x, y, box, is_mapped)."""
    handle, indices = bindings.get_handle(page.text_page), np.arange(page.glyph_count)
    codes = bindings.get_code_points(handle, page.glyph_count)
    boxes = map(tuple, bindings.get_loose_boxes(itertools.repeat(handle), indices).T.tolist())
    unmapped = bindings.find_map_errors(itertools.repeat(handle), indices).tolist()
    origin = (ctypes.c_double * 2)()
    x_slot, y_slot = ctypes.byref(origin), ctypes.byref(origin, 8)
    by_object: dict[int, list[tuple[str, float, float, tuple[float, ...], bool]]] = {}
    for index, (code, box, is_unmapped) in enumerate(zip(codes, boxes, unmapped, strict=True)):
        if code <= ord(" ") and _is_generated(handle, index):
            continue
        text = "\0" if code == BROKEN_WORD or code > 0x10FFFF else chr(code)
        if code == 2 and pdfium.FPDFText_IsHyphen(page.text_page, index) == 1:
            text = "-"
        # A bitmap font's declared box is unreliable.
        if is_unmapped and box[1] - box[3] > bindings.MAX_ASPECT_RATIO * (box[2] - box[0]):
            box = tuple(bindings.get_tight_boxes(iter([handle]), indices[index : index + 1])[:, 0].tolist())
        _get_origin(handle, index, x_slot, y_slot)
        x, y = origin
        glyphs = by_object.setdefault(_get_text_object(handle, index), [])
        if glyphs and glyphs[-1][1:4] == (x, y, box):  # The next letter of a ligature, or half of a surrogate pair.
            text = (glyphs.pop()[0] + text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        glyphs.append((text, x, y, box, not is_unmapped))
    return by_object


def _iterate_glyphs(page: PdfiumPage) -> Iterator[PositionedGlyph]:
    characters = _group_characters(page)
    fonts: dict[int, _Font] = {}
    size = ctypes.c_float()
    text_objects = _iterate_text_objects(bindings.get_handle(page.handle), IDENTITY, is_page=True)
    for text_object, (a, b, c, d, e, f) in text_objects:
        glyphs = characters.get(_get_address(text_object))
        # An object without glyphs or width is a separately painted space.
        if not glyphs and not bindings.get_object_width(text_object) < bindings.MIN_TEXT_WIDTH:
            continue
        if (key := _get_address(handle := pdfium.FPDFTextObj_GetFont(text_object))) not in fonts:
            fonts[key] = _Font(handle)
        pdfium.FPDFTextObj_GetFontSize(text_object, size)
        font, style = fonts[key], (key, size.value)
        angle = math.atan2(b, a) + math.pi * (size.value < 0)
        degrees, cos, sin = math.degrees(angle), math.cos(angle), math.sin(angle)
        em = abs(size.value) * math.hypot(a, b)
        font_metrics = font.height * (abs(size.value) * math.hypot(c, d)), font.space_width * em
        if not glyphs:
            yield PositionedGlyph(" ", e, f, degrees, font.space_width * em, *font_metrics, style, (e, f) * 2)
        for text, x, y, box, is_mapped in glyphs or ():
            # The box includes the glyph's overhang, so the font's advance is preferred.
            left, top, right, bottom = box
            extent = ((right if cos > 0 else left) - x) * cos + ((top if sin > 0 else bottom) - y) * sin
            width = font.get_advance(text) * em
            if not 0 < width <= 1.01 * extent or (b == 0 and width < 0.6 * extent):
                width = max(extent, 0)
            # A bitmap font's size may be a hundredth of that of its glyphs.
            is_bitmap = width > 4 * em * len(text)
            height, space_width = (1.4 * width, width) if is_bitmap else font_metrics
            yield PositionedGlyph(text, x, y, degrees, width, height, space_width, style, box, is_mapped)
