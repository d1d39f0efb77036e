"""Compare one Dask worker, two Dask workers and DirectRunner.

Each Dask worker has one worker process. Cluster startup is not timed.
"""

import os
import statistics

from benchmarks.harness import count_rows, create_corpus_parser, create_temporary_directory, time_ingest
from benchmarks.inputs import write_distinct_copies
from tests.services.servers.dask_cluster import run_dask_cluster


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of PDFs")
    parser.add_argument("--copies", type=int, default=8, help="number of corpus copies to ingest (default: 8)")
    parser.add_argument("--runs", type=int, default=1, help="runs per job; the median is reported (default: 1)")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with create_temporary_directory() as directory:
        source = write_distinct_copies(arguments.corpus, directory / "in", arguments.copies)
        output_directory = directory / "out"
        page_counts = set()

        def time_job(name: str, *flags: str) -> float:
            runs = [time_ingest(source, output_directory, *flags) for _ in range(arguments.runs)]
            page_counts.add(pages := count_rows(output_directory, "pages"))
            print(f"{name}: {pages:,} pages in {statistics.median(runs):.2f} s", flush=True)
            return statistics.median(runs)

        direct, dask = time_job("DirectRunner on two cores"), []
        for count in (1, 2):
            with run_dask_cluster(directory / f"cluster-{count}", [{}] * count) as cluster:
                flags = (*cluster.flags, "--workers=1")
                # Warm up: the first job on a cluster imports Beam and starts the worker processes.
                time_ingest(min((source / "0").iterdir()), output_directory, *flags)
                dask.append(time_job(f"Dask workers: {count}", *flags))
    if len(page_counts) > 1:
        raise SystemExit(f"The page counts of the jobs differ: {sorted(page_counts)}.")
    print(f"Two workers are {dask[0] / dask[1]:.2f} times as fast as one. The target is at least 1.7.")
    print(f"They take {dask[1] / direct:.2f} times as long as DirectRunner. The target is at most 1.3.")


if __name__ == "__main__":
    main()
