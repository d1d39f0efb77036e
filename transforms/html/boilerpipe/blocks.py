"""Boilerpipe's text blocks. Its rules are tuned to these word counts, so tokenization must match the original."""

import re
from dataclasses import dataclass, field

from transforms.html.parsing import Attributes, Listener

_IGNORED = frozenset("style script option object applet noscript template title".split())
_INLINE = frozenset("strike u b i em strong span sup code tt sub var font".split())
_SPACED = frozenset({"abbr", "acronym"})
_HEADINGS = frozenset({"h1", "h2", "h3"})
_LINE_COLUMNS = 80
# Java's definition of white space excludes no-break spaces.
_SPACES = r"\t-\r\x1c-\x20\u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000"
_SPACE = re.compile(f"[{_SPACES}]")
_PUNCTUATION = r"""["'.,!@\-:;$?()/]"""
_LETTERS = r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0e31-\u0e4e]"
_NON_LETTERS = rf"[^ {_LETTERS[1:]}"
# A token ends at a space, and between a letter and a non-letter unless either one is in `_PUNCTUATION`.
_TOKEN = re.compile(
    rf"[^ ](?:(?<={_LETTERS}){_LETTERS}+|{_PUNCTUATION}|(?<={_PUNCTUATION})[^ ]|(?<={_NON_LETTERS}){_NON_LETTERS})*+",
)
_WORD = re.compile(r"[^\W_]")


@dataclass(slots=True, eq=False)
class TextBlock:
    """`first` and `last` are the indexes of the first and last original block merged into this one."""

    lines: list[str]
    word_count: int = 0
    linked_word_count: int = 0
    wrapped_word_count: int = 0
    wrapped_line_count: int = 1
    first: int = 0
    last: int = 0
    depth: int = 0
    is_content: bool = False
    is_heading: bool = False
    is_list_item: bool = False
    labels: set[str] = field(default_factory=set)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def text_density(self) -> float:
        return self.wrapped_word_count / self.wrapped_line_count

    @property
    def link_density(self) -> float:
        return self.linked_word_count / self.word_count if self.word_count else 0

    @property
    def dense_word_count(self) -> int:
        return self.word_count if self.text_density >= 9 else 0

    def merge(self, other: TextBlock) -> None:
        self.lines += other.lines
        self.word_count += other.word_count
        self.linked_word_count += other.linked_word_count
        self.wrapped_word_count += other.wrapped_word_count
        self.wrapped_line_count = self.wrapped_line_count + other.wrapped_line_count if self.wrapped_word_count else 1
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.depth = min(self.depth, other.depth)
        self.is_content |= other.is_content
        self.is_heading |= other.is_heading
        self.is_list_item |= other.is_list_item
        self.labels |= other.labels


class BlockParser(Listener):
    def __init__(self, max_blocks: int) -> None:
        super().__init__(max_blocks)
        self.blocks: list[TextBlock] = []
        self._runs: list[tuple[list[str], bool]] = []  # Text fragments between link boundaries, with an is-linked flag.
        self._depth = self._block_depth = self._in_ignored = self._in_headings = self._in_items = 0
        self._in_link = False

    def start(self, tag: str, attributes: Attributes) -> None:
        self.record_start_tag(tag, attributes)
        self._handle_tag(tag, 1)

    def end(self, tag: str) -> None:
        self.record_end_tag(tag)
        self._handle_tag(tag, -1)

    def _handle_tag(self, tag: str, step: int) -> None:
        if tag in _INLINE:
            return
        if tag == "a" or tag in _SPACED:
            if self._runs and not self._runs[-1][0][-1][-1].isspace():
                self._runs[-1][0].append(" ")
            if tag == "a":
                self._in_link = step > 0
                self._depth += step
            return
        if self._runs:
            self.end_block()
        self._depth += step
        self._in_ignored += step * (tag in _IGNORED)
        self._in_headings += step * (tag in _HEADINGS)
        self._in_items += step * (tag == "li")

    def data(self, text: str) -> None:
        if self._captured is not None:
            self._captured.append(text)
        if self._in_ignored or not text:
            return
        if not self._runs:
            if not text.strip(" \t\r\n"):
                return
            self._block_depth = self._depth
        if self._runs and self._runs[-1][1] == self._in_link:
            self._runs[-1][0].append(text)
        else:
            self._runs.append(([text], self._in_link))

    def end_block(self) -> None:
        runs = [(_SPACE.sub(" ", "".join(fragments)), is_linked) for fragments, is_linked in self._runs]
        self._runs = []
        if not (text := " ".join(filter(None, "".join(run for run, _ in runs).split(" ")))):
            return
        self.count_block()
        block = TextBlock([text], first=len(self.blocks), last=len(self.blocks), depth=self._block_depth)
        block.is_heading, block.is_list_item = self._in_headings > 0, self._in_items > 0
        _count_words(block, runs)
        self.blocks.append(block)


def _count_words(block: TextBlock, runs: list[tuple[str, bool]]) -> None:
    """Set the word counts of `block`. Text density counts only full lines, after wrapping at `_LINE_COLUMNS`."""
    full_line_count, column, line_word_count = 0, -1, 0
    for run, is_linked in runs:
        for word in filter(_WORD.search, _TOKEN.findall(run)):
            block.word_count += 1
            block.linked_word_count += is_linked
            line_word_count += 1
            column += len(word) + 1
            if column > _LINE_COLUMNS:
                full_line_count, column, line_word_count = full_line_count + 1, len(word), 1
    block.wrapped_word_count = block.word_count - line_word_count
    block.wrapped_line_count = full_line_count
    if not block.wrapped_word_count:
        block.wrapped_word_count, block.wrapped_line_count = block.word_count, 1
