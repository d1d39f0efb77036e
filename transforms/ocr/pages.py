"""OCR of one page, and of one extracted image."""

import io

import numpy as np
from PIL import Image

from schemas.codes import Code, OcrReason, PageStatus
from schemas.document import Page
from schemas.extraction import ExtractionOptions
from schemas.geometry import Pixels
from schemas.protocols import Canvas
from transforms.ocr import text_assembly
from transforms.ocr.engine import Engine, compute_confidence
from transforms.ocr.recognition import PREVIEW_DPI, RasterSource, recognize_source
from transforms.pdf.image_conversion import flatten_image

_MIN_TRUSTED_CONFIDENCE = 70
_MIN_IMAGE_SIDE = 8


def recognize_page(engine: Engine, page: Page, canvas: Canvas, options: ExtractionOptions) -> None:
    """Update the text and status of `page`."""
    assert page.size_pt
    reason, native_text = page.ocr_reason, page.text.text
    replaces_text = options.ocr == "only" or reason in (OcrReason.UNMAPPED, OcrReason.GARBLED, OcrReason.REDO)
    # Native text that is retained need not be recognized again.
    hides_text = options.ocr_drawn == "all" and native_text and not replaces_text
    canvas.restrict_content("no_text" if hides_text else options.ocr_drawn)
    source = RasterSource(*page.size_pt, canvas.render_pixels)
    result = recognize_source(engine, source, options.ocr_dpi, options.ocr_colour)
    page.ocr_dpi, page.ocr_rotation = round(result.dpi), result.rotation
    if page.status == PageStatus.NEEDS_OCR and (result.words or reason != OcrReason.UNMAPPED):
        page.status = PageStatus.BLANK if result.is_blank and not native_text else PageStatus.OK
        page.remove_problems(Code.NEEDS_OCR)
    words = result.words
    if reason == OcrReason.GARBLED and (
        compute_confidence(words) < _MIN_TRUSTED_CONFIDENCE or text_assembly.is_consistent_with(words, native_text)
    ):
        return  # The text only looked garbled, as listings and formulas do.
    native = [] if replaces_text and words else text_assembly.tokenize_native_text(page.text)
    if words := text_assembly.remove_covered_words(words, native):
        tokens = text_assembly.merge_tokens(native, text_assembly.tokenize_ocr_words(words))
        text = text_assembly.build_page_text(tokens)
        page.text, page.text_source = text._replace(unmapped=page.text.unmapped), "mixed" if native else "ocr"
        page.ocr_confidence = compute_confidence(words) / 100


def recognize_image(engine: Engine, data: bytes, options: ExtractionOptions) -> str:
    with Image.open(io.BytesIO(data)) as stored:
        image = flatten_image(stored)

    def render_pixels(width: int, height: int, in_colour: bool) -> Pixels:
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC).convert("RGB" if in_colour else "L"))

    if min(image.size) < _MIN_IMAGE_SIDE:
        return ""
    # An image has no physical size. With this one, the first pass uses its pixels unscaled.
    source = RasterSource(image.width * 72 / PREVIEW_DPI, image.height * 72 / PREVIEW_DPI, render_pixels)
    words = recognize_source(engine, source, None, options.ocr_colour).words
    return text_assembly.build_page_text(text_assembly.tokenize_ocr_words(words)).text
