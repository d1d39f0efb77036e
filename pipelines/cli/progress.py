"""Progress on standard error. It is computed from the task results in the output, so it works on every runner."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pipelines.cli.formatting import format_count, format_duration
from schemas.codes import RunError
from schemas.job import Job
from schemas.records import Plan, TaskResult
from transforms.filesystems.files import list_names
from transforms.store import staging
from transforms.store.output import UNSHARDED_PREFIX, Output

_BAR_INTERVAL_SECONDS = 0.25
_LINE_INTERVAL_SECONDS = 5.0
_MAX_RESULTS_PER_POLL = 500  # A cluster writes more results than one process can read, so they are sampled.
_FILE_OVERHEAD_BYTES = 50_000  # The cost of opening a file, as an equivalent size.

_OCR_WEIGHT = 200  # The cost of an OCR page relative to a page with native text.

_Display = Callable[[float | None, str], None]


class _ProgressTracker:
    def __init__(self, job: Job) -> None:
        self._output, self._run_id = Output(job.output), job.run_id
        self._plan: Plan | None = None
        self._seen_keys: set[str] = set()
        self._page_count = self._completed_bytes = self._ocr_queued_count = self._ocr_done_count = 0
        self._start_time = time.monotonic()

    def poll_progress(self) -> tuple[float | None, str]:
        """Return the completed fraction, or None if it is not known yet, and a status line."""
        if self._plan is None:
            self._plan = staging.read_plan(self._output, self._run_id)
        if self._plan is None:
            self._start_time = time.monotonic()
            return None, "finding files"
        new_keys = [
            key
            for key in staging.list_task_keys(self._output)
            if key.startswith(self._run_id) and key not in self._seen_keys
        ]
        self._seen_keys.update(new_keys)
        step = len(new_keys) // _MAX_RESULTS_PER_POLL + 1
        for start in range(0, len(new_keys), step):
            if task_result := staging.read_task_result(self._output, new_keys[start]):
                self._add_result(task_result, weight=len(new_keys[start : start + step]))
        if any(map(_is_shard, list_names(self._output.pending))) or not staging.read_plan(self._output, self._run_id):
            return 1, f"{format_count(self._page_count, 'page')} read, writing the tables"
        total = self._plan.pending_bytes + _FILE_OVERHEAD_BYTES * self._plan.pending_count
        fraction, elapsed = min(self._completed_bytes / max(total, 1), 1), time.monotonic() - self._start_time
        if self._ocr_queued_count:
            ocr_total = max(self._ocr_queued_count, self._ocr_done_count)
            fraction *= (self._page_count + _OCR_WEIGHT * self._ocr_done_count) / (
                self._page_count + _OCR_WEIGHT * ocr_total
            )
        remaining = f", {format_duration(elapsed * (1 - fraction) / fraction)} left" if fraction else ""
        rate = (
            f"OCR of {self._ocr_done_count:,}" if self._ocr_done_count else f"{self._page_count / elapsed:,.0f} pages/s"
        )
        return fraction, f"{format_count(self._page_count, 'page')}, {rate}{remaining}"

    def _add_result(self, task_result: TaskResult, weight: int) -> None:
        for result in task_result.results:
            self._ocr_queued_count += weight * len(result.deferred_pages)
            if result.is_deferred:
                self._ocr_done_count += weight
                continue
            self._page_count += weight * (result.stop - result.start)
            if not result.is_attachment:  # The plan's totals exclude attachments.
                self._completed_bytes += weight * (result.source_bytes + (0 if result.start else _FILE_OVERHEAD_BYTES))


def _is_shard(filename: str) -> bool:
    """Return False for the DSpace site tables, which are pending from the start of the run."""
    return f"-{UNSHARDED_PREFIX}" not in filename


@contextmanager
def display_progress(job: Job) -> Iterator[None]:
    """Show the progress of `job` during the block: a bar on a terminal, otherwise plain lines."""
    tracker, stop = _ProgressTracker(job), threading.Event()
    is_terminal = sys.stderr.isatty()

    def update_display(display: _Display) -> None:
        interval = 0.0
        while not stop.wait(interval):
            cpu_start = time.thread_time()
            with suppress(OSError, RunError):  # The commit deletes the files that are being polled.
                display(*tracker.poll_progress())
            interval = max(
                _BAR_INTERVAL_SECONDS if is_terminal else _LINE_INTERVAL_SECONDS, 20 * (time.thread_time() - cpu_start)
            )

    with _open_bar_display() if is_terminal else _open_line_display() as display:
        thread = threading.Thread(target=update_display, args=(display,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def _open_line_display() -> Iterator[_Display]:
    yield lambda fraction, line: print(line if fraction is None else f"{fraction:.0%}: {line}", file=sys.stderr)


@contextmanager
def _open_bar_display() -> Iterator[_Display]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = BarColumn(), TaskProgressColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda fraction, line: bar.update(
            task, total=None if fraction is None else 1, completed=fraction, description=line, refresh=True
        )
