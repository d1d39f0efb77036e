"""Preparation of a job for Flink, Spark, Dataflow or another runner that starts Beam SDK workers."""

import logging
from pathlib import Path

import grpc  # type: ignore[import-untyped]
from apache_beam.options.pipeline_options import PipelineOptions, PortableOptions, S3Options, SetupOptions

from pipelines.cluster.checks import CONNECT_TIMEOUT_SECONDS
from schemas.codes import UsageError

_STAGER = "apache_beam.runners.portability.stager"
_ENVIRONMENT_CACHE_MILLISECONDS = 10_000


def check_job_server(options: PipelineOptions) -> None:
    """Raise UsageError if --job_endpoint is unreachable. Beam would wait five minutes and not name the endpoint."""
    flags = options.get_all_options()
    if endpoint := flags["job_endpoint"]:
        with grpc.insecure_channel(endpoint) as channel:
            try:
                grpc.channel_ready_future(channel).result(min(CONNECT_TIMEOUT_SECONDS, flags["job_server_timeout"]))
            except grpc.FutureTimeoutError:
                raise UsageError(f"No job server answers at {endpoint}. Give it as HOST:PORT.") from None


def configure_portable_job(options: PipelineOptions, wheel: Path) -> None:
    # A runner shows the options to everyone who can view the job, so workers use their local credentials.
    s3 = options.view_as(S3Options)
    s3.s3_access_key_id = s3.s3_secret_access_key = s3.s3_session_token = None
    # Beam warns that a wheel may be incompatible with the workers' platform, which the preflight check verifies.
    logging.getLogger(_STAGER).addFilter(lambda record: wheel.name not in record.getMessage())
    setup = options.view_as(SetupOptions)
    setup.extra_packages = [*(setup.extra_packages or []), str(wheel)]
    # Flink and Spark would otherwise restart and reinstall each worker for every stage.
    portable = options.view_as(PortableOptions)
    portable.environment_cache_millis = portable.environment_cache_millis or _ENVIRONMENT_CACHE_MILLISECONDS
