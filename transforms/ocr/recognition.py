"""OCR of a raster source, with automatic choice of resolution and rotation."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from schemas.geometry import Box, Pixels, limit_scale
from transforms.ocr.engine import Engine, Word, compute_confidence
from transforms.ocr.lines import Lines, find_lines, is_blank

PREVIEW_DPI = 165
_PREVIEW_PIXEL_RANGE = 500_000, 4_000_000  # Bounded in pixels, because many scans declare a wrong size.
_SMALL_LETTER_PIXELS = 13.2
# Tesseract normalizes line height, so its time is proportional to line length. Narrower letters are as accurate.
_WIDTH_SCALE = 0.85
_ZOOM_RANGE = 0.4, 3.0
_NOMINAL_DPI = 170  # Passed to Tesseract. At this resolution, typical body text has `_SMALL_LETTER_PIXELS`.
_MIN_SEGMENT_COUNT = 8
_HIGH_CONFIDENCE = 70
_MAX_NOISE_WORDS = 40
_SAMPLE_SIZE = 200, 500


class RasterSource(NamedTuple):
    """A page or an image. `render_pixels` takes a width and a height in pixels, and `in_colour`."""

    width: float
    height: float
    render_pixels: Callable[[int, int, bool], Pixels]

    def clamp_scale(self, scale: float) -> float:
        return limit_scale(self.width, self.height, scale)

    def render_scaled(self, x_scale: float, y_scale: float, in_colour: bool = False) -> Pixels:
        return self.render_pixels(max(int(self.width * x_scale), 1), max(int(self.height * y_scale), 1), in_colour)


class OcrResult(NamedTuple):
    """Boxes are in the source's units. `rotation` is the clockwise angle, in degrees, that makes the text upright."""

    words: list[Word]
    dpi: float
    rotation: int = 0
    is_blank: bool = False


def recognize_source(engine: Engine, source: RasterSource, dpi: int | None = None, colour: str = "gray") -> OcrResult:
    min_scale, max_scale = (math.sqrt(count / (source.width * source.height)) for count in _PREVIEW_PIXEL_RANGE)
    preview_scale = source.clamp_scale(min(max(PREVIEW_DPI / 72, min_scale), max_scale))
    preview = source.render_scaled(preview_scale, preview_scale)
    if colour != "rgb" and preview.min() == preview.max():
        return OcrResult([], 72 * preview_scale, is_blank=True)
    lines = find_lines(preview)
    scale = source.clamp_scale(dpi / 72 if dpi else preview_scale * _compute_zoom(lines))
    width_scale = 1.0 if dpi else _WIDTH_SCALE

    @functools.cache
    def render_input(is_sideways: bool) -> Pixels:
        x_scale, y_scale = (scale, scale * width_scale) if is_sideways else (scale * width_scale, scale)
        pixels = source.render_scaled(x_scale, y_scale, colour == "rgb")
        return np.where(pixels < 128, np.uint8(0), np.uint8(255)) if colour == "binary" else pixels

    turns, words = _recognize_upright(engine, render_input, lines, preview.shape, dpi or _NOMINAL_DPI)
    mapped_words = [
        word._replace(box=_map_to_source(word.box, turns, source, render_input(turns % 2 == 1))) for word in words
    ]
    return OcrResult(mapped_words, 72 * scale, 90 * turns, not words and is_blank(preview))


def _compute_zoom(lines: Lines) -> float:
    """Return the zoom for `lines`. Their 25th height percentile approximates the x-height of the smaller text."""
    if len(lines.heights) < _MIN_SEGMENT_COUNT:
        return 1.0
    zoom = _SMALL_LETTER_PIXELS / float(np.percentile(lines.heights, 25))
    return 1.0 if 0.85 < zoom < 1.1 else min(max(zoom, _ZOOM_RANGE[0]), _ZOOM_RANGE[1])


