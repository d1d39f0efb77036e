"""Runner names, and validation of the options and Beam flags for a remote runner before the job is submitted."""

import os
import re
from collections.abc import Mapping
from typing import Any

from schemas.addresses import is_bucket_path, redact_password
from schemas.codes import UsageError
from schemas.installation import require_extra
from schemas.options import IngestOptions

CONNECT_TIMEOUT_SECONDS = 10  # For a Dask scheduler or a Beam job server.

_SINGLE_RUN_REASON = "A job is one run, during which the driver holds the lock on the output."
_UNSUPPORTED_FLAGS = {
    "template_location": _SINGLE_RUN_REASON,
    "output_executable_path": _SINGLE_RUN_REASON,
    "streaming": "The job is a batch.",
}
_EXTRAS = {"dask": "distributed", "dataflow": "google.cloud.dataflow"}
_GCS_DIRECTORY = re.compile(r"gs://[a-z0-9][-_a-z0-9.]+[a-z0-9]/")


def normalize_runner_name(runner: str) -> str:
    """Beam accepts a runner's name in any case, with or without its module and the suffix "Runner"."""
    return runner.strip().lower().rpartition(".")[2].removesuffix("runner")


def is_local(runner: str) -> bool:
    return normalize_runner_name(runner) in ("direct", "fnapi")


def check_extra(runner: str) -> None:
    if runner in _EXTRAS:
        require_extra(runner, _EXTRAS[runner], f"{runner.title()}Runner")


def check_flags(runner: str, flags: Mapping[str, Any]) -> None:
    for name, reason in _UNSUPPORTED_FLAGS.items():
        if flags.get(name):
            raise UsageError(f"--{name} cannot be used. {reason}")
    if runner == "portable" and not flags["job_endpoint"]:
        raise UsageError("PortableRunner needs --job_endpoint HOST:PORT, the address of a job server.")
    if runner == "dataflow":
        _check_dataflow(flags["project"], flags["region"], flags["temp_location"] or "")


def _check_dataflow(project: str | None, region: str | None, temp_location: str) -> None:
    """Require all three flags. Otherwise Beam calls gcloud and creates a bucket, even in a dry run."""
    if not (project and region and _GCS_DIRECTORY.match(temp_location)):
        raise UsageError("DataflowRunner needs --project, --region and --temp_location gs://BUCKET/PREFIX.")


def check_options(options: IngestOptions) -> None:
    if is_local(options.runner):
        return
    addresses = [address.get_secret_value() for address in options.databases]
    if any(address != redact_password(address) for address in addresses):
        raise UsageError("A password is never sent to other workers. Leave it out, and set PGPASSWORD for them.")
    if normalize_runner_name(options.runner) == "dataflow":
        paths = (options.output, *options.inputs, *options.assetstores.values(), *filter(None, [options.input_list]))
        for path in map(str, paths):
            if not is_bucket_path(path):
                raise UsageError(f"Dataflow's workers cannot reach {os.path.abspath(path)}. Put it in a bucket.")
