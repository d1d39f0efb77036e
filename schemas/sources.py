"""Input files and their identifiers."""

import functools
import hashlib
import os
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from schemas.codes import Problem
from schemas.extras import Attachment
from schemas.options import Override
from schemas.patterns import matches_pattern

ORIGINAL = "ORIGINAL"
LISTED = "list"  # The `decided_by` of a file whose access comes from an input list.
SHEET = "sheet"  # The `decided_by` of a file whose access comes from a spreadsheet.
MOVED = "move"  # The `decided_by` of a moved file, which retains its access until an export or a list states another.
RECORD = -1  # The `occurrence` of a member that is a record, whose name is its line or row number.


def compute_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def escape_invalid_utf8(text: str) -> str:
    """Replace the bytes of a file name that are not UTF-8, which Parquet cannot store, with hexadecimal escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_original(bundle: str | None) -> bool:
    """Return False for a bundle of licences, thumbnails or other auxiliary files. A plain file has no bundle."""
    return bundle is None or bundle.upper() == ORIGINAL


def compute_attachment_id(parent_id: str, attachment: Attachment) -> str:
    return compute_hash(parent_id, *attachment.key)


class Member(NamedTuple):
    """An archive entry. `occurrence` distinguishes entries with the same name."""

    name: str
    occurrence: int = 0


class ProcessingMode(StrEnum):
    EXTRACT = "extract"
    CHECK = "check"
    WITHHOLD = "withhold"


class BitstreamRecord(NamedTuple):
    """The DSpace metadata of a file. Dates are ISO 8601. `decided_by` is the kind of export that set `access`."""

    doc_id: str
    filename: str
    item_id: str = ""
    handle: str = ""
    bundle: str = ""
    title: str = ""
    format: str = ""
    md5: str = ""
    is_record_restricted: bool = False
    access: str = "unknown"
    embargo_until: str = ""
    public_until: str = ""
    decided_by: str = ""
    mode: ProcessingMode = ProcessingMode.EXTRACT


class Source(NamedTuple):
    """An input file: the one at `path`, or the one at `position` among the `sibling_count` sources inside it.

    `fingerprint` changes with its content; `file_fingerprint` is that of the file at `path`.
    `list_path` is the input list that names it. `export_type` is set if it may be part of a DSpace export.
    `offset` is the byte or row at which a record starts.
    With an `attachment_chain` it is an attachment, and every other field but `size` describes the input file.
    `access_rows` is the JSON of the input list rows that state its access.
    """

    path: str
    members: tuple[Member, ...] = ()
    size: int = 0
    fingerprint: str = ""
    file_fingerprint: str = ""
    sibling_count: int = 1
    position: int = 0
    mount_point: str = ""
    list_path: str = ""
    metadata: tuple[tuple[str, str], ...] = ()
    problem: Problem | None = None
    export_type: str = ""
    bitstream: BitstreamRecord | None = None
    attachment_chain: tuple[Attachment, ...] = ()
    offset: int = 0
    access_rows: str = ""

    @property
    def doc_id(self) -> str:
        root_id = self.bitstream.doc_id if self.bitstream else self.location_id
        return functools.reduce(compute_attachment_id, self.attachment_chain, root_id)

    @property
    def parent_doc_id(self) -> str | None:
        return self._replace(attachment_chain=self.attachment_chain[:-1]).doc_id if self.attachment_chain else None

    @property
    def is_withheld(self) -> bool:
        return self.bitstream is not None and self.bitstream.mode == ProcessingMode.WITHHOLD

    @property
    def is_record(self) -> bool:
        return bool(self.members) and self.members[-1].occurrence == RECORD

    @property
    def container(self) -> Source:
        """The file that contains a record, for opening and naming it. For any other source, the source itself."""
        return self._replace(members=self.members[:-1]) if self.is_record else self

    @property
    def location_id(self) -> str:
        return compute_hash(os.fsencode(self.path), *map(tuple, self.members))

    @property
    def address(self) -> str:
        names = [*(member.name for member in self.members), *(attachment.name for attachment in self.attachment_chain)]
        return escape_invalid_utf8("!/".join([self.path, *names]))

    @property
    def filename(self) -> str:
        if self.attachment_chain:
            return self.attachment_chain[-1].name
        if self.bitstream:
            return self.bitstream.filename
        if self.is_record:
            return f"{self.container.filename}#{self.members[-1].name}"
        return escape_invalid_utf8(os.path.basename(self.members[-1].name if self.members else self.path))

    def match_overrides(self, overrides: Sequence[Override]) -> tuple[int, ...]:
        """Return the indexes of the matching `overrides`. An attachment or a record matches by its enclosing file."""
        container = self._replace(attachment_chain=()) if self.attachment_chain else self.container
        return tuple(
            index
            for index, override in enumerate(overrides)
            if any(matches_pattern(pattern, container.address, container.filename) for pattern in override.pattern)
        )


class SourceBatch(NamedTuple):
    """A batch of the sources under one input of a job."""

    input_path: str
    sources: tuple[Source, ...]
