"""Encode copied and staged rows as the Parquet files of a shard. Runs in a worker process."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from schemas.codes import DocumentStatus
from schemas.job import Job
from schemas.records import PageRangeResult, ShardTask, WrittenShard, compute_result_hash
from schemas.sources import Source
from schemas.tables import MANIFEST_TABLE, SHARD_TABLES
from transforms.execution.assembly import assemble_document, build_document_row, build_error_row
from transforms.execution.source_updates import SourcePair, mark_unknown, update_entry, update_rows
from transforms.filesystems.files import get_temporary_path, map_io, publish_file
from transforms.signals.columns import SignalWriter
from transforms.store import manifest, segments
from transforms.store.manifest import ManifestEntry
from transforms.store.output import Output
from transforms.store.parquet import TableWriter, create_table_reader, read_row_groups
from transforms.store.visibility import PASSWORDS_KEY, find_locked_ids
from transforms.versioning import compute_version
from transforms.workers.heartbeat import Heartbeat

_ROW_BYTES = 1000
_REBUILT_TABLES = (MANIFEST_TABLE, "alerts")


def write_shard(_: Heartbeat, job: Job, task: ShardTask) -> Iterator[WrittenShard]:
    writer = ShardWriter(job, task.name)
    new_sources = {doc_id: source for _, doc_id, source in task.source_updates}
    for shard in task.copied_shards:
        writer.copy_rows(shard, frozenset(task.dropped_ids), new_sources)
    locations = (location for results in task.documents for result in results for location in result.segments)
    with segments.fetch_segments(Output(job.output).stage, locations) as stage:
        for results in task.documents:
            writer.add_document(stage, results)
    yield writer.finish_shard()


class ShardWriter:
    def __init__(self, job: Job, shard: str) -> None:
        self._job, self._shard, self._output = job, shard, Output(job.output)
        self._added_row_counts: Counter[str] = Counter()
        self._writers = {
            table: TableWriter(get_temporary_path(self._output.pending), spec.schema)
            for table, spec in SHARD_TABLES.items()
        }
        self._pages = SignalWriter(self._writers["pages"].add_batch)

    def copy_rows(self, shard: str, dropped: frozenset[str], new_sources: Mapping[str, Source]) -> None:
        """Copy the rows of `shard`, except the document trees of `dropped`. Update those in `new_sources`."""
        dropped_ids: set[str] = set()
        pairs: dict[str, SourcePair] = {}
        for entry in manifest.read_shard(self._output, shard):
            if entry.doc_id in dropped:
                dropped_ids.update(member.doc_id for member in entry.document_tree)
                continue
            old_tree = tree = entry.document_tree
            if source := new_sources.get(entry.doc_id):
                tree = tuple(update_entry(self._job, member, source) for member in old_tree)
                pairs |= {old.doc_id: (old.source, new.source) for old, new in zip(old_tree, tree, strict=True)}
            for member in tree:
                self._writers[MANIFEST_TABLE].add_row(member.to_row())
        locked_ids = find_locked_ids(self._output, shard)
        for table in SHARD_TABLES:
            if table not in _REBUILT_TABLES and (file := self._output.get_shard_path(table, shard)).exists():
                for rows in read_row_groups(file):
                    doc_ids = rows["doc_id"].to_pylist()
                    if not dropped_ids.isdisjoint(doc_ids):
                        rows = rows.filter([doc_id not in dropped_ids for doc_id in doc_ids])
                    if not locked_ids.isdisjoint(doc_ids):
                        rows = mark_unknown(rows, locked_ids)
                    if not pairs.keys().isdisjoint(doc_ids):
                        rows = update_rows(table, rows, pairs)
                    self._writers[table].add_table(rows)

    def add_document(self, stage: Path, results: Sequence[PageRangeResult]) -> None:
        """Add one document, from the results of its page ranges in order and then those of its deferred pages."""
        source, row, problems, scopes = assemble_document(stage, results, self._add_batch)
        self._writers["documents"].add_row(row)
        for problem in problems:
            self._writers["errors"].add_row(build_error_row(source, problem))
        self._added_row_counts.update(documents=1, pages=row["page_count"], errors=len(problems), images=0)
        entry = ManifestEntry(
            doc_id=results[0].doc_id,
            source=source,
            version=compute_version(self._job, source, scopes),
            scopes=scopes,
            codes=tuple(sorted({problem.code for problem in problems})),
            result_hash=compute_result_hash(results),
            page_count=row["page_count"],
            staged_bytes=sum(result.staged_bytes for result in results),
            seconds=sum(result.seconds for result in results),
            shard=self._shard,
        )
        self._writers[MANIFEST_TABLE].add_row(entry.to_row())

    def add_withheld(self, source: Source) -> None:
        """Add a document that was not opened. If it needs an error row, it gets no version, and is planned again."""
        row = build_document_row(source, {"status": DocumentStatus.WITHHELD, "page_count": 0})
        self._writers["documents"].add_row(row)
        version = compute_version(self._job, source, frozenset()) if source.is_withheld and not source.problem else ""
        entry = ManifestEntry(source.doc_id, source, version, frozenset(), (), "", 0, _ROW_BYTES, 0, self._shard)
        self._writers[MANIFEST_TABLE].add_row(entry.to_row())

    def _add_batch(self, table: str, batch: pa.RecordBatch) -> None:
        (self._pages if table == "pages" else self._writers[table]).add_batch(batch, batch.get_total_buffer_size())
        if table == "images":
            self._added_row_counts[table] += batch.num_rows

    def finish_shard(self) -> WrittenShard:
        self._pages.close()
        for table, writer in self._writers.items():
            if table not in _REBUILT_TABLES:
                writer.close()
        self._write_alerts()
        written_tables = [name for name, writer in self._writers.items() if writer.row_count or name == MANIFEST_TABLE]
        metadata = {manifest.TABLES_KEY: " ".join(written_tables), manifest.ALERTS_KEY: self._job.alerts_fingerprint}
        self._writers[MANIFEST_TABLE].close(metadata | {PASSWORDS_KEY: "tested"})
        size = sum(self._writers[table].path.stat().st_size for table in written_tables)
        map_io(self._output.root, lambda table: self._publish_table(table, table in written_tables), self._writers)
        return WrittenShard(self._shard, tuple(written_tables), size, tuple(self._added_row_counts.items()))

    def _publish_table(self, table: str, has_rows: bool) -> None:
        if has_rows:
            publish_file(self._writers[table].path, self._output.get_pending_path(table, self._shard))
        else:
            self._writers[table].path.unlink()

    def _write_alerts(self) -> None:
        if terms := self._job.alert_terms:
            from transforms.search.alerts.rows import build_alert_rows  # Imported lazily for a faster start-up.

            for row in build_alert_rows(terms, create_table_reader(lambda table: self._writers[table].path)):
                self._writers["alerts"].add_row(row)
        self._writers["alerts"].close()
