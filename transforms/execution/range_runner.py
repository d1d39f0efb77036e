"""Run page ranges in a worker process, restarting it after each crash or timeout."""

import hashlib
import itertools
import os
import socket
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from schemas.codes import Code, RunError
from schemas.extras import Attachment
from schemas.job import Job
from schemas.monitoring import MAX_ATTEMPTS, Step, StepFailure, get_step_failure
from schemas.records import Attempt, PageRange, PageRangeResult, SegmentLocation, StagedSegment
from transforms.execution.circuit_breaker import FAILURE_THRESHOLD, CircuitBreaker
from transforms.versioning import compute_version
from transforms.workers.pool import WorkerPool
from transforms.workers.supervisor import ResourceLimits, WorkerFailure

_WORKER_FUNCTION = "transforms.execution.range_extraction:extract_ranges"
_MAX_STARTUP_FAILURES = 5
_PAGE_STEPS = (Step.PAGE, Step.RENDER, Step.STRUCTURE)  # Their key is a page index.

# Keyed by run and document, since each deferred page is a separate task. Removed after a success.
_ocr_circuit_breakers: defaultdict[tuple[str, str], CircuitBreaker] = defaultdict(CircuitBreaker)


class _RangeProgress:
    def __init__(self, job: Job, page_range: PageRange) -> None:
        source, self.remaining = page_range.source, page_range
        self.failures: dict[tuple[Step, int | None], StepFailure] = {}
        self.circuit_breakers: defaultdict[tuple[Step, int], CircuitBreaker] = defaultdict(CircuitBreaker)
        self.min_failure_count = 0  # For the document's later ranges.
        self._job, self._source, self._start = job, source, page_range.start
        self._segments: list[SegmentLocation] = []
        self._attachments: tuple[Attachment, ...] = ()
        self._deferred_pages: list[tuple[int, int]] = []
        self._codes: set[Code] = set()
        self._problem_hash = hashlib.sha256()
        self._seconds, self._worker = 0.0, ""
        if page_range.min_failure_count:
            self.open_circuit(Step.PAGE, page_range.min_failure_count)

    def record_segment(self, staged: StagedSegment, worker: str) -> None:
        self.remaining = self.remaining._replace(
            start=staged.next_index, stop=staged.stop, page_count=staged.page_count
        )
        if staged.is_deferred:
            self._deferred_pages.append((staged.next_index - 1, len(self._segments)))
        self._segments.append(staged.location)
        self._attachments += staged.attachments
        self._seconds += staged.seconds
        self._worker = worker
        for stage, code, *details in staged.problems:
            self._codes.add(code)
            self._problem_hash.update(ascii((stage.value, code.value, *details)).encode())

    def get_failure_count(self, step: Step, key: int) -> int:
        failure = get_step_failure(self.failures, step, key)
        return failure.failure_count if failure else 0

    def open_circuit(self, step: Step, failure_count: int) -> None:
        """Treat `step` as if it had failed `failure_count` times on every remaining page."""
        cause = "was skipped, since it failed on all the pages near it that were tried"
        self.failures[step, None] = StepFailure(failure_count, Code.GIVEN_UP, cause)

    def build_result(self) -> PageRangeResult:
        source, stop, page_count = self._source, self.remaining.start, self.remaining.page_count or 0
        source_bytes = source.size * (stop - self._start) // page_count if page_count else source.size
        return PageRangeResult(
            doc_id=source.doc_id,
            version=compute_version(self._job, source),
            fingerprint=source.fingerprint,
            start=self._start,
            stop=stop,
            page_count=page_count,
            min_failure_count=self.min_failure_count,
            source_bytes=0 if self.remaining.deferred_segment else source_bytes,
            segments=tuple(self._segments),
            codes=tuple(sorted(self._codes)),
            result_hash=self._problem_hash.hexdigest()[:16],
            seconds=self._seconds,
            worker=self._worker,
            deferred_pages=tuple(self._deferred_pages),
            is_deferred=self.remaining.deferred_segment is not None,
            is_attachment=bool(source.attachment_chain),
            attachments=self._attachments,
        )


