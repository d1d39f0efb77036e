"""Detection of paragraphs, list items and headings from the positions and styles of lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from schemas.document import Block, BlockKind
from schemas.protocols import Style, Styles
from transforms.structure import markers
from transforms.structure.model import Run, join_runs

_MAX_HEADING_LINES = 3
_MAX_HEADING_LENGTH = 200
_LEVEL_SIZES = (1.45, 1.18, 1.08)  # Multiples of the body font size.
_POSTER_SIZE = 20
_MAX_ITEM_LEVEL = 8


@dataclass(slots=True)
class _Group:
    """The lines of one block."""

    lines: list[Run]
    style: Style
    is_item: bool
    right: float


class ParagraphDetector:
    """Classifies lines relative to the page's body style and typical line pitch."""

    def __init__(self, runs: Sequence[Run], styles: Styles) -> None:
        self._styles = styles
        sizes: Counter[Style] = Counter()
        for run in runs[:: len(runs) // 24 + 1]:
            sizes[styles((run.first + run.last) // 2)] += len(run.text)
        cumulative, half = 0, sizes.total() / 2
        self._body = next(style for style in sorted(sizes) if (cumulative := cumulative + sizes[style]) >= half)
        self._size_step = 1.25 if self._body.is_guessed else 1.12
        steps = sorted(
            [
                lower.bottom - upper.bottom
                for upper, lower in pairwise(runs)
                if lower.x0 < upper.x1 and lower.top > upper.top and upper.last > upper.first + 4
            ]
        )
        self._pitch = steps[len(steps) // 3] if len(steps) > 3 else 0.0
        self._is_sparse_page = len(runs) <= _MAX_HEADING_LINES

    def build_blocks(self, runs: Sequence[Run]) -> Iterator[Block]:
        indents: list[float] = []
        for group in self._group_lines(_join_lines(runs)):
            first = group.lines[0]
            if level := self._get_heading_level(group):
                indents.clear()
                yield Block(BlockKind.HEADING, join_runs(group.lines), level)
            elif group.is_item:
                while indents and first.x0 < indents[-1] + 0.6 * first.height:
                    indents.pop()
                if indents and first.x0 > indents[-1] + 8 * first.height:  # The next column.
                    indents.clear()
                indents.append(first.x0)
                yield Block(BlockKind.LIST_ITEM, join_runs(group.lines), min(len(indents) - 1, _MAX_ITEM_LEVEL))
            else:
                indents.clear()
                yield Block(BlockKind.PARAGRAPH, _unwrap_lines(group))

    def _get_line_style(self, line: Run) -> Style:
        """Return the style of `line`: large or bold only if both ends are. A list marker's font is ignored."""
        style = self._styles(line.last)
        if style.is_bold or style.size > self._body.size:
            word = min(line.first + bool(markers.ITEM.match(line.text)), line.last)
            other = self._styles(word)
            return Style(min(style.size, other.size), style.is_bold and other.is_bold)
        return style if style.size == self._body.size else max(style, self._styles(line.first))

    def _group_lines(self, lines: list[Run]) -> list[_Group]:
        groups: list[_Group] = []
        for line in lines:
            style, is_marked = self._get_line_style(line), markers.ITEM.match(line.text) is not None
            if groups and self._is_continuation(groups[-1], line, style, is_marked):
                groups[-1].lines.append(line)
                groups[-1].right = max(groups[-1].right, line.x1)
            else:
                groups.append(_Group([line], style, is_marked, line.x1))
        return groups

    def _is_continuation(self, group: _Group, line: Run, style: Style, is_marked: bool) -> bool:
        last = group.lines[-1]
        height = min(line.bottom - line.top, last.bottom - last.top)
        if line.top < last.top or line.x0 > last.x1 or line.x1 < last.x0:
            return False
        if line.top - last.bottom > 0.45 * height and not 0 < line.bottom - last.bottom < min(
            1.15 * self._pitch, 2.5 * height
        ):
            return False
        is_short = last.x1 < max(group.right, line.x1) - 3 * height
        if style != group.style:
            if max(style.size, group.style.size) > self._size_step * min(style.size, group.style.size):
                return False
            if style.is_bold != group.style.is_bold and (is_short or last.text[-1] in ".:"):
                return False
        if is_marked:  # A sentence may happen to wrap before a dash or a number.
            starts_item = group.is_item or is_short or last.text[-1] in ".:;?!" or line.x0 > last.x0 + 0.5 * height
            return not (starts_item or markers.BULLET_SYMBOL.match(line.text))
        if group.is_item:
            return line.x0 > group.lines[0].x0 + 0.3 * height or not (is_short or last.text[-1] in ".:")
        is_indented = line.x0 > last.x0 + 0.6 * height and line.x1 > last.x1 - height
        return not (is_indented and last.text[-1] in '.:?!"\u201d\u3002' and (is_short or len(group.lines) > 1))

    def _get_heading_level(self, group: _Group) -> int:
        """Return the heading level of `group`, or 0 if it is not a heading."""
        if len(group.lines) > _MAX_HEADING_LINES:
            return 0
        text, first = join_runs(group.lines), group.lines[0]
        if len(text) > _MAX_HEADING_LENGTH or text[-1] in ",;" or first.height > first.x1 - first.x0:
            return 0
        ratio = group.style.size / max(self._body.size, 0.1)
        if self._is_sparse_page and group.style.size >= _POSTER_SIZE and ratio >= 1:
            ratio = _LEVEL_SIZES[0]
        section = markers.SECTION.match(text)
        is_title_like = ratio > 0.9 and text[-1] != "." and not text[0].islower() and len(group.lines) < 3
        is_bold = group.style.is_bold and not self._body.is_bold
        is_capitals = bool(section) and text.isupper()
        is_subsection = bool(section and "." in section[1]) and len(text) < 60 and not text[-1].isdigit()
        if ratio < self._size_step and not (is_title_like and (is_bold or is_capitals or is_subsection)):
            return 0
        if self._body.is_guessed and (text[0].islower() or len(first.text) > 70):
            return 0
        is_sentence = text[-1] == "."
        if (is_sentence and text[0].islower()) or (ratio < 1.3 and (is_sentence or text[0].islower() or "=" in text)):
            return 0
        if markers.BULLET.match(text) or markers.CAPTION.match(text) or markers.LEADER.search(text):
            return 0
        if not markers.WORD.search(text):
            return 0
        by_size = 1 + sum(ratio < size for size in _LEVEL_SIZES)
        return min(2 + section[1].count("."), 6) if section and by_size > 1 else by_size


def _join_lines(runs: Sequence[Run]) -> list[Run]:
    lines: list[Run] = []
    for run in runs:
        if lines and run.x0 > (last := lines[-1]).x0 and run.top < last.bottom and run.is_on_line_with(last):
            longer = last if len(last.text) > len(run.text) else run
            text, right = f"{last.text} {run.text}", max(last.x1, run.x1)
            lines[-1] = Run(text, last.first, run.last, -1, last.x0, longer.top, right, longer.bottom)
        else:
            lines.append(run)
    return lines


def _unwrap_lines(group: _Group) -> str:
    """Join the lines of `group`, but keep the break after a short line, as in an address or a listing."""
    full_line_x = group.right - 0.25 * (group.right - group.lines[0].x0)
    ends = ["\n" if line.x1 < full_line_x or markers.LEADER.search(line.text[-16:]) else " " for line in group.lines]
    return "".join([line.text + end for line, end in zip(group.lines, ends, strict=True)])[:-1]
