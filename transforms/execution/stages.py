"""The stages that follow planning, in order. `graph` and `local_runner` both execute them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from schemas.job import Job
from schemas.records import PartitionSummary, Plan, Record, ReprocessingSet, ShardTask, Task, TaskResult, get_partition
from transforms.execution.planning.commit_stage import commit_run
from transforms.execution.planning.shards import plan_shards, summarize_partition
from transforms.execution.task_runner import execute_shard_task, execute_task
from transforms.workers.pool import WorkerPool

GLOBAL_KEY = "all"


class GroupStage(NamedTuple):
    """Calls `function` on each group of records with the same `key`. Records without a key are forwarded."""

    label: str
    key: Callable[[Any], str | None]
    function: Callable[[Job, Any], Iterable[Record]]


class ParallelStage(NamedTuple):
    """Calls `function` in the worker pool on each record of `record_type`. Other records are forwarded."""

    label: str
    record_type: type
    function: Callable[[WorkerPool, Job, Any], Sequence[Record]]
    queue_depth: int


def list_extraction_stages(job: Job) -> list[ParallelStage]:
    labels = ["First ranges", "Other ranges"] + (["OCR pages"] if job.languages else [])
    # A deep queue keeps the other worker processes busy while one waits for a timeout.
    return [ParallelStage(label, Task, execute_task, queue_depth=256) for label in labels]


def _get_partition_key(record: Record) -> str | None:
    return get_partition(record.key) if isinstance(record, TaskResult | ReprocessingSet) else None


def _get_global_key(record: Record) -> str | None:
    return GLOBAL_KEY if isinstance(record, Plan | PartitionSummary) else None


WRITE_STAGES: tuple[GroupStage | ParallelStage, ...] = (
    GroupStage("Summarize partitions", _get_partition_key, summarize_partition),
    GroupStage("Plan shards", _get_global_key, plan_shards),
    ParallelStage("Write", ShardTask, execute_shard_task, queue_depth=2),
)
COMMIT_STAGES = (GroupStage("Commit", lambda _: GLOBAL_KEY, commit_run),)
