import json
import os
import shutil
import threading

import pytest

from pipelines.report import report
from schemas.codes import UsageError
from schemas.sources import compute_hash
from schemas.tables import FORMAT_VERSION, MIN_FORMAT_VERSION, TABLES
from tests.support.files import make_pdf, write_files
from tests.support.running import FaultInjection, wait_for_exit
from tests.support.tables import read_tables, read_texts


@pytest.fixture
def input_directory(input_directory):
    return write_files(input_directory, {"a.pdf": make_pdf()})


def test_a_second_run_is_refused_and_a_report_waits_for_the_commit(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    injection = FaultInjection(tmp_path, {"at": "file.rename", "path": "*/out/documents/2*", "do": "pause"})
    with injection.start_ingest(input_directory, output_directory) as first:
        injection.wait_for_pause()
        with pytest.raises(UsageError, match="Another run"):
            run_local_ingest(input_directory, output_directory, images="none")
        threading.Timer(0.3, injection.resume_processes).start()
        assert report(output_directory).documents == {"ok": 1}
        assert wait_for_exit(first).returncode == 0
    assert read_texts(output_directory) == ["doc page 1"]
    assert run_local_ingest(input_directory, output_directory).read == 0


@pytest.mark.parametrize("name", ["thesis.docx", "pages/part-0.parquet"])
def test_a_directory_with_foreign_files_is_rejected_and_unchanged(
    run_local_ingest, input_directory, output_directory, name
):
    with pytest.raises(UsageError, match="did not write"):
        run_local_ingest(input_directory, write_files(output_directory, {name: b"foreign"}))
    assert len(os.listdir(output_directory)) == 1


def test_an_output_that_is_a_file_is_refused(run_local_ingest, input_directory, output_directory):
    output_directory.write_bytes(b"foreign")
    with pytest.raises(UsageError, match="cannot be used as an output directory"):
        run_local_ingest(input_directory, output_directory)


def test_an_unsupported_marker_or_a_missing_manifest_is_rejected(run_local_ingest, input_directory, output_directory):
    run_local_ingest(input_directory, output_directory)
    write_files(input_directory, {"b.pdf": make_pdf()})
    expected_tables, marker_path = read_tables(output_directory), output_directory / "_pagequarry.json"
    valid_marker = marker_path.read_text()
    for marker, expected_message in [
        (json.dumps({"format": FORMAT_VERSION + 1}), "newer"),
        (json.dumps({"format": MIN_FORMAT_VERSION - 1}), "new directory"),
        ("{", "damaged"),
        (json.dumps({"format": FORMAT_VERSION, "options": {"engine": "unknown"}}), "--engine"),
    ]:
        marker_path.write_text(marker)
        with pytest.raises(UsageError, match=expected_message):
            run_local_ingest(input_directory, output_directory)
        assert (read_tables(output_directory), marker_path.read_text()) == (expected_tables, marker)
    marker_path.write_text(valid_marker)
    shutil.rmtree(output_directory / "_ledger")
    with pytest.raises(UsageError, match="no record"):
        run_local_ingest(input_directory, output_directory)
    assert read_texts(output_directory) == ["doc page 1"]


def test_the_format_version_increases_when_a_table_changes():
    """Otherwise a rerun would put files of two schemas into one table."""
    schemas = [(name, [(field.name, str(field.type)) for field in TABLES[name].schema]) for name in sorted(TABLES)]
    assert (FORMAT_VERSION, compute_hash(str(schemas))) == (3, "addadb249c2743d61cd9cd0319789db7")
