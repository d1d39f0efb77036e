from datetime import date

import pytest

from tests.support.dumps import SCHEMA_VERSIONS, Database, build_access_cases
from tests.support.exports import get_access_by_name, get_field_values, get_files_by_name, read_site
from tests.support.files import make_zip, write_files
from transforms.dspace.merging import assign_file_ids


@pytest.mark.parametrize("style", ["copy", "inserts", "column-inserts", "escapes"])
@pytest.mark.parametrize("version", SCHEMA_VERSIONS)
def test_access_rules_apply_in_each_schema_version(input_directory, version, style):
    database, expected = build_access_cases(version)
    site = read_site(database.write_dump(input_directory, style))
    assert not site.failures
    assert get_access_by_name(site) == expected
    assert get_files_by_name(site)["embargoed.pdf"].decision.embargo_until == date(2999, 1, 1)
    assert site.items["1/embargoed"].decision.access == "public"
    # The ids of the item, its bundle, its file, the collection and the community are all 1 before DSpace 6.
    assert [value[:2] for value in site.items["1/open"].metadata] == [("dc.title", "Title of open")]
    assert get_field_values(site.collections["1/c1"], "dc.title") == ["Theses"]
    assert site.collections["1/c1"].parents == ("1/c0",)
    assert [(person.email, person.first_name) for person in site.people.values()] == [("staff@example.org", "Given")]


def test_a_file_keeps_its_id_through_every_upgrade(tmp_path):
    sites = [
        read_site(build_access_cases(version)[0].write_dump(tmp_path / str(version))) for version in SCHEMA_VERSIONS
    ]
    assert len({next(assign_file_ids(site.items["1/open"]))[0] for site in sites}) == 1


@pytest.mark.parametrize(
    ("versions", "on_end_date"),
    [([], "restricted"), (["8.0.2024.02.14", "2024.1"], "restricted"), ([None, "7.6", "9.0.2025.03.12"], "public")],
)
def test_embargo_ends_on_policy_start_date_and_lease_end_depends_on_version(input_directory, versions, on_end_date):
    database = Database()
    for migration_version in versions:
        database.add_row("schema_version", version=migration_version, installed_rank=1)
    database.add_file(database.add_item("a"), "a.pdf", readers=[("Anonymous", "2030-01-10", "2030-01-20")])
    database.write_dump(input_directory)
    by_day = [
        get_access_by_name(read_site(input_directory, today=date(2030, 1, day)))["a.pdf"] for day in (9, 10, 19, 20, 21)
    ]
    assert by_day == ["embargoed", "public", "public", on_end_date, "restricted"]


@pytest.mark.parametrize("version", [4, 9])
def test_unarchived_items_and_orphan_files_are_classified(input_directory, version):
    database = Database(version)
    live = database.add_item("live")
    database.add_file(live, "live.pdf")
    database.add_file(live, "deleted.pdf", deleted=True)
    database.add_file(None, "orphan.pdf")
    collection = database.tables["collection"][0]
    collection["logo_bitstream_id"] = database.add_file(None, "logo.png")
    collection["template_item_id"] = database.add_item(None, "template", in_archive=False)
    database.add_row(
        "workspaceitem", item_id=database.add_item(None, "draft", in_archive=False), collection_id=database.collection
    )
    database.add_row("versionitem", item_id=database.add_item("live.1", "superseded", in_archive=False))
    site = read_site(database.write_dump(input_directory))
    states = {get_field_values(item, "dc.title")[0]: item.state for item in site.items.values()}
    assert states == {"A title": "live", "template": "template", "draft": "draft", "superseded": "superseded"}
    assert list(get_files_by_name(site)) == ["live.pdf"]
    assert +site.excluded == {"deleted files": 1, "logos": 1, "files of no item": 1, "assetstore files of no item": 3}


