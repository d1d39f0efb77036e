import dataclasses
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.codes import UsageError
from schemas.extraction import ExtractionOptions
from schemas.job import Job
from schemas.records import ExportSummary
from schemas.sources import Source, SourceBatch
from tests.extras.builders import build_attachment_pdf
from tests.support.exports import build_saf
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import dump_output, read_rows, read_statuses, read_texts
from transforms.execution.planning.list_access import apply_list_access
from transforms.sources.input_list import read_list


def evaluate_list(list_path):
    """Return the access, embargo end and last public day of the one file that the list names."""
    job = Job(
        "run", str(list_path.parent / "out"), ExtractionOptions(), {}, input_list=str(list_path), today=date(2030, 1, 1)
    )
    listed = [Source(path, list_path=job.input_list, metadata=fields) for path, fields in read_list(job.input_list)]
    sources, _ = apply_list_access(
        job, [SourceBatch(job.input_list, tuple(listed))], {"id": listed[0]}, ExportSummary()
    )
    result = sources["id"].bitstream
    return " ".join(filter(None, (result.access, result.embargo_until, result.public_until))) if result else "unmanaged"


def read_access(output_directory):
    return {row["filename"]: row["access"] for row in read_rows(output_directory, "documents")}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("path,access\na.pdf,restricted", "restricted"),
        ("path;Access Rights\na.pdf;Staff only", "restricted"),
        ("path,dc.rights.accessRights\na.pdf,Open Access", "public"),
        ("path,Confidential?\na.pdf,yes", "restricted"),
        ("path,access,embargo_until\na.pdf,,", "unmanaged"),
        ("path,title,note\na.pdf,Restricted diets,Scanned", "unmanaged"),
        ("path,access,embargo_until\na.pdf,public,2031-02-03", "embargoed 2031-02-03"),
        ("path,EmbargoEndDate\na.pdf,3 Feb 2031", "embargoed 2031-02-03"),
        ("path,access,Embargo\na.pdf,embargoed,2030-01-01", "public"),
        ("path,access,Embargo\na.pdf,embargoed,2029-01-01\na.pdf,embargoed,", "embargoed"),
        ("path,access\na.pdf,open\na.pdf,closed\na.pdf,open", "restricted"),
        ("path,public_until\na.pdf,2031-02-03", "public 2031-02-02"),
        ("path,public_until\na.pdf,2029-02-03", "restricted"),
    ],
)
def test_access_columns_are_evaluated(tmp_path, content, expected):
    assert evaluate_list(write_files(tmp_path, {"list.csv": content.encode()}) / "list.csv") == expected


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("embargo_until", date(2031, 2, 3), "embargoed 2031-02-03"),
        ("is_public", False, "restricted"),
        ("restricted", False, "public"),
        ("access", ["closed"], "restricted"),
        ("embargo", float("nan"), "unmanaged"),
    ],
)
def test_typed_parquet_columns_are_evaluated(tmp_path, column, value, expected):
    pq.write_table(pa.table({"path": ["a.pdf"], column: [value]}), tmp_path / "list")
    assert evaluate_list(tmp_path / "list") == expected


def test_a_restriction_is_inherited_and_lifted_only_by_the_same_list(
    run_ingest, input_directory, output_directory, tmp_path
):
    def ingest_list(name, access, inputs=()):
        content = f"path,access\n{input_directory}/a.zip,{access}\n{input_directory}/b.pdf,{access}\n"
        return run_ingest(
            list(inputs), output_directory, input_list=write_files(tmp_path, {name: content.encode()}) / name
        )

    write_files(
        input_directory,
        {
            "a.zip": make_zip({"member.pdf": make_pdf("secret")}),
            "b.pdf": build_attachment_pdf({"inner.pdf": make_pdf("secret")}),
        },
    )
    (input_directory / "link.pdf").symlink_to("b.pdf")
    ingest_list("list.csv", "open", [input_directory])
    assert (
        set(read_access(output_directory).values()) == {"public"}
        and read_texts(output_directory).count("secret page 1") == 3
    )
    restricted = dict.fromkeys(["member.pdf", "b.pdf", "link.pdf"], "restricted")
    assert ingest_list("list.csv", "Staff only").closed == 3
    assert read_access(output_directory) == restricted and "secret" not in dump_output(output_directory)
    write_files(input_directory, {"a.zip": make_zip({"member.pdf": make_pdf("secret"), "new.pdf": make_pdf("secret")})})
    run_ingest(input_directory, output_directory)
    ingest_list("other.csv", "open")
    assert read_access(output_directory) == restricted | {"new.pdf": "restricted"} and not read_texts(output_directory)
    assert "Files of an input list whose restriction this run lifted: 3." in ingest_list("list.csv", "").notes
    assert read_texts(output_directory).count("secret page 1") == 3
    assert run_ingest([], output_directory, input_list=tmp_path / "list.csv").read == 0


