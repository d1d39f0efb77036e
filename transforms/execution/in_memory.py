"""Extract one file with the job's workers and code, into tables in memory instead of an output."""

import contextlib
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from schemas import tables
from schemas.job import Job
from schemas.records import DocumentTree, PageRange, PageRangeResult, TaskResult
from schemas.sources import Source
from transforms.execution.assembly import assemble_document, build_error_row
from transforms.execution.planning.document_trees import list_attached_sources
from transforms.execution.planning.ranges import list_later_ranges
from transforms.execution.planning.result_grouping import group_results
from transforms.execution.range_runner import RangeRunner
from transforms.signals.columns import add_signals
from transforms.store.output import Output
from transforms.workers.pool import get_shared_pool


class DocumentTables(NamedTuple):
    """The rows of one document. `batches` has an entry for each table in which it has rows."""

    source: Source
    batches: dict[str, list[pa.RecordBatch]]

    def read_table(self, table: str, columns: Sequence[str] | None = None) -> list[pa.Table]:
        selected = [pa.Table.from_batches(self.batches[table])] if table in self.batches else []
        return [rows.select(columns) for rows in selected] if columns else selected

    def read_rows(self, table: str, columns: Sequence[str] | None = None) -> list[dict[str, Any]]:
        return [row for rows in self.read_table(table, columns) for row in rows.to_pylist()]


def extract_tables(job: Job, source: Source) -> list[DocumentTables]:
    """Return the attachments of `source` at any depth, and then `source`. `job.output` is a temporary directory."""
    pool, stage = get_shared_pool(job.workers), Path(str(Output(job.output).stage))
    stage.mkdir(exist_ok=True)
    runner = RangeRunner(pool, job, lambda: contextlib.nullcontext(stage / uuid.uuid4().hex))
    pending = deque([(source, pool.submit(runner.run_ranges, [PageRange(source)]))])
    results: list[PageRangeResult] = []
    try:
        while pending:
            current, future = pending.popleft()
            results += future.result()
            attachments = map(PageRange, list_attached_sources(current, results[-1]))
            for page_range in (*list_later_ranges(current, results[-1]), *attachments):
                pending.append((page_range.source, pool.submit(runner.run_ranges, [page_range])))
    finally:
        for _, future in pending:
            future.cancel()
    documents = list(_assemble_tree(stage, group_results([TaskResult("", tuple(results))])[source.doc_id]))
    for name in {location.file for result in results for location in result.segments}:
        (stage / name).unlink()
    return documents


def _assemble_tree(stage: Path, tree: DocumentTree) -> Iterator[DocumentTables]:
    batches: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)
    for results in tree:
        source, row, problems, _ = assemble_document(stage, results, lambda table, batch: batches[table].append(batch))
        batches["documents"] = [pa.RecordBatch.from_pylist([row], tables.DOCUMENTS)]
        if problems:
            error_rows = [build_error_row(source, problem) for problem in problems]
            batches["errors"] = [pa.RecordBatch.from_pylist(error_rows, tables.ERRORS)]
        if "pages" in batches:
            batches["pages"] = [add_signals(pa.concat_batches(batches["pages"]))]
        yield DocumentTables(source, dict(batches))
        batches.clear()
