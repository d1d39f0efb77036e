"""The intermediate types of structure detection."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from schemas.document import Block
from schemas.geometry import Box


@dataclass(slots=True, eq=False)
class Run:
    """Adjacent words on a line, with indexes `first` to `last`. `zone` identifies a ruled cell or a tag, or is -1."""

    text: str
    first: int
    last: int
    zone: int
    x0: float
    top: float
    x1: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def is_on_line_with(self, other: Run) -> bool:
        return self.top < (other.top + other.bottom) / 2 < self.bottom or (
            other.top < (self.top + self.bottom) / 2 < other.bottom
        )


def join_runs(runs: Sequence[Run]) -> str:
    return " ".join([run.text for run in runs])


def compute_bounding_box(runs: Sequence[Run]) -> Box:
    x0, top, x1, bottom = zip(*[(run.x0, run.top, run.x1, run.bottom) for run in runs], strict=True)
    return min(x0), min(top), max(x1), max(bottom)


class Rule(NamedTuple):
    """A ruling line from `start` to `end`. `position` is its y if it is horizontal, and its x if it is vertical."""

    position: float
    start: float
    end: float


@dataclass(slots=True)
class Cell:
    """`row` and `column` count from 0."""

    row: int
    column: int
    row_span: int = 1
    column_span: int = 1
    runs: list[Run] = field(default_factory=list)


@dataclass(slots=True)
class Table:
    """`cells` cover every position once, in row-major order. `source` is "tags", "rules" or "layout"."""

    row_count: int
    column_count: int
    cells: list[Cell]
    box: Box
    source: str

    @property
    def runs(self) -> list[Run]:
        return [run for cell in self.cells for run in cell.runs]


def build_table(cells: list[Cell], box: Box, source: str) -> Table:
    """Build a table from disjoint `cells`. Drop rows and columns in which no text starts, and fill the gaps."""
    filled = [cell for cell in cells if cell.runs]
    rows, columns = sorted({cell.row for cell in filled}), sorted({cell.column for cell in filled})
    cell_by_position: dict[tuple[int, int], Cell | None] = {}
    for cell in filled:
        row, column = bisect_left(rows, cell.row), bisect_left(columns, cell.column)
        cell.row, cell.row_span = row, bisect_left(rows, cell.row + cell.row_span) - row
        cell.column, cell.column_span = column, bisect_left(columns, cell.column + cell.column_span) - column
        if cell.row_span > 1 or cell.column_span > 1:
            cell_by_position |= dict.fromkeys(
                product(range(row, row + cell.row_span), range(column, column + cell.column_span))
            )
    cell_by_position |= {(cell.row, cell.column): cell for cell in filled}
    all_cells = [
        cell_by_position[position] if position in cell_by_position else Cell(*position)
        for position in product(range(len(rows)), range(len(columns)))
    ]
    return Table(len(rows), len(columns), [cell for cell in all_cells if cell], box, source)


LayoutBlock = Block | Table  # A `Table` is converted to a `Block` when its box is mapped to page coordinates.
