"""Selection of pages for OCR. A typical born-digital page is classified in microseconds, without rendering."""

import math
import string
from collections.abc import Hashable

import numpy as np

from schemas.codes import Code, InputError, OcrReason, PageStatus, Problem, Stage
from schemas.document import NO_TEXT, Page, PageText
from schemas.geometry import Boxes, CoordinateTransform, get_transform
from schemas.monitoring import Step
from schemas.protocols import Canvas, Context, GraphicsGetter, ImagePlacements, PageGraphics
from transforms.ocr.lines import find_lines, sum_areas

# Fractions of the page area.
_SCAN_AREA, _LARGE_AREA, _FULL_AREA = 0.2, 0.45, 0.9
_MIN_TEXT_AREA, _SCAN_TEXT_AREA, _FIGURE_TEXT_AREA = 0.001, 0.015, 0.08

_LEGIBLE_DPI, _SCREEN_DPI, _SCANNER_DPI = 60, 98, 145
_MIN_COVERED_GLYPHS = 60  # A figure may cover a title, but not this many glyphs.
_PREVIEW_PIXELS = 700_000
_GRID_SIZE = 256

_SAMPLE_LENGTH = 600
_MIN_LETTER_COUNT = 150
_IGNORED_CHARACTERS = (string.whitespace + string.digits + ".,-_").encode()
_VOWELS = b"aeiouyAEIOUY"
_MIN_VOWEL_RATIO = 0.2  # Languages in the Latin script have about twice this ratio.
_SCANNED_AREA_DETAIL = "The page has scanned print that its text does not cover."


class OcrRouter:
    """Sets `ocr_reason` and `has_old_ocr`."""

    stage, is_deferred = Stage.OCR, False

    def __init__(self, context: Context) -> None:
        self._options, self._monitor = context.options, context.monitor
        self._cached_lines: tuple[Hashable, Boxes] = None, NO_TEXT.boxes

    def should_process(self, page: Page) -> bool:
        return page.size_pt is not None and page.status not in (PageStatus.BLANK, PageStatus.FAILED)

    def process_page(self, page: Page, get_graphics: GraphicsGetter) -> None:
        graphics = get_graphics(page)
        assert graphics and page.size_pt
        frame = get_transform((0, page.size_pt[1], page.size_pt[0], 0), 0, 1)
        reason = self._classify_text(page.text)
        if error := graphics.render_error:  # The error is transient, so the next run tries again.
            if reason or _compute_area_ratio(page.images.boxes, frame) >= _LARGE_AREA:
                raise InputError(error.code, f"The page could not be rendered for OCR. {error.detail}")
            return
        page.has_old_ocr = False
        page.ocr_reason = self._inspect_graphics(page, graphics, frame, reason) if page.text.text else reason
        if page.ocr_reason == OcrReason.SCANNED_AREA and page.status == PageStatus.OK:
            page.status = PageStatus.NEEDS_OCR
            page.problems.insert(0, Problem(Stage.TEXT, Code.NEEDS_OCR, _SCANNED_AREA_DETAIL, page.number))

    def _inspect_graphics(
        self, page: Page, graphics: PageGraphics, frame: CoordinateTransform, reason: OcrReason | None
    ) -> OcrReason | None:
        """Return the reason for a page that has text, given the `reason` that its text alone gives."""
        text, boxes = page.text, page.images.boxes
        is_sparse = reason is None and _count_glyphs(text) <= self._options.ocr_min_glyphs
        has_large_images = boxes.size > 0 and _compute_area_ratio(boxes, frame) >= _SCAN_AREA
        images = graphics.list_image_placements() if has_large_images or self._options.images == "none" else None
        min_area_ratio = images and _get_scan_threshold(images, frame)
        if not (is_sparse or min_area_ratio or (images and _compute_area_ratio(images.boxes, frame) >= _FULL_AREA)):
            return reason
        try:
            self._monitor.begin_step(Step.OCR, page.number - 1)
            with graphics.open_canvas() as canvas:
                if images and canvas.has_hidden_text(includes_covered=_count_glyphs(text) > _MIN_COVERED_GLYPHS):
                    page.has_old_ocr = True
                    return OcrReason.REDO if self._options.ocr_redo else reason
                if reason or not (is_sparse or min_area_ratio):
                    return reason
                lines = self._find_image_lines(images, canvas, frame) if images and not is_sparse else None
                lines = _find_line_segments(canvas, "no_text", frame) if lines is None else lines
                area_ratio = _compute_uncovered_ratio(lines, text.boxes, frame)
        except InputError:  # The page's OCR task will fail in the same way, and report the error.
            return reason or OcrReason.SCANNED_AREA
        if min_area_ratio and area_ratio >= min_area_ratio:
            return OcrReason.SCANNED_AREA
        return OcrReason.FEW_GLYPHS if is_sparse and area_ratio >= _MIN_TEXT_AREA else None

    def _find_image_lines(self, images: ImagePlacements, canvas: Canvas, frame: CoordinateTransform) -> Boxes:
        """The slides of a presentation share their background, so the last result is cached."""
        if images.key != self._cached_lines[0]:
            self._cached_lines = images.key, _find_line_segments(canvas, "images_only", frame)
        return self._cached_lines[1]

    def _classify_text(self, text: PageText) -> OcrReason | None:
        if not text.text:
            return OcrReason.NO_TEXT
        if not text.is_usable:
            return OcrReason.UNMAPPED
        limit = self._options.ocr_max_unmapped
        if limit is not None and text.unmapped > (limit * _count_glyphs(text) if limit < 1 else limit):
            return OcrReason.UNMAPPED
        if self._options.ocr != "auto":
            return OcrReason.REQUESTED
        return OcrReason.GARBLED if _has_too_few_vowels(text.text) else None


