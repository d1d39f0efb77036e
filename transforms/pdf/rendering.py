"""Render a page as a viewer displays it, so that pixels and word boxes share one coordinate system."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from schemas.codes import Code, InputError
from schemas.geometry import CoordinateTransform, Pixels, get_transform

_TEXT, _IMAGE = {pdfium.FPDF_PAGEOBJ_TEXT}, {pdfium.FPDF_PAGEOBJ_IMAGE}
_VECTORS = {pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_SHADING}
_EXCLUDED_TYPES = {
    "no_text": _TEXT,
    "text_only": _IMAGE | _VECTORS,
    "vectors_only": _TEXT | _IMAGE,
    "images_only": _TEXT | _VECTORS,
}
_MIN_COVERING_AREA = 0.8  # Fraction of the page's area.
_PREVIEW_PIXELS = 400


@contextlib.contextmanager
def open_canvas(document: Any, page_index: int) -> Iterator[PdfCanvas]:
    if not (page := pdfium.FPDF_LoadPage(document, page_index)):
        raise InputError(Code.PAGE_DAMAGED, "The page cannot be rendered.")
    try:
        yield PdfCanvas(page)
    finally:
        pdfium.FPDF_ClosePage(page)


def get_page_frame(page: Any, user_unit: float) -> CoordinateTransform:
    """Return the coordinate transform of `page`. PDFium ignores /UserUnit, so the caller supplies `user_unit`."""
    pdfium.FPDF_GetPageBoundingBox(page, box := pdfium.FS_RECTF())
    return get_transform((box.left, box.top, box.right, box.bottom), pdfium.FPDFPage_GetRotation(page), user_unit)


class PdfCanvas:
    """The `Canvas` of a page that PDFium has loaded."""

    def __init__(self, page: Any) -> None:
        self.page, self._annotation_flag = page, pdfium.FPDF_ANNOT

    def restrict_content(self, content: str) -> None:
        if content.endswith("_only"):
            self._annotation_flag = 0
        if excluded_types := _EXCLUDED_TYPES.get(content):
            for page_object, object_type in _iterate_objects(self.page, is_page=True):
                if object_type in excluded_types:
                    pdfium.FPDFPageObj_SetIsActive(page_object, False)

    def render_pixels(self, width: int, height: int, in_colour: bool = False, for_printing: bool = False) -> Pixels:
        pixels = np.full((height, width, 3) if in_colour else (height, width), 255, np.uint8)
        layout = pdfium.FPDFBitmap_BGR if in_colour else pdfium.FPDFBitmap_Gray
        flags = self._annotation_flag | (pdfium.FPDF_REVERSE_BYTE_ORDER if in_colour else 0)
        flags |= pdfium.FPDF_PRINTING if for_printing else 0
        bitmap = pdfium.FPDFBitmap_CreateEx(width, height, layout, pixels.ctypes.data, pixels.strides[0])
        try:
            pdfium.FPDF_RenderPageBitmap(bitmap, self.page, 0, 0, width, height, 0, flags)
        finally:
            pdfium.FPDFBitmap_Destroy(bitmap)
        return pixels

    def has_visible_content(self) -> bool:
        """Return True if a small rendering has more than one colour."""
        if not pdfium.FPDFPage_CountObjects(self.page) and not pdfium.FPDFPage_GetAnnotCount(self.page):
            return False
        interior = self.render_pixels(_PREVIEW_PIXELS, _PREVIEW_PIXELS, in_colour=True)[1:-1, 1:-1]
        return bool((interior != interior[0, 0]).any())

    def has_hidden_text(self, includes_covered: bool) -> bool:
        min_area = _MIN_COVERING_AREA * pdfium.FPDF_GetPageWidthF(self.page) * pdfium.FPDF_GetPageHeightF(self.page)
        hidden_count = visible_count = 0
        for page_object, object_type in _iterate_objects(self.page, is_page=True):
            if object_type in _TEXT:
                is_hidden = pdfium.FPDFTextObj_GetTextRenderMode(page_object) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
                hidden_count, visible_count = hidden_count + is_hidden, visible_count + (not is_hidden)
            elif includes_covered and object_type in _IMAGE and visible_count and self._is_cover(page_object, min_area):
                hidden_count, visible_count = hidden_count + visible_count, 0
        return 3 * hidden_count > visible_count

    def _is_cover(self, image: Any, min_area: float) -> bool:
        """Return True if `image` is opaque and larger than `min_area`. A watermark over the text is transparent."""
        left, bottom, right, top = sides = [ctypes.c_float() for _ in range(4)]
        pdfium.FPDFPageObj_GetBounds(image, *sides)
        area = (right.value - left.value) * (top.value - bottom.value)
        if not area > min_area or pdfium.FPDFPageObj_HasTransparency(image):
            return False
        pdfium.FPDFImageObj_GetImageMetadata(image, self.page, metadata := pdfium.FPDF_IMAGEOBJ_METADATA())
        return bool(metadata.colorspace != pdfium.FPDF_COLORSPACE_UNKNOWN)


def _iterate_objects(parent: Any, is_page: bool) -> Iterator[tuple[Any, int]]:
    """Yield each object of a page or form with its type, in paint order."""
    count_objects = pdfium.FPDFPage_CountObjects if is_page else pdfium.FPDFFormObj_CountObjects
    get_object = pdfium.FPDFPage_GetObject if is_page else pdfium.FPDFFormObj_GetObject
    for index in range(count_objects(parent)):
        page_object = get_object(parent, index)
        if (object_type := pdfium.FPDFPageObj_GetType(page_object)) == pdfium.FPDF_PAGEOBJ_FORM:
            yield from _iterate_objects(page_object, is_page=False)
        else:
            yield page_object, object_type
