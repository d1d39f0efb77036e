"""The parent's side of a worker process: start it, send it tasks, enforce its limits and kill it."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from schemas.addresses import S3_VARIABLES
from schemas.codes import Code, RunError
from schemas.monitoring import Step
from transforms.workers import heartbeat, worker_main
from transforms.workers.heartbeat import Heartbeat, HeartbeatState
from transforms.workers.spawning import spawn_worker
from transforms.workers.worker_main import Reply

_POLL_SECONDS = 0.05
_MAX_TICK_SECONDS = 1.0  # A longer interval means that the machine or the job was suspended.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OMP_THREAD_LIMIT": "1",  # Tesseract with OpenMP ignores OMP_NUM_THREADS.
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # Reuse freed memory for the next page or image, instead of returning it to the kernel and faulting it in again.
    "GLIBC_TUNABLES": "glibc.malloc.trim_threshold=268435456:glibc.malloc.mmap_threshold=33554432",
}


class ResourceLimits(NamedTuple):
    timeout_seconds: float
    memory_bytes: int


class WorkerFailure(Exception):
    """The worker process exited or was killed. `cause` is a verb phrase, such as "took over 60 seconds"."""

    def __init__(self, code: Code, cause: str, state: HeartbeatState) -> None:
        super().__init__(cause)
        self.code, self.cause, self.state = code, cause, state


def _get_s3_settings() -> list[str | None]:
    return list(map(os.environ.get, S3_VARIABLES.values()))


class WorkerProcess:
    """On Linux, the process is killed when the thread that created it exits, so that thread must be long-lived."""

    def __init__(self) -> None:
        self._connection, worker_connection = multiprocessing.Pipe()
        search_path = os.pathsep.join(filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH"))))
        with worker_connection, tempfile.TemporaryFile() as heartbeat_file:
            heartbeat_file.write(bytes(heartbeat.SIZE))
            heartbeat_file.flush()
            self._heartbeat = Heartbeat(heartbeat_file.fileno())
            arguments = ["-P", "-m", "transforms.workers", str(os.getpid())]
            environment = _ENVIRONMENT | os.environ | {"PYTHONPATH": search_path}
            self._process = spawn_worker(arguments, environment, worker_connection, heartbeat_file.fileno())
        self.pid = self._process.pid
        self._s3_settings = _get_s3_settings()
        self._usage = psutil.Process(self.pid)

    @property
    def is_usable(self) -> bool:
        """False after an exit or a change of S3 settings, which is possible between the jobs of a Dask worker."""
        return self._process.poll() is None and self._s3_settings == _get_s3_settings()

    def measure_memory(self) -> int:
        """Return the resident bytes, excluding mapped files, which the kernel can reclaim."""
        with contextlib.suppress(psutil.Error):
            usage = self._usage.memory_info()
            return int(usage.rss - getattr(usage, "shared", 0))
        return 0

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def run_task(self, task: str, arguments: tuple[Any, ...], limits: ResourceLimits) -> Iterator[Any]:
        """Yield the items of the generator `task` ("module:function") from the worker. The caller must read all."""
        try:
            self._connection.send((task, arguments))
            for _ in self._enforce_limits(limits):
                if self._connection.poll(_POLL_SECONDS):
                    reply, value = self._connection.recv()
                    if reply == Reply.DONE:
                        return
                    if reply == Reply.FAILED:
                        raise RunError(value)
                    yield value
        except EOFError, OSError:
            raise self._classify_exit() from None

    def _enforce_limits(self, limits: ResourceLimits) -> Iterator[None]:
        """Yield until the worker exceeds `limits`, then kill it and raise WorkerFailure."""
        last_check_time, last_state, elapsed_seconds = time.monotonic(), self._heartbeat.read_state(), 0.0
        while True:
            yield
            now = time.monotonic()
            if now - last_check_time < _POLL_SECONDS:
                continue
            state = self._heartbeat.read_state()
            elapsed_seconds += min(now - last_check_time, _MAX_TICK_SECONDS)
            if state != last_state:
                elapsed_seconds = 0.0
            last_check_time, last_state = now, state
            if state.step == Step.UNMONITORED:
                continue
            if elapsed_seconds > limits.timeout_seconds + state.extra_seconds:
                raise self._abort_task(Code.TIMEOUT, f"took over {limits.timeout_seconds:g} seconds")
            if self.measure_memory() > limits.memory_bytes:
                raise self._abort_task(Code.OUT_OF_MEMORY, f"took over {limits.memory_bytes >> 20} MiB of memory")

    def _abort_task(self, code: Code, cause: str) -> WorkerFailure:
        self.kill()
        return WorkerFailure(code, cause, self._heartbeat.read_state())

    def _classify_exit(self) -> WorkerFailure:
        self.kill()
        status = self._process.returncode
        if status == worker_main.OUT_OF_MEMORY_EXIT_CODE:
            return self._abort_task(Code.OUT_OF_MEMORY, "took more memory than the machine would give")
        reason = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return self._abort_task(Code.CRASH, f"ended the worker ({reason})")
