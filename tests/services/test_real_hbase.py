"""Publishing to a real HBase."""

import itertools
import math
import threading

import happybase
import pytest

from schemas.codes import RunError
from tests.services.servers.hbase import CELL_BYTES
from tests.services.servers.real_hbase import run_real_hbase
from tests.sinks import test_hbase
from tests.sinks.scenarios import Scenarios, publish_to
from tests.support.files import make_pdf, write_files
from tests.support.tables import read_rows

_TABLE_NUMBERS = itertools.count()


class Server(test_hbase.Server):
    """A new table, with happybase's batch writes intercepted and counted."""

    def __init__(self, address, monkeypatch):
        host, port = address.split(":")
        self.options = {"hbase": address, "hbase_table": f"t{next(_TABLE_NUMBERS)}"}
        self.connection = happybase.Connection(host, int(port))
        self.table = self.connection.table(self.options["hbase_table"])
        self.rows_sent, self.remaining_batches, self._lock = 0, math.inf, threading.Lock()
        send = happybase.Batch.send

        def count_and_send(batch):
            if batch._mutations and batch._table is not self.table:
                self._count_batch([test_hbase.thrift.BatchMutation(*row) for row in batch._mutations.items()])
            send(batch)

        monkeypatch.setattr(happybase.Batch, "send", count_and_send)

    @property
    def rows(self):
        return dict(self.table.scan())

    def delete_rows_with(self, word):
        for key in [key for key, cells in self.rows.items() if word in str(cells)]:
            self.table.delete(key)

    def add_foreign_data(self):
        for key in self.rows:
            self.table.put(key, {b"d:label": b"theirs"})
            self.table.put(key + b":theirs", {b"d:text": b"foreign"})


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    with run_real_hbase(tmp_path_factory.mktemp("hbase")) as addresses:
        yield addresses


@pytest.fixture
def server(addresses, monkeypatch):
    server = Server(addresses[0], monkeypatch)
    yield server
    server.connection.close()


class TestRealHBase(Scenarios):
    pass


@pytest.mark.parametrize("is_framed", [False, True])
def test_an_image_over_the_cell_limit_is_stored_in_parts(
    run_ingest, server, addresses, input_directory, output_directory, is_framed
):
    write_files(input_directory, {"big.pdf": make_pdf(pages=2, images={1: [1], 2: [1]}, image_side=3300)})
    run_ingest(input_directory, output_directory)
    (image,) = read_rows(output_directory, "images")
    framed = {"hbase": addresses[1], "hbase_transport": "framed", "hbase_protocol": "compact"} if is_framed else {}
    assert publish_to(output_directory, server, **framed)[1:6] == (4, 0, 0, 0, ())
    key = server.table.row(f"{image['doc_id']}:000002:000001")[b"d:imageRow"]
    parts = [cells[b"d:part"] for _, cells in server.table.scan(row_prefix=key + b"#")]
    assert b"".join(parts) == image["image"]["bytes"]
    assert sum(map(len, parts)) > CELL_BYTES
    assert publish_to(output_directory, server, **framed).sent == 0


def test_a_rejected_row_does_not_affect_other_rows(run_ingest, server, input_directory, output_directory):
    write_files(input_directory, {"big.pdf": make_pdf(images={1: [1, 2]}, image_side=3300), "a.pdf": make_pdf("a", 3)})
    run_ingest(input_directory, output_directory)
    outcome = publish_to(output_directory, server, hbase_cell_bytes=4 * CELL_BYTES)
    assert (outcome.sent, len(outcome.rejected), len(server.list_texts())) == (4, 2, 4)
    assert publish_to(output_directory, server).rejected == ()


def test_an_unusable_table_is_reported_without_retries(run_ingest, server, input_directory, output_directory):
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory, **server.options)
    with pytest.raises(RunError, match="no such family"):
        publish_to(output_directory, server, hbase_family="other")
    with pytest.raises(RunError, match="NamespaceNotFound"):
        publish_to(output_directory, server, hbase_table="absent:pages")
    server.connection.disable_table(server.options["hbase_table"])
    with pytest.raises(RunError, match="disabled"):
        publish_to(output_directory, server)
