"""OCR of the text outside a file's text layer: outlines, images and stamps. Runs in a worker process."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageFilter

from schemas.geometry import Pixels, limit_scale
from schemas.job import LanguageData
from schemas.monitoring import Step, StepMonitor
from transforms.ocr.engine import Engine, Word, get_engine
from transforms.ocr.lines import find_lines
from transforms.ocr.recognition import RasterSource, recognize_source
from transforms.ocr.text_assembly import build_page_text, tokenize_ocr_words
from transforms.pdf.attachments.opening import AttachmentOpener
from transforms.pdf.opening import OpenPdf
from transforms.pdf.rendering import PdfCanvas
from transforms.search.originals import Original, open_page, run_on_original
from transforms.sources.passwords import read_passwords
from transforms.sources.walking import get_fetch_size
from transforms.workers.heartbeat import Heartbeat

_PREVIEW_SIDE_PIXELS = 1200
_MIN_CONTRAST = 10  # In grey levels.
_MIN_STROKE_PIXELS = 5  # Thinner strokes are rules and body text, which would hide a watermark.
_ANGLES_DEGREES = np.arange(-90, 91, 2)
_MIN_SKEW_DEGREES = 4
_MIN_PEAK_RATIO = 1.15
_MAX_POINT_COUNT = 20_000
_WATERMARK_DPI = 100
_BLOCK_BYTES, _OVERLAP_BYTES = 1 << 20, 8192
_EMBEDDED_GRAPHICS = re.compile(rb"(?i)data:(?:image|application/pdf)|<svg[\s>]|<canvas[\s>]|\ssrcdoc\s*=")
_SECOND_PDF = re.compile(rb"(?s)%%EOF(?:(?!endstream).){0,4096}?%PDF-\d")

_opener = AttachmentOpener()


def read_graphics(
    heartbeat: Heartbeat,
    original: Original,
    requests: Sequence[tuple[int, bool, bool]],
    language_data: LanguageData | None,
    languages: str,
) -> Iterator[object]:
    """Read (page number, texts, whether the page depends on OCR) for each (page number, is_scan, is_text_suspect).

    `is_scan`: OCR has read the page already. `is_text_suspect`: its text layer may differ from its glyphs.
    """

    def read_pages(pdf: OpenPdf, monitor: StepMonitor) -> list[tuple[int, list[str], bool]]:
        results = []
        for number, is_scan, is_text_suspect in requests:
            monitor.begin_step(Step.OCR, number - 1)
            results.append((number, *read_page(pdf, number, is_scan, is_text_suspect)))
        return results

    def read_page(pdf: OpenPdf, number: int, is_scan: bool, is_text_suspect: bool) -> tuple[list[str], bool]:
        with open_page(pdf, number) as (page, transform):
            size = transform.width, transform.height
            page.restrict_content("no_text")
            scale = limit_scale(*size, _PREVIEW_SIDE_PIXELS / max(size))
            preview = _build_raster_source(page, *size).render_scaled(scale, scale)
            needs_ocr = bool(preview.min() != preview.max()) or is_text_suspect
            if language_data is None or not needs_ocr:
                return [], needs_ocr
            engine = get_engine(language_data, languages)
            horizontal_words = [] if is_scan else recognize_source(engine, _build_raster_source(page, *size)).words
        word_lists = [horizontal_words, *_read_watermarks(engine, preview)]
        has_glyphs = any(word_lists) or find_lines(preview).long_line_boxes.size > 0
        if horizontal_words or is_text_suspect:  # A phrase may be partly text and partly graphics.
            with open_page(pdf, number) as (page, _):
                word_lists.append(recognize_source(engine, _build_raster_source(page, *size)).words)
        return [build_page_text(tokenize_ocr_words(words)).text for words in word_lists if words], has_glyphs

    return run_on_original(heartbeat, original, read_pages)


def _build_raster_source(canvas: PdfCanvas, width_pt: float, height_pt: float) -> RasterSource:
    return RasterSource(width_pt, height_pt, lambda width, height, _: _render_page(canvas, width, height))


def _render_page(canvas: PdfCanvas, width: int, height: int) -> Pixels:
    """Overlay the screen and the print rendering, since a layer or an annotation may be in only one of them."""
    return np.minimum(canvas.render_pixels(width, height), canvas.render_pixels(width, height, for_printing=True))


def _read_watermarks(engine: Engine, preview: Pixels) -> Iterator[list[Word]]:
    """Read low-contrast or slanted text, which Tesseract's thresholding and layout analysis discard."""
    is_foreground = np.abs(preview - np.median(preview)) > _MIN_CONTRAST
    all_strokes = Image.fromarray(is_foreground).convert("L")
    thick_strokes = all_strokes.filter(ImageFilter.MinFilter(_MIN_STROKE_PIXELS))
    thick_strokes = thick_strokes.filter(ImageFilter.MaxFilter(_MIN_STROKE_PIXELS))
    for mask, fixed_angles in ((all_strokes, []), (thick_strokes, [0])):
        for angle in fixed_angles + _estimate_slant(mask):
            rotated = mask.rotate(angle, Image.Resampling.BILINEAR, expand=True)
            if box := rotated.getbbox():
                pixels = 255 - np.pad(np.asarray(rotated.crop(box).reduce(2)), 20)
                for as_one_block in (False, True):
                    yield engine.recognize_words(pixels, _WATERMARK_DPI, as_one_block)


def _estimate_slant(mask: Image.Image) -> list[int]:
    """Return the rotation that levels the most prominent slanted line, if any: a peak of the projection profile."""
    rows, columns = np.nonzero(np.asarray(mask))
    if not rows.size:
        return []
    sample = np.random.default_rng(0).integers(rows.size, size=_MAX_POINT_COUNT)
    scores = np.empty(_ANGLES_DEGREES.size)
    for index, radians in enumerate(np.radians(_ANGLES_DEGREES)):
        offsets = rows[sample] * np.cos(radians) - columns[sample] * np.sin(radians)
        scores[index] = np.square(np.bincount(((offsets - offsets.min()) // 4).astype(int))).sum()
    peaks = [
        (scores[index], int(angle))
        for index, angle in enumerate(_ANGLES_DEGREES)
        if _MIN_SKEW_DEGREES <= abs(angle) <= 90 - _MIN_SKEW_DEGREES
        if scores[index] >= max(scores[index - 1], scores[index + 1], _MIN_PEAK_RATIO * scores.min())
    ]
    return [angle for _, angle in sorted(peaks)[-1:]]


def find_unread_content(heartbeat: Heartbeat, original: Original, is_pdf: bool) -> Iterator[object]:
    """Yield a reason if the bytes of a PDF or a web page have content that extraction ignores without an error."""
    source, _, password_file = original
    heartbeat.create_monitor().begin_step(Step.FETCH, size=get_fetch_size(source))
    passwords = read_passwords(password_file) if password_file else []
    file = _opener.open_source(source.container, passwords, repair_first=False)
    window, reason = b"", None
    while not reason and (block := file.read(_BLOCK_BYTES)):
        window = window[-_OVERLAP_BYTES:] + block
        if is_pdf and _SECOND_PDF.search(window):
            reason = "The file contains several concatenated PDFs, and only one was read. Split it."
        elif not is_pdf and _EMBEDDED_GRAPHICS.search(window.replace(b"\0", b"")):
            reason = "The web page has embedded graphics, which are not read. Print it to a PDF and check that."
    yield None, reason
