"""pypdf as a `TextEngine`. It reports only where each run of text starts, so its word boxes are estimates."""

import contextlib
import functools
import math
from typing import Any

import numpy as np
import pypdf

from schemas.codes import Code, InputError
from schemas.document import NO_TEXT, PageText
from schemas.extraction import ExtractionOptions
from schemas.geometry import IDENTITY, Matrix, build_transform, compute_bounds, multiply_matrices
from transforms.pdf import objects
from transforms.pdf.engines.protocol import PageContent, PageObject, TextEngine
from transforms.pdf.opening import OpenPdf
from transforms.text.glyphs import Glyphs, compute_offsets
from transforms.text.page_text import compose_page_texts

# In units of the font size.
_DEFAULT_ADVANCE, _DESCENT = 0.5, 0.2


class PypdfEngine(TextEngine):
    def __init__(self, pdf: OpenPdf, options: ExtractionOptions) -> None:
        self._pdf = pdf

    @functools.cached_property
    def _reader(self) -> pypdf.PdfReader:
        reader = pypdf.PdfReader(self._pdf.objects_file)
        if reader.is_encrypted:
            reader.decrypt(self._pdf.password)
        return reader

    @functools.cached_property
    def _pages_by_object_number(self) -> dict[int, pypdf.PageObject]:
        """pypdf omits a missing page, so its page indexes may differ from the document's."""
        return {page.indirect_reference.idnum: page for page in self._reader.pages if page.indirect_reference}

    def load_page(self, page: PageObject) -> PageContent | None:
        try:
            if self._pdf.objects is None:
                return _PypdfContent(self._reader.pages[page.page_index], page)
            parsed = self._pages_by_object_number.get(page.dictionary.objgen[0])
            return None if parsed is None else _PypdfContent(parsed, page)
        except MemoryError:
            raise
        except Exception as error:  # pypdf raises built-in exceptions of any type for damaged files.
            raise InputError(Code.PAGE_DAMAGED, f"pypdf cannot read the page ({type(error).__name__}).") from error


class _PypdfContent(PageContent):
    def __init__(self, parsed: pypdf.PageObject, page: PageObject) -> None:
        media_box, crop_box = (list(map(float, box)) for box in (parsed.mediabox, parsed.cropbox))
        self.frame = build_transform(media_box, crop_box, parsed.rotation, objects.get_user_unit(page.dictionary))
        self._has_content = page.summary.content_bytes > 0
        self._characters: list[str] = []
        self._boxes: list[tuple[float, float, float, float]] = []
        self._angles: list[float] = []
        # pypdf restarts its matrix in each form XObject, so this stack holds the forms' matrices and resources.
        self._forms: list[tuple[Matrix, Any]] = [(IDENTITY, parsed.get("/Resources"))]
        self._entered_form: tuple[Matrix, Any] | None = None
        parsed.extract_text(
            visitor_text=self._add_text, visitor_operand_before=self._enter_form, visitor_operand_after=self._leave_form
        )

    def _enter_form(self, operator: bytes, operands: list[Any], ctm: Matrix, _: Matrix) -> None:
        if self._entered_form:  # Pushed only now, since the text before `Do` is reported after the callback for it.
            self._forms.append(self._entered_form)
            self._entered_form = None
        if operator == b"Do":
            matrix, resources = self._forms[-1]
            with contextlib.suppress(LookupError, TypeError, ValueError):
                form = resources["/XObject"][operands[0]]
                form_matrix: Any = tuple(map(float, form.get("/Matrix", IDENTITY)))
                matrix = multiply_matrices(multiply_matrices(form_matrix, ctm), matrix)
                resources = form.get("/Resources", resources)
            self._entered_form = matrix, resources

    def _leave_form(self, operator: bytes, *_: object) -> None:
        if operator == b"Do":
            if self._entered_form is None:
                self._forms.pop()
            self._entered_form = None

    def _add_text(self, text: str, ctm: Matrix, text_matrix: Matrix, font: Any, size: float) -> None:
        matrix, x = multiply_matrices(multiply_matrices(text_matrix, ctm), self._forms[-1][0]), 0.0
        for character in text:
            advance = size * _get_advance(font, character)
            self._boxes.append(compute_bounds(multiply_matrices((advance, 0, 0, size, x, -_DESCENT * size), matrix)))
            x += advance
        self._characters += text
        self._angles += [math.atan2(matrix[1], matrix[0])] * len(text)

    def read_text(self) -> PageText:
        if not self._characters:
            return NO_TEXT
        upright = self.frame.rotate_to_text(self._angles)
        codes = np.array([*map(ord, self._characters), ord("\n")], np.uint32)
        boxes = upright.transform_boxes(np.array([*self._boxes, self._boxes[-1]], np.float32).T)
        glyphs = Glyphs(codes, compute_offsets([len(codes)]), lambda indices: boxes[:, indices], upright, [codes[:0]])
        return compose_page_texts(glyphs, self.frame, reverses_ligatures=False, is_logical_order=True)[0]

    def has_visible_content(self) -> bool:
        return self._has_content


def _get_advance(font: Any, character: str) -> float:
    """Assume that the character's code is its code point, as it is for ASCII in most simple fonts."""
    with contextlib.suppress(LookupError, TypeError, ValueError):
        if (index := ord(character) - font["/FirstChar"]) >= 0:
            return float(font["/Widths"][index]) / 1000 or _DEFAULT_ADVANCE
    return _DEFAULT_ADVANCE
