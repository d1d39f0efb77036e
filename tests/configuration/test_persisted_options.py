"""An output persists its options and overrides, and a change reprocesses only the affected documents."""

import pytest

from pipelines import ingest
from schemas.codes import UsageError
from tests.configuration import tika_files
from tests.configuration.tika_cases import build_tika_xml
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import read_rows
from transforms.configuration.layers import load_options
from transforms.configuration.persisted_options import merge_persisted_options


def read_engines(out):
    return {row["filename"]: row["engine"] for row in read_rows(out, "pages")}


def test_an_override_persists_and_reprocesses_only_its_files(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    config = tmp_path / "job.toml"
    run_local_ingest(
        write_files(
            input_directory,
            {"a.pdf": make_pdf(), "old/b.pdf": make_pdf(), "old/c.zip": make_zip({"c.pdf": make_pdf()})},
        ),
        output_directory,
    )
    config.write_text(
        '[[override]]\npattern = "old/"\nengine = "pdfminer"\n[[override]]\npattern = ["c.pdf"]\nengine = "auto"'
    )
    assert run_local_ingest(input_directory, output_directory, config=config).read == 1
    assert run_local_ingest(write_files(input_directory, {"old/d.pdf": make_pdf()}), output_directory).read == 1
    assert read_engines(output_directory) == {
        "a.pdf": "interpreter",
        "b.pdf": "pdfminer",
        "c.pdf": "interpreter",
        "d.pdf": "pdfminer",
    }
    config.write_text("")
    assert run_local_ingest(input_directory, output_directory, config=config).read == 2
    assert set(read_engines(output_directory).values()) == {"interpreter"}


def test_an_override_can_set_the_password_file(run_local_ingest, input_directory, output_directory, tmp_path):
    write_files(input_directory, {"hr/a.pdf": make_pdf(password="sesame"), "b.pdf": make_pdf(password="sesame")})
    run_local_ingest(input_directory, output_directory)
    write_files(tmp_path, {"hr.txt": b"sesame", "job.toml": b'[[override]]\npattern = "hr"\npassword_file = "hr.txt"'})
    assert run_local_ingest(input_directory, output_directory, config=tmp_path / "job.toml").read == 1
    assert {row["filename"]: row["status"] for row in read_rows(output_directory, "documents")} == {
        "a.pdf": "ok",
        "b.pdf": "failed",
    }


def test_the_command_reads_configuration_files_and_logs_each_notice_once(
    run_local_ingest, input_directory, output_directory, tmp_path, caplog
):
    write_files(input_directory, {"a.pdf": tika_files.build_two_columns(), "b.pdf": make_pdf()})
    toml = b'input = "inbox"\noutput = "out"\nworkers = 2\nocr = "never"\ntika-config = "tika.xml"'
    write_files(tmp_path, {"job.toml": toml, "tika.xml": build_tika_xml(sortByPosition=True, setKCMS=True).encode()})
    assert ingest.main(["--config", str(tmp_path / "job.toml")]) == 0
    assert caplog.text.count("setKCMS") == 1
    assert any(row["text"].startswith("left one right one") for row in read_rows(output_directory, "pages"))
    assert run_local_ingest(input_directory, output_directory).read == 0
    assert run_local_ingest(input_directory, output_directory, forget=["sort-by-position"]).read == 2
    assert any(row["text"].startswith("left one\nleft two") for row in read_rows(output_directory, "pages"))


def test_a_new_configuration_file_resets_its_options_except_hidden_fields(tmp_path):
    def merge_options(previous, toml=None, **flags):
        if toml is not None:
            flags["config"] = write_files(tmp_path, {"job.toml": toml.encode()}) / "job.toml"
        return merge_persisted_options(previous, load_options(output="out", **flags))

    (tmp_path / "tika.xml").write_text(build_tika_xml(detectAngles=True))
    toml = 'images = "png"\npage_timeout = 5\nhide_field = "local.note"\ntika_config = "tika.xml"'
    first = merge_options({}, toml, engine="pdfminer")
    assert merge_options(first) == first
    last = merge_options(merge_options(first, page_timeout=9), "")
    del last["origins"]
    assert last == {"engine": "pdfminer", "page_timeout": 9, "hide_fields": ("local.note",), "overrides": ()}
    with pytest.raises(UsageError, match="never remembered"):
        merge_options(first, forget=["workers"])
