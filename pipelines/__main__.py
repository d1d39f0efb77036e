"""The `pagequarry` script, which dispatches to one of the commands."""

import importlib
import sys
from types import ModuleType

from pipelines import __version__, exit_on_sigterm
from pipelines.cli.command import CommandParser

_COMMANDS = ("ingest", "report", "search", "serve", "publish", "migrate", "remove")


def _import_command(command: str) -> ModuleType:
    return importlib.import_module(f"pipelines.{command}")


def _build_parser() -> CommandParser:
    parser = CommandParser(
        "pagequarry",
        description="Turn PDFs, web pages and DSpace repositories into Parquet tables, and search them.",
        epilog="Start with: pagequarry ingest --input PATH --output DIR. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        commands.add_parser(command, help=(_import_command(command).__doc__ or "").partition(". ")[0].removesuffix("."))
    return parser


def main() -> int:
    exit_on_sigterm()
    if len(sys.argv) < 2 or sys.argv[1] not in _COMMANDS:
        _build_parser().parse_args(sys.argv[1:2])  # Imports every command, prints the help or an error, and exits.
    return int(_import_command(sys.argv[1]).main(sys.argv[2:]))


if __name__ == "__main__":
    sys.exit(main())
