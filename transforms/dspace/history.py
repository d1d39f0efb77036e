"""Digests of every record that an output has read, which decide whether an export is newer than the stored one."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from schemas.sources import compute_hash
from transforms.dspace.access_rules import find_public_groups
from transforms.dspace.catalogue import StoredRecord
from transforms.dspace.model import Container, Item, Kind, Policies, Record, Repository
from transforms.filesystems.files import read_json, write_text
from transforms.store.output import Output

_STATE_FILENAME = "_exports.json"
_DIGEST_LENGTH = 16
_DATE_IN_PATH = re.compile(r"(?<!\d)20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_T]?\d\d(?:[-_.:]?\d\d){1,2})?(?!\d)")


class Recency(StrEnum):
    """How an export of an item compares with the stored one. Only NEWER may loosen access."""

    NEWER = "newer"
    UNPROVEN = "unproven"
    OLDER = "older"


class ItemHistory(NamedTuple):
    """The last read of an item. `is_removed` is set from its removal at the site until a newer export contains it."""

    digests: Sequence[str] = ()
    recency: str = Recency.UNPROVEN
    locations: Sequence[str] = ()
    is_removed: bool = False


class _Version(NamedTuple):
    """A record in one export of this run. `modified_time` is that of the record's file."""

    export: Repository
    digest: str
    modified_time: float


def get_location(kind: str, address: str) -> str:
    """The id of a path that exports are repeatedly written to. Paths that differ only in a date share it."""
    return compute_hash(str(kind), _DATE_IN_PATH.sub("", address))[:_DIGEST_LENGTH]


