"""The main loop of a worker process: run each task received from the parent, and send back the items it yields."""

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import sys
import traceback
from enum import IntEnum

from schemas.codes import RunError, UsageError
from transforms.workers.heartbeat import Heartbeat
from transforms.workers.spawning import Channel, open_inherited_handles

OUT_OF_MEMORY_EXIT_CODE = 12
_PR_SET_PDEATHSIG = 1
_PRELOADED_MODULES = ("execution.range_extraction", "formats.pdf", "pdf.engines.interpreter.engine")


class Reply(IntEnum):
    ITEM = 0
    DONE = 1
    FAILED = 2


class _PandasImportBlocker:
    """Prevents pyarrow from importing pandas if it is installed, which takes 0.25 seconds and 40 MB."""

    def find_spec(self, name: str, path: object = None, target: object = None, /) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _serve_tasks(connection: Channel, heartbeat: Heartbeat) -> None:
    while True:
        task, arguments = connection.recv()
        module, _, function = task.partition(":")
        try:
            for item in getattr(importlib.import_module(module), function)(heartbeat, *arguments):
                connection.send((Reply.ITEM, item))
        except MemoryError:
            os._exit(OUT_OF_MEMORY_EXIT_CODE)
        except (OSError, RunError, UsageError) as error:
            connection.send((Reply.FAILED, str(error)))
        except Exception:
            connection.send((Reply.FAILED, traceback.format_exc()))
        else:
            connection.send((Reply.DONE, None))
        heartbeat.reset_state()


def _bind_to_parent(parent_pid: int) -> None:
    """On Linux, exit when the parent exits, and make this process the OOM killer's first target."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
        if os.getppid() != parent_pid:  # The parent exited before the prctl call.
            sys.exit()


def main() -> None:
    parent_pid, *handles = map(int, sys.argv[1:])
    _bind_to_parent(parent_pid)
    sys.meta_path.insert(0, _PandasImportBlocker())
    gc.disable()
    for module in _PRELOADED_MODULES:
        with contextlib.suppress(ImportError):  # `--engine pdfium` needs no compiled interpreter.
            importlib.import_module(f"transforms.{module}")
    gc.freeze()
    gc.enable()
    # Discard stderr from here on, because parser messages may contain document text.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    connection, descriptor = open_inherited_handles(*handles)
    with contextlib.suppress(EOFError, ConnectionError):
        _serve_tasks(connection, Heartbeat(descriptor))
