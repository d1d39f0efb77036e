"""All engines produce the same tables for a simple file."""

import pytest

from tests.pdf.builders import build_form, build_pdf, draw_lines, draw_text, page
from tests.pdf.cases import get_box
from tests.pdf.images import GREY, PLACEMENT, build_image, build_jpeg


def omit_columns(row: dict, *columns: str) -> dict:
    return {column: value for column, value in row.items() if column not in ("doc_id", "source", *columns)}


def test_the_engines_agree_on_a_plain_file(ingest_pdfs):
    uses = {"XObject": {"A": build_jpeg(), "B": build_image(GREY)}}
    pdf = build_pdf(
        page(draw_lines("A plain page, with an exam-", "ple of a broken word.") + f"{PLACEMENT} /A Do", uses),
        page(draw_lines("Turned and", "cropped"), Rotate=90, CropBox=[20, 20, 380, 280]),
        page(),
        page(f"{PLACEMENT} /B Do", uses),
        info={"Title": "Plain"},
    )
    (first,), (second,) = (ingest_pdfs([pdf], engine=engine) for engine in ("pdfium", "pdfminer"))

    assert [row["status"] for row in first.pages] == ["ok", "ok", "blank", "needs_ocr"]
    assert omit_columns(first.document) == omit_columns(second.document)
    assert list(map(omit_columns, first.images + first.errors)) == list(
        map(omit_columns, second.images + second.errors)
    )
    for one, other in zip(first.pages, second.pages, strict=True):
        assert omit_columns(one, "engine", "words") == omit_columns(other, "engine", "words")
        for word, other_word in zip(one["words"], other["words"], strict=True):
            assert (word["start"], word["end"]) == (other_word["start"], other_word["end"])
            # The engines take a font's height from different metrics.
            assert get_box(word) == pytest.approx(get_box(other_word), abs=2.5)


def test_pypdf_finds_the_words_of_pages_and_forms_near_their_boxes(ingest_pdfs):
    uses = {"XObject": {"Form": build_form(draw_text("In a form", y=100), Matrix=[1, 0, 0, 1, 40, 0])}}
    pdf = build_pdf(
        page(draw_lines("A plain page") + " q 1 0 0 1 0 -30 cm /Form Do Q " + draw_text("After it", y=20), uses),
        page(draw_lines("Turned and", "cropped"), Rotate=90, CropBox=[20, 20, 380, 280]),
        page(),
    )
    (expected,), (actual,) = (ingest_pdfs([pdf], engine=engine) for engine in ("pdfium", "pypdf"))
    assert {row["engine"] for row in actual.pages} == {"pypdf"}
    for expected_page, actual_page in zip(expected.pages, actual.pages, strict=True):
        assert omit_columns(expected_page, "engine", "words") == omit_columns(actual_page, "engine", "words")
        for expected_word, actual_word in zip(expected_page["words"], actual_page["words"], strict=True):
            # Without /Widths each glyph is taken to be half an em, which adds up along a line.
            assert get_box(actual_word) == pytest.approx(get_box(expected_word), abs=15)
