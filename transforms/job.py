"""Build a `Job` from options. All validation happens here, before work starts."""

import dataclasses
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from schemas.addresses import parse_bucket_url
from schemas.codes import UsageError
from schemas.extraction import ExtractionOptions
from schemas.job import Job, LanguageData
from schemas.options import IngestOptions, list_variants
from transforms.configuration.inputs import validate_assetstores, validate_databases, validate_inputs
from transforms.configuration.layers import ensure_loaded
from transforms.configuration.persisted_options import (
    merge_persisted_options,
    resolve_persisted_options,
    stat_former_password_files,
)
from transforms.sources.input_list import find_base_directory
from transforms.sources.opening import retain_downloads
from transforms.sources.passwords import validate_password_files
from transforms.sources.walking import to_absolute_path
from transforms.store.access import lock_output, read_persisted_options
from transforms.store.input_links import record_link_targets
from transforms.store.output import Output
from transforms.versioning import get_library_versions

_DAMAGE_NOTE = "{} was damaged. Its documents are extracted again; those of a DSpace export once it is an input."


@contextmanager
def prepared(options: IngestOptions) -> Iterator[Job]:
    """Yield the job for `Ingest`. Its output is locked until the block ends, so run the pipeline inside it."""
    options = ensure_loaded(options)
    output = Output(parse_bucket_url(options.output) or os.path.realpath(os.path.expanduser(options.output)))
    if not options.inputs and not options.input_list and not options.databases:
        raise UsageError("No input was given. Use --input or --input-list.")
    if options.prune and options.sample:
        raise UsageError("--prune cannot be used with --sample, which reads only part of the input.")
    inputs = validate_inputs(options.inputs, output.root)
    assetstores, databases = validate_assetstores(options.assetstores), validate_databases(options.databases)
    input_list = to_absolute_path(options.input_list) if options.input_list else None
    list_directory = find_base_directory(input_list) if input_list else ""
    persisted_options = merge_persisted_options(read_persisted_options(output), options)
    job = _build_job(options, persisted_options, str(output.root))
    with lock_output(output, job.run_id, persisted_options) as damaged_paths, retain_downloads():
        yield dataclasses.replace(
            job,
            inputs=inputs,
            input_list=input_list,
            list_directory=list_directory,
            sample=options.sample,
            prune=options.prune,
            databases=databases,
            assetstores=assetstores,
            include_closed=options.include_closed,
            force=options.force,
            former_paths=record_link_targets(output, [*options.inputs, *filter(None, [options.input_list])]),
            notes=tuple(map(_DAMAGE_NOTE.format, damaged_paths)),
        )


def create_temporary_job(options: IngestOptions) -> Job:
    """Return a job that neither reads nor locks its output, and whose inputs are not checked."""
    options = ensure_loaded(options)
    return _build_job(options, merge_persisted_options({}, options), str(options.output))


def _build_job(options: IngestOptions, persisted_options: dict[str, Any], output: str) -> Job:
    extraction, overrides = resolve_persisted_options(persisted_options, Output(output).root)
    variants = list_variants(extraction, overrides)
    return Job(
        run_id=_create_run_id(),
        output=output,
        extraction=extraction,
        overrides=overrides,
        library_versions=get_library_versions(),
        inputs=tuple(map(str, options.inputs)),
        workers=options.workers,
        password_files=validate_password_files(variants) | stat_former_password_files(persisted_options),
        languages=_find_language_data(variants),
        alert_terms=_read_alert_terms(persisted_options.get("alerts")),
    )


@contextmanager
def open_output_job(root: str | os.PathLike[str]) -> Iterator[Job]:
    """Yield a job without inputs, for changing an existing output. The output is locked until the block ends."""
    output = Output.open_existing(parse_bucket_url(root) or os.path.realpath(os.path.expanduser(root)))
    options, run_id = read_persisted_options(output), _create_run_id()
    alert_terms = _read_alert_terms(options.get("alerts"))
    with lock_output(output, run_id, options), retain_downloads():
        try:
            yield Job(run_id, str(output.root), ExtractionOptions(), {}, alert_terms=alert_terms)
        finally:
            for directory in (output.stage, output.pending):
                output.filesystem.remove_empty_directory(directory)


def _create_run_id() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:8]}"


def _read_alert_terms(path: str | None) -> tuple[str, ...]:
    if path is None:
        return ()
    from transforms.search.alerts.terms import read_terms  # Imported lazily for a faster start-up.

    return read_terms(path)


def _find_language_data(variants: list[ExtractionOptions]) -> dict[str, LanguageData | None]:
    """Return the data for each `ocr_languages` value. Missing data is an error unless the OCR options are defaults."""
    if not (with_ocr := [options for options in variants if options.ocr != "never"]):
        return {}
    from transforms.ocr.languages import find_language_data, format_install_hint

    data_by_languages = {names: find_language_data(names) for names in {options.ocr_languages for options in variants}}
    for options in with_ocr:
        if options.ocr_images and options.images == "none" and options is variants[0]:
            raise UsageError("--ocr-images cannot be used with --images none.")
        is_default = (options.ocr, options.ocr_languages) == ("auto", "eng")
        if (not is_default or options.ocr_redo or options.ocr_images) and not data_by_languages[options.ocr_languages]:
            raise UsageError(format_install_hint(options.ocr_languages))
    return data_by_languages
