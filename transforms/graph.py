"""The Beam transforms of the job.

The graph is linear, with one stream of small records, since every runner executes that correctly. A step processes
the records of its own type, and forwards the others.
"""

import logging
import os
import pickle
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from schemas.codes import ExtractionError, UsageError
from schemas.job import Job
from schemas.records import Record
from schemas.sources import SourceBatch
from transforms.execution import beam_steps
from transforms.execution.beam_steps import COUNTERS, JobStep, apply_stages, group_records
from transforms.execution.planning.work import plan_work
from transforms.execution.stages import COMMIT_STAGES, GLOBAL_KEY, WRITE_STAGES, GroupStage, list_extraction_stages
from transforms.reading.model import Document
from transforms.single_document import create_single_job, extract_document
from transforms.sources.listing import UninspectedBatch, inspect_files, list_files
from transforms.workers.pool import get_shared_pool

LISTING_PARTITIONS = 32  # Beam's own DaskRunner keeps as many partitions as the first step has elements.
_FILES_PER_BATCH = 16


class FindSources(JobStep):
    """The root of a pipeline. Outputs `SourceBatch` records for the job's inputs."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        if isinstance(begin, beam.PCollection):
            raise UsageError(
                "Ingest and FindSources read the job's inputs, so they start a pipeline: `pipeline | Ingest(job)`. "
                "For a PCollection of files, use `files | ExtractDocuments()`."
            )
        # Indexes rather than paths, since Beam cannot encode a path that is not UTF-8.
        indexes = begin | beam.Create(range(LISTING_PARTITIONS), reshuffle=False)
        listed = indexes | "List" >> beam.ParDo(_ListFiles(self.job))
        return group_records(listed, _get_first_path) | "Open" >> beam.ParDo(_InspectFiles(self.job))


class PlanWork(JobStep):
    """Converts `SourceBatch` records to a `Plan`, its `Task` records, and the task results of an interrupted run."""

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        compressed = batches | "Compress" >> beam.Map(lambda batch: compress_batch(batch))
        return apply_stages(compressed, self.job, [GroupStage("Plan", lambda _: GLOBAL_KEY, plan_compressed_batches)])


class ExtractPages(JobStep):
    """Converts each `Task` to a `TaskResult`, in three stages: first ranges, other ranges and deferred pages."""

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        return apply_stages(records, self.job, list_extraction_stages(self.job))


class WriteShards(JobStep):
    """Converts the `Plan` and the task results to a `CommitRequest` and `WrittenShard` records."""

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        return apply_stages(records, self.job, WRITE_STAGES)


class CommitShards(JobStep):
    """Adds the written shards to the tables atomically. Outputs the `RunRecord`."""

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        return apply_stages(records, self.job, COMMIT_STAGES)


class Ingest(JobStep):
    """All the steps of the job."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self.job
        return begin | FindSources(job) | PlanWork(job) | ExtractPages(job) | WriteShards(job) | CommitShards(job)


class ExtractDocuments(beam.PTransform):
    """From paths or `(name, bytes)` pairs to a `Document` for each. `options` are those of `extract_document`.

    The result's `errors` attribute is a PCollection with an `ExtractionError` for each file that gave no document.
    """

    def __init__(self, label: str | None = None, **options: Any) -> None:
        super().__init__(label)
        create_single_job(tempfile.gettempdir(), options)  # Reject invalid options while the graph is built.
        self._options = options

    def expand(self, files: beam.PCollection) -> beam.PCollection:
        options = self._options
        batches = files | beam.BatchElements(_FILES_PER_BATCH, _FILES_PER_BATCH)
        results = batches | "Extract" >> beam.FlatMap(lambda batch: _extract_batch(batch, options))
        # Filters instead of tagged outputs, which Dask merges.
        errors = results | "Errors" >> beam.Filter(lambda result: isinstance(result, ExtractionError))
        documents = results | "Documents" >> beam.Filter(lambda result: isinstance(result, Document))
        documents.errors = errors
        return documents


def _extract_batch(files: list[Any], options: dict[str, Any]) -> Iterator[Document | ExtractionError]:
    def extract_file(file: Any) -> Document | ExtractionError:
        name, content = file if isinstance(file, tuple) else (None, file)
        try:
            return extract_document(content, name=name and os.fspath(name), **options)
        except ExtractionError as error:
            return error

    with ThreadPoolExecutor(thread_count := get_shared_pool(options.get("workers")).size) as threads:
        for result in threads.map(extract_file, files, buffersize=2 * thread_count):
            if isinstance(result, ExtractionError):
                Metrics.counter(COUNTERS, "errors").inc()
                logging.getLogger("pagequarry").warning("%s", result)
            yield result


class _ListFiles(beam.DoFn):
    """Lists all the inputs of a bundle together, so that the manifest is read once for each bundle."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._names: list[str] = []

    def process(self, index: int) -> Iterator[Any]:
        self._names += [*self._job.inputs, *filter(None, [self._job.input_list])][index::LISTING_PARTITIONS]
        if not index:  # With only a database to read, planning still needs a record to start it.
            yield SourceBatch("", ())

    def finish_bundle(self) -> Iterator[Any]:
        if self._names and isinstance(worker_job := beam_steps.resolve_active_job(self._job), Job):
            yield from map(GlobalWindows.windowed_value, list_files(worker_job, self._names))


class _InspectFiles(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def process(self, group: Any) -> Iterator[Any]:
        for batch in group[1]:
            is_inspected = isinstance(batch, SourceBatch)
            yield from [batch] if is_inspected else inspect_files(beam_steps.resolve_worker_job(self._job), batch)


def _get_first_path(batch: SourceBatch | UninspectedBatch) -> str:
    return ascii([first.path for first in batch[1][:1]])


def compress_batch(batch: SourceBatch) -> bytes:
    """Flink and Spark send a group as one element of at most 2 GB, and paths compress well."""
    return zlib.compress(pickle.dumps(batch), 1)


def plan_compressed_batches(job: Job, compressed: Iterable[Any]) -> Iterator[Record]:
    return plan_work(job, (pickle.loads(zlib.decompress(data)) for data in compressed))
