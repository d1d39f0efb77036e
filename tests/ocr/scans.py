"""Generated scans: born-digital pages rendered to images."""

import io
import zlib

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter

from tests.pdf.builders import HEIGHT, WIDTH, build_page_pdf, build_stream, draw_lines, page

BODY = (
    "Slate was split by hand along its grain",
    "and each wagon was weighed at the foot",
    "of the incline before the midday train",
    "took the load down to the harbour wall",
)
TEXT = "\n".join(BODY)
TEXT_CONTENT = draw_lines(*BODY, y=200, size=16)


def render_content(content=TEXT_CONTENT, dpi=150, **entries):
    with pypdfium2.PdfDocument(build_page_pdf(content, **entries)) as pdf:
        return pdf[0].render(dpi / 72, grayscale=True).to_pil().convert("L")


def build_photograph():
    noise = np.random.default_rng(1).integers(0, 256, (60, 80), np.uint8)
    return Image.fromarray(noise).resize((800, 600), Image.Resampling.BICUBIC).filter(ImageFilter.DETAIL)


def build_scanned_page(pixels=None, over="", under="", size=(WIDTH, HEIGHT), resources=None, **entries):
    """Return a page filled by one image, with the content streams `under` and `over` it."""
    pixels = pixels or render_content()
    shape = {"Width": pixels.width, "Height": pixels.height, "BitsPerComponent": 8, "ColorSpace": "/DeviceGray"}
    image = build_stream(zlib.compress(pixels.tobytes()), Subtype="/Image", Filter="/FlateDecode", **shape)
    content = f"{under} q {size[0]} 0 0 {size[1]} 0 0 cm /Scan Do Q {over}"
    return page(content, {"XObject": {"Scan": image}} | (resources or {}), **{"MediaBox": [0, 0, *size]} | entries)


def encode_image(pixels, image_format, **settings):
    file = io.BytesIO()
    pixels.save(file, image_format, **settings)
    return file.getvalue()
