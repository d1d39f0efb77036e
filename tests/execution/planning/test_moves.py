import io
import os
import shutil
import time

import pikepdf
import pyarrow.parquet as pq
import pytest

from pipelines import remove
from pipelines.report import report
from schemas.codes import UsageError
from schemas.sources import Source
from tests.support.dumps import Database
from tests.support.exports import build_saf
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import assert_consistent, dump_output, read_rows, read_statuses, read_tables, read_texts
from transforms.execution.planning import work


def build_pdf_with_attachment():
    with pikepdf.open(io.BytesIO(make_pdf("outer"))) as document:
        document.attachments["inner.pdf"] = make_pdf("inner")
        document.save(file := io.BytesIO())
    return file.getvalue()


FILES = {
    "a.pdf": make_pdf("a", images={1: [1]}),
    "sub/twin.pdf": make_pdf("a", images={1: [1]}),
    "outer.pdf": build_pdf_with_attachment(),
    "sub/bad.pdf": b"%PDF-",
    "x.zip": make_zip({"b.pdf": make_pdf("b")}),
}


def test_moved_and_renamed_files_get_the_rows_of_a_clean_run_without_extraction(
    run_local_ingest, tmp_path, output_directory
):
    run_local_ingest(write_files(tmp_path / "old", FILES), output_directory, page_renders=10)
    shutil.rmtree(tmp_path / "old")
    new = write_files(
        tmp_path / "new", {name.replace("x.", "y.").replace("a.", "c."): data for name, data in FILES.items()}
    )
    record = run_local_ingest(new, output_directory)
    assert (record.read, record.moved, run_local_ingest(new, output_directory).read) == (0, 5, 0)
    run_local_ingest(new, tmp_path / "clean", page_renders=10)
    assert (read_tables(output_directory), read_rows(output_directory, "renders")) == (
        read_tables(tmp_path / "clean"),
        read_rows(tmp_path / "clean", "renders"),
    )


def test_a_copy_is_another_document_and_a_file_moved_over_another_replaces_it(
    run_local_ingest, input_directory, output_directory
):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("a"), "b.pdf": make_pdf("bb")}), output_directory)
    run_local_ingest(write_files(input_directory, {"copy.pdf": make_pdf("a")}), output_directory)
    assert len(read_texts(output_directory)) == 3
    (input_directory / "a.pdf").replace(input_directory / "b.pdf")
    run_local_ingest(input_directory, output_directory)
    assert (sorted(read_statuses(output_directory, input_directory)), read_texts(output_directory)) == (
        ["b.pdf", "copy.pdf"],
        ["a page 1"] * 2,
    )


@pytest.mark.parametrize("is_symlink", [False, True])
def test_edits_and_deletions_follow_a_moved_directory(run_local_ingest, tmp_path, output_directory, is_symlink):
    old = write_files(
        tmp_path / "old",
        {"same.pdf": make_pdf("same"), "edited.pdf": make_pdf("old"), "deleted.pdf": make_pdf("deleted")},
    )
    new = write_files(tmp_path / "new", {"same.pdf": make_pdf("same"), "edited.pdf": make_pdf("new")})
    (link := tmp_path / "current").symlink_to(old)
    run_local_ingest(link if is_symlink else old, output_directory)
    link.unlink()
    link.symlink_to(new) if is_symlink else shutil.rmtree(old)
    assert run_local_ingest(link if is_symlink else new, output_directory, prune=True).read == 1
    assert (read_statuses(output_directory, new), read_texts(output_directory)) == (
        {"same.pdf": "ok", "edited.pdf": "ok"},
        ["new page 1", "same page 1"],
    )


def test_a_file_that_is_moved_away_from_its_sheet_stays_withheld(
    run_local_ingest, input_directory, tmp_path, output_directory
):
    sheet = b"filename,dc.title,dc.date.embargo\nthesis.pdf,A thesis,2999-02-03\n"
    run_local_ingest(
        write_files(input_directory, {"thesis.pdf": make_pdf("thesis"), "items.csv": sheet}), output_directory
    )
    elsewhere = write_files(tmp_path / "elsewhere", {"other.pdf": make_pdf("public")})
    (input_directory / "thesis.pdf").rename(elsewhere / "renamed.pdf")
    for _ in range(2):
        run_local_ingest(elsewhere, output_directory)
        assert (read_texts(output_directory), read_statuses(output_directory, elsewhere)["renamed.pdf"]) == (
            ["public page 1"],
            "withheld",
        )


