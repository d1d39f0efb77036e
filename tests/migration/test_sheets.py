import re

import openpyxl
import pytest
import yaml

from pipelines.migrate import main
from tests.support.dumps import SECRET, Database, build_access_cases
from tests.support.exports import build_aip_zip, build_saf
from tests.support.files import write_files
from transforms.migration import writers

_FIRST_COLUMNS = {
    "communities": "community_id name short_description introductory_text parent_type parent_id has_child",
    "collections": "collection_id name short_description introductory_text parent_type submitter_group_id "
    "admin_group_id parent_id has_child",
    "items": "dc.title parent_type parent_id",
    "eperson": "eperson_id firstname lastname phone netid",
    "group": "eperson_group_id name",
    "eperson2group": "eperson_group_id eperson_id",
}
_FORMULA_LIKE_TEXTS = [
    "'=quoted",
    "'Tis so",
    "=1+1",
    "1/2",
    "12345678901234567890123",
    "+1",
    "http://a.example",
    "<r><t>x</t></r>",
    "{=A1}",
    "ends in \\",
    "0",
]


def read_workbook(out):
    return {worksheet.title: list(worksheet.rows) for worksheet in openpyxl.load_workbook(out / "dspace.xlsx")}


def get_cell_values(worksheet):
    return [[cell.value for cell in row] for row in worksheet]


def build_database(titles):
    database = Database()
    for number, title in enumerate(titles):
        database.add_item(f"n{number}", title)
    return database


def test_the_six_sheets_start_with_the_known_columns_and_codes(run_migrate, input_directory, output_directory):
    database = Database(1.4)
    database.add_item("a")
    database.add_row(
        "community2community", parent_comm_id=database.add_object("community", "top", name="Top"), child_comm_id=1
    )
    database.write_dump(input_directory)
    run_migrate()
    worksheets = read_workbook(output_directory)
    assert list(worksheets)[:9] == [*_FIRST_COLUMNS, "files", "item2collection", "redirects"]
    leading_cells = {
        name: [row[: len(columns.split())] for row in get_cell_values(worksheets[name])]
        for name, columns in _FIRST_COLUMNS.items()
    }
    assert {name: " ".join(rows.pop(0)) for name, rows in leading_cells.items()} == _FIRST_COLUMNS
    assert leading_cells == {
        "communities": [["2", "Top", None, None, "0", None, "1"], ["1", "Faculty", None, None, "2", "2", "1"]],
        "collections": [["1", "Theses", "About Theses", None, "2", None, "1", "1", "1"]],
        "items": [["A title", "1", "1"]],
        "eperson": [["1", "Given", None, None, None]],
        "group": [["0", "Anonymous"], ["1", "Administrator"]],
        "eperson2group": [["1", "1"]],
    }


def test_formula_like_text_is_escaped_reversibly(run_migrate, input_directory, output_directory, read_sheet):
    build_database(_FORMULA_LIKE_TEXTS).write_dump(input_directory)
    run_migrate()
    assert [(row[0].value, row[0].data_type) for row in read_workbook(output_directory)["items"][1:]] == [
        (text, "s") for text in _FORMULA_LIKE_TEXTS
    ]
    assert any("formula" in note for note in run_migrate(format="csv").notes)
    written = [row["dc.title"] for row in read_sheet("items")]
    assert not any(text.startswith(tuple("=+-@\t\r")) for text in written)
    migration = yaml.safe_load((output_directory / "dspace_migration/migrations/dspace_items.yml").read_text())
    *constants, column = migration["process"]["field_dc_title"][0]["source"]
    pattern, replacement = (migration["source"]["constants"][name.partition("/")[2]] for name in constants)
    assert (column, [re.sub(pattern.strip("/"), replacement, text) for text in written]) == (
        "dc.title",
        _FORMULA_LIKE_TEXTS,
    )
    run_migrate(format="workbench")
    written = [row["dc.title"] for row in read_sheet("workbench") if row["id"].startswith("item-")]
    assert not any(text.startswith(tuple("=+-@\t\r")) for text in written)
    assert list(map(str.strip, written)) == list(map(str.strip, _FORMULA_LIKE_TEXTS))


@pytest.mark.parametrize("text", ["ab" * 20_000, "\U0001f600" * 17_000], ids=["long", "long in UTF-16"])
def test_value_over_the_cell_limit_is_split_without_loss(run_migrate, input_directory, output_directory, text):
    build_database([text]).write_dump(input_directory)
    assert any("too long" in note for note in run_migrate().notes)
    worksheets = read_workbook(output_directory)
    assert "long_values" in worksheets["items"][1][0].value
    parts = get_cell_values(worksheets["long_values"])[1:]
    assert {tuple(part[:3]) for part in parts} == {("items", "2", "dc.title")}
    assert "".join(part[4] for part in parts) == text


def test_rows_over_the_sheet_limit_continue_in_another_sheet(
    run_migrate, input_directory, output_directory, monkeypatch
):
    monkeypatch.setattr(writers, "MAX_SHEET_ROWS", 3)
    build_database("abc").write_dump(input_directory)
    run_migrate()
    worksheets = read_workbook(output_directory)
    assert [[row[0] for row in get_cell_values(worksheets[name])] for name in ("items", "items_2")] == [
        ["dc.title", "a", "b"],
        ["dc.title", "c"],
    ]


