"""The password file. Each worker reads it locally, so that no password is serialized in the job graph."""

import os
from collections.abc import Iterable
from pathlib import Path

from schemas.addresses import is_bucket_path
from schemas.codes import UsageError
from schemas.extraction import ExtractionOptions
from schemas.job import Job
from schemas.sources import Source
from transforms.sources.walking import compute_fingerprint


def validate_password_files(variants: Iterable[ExtractionOptions]) -> dict[str, str]:
    """Check that the password file of each of `variants` is readable, and return the fingerprints by path."""
    fingerprints = {}
    for path in filter(None, (options.password_file for options in variants)):
        read_passwords(path)
        fingerprints[str(path)] = compute_fingerprint(path.stat())
    return fingerprints


def is_password_file(source: Source, job: Job) -> bool:
    """Return whether `source` is any of the job's password files, which must never be extracted as text."""
    return not is_bucket_path(source.path) and any(os.path.samefile(source.path, path) for path in job.password_files)


def read_passwords(path: Path | None) -> list[str]:
    if path is None:
        return []
    if not os.path.isfile(path):
        raise UsageError(f"The password file {path} must be an existing, regular file.")
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"The password file {path} cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise UsageError(f"The password file {path} must be saved as UTF-8.") from None
    return [line for line in text.split("\n") if line]
