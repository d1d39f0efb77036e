import errno
import functools
import io
from datetime import date

import pikepdf
import pyarrow.parquet as pq
import pytest

from schemas.codes import RunError
from schemas.job import Job
from tests.support.dumps import Database
from tests.support.exports import PUBLIC, build_aip_zip, build_saf
from tests.support.files import make_pdf, write_files
from tests.support.tables import assert_consistent, dump_output, get_table_mtimes, read_rows, read_texts

EMBARGO = [("Anonymous", "2999-01-01", None)]
PAPER, THESIS = "paper page 1", "thesis page 1"


def build_database(version=9, has_thesis=True, **thesis_columns):
    database = Database(version)
    database.add_file(database.add_item("paper"), "paper.pdf", make_pdf("paper"))
    if has_thesis:
        database.add_file(
            database.add_item("thesis"), "thesis.pdf", make_pdf("thesis", images={1: [1]}), **thesis_columns
        )
    return database


def get_thesis_status(out):
    (row,) = (row for row in read_rows(out, "documents") if row["filename"].endswith("thesis.pdf"))
    return row["status"], row["access"]


def get_handles(out):
    return sorted(pq.read_table(out / "items")["handle"].to_pylist())


def make_failing_function(error):
    def raise_error(*_):
        raise error

    return raise_error


def test_an_unchanged_export_reads_and_writes_nothing(run_local_ingest, input_directory, output_directory):
    run_local_ingest(build_database(readers=EMBARGO).write_dump(input_directory), output_directory)
    before = get_table_mtimes(output_directory), list((output_directory / "items").iterdir())
    assert run_local_ingest(input_directory, output_directory).unchanged == 2
    assert (get_table_mtimes(output_directory), list((output_directory / "items").iterdir())) == before


@pytest.mark.parametrize("options", [{}, {"sample": 1}])
def test_newly_restricted_file_is_removed_from_every_table(
    run_local_ingest, input_directory, output_directory, options
):
    run_local_ingest(build_database(5).write_dump(input_directory / "old"), output_directory)
    ids = [row["doc_id"] for row in read_rows(output_directory, "documents")]
    result = run_local_ingest(
        write_files(input_directory, {"new.sql": build_database(9, readers=EMBARGO).build_dump()}) / "new.sql",
        output_directory,
        **options,
    )
    assert_consistent(output_directory)
    assert [row["doc_id"] for row in read_rows(output_directory, "documents")] == ids
    # The new dump has no assetstore, so the stored text of the paper is retained.
    assert (
        read_texts(output_directory),
        read_rows(output_directory, "images"),
        get_thesis_status(output_directory),
        result.closed,
    ) == (
        [PAPER],
        [],
        ("withheld", "embargoed"),
        1,
    )
    assert THESIS not in dump_output(output_directory)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("transforms.execution.planning.shards._group_by_size", RunError("lost")),
        ("transforms.execution.planning.revocation.ShardWriter", OSError(errno.ENOSPC, "full")),
    ],
)
def test_restricted_text_is_removed_even_if_the_run_fails(
    run_ingest, input_directory, output_directory, monkeypatch, step, error
):
    run_ingest(build_database().write_dump(input_directory), output_directory)
    with monkeypatch.context() as patch, pytest.raises(type(error)):
        patch.setattr(step, make_failing_function(error))
        run_ingest(build_database(readers=EMBARGO).write_dump(input_directory), output_directory)
    assert THESIS not in dump_output(output_directory)
    run_ingest(input_directory, output_directory)
    assert (read_texts(output_directory), get_thesis_status(output_directory)) == ([PAPER], ("withheld", "embargoed"))


def test_restricted_text_is_removed_from_the_staging_of_an_interrupted_run(
    run_ingest, input_directory, output_directory, monkeypatch
):
    monkeypatch.setattr("transforms.execution.planning.shards._group_by_size", make_failing_function(RunError("lost")))
    # Both files are then staged in one segment file.
    monkeypatch.setattr("transforms.execution.planning.partitions._REMAINING_WORK_DIVISOR", 1)
    with pytest.raises(RunError):
        run_ingest(build_database().write_dump(input_directory), output_directory)
    assert THESIS in dump_output(output_directory)
    with pytest.raises(RunError):
        run_ingest(
            write_files(input_directory, {"site.sql": build_database(readers=EMBARGO).build_dump()}), output_directory
        )
    assert THESIS not in dump_output(output_directory)


