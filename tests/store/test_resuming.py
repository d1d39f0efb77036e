"""A run that is interrupted at any point, and then repeated, gives the rows of a clean run."""

import errno
import itertools
import os
import shutil
import signal
from types import SimpleNamespace

import pytest

from pipelines.report import report
from tests.support.files import make_pdf, write_files
from tests.support.running import FaultInjection, wait_for_exit, wait_until
from tests.support.tables import PUBLIC_TABLES, read_rows, read_tables
from transforms.store import staging
from transforms.store.output import Output

KILL_POINTS = {
    "find": {"at": "file.open", "path": "*/inbox/new.pdf"},
    "plan": {"at": "file.rename", "path": "*.plan"},
    "extract": {"at": "page", "file": "long.pdf", "pages": [150]},
    "write": {"at": "file.rename", "path": "*/_pending/images-*"},
    "before the commit": {"at": "file.rename", "path": "*/_commit.json"},
    "within the commit": {"at": "file.rename", "path": "*/out/images/*"},
}
DISK_FULL_POINTS = {
    "staging": {"at": "file.open", "path": "*.rows", "mode": "x"},
    "publishing a staged file": {"at": "file.open", "path": "*/_stage/*.rows", "mode": None},
    "writing a shard": {"at": "file.open", "path": "*.rows", "mode": "r"},
    "commit": {"at": "file.open", "path": "*/_pending", "mode": None},
}


@pytest.fixture
def snapshots(run_local_ingest, input_directory, output_directory, tmp_path):
    """Ingest once, then change, delete and add an input. Return the tables before, and those of a clean run after."""
    files = {"same.pdf": make_pdf("same", 2, images={1: [1]}), "long.pdf": make_pdf("old", 2), "deleted.pdf": b""}
    run_local_ingest(write_files(input_directory, files), output_directory)
    (input_directory / "deleted.pdf").unlink()
    files = {"long.pdf": make_pdf("long", 200, images={1: [1], 150: [1, 2]}), "new.pdf": make_pdf("new", 3)}
    run_local_ingest(write_files(input_directory, files), tmp_path / "clean")
    return SimpleNamespace(before=read_tables(output_directory), clean=read_tables(tmp_path / "clean"))


def assert_resumes(run_ingest, input_directory, output_directory, snapshots):
    record = run_ingest(input_directory, output_directory, prune=True)
    assert read_tables(output_directory) == snapshots.clean
    temporary_prefixes = ("_stage", "_pending", "_partial", "_commit.json")
    assert not [name for name in os.listdir(output_directory) if name.startswith(temporary_prefixes)]
    return record


@pytest.mark.parametrize("stage", KILL_POINTS)
def test_a_killed_run_leaves_consistent_tables_and_no_worker_process_and_resumes(
    run_ingest, input_directory, output_directory, tmp_path, snapshots, stage
):
    injection = FaultInjection(tmp_path, KILL_POINTS[stage] | {"do": "kill_driver"})
    assert injection.run_ingest(input_directory, output_directory, "--prune").returncode == -signal.SIGKILL
    injection.wait_for_all_exits()
    if stage == "within the commit":
        assert read_rows(output_directory, "documents") == snapshots.before["documents"]
        assert report(output_directory).pages == {"ok": 205}
        assert read_tables(output_directory) == snapshots.clean
    else:
        assert read_tables(output_directory) == snapshots.before
    record = assert_resumes(run_ingest, input_directory, output_directory, snapshots)
    assert record.resumed_pages == {"extract": 103, "write": 203, "before the commit": 203}.get(stage, 0)


@pytest.mark.parametrize("stage", DISK_FULL_POINTS)
def test_a_failed_write_ends_the_run_with_an_error_message_and_it_resumes(
    run_ingest, input_directory, output_directory, tmp_path, snapshots, stage
):
    result = FaultInjection(tmp_path, DISK_FULL_POINTS[stage] | {"do": "fill_disk"}).run_ingest(
        input_directory, output_directory, "--prune"
    )
    assert result.returncode == 1
    assert os.strerror(errno.EFBIG) in result.stderr
    assert "the same command carries on" in result.stderr
    assert "Traceback" not in result.stderr
    assert read_tables(output_directory) == snapshots.before
    assert_resumes(run_ingest, input_directory, output_directory, snapshots)


