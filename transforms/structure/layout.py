"""Layout analysis of an untagged page: first its tables, then the paragraphs around them."""

from collections.abc import Callable, Iterator, Sequence

from schemas.document import PageText
from schemas.geometry import Boxes
from schemas.protocols import Styles
from transforms.structure import grids, regions
from transforms.structure.columns import build_aligned_table
from transforms.structure.model import LayoutBlock, Rule, Run, Table
from transforms.structure.paragraphs import ParagraphDetector
from transforms.structure.runs import split_runs
from transforms.structure.table_validation import is_valid_table


def analyze_layout(
    text: PageText, words: Boxes, styles: Styles, find_strokes: Callable[[], Boxes | None] = lambda: None
) -> list[LayoutBlock]:
    """Return the page's blocks. The boxes of `words` and of `find_strokes` are in the coordinates of a `View`."""
    runs = split_runs(text, words)
    if not regions.has_rows(runs):  # Skips the search for rules on most pages.
        return list(ParagraphDetector(runs, styles).build_blocks(runs))
    horizontal, vertical = ([], []) if (strokes_boxes := find_strokes()) is None else grids.build_rules(strokes_boxes)
    if page_grids := grids.find_grids(horizontal, vertical):
        runs = split_runs(text, words, grids.assign_zones(page_grids, words))
    table_by_run: dict[Run, Table] = {}
    for table in _build_ruled_tables(page_grids, runs, horizontal):
        table_by_run |= dict.fromkeys(table.runs, table)
    if len(horizontal) > 1:
        for region in regions.find_ruled_regions([run for run in runs if run not in table_by_run], horizontal):
            _assign_region(region, horizontal, table_by_run, has_rules=True)
    for region in regions.find_unruled_regions([run for run in runs if run not in table_by_run]):
        _assign_region(region, horizontal, table_by_run, has_rules=False)
    return list(_order_blocks(runs, table_by_run, styles))


def _build_ruled_tables(page_grids: list[grids.Grid], runs: list[Run], horizontal: list[Rule]) -> Iterator[Table]:
    cells = {zone: cell for grid in page_grids for zone, cell in grid.cells.items()}
    for run in runs if page_grids else ():
        if run.zone >= 0:
            cells[run.zone].runs.append(run)
    for grid in page_grids:
        table = None
        if grids.is_coarse(grid):
            grid_runs = [run for cell in grid.cells.values() for run in cell.runs]
            table = _build_valid_table(grid_runs, horizontal, has_rules=True)
        if table := table or grids.build_ruled_table(grid):
            table.box = grid.box
            yield table


def _build_valid_table(runs: list[Run], horizontal: Sequence[Rule], has_rules: bool) -> Table | None:
    table = build_aligned_table(runs, horizontal)
    return table if table and is_valid_table(table, has_rules) else None


def _assign_region(region: list[Run], horizontal: list[Rule], table_by_run: dict[Run, Table], has_rules: bool) -> None:
    is_candidate = len(region) > 3 and table_by_run.keys().isdisjoint(region)
    if is_candidate and (table := _build_valid_table(region, horizontal, has_rules)):
        table_by_run |= dict.fromkeys(region, table)


def _order_blocks(runs: list[Run], table_by_run: dict[Run, Table], styles: Styles) -> Iterator[LayoutBlock]:
    """Yield the blocks in reading order, with each table at the position of its first run."""
    detector = ParagraphDetector([run for run in runs if run not in table_by_run] or runs, styles)
    pending: list[Run] = []
    emitted_ids = set()
    for run in runs:
        if (table := table_by_run.get(run)) is None:
            pending.append(run)
        elif id(table) not in emitted_ids:
            emitted_ids.add(id(table))
            yield from detector.build_blocks(pending)
            yield table
            pending = []
    yield from detector.build_blocks(pending)
