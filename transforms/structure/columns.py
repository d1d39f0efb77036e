"""Detection of rows and columns from the alignment of runs, for tables with few or no rules."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from schemas import limits
from transforms.structure import markers
from transforms.structure.model import Cell, Rule, Run, Table, build_table, compute_bounding_box
from transforms.structure.runs import group_lines

_Row = dict[int, Cell]
_MAX_HEADER_LINES = 4


def build_aligned_table(runs: list[Run], horizontal_rules: Sequence[Rule]) -> Table | None:
    """Return the table that `runs` form, if any. `horizontal_rules` are those of the page, from the top."""
    lines = group_lines(runs)
    gutters = _find_gutters(lines)
    if not gutters or len(lines) * len(gutters) > limits.TABLE_CELLS:
        return None
    x0, top, x1, bottom = box = compute_bounding_box(runs)
    inner_rules = [
        rule for rule in horizontal_rules if top < rule.position < bottom and rule.start < x1 and rule.end > x0
    ]
    separators = [rule.position for rule in inner_rules if rule.end - rule.start > 0.6 * (x1 - x0)]
    underlines = [rule for rule in inner_rules if rule.end - rule.start < 0.9 * (x1 - x0)]
    strips = [bisect_left(separators, (line[0].top + line[0].bottom) / 2) for line in lines]
    line_counts = Counter(strips)
    # If nearly every row is ruled, the lines between two rules are one row. So is a short header above a rule.
    is_ruled = len(line_counts) > 3 and 2 * max(line_counts.values()) < len(lines)
    header_line_count = (
        line_counts[0] if line_counts[0] <= _MAX_HEADER_LINES and 2 * line_counts[0] <= len(lines) else 0
    )
    gaps = [(lower[0].top - upper[0].bottom) / max(lower[0].height, 0.1) for upper, lower in pairwise(lines)]
    row_gap = sorted(gaps)[2 * len(gaps) // 3] if gaps else 0
    rows: list[_Row] = []
    for line_index, line in enumerate(lines):
        cells = _split_cells(line, gutters)
        if line_index < _MAX_HEADER_LINES:
            cells = _expand_headings(cells, underlines, [x0, *gutters, x1])
        is_enclosed = is_ruled or line_index < header_line_count
        if not (
            line_index
            and strips[line_index] == strips[line_index - 1]
            and _is_row_continuation(rows[-1], cells, gaps[line_index - 1], row_gap, is_enclosed)
        ):
            rows.append({})
        for column, cell in cells.items():
            rows[-1].setdefault(column, Cell(len(rows) - 1, column, 1, cell.column_span)).runs += cell.runs
    for row in rows:
        for column, following in pairwise(sorted(row)):
            row[column].column_span = min(row[column].column_span, following - column)
    table = build_table([cell for row in rows for cell in row.values()], box, "layout")
    return table if min(table.row_count, table.column_count) > 1 else None


def _find_gutters(lines: list[list[Run]]) -> list[float]:
    """Return the x centres of the gaps between columns. A few runs, such as spanning headings, may cross one."""
    split_lines = [line for line in lines if len(line) > 1]
    edges = sorted(edge for line in split_lines for run in line for edge in ((run.x0, 1), (run.x1, -1)))
    gutters: list[float] = []
    depth = peak = 0
    valley: tuple[int, float] | None = None  # The minimum depth since the last peak, and its x.
    for (x, change), (next_x, _) in pairwise(edges):
        depth += change
        if valley and depth > valley[0] and (not valley[0] or depth >= 2.5 * valley[0]):
            gutters.append(valley[1])
            valley, peak = None, depth
        peak = max(peak, depth)
        if 2.5 * depth <= peak and next_x - x > 1 and (not valley or depth < valley[0]):
            valley = depth, (x + next_x) / 2
    return gutters


def _split_cells(line: list[Run], gutters: list[float]) -> _Row:
    cells: _Row = {}
    for run in line:
        first = bisect_right(gutters, run.x0)
        cell = cells.get(first) or cells.setdefault(first, Cell(0, first))
        cell.column_span = max(cell.column_span, bisect_left(gutters, run.x1) - first + 1)
        cell.runs.append(run)
    return cells


def _expand_headings(cells: _Row, underlines: list[Rule], borders: list[float]) -> _Row:
    """Expand each heading in `cells` to the columns that its underline spans."""
    middles = [(left + right) / 2 for left, right in pairwise(borders)]
    for cell in list(cells.values()):
        run = cell.runs[0]
        for position, start, end in underlines:
            if abs(position - run.bottom) < 0.8 * run.height and start < run.x0 + 1 and end > run.x1 - 1:
                first, stop = bisect_left(middles, start), bisect_left(middles, end)
                if [column for column in cells if first <= column < stop] == [cell.column]:
                    cells[first] = cells.pop(cell.column)
                    cell.column, cell.column_span = first, stop - first
    return cells


def _is_row_continuation(row: _Row, cells: _Row, gap: float, row_gap: float, is_enclosed: bool) -> bool:
    """Return True if the line with `cells`, `gap` line heights below the previous line, continues `row`."""
    shared = [(row[column], cell) for column, cell in cells.items() if column in row]
    for upper, lower in shared:
        if markers.NUMERIC_VALUE.match(lower.runs[0].text) and markers.NUMERIC_VALUE.match(upper.runs[-1].text):
            return False
    if any(
        column < other < column + upper.column_span
        for column, upper in row.items()
        for other in cells
        if upper.column_span > 1
    ):
        return False
    if is_enclosed or (gap < -0.3 and not shared):
        return True
    if gap > 0.45:
        return False
    is_partial = len(cells) < len(row)
    if is_partial and gap < row_gap - 0.25:
        return True
    texts = [cell.runs[0].text for cell in cells.values()]
    has_numbers = any(map(markers.NUMERIC_VALUE.match, texts))
    if (
        1 < len(cells) <= len(row) / 2
        and not has_numbers
        and any(markers.NUMERIC_VALUE.match(cell.runs[0].text) for cell in row.values())
    ):
        return True
    if 0 not in cells:
        return not has_numbers or 2 * len(cells) < len(row)
    is_wrapped = 0 in row and _is_continuation(cells[0].runs[0].text) and not _is_continuation(row[0].runs[0].text)
    return is_wrapped and (is_partial or len(row) == 1 or all(map(_is_continuation, texts)))


def _is_continuation(text: str) -> bool:
    return text[0].islower() or text[0] == "("
