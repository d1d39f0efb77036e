"""Scores of Markdown against reference Markdown. Both sides are read by the same Markdown and HTML parsers."""

import re
from collections import Counter
from html.parser import HTMLParser
from itertools import pairwise, product, zip_longest

from markdown_it import MarkdownIt
from rapidfuzz.distance import Indel

# Lists are left as text, since a renderer would drop their numbers.
_RENDERER = MarkdownIt("commonmark").enable("table").disable(["list", "code"])
_BULLET = re.compile(r"(?m)^\s*[-*+] ")
_SEPARATOR_TAGS = {"p", "br", "td", "th"}
_HEADINGS = {f"h{level}" for level in range(1, 7)}


class ParsedMarkdown(HTMLParser):
    """The text, headings and tables of a Markdown string. A table is a list of rows of cell texts."""

    def __init__(self, markdown: str) -> None:
        super().__init__()
        self.text, self._start = "", 0
        self.headings: list[str] = []
        self.tables: list[list[list[str]]] = []
        self._attributes: dict[str, str | None] = {}
        self._covered: set[tuple[int, int]] = set()
        self.feed(_RENDERER.render(_BULLET.sub("\n", markdown)))
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.text += " " * (tag in _SEPARATOR_TAGS)
        if tag == "table":
            self.tables.append([[]])
            self._covered.clear()
        elif tag == "tr" and self.tables:
            self.tables[-1].append([])
        elif tag in ("td", "th", *_HEADINGS):
            self._start, self._attributes = len(self.text), dict(attrs)

    def handle_endtag(self, tag: str) -> None:
        letters = re.sub(r"\W", "", self.text[self._start :])
        if tag in ("td", "th") and self.tables:
            self._add_cell(self.tables[-1], letters)
        elif tag in _HEADINGS:
            self.headings.append(letters)

    def _add_cell(self, rows: list[list[str]], letters: str) -> None:
        """Append a cell to the last row. The other positions that it spans are empty, as in a Markdown table."""
        while (len(rows), len(rows[-1])) in self._covered:
            rows[-1].append("")
        height, width = (int(self._attributes.get(name) or 1) for name in ("rowspan", "colspan"))
        row, column = len(rows), len(rows[-1])
        self._covered.update(product(range(row, row + height), range(column, column + width)))
        rows[-1].append(letters)

    def handle_data(self, data: str) -> None:
        self.text += data

    def count_adjacent_cells(self) -> Counter[object]:
        """Count the pairs of each non-empty cell with the next non-empty cell to its right and below it."""
        pairs: Counter[object] = Counter()
        for rows in self.tables:
            columns = zip_longest(*rows, fillvalue="")
            for direction, lines in (("across", rows), ("down", columns)):
                pairs.update((direction, *pair) for line in lines for pair in pairwise(filter(None, line)))
        return pairs


def compute_nid(actual: ParsedMarkdown, expected: ParsedMarkdown) -> float:
    return float(Indel.normalized_similarity(" ".join(actual.text.split()), " ".join(expected.text.split())))


def format_agreement[Key](pages: list[tuple[Counter[Key], Counter[Key]]]) -> str:
    """Format precision, recall and F1 for `pages`, which has the (actual, expected) counts of each page."""
    shared = sum((actual & expected).total() for actual, expected in pages)
    actual, expected = (max(sum(page[side].total() for page in pages), 1) for side in (0, 1))
    return f"P {shared / actual:.3f} R {shared / expected:.3f} F1 {2 * shared / (actual + expected):.3f}"
