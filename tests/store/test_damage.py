import shutil

import pyarrow.parquet as pq
import pytest

from pagequarry import read_pages
from pipelines.report import report
from schemas.codes import RunError
from tests.support.dumps import Database
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import read_rows, read_tables, read_texts
from transforms.store import integrity
from transforms.store.output import Output

FILES = {"a.pdf": make_pdf("a", 2, images={1: [1]}), "x.zip": make_zip({"b.pdf": make_pdf("b")})}


def damage_table(output, table, kind="truncated"):
    (file,) = (output / table).iterdir()
    data = bytearray(file.read_bytes())
    if kind == "corrupt":
        column = pq.read_metadata(file).row_group(0).column(0)
        data[4 + column.total_compressed_size - 1] ^= 0xFF
    file.write_bytes({"truncated": data[: len(data) // 2], "emptied": b"", "corrupt": data}[kind])
    return file


@pytest.mark.parametrize(
    "damages",
    [
        {"pages": "corrupt"},
        {"documents": "emptied", "images": "truncated", "errors": "emptied"},
        {"_ledger": "corrupt"},
        {"_ledger": "truncated", "documents": "truncated"},
    ],
)
def test_damaged_files_are_named_and_their_documents_extracted_again(
    run_local_ingest, input_directory, output_directory, damages
):
    run_local_ingest(write_files(input_directory, FILES), output_directory)
    expected = read_tables(output_directory)
    files = [damage_table(output_directory, table, kind) for table, kind in damages.items()]
    notes = " ".join(run_local_ingest(input_directory, output_directory).notes)
    assert all(str(file) in notes for file in files)
    assert read_tables(output_directory) == expected


def test_readers_name_a_silently_corrupted_file_and_any_ingest_repairs_it(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    run_local_ingest(write_files(input_directory, FILES), output_directory)
    file = damage_table(output_directory, "pages", "corrupt")
    integrity.write_verified(Output(output_directory), integrity.list_fingerprints(Output(output_directory), ["pages"]))
    for read in (report, lambda root: list(read_pages(root))):
        with pytest.raises(RunError, match=f"{file} is damaged.*run ingest"):
            read(output_directory)
    run_local_ingest(write_files(tmp_path / "other", {"c.pdf": make_pdf("c")}), output_directory)
    assert read_texts(output_directory) == ["a page 1", "a page 2", "b page 1", "c page 1"]


def test_a_rerun_does_not_verify_unchanged_files(run_local_ingest, input_directory, output_directory, monkeypatch):
    run_local_ingest(write_files(input_directory, FILES), output_directory)
    verified = []
    monkeypatch.setattr("transforms.store.repair._is_intact", lambda _, table, shard: not verified.append(shard))
    run_local_ingest(input_directory, output_directory)
    assert set(verified) <= {"empty"}


def write_dump(directory, **thesis_options):
    database = Database(9)
    database.add_item("record without files")
    database.add_file(database.add_item("paper"), "paper.pdf", make_pdf("paper"))
    database.add_file(database.add_item("thesis"), "thesis.pdf", make_pdf("thesis"), **thesis_options)
    database.write_dump(directory)
    return directory


def test_damaged_access_records_expose_no_restricted_file(run_local_ingest, tmp_path, output_directory):
    older = write_dump(tmp_path / "older")
    newer = write_dump(tmp_path / "newer", readers=[("Anonymous", "2999-01-01", None)])
    for dump in (older, newer):
        run_local_ingest(dump, output_directory)
    for index, tables in enumerate([["items", "collections", "formats"], ["_ledger"], ["_ledger", "items"]]):
        copy = shutil.copytree(output_directory, tmp_path / f"copy-{index}")
        for table in tables:
            damage_table(copy, table)
        for dump in (older, newer):
            run_local_ingest(dump, copy)
            assert (read_texts(copy), len(read_rows(copy, "documents"))) == (["paper page 1"], 2)
        assert pq.read_table(copy / "items").num_rows == 3
