"""Page coordinates: every box is in points from the top left of the page as a viewer shows it."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from schemas import limits

# Four rows, one column for each box: left, top, right, bottom in PDF user space, or else x0, top, x1, bottom.
Boxes = NDArray[np.float32]
Box = tuple[float, float, float, float]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]  # Rows of grey levels, or of red, green and blue.
Matrix = tuple[float, float, float, float, float, float]

IDENTITY: Matrix = (1, 0, 0, 1, 0, 0)
# For each number of clockwise quarter turns: the user-space side that gives each output side, and its sign.
_SIDES = np.array([[0, 1, 2, 3], [3, 0, 1, 2], [2, 3, 0, 1], [1, 2, 3, 0]])
_SIGNS = np.array([[1, -1, 1, -1], [1, 1, 1, 1], [-1, 1, -1, 1], [-1, -1, -1, -1]], np.float32)[..., None]


def multiply_matrices(first: Matrix, second: Matrix) -> Matrix:
    a, b, c, d, e, f = first
    g, h, i, j, k, m = second
    return a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, e * g + f * i + k, e * h + f * j + m


def compute_bounds(matrix: Matrix) -> tuple[float, float, float, float]:
    """Return the left, top, right and bottom of the unit square under `matrix`."""
    a, b, c, d, e, f = matrix
    if b == c == 0 < a and d > 0:
        return e, f + d, e + a, f
    return e + min(a, 0) + min(c, 0), f + max(b, 0) + max(d, 0), e + max(a, 0) + max(c, 0), f + min(b, 0) + min(d, 0)


class CoordinateTransform:
    """Maps PDF user space to page coordinates.

    `visible` is the CropBox within the MediaBox, `turns` is /Rotate in quarter turns, `unit` is /UserUnit.
    """

    def __init__(self, visible: tuple[float, float, float, float], turns: int, unit: float) -> None:
        left, top, right, bottom = self.visible = visible
        self.turns, self.unit = turns % 4, unit
        size = (right - left) * unit, (top - bottom) * unit
        self.width, self.height = size[::-1] if self.turns % 2 else size
        x, y = ((left, top), (bottom, left), (right, bottom), (top, right))[self.turns]
        self._origin = np.array([[x], [y], [x], [y]], np.float32)
        self._scale = _SIGNS[self.turns] * np.float32(unit)

    def replace_rotation(self, turns: int) -> CoordinateTransform:
        return self if turns % 4 == self.turns else get_transform(self.visible, turns, self.unit)

    def rotate_to_text(self, angles: Iterable[float]) -> CoordinateTransform:
        """Return the transform in which most glyphs with these `angles`, in radians, read left to right."""
        counts = Counter(round(angle / (math.pi / 2)) for angle in angles if math.isfinite(angle))
        return self.replace_rotation(max(counts, key=counts.__getitem__, default=0))

    def transform_boxes(self, boxes: Boxes) -> Boxes:
        transformed: Boxes = boxes.take(_SIDES[self.turns], axis=0)
        transformed -= self._origin
        transformed *= self._scale
        return transformed

    def convert_boxes(self, other: CoordinateTransform, boxes: Boxes) -> Boxes:
        if other is self:
            return boxes
        return other.transform_boxes((boxes / self._scale + self._origin)[np.argsort(_SIDES[self.turns])])

    def get_visibility_mask(self, boxes: Boxes) -> NDArray[np.bool_]:
        """Return True for each box that intersects the page, and False for a box with a NaN coordinate."""
        return np.asarray((boxes[2] >= 0) & (boxes[3] >= 0) & (boxes[0] <= self.width) & (boxes[1] <= self.height))

    def clip_boxes(self, boxes: Boxes) -> Boxes:
        return np.clip(boxes, 0, np.array([[self.width], [self.height]] * 2, np.float32))

    def contains_boxes(self, boxes: Boxes) -> bool:
        right, bottom = boxes[2:].max(axis=1).tolist()
        return bool(boxes.min() >= 0 and right <= self.width and bottom <= self.height)


# Pages with the same geometry share one instance, so an identity check shows that they can be batched.
get_transform = functools.lru_cache(maxsize=256)(CoordinateTransform)


def build_transform(
    media_box: Sequence[float], crop_box: Sequence[float], rotation: int, user_unit: float
) -> CoordinateTransform:
    """Return the transform for the entries of a page dictionary. A `crop_box` outside `media_box` is ignored."""
    (left, right), (bottom, top) = (
        (max(min(media), min(crop)), min(max(media), max(crop)))
        for media, crop in ((media_box[axis::2], crop_box[axis::2]) for axis in (0, 1))
    )
    if left >= right or bottom >= top:
        (left, right), (bottom, top) = sorted(media_box[::2]), sorted(media_box[1::2])
    return CoordinateTransform((left, top, right, bottom), rotation // 90, user_unit)


def limit_scale(width: float, height: float, scale: float) -> float:
    """Reduce `scale`, in pixels per point, until a page of this size is within the limits for rendering."""
    by_area = math.sqrt(limits.RENDER_PIXELS / max(width * height, 1))
    return min(scale, by_area, limits.RENDER_SIDE / max(width, height, 1))


def fit_render_size(width: float, height: float, ppi: float) -> tuple[int, int, float]:
    """Return the width and height in pixels, and the resolution, with which a page is rendered."""
    scale = limit_scale(width, height, ppi / 72)
    return max(round(width * scale), 1), max(round(height * scale), 1), 72 * scale
