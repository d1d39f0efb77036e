"""An invalid image affects no other content."""

import zlib

import numpy as np

from tests.pdf.builders import build_page_pdf, draw_text
from tests.pdf.cases import open_image, parametrize_cases, with_input
from tests.pdf.images import BOX, GREY, PLACEMENT, RGB, build_image, build_jpeg, build_jpeg2000

NOISE = np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8)


def build_pdf_with_valid_image(image) -> bytes:
    content = draw_text("words") + f"q 120 0 0 90 200 20 cm /Bad Do Q {PLACEMENT} /Good Do"
    return build_page_pdf(content, {"XObject": {"Bad": image, "Good": build_jpeg(GREY)}})


def assert_only_image_error(result, code):
    assert (result.document["status"], result.page["status"], result.text) == ("partial", "ok", "words")
    assert [(error["stage"], error["code"], error["page_number"]) for error in result.errors] == [("image", code, 1)]
    assert result.images[-1]["image"]["bytes"] == build_jpeg(GREY).data


@parametrize_cases(
    "image, code",
    {
        "corrupt Flate": (build_image(data=b"not deflated", Filter="/FlateDecode"), "image_damaged"),
        "corrupt JPEG": (build_image(data=b"not a photograph", Filter="/DCTDecode"), "image_damaged"),
        "corrupt JPEG 2000": (build_image(data=build_jpeg2000().data[:60], Filter="/JPXDecode"), "image_damaged"),
        "corrupt JBIG2": (build_image(GREY, 1, b"\xff" * 40, Filter="/JBIG2Decode"), "image_damaged"),
        "no data": (build_image(data=b""), "image_damaged"),
        "no width": (build_image(Width=None), "image_damaged"),
        "a negative height": (build_image(Height=-4), "image_damaged"),
        "an unknown filter": (build_image(Filter="/Unknown"), "image_damaged"),
        "an unknown colour space": (build_image(ColorSpace="/Unknown"), "image_damaged"),
        "an impossible depth": (build_image(BitsPerComponent=7), "image_damaged"),
        "too many pixels": (build_image(Width=20_000, Height=20_000), "limit_exceeded"),
        "too many pixels in the mask": (
            build_image(SMask=build_image(GREY, Width=20_000, Height=20_000)),
            "limit_exceeded",
        ),
    },
)
@with_input(lambda image: build_pdf_with_valid_image(image))
def test_unreadable_image_is_reported_and_omitted(result, image, code):
    assert_only_image_error(result, code)
    assert result.placements == [BOX]


@parametrize_cases(
    "image",
    {
        "plain": build_image(data=NOISE.tobytes()[:-900]),
        "Flate": build_image(data=zlib.compress(NOISE.tobytes())[:-900], Filter="/FlateDecode"),
        "JPEG": build_image(data=build_jpeg(NOISE).data[:-900], Filter="/DCTDecode"),
    },
)
@with_input(lambda image: build_pdf_with_valid_image(image))
def test_truncated_image_is_reported_and_stored_partially(result, image):
    assert_only_image_error(result, "image_damaged")
    assert np.abs(np.asarray(open_image(result.images[0]), int) - NOISE)[:24].mean() < 8


@with_input(
    lambda: build_pdf_with_valid_image(
        build_image(SMask=build_image(GREY, data=b"not deflated", Filter="/FlateDecode"))
    )
)
def test_image_with_a_corrupt_mask_is_reported_and_stored_unmasked(result):
    assert_only_image_error(result, "image_damaged")
    assert np.array_equal(open_image(result.images[0]).convert("RGB"), RGB)
