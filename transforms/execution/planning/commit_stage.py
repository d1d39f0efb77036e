"""Commit a run atomically and exactly once, although a runner may repeat any step."""

from collections.abc import Iterable

from schemas.codes import RunError
from schemas.job import Job
from schemas.records import CommitRequest, Record, RunRecord, WrittenShard
from transforms.filesystems.files import list_names
from transforms.store import staging
from transforms.store.commit import finish_commit, read_last_run, write_final_commit
from transforms.store.output import Output


def find_committed_record(job: Job) -> RunRecord | None:
    """Return the run's record if it has passed its commit point, after which a repeated step must do nothing."""
    output = Output(job.output)
    if output.journal.read_plan() is not None:
        finish_commit(output)
        for directory in (output.stage, output.pending):
            directory.mkdir(exist_ok=True)
    record = read_last_run(output)
    return record if record and record.run_id == job.run_id else None


def commit_run(job: Job, records: Iterable[Record]) -> list[RunRecord]:
    if record := find_committed_record(job):
        return [record]
    records = list(records)
    request = next((record for record in records if isinstance(record, CommitRequest)), None)
    written_shards = {record.name: record for record in records if isinstance(record, WrittenShard)}
    if request is None or not written_shards.keys() >= set(request.new_shards):
        raise RunError(f"Commit aborted: the runner lost records, and delivered {len(written_shards)} shards.")
    shards = [written_shards[name] for name in request.new_shards]
    # A cluster job outlives a killed driver. The next run deletes its plan and its pending shards.
    output = Output(job.output)
    expected_names = {output.get_pending_path(table, shard.name).name for shard in shards for table in shard.tables}
    if not expected_names.issubset(list_names(output.pending)) or staging.read_plan(output, job.run_id) is None:
        raise RunError(f"Another run has taken over {job.output}, so this one committed nothing.")
    return [write_final_commit(job, request, shards)]
