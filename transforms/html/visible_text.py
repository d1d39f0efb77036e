"""Parsing of a web page's visible text into blocks, each with its enclosing element."""

import re
from collections.abc import Container
from typing import NamedTuple

from transforms.html.parsing import Attributes, Listener

_UNRENDERED = frozenset(
    "script style title template iframe noembed noframes datalist rp audio video desc defs metadata".split()
)
_INLINE = frozenset(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i img ins kbd label mark nobr picture q rb rt ruby s "
    "samp small source span strike strong sub sup time tt u var wbr o:p math mi mn mo mrow msub msup "
    "svg g path use circle ellipse rect line polygon polyline symbol tspan".split()
)
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


class Element:
    __slots__ = ("attributes", "depth", "parent", "tag")

    def __init__(self, tag: str, attributes: Attributes, parent: Element | None) -> None:
        self.tag, self.attributes, self.parent = tag, attributes, parent
        self.depth: int = parent.depth + 1 if parent else 0

    def list_ancestry(self, visited: Container[object]) -> list[Element]:
        """Return this element and its ancestors that are not in `visited`, outermost first."""
        ancestry = []
        element: Element | None = self
        while element and element not in visited:
            ancestry.append(element)
            element = element.parent
        return ancestry[::-1]

    @property
    def is_hidden(self) -> bool:
        return self.tag == "noscript" or _has_hiding_attribute(self.attributes)


def _has_hiding_attribute(attributes: Attributes) -> bool:
    return "hidden" in attributes or ("style" in attributes and _NOT_DISPLAYED.search(attributes["style"]) is not None)


class Block(NamedTuple):
    """`link_length` is in characters. `container` is the innermost element that contains all of `text`."""

    text: str
    link_length: int
    container: Element


class VisibleTextParser(Listener):
    def __init__(self, max_blocks: int) -> None:
        super().__init__(max_blocks)
        self.blocks: list[Block] = []
        self._current = self._container = Element("", {}, None)
        self._min_depth = 0  # The minimum depth since the start of the block.
        self._fragments: list[str] = []
        self._link_length = self._in_links = self._in_unrendered = self._in_pre = 0

    def list_visible_blocks(self) -> list[Block]:
        """Return the visible blocks, or all blocks if the page hides everything until a script runs."""
        hidden: dict[Element | None, bool] = {None: False}
        for block in self.blocks:
            for element in block.container.list_ancestry(hidden):
                hidden[element] = hidden[element.parent] or element.is_hidden
        return [block for block in self.blocks if not hidden[block.container]] or self.blocks

    def start(self, tag: str, attributes: Attributes) -> None:
        self.record_start_tag(tag, attributes)
        if self._in_unrendered or tag in _UNRENDERED or (tag in _INLINE and _has_hiding_attribute(attributes)):
            self._in_unrendered += 1
            return
        if tag == "a":
            self._in_links += "href" in attributes
        elif tag not in _INLINE:
            if self._fragments:
                self.end_block()
            self._in_pre += tag == "pre"
        self._current = Element(tag, attributes, self._current)

    def end(self, tag: str) -> None:
        if self._captured is not None:
            self.record_end_tag(tag)
        if self._in_unrendered:
            self._in_unrendered -= 1
            return
        if tag == "a":
            self._in_links -= "href" in self._current.attributes
        elif tag not in _INLINE:
            if self._fragments:
                self.end_block()
            self._in_pre -= tag == "pre"
        self._current = self._current.parent or self._current
        if self._current.depth < self._min_depth:
            self._min_depth = self._current.depth

    def data(self, text: str) -> None:
        if self._captured is not None:
            self._captured.append(text)
        if self._in_unrendered:
            return
        if text.isspace():
            if self._fragments:
                self._fragments.append(text)
            return
        if not self._fragments:
            self._container, self._min_depth = self._current, self._current.depth
        while self._container.depth > self._min_depth and self._container.parent:
            self._container = self._container.parent
        self._fragments.append(text)
        if self._in_links:
            self._link_length += len(text.strip())

    def end_block(self) -> None:
        text, link_length = "".join(self._fragments), self._link_length
        self._fragments, self._link_length = [], 0
        text = text.replace("\r\n", "\n").strip("\n").rstrip() if self._in_pre else " ".join(text.split())
        if text:
            self.count_block()
            self.blocks.append(Block(text, min(link_length, len(text)), self._container))
