"""Check that a worker has the driver's code, paths and language data, since its rows would otherwise differ."""

import os
import socket
import sysconfig
from dataclasses import replace
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from schemas.codes import RunError, UsageError
from schemas.job import Job, LanguageData
from transforms.ocr.languages import find_language_data, format_install_hint
from transforms.registry import list_engines
from transforms.sources.passwords import read_passwords
from transforms.sources.walking import has_files
from transforms.store.output import Output
from transforms.versioning import get_library_versions
from transforms.workers.wheel_builder import compute_code_hash

_SHARED_PATH_ADVICE = "Every machine needs it under the same path: use a bucket or a shared disk."
_INTERPRETER_DIRECTORY = Path(__file__).parents[1] / "pdf/engines/interpreter"

_validated_jobs: dict[str, Job] = {}


def validate_worker(job: Job) -> Job:
    """Return `job` with this machine's language data directories. Raise RunError if a check fails."""
    if job.run_id not in _validated_jobs:
        try:
            _check_code(job)
            _check_paths(job)
            languages = {names: data and _find_worker_data(names, data) for names, data in job.languages.items()}
        except (UsageError, OSError) as error:
            raise RunError(f"The worker on {socket.gethostname()} cannot run the job. {error}") from None
        _validated_jobs[job.run_id] = replace(job, languages=languages)
    return _validated_jobs[job.run_id]


def _check_code(job: Job) -> None:
    if job.code_hash and job.code_hash != (worker_hash := compute_code_hash()):
        message = f"Worker code hash {worker_hash} differs from driver code hash {job.code_hash}."
        raise UsageError(f"{message} Restart the worker, or install the driver's release on it.")
    for library, driver_version in job.library_versions.items():
        if (worker_version := get_library_versions()[library]) != driver_version:
            raise UsageError(f"It has {library} {worker_version}, and the driver has {driver_version}.")
    is_compiled = any((_INTERPRETER_DIRECTORY / f"content{suffix}").exists() for suffix in EXTENSION_SUFFIXES)
    if not is_compiled and list_engines(job.extraction)[0].scope == "interpreter":
        raise UsageError(
            f"The interpreter is not compiled for its platform, {sysconfig.get_platform()}. "
            "Submit the job from that platform, or give --engine pdfium."
        )


def _check_paths(job: Job) -> None:
    output = Output(job.output)
    if not output.filesystem.file_exists(output.marker):
        raise UsageError(f"It cannot access the output {job.output}. {_SHARED_PATH_ADVICE}")
    for location in (*job.inputs, *filter(None, [job.input_list])):
        if os.path.isabs(location) and not has_files(location):
            raise UsageError(f"It cannot access the input {location}. {_SHARED_PATH_ADVICE}")
    for _, location in job.assetstores:
        if os.path.isabs(location) and not os.path.isdir(location):
            raise UsageError(f"It cannot access the assetstore {location}. {_SHARED_PATH_ADVICE}")
    for path in job.password_files:
        read_passwords(Path(path))


def _find_worker_data(names: str, driver_data: LanguageData) -> LanguageData:
    if (worker_data := find_language_data(names)) is None:
        raise UsageError(format_install_hint(names))
    if worker_data.fingerprint != driver_data.fingerprint:
        raise UsageError(
            f"Its Tesseract data for {names}, in {worker_data.directory}, differs from the driver's. "
            "Give both the same files, and set TESSDATA_PREFIX to their directory."
        )
    return worker_data
