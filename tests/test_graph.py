"""The graph and its submission. `services/runners` runs it on clusters."""

from collections import Counter

import apache_beam as beam
import psutil
import pytest
from apache_beam.metrics import MetricsFilter

from pipelines.ingest import main
from pipelines.runners import code_shipped, new_pipeline, run_to_end
from schemas.options import IngestOptions
from schemas.records import RunRecord
from tests.services.servers.programs import find_free_port
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import WORKERS, FaultInjection, wait_for_exit
from tests.support.tables import read_statuses, read_tables
from transforms.graph import CommitShards, ExtractPages, FindSources, Ingest, PlanWork, WriteShards
from transforms.job import prepared


@pytest.fixture
def input_directory(input_directory):
    long = make_pdf("long", 300, images={1: [1], 290: [2, 1]})
    return write_files(
        input_directory, {"long.pdf": long, "bad.pdf": b"%PDF-", "x.zip": make_zip({"a": make_pdf(), "b.csv": b"text"})}
    )


def test_running_every_bundle_twice_adds_no_rows(run_ingest, input_directory, output_directory, tmp_path):
    for change in ({}, {"long.pdf": make_pdf("shorter", 200)}):
        run_ingest(
            write_files(input_directory, change), output_directory, beam_flags=["--direct_runner_bundle_repeat=1"]
        )
        run_ingest(input_directory, tmp_path / "once")
        assert read_tables(output_directory) == read_tables(tmp_path / "once")


def test_the_transforms_work_in_a_user_pipeline(run_ingest, input_directory, output_directory, tmp_path):
    def drop_archive_members(batches):
        return batches._replace(sources=tuple(source for source in batches.sources if not source.members))

    result_file = tmp_path / "note"
    options = IngestOptions(
        inputs=[input_directory / "x.zip", input_directory / "*.pdf"], output=output_directory, workers=WORKERS
    )
    with prepared(options) as job, beam.Pipeline("FnApiRunner") as pipeline:
        batches = pipeline | FindSources(job) | beam.Map(drop_archive_members)
        record = batches | PlanWork(job) | ExtractPages(job) | WriteShards(job) | CommitShards(job)
        record | beam.Map(lambda result: result_file.write_text(f"{isinstance(result, RunRecord)} {result.pages_read}"))
    assert result_file.read_text() == "True 300"
    assert read_statuses(output_directory, input_directory) == {"long.pdf": "ok", "bad.pdf": "file_damaged"}


def test_a_local_run_with_slow_pages_opens_no_socket_and_restarts_no_worker_process(
    input_directory, output_directory, tmp_path
):
    slow = {"at": "page", "pages": [2, 3, 4, 5, 6], "do": "sleep", "seconds": 0.5}
    injection = FaultInjection(tmp_path, slow, {"at": "file.rename", "path": "*/_commit.json", "do": "pause"})
    with injection.start_ingest(
        input_directory, output_directory, "--runner", "DirectRunner", "--page-timeout", "2"
    ) as process:
        assert psutil.Process(injection.wait_for_pause()).net_connections("inet") == []
        injection.resume_processes()
        assert wait_for_exit(process).returncode == 0
    assert read_statuses(output_directory, input_directory)["long.pdf"] == "ok"
    assert injection.get_events("network") == []
    started = [entry["arguments"] for entry in injection.get_events("program")]
    assert sum("transforms.workers" in arguments for arguments in started) == WORKERS
    assert "prism" not in str(started).lower()


def test_counters_show_the_rows_that_a_run_adds(run_ingest, input_directory, output_directory):
    run_ingest(write_files(input_directory.with_name("earlier"), {"old.pdf": make_pdf()}), output_directory)
    pipeline = new_pipeline("DirectRunner", [])
    with prepared(
        IngestOptions(inputs=[input_directory], output=output_directory, workers=WORKERS, ocr="never")
    ) as job:
        pipeline | Ingest(job)
        counters = run_to_end(pipeline).metrics().query(MetricsFilter().with_namespace("pagequarry"))["counters"]
    totals = Counter()
    for counter in counters:
        totals[counter.key.metric.name] += counter.committed
    assert totals == {"documents": 4, "pages": 301, "pages_read": 301, "images": 2, "errors": 1}


def test_a_dry_run_writes_nothing_on_any_runner(input_directory, output_directory, capsys):
    for flags in (["--dry_run=true"], ["--dry_run", "", "--runner=FlinkRunner"]):
        assert main([f"--input={input_directory}", f"--output={output_directory}", *flags]) == 0
        assert "Nothing was submitted or written" in capsys.readouterr().out
    assert not output_directory.exists()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--runner=PortableRunner", "needs --job_endpoint"),
        ("--runner=flink --streaming", "--streaming cannot be used"),
        ("--runner=SparkRunner --output_executable_path=job.jar", "one run"),
        ("--runner=DataflowRunner --dry_run=true", "Put it in a bucket"),
        ("--runner=flink --job_endpoint=127.0.0.1:{unused_port} --job_server_timeout=1", "No job server answers"),
        ("--runner=Storm", "Unexpected pipeline runner"),
    ],
)
def test_an_invalid_submission_is_rejected(input_directory, output_directory, capsys, flags, expected):
    assert (
        main(
            [
                f"--input={input_directory}",
                f"--output={output_directory}",
                *flags.format(unused_port=find_free_port()).split(),
            ]
        )
        == 2
    )
    assert expected in capsys.readouterr().err
    assert not output_directory.exists()


@pytest.mark.parametrize("flag", ["--input-list", "--assetstore"])
def test_dataflow_rejects_local_paths(flag, tmp_path, capsys):
    path_flags = ["--input=gs://papers/in", "--output=gs://papers/out", f"{flag}={tmp_path}"]
    assert main([*path_flags, "--runner=DataflowRunner", "--dry_run=true"]) == 2
    assert f"cannot reach {tmp_path}" in capsys.readouterr().err


def test_a_job_server_is_sent_no_key():
    keys = ["--s3_access_key_id=hidden", "--s3_secret_access_key", "hidden", "--s3_session_token=hidden"]
    pipeline = new_pipeline("FlinkRunner", ["--s3_region_name=test-region", *keys])
    with code_shipped(pipeline):
        sent = str(pipeline.options.get_all_options())
    assert "test-region" in sent
    assert "hidden" not in sent
