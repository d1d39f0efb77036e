"""Search an output, down to the box on the page. With --alerts, check files for fixed terms, with no output."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pipelines.alerts import check_alerts
from pipelines.cli.command import CommandParser, ExitCode, execute_command
from pipelines.cli.formatting import escape_control_characters
from pipelines.cli.search_text import format_hit_json, format_results, format_total
from schemas.access import Access
from schemas.codes import UsageError
from schemas.disk_space import annotate_disk_full_error
from schemas.search import Audience, Filters, Grouping, QueryError, Results

_USAGE = "%(prog)s OUT QUERY [options]\n       %(prog)s --alerts TERMS FILE [FILE ...] [--json]"
_SYNTAX = 'words, "a phrase", AND, OR, NOT, (groups), prefix*, fuzzy~'
_NO_FILTERS = Filters()
_FILTER_FLAGS = ("file", "collection", "author", "year", "access")
_MAX_PPI = 1200


def search(
    output: str | os.PathLike[str], query: str, filters: Filters = _NO_FILTERS, by: Grouping = "page", limit: int = 10
) -> Results:
    """Search `output` as the operator. For repeated queries, or for the public audience, use a `Library`."""
    from transforms.search.library import Library  # A lazy import keeps --help fast.

    return Library(output, Audience.OPERATOR).search(query, filters, by=by, limit=limit)


def _make_integer_parser(minimum: int, maximum: int = sys.maxsize) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not text.isdecimal() or not minimum <= int(text) <= maximum:
            upper = f"to {maximum}" if maximum < sys.maxsize else "up"
            raise argparse.ArgumentTypeError(f"give an integer from {minimum} {upper}")
        return int(text)

    return parse_integer


def _parse_years(text: str) -> range:
    match = re.fullmatch(r"(\d{4})(?:-(\d{4}))?", text)
    if not match or not (years := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError("give a year or a range, such as 2019 or 2015-2020")
    return years


def _build_parser() -> argparse.ArgumentParser:
    parser = CommandParser("pagequarry search", _USAGE, __doc__, f"QUERY: {_SYNTAX}")
    add = parser.add_argument
    add("operands", nargs="*", help=argparse.SUPPRESS)
    add("--json", action="store_true", help="print one JSON object for each hit, with every match and its boxes")
    add("--by", choices=("page", "document"), default="page", help="where all the words must be (default: page)")
    add("--limit", type=_make_integer_parser(1), default=10, metavar="N", help="results to list (default: 10)")
    add("--offset", type=_make_integer_parser(0), default=0, metavar="N", help="number of top results to skip")
    add("--mark-up", type=Path, metavar="DIR", help="write copies of the listed PDFs, with every match highlighted")
    add("--previews", type=Path, metavar="DIR", help="write a PNG of each listed page")
    add("--ppi", type=_make_integer_parser(1, _MAX_PPI), default=100, metavar="N", help="preview PPI (default: 100)")
    add("--alerts", type=Path, metavar="TERMS", help="exit 0 if a file has a term, 1 if none has, 2 on an error")
    add("--password-file", type=Path, metavar="F", help="with --alerts: passwords to try, one per line")
    add = parser.add_argument_group("filters (each may be repeated)").add_argument
    add("--file", action="append", default=[], metavar="NAME", help="a file name, a pattern with * and ?, or a doc_id")
    add("--collection", action="append", default=[], metavar="NAME", help="a name or a handle")
    add("--author", action="append", default=[], metavar="NAME", help="a full name, or part of one")
    add("--year", action="extend", default=[], type=_parse_years, metavar="Y[-Y]")
    add("--access", action="append", default=[], type=str.lower, choices=(*map(str, Access), "unmanaged"))
    return parser


def _print_message(line: str) -> None:
    print(escape_control_characters(line), file=sys.stderr)


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        _print_message(f"Indexing: {done} of {total} parts are done.")


def _run_search(parsed: argparse.Namespace) -> ExitCode:
    from transforms.search.library import Library

    if parsed.password_file:
        raise UsageError("--password-file requires --alerts. An output uses the file that was passed to `ingest`.")
    filters = Filters(*(tuple(getattr(parsed, flag)) for flag in _FILTER_FLAGS))
    query = " ".join(parsed.operands[1:])
    if not parsed.operands or not (query.strip() or any(filters)):
        raise QueryError("Specify an output directory, followed by a query or a filter.")
    library = Library(parsed.operands[0], Audience.OPERATOR, _show_progress)
    for directory in filter(None, (parsed.mark_up, parsed.previews)):
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"{directory} cannot be used as a directory ({error.strerror}).") from error
    results = library.search(query, filters, by=parsed.by, limit=parsed.limit, offset=parsed.offset)
    for line in map(format_hit_json, results.hits) if parsed.json else format_results(results, sys.stdout.isatty()):
        print(line)
    if not parsed.json:
        sys.stdout.flush()
        _print_message(format_total(results, parsed.by))
    for flag, (name, values) in zip(_FILTER_FLAGS, filters._asdict().items(), strict=True):
        if values and not results.total and not library.search("", Filters(**{name: values}), limit=0).total:
            _print_message(f"No document at all fits --{flag}.")
    if not parsed.mark_up and not parsed.previews:
        return ExitCode.SUCCESS
    from transforms.search.copies import write_copies

    failures = list(write_copies(library, query, results.hits, parsed.mark_up, parsed.previews, parsed.ppi))
    for record, reason in failures:
        _print_message(f"error: {record.source}: {reason}")
    return ExitCode.RUN_FAILED if failures else ExitCode.SUCCESS


def main(arguments: Sequence[str]) -> int:
    parsed = _build_parser().parse_intermixed_args(arguments)
    if parsed.alerts:
        return check_alerts(parsed.alerts, parsed.operands, parsed.password_file, parsed.json)
    directories = filter(None, (*parsed.operands[:1], parsed.mark_up, parsed.previews))
    return execute_command(lambda: annotate_disk_full_error(*directories)(_run_search)(parsed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
