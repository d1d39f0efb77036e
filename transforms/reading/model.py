"""Documents, pages and images. Their fields are the columns of the same names."""

import functools
import io
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
from PIL import Image

Scale = Literal["points", "fractions", "thousandths"]
PAGE_BREAK = "\n\n"


class Box(NamedTuple):
    """The origin is the top left corner of the page."""

    x0: float
    top: float
    x1: float
    bottom: float


class Word(NamedTuple):
    text: str
    start: int
    end: int
    box: Box


class Placement(NamedTuple):
    image_id: str
    box: Box


class ErrorRow(NamedTuple):
    """A row of `errors`. `page_number` is None for an error that concerns the whole file."""

    page_number: int | None
    stage: str
    code: str
    message: str


@dataclass(frozen=True)
class Picture:
    """A row of `images` or of `renders`. `name` is a safe file name, and `data` the bytes of that file."""

    doc_id: str
    filename: str
    page_number: int
    width_px: int
    height_px: int
    access: str
    name: str
    data: bytes = field(repr=False)
    image_id: str | None = None

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.data))


@dataclass(frozen=True)
class Page:
    doc_id: str
    filename: str
    page_number: int
    width_pt: float | None
    height_pt: float | None
    status: str
    text: str = field(repr=False)
    text_source: str
    ocr_confidence: float | None
    markdown: str | None = field(repr=False)
    language: str | None
    word_count: int
    garbled_share: float
    text_hash: str | None
    body_start: int
    body_end: int
    handle: str | None
    access: str
    render: Picture | None
    # Converted from Arrow on demand, since a text corpus does not need them.
    _words: pa.StructArray = field(repr=False)
    _images: pa.StructArray = field(repr=False)

    def __getstate__(self) -> dict[str, object]:
        """Copy the boxes, since pyarrow pickles a slice with the buffers of all the pages of its batch."""
        return vars(self) | {name: pa.concat_arrays([getattr(self, name)]) for name in ("_words", "_images")}

    @property
    def body(self) -> str:
        """The text without its running header and footer."""
        return self.text[self.body_start : self.body_end]

    def words(self, scale: Scale = "points") -> list[Word]:
        """Return the words in text order. `fractions` are from 0 to 1, and `thousandths` integers from 0 to 1000."""
        starts, ends = (self._words.field(name).to_pylist() for name in ("start", "end"))
        spans = zip(starts, ends, self._scale_boxes(self._words, scale), strict=True)
        return [Word(self.text[start:end], start, end, box) for start, end, box in spans]

    def images(self, scale: Scale = "points") -> list[Placement]:
        """Return one placement for each occurrence of an image on the page, with its box in `scale`."""
        image_ids = self._images.field("image_id").to_pylist()
        return list(map(Placement, image_ids, self._scale_boxes(self._images, scale), strict=True))

    def _scale_boxes(self, structs: pa.StructArray, scale: Scale) -> list[Box]:
        if scale not in get_args(Scale):
            raise ValueError(f"scale must be one of {', '.join(get_args(Scale))}, not {scale!r}.")
        boxes = np.column_stack([structs.field(side).to_numpy() for side in Box._fields]).astype(float)
        if scale != "points" and self.width_pt and self.height_pt:
            boxes = (boxes / ([self.width_pt, self.height_pt] * 2)).clip(0, 1)
        return list(map(Box._make, (np.rint(1000 * boxes).astype(int) if scale == "thousandths" else boxes).tolist()))


@dataclass(frozen=True)
class Document:
    """A row of `documents`. `pages` is empty if the document was not extracted.

    Only `extract_document` and `ExtractDocuments` fill `errors`, `images` and `attachments`. In an output these are
    rows of `errors`, `images` and `documents`.
    """

    doc_id: str
    source: str
    filename: str
    sha256: str | None
    media_type: str | None
    status: str
    title: str | None
    parent_doc_id: str | None
    handle: str | None
    access: str
    metadata: list[tuple[str, str]] = field(repr=False)
    pages: list[Page] = field(repr=False)
    errors: list[ErrorRow] = field(default_factory=list, repr=False, compare=False)
    images: list[Picture] = field(default_factory=list, repr=False, compare=False)
    attachments: list[Document] = field(default_factory=list, repr=False, compare=False)

    @functools.cached_property
    def text(self) -> str:
        """The text of all pages, separated by empty lines."""
        return PAGE_BREAK.join(page.text for page in self.pages)

    @functools.cached_property
    def page_offsets(self) -> list[tuple[int, int]]:
        """The start and end offset of each page in `text`."""
        starts = accumulate((len(page.text) + len(PAGE_BREAK) for page in self.pages), initial=0)
        return [(start, start + len(page.text)) for start, page in zip(starts, self.pages, strict=False)]

    @property
    def body(self) -> str:
        """The text without running headers, footers and empty pages."""
        return PAGE_BREAK.join(filter(None, (page.body for page in self.pages)))

    def page_at(self, offset: int) -> Page:
        """Return the page that contains `text[offset]`. A page break belongs to the preceding page."""
        if not 0 <= offset < len(self.text):
            raise IndexError(f"offset {offset:,} is out of range for a text of {len(self.text):,} characters.")
        return self.pages[bisect_right(self.page_offsets, offset, key=lambda span: span[0]) - 1]
