"""In every encoding and colour space, the stored image matches its appearance on the page."""

import base64
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.pdf import images
from tests.pdf.builders import build_stream
from tests.pdf.cases import open_image, parametrize_cases, with_input
from tests.pdf.images import (
    BITS,
    CMYK,
    GREY,
    INDICES,
    PALETTE,
    RGB,
    build_fax,
    build_image,
    build_image_pdf,
    build_jbig2,
    build_jpeg,
    build_jpeg2000,
    build_predictor_image,
    build_srgb_space,
)
from tests.pdf.rendering import assert_image_matches_page

both_formats = pytest.mark.parametrize("images", ["original", "png"])

RAW = RGB.tobytes()
INDEXED = ["/Indexed", "/DeviceRGB", 11, PALETTE]
TINT = {"FunctionType": 2, "Domain": [0, 1], "C0": [0, 0, 0, 0], "C1": [0, 1, 0.8, 0.1], "N": 1}
SPOT = ["/Separation", "/Spot", "/DeviceCMYK", TINT]
INKS = [
    "/DeviceN",
    ["/A", "/B", "/C"],
    "/DeviceCMYK",
    build_stream("{0}", FunctionType=4, Domain=[0, 1] * 3, Range=[0, 1] * 4),
]
WHITE_POINT = {"WhitePoint": [0.9505, 1, 1.089]}


def build_exif_options() -> dict:
    exif = Image.Exif()
    exif[0x0112] = 6
    return {"exif": exif}


LOSSLESS = {
    "RGB": build_image(),
    "Flate": build_image(data=zlib.compress(RAW), Filter="/FlateDecode"),
    "PNG predictor": build_predictor_image(RGB),
    "TIFF predictor": build_image(
        data=zlib.compress(np.diff(RGB, axis=1, prepend=np.uint8(0)).tobytes()),
        Filter="/FlateDecode",
        DecodeParms={"Predictor": 2, "Columns": images.WIDTH, "Colors": 3},
    ),
    "LZW": build_image(data=images.encode_tiff_strip(Image.fromarray(RGB), "tiff_lzw"), Filter="/LZWDecode"),
    "RunLength": build_image(
        data=images.encode_tiff_strip(Image.fromarray(RGB), "packbits") + b"\x80", Filter="/RunLengthDecode"
    ),
    "ASCII85": build_image(
        data=base64.a85encode(zlib.compress(RAW)) + b"~>", Filter=["/ASCII85Decode", "/FlateDecode"]
    ),
    "ASCIIHex": build_image(data=RAW.hex().encode() + b">", Filter="/ASCIIHexDecode"),
    "bytes to spare": build_image(data=RAW + b"\n\n\n"),
    "indexed": build_image(INDICES, ColorSpace=INDEXED),
    "indexed, 4 bits, predictor": build_predictor_image(INDICES, 4, ColorSpace=INDEXED),
    "palette in a stream": build_image(INDICES, 4, ColorSpace=[*INDEXED[:3], build_stream(PALETTE)]),
    "sRGB profile": build_image(ColorSpace=build_srgb_space()),
    "16 bits": build_image(bits=16),
}

CONVERTED = {
    **{f"grey, {bits} bits": build_image(GREY >> max(8 - bits, 0), bits) for bits in (1, 2, 4, 8, 16)},
    **{
        f"grey, {bits} bits, predictor": build_predictor_image(GREY >> max(8 - bits, 0), bits)
        for bits in (1, 2, 4, 8, 16)
    },
    **{
        f"grey, {bits} bits, reversed": build_predictor_image(GREY >> 8 - bits, bits, Decode=[1, 0])
        for bits in (1, 4, 8)
    },
    "RGB, 4 bits": build_image(RGB >> 4, 4),
    "RGB, reversed": build_predictor_image(RGB, Decode=[1, 0, 0, 1, 1, 0]),
    "grey, narrowed": build_image(GREY, Decode=[0.3, 0.8]),
    "CMYK": build_image(CMYK),
    "CMYK, reversed": build_predictor_image(CMYK, Decode=[1, 0] * 4),
    "indexed, 1 bit": build_image(BITS, 1, ColorSpace=["/Indexed", "/DeviceRGB", 1, PALETTE[:6]]),
    "indexed, 2 bits": build_image(INDICES % 3, 2, ColorSpace=["/Indexed", "/DeviceRGB", 2, PALETTE[:9]]),
    "indexed, reversed": build_image(15 - INDICES, 4, ColorSpace=INDEXED, Decode=[15, 0]),
    "indexed over grey": build_image(INDICES, ColorSpace=["/Indexed", "/DeviceGray", 11, bytes(images.LEVELS)]),
    "indexed over CMYK": build_image(INDICES, ColorSpace=["/Indexed", "/DeviceCMYK", 11, CMYK[::16, ::15].tobytes()]),
    "indexed over a profile": build_image(
        INDICES, 4, ColorSpace=["/Indexed", build_srgb_space(swapped=True), 11, PALETTE]
    ),
    "a profile that matters": build_predictor_image(RGB, ColorSpace=build_srgb_space(swapped=True)),
    "a corrupt profile": build_image(ColorSpace=["/ICCBased", build_stream(b"junk", N=3)]),
    "CalGray": build_image(GREY, ColorSpace=["/CalGray", WHITE_POINT]),
    "CalRGB": build_image(ColorSpace=["/CalRGB", WHITE_POINT]),
    "Lab": build_image(ColorSpace=["/Lab", WHITE_POINT | {"Range": [-128, 127, -128, 127]}]),
    "Separation": build_predictor_image(GREY, ColorSpace=SPOT),
    "Separation, 1 bit": build_image(BITS, 1, ColorSpace=SPOT),
    "DeviceN": build_image(ColorSpace=INKS),
    "G4": build_fax(),
    "G3": build_fax("group3"),
    "G4, BlackIs1": build_fax(black_is_1=True),
    "G4, reversed": build_fax(Decode=[1, 0]),
    "G4, indexed": build_fax(ColorSpace=["/Indexed", "/DeviceRGB", 1, PALETTE[:6]]),
    "JBIG2": build_jbig2(),
    "JBIG2, reversed": build_jbig2(Decode=[1, 0]),
    "JPEG, CMYK": build_jpeg(CMYK),
    "JPEG, Adobe CMYK with Decode": build_jpeg(CMYK, Decode=[1, 0] * 4),
    "JPEG, grey, reversed": build_jpeg(GREY, Decode=[1, 0]),
    "JPEG, RGB, reversed": build_jpeg(Decode=[1, 0] * 3),
    "JPEG, Separation": build_jpeg(GREY, ColorSpace=SPOT),
    "JPEG, a profile that matters": build_jpeg(ColorSpace=build_srgb_space(swapped=True)),
    "JPEG, EXIF orientation": build_jpeg(options=build_exif_options()),
    "JPEG, no colour transform": build_jpeg(options={"keep_rgb": True}, DecodeParms={"ColorTransform": 0}),
    "JPEG 2000, indexed": build_jpeg2000(INDICES, ColorSpace=INDEXED),
}

