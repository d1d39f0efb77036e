"""Compare OCR with `tesseract` at 300 dpi: wall time including startup, and character errors against references."""

import re
import shutil
import statistics
from pathlib import Path

import pyarrow.parquet as pq
from rapidfuzz.distance import Levenshtein

from benchmarks.harness import (
    build_ingest_command,
    build_peer_command,
    create_corpus_parser,
    create_temporary_directory,
    measure_wall_and_cpu,
    remove_directory,
)

_PREFIXES = {"eng": ("oldbooks_", "unlv_"), "fra": ("typewritten-fr_",)}


def _normalize_text(text: str) -> str:
    """Collapse whitespace and join hyphenated words as Pagequarry does, so that all texts are comparable."""
    return " ".join(re.sub(r"(?<=[^\W\d_])-\s*\n\s*(?=[a-zà-ÿ])", "", text).split())


def _format_error_rate(references: dict[str, str], texts: dict[str, str]) -> str:
    distances = {
        name: Levenshtein.distance(_normalize_text(texts[f"0-{name}"]), text) for name, text in references.items()
    }
    error_rate = sum(distances.values()) / sum(map(len, references.values()))
    median = statistics.median(distances[name] / len(text) for name, text in references.items())
    return f"{sum(distances.values()):,} character errors, {error_rate:.2%} (median page {median:.2%})"


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of one-page scans, NAME.pdf, with NAME.txt")
    parser.add_argument("--language", choices=_PREFIXES, default="eng")
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    files = [file for file in arguments.corpus.glob("*.txt") if file.name.startswith(_PREFIXES[arguments.language])]
    references = {file.stem: _normalize_text(file.read_text("utf-8")) for file in files}
    with create_temporary_directory() as directory:
        source, our_output, peer_output = directory / "in", directory / "ours", directory / "peer"
        source.mkdir()
        for copy in range(arguments.copies):
            for name in references:
                shutil.copyfile(arguments.corpus / f"{name}.pdf", source / f"{copy}-{name}.pdf")
        flags = "--ocr=auto", f"--ocr-languages={arguments.language}"
        our_times, peer_times = [], []
        for _ in range(arguments.rounds):
            our_times.append(measure_wall_and_cpu(build_ingest_command(source, remove_directory(our_output), *flags)))
            peer_command = build_peer_command("tesseract", source, remove_directory(peer_output))
            peer_times.append(measure_wall_and_cpu([*peer_command, arguments.language]))
        our_texts = {Path(row["filename"]).stem: row["text"] for row in pq.read_table(our_output / "pages").to_pylist()}
        peer_texts = {file.name.removesuffix(".1.txt"): file.read_text("utf-8") for file in peer_output.glob("*.1.txt")}
    print(f"{arguments.copies} x {len(references)} pages in {arguments.language}")
    our_wall = statistics.median(wall for wall, _ in our_times)
    for name, times, texts in (("pagequarry", our_times, our_texts), ("tesseract", peer_times, peer_texts)):
        wall, cpu = map(statistics.median, zip(*times, strict=True))
        error_rate = _format_error_rate(references, texts)
        print(f"{name:10}  {wall:5.1f} s, {wall / our_wall:.2f} times ours, CPU {cpu:.1f} s  {error_rate}")


if __name__ == "__main__":
    main()
