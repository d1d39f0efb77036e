"""Derive lines, spaces and paragraphs from glyph positions, by the rules that Tika's settings configure."""

import functools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from schemas.extraction import TextRules
from transforms.text.glyphs import ACCENTS

_CHAR_TOLERANCE = 0.3
_SPACE_TOLERANCE = 0.5
_BASELINE_TOLERANCE = 0.1  # Points.
_MAX_SKEW = 5  # Degrees from a right angle that are ignored, as in the text layer of a scan.
_MIN_INDENT = 2  # Spaces.


class PositionedGlyph(NamedTuple):
    """A glyph in user space. After `normalize_direction`, `x` runs along its baseline and `y` downward.

    `height` approximates the cap height. `font` identifies the font and its size.
    """

    text: str
    x: float
    y: float
    degrees: float
    width: float
    height: float
    space_width: float
    font: object
    box: tuple[float, ...]
    is_mapped: bool = True


Line = list[PositionedGlyph]


def remove_overprint(glyphs: Iterable[PositionedGlyph]) -> Iterator[PositionedGlyph]:
    """Omit each glyph that was already painted within a third of its width."""
    seen: dict[tuple[str, int, int, int], list[PositionedGlyph]] = defaultdict(list)
    for glyph in glyphs:
        tolerance = glyph.width / len(glyph.text) / 3
        scale = math.frexp(tolerance)[1]
        column, row = (math.floor(math.ldexp(value, -scale)) for value in (glyph.x, glyph.y))
        near = (seen.get((glyph.text, scale, column + dx, row + dy), ()) for dx in (-1, 0, 1) for dy in (-1, 0, 1))
        if not any(abs(other.x - glyph.x) < tolerance > abs(other.y - glyph.y) for cell in near for other in cell):
            if tolerance:
                seen[glyph.text, scale, column, row].append(glyph)
            yield glyph


def normalize_direction(glyphs: Iterable[PositionedGlyph], detects_angles: bool) -> Iterator[PositionedGlyph]:
    """Round each glyph's direction to whole degrees, and rotate its coordinates into that direction."""
    for text, x, y, degrees, *rest in glyphs:
        rounded, cos, sin = _round_direction(degrees, detects_angles)
        yield PositionedGlyph._make((text, x * cos + y * sin, x * sin - y * cos, rounded, *rest))


@functools.lru_cache(maxsize=256)
def _round_direction(degrees: float, detects_angles: bool) -> tuple[int, float, float]:
    right_angle = 90 * round(degrees / 90)
    rounded = right_angle if abs(degrees - right_angle) <= _MAX_SKEW and not detects_angles else round(degrees)
    return rounded % 360, math.cos(math.radians(rounded)), math.sin(math.radians(rounded))


def _is_same_line(y: float, height: float, other_y: float, other_height: float) -> bool:
    return -max(other_height, _BASELINE_TOLERANCE) <= y - other_y <= max(height, _BASELINE_TOLERANCE)


def _compare_positions(one: PositionedGlyph, other: PositionedGlyph) -> float:
    if one.degrees != other.degrees:
        return one.degrees - other.degrees
    return one.x - other.x if _is_same_line(one.y, one.height, other.y, other.height) else one.y - other.y


def sort_by_position(glyphs: Iterable[PositionedGlyph]) -> Iterator[PositionedGlyph]:
    """Sort by direction, then top to bottom, then left to right. Omit a space that lies inside a letter."""
    last = None
    for glyph in sorted(glyphs, key=functools.cmp_to_key(_compare_positions)):  # type: ignore[arg-type]
        is_inside = last and glyph.text == " " and last.x <= glyph.x and glyph.x + glyph.width <= last.x + last.width
        if not is_inside:
            yield (last := glyph)


def group_lines(glyphs: Iterable[PositionedGlyph]) -> list[Line]:
    lines: list[Line] = []
    last, baseline, height = None, 0.0, 0.0
    for glyph in glyphs:
        if last is None or glyph.degrees != last.degrees or not _is_same_line(glyph.y, glyph.height, baseline, height):
            lines.append([])
            baseline, height = glyph.y, glyph.height
        elif abs(glyph.x - last.x) > (1 + _SPACE_TOLERANCE) * glyph.space_width:
            baseline, height = glyph.y, glyph.height  # A drop cap must not absorb the next line.
        else:
            baseline, height = max(baseline, glyph.y), max(height, glyph.height)
        lines[-1].append(last := glyph)
    return lines


@functools.lru_cache(maxsize=4096)
def _is_mark(text: str) -> bool:
    return text in ACCENTS or unicodedata.category(text[0]) == "Mn"


def find_word_starts(line: Line, rules: TextRules) -> Iterator[bool]:
    """Yield, for each glyph of `line`, whether a gap separates it from the previous one."""
    char_tolerance = _CHAR_TOLERANCE if rules.average_char_tolerance is None else rules.average_char_tolerance
    space_tolerance = _SPACE_TOLERANCE if rules.spacing_tolerance is None else rules.spacing_tolerance
    last, end, average = line[0], line[0].x + line[0].width, line[0].width
    yield False
    for glyph in line[1:]:
        if glyph.x < end and _is_mark(glyph.text):
            end = max(end, glyph.x + glyph.width)
            yield False
            continue
        average = (average + glyph.width) / 2 if glyph.font == last.font else glyph.width
        limit = min(average * char_tolerance, (glyph.space_width + last.space_width) / 2 * space_tolerance)
        # Tika appends a glyph that is painted further back, but the word would then have no valid box.
        yield (rules.auto_space and glyph.x > end + limit) or glyph.x + glyph.width < last.x - glyph.space_width
        last, end = glyph, glyph.x + glyph.width


def group_paragraphs(lines: list[Line], drop_threshold: float) -> list[list[Line]]:
    """Start a paragraph after a vertical gap of `drop_threshold` line heights, or where the indent changes."""
    paragraphs: list[list[Line]] = []
    for before, line in zip([None, *lines], lines, strict=False):
        first = line[0]
        if before is None or first.degrees != before[0].degrees:
            starts_paragraph = True
        else:
            shift = first.x - before[0].x
            is_shifted = len(paragraphs[-1]) > 1 and not -first.space_width <= shift <= _MIN_INDENT * first.space_width
            line_height = max(glyph.height for glyph in before)
            starts_paragraph = is_shifted or abs(first.y - before[-1].y) > drop_threshold * line_height
        if starts_paragraph:
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs
