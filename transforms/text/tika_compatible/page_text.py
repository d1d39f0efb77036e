"""Compose the text of a page from positioned glyphs, with the offsets and box of each word."""

import itertools
import math
import operator
from collections.abc import Iterable

import numpy as np

from schemas.document import NO_TEXT, PageText
from schemas.extraction import TextRules
from schemas.geometry import CoordinateTransform
from transforms.text.glyphs import BROKEN_WORD, RIGHT_TO_LEFT, Glyphs, classify_codes, compute_offsets, replace_unmapped
from transforms.text.page_text import compose_page_texts
from transforms.text.tika_compatible import rules
from transforms.text.tika_compatible.rules import Line, PositionedGlyph

_PARAGRAPH_SEPARATOR = "\n\n"


def compose_tika_compatible_text(
    positioned: Iterable[PositionedGlyph],
    options: TextRules,
    upright: CoordinateTransform,
    page_transform: CoordinateTransform,
    reverses_ligatures: bool,
) -> PageText:
    positioned = (glyph for glyph in positioned if math.isfinite(glyph.x + glyph.y + glyph.degrees + glyph.width))
    if not options.drawn_spaces:
        positioned = (glyph for glyph in positioned if glyph.text != " ")
    if options.suppress_duplicates:
        positioned = rules.remove_overprint(positioned)
    positioned = rules.normalize_direction(positioned, options.detect_angles)
    if options.sort_by_position:
        positioned = rules.sort_by_position(positioned)
    elif options.detect_angles:
        positioned = sorted(positioned, key=operator.attrgetter("degrees"))
    if not (lines := rules.group_lines(positioned)):
        return NO_TEXT
    paragraphs = [lines] if options.drop_threshold is None else rules.group_paragraphs(lines, options.drop_threshold)
    glyphs = _build_glyphs([_insert_separators(paragraph, options) for paragraph in paragraphs], upright)
    return _join_paragraphs(compose_page_texts(glyphs, page_transform, reverses_ligatures, keeps_order=True))


def _encode_text(text: str) -> np.typing.NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _insert_separators(lines: list[Line], options: TextRules) -> list[PositionedGlyph]:
    """Return the glyphs of the paragraph `lines`, with spaces and line breaks inserted."""
    glyphs: list[PositionedGlyph] = []
    for line, following in itertools.zip_longest(lines, lines[1:]):
        if (classify_codes(_encode_text("".join(glyph.text for glyph in line))) == RIGHT_TO_LEFT).any():
            line = sorted(line, key=operator.attrgetter("x"))  # Gaps are measured in visual order.
        for glyph, starts_word in zip(line, rules.find_word_starts(line, options), strict=True):
            if starts_word:
                glyphs.append(_create_separator(" ", glyphs[-1], glyph))
            glyphs.append(glyph)
        # Sorting interleaves columns, so the next line may not continue a hyphenated word.
        if following and not options.sort_by_position and _has_broken_word(line, following):
            glyphs[-1] = glyphs[-1]._replace(text=chr(BROKEN_WORD))
        else:
            glyphs.append(_create_separator("\n", line[-1], line[-1]))
    return glyphs


def _has_broken_word(line: Line, following: Line) -> bool:
    return len(line) > 1 and line[-1].text in "-\xad" and line[-2].text.isalpha() and following[0].text.isalnum()


def _create_separator(text: str, before: PositionedGlyph, after: PositionedGlyph) -> PositionedGlyph:
    one, other = before.box, after.box
    middle = (one[0] + one[2] + other[0] + other[2]) / 4, (one[1] + one[3] + other[1] + other[3]) / 4
    return PositionedGlyph(text, 0, 0, 0, 0, 0, 0, None, middle * 2)


def _build_glyphs(paragraphs: list[list[PositionedGlyph]], upright: CoordinateTransform) -> Glyphs:
    """Return `Glyphs` in which each of `paragraphs` is treated as a page."""
    positioned = list(itertools.chain.from_iterable(paragraphs))
    lengths = [len(glyph.text) for glyph in positioned]
    codes = _encode_text("".join(glyph.text for glyph in positioned)).copy()
    boxes = upright.transform_boxes(np.array([glyph.box for glyph in positioned], np.float32).repeat(lengths, axis=0).T)
    bounds = compute_offsets(lengths)[compute_offsets(list(map(len, paragraphs)))]
    unknown = np.repeat([not glyph.is_mapped for glyph in positioned], lengths).nonzero()[0]
    unmapped = [replace_unmapped(codes, indices) for indices in np.split(unknown, unknown.searchsorted(bounds[1:-1]))]
    return Glyphs(codes, bounds, lambda indices: boxes.take(indices, axis=1), upright, unmapped)


def _join_paragraphs(paragraphs: list[PageText]) -> PageText:
    if not (paragraphs := [paragraph for paragraph in paragraphs if paragraph.text]):
        return NO_TEXT
    lengths = [len(paragraph.text) for paragraph in paragraphs]
    origins = compute_offsets([length + len(_PARAGRAPH_SEPARATOR) for length in lengths])[:-1]
    shifts = origins.repeat([len(paragraph.starts) for paragraph in paragraphs])
    return PageText(
        _PARAGRAPH_SEPARATOR.join(paragraph.text for paragraph in paragraphs),
        np.concatenate([paragraph.starts for paragraph in paragraphs]) + shifts,
        np.concatenate([paragraph.ends for paragraph in paragraphs]) + shifts,
        np.concatenate([paragraph.boxes for paragraph in paragraphs], axis=1),
        sum(paragraph.unmapped for paragraph in paragraphs),
        2 * sum(len(paragraph.text) for paragraph in paragraphs if paragraph.is_usable) > sum(lengths),
    )
