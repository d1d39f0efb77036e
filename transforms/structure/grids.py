"""Detection of ruled tables: intersecting rules form a grid, and a missing rule forms a spanning cell."""

from bisect import bisect_left
from collections import defaultdict
from itertools import compress, pairwise, product
from typing import NamedTuple

import numpy as np

from schemas import limits
from schemas.geometry import Box, Boxes, Indices
from transforms.structure import markers
from transforms.structure.model import Cell, Rule, Table, build_table

_TOLERANCE = 3.0  # In points. Parallel rules within this distance merge, and perpendicular ones intersect.


class Grid(NamedTuple):
    """`zones[row, column]` is the key in `cells` of the cell that covers that position. `xs` and `ys` are borders."""

    xs: list[float]
    ys: list[float]
    zones: Indices
    cells: dict[int, Cell]

    @property
    def box(self) -> Box:
        return self.xs[0], self.ys[0], self.xs[-1], self.ys[-1]


def build_rules(strokes: Boxes) -> tuple[list[Rule], list[Rule]]:
    """Return the horizontal and the vertical rules among the boxes of thin `strokes`."""
    horizontal, vertical = [], []
    for x0, top, x1, bottom in strokes.T.tolist():
        if x1 - x0 > bottom - top:
            horizontal.append(((top + bottom) / 2, x0, x1))
        else:
            vertical.append(((x0 + x1) / 2, top, bottom))
    return _merge_segments(horizontal), _merge_segments(vertical)


def _merge_segments(segments: list[tuple[float, float, float]]) -> list[Rule]:
    spans_by_position: defaultdict[float, list[tuple[float, float]]] = defaultdict(list)
    merged_position = -np.inf
    for position, start, end in sorted(segments):
        merged_position = position if position - merged_position > _TOLERANCE else merged_position
        spans_by_position[merged_position].append((start, end))
    rules = []
    for position, spans in spans_by_position.items():
        spans.sort()
        start, end = spans[0]
        for next_start, next_end in spans:
            if next_start > end + _TOLERANCE:
                rules.append(Rule(position, start, end))
                start = next_start
            end = next_end if next_end > end else end
        rules.append(Rule(position, start, end))
    return [rule for rule in rules if rule.end - rule.start > 2 * _TOLERANCE]


def find_grids(horizontal: list[Rule], vertical: list[Rule]) -> list[Grid]:
    """Return the grids, largest first, so that a nested grid takes precedence when zones are assigned."""
    if len(horizontal) < 2 or not vertical or len(horizontal) * len(vertical) > limits.TABLE_CELLS:
        return []
    (y, left, right), (x, top, bottom) = np.array(horizontal).T[..., None], np.array(vertical).T[:, None]
    intersects = (x > left - _TOLERANCE) & (x < right + _TOLERANCE) & (y > top - _TOLERANCE) & (y < bottom + _TOLERANCE)
    grids, next_zone = [], 0
    unassigned = intersects.any(axis=1)
    # Skip isolated rectangles, which have two rules in each direction and no inner rules.
    unassigned &= intersects[:, intersects.sum(axis=0) > 2].any(axis=1) | (intersects.sum(axis=1) != 2)
    while unassigned.any():
        columns = intersects[unassigned.argmax()]
        while ((wider := intersects[rows := intersects[:, columns].any(axis=1)].any(axis=0)) != columns).any():
            columns = wider
        unassigned &= ~rows
        if grid := _build_grid(list(compress(horizontal, rows)), list(compress(vertical, columns)), next_zone):
            grids.append(grid)
            next_zone += grid.zones.size
    return sorted(grids, key=lambda grid: (grid.xs[0] - grid.xs[-1]) * (grid.ys[-1] - grid.ys[0]))


