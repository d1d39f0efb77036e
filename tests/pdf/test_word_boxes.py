"""Word boxes enclose the rendered glyphs, in the coordinates of the displayed page."""

import pytest

from tests.pdf.builders import build_form, build_page_pdf, build_pdf, draw_lines, draw_text, page
from tests.pdf.cases import each_engine, parametrize_cases, with_input
from tests.pdf.fonts import build_bitmap_font, build_block_font
from tests.pdf.rendering import BLACK, BLUE, RED, assert_box_fits, find_colour_box

pytestmark = each_engine

TWO_WORDS = "1 0 0 rg " + draw_text("Hedgy", 80, 200, 20) + "0 0 1 rg " + draw_text("Jumping", 150, 100, 20)
AXES = {"up": "0 1 -1 0", "down": "0 -1 1 0", "upside down": "-1 0 0 -1"}


def build_transformed_pdf(rotate, crop, inherited, unit):
    entries = {"MediaBox": [-20, 10, 400, 300], "CropBox": crop, "Rotate": rotate}
    if inherited:
        return build_pdf(page(TWO_WORDS, MediaBox=None, UserUnit=unit), tree=entries)
    return build_page_pdf(TWO_WORDS, UserUnit=unit, **entries)


def assert_boxes_fit_words(result, size):
    assert result.words == ["Hedgy", "Jumping"]
    for box, colour in zip(result.boxes, (RED, BLUE), strict=True):
        assert_box_fits(box, find_colour_box(result, colour), size)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@parametrize_cases("crop", {"uncropped": None, "cropped": [50, 30, 350, 260]})
@parametrize_cases("inherited", {"direct": False, "inherited": True})
@pytest.mark.parametrize("unit", [1, 2.5])
@with_input(build_transformed_pdf)
def test_boxes_follow_rotation_crop_and_unit(result, engine, rotate, crop, inherited, unit):
    size = [side * unit for side in ((300, 230) if crop else (420, 290))]
    assert [result.page["width_pt"], result.page["height_pt"]] == (size[::-1] if rotate % 180 else size)
    assert_boxes_fit_words(result, 20 * unit)


@parametrize_cases(
    "entries, size",
    {
        "negative rotation": ({"Rotate": -90}, (300, 400)),
        "more than a full turn": ({"Rotate": 450}, (300, 400)),
        "corners swapped": ({"MediaBox": [400, 300, 0, 0]}, (400, 300)),
        "crop beyond the media": ({"CropBox": [50, -100, 900, 250]}, (350, 250)),
        "empty crop": ({"CropBox": [0, 0, 0, 0]}, (400, 300)),
        "no media box": ({"MediaBox": None}, (612, 792)),
    },
)
@with_input(lambda entries: build_page_pdf(TWO_WORDS, **entries))
def test_irregular_page_boxes_are_interpreted_like_a_viewer(result, engine, entries, size):
    assert (result.page["width_pt"], result.page["height_pt"]) == size
    assert_boxes_fit_words(result, 20)


@parametrize_cases("axes", AXES)
@pytest.mark.parametrize("rotate", [0, 90])
@with_input(
    lambda axes, rotate: build_page_pdf(
        f"{axes} 200 150 cm "
        + draw_lines("one two", "three four", x=-50, y=20)
        + "1 0 0 rg "
        + draw_text("Hedgy", -50, -9),
        Rotate=rotate,
    )
)
def test_page_of_rotated_text_keeps_its_order_and_boxes(result, engine, axes, rotate):
    assert result.text == "one two\nthree four\nHedgy"
    assert_box_fits(result.boxes[-1], find_colour_box(result, RED), 12)


@parametrize_cases("axes", AXES | {"slanted": "0.8 0.6 -0.6 0.8", "mirrored": "-1 0 0 1"})
@with_input(
    lambda axes: build_page_pdf(
        draw_lines("plain body text", "and more of it") + "1 0 0 rg " + draw_text("Hedgy", 300, 99, 20, axes)
    )
)
def test_rotated_label_among_upright_text_is_one_word(result, engine, axes):
    assert result.words == "plain body text and more of it Hedgy".split()
    assert_box_fits(result.boxes[-1], find_colour_box(result, RED), 26)


def build_nested_forms_pdf():
    inner = build_form("1 0 0 rg " + draw_text("Hedgy", 0, 0, 10), Matrix=[1, 0, 0, 1, 10, 20])
    outer = build_form("1 0 0 1 5 5 cm /Inner Do", {"XObject": {"Inner": inner}}, Matrix=[2, 0, 0, 2, 0, 0])
    content = "q 1 0 0 1 30 150 cm /Outer Do Q 0 0 1 rg " + draw_text("Jumping", 60, 100, 20)
    return build_page_pdf(content, {"XObject": {"Outer": outer}})


@with_input(build_nested_forms_pdf)
def test_text_in_and_after_nested_forms_has_correct_boxes(result, engine):
    assert_boxes_fit_words(result, 20)


@with_input(
    lambda: build_page_pdf(
        "BT /F 20 Tf 100 100 Td (abc) Tj ET",
        {"Font": {"F": build_block_font(range(97, 100), {97: "x", 98: "y", 99: "z"})}},
    )
)
def test_a_word_in_a_type_3_font_is_boxed(result, engine):
    assert result.words == ["xyz"]
    assert_box_fits(result.boxes[0], find_colour_box(result, BLACK), 20)


@with_input(
    lambda: build_page_pdf(
        draw_text("left", 10) + draw_text("shown", 150) + draw_text("edge", 290) + draw_text("below", 150, -40),
        CropBox=[100, 0, 300, 300],
    )
)
def test_words_outside_the_page_are_omitted_and_those_on_its_edge_are_clipped(result, engine):
    assert result.words == ["shown", "edge"]
    assert result.boxes[1][::2] == pytest.approx((190, 200), abs=0.5)


@parametrize_cases("matrix, rotate", {"upright": ("1 0 0 -1 100 150", 0), "landscape": ("0 -1 -1 0 200 250", 270)})
@with_input(
    lambda matrix, rotate: build_page_pdf(
        f"BT /F 0.24 Tf {matrix} Tm (ho) Tj 11.8 0 Td (s) Tj 5.8 0 Td (t) Tj ET",
        {"Font": {"F": build_bitmap_font()}},
        Rotate=rotate,
    )
)
def test_word_in_a_bitmap_font_is_not_split_and_its_box_is_a_line_tall(result, engine, matrix, rotate):
    assert result.words == ["host"]
    assert_box_fits(result.boxes[0], find_colour_box(result, BLACK), 10)
