"""Shared memory in which a worker process records its current step. The parent can still read it after a crash."""

import functools
import mmap
import struct
from typing import NamedTuple

from schemas.monitoring import Step, StepFailures, StepMonitor

_LAYOUT = struct.Struct("5q")
SIZE = _LAYOUT.size


class HeartbeatState(NamedTuple):
    """`range_index` indexes the task's page ranges, `key` is the page or image, `extra_seconds` extends the timeout."""

    sequence_number: int
    range_index: int
    step: Step
    key: int
    extra_seconds: int


class Heartbeat:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, SIZE)
        self._sequence_number = 0

    def write_state(self, range_index: int, step: Step, key: int = 0, extra_seconds: int = 0) -> None:
        self._sequence_number += 1
        _LAYOUT.pack_into(self._memory, 0, self._sequence_number, range_index, step, key, extra_seconds)

    def create_monitor(self, range_index: int = 0, failures: StepFailures | None = None) -> StepMonitor:
        return StepMonitor(functools.partial(self.write_state, range_index), failures)

    def reset_state(self) -> None:
        self.write_state(0, Step.UNMONITORED)

    def read_state(self) -> HeartbeatState:
        sequence_number, range_index, step, key, extra_seconds = _LAYOUT.unpack_from(self._memory)
        return HeartbeatState(sequence_number, range_index, Step(step), key, extra_seconds)
