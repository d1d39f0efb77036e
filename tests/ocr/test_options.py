"""The OCR options, and which documents are reprocessed when they change."""

import shutil

import pytest

from schemas.codes import UsageError
from tests.ocr.scans import TEXT, TEXT_CONTENT, build_scanned_page, render_content
from tests.pdf.builders import build_page_pdf, build_pdf, draw_text
from tests.pdf.fonts import typeset_page
from tests.support.files import write_files
from tests.support.tables import read_rows, read_rows_by_file, read_statuses
from transforms.ocr.languages import find_language_data
from transforms.ocr.recognition import RasterSource

NATIVE = "Typed on top of the page"


def build_mixed_pdf():
    return build_pdf(build_scanned_page(over=draw_text(NATIVE, y=270, size=16)))


@pytest.mark.parametrize(
    ("options", "source", "expected"),
    [
        ({"ocr": "only", "ocr_colour": "rgb"}, "ocr", f"{NATIVE}\n{TEXT}"),
        ({"ocr": "only", "ocr_drawn": "no_text", "ocr_colour": "binary", "ocr_dpi": 200}, "ocr", TEXT),
        ({"ocr": "both", "ocr_drawn": "text_only"}, "native", NATIVE),
        ({"ocr": "auto", "images": "none", "engine": "pdfminer"}, "mixed", f"{NATIVE}\n{TEXT}"),
    ],
)
def test_ocr_options_select_the_recognized_content(
    run_ingest, input_directory, output_directory, options, source, expected
):
    run_ingest(write_files(input_directory, {"a.pdf": build_mixed_pdf()}), output_directory, **options)
    [row] = read_rows(output_directory, "pages")
    assert (row["text_source"], row["text"]) == (source, expected)
    assert row["ocr_dpi"] == options.get("ocr_dpi", row["ocr_dpi"] or "any")


def test_ocr_both_does_not_duplicate_text_and_images_are_recognized(run_ingest, input_directory, output_directory):
    files = {"mixed": build_mixed_pdf(), "layered": build_pdf(build_scanned_page(over=f"3 Tr {TEXT_CONTENT}"))}
    run_ingest(write_files(input_directory, files), output_directory, ocr="both", ocr_images=True)
    texts = {name: row["text"] for name, [row] in read_rows_by_file(output_directory, "pages").items()}
    assert texts == {"mixed": f"{NATIVE}\n{TEXT}", "layered": TEXT}
    assert [row["ocr_text"] for row in read_rows(output_directory, "images")] == [TEXT, TEXT]


def test_redo_and_languages_reprocess_only_affected_documents(
    run_ingest, input_directory, output_directory, monkeypatch, tmp_path
):
    for name in ("eng", "other"):
        shutil.copy(f"{find_language_data('eng').directory}/eng.traineddata", tmp_path / f"{name}.traineddata")
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    write_files(
        input_directory,
        {
            "old": build_pdf(build_scanned_page(over=f"3 Tr {draw_text('Sl8te w4s spl1t by h4nd')}")),
            "new": build_page_pdf(TEXT_CONTENT),
        },
    )
    assert run_ingest(input_directory, output_directory, ocr="auto").ocr_pages == 0
    for change in ({"ocr_redo": True}, {"ocr_languages": "other, eng"}):
        result = run_ingest(input_directory, output_directory, ocr="auto", **change)
        [row] = read_rows_by_file(output_directory, "pages")["old"]
        assert (result.read, row["text"], row["ocr_reason"], row["has_old_ocr"]) == (1, TEXT, "redo", True)


def test_a_missing_language_is_refused_before_work(run_ingest, input_directory, output_directory):
    with pytest.raises(UsageError, match="no data for klingon"):
        run_ingest(
            write_files(input_directory, {"a.pdf": build_mixed_pdf()}),
            output_directory,
            ocr="auto",
            ocr_languages="eng+klingon",
        )
    assert not output_directory.exists()


@pytest.mark.parametrize(("width", "height"), [(102 * 72, 32 * 72), (14400, 20)])
def test_large_page_is_rendered_within_the_pixel_limit(width, height):
    scale = RasterSource(width, height, render_content).clamp_scale(600 / 72)
    assert width * scale <= 32_767 and 1e6 < width * height * scale**2 <= 40.1e6


def test_unusable_text_that_ocr_does_not_replace_is_not_ok(run_ingest, input_directory, output_directory):
    run_ingest(
        write_files(input_directory, {"a.pdf": typeset_page([None] * 12)}),
        output_directory,
        ocr="auto",
        ocr_drawn="no_text",
    )
    assert [(row["status"], row["ocr_reason"]) for row in read_rows(output_directory, "pages")] == [
        ("needs_ocr", "unmapped")
    ]
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "needs_ocr"}
