"""Interpret the tokens of a page: its glyphs, in runs, and the matrices of its images (ISO 32000-2, 8 and 9)."""

import math
from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import isnan, sqrt

from schemas.geometry import Matrix
from transforms.pdf.engines.interpreter import lines, tokenizer

MAX_GLYPHS, MAX_TOKENS, MAX_FORM_DEPTH, MAX_SAVED_STATES = 2_000_000, 200_000_000, 32, 10_000
_MAX_REPLACEMENT_LENGTH = 32
_MAX_LETTER_SPACING = cython.declare(cython.double, 0.6)  # In ems. A larger /Tc separates the cells of a table.

_NUMBER = cython.declare(cython.int, tokenizer.NUMBER)
_OPERATOR = cython.declare(cython.int, tokenizer.OPERATOR)
_STRING = cython.declare(cython.int, tokenizer.STRING)
_NAME = cython.declare(cython.int, tokenizer.NAME)
_ARRAY_START = cython.declare(cython.int, tokenizer.ARRAY_START)
_INLINE_IMAGE = cython.declare(cython.int, tokenizer.INLINE_IMAGE)
_AMBIGUOUS_IMAGE = cython.declare(cython.int, tokenizer.AMBIGUOUS_IMAGE)
_SPAN_FACTOR = cython.declare(cython.longlong, tokenizer.SPAN_FACTOR)
_UNMAPPED = cython.declare(cython.int, lines.UNMAPPED)

_SHOW_ARRAY = cython.declare(cython.int, int.from_bytes(b"TJ"))
_SHOW_STRING = cython.declare(cython.int, int.from_bytes(b"Tj"))
_MOVE_LINE = cython.declare(cython.int, int.from_bytes(b"Td"))
_MOVE_LINE_AND_SET_LEADING = cython.declare(cython.int, int.from_bytes(b"TD"))
_SET_TEXT_MATRIX = cython.declare(cython.int, int.from_bytes(b"Tm"))
_CONCATENATE_MATRIX = cython.declare(cython.int, int.from_bytes(b"cm"))
_SET_FONT = cython.declare(cython.int, int.from_bytes(b"Tf"))
_BEGIN_TEXT = cython.declare(cython.int, int.from_bytes(b"BT"))
_END_TEXT = cython.declare(cython.int, int.from_bytes(b"ET"))
_SAVE_STATE = cython.declare(cython.int, int.from_bytes(b"q"))
_RESTORE_STATE = cython.declare(cython.int, int.from_bytes(b"Q"))
_SET_CHARACTER_SPACING = cython.declare(cython.int, int.from_bytes(b"Tc"))
_SET_WORD_SPACING = cython.declare(cython.int, int.from_bytes(b"Tw"))
_SET_SCALING = cython.declare(cython.int, int.from_bytes(b"Tz"))
_SET_LEADING = cython.declare(cython.int, int.from_bytes(b"TL"))
_SET_RISE = cython.declare(cython.int, int.from_bytes(b"Ts"))
_NEXT_LINE = cython.declare(cython.int, int.from_bytes(b"T*"))
_SHOW_ON_NEXT_LINE = cython.declare(cython.int, int.from_bytes(b"'"))
_SHOW_SPACED_ON_NEXT_LINE = cython.declare(cython.int, int.from_bytes(b'"'))
_BEGIN_MARKED_PROPERTIES = cython.declare(cython.int, int.from_bytes(b"BDC"))
_BEGIN_MARKED = cython.declare(cython.int, int.from_bytes(b"BMC"))
_END_MARKED = cython.declare(cython.int, int.from_bytes(b"EMC"))
_PAINT_OBJECT = cython.declare(cython.int, int.from_bytes(b"Do"))
_SET_FILL_PATTERN = cython.declare(cython.int, int.from_bytes(b"scn"))


class UnsupportedError(Exception):
    """The page needs something that the interpreter does not implement. The argument names it."""


