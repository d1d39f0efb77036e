"""Find alert terms in a text."""

import functools
import itertools
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from schemas.search import Span
from transforms.search.text.breaks import Breaks, find_breaks
from transforms.search.text.folding import FoldedText, tokenize_text
from transforms.search.text.matching import find_joined_occurrences, find_occurrences
from transforms.search.text.query import parse_phrase

_MARGIN_CHARACTERS = 100
_LINE_END_HYPHEN = re.compile(r"(?<=\w)[-\u2010] *\n *(?=\w)")
_SOFT_HYPHEN = "\u00ad"  # Folding removes it, so it can replace a character without shifting offsets.
_SPACED_LETTERS = re.compile(r"(?<!\w)[^\W\d_](?:\s+[^\W\d_](?!\w)){3,}")
_MIN_SPACED_LETTERS = 4


@functools.lru_cache(maxsize=1)
def _index_by_longest_token(terms: tuple[str, ...]) -> dict[str, list[tuple[str, tuple[str, ...]]]]:
    index = defaultdict(list)
    for term in terms:
        for spelling in parsed.spellings if (parsed := parse_phrase(term)) else ():
            index[max(spelling, key=len)].append((term, spelling))
    return dict(index)


@functools.lru_cache(maxsize=1)
def _index_by_initial_letters(terms: tuple[str, ...]) -> dict[str, list[tuple[str, str]]]:
    index = defaultdict(list)
    for term in terms:
        letters = "".join(tokenize_text(term))
        index[letters[:_MIN_SPACED_LETTERS]].append((term, letters))
    return dict(index)


class TermMatcher:
    """Searches a text only for the terms whose tokens it contains, so the cost hardly grows with the term count."""

    def __init__(self, terms: tuple[str, ...]) -> None:
        self._by_longest_token = _index_by_longest_token(terms)
        self._by_initial_letters = _index_by_initial_letters(terms)
        self.max_match_length = 2 * max(map(len, terms), default=0) + _MARGIN_CHARACTERS

    def find_terms(self, text: str, joins: Sequence[int] = ()) -> list[tuple[Span, str]]:
        """Return the sorted (span, term) matches in `text`. `joins` are the offsets of removed line-end hyphens.

        Such a hyphen may split one word or link two, so both interpretations are matched.
        """
        matches = set(self._find_in_folded(FoldedText(text), find_breaks(text, joins)))
        matches.update(self._find_letter_spaced(text))
        if (joined := _LINE_END_HYPHEN.sub(lambda gap: _SOFT_HYPHEN * len(gap[0]), text)) != text:
            matches.update(self._find_in_folded(FoldedText(joined), {}))
        if joins:
            separated = " ".join(text[start:end] for start, end in itertools.pairwise((0, *joins, len(text))))
            spaces = [offset + count for count, offset in enumerate(joins)]
            for (start, end), term in self._find_in_folded(FoldedText(separated), {}):
                matches.add(((start - bisect_left(spaces, start), end - bisect_left(spaces, end)), term))
        return sorted(matches)

    def _find_letter_spaced(self, text: str) -> Iterator[tuple[Span, str]]:
        """Match markings such as "T O P S E C R E T", whose text has lost its word boundaries."""
        for run in _SPACED_LETTERS.finditer(text):
            offsets = range(*run.span())
            folded = [(offset, letter) for offset in offsets for letter in "".join(tokenize_text(text[offset]))]
            run_letters = "".join(letter for _, letter in folded)
            for index in range(len(run_letters) - _MIN_SPACED_LETTERS + 1):
                for term, letters in self._by_initial_letters.get(run_letters[index : index + _MIN_SPACED_LETTERS], ()):
                    if run_letters.startswith(letters, index):
                        yield (folded[index][0], folded[index + len(letters) - 1][0] + 1), term

    def _find_in_folded(self, folded: FoldedText, breaks: Breaks) -> Iterator[tuple[Span, str]]:
        words = set(folded.text.split()).union(*breaks)
        for word in self._by_longest_token.keys() & words:
            for term, spelling in self._by_longest_token[word]:
                if words.issuperset(spelling):
                    spans = *find_occurrences([spelling], folded), *find_joined_occurrences(spelling, folded, breaks)
                    yield from ((span, term) for span in spans)
