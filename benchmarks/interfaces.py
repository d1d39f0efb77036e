"""Time each feature on one input, through the commands, the Python API and the web interface."""

import argparse
import re
import subprocess
import sys
import time
import urllib.request
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow.dataset

from benchmarks.harness import build_ingest_command, create_temporary_directory, remove_directory, time_command
from benchmarks.inputs import generate_pdf
from benchmarks.shapes import SHAPES
from pagequarry import extract_document, read_documents, read_images, read_pages

_OPTIONS = ("--images=none", "--images=png", "--markdown", "--page-renders=72", "--sort-by-position")

_Steps = Iterator[tuple[str, Callable[[], object]]]


def _build_command(name: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", f"pipelines.{name}", *map(str, arguments)]


def _generate_ingest_steps(source: Path, output: Path, with_options: bool) -> _Steps:
    for flag in _OPTIONS if with_options else ():
        yield f"ingest {flag}", partial(time_command, build_ingest_command(source, output, flag))
        remove_directory(output)
    for name in ("ingest", "ingest again"):
        yield name, partial(time_command, build_ingest_command(source, output))


def _generate_command_steps(output: Path, word: str) -> _Steps:
    yield "report", partial(time_command, _build_command("report", output))
    yield "report --against", partial(time_command, _build_command("report", output, "--against", output))
    search = _build_command("search", output, word)
    yield "search, with the build", partial(time_command, search)
    yield "search", partial(time_command, search)
    for flag in ("--previews", "--mark-up"):
        yield f"search {flag}", partial(time_command, [*search, flag, str(output.with_name(flag.strip("-")))])


def _generate_reading_steps(output: Path) -> _Steps:
    batches = pyarrow.dataset.dataset(output / "pages").to_batches(use_threads=False)
    yield "pyarrow's scan of pages", lambda: deque(batches, 0)
    yield "read_documents", lambda: deque((document.text for document in read_documents(output)), 0)
    yield "read_pages, with words", lambda: deque((page.words("thousandths") for page in read_pages(output)), 0)
    yield "read_images", lambda: deque(read_images(output), 0)


def _generate_extraction_steps(path: Path) -> _Steps:
    """Extract a generated PDF at `path` twice. Only the first call starts a worker process."""
    path.write_bytes(generate_pdf(5))
    for state in ("cold", "warm"):
        yield f"extract_document, 5 pages, {state}", partial(extract_document, path, ocr="never")


def _generate_web_steps(output: Path, word: str, doc_id: str, number: int) -> _Steps:
    def fetch_url(url: str) -> None:
        with urllib.request.urlopen(url) as response:
            response.read()

    document = f"documents/{doc_id}"
    paths = ("", f"?q={word}", f"{document}?q={word}", f"{document}/pages/{number}.png", "images", "report")
    with subprocess.Popen(_build_command("serve", output, "--port=0"), stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            root = re.findall(r"http://[^/ ]+", server.stdout.readline())[0]
            for path in (*paths, f"{document}/download?q={word}&pages={number}"):
                for attempt in ("first", "again"):
                    yield f"GET /{path.replace(doc_id, 'ID')}, {attempt}", partial(fetch_url, f"{root}/{path}")
        finally:
            server.terminate()


def _generate_steps(source: Path, output: Path, with_options: bool) -> _Steps:
    yield from _generate_ingest_steps(source, output, with_options)
    page = next(page for page in read_pages(output) if page.text)
    word = max(re.findall("[a-z]+", page.text), key=len)
    yield from _generate_command_steps(output, word)
    yield from _generate_reading_steps(output)
    yield from _generate_web_steps(output, word, page.doc_id, page.page_number)
    yield from _generate_extraction_steps(output.with_name("five-pages.pdf"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help=f"a directory, or one of: {', '.join(SHAPES)}")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--options", action="store_true", help="also time ingest's options, one by one")
    arguments = parser.parse_args()
    with create_temporary_directory() as directory:
        source = Path(arguments.input)
        if arguments.input in SHAPES:
            SHAPES[arguments.input](source := directory / "in", arguments.scale)
        for name, step in _generate_steps(source, directory / "out", arguments.options):
            start_time = time.perf_counter()
            step()
            print(f"{time.perf_counter() - start_time:8.3f} s  {name}", flush=True)


if __name__ == "__main__":
    main()
