"""Merge the exports into one site, deduplicating the objects that several exports or rows describe."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from schemas.access import Access, AccessDecision, select_strictest
from schemas.sources import compute_hash
from transforms.dspace.access_rules import evaluate_repository
from transforms.dspace.embargo import EmbargoFields
from transforms.dspace.fields import build_field_matcher, find_cited_handle
from transforms.dspace.model import (
    Bitstream,
    Container,
    Format,
    Group,
    Item,
    Kind,
    Person,
    ReadFailure,
    Record,
    Repository,
    State,
)
from transforms.dspace.tree import get_full_path

REPEATED_ITEMS = "repeats of an item"
REPEATED_FILES = "repeats of a file"

_LIMITATIONS = {
    Kind.SHEET: "A sheet has no policies, checksums, people or names of collections. What it does not mark has unknown "
    "access, and some of that may be restricted.",
    Kind.SAF: "Simple Archive Format has no policies, checksums, people, withdrawn items or names of collections. "
    "It includes restricted files unmarked, so access is unknown and some may be restricted.",
    Kind.DEPOSIT: "A METS deposit seldom has policies, and has no people or collections. Where access is unknown, some "
    "files may be restricted.",
    Kind.AIP: "AIPs do not say which items are unlisted, and have no drafts, old versions or relationships.",
    Kind.DATABASE: "A database does not say which fields the site hides: name those with --hide-field.",
}


@dataclass
class Site:
    """Records by key. `input_counts` counts the objects in the exports before deduplication."""

    exports: Sequence[Repository]
    items: dict[str, Item] = field(default_factory=dict)
    collections: dict[str, Container] = field(default_factory=dict)
    communities: dict[str, Container] = field(default_factory=dict)
    people: dict[str, Person] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    formats: dict[str, Format] = field(default_factory=dict)
    failures: list[ReadFailure] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)
    input_counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def merge_exports(exports: Iterable[Repository], today: date, embargo_fields: Sequence[str]) -> Site:
    """Evaluate the access in each export separately, then merge them. The stricter of two decisions applies."""
    site = Site(sorted(exports, key=_get_precedence))
    fields = EmbargoFields(embargo_fields, today)
    for export in site.exports:
        evaluate_repository(export, today, fields)
        _adopt_cited_handles(export)
        _count_objects(export, site)
        for record in export.records:
            record.origin, record.decided_by = export, export.kind.value
        for item in export.items:
            if (existing := site.items.setdefault(item.key, item)) is not item:
                _merge_item(item, existing, site.excluded)
        _add_records(site.collections, export.collections, site.excluded, "repeats of a collection")
        _add_records(site.communities, export.communities, site.excluded, "repeats of a community")
        site.people = export.people | site.people
        site.groups = export.groups | site.groups
        site.formats = export.formats | site.formats
        site.failures += export.failures
        site.excluded += export.excluded
    _restrict_shared_files(site)
    _add_unnamed_collections(site)
    site.notes = list(dict.fromkeys(_list_notes(site, embargo_fields, fields.seen)))
    return site


def assign_file_ids(item: Item) -> Iterator[tuple[str, Bitstream]]:
    """Yield each file with an id from its item, bundle and name, which every kind of export provides."""
    seen: Counter[tuple[str, str]] = Counter()
    # Files with the same name are numbered by `sequence`, which reordering a bundle does not change.
    ids = {}
    for index, file in sorted(enumerate(item.files), key=lambda pair: pair[1].sequence or 0):
        bundle_and_name = file.bundle.upper(), file.name
        ids[index] = compute_hash("dspace", item.key, *bundle_and_name, seen[bundle_and_name])
        seen[bundle_and_name] += 1
    return ((ids[index], file) for index, file in enumerate(item.files))


def reconcile_decisions(first: AccessDecision, second: AccessDecision) -> AccessDecision:
    """Return the stricter decision, except that a known access overrides `unknown`."""
    return select_strictest([decision for decision in (first, second) if decision.access != Access.UNKNOWN] or [first])


def _get_precedence(export: Repository) -> tuple[int, float, str]:
    return -list(Kind).index(export.kind), -export.exported_at.timestamp(), export.address


def _count_objects(export: Repository, site: Site) -> None:
    site.input_counts.update(
        communities=len(export.communities),
        collections=len(export.collections),
        items=len(export.items),
        files=sum(len(item.files) for item in export.items),
        links=sum(len(item.parents) for item in export.items),
        people=len(export.people),
        groups=len(export.groups),
    )
    site.excluded["repeats of a person"] += len(export.people.keys() & site.people.keys())
    site.excluded["repeats of a group"] += len(export.groups.keys() & site.groups.keys())


def _adopt_cited_handles(export: Repository) -> None:
    """Sheets and some SAF items have their handle only in a URI. A handle that two items cite is ignored."""
    if export.kind in (Kind.DATABASE, Kind.AIP):
        return
    cited = {item.key: item.handle or find_cited_handle(item.metadata) for item in export.items}
    counts = Counter(cited.values())
    for item in export.items:
        if not item.handle and (handle := cited[item.key]) and counts[handle] == 1:
            item.key = item.handle = handle


def _add_records[R: Record](existing: dict[str, R], records: Iterable[R], excluded: Counter[str], cause: str) -> None:
    for record in records:
        first = existing.setdefault(record.key, record)
        first.decision = reconcile_decisions(first.decision, record.decision)
        excluded[cause] += first is not record


def _merge_item(other: Item, item: Item, excluded: Counter[str]) -> None:
    excluded[REPEATED_ITEMS] += 1
    excluded["repeats of a link"] += len(set(item.parents) & set(other.parents))
    item.parents = tuple(dict.fromkeys(item.parents + other.parents))
    item.decision = reconcile_decisions(item.decision, other.decision)
    item.file_decision = reconcile_decisions(item.file_decision, other.file_decision)
    item.state = other.state if item.state == State.LIVE else item.state
    item.lists_files = item.lists_files or other.lists_files
    if item.times.as_of and other.times.as_of:
        item.times = max(item.times, other.times)
    existing = dict(assign_file_ids(item))
    restricted = [file.decision for file in item.files if file.is_original and file.decision.is_restricted]
    for file_id, file in assign_file_ids(other):
        if duplicate := existing.get(file_id):
            excluded[REPEATED_FILES] += 1
            duplicate.decision = reconcile_decisions(duplicate.decision, file.decision)
            if duplicate.source.problem and not file.source.problem:
                duplicate.source = file.source
        else:
            # SAF renames files, so one of unknown access may be the restricted one.
            if restricted and file.decision.access == Access.UNKNOWN:
                file.decision = select_strictest(restricted)
            item.files.append(file)
    if item.file_decision.access not in (Access.PUBLIC, Access.UNKNOWN):
        for file in item.files:
            file.decision = select_strictest((file.decision, item.file_decision))


def _restrict_shared_files(site: Site) -> None:
    """A sheet may reference a file that another row, or a SAF item built from the sheet, restricts."""
    files = [file for item in site.items.values() for file in item.files]
    if unknown := [file for file in files if file.decision.access == Access.UNKNOWN]:
        restricted = {get_full_path(file.source): file.decision for file in files if file.decision.is_restricted}
        for file in unknown:
            file.decision = restricted.get(get_full_path(file.source), file.decision)


def _add_unnamed_collections(site: Site) -> None:
    """Sheets and SAF identify a collection only by its handle or UUID."""
    for export in site.exports:
        keys = (key for item in export.items for key in item.parents) if export.kind in (Kind.SHEET, Kind.SAF) else ()
        for key in keys:
            if key not in site.collections:
                handle = key if "/" in key else ""
                site.collections[key] = Container(key=key, handle=handle, origin=export, decided_by=export.kind)
                site.input_counts["unnamed collections"] += 1


def _list_notes(site: Site, embargo_fields: Sequence[str], seen: set[str]) -> Iterator[str]:
    for export in site.exports:
        if export.items:
            yield _LIMITATIONS[export.kind]
        yield from sorted(export.notes)
    for name in embargo_fields:
        if site.items and not any(map(build_field_matcher([name]), seen)):
            yield f"No item has the embargo field {name}. If that is mistyped, embargoed files are extracted."
