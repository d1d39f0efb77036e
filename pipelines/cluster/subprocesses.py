"""Failure detection for Beam's multi_processing mode, which blocks indefinitely if a worker exits."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions

from schemas.codes import RunError

_BEAM_THREAD_NAME = "run_worker"  # This thread waits for one worker process, and raises if that process fails.


@contextmanager
def monitor_workers(options: PipelineOptions) -> Iterator[None]:
    """Raise RunError if a worker exits. Only a signal interrupts Beam's wait, so this needs the main thread."""
    calling_thread, hook = threading.current_thread(), threading.excepthook
    mode = options.view_as(DirectOptions).direct_running_mode
    if sys.platform == "win32" or mode != "multi_processing" or calling_thread is not threading.main_thread():
        yield
        return

    def handle_thread_error(failure: threading.ExceptHookArgs) -> None:
        if failure.thread and failure.thread.name == _BEAM_THREAD_NAME:
            signal.pthread_kill(calling_thread.ident or 0, signal.SIGUSR1)
        else:
            hook(failure)

    def raise_run_error(*_: object) -> None:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        raise RunError("One of Beam's worker processes died.")

    handler, threading.excepthook = signal.signal(signal.SIGUSR1, raise_run_error), handle_thread_error
    try:
        yield
    finally:
        threading.excepthook = hook
        signal.signal(signal.SIGUSR1, handler)
