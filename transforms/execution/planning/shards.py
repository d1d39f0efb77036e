"""Decide which shards a run writes and replaces: first for each partition, then for the run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from schemas.codes import RunError
from schemas.job import Job
from schemas.records import (
    CommitRequest,
    DocumentTree,
    PageRangeResult,
    PartitionSummary,
    Plan,
    Record,
    ReprocessingSet,
    RunRecord,
    ShardTask,
    SourceUpdate,
    TaskResult,
    compute_result_hash,
    get_partition,
)
from schemas.sources import compute_hash
from transforms.execution.planning.content_hashes import ContentHashes
from transforms.execution.planning.result_grouping import group_results
from transforms.execution.planning.retention import RetentionPolicy
from transforms.store.manifest import read_alerts_fingerprint
from transforms.store.output import Output
from transforms.store.visibility import find_locked_ids
from transforms.workers.pool import count_usable_cores

SHARD_BYTES = 128 << 20
SMALL_SHARD_BYTES = SHARD_BYTES // 4
_MIN_BYTES_PER_WORKER = 8 << 20

_SizedItem = tuple[str | DocumentTree, int]


def summarize_partition(job: Job, records: Iterable[Record]) -> Iterator[PartitionSummary | ShardTask]:
    """Summarize one partition. The first leaves its trees unassigned, so they can share shards with copied rows."""
    records = list(records)
    reprocessing = next((record for record in records if isinstance(record, ReprocessingSet)), None)
    if reprocessing is None:
        return  # The records belong to another planning attempt. `plan_shards` detects missing work.
    # The results of a task stay adjacent, or each shard would fetch part of every staged file.
    # The tasks are shuffled, since they are sorted by file size and small files cost more to write.
    task_results = (record for record in records if isinstance(record, TaskResult))
    trees = group_results(sorted(task_results, key=lambda task_result: compute_hash(task_result.key.partition(".")[2])))
    file_count, results = len(trees), [result for tree in trees.values() for result in _flatten_tree(tree)]
    dropped, retention_reasons, updates = [], [], []
    retained_bytes: Counter[str] = Counter()
    with ContentHashes(Output(job.output)) as hashes:
        retention = RetentionPolicy(job, hashes)
        for committed in reprocessing.sources:
            doc_id, new_doc_id = committed.document_tree[-1][:2]
            tree = trees.get(new_doc_id, ())
            if reason := retention.find_reason(tree, committed):
                retention_reasons.append((committed.new_source.address, reason))
                if source := retention.get_retained_source(committed):
                    updates.append(SourceUpdate(committed.shard, doc_id, source))
            if reason or list(map(compute_result_hash, tree)) == [old.result_hash for old in committed.document_tree]:
                del trees[new_doc_id]
                retained_bytes[committed.shard] += committed.size
            else:
                dropped.append((committed.shard, doc_id))
    new = list(trees.values())
    is_first = not int(get_partition(reprocessing.key).rpartition("-")[2])
    current_results = (result for result in results if result.segments[0].file.startswith(job.run_id))
    processes = frozenset(result.worker.rpartition("/")[0] for result in current_results)
    sized_trees, worker_count = _measure_trees(new), _count_workers(job, processes)
    shards = [] if is_first else list(_build_shard_tasks(job, sized_trees, {}, {}, worker_count))
    pages_by_worker: Counter[str] = Counter()
    for result in results:
        pages_by_worker[result.worker] += 0 if result.is_deferred else result.stop - result.start
    yield from shards
    yield PartitionSummary(
        key=reprocessing.key,
        file_count=file_count,
        shards=tuple(shard.name for shard in shards),
        unassigned_trees=tuple(new) if is_first else (),
        new_bytes=sum(size for _, size in sized_trees),
        dropped=tuple(dropped),
        retained_bytes=tuple(retained_bytes.items()),
        retention_reasons=tuple(retention_reasons),
        source_updates=tuple(updates),
        read_bytes=sum(result.source_bytes for result in results if not result.is_attachment),
        seconds=sum(result.seconds for result in results),
        deferred_page_count=sum(result.is_deferred for result in results),
        pages_by_worker=dict(pages_by_worker),
        processes=processes,
    )


def plan_shards(job: Job, records: Iterable[Record]) -> Iterator[CommitRequest | ShardTask]:
    """Yield the commit request and the remaining shard tasks, from the plan and its partition summaries."""
    records = list(records)
    plan = next((record for record in records if isinstance(record, Plan)), None)
    by_partition = {get_partition(record.key): record for record in records if isinstance(record, PartitionSummary)}
    summaries = [by_partition[partition] for partition in plan.partitions if partition in by_partition] if plan else []
    if not plan or sum(summary.file_count for summary in summaries) != plan.selected_count - plan.unchanged_count:
        raise RunError("Commit aborted: the runner lost records, or the input changed before it repeated a step.")
    dropped: defaultdict[str, list[str]] = defaultdict(list)
    for shard, doc_id in (*plan.removed, *(pair for summary in summaries for pair in summary.dropped)):
        dropped[shard].append(doc_id)
    retained_bytes: Counter[str] = Counter()
    for shard, size in (*plan.retained_bytes, *(pair for summary in summaries for pair in summary.retained_bytes)):
        retained_bytes[shard] += size
    updates: defaultdict[str, list[SourceUpdate]] = defaultdict(list)
    for update in (*plan.source_updates, *(update for summary in summaries for update in summary.source_updates)):
        updates[update.shard].append(update)
    new_bytes = sum(summary.new_bytes for summary in summaries)

    output = Output(job.output)
    small = [shard for shard, size in retained_bytes.items() if size < SMALL_SHARD_BYTES]
    outdated = [shard for shard in retained_bytes if read_alerts_fingerprint(output, shard) != job.alerts_fingerprint]
    outdated += [shard for shard in retained_bytes if find_locked_ids(output, shard)]
    changed = {*dropped, *updates, *outdated}
    replaced = sorted({*changed, *small}) if new_bytes or changed else []
    copied: list[_SizedItem] = [(old, retained_bytes[old]) for old in replaced if old in retained_bytes]
    copied_bytes = sum(size for _, size in copied)
    worker_count = _count_workers(job, {process for summary in summaries for process in summary.processes})
    contents = copied + _measure_trees(new for summary in summaries for new in summary.unassigned_trees)
    shards = list(_build_shard_tasks(job, contents, dropped, updates, worker_count))
    names = (*(shard.name for shard in shards), *(name for summary in summaries for name in summary.shards))
    new_share = 1 - copied_bytes / max(copied_bytes + new_bytes, 1)
    record = _build_run_record(job, plan, summaries, worker_count, new_share)
    yield CommitRequest(names, tuple(replaced), record, plan.exports.catalogue)
    yield from shards


def _count_workers(job: Job, processes: Collection[str]) -> int:
    """Return the number of worker processes in the cluster, assuming that every machine has as many cores as this."""
    if job.workers:
        return job.workers * max(len(processes), 1)
    return count_usable_cores() * max(len({process.rpartition("/")[0] for process in processes}), 1)


def _flatten_tree(tree: DocumentTree) -> Iterator[PageRangeResult]:
    return (result for document in tree for result in document)


def _measure_trees(trees: Iterable[DocumentTree]) -> list[_SizedItem]:
    return [(tree, sum(result.staged_bytes for result in _flatten_tree(tree))) for tree in trees]


def _build_shard_tasks(
    job: Job,
    contents: Sequence[_SizedItem],
    dropped: Mapping[str, list[str]],
    updates: Mapping[str, list[SourceUpdate]],
    worker_count: int,
) -> Iterator[ShardTask]:
    for number, group in enumerate(_group_by_size(contents, worker_count)):
        copied = tuple(item for item in group if isinstance(item, str))
        dropped_ids = tuple(doc_id for shard in copied for doc_id in dropped.get(shard, ()))
        added = tuple(document for item in group if isinstance(item, tuple) for document in item)
        shard_updates = tuple(update for shard in copied for update in updates.get(shard, ()))
        # A retry with another core count may group differently, so the name includes a hash of the contents.
        content_hash = compute_hash(copied, dropped_ids, shard_updates, [document[0].doc_id for document in added])[:12]
        yield ShardTask(f"{job.run_id}-{number:05}-{content_hash}", copied, dropped_ids, added, shard_updates)


def _group_by_size(contents: Sequence[_SizedItem], workers: int) -> Iterator[list[str | DocumentTree]]:
    """Split `contents` into shards of about equal size, in a number that keeps all `workers` busy."""
    total = sum(size for _, size in contents)
    count = -(-total // SHARD_BYTES)
    count = max(count, min(count + -count % workers, total // _MIN_BYTES_PER_WORKER))
    groups: defaultdict[int, list[str | DocumentTree]] = defaultdict(list)
    offset = 0
    for content, size in contents:
        groups[(offset + size // 2) * count // total].append(content)
        offset += size
    yield from groups.values()


def _build_run_record(
    job: Job, plan: Plan, summaries: Sequence[PartitionSummary], worker_count: int, new_share: float
) -> RunRecord:
    pages_by_worker: Counter[str] = Counter()
    for summary in summaries:
        pages_by_worker.update(summary.pages_by_worker)
    retention_reasons = sorted(pair for summary in summaries for pair in summary.retention_reasons)
    return RunRecord(
        run_id=job.run_id,
        found=plan.source_count,
        found_bytes=plan.source_bytes,
        chosen=plan.selected_count,
        unchanged=plan.unchanged_count,
        read=plan.selected_count - plan.unchanged_count,
        read_bytes=sum(summary.read_bytes for summary in summaries),
        pages_read=pages_by_worker.total(),
        resumed_pages=plan.resumed_pages,
        removed=len(plan.removed) + plan.exports.removed_count,
        gone=plan.missing_count,
        kept=[address for address, _ in retention_reasons],
        kept_reasons=[reason for _, reason in retention_reasons],
        moved=plan.moved_count,
        workers=worker_count,
        worker_seconds=sum(summary.seconds for summary in summaries),
        pages_by_worker=dict(pages_by_worker),
        new_share=new_share,
        lacked_language_data=not all(job.languages.values()),
        ocr_pages=sum(summary.deferred_page_count for summary in summaries),
        closed=plan.exports.revoked_count,
        notes=(*job.notes, *plan.exports.notes, *plan.notes),
    )
