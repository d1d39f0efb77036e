"""Masks become transparency, and stencils take the fill colour."""

import numpy as np
import pytest

from tests.pdf.builders import build_form, build_page_pdf
from tests.pdf.cases import open_image, parametrize_cases, with_input
from tests.pdf.images import (
    BITS,
    CMYK,
    COLOURS,
    GREY,
    INDICES,
    LEVELS,
    PALETTE,
    PLACEMENT,
    RGB,
    build_fax,
    build_grid,
    build_image,
    build_image_pdf,
    build_jbig2,
    build_jpeg,
    build_jpeg2000,
    build_predictor_image,
    build_srgb_space,
    build_stencil,
)
from tests.pdf.rendering import assert_image_matches_page

INDEXED = ["/Indexed", "/DeviceRGB", 11, PALETTE]
AS_STENCIL = {"ImageMask": True, "ColorSpace": None}
STENCILS = {
    "plain": build_stencil(),
    "reversed": build_stencil(Decode=[1, 0]),
    "no depth given": build_stencil(BitsPerComponent=None),
    "predictor": build_predictor_image(BITS, 1, **AS_STENCIL),
    "predictor, reversed": build_predictor_image(BITS, 1, Decode=[1, 0], **AS_STENCIL),
    "G4": build_fax(**AS_STENCIL),
    "G4, reversed": build_fax(Decode=[1, 0], **AS_STENCIL),
    "G4, BlackIs1": build_fax(black_is_1=True, **AS_STENCIL),
    "JBIG2": build_jbig2(**AS_STENCIL),
    "JBIG2, reversed": build_jbig2(Decode=[1, 0], **AS_STENCIL),
}
MASKED = {
    "RGB": build_image(SMask=build_image(GREY)),
    "grey": build_image(GREY[::-1], SMask=build_image(GREY)),
    "one bit": build_image(BITS, 1, SMask=build_image(GREY)),
    "indexed": build_image(INDICES, 4, ColorSpace=INDEXED, SMask=build_image(GREY)),
    "CMYK": build_image(CMYK, SMask=build_image(GREY)),
    "JPEG": build_jpeg(SMask=build_jpeg(GREY)),
    "JPEG 2000": build_jpeg2000(SMask=build_jpeg2000(GREY)),
    "predictors": build_predictor_image(RGB, SMask=build_predictor_image(GREY)),
    "predictors, few bits": build_predictor_image(GREY >> 6, 2, SMask=build_predictor_image(GREY[::-1] >> 4, 4)),
    "predictors, indexed": build_predictor_image(INDICES, 4, ColorSpace=INDEXED, SMask=build_predictor_image(BITS, 1)),
    "a smaller mask": build_image(SMask=build_image(build_grid(LEVELS, 20, 15))),
    "a larger mask": build_image(build_grid(COLOURS, 20, 15), SMask=build_image(GREY)),
    "a reversed mask": build_image(SMask=build_image(GREY, Decode=[1, 0])),
    "a 16-bit mask": build_image(SMask=build_image(GREY, 16)),
    "a fax as mask": build_image(SMask=build_fax()),
    "Matte": build_image((RGB * (GREY / 255)).astype(np.uint8), SMask=build_image(GREY, Matte=[0, 0, 0])),
    "alpha in JPEG 2000": build_jpeg2000(np.dstack((RGB, GREY)), ColorSpace="/DeviceRGB", SMaskInData=1),
    "colour key": build_image(Mask=[0, 130, 0, 255, 0, 255]),
    "colour key, indexed": build_image(INDICES, ColorSpace=INDEXED, Mask=[2, 5]),
    **{f"explicit, {name}": build_image(Mask=mask) for name, mask in STENCILS.items()},
}


@parametrize_cases("image", MASKED)
@with_input(lambda image: build_image_pdf(image))
def test_masked_image_has_transparency(result, image):
    assert_image_matches_page(result)
    assert open_image(result.image).convert("RGBA").getextrema()[3][0] == 0
    assert result.codes == ["needs_ocr"]


@with_input(lambda: build_image_pdf(build_jpeg(SMask=build_image(build_grid([255] * 12)))))
def test_jpeg_with_an_opaque_mask_is_stored_unchanged(result):
    assert result.image["image"]["bytes"] == build_jpeg().data


@parametrize_cases("image", STENCILS)
@with_input(lambda image: build_image_pdf(image, "0.8 0 0.4 rg"))
def test_a_stencil_is_painted_where_the_page_paints_it(result, image):
    assert_image_matches_page(result)


TINT = {"FunctionType": 2, "Domain": [0, 1], "C0": [1, 1, 1], "C1": [0.6, 0, 0.3], "N": 1}
SPACES = {
    "Spot": ["/Separation", "/Spot", "/DeviceRGB", TINT],
    "Profile": build_srgb_space(swapped=True),
    "Palette": INDEXED,
}


@pytest.mark.parametrize(
    "fill",
    [
        "",
        "0.4 g",
        "1 g",
        "0 1 1 0 k",
        "/DeviceRGB cs 0 0 1 sc",
        "/Spot cs 0.7 scn",
        "/Profile cs 1 0 0 scn",
        "/Palette cs 3 sc",
        "0 0 1 rg q 1 0 0 rg Q 0 1 0 RG",
    ],
)
@with_input(lambda fill: build_image_pdf(build_stencil(), fill, uses={"ColorSpace": SPACES}))
def test_a_stencil_takes_the_fill_colour(result, fill):
    assert_image_matches_page(result)


@with_input(
    lambda: build_page_pdf(
        "1 0 0 rg /Fm Do", {"XObject": {"Fm": build_form(f"{PLACEMENT} /Im Do", {"XObject": {"Im": build_stencil()}})}}
    )
)
def test_a_stencil_in_a_form_inherits_the_fill_colour(result):
    assert open_image(result.image).convert("RGBA").getpixel((55, 5)) == (255, 0, 0, 255)


@with_input(lambda: build_image_pdf(build_stencil(), "1 0 0 rg q 120 0 0 90 200 20 cm /Im Do Q 0 0 1 rg"))
def test_a_stencil_in_two_colours_is_two_images(result):
    assert len(result.images) == 2
    assert_image_matches_page(result, 0)
    assert_image_matches_page(result, 1)