def test_access_is_evaluated_on_the_date_of_each_run(run_local_ingest, input_directory, output_directory, monkeypatch):
    build_database(readers=[("Anonymous", "2040-01-01", "2050-01-01")]).write_dump(input_directory / "site")
    write_files(input_directory / "plain", {"a.csv": b"text"})
    results = []
    for year, input_path in ((2039, "site"), (2040, "site"), (2051, "plain")):
        monkeypatch.setattr("transforms.job.Job", functools.partial(Job, today=date(year, 1, 1)))
        run_local_ingest(input_directory / input_path, output_directory)
        results.append((*get_thesis_status(output_directory), THESIS in read_texts(output_directory)))
    assert results == [("withheld", "embargoed", False), ("ok", "public", True), ("withheld", "restricted", False)]


def test_any_run_without_include_closed_removes_restricted_text(run_local_ingest, input_directory, output_directory):
    database = build_database(readers=EMBARGO)
    database.add_file(database.add_item("w", "Withdrawn words", withdrawn=True), "w.pdf", make_pdf("w"))
    run_local_ingest(database.write_dump(input_directory / "site"), output_directory, include_closed=True)
    assert THESIS in read_texts(output_directory)
    run_local_ingest(write_files(input_directory / "plain", {"a.csv": b"text"}), output_directory)
    assert read_texts(output_directory) == [PAPER]
    assert "Withdrawn words" not in dump_output(output_directory)


def test_items_absent_from_a_complete_dump_are_removed_only_from_its_site(
    run_ingest, input_directory, output_directory
):
    other = Database(prefix="2")
    other.add_file(other.add_item("a"), "other.pdf", make_pdf("other"))
    from_aip = write_files(
        input_directory / "aip",
        build_aip_zip(
            "1/old",
            technical=[("dc.relation.isPartOf", "hdl:1/c1")],
            files=[("ORIGINAL", "old.pdf", make_pdf("old"), PUBLIC)],
        ),
    )
    run_ingest(
        [build_database().write_dump(input_directory / "first"), other.write_dump(input_directory / "other"), from_aip],
        output_directory,
    )
    assert (
        run_ingest(build_database(has_thesis=False).write_dump(input_directory / "second"), output_directory).removed
        == 2
    )
    assert (read_texts(output_directory), get_handles(output_directory)) == (
        ["other page 1", PAPER],
        ["1/paper", "2/a"],
    )


def test_partial_export_replaces_only_the_items_that_it_contains(run_local_ingest, input_directory, output_directory):
    run_local_ingest(build_database().write_dump(input_directory / "site"), output_directory)
    run_local_ingest(
        write_files(
            input_directory / "aip",
            build_aip_zip("1/thesis", files=[("ORIGINAL", "revised.pdf", make_pdf("revised"), PUBLIC)]),
        ),
        output_directory,
    )
    assert (read_texts(output_directory), get_handles(output_directory)) == (
        [PAPER, "revised page 1"],
        ["1/paper", "1/thesis"],
    )


@pytest.mark.parametrize("name", ["thesis.pdf", "1_thesis.pdf"])
def test_export_without_policies_lifts_no_restriction(run_local_ingest, input_directory, output_directory, name):
    run_local_ingest(build_database(readers=EMBARGO).write_dump(input_directory / "site"), output_directory)
    write_files(input_directory / "saf", build_saf("a", {name: make_pdf("thesis")}, handle="1/thesis"))
    for _ in range(2):
        run_local_ingest(input_directory / "saf", output_directory)
        assert (read_texts(output_directory), get_thesis_status(output_directory)) == (
            [PAPER],
            ("withheld", "embargoed"),
        )


def test_file_is_extracted_after_its_export_lifts_the_restriction(run_local_ingest, input_directory, output_directory):
    for options, expected in (("\tpermissions:-r Staff", []), ("", [THESIS])):
        run_local_ingest(
            write_files(input_directory, build_saf("a", {"thesis.pdf": make_pdf("thesis")}, f"thesis.pdf{options}")),
            output_directory,
        )
        assert read_texts(output_directory) == expected


def test_metadata_sheet_restricts_the_stored_files_of_its_items(run_local_ingest, input_directory, output_directory):
    run_local_ingest(
        write_files(input_directory / "saf", build_saf("a", {"thesis.pdf": make_pdf("thesis")}, handle="1/5")),
        output_directory,
    )
    sheet = b"id,dc.identifier.uri,local.embargo.lift\n5,http://hdl.handle.net/1/5,2999-01-01"
    for input_path in (write_files(input_directory / "csv", {"export.csv": sheet}), input_directory / "saf"):
        run_local_ingest(input_path, output_directory)
        assert (read_texts(output_directory), get_thesis_status(output_directory)) == ([], ("withheld", "embargoed"))


def test_sheet_restriction_on_a_plain_file_persists(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_files(input_directory, {"thesis.pdf": make_pdf("thesis")}), output_directory)
    write_files(input_directory, {"sheet.csv": b"filename,dc.title,local.embargo.lift\nthesis.pdf,T,2999-01-01"})
    for input_path in (input_directory, input_directory / "thesis.pdf", input_directory / "thesis.pdf"):
        run_local_ingest(input_path, output_directory, prune=True)
        assert (read_texts(output_directory), get_thesis_status(output_directory)) == ([], ("withheld", "embargoed"))


