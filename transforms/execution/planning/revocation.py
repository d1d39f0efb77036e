"""Remove restricted documents from the tables in a separate commit, before any work that might fail."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable

from schemas.job import Job
from schemas.records import CatalogueChanges, WrittenShard
from schemas.sources import Source
from schemas.tables import TABLES
from transforms.execution.shard_writer import ShardWriter
from transforms.store import search_files, staging
from transforms.store.commit import commit_changes
from transforms.store.manifest import ManifestEntry
from transforms.store.output import Output

Revocation = tuple[ManifestEntry, Source | None]


def commit_revocations(
    job: Job,
    revocations: Iterable[Revocation],
    write_catalogue: Callable[[], CatalogueChanges],
    staged_ids: Iterable[str] = (),
) -> CatalogueChanges:
    """Replace each entry with a `withheld` row for its source, or delete it. Return the catalogue for the final commit.

    The staged rows of these entries and of the uncommitted documents `staged_ids` are deleted too.
    """
    output = Output(job.output)
    by_shard: defaultdict[str, list[Revocation]] = defaultdict(list)
    for revocation in revocations:
        by_shard[revocation[0].shard].append(revocation)
    try:
        _drop_staged_rows(job, {*staged_ids, *(entry.doc_id for group in by_shard.values() for entry, _ in group)})
        catalogue = write_catalogue()
        new_shards = [file for shard, group in by_shard.items() for file in _rewrite_shard(job, shard, group)]
        commit_changes(job, [*new_shards, *catalogue.new_shards], [*by_shard, *catalogue.replaced_shards])
    except OSError:
        # Deleting needs no free space. The next run finds these shards incomplete, and reads their documents again.
        staging.drop_all(output, job.run_id)
        for shard in by_shard if not output.journal.read_plan() else ():
            for table in (spec.name for spec in TABLES.values() if spec.has_content):
                output.get_shard_path(table, shard).unlink(missing_ok=True)
        output.journal.bump_snapshot_version()
        with output.journal.lock_for_writing():
            search_files.remove_shard_indexes(output, by_shard)
        raise
    output.stage.mkdir(exist_ok=True)
    output.pending.mkdir(exist_ok=True)
    return catalogue._replace(new_shards=(), replaced_shards=())


def _drop_staged_rows(job: Job, doc_ids: set[str]) -> None:
    output = Output(job.output)
    task_results = staging.read_earlier_results(output, job.run_id)
    results = [result for task_result in task_results for result in task_result.results]
    waiting = staging.select_document_trees(results, {old.doc_id for old in results if not old.is_attachment} - doc_ids)
    staging.drop_earlier(output, job.run_id, task_results, set(waiting), ())
    staging.mark_waiting(output, waiting)


def _rewrite_shard(job: Job, shard: str, revocations: list[Revocation]) -> list[WrittenShard]:
    writer = ShardWriter(job, f"{job.run_id}-{uuid.uuid4().hex[:8]}")
    writer.copy_rows(shard, frozenset(entry.doc_id for entry, _ in revocations), {})
    for _, source in revocations:
        if source:
            writer.add_withheld(source)
    written = writer.finish_shard()
    return [written] if "documents" in written.tables else []
