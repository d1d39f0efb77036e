"""The inputs as one directory tree, in which archives are directories, and the files that exports have claimed."""

import contextlib
import functools
import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

from schemas import limits
from schemas.addresses import is_bucket_path
from schemas.codes import Code, InputError, Problem, Stage, convert_os_error
from schemas.sources import Source
from transforms.filesystems.files import make_path, map_io
from transforms.sources.export_detection import has_sheet_extension
from transforms.sources.opening import SourceOpener, open_outermost
from transforms.sources.walking import is_within, list_directory, normalize_path, parse_fingerprint_size, resolve_links

_RECORD_FILENAME = re.compile(r"(?i)[^.]+|.+\.(xml|txt|properties)")
_MAX_PREFETCH_BYTES, _MAX_PREFETCH_COUNT = 128 << 10, 1024


def get_full_path(source: Source) -> str:
    return "/".join([source.path, *(member.name for member in source.members)]) if source.members else source.path


def get_directory(source: Source) -> str:
    return posixpath.dirname(get_full_path(source))


def list_parent_archives(source: Source) -> Iterator[Source]:
    """Yield the archives that contain `source`, outermost first. Their sizes are not set."""
    for depth in range(len(source.members)):
        yield source._replace(members=source.members[:depth], fingerprint="", problem=None, export_type="", position=0)


def build_error_source(path: str, code: Code, detail: str) -> Source:
    return Source(path, problem=_intern_problem(code, detail))


@functools.cache
def _intern_problem(code: Code, detail: str) -> Problem:
    """Share one instance among all the files of an inaccessible assetstore."""
    return Problem(Stage.FIND, code, detail)


def _fold_name(name: str) -> str:
    """Names from Windows or macOS may differ from the file's name in case and Unicode normalization."""
    return unicodedata.normalize("NFC", name).casefold()