def test_a_moved_dump_is_not_extracted_again(run_local_ingest, tmp_path, output_directory):
    database = Database(9)
    database.add_file(database.add_item("paper"), "paper.pdf", make_pdf("paper"))
    database.write_dump(tmp_path / "old")
    run_local_ingest(tmp_path / "old", output_directory)
    assert run_local_ingest((tmp_path / "old").rename(tmp_path / "new"), output_directory).read == 0
    (row,) = read_rows(output_directory, "documents")
    assert (row["source"].startswith(str(tmp_path / "new")), row["title"], row["access"]) == (True, "A title", "public")


def test_lines_deleted_from_a_renamed_list_are_pruned(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"a.pdf": make_pdf("a"), "b.pdf": make_pdf("b"), "old.txt": b"a.pdf\nb.pdf"})
    run_ingest([], output_directory, input_list=input_directory / "old.txt")
    (input_directory / "old.txt").rename(input_directory / "new.txt").write_text("a.pdf")
    run_ingest([], output_directory, input_list=input_directory / "new.txt", prune=True)
    assert read_texts(output_directory) == ["a page 1"]


def test_force_extracts_an_edit_with_the_same_size_and_modified_time(
    run_local_ingest, input_directory, output_directory
):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("old"), "b.pdf": make_pdf("b")}), output_directory)
    status = (input_directory / "a.pdf").stat()
    os.utime(
        write_files(input_directory, {"a.pdf": make_pdf("new")}) / "a.pdf", ns=(status.st_atime_ns, status.st_mtime_ns)
    )
    assert run_local_ingest(input_directory / "a.pdf", output_directory, force=True).read == 1
    assert read_texts(output_directory) == ["b page 1", "new page 1"]


@pytest.mark.parametrize(("mtime_ns", "delay"), [(100 * 10**9, 1.5), (100 * 10**9 + 1, 0), (90 * 10**9, 0)])
def test_extraction_waits_until_an_edit_would_change_a_coarse_modified_time(monkeypatch, mtime_ns, delay):
    delays = []
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 100.5)
        patch.setattr(time, "sleep", delays.append)
        work._wait_for_distinct_mtimes([Source("/a.pdf", file_fingerprint=f"5:{mtime_ns}")])
    assert delays == [delay]


def test_remove_deletes_the_matching_documents_or_none(run_local_ingest, input_directory, output_directory, capsys):
    run_local_ingest(write_files(input_directory, FILES | {"secret.pdf": make_pdf("classified")}), output_directory)
    for pattern in ("absent.pdf", "inner.pdf", "", str(output_directory)):
        with pytest.raises(UsageError, match=r"matches|empty"):
            remove.remove(output_directory, "secret.pdf", pattern)
    assert remove.remove(output_directory, "sub/", dry_run=True) == [
        str(input_directory / "sub/bad.pdf"),
        str(input_directory / "sub/twin.pdf"),
    ]
    assert remove.main([str(output_directory), "secret.*", str(input_directory / "x.zip")]) == 0
    assert "Removed 2 documents" in capsys.readouterr().out
    assert_consistent(output_directory)
    assert (report(output_directory).documents, "classified" in dump_output(output_directory)) == (
        {"ok": 4, "failed": 1},
        False,
    )


@pytest.mark.parametrize(
    "files",
    [
        {"items.csv": b"filename,dc.title,dc.date.embargo\na.pdf,A,\nb.pdf,B,2999-02-03\n,C,\n"}
        | {"a.pdf": make_pdf("a"), "b.pdf": make_pdf("b")},
        build_saf("item", {"a.pdf": make_pdf("a")}),
    ],
    ids=["sheet", "saf"],
)
def test_a_moved_export_without_handles_duplicates_no_item(run_local_ingest, tmp_path, output_directory, files):
    run_local_ingest(write_files(tmp_path / "old", files), output_directory)
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert run_local_ingest(new, output_directory).pages_read == 0
    run_local_ingest(new, tmp_path / "clean")
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")
    assert pq.read_table(output_directory / "items")["item_id"] == pq.read_table(tmp_path / "clean/items")["item_id"]


def test_a_file_that_is_moved_away_from_its_list_stays_withheld(run_ingest, input_directory, output_directory):
    write_files(
        input_directory,
        {"in/a.pdf": make_pdf("a"), "in/b.pdf": make_pdf("b"), "list.csv": b"path,access\nin/a.pdf,restricted"},
    )
    run_ingest([], output_directory, input_list=input_directory / "list.csv")
    (input_directory / "in/a.pdf").rename(input_directory / "in/c.pdf")
    write_files(input_directory, {"list.csv": b"path,access\nin/a.pdf,restricted\nin/b.pdf,public"})
    run_ingest(input_directory / "in", output_directory, input_list=input_directory / "list.csv")
    assert read_texts(output_directory) == ["b page 1"]