def test_an_embargo_follows_a_moved_file_and_ends_without_the_list(
    run_ingest, input_directory, output_directory, tmp_path, monkeypatch
):
    write_files(tmp_path, {"inbox/a.pdf": make_pdf("thesis"), "list.csv": b"path,embargo\ninbox/a.pdf,2999-01-01"})
    run_ingest([], output_directory, input_list=tmp_path / "list.csv", include_closed=True)
    assert [row["access"] for row in read_rows(output_directory, "pages")] == ["embargoed"]
    moved = input_directory.rename(tmp_path / "moved")
    for _ in range(2):
        run_ingest(moved, output_directory)
        assert (read_access(output_directory), read_texts(output_directory)) == ({"a.pdf": "embargoed"}, [])
    monkeypatch.setattr(
        "transforms.job.Job", lambda **fields: dataclasses.replace(Job(**fields), today=date(2999, 1, 1))
    )
    run_ingest(moved, output_directory)
    assert read_texts(output_directory) == ["thesis page 1"]


def test_the_next_ingest_revokes_what_the_first_release_extracted_from_a_list(
    run_ingest, input_directory, output_directory, tmp_path, monkeypatch
):
    write_files(
        tmp_path,
        {"inbox/a.pdf": make_pdf("secret"), "b.pdf": make_pdf("b"), "list.csv": b"path,access\ninbox/a.pdf,closed"},
    )
    with monkeypatch.context() as patch:
        patch.setattr("transforms.execution.planning.list_access._ListRules.apply_access", lambda _, source: source)
        run_ingest([], output_directory, input_list=tmp_path / "list.csv")
    assert read_texts(output_directory) == ["secret page 1"]
    run_ingest(tmp_path / "b.pdf", output_directory)
    assert (read_access(output_directory), read_texts(output_directory)) == (
        {"a.pdf": "restricted", "b.pdf": "unmanaged"},
        ["b page 1"],
    )


def test_a_restricted_row_that_misspells_its_file_is_reported_and_applied(
    run_ingest, input_directory, output_directory, tmp_path
):
    write_files(
        tmp_path,
        {
            "inbox/Thesis.PDF": make_pdf(),
            "inbox/b.pdf": make_pdf(),
            "list": b"path,access\ninbox/thesis,no\ninbox/b.pdf,",
        },
    )
    for _ in range(2):
        run_ingest(input_directory, output_directory, input_list=tmp_path / "list")
        assert read_statuses(output_directory, input_directory) == {
            "thesis": "unreadable",
            "Thesis.PDF": "withheld",
            "b.pdf": "ok",
        }


def test_a_list_restricts_the_files_of_an_export(run_ingest, input_directory, output_directory):
    write_files(input_directory, {"a.zip": make_zip(build_saf("item", {"a.pdf": make_pdf("secret")}, handle="1/2"))})
    for access, expected in (("open", "unknown"), ("closed", "restricted")):
        run_ingest(
            [],
            output_directory,
            input_list=write_files(input_directory, {"list": f"path,access\na.zip,{access}".encode()}) / "list",
        )
        assert read_access(output_directory)["a.pdf"] == expected
    run_ingest(input_directory / "a.zip", output_directory)
    assert read_access(output_directory)["a.pdf"] == "restricted" and not read_texts(output_directory)
    assert pq.read_table(output_directory / "items")["handle"].to_pylist() == ["1/2"]


def test_hide_field_removes_any_column_and_needs_a_list(run_ingest, input_directory, output_directory):
    write_files(
        input_directory, {"a.pdf": make_pdf(), "list.csv": b"path,Shelf Mark,title,access\na.pdf,hidden,Ice,closed"}
    )
    with pytest.raises(UsageError, match="no --input-list"):
        run_ingest(input_directory, output_directory, hide_fields=["shelf_mark"])
    run_ingest([], output_directory, input_list=input_directory / "list.csv", hide_fields=["shelf_mark", "Access"])
    (document,) = read_rows(output_directory, "documents")
    assert (document["access"], document["metadata"]) == ("restricted", [{"field": "title", "value": "Ice"}])
    assert "hidden" not in dump_output(output_directory)
