"""Turn a DSpace export or database into the sheets and files that Drupal imports."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipelines.cli.command import ExitCode, handle_errors
from pipelines.cli.flags import build_parser
from pipelines.cli.formatting import print_lines
from schemas.codes import UsageError
from schemas.disk_space import annotate_disk_full_error
from schemas.options import MigrateOptions
from transforms.configuration.layers import validate_options
from transforms.configuration.names import describe_unknown_flag

if TYPE_CHECKING:
    from transforms.migration.run import Migration


def migrate(options: MigrateOptions) -> Migration:
    """Run the migration. Raise UsageError before anything is written, and RunError or OSError if the run fails."""
    from transforms.migration.run import run_migration  # A lazy import keeps --help fast.

    with annotate_disk_full_error(options.output):
        return run_migration(options)


@handle_errors()
def main(arguments: Sequence[str]) -> int:
    parser = build_parser(MigrateOptions, arguments, "migrate", description=__doc__)
    parsed, unknown = parser.parse_known_args(arguments)
    if unknown:  # argparse's message would include a password that follows a mistyped flag.
        raise UsageError(describe_unknown_flag(unknown[0], parser.flags))
    from pipelines.cli.migration_text import format_migration

    options = validate_options(MigrateOptions, vars(parsed))
    if not options.inputs and not options.databases:
        raise UsageError("Name an export, a dump or a database with --input.")
    migration = migrate(options)
    print_lines(format_migration(migration, str(options.output)))
    if any(balance.unexplained for balance in migration.balances):
        return ExitCode.RUN_FAILED
    return ExitCode.PARTIAL_FAILURE if options.strict and migration.problems else ExitCode.SUCCESS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
