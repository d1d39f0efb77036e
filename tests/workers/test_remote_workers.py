"""Beam workers outside the driver process: their wheel, their preflight checks and their CPU slots."""

import contextlib
import dataclasses
import email
import shutil
import socket
import sys
import threading
import zipfile
from importlib import metadata
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from schemas.codes import RunError
from schemas.job import LanguageData
from schemas.options import IngestOptions
from tests.support.files import make_pdf, write_files
from tests.support.running import wait_until
from transforms.execution.worker_checks import validate_worker
from transforms.job import prepared
from transforms.workers.cpu_slots import CpuSlot
from transforms.workers.pool import WorkerPool
from transforms.workers.wheel_builder import compute_code_hash, write_wheel


@pytest.fixture
def job(input_directory, output_directory, tmp_path, monkeypatch):
    write_files(input_directory, {"a.pdf": make_pdf()})
    monkeypatch.setenv("TESSDATA_PREFIX", str(write_files(tmp_path / "data", {"eng.traineddata": b"12345"})))
    write_files(tmp_path, {"passwords": b"secret\n", "list.txt": b"inbox/a.pdf\n"})
    files = {"password_file": tmp_path / "passwords", "input_list": tmp_path / "list.txt"}
    with prepared(IngestOptions(inputs=[input_directory], output=output_directory, **files)) as job:
        yield dataclasses.replace(job, code_hash=compute_code_hash())


def test_a_worker_finds_the_same_language_data_in_another_directory(job, tmp_path, monkeypatch):
    monkeypatch.setenv("TESSDATA_PREFIX", str((tmp_path / "data").rename(tmp_path / "elsewhere")))
    assert validate_worker(job).languages == {"eng": LanguageData(str(tmp_path / "elsewhere"), "5")}


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("inbox", "cannot access the input .*inbox"),
        ("list.txt", "cannot access the input .*list.txt"),
        ("out", "cannot access the output"),
        ("passwords", "password file .*passwords"),
        ("data", "no data for eng"),
    ],
)
def test_the_error_names_the_file_that_a_worker_cannot_access(job, tmp_path, missing, message):
    shutil.move(tmp_path / missing, tmp_path / "moved")
    with pytest.raises(RunError, match=f"{socket.gethostname()} cannot run the job.*{message}"):
        validate_worker(job)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"code_hash": "0"}, "differs from driver code hash 0"),
        ({"library_versions": {"pypdfium2": "1.0"}}, "the driver has 1.0"),
        ({"languages": {"eng": LanguageData("/", "6")}}, "differs from the driver's"),
    ],
)
def test_a_worker_with_different_versions_raises(job, changes, message):
    with pytest.raises(RunError, match=message):
        validate_worker(dataclasses.replace(job, **changes))


def test_a_worker_without_the_compiled_interpreter_raises(job, monkeypatch):
    monkeypatch.setattr("transforms.execution.worker_checks.EXTENSION_SUFFIXES", [".other-platform.so"])
    with pytest.raises(RunError, match="not compiled for its platform"):
        validate_worker(job)


def test_the_wheel_contains_the_worker_entry_point_and_pins_the_parser(tmp_path):
    with zipfile.ZipFile(write_wheel(tmp_path)) as wheel:
        assert "transforms/workers/__main__.py" in wheel.namelist()
        assert f"transforms/pdf/engines/interpreter/content{EXTENSION_SUFFIXES[0]}" in wheel.namelist()
        wheel_metadata = email.message_from_bytes(
            wheel.read(next(name for name in wheel.namelist() if "/METADATA" in name))
        )
    requirements = wheel_metadata.get_all("Requires-Dist")
    assert f"pypdfium2=={metadata.version('pypdfium2')}" in requirements
    assert [name for name in requirements if name.startswith(("apache-beam", "pagequarry"))] == []


@pytest.fixture
def cpu_slots(monkeypatch):
    """Six slots that compete for five fake cores, whose names are unique to this test."""
    if sys.platform != "linux":
        pytest.skip("Cores are shared only on Linux.")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {f"{threading.get_native_id()}.{n}" for n in range(5)})
    slots = [CpuSlot(5) for _ in range(6)]
    yield slots
    for cpu_slot in slots:
        cpu_slot.release_share()


def test_active_workers_divide_the_cores(cpu_slots):
    assert [cpu_slot.acquire_share() for cpu_slot in cpu_slots[:2]] == [5, 2]
    assert cpu_slots[0].acquire_share() == 3
    assert [cpu_slot.acquire_share() for cpu_slot in cpu_slots * 2][6:] == [1] * 6
    for cpu_slot in cpu_slots[:4]:
        cpu_slot.release_share()
    assert cpu_slots[4].acquire_share() == 5


def test_a_pool_limits_concurrency_to_its_share_and_releases_its_slot_when_idle(cpu_slots):
    worker_pids, release_event = [], threading.Event()

    def hold_worker():
        with pool.acquire_worker() as worker:
            worker_pids.append(worker.pid)
            release_event.wait()

    for other_slot in cpu_slots[1:3]:
        other_slot.acquire_share()
    with contextlib.closing(WorkerPool(5, cpu_slots[0])) as pool:
        tasks = [pool.submit(hold_worker) for _ in range(4)]
        wait_until(lambda: worker_pids and pool._caller_count == 4)
        release_event.set()
        assert [task.result() for task in tasks] == [None] * 4
    assert len(set(worker_pids)) == 1
    assert [cpu_slot.acquire_share() for cpu_slot in cpu_slots[1:3]] == [3, 2]
