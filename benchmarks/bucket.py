"""Compare the time of an ingest on a SeaweedFS bucket on loopback with the time on a local disk."""

import os
import shutil
import statistics
from pathlib import Path

from benchmarks.harness import (
    build_ingest_command,
    count_rows,
    create_corpus_parser,
    create_temporary_directory,
    measure_wall_and_cpu,
)
from tests.services.servers.seaweed import run_seaweed
from transforms.store.access import open_snapshot
from transforms.store.parquet import scan_table


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of PDFs")
    parser.add_argument("--copies", type=int, default=2, help="number of corpus copies to ingest (default: 2)")
    parser.add_argument("--runs", type=int, default=3, help="runs per job; the median is reported (default: 3)")
    arguments = parser.parse_args()
    with create_temporary_directory() as directory, run_seaweed(directory, "quarry") as server:
        os.environ.update(server.environment)
        client = server.create_client()
        for copy in range(arguments.copies):
            shutil.copytree(arguments.corpus, directory / "in" / str(copy))
        for file in filter(Path.is_file, (directory / "in").rglob("*")):
            client.put_object(Bucket="quarry", Key=str(file.relative_to(directory)), Body=file.read_bytes())
        timings: dict[str, list[tuple[float, float]]] = {"disk": [], "bucket": []}
        for run in range(arguments.runs):
            for name, root in (("disk", directory), ("bucket", "s3://quarry")):
                timings[name].append(measure_wall_and_cpu(build_ingest_command(f"{root}/in", f"{root}/out-{run}")))
        with open_snapshot("s3://quarry/out-0") as output:
            pages = sum(group.num_rows for group in scan_table(output, "pages", ["page_number"]))
        if pages != count_rows(directory / "out-0", "pages"):
            raise SystemExit("The page counts of the bucket and the disk differ.")
    medians = {name: list(map(statistics.median, zip(*runs, strict=True))) for name, runs in timings.items()}
    # The CPU time excludes the server.
    for name, (wall, cpu) in medians.items():
        print(f"{name}: {pages:,} pages in {wall:.2f} s, with {cpu:.2f} s of CPU")
    print(f"The bucket takes {medians['bucket'][0] / medians['disk'][0]:.2f} times as long. The target is 1.3.")


if __name__ == "__main__":
    main()
