"""Compare the time to read a generated DSpace dump with the time that psql needs to restore it."""

import argparse
import resource
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

from benchmarks.harness import create_temporary_directory, time_command
from benchmarks.large_site import FILES_PER_ITEM, VALUES_PER_ITEM, write_dump
from tests.services.servers.postgres import run_postgres
from transforms.dspace.repository_loader import load_site

_DATABASE = "pagequarry_benchmark"


def read_dump(dump: Path, item_count: int) -> None:
    """Load `dump`, evaluate access, materialize every metadata value, and print the peak memory in MB."""
    site = load_site([str(dump.absolute())], (), {}, date.today())
    value_count = sum(1 for item in site.items.values() for _ in item.metadata)
    file_count = sum(len(item.files) for item in site.items.values())
    expected_counts = item_count, item_count * VALUES_PER_ITEM, item_count * FILES_PER_ITEM
    if (len(site.items), value_count, file_count) != expected_counts:
        raise SystemExit(f"Read {len(site.items)} items, {value_count} values and {file_count} files: {site.failures}")
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)


def time_read(dump: Path, item_count: int) -> tuple[float, float]:
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.dspace_dump", f"--items={item_count}", f"--read={dump}"]
    megabytes = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return time.perf_counter() - start_time, megabytes


def time_restore(dump: Path, server: str) -> float:
    psql = ["psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
    subprocess.run([*psql, server, f"--command=CREATE DATABASE {_DATABASE}"], check=True)
    try:
        return time_command([*psql, f"{server.rpartition('/')[0]}/{_DATABASE}", f"--file={dump}"])
    finally:
        subprocess.run([*psql, server, f"--command=DROP DATABASE {_DATABASE}"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--read", type=Path, help="only read this dump, as the measured process does")
    arguments = parser.parse_args()
    if arguments.read:
        read_dump(arguments.read, arguments.items)
        return
    with run_postgres() as server, create_temporary_directory() as directory:
        dump, durations = directory / "site.sql", []
        for item_count in (arguments.items // 10, arguments.items):
            write_dump(dump, item_count)
            read_seconds, megabytes = time_read(dump, item_count)
            restore_seconds = time_restore(dump, server)
            durations.append(read_seconds)
            print(
                f"{item_count:,} items, {item_count * VALUES_PER_ITEM:,} values, {dump.stat().st_size / 1e6:.0f} MB: "
                f"read in {read_seconds:.1f} s with {megabytes:.0f} MB; "
                f"psql restored it in {restore_seconds:.1f} s; ratio {read_seconds / restore_seconds:.2f}"
            )
    print(f"Ten times the items took {durations[1] / durations[0]:.1f} times as long, start-up included.")


if __name__ == "__main__":
    main()
