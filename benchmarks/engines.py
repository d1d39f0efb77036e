"""Compare the default engine's rows with PDFium's: the share of pages that each engine reads, and of equal words."""

from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from benchmarks.harness import create_corpus_parser, create_temporary_directory, time_ingest


def _read_pages(corpus: Path, output: Path, engine: str) -> dict[tuple[str, int], dict[str, Any]]:
    print(f"--engine {engine}: {time_ingest(corpus, output, f'--engine={engine}'):.1f} s")
    rows = pq.read_table(output / "pages", columns=["filename", "page_number", "engine", "text", "images"]).to_pylist()
    return {(row["filename"], row["page_number"]): row for row in rows}


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of PDFs").parse_args().corpus
    with create_temporary_directory() as directory:
        actual, expected = (_read_pages(corpus, directory / engine, engine) for engine in ("auto", "pdfium"))
    word_count = equal_word_count = equal_image_page_count = 0
    for key, page in expected.items():
        words = Counter(page["text"].split())
        word_count += words.total()
        equal_word_count += (words & Counter(actual[key]["text"].split())).total()
        equal_image_page_count += len(page["images"]) == len(actual[key]["images"])
    print("Pages by engine:", dict(Counter(page["engine"] for page in actual.values())))
    print(f"PDFium's words that are on the same page: {equal_word_count / word_count:.2%} of {word_count:,}")
    print(f"Pages with an equal image count: {equal_image_page_count:,} of {len(expected):,}")


if __name__ == "__main__":
    main()
