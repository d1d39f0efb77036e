"""Remove documents from an output. They are deleted from its tables, its staged work and its search index."""

import os
import sys
from collections.abc import Sequence

from pipelines.cli.command import CommandParser, ExitCode, handle_errors
from pipelines.cli.formatting import format_count, print_lines


def remove(output: str | os.PathLike[str], *patterns: str, dry_run: bool = False) -> list[str]:
    """Return the sources of the matching documents. If a pattern has no match, raise UsageError and remove nothing."""
    from transforms.execution.planning.removal import remove_documents
    from transforms.job import open_output_job  # A lazy import keeps --help fast.

    with open_output_job(output) as job:
        return remove_documents(job, patterns, dry_run)


@handle_errors()
def main(arguments: Sequence[str]) -> int:
    parser = CommandParser("pagequarry remove", description=__doc__)
    parser.add_argument("output", metavar="OUT")
    parser.add_argument("patterns", metavar="PATTERN", nargs="+", help="a path, a file pattern, a doc_id or a handle")
    parser.add_argument("--dry-run", action="store_true", help="only list the documents that match")
    parsed = parser.parse_args(arguments)
    sources = remove(parsed.output, *parsed.patterns, dry_run=parsed.dry_run)
    print(f"{'Would remove' if parsed.dry_run else 'Removed'} {format_count(len(sources), 'document')}:")
    print_lines(f"  {source}" for source in sources)
    print("The next publish deletes them from the sinks. An ingest that finds their files adds them again.")
    return ExitCode.SUCCESS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
