import os
from datetime import date

import pyarrow.parquet as pq
import pytest

from tests.support.dumps import SECRET, Database, build_access_cases
from tests.support.exports import build_aip_zip, build_bag, build_saf
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import run_python
from tests.support.tables import assert_consistent, dump_output, read_rows, read_rows_by_file, read_statuses, read_texts

_RESTRICTED = ("embargoed", "restricted", "withdrawn")


def read_table_rows(out, name):
    return pq.read_table(out / name).to_pylist()


def test_pages_reference_their_items_and_restricted_files_are_withheld(run_ingest, input_directory, output_directory):
    database, access = build_access_cases(6, lambda name: make_pdf(f"<{name}>", images={1: [1]}))
    database.write_dump(input_directory)
    run_ingest(input_directory / "site.sql", output_directory, assetstores={0: input_directory / "assetstore"})
    assert_consistent(output_directory)
    documents = {row["filename"]: row for row in read_rows(output_directory, "documents")}
    assert {name: (row["access"], row["status"]) for name, row in documents.items()} == {
        name: (expected, "withheld" if expected in _RESTRICTED else "ok") for name, expected in access.items()
    }
    assert documents["embargoed.pdf"]["embargo_until"] == date(2999, 1, 1)
    assert [documents["open.pdf"][name] for name in ("item_id", "handle", "bundle", "title")] == [
        "1/open",
        "1/open",
        "ORIGINAL",
        "Title of open",
    ]
    assert [(row["handle"], row["access"]) for row in read_rows_by_file(output_directory, "pages")["unlisted.pdf"]] == [
        ("1/unlisted", "unlisted")
    ]
    assert [row["access"] for row in read_rows_by_file(output_directory, "images")["unlisted.pdf"]] == ["unlisted"]
    items = {row["item_id"]: row for row in read_table_rows(output_directory, "items")}
    assert (items["1/open"]["collection_ids"], items["1/withdrawn"]["state"]) == (["1/c1"], "withdrawn")
    assert [(row["name"], row["community_ids"]) for row in read_table_rows(output_directory, "collections")] == [
        ("Theses", ["1/c0"])
    ]
    assert [row["name"] for row in read_table_rows(output_directory, "communities")] == ["Faculty"]
    output_text = dump_output(output_directory)
    assert "<open> page 1" in output_text
    restricted_texts = [
        f"<{name.removesuffix('.pdf')}>" for name, expected in access.items() if expected in _RESTRICTED
    ]
    assert not [
        text
        for text in (*restricted_texts, "Title of withdrawn", "Title of closed-item", SECRET, "staff@")
        if text in output_text
    ]

    run_ingest(input_directory, output_directory, include_closed=True)
    assert {row["filename"]: row["access"] for row in read_rows(output_directory, "pages")} == access
    assert "Title of withdrawn" in dump_output(output_directory)


def test_only_original_bundle_is_extracted_and_types_are_detected_from_content(
    run_local_ingest, input_directory, output_directory
):
    database = Database()
    item = database.add_item("a")
    database.add_file(item, "no extension", make_pdf("unregistered"), bitstream_format_id=3)
    database.add_file(item, "fake.pdf", b"only text")
    database.add_file(item, "real.pdf", make_pdf("real"))
    database.add_file(
        item, "data.zip", make_zip(build_saf("x", {"inner.pdf": make_pdf("inner")})), bitstream_format_id=3
    )
    for bundle in ("TEXT", "LICENSE", "SWORD"):
        database.add_file(item, bundle, make_pdf(bundle), bundle=bundle)
    database.add_file(item, "deleted.pdf", make_pdf("deleted"), deleted=True)
    run_local_ingest(database.write_dump(input_directory), output_directory)
    assert read_texts(output_directory) == ["real page 1", "unregistered page 1"]
    assert sorted(row["status"] for row in read_rows(output_directory, "documents")) == ["ok"] * 2 + ["skipped"] * 5
    counts = {
        row["name"]: (row["file_count"], row["mismatch_count"]) for row in read_table_rows(output_directory, "formats")
    }
    assert counts == {"Adobe PDF": (5, 1), "Unknown": (2, 1), "PNG": (0, 0)}


