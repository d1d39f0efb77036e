"""Page selection and results of the default OCR mode. All files share one ingest run."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from tests.ocr.scans import BODY, TEXT, TEXT_CONTENT, build_photograph, build_scanned_page, encode_image, render_content
from tests.pdf.builders import build_page_pdf, build_pdf, build_standard_font, build_stream, draw_lines, draw_text, page
from tests.support.files import write_files
from tests.support.tables import read_rows_by_file, read_statuses

HEADER, FOOTER = "Quarry ledger for the month", "Printed in the counting house"
CAPTION = "A view of the upper gallery"
SMALL = draw_lines(*BODY, size=4.5)
LONG = draw_lines(*BODY, *BODY)
LISTING = draw_lines(*["ldr r0 [sp] str r1 [fp] cmp r2 r3 bgt ptr"] * 8)
SIDES = ("x0", "top", "x1", "bottom")


def build_remapped_pdf(content, first):
    """Return a PDF whose font maps its glyphs to the code points that start at `first`."""
    to_unicode = build_stream(
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange <00> <FF> "
        f"endcodespacerange 1 beginbfrange <41> <7A> <{first:04X}> endbfrange endcmap end end"
    )
    return build_page_pdf(content, {"Font": {"Helvetica": build_standard_font("Helvetica", ToUnicode=to_unicode)}})


def build_image_files():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    transparent = Image.new("RGBA", render_content().size)
    transparent.putalpha(ImageOps.invert(render_content()))
    frames = [
        render_content(draw_text(f"Sheet {name} of the fax", size=20)).point(lambda v: 255 * (v > 128), "1")
        for name in "ABC"
    ]
    fax = encode_image(frames[0], "TIFF", save_all=True, append_images=frames[1:], compression="group4", dpi=(150, 150))
    return {
        "phone.jpg": encode_image(render_content().rotate(90, expand=True), "JPEG", exif=exif, dpi=(150, 150)),
        "clear.png": encode_image(transparent, "PNG"),
        "deep.png": encode_image(Image.fromarray(np.asarray(render_content(), np.uint16) * 257), "PNG"),
        "fax.tif": fax,
        "cut.png": encode_image(render_content(), "PNG")[:2000],
        "stub.jpg": b"\xff\xd8\xff\xe0",
    }


def build_pdfs():
    scans = {
        "scan": build_scanned_page(),
        **{
            f"turned {90 * n}": build_scanned_page(
                render_content().rotate(90 * n, expand=True), size=(300, 400) if n % 2 else (400, 300)
            )
            for n in (1, 2, 3)
        },
        "framed": build_scanned_page(Rotate=90, CropBox=[20, 30, 380, 260], UserUnit=2),
        "framed native": page(TEXT_CONTENT, Rotate=90, CropBox=[20, 30, 380, 260], UserUnit=2),
        "native": page(TEXT_CONTENT),
        "small": build_scanned_page(render_content(SMALL, dpi=450)),
        "huge": build_scanned_page(size=(14400, 10800)),
        "negative": build_scanned_page(ImageOps.invert(render_content())),
        "quoted": build_scanned_page(
            render_content(draw_lines('He said "split the slate and', "took it down to the har-", "bour before noon"))
        ),
        "header": build_scanned_page(over=draw_text(HEADER, y=280) + draw_text(FOOTER, y=20)),
        "numbered": page(
            "q 200 0 0 100 0 0 cm /S Do Q " + draw_text("17"),
            {"XObject": {"S": build_scanned_page()["Resources"]["XObject"]["Scan"]}},
        ),
        "invisible": build_scanned_page(over=f"3 Tr {draw_text('Sl8te w4s spl1t by h4nd', y=200)}"),
        "beneath": build_scanned_page(under=TEXT_CONTENT),
        "captioned": build_scanned_page(build_photograph(), over=draw_text(CAPTION)),
        "photograph": build_scanned_page(build_photograph()),
        "empty sheet": build_scanned_page(Image.new("L", (400, 300), 235)),
        "listing": page(LISTING),
    }
    files = {name: build_pdf(page) for name, page in scans.items()}
    return files | {"unmapped": build_remapped_pdf(TEXT_CONTENT, 0xE041), "garbled": build_remapped_pdf(LONG, 0x24)}


@pytest.fixture(scope="module")
def directories(run_ingest, tmp_path_factory):
    input_directory, output_directory = (
        write_files(tmp_path_factory.mktemp("in"), build_pdfs() | build_image_files()),
        tmp_path_factory.mktemp("out"),
    )
    run_ingest(input_directory, output_directory, ocr="auto")
    return input_directory, output_directory


@pytest.fixture(scope="module")
def pages(directories):
    return read_rows_by_file(directories[1], "pages")


def summarize_page(row):
    return row["status"], row["text_source"], row["ocr_reason"], row["text"]


def test_only_damaged_files_have_errors(directories):
    failures = {
        name: outcome for name, outcome in read_statuses(directories[1], directories[0]).items() if outcome != "ok"
    }
    assert failures == {"cut.png": "page_damaged", "stub.jpg": "file_damaged"}


@pytest.mark.parametrize("name", ["scan", "small", "huge", "negative", "phone.jpg", "clear.png", "deep.png"])
def test_a_scan_is_read(pages, name):
    [row] = pages[name]
    assert summarize_page(row) == ("ok", "ocr", "no_text", TEXT)
    assert [row["text"][word["start"] : word["end"]] for word in row["words"]] == TEXT.split()
    assert 0.8 < row["ocr_confidence"] <= 1


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotated_scan_is_recognized_and_boxes_enclose_its_glyphs(pages, degrees):
    [row] = pages[f"turned {degrees}"]
    assert (row["text"], row["ocr_rotation"]) == (TEXT, degrees)
    is_dark = np.asarray(render_content().rotate(degrees, expand=True)) < 128
    boxed = np.zeros_like(is_dark)
    for word in row["words"]:
        x0, top, x1, bottom = (round(word[side] * 150 / 72) for side in SIDES)
        boxed[top - 1 : bottom + 1, x0 - 1 : x1 + 1] = True
    assert boxed[is_dark].mean() > 0.98 and boxed.mean() < 0.2


@pytest.mark.parametrize(("name", "native", "unit"), [("scan", "native", 1), ("framed", "framed native", 2)])
def test_ocr_boxes_match_native_boxes(pages, name, native, unit):
    recognized, expected = (
        [[word[side] for side in SIDES] for word in pages[file][0]["words"]] for file in (name, native)
    )
    assert np.abs(np.subtract(recognized, expected)).max() < 8 * unit


def test_resolution_depends_on_text_size(pages):
    assert pages["small"][0]["ocr_dpi"] > 2 * pages["scan"][0]["ocr_dpi"] > 20 * pages["huge"][0]["ocr_dpi"]


def test_quotation_mark_is_retained_and_hyphenated_word_is_joined(pages):
    [row] = pages["quoted"]
    assert row["text"] == 'He said "split the slate and\ntook it down to the harbour before noon'
    first, second = row["words"][-4:-2]
    assert first["end"] == second["start"] and first["bottom"] <= second["top"]


def test_a_scanned_body_goes_between_a_digital_header_and_footer(pages):
    assert summarize_page(pages["header"][0]) == ("ok", "mixed", "scanned_area", f"{HEADER}\n{TEXT}\n{FOOTER}")


def test_page_number_does_not_prevent_ocr(pages):
    [row] = pages["numbered"]
    assert (row["ocr_reason"], row["text_source"]) == ("few_glyphs", "mixed")
    assert row["text"].startswith("17\n") and "wagon" in row["text"]


def test_unmapped_and_garbled_text_is_replaced(pages):
    assert summarize_page(pages["unmapped"][0]) == ("ok", "ocr", "unmapped", TEXT)
    assert summarize_page(pages["garbled"][0]) == ("ok", "ocr", "garbled", f"{TEXT}\n{TEXT}")


def test_valid_text_with_few_vowels_is_retained(pages):
    assert summarize_page(pages["listing"][0])[:3] == ("ok", "native", "garbled")


@pytest.mark.parametrize(("name", "expected"), [("invisible", "Sl8te w4s spl1t by h4nd"), ("beneath", TEXT)])
def test_existing_ocr_layer_is_recorded_and_retained(pages, name, expected):
    assert (*summarize_page(pages[name][0]), pages[name][0]["has_old_ocr"]) == ("ok", "native", None, expected, True)


def test_born_digital_page_with_a_photograph_skips_ocr(pages):
    [row] = pages["captioned"]
    assert (*summarize_page(row), row["has_old_ocr"], row["ocr_dpi"]) == ("ok", "native", None, CAPTION, False, None)


def test_photograph_is_not_a_blank_page(pages):
    assert summarize_page(pages["photograph"][0]) == ("ok", "none", "no_text", "")
    assert summarize_page(pages["empty sheet"][0]) == ("blank", "none", "no_text", "")


def test_image_files_use_their_declared_size_and_orientation(directories, pages):
    assert [row["text"] for row in pages["fax.tif"]] == [f"Sheet {name} of the fax" for name in "ABC"]
    for row in (*pages["fax.tif"], *pages["phone.jpg"]):
        assert (row["width_pt"], row["height_pt"], row["ocr_rotation"]) == pytest.approx((400, 300, 0), abs=1)
    assert read_rows_by_file(directories[1], "documents")["fax.tif"][0]["media_type"] == "image/tiff"
