"""PDFium functions that are called thousands of times a page, bound without ctypes' argument checks.

That makes a call three times as fast. Pass handles through `get_handle`: a bare integer is truncated to 32 bits.
"""

import ctypes
import math
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium
from numpy.typing import NDArray

from schemas.geometry import Boxes, Indices, Matrix

TEXT_OR_FORM = (pdfium.FPDF_PAGEOBJ_TEXT, pdfium.FPDF_PAGEOBJ_FORM)
MIN_TEXT_WIDTH = 0.01  # PDFium omits the text of a narrower object.
MAX_ASPECT_RATIO = 8  # Height over width. No valid glyph box exceeds it.
_BATCH_SIZE = 1024
_SIX_FLOATS = struct.Struct("6f")


class Pointer(ctypes.c_void_p):
    """Unlike `c_void_p` itself, a subclass is not converted to an integer when it is returned."""


def bind_function(function: Any, return_type: Any) -> Callable[..., Any]:
    address = ctypes.cast(function, ctypes.c_void_p).value
    assert address is not None
    bound = ctypes.PYFUNCTYPE(return_type)(address)
    bound.argtypes = None  # type: ignore[assignment]
    return bound


_get_loose_box = bind_function(pdfium.FPDFText_GetLooseCharBox, None)
_get_tight_box = bind_function(pdfium.FPDFText_GetCharBox, None)
_get_unicode = bind_function(pdfium.FPDFText_GetUnicode, ctypes.c_uint)
_has_map_error = bind_function(pdfium.FPDFText_HasUnicodeMapError, ctypes.c_int)
_count_page_objects = bind_function(pdfium.FPDFPage_CountObjects, ctypes.c_int)
_count_form_objects = bind_function(pdfium.FPDFFormObj_CountObjects, ctypes.c_int)
_get_matrix = bind_function(pdfium.FPDFPageObj_GetMatrix, None)
_get_bounds = bind_function(pdfium.FPDFPageObj_GetBounds, ctypes.c_int)
_get_page_object = bind_function(pdfium.FPDFPage_GetObject, Pointer)
_get_form_object = bind_function(pdfium.FPDFFormObj_GetObject, Pointer)
_get_type = bind_function(pdfium.FPDFPageObj_GetType, ctypes.c_int)

_matrix = (ctypes.c_float * 6)()
_sides = [ctypes.byref(_matrix, 4 * side) for side in range(4)]
_rectangles = (ctypes.c_float * (4 * _BATCH_SIZE))()
_rectangle_slots = [ctypes.byref(_rectangles, 16 * slot) for slot in range(_BATCH_SIZE)]
_rectangle_view = np.frombuffer(memoryview(_rectangles), np.float32).reshape(_BATCH_SIZE, 4)


def get_handle(pointer: Any) -> Any:
    return ctypes.byref(pointer.contents)


def get_loose_boxes(text_pages: Iterator[Any], indices: Indices) -> Boxes:
    """Return the font-height boxes of the characters at `indices`. `text_pages` yields the page of each."""
    boxes = np.empty((4, len(indices)), np.float32)
    for start in range(0, len(indices), _BATCH_SIZE):
        batch = indices[start : start + _BATCH_SIZE].tolist()
        deque(map(_get_loose_box, islice(text_pages, len(batch)), batch, _rectangle_slots, strict=False), 0)
        boxes[:, start : start + _BATCH_SIZE] = _rectangle_view[: len(batch)].T
    return boxes


def get_tight_boxes(text_pages: Iterator[Any], indices: Indices) -> Boxes:
    sides = (ctypes.c_double * 4)()
    left, top, right, bottom = (ctypes.byref(sides, 8 * side) for side in range(4))
    boxes = []
    for text_page, index in zip(text_pages, indices.tolist(), strict=True):
        _get_tight_box(text_page, index, left, right, bottom, top)
        boxes.append(sides[:])
    return np.array(boxes, np.float32).reshape(-1, 4).T


def get_code_points(text_page: Any, count: int) -> Iterable[int]:
    return map(_get_unicode, repeat(text_page), range(count))


def find_map_errors(text_pages: Iterator[Any], indices: Indices) -> NDArray[np.bool_]:
    results = map(_has_map_error, text_pages, indices.tolist(), strict=False)
    return np.equal(np.fromiter(results, np.int8, len(indices)), 1)


def iterate_objects(parent: Any, is_page: bool, kinds: tuple[int, ...], step: int = 1) -> Iterator[tuple[Any, int]]:
    """Yield the objects of `kinds` in the page or form `parent`, with their kinds. A `step` of -1 reverses them."""
    count = (_count_page_objects if is_page else _count_form_objects)(parent)
    for page_object in map(_get_page_object if is_page else _get_form_object, repeat(parent), range(count)[::step]):
        if (kind := _get_type(page_object)) in kinds:
            yield page_object, kind


def get_object_matrix(page_object: Any) -> Matrix:
    _get_matrix(page_object, _matrix)
    return _SIX_FLOATS.unpack(_matrix)


def get_object_width(page_object: Any) -> float:
    """Return the width of `page_object`, or infinity if it has no bounds."""
    return float(_matrix[2] - _matrix[0]) if _get_bounds(page_object, *_sides) else math.inf
