"""The small records that stages exchange. None contains file bytes, page text or images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from schemas.codes import Code, Problem
from schemas.extras import Attachment
from schemas.monitoring import StepFailures
from schemas.sources import Source, compute_hash


class PageRange(NamedTuple):
    """The page indexes `start` to `stop` of `source`. A first range has no `stop` or `page_count` until it is opened.

    `min_failure_count` skips the engines that failed on every probed page.
    With a `deferred_segment`, the range is the one deferred page whose rows that segment contains.
    """

    source: Source
    start: int = 0
    stop: int | None = None
    page_count: int | None = None
    min_failure_count: int = 0
    deferred_segment: SegmentLocation | None = None


class Task(NamedTuple):
    """A batch of page ranges that one worker process extracts in a few seconds."""

    key: str
    page_ranges: tuple[PageRange, ...]


class SegmentLocation(NamedTuple):
    """The location of a segment in a staged file."""

    file: str
    offset: int
    header_bytes: int
    size: int


class Attempt(NamedTuple):
    """What remains of a page range, with the worker failures that it has had."""

    page_range: PageRange
    failures: StepFailures


class StagedSegment(NamedTuple):
    """A worker's report that the pages before `next_index` are staged. The range is complete when that is `stop`."""

    location: SegmentLocation
    next_index: int
    stop: int
    page_count: int
    problems: list[Problem]
    seconds: float
    attachments: tuple[Attachment, ...] = ()
    is_deferred: bool = False


class PageRangeResult(NamedTuple):
    """The result of a page range. `result_hash` hashes its problems, so that an equal retry rewrites no shard.

    `deferred_pages` are pairs of a page index and an index into `segments`. The result of such a page `is_deferred`.
    """

    doc_id: str
    version: str
    fingerprint: str
    start: int
    stop: int
    page_count: int
    min_failure_count: int
    source_bytes: int
    segments: tuple[SegmentLocation, ...]
    codes: tuple[Code, ...]
    result_hash: str
    seconds: float
    worker: str
    deferred_pages: tuple[tuple[int, int], ...] = ()
    is_deferred: bool = False
    is_attachment: bool = False
    attachments: tuple[Attachment, ...] = ()

    @property
    def is_root(self) -> bool:
        """True for the first range of an input file."""
        return not (self.start or self.is_attachment or self.is_deferred)

    @property
    def staged_bytes(self) -> int:
        return sum(segment.size for segment in self.segments)


def compute_result_hash(results: Sequence[PageRangeResult]) -> str:
    return compute_hash(results[0].version, *(result.result_hash for result in results))


class TaskResult(NamedTuple):
    """The results of a task. It is written only after their rows are staged."""

    key: str
    results: tuple[PageRangeResult, ...]


def get_partition(key: str) -> str:
    """Return the partition of a task or task result. A partition never splits an input file."""
    return key.partition(".")[0]


class PreviousResult(NamedTuple):
    """The result of a committed document. `new_doc_id` differs from `doc_id` if its file has moved."""

    doc_id: str
    new_doc_id: str
    result_hash: str
    page_count: int
    has_same_options: bool


class CommittedSource(NamedTuple):
    """An input file that is extracted again. It occupies `size` bytes of `shard`, and is last in `document_tree`."""

    new_source: Source
    old_source: Source
    shard: str
    size: int
    document_tree: tuple[PreviousResult, ...]


class SourceUpdate(NamedTuple):
    """The rows of the input file `doc_id` in `shard` are retained, and become those of `source`."""

    shard: str
    doc_id: str
    source: Source


class ReprocessingSet(NamedTuple):
    """The committed input files that one partition extracts again."""

    key: str
    sources: tuple[CommittedSource, ...]


class WrittenShard(NamedTuple):
    """The files of a shard that awaits the commit. `added_row_counts` counts its new rows by table."""

    name: str
    tables: tuple[str, ...]
    size: int
    added_row_counts: tuple[tuple[str, int], ...] = ()


