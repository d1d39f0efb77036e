"""Listing of the sources in an archive, within limits. Member names are never used as paths to write to."""

import contextlib
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

from schemas import limits
from schemas.addresses import is_bucket_path
from schemas.codes import Code, InputError, Problem, Stage, to_input_error
from schemas.sources import Source
from transforms.sources.archives import Archive, ArchiveEntry
from transforms.sources.export_detection import ExportType, detect_export_type
from transforms.sources.media import detect_archive_type
from transforms.sources.opening import fetch_archive, open_for_listing
from transforms.sources.record_files import list_records, may_contain_records

_SNIFF_BYTES = 8 * tarfile.BLOCKSIZE

_SourcePredicate = Callable[[Source], bool]


class _LimitExceededError(InputError):
    def __init__(self, detail: str) -> None:
        super().__init__(Code.LIMIT, detail)


@dataclass
class _ExpansionBudget:
    """The remaining limits, shared by an archive and all archives nested in it."""

    remaining_bytes: int
    remaining_members: int
    should_read_records: _SourcePredicate

    def add_member(self, size: int) -> None:
        self.remaining_bytes -= size
        self.remaining_members -= 1
        if self.remaining_bytes < 0:
            limit = f"{limits.ARCHIVE_EXPANSION} times its size and over {limits.ARCHIVE_FREE_BYTES >> 30} GiB"
            raise _LimitExceededError(f"The archive expands to over {limit}.")
        if self.remaining_members < 0:
            raise _LimitExceededError(f"The archive holds over {limits.ARCHIVE_MEMBERS:,} files or records.")


def expand_source(source: Source, should_read_records: _SourcePredicate = lambda _: False) -> list[Source]:
    """Return the members of `source` if it is an archive, its records if requested, or otherwise `source` itself."""
    try:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open_for_listing(source))
            head = file.read(_SNIFF_BYTES)
            source = source._replace(export_type=detect_export_type(source.path, head))
            has_records = may_contain_records(source) and should_read_records(source)
            if not has_records and not _should_expand(source, head):
                return [source]
            if is_bucket_path(source.path):  # The download is cached for extraction.
                file = stack.enter_context(fetch_archive(source))
            max_bytes = max(limits.ARCHIVE_FREE_BYTES, source.size * limits.ARCHIVE_EXPANSION)
            budget = _ExpansionBudget(max_bytes, limits.ARCHIVE_MEMBERS, should_read_records)
            sources = list((_list_records if has_records else _list_members)(source, file, budget))
            return [
                member._replace(sibling_count=len(sources), position=position)
                for position, member in enumerate(sources)
            ]
    except Exception as error:
        return [source._replace(problem=to_input_error(error).to_problem(Stage.FIND))]


def _should_expand(source: Source, head: bytes) -> bool:
    """Return whether `source` is an archive to expand. A zip in an assetstore is a single bitstream of an item."""
    return source.export_type != ExportType.ASSET and detect_archive_type(head) is not None


def _list_records(container: Source, file: IO[bytes], budget: _ExpansionBudget) -> Iterator[Source]:
    for source in list_records(container, file):
        budget.add_member(source.size)
        yield source


def _list_members(container: Source, file: IO[bytes], budget: _ExpansionBudget) -> Iterator[Source]:
    has_entries = False
    try:
        with contextlib.closing(Archive(file)) as archive:
            for entry in () if archive.is_package else archive.iter_entries():
                has_entries = True
                budget.add_member(entry.size)
                yield from _expand_member(container, archive, entry, budget)
    except _LimitExceededError:
        raise
    except InputError as error:
        file.seek(0)
        is_plain_bzip2 = not has_entries and file.read(3) == b"BZh"
        yield container if is_plain_bzip2 else container._replace(problem=error.to_problem(Stage.FIND))
        return
    if not has_entries:
        yield container


def _expand_member(
    container: Source, archive: Archive, entry: ArchiveEntry, budget: _ExpansionBudget
) -> Iterator[Source]:
    fingerprint = f"{entry.size}:{entry.checksum or container.fingerprint}"
    source = container._replace(
        members=(*container.members, entry.member), size=entry.size, fingerprint=fingerprint, export_type=""
    )
    path = "/".join([source.path, *(member.name for member in source.members)])
    if entry.is_link:
        yield source._replace(problem=Problem(Stage.FIND, Code.OUTSIDE_INPUT, "Links in archives are not followed."))
        return
    try:
        head = archive.read_head(entry.member, _SNIFF_BYTES)
        source = source._replace(export_type=detect_export_type(path, head))
        if may_contain_records(source) and budget.should_read_records(source):
            with archive.extract_member(entry.member) as inner:
                yield from _list_records(source, inner, budget)
        elif not _should_expand(source, head):
            yield source
        elif len(source.members) >= limits.ARCHIVE_DEPTH:
            raise InputError(Code.LIMIT, f"Archives are nested over {limits.ARCHIVE_DEPTH} levels deep.")
        else:
            with archive.extract_member(entry.member) as inner:
                yield from _list_members(source, inner, budget)
    except _LimitExceededError:
        raise
    except InputError as error:
        yield source._replace(problem=error.to_problem(Stage.FIND), export_type=detect_export_type(path, b""))
