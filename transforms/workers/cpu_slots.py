"""Divide the cores of a machine among its Beam workers, without configuration or a shared directory.

An active Beam worker binds a name in Linux's abstract socket namespace, which the kernel releases when the process
exits. No data is sent. Containers see each other's slots if they share a network namespace, as on Dataflow.
"""

# The pool creates a CpuSlot only on Linux, which mypy cannot infer when it checks for other platforms.
# mypy: disable-error-code="attr-defined"

import contextlib
import os
import socket


class CpuSlot:
    def __init__(self, core_count: int) -> None:
        cores = sorted(os.sched_getaffinity(0))
        # Under a quota, a worker competes only with those in the same container.
        container = os.stat("/sys/fs/cgroup").st_ino if core_count < len(cores) else 0
        self._names = [f"\0pagequarry-{os.getuid()}-{container}-{core}" for core in cores[:core_count]]
        self._binding: tuple[str, socket.socket] | None = None

    def acquire_share(self) -> int:
        """Bind a slot if necessary, and return this Beam worker's share of the cores, which is at least 1."""
        self._binding = self._binding or self._bind_free_name()
        if not self._binding:
            return 1
        bound_names = [name for name in self._names if name == self._binding[0] or _is_bound(name)]
        return len(self._names[bound_names.index(self._binding[0]) :: len(bound_names)])

    def release_share(self) -> None:
        if self._binding:
            self._binding[1].close()
            self._binding = None

    def _bind_free_name(self) -> tuple[str, socket.socket] | None:
        slot_socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        for name in self._names:
            with contextlib.suppress(OSError):
                slot_socket.bind(name)
                return name, slot_socket
        slot_socket.close()
        return None


def _is_bound(name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(name) == 0
