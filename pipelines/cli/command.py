"""Exit codes, argument parsing and error reporting that all commands share."""

import argparse
import atexit
import contextlib
import functools
import gc
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NoReturn

from pipelines.cli.formatting import print_lines
from schemas.addresses import redact_password
from schemas.codes import RunError, UsageError
from transforms.configuration.names import describe_unknown_flag

_GC_THRESHOLD = 50_000
_REPEATED_SIGNAL_SECONDS = 1
_BEAM_STEP = re.compile(r" \[while running '.*")

_Main = Callable[[Sequence[str]], int]


class ExitCode(IntEnum):
    SUCCESS = 0
    RUN_FAILED = 1
    USAGE_ERROR = 2
    PARTIAL_FAILURE = 3
    INTERRUPTED = 128 + signal.SIGINT
    TERMINATED = 128 + signal.SIGTERM


class CommandParser(argparse.ArgumentParser):
    """Suggests the closest flag, choice or subcommand, and never prints the value of an unknown flag."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.allow_abbrev, self.suggest_on_error = False, True

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def error(self, message: str) -> NoReturn:
        if unknown := re.match(r"unrecognized arguments:(?: .*?)?? (-\S+)", message):
            message = describe_unknown_flag(unknown[1], self.flags)
        super().error(redact_password(message))


@contextlib.contextmanager
def _interrupt_on_sigterm(signal_times: list[float]) -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM, so that cleanup runs. Without a handler, PID 1 ignores the signal."""

    def handle_sigterm(*_: object) -> None:
        # `timeout` signals the process and then its group. The second signal must not interrupt the cleanup.
        if not signal_times or time.monotonic() - signal_times[-1] > _REPEATED_SIGNAL_SECONDS:
            signal_times.append(time.monotonic())
            raise KeyboardInterrupt

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, handle_sigterm))
        yield


def _tune_interpreter() -> None:
    """Reduce garbage collection during imports and at exit, and stop BLAS from starting busy-waiting threads."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def execute_command(command: Callable[[], int], failure_hint: str = "") -> int:
    """Call `command`, and convert its errors to a message and an exit code. `failure_hint` follows a failed run."""
    _tune_interpreter()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal_times: list[float] = []
    try:
        with _interrupt_on_sigterm(signal_times):
            code = command()
        sys.stdout.flush()
    except UsageError as error:
        return _report_failure(ExitCode.USAGE_ERROR, f"error: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.RUN_FAILED
    except (RunError, OSError) as error:
        return _report_failure(ExitCode.RUN_FAILED, f"error: {error}", failure_hint)
    except KeyboardInterrupt:
        return _report_failure(
            ExitCode.TERMINATED if signal_times else ExitCode.INTERRUPTED, "Interrupted.", failure_hint
        )
    return code


def handle_errors(failure_hint: str = "") -> Callable[[_Main], _Main]:
    """Return a decorator that runs a command's `main` through `execute_command`."""
    return lambda main: lambda arguments: execute_command(functools.partial(main, arguments), failure_hint)


def _report_failure(code: ExitCode, *messages: str) -> ExitCode:
    lines = "\n".join(messages).splitlines()
    print_lines((redact_password(_BEAM_STEP.sub("", line)) for line in lines), sys.stderr)
    return code
