"""Compare Markdown output with LiteParse's: text order (NID), tables, headings, and wall time including startup."""

import statistics
from collections import Counter, defaultdict
from pathlib import Path

import pikepdf
import pyarrow.parquet as pq

from benchmarks.harness import (
    build_ingest_command,
    build_peer_command,
    count_rows,
    create_corpus_parser,
    create_temporary_directory,
    remove_directory,
    time_command,
)
from benchmarks.inputs import write_distinct_copies
from benchmarks.markdown_scores import ParsedMarkdown, compute_nid, format_agreement

_Pages = dict[tuple[str, int], str]
_TOOLS = ("pagequarry", "liteparse")
_WITH_OCR = "ours + OCR"


def _build_command(name: str, source: Path, output: Path) -> list[str]:
    if name == "liteparse":
        return build_peer_command("liteparse_markdown", source, output)
    return build_ingest_command(source, output, "--markdown", "--ocr=auto" if name == _WITH_OCR else "--images=none")


def _extract_markdown(name: str, source: Path, output: Path) -> _Pages:
    time_command(_build_command(name, source, remove_directory(output)))
    columns = ["source", "page_number", "text"] if name == "liteparse" else ["filename", "page_number", "markdown"]
    rows = zip(*pq.read_table(output / "pages", columns=columns).to_pydict().values(), strict=True)
    return {(Path(file).stem, number): text or "" for file, number, text in rows if file.endswith(".pdf")}


def _print_scores(source: Path, references: _Pages, output: Path, *extra_tools: str) -> None:
    for name in (*_TOOLS, *extra_tools):
        extracted = defaultdict(str, _extract_markdown(name, source, output))
        pages = [(ParsedMarkdown(extracted[page]), ParsedMarkdown(text)) for page, text in references.items()]
        nid = statistics.fmean(compute_nid(*page) for page in pages)
        cell_counts = [(actual.count_adjacent_cells(), expected.count_adjacent_cells()) for actual, expected in pages]
        heading_counts = [(Counter(actual.headings), Counter(expected.headings)) for actual, expected in pages]
        tables, headings = format_agreement(cell_counts), format_agreement(heading_counts)
        print(f"{name:10}  NID {nid:.4f}  tables {tables}  headings {headings}")


def _score_without_tags(corpus: Path, directory: Path) -> None:
    """Score table detection on PDFs with their tags removed, using the tagged tables as the reference."""
    tagged = _extract_markdown("pagequarry", corpus, directory / "out")
    tables = pq.read_table(directory / "out" / "tables", filters=[("found_by", "=", "tags")]).to_pylist()
    pages = {(Path(row["filename"]).stem, row["page_number"]) for row in tables}
    (directory / "untagged").mkdir()
    for name in {name for name, _ in pages}:
        with pikepdf.open(corpus / f"{name}.pdf") as pdf:
            del pdf.Root.StructTreeRoot
            pdf.save(directory / "untagged" / f"{name}.pdf")
    print(f"{len(tables)} tagged tables on {len(pages)} pages")
    _print_scores(directory / "untagged", {page: tagged[page] for page in pages}, directory / "out")


def _print_timings(source: Path, output: Path, rounds: int) -> None:
    times, pages = defaultdict(list), {}
    for name in _TOOLS * rounds:
        times[name].append(time_command(_build_command(name, source, remove_directory(output))))
        pages[name] = count_rows(output, "pages")
    for name, durations in times.items():
        formatted_times = " ".join(f"{time:.1f}" for time in durations)
        print(f"{name:10}  median {statistics.median(durations):5.1f} s ({formatted_times})  {pages[name]:,} pages")


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of PDFs; `quality` needs one-page NAME.pdf and NAME.txt")
    parser.add_argument("measure", choices=["quality", "untagged", "speed"])
    parser.add_argument("--copies", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with create_temporary_directory() as directory:
        if arguments.measure == "quality":
            references = {(file.stem, 1): file.read_text("utf-8") for file in arguments.corpus.glob("*.txt")}
            _print_scores(arguments.corpus, references, directory / "out", _WITH_OCR)
        elif arguments.measure == "untagged":
            _score_without_tags(arguments.corpus, directory)
        else:
            source = write_distinct_copies(arguments.corpus, directory / "in", arguments.copies)
            _print_timings(source, directory / "out", arguments.rounds)


if __name__ == "__main__":
    main()
