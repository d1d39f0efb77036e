"""pdfminer.six as a `TextEngine`."""

import contextlib
import itertools
import math
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, cast

import numpy as np
from pdfminer.encodingdb import name2unicode
from pdfminer.layout import LTChar
from pdfminer.pdfdevice import PDFTextDevice
from pdfminer.pdfdocument import PDFDocument
from pdfminer.pdffont import PDFFont, PDFType3Font, PDFUnicodeNotDefined
from pdfminer.pdfinterp import PDFGraphicState, PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.pdftypes import dict_value, list_value
from pdfminer.psparser import PSLiteral
from pdfminer.utils import apply_matrix_rect

from schemas.codes import Code, InputError
from schemas.document import NO_TEXT, PageText
from schemas.extraction import ExtractionOptions, TextRules
from schemas.geometry import CoordinateTransform, Matrix, build_transform
from transforms.pdf import objects
from transforms.pdf.engines.protocol import PageContent, PageObject, TextEngine
from transforms.pdf.opening import OpenPdf
from transforms.text.glyphs import BROKEN_WORD, Glyphs, compute_offsets, replace_unmapped
from transforms.text.page_text import compose_page_texts
from transforms.text.tika_compatible.page_text import compose_tika_compatible_text
from transforms.text.tika_compatible.rules import PositionedGlyph

_SPACE_GAP = 0.12  # Fraction of the font size: less than a space in condensed type, more than kerning.
_LINE_SHIFT = 0.6
_GLYPH_HEIGHT, _DEFAULT_SPACE_WIDTH = 0.58, 0.45


class _ResourceManager(PDFResourceManager):
    def get_font(self, objid: object, spec: Mapping[str, object]) -> PDFFont:
        font = super().get_font(objid, spec)
        if isinstance(font, PDFType3Font):
            # pdfminer would map a glyph with an unknown name to the standard letter at its code.
            code, font.cid2unicode = 0, {}
            for entry in list_value(dict_value(spec.get("Encoding")).get("Differences", [])):
                if isinstance(entry, PSLiteral):
                    with contextlib.suppress(KeyError, ValueError):
                        font.cid2unicode[code] = name2unicode(str(entry.name))
                code = entry if isinstance(entry, int) else code + 1
        return font


class _GlyphCollector(PDFTextDevice):
    """Collects the characters of a page in paint order, in user space."""

    def __init__(self, resources: PDFResourceManager, keeps_overprint: bool) -> None:
        super().__init__(resources)
        self.chars: list[tuple[LTChar, bool, PDFFont]] = []
        self._keeps_overprint = keeps_overprint
        self.has_visible_content = False
        self._recent_positions: dict[str, deque[tuple[float, float]]] = {}

    def render_char(
        self,
        matrix: Matrix,
        font: PDFFont,
        fontsize: float,
        scaling: float,
        rise: float,
        cid: int,
        ncs: Any,
        graphicstate: PDFGraphicState,
    ) -> float:
        try:
            text, is_mapped = font.to_unichr(cid) or "\0", True
        except PDFUnicodeNotDefined:
            text, is_mapped = chr(cid & 0xFFFF), False
        width, shift = font.char_width(cid), font.char_disp(cid)
        char = LTChar(matrix, font, fontsize, scaling, rise, text, width, shift, ncs, graphicstate)
        if isinstance(font, PDFType3Font) and abs(font.hscale) > 0.002:
            # The size of such a font is unrelated to that of its glyphs, so derive their height from the advance.
            em = math.copysign(char.adv, font.vscale)
            char.set_bbox(apply_matrix_rect(matrix, (0, rise - 0.2 * em, char.adv, rise + 1.5 * em)))
        recent = self._recent_positions.setdefault(text, deque(maxlen=8))
        tolerance = 0.15 * min(char.width, char.height)
        # Some producers simulate bold type by painting a glyph twice.
        is_overprint = any(abs(char.x0 - x) < tolerance and abs(char.y0 - y) < tolerance for x, y in recent)
        if self._keeps_overprint or not is_overprint:
            recent.append((char.x0, char.y0))
            self.chars.append((char, is_mapped, font))
        return char.adv

    def paint_path(self, graphicstate: PDFGraphicState, stroke: bool, fill: bool, evenodd: bool, path: Any) -> None:
        self.has_visible_content |= stroke or (fill and graphicstate.ncolor not in (1, (1, 1, 1), (0, 0, 0, 0)))

    def render_image(self, name: str, stream: Any) -> None:
        self.has_visible_content = True


class _Interpreter(PDFPageInterpreter):
    def do_Do(self, xobjid_arg: Any) -> None:
        # A form leaves its own matrix on the device, which would displace the text that follows it.
        super().do_Do(xobjid_arg)
        self.device.set_ctm(self.ctm)


class _PdfminerContent(PageContent):
    def __init__(self, page: PDFPage, collector: _GlyphCollector, unit: float, rules: TextRules) -> None:
        self.frame = build_transform(page.mediabox, page.cropbox, page.rotate, unit)
        self._collector, self._rules = collector, rules

    def has_visible_content(self) -> bool:
        return self._collector.has_visible_content

    def read_text(self) -> PageText:
        chars = self._collector.chars
        if not chars:
            return NO_TEXT
        upright = self.frame.rotate_to_text(math.atan2(char.matrix[1], char.matrix[0]) for char, _, _ in chars)
        if self._rules.is_tika_compatible:
            glyphs = itertools.starmap(_measure_glyph, chars)
            return compose_tika_compatible_text(glyphs, self._rules, upright, self.frame, reverses_ligatures=False)
        return compose_page_texts(_build_glyphs(chars, upright), self.frame, reverses_ligatures=False)[0]


