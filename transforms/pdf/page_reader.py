"""Read a range of a PDF's pages: text, images and annotations."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pikepdf

from schemas.codes import Code, InputError, PageStatus, Stage, to_input_error
from schemas.document import Page, PageText, create_failed_page
from schemas.monitoring import MAX_ATTEMPTS, Step
from schemas.protocols import Canvas, Context, ImagePlacements, PageGraphics, Typography
from transforms import registry
from transforms.pdf import objects, rendering
from transforms.pdf.content import ContentScanner
from transforms.pdf.engines.chain import EngineChain, LoadedPage
from transforms.pdf.engines.protocol import PageObject
from transforms.pdf.extras.annotations import AnnotationReader
from transforms.pdf.images.finder import ImageFinder
from transforms.pdf.metadata import get_page_label
from transforms.pdf.opening import OpenPdf

_BATCH_CONTENT_BYTES = 1 << 20  # Parsed content takes many times its size.


@dataclass(slots=True)
class _PageState:
    """A page between the steps of reading. Once it has a `result`, the remaining steps are skipped."""

    index: int
    failure_count: int = 0
    object: PageObject | None = None
    loaded: LoadedPage | None = None
    text: PageText | None = None
    result: Page | None = None

    def close(self) -> None:
        if self.loaded:
            self.loaded.content.close()
        self.loaded = None


class PageReader:
    """Runs each step on a batch of pages, since numpy's overhead per call outweighs its work per page."""

    def __init__(self, pdf: OpenPdf, context: Context) -> None:
        self.pdf, self.context = pdf, context
        self.engines = EngineChain(pdf, context.options)
        self._scanner = ContentScanner(pdf.repaired)
        self.image_finder = ImageFinder(pdf, context, self._scanner)
        self._dictionaries, self._next_index = objects.iterate_pages(pdf.objects, 0), 0
        self._current = _PageState(-1)
        context.scopes.add(registry.GRAPHICS)

    def read_pages(self, page_indexes: range) -> Iterator[Page]:
        batch: list[_PageState] = []
        content_bytes = 0
        batch_size = self.engines.get_engine(self.engines.first_name).batch_size
        for index in page_indexes:
            batch.append(state := _PageState(index))
            self._run_step(state, self._load_page)
            content_bytes += state.object.summary.content_bytes if state.object and state.loaded else 0
            # After a worker failure, use a batch size of 1 to identify the failing page.
            is_alone = self.context.monitor.has_failures or state.failure_count >= MAX_ATTEMPTS
            is_full = len(batch) == batch_size or content_bytes > _BATCH_CONTENT_BYTES
            if is_alone or is_full or index == page_indexes[-1]:
                yield from self._finish_batch(batch)
                batch, content_bytes = [], 0

    def get_page_graphics(self, page: Page) -> PageGraphics | None:
        if page.size_pt is None:
            return None
        if self._current.index != page.number - 1:  # The page was deferred by another task.
            self.close()
            self._current = _PageState(page.number - 1)
        return _PdfPageGraphics(self, self._current, page)

    def close(self) -> None:
        self._current.close()

    def reload_page(self, state: _PageState, engine_name: str) -> tuple[PageObject, LoadedPage] | None:
        """Return the page as `engine_name` has loaded it, loading it again if it was deferred."""
        if state.object is None:
            self._find_page(state)
            assert state.object is not None
            if content := self.engines.get_engine(engine_name).load_page(state.object):
                state.loaded = LoadedPage(engine_name, content)
        return state.loaded and (state.object, state.loaded)

    def _finish_batch(self, batch: list[_PageState]) -> Iterator[Page]:
        try:
            self._read_texts(batch)
            for state in batch:
                self._run_step(state, self._assemble_page)
                # Clear `result` so that the batch does not retain the page's image buffers.
                self._current, page, state.result = state, state.result, None
                assert page is not None
                yield page
        finally:
            for state in batch:
                state.close()

    def _begin_step(self, index: int) -> int:
        return self.context.monitor.begin_step(Step.PAGE, index, max_attempts=self.engines.max_attempts)

    def _run_step(self, state: _PageState, step: Callable[[_PageState], None]) -> None:
        if state.result is not None:
            return
        try:
            state.failure_count = self._begin_step(state.index)
            step(state)
        except pikepdf.PdfError, pikepdf.DataDecodingError:
            damage = InputError(Code.PAGE_DAMAGED, "The page's objects are garbled.")
            state.result = create_failed_page(state.index, damage)
        except Exception as error:
            state.result = create_failed_page(state.index, to_input_error(error))

    def _find_page(self, state: _PageState) -> None:
        if state.index != self._next_index:  # The range begins, or the previous page was skipped.
            self._dictionaries = objects.iterate_pages(self.pdf.objects, state.index)
        dictionary, self._next_index = next(self._dictionaries), state.index + 1
        state.object = PageObject(state.index, dictionary, self._scanner)

    def _load_page(self, state: _PageState) -> None:
        self._find_page(state)
        assert state.object is not None
        try:
            state.loaded = self.engines.load_page(state.object, state.failure_count)
        except InputError as error:
            raise self.context.monitor.get_earlier_error(Step.PAGE, state.index) or error from error

    def _read_texts(self, batch: list[_PageState]) -> None:
        """Read the texts of `batch` together. After an exception, `_assemble_page` reads each page separately."""
        name = self.engines.first_name
        pairs = [(state, state.loaded.content) for state in batch if state.loaded and state.loaded.engine_name == name]
        if len(pairs) > 1:
            with contextlib.suppress(Exception):
                texts = self.engines.get_engine(name).read_texts([content for _, content in pairs])
                for (state, _), text in zip(pairs, texts, strict=True):
                    state.text = text

    @functools.cached_property
    def _annotation_reader(self) -> AnnotationReader:
        return AnnotationReader(self.pdf.destinations, self.context)

    def _assemble_page(self, state: _PageState) -> None:
        assert state.object is not None and state.loaded is not None
        index, dictionary, summary = state.index, state.object.dictionary, state.object.summary
        text = state.text or state.loaded.content.read_text()
        state.loaded, text = self.engines.select_best_text(state.object, state.loaded, text)
        engine_name, content = state.loaded
        self.context.scopes.add(engine_name)
        is_visible = bool(text.text or summary.images) or self._has_visible_content(state, state.loaded)
        is_damaged = summary.is_damaged or (
            self.pdf.objects is not None and objects.has_missing_content(dictionary, self.pdf.repaired)
        )
        status, error = _classify_page_status(text, is_visible, is_damaged)
        size_pt = content.frame.width, content.frame.height
        page = Page(index + 1, status, [], get_page_label(self.pdf, index), size_pt, engine_name, text)
        if error:
            page.add_problem(Stage.TEXT, error)
        annotations = []
        if "/Annots" in dictionary or "/AA" in dictionary:
            annotations = self._annotation_reader.add_extras(page, dictionary, content.frame)
            self._begin_step(index)
        self.image_finder.add_images(page, state.object, content, annotations)
        state.result = page

    def _has_visible_content(self, state: _PageState, loaded: LoadedPage) -> bool:
        """Render the page if its engine cannot, unless the renderer has already crashed on it."""
        if loaded.content.get_typography() is None and state.failure_count < self.engines.max_render_attempts:
            with contextlib.suppress(InputError), rendering.open_canvas(self.pdf.handle, state.index) as canvas:
                return canvas.has_visible_content()
        return loaded.content.has_visible_content()


