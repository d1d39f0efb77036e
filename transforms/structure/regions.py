"""Candidate regions for tables without a grid: between horizontal rules of equal length, or in aligned rows."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile
from operator import attrgetter

from transforms.structure import markers
from transforms.structure.model import Rule, Run

_MIN_RULE_LENGTH = 60
_END_TOLERANCE = 6
_MAX_RULE_GROUPS = 40
_MAX_CELL_LINES = 10
_MAX_NON_ROW_LINES = 3


def has_rows(runs: list[Run]) -> bool:
    """Return True if at least two pairs of `runs` are horizontally adjacent."""
    pairs = pairwise(sorted(runs, key=attrgetter("top")))
    adjacent = (
        next_run
        for run, next_run in pairs
        if 3 * next_run.top < run.top + 2 * run.bottom and (next_run.x0 > run.x1 or run.x0 > next_run.x1)
    )
    return len(list(islice(adjacent, 2))) == 2


def find_ruled_regions(runs: list[Run], horizontal_rules: list[Rule]) -> Iterator[list[Run]]:
    """Yield the `runs` between each group of equal-length rules, split at captions and paragraphs."""
    rule_groups: defaultdict[tuple[float, float], list[float]] = defaultdict(list)
    for position, start, end in horizontal_rules:
        if end - start > _MIN_RULE_LENGTH:
            ends = next(
                (key for key in rule_groups if abs(key[0] - start) + abs(key[1] - end) < _END_TOLERANCE), (start, end)
            )
            if ends in rule_groups or len(rule_groups) < _MAX_RULE_GROUPS:
                rule_groups[ends].append(position)
    for (start, end), positions in sorted(rule_groups.items(), key=lambda group: group[0][0] - group[0][1]):
        if len(positions) < 2:
            continue
        strips: list[list[Run]] = [[] for _ in range(len(positions) + 1)]
        for run in runs:
            if run.x1 > start and run.x0 < end:
                strips[bisect_left(positions, (run.top + run.bottom) / 2)].append(run)
        region: list[Run] = []
        for strip in strips[1:-1]:
            if _is_tabular(strip, start, end):
                region += strip
            elif region:
                yield region
                region = []
        if region:
            yield region


def _is_tabular(strip: list[Run], start: float, end: float) -> bool:
    wide_count = long_count = 0
    for run in strip:
        if run.x0 < start - 2 * _END_TOLERANCE or run.x1 > end + 2 * _END_TOLERANCE or markers.CAPTION.match(run.text):
            return False
        wide_count += run.x1 - run.x0 > 0.85 * (end - start)
        long_count += run.last - run.first > 5
    if wide_count > 1 or (len(strip) > 16 and 2 * long_count > len(strip)):
        return False
    return len(strip) < 3 or any(right.x0 > left.x1 for left, right in pairwise(strip))


def find_unruled_regions(runs: list[Run]) -> Iterator[list[Run]]:
    """Yield sequences of `runs` whose reading order crosses the page in several consecutive rows."""
    region: list[Run] = []
    non_row_runs: list[Run] = []
    row_count, bottom, first_column_end = 0, 0.0, 0.0
    for band, is_row in _group_bands(runs):
        first = band[0]
        if not (is_row or region):
            continue
        is_near = -first.height < first.top - bottom < 2.2 * first.height
        is_inside = is_row or (
            len(non_row_runs) < _MAX_NON_ROW_LINES and not first.x0 < first_column_end - 1 < first.x1 - 2 * first.height
        )
        if region and (not is_near or not is_inside or markers.CAPTION.match(first.text)):
            if row_count > 1:
                yield region + _take_wrapped_lines(region, non_row_runs)
            region, non_row_runs, row_count = [], [], 0
        if is_row and not markers.CAPTION.match(first.text):
            region += non_row_runs + band
            non_row_runs, row_count = [], row_count + 1
            first_column_end = next((run.x0 for run in band if run.x0 > first.x1), first.x1)
        elif region:
            non_row_runs += band
        bottom = max([run.bottom for run in band])
    if row_count > 1:
        yield region + _take_wrapped_lines(region, non_row_runs)


def _take_wrapped_lines(region: list[Run], non_row_runs: list[Run]) -> list[Run]:
    """Return the leading `non_row_runs` that continue the last cell of `region`."""
    last = region[-1]
    return list(
        takewhile(
            lambda run: (
                abs(run.x0 - last.x0) < 2 * last.height and run.top < last.bottom + len(non_row_runs) * last.height
            ),
            non_row_runs,
        )
    )


def _group_bands(runs: list[Run]) -> list[tuple[list[Run], bool]]:
    """Group `runs` that overlap vertically, each group with an is-row flag. Wrapped cells join their row's group."""
    bands: list[tuple[list[Run], bool]] = []
    last = None
    for run in runs:
        height = run.bottom - run.top
        if last is None or run.x0 < last.x1 or not 0.3 * height < last.bottom - run.top < _MAX_CELL_LINES * height:
            bands.append(([run], False))
        else:
            band, is_row = bands.pop()
            is_row = is_row or len(band) > 1 or not markers.BULLET_SYMBOL.fullmatch(last.text)
            while (
                bands
                and (before := bands[-1][0][-1]).bottom > run.top + 0.3 * height
                and before.top < last.bottom
                and before.x1 < run.x0
            ):
                earlier = bands.pop()[0]
                earlier += band
                band = earlier
            band.append(run)
            bands.append((band, is_row))
        last = run
    return bands
