"""Files in an export that no record references. They may be restricted, so none is read as a plain file."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from schemas.sources import Source
from transforms.dspace.model import Repository
from transforms.dspace.packages.package import has_package_directory
from transforms.dspace.tree import Tree, get_directory, get_full_path
from transforms.sources.export_detection import ExportType

UNLISTED = "files in an item's directory that its record does not list"
UNOWNED = "assetstore files of no item"

_SYSTEM_FILE = re.compile(r"(?i)/(\.[^/]*|thumbs\.db|desktop\.ini)$|/__MACOSX/")


def claim_unlisted_files(
    tree: Tree, markers: Sequence[tuple[Source, Repository]], damaged: Collection[Source], sources: Iterable[Source]
) -> None:
    for marker, export in markers:
        if has_package_directory(marker):
            is_shallow = marker.export_type != ExportType.BAG and not marker.members and marker not in damaged
            directory = get_directory(marker)
            files = tree.list_files(directory).values() if is_shallow else tree.walk_files(directory)
            exclude_files(tree, files, export.excluded, UNLISTED)
    archive_paths = {marker.path for marker, _ in markers if marker.members}
    members = (source for source in sources if source.path in archive_paths)
    tree.mark_claimed(member for member in members if _SYSTEM_FILE.search(get_full_path(member)))


def exclude_files(tree: Tree, files: Iterable[Source], excluded: Counter[str], cause: str) -> None:
    for file in files:
        if not tree.is_claimed(file):
            excluded[cause] += not _SYSTEM_FILE.search(get_full_path(file))
            tree.mark_claimed([file])
