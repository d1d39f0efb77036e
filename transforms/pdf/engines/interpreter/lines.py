"""Arrange runs of glyphs into lines, with spaces and line breaks between them, and give each glyph its box."""

from typing import Any, NamedTuple

import cython
import numpy as np

from transforms.text.glyphs import BROKEN_WORD

UNMAPPED = 1 << 24  # Marks a character code that stands in for an unknown character.
RUN_COLUMNS = 10

_UNMAPPED = cython.declare(cython.int, UNMAPPED)
_BROKEN_WORD = cython.declare(cython.int, BROKEN_WORD)
# The columns of `runs` and of `glyphs`.
_FIRST = cython.declare(cython.int, 0)
_STOP = cython.declare(cython.int, 1)
_DIRECTION_X = cython.declare(cython.int, 2)
_DIRECTION_Y = cython.declare(cython.int, 3)
_UP_X = cython.declare(cython.int, 4)
_UP_Y = cython.declare(cython.int, 5)
_ASCENT = cython.declare(cython.int, 6)
_DESCENT = cython.declare(cython.int, 7)
_EM = cython.declare(cython.int, 8)
_LETTER_SPACING = cython.declare(cython.int, 9)
_X = cython.declare(cython.int, 0)
_Y = cython.declare(cython.int, 1)
_ADVANCE = cython.declare(cython.int, 2)
# In ems.
_SPACE_GAP = cython.declare(cython.double, 0.128)
_LOWERCASE_GAP = cython.declare(cython.double, 0.095)  # Narrowed spaces in justified text are still wider than kerning.
_PUNCTUATION_GAP = cython.declare(cython.double, 0.165)  # More than an italic correction, less than a thin space.
_IDEOGRAPH_GAP = cython.declare(cython.double, 0.6)  # Justified Chinese and Japanese have gaps, but no spaces.
_DRAWN_SPACE_GAP = cython.declare(cython.double, 0.05)
_MAX_LINE_SHIFT = cython.declare(cython.double, 0.7)
_MIN_STACK_SHIFT = cython.declare(cython.double, 0.35)  # As between a subscript and a superscript.
_MAX_SORTED_SHIFT = cython.declare(cython.double, 0.25)
_MAX_OVERPRINT_SHIFT = cython.declare(cython.double, 0.07)
_MAX_SORTED_RUNS = cython.declare(cython.int, 1000)  # Bounds the insertion sort.


class Lines(NamedTuple):
    """`codes` end with a line break. `boxes` has left, top, right and bottom in user space for each of them.

    `unmapped` are indexes of `codes`. `quarter_turns` is the rotation in which most glyphs read left to right.
    """

    codes: Any
    boxes: Any
    unmapped: list[int]
    quarter_turns: int | None


