"""Images are found in every kind of content, stored once, and located in page coordinates."""

import zlib

import pytest

from tests.pdf.builders import build_form, build_page_pdf, build_pdf, build_stream, draw_text, page
from tests.pdf.cases import each_engine, get_box, open_image, parametrize_cases, with_input
from tests.pdf.images import (
    BITS,
    BOX,
    GREY,
    INDICES,
    PALETTE,
    PLACEMENT,
    RGB,
    build_grid,
    build_image,
    build_image_pdf,
    build_jpeg,
    build_predictor_image,
    draw_inline_image,
    pack_samples,
)
from tests.pdf.rendering import RED, assert_image_matches_page, find_colour_box

pytestmark = each_engine

ALL_RED = build_image(build_grid([RED] * 12))
WITH_IMAGE = {"XObject": {"Im": build_image()}}
WITH_BOTH = {"XObject": {"Im": build_image(), "Red": ALL_RED}}
OTHER_PLACEMENT = "120 0 0 90 200 20 cm"


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("unit", [1, 2])
@with_input(lambda rotate, unit: build_image_pdf(ALL_RED, Rotate=rotate, UserUnit=unit, CropBox=[30, 20, 380, 280]))
def test_placement_matches_the_rendering_of_a_rotated_and_cropped_page(result, engine, rotate, unit):
    assert result.placements == [pytest.approx(find_colour_box(result, RED), abs=1.1)]


@parametrize_cases(
    "placement",
    {
        "upright": PLACEMENT,
        "rotated left": "0 120 -90 0 200 100 cm",
        "rotated right": "0 -120 90 0 200 200 cm",
        "upside down": "-120 0 0 -90 200 200 cm",
        "mirrored sideways": "-120 0 0 90 200 100 cm",
        "mirrored top to bottom": "120 0 0 -90 200 200 cm",
        "transposed": "0 120 90 0 200 100 cm",
        "transposed the other way": "0 -120 -90 0 200 200 cm",
    },
)
@pytest.mark.parametrize("rotate", [0, 90])
@with_input(lambda placement, rotate: build_image_pdf(build_jpeg(), placement=placement, Rotate=rotate))
def test_image_with_its_rotation_applied_matches_the_page(result, engine, placement, rotate):
    assert_image_matches_page(result)


@parametrize_cases(
    "image",
    {
        "one bit": build_image(BITS, 1),
        "predictor": build_predictor_image(GREY >> 4, 4),
        "masked": build_image(SMask=build_image(GREY)),
    },
)
@with_input(lambda image: build_image_pdf(image, placement="-120 0 0 90 200 100 cm"))
def test_any_kind_of_image_can_be_mirrored(result, engine, image):
    assert_image_matches_page(result)


@with_input(lambda: build_image_pdf(ALL_RED, placement="80 60 -30 40 150 100 cm"))
def test_a_slanted_image_is_boxed_by_its_corners(result, engine):
    assert result.placements == [pytest.approx(find_colour_box(result, RED), abs=1.5)]


def build_nested_forms_pdf():
    inner = build_form("30 0 0 20 5 5 cm /Im Do", WITH_IMAGE, Matrix=[0, 1, -1, 0, 60, 0])
    outer = build_form("1 0 0 1 10 20 cm /Inner Do", {"XObject": {"Inner": inner}}, Matrix=[2, 0, 0, 3, 0, 0])
    return build_page_pdf("1 0 0 1 30 40 cm /Outer Do", {"XObject": {"Outer": outer}})


def build_annotation_pdf(**entries):
    appearance = build_form("40 0 0 30 10 10 cm /Im Do", WITH_IMAGE, BBox=[10, 10, 50, 40], Matrix=[0, 1, -1, 0, 0, 0])
    return build_page_pdf(
        Annots=[{"Subtype": "/Stamp", "Rect": [100, 50, 190, 170], "AP": {"N": appearance}} | entries]
    )