def _find_borders(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """Return the positions of `rules`, and the ends of the `crossing` rules where the table has no outer border."""
    positions = sorted({rule.position for rule in rules})
    start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    margin = 2 * _TOLERANCE
    return [start] * (start < positions[0] - margin) + positions + [end] * (end > positions[-1] + margin)


def _find_ruled_edges(rules: list[Rule], borders: list[float], crossing_borders: list[float]) -> list[list[bool]]:
    """Return, for each of `borders`, whether a rule covers each interval of `crossing_borders`."""
    middles = [(start + end) / 2 for start, end in pairwise(crossing_borders)]
    is_ruled = {border: [False] * len(middles) for border in borders}
    for position, start, end in rules:
        first, stop = bisect_left(middles, start), bisect_left(middles, end)
        is_ruled[position][first:stop] = [True] * (stop - first)
    return list(is_ruled.values())


def _build_grid(horizontal: list[Rule], vertical: list[Rule], first_zone: int) -> Grid | None:
    xs, ys = _find_borders(vertical, horizontal), _find_borders(horizontal, vertical)
    height, width = len(ys) - 1, len(xs) - 1
    if height < 2 or width < 2:
        return None
    row_edges, column_edges = _find_ruled_edges(horizontal, ys, xs), _find_ruled_edges(vertical, xs, ys)
    zones, irregular_count = [[-1] * width for _ in range(height)], 0
    cells: dict[int, Cell] = {}
    for row, column in product(range(height), range(width)):
        if zones[row][column] < 0:
            right, below, zone = column + 1, row + 1, first_zone + len(cells)
            while right < width and not column_edges[right][row] and zones[row][right] < 0:
                right += 1
            while below < height and not any(row_edges[below][column:right]):
                below += 1
            for covered in zones[row:below]:
                covered[column:right] = [zone] * (right - column)
            cells[zone] = Cell(row, column, below - row, right - column)
            is_closed = right == width or all(column_edges[right][row:below])
            irregular_count += not (is_closed and (below == height or all(row_edges[below][column:right])))
    # The lines of a diagram intersect too, but form regions that are not rectangles.
    irregular_count += sum(
        0 < sum(edge) < 0.5 * len(edge) for edge in (row_edges[0], row_edges[-1], column_edges[0], column_edges[-1])
    )
    if irregular_count > 0.2 * len(cells):
        return None
    return Grid(xs, ys, np.array(zones), cells)


def assign_zones(grids: list[Grid], words: Boxes) -> Indices:
    x, y = (words[:2] + words[2:]) / 2
    zones = np.full(len(x), -1)
    for grid in grids:
        inside = (x > grid.xs[0]) & (x < grid.xs[-1]) & (y > grid.ys[0]) & (y < grid.ys[-1])
        zones[inside] = grid.zones[np.searchsorted(grid.ys, y[inside]) - 1, np.searchsorted(grid.xs, x[inside]) - 1]
    return zones


def is_coarse(grid: Grid) -> bool:
    """Return True if `grid` separates only groups of rows or columns: cells have many numbers, or equal lengths."""
    cells = [cell for cell in grid.cells.values() if cell.runs]
    multiline_cells = [cell for cell in cells if len(cell.runs) > 2]
    number_counts = [sum(1 for run in cell.runs if markers.NUMERIC_VALUE.match(run.text)) for cell in multiline_cells]
    large_counts = [count for count in number_counts if count > 2]
    if len(large_counts) > 1 and 3 * sum(large_counts) > sum(len(cell.runs) for cell in cells):
        return True
    lengths = {len(cell.runs) for cell in cells if cell.row}
    return len(grid.ys) == 3 and len(lengths) == 1 and min(lengths) > 3


def build_ruled_table(grid: Grid) -> Table | None:
    """Return None if most cells are empty, as in a chart, unless there is a header row, as in a blank form."""
    cells = list(grid.cells.values())
    filled = sum(1 for cell in cells if cell.runs)
    if filled < 3:
        return None
    table = build_table(cells, grid.box, "rules")
    if (min_side := min(table.row_count, table.column_count)) < 2:
        return None
    has_words = any(markers.WORD.search(run.text) for cell in cells for run in cell.runs)
    has_header = has_words and min_side > 2 and all(cell.runs for cell in table.cells[1 : table.column_count])
    is_full = filled >= max((0.4 if has_words and table.row_count > 2 else 0.8) * len(table.cells), 0.25 * len(cells))
    return table if has_header or is_full else None
