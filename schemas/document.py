"""A document and its pages during extraction. Formats create them, processors change them, and they end as rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from schemas.codes import Code, InputError, OcrReason, PageStatus, Problem, Stage
from schemas.extras import Attachment, Extra
from schemas.geometry import Boxes, Indices


class PageText(NamedTuple):
    """`starts`, `ends` and `boxes` have one entry for each word. `unmapped` counts glyphs without a known character."""

    text: str
    starts: Indices
    ends: Indices
    boxes: Boxes
    unmapped: int = 0
    is_usable: bool = False
    glyphs: Indices | None = None  # The engine's index of the first glyph of each word, if layout needs it.


NO_TEXT = PageText("", np.empty(0, np.intp), np.empty(0, np.intp), np.empty((4, 0), np.float32))


class EncodedImage(NamedTuple):
    data: bytes
    format: str
    width: int
    height: int


class NewImage(NamedTuple):
    image_id: str
    image: EncodedImage
    rotation: int
    ocr_text: str | None = None


class PageImages(NamedTuple):
    """`image_ids` and `boxes` have one entry for each placement. `new` are the images that no earlier page placed."""

    image_ids: list[str]
    boxes: Boxes
    new: list[NewImage]


NO_IMAGES = PageImages([], NO_TEXT.boxes, [])


class BlockKind(StrEnum):
    HEADING = "heading"
    PARAGRAPH = "paragraph"
    LIST_ITEM = "list_item"
    TABLE = "table"


class TableRow(NamedTuple):
    """The columns of `tables` that describe one table."""

    table_number: int
    row_count: int
    column_count: int
    cells: list[dict[str, Any]]
    found_by: str
    x0: float
    top: float
    x1: float
    bottom: float


class Block(NamedTuple):
    """`level` counts from 1 for a heading, and from 0 for a list item, whose `text` starts with its marker."""

    kind: BlockKind
    text: str = ""
    level: int = 0
    table: TableRow | None = None


@dataclass(slots=True)
class Page:
    """`size_pt` is None for a page without geometry. `blocks` are in reading order.

    `rows` maps the name of any further table to this page's rows, as named tuples of that table's columns.
    The denormalized columns and `page_number` are added to them.
    """

    number: int
    status: PageStatus
    problems: list[Problem] = field(default_factory=list)
    label: str | None = None
    size_pt: tuple[float, float] | None = None
    engine: str | None = None
    text: PageText = NO_TEXT
    text_source: str | None = None  # None stands for `native`, or for `none` if there is no text.
    images: PageImages = NO_IMAGES
    blocks: list[Block] = field(default_factory=list)
    markdown: str | None = None
    ocr_reason: OcrReason | None = None
    ocr_confidence: float | None = None
    ocr_dpi: int | None = None
    ocr_rotation: int | None = None
    has_old_ocr: bool | None = None
    rows: dict[str, Sequence[Any]] = field(default_factory=dict)

    def add_problem(self, stage: Stage, error: InputError) -> None:
        if (problem := error.to_problem(stage, self.number)) not in self.problems:
            self.problems.append(problem)

    def remove_problems(self, code: Code) -> None:
        self.problems = [problem for problem in self.problems if problem.code != code]


def create_failed_page(page_index: int, error: InputError) -> Page:
    return Page(page_index + 1, PageStatus.FAILED, [error.to_problem(Stage.TEXT, page_index + 1)])


def create_text_page(number: int, text: str, engine: str | None) -> Page:
    """Return a page without geometry."""
    return Page(number, PageStatus.OK if text else PageStatus.BLANK, engine=engine, text=NO_TEXT._replace(text=text))


@dataclass(slots=True)
class Document:
    """The document-level data. `columns` are those of the `documents` table."""

    columns: dict[str, Any] = field(default_factory=dict)
    extras: list[Extra] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    attachments: tuple[Attachment, ...] = ()
