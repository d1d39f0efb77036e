"""Measure the NID of the page text against references: 1 minus the normalized insertion and deletion distance."""

import statistics
from collections import defaultdict
from pathlib import Path

import pyarrow.parquet as pq
from rapidfuzz.distance import Indel

from benchmarks.harness import create_corpus_parser, create_temporary_directory, time_ingest, time_peer
from benchmarks.speed import PEERS


def _score_output(corpus: Path, output: Path, name_column: str) -> float:
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for page in pq.read_table(output / "pages", columns=[name_column, "text"]).to_pylist():
        if page[name_column].endswith(".pdf"):  # The references are read too.
            texts[Path(page[name_column]).stem] += page["text"].split()
    references = {file.stem: " ".join(file.read_text("utf-8").split()) for file in corpus.glob("*.txt")}
    return statistics.fmean(
        Indel.normalized_similarity(" ".join(texts[name]), text) for name, text in references.items()
    )


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of NAME.pdf and NAME.txt").parse_args().corpus
    with create_temporary_directory() as directory:
        output = directory / "out"
        for engine in ("auto", "pdfium", "pdfminer"):
            time_ingest(corpus, output, f"--engine={engine}")
            print(f"pagequarry, {engine:8}  {_score_output(corpus, output, 'filename'):.4f}")
        for peer in PEERS:
            time_peer(peer, corpus, output)
            print(f"{peer:20}  {_score_output(corpus, output, 'source'):.4f}")


if __name__ == "__main__":
    main()
