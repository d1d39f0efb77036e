import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from pipelines.publish import publish
from pipelines.report import report
from schemas.codes import RunError, UsageError
from schemas.publishing import Sinks
from tests.services.servers.hbase import run_fake_hbase
from tests.support.files import make_pdf
from tests.support.running import FaultInjection, wait_for_exit, wait_until
from tests.support.tables import assert_consistent, dump_output, read_texts
from transforms.sinks.hbase import HBase
from transforms.store import lease
from transforms.store.access import open_snapshot
from transforms.store.journal import ConcurrentCommitError
from transforms.store.output import Output


def test_an_active_lease_blocks_other_runs_and_an_expired_one_cannot_commit(run_ingest, s3, tmp_path, monkeypatch):
    s3.put_objects({"in/a.pdf": make_pdf("stale"), "new/b.pdf": make_pdf("fresh")})
    injection = FaultInjection(tmp_path, {"at": "page", "do": "pause"})
    with injection.start_ingest(s3 / "in", s3 / "out") as first:
        injection.wait_for_pause()
        with pytest.raises(UsageError, match="Another run"):
            run_ingest(s3 / "new", s3 / "out")
        os.kill(first.pid, signal.SIGSTOP)
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
        run_ingest(s3 / "new", s3 / "out")
        injection.resume_processes()
        os.kill(first.pid, signal.SIGCONT)
        result = wait_for_exit(first)
    assert result.returncode == 1 and re.search("lost its lease|has taken over", result.stderr)
    assert read_texts(copy := s3.download_directory("out")) == ["fresh page 1"]
    assert "stale page" not in dump_output(copy)


def test_a_killed_run_is_resumed_without_waiting_and_its_downloads_are_deleted(
    run_ingest, s3, tmp_path, temporary_directory, monkeypatch
):
    s3.put_objects({"in/a.pdf": make_pdf("killed", 200, images={1: [1]}, image_side=400)})
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [150], "do": "kill_driver"})
    assert injection.run_ingest(s3 / "in", s3 / "out").returncode == -signal.SIGKILL
    injection.wait_for_all_exits()
    monkeypatch.setattr(lease, "LEASE_SECONDS", float("inf"))
    assert run_ingest(s3 / "in", s3 / "out").resumed_pages == 100
    assert_consistent(s3.download_directory("out"))
    assert not [file for file in temporary_directory.glob("pagequarry-user-*/*/*") if file.stat().st_size]


def test_only_one_concurrent_run_acquires_the_lease_and_commits(bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_INTERVAL_SECONDS", 0.1)
    journal = Output(bucket / "out").journal
    claims = {f"run{number}": journal.lock_run(f"run{number}", lambda: None) for number in range(6)}
    with ThreadPoolExecutor(len(claims)) as threads:
        attempts = {run_id: threads.submit(claim.__enter__) for run_id, claim in claims.items()}
    (winner,) = (run_id for run_id, attempt in attempts.items() if not isinstance(attempt.exception(), BlockingIOError))
    with pytest.raises(RunError, match="lost its lease"):
        journal.begin_commit("another", {"add": {}})
    assert journal.read_plan() is None
    journal.begin_commit(winner, {"add": {}})
    claims[winner].__exit__(None, None, None)
    assert journal.read_plan() == {"add": {}}


def test_an_interrupted_commit_is_completed_by_a_reader(run_ingest, s3):
    s3.put_objects({"in/a.pdf": make_pdf("a")})
    s3.relay.fault = lambda request: 403 if request.method == "PUT" and "/documents/2" in request.path else None
    with pytest.raises(OSError, match="denies access"):
        run_ingest(s3 / "in", s3 / "out")
    s3.relay.reset()
    assert report(s3 / "out").documents == {"ok": 1}
    assert_consistent(s3.download_directory("out"))
    with pytest.raises(ConcurrentCommitError), open_snapshot(s3 / "out"):
        run_ingest(s3 / "in", s3 / "out", images="none")


def test_a_delayed_committer_does_not_overwrite_a_later_run(run_ingest, s3):
    """The committer is blocked before its first table write, until two more commits have completed."""

    def block_request(request):
        if request.method == "PUT" and "/pages/2" in request.path and not blocked_requests:
            blocked_requests.append(request)
            wait_until(lambda: len(blocked_requests) > 1)

    blocked_requests = []
    s3.put_objects({"in/a.pdf": make_pdf("old")})
    s3.relay.fault = lambda request: 403 if request.method == "PUT" and "/pages/2" in request.path else None
    with pytest.raises(OSError, match="denies access"):
        run_ingest(s3 / "in", s3 / "out")
    s3.relay.fault = block_request
    with ThreadPoolExecutor(1) as threads:
        delayed_report = threads.submit(report, s3 / "out")
        wait_until(lambda: blocked_requests)
        s3.put_objects({"in/a.pdf": make_pdf("new")})
        try:
            run_ingest(s3 / "in", s3 / "out")
        finally:
            blocked_requests.append("released")
        assert delayed_report.result().documents == {"ok": 1}
    assert_consistent(copy := s3.download_directory("out"))
    assert read_texts(copy) == ["new page 1"]


def test_publishing_stops_after_losing_the_lease(run_ingest, s3, monkeypatch):
    def take_over_lease(sink, entry, *arguments):
        monkeypatch.setattr(HBase, "encode_row", encode_row)
        s3.delete_object("in/a.pdf")
        run_ingest(s3 / "in", s3 / "out", prune=True)
        return encode_row(sink, entry, *arguments)

    s3.put_objects({"in/a.pdf": make_pdf("a"), "in/b.pdf": make_pdf("b")})
    run_ingest(s3 / "in", s3 / "out")
    encode_row = HBase.encode_row
    monkeypatch.setattr(HBase, "encode_row", take_over_lease)
    monkeypatch.setattr(lease, "RENEWAL_INTERVAL_SECONDS", 1000)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    with run_fake_hbase() as hbase:
        with pytest.raises(RunError, match="taken over"):
            publish(s3 / "out", Sinks(hbase=hbase.address))
        assert "a page 1" not in str(hbase.tables)


def test_a_server_that_ignores_conditions_is_refused(run_ingest, s3, monkeypatch):
    from transforms.filesystems.buckets.s3 import S3Client

    write = S3Client.write_object
    monkeypatch.setattr(
        S3Client, "write_object", lambda self, key, content, precondition: write(self, key, content, None)
    )
    s3.put_objects({"in/a.pdf": make_pdf()})
    with pytest.raises(UsageError, match="no conditional writes"):
        run_ingest(s3 / "in", s3 / "out")
