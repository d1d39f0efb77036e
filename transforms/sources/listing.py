"""Expansion of inputs into sources. Only files that have changed are opened."""

import glob
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from schemas.addresses import is_bucket_path, redact_password
from schemas.codes import Code, Problem, Stage
from schemas.job import Job
from schemas.sources import LISTED, Source, SourceBatch
from transforms.filesystems.files import make_path, map_io
from transforms.sources.input_list import ListEntry, read_list, resolve_listed_path
from transforms.sources.members import expand_source
from transforms.sources.record_files import may_contain_records
from transforms.sources.walking import iter_ancestors, walk_input
from transforms.store.manifest import read_manifest
from transforms.store.output import Output
from transforms.versioning import compute_version

_SOURCES_PER_BATCH = 1000
_FILES_PER_BATCH = 256
_BYTES_PER_BATCH = 1 << 30  # Listing an archive may read all of it.

_SourcesByPath = Mapping[str, Sequence[Source]]


class UninspectedBatch(NamedTuple):
    """Files or input list entries to inspect. `committed` has the manifest's sources for their paths."""

    input_path: str
    entries: tuple[Source | ListEntry, ...]
    committed: _SourcesByPath


def find_sources(job: Job, input_paths: Sequence[str]) -> Iterator[SourceBatch]:
    """Yield the sources under `input_paths`, each of which is one of the job's inputs or its input list."""
    for batch in list_files(job, input_paths):
        yield from [batch] if isinstance(batch, SourceBatch) else inspect_files(job, batch)


def list_files(job: Job, input_paths: Sequence[str]) -> Iterator[SourceBatch | UninspectedBatch]:
    """The first stage of `find_sources`. Reads and requests per file are deferred to `inspect_files`."""
    committed = defaultdict(list)
    for entry in () if job.force else read_manifest(Output(job.output)):
        # Exports are always re-read, since access depends on the date. An outdated entry may have been listed
        # by a release that recognised fewer containers.
        source, bitstream = entry.source, entry.source.bitstream
        is_plain_file = not bitstream or bitstream.decided_by == LISTED
        if is_plain_file and entry.version == compute_version(job, source, entry.scopes):
            committed[source.path].append(source._replace(bitstream=None) if bitstream else source)
    for input_path in input_paths:
        is_list = input_path == job.input_list
        all_entries = _read_list_entries(job, input_path, committed) if is_list else walk_input(input_path)
        for entries in _batch_entries(all_entries):
            previous = {entry.path: committed[entry.path] for entry in entries if entry.path in committed}
            batch = UninspectedBatch(input_path, entries, previous)
            is_unchanged = all(isinstance(entry, Source) and _find_unchanged(entry, committed) for entry in entries)
            yield from inspect_files(job, batch) if is_unchanged else [batch]


def inspect_files(job: Job, batch: UninspectedBatch) -> Iterator[SourceBatch]:
    def resolve_entry(entry: Source | ListEntry) -> list[Source]:
        return [entry] if isinstance(entry, Source) else _expand_list_entry(batch.input_path, entry)

    files = _flat_map(resolve_entry, batch.entries, lambda entry: entry.path if isinstance(entry, ListEntry) else "")
    sources = _expand_files(job, files, batch.committed)
    for source_batch in itertools.batched(sources, _SOURCES_PER_BATCH, strict=False):
        yield SourceBatch(batch.input_path, source_batch)


def _batch_entries(entries: Iterable[Source | ListEntry]) -> Iterator[tuple[Source | ListEntry, ...]]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        size += entry.size if isinstance(entry, Source) else 0
        if len(batch) >= _FILES_PER_BATCH or size >= _BYTES_PER_BATCH:
            yield tuple(batch)
            batch, size = [], 0
    if batch:
        yield tuple(batch)


def _find_unchanged(file: Source, committed: _SourcesByPath) -> list[Source]:
    return [source for source in committed.get(file.path, ()) if source.file_fingerprint == file.file_fingerprint]


def _expand_files(job: Job, files: Iterator[Source], committed: _SourcesByPath) -> Iterator[Source]:
    def should_read_records(source: Source) -> bool:
        return bool(job.apply_overrides(source).extraction.html_field)

    def expand_file(file: Source) -> list[Source]:
        if file.problem:
            return [file]
        if not (previous := _find_unchanged(file, committed)) or not _is_complete(previous, should_read_records):
            return expand_source(file, should_read_records)
        return [source._replace(list_path=file.list_path, metadata=file.metadata) for source in previous]

    return _flat_map(expand_file, files, lambda file: file.path)


def _flat_map[Item](
    function: Callable[[Item], list[Source]], items: Iterable[Item], get_path: Callable[[Item], str]
) -> Iterator[Source]:
    """Apply `function` to `items` and chain the results in order. Items in a bucket are processed concurrently."""
    for batch in itertools.batched(items, _FILES_PER_BATCH, strict=False):
        bucket_path = next(map(make_path, filter(is_bucket_path, map(get_path, batch))), None)
        for sources in map_io(bucket_path, function, batch) if bucket_path else map(function, batch):
            yield from sources


def _is_complete(previous: Sequence[Source], should_read_records: Callable[[Source], bool]) -> bool:
    """Return whether `previous`, the manifest's sources for an unchanged file, equals what listing it would yield."""
    candidates = (source for source in previous if source.is_record or may_contain_records(source))
    if any(source.is_record != should_read_records(source) for source in candidates):
        return False
    return all(len(previous) == source.sibling_count and not source.problem for source in previous)


def _read_list_entries(job: Job, list_path: str, committed: _SourcesByPath) -> Iterator[Source | ListEntry]:
    """Yield the files of the list. An entry that appears to be a single object is resolved but not yet looked up."""
    parents = set(map(os.path.dirname, committed))
    directories = parents.union(*map(iter_ancestors, parents))
    for entry in read_list(list_path):
        if (path := resolve_listed_path(entry.path, job.list_directory)) is None:
            problem = Problem(Stage.FIND, Code.UNREADABLE, "Only local paths, s3:// and gs:// can be read.")
            yield Source(redact_password(entry.path), problem=problem, list_path=list_path, metadata=entry.metadata)
        elif is_bucket_path(path) and path not in directories and not glob.has_magic(path):
            yield entry._replace(path=path)
        else:
            yield from _expand_list_entry(list_path, entry._replace(path=path))


def _expand_list_entry(list_path: str, entry: ListEntry) -> list[Source]:
    missing = Source(entry.path, problem=Problem(Stage.FIND, Code.UNREADABLE, "It names no file."))
    files = list(walk_input(entry.path)) or [missing]
    return [file._replace(list_path=list_path, metadata=entry.metadata) for file in files]
