"""The `formats` table: DSpace's format registry, with counts of files and of mismatches with the detected type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from schemas.records import CatalogueChanges, WrittenShard
from transforms.store.output import Output
from transforms.store.parquet import read_rows
from transforms.store.unsharded_tables import replace_table

# Only these signatures are reliable enough to contradict DSpace, which assigns formats by file extension.
_RELIABLY_DETECTED_TYPES = frozenset({"application/pdf", "image/jpeg", "image/png", "image/gif"})
_SYNONYMS = {
    "image/jpg": "image/jpeg",
    "image/pjpeg": "image/jpeg",
    "image/x-png": "image/png",
    "application/x-pdf": "application/pdf",
}


def count_formats(
    output: Output, catalog: CatalogueChanges, added: Sequence[WrittenShard], deleted: Sequence[str]
) -> tuple[list[WrittenShard], list[str]]:
    """Return the shards to add and delete. Called by the commit, since only then is every media type known."""
    paths = [output.get_shard_path("documents", shard) for shard in set(output.list_shards("documents")) - set(deleted)]
    paths += [output.get_pending_path("documents", shard.name) for shard in added if "documents" in shard.tables]
    files = ((row["format"], row["media_type"]) for path in paths for row in read_rows(path, ("format", "media_type")))
    return replace_table(output, "formats", build_format_rows(catalog.formats, files))


def build_format_rows(
    registry: Iterable[dict[str, Any]], files: Iterable[tuple[str | None, str | None]]
) -> Iterator[dict[str, Any]]:
    """`files` are pairs of a format name and the detected media type, which is None if the file was not read."""
    counts_by_format: dict[str | None, Counter[str | None]] = {}
    for name, media_type in files:
        counts_by_format.setdefault(name, Counter())[media_type] += 1
    for row in registry:
        counts = counts_by_format.get(row["name"], Counter())
        mismatches = (count for actual, count in counts.items() if actual and _is_mismatch(row["media_type"], actual))
        yield row | {"file_count": counts.total(), "mismatch_count": sum(mismatches)}


def _is_mismatch(declared: str, actual: str) -> bool:
    declared = declared.partition(";")[0].strip().lower()
    media_types = {_SYNONYMS.get(declared, declared), actual}
    return len(media_types) == 2 and not media_types.isdisjoint(_RELIABLY_DETECTED_TYPES)
