"""trafilatura in its default mode, on all cores."""

import trafilatura

from benchmarks.peers.pool import Rows, run_peer


def read_file(source: str, content: bytes, rows: Rows) -> None:
    rows.pages.append({"source": source, "page_number": 1, "text": trafilatura.extract(content) or ""})


if __name__ == "__main__":
    run_peer(read_file, "*.html")
