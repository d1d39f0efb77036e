"""Discovery of the DSpace records and sheets next to the input files, which may restrict access to those files."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator, Sequence

from schemas.addresses import is_bucket_path
from schemas.sources import Source
from transforms.filesystems.files import make_path, map_io
from transforms.sources.export_detection import (
    MARKERS,
    METADATA_DIRECTORY,
    ExportType,
    has_sheet_extension,
    has_sheet_keywords,
)
from transforms.sources.opening import open_for_listing
from transforms.sources.walking import iter_ancestors, stat_file

_MAX_ANCESTOR_COUNT = 3
_MAX_BUCKET_ENTRIES = 10_000  # A flat bucket may have millions of objects beside a single input.


def find_sibling_records(sources: Sequence[Source], inputs: Collection[str]) -> Iterator[Source]:
    """Yield the records that are not in `sources`, or that are in it without an export type."""
    yield from _find_packages(sources, inputs)
    yield from _find_sheets(sources, inputs)


def _find_sheets(sources: Sequence[Source], inputs: Collection[str]) -> Iterator[Source]:
    """Searches the directories of the inputs, their parents, and their metadata subdirectories."""
    for source in sources:  # Unreadable files and entries of an earlier release's manifest have no export type.
        if not source.export_type and has_sheet_extension(source.filename) and source.fingerprint:
            yield source._replace(export_type=ExportType.SHEET)
    input_paths, directories = set(inputs), set()
    documents = (source for source in sources if source.fingerprint and source.export_type in ("", ExportType.SHEET))
    for directory in {os.path.dirname(source.path) for source in documents}:
        if root := next((path for path in (directory, *iter_ancestors(directory)) if path in input_paths), None):
            directories.add(os.path.dirname(root))
        else:
            directories.update((directory, *itertools.islice(iter_ancestors(directory), 2)))
    directories = {
        path for path in directories if os.path.isabs(path) or (is_bucket_path(path) and path.count("/") > 1)
    }
    listed_paths = {path for source in sources for path in (source.path, source.list_path)}

    def find_in_directory(directory: str) -> list[Source]:
        paths = _list_directory(directory)
        for path in paths[:]:
            if METADATA_DIRECTORY.fullmatch(os.path.basename(path)) and "." not in os.path.basename(path):
                paths += _list_directory(path)
        files = (
            stat_file(path, within=os.sep) for path in paths if has_sheet_extension(path) and path not in listed_paths
        )
        return [
            file._replace(export_type=ExportType.NEARBY_SHEET)
            for file in files
            if file.fingerprint and _may_be_sheet(file)
        ]

    ordered = sorted(directories)
    bucket_path = next((make_path(path) for path in ordered if is_bucket_path(path)), None)
    results = map_io(bucket_path, find_in_directory, ordered) if bucket_path else map(find_in_directory, ordered)
    yield from dict.fromkeys(itertools.chain.from_iterable(results))


def _list_directory(directory: str) -> list[str]:
    """Return the paths of the entries in `directory`, or none if it cannot be listed."""
    with contextlib.suppress(OSError):
        if not is_bucket_path(directory):
            return [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
        from transforms.filesystems.buckets.paths import BucketPath  # A local run does not import this.

        prefix = BucketPath(directory)
        entries = itertools.islice(prefix.list_objects(shallow=True), _MAX_BUCKET_ENTRIES)
        return [f"{prefix.bucket.address}/{entry.key.rstrip('/')}" for entry in entries]
    return []


def _may_be_sheet(source: Source) -> bool:
    try:
        with open_for_listing(source) as file:
            return has_sheet_keywords(file, source.filename)
    except OSError:
        return True


def _find_packages(sources: Sequence[Source], inputs: Collection[str]) -> Iterator[Source]:
    listed_paths, listed_prefixes = (
        {source.path for source in sources if source.export_type},
        set(filter(is_bucket_path, inputs)),
    )
    subdirectories: dict[str, dict[str, None]] = {}
    for directory in dict.fromkeys(
        os.path.dirname(source.path)
        for source in sources
        if source.fingerprint and source.export_type != ExportType.ASSET
    ):
        subdirectory = ""
        for _ in range(_MAX_ANCESTOR_COUNT + 1):
            if subdirectory in subdirectories.setdefault(directory, {}):
                break
            subdirectories[directory][subdirectory] = None
            if is_bucket_path(directory) and directory.count("/") == 2:  # The bucket root.
                break
            directory, subdirectory = os.path.split(directory)
    paths = [os.path.join(directory, name) for directory in subdirectories for name in MARKERS]
    paths = [path for path in paths if path not in listed_paths]
    records = [stat_file(path, within=os.sep) for path in paths if not is_bucket_path(path) and os.path.exists(path)]
    # Under a fully listed prefix, only records that could not be read need another request.
    unreadable_paths = {source.path for source in sources if source.problem}
    if objects := [
        path
        for path in paths
        if is_bucket_path(path) and (path in unreadable_paths or listed_prefixes.isdisjoint(iter_ancestors(path)))
    ]:
        candidates = map_io(make_path(objects[0]), lambda path: stat_file(path, within=""), objects)
        records += (record for record in candidates if record.fingerprint)
    for record in records:
        directory, name = os.path.split(record.path)
        if any(
            _may_reference_subdirectory(directory, MARKERS[name], subdirectory)
            for subdirectory in subdirectories[directory]
        ):
            yield record._replace(export_type=MARKERS[name])


def _may_reference_subdirectory(directory: str, export_type: ExportType, subdirectory: str) -> bool:
    """Return whether the record in `directory` may reference files in `subdirectory`."""
    if not subdirectory or (export_type == ExportType.BAG and subdirectory == "data"):
        return True
    listing = make_path(directory) / ("contents" if export_type == ExportType.ITEM_DIRECTORY else "mets.xml")
    with contextlib.suppress(OSError):
        return os.fsencode(f"{subdirectory}/") in listing.read_bytes().replace(b"\\", b"/")
    return False
