import os

import pytest

from schemas.codes import UsageError
from tests.ocr.scans import encode_image, render_content
from tests.support.files import make_pdf, write_files
from tests.support.languages import skip_without_english
from tests.support.running import FaultInjection
from tests.support.tables import read_statuses, read_tables, read_texts


def test_ocr_text_survives_missing_language_data_but_not_ocr_never(
    run_local_ingest, input_directory, output_directory, tmp_path, monkeypatch
):
    skip_without_english()
    run_local_ingest(
        write_files(input_directory, {"scan.pdf": encode_image(render_content(), "PDF", resolution=150)}),
        output_directory,
        ocr="auto",
    )
    recognised = read_texts(output_directory)
    assert "Slate" in recognised[0]
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    os.utime(input_directory / "scan.pdf", (1, 1))
    record = run_local_ingest(input_directory, output_directory, ocr="auto", markdown=True)
    assert (read_texts(output_directory), record.kept_reasons) == (recognised, ["Tesseract's language data is missing"])
    (input_directory / "scan.pdf").rename(input_directory / "moved.pdf")
    run_local_ingest(input_directory, output_directory, ocr="auto")
    assert (read_texts(output_directory), read_statuses(output_directory, input_directory)) == (
        recognised,
        {"moved.pdf": "ok"},
    )
    with pytest.raises(UsageError, match="no data"):
        run_local_ingest(input_directory, output_directory, ocr="auto", ocr_languages="eng+fra")
    run_local_ingest(input_directory, output_directory, ocr="never")
    assert read_texts(output_directory) == [""]


def test_rows_are_retained_without_the_password_until_the_content_changes(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    passwords = write_files(tmp_path, {"passwords": b"secret"}) / "passwords"
    run_local_ingest(
        write_files(input_directory, {"a.pdf": make_pdf("a", password="secret")}),
        output_directory,
        password_file=passwords,
    )
    expected = read_tables(output_directory)
    passwords.unlink()
    os.utime(input_directory / "a.pdf", (1, 1))
    assert (run_local_ingest(input_directory, output_directory).kept_reasons, read_tables(output_directory)) == (
        ["encrypted"],
        expected,
    )
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("b", password="secret")}), output_directory)
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "encrypted"}


def test_a_crash_on_a_page_that_was_read_before_retains_the_rows(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("a", 2)}), output_directory)
    expected = read_tables(output_directory)
    result = FaultInjection(tmp_path, {"at": "page", "pages": [2], "do": "crash"}).run_ingest(
        input_directory, output_directory, "--force"
    )
    assert "a.pdf: worker_crashed on page 2" in result.stdout
    assert read_tables(output_directory) == expected
