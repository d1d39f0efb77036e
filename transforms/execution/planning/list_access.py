"""Apply the access columns of input lists. The manifest stores each file's rows, so they also apply in later runs."""

import functools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta

from schemas.access import Access, AccessDecision, is_stricter, select_strictest
from schemas.job import Job
from schemas.records import CatalogueChanges, ExportSummary
from schemas.sources import LISTED, ORIGINAL, SHEET, BitstreamRecord, Source, SourceBatch
from transforms.dspace.bitstream_sources import apply_decision, get_decision
from transforms.dspace.sheet_files import get_stem
from transforms.execution.planning.content_hashes import get_file_identity
from transforms.execution.planning.revocation import commit_revocations
from transforms.sources.access_labels import evaluate_access, is_access_heading, may_restrict_access
from transforms.sources.dates import find_dates
from transforms.sources.walking import has_files
from transforms.store.manifest import ManifestEntry, read_manifest
from transforms.store.output import Output
from transforms.store.policy import matches_field

_Fields = tuple[tuple[str, str], ...]
AccessRow = tuple[str, _Fields]  # The path of a list, and the cells of one of its rows.


def apply_list_access(
    job: Job, batches: Iterable[SourceBatch], sources: Mapping[str, Source], exports: ExportSummary
) -> tuple[dict[str, Source], ExportSummary]:
    """Return `sources` with the access that lists give them. Revocations are committed before this returns."""
    entries = list(read_manifest(Output(job.output)))
    rules = _ListRules(job, (source for batch in batches for source in batch.sources), entries)
    sources = {doc_id: rules.apply_access(source) for doc_id, source in sources.items()}
    revocations, unrestricted_count = [], 0
    for entry in entries:
        old, new = entry.source, sources.get(entry.doc_id) or rules.apply_access(entry.source)
        old_decision, decision = _get_decision(old), _get_decision(new)
        has_tightened = decision.access != old_decision.access and is_stricter(decision, old_decision)
        if new.access_rows and not old.is_withheld and (new.is_withheld or has_tightened):
            revocations.append((entry, new))
        elif old.access_rows and entry.doc_id in sources:
            unrestricted_count += old_decision.is_restricted and not decision.is_restricted
    if revocations:
        # The pending catalogue of this run's exports would not survive a separate commit.
        catalogue = commit_revocations(job, revocations, lambda: exports.catalogue or CatalogueChanges((), (), ()))
        revoked_count = exports.revoked_count + sum(new.is_withheld for old, new in revocations if old.page_count)
        exports = exports._replace(catalogue=exports.catalogue and catalogue, revoked_count=revoked_count)
    if unrestricted_count:
        note = f"Files of an input list whose restriction this run lifted: {unrestricted_count:,}."
        exports = exports._replace(notes=(*exports.notes, note))
    return sources, exports


