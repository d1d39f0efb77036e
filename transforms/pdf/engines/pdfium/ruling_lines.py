"""Find the axis-aligned lines of a page: strokes, thin filled rectangles and the edges of stroked rectangles."""

import ctypes
import struct
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from schemas import limits
from schemas.geometry import IDENTITY, Box, Boxes, Matrix, multiply_matrices
from transforms.pdf.engines.pdfium.bindings import Pointer, bind_function, get_object_matrix, iterate_objects

_MAX_THICKNESS = 3.5
_MAX_SKEW = 0.6
_MIN_FILLED_SEGMENTS = 8  # Two rectangles.
_FOUR_FLOATS = struct.Struct("4f")
_PATH, _FORM = pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_FORM

_get_bounds = bind_function(pdfium.FPDFPageObj_GetBounds, None)
_get_draw_mode = bind_function(pdfium.FPDFPath_GetDrawMode, None)
_count_segments = bind_function(pdfium.FPDFPath_CountSegments, ctypes.c_int)
_get_segment = bind_function(pdfium.FPDFPath_GetPathSegment, Pointer)
_get_segment_kind = bind_function(pdfium.FPDFPathSegment_GetType, ctypes.c_int)
_get_point = bind_function(pdfium.FPDFPathSegment_GetPoint, None)

_floats, _numbers = (ctypes.c_float * 4)(), (ctypes.c_int * 4)()
_float_slots, _number_slots = ([ctypes.byref(buffer, 4 * slot) for slot in range(4)] for buffer in (_floats, _numbers))


def find_ruling_lines(page: Any) -> Boxes | None:
    """Return the lines' boxes in user space, or None for fewer than two or past the step limit, as in a map."""
    finder = _LineFinder()
    finder.search_objects(page, None)
    if len(finder.lines) < 2 or finder.remaining_steps < 0:
        return None
    return np.array(finder.lines, np.float32).T


class _LineFinder:
    def __init__(self) -> None:
        self.lines: list[Box] = []
        self.remaining_steps = limits.RULING_STEPS

    def search_objects(self, parent: Any, parent_matrix: Matrix | None) -> None:
        """`parent_matrix` is None for a page."""
        for page_object, kind in iterate_objects(parent, parent_matrix is None, (_PATH, _FORM)):
            self.remaining_steps -= 1
            if self.remaining_steps < 0:
                return
            if kind == _FORM:
                matrix = multiply_matrices(get_object_matrix(page_object), parent_matrix or IDENTITY)
                self.search_objects(page_object, matrix)
                continue
            _get_bounds(page_object, *_float_slots)
            left, bottom, right, top = _FOUR_FLOATS.unpack(_floats)
            if parent_matrix:
                x0, y0 = _transform_point(left, bottom, parent_matrix)
                x1, y1 = _transform_point(right, top, parent_matrix)
                (left, right), (bottom, top) = sorted((x0, x1)), sorted((y0, y1))
            if right - left < _MAX_THICKNESS or top - bottom < _MAX_THICKNESS:
                if right - left > _MAX_THICKNESS or top - bottom > _MAX_THICKNESS:
                    self.lines.append((left, top, right, bottom))
            elif right - left + top - bottom > 6 * _MAX_THICKNESS:
                self._add_edges(page_object, parent_matrix)

    def _add_edges(self, path: Any, parent_matrix: Matrix | None) -> None:
        """Add the edges of `path`. Skip a filled rectangle, which shades a line of text as often as a table cell."""
        _get_draw_mode(path, *_number_slots[:2])
        is_stroked, count = _numbers[1], _count_segments(path)
        if not is_stroked and count < _MIN_FILLED_SEGMENTS:
            return
        matrix = multiply_matrices(get_object_matrix(path), parent_matrix) if parent_matrix else get_object_matrix(path)
        edges: list[Box] = []
        previous, skipped_count = (0.0, 0.0), 0
        for segment in map(_get_segment, repeat(path), range(min(count, max(self.remaining_steps, 0)))):
            self.remaining_steps -= 1
            _get_point(segment, *_float_slots[:2])
            (x, y), kind = _transform_point(_floats[0], _floats[1], matrix), _get_segment_kind(segment)
            dx, dy = abs(x - previous[0]), abs(y - previous[1])
            if kind == pdfium.FPDF_SEGMENT_LINETO and (dx < _MAX_SKEW or dy < _MAX_SKEW) and dx + dy > _MAX_THICKNESS:
                edges.append((min(x, previous[0]), max(y, previous[1]), max(x, previous[0]), min(y, previous[1])))
            elif (skipped_count := skipped_count + 1) > 3 * len(edges) + 4:
                return  # A curve or a glyph outline, not a rounded rectangle.
            previous = x, y
        self.lines += edges


def _transform_point(x: float, y: float, matrix: Matrix) -> tuple[float, float]:
    a, b, c, d, e, f = matrix
    return a * x + c * y + e, b * x + d * y + f
