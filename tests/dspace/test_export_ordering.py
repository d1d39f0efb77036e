import gzip
import os
from collections import namedtuple
from datetime import date

import pyarrow.parquet as pq
import pytest

from schemas.codes import UsageError
from schemas.sources import Source
from tests.support.dumps import Database
from tests.support.exports import PUBLIC, build_aip_zip, build_saf, read_site
from tests.support.files import make_pdf, write_files
from tests.support.tables import read_rows, read_texts
from transforms.dspace import history
from transforms.dspace.model import Bitstream, Item, Policy

EMBARGO = [("Anonymous", "2999-01-01", None)]
EARLY, LATE = "2020-01-01 12:00:00.5+02", "2021-01-01 12:00:00+00"
PAPER, THESIS = "paper page 1", "thesis page 1"
THESIS_PDF = make_pdf("thesis")


def write_dump(directory, last_modified=None, others=(), **thesis_columns):
    """`last_modified` is that of the paper, since restricting a file need not modify its item."""
    database = Database()
    database.add_file(database.add_item("paper", last_modified=last_modified), "paper.pdf", make_pdf("paper"))
    database.add_file(
        database.add_item("thesis", last_modified=last_modified and EARLY),
        "thesis.pdf",
        make_pdf("thesis"),
        **thesis_columns,
    )
    for name, item_time in others:
        database.add_file(database.add_item(name, last_modified=item_time), f"{name}.pdf", make_pdf(name))
    return database.write_dump(directory)


def write_aip(directory, last_modified, rights, name="thesis"):
    parent = [("dc.relation.isPartOf", "hdl:1/c1")]
    files = [("ORIGINAL", f"{name}.pdf", make_pdf(name), rights)]
    return write_files(directory, build_aip_zip(f"1/{name}", files=files, changed=last_modified, technical=parent))


def backdate_files(directory):
    for file in directory.rglob("*"):
        os.utime(file, (1e9, 1e9))
    return directory


def test_recent_copy_of_an_older_dump_changes_nothing(run_ingest, input_directory, output_directory):
    run_ingest(write_dump(input_directory / "new", LATE, [("added", LATE)], readers=EMBARGO), output_directory)
    result = run_ingest(write_dump(input_directory / "new", EARLY, [("deleted", EARLY)]), output_directory, prune=True)
    assert "Skipped" in " ".join(result.notes) and pq.read_table(output_directory / "items").num_rows == 3
    run_ingest(write_aip(input_directory / "aip", "2020-01-01T10:00:00", PUBLIC, "deleted"), output_directory)
    assert sorted(read_texts(output_directory)) == ["added page 1", PAPER]
    write_dump(input_directory / "lifted", "2022-01-01 00:00:00+00", [("added", LATE)])
    run_ingest([input_directory / "new", input_directory / "lifted"], output_directory)
    assert sorted(read_texts(output_directory)) == ["added page 1", PAPER, THESIS]


def test_dump_without_the_newest_item_removes_it_but_lifts_no_restriction(
    run_local_ingest, input_directory, output_directory
):
    run_local_ingest(write_dump(input_directory / "new", EARLY, [("newest", LATE)], readers=EMBARGO), output_directory)
    for _ in range(2):
        assert "remain restricted: 1." in " ".join(
            run_local_ingest(write_dump(input_directory / "unproven", EARLY), output_directory).notes
        )
        assert read_texts(output_directory) == [PAPER]


def test_older_export_does_not_lift_an_aip_restriction(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_aip(input_directory / "new", "2021-01-01T00:00:00", ""), output_directory)
    undated = write_files(input_directory / "csv", {"a.csv": b"id,dc.identifier.uri\n5,http://hdl.handle.net/1/thesis"})
    for older in (
        write_aip(input_directory / "old", "2020-01-01T00:00:00", PUBLIC),
        undated,
        write_dump(input_directory / "dump", EARLY),
    ):
        run_local_ingest(older, output_directory)
        assert THESIS not in read_texts(output_directory)


def write_export(directory, export_kind, is_restricted, other_title="Monday"):
    """An export whose dates do not change with the access of thesis.pdf."""
    if export_kind == "dump":
        database = Database()
        database.add_item("other", other_title, last_modified=EARLY)
        database.add_file(
            database.add_item("thesis"), "thesis.pdf", THESIS_PDF, **{"readers": []} if is_restricted else {}
        )
        return database.write_dump(directory)
    if export_kind == "aip":
        files = [("ORIGINAL", "thesis.pdf", THESIS_PDF, "" if is_restricted else PUBLIC)]
        return write_files(
            directory, build_aip_zip("1/thesis", files=files) | build_aip_zip("1/other", title=other_title)
        )
    if export_kind == "saf":
        contents = "thesis.pdf" + "\tpermissions:-r Staff" * is_restricted
        other = build_saf("b", handle="1/other", values=[("dc.title", other_title)])
        return write_files(directory, build_saf("a", {"thesis.pdf": THESIS_PDF}, contents, handle="1/thesis") | other)
    sheet = f"filename,dc.title,local.embargo.lift\nthesis.pdf,T,{'2999-01-01' * is_restricted}\n,{other_title},"
    return write_files(directory, {"sheet.csv": sheet.encode(), "thesis.pdf": THESIS_PDF})


