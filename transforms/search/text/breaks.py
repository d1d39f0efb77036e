"""Words hyphenated at a line break. The page's text joins the halves, although they may be two words: well-known."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from transforms.search.text.folding import UNSPACED, fold_text

_MAX_FRAGMENT_LENGTH = 60

Pair = tuple[str, str]
Breaks = dict[Pair, list[int]]


def find_breaks(text: str, joins: Sequence[int]) -> Breaks:
    """Map each pair of folded fragments around one of `joins` (see `Words.joins`) to the offsets where it occurs."""
    breaks = defaultdict(list)
    for offset in joins:
        if not UNSPACED.match(text, offset):
            left = fold_text(text[max(offset - _MAX_FRAGMENT_LENGTH, 0) : offset]).rpartition(" ")[2]
            right = fold_text(text[offset : offset + _MAX_FRAGMENT_LENGTH]).partition(" ")[0]
            if left and right:
                breaks[left, right].append(offset)
    return dict(breaks)


def iter_joined_spellings(spelling: tuple[str, ...]) -> Iterator[tuple[Pair, tuple[str, ...]]]:
    """Yield each pair of adjacent tokens in `spelling`, and the spelling with that pair concatenated."""
    for index, (left, right) in enumerate(itertools.pairwise(spelling)):
        yield (left, right), (*spelling[:index], left + right, *spelling[index + 2 :])
