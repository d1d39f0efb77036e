"""Dask clusters whose workers do not have Pagequarry installed, including worker and scheduler failures."""

import contextlib
import json
import os
import signal
import socket

import distributed
import psutil
import pytest

from pipelines.ingest import main
from pipelines.runners import code_shipped, new_pipeline
from schemas.codes import UsageError
from tests.services.servers.dask_cluster import run_dask_cluster
from tests.services.servers.programs import find_free_port
from tests.support.files import make_pdf, write_files
from tests.support.running import PROJECT, FaultInjection, wait_for_exit, wait_until
from tests.support.tables import assert_consistent, read_tables, read_texts


def build_fault_environment(injection):
    return {"PYTHONPATH": str(PROJECT / "tests/support/injection"), "INJECTED_FAULTS": str(injection.directory)}


def test_two_workers_that_share_only_the_bucket_give_the_same_rows_though_one_is_killed(bucket, direct_rows, tmp_path):
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [700], "do": "pause", "once": True})
    server = bucket.server
    # The workers receive the S3 settings only through these flags.
    s3 = [f"--s3_endpoint_url={server.endpoint}", f"--s3_access_key_id={server.key_id}"]
    s3 += [f"--s3_secret_access_key={server.secret}", "--s3_region_name=us-east-1"]
    with run_dask_cluster(tmp_path, [build_fault_environment(injection)] * 2) as cluster:
        with bucket.start_ingest("dask", *cluster.flags, *s3) as driver:
            worker_pid = psutil.Process(injection.wait_for_pause()).ppid()
            assert worker_pid in [worker.pid for worker in cluster.workers]
            os.kill(worker_pid, signal.SIGKILL)
            result = wait_for_exit(driver)
        assert result.returncode == 0, result.stderr
    output_directory = bucket.download_output("dask")
    assert read_tables(output_directory) == direct_rows
    workers = json.loads((output_directory / "_last_run.json").read_text())["pages_by_worker"]
    assert len({worker.rpartition("/")[0] for worker in workers}) == 2
    assert len(list(tmp_path.glob("worker-*/**/transforms/execution/__pycache__/beam_steps.*"))) == 2


@pytest.fixture(scope="module")
def recovered_cluster(tmp_path_factory, run_ingest):
    """A cluster and an output directory, after a worker was killed during the commit of a rerun."""
    directory = tmp_path_factory.mktemp("commit")
    input_directory, output_directory = directory / "in", directory / "out"
    write_files(input_directory, {"a.pdf": make_pdf("a"), "b.pdf": make_pdf("b")})
    run_ingest(input_directory, output_directory)
    write_files(input_directory, {"b.pdf": make_pdf("new", 2)})
    commit = {"at": "file.rename", "path": "*/out/documents/*", "do": "pause", "once": True}
    slow = {"at": "page", "pages": [150], "do": "sleep", "seconds": 3, "once": True}
    injection = FaultInjection(directory, commit, slow, {"at": "page", "file": "stuck.pdf", "do": "pause"})
    environment = build_fault_environment(injection) | {"TESSDATA_PREFIX": str(directory)}
    with run_dask_cluster(directory, [environment] * 2) as cluster:
        with FaultInjection(directory).start_ingest(input_directory, output_directory, *cluster.flags) as driver:
            os.kill(injection.wait_for_pause(), signal.SIGKILL)
            result = wait_for_exit(driver)
        assert result.returncode == 0, result.stderr
        yield cluster, output_directory


def test_a_commit_is_finished_by_another_worker(recovered_cluster, run_ingest, tmp_path):
    _, output_directory = recovered_cluster
    assert_consistent(output_directory)
    run_ingest(output_directory.with_name("in"), tmp_path / "fresh")
    assert read_tables(output_directory) == read_tables(tmp_path / "fresh")
    assert not (output_directory / "_commit.json").exists()


