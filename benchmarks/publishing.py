"""Compare the `publish` command on an empty collection with posting the same documents as prebuilt batches."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks import harness
from benchmarks.search_speed import replicate_shards
from tests.services.servers.solr import run_solr
from transforms.sinks import solr_fields
from transforms.sinks.batch_writer import MAX_CONCURRENT_REQUESTS
from transforms.sinks.sink import split_by_size
from transforms.store.output import Output


def fetch_documents(solr: Any, collection: str) -> Iterator[bytes]:
    cursor = "*"
    while True:
        response = solr.send_request(f"{collection}/select", q="*:*", rows=2000, sort="id asc", cursorMark=cursor)
        for document in response["response"]["docs"]:
            fields = {name: value for name, value in document.items() if not name.startswith("_")}
            yield json.dumps(fields, ensure_ascii=False).encode()
        if cursor == (cursor := response["nextCursorMark"]):
            return


def time_posting(solr: Any, collection: str, batches: list[bytes]) -> float:
    """Return the seconds needed to post `batches` and commit. Creating the schema is not timed."""
    solr.create_collection(collection)
    fields = solr_fields.build_definitions(solr_fields.resolve_field_names({}))
    solr.send_request(
        f"{collection}/schema",
        {"add-field": [fields[name] for name in fields if name != solr_fields.FINGERPRINT_FIELD]},
    )
    start_time = time.perf_counter()
    with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as threads:
        list(threads.map(lambda batch: solr.send_request(f"{collection}/update", batch), batches))
    solr.send_request(f"{collection}/update", {"commit": {}})
    return time.perf_counter() - start_time


def measure_publishing(options: argparse.Namespace, output: Output, solr: Any) -> None:
    def time_publish(url: str) -> float:
        return harness.time_command([sys.executable, "-m", "pipelines.publish", str(output.root), f"--solr={url}"])

    harness.time_command(harness.build_ingest_command(options.corpus, output.root, "--images=none"))
    replicate_shards(output, max(1, round(options.pages / harness.count_rows(output.root, "pages"))))
    rows = harness.count_rows(output.root, "pages")
    time_publish(warm_url := solr.create_collection("warm"))  # Also warms the JVM.
    batches = [b"[%b]" % b",".join(batch) for batch in split_by_size(fetch_documents(solr, "warm"), len)]
    publish_times, post_times = [], []
    for number in range(options.rounds):
        # Alternate the order, because the JVM is still warming up.
        for is_publish in (True, False) if number % 2 else (False, True):
            if is_publish:
                publish_times.append(time_publish(solr.create_collection(f"published{number}")))
            else:
                post_times.append(time_posting(solr, f"posted{number}", batches))
        for collection in (f"published{number}", f"posted{number}"):
            assert solr.send_request(f"{collection}/select", q="*:*", rows=0)["response"]["numFound"] == rows
    publish_rate, post_rate = rows / statistics.median(publish_times), rows / statistics.median(post_times)
    print(f"{rows:,} pages, {sum(map(len, batches)) / 1e6:.0f} MB; the median of {options.rounds}")
    print(f"Prebuilt batches: {post_rate:,.0f} pages/s")
    print(f"publish: {publish_rate:,.0f} pages/s ({publish_rate / post_rate:.0%})")
    print(f"publish again, with nothing changed: {time_publish(warm_url):.1f} s")


if __name__ == "__main__":
    parser = harness.create_corpus_parser(__doc__, "a directory of PDFs")
    parser.add_argument("--pages", type=int, default=100_000, help="the corpus is repeated to about this size")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    with harness.create_temporary_directory() as directory, run_solr(directory / "solr") as server:
        measure_publishing(arguments, Output(directory / "out"), server)
