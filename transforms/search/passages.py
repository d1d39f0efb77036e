"""The searchable text of a shard's pages and extras, each with its words packed for `Words`."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from schemas.search import TextOrigin
from transforms.search.text.boxes import SIDES, WORD
from transforms.store.parquet import TableReader

_PAGE_COLUMNS = ("doc_id", "page_number", "width_pt", "height_pt", "text")
_UNSEARCHED_KINDS = ("font", "incremental_updates")
_BATCH_ROWS = 4096


class Passage(NamedTuple):
    """The text of a page, or of its extras. `page_number` is 0 for text that belongs to no page."""

    doc_id: str
    origin: TextOrigin
    page_number: int
    width: float
    height: float
    text: str
    words: bytes | memoryview = b""


def read_page_passages(read_table: TableReader) -> Iterator[Passage]:
    for group in read_table("pages", (*_PAGE_COLUMNS, "words")):
        for batch in group.to_batches():
            columns = (batch[name].to_pylist() for name in _PAGE_COLUMNS)
            for doc_id, number, width, height, text, words in zip(*columns, _pack_words(batch["words"]), strict=True):
                yield Passage(doc_id, TextOrigin.PAGE, number, width or 0, height or 0, text or "", words)


def _pack_words(words: pa.ListArray) -> list[memoryview]:
    """Return the words of each page as packed `WORD` structs. The conversion is vectorized by column."""
    columns = [np.from_dlpack(column).view(np.int32) for column in words.flatten().flatten()]
    packed = np.stack(columns, axis=1).reshape(-1).view(np.uint8).data
    offsets = words.offsets.to_pylist()
    return [packed[(a - offsets[0]) * WORD.size : (b - offsets[0]) * WORD.size] for a, b in itertools.pairwise(offsets)]


def read_extras_passages(read_table: TableReader) -> Iterator[Passage]:
    """Yield one passage for the extras of each page, with one line and one box per extra."""
    for doc_id, rows in itertools.groupby(_read_extras(read_table), lambda row: row["doc_id"]):
        by_page = sorted(rows, key=lambda row: row["page_number"] or 0)
        for number, extras in itertools.groupby(by_page, lambda row: row["page_number"] or 0):
            lines, words, offset = [], bytearray(), 0
            for extra in extras:
                name = extra["name"] if extra["kind"] == "attachment" else None
                if line := " ".join(dict.fromkeys(filter(None, (name, extra["label"], extra["text"])))):
                    if extra["x0"] is not None:
                        words += WORD.pack(offset, offset + len(line), *(extra[side] for side in SIDES))
                    lines.append(line)
                    offset += len(line) + 1
            if lines:
                yield Passage(doc_id, TextOrigin.EXTRAS, number, 0, 0, "\n".join(lines), bytes(words))


def _read_extras(read_table: TableReader) -> Iterator[dict[str, Any]]:
    for group in read_table("extras", None):
        for batch in group.to_batches(_BATCH_ROWS):
            yield from (row for row in batch.to_pylist() if row["kind"] not in _UNSEARCHED_KINDS)
