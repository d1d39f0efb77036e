"""Compose the text of pages from glyphs, with the offsets and box of each word."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from schemas.document import NO_TEXT, PageText
from schemas.geometry import CoordinateTransform, Indices
from transforms.text.glyph_repair import attach_marks, remove_ligature_padding
from transforms.text.glyphs import (
    INVALID,
    JOIN,
    LETTER,
    MARK,
    REPLACEMENT,
    RIGHT_TO_LEFT,
    SPACE,
    Codes,
    Glyphs,
    classify_codes,
    concatenate_ranges,
)
from transforms.text.reading_order import sort_into_reading_order
from transforms.text.right_to_left import to_logical_order
from transforms.text.words import Words, find_run_starts, split_words

_GAP_CHARS = np.array([0, ord("\n"), ord(" ")], np.uint32)
_MEANINGLESS = re.compile("[\ufffd\ue000-\uf8ff\U000f0000-\U0010ffff]")


def compose_page_texts(
    glyphs: Glyphs,
    page_transform: CoordinateTransform,
    reverses_ligatures: bool,
    keeps_order: bool = False,
    is_logical_order: bool = False,
) -> list[PageText]:
    """Return the text of each page. The result for a page is independent of the other pages in `glyphs`."""
    kinds, page_starts = classify_codes(glyphs.codes), glyphs.page_bounds[:-1]
    unmapped = np.array([len(codes) for codes in glyphs.unmapped])
    lengths, right_to_left = np.diff(glyphs.page_bounds), np.zeros_like(unmapped)
    if kinds.max() == INVALID:
        invalid = (kinds == INVALID).nonzero()[0]
        glyphs.codes[invalid], kinds[invalid] = REPLACEMENT, LETTER
        unmapped += np.diff(invalid.searchsorted(glyphs.page_bounds))
    if has_right_to_left := bool(kinds.max() == RIGHT_TO_LEFT):
        right_to_left = np.add.reduceat(kinds == RIGHT_TO_LEFT, page_starts, dtype=np.intp)
    if has_right_to_left and not is_logical_order:
        glyphs = to_logical_order(glyphs, kinds, right_to_left.nonzero()[0].tolist(), reverses_ligatures)
        kinds = classify_codes(glyphs.codes)
    has_bitmap_fonts = 10 * unmapped > lengths
    if kinds.max() >= MARK or has_bitmap_fonts.any():
        glyphs, kinds = attach_marks(glyphs, kinds, right_to_left == 0, has_bitmap_fonts)
    glyphs, kinds = remove_ligature_padding(glyphs, kinds)
    texts = [NO_TEXT] * len(unmapped)
    words = _clip_words(split_words(glyphs, kinds, has_right_to_left), glyphs.upright)
    if not len(words.starts):
        return texts
    if not keeps_order:
        words = sort_into_reading_order(words, is_right_to_left=3 * right_to_left > lengths)
    boxes = glyphs.upright.convert_boxes(page_transform, words.boxes)
    for page, word_slice, text, starts, ends in _join_words(glyphs.codes, words):
        letter_count, unmapped_count = len(text) - len(starts) + 1, int(unmapped[page])
        is_mapped = 2 * unmapped_count < letter_count or _is_ascii_prose(glyphs.unmapped[page])
        is_usable = is_mapped and _is_meaningful(text, letter_count)
        numbers = None if glyphs.numbers is None else glyphs.numbers[words.starts[word_slice]]
        texts[page] = PageText(text, starts, ends, boxes[:, word_slice], unmapped_count, is_usable, glyphs=numbers)
    return texts


def _clip_words(words: Words, transform: CoordinateTransform) -> Words:
    """Clip `words` to the page and drop those outside it, which in a cropped spread belong to the facing page."""
    if not len(words.starts) or transform.contains_boxes(words.boxes):
        return words
    words = words.select_words(transform.get_visibility_mask(words.boxes).nonzero()[0])
    return words._replace(boxes=transform.clip_boxes(words.boxes))


def _join_words(codes: Codes, words: Words) -> Iterator[tuple[int, slice, str, Indices, Indices]]:
    """Yield (page index, slice of `words`, text, word starts, word ends) for each page that has words."""
    lengths = words.ends - words.starts
    padded_lengths = lengths + (words.gaps != JOIN)
    starts = padded_lengths.cumsum() - padded_lengths
    ends = starts + lengths
    # The glyph after a word is nearly always the required space.
    composed = codes.take(concatenate_ranges(words.starts, padded_lengths))
    irregular = ((words.gaps != SPACE) | (codes.take(words.ends) != ord(" "))).nonzero()[0]
    irregular = irregular[words.gaps[irregular] != JOIN]
    composed[ends[irregular]] = _GAP_CHARS.take(words.gaps[irregular])
    batch_text = str(composed.data, "utf-32-le")
    firsts = find_run_starts(words.pages[1:] != words.pages[:-1]).tolist()
    for first, stop in itertools.pairwise([*firsts, len(starts)]):
        word_slice, origin = slice(first, stop), starts[first]
        text = batch_text[origin : ends[stop - 1]]
        yield words.pages[first], word_slice, text, starts[word_slice] - origin, ends[word_slice] - origin


def _is_meaningful(text: str, letter_count: int) -> bool:
    """Return False if half of `text` is replacement or private-use characters. A sample suffices for a typical page."""
    if len(text) > 200 and not _MEANINGLESS.search(text[:: len(text) // 50]):
        return True
    return 2 * len(_MEANINGLESS.findall(text)) < letter_count


def _is_ascii_prose(unmapped: Codes) -> bool:
    """Return True if the raw codes `unmapped` resemble prose. Bitmap fonts in older TeX output use ASCII codes."""
    raw = unmapped.tobytes().decode("utf-32-le", "replace")
    lowercase_count, vowel_count = len(re.findall("[a-z]", raw)), len(re.findall("[aeiouy]", raw))
    return lowercase_count > 0.4 * len(raw) and 0.3 * lowercase_count < vowel_count < 0.55 * lowercase_count
