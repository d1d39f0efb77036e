"""Match the file names in a sheet to the input files."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from schemas.sources import Source
from transforms.dspace.tree import Tree, get_directory, get_full_path
from transforms.sources.export_detection import METADATA_DIRECTORY, has_sheet_extension
from transforms.sources.walking import is_within

_EXTENSION = re.compile(r"\.[a-zA-Z]\w{1,4}$")
_NAME_SEPARATOR = re.compile(r"[;|,\n]")


class FileMatcher:
    """Finds the files that the cells of `sheet` name. It claims none of them."""

    def __init__(self, tree: Tree, sheet: Source) -> None:
        self._tree, self._directory = tree, get_directory(sheet)

    def split_names(self, cell: str) -> list[str]:
        """A separator may also be part of a file name, so `cell` is split only if its full text matches no file."""
        if not _NAME_SEPARATOR.search(cell) or self.match_name(cell):
            return [cell]
        names = [name.strip() for name in re.split(r"[;|\n]", cell) if name.strip()]
        parts = [part for name in names for part in ([name] if self.match_name(name) else name.split(","))]
        return [part.strip() for part in parts] if any(self.match_name(part.strip()) for part in parts) else names

    def match_exact_name(self, name: str) -> list[Source]:
        """Match by path, or by base name in any directory, since SAF builders take the directory as a setting."""
        if file := self._tree.find_file(self._directory, name):
            return [file]
        return self._select_nearest(self._tree.find_by_name(get_base_name(name)), name)

    def match_name(self, name: str) -> list[Source]:
        """Fall back to files whose names differ in extension, diacritics, punctuation or percent-encoding."""
        if files := self.match_exact_name(name):
            return files
        base_name = unquote(get_base_name(name)).strip("'\" ")
        if "\ufffd" in name:
            return self._select_nearest(self._find_by_key(_mask_non_ascii, base_name), name)
        files = self._find_by_key(get_stem, base_name) or self._find_by_key(_normalize_stem, base_name)
        return self._select_nearest(files, name)

    def list_directories(self, matched_files: Iterable[Source]) -> set[str]:
        """Return the directories under which the sheet may describe files."""
        directory = self._directory
        if METADATA_DIRECTORY.fullmatch(posixpath.basename(directory)) or not self._tree.has_documents(directory):
            directory = posixpath.dirname(directory)
        return {directory, *map(get_directory, matched_files)}

    def _find_by_key(self, get_key: Callable[[str], str], name: str) -> list[Source]:
        """An inexact match is accepted only under the parent of the sheet's directory."""
        index = self._tree.index_names(get_key)
        parent = posixpath.dirname(self._directory)
        # `name` may have no extension, and contain a dot.
        for key in filter(None, (get_key(f"{name}.pdf"), get_key(name))):
            files = (file for file in index.get(key, ()) if is_within(get_full_path(file), parent))
            if documents := [file for file in files if not has_sheet_extension(file.filename)]:
                return documents
        return []

    def _select_nearest(self, files: list[Source], name: str) -> list[Source]:
        if len(files) < 2:
            return files
        files = [file for file in files if is_within(get_full_path(file), self._directory)] or files
        by_directory_name = defaultdict(list)
        for file in files:
            by_directory_name[posixpath.basename(get_directory(file)).casefold()].append(file)
        return by_directory_name.get(get_base_name(posixpath.dirname(name.replace("\\", "/"))).casefold(), files)


def get_base_name(name: str) -> str:
    return posixpath.basename(name.replace("\\", "/"))


def get_stem(name: str) -> str:
    return _EXTENSION.sub("", unicodedata.normalize("NFC", name)).casefold()


def _normalize_stem(name: str) -> str:
    """Keep one separator between digits, so that 1-12 differs from 11-2."""
    stem = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", get_stem(name)))
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\W_]+", " ", stem))


def _mask_non_ascii(name: str) -> str:
    """Keep only the part of `name` that does not depend on its single-byte encoding."""
    return re.sub(r"[^\0-\x7f]", "?", get_stem(name))
