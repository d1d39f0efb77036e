"""Tables on pages without tags."""

import pytest

from tests.pdf.builders import build_form, build_page_pdf, draw_lines, draw_text
from tests.pdf.cases import each_engine, get_box, parametrize_cases, with_input
from tests.structure.cases import (
    GRID,
    PROSE,
    STOCK,
    STOCK_MARKDOWN,
    build_cells,
    build_horizontal_rules,
    build_paragraph,
    build_pdf,
    build_stroke,
    build_vertical_rules,
)

CORNERS = [(40 + 100 * column, 180 - 20 * row) for row in range(4) for column in range(3)]
BARS = [f"40 {200 - 20 * row} 300 0.5 re " for row in range(5)] + [f"{40 + 100 * at} 120 0.5 80 re " for at in range(4)]
RULINGS = {
    "strokes": (GRID, "rules"),
    "one path": (GRID.replace(" S", "") + "S\n", "rules"),
    "a rectangle for each cell": ("".join(f"{x} {y} 100 20 re S\n" for x, y in CORNERS), "rules"),
    "thin bars": ("f\n".join(BARS) + "f\n", "rules"),
    "thin bars in one path": ("".join(BARS) + "f\n", "rules"),
    "open sides": (build_horizontal_rules(0, 1, 2, 3, 4) + build_vertical_rules(1, 2), "rules"),
    "rules around the body only": (build_horizontal_rules(0, 1, 4) + build_vertical_rules(0, 1, 2, 3), "layout"),
    "horizontal rules": (build_horizontal_rules(0, 1, 4), "layout"),
    "none": ("", "layout"),
}
SPANNED = [["Stone", "Sold", ""], ["", "Home", "Abroad"], ["Slate", "1", "2"], ["Marble", "", "4"]]


@parametrize_cases("rules, found_by", RULINGS)
@with_input(lambda rules: build_pdf(build_paragraph(260) + rules + build_cells(STOCK) + build_paragraph(80)))
def test_table_is_detected_with_any_ruling(structure, rules, found_by):
    assert structure.markdown == "\n\n".join([" ".join(PROSE), STOCK_MARKDOWN, " ".join(PROSE)])
    assert (structure.grid, structure.table["found_by"]) == (STOCK, found_by)


@each_engine
@with_input(lambda: build_pdf(build_cells(STOCK)))
def test_a_table_without_rules_is_as_large_as_its_words(structure, engine):
    assert structure.grid == STOCK
    assert get_box(structure.table) == pytest.approx((44, 105, 269, 176), abs=2)


@parametrize_cases(
    "entries, box",
    {
        "plain": ({}, (40, 100, 340, 180)),
        "cropped": ({"CropBox": [10, 20, 390, 280]}, (30, 80, 330, 160)),
        "rotated": ({"Rotate": 90}, (120, 40, 200, 340)),
        "upside down": ({"Rotate": 180}, (60, 120, 360, 200)),
        "enlarged": ({"UserUnit": 2}, (80, 200, 680, 360)),
    },
)
@with_input(lambda entries: build_pdf(GRID + build_cells(STOCK), **entries))
def test_table_box_uses_the_coordinates_of_the_words(structure, entries, box):
    assert structure.grid == STOCK
    assert get_box(structure.table) == pytest.approx(box, abs=0.5)


@with_input(
    lambda: build_page_pdf("1 0 0 1 20 -30 cm /T Do", {"XObject": {"T": build_form(GRID + build_cells(STOCK))}})
)
def test_rules_inside_a_form_count(structure):
    assert (structure.grid, get_box(structure.table)) == (STOCK, pytest.approx((60, 130, 360, 210), abs=0.5))


@with_input(
    lambda: build_pdf(
        build_horizontal_rules(0, 2, 3, 4)
        + build_horizontal_rules(1, first=1)
        + build_vertical_rules(0, 1, 3)
        + build_vertical_rules(2, first=1)
        + build_cells(SPANNED)
    )
)
def test_a_missing_rule_makes_a_span(structure):
    assert structure.spans == {"Stone": (0, 0, 2, 1), "Sold": (0, 1, 1, 2)}
    assert structure.grid == [["Stone", "Sold"], ["Home", "Abroad"], ["Slate", "1", "2"], ["Marble", "", "4"]]
    assert structure.markdown.startswith("| Stone | Sold |  |\n| --- | --- | --- |\n|  | Home | Abroad |\n")


@with_input(
    lambda: build_pdf(build_horizontal_rules(0, 2, 4) + build_horizontal_rules(1, first=1) + build_cells(SPANNED))
)
def test_a_heading_spans_the_rule_beneath_it(structure):
    assert structure.spans == {"Sold": (0, 1, 1, 2)}


@parametrize_cases("rules", {"ruled": GRID, "unruled": ""})
@with_input(
    lambda rules: build_pdf(
        rules
        + build_cells(STOCK[:1])
        + draw_lines("Slate from", "the north", x=44, y=171, size=8)
        + build_cells([[], ["", "120", "4.50"], *STOCK[2:]])
    )
)
def test_a_wrapped_cell_is_one_cell(structure, rules):
    assert structure.grid == [STOCK[0], ["Slate from the north", "120", "4.50"], *STOCK[2:]]


@with_input(lambda: build_pdf(GRID + build_cells([["a|b", "<i>", "*c*"], *STOCK[1:]])))
def test_cells_are_escaped_only_in_markdown(structure):
    assert structure.grid[0] == ["a|b", "<i>", "*c*"]
    assert structure.markdown.startswith("| a\\|b | &lt;i> | \\*c\\* |\n")


@with_input(
    lambda: build_pdf(
        f"q 1 0 0 1 0 90 cm {GRID}{build_cells(STOCK)} Q q 1 0 0 1 0 -60 cm {GRID}{build_cells(STOCK[::-1])} Q"
    )
)
def test_tables_are_numbered_in_reading_order(structure):
    assert [(row["table_number"], row["cells"][0]["text"]) for row in structure.tables] == [(1, "Stone"), (2, "Marble")]


@parametrize_cases(
    "content",
    {
        "two columns of prose": draw_lines(*PROSE * 4, x=10, size=7) + draw_lines(*PROSE * 4, x=210, size=7),
        "a framed paragraph": "30 200 300 70 re S\n" + build_paragraph(250),
        "a list": build_cells([[f"{number}.", "Split the blocks"] for number in range(1, 5)]),
        "contents": build_cells([["Rock", "", "3"], ["Tools", "", "8"], ["Wages", "", "15"], ["Index", "", "21"]]),
        "a chart": build_cells([["30", "", "28"], ["20", "17", ""], ["10", "", "12"], ["0", "North", "South"]]),
        "a diagram": "40 160 100 40 re S 240 160 100 40 re S\n"
        + build_stroke(140, 180, 240, 180)
        + build_cells([["Pit", "by rail", "Mill"]]),
        "stretched lines": "".join(draw_text("and", 40 + 28 * (n % 4), 250 - 12 * (n // 4), 10) for n in range(16)),
    },
)
@with_input(lambda content: build_pdf(content))
def test_aligned_non_tabular_content_is_not_a_table(structure, content):
    assert structure.markdown and not structure.tables