@pytest.mark.parametrize("flags", [[], ["--runner=DirectRunner"]], ids=["local", "Beam"])
def test_after_sigint_only_the_pages_without_a_task_result_are_read(
    input_directory, output_directory, tmp_path, snapshots, flags
):
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [150], "do": "pause"})
    with injection.start_ingest(
        input_directory, output_directory, "--prune", *flags, start_new_session=True, preexec_fn=restore_sigint_handler
    ) as process:
        injection.wait_for_pause()
        wait_until(lambda: staging.list_task_keys(Output(output_directory)))
        os.killpg(process.pid, signal.SIGINT)
        result = wait_for_exit(process)
    assert result.returncode == 130
    assert "Interrupted." in result.stderr
    assert "Traceback" not in result.stderr
    injection.wait_for_all_exits()

    second = FaultInjection(tmp_path)
    assert (
        "An earlier run that was cut off had read 103"
        in second.run_ingest(input_directory, output_directory, "--prune").stdout
    )
    assert {(entry["file"], entry["page"]) for entry in second.get_events("page")} == {
        ("long.pdf", number) for number in range(101, 201)
    }
    assert read_tables(output_directory) == snapshots.clean


def restore_sigint_handler():
    """A test suite that runs in the background ignores SIGINT, and its subprocesses inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_commit_can_fail_at_each_of_its_steps(
    run_local_ingest, input_directory, output_directory, tmp_path, snapshots, monkeypatch
):
    def fail_at_step(step, action):
        def call_or_fail(*arguments, **settings):
            if (output_copy / "_commit.json").exists() and next(steps) == step:
                raise OSError(errno.ENOSPC, "injected failure")
            return action(*arguments, **settings)

        return call_or_fail

    for step in itertools.count():
        output_copy, steps = shutil.copytree(output_directory, tmp_path / f"copy-{step}"), itertools.count()
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", fail_at_step(step, os.replace))
            patch.setattr(os, "unlink", fail_at_step(step, os.unlink))
            patch.setattr(shutil, "rmtree", lambda *_, **__: None)
            try:
                run_local_ingest(input_directory, output_copy, prune=True)
                break
            except OSError as error:
                assert "injected failure" in str(error)
        assert all(os.listdir(output_copy / table) for table in PUBLIC_TABLES)
        assert read_tables(output_copy)["documents"]
        assert assert_resumes(run_local_ingest, input_directory, output_copy, snapshots).read == 0
    assert step > 2 * len(PUBLIC_TABLES)


@pytest.mark.parametrize("cause", ["rows truncated", "task result truncated", "file changed", "options changed"])
def test_invalid_staged_work_is_extracted_again(
    run_ingest, input_directory, output_directory, tmp_path, monkeypatch, cause
):
    def raise_os_error(*_):
        raise OSError("injected failure")

    write_files(input_directory, {"a.pdf": make_pdf("a", 3, images={1: [1]})})
    with monkeypatch.context() as patch, pytest.raises(OSError, match="injected failure"):
        patch.setattr("transforms.store.journal.write_json", raise_os_error)
        run_ingest(input_directory, output_directory)
    if cause == "file changed":
        write_files(input_directory, {"a.pdf": make_pdf("b", 2)})
    elif cause != "options changed":
        (staged,) = (output_directory / "_stage").glob("*.rows" if cause == "rows truncated" else "*.receipt")
        os.truncate(staged, 100)
    options = {"images": "none"} if cause == "options changed" else {}
    assert run_ingest(input_directory, output_directory, **options).resumed_pages == 0
    run_ingest(input_directory, tmp_path / "clean", **options)
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")
