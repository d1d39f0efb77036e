import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.codes import UsageError
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import read_rows_by_file, read_statuses
from transforms.sources.input_list import read_list

TABLE = 'path,shelf,note\nthèse.pdf,Müller,"one, two"\nb c.pdf,007,\n'
ROWS = [("thèse.pdf", (("shelf", "Müller"), ("note", "one, two"))), ("b c.pdf", (("shelf", "007"),))]


def read_entries(directory, content):
    return list(read_list(str(write_files(directory, {"list": content}) / "list")))


def read_metadata(out):
    documents = read_rows_by_file(out, "documents")
    return {name: {pair["field"]: pair["value"] for pair in row["metadata"]} for name, (row,) in documents.items()}


def test_a_text_list_accepts_directories_globs_and_archives(run_ingest, input_directory, output_directory):
    write_files(
        input_directory,
        {
            "a, b.pdf": make_pdf(),
            "sub/c.pdf": make_pdf(),
            "g1.pdf": make_pdf(),
            "x.zip": make_zip({"d": make_pdf()}),
            "no": make_pdf(),
        },
    )
    lines = f"g*.pdf\na, b.pdf\n\n{input_directory}/sub\nx.zip\nmissing.pdf\nftp://example.invalid/e.pdf\na, b.pdf\n"
    run_ingest([], output_directory, input_list=write_files(input_directory, {"list": lines.encode()}) / "list")
    assert read_statuses(output_directory, input_directory) == {
        **dict.fromkeys(["a, b.pdf", "sub/c.pdf", "g1.pdf", "x.zip!/d"], "ok"),
        **dict.fromkeys(["missing.pdf", "ftp://example.invalid/e.pdf"], "unreadable"),
    }


def test_a_list_may_contain_only_globs(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"a.pdf": make_pdf(), "list": b"*.pdf\n"})
    assert run_ingest([], output_directory, input_list=input_directory / "list").found == 1


def test_other_columns_become_metadata_and_follow_the_list(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"thèse.pdf": make_pdf(), "b c.pdf": make_pdf(), "list.csv": TABLE.encode()})
    run_ingest([], output_directory, input_list=input_directory / "list.csv")
    assert read_metadata(output_directory) == {name: dict(pairs) for name, pairs in ROWS}
    write_files(input_directory, {"list.csv": TABLE.replace("007", "008").encode()})
    assert run_ingest([], output_directory, input_list=input_directory / "list.csv").read == 1
    assert read_metadata(output_directory)["b c.pdf"] == {"shelf": "008"}


@pytest.mark.parametrize("kind", [pa.string(), pa.binary()])
def test_a_parquet_list_gives_paths_and_metadata(run_ingest, input_directory, output_directory, kind):
    write_files(input_directory, {"a.pdf": make_pdf(), "é.pdf": make_pdf()})
    pq.write_table(
        pa.table({"year": [1999, None, 5], "path": pa.array(["a.pdf", "é.pdf", None], kind)}), input_directory / "l"
    )
    run_ingest([], output_directory, input_list=input_directory / "l")
    assert read_metadata(output_directory) == {"a.pdf": {"year": "1999"}, "é.pdf": {}}


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.replace("\n", "\r\n").encode(),
        TABLE.replace("\n", "\r").encode(),
        TABLE.replace(",", ";").replace("one;", "one,").encode(),
        TABLE.replace(",", "\t").replace("one\t", "one,").encode(),
        f"Theses to read\n\n{TABLE},,\n".encode(),
        TABLE.replace("path,", " File Path , ").encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read_entries(tmp_path, content) == ROWS


def test_separators_are_part_of_the_path_in_a_table_of_one_column(tmp_path):
    content = b'path\na, b.pdf\n"c;d.pdf"\n'
    assert [path for path, _ in read_entries(tmp_path, content)] == ["a, b.pdf", "c;d.pdf"]


def test_a_path_column_has_precedence_over_a_source_column(tmp_path):
    assert read_entries(tmp_path, b"source,path\nLibrary,a.pdf\n") == [("a.pdf", (("source", "Library"),))]


@pytest.mark.parametrize("lines", [["a.pdf", "pdf", "b.pdf"], ["pdf", "a.pdf"]])
def test_a_directory_named_like_a_column_is_not_a_header(tmp_path, lines):
    write_files(tmp_path, {"pdf/c.pdf": make_pdf()})
    assert [path for path, _ in read_entries(tmp_path, "\n".join(lines).encode())] == lines


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"\n\n", "names no files"),
        (b"gone.pdf\n", "None of the files"),
        (b"title,where\nA,a.pdf\n", "needs a column"),
        (b"path,title\na.pdf,one, two\n", "more cells"),
        (b'path,title\nb.pdf,Rain\na.pdf,"Ice\nc.pdf,Snow\n', "Row 3 .* unclosed quote"),
        (b'path,title\na.pdf,"Ice\nc.pdf,"Snow"\n', "Row 2 .* unclosed quote"),
        (b'path;title\r\na.pdf;"Ice', "Row 2 .* unclosed quote"),
        (b'path,"title\na.pdf,Ice\n', "Row 1 .* unclosed quote"),
        (b'path\n"a.pdf\nb.pdf\n', "Row 2 .* unclosed quote"),
        (b"path,title\ra.pdf,Ice\0\r", "Row 2 .* NUL"),
        ("path,title\na.pdf,Ice\n".encode("utf-16-le"), "Row 1 .* NUL.*UTF-16"),
        ("path,title\na.pdf,Ice\na.pdf,Лёд\n".encode("cp1251"), "Row 3 .* encoding UTF-8. Save it as"),
        (b"PAR1 and no more", "cannot be read"),
        (make_zip({"[Content_Types].xml": bytes(range(256))}), "Save a workbook as CSV"),
    ],
)
def test_an_invalid_list_is_rejected(run_ingest, input_directory, output_directory, content, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        run_ingest(
            [],
            output_directory,
            input_list=write_files(input_directory, {"a.pdf": make_pdf(), "list": content}) / "list",
        )
    assert not output_directory.exists()


def test_an_error_in_a_later_row_is_raised_before_work_starts(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"a.pdf": make_pdf(), "list": b"path,title\na.pdf,one\na.pdf,one, two\n"})
    with pytest.raises(UsageError, match="more cells"):
        run_ingest([], output_directory, input_list=input_directory / "list")
    assert not output_directory.exists()


def test_an_ambiguous_base_directory_is_rejected(run_ingest, input_directory, output_directory, tmp_path, monkeypatch):
    write_files(tmp_path, {"lists/list": b"a.pdf\n", "inbox/a.pdf": make_pdf()})
    monkeypatch.chdir(input_directory)
    run_ingest([], output_directory, input_list=tmp_path / "lists/list")
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "ok"}
    os.link(input_directory / "a.pdf", tmp_path / "lists/a.pdf")
    with pytest.raises(UsageError, match="both beside the list and in the working directory"):
        run_ingest([], output_directory, input_list=tmp_path / "lists/list")
