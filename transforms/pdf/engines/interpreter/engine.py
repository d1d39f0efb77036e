"""The content stream interpreter as a `TextEngine`."""

import functools
import itertools
from collections.abc import Sequence
from typing import cast

import numpy as np
from pikepdf import Array, Object, Stream

from schemas import limits
from schemas.document import NO_TEXT, PageText
from schemas.extraction import ExtractionOptions
from schemas.geometry import CoordinateTransform, Matrix, build_transform
from transforms.pdf import objects
from transforms.pdf.content import ContentSummary
from transforms.pdf.engines.interpreter.content import Interpreter, UnsupportedError
from transforms.pdf.engines.interpreter.lines import Lines
from transforms.pdf.engines.interpreter.resources import DocumentCache, tokenize_streams
from transforms.pdf.engines.protocol import PageContent, PageObject, TextEngine
from transforms.pdf.opening import OpenPdf
from transforms.text.glyphs import Glyphs, compute_offsets, replace_unmapped
from transforms.text.page_text import compose_page_texts

_INHERITED_KEYS = ("/MediaBox", "/CropBox", "/Rotate")
_BYTES_PER_GLYPH = 4  # Makes a page's share of a batch comparable to that of its content in other engines.


class InterpreterEngine(TextEngine):
    batch_size, needs_summary = 64, False

    def __init__(self, pdf: OpenPdf, options: ExtractionOptions) -> None:
        self._pdf, self._cache, self._interpreter = pdf, DocumentCache(), Interpreter()

    def load_page(self, page: PageObject) -> PageContent | None:
        try:
            return self.interpret_page(page)
        except (UnsupportedError, ValueError, TypeError, *objects.DAMAGE_ERRORS):
            return None

    def interpret_page(self, page: PageObject) -> PageContent:
        """Raise UnsupportedError, or an error of pikepdf, for a page that the next engine has to read."""
        if self._pdf.objects is None or objects.get_name(page.dictionary.get("/Type")) != b"/Page":
            raise UnsupportedError("missing page")
        frame = _read_frame(page.dictionary)
        tokens = tokenize_streams(objects.list_content_streams(page.dictionary))
        resources = self._cache.get_page_resources(objects.get_resources(page.dictionary))
        lines, placements, needs_parsing = self._interpreter.interpret_page(tokens, resources)
        if len(placements) > limits.IMAGES_PER_PAGE:
            raise UnsupportedError("too many images")
        images = [image for image, _ in placements]
        # A stencil's colour, and the images of a pattern, are found by parsing the content again.
        needs_parsing = needs_parsing or any(image.get_bool("/ImageMask", False) for image in images)
        for pattern, dictionary in self._cache.patterns.values():
            if isinstance(pattern, Stream):
                tile = page.scanner.summarize_form(pattern, dictionary)
                needs_parsing = needs_parsing or tile.needs_parsing or bool(tile.images)
        summary = ContentSummary(images, needs_parsing, content_bytes=_BYTES_PER_GLYPH * len(lines.codes))
        return _InterpretedPage(frame, lines, summary, [matrix for _, matrix in placements])

    def read_texts(self, contents: Sequence[PageContent]) -> list[PageText]:
        pages = cast(Sequence[_InterpretedPage], contents)
        groups = itertools.groupby(pages, lambda page: (page.frame, page.upright))
        return [text for _, group in groups for text in _compose_texts(list(group))]


class _InterpretedPage(PageContent):
    def __init__(
        self, frame: CoordinateTransform, lines: Lines, summary: ContentSummary, matrices: list[Matrix]
    ) -> None:
        self.frame, self.lines, self._summary, self._matrices = frame, lines, summary, matrices
        self.upright = frame if lines.quarter_turns is None else frame.replace_rotation(lines.quarter_turns)

    def read_text(self) -> PageText:
        return _compose_texts([self])[0]

    def get_summary(self) -> ContentSummary:
        return self._summary

    def prefers_fallback(self, text: PageText) -> bool:
        return True

    def list_image_matrices(self, max_count: int, from_end: bool = False) -> list[Matrix]:
        return self._matrices[-max_count:] if from_end else self._matrices[:max_count]


def _compose_texts(pages: Sequence[_InterpretedPage]) -> list[PageText]:
    """All `pages` have the same frames."""
    if all(page.lines.quarter_turns is None for page in pages):
        return [NO_TEXT] * len(pages)
    upright, offsets = pages[0].upright, compute_offsets([len(page.lines.codes) for page in pages])
    codes = np.concatenate([page.lines.codes for page in pages])
    boxes = np.concatenate([page.lines.boxes for page in pages])
    unmapped = [
        replace_unmapped(codes, np.add(page.lines.unmapped, offset)) if page.lines.unmapped else codes[:0]
        for page, offset in zip(pages, offsets, strict=False)
    ]
    glyphs = Glyphs(
        codes, offsets, lambda indices: upright.transform_boxes(boxes.take(indices, axis=0).T), upright, unmapped
    )
    return compose_page_texts(glyphs, pages[0].frame, reverses_ligatures=False)


def _read_frame(page: Object) -> CoordinateTransform:
    entries: dict[str, object] = {}
    for node in objects.iterate_page_nodes(page):
        entries = {key: node[key] for key in _INHERITED_KEYS if key in node} | entries
    media_box, crop_box, rotation = map(entries.get, _INHERITED_KEYS)
    if not isinstance(media_box, Array) or not isinstance(rotation := rotation or 0, int) or rotation % 90:
        raise UnsupportedError("page boxes or rotation")
    boxes = (box.unparse(resolved=True) for box in (media_box, crop_box if isinstance(crop_box, Array) else media_box))
    return _parse_frame(*boxes, rotation, objects.get_user_unit(page))


@functools.lru_cache(256)
def _parse_frame(media_box: bytes, crop_box: bytes, rotation: int, user_unit: float) -> CoordinateTransform:
    """Pages of one shape get the same object, and are therefore read together."""
    media, crop = ([float(np.float32(float(side))) for side in box[1:-1].split()] for box in (media_box, crop_box))
    if len(media) != 4 or len(crop) != 4 or not 0 < abs((media[2] - media[0]) * (media[3] - media[1])) < 1e12:
        raise UnsupportedError("page boxes or rotation")
    return build_transform(media, crop, rotation, user_unit)
