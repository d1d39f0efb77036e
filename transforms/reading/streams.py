"""Streaming of an output by row group, so that memory use is independent of its size."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from schemas.access import RESTRICTED_ACCESS
from schemas.codes import RunError
from schemas.search import Audience
from transforms.reading import conversion
from transforms.reading.model import Document, Page, Picture
from transforms.store.access import read_snapshot
from transforms.store.parquet import read_row_groups
from transforms.store.visibility import CurrentAccess

_BATCH_ROWS = 256


def read_documents(
    output: str | os.PathLike[str], *, renders: bool = False, include_closed: bool = False
) -> Iterator[Document]:
    """Yield each document with all its pages. The parameters are those of `read_pages`."""
    documents = conversion.read_documents(_Snapshot(output, "documents", "pages", "renders").read_rows, renders)
    return (document for document in documents if include_closed or document.access not in RESTRICTED_ACCESS)


def read_pages(
    output: str | os.PathLike[str], *, renders: bool = False, include_closed: bool = False
) -> Iterator[Page]:
    """Yield each page, with its render if `renders` is set. Restricted files require `include_closed`.

    Raises UsageError if `output` is not an output directory, and RunError if a run replaces shards not yet read.
    """
    pages = conversion.read_pages(_Snapshot(output, "pages", "renders").read_rows, renders)
    return (page for page in pages if include_closed or page.access not in RESTRICTED_ACCESS)


def read_images(output: str | os.PathLike[str], *, include_closed: bool = False) -> Iterator[Picture]:
    """Yield each distinct image of each document. Restricted files require `include_closed`."""
    images = conversion.read_images(_Snapshot(output, "images").read_rows, "images")
    return (image for image in images if include_closed or image.access not in RESTRICTED_ACCESS)


def filter_public[Row: (Document, Page, Picture)](rows: Iterable[Row], *, assume_public: bool = False) -> Iterator[Row]:
    """Yield the `rows` that `serve` would show, then warn of how many documents were left out."""
    audience = Audience.ASSUME_PUBLIC if assume_public else Audience.PUBLIC
    access_by_omitted_id = {}
    for row in rows:
        if audience.can_see(row.access):
            yield row
        else:
            access_by_omitted_id[row.doc_id] = row.access
    for access, count in Counter(access_by_omitted_id.values()).items():
        warnings.warn(f"Documents left out because their access is {access}: {count:,}.", stacklevel=2)


class _Snapshot:
    """The shards of one commit. No lock is held, so a slow reader never delays the removal of a restricted file."""

    def __init__(self, root: str | os.PathLike[str], *tables: str) -> None:
        self._output, self._current_access, self._shards = read_snapshot(
            root, lambda output: (output, CurrentAccess(output), {table: output.list_shards(table) for table in tables})
        )

    def read_rows(self, table: str, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        for shard in self._shards[table]:
            try:
                access_by_id = {row["doc_id"]: row["access"] for row in self._current_access.read_shard(shard)}
                for group in read_row_groups(self._output.get_shard_path(table, shard), columns):
                    for batch in group.to_batches(_BATCH_ROWS):
                        for row in conversion.convert_batch(batch):
                            yield row | {"access": access_by_id[row["doc_id"]]}
            except FileNotFoundError as error:
                raise RunError(f"A run changed {self._output.root} while it was being read. Start again.") from error