@cython.final
@cython.cclass
class Font:
    """Tables by character code. `characters` and `strings` are as in a `UnicodeMap`, and `widths` are in 1/1000 em.

    `resolve_code` returns the text and width of a code for which `characters` has 0 or `widths` has NaN.
    `translate_codes` converts a string to two-byte codes, if its own codes vary in length.
    `em_height` is the height of an em in text space, which is 1 except for Type 3 fonts.
    """

    code_bytes: cython.int
    characters: cython.int[::1]
    widths: cython.float[::1]
    default_width: cython.double
    ascent: cython.double
    descent: cython.double
    em_height: cython.double
    strings: list[str]
    resolve_code: Callable[[int], tuple[str | None, float]]
    translate_codes: Callable[[bytes], bytes] | None

    def __init__(
        self,
        code_bytes: int,
        unicode_map: Any,
        widths: Any,
        default_width: float,
        metrics: tuple[float, float, float],
        resolve_code: Callable[[int], tuple[str | None, float]],
        translate_codes: Callable[[bytes], bytes] | None = None,
    ) -> None:
        self.code_bytes, self.widths, self.default_width = code_bytes, widths, default_width
        self.characters, self.strings = unicode_map.characters.copy(), unicode_map.strings.copy()
        self.ascent, self.descent, self.em_height = metrics
        self.resolve_code, self.translate_codes = resolve_code, translate_codes

    @cython.cfunc
    def load_code(self, code: cython.int) -> cython.int:
        if code >= len(self.characters):
            self.characters = np.pad(self.characters, (0, 0x10000 - len(self.characters)))
        text, width = self.resolve_code(code)
        if code < len(self.widths) and isnan(self.widths[code]):
            self.widths[code] = width
        if not self.characters[code] and text and len(text) > 1:
            self.strings.append(text)
            self.characters[code] = -len(self.strings)
        elif not self.characters[code]:
            self.characters[code] = ord(text) if text else _UNMAPPED | code
        return 0


@cython.final
@cython.cclass
class _State:
    """The part of the graphics state that positions text and images. `a` to `f` are the CTM."""

    a: cython.double
    b: cython.double
    c: cython.double
    d: cython.double
    e: cython.double
    f: cython.double
    font: Font
    size: cython.double
    character_spacing: cython.double
    word_spacing: cython.double
    scaling: cython.double
    leading: cython.double
    rise: cython.double
    saved_line: _State  # Inside a text object, `q` also saves the text line matrix and the offset from it.
    saved_offset: cython.double

    @cython.cfunc
    def copy_state(self) -> _State:
        copy: _State = _State.__new__(_State)
        copy.a, copy.b, copy.c, copy.d, copy.e, copy.f = self.a, self.b, self.c, self.d, self.e, self.f
        copy.font, copy.size, copy.scaling, copy.rise = self.font, self.size, self.scaling, self.rise
        copy.character_spacing, copy.word_spacing, copy.leading = (
            self.character_spacing,
            self.word_spacing,
            self.leading,
        )
        return copy

    @cython.cfunc
    def concatenate_matrix(
        self, a: cython.double, b: cython.double, c: cython.double, d: cython.double, e: cython.double, f: cython.double
    ) -> cython.int:
        self.e, self.f = e * self.a + f * self.c + self.e, e * self.b + f * self.d + self.f
        self.a, self.b, self.c, self.d = (
            a * self.a + b * self.c, a * self.b + b * self.d, c * self.a + d * self.c, c * self.b + d * self.d
        )  # fmt: skip
        return 0


