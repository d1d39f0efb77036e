"""The steps of extraction that may crash or hang a worker process, and the failures that each has had so far."""

from collections.abc import Callable, Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from schemas.codes import Code, InputError

MAX_ATTEMPTS = 2  # A step is retried once, since the first kill may have come from outside.


class Step(IntEnum):
    UNMONITORED = 0
    FETCH = auto()
    OPEN = auto()
    PAGE = auto()
    IMAGE = auto()
    EXTRAS = auto()
    STRUCTURE = auto()
    RENDER = auto()
    OCR = auto()
    IMAGE_OCR = auto()


_DESCRIPTIONS = {
    Step.FETCH: "Fetching the file",
    Step.OPEN: "Opening the file",
    Step.PAGE: "Reading the page",
    Step.IMAGE: "Reading an image",
    Step.EXTRAS: "Reading annotations, forms, bookmarks or attachments",
    Step.STRUCTURE: "Finding the page's headings, lists and tables",
    Step.RENDER: "Rendering the page",
    Step.OCR: "OCR of the page",
    Step.IMAGE_OCR: "OCR of an image",
}
# The timeout of a step grows by one second for each this many bytes.
_MIN_BYTES_PER_SECOND = {Step.FETCH: 1 << 20, Step.OPEN: 10 << 20, Step.EXTRAS: 10 << 20}


class StepFailure(NamedTuple):
    """The number of worker failures in one step, and the last one's cause, as the predicate of a sentence."""

    failure_count: int
    code: Code
    cause: str


# By step and page index or image key. The entry with the key None, from an open circuit, applies to all.
type StepFailures = Mapping[tuple[Step, int | None], StepFailure]


def get_step_failure(failures: StepFailures, step: Step, key: int) -> StepFailure | None:
    return max(filter(None, (failures.get((step, key)), failures.get((step, None)))), default=None, key=lambda f: f[0])


class StepMonitor:
    """Reports each step to the supervisor through `report_step(step, key, extra_seconds)`."""

    def __init__(self, report_step: Callable[[Step, int, int], None], failures: StepFailures | None = None) -> None:
        self._report_step, self._failures = report_step, failures or {}
        self.has_failures = any(key is not None for _, key in self._failures)

    def begin_step(self, step: Step, key: int = 0, size: int = 0, max_attempts: int = MAX_ATTEMPTS) -> int:
        """Return the number of earlier worker failures in this step. Raise InputError if that is `max_attempts`."""
        failure = get_step_failure(self._failures, step, key) if self._failures else None
        if failure and failure.failure_count >= max_attempts and (error := self.get_earlier_error(step, key)):
            raise error
        self._report_step(step, key, size and size // _MIN_BYTES_PER_SECOND[step])
        return failure.failure_count if failure else 0

    def get_earlier_error(self, step: Step, key: int = 0) -> InputError | None:
        failure = self._failures.get((step, key)) or self._failures.get((step, None))
        return failure and InputError(failure.code, f"{_DESCRIPTIONS[step]} {failure.cause}.")
