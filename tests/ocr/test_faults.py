"""OCR through the command line: worker failures, resumption and missing language data."""

import os

from tests.ocr.scans import TEXT, build_scanned_page, render_content
from tests.pdf.builders import build_pdf, draw_text
from tests.support.files import write_files
from tests.support.running import FaultInjection, wait_until
from tests.support.tables import assert_consistent, read_rows
from transforms.store import staging
from transforms.store.output import Output

NAMES = ("one", "two", "three", "four", "five", "six")


def build_book():
    return build_pdf(
        *(build_scanned_page(render_content(draw_text(f"This is leaf {name}", size=20))) for name in NAMES)
    )


def test_worker_crash_affects_only_the_ocr_of_its_page(input_directory, output_directory):
    header = "Quarry ledger for the month"
    write_files(
        input_directory,
        {"a.pdf": build_pdf(*[build_scanned_page(over=draw_text(header, y=280))] * 2, build_scanned_page())},
    )
    injection = FaultInjection(input_directory.parent, {"at": "ocr", "do": "crash", "pages": [2]})
    assert injection.run_ingest(input_directory, output_directory, "--ocr=auto", "--workers=1").returncode == 0
    pages = [(row["status"], row["text"]) for row in read_rows(output_directory, "pages")]
    assert pages == [("ok", f"{header}\n{TEXT}"), ("needs_ocr", header), ("ok", TEXT)]
    assert [(row["page_number"], row["stage"], row["code"]) for row in read_rows(output_directory, "errors")] == [
        (2, "ocr", "worker_crashed")
    ]
    assert_consistent(output_directory)


def test_circuit_breaker_opens_if_ocr_crashes_on_every_page(input_directory, output_directory):
    write_files(input_directory, {"a.pdf": build_pdf(*[build_scanned_page()] * 15)})
    injection = FaultInjection(input_directory.parent, {"at": "ocr", "do": "crash"})
    assert injection.run_ingest(input_directory, output_directory, "--ocr=auto", "--workers=1").returncode == 0
    codes = [row["code"] for row in read_rows(output_directory, "errors")]
    assert (len(codes), set(codes)) == (15, {"worker_crashed", "given_up"})
    assert codes.count("worker_crashed") < 8


def test_scan_that_failed_to_render_is_reported_and_retried_by_the_next_run(
    run_ingest, input_directory, output_directory
):
    header = "Quarry ledger for the month"
    write_files(
        input_directory, {"a.pdf": build_pdf(build_scanned_page(over=draw_text(header, y=280)), build_scanned_page())}
    )
    injection = FaultInjection(input_directory.parent, {"at": "page", "do": "crash", "engine": "pdfium"})
    injection.run_ingest(input_directory, output_directory, "--ocr=auto", "--workers=1")
    missed = [
        (row["page_number"], row["code"]) for row in read_rows(output_directory, "errors") if row["stage"] == "ocr"
    ]
    assert missed == [(1, "worker_crashed"), (2, "worker_crashed")]
    run_ingest(input_directory, output_directory, ocr="auto")
    assert ([row["text"] for row in read_rows(output_directory, "pages")], read_rows(output_directory, "errors")) == (
        [f"{header}\n{TEXT}", TEXT],
        [],
    )


def test_pages_are_recognized_in_parallel_and_an_interrupted_run_resumes(input_directory, output_directory):
    write_files(input_directory, {"book.pdf": build_book()})
    first = FaultInjection(input_directory.parent, {"at": "ocr", "do": "pause", "pages": [1]})
    with first.start_ingest(input_directory, output_directory, "--ocr=auto"):
        first.wait_for_pause()
        wait_until(lambda: len(staging.list_task_keys(Output(str(output_directory)))) == len(NAMES))
    first.wait_for_all_exits()
    assert len({entry["pid"] for entry in first.get_events("ocr")}) == 2
    second = FaultInjection(input_directory.parent)
    assert "1 file and 6 pages" in second.run_ingest(input_directory, output_directory, "--ocr=auto").stdout
    assert ([entry["page"] for entry in second.get_events("ocr")], second.get_events("page")) == ([1], [])
    assert [row["text"] for row in read_rows(output_directory, "pages")] == [f"This is leaf {name}" for name in NAMES]


def test_scans_are_retried_once_language_data_is_installed(run_ingest, input_directory, output_directory, tmp_path):
    write_files(input_directory, {"a.pdf": build_pdf(build_scanned_page())})
    injection = FaultInjection(input_directory.parent)
    injection.environment["TESSDATA_PREFIX"] = os.fspath(tmp_path)
    assert (
        "Put eng.traineddata in"
        in injection.run_ingest(input_directory, output_directory, "--ocr=auto", "--workers=1").stdout
    )
    assert (
        read_rows(output_directory, "pages")[0]["status"],
        read_rows(output_directory, "documents")[0]["status"],
    ) == ("needs_ocr", "partial")
    run_ingest(input_directory, output_directory, ocr="auto")
    assert (read_rows(output_directory, "pages")[0]["text"], read_rows(output_directory, "errors")) == (TEXT, [])


def test_ocr_never_does_not_import_tesseract(input_directory, output_directory):
    injection = FaultInjection(input_directory.parent)
    injection.run_ingest(
        write_files(input_directory, {"a.pdf": build_pdf(build_scanned_page())}),
        output_directory,
        "--ocr=never",
        "--workers=1",
    )
    assert (read_rows(output_directory, "pages")[0]["status"], injection.get_events("ocr import")) == ("needs_ocr", [])
