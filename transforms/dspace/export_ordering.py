"""Drop outdated exports and items, so that reading an old export after a newer one restores nothing."""

import itertools
from collections.abc import Mapping, Sequence

from transforms.dspace.catalogue import StoredRecord, StoredRecords
from transforms.dspace.history import ExportHistory, Recency, get_location
from transforms.dspace.listings import Listings
from transforms.dspace.merging import Site
from transforms.dspace.model import Item, Kind, Repository

_OUTDATED = "items that a later export has changed or deleted"


def drop_outdated_items(exports: Sequence[Repository], stored: Mapping[str, StoredRecord]) -> bool:
    """Remove the items of which a later state is known, and return whether there were any. Their files stay claimed."""
    count = sum(len(export.items) for export in exports)
    newest = {(row.kind, key): row.last_modified for key, row in stored.items() if row.last_modified}
    for export in exports:
        for item in export.items:
            if last_modified := item.last_modified:
                newest[export.kind, item.key] = max(last_modified, newest.get((export.kind, item.key), last_modified))
    for export in exports:
        dated = ((item.key, item.times.as_of) for item in export.items if item.last_modified)
        outdated_keys = {key for key, as_of in dated if as_of and as_of < newest.get((export.kind, key), as_of)}
        if outdated_keys and export.kind == Kind.DATABASE:
            export.items, export.collections, export.communities, export.is_complete = [], [], [], False
            export.notes = {f"Skipped {export.address}: a later state of its site is known."}
        elif outdated_keys:
            export.items = [item for item in export.items if item.key not in outdated_keys]
            export.excluded[_OUTDATED] += len(outdated_keys)
    for dump, other in itertools.permutations([export for export in exports if export.is_complete], 2):
        _drop_deleted_items(dump, other)
    return sum(len(export.items) for export in exports) < count


def _drop_deleted_items(dump: Repository, other: Repository) -> None:
    """Remove from `dump` the items that `other`, a dump of the same site, lacks although they are older than it."""
    keys = {item.key for item in other.items} | {item.key for item in dump.items if not item.handle}
    if any(item.handle in keys for item in dump.items):
        is_superseded, as_of = False, other.items[0].times.as_of
        if get_location(dump.kind, dump.address) == get_location(other.kind, other.address):
            is_superseded, as_of = dump.address < other.address, None
        retained = [
            item
            for item in dump.items
            if item.key in keys or not (is_superseded or (as_of and item.last_modified and item.last_modified <= as_of))
        ]
        dump.excluded[_OUTDATED] += len(dump.items) - len(retained)
        dump.items = retained


def compare_with_stored(
    site: Site, stored: StoredRecords, history: ExportHistory, listings: Listings
) -> dict[str, Recency]:
    """Return the recency of each item, and remove from `site` the items that were deleted after their export."""
    rows, dumps = stored["items"], _index_newest_dump_rows(stored["items"])
    containers = (site.collections | site.communities).items()
    unseen = {key: container for key, container in containers if history.is_unseen(container)}
    relisted = {child for key in unseen for child in listings.get(key, ())}
    old_parents = {key: row.parents for key, row in (stored["collections"] | stored["communities"]).items()}
    moved = {key for key in unseen.keys() & old_parents.keys() if set(unseen[key].parents) - set(old_parents[key])}
    while descendants := {key for key, container in containers if moved.intersection(container.parents)} - moved:
        moved |= descendants

    def find_dump_row(item: Item) -> StoredRecord | None:
        candidates = (dumps[key] for key in (item.key, *item.parents) if key in dumps)
        return max(candidates, key=lambda row: row.times, default=None)

    def has_moved(item: Item) -> bool:
        row = rows.get(item.key)
        has_new_owner = bool(row and row.parents and item.parents and item.parents[0] not in row.parents)
        return (has_new_owner and history.is_unseen(item)) or not moved.isdisjoint(item.parents)

    # An item without a row is compared with the newest dump of its site, which lacked it.
    references = {key: rows.get(key) or find_dump_row(item) for key, item in site.items.items()}
    new_keys = site.items.keys() - rows.keys() - history.items.keys()
    deleted = {key for key in new_keys if _is_deleted(site.items[key], references[key], history)}
    history.mark_removed(deleted)
    references |= dict.fromkeys(new_keys - deleted)
    comparisons = [(item, references[key], key in relisted, has_moved(item)) for key, item in site.items.items()]
    recencies = history.compare_items(comparisons)
    for key in site.items.keys() - rows.keys():
        if history.items[key].is_removed or recencies[key] == Recency.OLDER:
            del site.items[key]
            site.excluded[_OUTDATED] += 1
    return recencies


def _index_newest_dump_rows(stored: Mapping[str, StoredRecord]) -> dict[str, StoredRecord]:
    """Map each item and collection key to a row from the newest dump that contained it."""
    dumped = [(key, row) for key, row in stored.items() if row.kind == Kind.DATABASE and row.times.as_of]
    dumped.sort(key=lambda pair: pair[1].times)
    return {indexed_key: row for key, row in dumped for indexed_key in (key, *row.parents)}


def _is_deleted(item: Item, dump_row: StoredRecord | None, history: ExportHistory) -> bool:
    """Whether `item` existed before the dump of `dump_row`, which lacks it."""
    if not (item.last_modified and item.origin and dump_row and dump_row.times.as_of):
        return False
    if difference := item.times.compare_dates(dump_row.times, item.decided_by, dump_row.kind):
        return difference < 0
    is_replacement = item.origin.address == dump_row.source and history.has_location(item.origin)
    is_earlier = item.decided_by == Kind.DATABASE and item.last_modified <= dump_row.times.as_of and not is_replacement
    return is_earlier or item.times.exported_at < dump_row.times.exported_at
