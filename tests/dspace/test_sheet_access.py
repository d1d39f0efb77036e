"""The access of documents near a sheet that is imprecise, unreadable or unrelated."""

import io
import struct
from datetime import date
from types import SimpleNamespace

import pytest

from schemas.codes import InputError
from tests.dspace.test_sheets import build_workbook
from tests.support.exports import TODAY, get_field_values, read_site
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import read_rows
from transforms.dspace.discovery import Discovery
from transforms.dspace.merging import merge_exports
from transforms.dspace.tree import get_full_path
from transforms.sources import markup
from transforms.sources.members import expand_source
from transforms.sources.sibling_records import find_sibling_records
from transforms.sources.walking import walk_input

HEADER = "filename,dc.title,dc.date.embargo"
PDF = b"%PDF-1.7"
ROWS = [["Filename", "Title", "Embargo"], ["thesis.pdf", "A thesis", "2031-02-03"]]


def make_sheet(name="thesis.pdf", header=HEADER, encoding="utf-8"):
    return f"{header}\n{name},A thesis,2031-02-03\n".encode(encoding)


def make_ods():
    def make_cell(text):
        return (
            f'<cell office:date-value="{text}"><p>3 Feb</p></cell>' if text[0] == "2" else f"<cell><p>{text}</p></cell>"
        )

    padding = '<cell office:number-columns-repeated="16000"/>'
    body = "".join(f"<table-row>{''.join(map(make_cell, row))}{padding}</table-row>" for row in ROWS)
    content = f'<table xmlns:office="urn:office">{body}</table>'.replace("cell", "table-cell")
    return make_zip({"mimetype": b"application/vnd.oasis.opendocument.spreadsheet", "content.xml": content.encode()})


def make_xls():
    """A BIFF2 worksheet: BOF, one LABEL record for each cell, and EOF."""
    stream = io.BytesIO()
    stream.write(struct.pack("<4H", 0x09, 4, 2, 0x10))
    for row_index, row in enumerate(ROWS):
        for column_index, text in enumerate(row):
            stream.write(struct.pack("<4H3xB", 0x04, 8 + len(text), row_index, column_index, len(text)) + text.encode())
    return stream.getvalue() + struct.pack("<2H", 0x0A, 0)


def plan_access(*inputs, default_encoding=None):
    """Return the access of each input PDF by file name, and the notes, without running the job."""
    inputs = list(map(str, inputs))
    sources = [source for input_path in inputs for file in walk_input(input_path) for source in expand_source(file)]
    discovery = Discovery([*sources, *find_sibling_records(sources, inputs)], (), {}, default_encoding)
    site = merge_exports(discovery.exports, TODAY, ())
    job = SimpleNamespace(today=TODAY, include_closed=False, extraction=SimpleNamespace(embargo_fields=()))
    plain = {source.doc_id: source for source in sources if not discovery.tree.is_claimed(source)}
    plain |= discovery.sheet_evidence.restrict_sources(job, plain, (), site.notes)
    access = {
        get_full_path(source): source.bitstream.access if source.bitstream else "unmanaged" for source in plain.values()
    }
    access |= {get_full_path(file.source): file.decision.access for item in site.items.values() for file in item.files}
    pdfs = (source for source in sources if source.filename.endswith(".pdf"))
    return {source.filename: access.get(get_full_path(source)) for source in pdfs}, " ".join(site.notes)


@pytest.mark.parametrize(
    ("name", "filename"),
    [
        ("thesis", "thesis.pdf"),
        ("thesis v1.2", "thesis v1.2.pdf"),
        ("thesis.docx", "thesis.pdf"),
        ("thesis.pdf.pdf", "thesis.pdf.pdf"),
        ("THESIS.PDF", "thesis.pdf"),
        ("thesis.pdf; absent.pdf", "thesis.pdf"),
        ('"absent.pdf, thesis"', "thesis.pdf"),
        ("a;b.pdf", "a;b.pdf"),
        ("Th\u00e8se.pdf", "The\u0300se.pdf"),
        ("These_1.pdf", "Th\u00e8se 1.pdf"),
        ("D:\\Scans\\thesis", "thesis.pdf"),
        ("https://example.org/my%20thesis.pdf", "my thesis.pdf"),
    ],
)
def test_imprecise_file_name_is_matched(input_directory, name, filename):
    assert plan_access(write_files(input_directory, {"m.csv": make_sheet(name), filename: PDF}))[0] == {
        filename: "embargoed"
    }