def _recognize_upright(
    engine: Engine, render_input: Callable[[bool], Pixels], lines: Lines, preview_shape: tuple[int, ...], dpi: int
) -> tuple[int, list[Word]]:
    """Return the number of quarter turns and the words. Other rotations are tried only at low confidence."""

    def recognize_rotated(turns: int) -> list[Word]:
        rotated = np.rot90(render_input(turns % 2 == 1), -turns)
        words = _discard_noise(engine.recognize_words(rotated, dpi))
        if words or not lines.area:
            return words
        # Layout analysis classifies a single word as an image.
        words = engine.recognize_words(rotated, dpi, as_one_block=True)
        return words if compute_confidence(words) >= _HIGH_CONFIDENCE else []

    def select_rotation(*candidates: int) -> int:
        sample = _crop_sample(render_input(lines.is_sideways), lines, preview_shape)
        recognize = functools.partial(engine.recognize_words, dpi=dpi, as_one_block=True)
        return max(candidates, key=lambda turns: _score_words(recognize(np.rot90(sample, -turns))))

    turns = select_rotation(0, 1, 3) if lines.is_sideways else 0
    words = recognize_rotated(turns)
    is_confident = compute_confidence(words) >= _HIGH_CONFIDENCE and 2 * sum(map(_is_horizontal, words)) > len(words)
    if not is_confident and lines.area and (other_turns := select_rotation(turns, *{0, 1, 2, 3} - {turns})) != turns:
        other_words = recognize_rotated(other_turns)
        if _score_words(other_words) > _score_words(words):
            return other_turns, other_words
    return turns, words


def _discard_noise(words: list[Word]) -> list[Word]:
    """Return no words if `words` are few and have low confidence, as for a photograph but not for a poor scan."""
    has_confident_word = any(len(word.text) > 3 and word.confidence >= _HIGH_CONFIDENCE for word in words)
    is_text = has_confident_word or compute_confidence(words) >= _HIGH_CONFIDENCE or len(words) > _MAX_NOISE_WORDS
    return words if is_text else []


def _crop_sample(pixels: Pixels, lines: Lines, preview_shape: tuple[int, ...]) -> Pixels:
    """Crop `pixels` to a few lines where the text is densest."""
    size = np.array(_SAMPLE_SIZE if lines.is_sideways else _SAMPLE_SIZE[::-1])[:, None]
    zoom = np.divide(pixels.shape[:2], preview_shape)[::-1, None]
    centres = (lines.boxes[:2] + lines.boxes[2:]) * (zoom / 2)
    if not centres.size:
        return pixels
    sampled = centres[:, :: centres.shape[1] // 200 + 1]
    neighbours = (np.abs(sampled[:, :, None] - sampled[:, None, :]) < size[:, :, None] / 2).all(axis=0)
    middle = sampled[:, neighbours[neighbours.sum(axis=1).argmax()]].mean(axis=1, keepdims=True)
    left, top = np.maximum(middle - size / 2, 0).astype(int)[:, 0]
    return pixels[top : top + size[1, 0], left : left + size[0, 0]]


def _is_horizontal(word: Word) -> bool:
    x0, top, x1, bottom = word.box
    return len(word.text) < 3 or x1 - x0 > bottom - top


def _score_words(words: list[Word]) -> float:
    """Estimate the count of correct characters. Vertical words count half, since Tesseract orders them badly."""
    return sum(len(word.text) * (word.confidence / 100) ** 4 * (1 if _is_horizontal(word) else 0.5) for word in words)


def _map_to_source(box: Box, turns: int, source: RasterSource, pixels: Pixels) -> Box:
    """Map `box` from `pixels`, rotated by `turns`, to the coordinates of `source`."""
    x0, top, x1, bottom = box
    height, width = np.rot90(pixels, turns).shape[:2]
    for _ in range(-turns % 4):
        x0, top, x1, bottom, width, height = height - bottom, x0, height - top, x1, height, width
    x_scale, y_scale = source.width / width, source.height / height
    return x0 * x_scale, top * y_scale, x1 * x_scale, bottom * y_scale
