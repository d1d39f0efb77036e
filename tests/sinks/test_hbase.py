"""Publishing over TCP to a fake Thrift server that enforces HBase's limits."""

import math
import threading
from contextlib import contextmanager

import apache_beam as beam
import happybase
import Hbase_thrift as thrift
import pytest

from pipelines import ingest, publish
from schemas.codes import RunError
from schemas.options import IngestOptions
from tests.services.servers.hbase import CELL_BYTES, run_fake_hbase
from tests.services.servers.programs import find_free_port
from tests.sinks.scenarios import Scenarios, build_flags, publish_to, write_repository
from tests.support.files import make_pdf, write_files
from tests.support.running import WORKERS
from tests.support.tables import read_rows
from tests.web.sample_inputs import STAFF
from transforms.graph import Ingest
from transforms.job import prepared
from transforms.sinks import sink
from transforms.sinks.graph import WriteToHBase

TABLE = b"pagequarry"
STACK_TRACE = (
    "\n\tat org.apache.hadoop.hbase.thrift.TBoundedThreadPoolServer$ClientConnnection.run(A.java:9)\n\t... 4 more\n"
)


class Server:
    def __init__(self, hbase):
        self.hbase, self.options = hbase, {"hbase": hbase.address}
        self.rows_sent, self.remaining_batches, self._lock = 0, math.inf, threading.Lock()
        hbase.before_write = self._count_batch

    def _count_batch(self, batch):
        with self._lock:
            if not batch[0].mutations[0].isDelete:
                self.remaining_batches -= 1
                if self.remaining_batches < 0:
                    raise thrift.IOError("org.apache.hadoop.hbase.RegionTooBusyException")
                self.rows_sent += len(batch)

    @property
    def rows(self):
        return self.hbase.tables.get(TABLE, {})

    def list_texts(self):
        return sorted(
            cells[b"d:text"].decode() for key, cells in self.rows.items() if b"d:text" in cells and key.count(b":") == 1
        )

    def dump_contents(self):
        return str(self.rows)

    def delete_rows_with(self, word):
        self.hbase.tables[TABLE] = {key: cells for key, cells in self.rows.items() if word not in str(cells)}

    def add_foreign_data(self):
        for key in list(self.rows):
            self.rows[key] |= {b"d:label": b"theirs"}
            self.rows[key + b":theirs"] = {b"d:text": b"foreign"}


@contextmanager
def start_server(**settings):
    with run_fake_hbase(**settings) as hbase:
        yield Server(hbase)


@pytest.fixture
def server():
    with start_server() as server:
        yield server


@pytest.fixture(autouse=True)
def short_retry_delay(monkeypatch):
    monkeypatch.setattr(sink, "_INITIAL_RETRY_DELAY", 0.001)


class TestHBase(Scenarios):
    pass


def test_the_transform_follows_ingest_in_one_pipeline(run_local_ingest, server, input_directory, output_directory):
    options = IngestOptions(
        inputs=[write_files(input_directory, {"a.pdf": make_pdf("a", 2)})],
        output=output_directory,
        ocr="never",
        workers=WORKERS,
    )
    with prepared(options) as job, beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | Ingest(job) | WriteToHBase(job.output, server.hbase.address)
    assert server.list_texts() == ["a page 1", "a page 2"]


def test_one_scan_returns_a_document_and_each_page_links_its_images(
    run_local_ingest, server, input_directory, output_directory
):
    run_local_ingest(
        write_files(
            input_directory, {"a.pdf": make_pdf("a", 3, images={1: [1], 3: [2, 1, 1]}), "b.pdf": make_pdf("b")}
        ),
        output_directory,
        **server.options,
    )
    images = read_rows(output_directory, "images")
    host, port = server.hbase.address.split(":")
    table = happybase.Connection(host, int(port)).table(TABLE)
    scanned = [cells for _, cells in table.scan(row_prefix=f"{images[0]['doc_id']}:".encode())]
    assert {cells[b"d:filename"] for cells in scanned} == {b"a.pdf"}
    tags = [(int(cells[b"d:pageNum"]), int(cells.get(b"d:imageNum", 0))) for cells in scanned]
    assert tags == [(1, 0), (1, 1), (2, 0), (3, 0), (3, 1), (3, 2)]
    stored = [server.rows[cells[b"d:imageRow"]][b"d:image"] for cells in scanned if b"d:imageNum" in cells]
    assert stored == [images[number]["image"]["bytes"] for number in (0, 0, 1)]


