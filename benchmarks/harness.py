"""Run commands as subprocesses, and measure their time and memory."""

import argparse
import contextlib
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
import pyarrow.dataset

from transforms.filesystems.files import PathArgument

_SAMPLE_SECONDS = 0.05


def create_corpus_parser(description: str | None, corpus_help: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help=corpus_help)
    return parser


@contextlib.contextmanager
def create_temporary_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pagequarry-benchmark-") as directory:
        yield Path(directory)


def build_ingest_command(source: PathArgument, output: PathArgument, *flags: str) -> list[str]:
    return [sys.executable, "-m", "pipelines.ingest", f"--input={source}", f"--output={output}", "--ocr=never", *flags]


def build_peer_command(peer: str, source: Path, output: Path) -> list[str]:
    return [sys.executable, "-m", f"benchmarks.peers.with_{peer}", str(source), str(output)]


def remove_directory(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    return directory


def time_command(command: Sequence[str]) -> float:
    start_time = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_time


def time_ingest(source: Path, output: Path, *flags: str) -> float:
    """Delete `output`, and return the wall seconds of an ingest into it."""
    return time_command(build_ingest_command(source, remove_directory(output), *flags))


def time_peer(peer: str, source: Path, output: Path) -> float:
    """Delete `output`, and return the wall seconds that `peer` needs to write it."""
    return time_command(build_peer_command(peer, source, remove_directory(output)))


def measure_wall_and_cpu(command: Sequence[str]) -> tuple[float, float]:
    """Return the wall seconds and the CPU seconds of `command`, including its subprocesses."""
    initial_cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return time_command(command), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - initial_cpu_seconds


def measure_peak_megabytes(
    command: Sequence[str], max_megabytes: float = float("inf"), timeout_seconds: float = 3600
) -> float:
    """Run `command`, and return the peak total resident memory of its process tree."""
    peak, deadline = 0.0, time.monotonic() + timeout_seconds
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as root:
        while root.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(process.memory_info().rss for process in (root, *root.children(True))) / 1e6)
            if peak > max_megabytes or time.monotonic() > deadline:
                root.kill()
                raise SystemExit(f"Limit of {max_megabytes} MB or {timeout_seconds} s exceeded, at {peak:.0f} MB.")
            time.sleep(_SAMPLE_SECONDS)
    if root.returncode:
        raise subprocess.CalledProcessError(root.returncode, command)
    return peak


def count_rows(output: PathArgument, table: str) -> int:
    return int(pyarrow.dataset.dataset(f"{output}/{table}").count_rows())