class ExportHistory:
    """Create it before `exports` are merged, since merging mutates their records, and query it afterwards."""

    def __init__(self, output: Output, exports: Sequence[Repository]) -> None:
        self._file = output.root / _STATE_FILENAME
        state: dict[str, Any] = {"seen": {}, "addresses": {}, "items": {}}
        with contextlib.suppress(ValueError):  # Without a readable history, only dates can prove an export newer.
            state = (read_json(self._file) if exports else None) or state
        self._stored_json = json.dumps(state)
        self._seen: dict[str, tuple[int, float]] = state["seen"]  # Run number of the first read, latest modified time.
        self._addresses: dict[str, str] = state["addresses"]  # The latest address of each location.
        self.items = {key: ItemHistory(*fields) for key, fields in state["items"].items()}
        self._run_number = 1 + max((number for number, _ in self._seen.values()), default=0)
        self._locations = {id(export): get_location(export.kind, export.address) for export in exports}
        self._records = [
            (record, _Version(export, _compute_digest(record, groups), _get_modified_time(record)))
            for export in exports
            for groups in [sorted(find_public_groups(export))]
            for record in (*export.records, *export.sites)
        ]
        self._unseen_exports = {id(version.export) for _, version in self._records if version.digest not in self._seen}
        self._digests = {id(record): version.digest for record, version in self._records}

    def get_first_run(self, record: Record) -> int:
        """The number of the run that first read this content."""
        return self._seen.get(self._digests.get(id(record), ""), (self._run_number,))[0]

    def is_unseen(self, record: Record) -> bool:
        return self.get_first_run(record) == self._run_number

    def has_location(self, export: Repository) -> bool:
        return self._locations[id(export)] in self._addresses

    def is_latest(self, export: Repository) -> bool:
        """False if the path of `export` has an earlier date than one that was read from its location."""
        return export.address >= self._addresses.get(self._locations[id(export)], "")

    def compare_items(self, items: Collection[tuple[Item, StoredRecord | None, bool, bool]]) -> dict[str, Recency]:
        """Each element is an item, its stored row, whether a new listing has it, and whether it changed parent."""
        versions: defaultdict[str, list[_Version]] = defaultdict(list)
        revisited_locations = set()
        for record, version in self._records:
            if isinstance(record, Item):
                versions[record.key].append(version)
                location = self._locations[id(version.export)]
                if location in self.items.get(record.key, ItemHistory()).locations:
                    revisited_locations.add(location)
        recencies = {}
        for item, stored, is_relisted, has_moved in items:
            previous, current = self.items.get(item.key), versions[item.key]
            locations = {self._locations[id(version.export)] for version in current}
            trusted_locations = set(previous.locations if previous else ())
            # SAF may not name an item's collection, so a move shows only as its arrival in another known export.
            is_new_location = trusted_locations.isdisjoint(locations)
            if item.decided_by == Kind.SAF and is_new_location and locations & revisited_locations:
                has_moved, trusted_locations = True, set()
            recency = self._compare_item(item, stored, current, is_relisted, has_moved)
            # A dated dump advances with any change to the site, so its location is trusted only after such a change.
            is_dated_dump = item.decided_by == Kind.DATABASE and item.times.as_of
            if recency == Recency.NEWER or (recency == Recency.UNPROVEN and not is_dated_dump):
                trusted_locations |= locations
            is_removed = bool(previous and previous.is_removed and recency != Recency.NEWER)
            self.items[item.key] = ItemHistory(_sort_digests(current), recency, sorted(trusted_locations), is_removed)
            recencies[item.key] = recency
        return recencies

    def _compare_item(
        self, item: Item, stored: StoredRecord | None, versions: Sequence[_Version], is_relisted: bool, has_moved: bool
    ) -> Recency:
        if stored and (difference := item.times.compare_dates(stored.times, item.decided_by, stored.kind)):
            return Recency.NEWER if difference > 0 else Recency.OLDER
        previous = self.items.get(item.key, ItemHistory())
        is_server = any(version.export.is_server for version in versions)
        if is_server or not (stored or item.key in self.items) or (previous.is_removed and has_moved):
            return Recency.NEWER
        is_unchanged = _sort_digests(versions) == list(previous.digests)
        if is_unchanged and previous.recency == Recency.NEWER:
            return Recency.NEWER
        has_older_file = stored is not None and item.times.exported_at < stored.times.exported_at
        updated = [version for version in versions if self._is_update(version, previous, is_relisted)]
        others = {version.digest for version in versions if version not in updated}
        if updated and not has_older_file and others.issubset(previous.digests):
            return Recency.NEWER
        if is_unchanged:
            return Recency(previous.recency)
        is_replayed = all(version.digest in self._seen for version in versions)
        return Recency.OLDER if is_replayed or has_older_file else Recency.UNPROVEN

    def _is_update(self, version: _Version, previous: ItemHistory, is_relisted: bool) -> bool:
        """Whether an export with unseen content has replaced the one that the item was read from."""
        export = version.export
        is_rewritten = version.digest not in self._seen or self._seen[version.digest][1] < version.modified_time
        return (
            id(export) in self._unseen_exports
            and self._locations[id(export)] in previous.locations
            and self.is_latest(export)
            and (is_rewritten or (is_relisted and previous.is_removed))
        )

    def mark_removed(self, keys: Collection[str]) -> None:
        for key in keys:
            self.items[key] = self.items.get(key, ItemHistory())._replace(recency=Recency.UNPROVEN, is_removed=True)

    def forget_location(self, key: str, location: str) -> None:
        if previous := self.items.get(key):
            self.items[key] = previous._replace(locations=[other for other in previous.locations if other != location])

    def save_state(self) -> None:
        for record, (export, digest, modified_time) in self._records:
            self._seen[digest] = self.get_first_run(record), max(modified_time, self._seen.get(digest, (0, 0))[1])
            if self.is_latest(export):
                self._addresses[self._locations[id(export)]] = export.address
        text = json.dumps({"seen": self._seen, "addresses": self._addresses, "items": self.items})
        if self._records and text != self._stored_json:
            write_text(self._file, text)


def _sort_digests(versions: Sequence[_Version]) -> list[str]:
    return sorted({version.digest for version in versions})


def _get_modified_time(record: Record) -> float:
    return record.times.exported_at.timestamp() if isinstance(record, Item) else 0


def _compute_digest(record: Record, public_groups: Sequence[str]) -> str:
    """Hash the parsed `record`, so that the digest does not depend on path, compression, dump format or row order.

    Digests are stored, so only built-in types are hashed: the repr of a class would include its identifiers.
    """
    details: object = sorted(record.children) if isinstance(record, Container) and record.children is not None else None
    if isinstance(record, Item):
        files = (
            (file.bundle, file.name, file.md5 or file.source.size, *map(_serialize_policies, policies))
            for file in record.files
            for policies in [(file.policies, file.bundle_policies)]
        )
        details = record.state.value, record.is_discoverable, str(record.last_modified), sorted(map(ascii, files))
    values = sorted(value[:2] for value in record.metadata)
    parts = record.handle, sorted(record.parents), values, _serialize_policies(record.policies), public_groups, details
    return compute_hash(*parts)[:_DIGEST_LENGTH]


def _serialize_policies(policies: Policies) -> list[tuple[str, ...]] | None:
    return None if policies is None else sorted(tuple(map(str, policy)) for policy in policies)
