import os

import pytest

from tests.support.files import make_pdf, make_tar, make_zip, write_files
from tests.support.tables import (
    PUBLIC_TABLES,
    assert_consistent,
    get_table_mtimes,
    read_rows,
    read_statuses,
    read_tables,
    read_texts,
)
from transforms import versioning


def test_a_rerun_extracts_only_changed_and_new_files(ingest_files, output_directory, tmp_path):
    ingest_files(
        {"same.pdf": make_pdf("same"), "changed.pdf": make_pdf("old", 3, images={1: [1]}), "repaired.pdf": b""}
    )
    record = ingest_files(
        {"changed.pdf": make_pdf("new", 2), "repaired.pdf": make_pdf("repaired"), "new.pdf": make_pdf()}
    )
    assert (record.read, record.unchanged) == (3, 1)
    ingest_files(output=tmp_path / "clean")
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")


def test_unchanged_files_are_not_opened_and_no_table_is_rewritten(ingest_files, input_directory, output_directory):
    files = {
        "a.pdf": make_pdf(),
        "b.csv": b"text",
        "c.zip": make_zip({"a": make_pdf(), "b": make_pdf()}),
        "d.pdf": b"%PDF-",
    }
    ingest_files(files)
    before = get_table_mtimes(output_directory)
    for file in input_directory.iterdir():  # Change the content but not the fingerprint.
        status = file.stat()
        file.write_bytes(b"PK\x03\x04".ljust(status.st_size))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert ingest_files().unchanged == 5
    assert get_table_mtimes(output_directory) == before


def test_only_the_changed_members_of_a_zip_are_read_again(ingest_files, input_directory, output_directory):
    ingest_files({"x.zip": make_zip({"a": make_pdf("a"), "b": make_pdf("b")}), "x.tar": make_tar({"c": make_pdf("c")})})
    write_files(
        input_directory,
        {
            "x.zip": make_zip({"a": make_pdf("a"), "b": make_pdf("B"), "d": make_pdf("d")}),
            "x.tar": make_tar({"c": make_pdf("C")}),
        },
    )
    assert [ingest_files().read for _ in range(2)] == [3, 0]
    assert read_texts(output_directory) == ["B page 1", "C page 1", "a page 1", "d page 1"]


def test_an_option_is_persisted_and_reprocesses_only_affected_documents(ingest_files, output_directory, monkeypatch):
    ingest_files({"words.pdf": make_pdf(), "image.pdf": make_pdf(images={1: [1]}), "notes.csv": b"notes"})
    assert ingest_files(page_timeout=99, memory_limit="1GiB").read == 0
    assert ingest_files(images="none").read == 1
    assert (ingest_files().read, read_rows(output_directory, "images")) == (0, [])
    assert ingest_files(engine="pdfminer").read == 2
    ingest_files({"later.pdf": make_pdf(images={1: [1]})})
    assert ({row["engine"] for row in read_rows(output_directory, "pages")}, read_rows(output_directory, "images")) == (
        {"pdfminer"},
        [],
    )
    ingest_files(images="original")
    assert len(read_rows(output_directory, "images")) == 2
    monkeypatch.setattr(versioning, "EXTRACTOR_VERSION", versioning.EXTRACTOR_VERSION + 1)
    assert ingest_files().read == 4
    assert_consistent(output_directory)


def test_an_unreachable_file_retains_its_rows(ingest_files, input_directory, output_directory):
    ingest_files({"a.pdf": make_pdf("a"), "b.pdf": make_pdf("b")})
    before = read_tables(output_directory)
    (input_directory / "b.pdf").unlink()
    (input_directory / "b.pdf").symlink_to("nowhere")
    assert ingest_files(prune=True).kept == [str(input_directory / "b.pdf")]
    assert read_tables(output_directory) == before


def test_a_retry_with_the_same_result_rewrites_nothing(ingest_files, input_directory, output_directory):
    (write_files(input_directory, {"a.pdf": make_pdf()}) / "broken.pdf").symlink_to("nowhere")
    ingest_files()
    before = get_table_mtimes(output_directory)
    assert ingest_files().read == 1
    assert get_table_mtimes(output_directory) == before


def test_the_error_row_of_a_repaired_archive_is_removed(ingest_files, input_directory, output_directory):
    archive = make_zip({"a.pdf": make_pdf()})
    ingest_files({"x.zip": archive[:-30]})
    ingest_files({"x.zip": archive})
    assert read_statuses(output_directory, input_directory) == {"x.zip!/a.pdf": "ok"}


def test_many_small_runs_leave_few_files(ingest_files, output_directory):
    for index in range(8):
        ingest_files({f"{index}.pdf": make_pdf(images={1: [index]})})
    assert len(read_rows(output_directory, "images")) == 8
    assert len(get_table_mtimes(output_directory)) == len(PUBLIC_TABLES)


def test_a_large_shard_is_rewritten_only_if_its_documents_change(ingest_files, output_directory, monkeypatch):
    monkeypatch.setattr("transforms.execution.planning.shards.SMALL_SHARD_BYTES", 1)
    ingest_files({"first.pdf": make_pdf()})
    first = set((output_directory / "pages").iterdir())
    for name in ("second", "second again"):
        ingest_files({"second.pdf": make_pdf(name)})
        assert first < set((output_directory / "pages").iterdir())
    assert read_texts(output_directory) == ["doc page 1", "second again page 1"]


@pytest.mark.parametrize("table", ["pages", "documents"])
def test_deleted_table_files_are_rebuilt(ingest_files, output_directory, table):
    ingest_files({"a.pdf": make_pdf(images={1: [1]})})
    before = read_tables(output_directory)
    for file in (output_directory / table).iterdir():
        file.unlink()
    ingest_files()
    assert read_tables(output_directory) == before


def test_a_full_run_reuses_the_rows_of_a_sample(ingest_files, input_directory, output_directory, tmp_path):
    write_files(
        input_directory,
        {f"{number}.pdf": make_pdf() for number in range(6)} | {"x.zip": make_zip(dict.fromkeys("abcdef", make_pdf()))},
    )
    record = ingest_files(sample=7)
    assert (record.found, len(read_rows(output_directory, "documents"))) == (12, 7)
    assert ingest_files().read == 5
    ingest_files(output=tmp_path / "clean", sample=100)
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")