PASSED_THROUGH = {
    "JPEG": build_jpeg(),
    "JPEG, grey": build_jpeg(GREY),
    "JPEG, progressive": build_jpeg(options={"progressive": True}),
    "JPEG, sRGB profile": build_jpeg(ColorSpace=build_srgb_space()),
    "JPEG 2000": build_jpeg2000(),
    "JPEG 2000, grey": build_jpeg2000(GREY),
    "JPEG 2000, bare code stream": build_jpeg2000(options={"no_jp2": True}),
    "JPEG 2000, no colour space": build_jpeg2000(ColorSpace=None, BitsPerComponent=None),
}


@parametrize_cases("image", LOSSLESS)
@with_input(lambda image: build_image_pdf(image))
def test_lossless_encodings_preserve_every_pixel(result, image):
    assert np.array_equal(open_image(result.image).convert("RGB"), RGB)
    assert result.codes == ["needs_ocr"]


@parametrize_cases("image", CONVERTED)
@with_input(lambda image: build_image_pdf(image))
def test_image_that_depends_on_pdf_parameters_is_converted(result, image):
    assert_image_matches_page(result)
    assert (result.image["format"], open_image(result.image).size) == ("png", (images.WIDTH, images.HEIGHT))
    assert result.codes == ["needs_ocr"]


@both_formats
@parametrize_cases("image", PASSED_THROUGH)
@with_input(lambda image: build_image_pdf(image))
def test_jpeg_is_stored_unchanged_unless_png_is_requested(result, image, images):
    assert_image_matches_page(result)
    if images == "original":
        assert result.image["image"]["bytes"] == image.data
    else:
        assert result.image["format"] == "png"


@with_input(
    lambda: build_image_pdf(build_image(data=zlib.compress(build_jpeg().data), Filter=["/FlateDecode", "/DCTDecode"]))
)
def test_a_jpeg_inside_flate_is_unwrapped(result):
    assert result.image["image"]["bytes"] == build_jpeg().data
    assert result.image["image"]["path"].endswith(".jpg")


@parametrize_cases("image", {"G4": build_fax(), "JBIG2": build_jbig2(), "plain": build_image(BITS, 1, Decode=[1, 0])})
@with_input(lambda image: build_image_pdf(image))
def test_black_stays_black_in_one_bit_images(result, image):
    assert np.array_equal(open_image(result.image).convert("L"), 255 - 255 * BITS[..., 0])


@with_input(lambda: build_image_pdf(build_jpeg(images.build_grid([(255, 0, 0, 0)] * 12), Decode=[1, 0] * 4)))
def test_cyan_in_an_adobe_jpeg_is_cyan(result):
    red, green, blue = open_image(result.image).convert("RGB").getpixel((5, 5))
    assert red < 40 and green > 150 and blue > 200


def build_miscounted_jpeg2000():
    """Some Adobe products declare one tile-part fewer than they write, which viewers accept and Pillow does not."""
    data = build_jpeg2000(options={"no_jp2": True}).data
    start = data.index(b"\xff\x90\x00\x0a")
    head, packets = data[:start], data[start + 14 : -2]
    parts = [
        struct.pack(">3HI2BH", 0xFF90, 10, 0, 14 + len(body), number, 2, 0xFF93) + body
        for number, body in enumerate([packets[:40], packets[40:80], packets[80:]])
    ]
    return build_image(data=head + b"".join(parts) + data[-2:], Filter="/JPXDecode")


@both_formats
@with_input(lambda: build_image_pdf(build_miscounted_jpeg2000()))
def test_a_jpeg_2000_that_only_viewers_can_read_is_converted(result, images):
    assert np.array_equal(open_image(result.image).convert("RGB"), RGB)
    assert result.codes == ["needs_ocr"]
