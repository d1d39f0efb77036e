"""The Markdown of each page from LiteParse, with neither word boxes nor images."""

import contextlib

from benchmarks.peers.pool import Rows, run_peer
from benchmarks.peers.with_liteparse import get_parser


def read_file(source: str, content: bytes, rows: Rows) -> None:
    # A Rust panic is not an `Exception`, and would block the pool indefinitely. That file gets no pages.
    with contextlib.suppress(BaseException):
        for page in get_parser(output_format="markdown").parse_bytes(content).pages:
            rows.pages.append({"source": source, "page_number": page.page_num, "text": page.markdown})


if __name__ == "__main__":
    run_peer(read_file)
