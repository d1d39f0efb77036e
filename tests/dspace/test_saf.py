from datetime import date

import pytest

from tests.support.exports import (
    build_dublin_core,
    build_saf,
    get_access_by_name,
    get_field_values,
    get_files_by_name,
    read_site,
)
from tests.support.files import make_tar, make_zip, write_files

_BOMB = '<!DOCTYPE d [<!ENTITY e0 "ha">{}]>'.format("".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)))


@pytest.mark.parametrize("directory", ["", "item", "export/collection/7"])
@pytest.mark.parametrize(
    "build_archive",
    [None, make_zip, lambda files: make_tar(files, "gz"), lambda files: make_zip({"in.zip": make_zip(files)})],
)
def test_item_is_detected_at_any_depth_with_unknown_access(input_directory, directory, build_archive):
    files = build_saf(directory, {"a.pdf": b"one", "sub/b.pdf": b"two"}, handle="1/5")
    site = read_site(write_files(input_directory, {"any name": build_archive(files)} if build_archive else files))
    assert list(site.items) == ["1/5"]
    assert get_access_by_name(site) == {"a.pdf": "unknown", "sub/b.pdf": "unknown"}
    assert [file.source.size for file in get_files_by_name(site).values()] == [3, 3]
    assert "some may be restricted" in site.notes[0]


def test_the_record_keeps_its_order_and_languages(input_directory):
    dublin_core = b"""<dublin_core>
        <dcvalue element="contributor" qualifier="author" language="*">Zed,&#x20;A</dcvalue>
        <dcvalue element="title" qualifier="none" language="de"> Ein\x0bTitel&#12;1 </dcvalue>
        <dcvalue element="contributor" qualifier="author" language="">Abel, B</dcvalue>
        <dcvalue element="subject" qualifier=""> </dcvalue></dublin_core>"""
    other_files = {
        "metadata_x.xml": build_dublin_core([("local.note", "n")], "local"),
        "collections": b"1/9\r\n1/2\r\n",
    }
    (item,) = read_site(write_files(input_directory, {"dublin_core.xml": dublin_core, **other_files})).items.values()
    assert [value[:3] for value in item.metadata] == [
        ("dc.contributor.author", "Zed, A", None),
        ("dc.title", "Ein Titel 1", "de"),
        ("dc.contributor.author", "Abel, B", None),
        ("local.note", "n", None),
    ]
    assert item.parents == ("1/9", "1/2")


@pytest.mark.parametrize(
    ("options", "access"),
    [
        ("\tpermissions:-r 'Campus users'", "restricted"),
        ("\tbundle:Original\tpermissions:-r Administrator\tprimary:true ", "restricted"),
        ("    permissions:-r Staff", "restricted"),
        ("\tpermissions:-w Anonymous", "restricted"),
        ("\tpermissions:-r 'Anonymous'", "unknown"),
        ("\tembargo:2999-01-01", "embargoed"),
        ("\tpermissions:-r Staff\tembargo:2012-01-01", "restricted"),
        ("\tembargo:2999-01-01\tpermissions:-r Anonymous", "embargoed"),
        ("\tembargo:next spring", "restricted"),
        ("\tdescription:permissions are granted", "unknown"),
    ],
)
def test_options_in_contents_restrict_a_file(input_directory, options, access):
    site = read_site(
        write_files(input_directory, build_saf("a", {"my file.pdf": b"x"}, f"\ufeff\r\nmy file.pdf{options}\r\n"))
    )
    assert get_access_by_name(site) == {"my file.pdf": access}
    assert get_files_by_name(site)["my file.pdf"].is_original


def test_names_in_contents_resolve_to_a_file_or_an_error(tmp_path):
    write_files(tmp_path, {"secret": b"x", "store/reg/r.pdf": b"x"})
    contents = "CAF\u00c9.pdf\nlicense.txt\n-r -s 0 -f reg/r.pdf\nabsent.pdf\n../../secret\nlink"
    write_files(
        tmp_path,
        build_saf(
            "in/a", {"cafe\u0301.pdf": b"x", "license.txt": b"x", "stray.pdf": b"x", ".DS_Store": b"x"}, contents
        ),
    )
    (tmp_path / "in/a/link").symlink_to(tmp_path / "secret")
    site = read_site(tmp_path / "in", stores={0: tmp_path / "store"})
    assert {
        name: file.source.problem.code if file.source.problem else file.bundle
        for name, file in get_files_by_name(site).items()
    } == {
        "CAF\u00c9.pdf": "ORIGINAL",
        "license.txt": "LICENSE",
        "r.pdf": "ORIGINAL",
        "absent.pdf": "file_missing",
        "../../secret": "outside_input",
        "link": "outside_input",
    }
    assert list((+site.excluded).values()) == [1]


def test_deposited_zip_or_sheet_is_not_parsed_as_an_export(input_directory):
    inner = make_zip(build_saf("other", {"b.pdf": b"x"}))
    files = build_saf("a", {"data.zip": inner, "table.csv": b"dc.title\nrow"})
    for directory in (
        write_files(input_directory / "loose", files),
        write_files(input_directory / "packed", {"all.zip": make_zip(files)}),
    ):
        site = read_site(directory)
        assert len(site.items) == 1
        assert get_files_by_name(site)["data.zip"].source.size == len(inner)