@cython.final
@cython.cclass
class Interpreter:
    """Reusable for many pages. Its buffers have the layout that `lines.compose_lines` documents."""

    glyphs: cython.float[:, ::1]
    codes: cython.int[::1]
    runs: cython.double[:, ::1]
    glyph_count: cython.Py_ssize_t
    run_count: cython.Py_ssize_t
    token_count: cython.Py_ssize_t
    state: _State
    line: _State  # The text line matrix.
    offset: cython.double  # From the start of the line, in text space.
    images: list[tuple[Any, Matrix]]
    has_inline_images: cython.bint

    def __init__(self) -> None:
        self.glyphs, self.codes = np.empty((4096, 3), np.float32), np.empty(4096, np.int32)
        self.runs = np.empty((1024, lines.RUN_COLUMNS), np.float64)

    def interpret_page(self, tokens: Any, resources: Any) -> tuple[Any, list[tuple[Any, Matrix]], bool]:
        """Return the page's `lines.Lines`, its images with their matrices, and whether it has inline images."""
        self.glyph_count = self.run_count = self.token_count = 0
        self.images, self.has_inline_images = [], False
        self.state, self.line = _State(), _State()
        self.state.a = self.state.d = self.state.scaling = 1
        self.run_stream(tokens, resources, 0)
        glyphs, codes = self.glyphs[: self.glyph_count], self.codes[: self.glyph_count]
        return lines.compose_lines(self.runs[: self.run_count], glyphs, codes), self.images, self.has_inline_images

    @cython.cfunc
    def run_stream(self, tokens: Any, resources: Any, depth: cython.int) -> cython.int:
        kinds: cython.uchar[::1] = tokens.kinds
        values: cython.double[::1] = tokens.values
        pool: bytes = tokens.pool
        self.token_count += len(kinds) + len(pool) + 100  # The cost of a string is proportional to its length.
        if self.token_count > MAX_TOKENS or depth > MAX_FORM_DEPTH:
            raise UnsupportedError("too many tokens or nested forms")
        saved_states: list[_State] = []
        marked_contents: list[Any] = []
        fonts: dict[bytes, Font] = resources.fonts
        first: cython.Py_ssize_t = 0  # The first operand.
        index: cython.Py_ssize_t
        is_in_text: cython.bint = False
        self.set_line(1, 0, 0, 1, 0, 0)
        for index in range(len(kinds)):
            if kinds[index] != _OPERATOR:
                if kinds[index] == _AMBIGUOUS_IMAGE:
                    raise UnsupportedError("inline image with an ambiguous end")
                self.has_inline_images |= kinds[index] == _INLINE_IMAGE
                continue
            operator: cython.int = cython.cast(cython.int, values[index])
            start: cython.Py_ssize_t = first
            first = index + 1
            # Most one-letter operators construct paths.
            if operator < 0x100 and operator not in (
                _SAVE_STATE,
                _RESTORE_STATE,
                _SHOW_ON_NEXT_LINE,
                _SHOW_SPACED_ON_NEXT_LINE,
            ):
                continue
            # Missing operands count as 0, and surplus ones are ignored, as in viewers.
            x: cython.double = values[index - 2] if index - start >= 2 and kinds[index - 2] == _NUMBER else 0
            y: cython.double = values[index - 1] if index - start >= 1 and kinds[index - 1] == _NUMBER else 0
            if operator in (_SHOW_ARRAY, _SHOW_STRING):
                while start < index and kinds[start] != _ARRAY_START and operator == _SHOW_ARRAY:
                    start += 1
                if start == index and operator == _SHOW_ARRAY:
                    raise UnsupportedError("TJ without an array")
                self.show_text(kinds, values, pool, start if operator == _SHOW_ARRAY else max(start, index - 1), index)
            elif operator in (_MOVE_LINE, _MOVE_LINE_AND_SET_LEADING):
                self.move_line(x, y)
                self.state.leading = -y if operator == _MOVE_LINE_AND_SET_LEADING else self.state.leading
            elif operator in (_SET_TEXT_MATRIX, _CONCATENATE_MATRIX):
                if index - start < 6:
                    raise UnsupportedError("matrix with missing operands")
                a: cython.double = values[index - 6]
                if operator == _SET_TEXT_MATRIX:
                    self.set_line(a, values[index - 5], values[index - 4], values[index - 3], x, y)
                else:
                    self.state.concatenate_matrix(a, values[index - 5], values[index - 4], values[index - 3], x, y)
            elif operator == _SET_FONT and index - start >= 2 and kinds[index - 2] == _NAME:
                name: bytes = _get_bytes(pool, values[index - 2])
                self.state.font, self.state.size = fonts.get(name) or resources.load_font(name), y
            elif operator == _BEGIN_TEXT:
                self.set_line(1, 0, 0, 1, 0, 0)
                is_in_text = True
            elif operator == _END_TEXT:
                is_in_text = False
            elif operator == _SAVE_STATE:
                if len(saved_states) >= MAX_SAVED_STATES:
                    raise UnsupportedError("too many saved states")
                saved: _State = self.state.copy_state()
                if is_in_text:
                    saved.saved_line, saved.saved_offset = self.line.copy_state(), self.offset
                saved_states.append(saved)
            elif operator == _RESTORE_STATE and saved_states:
                self.state = saved_states.pop()
                if self.state.saved_line is not None:
                    self.line, self.offset = self.state.saved_line, self.state.saved_offset
            elif operator == _SET_CHARACTER_SPACING:
                self.state.character_spacing = y
            elif operator == _SET_WORD_SPACING:
                self.state.word_spacing = y
            elif operator == _SET_SCALING:
                self.state.scaling = y / 100
            elif operator == _SET_LEADING:
                self.state.leading = y
            elif operator == _SET_RISE:
                self.state.rise = y
            elif operator in (_NEXT_LINE, _SHOW_ON_NEXT_LINE, _SHOW_SPACED_ON_NEXT_LINE):
                if operator == _SHOW_SPACED_ON_NEXT_LINE and index - start >= 3:
                    self.state.word_spacing, self.state.character_spacing = values[index - 3], x
                self.move_line(0, -self.state.leading)
                self.show_text(kinds, values, pool, index if operator == _NEXT_LINE else max(start, index - 1), index)
            elif operator in (_BEGIN_MARKED_PROPERTIES, _BEGIN_MARKED):
                replacement = None
                if index - start == 2 and kinds[index - 1] == _NAME:
                    replacement = resources.get_actual_text(_get_bytes(pool, values[index - 1]))
                for start in range(start, index - 1):  # noqa: B020
                    if kinds[start + 1] == _STRING and kinds[start] == _NAME:  # noqa: SIM102
                        if _get_bytes(pool, values[start]) == b"ActualText":
                            replacement = resources.decode_text(_get_bytes(pool, values[start + 1]))
                marked_contents.append((replacement, self.run_count) if replacement else None)
            elif operator == _END_MARKED and marked_contents:
                if marked_content := marked_contents.pop():
                    self.replace_glyphs(marked_content[0], marked_content[1])
            elif index > start and kinds[index - 1] == _NAME:
                if operator == _PAINT_OBJECT:
                    self.paint_object(resources, _get_bytes(pool, values[index - 1]), depth)
                elif operator == _SET_FILL_PATTERN:
                    resources.use_pattern(_get_bytes(pool, values[index - 1]))
        return 0

    @cython.cfunc
    def paint_object(self, resources: Any, name: bytes, depth: cython.int) -> cython.int:
        state: _State = self.state
        image, form = resources.get_object(name)
        if form is not None:
            line: _State = self.line.copy_state()
            offset: cython.double = self.offset
            self.state = state.copy_state()
            a, b, c, d, e, f = form.matrix
            self.state.concatenate_matrix(a, b, c, d, e, f)
            self.run_stream(form.tokens, form.resources, depth + 1)
            self.state, self.line, self.offset = state, line, offset
        elif image is not None:
            self.token_count += 1000  # Bounds the number of images.
            if self.token_count > MAX_TOKENS:
                raise UnsupportedError("too many images")
            self.images.append((image, (state.a, state.b, state.c, state.d, state.e, state.f)))
        return 0

    @cython.cfunc
    def set_line(
        self, a: cython.double, b: cython.double, c: cython.double, d: cython.double, e: cython.double, f: cython.double
    ) -> cython.int:
        self.line.a, self.line.b, self.line.c, self.line.d, self.line.e, self.line.f, self.offset = a, b, c, d, e, f, 0
        return 0

    @cython.cfunc
    def move_line(self, x: cython.double, y: cython.double) -> cython.int:
        self.offset = 0
        return self.line.concatenate_matrix(1, 0, 0, 1, x, y)

    @cython.cfunc
    def show_text(
        self,
        kinds: cython.uchar[::1],
        values: cython.double[::1],
        pool: bytes,
        start: cython.Py_ssize_t,
        stop: cython.Py_ssize_t,
    ) -> cython.int:
        """Append one run for the strings and adjustments among the tokens from `start` to `stop`."""
        state: _State = self.state
        line: _State = self.line
        font: Font = state.font
        # The text space's axes and origin in user space.
        ax: cython.double = line.a * state.a + line.b * state.c
        ay: cython.double = line.a * state.b + line.b * state.d
        ux: cython.double = line.c * state.a + line.d * state.c
        uy: cython.double = line.c * state.b + line.d * state.d
        x: cython.double = line.e * state.a + line.f * state.c + state.e + state.rise * ux
        y: cython.double = line.e * state.b + line.f * state.d + state.f + state.rise * uy
        em: cython.double = state.size * state.scaling
        axis_length: cython.double = sqrt(ax * ax + ay * ay)
        first_glyph: cython.Py_ssize_t = self.glyph_count
        spacing: cython.double = state.character_spacing / state.size if state.size else 0
        min_spacing: cython.double = spacing
        shown_count: cython.int = 0
        for index in range(start, stop):
            if kinds[index] == _NUMBER:
                self.offset -= values[index] * em / 1000
                min_spacing = min(min_spacing, spacing - values[index] / 1000) if shown_count else min_spacing
            if kinds[index] != _STRING:
                continue
            if font is None or not state.size:
                raise UnsupportedError("text without a font or a size")
            string: bytes = pool
            position: cython.Py_ssize_t = cython.cast(cython.longlong, values[index]) // _SPAN_FACTOR
            end: cython.Py_ssize_t = position + cython.cast(cython.longlong, values[index]) % _SPAN_FACTOR
            if font.translate_codes is not None:
                string = font.translate_codes(pool[position:end])
                position, end = 0, len(string)
            while position + font.code_bytes <= end:
                high: cython.uchar = string[position]
                low: cython.uchar = string[position + font.code_bytes - 1]
                code: cython.int = high << 8 | low if font.code_bytes == 2 else low
                position += font.code_bytes
                width: cython.double = font.widths[code] if code < len(font.widths) else font.default_width
                if code >= len(font.characters) or not font.characters[code] or isnan(width):
                    font.load_code(code)
                    width = font.widths[code] if code < len(font.widths) else font.default_width
                glyph_x: cython.double = x + self.offset * ax
                glyph_y: cython.double = y + self.offset * ay
                advance: cython.double = width * abs(em) * axis_length / 1000
                if font.characters[code] > 0:
                    self.append_glyph(font.characters[code], glyph_x, glyph_y, advance)
                else:
                    self.append_string(font.strings[-1 - font.characters[code]], glyph_x, glyph_y, advance)
                self.offset += width * em / 1000 + state.character_spacing * state.scaling
                if code == 32 and font.code_bytes == 1:
                    self.offset += state.word_spacing * state.scaling
                shown_count += 1
        if self.glyph_count == first_glyph or not (axis_length > 0 and em):
            self.glyph_count = first_glyph
            return 0
        if self.run_count == len(self.runs):
            self.runs = np.concatenate((self.runs, self.runs))
        row: cython.Py_ssize_t = self.run_count
        self.run_count += 1
        is_letter_spaced: cython.bint = shown_count > 2 and 0 < min_spacing < _MAX_LETTER_SPACING
        direction: cython.double = (1 if em > 0 else -1) / axis_length
        self.runs[row, 0], self.runs[row, 1] = first_glyph, self.glyph_count
        self.runs[row, 2], self.runs[row, 3] = ax * direction, ay * direction
        self.runs[row, 4], self.runs[row, 5] = ux * state.size * font.em_height, uy * state.size * font.em_height
        self.runs[row, 6], self.runs[row, 7] = font.ascent, font.descent
        self.runs[row, 8] = abs(em * font.em_height) * axis_length
        self.runs[row, 9] = min_spacing * abs(em) * axis_length if is_letter_spaced else 0
        return 0

    @cython.cfunc
    @cython.inline
    def append_glyph(self, code: cython.int, x: cython.double, y: cython.double, advance: cython.double) -> cython.int:
        index: cython.Py_ssize_t = self.glyph_count
        if index == len(self.codes):
            self.grow_buffers()
        self.codes[index], self.glyphs[index, 0], self.glyphs[index, 1], self.glyphs[index, 2] = code, x, y, advance
        self.glyph_count += 1
        return 0

    @cython.cfunc
    def grow_buffers(self) -> cython.int:
        if self.glyph_count > MAX_GLYPHS:
            raise UnsupportedError("too many glyphs")
        self.glyphs, self.codes = np.concatenate((self.glyphs, self.glyphs)), np.concatenate((self.codes, self.codes))
        return 0

    @cython.cfunc
    def append_string(self, text: str, x: cython.double, y: cython.double, advance: cython.double) -> cython.int:
        """All the characters of one glyph share its box."""
        character: cython.Py_UCS4
        for character in text:
            self.append_glyph(ord(character), x, y, advance)
        return 0

    @cython.cfunc
    def replace_glyphs(self, text: str, first_run: cython.Py_ssize_t) -> cython.int:
        """Replace the runs from `first_run` on with one glyph that spans them, and has their /ActualText."""
        if first_run >= self.run_count:
            return 0
        first: cython.Py_ssize_t = cython.cast(cython.Py_ssize_t, self.runs[first_run, 0])
        dx, dy, em = self.runs[first_run, 2], self.runs[first_run, 3], self.runs[first_run, 8]
        x, y = self.glyphs[first, 0], self.glyphs[first, 1]
        low, high, distance = math.inf, -math.inf, 0.0
        is_blank: cython.bint = True
        for index in range(first, self.glyph_count):
            is_blank = is_blank and self.codes[index] == 32
            along = (self.glyphs[index, 0] - x) * dx + (self.glyphs[index, 1] - y) * dy
            distance = max(distance, abs((self.glyphs[index, 1] - y) * dx - (self.glyphs[index, 0] - x) * dy))
            low, high = min(low, along), max(high, along + self.glyphs[index, 2])
        if distance > em or len(text) > _MAX_REPLACEMENT_LENGTH or len(text.split()) > 1:
            raise UnsupportedError("ActualText of several words or lines")
        if is_blank and text == "\xad":  # InDesign writes an unused discretionary hyphen as a space.
            self.glyph_count, self.run_count = first, first_run
            return 0
        self.glyph_count, self.run_count = first, first_run + 1
        self.append_string(text, x + low * dx, y + low * dy, high - low)
        self.runs[first_run, 1] = self.glyph_count
        return 0


@cython.cfunc
def _get_bytes(pool: bytes, span: cython.double) -> bytes:
    start: cython.Py_ssize_t = cython.cast(cython.longlong, span) // _SPAN_FACTOR
    return pool[start : start + cython.cast(cython.longlong, span) % _SPAN_FACTOR]
