"""The engine-independent representation of glyphs."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.geometry import Boxes, CoordinateTransform, Indices

Codes = NDArray[np.uint32]

BROKEN_WORD = 0xFFFE  # Replaces a line-final hyphen and the line break after it.
REPLACEMENT = 0xFFFD
# The spacing accents that TeX paints over letters, mapped to their combining marks.
ACCENTS = dict(
    zip(
        "`\xb4\u02c6\u02dc\xaf\u02d8\u02d9\xa8\u02da\u02dd\u02c7\xb8\u02db",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)

# Character classes for word splitting. The first three also denote the separator after a word.
JOIN, NEWLINE, SPACE, LETTER, MARK, RIGHT_TO_LEFT, INVALID = range(7)
_KINDS = np.full(0x10001, LETTER, np.uint8)
_KINDS[[*range(0x20), *range(0x7F, 0xA0), *range(0xD800, 0xE000), 0xFFFF]] = INVALID
_KINDS[[*range(0x590, 0x900), *range(0xFB1D, 0xFE00), *range(0xFE70, 0xFEFD)]] = RIGHT_TO_LEFT
_KINDS[[9, 0x20, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000]] = SPACE
_KINDS[[10, 13, 0x2028, 0x2029]] = NEWLINE
_KINDS[[*map(ord, ACCENTS), 0xE31, *range(0xE34, 0xE3B), *range(0xE47, 0xE4F)]] = MARK  # The rest are Thai.
_KINDS[BROKEN_WORD] = JOIN


def classify_codes(codes: Codes) -> NDArray[np.uint8]:
    return _KINDS.take(codes, mode="clip")


def replace_unmapped(codes: Codes, indices: Indices) -> Codes:
    """Replace the raw codes at `indices` unless they are printable ASCII, which is often correct. Return them."""
    indices = indices[codes[indices] != ord(" ")]
    codes[indices[(codes[indices] < ord(" ")) | (codes[indices] > ord("~"))]] = REPLACEMENT
    return np.asarray(codes[indices])


def concatenate_ranges(starts: Indices, lengths: Indices) -> Indices:
    """Return the concatenation of `range(start, start + length)` for all `starts` and `lengths`."""
    ends = lengths.cumsum()
    indices: Indices = (starts - ends + lengths).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def compute_offsets(lengths: Sequence[int]) -> Indices:
    """Return the start offset of each of the consecutive `lengths`, followed by their sum."""
    return np.array([0, *itertools.accumulate(lengths)], np.intp)


class Glyphs(NamedTuple):
    """The glyphs of a batch of pages. numpy's overhead per call outweighs its work per page.

    `codes` are code points in paint order, including spaces and line breaks. Each page ends with a line break.
    `measure_boxes` takes indices in page order and returns boxes under `upright`, the transform in which the text runs
    left to right. `unmapped` has each page's substitutes for unmapped glyphs. `numbers`, if requested, has PDFium's
    index of each glyph within its page.
    """

    codes: Codes
    page_bounds: Indices
    measure_boxes: Callable[[Indices], Boxes]
    upright: CoordinateTransform
    unmapped: list[Codes]
    numbers: Indices | None = None

    def apply_order(self, order: Indices, codes: Codes) -> Glyphs:
        """Return the glyphs in `order`, which may omit glyphs and move them within their page, with new `codes`."""
        measure_boxes, bounds = self.measure_boxes, order.searchsorted(self.page_bounds)
        numbers = None if self.numbers is None else self.numbers[order]
        return Glyphs(codes, bounds, lambda rows: measure_boxes(order[rows]), self.upright, self.unmapped, numbers)