class Tree:
    def __init__(self, sources: Iterable[Source], default_encoding: str | None = None) -> None:
        self.default_encoding = default_encoding
        self._has_documents: dict[str, bool] = {}
        self._name_indexes: dict[Callable[[str], str], dict[str, list[Source]]] = {}
        self._listed: defaultdict[str, dict[str, Source]] = defaultdict(dict)
        self._subdirectories: defaultdict[str, set[str]] = defaultdict(set)
        self._completed: set[str] = set()
        self._by_folded_name: dict[str, dict[str, str]] = {}
        self._opener = SourceOpener()
        self._prefetched: dict[Source, bytes] = {}
        self.claimed: set[str] = set()
        self.add_sources(sources)

    def add_sources(self, sources: Iterable[Source]) -> None:
        for source in sources:
            for file in (*list_parent_archives(source), source):
                directory, name = posixpath.split(get_full_path(file))
                self._listed[directory][name] = file
                parent = posixpath.dirname(directory)
                while parent != directory and directory not in self._subdirectories[parent]:
                    self._subdirectories[parent].add(directory)
                    directory, parent = parent, posixpath.dirname(parent)

    def list_files(self, directory: str) -> dict[str, Source]:
        """Return all files in `directory` by name, including those that are not inputs."""
        files = self._listed[directory]
        if directory not in self._completed:
            self._completed.add(directory)
            unlisted, subdirectories = list_directory(directory, excluded_names=files)
            files |= {posixpath.basename(file.path): file for file in unlisted}
            self._subdirectories[directory].update(subdirectories)
        return files

    def walk_files(self, directory: str) -> Iterator[Source]:
        """Yield the files under `directory` recursively, without expanding archives."""
        pending = [directory]
        while pending:
            directory = pending.pop()
            files = self.list_files(directory)
            yield from list(files.values())
            pending += (path for path in self._subdirectories[directory] if posixpath.basename(path) not in files)

    def find_file(self, directory: str, relative: str) -> Source | None:
        """Resolve the `relative` path from a record. A file outside `directory` is returned only if it is an input."""
        for variant in dict.fromkeys((relative, relative.replace("\\", "/"))):
            path = normalize_path(posixpath.join(directory, variant))
            parent, name = posixpath.split(path)
            is_inside = "\0" not in parent and is_within(resolve_links(parent), directory)
            files = self.list_files(parent) if is_inside else self._listed.get(parent, {})
            if name not in files and parent not in self._by_folded_name:
                self._by_folded_name[parent] = {_fold_name(filename): filename for filename in files}
            if file := files.get(name) or files.get(self._by_folded_name[parent].get(_fold_name(name), "")):
                return file
        return None

    def find_by_name(self, name: str) -> list[Source]:
        """Return the listed files with the base name `name`, in any directory."""
        return self.index_names(_fold_name).get(_fold_name(name), [])

    def index_names(self, get_key: Callable[[str], str]) -> dict[str, list[Source]]:
        """The listed files, grouped by `get_key` of their base names."""
        if get_key not in self._name_indexes:
            index = self._name_indexes[get_key] = defaultdict(list)
            for files in self._listed.values():
                for name, file in files.items():
                    index[get_key(name)].append(file)
        return self._name_indexes[get_key]

    def has_documents(self, directory: str) -> bool:
        """Whether a listed file under `directory` is not a sheet. It reads no directory."""
        pending = [directory]
        while pending and directory not in self._has_documents:
            if not all(map(has_sheet_extension, self._listed.get(current := pending.pop(), ()))):
                self._has_documents[directory] = True
            pending += self._subdirectories.get(current, ())
        return self._has_documents.setdefault(directory, False)

    def claim_path(self, directory: str, relative: str) -> Source:
        """Claim and return the file at `relative`. If there is none, the result has a `problem`."""
        if file := self.find_file(directory, relative):
            return self.claim_file(file)
        path = posixpath.join(directory, relative.lstrip("/").replace("\0", ""))
        if not is_within(normalize_path(posixpath.join(directory, relative)), directory):
            return build_error_source(path, Code.OUTSIDE_INPUT, "The record names a file outside its directory.")
        return build_error_source(path, Code.MISSING, "The export lists this file, but does not hold it.")

    def claim_file(self, file: Source) -> Source:
        """Claim and return `file`. An archive that listing expanded is returned as one file, as DSpace stores it."""
        self.mark_claimed([file])
        if file.fingerprint and file.problem and file.problem.code in (Code.ARCHIVE_DAMAGED, Code.LIMIT):
            return file._replace(problem=None)  # The problem concerns only its members.
        if file.fingerprint or file.problem:
            return file
        if not file.members:
            return file._replace(size=parse_fingerprint_size(file.file_fingerprint), fingerprint=file.file_fingerprint)
        try:
            size = self.open_file(file._replace(size=0)).seek(0, os.SEEK_END)
        except InputError as error:
            return file._replace(problem=error.to_problem(Stage.FIND))
        return file._replace(size=size, fingerprint=file.file_fingerprint)

    def mark_claimed(self, files: Iterable[Source]) -> None:
        self.claimed.update(map(get_full_path, files))

    def is_claimed(self, source: Source) -> bool:
        return any(get_full_path(file) in self.claimed for file in (source, *list_parent_archives(source)))

    def open_file(self, source: Source) -> IO[bytes]:
        """The file stays valid until the next call."""
        if source.problem:
            raise InputError(source.problem.code, source.problem.detail)
        try:
            return self._opener.open_source(source)
        except OSError as error:
            raise convert_os_error(error) from error

    def read_file(self, source: Source) -> bytes:
        if source.size > limits.RECORD_BYTES:
            raise InputError(Code.LIMIT, f"{source.filename} is larger than {limits.RECORD_BYTES >> 20} MiB.")
        return self._prefetched.get(source) or self.open_file(source).read()

    def prefetch_records(self, directories: Sequence[str]) -> None:
        """Concurrently list the bucket `directories` and fetch their records. `read_file` reports any error later."""

        def fetch_file(source: Source) -> None:
            with contextlib.suppress(OSError), open_outermost(source) as file:
                file.seek(0)
                self._prefetched[source] = file.read()

        self._prefetched = {}
        if directories := list(dict.fromkeys(filter(is_bucket_path, directories))):
            storage_path = make_path(directories[0])
            files = (file for listed in map_io(storage_path, self.list_files, directories) for file in listed.values())
            small = (file for file in files if file.fingerprint and file.size < _MAX_PREFETCH_BYTES)
            records = [file for file in small if _RECORD_FILENAME.fullmatch(file.filename)]
            map_io(storage_path, fetch_file, records[:_MAX_PREFETCH_COUNT])

    def read_files(self, sources: Iterable[Source]) -> dict[Source, bytes]:
        """Read `sources` in archive order, since a compressed tar cannot seek backwards."""
        return {source: self.read_file(source) for source in sorted(sources, key=lambda source: source.position)}

    def close(self) -> None:
        self._opener.close()
