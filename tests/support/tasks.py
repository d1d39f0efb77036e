"""Tasks for the tests of the worker pool."""

import os
import time

_allocations = []


def sleep_briefly(_):
    start_time = time.monotonic()
    time.sleep(0.02)
    yield os.getpid(), start_time, time.monotonic()


def allocate_memory(_, size):
    _allocations.append(b"x" * size)
    yield os.getpid()