@pytest.mark.parametrize(
    ("sheet_name", "content"),
    [
        ("m.csv", make_sheet(header="Filename,Title,Embargo")),
        ("m.txt", make_sheet(header="Filename,Title,Embargo")),
        ("m.csv", make_sheet(header="filename,dc_title,dc_date_embargo")),
        ("m.csv", make_sheet(header="filename,dc.title,dc_date_embargo")),
        ("m.csv", make_sheet(header="Embargoed theses,Spring\nDocument,Title,Available from")),
        ("m.csv", make_sheet("thesis", header="ID,Title,EmbargoUntil")),
        ("m.csv", make_sheet(header="Scan,dc.title,dc.date.embargo")),
        ("m.csv", make_sheet(header="File name,Title,Embargo", encoding="utf-16")),
        ("m.csv", b"file,status\nthesis.pdf,Embargoed"),
        ("m.csv", make_sheet().replace(b"A thesis", b"A thesis\0")),
        ("m.xlsx", build_workbook(ROWS)),
        ("m.ods", make_ods()),
        ("m.xls", make_xls()),
        ("m.xls", make_sheet().replace(b",", b"\t")),
    ],
    ids=range(14),
)
def test_sheet_is_recognized_in_each_form(input_directory, sheet_name, content):
    write_files(input_directory, {sheet_name: content, "thesis.pdf": PDF, "other.pdf": PDF})
    assert plan_access(input_directory)[0] == {"thesis.pdf": "embargoed", "other.pdf": "unmanaged"}


@pytest.mark.parametrize("sheet_path", ["files/m.csv", "m.csv", "metadata/m.csv"])
@pytest.mark.parametrize("input_path", ["", "files", "files/thesis.pdf", "files/*.pdf"])
def test_sheet_applies_however_the_file_is_named_as_input(input_directory, sheet_path, input_path):
    write_files(input_directory, {sheet_path: make_sheet("thesis"), "files/thesis.pdf": PDF})
    assert plan_access(input_directory / input_path)[0] == {"thesis.pdf": "embargoed"}


def test_sheet_applies_in_and_beside_an_archive(input_directory):
    write_files(input_directory, {"a/x.zip": make_zip({"m/m.ods": make_ods(), "files/thesis.pdf": PDF})})
    write_files(input_directory, {"b/x.zip": make_zip({"files/thesis.pdf": PDF}), "b/m.csv": make_sheet("thesis")})
    assert (
        plan_access(input_directory / "a")[0]
        == plan_access(input_directory / "b/x.zip")[0]
        == {"thesis.pdf": "embargoed"}
    )


@pytest.mark.parametrize(
    ("sheet_name", "content", "cause"),
    [
        ("m.csv", b"", "m.csv is empty"),
        ("m.csv", HEADER.encode(), "no rows"),
        ("m.xlsx", build_workbook(ROWS)[:2000], "m.xlsx"),
        ("m.ods", make_ods()[:200], "m.ods"),
        ("m.csv", make_sheet("theiss.pdf"), "Row 2 of m.csv matches no input file"),
        ("m.csv", make_sheet(""), "has no file"),
        ("m.csv", b"id,dc.title\n1,A thesis", "no filename column"),
        ("m.csv", b'"' + make_sheet(), "header"),
        ("m.csv", make_sheet(encoding="utf-16-le"), "encoding"),
        ("m.csv", "filename,dc.title\nthesis.pdf,\u0141\u00f3d\u017a".encode("cp1250"), "--default-encoding"),
    ],
    ids=range(10),
)
def test_unusable_sheet_makes_only_its_directory_unknown(input_directory, sheet_name, content, cause):
    write_files(input_directory, {f"a/{sheet_name}": content, "a/files/thesis.pdf": PDF, "b/other.pdf": PDF})
    access, notes = plan_access(input_directory)
    assert access == {"thesis.pdf": "unknown", "other.pdf": "unmanaged"}
    assert cause in notes


@pytest.mark.parametrize(
    ("filename", "encoding"), [("Th\u00e8se.pdf", "mac_roman"), ("\u0414\u0438\u0441.pdf", "cp1251")]
)
def test_sheet_in_an_undeclared_encoding_is_refused_but_still_restricts(input_directory, filename, encoding):
    write_files(input_directory, {"m.csv": make_sheet(filename, encoding=encoding), filename: PDF, "other.pdf": PDF})
    site = read_site(input_directory)
    assert not site.items and "not in the encoding UTF-8 (line 2)" in site.failures[0].problem.detail
    assert plan_access(input_directory)[0] == {filename: "embargoed", "other.pdf": "unknown"}
    assert plan_access(input_directory, default_encoding=encoding)[0] == {
        filename: "embargoed",
        "other.pdf": "unmanaged",
    }


