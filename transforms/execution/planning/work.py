"""Decide which files a run extracts."""

import functools
import heapq
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from schemas.addresses import is_bucket_path
from schemas.codes import TRANSIENT_CODES, Code
from schemas.job import Job
from schemas.records import (
    CommittedSource,
    ExportSummary,
    Plan,
    PreviousResult,
    ReprocessingSet,
    SourceUpdate,
    Task,
    TaskResult,
)
from schemas.sources import LISTED, MOVED, SHEET, Source, SourceBatch
from schemas.tables import MANIFEST_TABLE
from transforms.execution.planning.content_hashes import ContentHashes
from transforms.execution.planning.moves import MoveDetector, apply_former_access, can_reuse_rows, drop_moved_items
from transforms.execution.planning.partitions import Partitions
from transforms.execution.planning.pruning import DeletionDetector
from transforms.execution.planning.resuming import resume_staged_work
from transforms.execution.planning.unused_options import describe_unused_options
from transforms.sources.export_detection import is_export_type
from transforms.sources.sibling_records import find_sibling_records
from transforms.store import staging
from transforms.store.manifest import INCOMPLETE, ManifestEntry, read_managed_sources, read_manifest
from transforms.store.output import Output
from transforms.versioning import compute_version

_COARSE_MTIME_SECONDS = 2  # FAT rounds modified times to this; other coarse file systems round to 1.


def plan_work(job: Job, batches: Iterable[SourceBatch]) -> Iterator[Plan | ReprocessingSet | TaskResult | Task]:
    output = Output(job.output)
    batches = list(batches)
    sources, readable_inputs = _deduplicate_sources(batches)
    sources, exports, earlier_entries = _resolve_access(job, batches, sources, readable_inputs)
    with ContentHashes(output) as hashes:
        changes = _ChangeSet(job, sources, readable_inputs, hashes)
        changes.compare_manifest(read_manifest(output), earlier_entries)
    if exports.catalogue and changes.moved_item_ids:
        catalogue = drop_moved_items(output, exports.catalogue, changes.moved_item_ids, changes.moves.is_path_missing)
        exports = exports._replace(catalogue=catalogue)
    pending = changes.pending
    _wait_for_distinct_mtimes(pending.values())
    resumed = resume_staged_work(job, sources, pending, changes.finished_ids, functools.partial(_should_retry, job))
    partitions = Partitions(job, pending, resumed)
    completed = partitions.completed.values()
    plan = Plan(
        source_count=len(sources),
        source_bytes=sum(source.size for source in sources.values()),
        selected_count=changes.unchanged_count + len(pending),
        unchanged_count=changes.unchanged_count,
        pending_count=len(pending) - sum(old.is_root for old in completed),
        pending_bytes=sum(source.size for source in pending.values())
        - sum(old.source_bytes for old in completed if not old.is_attachment),
        resumed_pages=sum(old.stop - old.start for old in completed),
        removed=tuple(changes.removed),
        missing_count=changes.deletions.missing_count,
        exports=exports,
        notes=tuple(describe_unused_options(job, sources.values())),
        source_updates=tuple(changes.source_updates),
        moved_count=changes.moved_count,
    )
    staging.write_plan(output, job.run_id, plan)
    yield plan._replace(partitions=tuple(partitions.ids), retained_bytes=tuple(changes.retained_bytes.items()))
    yield from partitions.build_records(changes.committed)


