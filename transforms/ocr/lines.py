"""Detection of text lines in an image, in a few milliseconds and without OCR.

The image is split into narrow vertical strips. Within a strip, a text line is a short run of rows with many sharp
edges, between uniform rows. Photographs have few such runs.
"""

from typing import NamedTuple

import numpy as np

from schemas.geometry import Boxes, Pixels

_STRIP_WIDTH, _WIDE_STRIP_WIDTH = 32, 128
_MIN_CONTRAST = 56
_MIN_LINE_HEIGHT, _MAX_LINE_HEIGHT = 3, 128
_MIN_EDGE_DENSITY = 1 / 16  # Edges per pixel of a line.


class Lines(NamedTuple):
    """`boxes` are line segments, one strip wide, in pixels."""

    boxes: Boxes
    is_sideways: bool

    @property
    def area(self) -> float:
        return sum_areas(self.boxes)

    @property
    def long_line_boxes(self) -> Boxes:
        """The segments that are among three adjacent ones, which is rare for noise in a photograph."""
        left_edges, top, _, bottom = self.boxes[[1, 0, 3, 2]] if self.is_sideways else self.boxes
        strips, middles = (left_edges // _STRIP_WIDTH).astype(int) + 2, ((top + bottom) // 2).astype(int)
        changes = np.zeros((strips.max(initial=0) + 3, int(bottom.max(initial=0)) + 1), np.int8)
        changes[strips, top.astype(int)], changes[strips, bottom.astype(int)] = 1, -1
        is_line = changes.cumsum(axis=1) > 0
        far_left, left, right, far_right = (is_line[strips + step, middles] for step in (-2, -1, 1, 2))
        return self.boxes[:, (far_left & left) | (left & right) | (right & far_right)]

    @property
    def heights(self) -> Boxes:
        widths, heights = self.boxes[2:] - self.boxes[:2]
        return np.asarray(widths if self.is_sideways else heights)


def sum_areas(boxes: Boxes) -> float:
    return float(((boxes[2] - boxes[0]) * (boxes[3] - boxes[1])).sum())


def find_lines(grey: Pixels) -> Lines:
    transposed = np.ascontiguousarray(grey.T)
    # Orientation is tested with wide strips, because in a narrow one each letter of a line resembles a line.
    vertical, horizontal = (_find_horizontal_lines(pixels, _WIDE_STRIP_WIDTH) for pixels in (transposed, grey))
    if sum_areas(vertical) > 1.5 * sum_areas(horizontal):
        return Lines(_find_horizontal_lines(transposed, _STRIP_WIDTH)[[1, 0, 3, 2]], True)
    return Lines(_find_horizontal_lines(grey, _STRIP_WIDTH), False)


def is_blank(grey: Pixels) -> bool:
    """Return True if `grey` is uniform, ignoring isolated pixels and shadows at its edges."""
    height, width = grey.shape
    inner = grey[height // 20 : height - height // 20 : 2, width // 20 : width - width // 20 : 2].astype(np.int16)
    return bool((np.abs(inner - int(np.median(inner))) > _MIN_CONTRAST // 2).mean() < 0.0005)


def _find_horizontal_lines(grey: Pixels, width: int) -> Boxes:
    height, strip_count = grey.shape[0], grey.shape[1] // width
    # With the x offset within the strip as the first axis, each operation below runs on long contiguous rows.
    strip_pixels = np.ascontiguousarray(grey[:, : strip_count * width].reshape(height * strip_count, width).T)
    darkest, lightest = strip_pixels.min(axis=0), strip_pixels.max(axis=0)
    is_dark = strip_pixels < darkest + (lightest - darkest) // 2
    edges = (is_dark[1:] != is_dark[:-1]).sum(axis=0, dtype=np.uint8)
    has_contrast = np.zeros((strip_count, height + 2), np.bool_)
    has_contrast[:, 1:-1] = (lightest - darkest > _MIN_CONTRAST).reshape(height, strip_count).T
    strip, row = (has_contrast[:, 1:] != has_contrast[:, :-1]).nonzero()
    strip, top, bottom = strip[::2], row[::2], row[1::2]
    contrast = (lightest - darkest).reshape(height, strip_count).T
    run_heights = bottom - top

    def average_runs(values: Pixels) -> Boxes:
        sums = np.pad(values.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        return np.asarray((sums[strip, bottom] - sums[strip, top]) / run_heights, np.float32)

    above, below = contrast[strip, np.maximum(top - 2, 0)], contrast[strip, np.minimum(bottom + 1, height - 1)]
    is_text = (run_heights >= _MIN_LINE_HEIGHT) & (run_heights <= _MAX_LINE_HEIGHT)
    is_text &= average_runs(contrast) > 4.0 * np.minimum(above, below)
    is_text &= average_runs(edges.reshape(height, strip_count).T) >= _MIN_EDGE_DENSITY * width
    return np.array([strip * width, top, (strip + 1) * width, bottom], np.float32)[:, is_text]
