"""The local runner extracts a few small files without Beam, with the same result."""

import pytest

from tests.support.exports import build_aip_zip
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import run_python
from tests.support.tables import read_tables
from transforms.execution.local_runner import MAX_FILE_COUNT, MAX_TOTAL_BYTES

_PROBE = "import sys; from pipelines.ingest import main; print(main(sys.argv[1:]), 'apache_beam' in sys.modules)"


def test_runs_and_reruns_give_the_same_rows_as_beam(
    run_ingest, run_local_ingest, input_directory, output_directory, tmp_path
):
    files = {"long.pdf": make_pdf("long", 300, images={1: [1], 290: [2, 1]}), "bad.pdf": b"%PDF-"}
    files |= {"x.zip": make_zip({"a": make_pdf()})} | build_aip_zip(
        "1/2", files=[("ORIGINAL", "b.pdf", make_pdf("b"), None)]
    )
    for change, read_count in ((files, 4), ({}, 0), ({"long.pdf": make_pdf("shorter", 200)}, 1)):
        record = run_local_ingest(write_files(input_directory, change), output_directory)
        assert record.read == run_ingest(input_directory, tmp_path / "beam").read == read_count
        assert read_tables(output_directory) == read_tables(tmp_path / "beam")


@pytest.mark.parametrize(
    ("count", "size", "flags", "uses_beam"),
    [
        (MAX_FILE_COUNT, 1, [], False),
        (MAX_FILE_COUNT + 1, 1, [], True),
        (1, MAX_TOTAL_BYTES + 1, [], True),
        (1, 1, ["--runner=DirectRunner"], True),
    ],
)
def test_beam_is_imported_above_the_limits_or_for_an_explicit_runner(
    input_directory, output_directory, count, size, flags, uses_beam
):
    write_files(input_directory, {f"{number}.bin": bytes(size) for number in range(count)})
    result = run_python("-c", _PROBE, "--input", input_directory, "--output", output_directory, "--ocr=never", *flags)
    assert result.stdout.splitlines()[-1] == f"0 {uses_beam}"
