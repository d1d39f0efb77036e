"""The HBase sink. Row keys are DOC:PAGE for a page, and DOC:PAGE:IMAGE for each page that shows an image.

A `doc_id` is a hash, so keys are uniformly distributed. A value above the cell limit is split into rows KEY#PART.
"""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from schemas.codes import UsageError
from schemas.publishing import Sinks
from schemas.search import Record
from transforms.sinks.contents import Contents, Image, Page
from transforms.sinks.hbase_client import HBaseClient
from transforms.sinks.sink import HEX_DIGITS, Fingerprint, ImageReader, Row, SinkEntry, SinkError, split_by_size

_FINGERPRINT_COLUMN = "pagequarryStamp"
_TAGS = "filename docId handle title pageNum imageNum imageId imageRow format width height".split()
_COLUMNS = (*_TAGS, "text", "image", "parts", "part", _FINGERPRINT_COLUMN)
_PART_TAGS = ("filename", "pageNum", "imageNum", _FINGERPRINT_COLUMN)
_PART_SEPARATOR = "#"
_FRAME_BYTES = 2 << 20  # The server's default limit on a framed request.
_RESERVED_TAG_BYTES = 12 << 10  # The cell limit includes the key, and the frame limit the other columns.
_MAX_TAG_LENGTH = 1000
_CELL_OVERHEAD = 32
_SCAN_BATCH_SIZE = 1000

_Cells = dict[bytes, bytes]


