"""Rejection of aligned text that is not a table: lists, contents, formulas, justified text and chart labels."""

import re
from collections import Counter
from itertools import pairwise

from transforms.structure import markers
from transforms.structure.model import Cell, Run, Table, join_runs

_TICK = re.compile(r"(-?\d{1,9}(?:\.\d{1,9})?)%?")


def is_valid_table(table: Table, has_rules: bool) -> bool:
    filled = [cell for cell in table.cells if cell.runs]
    texts = [join_runs(cell.runs) for cell in filled]
    labels = [text for cell, text in zip(filled, texts, strict=True) if cell.column == 0]
    number_ratio = sum(1 for text in texts if markers.NUMERIC_VALUE.match(text)) / len(texts)
    fill_ratio = len(filled) / len(table.cells)
    full_rows = sum(1 for width in Counter(cell.row for cell in filled).values() if width > 1)
    if full_rows < (2 if has_rules or (table.column_count > 3 and number_ratio > 0.3) else 3):
        return False
    if 2 * full_rows < table.row_count or fill_ratio < (0.35 if has_rules else 0.6):
        return False
    if (fill_ratio < 0.9 or table.row_count < 3) and not any(map(markers.WORD.search, texts)):
        return False
    if sum(map(len, texts)) > 200 * len(texts) or 2 * sum(not text.strip(". ") for text in texts) > len(texts):
        return False
    is_marked = 2 * sum(1 for text in labels if markers.LONE_MARKER.match(text)) > len(labels)
    if (is_marked and (table.column_count == 2 or fill_ratio < 0.8 or labels[0].endswith(":"))) or (
        fill_ratio < 0.8 and _is_axis(labels)
    ):
        return False
    if has_rules:
        return True
    if 4 * sum(1 for text in texts if markers.FORMULA.search(text)) > len(texts) or _is_table_of_contents(
        table, filled, texts
    ):
        return False
    if number_ratio < 0.3 and _has_narrow_gaps(filled):
        return False
    if table.column_count == 2 and all(text.isdecimal() for text in labels) and number_ratio < 0.7:  # Numbered lines.
        return False
    if table.column_count == 2 and number_ratio < 0.3 and sorted(map(len, labels))[len(labels) // 2] > 35:
        return False
    return _has_aligned_cells(filled)


def _is_axis(labels: list[str]) -> bool:
    """Return True if `labels` are numbers that decrease in equal steps."""
    ticks = [float(match[1]) for text in labels if (match := _TICK.fullmatch(text.replace(",", "")))]
    steps = Counter(round(upper - lower, 6) for upper, lower in pairwise(ticks))
    return any(step > 0 and count > 1 and 2 * count > len(ticks) for step, count in steps.items()) and ticks[-1] < 1000


def _has_narrow_gaps(filled: list[Cell]) -> bool:
    """Return True if most gaps between the `filled` cells are no wider than a space in justified text."""
    pairs = [(left.runs[0], right.runs[0]) for left, right in pairwise(filled) if left.row == right.row]
    return 3 * sum(right.x0 - left.x1 < 1.5 * left.height for left, right in pairs) > 2 * len(pairs)


def _is_table_of_contents(table: Table, filled: list[Cell], texts: list[str]) -> bool:
    last = [text for cell, text in zip(filled, texts, strict=True) if cell.column == table.column_count - 1]
    if table.column_count <= 3 and 2 * sum(1 for text in texts if markers.LEADER.search(text)) >= table.row_count:
        return True
    pages = [int(text) for text in last if text.isdecimal() and len(text) < 5]
    return table.column_count <= 3 and len(pages) == len(last) > 3 and pages == sorted(pages)


def _has_aligned_cells(filled: list[Cell]) -> bool:
    """Return True if most `filled` cells are left-, right- or centre-aligned with the cell above."""
    above: dict[int, Run] = {}
    aligned_count = 0
    for cell in filled:
        run = cell.runs[0]
        if other := above.get(cell.column):
            left, right = run.x0 - other.x0, run.x1 - other.x1
            aligned_count += min(abs(left), abs(right), abs(left + right) / 2) < 0.25 * run.height
        above[cell.column] = run
    return aligned_count >= 0.7 * (len(filled) - len(above))
