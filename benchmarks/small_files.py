"""Measure time and peak memory for 10,000 and for 100,000 one-page files."""

import time

from benchmarks.harness import (
    build_ingest_command,
    count_rows,
    create_temporary_directory,
    measure_peak_megabytes,
    remove_directory,
    time_command,
)
from benchmarks.inputs import write_small_files


def main() -> None:
    with create_temporary_directory() as directory:
        for count in (10_000, 100_000):
            output = remove_directory(directory / "out")
            command = build_ingest_command(write_small_files(directory / str(count), count), output)
            start_time = time.perf_counter()
            peak = measure_peak_megabytes(command)
            duration = time.perf_counter() - start_time
            page_count, rerun_duration = count_rows(output, "pages"), time_command(command)
            print(f"{page_count:,} files: {duration:.1f} s, {peak:.0f} MB; rerun {rerun_duration:.1f} s")


if __name__ == "__main__":
    main()
