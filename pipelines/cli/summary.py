"""The summary of a run: counts, errors by cause, and advice."""

import shlex
from collections.abc import Iterator

from pipelines.cli.formatting import format_count, format_counts, format_duration, format_size
from schemas.records import RunRecord
from transforms.reporting.overview import Overview

_MAX_EXAMPLE_COUNT = 5


def format_summary(run: RunRecord, overview: Overview, output: str, seconds: float) -> Iterator[str]:
    unchanged = f" {format_count(run.unchanged, 'file')} had not changed." if run.unchanged else ""
    counts = f"{format_count(run.read, 'file')} and {format_count(run.pages_read, 'page')}"
    yield f"Read {counts} in {format_duration(seconds)}.{unchanged}"
    if run.ocr_pages:
        yield f"{format_count(run.ocr_pages, 'page')} went to OCR."
    if run.resumed_pages:
        yield f"An earlier run that was cut off had read {run.resumed_pages:,} of those pages."
    if run.removed:
        yield f"Removed {format_count(run.removed, 'document')} whose file was missing."
    if run.moved:
        yield f"{format_count(run.moved, 'file')} had moved. The tables now have the new paths."
    if run.closed:
        yield f"Removed the text of {format_count(run.closed, 'closed document')}."
    if run.gone:
        yield f"The tables retain {format_count(run.gone, 'document')} whose file is missing. --prune removes them."
    if run.kept:
        yield f"Kept the earlier rows of {format_count(len(run.kept), 'file')} whose new result was incomplete:"
        yield from map("  {}: {}".format, run.kept[:_MAX_EXAMPLE_COUNT], run.kept_reasons, strict=False)
    yield from run.notes
    if run.chosen < run.found:
        yield _format_projection(run, overview)
    yield ""
    yield f"{output} holds:"
    yield from format_overview(overview)
    if run.lacked_language_data and "needs_ocr" in overview.pages:
        from transforms.ocr.languages import format_install_hint

        yield ""
        yield format_install_hint("eng")
    yield ""
    yield f"For details: pagequarry report {shlex.quote(output)}"


def format_overview(overview: Overview) -> Iterator[str]:
    yield f"  documents  {format_counts(overview.documents)}"
    yield f"  pages      {format_counts(overview.pages)}"
    yield f"  images     {overview.images:,}"
    if overview.items:
        yield f"  items      {format_counts(overview.items)}"
    if overview.access:
        unknown = "; some of the unknown may be closed" if "unknown" in overview.access else ""
        yield f"  access     {format_counts(overview.access)}{unknown}"
    if overview.skipped:
        yield f"  skipped, as formats that are not read: {format_counts(overview.skipped)}"
    if overview.other_bundles:
        yield f"  skipped, since they are not in ORIGINAL: {format_counts(overview.other_bundles)}"
    for cause in overview.causes:
        yield ""
        extent = f"{format_count(cause.errors, 'error')} in {format_count(cause.documents, 'document')}"
        yield f"{cause.code}: {extent}. {cause.advice}"
        yield from (f"  {example}" for example in cause.examples)


def _format_projection(run: RunRecord, overview: Overview) -> str:
    sample = f"That was a sample of {run.chosen:,} of {format_count(run.found, 'file')}."
    if not run.read_bytes or overview.documents.keys() == {"skipped"}:
        return f"{sample} No document was read, so nothing can be projected."
    scale = run.found_bytes / run.read_bytes
    time = format_duration(scale * run.worker_seconds / run.workers)
    space = format_size(scale * run.new_share * run.written_bytes)
    return f"{sample} Projected for all, on {format_count(run.workers, 'worker')}: about {time} and {space}."
