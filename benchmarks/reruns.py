"""Compare reruns with the first run, in time and in bytes written."""

import random
from pathlib import Path

from benchmarks.harness import build_ingest_command, create_corpus_parser, create_temporary_directory, time_command
from benchmarks.inputs import write_distinct_copies


def _get_file_sizes(output: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in output.glob("*/*.parquet")}


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of PDFs").parse_args().corpus
    with create_temporary_directory() as directory:
        source, output = write_distinct_copies(corpus, directory / "in", 10), directory / "out"
        files = sorted(source.rglob("*.pdf"))
        first_duration = time_command(build_ingest_command(source, output))
        print(f"first run: {first_duration:.1f} s, {sum(_get_file_sizes(output).values()) / 1e6:.0f} MB")
        for count in (0, 1, len(files) // 100):
            for file in random.Random(count).sample(files, count):
                file.write_bytes(file.read_bytes() + b"% changed\n")
            before = _get_file_sizes(output)
            duration = time_command(build_ingest_command(source, output))
            written_bytes = sum(size for file, size in _get_file_sizes(output).items() if file not in before)
            timing = f"{duration:.1f} s ({duration / first_duration:.0%})"
            print(f"{count} of {len(files)} changed: {timing}, {written_bytes / 1e6:.0f} MB written")


if __name__ == "__main__":
    main()