def test_prune_removes_items_that_are_missing_from_a_directory(run_local_ingest, input_directory, output_directory):
    run_local_ingest(
        write_files(
            input_directory,
            build_aip_zip("1/1") | build_aip_zip("1/2", files=[("ORIGINAL", "a.pdf", make_pdf(), PUBLIC)]),
        ),
        output_directory,
    )
    (input_directory / "ITEM@1-2.zip").unlink()
    assert (run_local_ingest(input_directory, output_directory).gone, get_handles(output_directory)) == (
        1,
        ["1/1", "1/2"],
    )
    assert (
        run_local_ingest(input_directory, output_directory, prune=True).removed,
        get_handles(output_directory),
        read_texts(output_directory),
    ) == (1, ["1/1"], [])


def test_a_dump_that_cannot_be_read_removes_nothing(run_local_ingest, input_directory, output_directory):
    run_local_ingest(build_database().write_dump(input_directory), output_directory)
    run_local_ingest(
        write_files(input_directory, {"site.sql": build_database().build_dump()[:-300]}), output_directory, prune=True
    )
    assert (
        read_texts(output_directory),
        len(get_handles(output_directory)),
        len(read_rows(output_directory, "errors")),
    ) == ([PAPER, THESIS], 2, 1)
    run_local_ingest(build_database().write_dump(input_directory), output_directory)
    assert not read_rows(output_directory, "errors")


def test_text_is_removed_if_the_record_of_its_item_becomes_corrupt(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_files(input_directory, build_saf("a", {"thesis.pdf": make_pdf("thesis")})), output_directory)
    run_local_ingest(write_files(input_directory, {"a/dublin_core.xml": b"<dublin_core"}), output_directory)
    assert (read_texts(output_directory), [row["code"] for row in read_rows(output_directory, "errors")]) == (
        [],
        ["export_damaged"],
    )


def test_attachment_inherits_access_and_is_removed_with_its_file(run_local_ingest, input_directory, output_directory):
    with pikepdf.open(io.BytesIO(make_pdf("thesis"))) as thesis:
        thesis.attachments["appendix.pdf"] = make_pdf("appendix")
        thesis.save(buffer := io.BytesIO())
    results = []
    for rights, options in ((PUBLIC, {}), ("", {"include_closed": True}), ("", {})):
        run_local_ingest(
            write_files(
                input_directory, build_aip_zip("1/5", files=[("ORIGINAL", "thesis.pdf", buffer.getvalue(), rights)])
            ),
            output_directory,
            **options,
        )
        results.append([(row["handle"], row["access"]) for row in read_rows(output_directory, "pages")])
    assert results == [[("1/5", "public")] * 2, [("1/5", "restricted")] * 2, []]
    assert "appendix" not in dump_output(output_directory)


def test_aip_does_not_lift_a_dump_restriction(run_local_ingest, input_directory, output_directory):
    run_local_ingest(build_database(readers=[]).write_dump(input_directory / "site"), output_directory)
    write_files(
        input_directory / "aip",
        build_aip_zip("1/thesis", files=[("ORIGINAL", "thesis.pdf", make_pdf("thesis"), PUBLIC)]),
    )
    for _ in range(2):
        run_local_ingest(input_directory / "aip", output_directory)
        assert (read_texts(output_directory), get_thesis_status(output_directory)) == (
            [PAPER],
            ("withheld", "restricted"),
        )
    run_local_ingest(build_database().write_dump(input_directory / "site"), output_directory)
    assert read_texts(output_directory) == [PAPER, THESIS]


def test_metadata_sheet_restricts_files_that_are_ingested_later(run_local_ingest, input_directory, output_directory):
    header = "id,dc.identifier.uri,local.embargo.lift\n5,http://hdl.handle.net/1/5,"
    run_local_ingest(
        write_files(input_directory / "csv", {"export.csv": f"{header}2999-01-01".encode()}), output_directory
    )
    write_files(input_directory / "saf", build_saf("a", {"thesis.pdf": make_pdf("thesis")}, handle="1/5"))
    for _ in range(2):
        run_local_ingest(input_directory / "saf", output_directory)
        assert (read_texts(output_directory), get_thesis_status(output_directory)) == ([], ("withheld", "embargoed"))


def test_wrong_assetstore_directory_retains_the_stored_text(run_local_ingest, input_directory, output_directory):
    run_local_ingest(build_database().write_dump(input_directory), output_directory)
    result = run_local_ingest(input_directory / "site.sql", output_directory, assetstores={0: input_directory})
    assert (read_texts(output_directory), len(result.kept)) == ([PAPER, THESIS], 2)
