"""Match new sources with committed documents whose file is missing, so that a move never duplicates rows."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from datetime import date

from schemas.access import Access, AccessDecision, is_stricter
from schemas.addresses import is_bucket_path
from schemas.codes import RunError, UsageError
from schemas.job import Job
from schemas.records import CatalogueChanges
from schemas.sources import MOVED, BitstreamRecord, ProcessingMode, Source
from transforms.execution.planning.content_hashes import ContentHashes
from transforms.execution.planning.pruning import DeletionDetector
from transforms.filesystems.files import remove_files
from transforms.sources.opening import read_fingerprint
from transforms.sources.walking import has_files, iter_ancestors, resolve_links
from transforms.store import unsharded_tables
from transforms.store.manifest import ManifestEntry
from transforms.store.output import Output
from transforms.store.parquet import read_rows


class MoveDetector:
    def __init__(self, job: Job, deletions: DeletionDetector, hashes: ContentHashes) -> None:
        self._job, self._deletions, self._hashes = job, deletions, hashes
        self._new_prefixes = dict(job.former_paths)
        self._is_empty = functools.cache(_is_empty)
        self.is_path_missing = functools.cache(self._is_path_missing)

    def _is_path_missing(self, path: str) -> bool:
        if self._map_path(path) != path or resolve_links(directory := os.path.dirname(path)) != directory:
            return True
        try:
            read_fingerprint(path)
        except (OSError, RunError, UsageError) as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    def _map_path(self, path: str) -> str:
        for prefix in (path, *iter_ancestors(path)) if self._new_prefixes else ():
            if prefix in self._new_prefixes:
                return self._new_prefixes[prefix] + path[len(prefix) :]
        return path

    def map_source(self, source: Source) -> Source:
        """Return the current location of a committed `source` whose parent directory or archive may have moved."""
        path = self._map_path(source.path)
        return source if path == source.path else source._replace(path=path, mount_point="")

    def inherit_access(self, sources: Iterable[Source], entries: Iterable[ManifestEntry]) -> Iterator[Source]:
        """Yield the `sources` that are moved files of more restricted `entries`, with the access of those entries."""
        by_size = defaultdict(list)
        for entry in entries:
            if entry.source.bitstream and not entry.source.problem:
                by_size[entry.source.size].append(entry)
        for source in sources:
            restricted = source
            for entry in by_size.get(source.size, ()):
                stricter = apply_former_access(restricted, entry.source.bitstream, self._job.today)
                is_other = entry.doc_id != source.doc_id and entry.source.location_id != source.location_id
                if is_other and stricter != restricted and self._may_have_moved(entry, source):
                    restricted = stricter
            if restricted != source:
                yield restricted

    def _may_have_moved(self, entry: ManifestEntry, source: Source) -> bool:
        old = entry.source
        if not self.is_path_missing(old.path):
            return False
        if expected := self._hashes.get_committed_hash(entry.shard, entry.doc_id):
            return self._hashes.hash_source(source, "sha256") in (expected, None)
        if old.bitstream and old.bitstream.md5:
            return self._hashes.hash_source(source, "md5") in (old.bitstream.md5, None)
        return source.fingerprint == old.fingerprint or _get_name(source) == _get_name(old)

    def match_entries(self, sources: Collection[Source], missing: Sequence[ManifestEntry]) -> dict[str, ManifestEntry]:
        """Map the `doc_id` of each moved source to its entry among the `missing` ones."""
        matches: dict[str, ManifestEntry] = {}
        if not sources or not missing:
            return matches
        sizes = {source.size for source in sources if not source.problem}
        deleted = [
            entry
            for entry in missing
            if entry.source.size in sizes
            and (self._deletions.is_deleted(entry.source) or self.is_path_missing(entry.source.path))
            and not self._deletions.is_unmounted(entry.source)
        ]
        sizes = {entry.source.size for entry in deleted}
        # In this order, each archive is read once from front to back.
        candidates = sorted((new for new in sources if new.size in sizes), key=lambda new: (new.path, new.position))

        def match_by(
            entries: Iterable[ManifestEntry],
            unmatched: Iterable[Source],
            get_source_key: Callable[[Source], Hashable],
            get_entry_key: Callable[[ManifestEntry], Hashable] | None = None,
        ) -> None:
            matched_ids, by_key = {entry.doc_id for entry in matches.values()}, defaultdict(list)
            for entry in entries:
                if entry.doc_id in matched_ids:
                    continue
                if key := get_entry_key(entry) if get_entry_key else get_source_key(entry.source):
                    by_key[key].append(entry)
            for source in unmatched if by_key else ():
                if source.doc_id not in matches and (equal := by_key.get(get_source_key(source))):
                    matches[source.doc_id] = entry = equal.pop()
                    self._record_prefix(entry.source.path, source.path)

        def get_old_hash(entry: ManifestEntry) -> str | None:
            return None if entry.source.is_record else self._hashes.get_committed_hash(entry.shard, entry.doc_id)

        def get_new_hash(source: Source) -> str | None:
            return self._hashes.hash_source(source, "sha256")

        def get_checksum(source: Source) -> Hashable:
            return (source.fingerprint, source.members) if source.is_record or is_bucket_path(source.path) else None

        match_by(deleted, candidates, get_checksum)
        match_by(
            filter(get_old_hash, deleted),
            candidates,
            lambda source: (get_new_hash(source), _get_name(source)),
            lambda entry: (get_old_hash(entry), _get_name(entry.source)),
        )
        match_by(deleted, candidates, get_new_hash, get_old_hash)
        # A withheld file has no hash.
        unhashed = [entry for entry in deleted if not get_old_hash(entry)]
        withheld = [source for source in candidates if source.is_withheld]
        for get_key in (lambda source: source.fingerprint, lambda source: (source.size, _get_name(source))):
            match_by(unhashed, candidates, get_key)
            match_by(deleted, withheld, get_key)
        # A file that changed while its directory moved is still the same document.
        mapped = [entry for entry in missing if self.map_source(entry.source) is not entry.source]
        match_by(mapped, sources, lambda new: new.location_id, lambda old: self.map_source(old.source).location_id)
        return matches

    def _record_prefix(self, old_path: str, new_path: str) -> None:
        """Record the new location of the outermost missing directory or file of `old_path`."""
        if self._map_path(old_path) != old_path:
            return
        prefixes = [(old_path, new_path)]
        while (name := os.path.basename(old_path)) and name == os.path.basename(new_path):
            old_path, new_path = os.path.dirname(old_path), os.path.dirname(new_path)
            prefixes.append((old_path, new_path))
        if pair := next((pair for pair in reversed(prefixes) if self._is_empty(pair[0])), None):
            self._new_prefixes[pair[0]] = pair[1]


def _get_name(source: Source) -> str:
    return source._replace(bitstream=None).filename


def _is_empty(path: str) -> bool:
    try:
        return not has_files(path)
    except UsageError:
        return False


def apply_former_access(source: Source, former: BitstreamRecord | None, today: date) -> Source:
    """Return `source` with the access of `former`, if that is stricter and no export states its access."""
    current, iso_today = source.bitstream, today.isoformat()
    if former is None or (current and current.access != Access.UNKNOWN) or "" < former.embargo_until <= iso_today:
        return source
    decision = AccessDecision(Access.RESTRICTED if "" < former.public_until <= iso_today else Access(former.access))
    default = AccessDecision(Access.UNKNOWN if current else Access.PUBLIC)
    if not (is_stricter(decision, default) or (former.public_until and not current)):
        return source
    bitstream = current or BitstreamRecord(source.doc_id, source.filename)
    return source._replace(
        bitstream=bitstream._replace(
            access=decision.access.value,
            embargo_until=former.embargo_until,
            public_until=former.public_until,
            decided_by=MOVED,
            mode=ProcessingMode.WITHHOLD if decision.is_restricted else bitstream.mode,
        )
    )


def can_reuse_rows(job: Job, source: Source, committed: Source) -> bool:
    """Return True if equal content gives equal rows for both sources. The suffix may decide the media type."""

    def get_settings(source: Source) -> tuple[object, ...]:
        bitstream = source.bitstream and (source.bitstream.mode, source.bitstream.md5)
        suffix = os.path.splitext(source.container.filename)[1].lower()
        return source.match_overrides(job.overrides), suffix, source.problem, bitstream

    return get_settings(source) == get_settings(committed)


def drop_moved_items(
    output: Output, catalogue: CatalogueChanges, item_ids: Collection[str], is_path_missing: Callable[[str], bool]
) -> CatalogueChanges:
    """Remove the items of each missing export that contained one of `item_ids`.

    An item without a handle is identified by the path of its export, so a move would duplicate it.
    """
    new_shards = [file for file in catalogue.new_shards if "items" in file.tables]
    files = [output.get_pending_path("items", file.name) for file in new_shards]
    files = files or [output.get_shard_path("items", shard) for shard in output.list_shards("items")]
    rows = [row for file in files for row in read_rows(file)]
    exports = {row["source"] for row in rows if row["item_id"] in item_ids and not row["handle"]}
    if not (exports := {address for address in exports if is_path_missing(address.partition("!/")[0])}):
        return catalogue
    remove_files(output.pending, [file.name for file in files] if new_shards else [])
    retained_rows = (row for row in rows if row["handle"] or row["source"] not in exports)
    added, replaced = unsharded_tables.replace_table(output, "items", retained_rows)
    earlier = output.list_shards("items")
    return catalogue._replace(
        new_shards=(*(file for file in catalogue.new_shards if file not in new_shards), *added),
        replaced_shards=(*(name for name in catalogue.replaced_shards if name not in earlier), *replaced),
    )
