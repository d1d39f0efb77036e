"""Limit the time that is spent on a step that crashes or hangs on every page of a document."""

from collections.abc import Callable

FAILURE_THRESHOLD = 3


class CircuitBreaker:
    """Opens after `FAILURE_THRESHOLD` consecutive pages have failed, unless a probe of other pages succeeds."""

    def __init__(self) -> None:
        self._failure_count = 0  # Consecutive pages that failed or were skipped.

    @property
    def is_open(self) -> bool:
        return self._failure_count >= FAILURE_THRESHOLD

    def should_attempt(self) -> bool:
        """While open, attempt only the 4th, 8th, 16th page and so on, so that a later success closes the circuit."""
        return not self.is_open or (self._failure_count + 1).bit_count() == 1

    def record_success(self) -> None:
        self._failure_count = 0

    def record_failure(self, run_probe: Callable[[], bool] = lambda: False) -> None:
        self._failure_count += 1
        if self._failure_count == FAILURE_THRESHOLD and run_probe():
            self._failure_count = 0
