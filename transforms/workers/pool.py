"""Pools of worker processes, shared by all bundles and threads. Each worker serves one caller at a time."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from schemas.codes import RunError
from transforms.workers.cpu_slots import CpuSlot
from transforms.workers.supervisor import WorkerProcess

_MAX_IDLE_MEMORY_BYTES = 512 << 20
_SLOT_POLL_SECONDS = 1.0


def count_usable_cores() -> int:
    """Return the number of cores that this process may use, within its cgroup's CPU quota."""
    cores = os.process_cpu_count() or 1
    try:
        with open("/sys/fs/cgroup/cpu.max") as limit:
            quota, period = map(int, limit.read().split())
    except OSError, ValueError:
        return cores
    return min(cores, -(-quota // period))


class WorkerPool:
    """Runs at most `size` workers concurrently or, with a `cpu_slot`, only that slot's share of the cores."""

    def __init__(self, size: int, cpu_slot: CpuSlot | None = None) -> None:
        self.size, self._cpu_slot = size, cpu_slot
        # Two threads per worker, so that it can start a task while the previous task's rows are synced to disk.
        self._threads = ThreadPoolExecutor(2 * size, "pagequarry-supervisor")
        self._idle_workers: list[WorkerProcess] = []
        self._workers: set[WorkerProcess] = set()
        self._caller_count = self._busy_count = 0
        self._lock = threading.Condition()
        self._is_closed = False

    def submit[**Arguments, Value](
        self, function: Callable[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Value]:
        return self._threads.submit(function, *args, **kwargs)

    def prestart_workers(self, count: int) -> None:
        """Start `count` workers in the background, so that their imports overlap with those of the caller."""

        def start_workers() -> None:
            with self._lock:
                while len(self._workers) < min(self.size, count):
                    self._idle_workers.append(self._start_worker())

        self.submit(start_workers)

    @contextmanager
    def acquire_worker(self) -> Iterator[WorkerProcess]:
        """Yield a running worker. Call this only from a function passed to `submit`."""
        with self._limit_concurrency():
            worker = self._get_live_worker()
            is_reusable = False
            try:
                yield worker
                is_reusable = worker.measure_memory() < _MAX_IDLE_MEMORY_BYTES
            finally:
                with self._lock:
                    # Retain spare workers, because the share grows whenever a co-located Beam worker is idle.
                    if is_reusable and len(self._workers) <= 2 * self._get_concurrency():
                        self._idle_workers.append(worker)
                    else:
                        self._workers.remove(worker)
                        worker.kill()

    @contextmanager
    def _limit_concurrency(self) -> Iterator[None]:
        with self._lock:
            self._caller_count += 1
            while self._busy_count >= self._get_concurrency():
                self._lock.wait(_SLOT_POLL_SECONDS if self._cpu_slot else None)
            self._busy_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._caller_count -= 1
                self._busy_count -= 1
                if self._cpu_slot and not self._caller_count:
                    self._cpu_slot.release_share()
                self._lock.notify()

    def _get_concurrency(self) -> int:
        return self._cpu_slot.acquire_share() if self._cpu_slot else self.size

    def _get_live_worker(self) -> WorkerProcess:
        with self._lock:
            while self._idle_workers:
                if (worker := self._idle_workers.pop()).is_usable:
                    return worker
                self._workers.remove(worker)
                worker.kill()
            return self._start_worker()

    def _start_worker(self) -> WorkerProcess:
        if self._is_closed:
            raise RunError("Cannot start a worker process: the pool is closed.")
        self._workers.add(worker := WorkerProcess())
        return worker

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._workers:
                worker.kill()
        self._threads.shutdown(cancel_futures=True)


_pools: dict[tuple[int, bool], WorkerPool] = {}
_context_tokens: set[object] = set()
_pools_lock = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pools.clear)  # The supervisor threads do not survive a fork.


def is_driver() -> bool:
    """Return True in a Pagequarry command, and False in a Beam worker that a runner started."""
    return bool(_context_tokens)


def get_shared_pool(worker_count: int | None) -> WorkerPool:
    size = worker_count or count_usable_cores()
    is_colocated = not worker_count and not is_driver() and sys.platform == "linux"
    with _pools_lock:
        if (size, is_colocated) not in _pools:
            _pools[size, is_colocated] = WorkerPool(size, CpuSlot(size) if is_colocated else None)
        return _pools[size, is_colocated]


@contextmanager
def manage_pools(worker_count: int | None, should_prestart: bool) -> Iterator[None]:
    """Close all pools when the last of these contexts exits. Without one, workers run until the process exits."""
    token = object()
    _context_tokens.add(token)
    try:
        if should_prestart:
            get_shared_pool(worker_count).prestart_workers(1)
        yield
    finally:
        with _pools_lock:
            _context_tokens.remove(token)
            while _pools and not _context_tokens:
                _pools.popitem()[1].close()
