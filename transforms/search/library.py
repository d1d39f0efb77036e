"""The API for searching and reading an output as one audience."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from schemas.codes import RunError
from schemas.search import MAX_HITS, Audience, Filters, Grouping, Hit, QueryError, Record, Results
from transforms.filesystems.files import PathArgument, StoragePath
from transforms.search.index import layout
from transforms.search.index.snapshot import CorruptIndexError, Snapshot, StoredRecord
from transforms.search.searcher import Searcher, redact_for_audience
from transforms.search.text.query import parse_query
from transforms.store.output import Output
from transforms.store.search_files import get_index_directory

_NO_FILTERS = Filters()
_PAGE_NUMBER_LIMIT = 2**31


def _is_writable(index_directory: Path) -> bool:
    if not index_directory.exists():
        return os.access(index_directory.parent, os.W_OK)
    return all(os.access(path, os.W_OK) for path in (index_directory, *index_directory.glob("*.lock")))


def _read_matching_rows(
    path: StoragePath, columns: Sequence[str] | None, conditions: Mapping[str, str | int]
) -> Iterator[dict[str, Any]]:
    """Yield the rows whose values equal `conditions`, reading `columns` only in the row groups that contain one."""
    from transforms.store.parquet import open_parquet  # Imported lazily, so that a search does not load Arrow.

    expected = tuple(conditions.values())
    with open_parquet(path) as file:
        for group_index in range(file.num_row_groups):
            keys = file.read_row_group(group_index, list(conditions), use_threads=False)
            key_rows = zip(*(keys[name].to_pylist() for name in conditions), strict=True)
            if indexes := [index for index, key in enumerate(key_rows) if key == expected]:
                group = file.read_row_group(group_index, columns, use_threads=False)
                yield from (group.slice(index, 1).to_pylist()[0] for index in indexes)


class Library:
    """Thread-safe, and may stay open: each call uses the tables that are committed at that moment.

    Content that `audience` may not see is treated as nonexistent. While the index is being built, `on_progress`
    receives the counts of complete parts and of all parts.
    """

    def __init__(
        self, root: PathArgument, audience: Audience, on_progress: Callable[[int, int], None] = lambda done, total: None
    ) -> None:
        self.output, self.audience, self._on_progress = Output.open_existing(root), audience, on_progress
        self._cached_listing: tuple[str, layout.Listing] | None = None
        self._snapshot: Snapshot | None = None
        self._snapshot_lock = threading.Lock()
        self._index_directory = get_index_directory(self.output)
        if isinstance(self.output.root, Path) and not _is_writable(self._index_directory):
            # tantivy creates a lock file even to read. The shared index's files are linked into this directory.
            self._index_directory = Path(tempfile.mkdtemp(prefix="pagequarry-index-"))
            weakref.finalize(self, shutil.rmtree, self._index_directory, ignore_errors=True)

    def refresh_index(self) -> str:
        """Update the index, as every call does. Return a cache key that changes with the tables and the date."""
        listing = self._run_on_snapshot(lambda snapshot: snapshot.listing)
        return f"{layout.compute_fingerprint(layout.plan_parts(listing))}-{date.today()}"

    def search(
        self,
        query: str,
        filters: Filters = _NO_FILTERS,
        *,
        by: Grouping = "page",
        limit: int = 10,
        offset: int = 0,
        facets: bool = False,
        hits_per_document: int = 3,
    ) -> Results:
        """Search by page or by document. A blank `query` lists the records that match `filters`. Raises QueryError."""
        if min(limit, offset, hits_per_document) < 0 or max(offset + limit, hits_per_document) > MAX_HITS:
            raise QueryError(f"Only the first {MAX_HITS:,} results can be listed.")
        if by == "document":
            return self._run_search(
                query, filters, lambda searcher: searcher.search_documents(limit, offset, facets, hits_per_document)
            )
        return self._run_search(query, filters, lambda searcher: searcher.search_pages(limit, offset, facets))

    def hits_in(self, doc_id: str, query: str) -> list[Hit]:
        """Return all hits in the document `doc_id` for any term of `query`, in page order."""
        return self._run_search(query, _NO_FILTERS, lambda searcher: searcher.find_document_hits(doc_id))

    def page(self, doc_id: str, number: int, query: str = "") -> Hit | None:
        """Return the text and size of page `number`, whether or not `query` matches on it."""
        if not 0 < number < _PAGE_NUMBER_LIMIT:
            return None
        return self._run_search(query, _NO_FILTERS, lambda searcher: searcher.get_page(doc_id, number))

    def record(self, doc_id: str) -> Record | None:
        def read_record(snapshot: Snapshot) -> Record | None:
            stored = self._get_visible_record(snapshot, doc_id)
            return redact_for_audience(stored, self.audience, snapshot.policy) if stored else None

        return self._run_on_snapshot(read_record)

    def rows(
        self, table: str, doc_id: str, columns: Sequence[str] | None = None, **conditions: str | int
    ) -> list[dict[str, Any]]:
        """Return a readable document's rows of `table`, as in `rows("images", doc_id, ["image"], image_number=3)`.

        The rows are not redacted: `documents` and `errors` contain local paths and private metadata.
        """

        def read_rows(snapshot: Snapshot) -> list[dict[str, Any]]:
            stored = self._get_visible_record(snapshot, doc_id)
            if not stored or not stored.shard or not self.audience.can_see(stored.record.access):
                return []
            file = self.output.get_shard_path(table, stored.shard)
            return list(_read_matching_rows(file, columns, conditions | {"doc_id": doc_id})) if file.exists() else []

        return self._run_on_snapshot(read_rows)

    def _get_visible_record(self, snapshot: Snapshot, doc_id: str) -> StoredRecord | None:
        stored = snapshot.get_record(doc_id) if doc_id.isascii() else None
        return stored if stored and self.audience.can_see(stored.access) else None

    def _run_search[Value](self, query: str, filters: Filters, operation: Callable[[Searcher], Value]) -> Value:
        node = parse_query(query)

        def run_operation(snapshot: Snapshot) -> Value:
            try:
                return operation(Searcher(snapshot, self.audience, node, filters))
            except ValueError as error:
                # tantivy rejects a pattern with too many expansions, and invalid Unicode.
                raise QueryError("The query cannot be run. If it has a *, put more letters before it.") from error

        return self._run_on_snapshot(run_operation)

    def _run_on_snapshot[Value](self, operation: Callable[[Snapshot], Value]) -> Value:
        """Run `operation`, and retry after a concurrent commit. No lock is taken, so reads never block an ingest."""
        is_corrupt = was_rebuilt = False
        while True:
            listing = self._get_listing()
            try:
                if listing is None or is_corrupt or not (snapshot := self._open_snapshot(listing)):
                    was_rebuilt |= is_corrupt
                    self._update_index(rebuild=is_corrupt)
                    is_corrupt = False
                    continue
                value = operation(snapshot)
                if self._get_listing() == listing:
                    return value
            except (FileNotFoundError, CorruptIndexError) as error:
                self._cached_listing = None
                is_corrupt = self._get_listing() == listing
                if is_corrupt and was_rebuilt:
                    raise RunError(f"The search index of {self.output.root} cannot be read: {error}") from error

    def _get_listing(self) -> layout.Listing | None:
        """Return the current table files, or None during a commit."""
        if (version := self.output.journal.read_snapshot_version()) is None:
            return None
        if version and (cached := self._cached_listing) and cached[0] == version:
            return cached[1]
        listing = layout.list_input_files(self.output)
        if self.output.journal.read_snapshot_version() != version:
            return None
        self._cached_listing = version, listing
        return listing

    def _open_snapshot(self, listing: layout.Listing) -> Snapshot | None:
        with self._snapshot_lock:
            if self._snapshot is None or self._snapshot.listing != listing:
                self._snapshot = Snapshot.open_if_current(self.output, self._index_directory, listing)
            return self._snapshot

    def _update_index(self, rebuild: bool) -> None:
        from transforms.search.index.building import update_index  # Imported lazily, since it loads Arrow.

        update_index(self.output, self._index_directory, self._on_progress, rebuild)
        self._snapshot = self._cached_listing = None
