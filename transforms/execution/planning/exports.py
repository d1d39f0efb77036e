"""Replace the listed plain sources with the files that DSpace exports describe."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from schemas.access import Access, is_stricter
from schemas.codes import TRANSIENT_CODES
from schemas.job import Job
from schemas.records import ExportSummary
from schemas.sources import Source
from transforms.dspace.bitstream_sources import list_site_sources, mark_unknown_access
from transforms.dspace.catalogue import (
    CatalogueWriter,
    StoredRecords,
    find_deleted_keys,
    get_records_by_table,
    read_identities,
    read_stored_records,
)
from transforms.dspace.discovery import Discovery
from transforms.dspace.export_ordering import compare_with_stored, drop_outdated_items
from transforms.dspace.fields import build_hidden_predicate
from transforms.dspace.history import ExportHistory
from transforms.dspace.identity import reject_other_sites
from transforms.dspace.listings import collect_listings, find_absent, find_delisted, withdraw_records
from transforms.dspace.merging import Site, merge_exports
from transforms.dspace.model import Kind, Repository
from transforms.dspace.orphan_files import UNOWNED
from transforms.dspace.tree import Tree, get_full_path
from transforms.execution.planning import access_changes
from transforms.execution.planning.content_hashes import get_file_identity
from transforms.execution.planning.revocation import commit_revocations
from transforms.sources.export_detection import TYPES_WITHOUT_RECORD, ExportType, is_aip_path
from transforms.sources.walking import covers_path, is_within, iter_ancestors
from transforms.store.manifest import ManifestEntry, read_manifest
from transforms.store.output import Output

_NO_DATABASE_NOTE = (
    "An assetstore was given without its database, so its files have unknown access and some may be restricted. "
    "Add the database dump as an input to determine their access."
)
_NO_METS_NOTE = "Files of an AIP have no mets.xml, so their access is unknown and some may be restricted."
_OLDER_NOTE = (
    "This export is not provably newer than an earlier one, so it lifts no restriction. Files that remain restricted: "
    "{:,}. To lift their restriction, edit their items in DSpace and export again to the same path."
)
_MAX_LISTED_NAMES = 100
_UNUSED_NOTE = "--assetstore was given, but no input is a DSpace database."


def apply_exports(
    job: Job, listed: dict[str, Source], sibling_records: Sequence[Source], readable_inputs: Collection[str]
) -> tuple[dict[str, Source], ExportSummary]:
    """Return the sources to extract. Revocations are committed before this returns."""
    output = Output(job.output)
    entries, earlier = list(read_manifest(output)), read_stored_records(output)
    # The input list is not read as a sheet.
    sibling_records = [source for source in sibling_records if source.path != job.input_list]
    default_encoding = job.extraction.default_encoding
    discovery = Discovery([*listed.values(), *sibling_records], job.databases, dict(job.assetstores), default_encoding)
    reject_other_sites(discovery.exports, read_identities(output, earlier) if discovery.exports else {})
    has_outdated = drop_outdated_items(discovery.exports, earlier["items"])
    history = ExportHistory(output, discovery.exports)
    site = merge_exports(discovery.exports, job.today, job.extraction.embargo_fields)
    listings, item_count = collect_listings(site, history.get_first_run), len(site.items)
    absent_keys = find_absent(site, earlier, history, _find_fully_read(site, listed, readable_inputs))
    recencies = compare_with_stored(site, earlier, history, listings)
    has_outdated |= len(site.items) < item_count
    delisted = find_delisted(site, earlier, listings, absent_keys)
    withdraw_records(site, delisted)
    restricted_count = access_changes.restore_item_access(site, earlier["items"], recencies, job.today)
    access_changes.restore_sheet_embargoes(job, site, earlier["items"])
    discovery.claim_restricted_subdirectories(site)
    is_hidden = build_hidden_predicate(job.extraction.hide_fields)
    sources = {source.doc_id: source for source in list_site_sources(site, is_hidden, job.include_closed)}
    restricted_count += access_changes.restore_file_access(job, sources, entries, earlier["items"], recencies)
    if restricted_count:
        site.notes.append(_OLDER_NOTE.format(restricted_count))
    _claim_aliases(discovery.tree, sources, listed)

    deleted_keys = find_deleted_keys(site, earlier)
    history.mark_removed(deleted_keys["items"] | (delisted & {*site.items, *earlier["items"]}))
    history.save_state()
    withdrawn = {
        key for key, row in earlier["items"].items() if key in delisted and row.decision.access != Access.WITHDRAWN
    }
    site.notes += _format_names("Items withdrawn because their parent no longer lists them", withdrawn)
    unrestricted_files = list(access_changes.find_unrestricted_files(entries, sources))
    site.notes += _format_names("Files whose restriction this run lifted", unrestricted_files)
    new_sources: dict[str, Source | None] = dict(sources)
    for entry in (entry for entry in entries if entry.doc_id not in new_sources):
        if access_changes.is_deleted(entry, site, discovery.tree, deleted_keys["items"]):
            new_sources[entry.doc_id] = None
        else:
            new_sources[entry.doc_id] = source = access_changes.reevaluate_access(job, entry.source, site, delisted)
            if discovery.tree.is_claimed(source):
                sources[entry.doc_id] = source
    unclaimed = [source for source in listed.values() if not discovery.tree.is_claimed(source)]
    for source in _resolve_unclaimed_sources(unclaimed, entries, new_sources, site, earlier):
        sources[source.doc_id] = source
    restricted = discovery.sheet_evidence.restrict_sources(job, sources, entries, site.notes)
    sources |= restricted
    new_sources |= {doc_id: source for doc_id, source in restricted.items() if source.is_withheld}

    if job.prune and not site.failures and not has_outdated and not any(source.problem for source in listed.values()):
        _prune_records(site, earlier, deleted_keys, readable_inputs)
    revocations = list(access_changes.find_revocations(entries, new_sources))
    writer = CatalogueWriter(job, site, earlier, deleted_keys, delisted)
    must_revoke = revocations or withdrawn or _has_access_tightened(site, earlier, deleted_keys)
    catalogue = commit_revocations(job, revocations, writer.write_tables) if must_revoke else writer.write_tables()
    return sources, ExportSummary(
        catalogue=catalogue,
        notes=tuple(_build_notes(job, site, sources)),
        removed_count=sum(source is None and not entry.source.problem for entry, source in revocations),
        revoked_count=sum(bool(entry.page_count and source and source.is_withheld) for entry, source in revocations),
    )


def _find_fully_read(site: Site, listed: Mapping[str, Source], readable_inputs: Collection[str]) -> list[Repository]:
    """Return the package directories that an input covers, and in which no file has a transient error."""
    unreadable = [
        get_full_path(source) for source in listed.values() if source.problem and source.problem.code in TRANSIENT_CODES
    ]
    archives = {source.path for source in listed.values() if source.members}
    return [
        export
        for export in site.exports
        if export.kind in (Kind.SAF, Kind.AIP)
        and not any(is_within(path, export.address) for path in unreadable)
        and (
            not archives.isdisjoint([export.address, *iter_ancestors(export.address)])
            or any(covers_path(input_path, f"{export.address}/*") for input_path in readable_inputs)
        )
    ]


def _format_names(label: str, names: Collection[str]) -> list[str]:
    listed = ", ".join(sorted(names)[:_MAX_LISTED_NAMES]) + (", ..." if len(names) > _MAX_LISTED_NAMES else "")
    return [f"{label} ({len(names):,}): {listed}."] if names else []


def _claim_aliases(tree: Tree, sources: Mapping[str, Source], listed: Mapping[str, Source]) -> None:
    """Claim the listed links to the files of an export, so that they are not extracted as plain files."""
    paths: dict[str, set[str]] = {}
    for source in sources.values():
        paths.setdefault(source.file_fingerprint, set()).add(source.path)
    candidates = [
        source
        for source in listed.values()
        if source.fingerprint and source.path not in paths.get(source.file_fingerprint, [source.path])
    ]
    fingerprints = {source.file_fingerprint for source in candidates}
    claimed = {get_file_identity(path) for fingerprint in fingerprints for path in paths[fingerprint]}
    tree.mark_claimed(file for file in candidates if not file.members and get_file_identity(file.path) in claimed)


def _resolve_unclaimed_sources(
    unclaimed: Sequence[Source],
    entries: Sequence[ManifestEntry],
    new_sources: Mapping[str, Source | None],
    site: Site,
    earlier: StoredRecords,
) -> Iterator[Source]:
    """Yield the sources that no export of this run names. A source retains the record from an earlier export."""
    sources_by_location = {
        entry.source.location_id: new_sources[entry.doc_id]
        for entry in entries
        if entry.source.bitstream and entry.source.bitstream.item_id
    }
    has_had_database = any(stored.kind == Kind.DATABASE for table in earlier.values() for stored in table.values())
    for source in unclaimed:
        if source.doc_id in sources_by_location:
            if (stored := sources_by_location[source.doc_id]) and stored.location_id == source.doc_id:
                is_unchanged = source.problem or source.fingerprint == stored.fingerprint
                yield stored if is_unchanged else source._replace(bitstream=stored.bitstream)
        elif source.export_type == ExportType.ASSET and has_had_database:
            site.excluded[UNOWNED] += 1
        elif source.export_type in TYPES_WITHOUT_RECORD or is_aip_path(get_full_path(source)):
            yield mark_unknown_access(source)
        else:  # Clear the export type of a file that is not an export, so that later runs do not inspect it.
            was_inspected = source.export_type in (ExportType.SHEET, ExportType.DUMP)
            yield source._replace(export_type="") if was_inspected else source


def _prune_records(
    site: Site, earlier: StoredRecords, deleted_keys: dict[str, set[str]], readable_inputs: Collection[str]
) -> None:
    sources = {stored.source for table in earlier.values() for stored in table.values()}
    covered = {name for name in sources if any(covers_path(path, name.partition("!/")[0]) for path in readable_inputs)}
    for table, records in get_records_by_table(site).items():
        deleted_keys[table] |= {
            key for key, row in earlier[table].items() if key not in records and row.source in covered
        }


def _has_access_tightened(site: Site, earlier: StoredRecords, deleted_keys: dict[str, set[str]]) -> bool:
    items = ((site.items[key].decision, row.decision) for key, row in earlier["items"].items() if key in site.items)
    return bool(deleted_keys["items"]) or any(new.is_restricted and is_stricter(new, old) for new, old in items)


def _build_notes(job: Job, site: Site, sources: Mapping[str, Source]) -> Iterator[str]:
    yield from site.notes
    if skipped_counts := +site.excluded:
        yield f"Left out: {', '.join(f'{cause} ({count:,})' for cause, count in skipped_counts.items())}."
    export_types = {file.export_type for file in sources.values() if file.bitstream and not file.bitstream.item_id}
    if ExportType.ASSET in export_types:
        yield _NO_DATABASE_NOTE
    if ExportType.AIP_FILE in export_types:
        yield _NO_METS_NOTE
    if job.assetstores and not any(export.kind == Kind.DATABASE for export in site.exports):
        yield _UNUSED_NOTE