class HBase:
    def __init__(self, options: Sinks) -> None:
        self._client = HBaseClient(options)
        self._table, self._family = options.hbase_table.strip(), options.hbase_family.strip().removesuffix(":")
        if not re.fullmatch(r"(\w+:)?\w[\w.-]{0,254}", self._table, re.A):
            raise UsageError("--hbase-table may contain only letters, digits, _, - and dots, after any NAMESPACE:.")
        if not re.fullmatch(r"\w[\w.-]{0,126}", self._family, re.A):
            raise UsageError("--hbase-family may contain only letters, digits, _, - and dots.")
        self._table = self._table.removeprefix("default:")  # HBase lists such a table without it.
        self.name = f"HBase at {self._client.host}:{self._client.port} (table {self._table}, family {self._family})"
        is_framed, cell_bytes = options.hbase_transport == "framed", options.hbase_cell_bytes
        self._max_value_bytes = (min(cell_bytes, _FRAME_BYTES) if is_framed else cell_bytes) - _RESERVED_TAG_BYTES

    def get_layout(self) -> object:
        return self._max_value_bytes

    def build_document_fields(self, record: Record) -> dict[str, Any]:
        tags = {"filename": record.filename, "docId": record.doc_id, "handle": record.handle, "title": record.title}
        return {name: value[:_MAX_TAG_LENGTH] for name, value in tags.items()}

    def list_entries(self, doc_id: str, contents: Contents) -> list[SinkEntry]:
        pages = [SinkEntry(f"{doc_id}:{page.number:06}", page.number, page) for page in contents.pages]
        placements = ((page, image) for image in contents.images for page in image.pages)
        return pages + [SinkEntry(_build_image_key(doc_id, page, image), page, image) for page, image in placements]

    def build_fields(self, document_fields: dict[str, Any], entry: SinkEntry, fingerprint: str) -> dict[str, Any]:
        content = entry.content
        fields = document_fields | {"pageNum": entry.page_number, "text": content.text or ""}
        fields[_FINGERPRINT_COLUMN] = fingerprint
        if isinstance(content, Image):
            fields |= {"imageNum": content.number, "imageId": content.image_id, "format": content.format}
            fields |= {"width": content.width_px or "", "height": content.height_px or ""}
            fields["imageRow"] = _build_image_key(document_fields["docId"], content.pages[0], content)
        return fields

    def encode_row(self, entry: SinkEntry, fields: dict[str, Any], read_image: ImageReader) -> tuple[int, Any]:
        """Empty columns are written too, so that they overwrite the values of an earlier version."""
        values = {name: value if isinstance(value, bytes) else str(value).encode() for name, value in fields.items()}
        payload_column = "text" if isinstance(entry.content, Page) else "image"
        if isinstance(entry.content, Image):
            values["image"] = read_image(entry.content) if fields["imageRow"] == entry.key else b""
        rows, payload = {}, values[payload_column]
        if len(payload) + (len(values["text"]) if payload_column == "image" else 0) > self._max_value_bytes:
            tags = {name: values[name] for name in _PART_TAGS if name in values}
            for number, start in enumerate(range(0, len(payload), self._max_value_bytes), 1):
                part = payload[start : start + self._max_value_bytes]
                rows[f"{entry.key}{_PART_SEPARATOR}{number:06}"] = tags | {"part": part}
            values[payload_column] = b""
        # The main row is written last, so its presence implies that all its parts are stored.
        rows[entry.key] = values | {"parts": b"%d" % len(rows)}
        body = [(key.encode(), self._qualify_cells(row)) for key, row in rows.items()]
        return sum(_estimate_row_bytes(*row) for row in body), body

    def count_fingerprints(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        if self._client.send_request(self._has_family):
            for digit in HEX_DIGITS:
                counts |= self._client.send_request(functools.partial(self._count_prefix, digit))
        return counts

    def list_keys(self, fingerprints: Sequence[Fingerprint]) -> set[str]:
        keys = self._client.send_request(lambda connection: list(self._scan_keys(connection, fingerprints)))
        return set(map(bytes.decode, keys))

    def delete_rows(self, fingerprints: Sequence[Fingerprint]) -> None:
        """Delete only Pagequarry's columns, since other applications may have added columns to these rows."""
        empty = self._qualify_cells(dict.fromkeys(_COLUMNS, b""))

        def delete_cells(connection: Any) -> None:
            for rows in _split_rows([(key, empty) for key in self._scan_keys(connection, fingerprints)]):
                with connection.table(self._table).batch() as batch:
                    for key, cells in rows:
                        batch.delete(key, list(cells))

        self._client.send_request(delete_cells)

    def prepare_schema(self) -> None:
        def create_table(connection: Any) -> None:
            import Hbase_thrift

            with contextlib.suppress(Hbase_thrift.AlreadyExists):
                if self._table.encode() not in connection.tables():
                    connection.create_table(self._table, {self._family: {"max_versions": 1}})
            if not self._has_family(connection):
                raise SinkError("The table has no such family. Add it, or name another with --hbase-family.")

        self._client.send_request(create_table)

    def put_rows(self, rows: Sequence[Row]) -> None:
        def put_batch(batch_rows: list[tuple[bytes, _Cells]], connection: Any) -> None:
            with connection.table(self._table).batch() as batch:
                for key, cells in batch_rows:
                    batch.put(key, cells)

        # A batch is not atomic, so all parts are sent before the main rows.
        for phase_rows in ([part for row in rows for part in row.body[:-1]], [row.body[-1] for row in rows]):
            for batch_rows in _split_rows(phase_rows):
                self._client.send_request(functools.partial(put_batch, batch_rows), has_rows=True)

    def commit_changes(self) -> None:
        """HBase writes are visible without a commit."""

    def _qualify_cells(self, values: dict[str, bytes]) -> _Cells:
        return {f"{self._family}:{name}".encode(): value for name, value in values.items()}

    def _has_family(self, connection: Any) -> bool:
        has_table = self._table.encode() in connection.tables()
        return has_table and self._family.encode() in connection.table(self._table).families()

    def _scan_fingerprints(self, connection: Any, prefix: str) -> Iterator[tuple[bytes, str]]:
        table, column = connection.table(self._table), f"{self._family}:{_FINGERPRINT_COLUMN}".encode()
        for key, cells in table.scan(row_prefix=prefix.encode(), columns=[column], batch_size=_SCAN_BATCH_SIZE):
            yield key, cells.get(column, b"").decode(errors="replace")

    def _count_prefix(self, prefix: str, connection: Any) -> Counter[str]:
        counts: Counter[str] = Counter()
        for key, fingerprint in self._scan_fingerprints(connection, prefix):
            counts[fingerprint] += _PART_SEPARATOR.encode() not in key
        return counts

    def _scan_keys(self, connection: Any, fingerprints: Sequence[Fingerprint]) -> Iterator[bytes]:
        expected = set(map(str, fingerprints))
        for doc_id in dict.fromkeys(fingerprint.doc_id for fingerprint in fingerprints):
            rows = self._scan_fingerprints(connection, f"{doc_id}:")
            yield from (key for key, fingerprint in rows if fingerprint in expected)


def _build_image_key(doc_id: str, page_number: int, image: Image) -> str:
    return f"{doc_id}:{page_number:06}:{image.number:06}"


def _estimate_row_bytes(key: bytes, cells: _Cells) -> int:
    return len(key) + sum(len(column) + len(value) + _CELL_OVERHEAD for column, value in cells.items())


def _split_rows(rows: list[tuple[bytes, _Cells]]) -> Iterator[list[tuple[bytes, _Cells]]]:
    return split_by_size(rows, lambda row: _estimate_row_bytes(*row))
