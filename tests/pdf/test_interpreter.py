"""The interpreter agrees with PDFium on the text operators, and passes the pages that it does not support to it."""

import pytest

from tests.pdf.builders import build_form, build_page_pdf, build_pdf, build_standard_font, draw_text, page
from tests.pdf.cases import parametrize_cases, with_input
from tests.pdf.images import GREY, PLACEMENT, build_image

BEGIN = "BT /Helvetica 12 Tf 40 250 Td"
INLINE_IMAGE = "q 10 0 0 10 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x"
JAPANESE_FONT = {
    "Type": "/Font",
    "Subtype": "/CIDFontType0",
    "BaseFont": "/HeiseiMin-W3",
    "CIDSystemInfo": {"Registry": b"Adobe", "Ordering": b"Japan1", "Supplement": 2},
}
WIDTHS = {"FirstChar": 32, "LastChar": 127, "Widths": [500] * 96}
USES = {
    "Font": {
        "Dingbats": build_standard_font("ZapfDingbats", **WIDTHS),
        "Symbol": build_standard_font("Symbol", **WIDTHS),
        "Courier": build_standard_font("Courier", **WIDTHS),
        "Japanese": build_standard_font(
            "HeiseiMin-W3", Subtype="/Type0", Encoding="/UniJIS-UTF16-H", DescendantFonts=[JAPANESE_FONT]
        ),
    },
    "XObject": {
        "Image": build_image(GREY),
        "Form": build_form(draw_text("In a form", y=100), Matrix=[1, 0, 0, 1, 40, 0]),
        "Long": build_form(f"{BEGIN} /Span <</Alt ({'a' * 1_000_000})>> BDC EMC ET"),
    },
}
SUPPORTED_CONTENTS = {
    "kerning": f"{BEGIN} [(Ke) 30 (rn) -600 (apart)] TJ ET",
    "character spacing": f"{BEGIN} 0.5 Tc (two words) Tj ET",
    "word spacing": f"{BEGIN} 20 Tw (two words) Tj ET",
    "horizontal scaling": f"{BEGIN} 150 Tz (two words) Tj ET",
    "rise": f"{BEGIN} 30 Ts (raised words) Tj ET",
    "leading": f"{BEGIN} 15 TL (one) Tj T* (two) Tj (three) ' 4 0.2 (four five) \" ET",
    "leading from TD": f"{BEGIN} (one) Tj 0 -20 TD (two) Tj T* (three) Tj ET",
    "restored state": f"q 2 0 0 2 0 -250 cm {draw_text('large')} Q {draw_text('small', y=100)}",
    "form and image": f"{draw_text('Before')} /Form Do {PLACEMENT} /Image Do",
    "text matrix restored by Q": f"{BEGIN} (one) Tj q 0 -20 Td (two) Tj Q 0 -40 Td (three) Tj ET",
    "surplus operands of TJ": f"{BEGIN} 5000 (surplus) [(shown)] TJ ET",
    "tab as ActualText": f"{BEGIN} (a) Tj /Span <</ActualText <FEFF0009>>> BDC (.) Tj EMC (b) Tj ET",
    "inline image": f"{INLINE_IMAGE} EI Q {draw_text('After')}",
    "escapes": rf"{BEGIN} (a\(b\) caf\351 (nested)) Tj ET % (comment) Tj",
}
UNSUPPORTED_CONTENTS = {
    "missing font": "BT /Unknown 12 Tf 40 250 Td (Still read) Tj ET",
    "missing operands": f"1 0 0 cm {draw_text('Still read')}",
    "no white space before EI": f"{INLINE_IMAGE}EI Q {draw_text('Still read')}",
    "binary string after EI": f"{BEGIN} ET {INLINE_IMAGE} EI Q BT(\xe9)Tj ET {draw_text('Still read')}",
    "ZapfDingbats with WinAnsiEncoding": "BT /Dingbats 12 Tf 40 250 Td (4) Tj ET",
    "Symbol with WinAnsiEncoding": "BT /Symbol 12 Tf 40 250 Td (abc) Tj ET",
    "unused WinAnsiEncoding code": "BT /Courier 12 Tf 40 250 Td (a\x7fb) Tj ET",
    "code outside a predefined CMap": "BT /Japanese 12 Tf 40 250 Td <00410e0100424e2d> Tj ET",
    "repeated form with a long string": "/Long Do " * 201 + draw_text("Still read"),
    "too many saved states": "q " * 10_001 + draw_text("Still read"),
}


@pytest.fixture(scope="module")
def results_by_name(ingest_pdfs):
    files = [build_page_pdf(content, USES) for content in SUPPORTED_CONTENTS.values()]
    pairs = zip(ingest_pdfs(files), ingest_pdfs(files, engine="pdfium"), strict=True)
    return dict(zip(SUPPORTED_CONTENTS, pairs, strict=True))


@pytest.mark.parametrize("name", SUPPORTED_CONTENTS)
def test_text_boxes_and_placements_equal_those_of_pdfium(results_by_name, name):
    actual, expected = results_by_name[name]
    assert (actual.page["engine"], expected.page["engine"]) == ("interpreter", "pdfium")
    assert actual.text == expected.text != ""
    assert actual.placements == expected.placements
    for box, expected_box in zip(actual.boxes, expected.boxes, strict=True):
        assert box == pytest.approx(expected_box, abs=1.2)  # PDFium takes the height from a substitute font.


@parametrize_cases("content", UNSUPPORTED_CONTENTS)
@with_input(lambda content: build_pdf(page(draw_text("First")), page(content, USES), page(draw_text("Last"))))
def test_only_the_unsupported_page_falls_back(result, content):
    assert [row["engine"] for row in result.pages] == ["interpreter", "pdfium", "interpreter"]
    assert result.pages[0]["text"] == "First" and result.pages[2]["text"] == "Last"


def test_a_soft_hyphen_that_is_painted_as_a_space_is_omitted(ingest_pdfs):
    content = f"{BEGIN} (Mit) Tj /Span <</ActualText <FEFF00AD>>> BDC ( ) Tj EMC 16 0 Td (arbeit) Tj ET"
    (result,) = ingest_pdfs([build_page_pdf(content)])
    assert (result.page["engine"], result.text) == ("interpreter", "Mitarbeit")


@pytest.mark.parametrize("option", ["markdown", "sort_by_position"])
def test_layout_and_tika_rules_use_pdfium(ingest_pdfs, option):
    (result,) = ingest_pdfs([build_page_pdf(draw_text("Some words"))], **{option: True})
    assert (result.page["engine"], result.text) == ("pdfium", "Some words")
