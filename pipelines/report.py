"""Show the contents and errors of an output, or compare it with another, page by page."""

import dataclasses
import json
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipelines.cli.command import CommandParser, ExitCode, handle_errors
from pipelines.cli.formatting import print_lines

if TYPE_CHECKING:
    from transforms.reporting.report import Report


def report(output: str | os.PathLike[str], against: str | os.PathLike[str] | None = None) -> Report:
    """Report on `output`. `against` is an earlier output: text that exists only there counts as lost."""
    from transforms.reporting.report import build_report  # A lazy import keeps --help fast.

    return build_report(output, against)


@handle_errors()
def main(arguments: Sequence[str]) -> int:
    parser = CommandParser("pagequarry report", description=__doc__)
    parser.add_argument("output", metavar="OUT")
    parser.add_argument("--against", metavar="OTHER_OUT", help="the earlier output; text that only it has is lost")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parsed = parser.parse_args(arguments)
    result = report(parsed.output, parsed.against)
    if parsed.json:
        print(json.dumps(dataclasses.asdict(result)))
    else:
        from pipelines.cli.report_text import format_report

        print_lines(format_report(result, parsed.output))
    return ExitCode.SUCCESS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
