"""Batched computation of the columns of `pages` that derive from the final text."""

import hashlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from schemas.tables import PAGE_SIGNALS, PAGES
from transforms.signals.garbling import compute_invalid_word_ratio, count_garbled_characters
from transforms.signals.language import detect_language
from transforms.signals.margins import CONTEXT_PAGES, WordColumns, find_edges, measure_running_lines

_MAX_BUFFER_BYTES = 2 << 20
_MAX_BUFFER_BATCHES = 512
_HASH_DIGITS = 32


class SignalWriter:
    """Buffers the ordered pages of complete documents, in any batch sizes, and writes them with their signals."""

    def __init__(self, write_batch: Callable[[pa.RecordBatch, int], None]) -> None:
        self._write_batch = write_batch
        self._buffer: list[pa.RecordBatch] = []
        self._buffer_bytes = 0
        self._written_count = 0  # Buffered rows that are already written, and are retained as context.

    def add_batch(self, pages: pa.RecordBatch, size: int) -> None:
        self._buffer.append(pages)
        self._buffer_bytes += size
        if self._buffer_bytes >= _MAX_BUFFER_BYTES or len(self._buffer) >= _MAX_BUFFER_BATCHES:
            self._flush_buffer(lookahead=CONTEXT_PAGES)

    def close(self) -> None:
        if self._buffer:
            self._flush_buffer(lookahead=0)

    def _flush_buffer(self, lookahead: int) -> None:
        pages = pa.concat_batches(self._buffer)
        stop = max(pages.num_rows - lookahead, self._written_count)
        if stop > self._written_count:
            ready = add_signals(pages)[self._written_count : stop]
            self._write_batch(ready, ready.nbytes)
        context_start = max(stop - CONTEXT_PAGES, 0)
        self._buffer, self._buffer_bytes, self._written_count = [pages[context_start:]], 0, stop - context_start


def add_signals(pages: pa.RecordBatch) -> pa.RecordBatch:
    texts = [text or "" for text in pages["text"].to_pylist()]
    sources, unmapped = pages["text_source"].to_pylist(), pages["unmapped_glyphs"].to_pylist()
    # Where OCR has replaced the text, the glyphs that were unmapped are no longer in it.
    unmapped = [0 if source == "ocr" else count or 0 for source, count in zip(sources, unmapped, strict=True)]
    text_signals = zip(*map(_compute_text_signals, texts, unmapped, strict=False), strict=True)
    values = [*text_signals, *_find_body_spans(pages, texts)]
    signals = {name: pa.array(column, dtype) for (name, dtype), column in zip(PAGE_SIGNALS, values, strict=True)}
    columns = [signals.get(name, column) for name, column in zip(PAGES.names, pages.columns, strict=True)]
    return pa.RecordBatch.from_arrays(columns, schema=PAGES)


def _compute_text_signals(text: str, unmapped: int) -> tuple[str | None, int, float, str | None]:
    normalized = text.replace("\n", " ").strip()
    if not (is_printable := normalized.isprintable()) or "  " in normalized:  # No other white space is printable.
        normalized = " ".join(normalized.split())
    if not normalized:
        return None, 0, 0.0, None
    encoded, spaces = normalized.encode(), normalized.count(" ")
    language = detect_language(normalized)
    garbled = max(unmapped, count_garbled_characters(normalized, is_printable)) / (len(normalized) - spaces)
    if language is None:
        garbled = max(garbled, compute_invalid_word_ratio(normalized))
    return language, spaces + 1, min(garbled, 1.0), hashlib.sha256(encoded).hexdigest()[:_HASH_DIGITS]


def _find_body_spans(pages: pa.RecordBatch, texts: list[str]) -> tuple[list[int], list[int]]:
    word_lists = pages["words"]
    words = WordColumns(
        *(_get_memoryview(word_lists.values.field(name)) for name in ("start", "top", "bottom", "x0", "x1"))
    )
    bounds, numbers = _get_memoryview(word_lists.offsets), pages["page_number"].to_pylist()
    edges_by_row = [
        find_edges(text, words, bounds[row], bounds[row + 1], height)
        for row, (text, height) in enumerate(zip(texts, pages["height_pt"].to_pylist(), strict=True))
    ]
    distances = [sign * distance for distance in range(CONTEXT_PAGES, 0, -1) for sign in (-1, 1)]
    starts, ends = [], []
    for row, (text, (header, footer)) in enumerate(zip(texts, edges_by_row, strict=True)):
        start, end = 0, len(text)
        if header.boundaries or footer.boundaries:
            # Page numbers restart at 1, so a page of another document never matches the offset.
            # An identical page is no evidence of which lines are running headers or footers.
            offsets = [
                step
                for step in distances
                if 0 <= row + step < len(texts)
                and numbers[row + step] == numbers[row] + step
                and texts[row + step] != text
            ]
            if header.boundaries:
                start += measure_running_lines(header, [(step, edges_by_row[row + step][0]) for step in offsets])
            if footer.boundaries:
                end -= measure_running_lines(footer, [(step, edges_by_row[row + step][1]) for step in offsets])
        is_all_margin = start >= end and footer.depth is None  # Without boxes, that is more likely a short body.
        starts.append(0 if is_all_margin else start)
        ends.append(len(text) if is_all_margin else max(start, end))
    return starts, ends


def _get_memoryview(numbers: pa.Array) -> Any:
    """Return `numbers` as a memoryview, which is faster than numpy for scalar indexing."""
    return memoryview(numbers.to_numpy())
