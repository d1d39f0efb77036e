"""The current access of documents, as used by `serve`, the sinks and the reading API.

The tables store access as of the last ingest. An access label adds the last public day of a DSpace lease, so that the
label can be stored and `get_current_access` can evaluate it on any later day.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from schemas.access import Access
from schemas.codes import DocumentStatus
from schemas.search import build_access_label, combine_access_labels, get_current_access
from schemas.sources import is_original
from schemas.tables import MANIFEST_TABLE, UNMANAGED
from transforms.store.manifest import read_managed_sources
from transforms.store.output import Output
from transforms.store.parquet import open_parquet, read_rows, scan_rows
from transforms.store.policy import Policy

PASSWORDS_KEY = "pagequarry.passwords"  # On a manifest shard in which each PDF that needed a password is `unknown`.

Row = dict[str, Any]


def find_locked_ids(output: Output, shard: str) -> set[str]:
    """Format 2 does not record which PDFs needed a password, so return its encrypted ones and their attachments."""
    with open_parquet(output.get_shard_path(MANIFEST_TABLE, shard)) as file:
        is_recorded = PASSWORDS_KEY.encode() in (file.metadata.metadata or {})
    locked_ids: set[str] = set()
    if not is_recorded and output.get_shard_path("documents", shard).exists():
        rows = read_rows(output.get_shard_path("documents", shard), ("doc_id", "parent_doc_id", "encrypted", "access"))
        for row in reversed(list(rows)):  # Parents first.
            if row["access"] == UNMANAGED and (row["encrypted"] or row["parent_doc_id"] in locked_ids):
                locked_ids.add(row["doc_id"])
    return locked_ids


def read_labelled_rows(output: Output, shard: str, policy: Policy, columns: Sequence[str] | None) -> Iterator[Row]:
    """Yield the rows of a `documents` shard, with an access label in `access`."""
    locked_ids = find_locked_ids(output, shard) if policy.has_password_file else set()
    sources = read_managed_sources(output, shard)
    leases = {doc_id: source.bitstream.public_until for doc_id, source in sources if source.bitstream}
    for row in read_rows(output.get_shard_path("documents", shard), columns and list({*columns, "doc_id", "access"})):
        access = Access.UNKNOWN.value if row["doc_id"] in locked_ids else row["access"]
        yield row | {"access": build_access_label(access, leases.get(row["doc_id"]))}


def is_content(row: Row) -> bool:
    """Return False for unsupported formats, and for files outside the ORIGINAL bundle, such as licences."""
    return row["status"] != DocumentStatus.SKIPPED and is_original(row["bundle"])


class CurrentAccess:
    """Each document's access today: the stricter of the document's and its DSpace item's."""

    def __init__(self, output: Output) -> None:
        self._output, self.policy = output, Policy.read(output)
        self._item_labels = {
            item_id: build_access_label(access, public_until)
            for item_id, access, public_until in scan_rows(output, "items", ("item_id", "access", "public_until"))
            if access != Access.PUBLIC or public_until
        }

    def read_shard(self, shard: str, columns: Sequence[str] = ()) -> Iterator[Row]:
        """Yield `doc_id`, `item_id`, `access` and `columns` of each row of a `documents` shard."""
        for row in read_labelled_rows(self._output, shard, self.policy, ("item_id", *columns)):
            item_label = self._item_labels.get(row["item_id"])
            label = combine_access_labels(row["access"], item_label) if item_label else row["access"]
            yield row | {"access": get_current_access(label)}

    def read_content(self, columns: Sequence[str] = (), shards: Iterable[str] | None = None) -> Iterator[Row]:
        for shard in self._output.list_shards("documents") if shards is None else shards:
            yield from filter(is_content, self.read_shard(shard, ("status", "bundle", *columns)))