def _classify_page_status(text: PageText, is_visible: bool, is_damaged: bool) -> tuple[PageStatus, InputError | None]:
    if is_damaged and is_visible:
        return PageStatus.TRUNCATED, InputError(Code.PAGE_DAMAGED, "Part of the page's content is missing or garbled.")
    if is_damaged:
        return PageStatus.FAILED, InputError(Code.PAGE_DAMAGED, "The page's content is missing or garbled.")
    if text.is_usable:
        return PageStatus.OK, None
    if is_visible:
        cause = "text in fonts that do not say what their glyphs are" if text.text else "visible content but no text"
        return PageStatus.NEEDS_OCR, InputError(Code.NEEDS_OCR, f"The page has {cause}.")
    return PageStatus.BLANK, None


class _PdfPageGraphics:
    def __init__(self, reader: PageReader, state: _PageState, page: Page) -> None:
        self._reader, self._state, self._engine_name = reader, state, page.engine or ""

    @property
    def render_error(self) -> InputError | None:
        if self._state.failure_count < self._reader.engines.max_render_attempts:
            return None
        return self._reader.context.monitor.get_earlier_error(Step.PAGE, self._state.index)

    def open_canvas(self) -> contextlib.AbstractContextManager[Canvas]:
        if error := self.render_error:
            raise error
        return rendering.open_canvas(self._reader.pdf.handle, self._state.index)

    def list_image_placements(self) -> ImagePlacements | None:
        pair = self._reader.reload_page(self._state, self._engine_name)
        return pair and self._reader.image_finder.list_placements(pair[0], pair[1].content)

    def get_typography(self) -> Typography | None:
        pair = self._reader.reload_page(self._state, self._engine_name)
        return pair and pair[1].content.get_typography()
