"""Split the work into partitions whose results fit on one worker, and each partition into tasks."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from schemas.job import Job
from schemas.records import CommittedSource, PageRange, PageRangeResult, ReprocessingSet, Task, TaskResult
from schemas.sources import Source
from transforms.execution.planning.document_trees import list_remaining_ranges, walk_document_trees
from transforms.execution.planning.ranges import list_deferred_ranges
from transforms.registry import list_engines

MAX_PARTITION_FILES = 50_000
_MAX_PARTITION_BYTES = 32 << 30  # Each page of a scan has its own task result.
_TASK_BYTES, _SLOW_TASK_BYTES = 16 << 20, 1 << 20
_FILE_OVERHEAD_BYTES = 64 << 10
_REMAINING_WORK_DIVISOR = 8  # A task gets at most 1/8 of the remaining work, so that the workers finish together.


class Partitions:
    """`resumed` are the results that an interrupted run staged for the `pending` sources."""

    def __init__(self, job: Job, pending: Mapping[str, Source], resumed: Sequence[PageRangeResult]) -> None:
        self._job, self._pending = job, pending
        self.completed = {(result.doc_id, result.start): result for result in resumed if not result.is_deferred}
        self._resumed: defaultdict[str, list[PageRangeResult]] = defaultdict(list)
        for result in resumed:
            self._resumed[result.doc_id].append(result)
        # A runner may repeat planning and find other files, so the task keys include a hash of the plan.
        plan_hash = hashlib.sha256()
        partitions: list[list[str]] = []
        size = 0
        for doc_id in sorted(pending, key=lambda doc_id: _get_read_order_key(pending[doc_id])):
            source = pending[doc_id]
            if not partitions or len(partitions[-1]) >= MAX_PARTITION_FILES or size >= _MAX_PARTITION_BYTES:
                partitions.append([])
                size = 0
            partitions[-1].append(doc_id)
            size += source.size
            plan_hash.update(ascii((doc_id, source.fingerprint, source.bitstream)).encode())
        prefix = f"{job.run_id}-{plan_hash.hexdigest()[:8]}"
        self.ids = {f"{prefix}-{index:05}": ids for index, ids in enumerate(partitions)}

    def build_records(self, committed: Mapping[str, CommittedSource]) -> Iterator[ReprocessingSet | TaskResult | Task]:
        for partition, ids in self.ids.items():
            yield ReprocessingSet(f"{partition}.", tuple(committed[doc_id] for doc_id in ids if doc_id in committed))
            members = [self._pending[doc_id] for doc_id in ids]
            if self._resumed:
                members = list(walk_document_trees(members, self.completed))
                page_ranges = [item for source in members for item in list_remaining_ranges(source, self.completed)]
                yield from self._build_resumed_records(partition, members)
            else:
                page_ranges = list(map(PageRange, members))
            for number, batch in enumerate(_batch_ranges(self._job, page_ranges)):
                yield Task(f"{partition}.{number:08}", batch)

    def _build_resumed_records(self, partition: str, members: Sequence[Source]) -> Iterator[TaskResult | Task]:
        """Yield the resumed results, and tasks for their unfinished deferred pages."""
        for number, source in enumerate(members):
            if results := self._resumed.get(source.doc_id):
                yield TaskResult(f"{partition}.resumed-{number:08}", tuple(results))
                finished_indexes = {result.start for result in results if result.is_deferred}
                pages = {page.start: page for result in results for page in list_deferred_ranges(source, result)}
                for index in sorted(pages.keys() - finished_indexes):
                    yield Task(f"{partition}.ocr-{number:08}-{index:06}", (pages[index],))


def _get_read_order_key(source: Source) -> tuple[int, str, int]:
    """Sort archive members first and in order, since a compressed tar is sequential. Then sort by descending size."""
    return -(1 << 62 if source.members else source.size), source.path, source.position


def _batch_ranges(job: Job, page_ranges: list[PageRange]) -> Iterator[tuple[PageRange, ...]]:
    max_bytes = _SLOW_TASK_BYTES if list_engines(job.extraction)[0].is_slow else _TASK_BYTES
    weights = [
        max_bytes if page_range.start else min(page_range.source.size + _FILE_OVERHEAD_BYTES, max_bytes)
        for page_range in page_ranges
    ]
    remaining_bytes, start, batch_bytes = sum(weights), 0, 0
    for stop, weight in enumerate(weights, 1):
        batch_bytes += weight
        if batch_bytes >= min(max_bytes, remaining_bytes / _REMAINING_WORK_DIVISOR) or stop == len(page_ranges):
            yield tuple(page_ranges[start:stop])
            remaining_bytes, start, batch_bytes = remaining_bytes - batch_bytes, stop, 0