@pytest.mark.parametrize(
    "dublin_core",
    [
        "<dublin_core><dcvalue element='title'>Closed & words</dcvalue>",
        "",
        "<other/>",
        f"{_BOMB}<dublin_core><dcvalue element='title'>&e9;</dcvalue></dublin_core>",
        "<!DOCTYPE d [<!ENTITY e SYSTEM 'handle'>]><dublin_core><dcvalue element='title'>&e;</dcvalue></dublin_core>",
    ],
    ids=["ampersand", "empty", "other root", "bomb", "external entity"],
)
def test_malformed_item_does_not_affect_other_items(input_directory, dublin_core):
    files = build_saf("good", handle="1/1") | build_saf("bad", {"a.pdf": b"x", "sub/b.pdf": b"x"}, handle="1/2")
    site = read_site(write_files(input_directory, files | {"bad/dublin_core.xml": dublin_core.encode()}))
    assert list(site.items) == ["1/1"]
    ((_, problem, handle, _),) = site.failures
    assert (problem.code, handle) == ("export_damaged", "1/2")
    assert "dublin_core.xml" in problem.detail and "Closed" not in problem.detail
    assert not site.excluded["files of no export"]


@pytest.mark.parametrize(
    ("values", "access", "until"),
    [
        ({"local.embargo.lift": "2031-02-03"}, "embargoed", date(2031, 2, 3)),
        ({"local.embargo.lift": "2030-06-15"}, "unknown", None),
        ({"local.embargo.lift": "2030"}, "embargoed", date(2030, 12, 31)),
        ({"local.embargo.lift": "01/07/2030"}, "embargoed", date(2030, 7, 1)),
        ({"local.embargo.lift": "3 March 2012"}, "unknown", None),
        ({"local.embargo.terms": "forever", "local.embargo.lift": "2012-01-01"}, "embargoed", None),
        ({"local.embargo.terms": "6 months"}, "embargoed", None),
        ({"local.embargo.terms": "6 months", "local.embargo.lift": "2012-01-01"}, "unknown", None),
        ({"local.embargo.terms": "No embargo"}, "unknown", None),
        ({"local.release": "2040-01-01"}, "embargoed", date(2040, 1, 1)),
        ({"local.release": "ask the office"}, "embargoed", None),
        ({"local.other": "2040-01-01"}, "unknown", None),
        ({"dc.date.available": "2040-01-01T00:00:00Z"}, "embargoed", date(2040, 1, 1)),
        ({"dc.date.available": "2012-01-01", "dc.rights": "info:eu-repo/semantics/embargoedAccess"}, "embargoed", None),
        ({"dc.date": "info:eu-repo/date/embargoEnd/2012-01-01", "dc.rights": "embargoedAccess"}, "unknown", None),
        ({"dcterms.accessRights": "Restricted Access"}, "restricted", None),
        ({"dc.rights.accessRights": "Restricted to campus users"}, "restricted", None),
        ({"dc.rights.uri": "http://purl.org/coar/access_right/c_14cb"}, "restricted", None),
        ({"dc.rights": "Restricted access until 2012-01-01"}, "unknown", None),
        ({"dc.rights": "Unrestricted access"}, "unknown", None),
        ({"dc.rights": "Embargoed until 3 March 2040"}, "embargoed", date(2040, 3, 3)),
        ({"dc.rights": "Embargoed until 3 March 2012"}, "unknown", None),
        ({"dc.rights": "Acesso Embargado"}, "embargoed", None),
        ({"dc.rights": "No embargo"}, "unknown", None),
        ({"dc.rights": "Theses may be read by anyone unless they are under an embargo. " * 2}, "unknown", None),
        ({"dc.description": "The embargo will last until May 1, 2040. Ask us."}, "embargoed", date(2040, 5, 1)),
        ({"dc.description.abstract": "An oil embargo would halve trade by 2050."}, "unknown", None),
        ({"dc.date.available": "2040"}, "embargoed", date(2040, 12, 31)),
        ({"datacite.available": "2040-06"}, "embargoed", date(2040, 6, 30)),
        ({"dc.date.available": "2030-01-05T10:00:00Z"}, "unknown", None),
        ({"dc.date.available": "10000-01-01"}, "embargoed", None),
        ({"dc.date.liftdate": "01/02/2040"}, "embargoed", date(2040, 2, 1)),
        ({"local.embargo.start": "2029-01-01", "local.embargo.terms": "5 years"}, "embargoed", None),
        ({"local.embargo.start": "2010-01-01", "local.embargo.end": "2012-01-01"}, "unknown", None),
        ({"local.embargo.terms": "5 years from 2029-01-01"}, "embargoed", date(2034, 1, 1)),
        ({"local.embargo.terms": "2020-01-01, extended to 2 May 2040"}, "embargoed", date(2040, 5, 2)),
    ],
)
def test_metadata_can_mark_an_embargo(input_directory, values, access, until):
    site = read_site(
        write_files(input_directory, build_saf("a", {"a.pdf": b"x"}, values=values.items())),
        embargo_fields=["local.release"],
    )
    assert get_files_by_name(site)["a.pdf"].decision[:2] == (access, until)
    assert any("mistyped" in note for note in site.notes) == ("local.release" not in values)


def test_handle_is_parsed_from_a_uri_unless_two_items_cite_it(input_directory):
    for directory, handle in (("a", "1/1"), ("b", "1/2"), ("c", "1/2")):
        write_files(
            input_directory,
            build_saf(
                directory, values=[("dc.title", directory), ("dc.identifier.uri", f"https://hdl.handle.net/{handle}")]
            ),
        )
    assert {
        get_field_values(item, "dc.title")[0]: item.handle for item in read_site(input_directory).items.values()
    } == {
        "a": "1/1",
        "b": "",
        "c": "",
    }
