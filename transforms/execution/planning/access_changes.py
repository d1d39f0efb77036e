"""Reconcile the access in this run's exports with that of the committed documents.

An older or less complete export never lifts a restriction. Any evidence of a restriction revokes the content.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date

from schemas.access import RESTRICTED_ACCESS, Access, AccessDecision, is_stricter, select_strictest
from schemas.job import Job
from schemas.sources import BitstreamRecord, ProcessingMode, Source, is_original
from transforms.dspace.bitstream_sources import apply_decision, get_decision
from transforms.dspace.catalogue import StoredRecord
from transforms.dspace.embargo import EmbargoFields
from transforms.dspace.history import Recency
from transforms.dspace.merging import Site
from transforms.dspace.model import Item, Kind, State, Value
from transforms.dspace.tree import Tree
from transforms.execution.planning.revocation import Revocation
from transforms.store import unsharded_tables
from transforms.store.manifest import ManifestEntry
from transforms.store.output import Output


def _should_retain_decision(
    earlier: AccessDecision, earlier_kind: str, decision: AccessDecision, kind: str, today: date, is_unproven: bool
) -> bool:
    """Return True if the export is too old, or of the wrong `kind`, to replace the `earlier` decision."""
    if earlier.embargo_until and earlier.embargo_until <= today:
        return False
    if is_unproven and earlier.access != Access.UNKNOWN and is_stricter(earlier, decision):
        return True
    if earlier_kind == kind:
        return False
    new_access = decision.access
    if earlier.access == Access.UNLISTED:
        return new_access in (Access.PUBLIC, Access.UNKNOWN) and kind != Kind.DATABASE
    # An AIP may be older than the dump, and lacks old versions and some dates.
    return earlier.is_restricted and (
        new_access == Access.UNKNOWN or (earlier_kind == Kind.DATABASE and new_access not in RESTRICTED_ACCESS)
    )


def _apply_lease_expiry(decision: AccessDecision, today: date) -> AccessDecision:
    return AccessDecision(Access.RESTRICTED) if decision.public_until and decision.public_until < today else decision


def restore_item_access(
    site: Site, earlier: Mapping[str, StoredRecord], recencies: Mapping[str, Recency], today: date
) -> int:
    """Restore the access of each item whose export is not provably newer. Return the count of restricted files."""
    restricted_count = 0
    for key, item in site.items.items():
        if not (stored := earlier.get(key)):
            continue
        if recencies[key] == Recency.OLDER:
            item.times = stored.times
        elif not item.times.as_of:  # An export without dates must not erase the stored ones.
            item.times, item.last_modified = item.times._replace(as_of=stored.times.as_of), stored.last_modified
        decision = _apply_lease_expiry(stored.decision, today)
        is_unproven = recencies[key] != Recency.NEWER
        if _should_retain_decision(decision, stored.kind, item.decision, item.decided_by, today, is_unproven):
            if decision.is_restricted and is_unproven:
                restricted_count += sum(file.is_original and not file.decision.is_restricted for file in item.files)
            item.decision, item.decided_by = decision, stored.kind
            item.state = State.WITHDRAWN if decision.access == Access.WITHDRAWN else item.state
            _restrict_files(item, decision)
    return restricted_count


def _restrict_files(item: Item, decision: AccessDecision) -> None:
    item.file_decision = select_strictest((item.file_decision, decision))
    for file in item.files:
        file.decision = select_strictest((file.decision, decision))


def restore_sheet_embargoes(job: Job, site: Site, earlier: Mapping[str, StoredRecord]) -> None:
    """Apply the embargoes that a sheet without files stated before another export provided the files."""
    keys = {
        key
        for key, item in site.items.items()
        if key in earlier
        and earlier[key].kind == Kind.SHEET != item.decided_by
        and item.decision.access == Access.UNKNOWN
    }
    fields = EmbargoFields(job.extraction.embargo_fields, job.today)
    for row in unsharded_tables.read_table_rows(Output(job.output), "items") if keys else ():
        values = (Value(**value) for value in row["metadata"])
        if row["item_id"] in keys and (decision := fields.evaluate_metadata(values, has_policies=False)):
            item = site.items[row["item_id"]]
            item.decided_by = Kind.SHEET.value
            _restrict_files(item, decision)


def restore_file_access(
    job: Job,
    sources: dict[str, Source],
    entries: Sequence[ManifestEntry],
    earlier: Mapping[str, StoredRecord],
    recencies: Mapping[str, Recency],
) -> int:
    """Return the number of files that remain restricted because their export is not provably newer."""
    stored_bitstreams = {entry.doc_id: entry.source.bitstream for entry in entries if entry.source.bitstream}
    # SAF renames files, so a new name in an item may be that of its restricted file.
    originals = (old for old in stored_bitstreams.values() if is_original(old.bundle))
    restricted_by_item = {old.item_id: old for old in originals if get_decision(old).is_restricted}
    listed = {(key, stored.kind) for key, stored in earlier.items()}
    restricted_count = 0
    for doc_id, source in sources.items():
        if not (new := source.bitstream) or not new.item_id:
            continue
        old, recency = stored_bitstreams.get(doc_id), recencies[new.item_id]
        is_unproven, is_replaced = recency != Recency.NEWER, not old or (new.md5 and old.md5 != new.md5)
        if recency == Recency.OLDER and is_replaced and (new.item_id, new.decided_by) in listed:
            # The file may have been deleted or redacted since that export.
            decision, kind = AccessDecision(Access.RESTRICTED), new.decided_by
        elif old := old or restricted_by_item.get(new.item_id):
            decision, kind = _apply_lease_expiry(get_decision(old), job.today), old.decided_by
        else:
            continue
        if _should_retain_decision(decision, kind, get_decision(new), new.decided_by, job.today, is_unproven):
            sources[doc_id] = source._replace(bitstream=apply_decision(new, decision, kind, job.include_closed))
            restricted_count += is_unproven
    return restricted_count


def is_deleted(entry: ManifestEntry, site: Site, tree: Tree, deleted_items: Collection[str]) -> bool:
    """Return True if an export replaces or deletes the document of `entry`, which this run did not find."""
    bitstream = entry.source.bitstream
    # An unreadable dump also claims its assetstore, but does not show which files were deleted.
    if tree.is_claimed(entry.source) and not (bitstream and bitstream.decided_by == Kind.DATABASE):
        return True
    if bitstream is None:
        return False
    if bitstream.item_id in deleted_items:
        return True
    item = site.items.get(bitstream.item_id)
    if item is None or item.origin is None or not item.lists_files:
        return False
    # A sheet may name only some of an item's files.
    return item.origin.kind != Kind.SHEET or bitstream.decided_by == Kind.SHEET


def reevaluate_access(job: Job, source: Source, site: Site, delisted: Collection[str]) -> Source:
    """Return `source` with its access as of today. Its export is not among this run's inputs."""
    old = source.bitstream
    if old is None or not old.item_id:
        return source
    decision, kind = _apply_lease_expiry(get_decision(old), job.today), old.decided_by
    item = site.items.get(old.item_id)
    if item and item.file_decision.is_restricted and is_stricter(item.file_decision, decision):
        decision, kind = item.file_decision, item.decided_by
    if is_delisted := old.item_id in delisted:
        decision = AccessDecision(Access.WITHDRAWN)
    if not job.include_closed and (old.is_record_restricted or is_delisted or (item and item.decision.is_restricted)):
        old = old._replace(title="", is_record_restricted=True)
    return source._replace(bitstream=apply_decision(old, decision, kind, job.include_closed))