class PdfminerEngine(TextEngine):
    def __init__(self, pdf: OpenPdf, options: ExtractionOptions) -> None:
        self._pdf, self._rules, self._resources = pdf, options, _ResourceManager()
        self._pages = self._enumerate_pages()

    def _enumerate_pages(self) -> Iterator[tuple[int, PDFPage]]:
        parser = PDFParser(cast(BinaryIO, self._pdf.objects_file))
        document = PDFDocument(parser, self._pdf.password)
        parser.fallback = not document.encryption  # Streams then end at `endstream`, regardless of /Length.
        yield from enumerate(PDFPage.create_pages(document))

    def _find_page(self, index: int, object_number: int | None) -> PDFPage | None:
        if object_number == 0:
            return None
        for number, page in self._pages:
            if number == index if object_number is None else page.pageid == object_number:
                return page
        self._pages = self._enumerate_pages()
        return None

    def load_page(self, page: PageObject) -> PageContent | None:
        # pdfminer omits a missing page, so a page is found by its object number where that is known.
        object_number = None if self._pdf.objects is None else page.dictionary.objgen[0]
        collector = _GlyphCollector(self._resources, keeps_overprint=self._rules.is_tika_compatible)
        try:
            if (parsed := self._find_page(page.page_index, object_number)) is None:
                return None
            _Interpreter(self._resources, collector).render_contents(parsed.resources, parsed.contents)
        except MemoryError:
            raise
        except Exception as error:  # pdfminer raises built-in exceptions of any type for damaged files.
            raise InputError(Code.PAGE_DAMAGED, f"pdfminer cannot read the page ({type(error).__name__}).") from error
        return _PdfminerContent(parsed, collector, objects.get_user_unit(page.dictionary), self._rules)


def _infer_separator(before: LTChar, after: LTChar, is_vertical: bool) -> str:
    """Return the line break, space or empty string that separates the consecutive characters `before` and `after`."""
    a, b, c, d, x, y = before.matrix
    direction = (-c, -d) if is_vertical else (a, b)
    scale = math.hypot(*direction) or 1
    ux, uy = direction[0] / scale, direction[1] / scale
    size = max(abs(ux) * before.height + abs(uy) * before.width, abs(ux) * after.height + abs(uy) * after.width)
    dx, dy = after.matrix[4] - x, after.matrix[5] - y
    if abs(dx * uy - dy * ux) > _LINE_SHIFT * size:
        return "\n"
    step = dx * ux + dy * uy
    distance = max(step - abs(before.adv) * scale, -step - abs(after.adv) * scale)
    return " " if distance > _SPACE_GAP * size else ""


def _get_glyph_text(char: LTChar, is_mapped: bool) -> str:
    text = char.get_text().replace(chr(BROKEN_WORD), "\0")
    is_shaped = any("\ufb00" <= letter <= "\ufdff" or "\ufe70" <= letter <= "\ufefc" for letter in text)
    return unicodedata.normalize("NFKC", text) if is_mapped and is_shaped else text


def _measure_glyph(char: LTChar, is_mapped: bool, font: PDFFont) -> PositionedGlyph:
    a, b, _, _, x, y = char.matrix
    angle = math.atan2(b, a) + math.pi * (char.adv < 0)
    width, cos, sin = abs(char.adv) * math.hypot(a, b), abs(math.cos(angle)), abs(math.sin(angle))
    size = (char.height - width * sin) / cos if cos > sin else (char.width - width * cos) / sin
    box, style = (char.x0, char.y1, char.x1, char.y0), (char.fontname, round(size, 2))
    space = size * ((0 if font.is_multibyte() else font.char_width(ord(" "))) or _DEFAULT_SPACE_WIDTH)
    text = _get_glyph_text(char, is_mapped)
    return PositionedGlyph(text, x, y, math.degrees(angle), width, _GLYPH_HEIGHT * size, space, style, box, is_mapped)


def _build_glyphs(chars: Sequence[tuple[LTChar, bool, PDFFont]], upright: CoordinateTransform) -> Glyphs:
    codes: list[int] = []
    boxes: list[tuple[float, ...]] = []
    unmapped = []
    for (char, is_mapped, font), following in itertools.zip_longest(chars, chars[1:]):
        text = _get_glyph_text(char, is_mapped)
        if not is_mapped:
            unmapped.append(len(codes))
        separator = "\n" if following is None else _infer_separator(char, following[0], font.is_vertical())
        breaks_word = separator == "\n" and text in ("-", "\xad") and codes and chr(codes[-1]).isalpha()
        if breaks_word and following is not None and following[0].get_text()[:1].isalnum():
            text, separator = chr(BROKEN_WORD), ""
        codes += map(ord, text + separator)
        boxes += [(char.x0, char.y1, char.x1, char.y0)] * len(text)
        if separator:
            other = char if following is None else following[0]
            middle = (char.x0 + char.x1 + other.x0 + other.x1) / 4, (char.y0 + char.y1 + other.y0 + other.y1) / 4
            boxes.append(middle * 2)
    all_codes, page_boxes = np.array(codes, np.uint32), upright.transform_boxes(np.array(boxes, np.float32).T)
    raw_codes = replace_unmapped(all_codes, np.array(unmapped, np.intp))
    bounds = compute_offsets([len(codes)])
    return Glyphs(all_codes, bounds, lambda indices: page_boxes.take(indices, axis=1), upright, [raw_codes])
