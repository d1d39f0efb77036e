"""Find the matches of a query in a text. They agree with the index, since both use the same folding."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from schemas.search import Snippet, Span
from transforms.search.text import languages
from transforms.search.text.breaks import Breaks, find_breaks, iter_joined_spellings
from transforms.search.text.folding import FoldedText
from transforms.search.text.query import Term, iter_positive_terms, parse_query

_SNIPPET_CHARACTERS = 220
_LEAD_CHARACTERS = 60
_SPACE = re.compile(r"\s+")


def find(query: str, text: str, joins: Sequence[int] = ()) -> list[Span]:
    """Return the sorted spans of the terms of `query` in `text`, with overlaps merged. `joins` is `Words.joins`."""
    node, folded = parse_query(query), FoldedText(text)
    tokens, language = set(folded.text.split()), languages.select_stemmer(text)

    def list_by_prefix(prefix: str) -> list[str]:
        return [token for token in tokens if token.startswith(prefix)]

    get_forms = functools.partial(languages.find_word_forms, language=language, list_by_prefix=list_by_prefix)
    return find_spans(iter_positive_terms(node), folded, get_forms, find_breaks(text, joins)) if node else []


def find_spans(
    terms: Iterable[Term], folded: FoldedText, get_forms: Callable[[str], Collection[str]], breaks: Breaks
) -> list[Span]:
    """Return the sorted, merged spans of `terms`. `get_forms` returns the inflected forms of a word."""
    spans: list[Span] = []
    for term in terms:
        word, is_prefix = term.spellings[0][0], term.kind == "prefix"
        variants = get_forms(word) if term.kind == "word" else _find_similar_words(word, term.max_edits, folded)
        spans += find_occurrences((*term.spellings, *((other,) for other in variants)), folded, is_prefix)
        for spelling in term.spellings:
            spans += find_joined_occurrences(spelling, folded, breaks, is_prefix)
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def find_occurrences(
    spellings: Iterable[tuple[str, ...]], folded: FoldedText, is_prefix: bool = False
) -> Iterator[Span]:
    text = folded.text
    for spelling in set(spellings):
        if len(spelling) == 1 and not is_prefix:  # Faster than compiling a pattern for each form.
            needle, offset = f" {spelling[0]} ", -1
            while (offset := text.find(needle, offset + 1)) >= 0:
                yield folded.get_source_span(offset + 1, offset + len(needle) - 1)
        else:
            offset = 0
            while match := _compile_phrase(spelling, is_prefix).search(text, offset):  # Matches may overlap.
                yield folded.get_source_span(offset := match.start() + 1, match.end())


def find_joined_occurrences(
    spelling: tuple[str, ...], folded: FoldedText, breaks: Breaks, is_prefix: bool = False
) -> Iterator[Span]:
    """Yield the occurrences of `spelling` in which dehyphenation has joined two of its tokens."""
    for pair, joined in iter_joined_spellings(spelling) if breaks else ():
        for start, end in find_occurrences([joined], folded, is_prefix) if pair in breaks else ():
            if any(start < offset < end for offset in breaks[pair]):
                yield start, end


@functools.lru_cache(maxsize=4096)
def _compile_phrase(spelling: tuple[str, ...], is_prefix: bool) -> re.Pattern[str]:
    return re.compile(" " + " +".join(map(re.escape, spelling)) + ("[^ ]*" if is_prefix else "(?= )"))


def _find_similar_words(word: str, max_edits: int, folded: FoldedText) -> list[str]:
    letters = set(word)
    return [
        other
        for other in (set(folded.text.split()) if max_edits else ())
        if abs(len(other) - len(word)) <= max_edits
        and len(letters.difference(other)) <= max_edits
        and _is_within_edits(word, other, max_edits)
    ]


def _is_within_edits(word: str, other: str, max_edits: int) -> bool:
    """An edit inserts, deletes or replaces a character, or transposes two adjacent ones."""
    if word == other or not max_edits:
        return word == other
    prefix_length = len(os.path.commonprefix([word, other]))  # noqa: RUF071
    word, other = word[prefix_length:], other[prefix_length:]
    suffix_pairs = [(word[1:], other), (word, other[1:]), (word[1:], other[1:])]
    if word[:2] == other[1::-1]:
        suffix_pairs.append((word[2:], other[2:]))
    return any(_is_within_edits(*suffixes, max_edits - 1) for suffixes in suffix_pairs)


def build_snippet(text: str, spans: list[Span]) -> Snippet:
    """Return the window of `text` that contains the most distinct matches among `spans`."""
    window_length, words = _SNIPPET_CHARACTERS - _LEAD_CHARACTERS, [text[start:end].lower() for start, end in spans]
    best_index, max_count, last = 0, 0, 0
    for first, (start, _) in enumerate(spans):
        while last < len(spans) and spans[last][0] < start + window_length:
            last += 1
        if (count := len(set(words[first:last]))) > max_count:
            best_index, max_count = first, count
    match_start, match_end = spans[best_index] if spans else (0, 0)
    start = max(match_start - _LEAD_CHARACTERS, 0)
    end = max(start + _SNIPPET_CHARACTERS, match_end)
    if start and (space := _SPACE.search(text, start, match_start)):
        start = space.end()
    if space := _SPACE.search(text, end, end + _LEAD_CHARACTERS // 3):
        end = space.start()
    line, marks = "…" if start else "", []
    for left, right in spans:
        if start <= left < end:
            line += _SPACE.sub(" ", text[start:left])
            marked = _SPACE.sub(" ", text[left:right])
            marks.append((len(line), len(line) + len(marked)))
            line, start = line + marked, right
    return Snippet(line + _SPACE.sub(" ", text[start:end]) + ("…" if end < len(text) else ""), marks)
