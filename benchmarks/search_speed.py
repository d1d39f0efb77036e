"""Compare index building and query latency with Solr, and the `search` command with pdfgrep."""

import argparse
import json
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import harness
from schemas.search import Audience
from schemas.sources import compute_hash
from tests.services.servers.solr import run_solr
from transforms.search.library import Library
from transforms.store.output import Output
from transforms.store.parquet import TableWriter, scan_rows
from transforms.workers.pool import count_usable_cores

_PAGES_PER_REQUEST = 500
_QUERY = '"neural network"'


def replicate_shards(output: Output, copies: int) -> None:
    """Replicate the rows of `output` to `copies` copies without extracting again. Each copy is one shard."""
    for table in ("documents", "pages"):
        rows = pq.read_table(output.root / table)
        for copy in range(1, copies):
            doc_ids = pa.array([compute_hash(doc_id, copy) for doc_id in rows["doc_id"].to_pylist()])
            writer = TableWriter(Path(str(output.get_shard_path(table, f"copy-{copy}"))), rows.schema)
            writer.add_table(rows.set_column(0, "doc_id", doc_ids))
            writer.close()


def generate_queries(texts: list[str], count: int) -> list[str]:
    """Return `count` distinct queries, so that none is cached: single words, conjunctions and phrases."""
    rng, unique_queries = random.Random(1), dict[str, None]()
    while len(unique_queries) < count:
        if pairs := re.findall(r"\b([a-z]{3,}) ([a-z]{3,})\b", rng.choice(texts)):
            (first, second), (other, _) = rng.choices(pairs, k=2)
            unique_queries[rng.choice([first, f"{first} AND {other}", f'"{first} {second}"'])] = None
    queries = list(unique_queries)
    rng.shuffle(queries)
    return queries


def measure_p95_milliseconds(run_query: Callable[[str], int], queries: list[str]) -> float:
    """Return the 95th percentile latency of the last quarter of `queries`. The others are the warm-up."""
    times = []
    for query in queries:
        start_time = time.perf_counter()
        match_count = run_query(query)
        times.append(time.perf_counter() - start_time)
        if not match_count:
            print(f"No highlights for {query}", file=sys.stderr)
    return 1000 * statistics.quantiles(times[len(times) * 3 // 4 :], n=20)[-1]


def write_requests(output: Output, directory: Path) -> Iterator[Path]:
    """Write the update requests in advance, so that Solr's time excludes reading and encoding the rows."""
    for shard in output.list_shards("pages"):
        columns = ["doc_id", "page_number", "text"]
        rows = pq.read_table(output.get_shard_path("pages", shard), columns=columns).to_pylist()
        pages = [{"id": f"{row['doc_id']}-{row['page_number']}", "text": row["text"]} for row in rows]
        for start in range(0, len(pages), _PAGES_PER_REQUEST):
            (file := directory / f"{shard}-{start}.json").write_text(json.dumps(pages[start:][:_PAGES_PER_REQUEST]))
            yield file


def measure_solr(output: Output, queries: list[str]) -> tuple[float, float]:
    with harness.create_temporary_directory() as directory, run_solr(directory / "solr") as client:
        client.create_collection("pages")
        client.send_request("pages/config", {"set-user-property": {"update.autoCreateFields": "false"}})
        client.send_request(
            "pages/schema", {"add-field": [{"name": "text", "type": "text_general", "multiValued": False}]}
        )
        requests = list(write_requests(output, directory))
        start_time = time.perf_counter()
        with ThreadPoolExecutor(count_usable_cores()) as threads:
            list(threads.map(lambda file: client.send_request("pages/update", file.read_bytes()), requests))
        client.send_request("pages/update", {"commit": {}})
        seconds = time.perf_counter() - start_time
        page_count = harness.count_rows(output.root, "pages")
        assert client.send_request("pages/select", q="*:*", rows=0)["response"]["numFound"] == page_count

        def run_query(query: str) -> int:
            response = client.send_request("pages/select", q=query, df="text", fl="id", hl="true", **{"hl.fl": "text"})
            return sum(map(len, response["highlighting"].values()))

        return seconds, measure_p95_milliseconds(run_query, queries)


def measure_search(arguments: argparse.Namespace, output: Output) -> None:
    harness.time_command(harness.build_ingest_command(arguments.corpus, output.root, "--images=none"))
    texts = [text for (text,) in scan_rows(output, "pages", ["text"])]
    copies, queries = max(round(arguments.pages / len(texts)), 1), generate_queries(texts, 4 * arguments.queries)
    replicate_shards(output, copies)
    command = [sys.executable, "-m", "pipelines.search", str(output.root), _QUERY]
    build = harness.time_command(command)
    command_seconds = statistics.median(harness.time_command(command) for _ in range(7))
    library = Library(output.root, Audience.OPERATOR)
    p95 = measure_p95_milliseconds(lambda query: sum(len(hit.matches) for hit in library.search(query).hits), queries)
    print(f"{copies * len(texts):,} pages")
    print(f"Pagequarry: first search, with the build, {build:.2f} s; p95 {p95:.2f} ms; command {command_seconds:.3f} s")
    if arguments.solr:
        solr_build, solr_p95 = measure_solr(output, queries)
        print(
            f"Solr: build {solr_build:.2f} s ({solr_build / build:.1f}x); p95 {solr_p95:.2f} ms ({solr_p95 / p95:.1f}x)"
        )
    if arguments.pdfgrep:
        scan = harness.time_command(["pdfgrep", "-rin", _QUERY.strip('"'), str(arguments.corpus)])
        print(f"pdfgrep, on one copy of the corpus: {scan:.2f} s ({scan / command_seconds:.0f}x)")


def main() -> None:
    parser = harness.create_corpus_parser(__doc__, "a directory of PDFs")
    parser.add_argument("--pages", type=int, default=3000, help="the corpus is repeated to about this size")
    parser.add_argument("--queries", type=int, default=500, help="how many are timed")
    parser.add_argument("--solr", action="store_true", help="installs conda-forge's apache-solr if necessary")
    parser.add_argument("--pdfgrep", action="store_true")
    with harness.create_temporary_directory() as directory:
        measure_search(parser.parse_args(), Output(directory))


if __name__ == "__main__":
    main()
