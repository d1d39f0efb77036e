"""Assign each file a Drupal URI, verify it against its record, and copy it."""

import hashlib
import itertools
import mimetypes
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import IO

from schemas.access import Access, AccessDecision
from schemas.codes import InputError, convert_os_error
from schemas.sources import Source, escape_invalid_utf8
from transforms.dspace.merging import Site, assign_file_ids
from transforms.dspace.model import LICENSE, Bitstream, Item
from transforms.sources import media
from transforms.sources.fixity import check_md5, find_size_error
from transforms.sources.opening import SourceOpener
from transforms.sources.text import decode_text

FILES_DIRECTORY = "files"

_NOT_IMPORTED = (LICENSE, "SWORD", "TEXT", "THUMBNAIL", "BRANDED_PREVIEW")
_MAX_STEM_LENGTH = 100
_BLOCK_BYTES = 1 << 20
# A web server would execute or render these with the site's privileges.
_ACTIVE_EXTENSION = re.compile(r"(?i)\.(ph(p\d?|ar|tml?)|pl|py|cgi|aspx?|jsp|js|[sx]?html?|svgz?)")


class StorageArea(StrEnum):
    PUBLIC = "public"
    PRIVATE = "private"
    NOT_IMPORTED = "not_imported"


def is_published(decision: AccessDecision) -> bool:
    """Drupal cannot expire a lease or exclude a published page from search, so neither is published."""
    return decision.access == Access.PUBLIC and decision.public_until is None


@dataclass(slots=True)
class FileTransfer:
    """A file to migrate. `path` is the location from which Drupal fetches it, or empty."""

    file_id: str
    item: Item
    file: Bitstream
    weight: int
    path: str = ""
    md5: str = ""
    media_type: str | None = None
    licence: str = ""
    error: InputError | None = None

    @property
    def area(self) -> StorageArea:
        if self.file.bundle.upper() in _NOT_IMPORTED:
            return StorageArea.NOT_IMPORTED
        is_public = self.file.is_original and is_published(self.file.decision) and is_published(self.item.decision)
        return StorageArea.PUBLIC if is_public else StorageArea.PRIVATE

    @property
    def relative_path(self) -> str:
        """The directory is unique, so the file name needs only sanitizing."""
        return f"dspace/{self.file_id[:2]}/{self.file_id[2:20]}/{_sanitize_filename(self.file.name, self.media_type)}"

    @property
    def uri(self) -> str:
        return "" if self.error or self.area == StorageArea.NOT_IMPORTED else f"{self.area}://{self.relative_path}"


def list_transfers(site: Site) -> list[FileTransfer]:
    return [
        FileTransfer(file_id, item, file, weight)
        for item in site.items.values()
        for weight, (file_id, file) in enumerate(assign_file_ids(item), 1)
    ]


def transfer_files(files: list[FileTransfer], copy_directory: Path | None, output: Path) -> None:
    """Read each file once, copying it under `copy_directory` if given, which is later moved to `output`."""
    with closing(SourceOpener()) as opener:
        for transfer in sorted(files, key=attrgetter("file.source.path", "file.source.position")):
            try:
                _transfer_file(transfer, opener, copy_directory, output)
            except InputError as error:
                transfer.error = error


def _transfer_file(transfer: FileTransfer, opener: SourceOpener, copy_directory: Path | None, output: Path) -> None:
    file, source = transfer.file, transfer.file.source
    if source.problem:
        raise InputError(source.problem.code, source.problem.detail)
    if error := find_size_error(source.size, file.size):
        raise error
    blocks = _read_blocks(opener, source)
    head = next(blocks, b"")
    transfer.media_type = media.detect_media_type(head[: media.HEAD_BYTES], file.name)
    relative_path = Path(FILES_DIRECTORY, transfer.area, transfer.relative_path)
    digest = hashlib.md5(usedforsecurity=False)
    with _create_copy(copy_directory / relative_path) if copy_directory else open(os.devnull, "wb") as copy:
        for block in itertools.chain([head], blocks):
            digest.update(block)
            copy.write(block)
        check_md5(digest.hexdigest(), file.md5)
    transfer.md5 = digest.hexdigest()
    transfer.path = escape_invalid_utf8(str(output / relative_path)) if copy_directory else source.address
    if file.bundle.upper() == LICENSE and transfer.media_type.startswith("text/") and len(head) == source.size:
        transfer.licence = decode_text(head, file.name, errors="replace")


@contextmanager
def _create_copy(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True)
    try:
        with open(path, "xb") as copy:
            yield copy
    except InputError:
        path.unlink()
        raise


def _read_blocks(opener: SourceOpener, source: Source) -> Iterator[bytes]:
    """Convert read errors to InputError, which fails only this file. A write error aborts the run."""
    try:
        content = opener.open_source(source)
        while block := content.read(_BLOCK_BYTES):
            yield block
    except OSError as error:
        raise convert_os_error(error) from error


def _sanitize_filename(name: str, media_type: str | None) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem, extension = os.path.splitext(plain)
    if not re.fullmatch(r"\.[A-Za-z0-9]{1,8}", extension) or (media_type == media.PDF and extension.lower() != ".pdf"):
        stem, extension = plain, mimetypes.guess_extension(media_type or "") or ".bin"
    stem = re.sub(r"[^A-Za-z0-9-]+", "_", stem).strip("_-")[:_MAX_STEM_LENGTH] or "file"
    return f"{stem}_{extension[1:]}.txt" if _ACTIVE_EXTENSION.fullmatch(extension) else stem + extension.lower()
