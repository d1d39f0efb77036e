"""Compare article extraction with trafilatura's default mode: F1, and pages per second including startup."""

import statistics
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.harness import create_corpus_parser, create_temporary_directory, time_ingest, time_peer
from benchmarks.shingles import Score, compute_score


def _write_copies(corpus: Path, directory: Path, count: int) -> int:
    pages = list(corpus.glob("*.html"))
    for copy in range(count):
        (directory / str(copy)).mkdir(parents=True)
        for page in pages:
            (directory / str(copy) / page.name).write_bytes(page.read_bytes() + b"<!-- %d -->" % copy)
    return len(pages) * count


def _score_output(corpus: Path, output: Path, name_column: str) -> Score:
    rows = pq.read_table(output / "pages", columns=[name_column, "text"]).to_pylist()
    texts = {Path(row[name_column]).stem: row["text"] for row in rows}
    return compute_score((texts.get(file.stem, ""), file.read_text("utf-8")) for file in corpus.glob("*.txt"))


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of NAME.html and NAME.txt")
    parser.add_argument("--copies", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with create_temporary_directory() as directory:
        source, our_output, peer_output = directory / "in", directory / "ours", directory / "peer"
        count = _write_copies(arguments.corpus, source, arguments.copies)
        rounds = [
            (time_ingest(source, our_output), time_peer("trafilatura", source, peer_output))
            for _ in range(arguments.rounds)
        ]
        our_rate, peer_rate = (count / statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"pagequarry   {our_rate:5.0f} pages/s  {_score_output(arguments.corpus, our_output, 'filename')}")
        print(f"trafilatura  {peer_rate:5.0f} pages/s  {_score_output(arguments.corpus, peer_output, 'source')}")
        print(f"{our_rate / peer_rate:.2f} times as fast on {count:,} pages")


if __name__ == "__main__":
    main()
