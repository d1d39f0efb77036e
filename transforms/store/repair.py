"""Detects damaged table files at the start of a run, and prepares the output for their rows to be replaced."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from schemas.access import RESTRICTED_ACCESS, Access
from schemas.codes import DocumentStatus
from schemas.extras import Attachment
from schemas.sources import MOVED, BitstreamRecord, Member, ProcessingMode, Source
from schemas.tables import MANIFEST_TABLE, SHARD_TABLES, TABLES, UNMANAGED
from transforms.filesystems import files
from transforms.store import integrity, manifest, search_files
from transforms.store.output import PLACEHOLDER, UNSHARDED_PREFIX, Output
from transforms.store.parquet import DamagedFileError, open_parquet, read_rows, scan_rows, write_temporary_file

_ESTIMATED_PAGE_BYTES = 16_000


def repair_output(output: Output, fingerprints: integrity.Fingerprints) -> list[str]:
    """Delete or rebuild each damaged file, and return their paths. Can be repeated after an interruption."""
    verified = integrity.read_verified(output)
    unverified_files = [
        (table, shard)
        for table, shards in fingerprints.items()
        for shard, fingerprint in shards.items()
        if verified.get(table, {}).get(shard) != fingerprint
    ]
    checks = files.map_io(output.root, lambda file_key: _is_intact(output, *file_key), unverified_files)
    damaged = [file_key for file_key, is_intact in zip(unverified_files, checks, strict=True) if not is_intact]
    if damaged:
        with output.journal.lock_for_writing():
            search_files.remove_shard_indexes(output, [shard for _, shard in damaged])
            _repair_files(output, damaged)
        output.journal.bump_snapshot_version()
    if unverified_files:
        integrity.write_verified(output, integrity.list_fingerprints(output, TABLES) if damaged else fingerprints)
    return [str(output.get_shard_path(table, shard)) for table, shard in damaged]


def _is_intact(output: Output, table: str, shard: str) -> bool:
    try:
        with open_parquet(output.get_shard_path(table, shard)) as file:
            row_count = 0
            for index in range(file.num_row_groups):
                (group := file.read_row_group(index, use_threads=False)).validate(full=True)
                row_count += group.num_rows
            if row_count != file.metadata.num_rows or file.schema_arrow.names != TABLES[table].schema.names:
                return False
        if table == MANIFEST_TABLE and shard != PLACEHOLDER:
            list(manifest.read_shard(output, shard, lambda *_: True))
    except DamagedFileError:
        return False
    return True


def _repair_files(output: Output, damaged: list[tuple[str, str]]) -> None:
    """The manifest and `items` record which files are restricted, so each is rebuilt from another table."""
    rebuildable_tables = MANIFEST_TABLE, "items"
    rebuilt = [(table, shard) for table, shard in damaged if table in rebuildable_tables and shard != PLACEHOLDER]
    for table, shard in set(damaged) - set(rebuilt):
        output.get_shard_path(table, shard).unlink()
    has_items = all(table != "items" for table, _ in rebuilt)
    for shard in (shard for table, shard in rebuilt if table == MANIFEST_TABLE):
        if output.get_shard_path("documents", shard).exists():
            tables = " ".join(table for table in SHARD_TABLES if output.get_shard_path(table, shard).exists())
            export_types = dict(scan_rows(output, "items", ("item_id", "export"))) if has_items else {}
            rows = _rebuild_manifest_rows(output, shard, export_types)
            writer = write_temporary_file(output.root, MANIFEST_TABLE, rows, {manifest.TABLES_KEY: tables})
            files.publish_file(writer.path, output.get_shard_path(MANIFEST_TABLE, shard))
        else:
            for table in sorted(SHARD_TABLES, key=lambda table: table == MANIFEST_TABLE):
                output.get_shard_path(table, shard).unlink(missing_ok=True)
    if not has_items:
        damaged_shards = output.list_shards("items")
        writer = write_temporary_file(output.root, "items", _rebuild_item_rows(output))
        new_shard = f"{UNSHARDED_PREFIX}items-{uuid.uuid4().hex[:16]}"
        files.publish_file(writer.path, output.get_shard_path("items", new_shard))
        for shard in damaged_shards:
            output.get_shard_path("items", shard).unlink()


def _rebuild_manifest_rows(output: Output, shard: str, export_types: dict[str, str]) -> Iterator[dict[str, Any]]:
    """The entries match no version, so their documents are extracted again."""
    for row in read_rows(output.get_shard_path("documents", shard)):
        path, *names = row["source"].split("!/")
        source = Source(path, tuple(map(Member, names)), size=row["size_bytes"] or 0)
        if row["parent_doc_id"]:
            source = source._replace(attachment_chain=(Attachment(row["filename"]),))
        if row["access"] != UNMANAGED:
            fields: dict[str, Any] = {name: str(row[name] or "") for name in BitstreamRecord._fields if name in row}
            is_from_list = not row["item_id"] and row["access"] != Access.UNKNOWN
            bitstream = BitstreamRecord(**fields)._replace(
                decided_by=MOVED if is_from_list else export_types.get(row["item_id"], ""),
                is_record_restricted=row["access"] in RESTRICTED_ACCESS and not row["title"],
                mode=ProcessingMode.WITHHOLD if row["status"] == DocumentStatus.WITHHELD else ProcessingMode.EXTRACT,
            )
            source = source._replace(bitstream=bitstream)
        page_count = row["page_count"]
        size = (page_count + 1) * _ESTIMATED_PAGE_BYTES
        entry = manifest.ManifestEntry(row["doc_id"], source, "", frozenset(), (), "", page_count, size, 0, shard)
        yield entry.to_row()


def _rebuild_item_rows(output: Output) -> Iterator[dict[str, Any]]:
    """An item with a restricted file gets the current time, so that no existing export can loosen its access."""
    now = datetime.now(UTC)
    sources = (entry.source for entry in manifest.read_manifest(output))
    bitstreams = [source.bitstream for source in sources if source.bitstream and source.bitstream.item_id]
    unrestricted_access = Access.PUBLIC, Access.UNKNOWN
    restricted_ids = {bitstream.item_id for bitstream in bitstreams if bitstream.access not in unrestricted_access}
    for bitstream in {bitstream.item_id: bitstream for bitstream in bitstreams}.values():
        is_restricted = bitstream.item_id in restricted_ids
        restricted_access = bitstream.access if bitstream.access in RESTRICTED_ACCESS else Access.RESTRICTED
        yield {
            "item_id": bitstream.item_id,
            "handle": bitstream.handle or None,
            "metadata": [],
            "collection_ids": [],
            "state": "withdrawn" if bitstream.access == Access.WITHDRAWN else "live",
            "as_of": now if is_restricted else None,
            "exported_at": now if is_restricted else datetime.fromtimestamp(0, UTC),
            "access": restricted_access if bitstream.is_record_restricted else Access.UNKNOWN,
            "export": bitstream.decided_by,
            "source": "",
        }