def test_each_bad_file_is_an_error_with_its_handle_until_it_is_repaired(
    run_local_ingest, input_directory, output_directory
):
    database = Database(1.4)
    for name in ("missing", "empty", "short", "altered", "good"):
        database.add_file(database.add_item(name), f"{name}.pdf", make_pdf(name))
    database.write_dump(input_directory)
    missing, empty, short, altered, _ = (input_directory / "assetstore" / path for path in database.assets)
    missing.unlink()
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-1])
    altered.write_bytes(altered.read_bytes().replace(b"600", b"601"))
    write_files(input_directory, build_aip_zip("2/1", "COLLECTION", children=[("ITEM", "2/5")]))
    run_local_ingest(input_directory, output_directory)
    assert {row["handle"]: row["code"] for row in read_rows(output_directory, "errors")} == {
        "1/missing": "file_missing",
        "1/empty": "empty_file",
        "1/short": "checksum_mismatch",
        "1/altered": "checksum_mismatch",
        "2/5": "file_missing",
    }
    assert read_texts(output_directory) == ["good page 1"]
    run_local_ingest(write_files(database.write_dump(input_directory), build_aip_zip("2/5")), output_directory)
    assert (read_rows(output_directory, "errors"), len(read_texts(output_directory))) == ([], 5)


def test_hidden_fields_are_omitted_and_the_option_is_persisted(run_local_ingest, input_directory, output_directory):
    database = Database()
    item = database.add_item("a")
    for field in ("dc.description.provenance", "person.email", "local.note", "dc.subject"):
        database.add_value(item, field, f"text of {field}")
    database.add_value(item, "dc.type", "text of a secured value", security_level=2)
    run_local_ingest(database.write_dump(input_directory / "site"), output_directory)
    assert "text of local.note" in dump_output(output_directory)
    run_local_ingest(
        write_files(input_directory / "plain", {"a.pdf": make_pdf()}), output_directory, hide_fields=["local.*"]
    )
    assert "text of local.note" not in dump_output(output_directory)
    run_local_ingest(input_directory / "site", output_directory)
    assert [value["value"] for value in read_table_rows(output_directory, "items")[0]["metadata"]] == [
        "A title",
        "text of dc.subject",
    ]


@pytest.mark.parametrize("input_path", ["", "**/*.pdf", "item/closed.pdf", "item/sub", "bag/data/ORIGINAL"])
def test_restricted_file_is_withheld_through_any_input_path_or_link(
    run_ingest, input_directory, output_directory, input_path
):
    contents = "closed.pdf\tpermissions:-r Staff\nsub/deep.pdf\tpermissions:-r Staff"
    write_files(
        input_directory,
        build_saf(
            "item", {name: make_pdf("closed") for name in ("closed.pdf", "sub/deep.pdf", "unlisted.pdf")}, contents
        ),
    )
    write_files(input_directory, build_bag("1/5", make_pdf("closed"), policy="") | {"plain.pdf": make_pdf("plain")})
    (input_directory / "symbolic.pdf").symlink_to(input_directory / "item/closed.pdf")
    os.link(input_directory / "item/closed.pdf", input_directory / "hard.pdf")
    run_ingest([input_directory / input_path, input_directory / "plain.pdf"], output_directory)
    assert read_texts(output_directory) == ["plain page 1"]
    assert {(row["status"], row["access"]) for row in read_rows(output_directory, "documents")} == {
        ("ok", "unmanaged"),
        ("withheld", "restricted"),
    }


def test_assetstore_has_unknown_access_until_its_database_is_read(run_local_ingest, input_directory, output_directory):
    database = Database()
    database.add_file(database.add_item("a"), "a.pdf", make_pdf("closed"), readers=[])
    database.add_file(None, "orphan.pdf", make_pdf("orphan"))
    result = run_local_ingest(database.write_dump(input_directory) / "assetstore", output_directory)
    assert [row["access"] for row in read_rows(output_directory, "pages")] == ["unknown"] * 2
    assert "some may be restricted" in result.notes[0]
    for inputs in (input_directory, input_directory / "assetstore"):
        run_local_ingest(inputs, output_directory)
        assert ([row["status"] for row in read_rows(output_directory, "documents")], read_texts(output_directory)) == (
            ["withheld"],
            [],
        )


