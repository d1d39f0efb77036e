"""Columns are read one after the other, and tables a row at a time."""

from tests.pdf.builders import build_page_pdf, draw_lines, draw_text
from tests.pdf.cases import each_engine, parametrize_cases, with_input

pytestmark = each_engine


def build_column(name: str) -> list[str]:
    return [f"{name} side line {number} of the running text" for number in range(8)]


LEFT, MIDDLE, RIGHT = build_column("west"), build_column("core"), build_column("east")
HEADER, FOOTER = draw_text("A title that runs over both columns of the page", 90, 280), draw_text("7", 198, 20, 8)


def draw_rows(rows, xs) -> str:
    return "".join(
        draw_text(cell, x, 250 - 10 * number, 8)
        for number, row in enumerate(rows)
        for cell, x in zip(row, xs, strict=True)
    )


@parametrize_cases(
    "content",
    {
        "in order": HEADER + draw_lines(*LEFT, size=8) + draw_lines(*RIGHT, x=210, size=8) + FOOTER,
        "right column first": HEADER + draw_lines(*RIGHT, x=210, size=8) + draw_lines(*LEFT, size=8) + FOOTER,
        "foot first and title last": FOOTER + draw_lines(*LEFT, size=8) + draw_lines(*RIGHT, x=210, size=8) + HEADER,
        "row by row": HEADER + draw_rows(zip(LEFT, RIGHT, strict=True), (40, 210)) + FOOTER,
    },
)
@with_input(lambda content: build_page_pdf(content))
def test_two_columns_are_read_between_title_and_footer(result, engine, content):
    assert result.text.split("\n") == ["A title that runs over both columns of the page", *LEFT, *RIGHT, "7"]


@with_input(
    lambda: build_page_pdf(draw_rows(zip(LEFT, MIDDLE, RIGHT, strict=True), (20, 180, 340)), MediaBox=[0, 0, 500, 300])
)
def test_three_columns_painted_row_by_row_are_separated(result, engine):
    assert result.text.split("\n") == [*LEFT, *MIDDLE, *RIGHT]


@with_input(lambda: build_page_pdf(draw_lines("third", "fourth", y=100) + draw_lines("first", "second")))
def test_paragraph_painted_late_is_ordered_by_position(result, engine):
    assert result.words == ["first", "second", "third", "fourth"]


@parametrize_cases(
    "rows",
    {
        "figures": [(f"Region {n}", f"{n}1.5", f"{n}00") for n in range(8)],
        "terms and meanings": [(f"term{n}", f"the meaning of term {n} here", "yes") for n in range(8)],
    },
)
@with_input(lambda rows: build_page_pdf(draw_rows(rows, (40, 140, 320))))
def test_a_table_keeps_its_rows(result, engine, rows):
    assert result.text.split("\n") == [" ".join(row) for row in rows]


@with_input(
    lambda: build_page_pdf(draw_lines(*LEFT, "an exam-", size=8) + draw_lines("ple of it", *RIGHT, x=210, size=8))
)
def test_a_word_broken_over_two_columns_is_joined(result, engine):
    assert "an example of it" in result.text