@pytest.mark.parametrize("version", SCHEMA_VERSIONS)
def test_authors_keep_their_order_and_a_mapped_item_its_collections(input_directory, version):
    database = Database(version)
    item = database.add_item("a")
    for index, name, language in ((10, "Third", "*"), (2, "Second", ""), (1, "First", "de")):
        database.add_value(item, "dc.contributor.author", name, index, language)
    database.add_row("collection2item", item_id=item, collection_id=database.add_collection("b0", "Other"))
    (record,) = read_site(database.write_dump(input_directory)).items.values()
    assert [value[1:3] for value in record.metadata][1:] == [("First", "de"), ("Second", None), ("Third", None)]
    assert record.parents == ("1/c1", "1/b0")


def test_non_contiguous_values_of_an_item_are_read(input_directory):
    database = Database()
    item = database.add_item("a")
    database.add_item("b", "x" * 100_000)
    database.add_value(item, "dc.subject", "late")
    assert [value.value for value in read_site(database.write_dump(input_directory)).items["1/a"].metadata] == [
        "A title",
        "late",
    ]


def test_relationship_authors_are_merged_by_index(input_directory):
    database = Database()
    paper, person, old = database.add_item("paper"), database.add_item("person", " "), database.add_item("person.1")
    database.add_value(person, "person.familyName", "Linked")
    database.add_value(person, "person.givenName", "Author")
    database.add_value(paper, "dc.contributor.author", "Typed first", 0)
    database.add_value(paper, "dc.contributor.author", "Typed last", 2)
    database.add_row(
        "relationship_type", id=1, leftward_type="isAuthorOfPublication", rightward_type="isPublicationOfAuthor"
    )
    for right, newest in ((person, 0), (old, 1)):
        database.add_row(
            "relationship", type_id=1, left_id=paper, right_id=right, left_place=1, latest_version_status=newest
        )
    site = read_site(database.write_dump(input_directory))
    assert get_field_values(site.items["1/paper"], "dc.contributor.author") == [
        "Typed first",
        "Linked, Author",
        "Typed last",
    ]
    assert get_field_values(site.items["1/person"], "relation.isPublicationOfAuthor") == ["1/paper"]


def test_derivative_inherits_the_access_of_its_source(input_directory):
    database = Database(1.4)
    item = database.add_item("a")
    database.add_file(item, "open.pdf")
    database.add_file(item, "closed.pdf", readers=[])
    for bundle, name in (("TEXT", "open.pdf.txt"), ("THUMBNAIL", "closed.pdf.jpg"), ("SWORD", "all.zip")):
        database.add_file(item, name, bundle=bundle)
    restricted = {
        name
        for name, access in get_access_by_name(read_site(database.write_dump(input_directory))).items()
        if access != "public"
    }
    assert restricted == {"closed.pdf", "closed.pdf.jpg", "all.zip"}


def test_each_assetstore_has_a_separate_root(tmp_path):
    database = Database()
    item = database.add_item("a")
    stored = {
        "nested": (0, "1234567"),
        "flat": (1, "7654321"),
        "registered": (1, "-Rsub/a.pdf"),
        "missing": (0, "999999"),
    }
    stored |= {"rootless": (2, "1234567"), "escaping": (1, "-R../secret"), "absolute": (1, f"-R{tmp_path}/secret")}
    for name, (store, internal_id) in stored.items():
        database.add_file(item, name, store_number=store, internal_id=internal_id)
    write_files(tmp_path, dict.fromkeys(("zero/12/34/56/1234567", "one/7654321", "one/sub/a.pdf", "secret"), b"bytes"))
    write_files(tmp_path, {"site.sql": database.build_dump()})
    files = get_files_by_name(read_site(tmp_path / "site.sql", stores={0: tmp_path / "zero", 1: tmp_path / "one"}))
    codes = {name: file.source.problem.code for name, file in files.items() if file.source.problem}
    assert codes == {"missing": "file_missing", "rootless": "unreadable"} | dict.fromkeys(
        ("escaping", "absolute"), "outside_input"
    )
    assert "--assetstore 2=DIR" in files["rootless"].source.problem.detail


def test_assetstore_is_resolved_in_the_zip_of_its_dump(input_directory):
    database, expected = build_access_cases(6)
    site = read_site(
        write_files(input_directory, {"backup.zip": make_zip({"db/backup": database.build_dump(), **database.assets})})
    )
    assert get_access_by_name(site) == expected
    assert not any(file.source.problem for file in get_files_by_name(site).values())