def _count_glyphs(text: PageText) -> int:
    return len(text.text) - len(text.starts) + 1


def _compute_area_ratio(boxes: Boxes, frame: CoordinateTransform) -> float:
    return sum_areas(frame.clip_boxes(boxes)) / (frame.width * frame.height)


def _get_scan_threshold(images: ImagePlacements, frame: CoordinateTransform) -> float | None:
    """Return the minimum text area ratio at which `images` count as a scan, or None if they cannot be one.

    Charts and screenshots contain text too. They are smaller or have a lower resolution, so their threshold is higher.
    """
    boxes, pixels, _ = images
    with np.errstate(all="ignore"):
        dpi = 72 * np.sqrt(np.array(pixels, np.float64) / ((boxes[2] - boxes[0]) * (boxes[3] - boxes[1])))
    is_slide = frame.width > frame.height
    area_ratio = _compute_area_ratio(boxes[:, dpi >= (_SCREEN_DPI if is_slide else _LEGIBLE_DPI)], frame)
    if area_ratio >= _FULL_AREA or _compute_area_ratio(boxes[:, dpi >= _SCANNER_DPI], frame) >= _LARGE_AREA:
        return _SCAN_TEXT_AREA
    return _FIGURE_TEXT_AREA if area_ratio >= _SCAN_AREA else None


def _has_too_few_vowels(text: str) -> bool:
    """Return True if `text` is ASCII with almost no vowels, which indicates a wrong character map in a font."""
    sample = text[:: len(text) // _SAMPLE_LENGTH + 1]
    ascii_sample = sample.encode("ascii", "ignore")
    letters = ascii_sample.translate(None, _IGNORED_CHARACTERS)
    if len(letters) < max(_MIN_LETTER_COUNT, len(sample) // 2) or 20 * len(ascii_sample) < 19 * len(sample):
        return False
    return len(letters) - len(letters.translate(None, _VOWELS)) < _MIN_VOWEL_RATIO * len(letters)


def _find_line_segments(canvas: Canvas, content: str, frame: CoordinateTransform) -> Boxes:
    """Render `content` and return the boxes of its text line segments, in page coordinates."""
    scale = min(math.sqrt(_PREVIEW_PIXELS / (frame.width * frame.height)), 8192 / max(frame.width, frame.height))
    canvas.restrict_content(content)
    grey = canvas.render_pixels(math.ceil(frame.width * scale), math.ceil(frame.height * scale))
    return NO_TEXT.boxes if grey.min() == grey.max() else find_lines(grey).long_line_boxes / np.float32(scale)


def _compute_uncovered_ratio(segments: Boxes, words: Boxes, frame: CoordinateTransform) -> float:
    """Return the fraction of the page area in `segments` that the boxes of native `words` do not cover."""
    if not segments.size:
        return 0.0
    cell = np.array([[frame.width], [frame.height]] * 2) / _GRID_SIZE
    covered = np.zeros((_GRID_SIZE + 1, _GRID_SIZE + 1), np.bool_)
    for x0, top, x1, bottom in (words / cell).astype(int).T.tolist():
        covered[top : bottom + 1, max(x0 - 1, 0) : x1 + 2] = True
    x, y = ((segments[:2] + segments[2:]) / 2 / cell[:2]).astype(int).clip(0, _GRID_SIZE)
    return sum_areas(segments[:, ~covered[y, x]]) / (frame.width * frame.height)