class _ChangeSet:
    """The differences between the run's sources and the manifest. `finished_ids` need no staged rows."""

    def __init__(self, job: Job, sources: dict[str, Source], readable_inputs: set[str], hashes: ContentHashes) -> None:
        self._job, self._sources, self._hashes = job, sources, hashes
        self.deletions = DeletionDetector(job, sources.values(), readable_inputs)
        self.moves = MoveDetector(job, self.deletions, hashes)
        self._list_paths: set[str] = set()
        self.pending = dict(heapq.nsmallest(job.sample, sources.items())) if job.sample else dict(sources)
        self.committed: dict[str, CommittedSource] = {}
        self.removed: list[tuple[str, str]] = []
        self.source_updates: list[SourceUpdate] = []
        self.retained_bytes: Counter[str] = Counter()
        self.finished_ids: set[str] = set()
        self.moved_item_ids: set[str] = set()
        self.unchanged_count = self.moved_count = 0

    def compare_manifest(self, entries: Iterable[ManifestEntry], earlier_entries: Sequence[ManifestEntry]) -> None:
        """`earlier_entries` are those of DSpace files from before this run's exports changed them."""
        job, missing, changed = self._job, [], {}
        unreadable = []
        for entry in entries:
            if (source := self._sources.get(entry.doc_id)) is None:
                missing.append(entry)
                continue
            if source.problem:
                unreadable.append(entry)
            if source.list_path:
                self._list_paths.add(entry.source.list_path)
            if entry.source.bitstream and entry.source.bitstream.decided_by == MOVED:
                self._update_source(source := apply_former_access(source, entry.source.bitstream, job.today))
            if entry.doc_id not in self.pending:
                self.retained_bytes[entry.shard] += entry.tree_bytes
            elif _is_current(job, entry, source):
                self._retain_rows(entry, source)
            else:
                changed[entry.doc_id] = entry
        for source in list(self.moves.inherit_access(self.pending.values(), [*earlier_entries, *missing, *unreadable])):
            self._update_source(source)
        # An unreadable file is not the target of a move.
        targets = [source for doc_id, source in self.pending.items() if doc_id not in changed or not source.problem]
        moved = self.moves.match_entries(targets, missing)
        for doc_id in moved.keys() & changed.keys():  # Another file has been moved over it.
            self.removed.append((changed[doc_id].shard, doc_id))
        committed = changed | moved
        for doc_id in sorted(committed, key=lambda key: (self.pending[key].path, self.pending[key].position)):
            self._plan_replacement(committed[doc_id], self.pending[doc_id])
        former_lists = set(filter(self.moves.is_path_missing, self._list_paths - {"", job.input_list}))
        moved_ids = {entry.doc_id for entry in moved.values()}
        for entry in missing:
            if entry.doc_id not in moved_ids:
                self._plan_missing(entry, former_lists)

    def _update_source(self, source: Source) -> None:
        self._sources[source.doc_id] = source
        if source.doc_id in self.pending:
            self.pending[source.doc_id] = source

    def _retain_rows(self, entry: ManifestEntry, source: Source) -> None:
        del self.pending[doc_id := source.doc_id]
        self.finished_ids.add(doc_id)
        self.retained_bytes[entry.shard] += entry.tree_bytes
        self.unchanged_count += 1

    def _plan_replacement(self, entry: ManifestEntry, source: Source) -> None:
        job, old = self._job, entry.source
        if has_moved := source.location_id != old.location_id:
            self.moved_count += 1
            if old.bitstream and source.bitstream and source.bitstream.item_id not in ("", old.bitstream.item_id):
                self.moved_item_ids.add(old.bitstream.item_id)
            self._list_paths.add(old.list_path if source.list_path else "")
            is_reusable = _is_current(job, entry, old) and can_reuse_rows(job, source, old)
            if is_reusable and self._hashes.has_same_content(source, old, entry.shard):
                self.source_updates.append(SourceUpdate(entry.shard, entry.doc_id, source))
                self._retain_rows(entry, source)
                return
        tree = (
            PreviousResult(
                doc_id=member.doc_id,
                new_doc_id=source._replace(attachment_chain=member.source.attachment_chain).doc_id,
                result_hash="" if has_moved or job.force else member.result_hash,
                page_count=member.page_count,
                has_same_options=member.version == compute_version(job, old, member.scopes),
            )
            for member in entry.document_tree
        )
        self.committed[source.doc_id] = CommittedSource(source, old, entry.shard, entry.tree_bytes, tuple(tree))

    def _plan_missing(self, entry: ManifestEntry, former_lists: set[str]) -> None:
        source = self.moves.map_source(entry.source)
        if source.list_path in former_lists:
            source = source._replace(list_path=self._job.input_list or "")
        if self.deletions.should_remove(source):
            self.removed.append((entry.shard, entry.doc_id))
            self.finished_ids.add(entry.doc_id)
        elif self._can_restore(entry):
            self.pending[entry.doc_id] = entry.source
            self._plan_replacement(entry, entry.source)
        else:
            self.retained_bytes[entry.shard] += entry.tree_bytes

    def _can_restore(self, entry: ManifestEntry) -> bool:
        """Return True to extract an incomplete document that no input names. A DSpace file needs its export."""
        source = entry.source
        if entry.version != INCOMPLETE or source.bitstream or source.doc_id != entry.doc_id or self._job.sample:
            return False
        return not (entry.page_count and self.moves.is_path_missing(source.path))


