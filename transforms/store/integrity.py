"""The fingerprints of verified table files, so that a run verifies only the files that changed since their commit."""

import contextlib
from collections.abc import Collection, Mapping

from transforms.filesystems.files import map_io, read_json, write_json
from transforms.store.output import SUFFIX, VERIFIED_FILE, Output

Fingerprints = dict[str, dict[str, str]]  # By table and shard.


def list_fingerprints(output: Output, tables: Collection[str]) -> Fingerprints:
    def list_table(table: str) -> dict[str, str]:
        return {
            name.removesuffix(SUFFIX): f"{status.size}:{status.version}"
            for name, status in output.filesystem.list_statuses(output.root / table).items()
            if name.endswith(SUFFIX) and not name.startswith(".")
        }

    return dict(zip(tables, map_io(output.root, list_table, tables), strict=True))


def read_verified(output: Output) -> Fingerprints:
    with contextlib.suppress(ValueError, TypeError):
        return dict(read_json(output.root / VERIFIED_FILE) or {})
    return {}


def write_verified(output: Output, fingerprints: Fingerprints) -> None:
    write_json(output.root / VERIFIED_FILE, fingerprints)


def record_added_files(output: Output, added: Mapping[str, Collection[str]]) -> None:
    """`added` has the tables of each shard that a commit added."""
    if added:
        verified = read_verified(output)
        for table, current in list_fingerprints(output, set().union(*added.values())).items():
            verified.setdefault(table, {}).update({shard: current[shard] for shard in added if shard in current})
        write_verified(output, verified)
