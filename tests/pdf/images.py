"""Test images: a grid of 4 by 3 uniform cells that is not invariant under any rotation, reflection or inversion."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageCms

from tests.pdf.builders import Stream, build_page_pdf, build_stream

WIDTH, HEIGHT = 60, 48  # A row of one-bit samples does not fill its last byte.
PLACEMENT = "120 0 0 90 50 150 cm"
BOX = (50, 60, 170, 150)


def build_grid(cells, width: int = WIDTH, height: int = HEIGHT) -> np.ndarray:
    """Expand the twelve values or tuples in `cells` to an array of shape (height, width, channels)."""
    return np.array(cells, np.uint8).reshape(3, 4, -1).repeat(height // 3, axis=0).repeat(width // 4, axis=1)


SHAPE = [1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 1, 0]
LEVELS = [0, 255, 60, 200, 120, 30, 230, 90, 170, 10, 140, 250]
COLOURS = [(LEVELS[cell], LEVELS[(cell + 5) % 12], LEVELS[(cell + 7) % 12]) for cell in range(12)]
BITS, GREY, RGB, INDICES = build_grid(SHAPE), build_grid(LEVELS), build_grid(COLOURS), build_grid(range(12))
CMYK = build_grid([(*colour, 15 * cell) for cell, colour in enumerate(COLOURS)])
PALETTE = np.array(COLOURS, np.uint8).tobytes()

_SPACES = {1: "/DeviceGray", 3: "/DeviceRGB", 4: "/DeviceCMYK"}


def pack_samples(samples: np.ndarray, bits: int = 8) -> np.ndarray:
    """Return rows of bytes. The low byte of a 16-bit sample differs from the high byte, to expose byte order errors."""
    rows = samples.reshape(len(samples), -1, 1)
    if bits == 16:
        return np.dstack((rows, ~rows)).reshape(len(rows), -1)
    return np.packbits(np.unpackbits(rows, axis=2)[..., 8 - bits :].reshape(len(rows), -1), axis=1)


def build_image(samples: np.ndarray = RGB, bits: int = 8, data: bytes | None = None, **entries) -> Stream:
    """Return an image XObject. `data`, if given, is the encoded form of `samples`."""
    height, width, channels = samples.shape
    defaults = {"Subtype": "/Image", "Width": width, "Height": height, "BitsPerComponent": bits}
    data = pack_samples(samples, bits).tobytes() if data is None else data
    return build_stream(data, **defaults | {"ColorSpace": _SPACES[channels]} | entries)


def build_stencil(**entries) -> Stream:
    return build_image(BITS, 1, ImageMask=True, ColorSpace=None, **entries)


def build_predictor_image(samples: np.ndarray, bits: int = 8, **entries) -> Stream:
    """Return a Flate image that uses PNG's Up filter."""
    rows = pack_samples(samples, bits)
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    shape = {"Predictor": 15, "Columns": samples.shape[1], "Colors": samples.shape[2], "BitsPerComponent": bits}
    return build_image(
        samples, bits, zlib.compress(filtered.tobytes()), Filter="/FlateDecode", DecodeParms=shape, **entries
    )


def encode_image(samples: np.ndarray, kind: str, **options) -> bytes:
    mode = {1: "L", 3: "RGB", 4: "CMYK" if kind == "JPEG" else "RGBA"}[samples.shape[2]]
    buffer = io.BytesIO()
    Image.frombytes(mode, samples.shape[1::-1], samples.tobytes()).save(buffer, kind, **options)
    return buffer.getvalue()


def build_jpeg(samples: np.ndarray = RGB, options: dict | None = None, **entries) -> Stream:
    data = encode_image(samples, "JPEG", quality=95, subsampling=0, **options or {})
    return build_image(samples, data=data, Filter="/DCTDecode", **entries)


def build_jpeg2000(samples: np.ndarray = RGB, options: dict | None = None, **entries) -> Stream:
    return build_image(samples, data=encode_image(samples, "JPEG2000", **options or {}), Filter="/JPXDecode", **entries)


def encode_tiff_strip(image: Image.Image, compression: str) -> bytes:
    """Return the compressed data of `image`. TIFF and PDF use the same compression schemes."""
    buffer = io.BytesIO()
    image.save(buffer, "TIFF", compression=compression)
    tags = Image.open(buffer).tag_v2
    (start,), (length,) = tags[273], tags[279]
    return buffer.getvalue()[start : start + length]


def encode_fax(compression: str = "group4") -> bytes:
    """Return CCITT data in which the cells that are 1 in SHAPE are black runs."""
    return encode_tiff_strip(Image.fromarray(BITS[..., 0].astype(bool)), compression)


def build_fax(compression: str = "group4", black_is_1: bool = False, **entries) -> Stream:
    shape = {"K": -1 if compression == "group4" else 0, "Columns": WIDTH, "Rows": HEIGHT, "BlackIs1": black_is_1}
    return build_image(BITS, 1, encode_fax(compression), Filter="/CCITTFaxDecode", DecodeParms=shape, **entries)


def build_jbig2(**entries) -> Stream:
    """Return a JBIG2 image with a page segment and one MMR-coded generic region."""
    segments = {
        48: struct.pack(">4IBH", WIDTH, HEIGHT, 0, 0, 0, 0),
        38: struct.pack(">4I2B", WIDTH, HEIGHT, 0, 0, 0, 1) + encode_fax(),
    }
    data = b"".join(
        struct.pack(">I3BI", number, kind, 0, 1, len(body)) + body
        for number, (kind, body) in enumerate(segments.items())
    )
    return build_image(BITS, 1, data, Filter="/JBIG2Decode", **entries)


def build_srgb_space(swapped: bool = False) -> list:
    """Return an ICC colour space. If red and blue are `swapped`, ignoring the profile changes the colours."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    if swapped:
        profile = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    return ["/ICCBased", build_stream(profile, N=3)]


def build_image_pdf(
    image: Stream, before: str = "", placement: str = PLACEMENT, uses: dict | None = None, **entries
) -> bytes:
    return build_page_pdf(f"{before} q {placement} /Im Do Q", {"XObject": {"Im": image}} | (uses or {}), **entries)


def draw_inline_image(entries: str, data: bytes, placement: str = PLACEMENT) -> bytes:
    return f"q {placement} BI /W {WIDTH} /H {HEIGHT} {entries} ID ".encode() + data + b"\nEI Q\n"
