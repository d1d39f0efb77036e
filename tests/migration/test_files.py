import hashlib
import re
from pathlib import Path

import pytest
import yaml

from schemas.codes import RunError, UsageError
from tests.support.dumps import Database, build_access_cases
from tests.support.exports import build_saf
from tests.support.files import make_pdf, make_zip, write_files


def read_copies(out, area):
    return sorted(file.read_bytes() for file in (out / "files" / area).rglob("*") if file.is_file())


def test_only_permanently_public_records_are_published(run_migrate, input_directory, output_directory, read_sheet):
    database, access = build_access_cases(9)
    database.add_file(database.add_item("leased"), "leased.pdf", readers=[("Anonymous", None, "2999-01-01")])
    write_files(database.write_dump(input_directory), build_saf("a", {"unknown.pdf": b"unknown"}, handle="2/unknown"))
    run_migrate(format="csv", copy_files=True)
    public = sorted(name for name, expected in access.items() if expected == "public")
    files = {row["name"]: row for row in read_sheet("files")}
    assert {name: (row["uri"].partition(":")[0], row["published"]) for name, row in files.items()} == {
        name: ("public", "1") if name in public else ("private", "0") for name in (*access, "leased.pdf", "unknown.pdf")
    }
    assert read_copies(output_directory, "public") == [name.removesuffix(".pdf").encode() for name in public]
    assert (files["embargoed.pdf"]["embargo_until"], files["one-group.pdf"]["readers"]) == ("2999-01-01", "Campus")
    unpublished = {row["handle"] for row in read_sheet("items") if row["published"] != "1"}
    assert unpublished == {"1/closed-item", "1/withdrawn", "1/draft", "1/unlisted", "2/unknown"}


def test_migrations_read_existing_columns_and_map_access(run_migrate, input_directory, output_directory, read_sheet):
    database, _ = build_access_cases(9)
    for field in ("local.a_very_long_name.with_one_ending", "local.a_very_long_name.with_another", "local.odd: 'name"):
        database.add_value(database.add_item(field), field, "text", language="en")
    database.write_dump(input_directory)
    run_migrate(format="csv")
    migrations = {
        file.stem: yaml.safe_load(file.read_text())
        for file in (output_directory / "dspace_migration/migrations").iterdir()
    }
    declared = {(row["bundle"], row["field"]) for row in read_sheet("drupal_fields")}
    for migration in migrations.values():
        source, rows = migration["source"], read_sheet(Path(migration["source"]["path"]).stem)
        assert len({row[source["ids"][0]] for row in rows}) == len(rows) and source["escape"] != "\\"
        assert set(migration["migration_dependencies"]["required"]) <= migrations.keys()
        for field, steps in migration["process"].items():
            first = steps[0] if isinstance(steps, list) else steps
            source_columns = first if isinstance(first, str) else first.get("source", [])
            assert all(
                name in rows[0] or name.startswith(("@", "constants/"))
                for name in ([source_columns] if isinstance(source_columns, str) else source_columns)
            )
            assert (
                not field.startswith("field_")
                or (migration["destination"]["default_bundle"], field.split("/")[0]) in declared
            )
    assert all(re.fullmatch(r"[a-z0-9_]{1,32}", field) for _, field in declared) and len(declared) == len(
        read_sheet("drupal_fields")
    )
    for name in ("communities", "collections", "items", "media"):
        assert migrations[f"dspace_{name}"]["process"]["status"] == "published"
    processes = migrations["dspace_items"]["process"].values()
    filled = [
        steps[0]["source"][-1] for steps in processes if isinstance(steps, list) and steps[-1].get("map") == {"": "-"}
    ]
    assert filled and filled == [column for column in read_sheet("items")[0] if "@" in column]
    assert "dspace_files" not in str(migrations["dspace_items"])


