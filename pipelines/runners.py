"""Selection, configuration and execution of the Beam runner."""

import argparse
import contextlib
import dataclasses
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from pipelines.cli.flags import build_parser
from pipelines.cluster.checks import check_extra, check_flags, is_local, normalize_runner_name
from pipelines.cluster.portable import check_job_server, configure_portable_job
from pipelines.cluster.subprocesses import monitor_workers
from schemas.codes import RunError, UsageError
from schemas.job import Job
from schemas.options import IngestOptions
from transforms.configuration.names import describe_unknown_flag, suggest_name
from transforms.graph import Ingest
from transforms.job import create_temporary_job

_WRAPPED_ERROR = re.compile(r"\b(?:RunError|UsageError): (.+)")


def new_pipeline(runner: str, beam_flags: Sequence[str]) -> beam.Pipeline:
    """Return a pipeline for `runner`. Raise UsageError if one of `beam_flags` is unknown or unsupported."""
    name, flags = normalize_runner_name(runner), list(beam_flags)
    # Beam's DirectRunner may download and start another runner, Prism.
    beam_runner: Any = "FnApiRunner" if is_local(runner) else runner
    check_extra(name)
    if name == "dask":
        from pipelines.cluster.dask_runner import DaskRunner

        beam_runner = DaskRunner()
    check_beam_flags(flags)
    options = PipelineOptions(flags)
    if not is_local(runner):
        check_flags(name, options.get_all_options())
    options.view_as(StandardOptions).runner = beam_runner if isinstance(beam_runner, str) else None
    try:
        return beam.Pipeline(beam_runner, options)
    except (ValueError, ImportError) as error:
        runners = [path.rpartition(".")[2] for path in StandardOptions.ALL_KNOWN_RUNNERS]
        hint = suggest_name(runner, runners) if str(error).startswith("Unexpected pipeline runner") else ""
        raise UsageError(f"{error}{hint}") from error


@contextlib.contextmanager
def code_shipped(pipeline: beam.Pipeline) -> Iterator[None]:
    """Send our code to the workers of `pipeline`, which runs in the block. Raise UsageError if they are unreachable."""
    if is_local(runner := type(pipeline.runner).__name__):
        yield
        return
    from transforms.workers.wheel_builder import write_wheel

    with tempfile.TemporaryDirectory(prefix="pagequarry-") as directory:
        wheel = write_wheel(Path(directory))
        if normalize_runner_name(runner) == "dask":
            from pipelines.cluster.dask import provision_cluster

            with provision_cluster(pipeline.options, wheel) as thread_count:
                pipeline.runner.threads = thread_count
                yield
        else:
            check_job_server(pipeline.options)
            configure_portable_job(pipeline.options, wheel)
            yield


@contextlib.contextmanager
def open_job_runner(runner: str, beam_flags: Sequence[str]) -> Iterator[Callable[[Job], None]]:
    """Connect to `runner`, and yield a function that runs one job on it."""
    pipeline = new_pipeline(runner, beam_flags)

    def run_job(job: Job) -> None:
        if not is_local(runner):
            from transforms.workers.wheel_builder import compute_code_hash

            job = dataclasses.replace(job, code_hash=compute_code_hash())
        pipeline | Ingest(job)
        run_to_end(pipeline)

    with code_shipped(pipeline):
        yield run_job


def build_dry_run_graph(options: IngestOptions, beam_flags: Sequence[str]) -> Any:
    """Return Beam's `Pipeline` message for the job, without accessing the inputs, the output or the runner."""
    # Beam parses any non-empty value of --dry_run as true, and only Dataflow implements the flag.
    pipeline = new_pipeline(options.runner, [*beam_flags, "--dry_run=true"])
    pipeline | Ingest(create_temporary_job(options))
    if normalize_runner_name(options.runner) != "dataflow":
        return pipeline.to_runner_api()
    with code_shipped(pipeline):
        return run_to_end(pipeline).job.proto_pipeline


def run_to_end(pipeline: beam.Pipeline) -> Any:
    """Run `pipeline` and return Beam's result. Errors that Beam wrapped are raised unwrapped."""
    try:
        with monitor_workers(pipeline.options):
            return _wait_for_result(pipeline.run())
    except RunError, OSError:
        raise
    except Exception as error:
        original = error.__context__
        if isinstance(original, OSError | KeyboardInterrupt) and type(original).__name__ in str(error):
            raise original from None
        if is_local(runner := type(pipeline.runner).__name__):
            raise
        match = _WRAPPED_ERROR.search(str(error))
        raise RunError(match[1] if match else f"{runner} failed with {type(error).__name__}: {error}") from error


def _wait_for_result(result: Any) -> Any:
    try:
        result.wait_until_finish()
    except KeyboardInterrupt:
        result.cancel()  # The output's lock is about to be released, so the workers must stop writing.
        raise
    finally:
        if client := getattr(result, "client", None):  # Beam does not close its Dask client.
            client.close()
    return result


def check_beam_flags(flags: Sequence[str]) -> None:
    if not flags:
        return
    from apache_beam.options.pipeline_options import _BeamArgumentParser

    parser = _BeamArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False, suggest_on_error=True)
    for group in {group.__name__: group for group in PipelineOptions.__subclasses__()}.values():
        group._add_argparse_args(parser)
    try:
        unknown = parser.parse_known_args(flags)[1]
    except argparse.ArgumentError as error:
        raise UsageError(str(error)) from error
    if unknown and unknown[0].startswith("-"):
        known_flags = [*parser._option_string_actions, *build_parser(IngestOptions, (), "ingest").flags]
        raise UsageError(describe_unknown_flag(unknown[0], known_flags))
    if unknown:
        raise UsageError(f"{unknown[0]!r} belongs to no flag. Put --input before each input.")
