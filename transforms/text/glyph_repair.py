"""Attach marks to their base letters, and join words that marks, bitmap fonts or ligature padding have split."""

import unicodedata
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from schemas.geometry import Boxes, Indices
from transforms.text.glyphs import ACCENTS, LETTER, MARK, NEWLINE, SPACE, Glyphs

_DOTLESS = {"\u0131": "i", "\u0237": "j"}
_MAX_MARK_DISTANCE = 128  # In glyphs: the length of a long line.
_ADJACENCY_TOLERANCE = 0.1  # Fraction of a letter's height.
_ENDS_LIGATURE = np.zeros(128, np.bool_)
_ENDS_LIGATURE[[*b"fil"]] = True
_PADDING_TOLERANCE = 0.05  # Fraction of the ligature's height.


def attach_marks(
    glyphs: Glyphs, kinds: NDArray[np.uint8], is_repairable: NDArray[np.bool_], has_bitmap_fonts: NDArray[np.bool_]
) -> tuple[Glyphs, NDArray[np.uint8]]:
    """Move each mark after its base letter. PDFium sorts text objects by position, which displaces separate marks.

    `is_repairable` and `has_bitmap_fonts` have one entry for each page. Only the glyphs near a mark are measured.
    """
    bounds = glyphs.page_bounds
    marks = (kinds == MARK).nonzero()[0]
    pages = bounds.searchsorted(marks, "right") - 1
    marks, pages = marks[is_repairable[pages]], pages[is_repairable[pages]]
    firsts = np.maximum(marks - _MAX_MARK_DISTANCE, bounds[pages])
    stops = np.minimum(marks + _MAX_MARK_DISTANCE, bounds[pages + 1] - 1)
    is_near = (has_bitmap_fonts & is_repairable).repeat(np.diff(bounds))
    for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
        is_near[first:stop] = True
    is_near[bounds[1:] - 1] = False
    if not len(near := is_near.nonzero()[0]):
        return glyphs, kinds
    codes, near_kinds, boxes = glyphs.codes[near], kinds[near], glyphs.measure_boxes(near)
    sort_keys, is_unmerged = np.arange(len(near), dtype=float), np.ones(len(near), np.bool_)
    is_suspect_gap = near_kinds == NEWLINE
    marks, firsts, stops = (near.searchsorted(indices) for indices in (marks, firsts, stops))
    for mark, base in _find_base_letters(near_kinds, boxes, marks, firsts, stops):
        if accent := ACCENTS.get(chr(codes[mark])):
            letter = chr(codes[base])
            composed = unicodedata.normalize("NFC", _DOTLESS.get(letter, letter) + accent)
            if len(composed) > 1:
                continue
            codes[base], is_unmerged[mark] = ord(composed), False
        sort_keys[mark] = base + (0.6 if 0xE48 <= codes[mark] <= 0xE4C else 0.5)  # A Thai tone follows its vowel.
        for neighbour in range(max(mark - 1, 0), min(mark + 2, len(near))):
            is_suspect_gap[neighbour] |= abs(near[neighbour] - near[mark]) <= 1
    near_order = np.argsort(sort_keys, kind="stable")
    is_retained = is_unmerged[near_order]
    retained = near_order[is_retained]
    run_ids = (near - np.arange(len(near)))[is_retained]
    is_false_gap = _find_false_gaps(run_ids, near_kinds[retained], is_suspect_gap[retained], boxes[:, retained])
    is_retained[is_retained.copy()] = ~is_false_gap
    glyphs.codes[near] = codes
    order = np.arange(len(kinds))
    order[near] = near[near_order]
    order = np.delete(order, near[~is_retained])
    return glyphs.apply_order(order, glyphs.codes[order]), kinds[order]


def _find_base_letters(
    kinds: NDArray[np.uint8], boxes: Boxes, marks: Indices, firsts: Indices, stops: Indices
) -> Iterator[tuple[int, int]]:
    """Yield (mark, base letter) for each of `marks` that overlaps a letter between its `firsts` and `stops` entries."""
    x0, top, x1, bottom = boxes
    left = np.where(kinds == LETTER, x0, np.inf)
    middles = (boxes[:2, marks] + boxes[2:, marks]) / 2
    for mark, first, stop, x, y in zip(marks.tolist(), firsts.tolist(), stops.tolist(), *middles.tolist(), strict=True):
        in_line = ((left[first:stop] < x) & (x1[first:stop] > x)).nonzero()[0].tolist() if x1[mark] > x0[mark] else ()
        if candidates := [first + offset for offset in in_line if top[first + offset] < y < bottom[first + offset]]:
            yield mark, min(candidates, key=lambda letter: abs(letter - mark))


def _find_false_gaps(
    run_ids: Indices, kinds: NDArray[np.uint8], is_suspect_gap: NDArray[np.bool_], boxes: Boxes
) -> NDArray[np.bool_]:
    """Return a mask of the suspect spaces and line breaks that separate two adjacent letters of one run."""
    letters = (kinds == LETTER).nonzero()[0]
    before, after = boxes[:, letters[:-1]], boxes[:, letters[1:]]
    tolerance = _ADJACENCY_TOLERANCE * np.maximum(before[3] - before[1], after[3] - after[1])
    is_adjacent = (np.abs(after[0] - before[2]) < tolerance) & (np.abs(after[3] - before[3]) < tolerance)
    is_adjacent &= np.diff(run_ids[letters]) == 0
    between = np.concatenate(([False], is_adjacent, [False]))[(kinds == LETTER).cumsum()]
    return np.asarray(between & is_suspect_gap & ((kinds == SPACE) | (kinds == NEWLINE)))


def remove_ligature_padding(glyphs: Glyphs, kinds: NDArray[np.uint8]) -> tuple[Glyphs, NDArray[np.uint8]]:
    """Repair words such as "fi rst". InDesign paints a space over a ligature to pad it to its character count."""
    codes = glyphs.codes
    starts = (codes[:-3] == ord("f")).nonzero()[0]
    starts = starts[codes[starts + 2] == ord(" ")]
    starts = starts[_ENDS_LIGATURE.take(codes[starts + 1], mode="clip") & (kinds[starts + 3] == LETTER)]
    if not len(starts):
        return glyphs, kinds
    first, last, space, following = (glyphs.measure_boxes(starts + step) for step in range(4))
    tolerance = _PADDING_TOLERANCE * (last[3] - last[1])
    # A space that PDFium generates for a gap has no width, and may also lie within the ligature.
    is_covered = (space[0] < last[2] - 2 * tolerance) & (space[2] < last[2] + tolerance)
    is_covered &= space[2] - space[0] > tolerance
    padding = starts[is_covered & (first[0] == last[0]) & (np.abs(following[0] - last[2]) < tolerance)] + 2
    if not len(padding):
        return glyphs, kinds
    retained = np.delete(np.arange(len(codes)), padding)
    return glyphs.apply_order(retained, codes[retained]), kinds[retained]
