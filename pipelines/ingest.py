"""Turn PDFs and DSpace exports into Parquet tables of page text, word boxes and images."""

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from pipelines.after_ingest import PostIngestPublisher
from pipelines.cli.command import ExitCode, handle_errors
from pipelines.cli.flags import build_parser
from pipelines.cli.formatting import print_lines
from pipelines.cli.publication import show_publication
from pipelines.cluster.checks import check_options, is_local
from schemas.codes import RunError, UsageError
from schemas.disk_space import annotate_disk_full_error
from schemas.job import Job
from schemas.options import IngestOptions
from schemas.publishing import Publication
from schemas.records import RunRecord
from transforms.configuration.layers import ensure_loaded, load_options
from transforms.configuration.s3_flags import apply_s3_flags
from transforms.workers.pool import get_shared_pool, manage_pools

# Other modules are imported lazily, so that --help is fast and worker processes start before Beam is imported.

_PRESTARTED_WORKER_COUNT = 2
_EPILOG = "Beam's flags are passed through. An output stores its extraction options for later runs."


def ingest(
    options: IngestOptions,
    beam_flags: Sequence[str] = (),
    show_progress: bool = False,
    on_published: Callable[[Publication], None] = lambda publication: None,
) -> RunRecord:
    """Run the job. Raise UsageError before work starts, and RunError or OSError if the run fails.

    `on_published` receives the result of publishing, even if the run or a sink fails.
    """
    options = ensure_loaded(options)
    if _is_dry_run(beam_flags):
        raise UsageError("A dry run has no record. Call pipelines.runners.build_dry_run_graph for its graph.")
    check_options(options)
    publisher = PostIngestPublisher(options, on_published)
    with (
        annotate_disk_full_error(options.output),
        apply_s3_flags(beam_flags),
        manage_pools(options.workers, should_prestart=is_local(options.runner)),
    ):
        from pipelines.cli.progress import display_progress
        from transforms.job import prepared
        from transforms.store.commit import read_last_run
        from transforms.store.output import Output

        # An explicit runner or Beam flags are validated before the output is modified.
        if beam_flags or "runner" in options.model_fields_set:
            runner = _open_beam_runner(options, beam_flags)
        else:
            runner = contextlib.nullcontext(partial(_run_on_default_runner, options))
        with runner as run_job, prepared(options) as job, publisher.publish_on_exit(Output(job.output)):
            with display_progress(job) if show_progress else contextlib.nullcontext():
                run_job(job)
            run = read_last_run(Output(job.output))
            if run is None or run.run_id != job.run_id:
                raise RunError("The runner ended without committing the run.")
    return run


def _run_on_default_runner(options: IngestOptions, job: Job) -> None:
    from transforms.execution.local_runner import is_small_job, run_local_job

    if is_small_job(job):
        run_local_job(job)
    else:
        with _open_beam_runner(options, ()) as run_job:
            run_job(job)


def _open_beam_runner(
    options: IngestOptions, beam_flags: Sequence[str]
) -> contextlib.AbstractContextManager[Callable[[Job], None]]:
    if is_local(options.runner):
        get_shared_pool(options.workers).prestart_workers(_PRESTARTED_WORKER_COUNT)
    with _suppress_import_warnings():
        from pipelines.runners import open_job_runner

    return open_job_runner(options.runner, beam_flags)


def _is_dry_run(beam_flags: Sequence[str]) -> bool:
    return any(flag.partition("=")[0] == "--dry_run" for flag in beam_flags)


def _print_dry_run(options: IngestOptions, beam_flags: Sequence[str]) -> ExitCode:
    check_options(options)
    with _suppress_import_warnings():
        from pipelines.runners import build_dry_run_graph

    count = len(build_dry_run_graph(options, beam_flags).components.transforms)
    print(f"Dry run: a graph of {count} transforms was built for {options.runner}. Nothing was submitted or written.")
    return ExitCode.SUCCESS


@contextlib.contextmanager
def _suppress_import_warnings() -> Iterator[None]:
    """Suppress the warning that Beam logs for each cloud library that is not installed."""
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(previous_level)


@handle_errors("Completed work is saved: the same command carries on from there.")
def main(arguments: Sequence[str]) -> int:
    start_time = time.monotonic()
    parser = build_parser(IngestOptions, arguments, "ingest", description=__doc__, epilog=_EPILOG)
    parsed, beam_flags = parser.parse_known_args(arguments)
    try:
        options = load_options(**vars(parsed))
    except UsageError:
        if beam_flags:  # A mistyped --output or --input would explain the missing option.
            with _suppress_import_warnings():
                from pipelines.runners import check_beam_flags
            check_beam_flags(beam_flags)
        raise
    # Beam logs the full traceback of an error before raising it.
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL if is_local(options.runner) else logging.WARNING)
    if _is_dry_run(beam_flags):
        return _print_dry_run(options, beam_flags)
    publications: list[Publication] = []
    try:
        run = ingest(options, beam_flags, show_progress=True, on_published=publications.append)
        with apply_s3_flags(beam_flags):
            is_complete = _print_summary(options, run, time.monotonic() - start_time)
    finally:
        for publication in publications:
            show_publication(publication)
    is_partial = options.strict and (not is_complete or publications[0].has_rejections)
    return ExitCode.PARTIAL_FAILURE if is_partial else ExitCode.SUCCESS


def _print_summary(options: IngestOptions, run: RunRecord, seconds: float) -> bool:
    """Print the summary of `run`, and return whether every document was read without errors."""
    from pipelines.cli.summary import format_summary
    from transforms.reporting.overview import build_overview
    from transforms.store.access import read_snapshot

    output_overview = read_snapshot(options.output, build_overview)
    print_lines(format_summary(run, output_overview, str(options.output), seconds))
    return output_overview.is_successful and not run.kept


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
