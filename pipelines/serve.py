"""Search and read an output in a browser. It shows only what the public may see, and listens only on this machine."""

import os
import sys
from collections.abc import Callable, Sequence

from pipelines.cli.command import CommandParser, ExitCode, handle_errors
from pipelines.cli.formatting import format_count
from schemas.access import Access
from schemas.codes import UsageError
from schemas.disk_space import annotate_disk_full_error
from schemas.search import Audience

_DEFAULT_PORT = 8000
_MAX_PORT = 65_535


def serve(
    output: str | os.PathLike[str],
    port: int = _DEFAULT_PORT,
    public_url: str | None = None,
    assume_public: bool = False,
    on_ready: Callable[[str], None] = lambda address: None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Serve until interrupted. `on_ready` receives the local URL, and `on_progress` the indexing progress."""
    from transforms.search.library import Library  # A lazy import keeps --help fast.
    from transforms.web.server import run_server

    if not 0 <= port <= _MAX_PORT:
        raise UsageError(f"--port must be from 0 to {_MAX_PORT}.")
    audience = Audience.ASSUME_PUBLIC if assume_public else Audience.PUBLIC
    run_server(Library(output, audience, on_progress), port, public_url, on_ready)


def _count_unknown_access(root: str) -> int:
    from transforms.store.access import read_snapshot
    from transforms.store.visibility import CurrentAccess

    return read_snapshot(
        root, lambda output: sum(row["access"] == Access.UNKNOWN for row in CurrentAccess(output).read_content())
    )


@handle_errors()
def main(arguments: Sequence[str]) -> int:
    parser = CommandParser("pagequarry serve", description=__doc__)
    add = parser.add_argument
    add("output", metavar="OUT")
    add("--port", type=int, default=_DEFAULT_PORT, metavar="N", help=f"0 takes any free one (default: {_DEFAULT_PORT})")
    add("--public-url", metavar="URL", help="the address at which a proxy such as nginx offers it to readers")
    add("--assume-public", action="store_true", help="also show files whose export did not say who may read them")
    parsed = parser.parse_args(arguments)

    def announce(address: str) -> None:
        print(f"Serving at {address} until you press Ctrl-C.", flush=True)

    def show_progress(done: int, total: int) -> None:
        print(f"Indexing: {done} of {total} parts are done.", file=sys.stderr)

    if not parsed.assume_public and (count := _count_unknown_access(parsed.output)):
        print(
            f"Not shown, as their access is unknown: {format_count(count, 'document')}. See --assume-public.",
            file=sys.stderr,
        )
    with annotate_disk_full_error(parsed.output):
        serve(parsed.output, parsed.port, parsed.public_url, parsed.assume_public, announce, show_progress)
    return ExitCode.SUCCESS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
