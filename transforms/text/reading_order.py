"""Reorder words where paint order contradicts the layout. Elsewhere paint order is retained."""

import numpy as np
from numpy.typing import NDArray

from schemas.geometry import Boxes, Indices
from transforms.text.glyphs import NEWLINE, SPACE, concatenate_ranges
from transforms.text.words import Words, enclose_boxes, find_run_starts

_MAX_BLOCKS = 300  # A page with more is a chart or a map, which has no reading order.
_MIN_COLUMN_LINES = 5
_MIN_PROSE_WORDS = 4
_MAX_COLUMNS = 8


def sort_into_reading_order(words: Words, is_right_to_left: NDArray[np.bool_]) -> Words:
    """Return `words` in reading order. `is_right_to_left` gives each page's column direction."""
    is_vertical = _detect_vertical_pages(words, len(is_right_to_left))
    if is_vertical.any():
        words = words.select_words(_order_vertical_lines(words, is_vertical))
    for _ in range(_MAX_COLUMNS):
        if (order := _order_columns(words, ~(is_right_to_left | is_vertical))) is None:
            break
        words = words.select_words(order)
    order = _order_blocks(words, is_right_to_left, is_vertical)
    return words if order is None else words.select_words(order)


def _compute_run_lengths(firsts: Indices, total: int) -> Indices:
    return np.concatenate((firsts[1:], [total])) - firsts


def _get_page_slice(pages: Indices, page: int) -> slice:
    return slice(*pages.searchsorted((page, page + 1)).tolist())


def _detect_vertical_pages(words: Words, page_count: int) -> NDArray[np.bool_]:
    x0, top, x1, bottom = words.boxes
    lengths = words.ends - words.starts
    tall = (bottom - top > 2.1 * (x1 - x0)).nonzero()[0]
    tall = tall[(lengths[tall] > 2) & ((bottom - top)[tall] > 0.7 * lengths[tall] * (x1 - x0)[tall])]
    if not len(tall):
        return np.zeros(page_count, np.bool_)
    return 2 * np.bincount(words.pages[tall], lengths[tall], page_count) > np.bincount(words.pages, lengths, page_count)


def _order_vertical_lines(words: Words, is_vertical: NDArray[np.bool_]) -> Indices:
    """Order top-aligned vertical lines from right to left. PDFium sorts them from the left, like words."""
    x0, top, x1, _ = words.boxes
    is_swapped = (x0[1:] > x0[:-1]) & (np.abs(top[1:] - top[:-1]) < (x1 - x0)[1:])
    is_swapped &= is_vertical[words.pages[1:]] & (words.pages[1:] == words.pages[:-1])
    return np.lexsort((-np.arange(len(x0)), np.concatenate(([0], np.cumsum(~is_swapped)))))


def _order_columns(words: Words, can_split: NDArray[np.bool_]) -> Indices | None:
    """Return an order that separates two prose columns painted row by row, or None. Tables are left unchanged."""
    x0, top, x1, bottom = words.boxes
    is_wide_gap = x0[1:] - x1[:-1] > 0.8 * (bottom[:-1] - top[:-1])
    firsts = find_run_starts(is_wide_gap | (words.gaps[:-1] != SPACE))
    lengths, pages = _compute_run_lengths(firsts, len(x0)), words.pages[firsts]
    is_prose = lengths >= _MIN_PROSE_WORDS
    crosses = is_wide_gap[firsts[1:] - 1] & is_prose[1:] & is_prose[:-1] & (pages[1:] == pages[:-1])
    counts = np.bincount(pages[1:][crosses], minlength=len(can_split))
    order = None
    for page in ((counts >= _MIN_COLUMN_LINES) & can_split).nonzero()[0].tolist():
        runs, page_slice = _get_page_slice(pages, page), _get_page_slice(words.pages, page)
        boxes = enclose_boxes(words.boxes[:, page_slice], firsts[runs] - page_slice.start)
        if (run_order := _split_columns(boxes, crosses[runs.start : runs.stop - 1])) is not None:
            order = np.arange(len(x0)) if order is None else order
            order[page_slice] = concatenate_ranges(firsts[runs][run_order], lengths[runs][run_order])
    return order


def _split_columns(runs: Boxes, crosses: NDArray[np.bool_]) -> Indices | None:
    """Return the order of a page's word `runs` if the gaps marked in `crosses` form a column gutter, or else None."""
    left, top, right, bottom = runs
    width = right - left
    crosses = crosses & (np.minimum(width[1:], width[:-1]) > 0.7 * np.maximum(width[1:], width[:-1]))
    crosses &= np.abs(top[1:] - top[:-1]) < 1.5 * (bottom - top)[1:]
    if np.count_nonzero(crosses) < _MIN_COLUMN_LINES:
        return None
    for gutter in np.unique(np.floor(left[1:][crosses]) - 2).tolist():
        spanning = (left < gutter) & (right > gutter)
        is_right = left >= gutter
        is_right[-1] |= top[-1] > bottom[:-1].max() + bottom[-1] - top[-1]  # A footer follows both columns.
        section = np.cumsum(spanning)
        steps = ~spanning[:-1] & ~is_right[:-1] & is_right[1:]
        rows = np.bincount(section[1:][steps], minlength=section[-1] + 1)
        prose_rows = np.bincount(section[1:][steps & crosses], minlength=len(rows))
        is_columns = (prose_rows >= _MIN_COLUMN_LINES) & (prose_rows >= 0.6 * rows)
        if is_columns.any():
            return np.argsort(2 * section + (is_right & is_columns[section]), kind="stable")
    return None


