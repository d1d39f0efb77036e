"""Run the stages on a few small files without Beam, whose import takes longer than their extraction."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from schemas.addresses import is_bucket_path
from schemas.job import Job
from schemas.records import Record
from transforms.execution.planning.work import plan_work
from transforms.execution.stages import COMMIT_STAGES, WRITE_STAGES, GroupStage, ParallelStage, list_extraction_stages
from transforms.sources.listing import find_sources
from transforms.sources.walking import walk_input
from transforms.workers.pool import get_shared_pool

MAX_FILE_COUNT = 8
MAX_TOTAL_BYTES = 8 << 20


def is_small_job(job: Job) -> bool:
    if job.input_list or job.databases or job.assetstores or any(map(is_bucket_path, job.inputs)):
        return False
    files = list(itertools.islice(itertools.chain.from_iterable(map(walk_input, job.inputs)), MAX_FILE_COUNT + 1))
    return len(files) <= MAX_FILE_COUNT and sum(file.size for file in files) <= MAX_TOTAL_BYTES


def run_local_job(job: Job) -> None:
    stages = (*list_extraction_stages(job), *WRITE_STAGES, *COMMIT_STAGES)
    run_stages(plan_work(job, find_sources(job, job.inputs)), job, stages)


def run_stages(records: Iterable[Record], job: Job, stages: Iterable[GroupStage | ParallelStage]) -> list[Record]:
    results = list(records)
    for stage in stages:
        if isinstance(stage, GroupStage):
            results = list(_run_group_stage(job, stage, results))
        else:
            results = list(_run_parallel_stage(job, stage, results))
    return results


def _run_group_stage(job: Job, stage: GroupStage, records: list[Record]) -> Iterator[Record]:
    groups = defaultdict(list)
    for record in records:
        groups[stage.key(record)].append(record)
    for key, group in groups.items():
        yield from stage.function(job, group) if key else group


def _run_parallel_stage(job: Job, stage: ParallelStage, records: list[Record]) -> Iterator[Record]:
    pool = get_shared_pool(job.workers)
    tasks = (record for record in records if isinstance(record, stage.record_type))
    futures = [pool.submit(stage.function, pool, job, task) for task in tasks]
    yield from (record for record in records if not isinstance(record, stage.record_type))
    try:
        for future in futures:
            yield from future.result()
    finally:
        for future in futures:
            future.cancel()
