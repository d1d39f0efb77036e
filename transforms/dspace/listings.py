"""Find the records that their parent no longer lists. DSpace omits withdrawn items from recursive exports."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime

from schemas.access import Access, AccessDecision
from transforms.dspace.catalogue import StoredRecord, StoredRecords, get_records_by_table
from transforms.dspace.history import ExportHistory, ItemHistory, get_location
from transforms.dspace.merging import Site
from transforms.dspace.model import Container, Item, Kind, Record, Repository, State

Listings = dict[str, frozenset[str]]


def collect_listings(site: Site, get_first_run: Callable[[Record], int] = lambda _: 0) -> Listings:
    """Return the children of each container: its most recently introduced listing, intersected on a tie."""
    versions: defaultdict[str, list[Container]] = defaultdict(list)
    for export in site.exports:
        for container in (*export.sites, *export.communities, *export.collections):
            if container.children is not None:
                versions[container.key].append(container)
    listings = {}
    for key, containers in versions.items():
        last_run = max(map(get_first_run, containers))
        latest = (version.children or frozenset() for version in containers if get_first_run(version) == last_run)
        listings[key] = frozenset.intersection(*latest)
    return listings


def find_delisted(site: Site, stored: StoredRecords, listings: Listings, absent_keys: Collection[str] = ()) -> set[str]:
    """Return `absent_keys`, the records that a parent omits and no other lists, and their descendants."""
    if not listings and not absent_keys:
        return set()
    records: dict[str, Record | StoredRecord] = {key: row for table in stored.values() for key, row in table.items()}
    records |= {key: record for table in get_records_by_table(site).values() for key, record in table.items()}
    communities = {*site.communities, *stored.get("communities", ())}
    package_dates = (item.times.as_of for export in site.exports if export.kind == Kind.AIP for item in export.items)
    listing_date = max(filter(None, package_dates), default=None)
    parents = {
        key: set(record.parents or ([f"{key.partition('/')[0]}/0"] if key in communities else ()))
        for key, record in records.items()
        if record.handle and not (listing_date and (_get_dump_date(record) or listing_date) > listing_date)
    }
    delisted = set(absent_keys)
    while True:
        listed = {child for key, children in listings.items() if key not in delisted for child in children}
        authoritative = delisted | listings.keys()
        omitted = {key for key in parents.keys() - listed - delisted if not authoritative.isdisjoint(parents[key])}
        if not omitted:
            return delisted
        delisted |= omitted


def _get_dump_date(record: Record | StoredRecord) -> datetime | None:
    """When an item was last modified, if a dump has it. It may have been deposited after an older AIP export."""
    if isinstance(record, StoredRecord):
        return record.last_modified if record.kind == Kind.DATABASE else None
    return record.last_modified if isinstance(record, Item) and record.decided_by == Kind.DATABASE else None


def find_absent(site: Site, stored: StoredRecords, history: ExportHistory, exports: Sequence[Repository]) -> set[str]:
    """SAF and BagIt have no listings, so a record is delisted when an export that replaces its previous one lacks it.

    `exports` are those whose entire directory was read.
    """
    rows = {key: row for table in stored.values() for key, row in table.items()}
    by_location: defaultdict[str, dict[str, StoredRecord]] = defaultdict(dict)
    for key, row in rows.items() if exports else ():
        if row.decision.access != Access.WITHDRAWN and (key in stored["items"] or row.kind == Kind.AIP):
            for location in history.items.get(key, ItemHistory()).locations or [get_location(row.kind, row.source)]:
                by_location[location][key] = row
    locations: defaultdict[str, set[str]] = defaultdict(set)
    for export in site.exports:
        for record in export.records if export.kind != Kind.SHEET else ():
            locations[record.key].add(get_location(export.kind, export.address))
    by_address = sorted(exports, key=lambda export: export.address)
    latest = {get_location(export.kind, export.address): export for export in by_address}
    absent_keys = set()
    for location, export in latest.items():
        for key in _find_missing(export, by_location[location], history) if history.is_latest(export) else ():
            if locations[key] - {location}:
                history.forget_location(key, location)
            else:
                absent_keys.add(key)
    return absent_keys


def _find_missing(export: Repository, rows: Mapping[str, StoredRecord], history: ExportHistory) -> Iterator[str]:
    """The keys of `rows`, read from the location of `export` before, that it would contain if they were live."""
    present = {record.key for record in export.records}
    shared_count = len(present & rows.keys())
    present -= _find_stale_bags(export, rows, history)
    present |= {failure.handle for failure in export.failures}
    containers = {record.key for record in (*export.collections, *export.communities) if record.children is None}
    parents = {key for item in export.items for key in item.parents}
    for key, row in rows.items():
        if key in present or (export.failures and not row.handle):
            continue
        if export.kind == Kind.AIP:
            is_expected = not containers.isdisjoint(row.parents)
        elif parents and row.parents and parents.isdisjoint(row.parents):
            is_expected = False
        elif row.source == export.address:
            is_expected = bool(shared_count or (row.handle and parents and row.parents))
        else:  # A path with a later date may contain a batch of additions.
            is_expected = 2 * shared_count >= len(rows)
        if is_expected:
            yield key


def _find_stale_bags(export: Repository, rows: Mapping[str, StoredRecord], history: ExportHistory) -> set[str]:
    """Return the bags that a recursive export did not rewrite. Only such an export rewrites an unchanged item."""
    bags = [
        (item, item.times.as_of, stored_date)
        for item in export.items
        if item.times.as_of and not item.last_modified and item.parents and item.key in rows
        if (stored_date := rows[item.key].times.as_of)
    ]
    export_dates = {
        item.parents[0]: bagging_date
        for item, bagging_date, stored_date in bags
        if bagging_date > stored_date and not history.is_unseen(item)
    }
    return {
        item.key
        for item, bagging_date, stored_date in bags
        if bagging_date <= stored_date < export_dates.get(item.parents[0], stored_date)
    }


def withdraw_records(site: Site, keys: Collection[str]) -> None:
    decision = AccessDecision(Access.WITHDRAWN)
    for record in (table[key] for table in get_records_by_table(site).values() for key in keys if key in table):
        record.decision = decision
        if isinstance(record, Item):
            record.state, record.file_decision = State.WITHDRAWN, decision
            for file in record.files:
                file.decision = decision