def test_workbench_never_uploads_or_publishes_a_restricted_file(
    run_migrate, input_directory, output_directory, read_sheet
):
    database, access = build_access_cases(9)
    item = database.add_item("long", "T" * 300)
    for field, text in (("dc.contributor.author", "A|B"), ("dc.subject", "1984"), ("dc.date.issued", "2019-13")):
        database.add_value(item, field, text)
    database.write_dump(input_directory)
    run_migrate(format="workbench")
    rows, settings = read_sheet("workbench"), yaml.safe_load((output_directory / "workbench.yml").read_text())
    uploads = [row for row in rows if row["file"] and not row["file"].startswith("private://")]
    assert sorted((output_directory / row["file"]).read_text() + ".pdf" for row in uploads) == sorted(
        name for name in access if access[name] == "public"
    )
    assert all(
        row["checksum"] == hashlib.md5((output_directory / row["file"]).read_bytes()).hexdigest() for row in uploads
    )
    private = [row for row in rows if row["file"].startswith("private://")]
    assert [(row["published"], row["field_model"]) for row in private] == [("0", "Binary")] * (
        len(access) - len(uploads)
    )
    assert all((output_directory / "files" / row["file"].replace(":/", "")).exists() for row in private)
    ids = [row["id"] for row in rows]
    assert all(row["parent_id"] in ("", *ids[:index]) for index, row in enumerate(rows)) and len(set(ids)) == len(ids)
    (long,) = (row for row in rows if row["field_identifier"] == "1/long")
    assert (len(long["title"]), long["field_full_title"], long["field_edtf_date_issued"]) == (255, "T" * 300, "")
    assert long["field_linked_agent"].split(settings["subdelimiter"]) == ["relators:aut:person:A|B"]
    assert {column for column in long if "." in column} <= set(settings["ignore_csv_columns"])


def test_copies_get_safe_and_unique_names(run_migrate, input_directory, output_directory, read_sheet):
    database = Database()
    item = database.add_item("a")
    names = ["same.pdf", "same.pdf", "../../up", "a/b:c.pdf", "x" * 400, "shell.php", ".htaccess", "\u8ad6\u6587.pdf"]
    for number, name in enumerate(names):
        database.add_file(item, name, b"<?php" if name == "shell.php" else make_pdf(str(number)))
    database.write_dump(input_directory)
    run_migrate(format="csv", copy_files=True)
    assert read_copies(output_directory, "public") == sorted(database.assets.values())
    for row in read_sheet("files"):
        assert hashlib.md5(Path(row["path"]).read_bytes()).hexdigest() == row["checksum"]
        assert re.fullmatch(r"[A-Za-z0-9][\w-]{0,120}\.(pdf|txt)", Path(row["path"]).name, re.ASCII)


def test_a_bad_file_is_listed_and_not_imported(run_migrate, input_directory, output_directory, read_sheet):
    database = Database()
    database.add_file(database.add_item("good"), "good", b"good")
    database.add_file(database.add_item("altered"), "altered", checksum="0" * 32)
    database.add_file(database.add_item("missing"), "missing", internal_id="1234567")
    database.write_dump(input_directory)
    run_migrate(format="csv", copy_files=True)
    assert {row["handle"]: row["code"] for row in read_sheet("problems")} == {
        "1/altered": "checksum_mismatch",
        "1/missing": "file_missing",
    }
    assert ([row["name"] for row in read_sheet("files") if row["uri"]], read_copies(output_directory, "public")) == (
        ["good"],
        [b"good"],
    )


def test_second_migration_removes_the_public_copy_of_a_restricted_file(
    run_migrate, input_directory, output_directory, run_local_ingest, tmp_path
):
    for readers in ([("Anonymous", None, None)], []):
        database = Database()
        database.add_file(database.add_item("a"), "a.pdf", make_pdf(), readers=readers)
        write_files(input_directory, {"all.zip": make_zip({"site.sql": database.build_dump(), **database.assets})})
        run_migrate(copy_files=True)
        write_files(output_directory, {"notes.txt": b"mine"})
    assert (
        read_copies(output_directory, "public"),
        read_copies(output_directory, "private"),
        (output_directory / "notes.txt").exists(),
    ) == ([], [make_pdf()], True)
    assert run_local_ingest(tmp_path, tmp_path / "tables").pages_read == 0


@pytest.mark.parametrize(
    ("files", "error", "expected"),
    [
        ({"a.pdf": make_pdf()}, UsageError, "no DSpace export"),
        (
            {"a.sql": Database().build_dump(), "b.sql": Database().build_dump()},
            UsageError,
            "several databases",
        ),
        ({"a.sql": Database().build_dump()[:-200]}, RunError, "truncated"),
        ({"a.sql": Database().build_dump(), "../out/mine.txt": b"x"}, UsageError, "mine.txt"),
    ],
    ids=range(4),
)
def test_invalid_migration_raises_and_writes_nothing(
    run_migrate, input_directory, output_directory, files, error, expected
):
    write_files(input_directory, files)
    with pytest.raises(error, match=expected):
        run_migrate()
    assert not list(output_directory.glob("[!m]*"))
