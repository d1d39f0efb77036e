"""Estimation of font sizes from word boxes."""

import numpy as np

from schemas.document import PageText
from schemas.geometry import Boxes
from schemas.protocols import Style, Styles


def equalize_heights(boxes: Boxes) -> Boxes:
    """Expand `boxes` to the height of their neighbours on the line, since OCR boxes enclose only the glyphs."""
    x0, top, x1, bottom = expanded = boxes.copy()
    overlap = np.minimum(bottom[1:], bottom[:-1]) - np.maximum(top[1:], top[:-1])
    heights = bottom - top
    adjacent = (
        (overlap > 0.3 * np.maximum(heights[1:], heights[:-1]))
        & (x0[1:] > x0[:-1])
        & (x0[1:] - x1[:-1] < 3 * heights[1:])
    ).nonzero()[0]
    for index, neighbour in ((adjacent, adjacent + 1), (adjacent + 1, adjacent)) * 2:
        top[index], bottom[index] = np.minimum(top[index], top[neighbour]), np.maximum(bottom[index], bottom[neighbour])
    return expanded


def estimate_styles(text: PageText, words: Boxes) -> Styles:
    """Estimate each line's font size from both word height and letter width, since either alone is noisy."""
    x0, top, x1, bottom = words
    heights, letter_counts = bottom - top, text.ends - text.starts
    lines = np.concatenate(([0], np.cumsum(np.abs(np.diff(top + bottom)) > heights[1:])))
    letter_area = np.bincount(lines, (x1 - x0) * heights) / np.bincount(lines, letter_counts)
    sizes = np.sqrt(2 * letter_area)[lines].tolist()  # A letter's width is about half the font size.
    return lambda word: Style(sizes[word], is_bold=False, is_guessed=True)