def test_assetstore_of_a_truncated_dump_is_not_read(run_local_ingest, input_directory, output_directory):
    database, _ = build_access_cases(9, make_pdf)
    run_local_ingest(
        write_files(database.write_dump(input_directory), {"site.sql": database.build_dump()[:-300]}), output_directory
    )
    assert read_statuses(output_directory, input_directory) == {"site.sql": "export_damaged"}


def test_summary_reports_the_limitations_of_the_export(input_directory, output_directory):
    values = [("local.release", "2999-01-01")]
    write_files(
        input_directory,
        build_saf("a", {"a.pdf": make_pdf(), "license.txt": b"x"})
        | build_saf("b", {"b.pdf": make_pdf()}, values=values),
    )
    process = run_python(
        "-m",
        "pipelines",
        "ingest",
        "--input",
        input_directory,
        "--output",
        output_directory,
        "--embargo-field",
        "local.release",
    )
    assert process.returncode == 0
    for expected in ("has no policies", "1 unknown", "1 embargoed", "1 withheld", "not in ORIGINAL: 1 LICENSE"):
        assert expected in process.stdout


def test_run_on_plain_files_imports_no_dspace_module(input_directory, output_directory):
    script = (
        "import sys; from pipelines.ingest import main; main(sys.argv[1:]); "
        "print([name for name in sys.modules if name.startswith(('transforms.dspace', 'openpyxl', 'pg8000'))])"
    )
    process = run_python(
        "-c",
        script,
        "--input",
        write_files(input_directory, {"a.pdf": make_pdf(), "a.csv": b"text"}),
        "--output",
        output_directory,
    )
    assert process.stdout.endswith("[]\n")
    assert [pq.read_table(output_directory / name).num_rows for name in ("pages", "items", "formats")] == [1, 0, 0]


def test_restricted_file_is_not_read_if_its_record_is_missing_or_a_sheet_names_it(
    run_local_ingest, input_directory, output_directory
):
    restricted_files = {"thesis.pdf": make_pdf("closed")}
    restricted_contents = "thesis.pdf\tpermissions:-r Staff"
    files = build_saf("lost", restricted_files, restricted_contents, handle="1/1") | build_saf(
        "named", restricted_files, restricted_contents
    )
    files |= build_saf("half", restricted_files, handle="1/2", values=[("local.embargo.lift", "2999-01-01")])
    del files["lost/dublin_core.xml"], files["half/dublin_core.xml"]
    files |= {"named/old/draft.pdf": make_pdf("closed"), "list.csv": b"filename,dc.title\nnamed/thesis.pdf,T"}
    files |= build_saf("open", {"a.pdf": make_pdf("open")}) | {"open/other/b.pdf": make_pdf("plain")}
    files |= {"ITEM@1-3.zip": make_zip(restricted_files), "ITEM@1-4.zip": make_zip(restricted_files)[:-30]}
    for _ in range(2):
        run_local_ingest(write_files(input_directory, files), output_directory)
        assert read_texts(output_directory) == ["open page 1", "plain page 1"]
        assert sorted((row["handle"], row["code"]) for row in read_rows(output_directory, "errors")) == [
            ("1/1", "export_damaged"),
            ("1/2", "export_damaged"),
            ("1/3", "export_damaged"),
            ("1/4", "archive_damaged"),
        ]


def test_aip_without_its_record_yields_no_plain_file(run_local_ingest, input_directory, output_directory):
    run_local_ingest(
        write_files(input_directory / "alone", {"ITEM@1-5.zip": make_zip({"thesis.pdf": make_pdf("thesis")})}),
        output_directory,
    )
    assert (read_texts(output_directory), [row["code"] for row in read_rows(output_directory, "errors")]) == (
        [],
        ["export_damaged"],
    )
    payload = {"bitstream_7.pdf": make_pdf("thesis")}
    run_local_ingest(
        write_files(input_directory / "others", {"renamed.zip": make_zip(payload), **payload}), output_directory
    )
    assert [row["access"] for row in read_rows(output_directory, "pages")] == ["unknown"] * 2
