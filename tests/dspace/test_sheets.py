import io
from datetime import datetime

import openpyxl
import pytest

from schemas import limits
from tests.support.exports import get_access_by_name, get_field_values, get_files_by_name, read_site
from tests.support.files import write_files

_SHEET = 'id,collection,dc.title[fr],dc.subject\n7,1/2,"\u00c9tude; des rivi\u00e8res, \u00e0 la fran\u00e7aise",a||b\n'


def load_sheet(directory, text, **files):
    return read_site(write_files(directory, {"sheet": text.encode() if isinstance(text, str) else text, **files}))


def build_workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Instructions"])
    worksheet = book.create_sheet()
    for row in rows:
        worksheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        _SHEET.encode("utf-8-sig"),
        _SHEET.encode("utf-16"),
        _SHEET.replace("\n", "\r").encode(),
        ("Our theses\n\n" + _SHEET + ",,,\n\nEnd of list\n").encode(),
        ("sep=;\n" + _SHEET.replace(",", ";").replace("res;", "res,")).encode(),
        _SHEET.replace("id,collection,dc.title", " ID , Collection, DC.Title").encode(),
    ],
    ids=["mark", "utf-16", "carriage returns", "title and blank rows", "semicolons", "loose header"],
)
def test_sheet_is_read_with_any_bom_newline_or_separator(input_directory, content):
    (item,) = load_sheet(input_directory, content).items.values()
    title = ("dc.title", "\u00c9tude; des rivi\u00e8res, \u00e0 la fran\u00e7aise", "fr")
    assert [value[:3] for value in item.metadata] == [title, ("dc.subject", "a", None), ("dc.subject", "b", None)]
    assert (item.native_id, item.parents, item.decision.access) == ("7", ("1/2",), "unknown")


def test_only_a_real_authority_or_separator_splits_a_value(input_directory):
    (item,) = load_sheet(
        input_directory, "dc.subject,dc.subject[],dc.subject[*]\nstd::vector||a|b,a::b::c,x::y::key::600"
    ).items.values()
    assert [value[1:4] for value in item.metadata] == [
        ("std::vector", None, None),
        ("a|b", None, None),
        ("a::b::c", None, None),
        ("x::y", None, "key"),
    ]


def test_rows_of_a_mapped_item_are_merged_but_new_items_are_not(input_directory):
    site = load_sheet(input_directory, "id,collection,dc.title\n7,1/2,Twice\n7,1/3||1/2,Twice\n+,1/2,New\n+,1/2,New\n")
    assert [item.parents for item in site.items.values()] == [("1/2", "1/3"), ("1/2",), ("1/2",)]
    assert site.excluded["repeats of an item"] == 1


@pytest.mark.parametrize("count", [499, 500])
def test_default_export_limit_is_reported(input_directory, count):
    site = load_sheet(input_directory, "id,dc.title\n" + "".join(f"{number},t\n" for number in range(count)))
    assert any("not the whole repository" in note for note in site.notes) == (count == 500)


def test_saf_builder_sheet_lists_files_with_their_access(input_directory):
    rows = [
        ["filename", "dc.title", "dc.date.issued", "Embargo date", "filename__bundle:THUMBNAIL", "Shelf"],
        ["a.pdf||b.pdf__permissions:-r Staff", 1984.0, datetime(2019, 7, 1), None, "a.pdf.jpg", "x"],
        ["C:\\scans\\c.pdf", "Closed", None, datetime(2999, 1, 1)],
    ]
    site = load_sheet(
        input_directory, build_workbook(rows), **dict.fromkeys(("a.pdf", "a.pdf.jpg", "b.pdf", "files/c.pdf"), b"x")
    )
    assert get_access_by_name(site) == {
        "a.pdf": "unknown",
        "b.pdf": "restricted",
        "a.pdf.jpg": "unknown",
        "c.pdf": "embargoed",
    }
    assert [file.source.size for file in get_files_by_name(site).values()] == [1] * 4
    assert get_files_by_name(site)["a.pdf.jpg"].bundle == "THUMBNAIL"
    first = next(iter(site.items.values()))
    assert (get_field_values(first, "dc.title"), get_field_values(first, "dc.date.issued")) == (
        ["1984"],
        ["2019-07-01"],
    )
    assert any("Shelf" in note for note in site.notes)


@pytest.mark.parametrize(
    ("row", "cause"), [("Two, parts,b.pdf", "no heading"), ('"Open,b.pdf\nNext,c.pdf', "unterminated")]
)
def test_a_malformed_row_is_named_and_its_files_are_not_plain(input_directory, row, cause):
    site = load_sheet(input_directory, f"dc.title,filename\nGood,a.pdf\n{row}\n", **{"a.pdf": b"x", "b.pdf": b"x"})
    assert list(get_files_by_name(site)) == ["a.pdf"]
    assert "Row 3" in site.failures[0].problem.detail and cause in site.failures[0].problem.detail
    assert not site.excluded["files of no export"]


def test_workbook_over_the_size_limit_is_rejected(input_directory, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 50_000)
    site = load_sheet(
        input_directory, build_workbook([["dc.title"], *([f"{number}" + "x" * 30_000] for number in range(5))])
    )
    assert [failure.problem.code for failure in site.failures] == ["limit_exceeded"]


@pytest.mark.parametrize(
    "content",
    [
        "name,size\na.pdf,3",
        "We use, dc.title among others.",
        "field,label\ndc.title,Title\ndc.type,Type",
        build_workbook([["name"]]),
    ],
    ids=["list", "prose", "crosswalk", "workbook"],
)
def test_unrelated_tables_are_not_exports(input_directory, content):
    assert not load_sheet(input_directory, content).exports


def test_ambiguous_date_is_reported(input_directory):
    title = "\u4e34\u56e4\u76d6\u6df3" * 3
    site = load_sheet(input_directory, f"dc.title,dc.date.issued\n{title},43675")
    assert [value.value for item in site.items.values() for value in item.metadata] == [title, "43675"]
    assert any("dc.date.issued" in note for note in site.notes)


def test_plain_heading_can_restrict_a_file(input_directory):
    sheet = b"filename,dc.title,Access,Release date\na.pdf,A,Restricted,\nb.pdf,B,,2999-01-01\nc.pdf,C,Open,2012-01-01"
    site = read_site(write_files(input_directory, {"sheet.csv": sheet, "a.pdf": b"x", "b.pdf": b"x", "c.pdf": b"x"}))
    assert get_access_by_name(site) == {"a.pdf": "restricted", "b.pdf": "embargoed", "c.pdf": "unknown"}
