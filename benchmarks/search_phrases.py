"""Check that phrases sampled from a corpus with PyMuPDF are found on the same pages and at the same positions."""

import itertools
import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pymupdf

from benchmarks import harness
from schemas.search import MAX_HITS, Audience, Box, Filters
from transforms.search.library import Library

_HYPHENS = ("-", "\u00ad", "\u2010")
_MIN_OVERLAP = 0.5


class Phrase(NamedTuple):
    file: str
    page_number: int
    text: str
    lines: list[Box]


class Word(NamedTuple):
    text: str
    block: int
    line: int
    box: Box


def is_confirmed_by_poppler(corpus: Path, phrase: Phrase) -> bool:
    page = str(phrase.page_number)
    command = ["pdftotext", "-f", page, "-l", page, str(corpus / phrase.file), "-"]
    stdout = subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")
    return f" {phrase.text} " in f" {' '.join(stdout.split())} "


def read_words(file: Path, number: int) -> list[Word]:
    with pymupdf.open(file) as pdf:
        page = pdf[number - 1]
        return [
            Word(text, block, line, tuple(pymupdf.Rect(box) * page.rotation_matrix))
            for *box, text, block, line, _ in page.get_text("words")
        ]


def sample_phrases(corpus: Path, seed: int) -> Iterator[Phrase]:
    """Yield phrases of two to five consecutive words from one block of a random page. They may span lines."""
    rng = random.Random(seed)
    pages = [(file, index + 1) for file in sorted(corpus.glob("*.pdf")) for index in range(len(pymupdf.open(file)))]
    while True:
        file, number = rng.choice(pages)
        words, length = read_words(file, number), rng.randint(2, 5)
        for start in rng.sample(range(len(words)), len(words)):
            if _is_valid_phrase(words, start, start + length):
                phrase_words = words[start : start + length]
                lines = [
                    _compute_bounds(list(line)) for _, line in itertools.groupby(phrase_words, lambda word: word.line)
                ]
                yield Phrase(file.name, number, " ".join(word.text for word in phrase_words), lines)
                break


def _is_valid_phrase(words: list[Word], start: int, stop: int) -> bool:
    if stop > len(words) or words[start].block != words[stop - 1].block:
        return False
    has_alphanumeric_ends = all(any(map(str.isalnum, words[index].text)) for index in (start, stop - 1))
    return has_alphanumeric_ends and not any(_is_hyphenated(words, index) for index in range(max(start - 1, 0), stop))


def _is_hyphenated(words: list[Word], index: int) -> bool:
    return words[index].text.endswith(_HYPHENS) and (
        index + 1 == len(words) or words[index + 1][1:3] != words[index][1:3]
    )


def _compute_bounds(words: list[Word]) -> Box:
    x0, top, x1, bottom = zip(*(word.box for word in words), strict=True)
    return min(x0), min(top), max(x1), max(bottom)


def _compute_area(boxes: list[Box]) -> float:
    return sum(max(x1 - x0, 0) * max(bottom - top, 0) for x0, top, x1, bottom in boxes)


def _compute_overlap(actual: list[Box], expected: list[Box]) -> float:
    """Return the Dice coefficient: twice the intersection area, divided by the sum of both areas."""
    shared = [(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])) for a in actual for b in expected]
    return 2 * _compute_area(shared) / max(_compute_area(actual) + _compute_area(expected), 1e-9)


def classify_phrase(library: Library, phrase: Phrase) -> str:
    query = '"{}"'.format(phrase.text.translate(dict.fromkeys(map(ord, '"\u201c\u201d\u201e\u00ab\u00bb'), " ")))
    hits = library.search(query, Filters(files=(phrase.file,)), limit=MAX_HITS).hits
    matches = [match for hit in hits if hit.page_number == phrase.page_number for match in hit.matches]
    if not matches:
        return "not found"
    overlap = max(_compute_overlap(match.boxes, phrase.lines) for match in matches)
    return "agrees" if overlap >= _MIN_OVERLAP else "box mismatch"


def main() -> None:
    parser = harness.create_corpus_parser(__doc__, "a directory of PDFs")
    parser.add_argument("--phrases", type=int, default=1000)
    parser.add_argument("--confirmed", action="store_true", help="sample only phrases that pdftotext also finds")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, help="an output that already contains the corpus")
    arguments = parser.parse_args()
    pymupdf.TOOLS.mupdf_display_errors(False)
    with harness.create_temporary_directory() as directory:
        if not arguments.output:
            harness.time_command(harness.build_ingest_command(arguments.corpus, directory, "--images=none"))
        library, outcome_counts = Library(arguments.output or directory, Audience.OPERATOR), Counter[str]()
        phrases = sample_phrases(arguments.corpus, arguments.seed)
        selected = (
            phrase for phrase in phrases if not arguments.confirmed or is_confirmed_by_poppler(arguments.corpus, phrase)
        )
        for phrase in itertools.islice(selected, arguments.phrases):
            outcome_counts[outcome := classify_phrase(library, phrase)] += 1
            if outcome != "agrees":
                print(f"{outcome}: {phrase.file}, page {phrase.page_number}: {phrase.text!r}")
    agreement = outcome_counts["agrees"] / arguments.phrases
    print(f"Of {arguments.phrases:,} phrases: {dict(outcome_counts)}. {agreement:.1%} agree.")


if __name__ == "__main__":
    main()
