"""The Beam steps that execute a `GroupStage` or a `ParallelStage`."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.transforms.window import GlobalWindows

from schemas.job import Job
from schemas.records import CommitRequest, Plan, Record, RunRecord, ShardTask, TaskResult, WrittenShard
from transforms.configuration.s3_flags import build_s3_environment
from transforms.execution.planning.commit_stage import find_committed_record
from transforms.execution.stages import GroupStage, ParallelStage
from transforms.store.output import Output
from transforms.workers.pool import WorkerPool, get_shared_pool, is_driver

COUNTERS = "pagequarry"
COARSE_GROUP_LABEL = "Gather"  # The label of a shuffle that makes only a few groups.
_PASSTHROUGH_PREFIX = "passthrough-"


class JobStep(beam.PTransform):
    def __init__(self, job: Job, label: str | None = None) -> None:
        super().__init__(label)
        self.job = job


def resolve_worker_job(job: Job) -> Job:
    """Return `job` with this worker's paths. Raise RunError if the worker's environment differs from the driver's."""
    if is_driver():
        return job
    from transforms.execution.worker_checks import validate_worker

    os.environ.update(build_s3_environment(RuntimeValueProvider.runtime_options or {}))
    return validate_worker(job)


def resolve_active_job(job: Job) -> Job | RunRecord:
    """Return this worker's job, or its record if it is committed, as when Dask repeats the tasks of a lost worker."""
    job = resolve_worker_job(job)
    if not is_driver() and (record := find_committed_record(job)):
        return record
    _check_lock(job)
    return job


def _check_lock(job: Job) -> None:
    """A cluster continues a job after its driver exits, and Dask cannot cancel a running task."""
    if not is_driver():
        Output(job.output).journal.check_lock(job.run_id)


def group_records(records: beam.PCollection, key: Callable[[Any], str], label: str = "Group") -> beam.PCollection:
    """Shuffle by `key`, since Reshuffle is a no-op on Dask. The `Any` hint stops Beam from using a schema coder."""
    keyed = records | "Key" >> beam.Map(lambda record: (key(record), record)).with_output_types(tuple[str, Any])
    return keyed | label >> beam.GroupByKey()


class CollectRecords(beam.PTransform):
    """Collects a few small records into one list."""

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        groups = group_records(records, lambda _: "all", COARSE_GROUP_LABEL)
        return groups | "Values" >> beam.Map(lambda group: list(group[1])).with_output_types(Any)


def apply_stages(records: beam.PCollection, job: Job, stages: Iterable[GroupStage | ParallelStage]) -> beam.PCollection:
    for stage in stages:
        step = _GroupStep(job, stage) if isinstance(stage, GroupStage) else _ParallelStep(job, stage)
        records |= stage.label >> step
    return records


class _GroupStep(JobStep):
    def __init__(self, job: Job, stage: GroupStage) -> None:
        super().__init__(job)
        self._stage = stage

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        job, (_, key, function) = self.job, self._stage

        def process_group(group: Any) -> Any:
            if group[0].startswith(_PASSTHROUGH_PREFIX):
                return group[1]
            worker_job = resolve_active_job(job)
            return function(worker_job, group[1]) if isinstance(worker_job, Job) else [worker_job]

        def get_key(record: Any) -> str:
            return key(record) or f"{_PASSTHROUGH_PREFIX}{getattr(record, 'name', '')}"

        return group_records(records, get_key, COARSE_GROUP_LABEL) | "Work" >> beam.FlatMap(process_group)


class _ParallelStep(JobStep):
    def __init__(self, job: Job, stage: ParallelStage) -> None:
        super().__init__(job)
        self._do_fn = _SubmitToPool(job, stage)

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        return group_records(records, _get_record_key) | "Work" >> beam.ParDo(self._do_fn)


def _get_record_key(record: Record) -> str:
    if isinstance(record, Plan | CommitRequest | RunRecord):
        return ""
    return record.name if isinstance(record, ShardTask | WrittenShard) else record.key


class _SubmitToPool(beam.DoFn):
    """Keeps the worker pool busy, and outputs the results in the order of submission."""

    def __init__(self, job: Job, stage: ParallelStage) -> None:
        self._job, (_, self._record_type, self._function, self._queue_depth) = job, stage

    def start_bundle(self) -> None:
        self._futures: deque[Future[Sequence[Record]]] = deque()
        self._worker_job: Job | RunRecord | None = None

    def process(self, group: Any) -> Iterator[Any]:
        pool = get_shared_pool(self._job.workers)
        for record in group[1]:
            if not isinstance(record, self._record_type):
                yield record
                continue
            self._worker_job = self._worker_job or resolve_active_job(self._job)
            if isinstance(self._worker_job, Job):
                self._futures.append(pool.submit(self._process_record, pool, self._worker_job, record))
        while len(self._futures) > self._queue_depth * pool.size:
            yield from self._wait_for_results()

    def finish_bundle(self) -> Iterator[Any]:
        while self._futures:
            yield from map(GlobalWindows.windowed_value, self._wait_for_results())

    def _process_record(self, pool: WorkerPool, job: Job, record: Any) -> Sequence[Record]:
        _check_lock(job)
        return self._function(pool, job, record)

    def _wait_for_results(self) -> Sequence[Record]:
        try:
            results = self._futures.popleft().result()
        except BaseException:
            for future in self._futures:
                future.cancel()
            raise
        for name, count in (pair for record in results for pair in _get_counter_increments(record)):
            Metrics.counter(COUNTERS, name).inc(count)
        return results


def _get_counter_increments(record: Record) -> Iterable[tuple[str, int]]:
    """Rows are counted only when a shard is written, so `pages_read` shows progress until then."""
    if isinstance(record, TaskResult):
        return [("pages_read", sum(result.stop - result.start for result in record.results if not result.is_deferred))]
    return record.added_row_counts if isinstance(record, WrittenShard) else ()