def test_missing_language_data_on_a_worker_is_reported_without_a_traceback(recovered_cluster, tmp_path):
    cluster, output_directory = recovered_cluster
    result = FaultInjection(tmp_path).run_ingest(
        output_directory.with_name("in"), tmp_path / "out", *cluster.flags, "--ocr=auto"
    )
    assert result.returncode == 1
    assert "cannot run the job. Tesseract has no data for eng." in result.stderr
    assert "Traceback" not in result.stderr


def test_ctrl_c_cancels_the_job_and_a_rerun_resumes(recovered_cluster, input_directory, output_directory, tmp_path):
    cluster, _ = recovered_cluster
    write_files(input_directory, {"slow.pdf": make_pdf("slow", 300)})
    with FaultInjection(tmp_path).start_ingest(input_directory, output_directory, *cluster.flags) as driver:
        wait_until(lambda: list(output_directory.glob("_stage/*.receipt")))
        driver.send_signal(signal.SIGINT)
        result = wait_for_exit(driver)
    assert result.returncode == 130, result.stderr
    assert read_texts(output_directory) == []
    assert FaultInjection(tmp_path).run_ingest(input_directory, output_directory, *cluster.flags).returncode == 0
    assert len(read_texts(output_directory)) == 300


def test_credentials_are_removed_when_the_driver_exits_and_isolated_between_jobs(recovered_cluster):
    cluster, _ = recovered_cluster

    def ship_job(secret):
        keys = ["--s3_access_key_id=key", f"--s3_secret_access_key={secret}"]
        return code_shipped(new_pipeline("DaskRunner", [*cluster.flags[1:], *keys]))

    with distributed.Client(cluster.address, set_as_default=False) as client, contextlib.ExitStack() as first:

        def get_secrets():
            return set(client.run(lambda: os.getenv("AWS_SECRET_ACCESS_KEY")).values())

        def count_jobs():
            return set(client.run(lambda dask_worker: sum("Client" in name for name in dask_worker.plugins)).values())

        original_secrets = get_secrets()
        first.enter_context(ship_job("shared"))
        with pytest.raises(UsageError, match="other --s3_"), ship_job("other"):
            pass
        with ship_job("shared"):
            first.close()
            wait_until(lambda: count_jobs() == {1})
            assert get_secrets() == {"shared"}
        wait_until(lambda: count_jobs() == {0})
        assert get_secrets() == original_secrets


def test_an_unusable_scheduler_is_reported_before_the_output_is_created(input_directory, output_directory, capsys):
    write_files(input_directory, {"a.pdf": make_pdf()})
    arguments = [f"--input={input_directory}", f"--output={output_directory}", "--runner=dask"]
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with (
        socket.create_server(("127.0.0.1", 0)) as silent_server,
        distributed.LocalCluster(n_workers=0, **settings) as empty,
    ):
        for flag, message in {
            f"--dask_client_address=127.0.0.1:{find_free_port()}": "No Dask scheduler answers",
            f"--dask_client_address=127.0.0.1:{silent_server.getsockname()[1]}": "No Dask scheduler answers",
            f"--dask_client_address=htp://127.0.0.1:{find_free_port()}": "unknown address scheme",
            f"--dask_scheduler_file={input_directory / 'scheduler.json'}": "No such file",
            "--dask_client_address=": "is empty",
            f"--dask_client_address={empty.scheduler_address}/": "has no workers",
        }.items():
            assert main([*arguments, flag, "--dask_connection_timeout=2"]) == 2
            assert message in capsys.readouterr().err
    assert not output_directory.exists()


def test_a_lost_scheduler_is_reported_without_a_traceback(
    recovered_cluster, input_directory, output_directory, tmp_path
):
    """This test kills the shared cluster, so it must run last."""
    cluster, _ = recovered_cluster
    write_files(input_directory, {"stuck.pdf": make_pdf()})
    with FaultInjection(tmp_path).start_ingest(input_directory, output_directory, *cluster.flags) as driver:
        wait_until(lambda: list(output_directory.glob("_stage/*.plan")))
        cluster.scheduler.kill()
        result = wait_for_exit(driver)
    assert result.returncode == 1
    assert "error: The Dask scheduler was lost" in result.stderr
    assert "Traceback" not in result.stderr