class _ListRules:
    def __init__(self, job: Job, listed: Iterable[Source], entries: Sequence[ManifestEntry]) -> None:
        self._job = job
        self._evaluate = functools.lru_cache(4096)(self._evaluate_fields)
        self._list_exists = functools.cache(has_files)
        # Keyed by the path of the outermost file, so that the members of an archive share its rows.
        self._new_fields: defaultdict[str, set[_Fields]] = defaultdict(set)
        self._old_rows: defaultdict[str, set[AccessRow]] = defaultdict(set)
        self._paths_by_fingerprint: defaultdict[str, set[str]] = defaultdict(set)
        self._unmatched_paths: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        stored = [entry.source for entry in entries]
        self._stored_paths = {source.path for source in stored if source.fingerprint or source.is_withheld}
        for source in listed:
            if source.list_path and (fields := self._select_fields(source.metadata)):
                self._new_fields[source.path].add(fields)
                self._paths_by_fingerprint[source.file_fingerprint].add(source.path)
                if not source.file_fingerprint and self._evaluate(fields).is_restricted:
                    self._unmatched_paths[_get_stem_key(source.path)].add(source.path)
        for source in stored:
            # The first release stored a list's access columns only as metadata.
            rows = [(path, tuple(map(tuple, fields))) for path, fields in json.loads(source.access_rows or "[]")]
            if rows := rows or list(self._build_rows(source.list_path, [self._select_fields(source.metadata)])):
                self._old_rows[source.path].update(rows)
                self._paths_by_fingerprint[source.file_fingerprint].add(source.path)
        self._group_by_inode = functools.cache(self._group_paths_by_inode)

    def apply_access(self, source: Source) -> Source:
        hidden = self._job.extraction.hide_fields
        metadata = tuple(pair for pair in source.metadata if pair[1] and not matches_field(pair[0], hidden))
        rows = sorted(set(self._find_rows(self._find_aliases(source))))
        bitstream = source.bitstream if source.bitstream and source.bitstream.decided_by != LISTED else None
        if rows:
            decision = select_strictest(self._evaluate(fields) for _, fields in rows)
            # A row that names no file must get its error, which a withheld source would not.
            is_missing = not source.file_fingerprint and source.path not in self._stored_paths
            # An explicit label replaces the unknown access that a nearby sheet gives a plain file.
            if not bitstream or (bitstream.decided_by, bitstream.item_id, bitstream.access) == (SHEET, "", "unknown"):
                record = BitstreamRecord(source.location_id, source._replace(bitstream=None).filename, bundle=ORIGINAL)
                bitstream = apply_decision(record, decision, LISTED, self._job.include_closed or is_missing)
            elif is_stricter(decision, get_decision(bitstream)):
                record = bitstream._replace(bundle=bitstream.bundle or ORIGINAL)
                decided_by = bitstream.decided_by if bitstream.item_id else LISTED
                bitstream = apply_decision(record, decision, decided_by, self._job.include_closed)
        return source._replace(metadata=metadata, access_rows=json.dumps(rows) if rows else "", bitstream=bitstream)

    def _find_rows(self, paths: set[str]) -> Iterator[AccessRow]:
        """An earlier row is replaced only by the same list, or by another once that list no longer exists."""
        new_fields = [fields for path in paths for fields in self._new_fields.get(path, ())]
        yield from self._build_rows(self._job.input_list or "", new_fields)
        headings = {heading for fields in new_fields for heading, _ in fields}
        for list_path, fields in (row for path in paths for row in self._old_rows.get(path, ())):
            is_restated = any(map(is_access_heading, headings)) or headings >= {heading for heading, _ in fields}
            if not is_restated or (list_path != self._job.input_list and self._list_exists(list_path)):
                yield list_path, fields

    def _find_aliases(self, source: Source) -> set[str]:
        """Return the path of `source`, listed links to the same file, and restricted paths that misspell its name."""
        paths = {source.path}
        if source.file_fingerprint and not self._paths_by_fingerprint.get(source.file_fingerprint, paths) <= paths:
            paths.update(self._group_by_inode(source.file_fingerprint).get(get_file_identity(source.path), ()))
        if self._unmatched_paths and source.path not in self._new_fields:
            paths.update(self._unmatched_paths.get(_get_stem_key(source.path), ()))
        return paths

    def _group_paths_by_inode(self, file_fingerprint: str) -> dict[object, list[str]]:
        paths = defaultdict(list)
        for path in self._paths_by_fingerprint[file_fingerprint]:
            paths[get_file_identity(path)].append(path)
        return paths

    def _select_fields(self, metadata: _Fields) -> _Fields:
        return tuple(pair for pair in metadata if may_restrict_access(pair[0]) or self._is_embargo_field(pair[0]))

    def _is_embargo_field(self, heading: str) -> bool:
        return matches_field(heading, self._job.extraction.embargo_fields)

    def _build_rows(self, list_path: str, rows: Iterable[_Fields]) -> Iterator[AccessRow]:
        """Omit the rows that state no access, and the unrelated columns of an unrestricted row."""
        for fields in filter(None, rows if list_path else ()):
            is_restricted = self._evaluate(fields).is_restricted
            if relevant := tuple(pair for pair in fields if pair[1] and (is_restricted or is_access_heading(pair[0]))):
                yield list_path, relevant

    def _evaluate_fields(self, fields: _Fields) -> AccessDecision:
        evaluate = functools.partial(evaluate_access, fields, is_embargo_field=self._is_embargo_field)
        if decision := evaluate(self._job.today):
            return decision
        # A row that is public today and restricted on one of its later dates states a lease.
        days = (day for heading, value in fields if is_access_heading(heading) for day in find_dates(value))
        end = min((day for day in days if self._job.today < day < date.max and evaluate(day)), default=None)
        return AccessDecision(Access.PUBLIC, public_until=end and end - timedelta(days=1))


def _get_decision(source: Source) -> AccessDecision:
    return get_decision(source.bitstream) if source.bitstream else AccessDecision(Access.PUBLIC)


def _get_stem_key(path: str) -> tuple[str, str]:
    directory, filename = os.path.split(path)
    return directory, get_stem(filename)
