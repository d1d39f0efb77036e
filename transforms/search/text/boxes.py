"""Convert offsets in a page's text to boxes on the page."""

import itertools
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self
from unicodedata import category, east_asian_width

from schemas.search import Box, Match, Span
from transforms.search.text.folding import UNSPACED

WORD = struct.Struct("2i4f")  # start, end, x0, top, x1, bottom
SIDES = ("x0", "top", "x1", "bottom")
_FIELDS = ("start", "end", *SIDES)
_MIN_LINE_STEP = 4  # Points.
_MAX_WORD_GAP = 4  # In line heights. A wider gap separates columns.


class Words:
    """A page's words, packed as `WORD`. A word is unpacked only when a match overlaps it."""

    def __init__(self, packed: bytes | memoryview) -> None:
        self._packed = memoryview(packed)
        self._is_reversed_by_axis: dict[int, bool] = {}
        numbers = self._packed.cast("i")
        self._starts, self._ends = numbers[0 :: len(_FIELDS)], numbers[1 :: len(_FIELDS)]

    @classmethod
    def of(cls, words: Iterable[Mapping[str, Any]]) -> Self:
        """Pack the `words` column of a row of `pages`."""
        return cls(b"".join(WORD.pack(*(word[field] for field in _FIELDS)) for word in words))

    def matches(self, text: str, spans: Iterable[Span]) -> list[Match]:
        return [Match(start, end, self.boxes(text, start, end)) for start, end in spans]

    def joins(self) -> list[int]:
        """Return the offsets at which two words are adjacent in the text, like the halves of a dehyphenated word."""
        return [end for end, start in zip(self._ends, self._starts[1:], strict=False) if end == start]

    def boxes(self, text: str, start: int, end: int) -> list[Box]:
        """Return one box per line of `text[start:end]`, extended to word boundaries in scripts that use spaces."""
        lines: list[Box] = []
        for box, begins_line in self._iter_word_boxes(text, start, end):
            if lines and not begins_line and _is_on_line(lines[-1], box):
                x0, top, x1, bottom = lines.pop()
                box = min(x0, box[0]), min(top, box[1]), max(x1, box[2]), max(bottom, box[3])
            lines.append(box)
        return [(round(x0, 2), round(top, 2), round(x1, 2), round(bottom, 2)) for x0, top, x1, bottom in lines]

    def _iter_word_boxes(self, text: str, start: int, end: int) -> Iterator[tuple[Box, bool]]:
        previous_end = None
        for index in range(bisect_right(self._ends, start), bisect_left(self._starts, end)):
            word_start, word_end, x0, top, x1, bottom = WORD.unpack_from(self._packed, index * WORD.size)
            # The halves of a dehyphenated word have no separator, but are on different lines.
            is_joined = previous_end == word_start and text[word_start - 1 : word_start + 1].isalpha()
            is_dehyphenated = is_joined and not UNSPACED.match(text, word_start)
            box = x0, top, x1, bottom
            if (start > word_start or end < word_end) and UNSPACED.search(word := text[word_start:word_end]):
                box = self._slice_box(box, word, max(start - word_start, 0), end - word_start)
            yield box, is_dehyphenated or (previous_end is not None and "\n" in text[previous_end:word_start])
            previous_end = word_end

    def _slice_box(self, box: Box, word: str, start: int, end: int) -> Box:
        """Estimate the box of `word[start:end]` from character widths. In an unspaced script a word may be a line."""
        widths = [0 if category(letter) == "Mn" else 1 + (east_asian_width(letter) in "WFA") for letter in word]
        ratios = [sum(widths[:offset]) / max(sum(widths), 1) for offset in (start, end)]
        axis = int(box[3] - box[1] > box[2] - box[0])
        if self._is_reversed(axis):
            ratios = [1 - ratio for ratio in reversed(ratios)]
        low, high = (box[axis] + ratio * (box[axis + 2] - box[axis]) for ratio in ratios)
        return (box[0], low, box[2], high) if axis else (low, box[1], high, box[3])

    def _is_reversed(self, axis: int) -> bool:
        """Return True if lines advance upwards (page rotated by 180°) or, for `axis` 1, rightwards (by 270°)."""
        if axis not in self._is_reversed_by_axis:
            sides = self._packed.cast("f")[3 - axis :: len(_FIELDS)].tolist()
            steps = sum(1 if b > a else -1 for a, b in itertools.pairwise(sides) if abs(b - a) > _MIN_LINE_STEP)
            self._is_reversed_by_axis[axis] = steps > 0 if axis else steps < 0
        return self._is_reversed_by_axis[axis]


def _is_on_line(line: Box, word: Box) -> bool:
    """Return True if `word` continues `line` horizontally or, for rotated or vertical text, vertically."""
    for axis, cross_axis in ((0, 1), (1, 0)):
        overlap = min(line[cross_axis + 2], word[cross_axis + 2]) - max(line[cross_axis], word[cross_axis])
        sizes = line[cross_axis + 2] - line[cross_axis], word[cross_axis + 2] - word[cross_axis]
        gap = max(line[axis], word[axis]) - min(line[axis + 2], word[axis + 2])
        if overlap >= min(sizes) / 2 and gap <= _MAX_WORD_GAP * max(sizes):
            return True
    return False