class RangeRunner:
    """`create_file` provides the path to which one attempt stages its segments."""

    def __init__(self, pool: WorkerPool, job: Job, create_file: Callable[[], AbstractContextManager[Path]]) -> None:
        self._pool, self._job, self._create_file = pool, job, create_file

    def run_ranges(self, page_ranges: Sequence[PageRange]) -> tuple[PageRangeResult, ...]:
        """Either all of `page_ranges` are deferred pages, or none is."""
        ranges = [_RangeProgress(self._job, page_range) for page_range in page_ranges]
        if page_ranges[0].deferred_segment:
            for progress in ranges:
                self._finish_deferred_page(progress)
        else:
            overrides = self._job.overrides
            for _, group in itertools.groupby(ranges, lambda item: item.remaining.source.match_overrides(overrides)):
                self._extract_with_retries(deque(group))
        return tuple(progress.build_result() for progress in ranges)

    def _finish_deferred_page(self, progress: _RangeProgress) -> None:
        key, page_index = (self._job.run_id, progress.remaining.source.doc_id), progress.remaining.start
        if not _ocr_circuit_breakers[key].should_attempt():
            progress.open_circuit(Step.OCR, MAX_ATTEMPTS)
        self._extract_with_retries(deque([progress]))
        if progress.get_failure_count(Step.OCR, page_index) >= MAX_ATTEMPTS:
            _ocr_circuit_breakers[key].record_failure()
        else:
            _ocr_circuit_breakers.pop(key, None)

    def _extract_with_retries(self, pending: deque[_RangeProgress]) -> None:
        startup_failure_count = 0
        while pending:
            submitted = list(pending)
            try:
                for staged, worker in self._run_attempts([Attempt(item.remaining, item.failures) for item in pending]):
                    pending[0].record_segment(staged, worker)
                    startup_failure_count = 0
                    if staged.next_index == staged.stop:
                        pending.popleft()
            except WorkerFailure as failure:
                if failure.state.step != Step.UNMONITORED:
                    self._record_failure(submitted[failure.state.range_index], failure)
                elif (startup_failure_count := startup_failure_count + 1) >= _MAX_STARTUP_FAILURES:
                    message = f"Worker process failed to start {startup_failure_count} times: start-up {failure.cause}."
                    raise RunError(message) from failure

    def _run_attempts(self, attempts: list[Attempt]) -> Iterator[tuple[StagedSegment, str]]:
        page_range = attempts[0].page_range
        job = self._job.apply_overrides(page_range.source)
        timeout = job.extraction.ocr_timeout if page_range.deferred_segment else job.extraction.page_timeout
        limits = ResourceLimits(timeout, job.extraction.memory_limit)
        with self._create_file() as path, self._pool.acquire_worker() as process:
            worker = f"{socket.gethostname()}/{os.getpid()}/{process.pid}"
            for staged in process.run_task(_WORKER_FUNCTION, (job, path, attempts), limits):
                yield staged, worker

    def _record_failure(self, progress: _RangeProgress, failure: WorkerFailure) -> None:
        """Each failure count has its own circuit breaker, since each selects another text engine."""
        step, index, page_range = failure.state.step, failure.state.key, progress.remaining
        count = progress.get_failure_count(step, index) + 1
        progress.failures[step, index] = StepFailure(count, failure.code, failure.cause)
        if step not in _PAGE_STEPS or count < MAX_ATTEMPTS:
            return
        breaker = progress.circuit_breakers[step, count]
        if (step, index - 1) not in progress.failures or progress.get_failure_count(step, index - 1) < count:
            breaker.record_success()
        # If a document's first pages fail, its last ones are probed too, and the result applies to all its ranges.
        is_document_wide = step == Step.PAGE and index + 1 == FAILURE_THRESHOLD
        end = (page_range.page_count if is_document_wide else page_range.stop) or 0
        probes = (page_range._replace(start=probe, stop=probe + 1) for probe in ((index + end) // 2, end - 1))
        breaker.record_failure(
            lambda: end - index <= FAILURE_THRESHOLD or any(self._run_probe(probe, step, count) for probe in probes)
        )
        if breaker.is_open:
            progress.open_circuit(step, count)
            progress.min_failure_count = count if is_document_wide else progress.min_failure_count

    def _run_probe(self, page_range: PageRange, step: Step, failure_count: int) -> bool:
        """Return False if attempt number `failure_count` of `step` fails on this page too."""
        probe = _RangeProgress(self._job, page_range)
        probe.open_circuit(step, failure_count - 1)
        try:
            deque(self._run_attempts([Attempt(page_range, probe.failures)]), 0)
        except WorkerFailure as failure:
            return failure.state.step != step
        return True
