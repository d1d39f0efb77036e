"""Derive the logical order of lines with Hebrew or Arabic from glyph positions.

PDFium reverses only some runs and pdfminer none, so an engine's glyph order is unreliable.
"""

import functools
import itertools
import operator
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from transforms.text.glyphs import NEWLINE, RIGHT_TO_LEFT, Glyphs

_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "1", "AN": "1", "CS": ",", "ES": ",", "ET": "%", "NSM": "M"}
_NUMBER = r"%*1+(?:,1+)*%*"
# A left-to-right run within a right-to-left line: Latin letters and everything between them, or a number.
_LTR_RUN = re.compile(rf"(?:{_NUMBER})?L(?:[^R]*[L1])?|{_NUMBER}")
_RTL_RUN = re.compile(r"R(?:[^L]*R)?")
_BRACKETS = {char: pair for pair in ("()", "[]", "{}", "«»") for char in pair}


@dataclass(slots=True)
class _Cluster:
    """One painted glyph: a letter or ligature, and its marks."""

    indices: list[int]
    kind: str
    middle: float


@functools.cache
def _get_bidi_class(char: str) -> str:
    return _CLASSES.get(unicodedata.bidirectional(char), " ")


@functools.cache
def _list_ligatures() -> frozenset[str]:
    forms = itertools.chain(range(0xFB1D, 0xFE00), range(0xFE70, 0xFEFD))
    return frozenset(unicodedata.normalize("NFKC", chr(form)) for form in forms)


def to_logical_order(glyphs: Glyphs, kinds: NDArray[np.uint8], pages: list[int], reverses_ligatures: bool) -> Glyphs:
    order, codes = np.arange(len(kinds)), glyphs.codes.copy()
    for page in pages:
        first, end = glyphs.page_bounds[page : page + 2].tolist()
        chars = list(map(chr, codes[first:end].tolist()))
        classes = list(map(_get_bidi_class, chars))
        is_rtl_page = classes.count("R") > classes.count("L")
        left, _, right, _ = glyphs.measure_boxes(order[first:end]).tolist()
        breaks = (kinds[first:end] <= NEWLINE).nonzero()[0].tolist()
        for start, stop in zip([0, *(index + 1 for index in breaks)], breaks, strict=False):
            if start < stop and kinds[first + start : first + stop].max() == RIGHT_TO_LEFT:
                clusters = _build_clusters(
                    chars, classes, start, left[start:stop], right[start:stop], reverses_ligatures
                )
                line = _order_clusters(clusters, is_rtl_page)
                order[first + start : first + stop] = np.add(line, first)
                _orient_brackets(chars, line)
        codes[first:end] = list(map(ord, chars))
    return glyphs.apply_order(order, codes[order])


def _build_clusters(
    chars: list[str], classes: list[str], start: int, left: list[float], right: list[float], reverses_ligatures: bool
) -> list[_Cluster]:
    """Return the clusters of the line that begins at `start`, from left to right."""
    clusters: list[_Cluster] = []
    marks: list[_Cluster] = []
    sides = list(zip(left, right, strict=True))
    firsts = [0, *itertools.compress(itertools.count(1), map(operator.ne, sides, sides[1:], strict=False)), len(sides)]
    for first, stop in itertools.pairwise(firsts):
        middle = (left[first] + right[first]) / 2
        if stop == first + 1:  # The common case.
            kind = classes[start + first]
            (marks if kind == "M" else clusters).append(_Cluster([start + first], kind, middle))
            continue
        indices, kinds = list(range(start + first, start + stop)), classes[start + first : start + stop]
        if reverses_ligatures and "R" in kinds:
            text = "".join(chars[index] for index in indices)
            # PDFium reverses a ligature that the ToUnicode map expands, but not one that it expands itself.
            if text not in _list_ligatures() or text[::-1] in _list_ligatures():
                indices.reverse()
        if "R" in kinds and classes[indices[-1]] == "L":
            clusters.append(_Cluster([indices.pop()], "L", middle))
        kind = next((kind for kind in "RL1,% " if kind in kinds), "M")
        (marks if kind == "M" else clusters).append(_Cluster(indices, kind, middle))
    letters = [cluster for cluster in clusters if cluster.kind in "RL"]
    for mark in marks if letters else ():
        mark.middle += 0.1  # A zero-width mark between two letters belongs to the right one.
        min(letters, key=lambda letter: abs(letter.middle - mark.middle)).indices += mark.indices
    # Some producers also map a word's first glyph to the preceding right-to-left text, which must not split the word.
    return sorted(clusters if letters else clusters + marks, key=lambda cluster: (cluster.middle, cluster.kind == "L"))


def _order_clusters(clusters: list[_Cluster], is_rtl_page: bool) -> list[int]:
    kinds = "".join(cluster.kind for cluster in clusters)
    strong = re.sub("[^RL]", "", kinds)
    is_rtl_line = strong[0] == "R" if strong and strong[0] == strong[-1] and not is_rtl_page else is_rtl_page
    for first, last in [(0, len(kinds))] if is_rtl_line else [run.span() for run in _RTL_RUN.finditer(kinds)]:
        for run in _LTR_RUN.finditer(kinds, first, last):
            clusters[run.start() : run.end()] = clusters[run.start() : run.end()][::-1]
        clusters[first:last] = clusters[first:last][::-1]
    return [index for cluster in clusters for index in cluster.indices]


def _orient_brackets(chars: list[str], line: list[int]) -> None:
    """Orient the brackets of `line` by context, since producers map a mirrored bracket to either shape or meaning."""
    for position, index in enumerate(line):
        if pair := _BRACKETS.get(chars[index]):
            before = chars[line[position - 1]] if position else " "
            after = chars[line[position + 1]] if position + 1 < len(line) else " "
            if before.isspace() and after.isalnum():
                chars[index] = pair[0]
            elif not before.isspace() and not after.isalnum() and after not in _BRACKETS:
                chars[index] = pair[1]