@cython.final
@cython.cclass
class _Composer:
    runs: cython.double[:, ::1]
    glyphs: cython.float[:, ::1]
    glyph_codes: cython.int[::1]
    codes: cython.uint[::1]
    boxes: cython.float[:, ::1]
    count: cython.Py_ssize_t
    anchor: cython.Py_ssize_t  # The glyph from whose end the next gap is measured. A mark does not replace its base.
    unmapped: list[int]

    @cython.cfunc
    @cython.inline
    def get_first(self, run: cython.Py_ssize_t) -> cython.Py_ssize_t:
        return cython.cast(cython.Py_ssize_t, self.runs[run, _FIRST])

    @cython.cfunc
    @cython.inline
    def get_stop(self, run: cython.Py_ssize_t) -> cython.Py_ssize_t:
        return cython.cast(cython.Py_ssize_t, self.runs[run, _STOP])

    @cython.cfunc
    @cython.inline
    def measure_along(
        self, run: cython.Py_ssize_t, origin: cython.Py_ssize_t, glyph: cython.Py_ssize_t
    ) -> cython.double:
        """Return the distance between two glyphs in the direction of `run`."""
        dx: cython.double = self.glyphs[glyph, _X] - self.glyphs[origin, _X]
        return (
            dx * self.runs[run, _DIRECTION_X]
            + (self.glyphs[glyph, _Y] - self.glyphs[origin, _Y]) * self.runs[run, _DIRECTION_Y]
        )

    @cython.cfunc
    @cython.inline
    def measure_across(
        self, run: cython.Py_ssize_t, origin: cython.Py_ssize_t, glyph: cython.Py_ssize_t
    ) -> cython.double:
        """Return how far `glyph` lies above the baseline of `origin`."""
        dx: cython.double = self.glyphs[glyph, _X] - self.glyphs[origin, _X]
        shift: cython.double = (self.glyphs[glyph, _Y] - self.glyphs[origin, _Y]) * self.runs[
            run, _DIRECTION_X
        ] - dx * self.runs[run, _DIRECTION_Y]
        return (
            shift
            if self.runs[run, _DIRECTION_X] * self.runs[run, _UP_Y]
            >= self.runs[run, _DIRECTION_Y] * self.runs[run, _UP_X]
            else -shift
        )

    @cython.cfunc
    @cython.inline
    def measure_height(self, run: cython.Py_ssize_t) -> cython.double:
        return abs(
            self.runs[run, _DIRECTION_X] * self.runs[run, _UP_Y] - self.runs[run, _DIRECTION_Y] * self.runs[run, _UP_X]
        )

    @cython.cfunc
    @cython.inline
    def is_parallel(self, run: cython.Py_ssize_t, other: cython.Py_ssize_t) -> cython.bint:
        return (
            self.runs[run, _DIRECTION_X] * self.runs[other, _DIRECTION_X]
            + self.runs[run, _DIRECTION_Y] * self.runs[other, _DIRECTION_Y]
            > 0.9
        )

    @cython.cfunc
    def is_blank(self, run: cython.Py_ssize_t) -> cython.bint:
        for glyph in range(self.get_first(run), self.get_stop(run)):  # noqa: SIM110
            if self.glyph_codes[glyph] != 32:
                return False
        return True

    @cython.cfunc
    def is_overprint(self, run: cython.Py_ssize_t, earlier: cython.Py_ssize_t) -> cython.bint:
        """Some producers simulate bold type or a shadow by painting a run twice."""
        first: cython.Py_ssize_t = self.get_first(run)
        earlier_first: cython.Py_ssize_t = self.get_first(earlier)
        length: cython.Py_ssize_t = self.get_stop(run) - first
        if (
            length != self.get_stop(earlier) - earlier_first
            or self.glyph_codes[first] != self.glyph_codes[earlier_first]
        ):
            return False
        max_shift: cython.double = min(self.runs[run, _EM] / 8, self.glyphs[first, _ADVANCE] / 3)
        if not abs(self.measure_along(run, earlier_first, first)) <= max_shift:
            return False
        for offset in range(length):
            if self.glyph_codes[first + offset] != self.glyph_codes[earlier_first + offset]:
                return False
        is_level: cython.bint = abs(self.measure_across(run, earlier_first, first)) <= self.measure_height(run) / 8
        return is_level and self.is_parallel(run, earlier)

    @cython.cfunc
    def order_runs(self, order: cython.int[::1], follows_space: cython.uchar[::1]) -> cython.Py_ssize_t:
        """Omit blank and overprinted runs, and sort consecutive runs on one baseline. Return their number."""
        count: cython.Py_ssize_t = 0
        line_start: cython.Py_ssize_t = 0
        run: cython.Py_ssize_t
        for run in range(len(self.runs)):
            if self.is_blank(run):
                follows_space[run + 1] = True
                continue
            earlier: cython.Py_ssize_t = max(run - 5, 0)
            while earlier < run and not self.is_overprint(run, earlier):
                earlier += 1
            if earlier < run:
                continue
            first: cython.Py_ssize_t = self.get_first(run)
            if count:
                previous: cython.Py_ssize_t = order[count - 1]
                max_shift: cython.double = _MAX_SORTED_SHIFT * max(
                    self.measure_height(run), self.measure_height(previous)
                )
                is_level: cython.bint = abs(self.measure_across(run, self.get_first(previous), first)) <= max_shift
                if not is_level or not self.is_parallel(run, previous) or count - line_start > _MAX_SORTED_RUNS:
                    line_start = count
            position: cython.Py_ssize_t = count
            min_step: cython.double = (
                -0.3 * self.runs[run, _EM] if self.glyphs[first, _ADVANCE] else -1e30
            )  # Marks stay.
            while (
                position > line_start and self.measure_along(run, self.get_first(order[position - 1]), first) < min_step
            ):
                order[position] = order[position - 1]
                position -= 1
            order[position] = run
            count += 1
        return count

    @cython.cfunc
    def append_run(
        self, run: cython.Py_ssize_t, previous_run: cython.Py_ssize_t, follows_space: cython.bint
    ) -> cython.int:
        first: cython.Py_ssize_t = self.get_first(run)
        dx: cython.double = self.runs[run, _DIRECTION_X]
        dy: cython.double = self.runs[run, _DIRECTION_Y]
        # The extent of a glyph's box from its origin, apart from its advance.
        left: cython.double = min(
            self.runs[run, _UP_X] * self.runs[run, _ASCENT], self.runs[run, _UP_X] * self.runs[run, _DESCENT]
        )
        right: cython.double = max(
            self.runs[run, _UP_X] * self.runs[run, _ASCENT], self.runs[run, _UP_X] * self.runs[run, _DESCENT]
        )
        bottom: cython.double = min(
            self.runs[run, _UP_Y] * self.runs[run, _ASCENT], self.runs[run, _UP_Y] * self.runs[run, _DESCENT]
        )
        top: cython.double = max(
            self.runs[run, _UP_Y] * self.runs[run, _ASCENT], self.runs[run, _UP_Y] * self.runs[run, _DESCENT]
        )
        if abs(dy) < 0.01:  # An oblique font's box is not widened by its slant.
            left = right = 0
        if previous_run < 0:
            self.anchor = first
        else:
            self.separate_runs(run, previous_run, follows_space)
        for glyph in range(first, self.get_stop(run)):
            code: cython.int = self.glyph_codes[glyph]
            x: cython.double = self.glyphs[glyph, _X]
            y: cython.double = self.glyphs[glyph, _Y]
            advance: cython.double = self.glyphs[glyph, _ADVANCE]
            if glyph > first:
                self.separate_glyphs(run, glyph, self.runs[run, _EM], self.runs[run, _LETTER_SPACING], False)
                step: cython.double = self.measure_along(run, glyph - 1, glyph)
                if step and code == self.glyph_codes[glyph - 1] and abs(step) < _MAX_OVERPRINT_SHIFT * advance:
                    continue
            if code & _UNMAPPED:
                self.unmapped.append(self.count)
            index: cython.Py_ssize_t = self.count
            self.codes[index] = code & ~_UNMAPPED
            self.boxes[index, 0], self.boxes[index, 2] = (
                x + left + min(advance * dx, 0),
                x + right + max(advance * dx, 0),
            )
            self.boxes[index, 3], self.boxes[index, 1] = (
                y + bottom + min(advance * dy, 0),
                y + top + max(advance * dy, 0),
            )
            self.count += 1
        return 0

    @cython.cfunc
    def separate_runs(
        self, run: cython.Py_ssize_t, previous: cython.Py_ssize_t, follows_space: cython.bint
    ) -> cython.int:
        first: cython.Py_ssize_t = self.get_first(run)
        shift: cython.double = self.measure_across(previous, self.get_stop(previous) - 1, first)
        # A superscript or subscript continues the line if one baseline lies within the height of the other run.
        max_shift: cython.double = _MAX_LINE_SHIFT * self.measure_height(previous if shift > 0 else run)
        em: cython.double = max(self.runs[run, _EM], self.runs[previous, _EM])
        if self.measure_along(previous, self.anchor, first) < -2 * em:
            max_shift = _MAX_SORTED_SHIFT * em
        if self.is_parallel(run, previous) and abs(shift) <= max_shift:
            is_stacked: cython.bint = (
                self.measure_along(previous, self.anchor, first) < self.glyphs[self.anchor, _ADVANCE] / 2
            )
            if is_stacked and abs(shift) > _MIN_STACK_SHIFT * em and self.glyphs[first, _ADVANCE]:
                self.append_gap(32, self.glyph_codes[first])
            letter_spacing: cython.double = min(self.runs[run, _LETTER_SPACING], self.runs[previous, _LETTER_SPACING])
            return self.separate_glyphs(previous, first, em, letter_spacing, follows_space and run > previous)
        self.anchor = first
        return self.append_line_break(self.glyph_codes[first])

    @cython.cfunc
    @cython.inline
    def separate_glyphs(
        self,
        run: cython.Py_ssize_t,
        glyph: cython.Py_ssize_t,
        em: cython.double,
        letter_spacing: cython.double,
        follows_space: cython.bint,
    ) -> cython.int:
        """Append a space if `glyph` starts well after the anchor's end, or ends far before its start."""
        step: cython.double = self.measure_along(run, self.anchor, glyph)
        gap: cython.double = step - self.glyphs[self.anchor, _ADVANCE] - letter_spacing
        is_far_behind: cython.bint = step + self.glyphs[glyph, _ADVANCE] < -em
        if is_far_behind or gap > _DRAWN_SPACE_GAP * em:
            code: cython.int = self.glyph_codes[glyph]
            if is_far_behind or follows_space or gap > _get_min_gap(self.glyph_codes[self.anchor], code) * em:
                self.append_gap(32, code)
        if is_far_behind or step + self.glyphs[glyph, _ADVANCE] >= self.glyphs[self.anchor, _ADVANCE]:
            self.anchor = glyph
        return 0

    @cython.cfunc
    def append_line_break(self, next_code: cython.int) -> cython.int:
        """A hyphen between a letter and a letter or digit becomes BROKEN_WORD."""
        last: cython.Py_ssize_t = self.count - 1
        while last > 0 and self.codes[last] == 32:
            last -= 1
        if last > 0 and (self.codes[last] == 0x2D or self.codes[last] == 0xAD) and not next_code & _UNMAPPED:  # noqa: SIM102
            if chr(self.codes[last - 1]).isalpha() and chr(next_code).isalnum():
                while self.unmapped and self.unmapped[len(self.unmapped) - 1] >= last:
                    self.unmapped.pop()
                self.codes[last], self.count = _BROKEN_WORD, last + 1
                return 0
        return self.append_gap(10, 0)

    @cython.cfunc
    def append_gap(self, code: cython.int, next_code: cython.int) -> cython.int:
        """The gap gets an empty box at the right of the last glyph."""
        index: cython.Py_ssize_t = self.count
        if code == 10 or (next_code != 32 and self.codes[index - 1] != 32):
            self.codes[index] = code
            self.boxes[index, 0] = self.boxes[index, 2] = self.boxes[index - 1, 2] if index else 0
            self.boxes[index, 1] = self.boxes[index, 3] = self.boxes[index - 1, 3] if index else 0
            self.count += 1
        return 0


