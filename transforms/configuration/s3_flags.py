"""Beam's --s3_… flags as environment variables, which boto3 reads and worker processes inherit."""

import argparse
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence

from schemas.addresses import S3_VARIABLES
from schemas.codes import UsageError


def build_s3_environment(flags: Mapping[str, object]) -> dict[str, str]:
    """Return the environment variables for `flags`, a mapping such as `PipelineOptions.get_all_options` returns."""
    variables = {variable: str(flags[name]).strip() for name, variable in S3_VARIABLES.items() if flags.get(name)}
    if ("AWS_ACCESS_KEY_ID" in variables) != ("AWS_SECRET_ACCESS_KEY" in variables):
        raise UsageError("Give --s3_access_key_id and --s3_secret_access_key together.")
    # A session token in the environment is not valid for the keys in the flags.
    return {"AWS_SESSION_TOKEN": ""} | variables if "AWS_ACCESS_KEY_ID" in variables else variables


@contextlib.contextmanager
def apply_s3_flags(beam_flags: Sequence[str]) -> Iterator[None]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in S3_VARIABLES:
        parser.add_argument(f"--{name}", nargs="?")
    variables = build_s3_environment(vars(parser.parse_known_args(beam_flags)[0]))
    original = {variable: os.environ[variable] for variable in variables if variable in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for variable in variables:
            os.environ.pop(variable, None)
        os.environ.update(original)
