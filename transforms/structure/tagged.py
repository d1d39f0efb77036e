"""Conversion of a tagged page's structure tree to blocks."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from schemas import limits
from schemas.document import Block, BlockKind
from schemas.protocols import Styles, Tag
from transforms.structure.model import Cell, LayoutBlock, Run, build_table, compute_bounding_box, join_runs
from transforms.structure.paragraphs import ParagraphDetector

_HEADINGS = {"Title": 1, "H": 1} | {f"H{level}": min(level, 6) for level in range(1, 10)}
_INLINE = frozenset(
    "Span Link Lbl LBody Reference Quote Code Em Strong Sub Annot NonStruct Ruby RB RT RP Warichu WT WP".split()
)
_ROW_GROUPS = ("THead", "TBody", "TFoot")
_TEXT_ROLES = frozenset({"P", "LI", "TD", "TH", "TOCI", *_HEADINGS})


def build_tagged_blocks(tree: Tag, runs: list[Run], styles: Styles) -> list[LayoutBlock] | None:
    """Return None if `tree` covers too little of the text. The zone of each of `runs` is its marked-content id."""
    for neighbour, other in (*pairwise(runs), *pairwise(reversed(runs))):
        if other.zone < 0 and other.is_on_line_with(neighbour):  # Bullets and leaders are often left untagged.
            other.zone = neighbour.zone
    visitor = _TagVisitor(runs)
    visitor.visit_tag(tree)
    visitor.end_block()
    untagged = sorted((run for zone_runs in visitor.unvisited.values() for run in zone_runs), key=lambda run: run.first)
    if not visitor.has_text_role or 2 * len(join_runs(untagged)) > len(join_runs(runs)):
        return None
    if not untagged:
        return visitor.blocks
    detector, start = ParagraphDetector(runs, styles), min(run.top for run in set(runs).difference(untagged))
    above, below = [run for run in untagged if run.top < start], [run for run in untagged if run.top >= start]
    return [*detector.build_blocks(above), *visitor.blocks, *detector.build_blocks(below)]


class _TagVisitor:
    def __init__(self, runs: list[Run]) -> None:
        self.unvisited: defaultdict[int, list[Run]] = defaultdict(list)
        for run in runs:
            self.unvisited[run.zone].append(run)
        self.blocks: list[LayoutBlock] = []
        self.has_text_role = False
        self._block_runs: list[Run] = []
        self._item_depth = 0  # The number of list items that enclose the current tag.

    def visit_tag(self, tag: Tag) -> None:
        role = tag.role
        self.has_text_role |= role in _TEXT_ROLES
        # The paragraphs of a list item are kept on its line.
        is_block = role not in _INLINE and (not self._item_depth or role in ("L", "LI", "Table") or role in _HEADINGS)
        if is_block:
            self.end_block()
        if role in _HEADINGS and (runs := self._take_runs(tag)):
            self.blocks.append(Block(BlockKind.HEADING, join_runs(runs), _HEADINGS[role]))
        elif role == "Table":
            self._visit_table(tag)
        self._item_depth += role == "LI"
        for kid in tag.kids:
            if isinstance(kid, int):
                self._block_runs += self.unvisited.pop(kid, ())
            elif kid:
                self.visit_tag(kid)
        if is_block:
            self.end_block()
        self._item_depth -= role == "LI"

    def end_block(self) -> None:
        if self._block_runs:
            kind = BlockKind.LIST_ITEM if self._item_depth else BlockKind.PARAGRAPH
            self.blocks.append(Block(kind, join_runs(self._block_runs), max(self._item_depth - 1, 0)))
            self._block_runs = []

    def _take_runs(self, tag: Tag) -> list[Run]:
        return [run for zone in _iter_zones(tag) for run in self.unvisited.pop(zone, ())]

    def _visit_table(self, tag: Tag) -> None:
        """Add the table `tag`. The caller then visits the remaining content, such as a caption below the table."""
        rows = list(_iter_rows(tag))
        width = max(
            (sum(kid.column_span if isinstance(kid, Tag) else 1 for kid in row.kids) for row in rows), default=0
        )
        if not 1 < width * len(rows) <= limits.TABLE_CELLS:
            return
        if isinstance(first := tag.kids[0], Tag) and first.role == "Caption":
            self.visit_tag(first)
        cells: list[Cell] = []
        free_from: defaultdict[int, int] = defaultdict(int)  # For each column, the first row that no span covers.
        for row_index, row in enumerate(rows):
            column, first_cell_index = 0, len(cells)
            for kid in row.kids:
                while free_from[column] > row_index:
                    column += 1
                if isinstance(kid, Tag):
                    span = next(
                        (n for n in range(1, kid.column_span) if free_from[column + n] > row_index), kid.column_span
                    )
                    cells.append(Cell(row_index, column, kid.row_span, span, self._take_runs(kid)))
                    free_from.update(dict.fromkeys(range(column, column + span), row_index + kid.row_span))
                    column += span
                else:
                    column += 1
                if column * len(rows) > 2 * limits.TABLE_CELLS:
                    break
            _sort_cells(cells[first_cell_index:])
        if runs := [run for cell in cells for run in cell.runs]:
            self.blocks.append(build_table(cells, compute_bounding_box(runs), "tags"))


def _sort_cells(row: list[Cell]) -> None:
    """Sort the contents of `row` by x, since automatic tagging sometimes orders cells by their top edge."""
    if all(cell.runs and cell.row_span == cell.column_span == 1 for cell in row):
        sorted_runs = sorted([cell.runs for cell in row], key=lambda runs: runs[0].x0)
        if all(left[0].x1 <= right[0].x0 for left, right in pairwise(sorted_runs)):
            for cell, runs in zip(row, sorted_runs, strict=True):
                cell.runs = runs


def _iter_zones(tag: Tag) -> Iterator[int]:
    for kid in tag.kids:
        if isinstance(kid, int):
            yield kid
        elif kid:
            yield from _iter_zones(kid)


def _iter_rows(tag: Tag) -> Iterator[Tag]:
    for kid in tag.kids:
        if isinstance(kid, Tag) and kid.role == "TR":
            yield kid
        elif isinstance(kid, Tag) and kid.role in _ROW_GROUPS:
            yield from _iter_rows(kid)
