"""The manifest: the source, version and result of each committed document."""

import functools
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from schemas.codes import Code, Problem, Stage
from schemas.extras import Attachment
from schemas.sources import BitstreamRecord, Member, ProcessingMode, Source
from schemas.tables import MANIFEST, MANIFEST_TABLE
from transforms.store.output import Output
from transforms.store.parquet import open_parquet, read_rows

TABLES_KEY = "pagequarry.tables"
ALERTS_KEY = "pagequarry.alerts"
INCOMPLETE = "incomplete"  # The version of a document whose shard is missing a file.
_BATCH_ROW_COUNT = 4096
# From each stored JSON key to its field of `Source`. The keys are part of the output format, and never change.
_SOURCE_FIELDS = {
    "path": "path",
    "members": "members",
    "size": "size",
    "stamp": "fingerprint",
    "file_stamp": "file_fingerprint",
    "siblings": "sibling_count",
    "position": "position",
    "mount": "mount_point",
    "listed_in": "list_path",
    "metadata": "metadata",
    "problem": "problem",
    "sign": "export_type",
    "holding": "bitstream",
    "attached": "attachment_chain",
    "offset": "offset",
    "access_rows": "access_rows",
}


class ManifestEntry(NamedTuple):
    """`descendants` are the entries of the attachments of an input file, at any depth."""

    doc_id: str
    source: Source
    version: str
    scopes: frozenset[str]
    codes: tuple[Code, ...]
    result_hash: str
    page_count: int
    staged_bytes: int
    seconds: float
    shard: str
    descendants: tuple[ManifestEntry, ...] = ()

    @property
    def document_tree(self) -> tuple[ManifestEntry, ...]:
        return *self.descendants, self

    @property
    def tree_bytes(self) -> int:
        return sum(member.staged_bytes for member in self.document_tree)

    def to_row(self) -> dict[str, Any]:
        return {
            "doc_id": self.doc_id,
            "source": json.dumps(serialize_source(self.source)),
            "version": self.version,
            "reach": " ".join(sorted(self.scopes)),
            "codes": " ".join(self.codes),
            "outcome": self.result_hash,
            "page_count": self.page_count,
            "staged_bytes": self.staged_bytes,
            "seconds": self.seconds,
        }


def serialize_source(source: Source) -> dict[str, Any]:
    """Return the JSON object that the manifest and staged segments store. Nested tuples are stored by position."""
    return {key: getattr(source, field) for key, field in _SOURCE_FIELDS.items()}


def deserialize_source(stored: dict[str, Any]) -> Source:
    fields = {_SOURCE_FIELDS[key]: value for key, value in stored.items()}
    problem, bitstream = fields["problem"], fields.get("bitstream")
    nested: dict[str, Any] = {
        "members": tuple(map(Member._make, fields["members"])),
        "attachment_chain": tuple(Attachment(*values) for values in fields.get("attachment_chain", ())),
        "metadata": tuple(map(tuple, fields["metadata"])),
        "problem": problem and Problem(Stage(problem[0]), Code(problem[1]), *problem[2:]),
        "bitstream": bitstream and BitstreamRecord._make([*bitstream[:-1], ProcessingMode(bitstream[-1])]),
    }
    return Source(**fields | nested)


@functools.cache
def _parse_scopes(names: str) -> frozenset[str]:
    return frozenset(names.split())


def read_manifest(output: Output) -> Iterator[ManifestEntry]:
    list_shards = functools.cache(output.list_table_files)
    for shard in output.list_shards(MANIFEST_TABLE):
        yield from read_shard(output, shard, lambda table, shard: shard in list_shards(table))


def read_managed_sources(output: Output, shard: str) -> Iterator[tuple[str, Source]]:
    """Yield the `doc_id` and source of each document that has a bitstream record or came from an input list."""
    for row in read_rows(output.get_shard_path(MANIFEST_TABLE, shard), ("doc_id", "source")):
        if '"holding": null' not in row["source"] or '"listed_in": ""' not in row["source"]:  # Faster than parsing.
            yield row["doc_id"], deserialize_source(json.loads(row["source"]))


def read_alerts_fingerprint(output: Output, shard: str) -> str:
    """Return the fingerprint of the alert terms that `shard` was scanned for."""
    with open_parquet(output.get_shard_path(MANIFEST_TABLE, shard)) as file:
        return str((file.metadata.metadata or {}).get(ALERTS_KEY.encode(), b"").decode())


def read_shard(
    output: Output, shard: str, has_shard: Callable[[str, str], bool] | None = None
) -> Iterator[ManifestEntry]:
    """Yield an entry for each input file. If `shard` is missing a file, their version is `INCOMPLETE`.

    `has_shard(table, shard)` replaces a file system call for each table.
    """
    descendants: list[ManifestEntry] = []
    with open_parquet(output.get_shard_path(MANIFEST_TABLE, shard)) as file:
        tables = file.metadata.metadata[TABLES_KEY.encode()].decode().split()
        exists = has_shard or (lambda table, _: output.get_shard_path(table, shard).exists())
        missing_tables = {table for table in tables if not exists(table, shard)}
        for batch in file.iter_batches(_BATCH_ROW_COUNT, use_threads=False):
            columns = (batch[name].to_pylist() for name in MANIFEST.names)
            for doc_id, source, version, scopes, codes, result_hash, page_count, size, seconds in zip(
                *columns, strict=True
            ):
                entry = ManifestEntry(
                    doc_id,
                    deserialize_source(json.loads(source)),
                    INCOMPLETE if missing_tables else version,
                    _parse_scopes(scopes),
                    tuple(map(Code, codes.split())),
                    "" if missing_tables else result_hash,
                    page_count if missing_tables.isdisjoint(("documents", "pages")) else 0,
                    size,
                    seconds,
                    shard,
                )
                if entry.source.attachment_chain:
                    descendants.append(entry)
                else:
                    yield entry._replace(descendants=tuple(descendants))
                    descendants = []
