"""Segmentation of a page's text into runs. Later steps assign every run to a block, so no word is lost."""

import re
from itertools import pairwise, repeat
from operator import attrgetter

import numpy as np

from schemas.document import PageText
from schemas.geometry import Boxes, Indices
from transforms.structure.model import Run
from transforms.text.words import enclose_boxes, find_run_starts

_WIDE_GAP = 0.7  # In line heights.
_NUMBER_GAP = 0.3  # Numeric columns are often closer together.
_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef]")  # Chinese and Japanese, which have no spaces between words.


def split_runs(text: PageText, boxes: Boxes, zones: Indices | None = None) -> list[Run]:
    """Split `text` at line ends, at wide gaps between `boxes`, and where `zones` changes."""
    x0, top, x1, bottom = boxes
    heights = bottom - top
    taller, middles = np.maximum(heights[1:], heights[:-1]), (top + bottom) / 2
    codes = np.frombuffer(text.text.encode("utf-32-le"), np.uint32)
    is_digit = codes - np.uint32(ord("0")) < 10
    max_gaps = np.where(is_digit[text.ends[:-1] - 1] & is_digit[text.starts[1:]], _NUMBER_GAP, _WIDE_GAP)
    is_boundary = np.maximum(x0[1:] - x1[:-1], x0[:-1] - x1[1:]) > max_gaps * taller
    is_boundary |= np.abs(middles[1:] - middles[:-1]) > 0.55 * taller
    if zones is not None:
        is_boundary |= zones[1:] != zones[:-1]
    firsts = find_run_starts(is_boundary)
    offsets = np.append(text.starts, len(text.text))
    # The second part of a hyphenated word stays in the run of the first part.
    for word_index in reversed((text.starts[1:] == text.ends[:-1]).nonzero()[0].tolist()):
        if not _UNSPACED.match(text.text, offsets[word_index + 1]):
            offsets[word_index + 1] = offsets[word_index + 2]
    edges, page_text, starts = offsets[firsts].tolist(), text.text, firsts.tolist()
    texts = [page_text[start:end].strip().replace("\n", " ") for start, end in pairwise([*edges, len(page_text)])]
    lasts = [stop - 1 for stop in (*starts[1:], len(x0))]
    run_zones = repeat(-1) if zones is None else zones[firsts].tolist()
    return [
        run
        for run in map(Run, texts, starts, lasts, run_zones, *enclose_boxes(boxes, firsts).tolist(), strict=False)
        if run.text
    ]


def group_lines(runs: list[Run]) -> list[list[Run]]:
    """Group `runs` into lines by position alone, from top to bottom and from left to right."""
    lines: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.top + run.bottom):
        if lines and run.top + run.bottom - lines[-1][0].top - lines[-1][0].bottom < 0.9 * run.height:
            lines[-1].append(run)
        else:
            lines.append([run])
    for line in lines:
        line.sort(key=attrgetter("x0"))
    return lines
