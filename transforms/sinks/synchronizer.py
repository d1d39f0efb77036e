"""Compare documents with the rows in a sink, and send the difference."""

import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json, to_jsonable_python

from schemas.codes import RunError
from schemas.publishing import Change, Outcome
from transforms.sinks.batch_writer import BatchWriter
from transforms.sinks.contents import Contents, ShardReader
from transforms.sinks.selection import Items, read_records
from transforms.sinks.sink import Fingerprint, Row, Sink, SinkError
from transforms.store.output import Output

_LAYOUT_VERSION = 1  # Increment it for a row format change that `_hash_document` does not cover.
_DELETE_BATCH_SIZE = 500


class StoredRows(NamedTuple):
    fingerprint: Fingerprint
    row_count: int
    is_from_this_output: bool


class PublishBatch(NamedTuple):
    """The work for one shard and one sink, planned at `snapshot_version` of the tables.

    `documents` maps each doc_id to its root doc_id and its rows in the sink.
    """

    shard: str
    documents: dict[str, tuple[str, list[StoredRows]]]
    items: Items
    snapshot_version: str | None


def delete_in_batches(sink: Sink, fingerprints: Sequence[Fingerprint]) -> None:
    for batch in itertools.batched(fingerprints, _DELETE_BATCH_SIZE, strict=False):
        sink.delete_rows(batch)


def check_version(output: Output, snapshot_version: str | None) -> None:
    """Raise if the tables changed: a suspended publish can lose its bucket lease to a run that restricts files."""
    if output.journal.read_snapshot_version() != snapshot_version:
        raise RunError(f"Another run has taken over {output.root}, so publishing has stopped. Publish again.")


def _hash_document(sink: Sink, document_fields: dict[str, Any], contents: Contents) -> str:
    pages = [(page.number, len(page.text), page.text_source) for page in contents.pages]
    digest = hashlib.sha256(to_json([_LAYOUT_VERSION, sink.get_layout(), document_fields, pages, contents.images]))
    for page in contents.pages:
        digest.update(page.text)
    return digest.hexdigest()[:16]


class Synchronizer:
    def __init__(self, output: Output, sink: Sink, sender: str, dry_run: bool) -> None:
        self._output, self._sink, self._sender, self._dry_run = output, sink, sender, dry_run
        self._unchanged = self._removed = 0
        self._changes: list[Change] = []
        self._example: dict[str, Any] | None = None
        self._outdated: list[Fingerprint] = []
        self._snapshot_version: str | None = None

    def send_batches(self, batches: Iterable[PublishBatch]) -> Outcome:
        """Overwrite old versions before deleting their remaining rows, so that documents stay searchable."""
        failure, writer = "", BatchWriter(self._sink, lambda: check_version(self._output, self._snapshot_version))
        try:
            writer.write_rows(row for batch in batches for row in self._iter_changed_rows(batch))
            if not self._dry_run:
                delete_in_batches(self._sink, self._outdated)
        except SinkError as error:
            failure, self._removed = str(error), 0
        sent = writer.sent + sum(change.row_count for change in self._changes if change.action == "send")
        counts, rejected = (sent, self._unchanged, self._removed, 0), tuple(sorted(writer.rejected))
        return Outcome(self._sink.name, *counts, rejected, failure, tuple(self._changes), self._example)

    def _iter_changed_rows(self, batch: PublishBatch) -> Iterator[Row]:
        sink, reader = self._sink, ShardReader(self._output, batch.shard)
        self._snapshot_version = batch.snapshot_version
        records = read_records(self._output, batch.shard, batch.documents, batch.items)
        for doc_id, contents in reader.read_documents(records):
            record, (root_doc_id, stored) = records[doc_id], batch.documents[doc_id]
            document_fields, entries = sink.build_document_fields(record), sink.list_entries(doc_id, contents)
            version = _hash_document(sink, document_fields, contents)
            current = [rows for rows in stored if rows.is_from_this_output and rows.fingerprint.version == version]
            self._outdated += (rows.fingerprint for rows in stored if rows not in current)
            surplus = max(0, sum(rows.row_count for rows in stored) - len(entries))
            if sum(rows.row_count for rows in current) >= len(entries):
                missing = []
            else:
                existing_keys = sink.list_keys([rows.fingerprint for rows in current]) if current else set()
                missing = [entry for entry in entries if entry.key not in existing_keys]
            self._unchanged += len(entries) - len(missing)
            self._removed += surplus
            fingerprint = str(Fingerprint(doc_id, root_doc_id, version, self._sender))
            if self._dry_run:
                self._changes += [Change("send", doc_id, record.filename, len(missing))] if missing else []
                self._changes += [Change("remove", doc_id, record.filename, surplus)] if surplus else []
                if missing and not self._example:
                    self._example = to_jsonable_python(sink.build_fields(document_fields, missing[0], fingerprint))
                continue
            read_image = functools.partial(reader.read_image_bytes, doc_id)
            for entry in missing:
                fields = sink.build_fields(document_fields, entry, fingerprint)
                yield Row(entry.key, record.filename, *sink.encode_row(entry, fields, read_image))
