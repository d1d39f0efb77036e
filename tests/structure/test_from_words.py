"""Structure from words and boxes alone."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.document import NO_TEXT, PageText
from tests.pdf.cases import get_box
from tests.structure.cases import STOCK, STOCK_MARKDOWN
from transforms.structure.page import from_words

SIDE = 500


def build_page_text(text: str, boxes: list) -> PageText:
    starts, ends = np.array([word.span() for word in re.finditer(r"\S+", text)]).T
    return PageText(text, starts, ends, np.array(boxes, np.float32).T)


def build_table_text(rows: list[list[str]], transform) -> PageText:
    boxes = [
        transform(100 * x, 20 * y, 100 * x + 40, 20 * y + 10) for y in range(len(rows)) for x in range(len(rows[0]))
    ]
    return build_page_text("\n".join(map(" ".join, rows)), boxes)


@pytest.mark.parametrize(
    "transform",
    [
        lambda *box: box,
        lambda x0, top, x1, bottom: (SIDE - bottom, x0, SIDE - top, x1),
        lambda x0, top, x1, bottom: (SIDE - x1, SIDE - bottom, SIDE - x0, SIDE - top),
        lambda x0, top, x1, bottom: (top, SIDE - x1, bottom, SIDE - x0),
    ],
)
def test_table_is_detected_at_any_rotation(transform):
    markdown, (table,) = from_words(build_table_text(STOCK, transform), SIDE, SIDE)
    assert (markdown, get_box(table._asdict())) == (STOCK_MARKDOWN, transform(0, 0, 240, 70))


def test_columns_count_from_the_right_in_hebrew():
    rows = [["אבן", "מחיר"], ["צפחה", "זול"], ["שיש", "יקר"]]
    text = build_table_text(rows, lambda x0, top, x1, bottom: (SIDE - x1, top, SIDE - x0, bottom))
    _, (table,) = from_words(text, SIDE, SIDE)
    assert [cell["text"] for cell in table.cells] == text.text.split()
    assert get_box(table._asdict()) == (360, 0, 500, 50)


@settings(max_examples=150, deadline=None)
@given(
    st.lists(
        st.tuples(*map(st.integers, (0, 0, 0, 0), (6, 12, 3, 2), strict=False), st.booleans()), min_size=1, max_size=60
    ),
    st.booleans(),
)
def test_no_arrangement_loses_a_word_or_overlaps_cells(placements, is_sorted):
    placements = sorted(placements, key=lambda placement: placement[1::-1]) if is_sorted else placements
    words = [f"{number}" if placement[-1] else f"Word{number}" for number, placement in enumerate(placements)]
    boxes = [(60 * x, 12 * y, 60 * x + 30 * width, 12 * y + 10 * height) for x, y, width, height, _ in placements]
    markdown, tables = from_words(build_page_text(" ".join(words), boxes), SIDE, SIDE)
    assert sorted(re.findall(r"\w+", markdown)) == sorted(words)
    for table in tables:
        covered = np.zeros((table.row_count, table.column_count))
        for row, column, height, width, _ in map(dict.values, table.cells):
            covered[row : row + height, column : column + width] += 1
        assert (covered == 1).all()


def test_text_without_boxes_stays_text():
    assert from_words(NO_TEXT._replace(text="  # one\n\n    <b>two"), 0, 0) == ("\\# one\n\n&lt;b>two", ())
