import pickle

import pytest

from pipelines.runners import new_pipeline
from schemas.codes import UsageError
from schemas.options import IngestOptions
from tests.support.files import make_pdf, write_files
from tests.support.running import FaultInjection
from tests.support.tables import dump_output, read_rows_by_file, read_statuses, read_tables, read_texts
from transforms.graph import Ingest
from transforms.job import prepared

PASSWORD = " open sésame 1 "


def test_a_locked_file_is_read_once_its_password_is_given(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    write_files(
        input_directory,
        {"free.pdf": make_pdf("free", password=""), "locked.pdf": make_pdf("locked", password=PASSWORD)},
    )
    passwords = tmp_path / "passwords"
    run_local_ingest(input_directory, output_directory)
    assert read_statuses(output_directory, input_directory) == {"free.pdf": "ok", "locked.pdf": "encrypted"}
    assert run_local_ingest(input_directory, output_directory).read == 0
    run_local_ingest(input_directory, output_directory, forget=["overrides"])
    assert "sesame" not in dump_output(output_directory)

    passwords.write_text(PASSWORD.strip())
    run_local_ingest(input_directory, output_directory, password_file=passwords)
    assert read_statuses(output_directory, input_directory)["locked.pdf"] == "encrypted"

    passwords.write_bytes(f"wrong\r\n\r\n{PASSWORD}\r\n".encode("utf-8-sig"))
    assert run_local_ingest(input_directory, output_directory).read == 1
    assert read_texts(output_directory) == ["free page 1", "locked page 1"]

    passwords.unlink()
    assert run_local_ingest(input_directory, output_directory, engine="pdfminer").kept == [
        str(input_directory / "locked.pdf")
    ]
    assert read_texts(output_directory) == ["free page 1", "locked page 1"]


def test_passwords_reach_no_log_table_state_file_or_job_graph(input_directory, output_directory, tmp_path):
    write_files(input_directory, {"a.pdf": make_pdf(pages=2, password=PASSWORD), "b.pdf": make_pdf(password="another")})
    passwords = write_files(tmp_path, {"passwords": PASSWORD.encode()}) / "passwords"
    interrupted = FaultInjection(tmp_path, {"at": "file.rename", "path": "*/_commit.json", "do": "kill_driver"})
    artifacts = []
    for injection in (interrupted, FaultInjection(tmp_path)):
        result = injection.run_ingest(input_directory, output_directory, "--password-file", passwords)
        artifacts += [result.stdout + result.stderr, str(injection.get_events("program"))]
        artifacts += [file.read_bytes() for file in output_directory.rglob("*") if file.is_file()]
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "ok", "b.pdf": "encrypted"}
    with prepared(IngestOptions(inputs=[input_directory], output=output_directory, password_file=passwords)) as job:
        pipeline = new_pipeline("DirectRunner", [])
        pipeline | Ingest(job)
        # The graph contains the job in compressed form, so the pickled job is checked separately.
        artifacts += [pipeline.to_runner_api().SerializeToString(), pickle.dumps(job), read_tables(output_directory)]
    assert "same 1 " not in repr(artifacts)


@pytest.mark.parametrize(("content", "expected_message"), [(None, "existing"), ("pässword".encode("utf-16"), "UTF-8")])
def test_an_invalid_password_file_is_rejected(
    run_local_ingest, input_directory, output_directory, tmp_path, content, expected_message
):
    if content:
        write_files(tmp_path, {"passwords": content})
    with pytest.raises(UsageError, match=expected_message):
        run_local_ingest(
            write_files(input_directory, {"a.pdf": make_pdf()}), output_directory, password_file=tmp_path / "passwords"
        )


def test_an_ingested_password_file_is_removed_once_an_option_names_it(
    run_local_ingest, input_directory, output_directory
):
    run_local_ingest(
        write_files(input_directory, {"hr/a.pdf": make_pdf("a", password="sesame"), "keys.txt": b"sesame"}),
        output_directory,
    )
    assert read_texts(output_directory) == ["sesame"]
    run_local_ingest(
        input_directory, output_directory, overrides=[{"pattern": "hr/", "password_file": input_directory / "keys.txt"}]
    )
    assert read_statuses(output_directory, input_directory) == {"hr/a.pdf": "ok", "keys.txt": "skipped"}
    assert read_rows_by_file(output_directory, "documents")["keys.txt"][0]["sha256"] is None
    assert "sesame" not in dump_output(output_directory)
    assert run_local_ingest(input_directory, output_directory).read == 0
    run_local_ingest(input_directory, output_directory, forget=["overrides"])
    assert "sesame" not in dump_output(output_directory)