@cython.cfunc
def _get_min_gap(before: cython.int, after: cython.int) -> cython.double:
    if before == ord("f"):  # It has the largest italic correction.
        return _PUNCTUATION_GAP
    if (ord("a") <= before <= ord("z") and ord("a") <= after <= ord("z")) or before == after == ord("."):
        return _LOWERCASE_GAP
    if 0x3000 <= before <= 0x9FFF and 0x3000 <= after <= 0x9FFF:
        return _IDEOGRAPH_GAP
    is_closing: cython.bint = after in (ord("."), ord(","), ord(";"), ord(")"), ord("]"), ord("-"), 0x2032)
    return _PUNCTUATION_GAP if is_closing and before != ord(".") else _SPACE_GAP


def compose_lines(runs: Any, glyphs: Any, codes: Any) -> Lines:
    """`glyphs` has the x, y and advance of each of `codes`. All lengths are in user space.

    A row of `runs` has: its first glyph and its stop; its direction as a unit vector; its upward vector of one em; its
    font's ascent and descent in ems; the width of an em; and its letter spacing.
    """
    composer: _Composer = _Composer()
    composer.runs, composer.glyphs, composer.glyph_codes, composer.unmapped = runs, glyphs, codes, []
    code_array, box_array = np.empty(2 * len(codes) + 1, np.uint32), np.empty((2 * len(codes) + 1, 4), np.float32)
    composer.codes, composer.boxes = code_array, box_array
    order: cython.int[::1] = np.empty(len(runs), np.int32)
    follows_space: cython.uchar[::1] = np.zeros(len(runs) + 1, np.uint8)
    glyph_counts = cython.declare(cython.Py_ssize_t[4], [0, 0, 0, 0])
    position: cython.Py_ssize_t
    for position in range(composer.order_runs(order, follows_space)):
        run: cython.Py_ssize_t = order[position]
        composer.append_run(run, order[position - 1] if position else -1, follows_space[run])
        dx: cython.double = composer.runs[run, _DIRECTION_X]
        dy: cython.double = composer.runs[run, _DIRECTION_Y]
        quadrant: cython.int = (0 if dx > 0 else 2) if abs(dx) >= abs(dy) else (1 if dy > 0 else 3)
        glyph_counts[quadrant] += composer.get_stop(run) - composer.get_first(run)
    counts: list[int] = glyph_counts
    quarter_turns = counts.index(max(counts)) if composer.count else None
    composer.append_gap(10, 0)
    return Lines(code_array[: composer.count], box_array[: composer.count], composer.unmapped, quarter_turns)
