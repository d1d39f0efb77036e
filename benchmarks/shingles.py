"""The metric of Zyte's article-extraction benchmark: F1 over runs of four words."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple


class Score(NamedTuple):
    f1: float
    precision: float
    recall: float

    def __str__(self) -> str:
        return f"F1 {self.f1:.3f} (precision {self.precision:.3f}, recall {self.recall:.3f})"


def _count_shingles(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(len(words) - 3, 1) if words else 0))


def compute_score(pairs: Iterable[tuple[str, str]]) -> Score:
    """Score (actual, expected) texts. Precision and recall are each averaged over the pages where they are defined."""
    precisions, recalls = [], []
    for texts in pairs:
        actual, expected = map(_count_shingles, texts)
        shared = (actual & expected).total()
        if actual:
            precisions.append(shared / actual.total())
        if expected:
            recalls.append(shared / expected.total())
    precision, recall = statistics.fmean(precisions or [1]), statistics.fmean(recalls or [1])
    return Score(statistics.harmonic_mean([precision, recall]), precision, recall)
