"""Detect two sites that share DSpace's default handle prefix, whose records would overwrite each other."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from schemas.codes import Code, InputError
from schemas.sources import Source
from transforms.dspace.fields import get_title
from transforms.dspace.model import Kind, Record, Repository

DEFAULT_PREFIX = "123456789/"
_UUID_LENGTH = 36
_MIN_MISMATCH_COUNT = 2  # One different title may be a correction.


class Identity(NamedTuple):
    """The record that a handle identifies in the export at `source`. `title` is empty if it is withheld."""

    table: str
    native_id: str
    title: str
    source: str


def reject_other_sites(exports: Sequence[Repository], stored: Mapping[str, Identity]) -> list[str]:
    """Empty each export that uses the handles of `stored`, or of an earlier export, for other records.

    Return the error message for each. Their files stay claimed.
    """
    messages = []
    identities = dict(stored)
    for export in exports:
        records = list(_list_records(export))
        mismatches = []
        for table, record in records:
            if (other := identities.get(record.handle)) is None:
                continue
            identity = _identify_record(table, record, export)
            has_uuids = len(identity.native_id) == len(other.native_id) == _UUID_LENGTH
            has_same_title = identity.title == other.title != "" and table == "items"
            if has_same_title or (has_uuids and identity.native_id == other.native_id):
                break
            if table != other.table or (identity.title and other.title and identity.title != other.title):
                mismatches.append((record.handle, other.source))
        else:
            if len(mismatches) >= _MIN_MISMATCH_COUNT:
                message = (
                    f"{export.address} and {mismatches[0][1]} are exports of different sites: they use the same "
                    f"handles, such as {mismatches[0][0]}, for different records. Give each site its own --output."
                )
                export.items, export.collections, export.communities, export.sites = [], [], [], []
                export.is_complete, export.formats, export.notes = False, {}, {message}
                export.add_failure(Source(export.address), InputError(Code.EXPORT_DAMAGED, message))
                messages.append(message)
                continue
        if export is not exports[-1]:
            identities |= {record.handle: _identify_record(table, record, export) for table, record in records}
    return messages


def _list_records(export: Repository) -> Iterator[tuple[str, Record]]:
    """Sheets are skipped, since they are used to retitle items in bulk."""
    for table in ("items", "collections", "communities") if export.kind != Kind.SHEET else ():
        yield from ((table, record) for record in getattr(export, table) if record.handle.startswith(DEFAULT_PREFIX))


def _identify_record(table: str, record: Record, export: Repository) -> Identity:
    return Identity(table, record.native_id, get_title(record.metadata), export.address)