def build_pattern_pdf(content):
    tile = build_stream(f"{PLACEMENT} /Im Do", PatternType=1, PaintType=1, TilingType=1, Resources=WITH_IMAGE)
    tile.entries |= {"BBox": [50, 150, 170, 240], "XStep": 120, "YStep": 90}
    return build_page_pdf(content, {"Pattern": {"P": tile}})


PLACEMENT_CASES = {
    "nested forms": build_nested_forms_pdf(),
    "a form with no resources": build_page_pdf(
        "/Fm Do", {"XObject": {"Fm": build_form(f"{PLACEMENT} /Im Do", Resources=None), "Im": build_image()}}
    ),
    "inherited resources": build_pdf(page(f"{PLACEMENT} /Im Do", Resources=None), tree={"Resources": WITH_IMAGE}),
    "content in parts": build_page_pdf(
        uses=WITH_IMAGE, Contents=[build_stream(PLACEMENT), build_stream("/Im"), build_stream("Do")]
    ),
    "an escaped name": build_page_pdf(f"{PLACEMENT} /I#20m Do", {"XObject": {"I m": build_image()}}),
    "a comment before the operator": build_page_pdf(f"{PLACEMENT} /Im % the logo\nDo", WITH_IMAGE),
    "an annotation": build_annotation_pdf(),
    "a pattern": build_pattern_pdf("/Pattern cs /P scn 50 150 120 90 re f"),
    "inline": build_page_pdf(draw_inline_image("/CS /RGB /BPC 8", RGB.tobytes())),
    "inline, Flate": build_page_pdf(draw_inline_image("/CS /G /BPC 8 /F /Fl /D [1 0]", zlib.compress(GREY.tobytes()))),
    "inline, JPEG": build_page_pdf(draw_inline_image("/CS /RGB /BPC 8 /F /DCT", build_jpeg().data)),
    "inline, stencil": build_page_pdf(b"0 0 1 rg " + draw_inline_image("/IM true", pack_samples(BITS, 1).tobytes())),
    "inline, indexed": build_page_pdf(
        draw_inline_image(f"/CS [/I /RGB 11 <{PALETTE.hex()}>] /BPC 8", INDICES.tobytes())
    ),
    "inline, named colours": build_page_pdf(
        draw_inline_image("/CS /Mine /BPC 8", INDICES.tobytes()),
        {"ColorSpace": {"Mine": ["/Indexed", "/DeviceRGB", 11, PALETTE]}},
    ),
    "inline, in a form": build_page_pdf(
        "/Fm Do", {"XObject": {"Fm": build_form(draw_inline_image("/CS /G /BPC 8", GREY.tobytes()))}}
    ),
}


@parametrize_cases("pdf", PLACEMENT_CASES)
@with_input(lambda pdf: pdf)
def test_image_is_extracted_from_every_kind_of_content(result, engine, pdf):
    assert len(result.placements) == 1, result.errors
    assert_image_matches_page(result)
    assert result.codes == ["needs_ocr"]


@parametrize_cases(
    "pdf",
    {
        "only listed": build_page_pdf(draw_text("words"), WITH_IMAGE),
        "in a form that is only listed": build_page_pdf(
            draw_text("words"), {"XObject": {"Fm": build_form("/Im Do", WITH_IMAGE)}}
        ),
        "in a pattern that is only listed": build_pattern_pdf("/DeviceRGB cs 1 0 0 scn 50 150 120 90 re f"),
        "named in a string": build_page_pdf("BT /Helvetica 9 Tf 9 9 Td (write /Im Do or BI /W 1) Tj ET", WITH_IMAGE),
        "in a hidden annotation": build_annotation_pdf(F=2),
        "off the page": build_image_pdf(build_image(), placement="120 0 0 90 500 100 cm"),
    },
)
@with_input(lambda pdf: pdf)
def test_an_image_that_is_not_shown_is_not_stored(result, engine, pdf):
    assert (result.images, result.placements) == ([], [])
    assert "image" not in [error["stage"] for error in result.errors]


