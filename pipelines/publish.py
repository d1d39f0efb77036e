"""Send an output's pages and images to Solr or HBase: only what the public may see, and only what has changed."""

import os
import sys
from collections.abc import Callable, Sequence

from pipelines.cli.command import ExitCode, handle_errors
from pipelines.cli.flags import build_parser
from pipelines.cli.publication import show_publication
from schemas.codes import UsageError
from schemas.disk_space import annotate_disk_full_error
from schemas.publishing import Publication, Sinks
from transforms.configuration.layers import validate_options
from transforms.configuration.names import describe_unknown_flag


def publish(
    output: str | os.PathLike[str],
    options: Sinks,
    on_published: Callable[[Publication], None] = lambda publication: None,
) -> Publication:
    """Raise UsageError before work starts. If a sink fails, call `on_published` and then raise RunError."""
    from transforms.sinks.publisher import Publisher  # A lazy import keeps --help fast.
    from transforms.store.access import standing_still

    publisher = Publisher(options)
    with annotate_disk_full_error(output), standing_still(output) as locked_output:
        publication = publisher.publish_output(locked_output)
    on_published(publication)
    publication.raise_failures()
    return publication


@handle_errors("The same command resumes publishing.")
def main(arguments: Sequence[str]) -> int:
    parser = build_parser(Sinks, [*arguments, "--help-all"], "publish", description=__doc__)
    parser.usage = "%(prog)s OUT [--solr URL] [--hbase HOST:PORT] [options]"
    parser.add_argument("output", metavar="OUT")
    parser.add_argument("--strict", action="store_true", default=False, help="exit 3 if a server rejects any row")
    parsed, unknown = parser.parse_known_args(arguments)
    if unknown:  # argparse would print all of them, and one may contain a password.
        is_flag = unknown[0].startswith("-")
        raise UsageError(describe_unknown_flag(unknown[0], parser.flags) if is_flag else "Name only one OUT.")
    values = vars(parsed)
    output, is_strict = values.pop("output"), values.pop("strict")
    publication = publish(output, validate_options(Sinks, values), show_publication)
    return ExitCode.PARTIAL_FAILURE if is_strict and publication.has_rejections else ExitCode.SUCCESS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
