"""Read the pages and images of a shard, one document at a time."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from transforms.store.output import Output
from transforms.store.parquet import read_row_groups

_PAGE_COLUMNS = ("doc_id", "page_number", "text", "text_source", "images.list.element.image_id")
_IMAGE_COLUMNS = ("doc_id", "image_id", "page_number", "image_number", "format", "width_px", "height_px", "ocr_text")


class Page(NamedTuple):
    """`text` stays encoded as UTF-8, which is how it is stored, hashed and sent."""

    number: int
    text: bytes
    text_source: str


class Image(NamedTuple):
    """`image_id` and `format` identify the image's bytes. `pages` lists the pages that show it, in order."""

    image_id: str
    pages: list[int]
    number: int
    format: str
    width_px: int
    height_px: int
    text: str | None


class Contents(NamedTuple):
    pages: list[Page]
    images: list[Image]


class ShardReader:
    """Relies on the rows of a document being contiguous, and on all tables having the same document order."""

    def __init__(self, output: Output, shard: str) -> None:
        self._pages, self._images = output.get_shard_path("pages", shard), output.get_shard_path("images", shard)
        self._row_indexes: dict[tuple[str, str], int] = {}
        self._groups = read_row_groups(self._images, ["image.bytes"])
        self._group: Any = ()
        self._group_start = 0

    def read_documents(self, doc_ids: Container[str]) -> Iterator[tuple[str, Contents]]:
        images: defaultdict[str, dict[str, Image]] = defaultdict(dict)
        image_rows = _iter_rows(read_row_groups(self._images, _IMAGE_COLUMNS)) if self._images.exists() else ()
        for row_index, (doc_id, image_id, first_page, *attributes) in enumerate(image_rows):
            self._row_indexes[doc_id, image_id] = row_index
            images[doc_id][image_id] = Image(image_id, [first_page], *attributes)
        page_rows = _iter_rows(read_row_groups(self._pages, _PAGE_COLUMNS))
        for doc_id, rows in itertools.groupby(page_rows, lambda row: row[0]):
            document_images, pages = images.pop(doc_id, {}), []
            if doc_id in doc_ids:
                for _, number, text, text_source, placements in rows:
                    pages.append(Page(number, text or b"", text_source))
                    for placement in placements or ():
                        if (image := document_images.get(placement["image_id"])) and image.pages[-1] < number:
                            image.pages.append(number)
                yield doc_id, Contents(pages, list(document_images.values()))

    def read_image_bytes(self, doc_id: str, image: Image) -> bytes:
        """Return the bytes of `image`. The file is read in one pass if images are requested in row order."""
        row_index = self._row_indexes[doc_id, image.image_id]
        if row_index < self._group_start:
            self._groups, self._group, self._group_start = read_row_groups(self._images, ["image.bytes"]), (), 0
        while row_index >= self._group_start + len(self._group):
            self._group_start += len(self._group)
            self._group = next(self._groups)
        return bytes(self._group[0][row_index - self._group_start]["bytes"].as_py())


def _iter_rows(groups: Iterator[pa.Table]) -> Iterator[tuple[Any, ...]]:
    for group in groups:
        columns = (_view_as_binary(group[name]) if name == "text" else group[name] for name in group.column_names)
        yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _view_as_binary(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk.view(pa.binary()) for chunk in texts.chunks], pa.binary())
