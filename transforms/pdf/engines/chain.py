"""The fallback from each text engine to the next, page by page."""

import contextlib
import dataclasses
from typing import NamedTuple

from schemas.codes import Code, InputError
from schemas.document import PageText
from schemas.extraction import ExtractionOptions
from schemas.monitoring import MAX_ATTEMPTS
from transforms import registry
from transforms.pdf.engines.protocol import PageContent, PageObject, TextEngine
from transforms.pdf.opening import OpenPdf


class LoadedPage(NamedTuple):
    engine_name: str
    content: PageContent


class EngineChain:
    """The first engine has `MAX_ATTEMPTS` on a page, and each fallback one."""

    def __init__(self, pdf: OpenPdf, options: ExtractionOptions) -> None:
        self._pdf, self._options = pdf, options
        self._components = {component.scope: component for component in registry.list_engines(options)}
        self._names = list(self._components)
        self._engines: dict[str, TextEngine] = {}
        self.max_attempts = MAX_ATTEMPTS + len(self._names) - 1
        self.first_name = self._names[0]
        # From this failure count on, PDFium may have crashed on the page, and so does not render it.
        self.max_render_attempts = MAX_ATTEMPTS + (self._names.index("pdfium") if "pdfium" in self._names else 0)

    def get_engine(self, name: str) -> TextEngine:
        if name not in self._engines:
            self._engines[name] = self._components[name].load_class()(self._pdf, self._options)
        return self._engines[name]

    def load_page(self, page: PageObject, failure_count: int) -> LoadedPage:
        """Return `page` from the first engine that loads it. After an error, a later engine must also find text."""
        first_error = None
        for name in self._names[max(failure_count - MAX_ATTEMPTS + 1, 0) :]:
            if (engine := self.get_engine(name)).needs_summary:
                _ = page.summary
            try:
                if (content := engine.load_page(page)) and (not first_error or content.read_text().text):
                    page.summary = content.get_summary() or page.summary
                    return LoadedPage(name, content)
            except InputError as error:
                first_error = first_error or error
        raise first_error or InputError(Code.PAGE_DAMAGED, "The page is missing from the file, or too damaged to load.")

    def select_best_text(self, page: PageObject, loaded: LoadedPage, text: PageText) -> tuple[LoadedPage, PageText]:
        """Return a later engine's page and text if only they are usable. The page that is not returned is closed."""
        names = self._names[self._names.index(loaded.engine_name) + 1 :]
        if names and text.unmapped and not text.is_usable and loaded.content.prefers_fallback(text):
            with contextlib.suppress(InputError):
                if content := self.get_engine(names[0]).load_page(dataclasses.replace(page)):
                    other, other_text = self.select_best_text(page, LoadedPage(names[0], content), content.read_text())
                    if other_text.is_usable:
                        loaded.content.close()
                        return other, other_text
                    other.content.close()
        return loaded, text
