"""A small collection of inputs that produces a row in nearly every table."""

from PIL import Image

from tests.ocr.scans import encode_image
from tests.pdf.builders import build_pdf, build_stream, draw_lines, draw_text, page

SPECIAL_FILENAME = "a: {b} <i>|`c` é.pdf"
TOPICS = ("slate", "wagons", "rain")
COLOUR = (200, 40, 90)


def build_body_lines(topic):
    return f"This is the part of the report on {topic}", f"and it has all that was known of {topic} at the time."


def build_report_page(number, topic):
    photograph = encode_image(Image.new("RGB", (80, 64), COLOUR), "JPEG")
    shape = {"Width": 80, "Height": 64, "BitsPerComponent": 8, "ColorSpace": "/DeviceRGB"}
    image = build_stream(photograph, Subtype="/Image", Filter="/DCTDecode", **shape)
    content = (
        draw_text("Quarry report", y=280, size=9)
        + draw_lines(*build_body_lines(topic), y=200)
        + draw_text(f"Page {number}", y=12, size=9)
    )
    link = {"Subtype": "/Link", "Rect": [0, 0, 9, 9], "Border": [0, 0, 0], "A": {"S": "/URI", "URI": b"mailto:x"}}
    return page(f"{content} 80 0 0 60 40 60 cm /Photo Do", {"XObject": {"Photo": image}}, Annots=[link])


def build_collection():
    report = build_pdf(
        *map(build_report_page, (1, 2, 3), TOPICS, strict=False), info={"Title": b"---\nconfigs: <b>Ledger"}
    )
    return {
        SPECIAL_FILENAME: report,
        "copy.pdf": report,
        "notes.txt": "A 😀 note\f\fthe end".encode(),
        "bad.pdf": b"%PDF-1.4",
    }
