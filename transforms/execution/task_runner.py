"""Execute extraction tasks and shard tasks in worker processes."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

from schemas.addresses import is_bucket_path
from schemas.codes import RunError
from schemas.job import Job
from schemas.records import PageRange, ShardTask, Task, TaskResult, WrittenShard
from transforms.execution.planning.document_trees import list_attached_sources
from transforms.execution.planning.ranges import list_later_ranges
from transforms.execution.range_runner import RangeRunner
from transforms.retries import retry_call
from transforms.sources.opening import share_downloads
from transforms.store import staging
from transforms.store.output import Output
from transforms.workers.pool import WorkerPool
from transforms.workers.supervisor import ResourceLimits, WorkerFailure

_ATTACHMENTS_PER_TASK = 64
_MAX_RANGES_PER_DOWNLOAD = 16
_SHARD_FUNCTION = "transforms.execution.shard_writer:write_shard"
_MAX_SHARD_ATTEMPTS = 3


def execute_task(pool: WorkerPool, job: Job, task: Task) -> list[TaskResult | Task]:
    """Return the task's result, and the tasks for its documents' later ranges and deferred pages.

    Attachments are opened here too, so that a long one continues in the same stage as any other long document.
    """
    output = Output(job.output)
    output.journal.check_lock(job.run_id, cached_only=True)
    sources = [page_range.source for page_range in task.page_ranges]
    if is_bucket_path(job.output) or any(is_bucket_path(source.path) for source in sources):
        share_downloads(sources)
    if (task_result := staging.read_task_result(output, task.key)) is None:
        create_file = functools.partial(staging.create_staged_file, output, job.run_id, tolerated_error=WorkerFailure)
        task_result = TaskResult(task.key, RangeRunner(pool, job, create_file).run_ranges(task.page_ranges))
        staging.write_task_result(output, task_result)
    pairs = list(zip(sources, task_result.results, strict=True))
    later_ranges = [page_range for pair in pairs for page_range in list_later_ranges(*pair)]
    records: list[TaskResult | Task] = [task_result, *_split_into_tasks(task.key, later_ranges, pool.size)]
    attachments = [PageRange(source) for pair in pairs for source in list_attached_sources(*pair)]
    for start in range(0, len(attachments), _ATTACHMENTS_PER_TASK):
        page_ranges = tuple(attachments[start : start + _ATTACHMENTS_PER_TASK])
        records += execute_task(pool, job, Task(f"{task.key}-a{start:04}", page_ranges))
    return records


def _split_into_tasks(key: str, page_ranges: Sequence[PageRange], worker_count: int) -> Iterator[Task]:
    """Yield one task for each range. Each machine downloads a whole object, so an object's ranges are batched."""
    index = 0
    for (source, _), group in itertools.groupby(page_ranges, lambda item: (item.source, not item.deferred_segment)):
        ranges = list(group)
        size = max(min(len(ranges) // worker_count, _MAX_RANGES_PER_DOWNLOAD), 1) if is_bucket_path(source.path) else 1
        for batch in itertools.batched(ranges, size, strict=False):
            # A retry on a machine with more cores batches differently, and must not reuse this task's result.
            yield Task(f"{key}-{index:06}" + (f"x{len(batch)}" if len(batch) > 1 else ""), batch)
            index += len(batch)


def execute_shard_task(pool: WorkerPool, job: Job, task: ShardTask) -> list[WrittenShard]:
    def run_attempt() -> list[WrittenShard]:
        limits = ResourceLimits(math.inf, job.extraction.memory_limit)
        with pool.acquire_worker() as process:
            return list(process.run_task(_SHARD_FUNCTION, (job, task), limits))

    try:
        return retry_call(run_attempt, lambda error: isinstance(error, WorkerFailure), _MAX_SHARD_ATTEMPTS)
    except WorkerFailure:
        message = f"The worker process failed {_MAX_SHARD_ATTEMPTS} times while writing shard {task.name}."
        raise RunError(f"{message} The machine may be short of memory.") from None