def find_unrestricted_files(entries: Sequence[ManifestEntry], sources: Mapping[str, Source]) -> Iterator[str]:
    """Yield the names of the committed documents whose restriction this run lifts."""
    for entry in entries:
        old, new = entry.source.bitstream, sources.get(entry.doc_id, entry.source).bitstream
        if old and new and is_original(new.bundle) and new.access not in RESTRICTED_ACCESS:
            was_hidden = old.access in RESTRICTED_ACCESS or old.access == Access.UNLISTED
            if was_hidden and new.access != old.access:
                yield f"{new.filename} ({new.handle})" if new.handle else new.filename


def find_revocations(
    entries: Sequence[ManifestEntry], new_sources: Mapping[str, Source | None]
) -> Iterator[Revocation]:
    """Yield the documents whose access has tightened. In `new_sources`, None marks a deleted document."""
    for entry in (entry for entry in entries if entry.doc_id in new_sources):
        source = new_sources[entry.doc_id]
        if source is None or _has_access_tightened(entry.source.bitstream, source.bitstream):
            yield entry, source


def _has_access_tightened(old: BitstreamRecord | None, new: BitstreamRecord | None) -> bool:
    if old is None or new is None:
        return False
    is_text_revoked = old.mode == ProcessingMode.EXTRACT and new.mode != ProcessingMode.EXTRACT
    has_changed = new.access not in (Access.UNKNOWN, old.access)
    is_stricter_now = has_changed and is_stricter(get_decision(new), get_decision(old))
    return is_text_revoked or is_stricter_now or bool(old.title and not new.title)