@pytest.mark.parametrize(
    ("sheet_name", "content"),
    [
        ("data.csv", b"station,depth\n1,3.5"),
        ("data.csv", "country,embargo\nC\u00f4te d'Ivoire,2031".encode("cp1252")),
        ("data.csv", b"dc_voltage,dc_type,access\n1.5,a,road"),
        ("data.csv", b"filename,pages\nthesis.pdf,3"),
        ("data.csv", b"filename,description,rights\nthesis.pdf,A thesis,CC BY"),
        ("data.csv", b"document,topic\nabsent.pdf,Access control\nthesis.pdf,Biology"),
        ("data.csv", b"file,access\n/var/log/syslog,write"),
        ("data.xlsx", build_workbook([["Region", "Public access"], ["North", 3]])),
        ("~$data.xlsx", b"lock"),
    ],
    ids=range(9),
)
def test_unrelated_table_has_no_effect(input_directory, sheet_name, content):
    write_files(input_directory, {sheet_name: content, "thesis.pdf": PDF})
    assert (
        plan_access(input_directory) == plan_access(input_directory / "thesis.pdf") == ({"thesis.pdf": "unmanaged"}, "")
    )


def test_serial_date_keeps_the_embargo_and_is_reported(input_directory):
    access, notes = plan_access(
        write_files(input_directory, {"m.csv": b"Filename,Embargo\nthesis.pdf,47882", "thesis.pdf": PDF})
    )
    assert access == {"thesis.pdf": "embargoed"} and "not written as 2024-01-31, in local.embargo" in notes


def test_file_with_the_stem_of_a_matched_file_is_unknown(input_directory):
    write_files(input_directory, {"m.csv": make_sheet("thesis.docx"), "thesis.docx": b"x", "thesis.pdf": PDF})
    assert plan_access(input_directory)[0] == {"thesis.pdf": "unknown"}


@pytest.mark.parametrize("later_row", ['b.pdf,"B",2031-02-03', 'b.pdf,12 inch",2031-02-03', "b.pdf,B,2031-02-03"])
def test_unterminated_quote_is_reported_even_if_a_later_row_has_a_quote(input_directory, later_row):
    write_files(input_directory, {"m.csv": f'{HEADER}\na.pdf,"A,\n{later_row}\n'.encode(), "a.pdf": PDF, "b.pdf": PDF})
    assert "Row 2 has an unterminated quoted field" in read_site(input_directory).failures[0].problem.detail
    assert plan_access(input_directory)[0] == {"a.pdf": None, "b.pdf": None}


def test_quoted_line_break_is_part_of_the_value(input_directory):
    (item,) = read_site(write_files(input_directory, {"m.csv": b'id,dc.title\n1,"One,\n""two"""'})).items.values()
    assert get_field_values(item, "dc.title") == ['One,\n"two"']


@pytest.mark.parametrize("declaration", [b"", b'<?xml version="1.0" encoding="UTF-8"?>'])
def test_xml_in_an_undeclared_encoding_names_the_cause(declaration):
    with pytest.raises(InputError, match=r"a\.xml is not in the encoding that it declares.*Save it as UTF-8"):
        markup.parse_xml(declaration + b"<a>Th\xe8se</a>", "a.xml")
    assert markup.parse_xml(b'<?xml version="1.0" encoding="windows-1250"?><a>\xa3</a>', "a.xml").text == "\u0141"


def test_rerun_restricts_existing_rows_until_a_row_lifts_the_embargo(
    run_local_ingest, input_directory, output_directory
):
    def get_documents():
        return {row["filename"]: (row["status"], row["access"]) for row in read_rows(output_directory, "documents")}

    write_files(input_directory, {"thesis.pdf": make_pdf("Secret"), "other.pdf": make_pdf("Other")})
    run_local_ingest(input_directory / "*.pdf", output_directory)
    write_files(input_directory, {"m.csv": b"Filename,Title,Embargo\nthesis,T,2999-01-01\ntypo,T,"})
    run_local_ingest(input_directory / "*.pdf", output_directory)
    assert get_documents() == {"thesis.pdf": ("withheld", "embargoed"), "other.pdf": ("ok", "unknown")}
    assert {row["embargo_until"] for row in read_rows(output_directory, "documents")} == {date(2999, 1, 1), None}
    assert [row["text"].strip() for row in read_rows(output_directory, "pages")] == ["Other page 1"]
    (input_directory / "m.csv").unlink()
    run_local_ingest(input_directory / "*.pdf", output_directory)
    assert get_documents() == {"thesis.pdf": ("withheld", "embargoed"), "other.pdf": ("ok", "unmanaged")}
    write_files(input_directory, {"m.csv": b"Filename,Title,Embargo\nthesis,T,2012-01-01"})
    run_local_ingest(input_directory, output_directory)
    assert get_documents() == {"thesis.pdf": ("ok", "unknown"), "other.pdf": ("ok", "unmanaged")}