def _order_blocks(words: Words, is_right_to_left: NDArray[np.bool_], is_ordered: NDArray[np.bool_]) -> Indices | None:
    """Return an order with each block after those above it and after the preceding column, or None if unchanged."""
    line_firsts = find_run_starts(words.gaps[:-1] != SPACE)
    lines, line_pages = enclose_boxes(words.boxes, line_firsts), words.pages[line_firsts]
    x0, top, x1, bottom = lines
    step, height = top[1:] - top[:-1], bottom[:-1] - top[:-1]
    continues_block = (np.abs(step - 0.75 * height) < 1.5 * height) & (x0[1:] < x1[:-1]) & (x1[1:] > x0[:-1])
    ends_block = ~continues_block & (words.gaps[line_firsts[1:] - 1] == NEWLINE)
    block_lines = find_run_starts(ends_block | (line_pages[1:] != line_pages[:-1]))
    line_counts, pages = _compute_run_lengths(block_lines, len(x0)), line_pages[block_lines]
    x0, top, x1, bottom = enclose_boxes(lines, block_lines)
    is_mirrored = is_right_to_left[pages]
    column_height = np.where(line_counts >= 3, bottom - top, np.nan)
    blocks = np.array([np.where(is_mirrored, -x1, x0), top, np.where(is_mirrored, -x0, x1), bottom, column_height])
    disordered = [page for page in _find_disordered_pages(blocks, pages) if not is_ordered[page]]
    if not disordered:
        return None
    order = np.arange(len(pages))
    for page_slice in (_get_page_slice(pages, page) for page in disordered):
        precedes = _must_precede(blocks[:, page_slice, None], blocks[:, None, page_slice])
        preferred = _rank_margin_blocks(*(values[page_slice].tolist() for values in (top, bottom, line_counts)))
        order[page_slice] = order[page_slice][_sort_topologically(precedes, preferred)]
    firsts = line_firsts[block_lines]
    return concatenate_ranges(firsts[order], _compute_run_lengths(firsts, len(words.gaps))[order])


def _find_disordered_pages(blocks: Boxes, pages: Indices) -> list[int]:
    """Return the pages on which a block is painted after one that it must precede."""
    page_firsts = pages.searchsorted(pages)
    earlier_counts = (np.arange(len(pages)) - page_firsts) * (np.bincount(pages)[pages] <= _MAX_BLOCKS)
    later, earlier = blocks.repeat(earlier_counts, axis=1), concatenate_ranges(page_firsts, earlier_counts)
    is_inverted = _must_precede(later, blocks.take(earlier, axis=1))
    page_indexes: list[int] = np.bincount(pages[earlier[is_inverted]]).nonzero()[0].tolist()
    return page_indexes


def _must_precede(one: Boxes, other: Boxes) -> NDArray[np.bool_]:
    """Return whether block `one` must precede `other`. Row 4 has the height of a column, or NaN for another block."""
    is_left = one[2] <= other[0]
    is_over = (one[3] <= other[1]) & ~is_left & (other[2] > one[0])
    shared_height = np.minimum(one[3], other[3]) - np.maximum(one[1], other[1])
    return np.asarray(is_over | (is_left & (shared_height > 0.5 * np.minimum(one[4], other[4]))))


def _rank_margin_blocks(tops: list[float], bottoms: list[float], line_counts: list[int]) -> list[int]:
    """Return the blocks in paint order, but with headers first and footers last, so that they separate no columns."""
    first_end, last_start = min(bottoms), max(tops)
    headers = [block for block, top in enumerate(tops) if top < first_end]
    footers = [block for block, bottom in enumerate(bottoms) if bottom > last_start]
    ranks = [0] * len(tops)
    for margin, shift in ((headers, -1), (footers, 1)):
        if all(line_counts[block] <= 2 for block in margin):
            for block in margin:
                ranks[block] += shift
    return sorted(range(len(tops)), key=ranks.__getitem__)


def _sort_topologically(precedes: NDArray[np.bool_], preferred: list[int]) -> list[int]:
    """Return the blocks in `preferred` order, each after those that must precede it. Sets are integer bit masks."""
    rows = np.packbits(precedes.take(preferred, axis=0), axis=0, bitorder="little").T.tolist()
    predecessors = [int.from_bytes(rows[block], "little") for block in preferred]
    pending = (1 << len(preferred)) - 1
    order: list[int] = []

    def visit_blocks(requested: int) -> None:
        nonlocal pending
        while unvisited := requested & pending:
            index = (unvisited & -unvisited).bit_length() - 1
            pending ^= 1 << index
            if predecessors[index] & pending:
                visit_blocks(predecessors[index])
            order.append(preferred[index])

    visit_blocks(pending)
    return order
