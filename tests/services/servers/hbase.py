"""A fake HBase Thrift server on loopback, built from happybase's interface file, with HBase's documented limits.

It replaces `real_hbase` in tests that need speed or fault injection.
It has no regions, versions or timestamps. Connections are served by threads of this process.
"""

import contextlib
import itertools
import socketserver
import struct
import threading

import happybase  # noqa: F401  Importing it generates Hbase_thrift.
import Hbase_thrift as thrift
from thriftpy2.protocol.binary import TBinaryProtocol
from thriftpy2.protocol.compact import TCompactProtocol
from thriftpy2.thrift import TException, TProcessor

CELL_BYTES = 10 << 20  # hbase.client.keyvalue.maxsize
FRAME_BYTES = 2 << 20  # hbase.regionserver.thrift.framed.max_frame_size_in_mb
_ROW_KEY_BYTES = 32767
_KEY_VALUE_OVERHEAD = 20


class HBase:
    """The Thrift service handler. `before_write` is called with each batch, and may raise."""

    def __init__(self):
        self.families, self.tables, self.batch_sizes = {}, {}, []
        self.before_write = lambda batch: None
        self._scanners, self._scanner_ids = {}, itertools.count()
        self._lock = threading.Lock()

    def _get_rows(self, table):
        if table not in self.tables:
            raise thrift.IOError(f"org.apache.hadoop.hbase.TableNotFoundException: {table.decode()}")
        return self.tables[table]

    def getTableNames(self):
        return list(self.tables)

    def createTable(self, table, families):
        if table in self.tables:
            raise thrift.AlreadyExists("table name already in use")
        self.families[table], self.tables[table] = {family.name: family for family in families}, {}

    def getColumnDescriptors(self, table):
        self._get_rows(table)
        return self.families[table]

    def _check_family(self, table, column):
        if column.partition(b":")[0] + b":" not in self.families[table]:
            raise thrift.IOError("org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException")

    def mutateRows(self, table, batch, attributes):
        rows = self._get_rows(table)
        self.before_write(batch)
        changes = [(row.row, change) for row in batch for change in row.mutations]
        self.batch_sizes.append((len(batch), sum(len(change.value or b"") for _, change in changes)))
        with self._lock:
            # Puts run before deletes. Mutations before an invalid one are not rolled back.
            for key, change in sorted(changes, key=lambda pair: pair[1].isDelete):
                self._check_family(table, change.column)
                cells = rows.get(key, {})
                if change.isDelete:
                    cells = {
                        name: value
                        for name, value in cells.items()
                        if change.column not in (name, name.partition(b":")[0])
                    }
                elif len(key) > _ROW_KEY_BYTES:
                    raise thrift.IllegalArgument("Row length is > 32767")
                elif len(key) + len(change.column) + len(change.value) + _KEY_VALUE_OVERHEAD > CELL_BYTES:
                    raise thrift.IllegalArgument("java.lang.IllegalArgumentException: KeyValue size too large")
                else:
                    cells = cells | {change.column: change.value}
                rows[key] = cells
                if not cells:
                    del rows[key]

    def scannerOpenWithScan(self, table, scan, attributes):
        for column in scan.columns or ():
            self._check_family(table, column)
        with self._lock:
            rows = sorted(self._get_rows(table).items())
        matches = (
            (key, {name: thrift.TCell(value, 0) for name, value in cells.items() if name in (scan.columns or [name])})
            for key, cells in rows
            if (scan.startRow or b"") <= key and not (scan.stopRow and key >= scan.stopRow)
        )
        self._scanners[number := next(self._scanner_ids)] = (
            thrift.TRowResult(key, cells) for key, cells in matches if cells
        )
        return number

    def scannerGetList(self, number, count):
        return list(itertools.islice(self._scanners[number], count))

    def scannerClose(self, number):
        del self._scanners[number]


class _Transport:
    def __init__(self, connection, is_framed):
        self._connection, self._is_framed = connection, is_framed
        self._remaining_frame_bytes, self._written = 0, []

    def _read_exactly(self, size):
        if len(data := self._connection.rfile.read(size)) < size:
            raise EOFError
        return data

    def read(self, size):
        if self._is_framed and size and not self._remaining_frame_bytes:
            (self._remaining_frame_bytes,) = struct.unpack("!i", self._read_exactly(4))
            if not 0 < self._remaining_frame_bytes <= FRAME_BYTES:
                raise EOFError
        self._remaining_frame_bytes -= size
        return self._read_exactly(size)

    def write(self, data):
        self._written.append(data)

    def flush(self):
        data, self._written = b"".join(self._written), []
        self._connection.wfile.write(struct.pack("!i", len(data)) + data if self._is_framed else data)


class _CompactProtocol(TCompactProtocol):
    def read_message_begin(self):
        name, *rest = super().read_message_begin()
        return name.decode(), *rest


@contextlib.contextmanager
def run_fake_hbase(transport="buffered", protocol="binary"):
    """Yield the `HBase` handler with its `address` set. An EOFError in `before_write` drops the connection."""
    hbase = HBase()
    processor = TProcessor(thrift.Hbase, hbase)

    class Connection(socketserver.StreamRequestHandler):
        timeout = 60  # hbase.thrift.server.socket.read.timeout

        def handle(self):
            protocol_class = _CompactProtocol if protocol == "compact" else TBinaryProtocol
            wire = protocol_class(_Transport(self, transport == "framed"), decode_response=False)
            with contextlib.suppress(EOFError, OSError, TException):
                while True:
                    processor.process(wire, wire)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection) as server:
        server.daemon_threads, server.block_on_close = True, False
        hbase.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hbase
        finally:
            server.shutdown()