@pytest.mark.parametrize("export_kind", ["dump", "aip", "saf", "sheet"])
def test_new_export_lifts_a_restriction_but_a_replayed_one_does_not(
    run_local_ingest, input_directory, output_directory, export_kind
):
    for is_restricted in (False, True, False):
        result = run_local_ingest(write_export(input_directory, export_kind, is_restricted), output_directory)
    assert read_texts(output_directory) == [] and "remain restricted: 1." in " ".join(result.notes)
    result = run_local_ingest(
        write_export(input_directory, export_kind, False, other_title="Wednesday"), output_directory
    )
    assert read_texts(output_directory) == [THESIS] and "this run lifted (1): thesis.pdf" in " ".join(result.notes)


def test_a_dump_is_recognised_in_another_format_and_compression(run_local_ingest, input_directory, output_directory):
    database = Database()
    database.add_file(database.add_item("thesis"), "thesis.pdf", THESIS_PDF)
    run_local_ingest(database.write_dump(input_directory), output_directory)
    policy = database.tables["resourcepolicy"].pop(-2)
    run_local_ingest(database.write_dump(input_directory), output_directory)
    database.tables["resourcepolicy"].insert(0, policy)
    run_local_ingest(
        write_files(input_directory, {"site.sql": gzip.compress(database.build_dump("inserts"))}), output_directory
    )
    assert read_texts(output_directory) == []


def test_undated_export_lifts_a_restriction_only_if_it_replaces_the_last(
    run_local_ingest, input_directory, output_directory
):
    run_local_ingest(write_export(input_directory / "saf-2030-01-02", "saf", True), output_directory)
    for name, expected in (("backup", []), ("saf-2030-01-01", []), ("saf-2030-01-03", [THESIS])):
        run_local_ingest(write_export(input_directory / name, "saf", False, other_title=name), output_directory)
        assert read_texts(output_directory) == expected


def test_old_modified_time_keeps_a_file_restricted_after_touch(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_export(input_directory, "saf", True), output_directory)
    run_local_ingest(backdate_files(write_export(input_directory, "saf", False)), output_directory)
    run_local_ingest(write_export(input_directory, "saf", False), output_directory)
    assert read_texts(output_directory) == []


def test_output_without_history_requires_a_later_date(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_dump(input_directory, EARLY, readers=EMBARGO), output_directory)
    (output_directory / "_exports.json").unlink()
    run_local_ingest(input_directory, output_directory)
    run_local_ingest(write_dump(input_directory, EARLY), output_directory)
    assert read_texts(output_directory) == [PAPER]
    run_local_ingest(write_dump(input_directory, LATE), output_directory)
    assert sorted(read_texts(output_directory)) == [PAPER, THESIS]


def test_a_copy_of_an_old_dump_restores_no_deleted_item(run_local_ingest, input_directory, output_directory):
    for others in ([("deleted", EARLY)], [], [("deleted", EARLY)]):
        run_local_ingest(write_dump(input_directory, LATE, others), output_directory)
    assert sorted(read_texts(output_directory)) == [PAPER, THESIS]


@pytest.mark.parametrize(
    ("names", "last_modified"), [(("mon", "tue"), EARLY), (("2030-01-01", "2030-01-02"), "2022-01-01")]
)
def test_an_item_that_the_later_of_two_dumps_lacks_is_deleted(input_directory, names, last_modified):
    write_dump(input_directory / names[0], LATE, [("deleted", last_modified)])
    write_dump(input_directory / names[1], LATE, [("added", "2021-06-01")])
    assert sorted(read_site(input_directory).items) == ["1/added", "1/paper", "1/thesis"]


def test_a_copy_of_an_old_export_restores_no_deleted_file(run_local_ingest, input_directory, output_directory):
    for files in ({"thesis.pdf": THESIS_PDF}, {}, {"thesis.pdf": THESIS_PDF}):
        run_local_ingest(write_files(input_directory, build_saf("a", files, handle="1/thesis")), output_directory)
    assert read_texts(output_directory) == []


def test_a_second_site_with_the_default_prefix_is_refused(run_local_ingest, input_directory, output_directory):
    for name, version in (("first", 9), ("upgraded", 5), ("second", 5)):
        database = Database(version, prefix="123456789")
        for handle in "ab":
            database.add_item(handle, f"{name == 'second'} {handle}")
        database.write_dump(input_directory / name)
    assert len(read_site(input_directory / "first", input_directory / "upgraded").items) == 2
    with pytest.raises(UsageError, match="different sites"):
        read_site(input_directory)
    run_local_ingest(input_directory / "first", output_directory)
    run_local_ingest(input_directory / "second", output_directory, prune=True)
    assert ["different sites" in str(row) for row in read_rows(output_directory, "errors")] == [True]
    assert pq.read_table(output_directory / "items")["title"].to_pylist() == ["False a", "False b"]


def test_stored_digest_does_not_depend_on_class_or_field_names():
    def compute_digest(policy_type, group):
        policies = (policy_type(group, date(2030, 1, 1), None),)
        file = Bitstream("a.pdf", "ORIGINAL", Source("a.pdf"), policies=policies, bundle_policies=policies)
        return history._compute_digest(Item(key="1/a", policies=policies, files=[file]), ["Anonymous"])

    renamed_type = namedtuple("Permission", "principal first_day last_day")
    assert compute_digest(Policy, "Staff") == compute_digest(renamed_type, "Staff") != compute_digest(Policy, "Campus")
