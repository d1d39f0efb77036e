import os
import shutil

import pytest

from schemas.codes import UsageError
from tests.support.files import deny_listing, make_pdf, make_zip, write_files
from tests.support.tables import assert_consistent, read_statuses, read_texts

ALL_TEXTS = ["a page 1", "b page 1"]


@pytest.fixture
def input_directory(input_directory):
    return write_files(input_directory, {"a.pdf": make_pdf("a"), "sub/b.pdf": make_pdf("b", images={1: [1]})})


@pytest.mark.parametrize("pattern", ["", "**/*.pdf"])
def test_a_deleted_file_is_retained_until_it_is_pruned(ingest_files, input_directory, output_directory, pattern):
    ingest_files(inputs=[pattern])
    shutil.rmtree(input_directory / "sub")
    assert (ingest_files(inputs=[pattern]).gone, read_texts(output_directory)) == (1, ALL_TEXTS)
    assert ingest_files(inputs=[pattern], prune=True).removed == 1
    assert read_texts(output_directory) == ALL_TEXTS[:1]
    assert_consistent(output_directory)


def test_only_files_under_the_inputs_are_pruned(ingest_files, input_directory):
    write_files(input_directory, {"su/c.pdf": make_pdf()})
    ingest_files()
    (input_directory / "sub/b.pdf").unlink()
    assert ingest_files(inputs=["su", "*.pdf"], prune=True).removed == 0


def test_deleted_archive_members_and_list_lines_are_pruned(ingest_files, input_directory, output_directory):
    write_files(input_directory, {"x.zip": make_zip({"c": make_pdf(), "d": make_pdf()}), "list": b"a.pdf\nsub\nx.zip"})
    ingest_files(inputs=[], input_list=input_directory / "list")
    write_files(input_directory, {"x.zip": make_zip({"c": make_pdf()}), "list": b"a.pdf\nx.zip"})
    ingest_files(inputs=[], input_list=input_directory / "list", prune=True)
    assert sorted(read_statuses(output_directory, input_directory)) == ["a.pdf", "x.zip!/c"]


@pytest.mark.parametrize("pattern", ["", "**/*.pdf"])
@pytest.mark.parametrize("unreadable", ["", "sub"])
def test_nothing_is_pruned_from_an_unreadable_directory(
    ingest_files, input_directory, output_directory, monkeypatch, unreadable, pattern
):
    ingest_files(inputs=[pattern])
    deny_listing(monkeypatch, input_directory / unreadable)
    ingest_files(inputs=[pattern], prune=True)
    assert read_texts(output_directory) == ALL_TEXTS


@pytest.mark.parametrize("pattern", ["", "*", "**/*", "sub"])
def test_nothing_is_pruned_from_a_disk_that_is_not_mounted(
    ingest_files, input_directory, output_directory, monkeypatch, pattern
):
    ismount = os.path.ismount
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == str(input_directory / "sub") or ismount(path))
        ingest_files(inputs=[pattern])
    (input_directory / "sub/b.pdf").rename(input_directory / "sub/other.pdf")
    ingest_files(inputs=[pattern], prune=True)
    assert "sub/b.pdf" in read_statuses(output_directory, input_directory)


@pytest.mark.parametrize("line", ["sub", "sub/*.pdf", "sub/b.pdf"])
def test_nothing_is_pruned_under_a_list_line_without_matches(ingest_files, input_directory, output_directory, line):
    write_files(input_directory, {"list": f"a.pdf\n{line}".encode()})
    ingest_files(inputs=[], input_list=input_directory / "list")
    (input_directory / "sub/b.pdf").unlink()
    ingest_files(inputs=[], input_list=input_directory / "list", prune=True)
    assert read_texts(output_directory) == ALL_TEXTS


@pytest.mark.parametrize("truncation", [slice(-30), slice(0), slice(2)])
def test_nothing_is_pruned_from_a_truncated_archive(ingest_files, output_directory, truncation):
    archive = make_zip({"c": make_pdf("c")})
    ingest_files({"x.zip": archive})
    ingest_files({"x.zip": archive[truncation]}, prune=True)
    assert read_texts(output_directory) == [*ALL_TEXTS, "c page 1"]


def test_an_input_that_is_empty_or_missing_is_rejected(ingest_files, input_directory, output_directory):
    ingest_files()
    for remove in (lambda: (input_directory / "sub/b.pdf").unlink(), (input_directory / "sub").rmdir):
        remove()
        with pytest.raises(UsageError, match="matches no file"):
            ingest_files(inputs=["a.pdf", "sub"], prune=True)
    assert read_texts(output_directory) == ALL_TEXTS