@pytest.mark.parametrize("second", ["Abel", "A|bel", "A||bel", "Abel|"])
def test_value_order_languages_and_collections_are_preserved(run_migrate, input_directory, read_sheet, second):
    database = Database(5)
    item = database.add_item("a")
    authors = [("Zed", None), (second, "de"), ("Mid", "en")]
    for index, (name, language) in reversed(list(enumerate(authors))):
        database.add_value(item, "dc.contributor.author", name, index, language)
    database.add_row("collection2item", item_id=item, collection_id=database.add_collection("b", "Other"))
    database.write_dump(input_directory)
    migration = run_migrate(format="csv")
    match = re.search(r"U\+(\w+)", " ".join(migration.notes))
    separator = chr(int(match[1], 16)) if match else "||"
    (row,) = read_sheet("items")
    assert row["dc.contributor.author"].split(separator) == ["Zed", second, "Mid"]
    assert row["dc.contributor.author@language"].split(separator) == ["", "de", "en"]
    assert [tuple(link.values()) for link in read_sheet("item2collection")] == [("1", "1", "1"), ("1", "2", "0")]
    assert not any(balance.unexplained for balance in migration.balances)


@pytest.mark.parametrize("output_format", ["csv", "workbench"])
def test_hidden_values_are_only_in_not_imported_and_passwords_are_omitted(
    run_migrate, input_directory, output_directory, output_format
):
    database = Database()
    item = database.add_item("a")
    database.add_value(item, "dc.description.provenance", "words of provenance")
    database.add_value(item, "local.note", "words of a note")
    database.add_value(database.collection, "dc.rights.license", "words of the collection's licence")
    database.add_file(item, "license.txt", b"words of the licence", bundle="LICENSE")
    database.write_dump(input_directory)
    run_migrate(format=output_format, hide_fields=["local.note"])
    written = {file.name: file.read_text() for file in output_directory.rglob("*.*") if file.suffix in (".csv", ".yml")}
    assert {name: text.count("words of") for name, text in written.items() if "words of" in text} == {
        "not_imported.csv": 4
    }
    assert not [
        name for name, text in written.items() if SECRET in text or (name.endswith(".yml") and "not_imported" in text)
    ]


def test_every_old_address_is_redirected(run_migrate, input_directory, read_sheet):
    database = Database(9)
    item = database.add_item("5")
    database.add_row("handle", handle="1/5.2", resource_type_id=2, resource_id=item)
    public, restricted = database.add_file(item, "a b.pdf"), database.add_file(item, "closed.pdf", readers=[])
    database.write_dump(input_directory)
    run_migrate(format="csv")
    targets = {row["redirect_source"]: row["redirect_target"] for row in read_sheet("redirects")}
    for address in (
        "handle/1/5",
        "handle/1/5.2",
        f"items/{item}",
        f"bitstreams/{restricted}/download",
        "bitstream/1/5/2/closed.pdf",
    ):
        assert targets[address] == read_sheet("items")[0]["alias"]
    for address in ("bitstream/1/5/1/a b.pdf", "bitstream/handle/1/5/a b.pdf", f"bitstreams/{public}/download"):
        assert targets[address] == read_sheet("files")[0]["uri"].replace("public:/", "/sites/default/files")
    assert targets["handle/1/c1"] == read_sheet("collections")[0]["alias"]


def test_the_command_ends_with_a_reconciliation(input_directory, output_directory, capsys):
    database, access = build_access_cases(9)
    database.add_file(None, "orphan")
    write_files(
        database.write_dump(input_directory),
        build_saf("again", {"open.pdf": b"open"}, handle="1/open")
        | build_aip_zip("1/x", "COLLECTION", children=[("ITEM", "1/y")]),
    )
    assert main(["--input", str(input_directory), "--output", str(output_directory), "--strict"]) == 3
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    count = len(access)
    assert f"items {count + 1} {count} less 1 repeats of an item" in lines
    assert f"files {count + 2} {count} less 1 repeats of a file, less 1 files of no item" in lines
    assert any(line.startswith("1/y ") for line in lines)


def test_unexplained_row_count_fails_the_run(input_directory, output_directory, capsys, monkeypatch):
    monkeypatch.setattr("transforms.migration.content_sheets.sort_communities", lambda _: [])
    assert main(["--input", str(Database().write_dump(input_directory)), "--output", str(output_directory)]) == 1
    assert "less 1 UNEXPLAINED" in capsys.readouterr().out


def test_default_encoding_decodes_a_sheet(input_directory, output_directory, read_sheet, capsys):
    write_files(input_directory, {"sheet.csv": "id,dc.title\n1,\u0141\u00f3d\u017a".encode("cp1250")})
    arguments = ["--input", str(input_directory), "--output", str(output_directory), "--format", "csv"]
    assert main(arguments) == 1 and "--default-encoding" in capsys.readouterr().err
    assert main([*arguments, "--default-encoding", "unknown"]) == 2 and "'unknown'" in capsys.readouterr().err
    assert main([*arguments, "--default-encoding", "windows-1250"]) == 0
    assert [row["dc.title"] for row in read_sheet("items")] == ["\u0141\u00f3d\u017a"]
