"""The commit. Writing its plan to the journal is the commit point; applying the plan is idempotent."""

from collections.abc import Collection, Sequence

from schemas.job import Job
from schemas.records import CommitRequest, RunRecord, WrittenShard
from schemas.tables import TABLES
from transforms.filesystems import files
from transforms.store import integrity, search_files, staging
from transforms.store.dataset_card import write_dataset_card
from transforms.store.journal import CommitPlan
from transforms.store.output import PLACEHOLDER, SUFFIX, UNSHARDED_PREFIX, Output
from transforms.store.parquet import write_temporary_file


def write_final_commit(job: Job, changes: CommitRequest, written_shards: Sequence[WrittenShard]) -> RunRecord:
    output = Output(job.output)
    # A runner may repeat this step. An earlier attempt left its plan or, if it finished, the run's record.
    finish_commit(output)
    record = read_last_run(output)
    if record is None or record.run_id != job.run_id:
        record = changes.record._replace(written_bytes=sum(shard.size for shard in written_shards))
        added, deleted = list(written_shards), list(changes.replaced_shards)
        if catalog := changes.catalogue:
            from transforms.store.formats import count_formats  # Only DSpace runs have a format registry.

            formats, earlier_formats = count_formats(output, catalog, added, deleted)
            added += (*catalog.new_shards, *formats)
            deleted += (*catalog.replaced_shards, *earlier_formats)
        commit_changes(job, added, deleted, record)
    return record


def commit_changes(
    job: Job, added: Sequence[WrittenShard], deleted: Sequence[str], run: RunRecord | None = None
) -> None:
    """`run` is given only for the final commit of a run."""
    output = Output(job.output)
    files.sync_directory(output.pending)
    tables = {shard.name: shard.tables for shard in added}
    output.journal.begin_commit(job.run_id, {"add": tables, "delete": deleted, "run": run and run._asdict()})
    finish_commit(output)


def read_last_run(output: Output) -> RunRecord | None:
    fields = files.read_json(output.last_run)
    try:
        return RunRecord(**fields)
    except TypeError:  # The file is missing, or a later release wrote it.
        return None


def finish_commit(output: Output) -> None:
    with output.journal.lock_for_writing():
        if (plan := output.journal.read_plan()) is not None:
            try:
                _apply_plan(output, plan)
            except OSError:  # In a bucket, another process may have applied the plan.
                if output.journal.read_plan() == plan:
                    raise


def _apply_plan(output: Output, plan: CommitPlan) -> None:
    has_unsharded_changes = any(name.startswith(UNSHARDED_PREFIX) for name in (*plan["add"], *plan["delete"]))
    *data_tables, manifest_table = (spec.name for spec in TABLES.values() if has_unsharded_changes or spec.is_sharded)
    for tables in (data_tables, [manifest_table]):
        shards_by_table = dict(zip(tables, files.map_io(output.root, output.list_table_files, tables), strict=True))
        if output.journal.read_plan() != plan:  # The listing is valid only while the plan is current.
            return
        files.map_io(output.root, lambda pair: _update_table(output, plan, *pair), shards_by_table.items())
    search_files.remove_shard_indexes(output, plan["delete"])
    staged_sizes, pending_names = files.list_file_sizes(output.stage), files.list_names(output.pending)
    if output.journal.read_plan() != plan:
        return
    staging.drop_committed(output, staged_sizes)
    files.remove_files(output.pending, pending_names)
    for directory in (output.stage, output.pending):
        output.filesystem.remove_empty_directory(directory)
    integrity.record_added_files(output, plan["add"])
    write_dataset_card(output)
    if plan["run"]:
        files.write_json(output.last_run, plan["run"])
    output.journal.end_commit(plan)


def _update_table(output: Output, plan: CommitPlan, table: str, existing_shards: set[str]) -> None:
    def add_shard(shard: str) -> None:
        try:
            output.filesystem.move_file(output.get_pending_path(table, shard), output.get_shard_path(table, shard))
        except OSError:
            if not output.get_shard_path(table, shard).exists():
                raise

    new_shards = {shard for shard, tables in plan["add"].items() if table in tables} - existing_shards
    files.map_io(output.root, add_shard, sorted(new_shards))
    update_placeholder(output, table, (existing_shards | new_shards) - set(plan["delete"]))
    files.remove_files(output.root / table, [shard + SUFFIX for shard in plan["delete"] if shard in existing_shards])
    files.sync_directory(output.root / table)


def update_placeholder(output: Output, table: str, existing_shards: Collection[str]) -> None:
    """A table with no rows has one empty file, so that readers find its schema."""
    placeholder = output.get_shard_path(table, PLACEHOLDER)
    if not existing_shards:
        files.publish_file(write_temporary_file(output.root, table, ()).path, placeholder)
    elif PLACEHOLDER in existing_shards and len(existing_shards) > 1:
        placeholder.unlink(missing_ok=True)