def test_an_oversized_image_is_split_and_batches_are_bounded(run_local_ingest, input_directory, output_directory):
    files = {
        "big.pdf": make_pdf(images={1: [1]}, image_side=3300),
        "many.pdf": make_pdf(images={1: range(9)}, image_side=500),
    }
    run_local_ingest(write_files(input_directory, files), output_directory)
    (big,) = (row for row in read_rows(output_directory, "images") if len(row["image"]["bytes"]) > CELL_BYTES)
    key = f"{big['doc_id']}:000001:000001".encode()
    with start_server() as plain, start_server(transport="framed", protocol="compact") as framed:
        framed.options |= {"hbase_transport": "framed", "hbase_protocol": "compact"}
        for server in (plain, framed):
            assert publish_to(output_directory, server)[1:6] == (12, 0, 0, 0, ())
            parts = [
                server.rows[b"%b#%06d" % (key, n + 1)][b"d:part"] for n in range(int(server.rows[key][b"d:parts"]))
            ]
            assert b"".join(parts) == big["image"]["bytes"]
            assert max(size for count, size in server.hbase.batch_sizes if count > 1) <= sink.BATCH_BYTES
            assert publish_to(output_directory, server).sent == 0
        run_local_ingest(
            write_files(input_directory, {"big.pdf": make_pdf(images={1: [1]})}), output_directory, **plain.options
        )
        assert len(plain.rows) == 12
        assert plain.rows[key][b"d:parts"] == b"0"


@pytest.mark.parametrize(
    "error_message", ["org.apache.hadoop.hbase.constraint.ConstraintException: no", "java.io.IOException"]
)
def test_a_rejected_row_is_isolated_and_resent_by_the_next_publish(
    error_message, run_local_ingest, server, input_directory, output_directory, capsys
):
    def reject_page_3(batch):
        if "page 3" in str(batch):
            raise thrift.IOError(error_message + STACK_TRACE)

    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("a", 6)}), output_directory)
    server.hbase.before_write = reject_page_3
    assert publish.main([str(output_directory), "--strict", *build_flags(server)]) == 3
    assert f":000003 of a.pdf: {error_message}\n" in capsys.readouterr().out
    assert len(server.list_texts()) == 5
    server.hbase.before_write = lambda batch: None
    assert publish_to(output_directory, server)[1:6] == (1, 5, 0, 0, ())


def test_transient_errors_are_retried_and_permanent_errors_are_reported(
    run_local_ingest, server, input_directory, output_directory
):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    errors, unblock = [EOFError(), thrift.IOError("NotServingRegionException")], threading.Event()

    def raise_transient_error(batch):
        if errors:
            raise errors.pop()

    server.hbase.before_write = lambda batch: unblock.wait()
    with pytest.raises(RunError, match=r"attempt 2\. No response within 0\.2 s"):
        publish_to(output_directory, server, sink_timeout=0.2, sink_retries=1)
    server.hbase.before_write = raise_transient_error
    assert publish_to(output_directory, server).sent == 1
    assert errors == []
    unblock.set()
    for options, message in [
        ({"hbase_family": "other"}, "no such family"),
        ({"hbase": f"127.0.0.1:{find_free_port()}"}, "attempt 6. Cannot connect"),
        ({"hbase_transport": "framed", "sink_timeout": 0.1, "sink_retries": 0}, "--hbase-transport framed"),
    ]:
        with pytest.raises(RunError, match=message):
            publish_to(output_directory, server, **options)
    assert publish_to(output_directory, server, hbase_table="ns:theirs", hbase_family="cf").sent == 1
    assert [cells[b"cf:text"] for cells in server.hbase.tables[b"ns:theirs"].values()] == [b"doc page 1"]


def test_revocation_runs_even_if_the_other_sink_or_the_ingest_fails(
    run_local_ingest, server, input_directory, output_directory, monkeypatch
):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    with pytest.raises(RunError, match=r"^Solr at http://127\.0\.0\.1.* Cannot connect"):
        run_local_ingest(
            write_repository(input_directory),
            output_directory,
            solr=f"127.0.0.1:{find_free_port()}/solr/pages",
            **server.options,
        )
    assert "thesis page 1" in server.list_texts()
    write_repository(input_directory, readers=STAFF)
    monkeypatch.setattr("transforms.store.commit.read_last_run", raise_disk_full)
    flags = [f"--input={input_directory}", f"--output={output_directory}", "--ocr=never", "--workers=2"]
    assert ingest.main([*flags, *build_flags(server)]) == 1
    assert server.list_texts() == ["open page 1", "open page 2"]
