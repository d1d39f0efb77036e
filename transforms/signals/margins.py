"""Detection of running headers and footers."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

CONTEXT_PAGES = 2  # Pages compared in each direction, since left and right pages may differ.

_MAX_LINE_COUNT = 4
_MAX_LINE_LENGTH = 250
_MARGIN, _NARROW_MARGIN = 0.2, 0.1  # Fractions of the page height.
_GAP = 0.6  # In line heights. Exceeds the gap between the lines of a paragraph.
_ROW_GAP = 1.5  # In line heights. The maximum gap between a table's header and its first row.
_TITLE_POINTS, _TITLE_RATIO = 17, 1.35  # A title exceeds this height, and this ratio to the body's line height.
_NUMBER = re.compile(r"(\d{1,9})")
_PAGE_NUMBER = re.compile(
    r"[-\u2013\u2014(\[ ]*(?:(?i:page|p\.|seite|p[aá]gina) ?)?(?:[1-9]\d{0,3}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
    r"(?: ?(?:/|of|von|de|sur) ?\d{1,4})?[-\u2013\u2014)\] ]*"
)


class WordColumns(NamedTuple):
    """The word offsets and boxes of a batch of pages, by column."""

    starts: Sequence[int]
    tops: Sequence[float]
    bottoms: Sequence[float]
    lefts: Sequence[float]
    rights: Sequence[float]


class Edge(NamedTuple):
    """The candidate header or footer lines of a page, outermost first.

    `boundaries` are the line counts after which the body could begin. `depth` is the distance from the page edge as a
    fraction of the page height, or None for a page without boxes.
    """

    lines: list[str]
    boundaries: list[int]
    depth: float | None = None


_NO_EDGE = Edge([], [])


def find_edges(text: str, words: WordColumns, first: int, stop: int, height: float | None) -> tuple[Edge, Edge]:
    """Return the header and footer candidates of the page that has `words[first:stop]`."""
    first_lines, last_lines = text.split("\n", _MAX_LINE_COUNT)[:-1], text.rsplit("\n", _MAX_LINE_COUNT)[:0:-1]
    if first == stop or not height:
        return _find_edge_by_text(first_lines), _find_edge_by_text(last_lines)
    header = _find_edge_by_position(first_lines, words, first, stop, height, 0)
    return header, _find_edge_by_position(last_lines, words, first, stop, height, len(text))


def _find_edge_by_text(lines: list[str]) -> Edge:
    """Without boxes, the candidates are the outermost of `lines` and those before an empty line."""
    return Edge(lines, [count for count in range(1, len(lines) + 1) if count == 1 or not lines[count - 1].strip()])


def _find_edge_by_position(
    lines: list[str], words: WordColumns, first: int, stop: int, height: float, offset: int
) -> Edge:
    """`offset` is the text offset of the outer end of `lines`. Either margin counts: a footer may come first."""
    starts, tops, bottoms = words[:3]
    is_footer = offset > 0
    middle_index = (first + stop) // 2
    max_height = max(_TITLE_POINTS, _TITLE_RATIO * (bottoms[middle_index] - tops[middle_index]))
    boundaries: list[int] = []
    depth = 0.0
    for count, line in enumerate(lines, 1):
        offset += -len(line) - 1 if is_footer else len(line) + 1
        split_index = bisect_left(starts, offset, first, stop)
        if not first < split_index < stop or len(line) > _MAX_LINE_LENGTH:
            break
        outer_index, inner_index = (split_index, split_index - 1) if is_footer else (split_index - 1, split_index)
        top, bottom = tops[outer_index], bottoms[outer_index]
        line_depth = min(bottom, height - top) / height
        is_title = bottom - top > max_height and not line.isdigit()
        if is_title or line_depth > (_NARROW_MARGIN if boundaries else _MARGIN):
            break
        depth = depth or line_depth
        if max(tops[inner_index] - bottom, top - bottoms[inner_index]) > _GAP * (bottom - top):
            is_close_above = not is_footer and 0 < tops[inner_index] - bottom < _ROW_GAP * (bottom - top)
            if not is_close_above or not _is_table_header(words, first, split_index, stop):
                boundaries.append(count)
    return Edge(lines, boundaries, depth) if boundaries else _NO_EDGE


def _is_table_header(words: WordColumns, first: int, split_index: int, stop: int) -> bool:
    """Return True if the line that ends before the word `split_index` has the same columns as the next line."""
    upper = _find_gutters(words, range(split_index - 1, first - 1, -1))
    lower = _find_gutters(words, range(split_index, stop)) if upper else []
    shared = sum(
        any(left < lower_right and lower_left < right for lower_left, lower_right in lower) for left, right in upper
    )
    return bool(upper) and 2 * shared > max(len(upper), len(lower))


def _find_gutters(words: WordColumns, word_indexes: range) -> list[tuple[float, float]]:
    """Return the x ranges of the wide gaps in the line of the first of `word_indexes`."""
    top, bottom = words.tops[word_indexes[0]], words.bottoms[word_indexes[0]]
    gutters = []
    for word in word_indexes[1:]:
        if not top < (words.tops[word] + words.bottoms[word]) / 2 < bottom:
            break
        before = min(word, word - word_indexes.step)
        if words.lefts[before + 1] - words.rights[before] > bottom - top:
            gutters.append((words.rights[before], words.lefts[before + 1]))
    return gutters


def measure_running_lines(edge: Edge, others: Sequence[tuple[int, Edge]]) -> int:
    """Return the length of the running lines of `edge`. `others` are (page offset, edge) of nearby pages."""
    count = 0
    for line in edge.lines[: edge.boundaries[-1]]:
        if line.strip() and not _is_running(line, count, edge, others):
            break
        count += 1
    while count and count not in edge.boundaries:
        count -= 1
    return sum(map(len, edge.lines[:count])) + count


def _is_running(line: str, line_index: int, edge: Edge, others: Sequence[tuple[int, Edge]]) -> bool:
    if edge.depth is None:
        # Plain text is also paginated by length, so a closing brace or a rule can recur by chance.
        if len(line) > _MAX_LINE_LENGTH or not any(map(str.isalnum, line)):
            return False
    elif _PAGE_NUMBER.fullmatch(line) and (others or edge.depth < _NARROW_MARGIN):
        return True
    return any(line in other.lines for _, other in others) or _has_page_counter(line, line_index, edge, others)


def _has_page_counter(line: str, line_index: int, edge: Edge, others: Sequence[tuple[int, Edge]]) -> bool:
    """Return True if a number in `line` increases with the page number."""
    parts = _NUMBER.split(line)
    if len(parts) == 1:
        return False
    # A page number at either end of the line may be next to a section name that changes.
    ends = [
        int(parts[number_index])
        for number_index, text_index in ((1, 0), (-2, -1))
        if not parts[text_index] and edge.depth is not None
    ]
    for distance, other in others:
        if line_index < len(other.lines):
            other_parts = _NUMBER.split(other.lines[line_index])
            if parts[::2] == other_parts[::2]:
                steps = {
                    int(other_number) - int(number)
                    for number, other_number in zip(parts[1::2], other_parts[1::2], strict=True)
                }
                if steps <= {0, distance}:
                    return True
            if len(other_parts) > 1 and not line_index:
                for number_index, text_index in (1, 0), (-2, -1):
                    if not other_parts[text_index] and int(other_parts[number_index]) - distance in ends:
                        return True
    return False