def build_repeated_images_pdf():
    uses = {"XObject": {"A": build_image(GREY), "B": build_image(), "Twin": build_image(), "C": build_jpeg()}}
    contents = [
        f"q {PLACEMENT} /B Do Q q {OTHER_PLACEMENT} /A Do Q {OTHER_PLACEMENT} /B Do",
        "",
        f"{PLACEMENT} /C Do /Twin Do",
    ]
    return build_pdf(*(page(content, uses) for content in contents))


@with_input(build_repeated_images_pdf)
def test_images_are_stored_once_numbered_as_first_drawn_and_keep_every_placement(result, engine):
    assert [(row["page_number"], open_image(row).mode, row["format"]) for row in result.images] == [
        (1, "RGB", "png"),
        (1, "L", "png"),
        (3, "RGB", "jpeg"),
    ]
    numbers = {row["image_id"]: row["image_number"] for row in result.images}
    other = (200, 190, 320, 280)
    assert [[(numbers[entry["image_id"]], get_box(entry)) for entry in row["images"]] for row in result.pages] == [
        [(1, BOX), (2, other), (1, other)],
        [],
        [(3, BOX), (1, BOX)],
    ]
    assert {row["filename"] for row in result.images} == {result.document["filename"]}


@parametrize_cases(
    "other",
    {
        "Decode": build_image(INDICES, Decode=[0, 20]),
        "palette": build_image(INDICES, ColorSpace=["/Indexed", "/DeviceRGB", 11, PALETTE]),
        "mask": build_image(INDICES, SMask=build_image(GREY)),
    },
)
@with_input(
    lambda other: build_page_pdf(
        f"q {PLACEMENT} /A Do Q {OTHER_PLACEMENT} /B Do", {"XObject": {"A": build_image(INDICES), "B": other}}
    )
)
def test_equal_samples_with_different_parameters_are_distinct_images(result, engine, other):
    assert len(result.images) == 2
    assert_image_matches_page(result, 1)


def build_recursive_form_pdf(content):
    recursive_form = build_form(f"q {PLACEMENT} /Im Do Q /Fm Do", {"XObject": {"Im": build_image()}})
    recursive_form.entries["Resources"]["XObject"]["Fm"] = recursive_form
    return build_page_pdf(content, {"XObject": {"Fm": recursive_form, "Red": ALL_RED}})


@pytest.mark.parametrize("content", [f"/Fm Do q {OTHER_PLACEMENT} /Red Do Q", f"q {OTHER_PLACEMENT} /Red Do Q /Fm Do"])
@with_input(build_recursive_form_pdf)
def test_recursive_form_yields_its_image_once_and_displaces_no_other(result, engine, content):
    assert sorted(result.placements) == [BOX, pytest.approx(find_colour_box(result, RED), abs=1.1)]


def build_vector_pdf(before, after):
    both, line = f"q {PLACEMENT} /Im Do Q q {OTHER_PLACEMENT} /Red Do Q ", "1 1 m 2 2 l S "
    return build_page_pdf(f"{line * before} /Fm Do {line * after}", {"XObject": {"Fm": build_form(both, WITH_BOTH)}})


@pytest.mark.parametrize(("before", "after"), [(50, 1), (1, 50)])
@with_input(build_vector_pdf)
def test_images_keep_their_order_and_boxes_at_either_end_of_the_content(result, engine, before, after):
    assert result.placements == [BOX, pytest.approx(find_colour_box(result, RED), abs=1.1)]


@pytest.mark.parametrize("images", ["none"])
@with_input(
    lambda: build_pdf(
        page(draw_text("words") + f"{PLACEMENT} /Im Do", WITH_IMAGE), page(f"{PLACEMENT} /Im Do", WITH_IMAGE)
    )
)
def test_without_images_the_text_and_statuses_are_the_same(result, engine, images):
    assert result.images == []
    assert [(row["text"], row["status"], row["images"]) for row in result.pages] == [
        ("words", "ok", []),
        ("", "needs_ocr", []),
    ]
