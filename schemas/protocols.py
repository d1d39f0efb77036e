"""The interfaces of formats and page processors. That of text engines is in `transforms.pdf.engines.protocol`."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, NamedTuple, Protocol

from schemas.codes import InputError, Stage
from schemas.document import Document, Page, PageText
from schemas.extraction import ExtractionOptions
from schemas.geometry import Boxes, CoordinateTransform, Indices, Pixels
from schemas.job import LanguageData
from schemas.monitoring import StepMonitor
from schemas.sources import Source


@dataclass(slots=True)
class Context:
    """The settings for one document. `scopes` collects the option scopes that have affected its rows.

    A format sets `needs_password` if it opened the file with one of the `passwords`.
    """

    source: Source
    options: ExtractionOptions
    monitor: StepMonitor
    passwords: Sequence[str] = ()
    language_data: LanguageData | None = None
    scopes: set[str] = field(default_factory=set)
    needs_password: bool = False


class Style(NamedTuple):
    size: float
    is_bold: bool
    is_guessed: bool = False


type Styles = Callable[[int], Style]  # By word index.


@dataclass(slots=True)
class Tag:
    """An element of a tagged PDF. Its kids are elements, marked-content ids, or None for what is not on this page."""

    role: str
    kids: list[Tag | int | None]
    row_span: int = 1
    column_span: int = 1


class Typography(Protocol):
    """The fonts, tags and ruling lines of a page. Its text reads left to right under `upright_transform`."""

    transform: CoordinateTransform
    upright_transform: CoordinateTransform

    def locate_glyphs(self, text: PageText) -> Indices:
        """Return the index of one glyph of each word, or -1."""

    def get_styles(self, glyphs: Indices, word_heights: Boxes) -> Styles: ...

    def get_tag_tree(self) -> Tag | None: ...

    def get_content_ids(self, glyphs: Indices) -> Indices:
        """Return the marked-content id of each glyph, or -1."""

    def find_ruling_lines(self) -> Boxes | None:
        """Return their boxes in user space, or None if the page has none or exceeds `limits.RULING_STEPS`."""


class Canvas(Protocol):
    """A private copy of a page, for rendering."""

    def restrict_content(self, content: str) -> None:
        """Hide all that a value of `ocr_drawn`, or `images_only`, excludes. This cannot be undone."""

    def render_pixels(self, width: int, height: int, in_colour: bool = False) -> Pixels: ...

    def has_hidden_text(self, includes_covered: bool) -> bool:
        """Return True if much of the text is invisible or lies beneath a page-sized image, as in an OCR layer."""


class ImagePlacements(NamedTuple):
    """`key` is equal for pages that place the same images identically."""

    boxes: Boxes
    pixel_counts: list[int]
    key: Hashable


class PageGraphics(Protocol):
    """Lazy access to the appearance of a page. `render_error` is set if the renderer has crashed or hung on it."""

    @property
    def render_error(self) -> InputError | None: ...

    def open_canvas(self) -> AbstractContextManager[Canvas]: ...

    def list_image_placements(self) -> ImagePlacements | None:
        """Return None if the page has no images."""

    def get_typography(self) -> Typography | None: ...


class DocumentReader(Protocol):
    """An open document. With `is_seekable`, it is split into page ranges, and each task opens it again."""

    page_count: int
    is_seekable: bool

    def read_document(self, document: Document) -> None:
        """Add metadata, extras and attachments to `document`. Called once, before the first page is read."""

    def read_pages(self, page_indexes: range) -> Iterator[Page]:
        """Yield exactly one page for each index. A page that cannot be read has the status `failed`."""

    def get_page_graphics(self, page: Page) -> PageGraphics | None:
        """The result is valid until the next page is requested."""

    def close(self) -> None: ...


type GraphicsGetter = Callable[[Page], PageGraphics | None]


class Format(Protocol):
    def __call__(self, file: IO[bytes], media_type: str, context: Context) -> DocumentReader | None:
        """Open `file`, or return None to skip it. Raise InputError if it is damaged."""


class PageProcessor(Protocol):
    """Created for each page range. An exception in `process_page` becomes a row of `errors` with this `stage`.

    A deferred processor runs in a task of its own for each page, and the processors after it run there too.
    """

    stage: Stage
    is_deferred: bool

    def __init__(self, context: Context) -> None: ...

    def should_process(self, page: Page) -> bool: ...

    def process_page(self, page: Page, get_graphics: GraphicsGetter) -> None: ...
