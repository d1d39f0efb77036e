"""Planning on a cluster: many partitions, repeated and lost steps, and a job that outlives its driver."""

import pytest

from schemas.codes import RunError
from schemas.options import IngestOptions
from schemas.records import TaskResult, WrittenShard
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import WORKERS
from tests.support.tables import assert_consistent, read_rows, read_tables
from transforms.execution.beam_steps import resolve_active_job
from transforms.execution.local_runner import run_stages
from transforms.execution.planning.commit_stage import commit_run
from transforms.execution.planning.work import plan_work
from transforms.execution.stages import WRITE_STAGES, list_extraction_stages
from transforms.job import prepared
from transforms.sources.listing import UninspectedBatch, find_sources, list_files


@pytest.fixture
def options(run_ingest, input_directory, output_directory):
    write_files(input_directory, {f"{number}.pdf": make_pdf(f"doc{number}") for number in range(5)})
    return IngestOptions(inputs=[input_directory], output=output_directory, workers=WORKERS, ocr="never")


def extract_first_ranges(job):
    return run_stages(plan_work(job, find_sources(job, job.inputs)), job, list_extraction_stages(job)[:1])


def write_shards(job, records):
    return run_stages(records, job, WRITE_STAGES)


def test_many_partitions_give_the_same_rows_as_one(
    run_ingest, options, input_directory, output_directory, tmp_path, monkeypatch
):
    write_files(
        input_directory,
        {"long.pdf": make_pdf("long", 200), "x.zip": make_zip({name: make_pdf(name) for name in "abc"})},
    )
    run_ingest(input_directory, tmp_path / "single")
    with monkeypatch.context() as patch:
        patch.setattr("transforms.execution.planning.partitions.MAX_PARTITION_FILES", 2)
        patch.setattr("transforms.sources.listing._FILES_PER_BATCH", 2)
        with prepared(options) as job:
            extract_first_ranges(job)
        # The first of two ranges, and the other files.
        assert run_ingest(input_directory, output_directory).resumed_pages == 100 + 8
        assert len(list((output_directory / "documents").iterdir())) == 5
        assert read_tables(output_directory) == read_tables(tmp_path / "single")
        (input_directory / "0.pdf").unlink()
        record = run_ingest(
            write_files(input_directory, {f"{number}.pdf": make_pdf("new", number) for number in (1, 2, 3)}),
            output_directory,
            prune=True,
        )
    assert (record.read, record.removed, record.unchanged) == (3, 1, 5)
    run_ingest(input_directory, tmp_path / "fresh")
    assert read_tables(output_directory) == read_tables(tmp_path / "fresh")


def test_only_changed_files_are_inspected(run_ingest, options, input_directory, output_directory, monkeypatch):
    monkeypatch.setattr("transforms.sources.listing._FILES_PER_BATCH", 2)
    run_ingest(input_directory, output_directory)
    write_files(input_directory, {"4.pdf": make_pdf("new", 2)})
    with prepared(options) as job:
        assert [isinstance(batch, UninspectedBatch) for batch in list_files(job, job.inputs)] == [False, False, True]


def test_duplicate_records_add_no_rows_and_a_lost_record_aborts_the_commit(options, output_directory):
    with prepared(options) as job:
        records = extract_first_ranges(job)
        with pytest.raises(RunError, match="lost records"):
            write_shards(job, records[:-1])
        shards = write_shards(job, records * 2)
        with pytest.raises(RunError, match="lost records"):
            commit_run(job, [record for record in shards if not isinstance(record, WrittenShard)])
        assert read_rows(output_directory, "documents") == []
        assert [commit_run(job, repeated)[0].read for repeated in (shards * 2, [])] == [5, 5]
    assert len(read_rows(output_directory, "documents")) == 5
    assert_consistent(output_directory)


def test_the_work_of_two_attempts_at_planning_is_never_mixed(options, input_directory, output_directory):
    with prepared(options) as job:
        first = extract_first_ranges(job)
        (input_directory / "0.pdf").rename(input_directory / "9.pdf")
        second = extract_first_ranges(job)
        with pytest.raises(RunError, match="input changed"):
            write_shards(job, [second[0], *first[1:]])
        commit_run(job, write_shards(job, [*second, *first[1:]]))
    assert sorted(row["filename"] for row in read_rows(output_directory, "documents")) == [
        f"{number}.pdf" for number in (1, 2, 3, 4, 9)
    ]


def test_an_orphaned_job_does_not_commit_after_the_next_run(run_ingest, options, input_directory, output_directory):
    with prepared(options) as job:
        shards = write_shards(job, extract_first_ranges(job))
    run_ingest(input_directory, output_directory)
    with pytest.raises(RunError, match="Another run has taken over"):
        commit_run(job, shards)
    assert len(read_rows(output_directory, "documents")) == 5


def test_a_job_stops_after_its_driver_exits(options, output_directory, monkeypatch):
    """Otherwise it would delete the next run's staged rows, and commit an outdated plan."""
    monkeypatch.setattr("transforms.execution.beam_steps.is_driver", lambda: False)
    with prepared(options) as job:
        assert resolve_active_job(job) == job
        shards = write_shards(job, extract_first_ranges(job))
    with pytest.raises(RunError, match="no longer holds"):
        commit_run(job, shards)
    with prepared(options), pytest.raises(RunError, match="no longer holds"):
        resolve_active_job(job)
    assert read_rows(output_directory, "documents") == []


def test_every_cluster_worker_gets_a_shard_and_is_counted_in_the_record(options, monkeypatch):
    monkeypatch.setattr("transforms.execution.planning.shards._MIN_BYTES_PER_WORKER", 1)
    with prepared(options.model_copy(update={"workers": 1})) as job:
        records = [
            record._replace(results=tuple(result._replace(worker=f"host/{number % 3}/9") for result in record.results))
            if isinstance(record, TaskResult)
            else record
            for number, record in enumerate(extract_first_ranges(job))
        ]
        request, *shards = run_stages(records, job, WRITE_STAGES[:2])
    assert request.record.workers == len(shards) == 3
