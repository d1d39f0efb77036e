import sys
from types import SimpleNamespace

import pytest

from pipelines import ingest, migrate
from schemas.addresses import redact_password
from schemas.options import IngestOptions
from tests.support.exports import build_saf
from tests.support.files import make_pdf, write_files
from tests.support.tables import dump_output, read_rows

_ADDRESS = "postgresql://reader:hunter2@127.0.0.1/dspace"


@pytest.mark.parametrize(
    "address",
    [
        _ADDRESS,
        "postgres://reader:a@b/c?hunter2#@127.0.0.1:5/d",
        "postgresql://127.0.0.1/d?password=hunter2@x&sslmode=require",
    ],
)
def test_password_is_redacted_in_any_url_syntax(address):
    assert "hunter2" not in redact_password(address) + repr(IngestOptions(inputs=[address], output="out"))
    assert "127.0.0.1" in redact_password(address)


@pytest.mark.parametrize("command", [ingest, migrate])
@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--assetstore", "absent"], "assetstore absent is not a readable directory"),
        (["--assetstore", ".", "--assetstore", "0=."], "--assetstore: give each store once"),
        (["--hide-field", "provenance"], "--hide-field: 'provenance' is not schema.element"),
        (["--embargo-field", "local.lift[en]"], "--embargo-field:"),
        (["--input", _ADDRESS], '".[postgres]"'),
        (["--strict", _ADDRESS], "postgresql://reader@127.0.0.1"),
    ],
)
def test_usage_error_is_raised_before_any_output_is_written(
    input_directory, output_directory, capsys, monkeypatch, command, flags, expected
):
    monkeypatch.setitem(sys.modules, "pg8000", None)
    assert (
        command.main(
            ["--input", str(write_files(input_directory, build_saf("a"))), "--output", str(output_directory), *flags]
        )
        == 2
    )
    stderr = capsys.readouterr().err
    assert expected in stderr and "hunter2" not in stderr
    assert not output_directory.exists()


def test_an_export_is_refused_on_windows_even_if_only_its_file_is_named(
    input_directory, output_directory, capsys, monkeypatch
):
    monkeypatch.setattr("transforms.dspace.discovery.os", SimpleNamespace(name="nt"))
    write_files(input_directory, build_saf("item", {"a.pdf": make_pdf()}))
    assert ingest.main(["--input", str(input_directory / "item/a.pdf"), "--output", str(output_directory)]) == 2
    assert "under WSL" in capsys.readouterr().err
    assert read_rows(output_directory, "pages") == []


def test_a_password_is_not_sent_to_a_cluster(output_directory, capsys):
    assert ingest.main(["--input", _ADDRESS, "--output", str(output_directory), "--runner", "DaskRunner"]) == 2
    assert "PGPASSWORD" in capsys.readouterr().err


def test_database_url_in_an_input_list_is_redacted_and_not_read(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"a.txt": b"text", "list": f"a.txt\n{_ADDRESS}".encode()})
    run_ingest([], output_directory, input_list=input_directory / "list")
    assert "reader@127.0.0.1" in dump_output(output_directory) and "hunter2" not in dump_output(output_directory)
