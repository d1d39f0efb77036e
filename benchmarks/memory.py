"""Measure how the peak memory of the process tree grows when the input is ten times as large."""

from benchmarks.harness import (
    build_ingest_command,
    create_corpus_parser,
    create_temporary_directory,
    measure_peak_megabytes,
    remove_directory,
)
from benchmarks.inputs import write_distinct_copies, write_long_file


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of PDFs").parse_args().corpus
    with create_temporary_directory() as directory:
        pairs = {
            "one file of 2,000, then 20,000 pages": [write_long_file(directory / f"p{n}", n) for n in (2000, 20_000)],
            "one copy of the corpus, then ten": [
                write_distinct_copies(corpus, directory / f"c{n}", n) for n in (1, 10)
            ],
        }
        for name, sources in pairs.items():
            for flags in ([], ["--runner=DirectRunner"]):  # Without --runner, a small input does not use Beam.
                commands = (
                    build_ingest_command(source, remove_directory(directory / "out"), *flags) for source in sources
                )
                small, large = map(measure_peak_megabytes, commands)
                print(name, *flags, f"{small:.0f} MB, then {large:.0f} MB: {large / small:.2f} times")


if __name__ == "__main__":
    main()
