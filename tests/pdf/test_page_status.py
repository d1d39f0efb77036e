"""The page statuses ok, blank, needs_ocr, truncated and failed."""

import zlib

from tests.pdf.builders import build_form, build_page_pdf, build_pdf, build_stream, draw_lines, draw_text, page
from tests.pdf.cases import each_engine, parametrize_cases, with_input
from tests.pdf.fonts import build_block_font, typeset_page
from tests.pdf.images import build_fax, build_image_pdf

pytestmark = each_engine

LONG = draw_lines(*(f"line {number} of {number**5}" for number in range(60)), y=290, size=4).encode()
DEFLATED = zlib.compress(LONG)


def build_flate_stream(data: bytes):
    return build_stream(data, Filter="/FlateDecode")


def build_type3_pdf(words: bytes) -> bytes:
    return build_page_pdf(
        f"BT /F 9 Tf 20 250 Td <{words.hex()}> Tj ET", {"Font": {"F": build_block_font(range(1, 127))}}
    )


@parametrize_cases(
    "pdf",
    {
        "no content": build_page_pdf(Contents=None),
        "empty content": build_page_pdf(),
        "empty Flate content": build_page_pdf(Contents=build_flate_stream(zlib.compress(b""))),
        "spaces": build_page_pdf(draw_text("   ")),
        "a white background": build_page_pdf("1 g 0 0 400 300 re f"),
        "a path outside the page": build_page_pdf("500 0 40 30 re f"),
        "a link": build_page_pdf(Annots=[{"Subtype": "/Link", "Rect": [9, 9, 90, 90], "Border": [0, 0, 0]}]),
    },
)
@with_input(lambda pdf: pdf)
def test_a_page_that_shows_nothing_is_blank(result, engine, pdf):
    assert (result.page["status"], result.text, result.page["text_source"]) == ("blank", "", "none")
    assert (result.document["status"], result.errors) == ("ok", [])


@parametrize_cases(
    "pdf",
    {
        "a scan": build_image_pdf(build_fax()),
        "a scan with spaces": build_image_pdf(build_fax(), draw_text("   ")),
        "outlines": build_page_pdf("40 200 m 50 230 l 60 200 l f"),
        "an unmapped composite font": typeset_page([None] * 30),
        "an unmapped Type 3 font": build_type3_pdf(bytes(range(1, 30))),
        "a subset numbered from the first printable code": build_type3_pdf(bytes(range(33, 80))),
        "private-use characters": typeset_page([chr(0xE000 + number) for number in range(30)]),
    },
)
@with_input(lambda pdf: pdf)
def test_visible_content_without_usable_text_needs_ocr(result, engine, pdf):
    assert (result.page["status"], result.document["status"], result.codes) == ("needs_ocr", "partial", ["needs_ocr"])


@with_input(lambda: build_type3_pdf(b"Older papers set their text in bitmap fonts"))
def test_an_unmapped_font_with_ascii_codes_is_read(result, engine):
    assert (result.page["status"], result.text) == ("ok", "Older papers set their text in bitmap fonts")


@with_input(lambda: build_image_pdf(build_fax(), "3 Tr " + draw_text("recognised before")))
def test_a_scan_with_a_text_layer_is_ok(result, engine):
    assert (result.page["status"], result.text) == ("ok", "recognised before")


@parametrize_cases(
    "data",
    {
        "no checksum": DEFLATED[:-4],
        "bytes after the end": DEFLATED + b"\r\n",
        "a wrong checksum": DEFLATED[:-4] + b"1234",
    },
)
@with_input(lambda data: build_page_pdf(Contents=build_flate_stream(data)))
def test_complete_content_is_read_despite_an_invalid_trailer(result, engine, data):
    assert result.text.endswith(f"line 59 of {59**5}")
    assert result.page["status"] == ("truncated" if data.endswith(b"1234") else "ok")


@parametrize_cases(
    "pdf",
    {
        "the stream": build_page_pdf(Contents=build_flate_stream(DEFLATED[: len(DEFLATED) // 2])),
        "one of two streams": build_page_pdf(
            Contents=[build_stream(LONG[: LONG.index(b"\n")]), build_flate_stream(b"not deflated")]
        ),
        "a form": build_page_pdf(
            "/Fm Do", {"XObject": {"Fm": build_form(DEFLATED[: len(DEFLATED) // 2], Filter="/FlateDecode")}}
        ),
    },
)
@with_input(lambda pdf: pdf)
def test_incomplete_content_is_truncated_and_keeps_its_start(result, engine, pdf):
    assert (result.page["status"], result.document["status"], result.codes) == (
        "truncated",
        "partial",
        ["page_damaged"],
    )
    assert result.text.startswith("line 0 of 0")


@with_input(
    lambda: build_pdf(
        page(draw_text("one")), page(Contents=build_flate_stream(b"not deflated")), page(draw_text("three"))
    )
)
def test_corrupt_content_fails_only_its_page(result, engine):
    assert [(row["status"], row["text"]) for row in result.pages] == [("ok", "one"), ("failed", ""), ("ok", "three")]
    assert [(error["code"], error["page_number"]) for error in result.errors] == [("page_damaged", 2)]
    assert result.document["status"] == "partial"
