"""Measure how many born-digital pages `--ocr auto` sends to OCR, and its time compared with `--ocr never`."""

from collections import Counter

import pyarrow.parquet as pq

from benchmarks.harness import create_corpus_parser, create_temporary_directory, time_ingest


def main() -> None:
    corpus = create_corpus_parser(__doc__, "a directory of born-digital PDFs").parse_args().corpus
    with create_temporary_directory() as directory:
        output = directory / "out"
        for mode in ("never", "auto"):
            print(f"--ocr {mode:5}  {time_ingest(corpus, output, f'--ocr={mode}'):5.1f} s")
        reasons = pq.read_table(output / "pages", columns=["ocr_reason"])["ocr_reason"].to_pylist()
    reason_counts = Counter(filter(None, reasons))
    ocr_count = reason_counts.total()
    print(f"{ocr_count:,} of {len(reasons):,} pages, {ocr_count / len(reasons):.2%}: {reason_counts.most_common()}")


if __name__ == "__main__":
    main()
