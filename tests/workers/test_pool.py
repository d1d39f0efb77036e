import itertools
import os
import signal
from contextlib import closing

import psutil

from tests.support.running import wait_until
from transforms.workers.pool import WorkerPool
from transforms.workers.supervisor import ResourceLimits


def submit_task(pool, task, *arguments):
    def run_in_worker():
        with pool.acquire_worker() as worker:
            (result,) = worker.run_task(f"tests.support.tasks:{task}", arguments, ResourceLimits(60, 1 << 30))
        return result

    return pool.submit(run_in_worker)


def test_threads_share_worker_processes_and_each_receives_its_result():
    with closing(WorkerPool(2)) as pool:
        spans = sorted(future.result() for future in [submit_task(pool, "sleep_briefly") for _ in range(20)])
    assert len(set(spans)) == 20
    assert len({pid for pid, _, _ in spans}) == 2
    assert all(one[0] != other[0] or one[2] <= other[1] for one, other in itertools.pairwise(spans))


def test_a_worker_is_reused_until_it_exceeds_the_memory_threshold_or_dies(monkeypatch):
    monkeypatch.setattr("transforms.workers.pool._MAX_IDLE_MEMORY_BYTES", 200 << 20)
    with closing(WorkerPool(1)) as pool:
        first, grown, second = (submit_task(pool, "allocate_memory", size).result() for size in (0, 200 << 20, 0))
        assert first == grown != second
        assert not psutil.pid_exists(first)
        os.kill(second, signal.SIGKILL)
        wait_until(lambda: os.waitid(os.P_PID, second, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        assert submit_task(pool, "allocate_memory", 0).result() != second
