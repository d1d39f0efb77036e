"""Measure agreement with Debian's libboilerpipe-java. Exit with 1 if a filter chain is below the target F1."""

import subprocess
from pathlib import Path

from benchmarks.harness import create_corpus_parser, create_temporary_directory
from benchmarks.shingles import compute_score
from schemas.boilerpipe import JAVA_NAMES
from schemas.html import HtmlOptions
from transforms.html.page import read_page

_TARGET = 0.97
_CLASS_PATH = ":".join(f"/usr/share/java/{jar}.jar" for jar in ("boilerpipe", "nekohtml", "xercesImpl"))
_MISSING_IN_DEBIAN = (
    "LargeBlock",
    "ListAtEnd",
    "Trailing",
    "EverythingBoilerplate",
    "Debug",
    "KEEP_TITLE",
    "MIN_WORDS",
)
# Filters depend on the labels and classification that these produce.
_PREREQUISITE_FILTERS = ("TerminatingBlocksFinder", "NumWordsRulesClassifier")


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of NAME.html, in UTF-8")
    parser.add_argument("--filters", action="store_true", help="compare the filters instead of the extractors")
    arguments = parser.parse_args()
    names = [name for name in JAVA_NAMES if not any(marker in name for marker in _MISSING_IN_DEBIAN)]
    prerequisites = _PREREQUISITE_FILTERS if arguments.filters else ()
    chains = [(*prerequisites, name) for name in names if name.endswith("Extractor") != arguments.filters]
    pages = {file.name: file.read_text("utf-8") for file in arguments.corpus.glob("*.html")}
    scores = []
    with create_temporary_directory() as directory:
        program = Path(__file__).with_name("peers") / "Boilerpipe.java"
        java_chains = [",".join(JAVA_NAMES[name] for name in chain) for chain in chains]
        subprocess.run(["java", "-cp", _CLASS_PATH, program, arguments.corpus, directory, *java_chains], check=True)
        for number, chain in enumerate(chains):
            options = HtmlOptions(boilerpipe_filters=chain)
            java_texts = ((directory / f"{number}-{name}").read_text("utf-8") for name in pages)
            our_texts = (read_page(html, options).text for html in pages.values())
            scores.append(compute_score(zip(our_texts, java_texts, strict=True)))
            print(f"{chain[-1]:64} {scores[-1]}")
    raise SystemExit(min(scores).f1 < _TARGET)


if __name__ == "__main__":
    main()
