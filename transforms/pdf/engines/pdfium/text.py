"""Read the text of a batch of PDFium pages."""

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from schemas.document import PageText
from schemas.geometry import Boxes, Indices
from transforms.pdf.engines.pdfium import bindings
from transforms.pdf.engines.pdfium.page import PdfiumPage
from transforms.text.glyphs import BROKEN_WORD, Codes, Glyphs, compute_offsets, replace_unmapped
from transforms.text.page_text import compose_page_texts

_SAMPLE_STRIDE = 48
_MAX_UNSAMPLED_GLYPHS = 128
_CODE_SLOTS = 512
_UTF16_POINTER = ctypes.POINTER(ctypes.c_ushort)


def read_page_texts(pages: Sequence[PdfiumPage], includes_indexes: bool = False) -> list[PageText]:
    texts = []
    for (page_transform, _), batch in itertools.groupby(pages, lambda page: (page.frame, page.upright)):
        glyphs = _PageBatch(list(batch)).read_glyphs(includes_indexes)
        texts += compose_page_texts(glyphs, page_transform, reverses_ligatures=True)
    return texts


class _PageBatch:
    """Pages with equal transforms, whose characters are indexed consecutively. A line break follows each page."""

    def __init__(self, pages: Sequence[PdfiumPage]) -> None:
        self._pages = pages
        self._handles = [bindings.get_handle(page.text_page) for page in pages]
        self._bounds = compute_offsets([page.glyph_count + 1 for page in pages])
        self._starts: list[int] = self._bounds[:-1].tolist()
        self._unmapped_pages: list[int] = []

    def read_glyphs(self, includes_indexes: bool = False) -> Glyphs:
        codes, misaligned = self._read_codes()
        for page_index, (page, start) in enumerate(zip(self._pages, self._starts, strict=True)):
            page_codes = codes[start : start + page.glyph_count]
            if page_index in misaligned:
                page_codes[:] = list(bindings.get_code_points(self._handles[page_index], page.glyph_count))
            # The hyphen marker is U+FFFE in the page's text and U+0002 in its characters. Both can be raw codes too.
            for index in (page_codes == (2 if page_index in misaligned else BROKEN_WORD)).nonzero()[0].tolist():
                page_codes[index] = BROKEN_WORD if pdfium.FPDFText_IsHyphen(page.text_page, index) == 1 else 0
        unmapped = self._find_unmapped_codes(codes)
        self._unmapped_pages = [page_index for page_index, raw_codes in enumerate(unmapped) if len(raw_codes)]
        numbers = self._locate_glyphs(np.arange(len(codes)))[1] if includes_indexes else None
        glyphs = Glyphs(codes, self._bounds, self._measure_glyphs, self._pages[0].upright, unmapped, numbers)
        return _join_surrogate_pairs(glyphs) if misaligned else glyphs

    def _read_codes(self) -> tuple[Codes, set[int]]:
        """Return all codes, read in one call a page, and the pages whose text offsets may differ from glyph indexes."""
        total = int(self._bounds[-1])
        units = np.zeros(2 * total, np.uint16)
        address, misaligned = units.ctypes.data, set()
        for index, (page, start) in enumerate(zip(self._pages, self._starts, strict=True)):
            buffer = ctypes.cast(address + 2 * start, _UTF16_POINTER)
            if pdfium.FPDFText_GetText(page.text_page, 0, page.glyph_count, buffer) != page.glyph_count + 1:
                misaligned.add(index)
        units[self._bounds[1:] - 1] = ord("\n")
        surrogates = (units[:total] >> 11 == 0x1B).nonzero()[0]
        misaligned.update((self._bounds.searchsorted(surrogates, "right") - 1).tolist())
        return units[:total].astype(np.uint32), misaligned

    def _locate_glyphs(self, indices: Indices) -> tuple[Iterator[Any], Indices]:
        """Return the text page of each of the batch-wide `indices`, and its index within that page."""
        counts = np.diff(indices.searchsorted(self._bounds))
        handles = itertools.chain.from_iterable(map(itertools.repeat, self._handles, counts.tolist(), strict=False))
        return handles, indices - self._bounds[:-1].repeat(counts)

    def _measure_glyphs(self, indices: Indices) -> Boxes:
        upright = self._pages[0].upright
        boxes = upright.transform_boxes(bindings.get_loose_boxes(*self._locate_glyphs(indices)))
        if self._unmapped_pages:  # A bitmap font's declared box may be hundreds of points tall, so use the tight box.
            tall = (boxes[3] - boxes[1] > bindings.MAX_ASPECT_RATIO * (boxes[2] - boxes[0])).nonzero()[0]
            tall = tall[np.isin(self._bounds.searchsorted(indices[tall], "right") - 1, self._unmapped_pages)]
            tight_boxes = bindings.get_tight_boxes(*self._locate_glyphs(indices[tall]))
            boxes[1::2, tall] = upright.transform_boxes(tight_boxes)[1::2]
        return boxes

    def _filter_map_errors(self, indices: Indices) -> Indices:
        return indices[bindings.find_map_errors(*self._locate_glyphs(indices))]

    def _find_unmapped_codes(self, codes: Codes) -> list[Codes]:
        """Return, for each page, the raw codes that PDFium substituted for unmapped glyphs.

        Querying every glyph takes a seventh of a page's time, so a long page is sampled first: each distinct code once,
        and the text at a fixed stride.
        """
        numbers, slots = np.arange(len(codes)), np.bitwise_and(codes, _CODE_SLOTS - 1, dtype=np.intp)
        last_seen = np.zeros((len(self._pages), _CODE_SLOTS), np.intp)
        is_sampled = np.zeros(len(codes), np.bool_)
        for seen, page, start in zip(last_seen, self._pages, self._starts, strict=True):
            page_slice = slice(start, start + page.glyph_count)
            seen[slots[page_slice]] = numbers[page_slice]
            is_sampled[page_slice][:: _SAMPLE_STRIDE if page.glyph_count > _MAX_UNSAMPLED_GLYPHS else 1] = True
        is_sampled[last_seen] = True
        sampled_errors = self._filter_map_errors(is_sampled.nonzero()[0])
        unmapped = [codes[:0]] * len(self._pages)
        for index, (first, stop) in enumerate(itertools.pairwise(sampled_errors.searchsorted(self._bounds).tolist())):
            if first < stop:
                page_indices = numbers[self._starts[index] :][: self._pages[index].glyph_count]
                unmapped[index] = replace_unmapped(codes, self._filter_map_errors(page_indices))
        return unmapped


def _join_surrogate_pairs(glyphs: Glyphs) -> Glyphs:
    """Combine each surrogate pair into one code point. `compose_page_texts` replaces lone surrogates."""
    codes = glyphs.codes
    codes[codes > 0x10FFFF] = 0
    highs = ((codes[:-1] >> 10 == 0x36) & (codes[1:] >> 10 == 0x37)).nonzero()[0]
    codes[highs] = 0x10000 + ((codes[highs] & 0x3FF) << 10) + (codes[highs + 1] & 0x3FF)
    retained = np.delete(np.arange(len(codes)), highs + 1)
    return glyphs.apply_order(retained, codes[retained])