def _wait_for_distinct_mtimes(sources: Iterable[Source]) -> None:
    """If modified times are whole seconds, a second edit within that time would not change the fingerprint."""
    now = time.time()
    fingerprints = (source.file_fingerprint for source in sources if not is_bucket_path(source.path))
    ages = (now - int(value.rpartition(":")[2]) / 1e9 for value in fingerprints if value.endswith("0" * 9))
    time.sleep(max((_COARSE_MTIME_SECONDS - age for age in ages if 0 <= age < _COARSE_MTIME_SECONDS), default=0))


def _deduplicate_sources(batches: Iterable[SourceBatch]) -> tuple[dict[str, Source], set[str]]:
    """Return the distinct sources by `doc_id`, and the inputs that contain a readable file."""
    sources: dict[str, Source] = {}
    readable_inputs = set()
    for batch in sorted(batches, key=lambda batch: (batch.input_path, [first[:2] for first in batch.sources[:1]])):
        for source in batch.sources:
            doc_id = source.doc_id
            if not source.problem:
                readable_inputs.add(batch.input_path)
            if other := sources.get(doc_id):
                metadata = tuple(dict.fromkeys(other.metadata + source.metadata))
                source = (source if other.problem else other)._replace(metadata=metadata)
            sources[doc_id] = source
    return sources, readable_inputs


def _resolve_access(
    job: Job, batches: Sequence[SourceBatch], sources: dict[str, Source], readable_inputs: set[str]
) -> tuple[dict[str, Source], ExportSummary, list[ManifestEntry]]:
    """Apply DSpace exports and input lists to `sources`. Also return the non-public entries from before the exports.

    A restriction outlives the sheet or list that stated it, so the rules also run if the manifest has one.
    They are imported lazily, since a run on plain files needs none of them.
    """
    output, exports, entries = Output(job.output), ExportSummary(), []
    origins = _read_access_origins(output)
    sibling_records = list(find_sibling_records(list(sources.values()), job.inputs))
    has_exports = sibling_records or any(is_export_type(source.export_type) for source in sources.values())
    if has_exports or job.databases or job.assetstores or SHEET in origins or output.list_shards("items"):
        from transforms.execution.planning.exports import apply_exports

        entries = [
            entry for entry in read_manifest(output) if (old := entry.source.bitstream) and old.access != "public"
        ]
        sources, exports = apply_exports(job, sources, sibling_records, readable_inputs)
    if job.input_list or LISTED in origins:
        from transforms.execution.planning.list_access import apply_list_access

        sources, exports = apply_list_access(job, batches, sources, exports)
    return sources, exports, entries


def _read_access_origins(output: Output) -> set[str]:
    """Return the `decided_by` values of the committed sources, and `LISTED` if an input list named any of them."""
    origins = set()
    for shard in output.list_shards(MANIFEST_TABLE):
        for _, source in read_managed_sources(output, shard):
            if source.list_path or source.access_rows:
                origins.add(LISTED)
            if source.bitstream:
                origins.add(source.bitstream.decided_by)
    return origins


def _should_retry(job: Job, source: Source, codes: Sequence[Code]) -> bool:
    needs_password = Code.ENCRYPTED in codes or Code.FORBIDDEN in codes
    return not TRANSIENT_CODES.isdisjoint(codes) or (
        needs_password and job.apply_overrides(source).extraction.password_file is not None
    )


def _is_current(job: Job, entry: ManifestEntry, source: Source) -> bool:
    return not job.force and all(
        member.version == compute_version(job, source, member.scopes) and not _should_retry(job, source, member.codes)
        for member in entry.document_tree
    )
