"""Statuses and error codes. Their values are stored in the tables, so they never change."""

import errno
import os
import traceback
from enum import StrEnum
from typing import NamedTuple


class DocumentStatus(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    FAILED = "failed"
    SKIPPED = "skipped"
    WITHHELD = "withheld"


class PageStatus(StrEnum):
    OK = "ok"
    BLANK = "blank"
    NEEDS_OCR = "needs_ocr"
    TRUNCATED = "truncated"
    FAILED = "failed"


class OcrReason(StrEnum):
    NO_TEXT = "no_text"
    UNMAPPED = "unmapped"
    GARBLED = "garbled"
    SCANNED_AREA = "scanned_area"
    FEW_GLYPHS = "few_glyphs"
    REDO = "redo"
    REQUESTED = "requested"


class Stage(StrEnum):
    FIND = "find"
    OPEN = "open"
    TEXT = "text"
    IMAGE = "image"
    STRUCTURE = "structure"
    OCR = "ocr"
    EXTRAS = "extras"
    RENDER = "render"


class Code(StrEnum):
    UNREADABLE = "unreadable"
    CHANGED = "changed_while_reading"
    OUTSIDE_INPUT = "outside_input"
    ARCHIVE_DAMAGED = "archive_damaged"
    EXPORT_DAMAGED = "export_damaged"
    MISSING = "file_missing"
    MISMATCH = "checksum_mismatch"
    EMPTY_FILE = "empty_file"
    ENCRYPTED = "encrypted"
    ENCRYPTED_PAYLOAD = "encrypted_payload"
    FORBIDDEN = "extraction_forbidden"
    FILE_DAMAGED = "file_damaged"
    PAGE_DAMAGED = "page_damaged"
    IMAGE_DAMAGED = "image_damaged"
    NEEDS_OCR = "needs_ocr"
    UNSUPPORTED = "unsupported_format"
    BAD_RECORD = "bad_record"
    TRUNCATED = "truncated"
    LIMIT = "limit_exceeded"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    CRASH = "worker_crashed"
    GIVEN_UP = "given_up"
    INTERNAL = "internal_error"


ADVICE = {
    Code.UNREADABLE: "Check that it exists and that you may read it, then run again.",
    Code.CHANGED: "Run again once nothing is writing to it.",
    Code.OUTSIDE_INPUT: "To read it, name its target as an input, or unpack the archive yourself.",
    Code.ARCHIVE_DAMAGED: "Get a fresh copy of the archive, or unpack it yourself.",
    Code.EXPORT_DAMAGED: "Repair it, or export it from DSpace again.",
    Code.MISSING: "Restore it from a backup, or export it from DSpace again.",
    Code.MISMATCH: "Restore the file from a backup.",
    Code.EMPTY_FILE: "Get a fresh copy of the file.",
    Code.ENCRYPTED: "Put its password in a file, and run again with --password-file.",
    Code.ENCRYPTED_PAYLOAD: "Save an unprotected copy with the program that protected it.",
    Code.FORBIDDEN: "Give its owner's password with --password-file, or run again with --permissions record.",
    Code.FILE_DAMAGED: "Get a fresh copy of the file.",
    Code.PAGE_DAMAGED: "Compare the page with a fresh copy of the file.",
    Code.IMAGE_DAMAGED: "Compare the image with a fresh copy of the file.",
    Code.NEEDS_OCR: "Run again with --ocr auto, and with Tesseract's language data installed.",
    Code.UNSUPPORTED: "Convert it to PDF, or ingest it if it is an archive.",
    Code.BAD_RECORD: "Correct the record, or check --html-field.",
    Code.TRUNCATED: "Run again with a larger --max-parser-blocks.",
    Code.LIMIT: "Split or unpack the file, then run again.",
    Code.TIMEOUT: "Run again with a larger --page-timeout, or for OCR --ocr-timeout.",
    Code.OUT_OF_MEMORY: "Run again with a larger --memory-limit.",
    Code.CRASH: "Run again; if it happens again, save a new copy from a PDF viewer.",
    Code.GIVEN_UP: "See the errors of this file's other pages.",
    Code.INTERNAL: "This is a bug in Pagequarry, not in the file. Please report it.",
}

# Errors that a retry may resolve although the file is unchanged.
TRANSIENT_CODES = frozenset(
    {Code.UNREADABLE, Code.CHANGED, Code.TIMEOUT, Code.OUT_OF_MEMORY, Code.CRASH, Code.GIVEN_UP, Code.INTERNAL}
)


class Problem(NamedTuple):
    """One row of `errors`. `page_number` is None when it concerns the whole file."""

    stage: Stage
    code: Code
    detail: str
    page_number: int | None = None


class InputError(Exception):
    """An error in one file, page or image. It becomes a row of `errors`, and the run continues."""

    def __init__(self, code: Code, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def to_problem(self, stage: Stage, page_number: int | None = None) -> Problem:
        return Problem(stage, self.code, self.detail, page_number)


class VersionMismatchError(OSError):
    """The version of a bucket object differs from the requested one."""


def convert_os_error(error: OSError) -> InputError:
    if isinstance(error, VersionMismatchError):
        return InputError(Code.CHANGED, "The file changed during the run.")
    return InputError(Code.UNREADABLE, f"It cannot be read ({error.strerror or error}).")


class UsageError(Exception):
    """An invalid argument, detected before work starts."""


class RunError(Exception):
    """The run cannot continue. Its staged work is retained for the next run."""


class ExtractionError(Exception):
    """No page of the file `name` could be extracted. `code` is one of those in `errors`."""

    def __init__(self, name: str, code: Code, message: str) -> None:
        super().__init__(name, code, message)
        self.name, self.code, self.message = name, code, message

    def __str__(self) -> str:
        return f"{self.name}: {self.code}: {self.message}"


_MACHINE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EMFILE, errno.ENFILE)


def to_input_error(error: Exception) -> InputError:
    """Convert an exception to a row of `errors`. One that concerns the worker or the machine is raised again."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, MemoryError | RunError) or (isinstance(error, OSError) and error.errno in _MACHINE_ERRNOS):
        raise error
    if isinstance(error, OSError) and error.errno:
        return convert_os_error(error)
    # The exception's message is omitted, since it may quote a password or a page.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    location = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return InputError(Code.INTERNAL, f"{type(error).__name__} was raised at {location}.")
