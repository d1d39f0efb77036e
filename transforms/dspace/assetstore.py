"""Locate the files that a database references by `internal_id`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping

from schemas.addresses import is_bucket_path
from schemas.codes import Code
from schemas.sources import Source
from transforms.dspace.model import Bitstream
from transforms.dspace.tree import Tree, build_error_source
from transforms.sources.walking import is_within, normalize_path, stat_file, walk_input

_REGISTERED_PREFIX = "-R"


class Assetstores:
    """`roots` maps a store number to its directory. A store without a root is searched in the `listed` inputs."""

    def __init__(self, tree: Tree, roots: Mapping[int, str], listed: Iterable[Source]) -> None:
        self._tree, self._roots = tree, roots
        self._listed = {source.filename: source for source in listed}
        buckets = filter(is_bucket_path, roots.values())  # One listing replaces a request for each file.
        self._objects = {root: {file.path: file for file in walk_input(root)} for root in buckets}
        self._empty_stores = {store for store, root in roots.items() if self._is_empty(root)}

    def _is_empty(self, root: str) -> bool:
        if is_bucket_path(root):
            return all(file.problem for file in self._objects[root].values())
        return next(os.scandir(root), None) is None

    def claim_file(self, store: int, internal_id: str) -> Source:
        """Claim and return the file. If it is inaccessible, the `problem` of the result gives the cause."""
        is_registered = internal_id.startswith(_REGISTERED_PREFIX)
        nested = "/".join(filter(None, (internal_id[:2], internal_id[2:4], internal_id[4:6], internal_id)))
        relative = internal_id.removeprefix(_REGISTERED_PREFIX) if is_registered else nested
        root = self._roots.get(store)
        if root is None:
            return self._claim_from_inputs(store, relative, is_registered)
        path = normalize_path(os.path.join(root, relative))
        if "\0" in path or not internal_id or not is_within(path, root):
            return build_error_source(root, Code.OUTSIDE_INPUT, "The database names a file outside the assetstore.")
        if store in self._empty_stores:
            return build_error_source(path, Code.UNREADABLE, f"Assetstore {store} is empty. It may not be mounted.")
        # A copy of an S3 assetstore has no subdirectories.
        for candidate_path in (path,) if is_registered else (path, os.path.join(root, os.path.basename(path))):
            if is_bucket_path(root):
                if match := self._objects[root].get(candidate_path):
                    return self._tree.claim_file(match)
            elif not _is_absent(candidate_path):
                # Sites spread a store over disks with symlinks, so only a registered path is confined to its root.
                boundary = root if is_registered else os.sep
                return self._tree.claim_file(stat_file(os.path.realpath(candidate_path), within=boundary))
        return build_error_source(path, Code.MISSING, f"The file is not in assetstore {store}.")

    def _claim_from_inputs(self, store: int, relative: str, is_registered: bool) -> Source:
        name, path = relative.rpartition("/")[2], f"assetstore {store}/{relative}"
        if is_registered:  # Any input with this name may be the file, so none is read as a plain file.
            self._tree.mark_claimed(self._tree.find_by_name(name))
        elif match := self._listed.get(name):
            return self._tree.claim_file(match)
        elif self._listed and not store:
            return build_error_source(path, Code.MISSING, "The file is not in the assetstore among the inputs.")
        detail = f"The file is in assetstore {store}: name its directory with --assetstore {store}=DIR."
        return build_error_source(path, Code.UNREADABLE, detail)


def detect_wrong_roots(files: Iterable[tuple[int, Bitstream]]) -> None:
    """If all files of a store are missing, its root is wrong: mark them unreadable, which retains their rows."""
    by_store = defaultdict(list)
    for store, file in files:
        by_store[store].append(file)
    for store, store_files in by_store.items():
        missing = [file for file in store_files if file.source.problem and file.source.problem.code == Code.MISSING]
        if missing[1:] and all(file.source.problem for file in store_files):
            detail = f"No file of assetstore {store} was found. Name its directory with --assetstore {store}=DIR."
            for file in missing:
                file.source = build_error_source(file.source.path, Code.UNREADABLE, detail)


def _is_absent(path: str) -> bool:
    """Return False on a permission error, which does not prove that `path` is missing."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
