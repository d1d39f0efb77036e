"""Split glyphs into words with boxes. For a typical word, only the first and last glyph are measured."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.geometry import Boxes, Indices
from transforms.text.glyphs import JOIN, LETTER, NEWLINE, RIGHT_TO_LEFT, SPACE, Glyphs, concatenate_ranges

_MAX_SCRIPT_GLYPHS = 4


class Words(NamedTuple):
    """`starts` and `ends` index the glyphs. `gaps` has the separator after each word: JOIN, NEWLINE or SPACE."""

    starts: Indices
    ends: Indices
    gaps: NDArray[np.uint8]
    boxes: Boxes
    pages: Indices

    def select_words(self, order: Indices) -> Words:
        """Return the words at the indices `order`. A word whose successor changes ends its line."""
        gaps = self.gaps[order]
        gaps[:-1][order[1:] != order[:-1] + 1] = NEWLINE
        gaps[-1:] = NEWLINE
        return Words(self.starts[order], self.ends[order], gaps, self.boxes.take(order, axis=1), self.pages[order])


def enclose_boxes(boxes: Boxes, firsts: Indices) -> Boxes:
    """Return the bounding box of each run of `boxes`. `firsts` has the start index of each run."""
    return np.concatenate((np.minimum.reduceat(boxes[:2], firsts, 1), np.maximum.reduceat(boxes[2:], firsts, 1)))


def find_run_starts(ends_run: NDArray[np.bool_]) -> Indices:
    """Return the start index of each run. `ends_run` says, for each item but the last, whether it ends a run."""
    return np.concatenate(([True], ends_run)).nonzero()[0]


def split_words(glyphs: Glyphs, kinds: NDArray[np.uint8], has_right_to_left: bool) -> Words:
    in_word = np.zeros(len(kinds) + 1, np.bool_)
    np.greater_equal(kinds, LETTER, out=in_word[1:])
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    starts, ends = edges[::2], edges[1::2]
    if not len(edges):
        return Words(starts, ends, kinds[:0], np.empty((4, 0), np.float32), starts)
    gaps = np.minimum.reduceat(kinds, edges)[1::2]
    outermost = edges.copy()
    outermost[1::2] -= kinds[ends] != JOIN
    measured = glyphs.measure_boxes(outermost)
    first, last = measured[:, ::2].copy(), measured[:, 1::2].copy()
    boxes = np.minimum(first, last)
    np.maximum(first[2:], last[2:], out=boxes[2:])
    pages = np.arange(len(glyphs.unmapped)).repeat(np.diff(starts.searchsorted(glyphs.page_bounds)))
    words = Words(starts.copy(), ends.copy(), gaps, boxes, pages)

    is_uneven = np.maximum(first[1], last[1]) > np.minimum(first[3], last[3])
    if has_right_to_left:
        is_mixed = np.maximum.reduceat(kinds, starts) == RIGHT_TO_LEFT
        words = _measure_all_glyphs(glyphs, words, is_mixed | is_uneven, can_split=~is_mixed)
    elif is_uneven.any():
        words = _measure_all_glyphs(glyphs, words, is_uneven, can_split=is_uneven)
    for word in (words.gaps == JOIN).nonzero()[0].tolist():
        _resolve_hyphen(glyphs, words, word)
    _join_scripts(words)
    return words


def _measure_all_glyphs(
    glyphs: Glyphs, words: Words, is_selected: NDArray[np.bool_], can_split: NDArray[np.bool_]
) -> Words:
    """Measure every glyph of the selected words, and split a word where consecutive glyphs are far apart."""
    if not is_selected.any():
        return words
    lengths = (words.ends - words.starts)[is_selected]
    indices = concatenate_ranges(words.starts[is_selected], lengths)
    owners = is_selected.nonzero()[0].repeat(lengths)
    boxes = glyphs.measure_boxes(indices)
    before, after = boxes[:, :-1], boxes[:, 1:]
    distance = np.maximum(after[:2] - before[2:], before[:2] - after[2:]).max(axis=0)
    jumps = (distance > (before[2:] - before[:2]).max(axis=0)) & can_split[owners[1:]]
    firsts = find_run_starts(jumps | (owners[1:] != owners[:-1]))
    lasts = np.append(firsts[1:], len(indices)) - 1

    parts = np.bincount(owners[firsts], minlength=len(is_selected)).clip(min=1)
    starts, ends, gaps = words.starts.repeat(parts), words.ends.repeat(parts), words.gaps.repeat(parts)
    all_boxes = words.boxes.repeat(parts, axis=1)
    is_part = is_selected.repeat(parts)
    gaps[is_part] = np.where(indices[lasts] + 1 == ends[is_part], gaps[is_part], NEWLINE)
    starts[is_part], ends[is_part] = indices[firsts], indices[lasts] + 1
    all_boxes[:, is_part] = enclose_boxes(boxes, firsts)
    return Words(starts, ends, gaps, all_boxes, words.pages.repeat(parts))


def _join_scripts(words: Words) -> None:
    """Remove the line breaks that engines insert at a superscript or subscript far from the baseline."""
    ends = (words.gaps[:-1] == NEWLINE).nonzero()[0]
    _, top, x1, bottom = words.boxes.take(ends, axis=1)
    distances = np.abs(words.boxes[0].take(ends + 1) - x1)
    for word in ends[distances < 0.6 * (bottom - top)].tolist():
        before, after = words.boxes[:, word : word + 2].T.tolist()
        lengths = (words.ends[word : word + 2] - words.starts[word : word + 2]).tolist()
        (small, script, glyph_count), (height, base, _) = pair = sorted(
            (box[3] - box[1], box, length) for box, length in zip((before, after), lengths, strict=True)
        )
        is_upright = all(box[2] - box[0] > 0.15 * size * length for size, box, length in pair)
        touches = min(script[3], base[3]) - max(script[1], base[1]) > -0.1 * height
        is_script = small < 0.85 * height and glyph_count <= _MAX_SCRIPT_GLYPHS and touches and is_upright
        if is_script and (gap := after[0] - before[2]) > -0.1 * height and words.pages[word] == words.pages[word + 1]:
            words.gaps[word] = JOIN if gap < 0.1 * height else SPACE


def _resolve_hyphen(glyphs: Glyphs, words: Words, word: int) -> None:
    """Drop the hyphen of "exam-ple". Keep it in "COVID-19" and "Anglo-Saxon", and before a page number or heading."""
    end, is_last = words.ends[word], word + 1 == len(words.ends) or words.pages[word + 1] != words.pages[word]
    before, after = chr(glyphs.codes[end - 1]), "" if is_last else chr(glyphs.codes[words.starts[word + 1]])
    _, top, _, bottom = words.boxes[:, word]
    is_far_below = not is_last and words.boxes[1, word + 1] > bottom + 3 * (bottom - top)
    if after.isalpha() and not (after.isupper() and before.islower()) and not is_far_below:
        return
    glyphs.codes[end] = ord("-")
    words.ends[word] += 1
    if is_last or not top < words.boxes[1, word + 1] < bottom + 1.5 * (bottom - top):
        words.gaps[word] = NEWLINE
