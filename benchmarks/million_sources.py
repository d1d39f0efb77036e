"""Measure the time and memory of the serial steps on many sources: listing, planning and the commit.

The files are real but tiny. No page is extracted: each file gets a simulated result of 20 pages and a manifest row.
Each step runs in a separate process, with its records pickled to a file, as in a runner's shuffle.
"""

import argparse
import itertools
import multiprocessing
import os
import pickle
import resource
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import create_temporary_directory
from schemas.job import Job
from schemas.options import IngestOptions
from schemas.records import (
    PageRangeResult,
    PartitionSummary,
    Plan,
    ReprocessingSet,
    SegmentLocation,
    ShardTask,
    Task,
    TaskResult,
    WrittenShard,
    get_partition,
)
from schemas.sources import SourceBatch
from schemas.tables import MANIFEST_TABLE, SHARD_TABLES
from transforms.execution.planning.commit_stage import commit_run
from transforms.execution.planning.shards import plan_shards, summarize_partition
from transforms.graph import compress_batch, plan_compressed_batches
from transforms.job import prepared
from transforms.sources.listing import inspect_files, list_files
from transforms.store import manifest
from transforms.store.output import Output
from transforms.store.parquet import TableWriter
from transforms.versioning import compute_version

_PAGES, _STAGED_BYTES = 20, 200_000
_SCOPES = frozenset({"pdf", "pdfium", "pages", "graphics"})
_TABLES = ("documents", "pages", MANIFEST_TABLE)

_Step = Callable[[Job, Iterator[Any]], Iterable[Any]]


def _write_files(directory: Path, count: int) -> Path:
    for start in range(0, count, 1000):
        (subdirectory := directory / f"{start // 1000:04}").mkdir(parents=True)
        (first := subdirectory / f"{uuid.uuid4().hex[:16]}.pdf").write_bytes(b"%PDF-1.7\n" + bytes(600))
        for _ in range(min(999, count - start - 1)):
            os.link(first, subdirectory / f"{uuid.uuid4().hex[:16]}.pdf")
    return directory


def _list_sources(job: Job, _: Iterator[Any]) -> Iterable[Any]:
    return list_files(job, job.inputs)


def _inspect_sources(job: Job, batches: Iterator[Any]) -> Iterable[Any]:
    for batch in batches:
        yield from map(compress_batch, [batch] if isinstance(batch, SourceBatch) else inspect_files(job, batch))


def _simulate_extraction(job: Job, records: Iterator[Any]) -> Iterable[Any]:
    """Replace each task with a simulated result, and save its sources for `_simulate_shard_writing`."""
    with open(Path(job.output).with_name("sources"), "wb") as sources_file:
        for record in records:
            if isinstance(record, Task):
                sources = {page_range.source.doc_id: page_range.source for page_range in record.page_ranges}
                pickle.dump(sources, sources_file)
                segment = SegmentLocation(f"{job.run_id}-{uuid.uuid4().hex}.rows", 0, 0, _STAGED_BYTES)
                for name in (segment.file, f"{record.key}.receipt"):
                    (Output(job.output).stage / name).write_bytes(b"")
                result_fields = 0, _PAGES, _PAGES, 0, 0, (segment,), (), "", 0.1, "worker"
                results = (
                    PageRangeResult(key, compute_version(job, source), source.fingerprint, *result_fields)
                    for key, source in sources.items()
                )
                record = TaskResult(record.key, tuple(results))
            yield record


def _summarize_partitions(job: Job, records: Iterator[Any]) -> Iterable[Any]:
    by_partition = itertools.groupby(
        records, lambda record: isinstance(record, TaskResult | ReprocessingSet) and get_partition(record.key)
    )
    for partition, batch in by_partition:
        yield from summarize_partition(job, batch) if partition else batch


def _plan_shards(job: Job, records: Iterator[Any]) -> Iterable[Any]:
    summaries = []
    for record in records:
        if isinstance(record, Plan | PartitionSummary):
            summaries.append(record)
        else:
            yield record
    yield from plan_shards(job, summaries)


def _simulate_shard_writing(job: Job, records: Iterator[Any]) -> Iterable[Any]:
    batches = _read_pickles(Path(job.output).with_name("sources"))
    sources = {key: source for batch in batches for key, source in batch.items()}
    for record in records:
        if isinstance(record, ShardTask):
            for table in _TABLES:
                writer = TableWriter(Path(job.output, "_pending", f"{table}-{record.name}"), SHARD_TABLES[table].schema)
                for (result,) in record.documents if table == MANIFEST_TABLE else ():
                    source = sources[result.doc_id]
                    version = compute_version(job, source, _SCOPES)
                    entry_fields = version, _SCOPES, (), "", _PAGES, _STAGED_BYTES, 0.1, record.name
                    writer.add_row(manifest.ManifestEntry(result.doc_id, source, *entry_fields).to_row())
                writer.close({manifest.TABLES_KEY: " ".join(_TABLES)})
            record = WrittenShard(record.name, _TABLES, 0)
        yield record


# Steps whose names start with "-" are simulated, and are not reported.
_STEPS: dict[str, _Step] = {
    "list": _list_sources,
    "inspect (parallel)": _inspect_sources,
    "plan": plan_compressed_batches,
    "-extract": _simulate_extraction,
    "summarize partitions (parallel)": _summarize_partitions,
    "plan shards": _plan_shards,
    "-write shards": _simulate_shard_writing,
    "commit": commit_run,
}


def _read_pickles(path: Path) -> Iterator[Any]:
    with open(path, "rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def _measure_step(step: _Step, job: Job, input_path: Path, output_path: Path) -> tuple[float, float]:
    start_time = time.process_time()
    with open(output_path, "wb") as file:
        for record in step(job, _read_pickles(input_path)):
            pickle.dump(record, file)
    return time.process_time() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def _run_steps(directory: Path) -> Any:
    records, next_records = directory / "records", directory / "next_records"
    records.write_bytes(b"")
    options = IngestOptions.model_validate({"inputs": [directory / "in"], "output": directory / "out", "ocr": "never"})
    with prepared(options) as job:
        for name, step in _STEPS.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                seconds, megabytes = process.submit(_measure_step, step, job, records, next_records).result()
            if not name.startswith("-"):
                input_megabytes = records.stat().st_size / 1e6
                print(
                    f"  {name:34}{seconds:7.1f} s of CPU{megabytes:7.0f} MB peak{input_megabytes:8.1f} MB input",
                    flush=True,
                )
            next_records.replace(records)
    return next(_read_pickles(records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=int, default=1_000_000, help="(default: a million)")
    count = parser.parse_args().sources
    with create_temporary_directory() as directory:
        _write_files(directory / "in", count)
        for title, expected in (("A first run", count), ("A rerun with nothing changed", 0)):
            print(f"{title}, on {count:,} sources:", flush=True)
            run = _run_steps(directory)
            if (run.found, run.read) != (count, expected):
                raise SystemExit(f"Expected {count} listed and {expected} read, got {run.found} and {run.read}.")


if __name__ == "__main__":
    main()