class CatalogueChanges(NamedTuple):
    """The changed shards of the DSpace site tables, and the format registry without its file counts."""

    new_shards: tuple[WrittenShard, ...]
    replaced_shards: tuple[str, ...]
    formats: tuple[dict[str, Any], ...]


class ExportSummary(NamedTuple):
    """The result of applying exports. The counts are of documents that were already removed, or lost their text."""

    catalogue: CatalogueChanges | None = None
    notes: tuple[str, ...] = ()
    removed_count: int = 0
    revoked_count: int = 0


class Plan(NamedTuple):
    """The planned work of a run. `missing_count` counts the retained documents whose file was deleted.

    `removed` are pairs of a shard and a `doc_id`. `retained_bytes` has the unaffected bytes of each shard.
    """

    source_count: int
    source_bytes: int
    selected_count: int
    unchanged_count: int
    pending_count: int
    pending_bytes: int
    resumed_pages: int
    removed: tuple[tuple[str, str], ...]
    missing_count: int
    exports: ExportSummary = ExportSummary()
    notes: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    retained_bytes: tuple[tuple[str, int], ...] = ()
    source_updates: tuple[SourceUpdate, ...] = ()
    moved_count: int = 0


class ShardTask(NamedTuple):
    """A shard to write: the rows of `copied_shards` except those of `dropped_ids`, then the new `documents`.

    An input file directly follows its attachments, in the same shard.
    """

    name: str
    copied_shards: tuple[str, ...]
    dropped_ids: tuple[str, ...]
    documents: tuple[tuple[PageRangeResult, ...], ...]
    source_updates: tuple[SourceUpdate, ...] = ()


DocumentTree = tuple[tuple[PageRangeResult, ...], ...]  # The attachments of an input file, then the file.


class PartitionSummary(NamedTuple):
    """The result of one partition. Its new documents are either in `shards` or in `unassigned_trees`.

    A reprocessed file is either `dropped` from its shard or counted in `retained_bytes`.
    `processes` are the Beam workers, as HOST/PID. `retention_reasons` are pairs of an address and a reason.
    """

    key: str
    file_count: int
    shards: tuple[str, ...]
    unassigned_trees: tuple[DocumentTree, ...]
    new_bytes: int
    dropped: tuple[tuple[str, str], ...]
    retained_bytes: tuple[tuple[str, int], ...]
    retention_reasons: tuple[tuple[str, str], ...]
    source_updates: tuple[SourceUpdate, ...]
    read_bytes: int
    seconds: float
    deferred_page_count: int
    pages_by_worker: dict[str, int]
    processes: frozenset[str]


class RunRecord(NamedTuple):
    """The statistics of a run. `kept` lists the files whose earlier rows were retained, for the `kept_reasons`.

    `new_share` is the fraction of `written_bytes` that is new rows; the rest was copied from replaced shards.
    """

    run_id: str
    found: int
    found_bytes: int
    chosen: int
    unchanged: int
    read: int
    read_bytes: int
    pages_read: int
    resumed_pages: int
    removed: int
    gone: int
    kept: Sequence[str]
    workers: int
    worker_seconds: float
    pages_by_worker: dict[str, int]
    new_share: float
    written_bytes: int = 0
    ocr_pages: int = 0
    lacked_language_data: bool = False
    closed: int = 0
    notes: Sequence[str] = ()
    kept_reasons: Sequence[str] = ()
    moved: int = 0


class CommitRequest(NamedTuple):
    """The input of the commit stage, which also requires a `WrittenShard` for each of `new_shards`."""

    new_shards: tuple[str, ...]
    replaced_shards: tuple[str, ...]
    record: RunRecord
    catalogue: CatalogueChanges | None = None


Record = (
    Task | TaskResult | ReprocessingSet | Plan | PartitionSummary | ShardTask | WrittenShard | CommitRequest | RunRecord
)
