"""Compare the wall time of the main job with its peers, run alternately on the same cores.

Startup is included for all but Tika, which reads the corpus twice before it is timed.
"""

import contextlib
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness import (
    build_ingest_command,
    build_peer_command,
    count_rows,
    create_corpus_parser,
    create_temporary_directory,
    remove_directory,
    time_command,
)
from benchmarks.inputs import write_distinct_copies
from benchmarks.tika.jvm import run_tika

PEERS = ("pymupdf", "liteparse", "pdfium")
_WARM_UPS = 2

_Round = tuple[float, str]


def _time_process(command: Sequence[str], output: Path) -> _Round:
    return time_command(command), f"{count_rows(output, 'pages'):,} pages, {count_rows(output, 'images'):,} images"


def _time_tika(send_request: Callable[..., Any], source: Path, output: Path) -> _Round:
    start_time = time.perf_counter()
    counts = send_request("extract", source, output)
    duration = time.perf_counter() - start_time
    return duration, "{pages:,} pages, {images:,} images, {failed} files failed".format(**counts)


def main() -> None:
    parser = create_corpus_parser(__doc__, "a directory of PDFs")
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=(*PEERS, "tika"), default=PEERS, help="tika needs Java and Maven")
    arguments = parser.parse_args()
    with create_temporary_directory() as directory, contextlib.ExitStack() as stack:
        source, output = write_distinct_copies(arguments.corpus, directory / "in", arguments.copies), directory / "out"
        commands = {"pagequarry": build_ingest_command(source, output)}
        commands |= {peer: build_peer_command(peer, source, output) for peer in arguments.peers if peer != "tika"}
        timers = {name: functools.partial(_time_process, command, output) for name, command in commands.items()}
        if "tika" in arguments.peers:
            send_request = stack.enter_context(run_tika())
            for _ in range(_WARM_UPS):
                send_request("extract", source / "0", directory / "warm-up")
            timers["tika"] = functools.partial(_time_tika, send_request, source, output)
        times: dict[str, list[float]] = {name: [] for name in timers}
        rows = {}
        for _ in range(arguments.rounds):
            for name, timer in timers.items():
                duration, rows[name] = timer()
                times[name].append(duration)
                remove_directory(output)
    our_median = statistics.median(times["pagequarry"])
    for name, rounds in times.items():
        median, formatted_times = statistics.median(rounds), " ".join(f"{duration:.1f}" for duration in rounds)
        print(
            f"{name:10}  median {median:5.1f} s ({formatted_times})  {median / our_median:.2f} times ours  {rows[name]}"
        )


if __name__ == "__main__":
    main()
