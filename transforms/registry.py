"""Every format, text engine and page processor. Each is imported on first use, so the driver loads no parser."""

import fnmatch
import functools
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from schemas.extraction import ExtraContentOptions, ExtractionOptions, TextRules


class Component(NamedTuple):
    """`path` is `module:attribute` within `transforms`.

    The manifest records the option scopes that affected a document. It is extracted again when an enabled component
    of such a `scope` has other values for its `option_names`, or other versions of its `distributions`.
    """

    scope: str
    path: str = ""
    option_names: tuple[str, ...] = ()
    distributions: tuple[str, ...] = ()
    is_enabled: Callable[[ExtractionOptions], bool] = lambda _: True
    is_slow: bool = False  # A slow engine gets shorter page ranges.

    def load_class(self) -> Any:
        return _resolve_name(f"transforms.{self.path}")


_resolve_name = functools.cache(pkgutil.resolve_name)

# These scopes are those of a document without a reader, with pages, with pages that can be rendered, and with images.
SKIPPED, PAGES, GRAPHICS, IMAGES = "skipped", "pages", "graphics", "images"
RECORD_MEDIA_TYPE = "application/x-html-record"

_PDF_OPTIONS = ("engine", "stop_at_damage", *TextRules.model_fields, *ExtraContentOptions.model_fields)
_HTML_OPTIONS = ("html", "boilerpipe_filters", "max_parser_blocks", "default_encoding")
_RECORD_OPTIONS = (*_HTML_OPTIONS, "html_field", "encoding_field", "html_input_type")
_OCR_OPTIONS = ("ocr_languages", "ocr_dpi", "ocr_drawn", "ocr_colour")
_ROUTING_OPTIONS = ("ocr", "ocr_min_glyphs", "ocr_max_unmapped")

# By patterns of media types, separated by spaces. The first match is used.
FORMATS = {
    "application/pdf": Component("pdf", "formats.pdf:open_pdf", _PDF_OPTIONS, ("pypdfium2",)),
    "image/*": Component("image", "formats.image:open_image", ("ocr", *_PDF_OPTIONS), ("pypdfium2",)),
    "text/html application/xhtml+xml": Component("html", "formats.html:open_web_page", _HTML_OPTIONS),
    RECORD_MEDIA_TYPE: Component("record", "formats.html:open_record", _RECORD_OPTIONS),
    "text/*": Component("text", "formats.text:open_text", ("default_encoding",)),
}


def _can_interpret(options: ExtractionOptions) -> bool:
    """Layout and Tika's text rules need the fonts, tags and glyphs that only the other engines provide."""
    return not options.markdown and not options.is_tika_compatible


# In the order of fallback. The scope is the name in `--engine` and `pages.engine`.
ENGINES = (
    Component("interpreter", "pdf.engines.interpreter.engine:InterpreterEngine", (), ("fonttools",), _can_interpret),
    Component("pdfium", "pdf.engines.pdfium.engine:PdfiumEngine", distributions=("pypdfium2",)),
    Component("pdfminer", "pdf.engines.pdfminer:PdfminerEngine", distributions=("pdfminer.six",), is_slow=True),
    Component("pypdf", "pdf.engines.pypdf:PypdfEngine", distributions=("pypdf",), is_slow=True),
)


def _uses_ocr(options: ExtractionOptions) -> bool:
    return options.ocr != "never"


def _uses_image_ocr(options: ExtractionOptions) -> bool:
    return options.ocr_images and _uses_ocr(options)


# In the order in which they are applied.
PAGE_PROCESSORS = (
    Component(GRAPHICS, "processors.ocr_routing:OcrRouter", _ROUTING_OPTIONS, is_enabled=_uses_ocr),
    Component(GRAPHICS, "processors.renders:PageRenderer", ("page_renders",), (), lambda o: bool(o.page_renders)),
    Component("ocr", "processors.ocr:PageOcr", _OCR_OPTIONS, is_enabled=_uses_ocr),
    Component(IMAGES, "processors.ocr:ImageOcr", ("ocr_images", *_OCR_OPTIONS), is_enabled=_uses_image_ocr),
    Component(PAGES, "processors.layout:LayoutDetector", ("markdown",), (), lambda options: options.markdown),
)

COMPONENTS = (
    *FORMATS.values(),
    *ENGINES,
    *PAGE_PROCESSORS,
    Component(IMAGES, option_names=("images", "repeat_images")),
    Component(IMAGES, option_names=("ocr_redo",), is_enabled=_uses_ocr),
)


@functools.cache
def find_format(media_type: str) -> Component | None:
    for patterns, component in FORMATS.items():
        if any(fnmatch.fnmatchcase(media_type, pattern) for pattern in patterns.split()):
            return component
    return None


def list_engines(options: ExtractionOptions) -> list[Component]:
    """Return the engine that `options` select, and then its fallbacks."""
    first = 0 if options.engine == "auto" else [engine.scope for engine in ENGINES].index(options.engine)
    return [engine for engine in ENGINES[first:] if engine.is_enabled(options)]
