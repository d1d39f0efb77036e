"""The rows of `extras`, and the XMP columns of `documents`."""

import pytest

from tests.extras.builders import append_update, build_raw_pdf, build_xfa_pdf, format_stream
from tests.support.files import make_pdf, write_files
from tests.support.running import FaultInjection
from tests.support.tables import assert_consistent, read_rows_by_file, read_statuses, read_tables

BOX = ("x0", "top", "x1", "bottom")
ENTITY_BOMB = (
    "<!DOCTYPE x [<!ENTITY a0 'ha'>" + "".join(f"<!ENTITY a{n + 1} '{f'&a{n};' * 10}'>" for n in range(12)) + "]>"
)
RDF = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:my="urn:my"><rdf:Description xap:Rating="5">{}</rdf:Description>
    </rdf:RDF>"""
TEMPLATE = """<draw name="heading"><value><text>Sign up</text></value></draw>
    <field name="Who"><caption><value><text>Your name</text></value></caption>
      <event activity="exit"><script contentType="application/x-javascript">check()</script></event></field>
    <field name="Pin"><ui><passwordEdit/></ui><bind ref="$.login.code[0]"/><value><text>hunter2</text></value></field>
    <field name="Town"><value><text>Oslo</text></value></field>"""
DATA = "<Who>Ann</Who><Who>Bo</Who><login><code>hunter2</code></login><Spare>kept</Spare>"


def build_xmp_pdf(packet):
    return build_raw_pdf("/Metadata 10 0 R", extra_objects={10: format_stream(packet)})


def build_chain(length, link):
    return {10 + number: f"<< /T (f) /Title (b) {link.format(11 + number)} >>" for number in range(length)}


FILES = {
    "notes.pdf": build_raw_pdf(
        page="""/Rotate 90 /CropBox [10 20 400 300] /Annots [null 7 << /Subtype /Popup >>
        << /Subtype /Text /Rect [130 90 30 40] /T <FEFF00C5D835DC65> /Subj (Query) /Contents (one\\rtwo) >>
        << /Subtype /Highlight /Rect [/x] /RC (<p>rich &amp; <b>bold</b></p>) >>]"""
    ),
    "links.pdf": build_raw_pdf(
        "/Names << /Dests << /Kids [<< /Names [(z) [3 0 R /Fit] (end) << /D [4 0 R /Fit] >>] >>] >> >> "
        "/Dests << /old [4 0 R /Fit] >>",
        """/Annots [<< /Subtype /Link /A << /S /URI /URI (https://example.org/é) >> >>
        << /Subtype /Link /Dest [4 0 R /Fit] >> << /Subtype /Link /A << /S /GoTo /D (end) >> >>
        << /Subtype /Link /Dest /old >> << /Subtype /Link /Dest (nowhere) >>
        << /Subtype /Link /A << /S /GoToR /F (other.pdf) /D [0 /Fit] >> >>]""",
    ),
    "form.pdf": build_raw_pdf(
        "/AcroForm << /Fields [10 0 R 13 0 R 16 0 R 17 0 R 18 0 R] >>",
        "/Annots [11 0 R 12 0 R 15 0 R 19 0 R]",
        {
            10: "<< /T (person) /FT /Tx /Kids [11 0 R 12 0 R] >>",
            11: "<< /Subtype /Widget /Parent 10 0 R /T (name) /TU (Full name) /V (Ann) /Rect [0 0 9 9] >>",
            12: "<< /Subtype /Widget /Parent 10 0 R /T (pin) /Ff 8192 /V (hunter2) /RV (hunter2) >>",
            13: "<< /T (colour) /FT /Btn /V /sky#20blue /Kids [14 0 R 15 0 R] >>",
            14: "<< /Subtype /Widget /Parent 13 0 R >>",
            15: "<< /Subtype /Widget /Parent 13 0 R >>",
            16: "<< /T (hidden) /FT /Ch /V [(a) (b)] /AA << /K << /S /JavaScript /JS (key) >> >> >>",
            17: "<< /T (signed) /FT /Sig /V << /Name (Bo) /Reason (Agreed) /Contents <00> >> >>",
            18: "<< /T (locked) /Ff 8192 /Kids [<< /T (inner) /V (hunter2) >>] >>",
            19: "<< /Subtype /Widget /T (unlisted) /V (here) >>",
        },
        "/Annots [14 0 R]",
    ),
    "xfa.pdf": build_xfa_pdf(TEMPLATE, DATA),
    "outline.pdf": build_raw_pdf(
        "/Outlines << /First 10 0 R >>",
        extra_objects={
            10: "<< /Title (One) /Dest [3 0 R /Fit] /First 11 0 R /Next 12 0 R >>",
            11: "<< /Title (Inner) /Dest [4 0 R /Fit] /First 10 0 R /Next 11 0 R >>",
            12: "<< /Title (Web) /A << /S /URI /URI (https://example.org) >> /Next 10 0 R >>",
        },
    ),
    "scripts.pdf": build_raw_pdf(
        "/OpenAction 10 0 R /Names << /JavaScript << /Names [(s) << /S /JavaScript /JS 11 0 R >>] >> >>",
        "/AA << /C << /S /Launch /Win << /F (cmd) /P (/c dir) >> >> >>",
        {
            10: "<< /S /JavaScript /JS (first) /Next [<< /S /Named /N /Print /Next 10 0 R >>] >>",
            11: format_stream("second"),
        },
    ),
    "cycles.pdf": build_raw_pdf(
        "/AcroForm << /Fields 10 0 R >> /Names << /EmbeddedFiles << /Kids 10 0 R >> >>",
        "/Annots [11 0 R 11 0 R]",
        {10: "[<< /T (a) /Kids 10 0 R >>]", 11: "<< /Subtype /Widget /T (own) /Parent 11 0 R >>"},
    ),
    "deep outline.pdf": build_raw_pdf(
        "/Outlines << /First 10 0 R >>", extra_objects=build_chain(2000, "/First {} 0 R")
    ),
    "deep form.pdf": build_raw_pdf(
        "/AcroForm << /Fields [10 0 R] >>", extra_objects=build_chain(200, "/Kids [{} 0 R]")
    ),
    "shared text.pdf": build_raw_pdf(
        page=f"/Annots [{'<< /Subtype /Text /Contents 10 0 R >>' * 5000}]", extra_objects={10: f"({'x' * (1 << 20)})"}
    ),
    "xfa bomb.pdf": build_xfa_pdf("", "<Who>&a12;</Who>", ENTITY_BOMB),
    "deep xfa.pdf": build_xfa_pdf("", "<a>" * 5000 + "</a>" * 5000),
    "xmp bomb.pdf": build_xmp_pdf(ENTITY_BOMB + RDF.format("<dc:title>&a12;</dc:title>")),
    "xmp.pdf": build_xmp_pdf(
        RDF.format(
            """<dc:title><rdf:Alt><rdf:li xml:lang="de">Hut</rdf:li><rdf:li xml:lang="x-default">Hat</rdf:li></rdf:Alt>
            </dc:title><my:size rdf:parseType="Resource"><my:width>3</my:width></my:size>"""
        )
    ),
    "updated.pdf": append_update(append_update(build_raw_pdf(), "Second"), "Third"),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("in"), FILES)


@pytest.fixture(scope="module")
def default_output(run_ingest, inputs, tmp_path_factory):
    run_ingest(inputs, output := tmp_path_factory.mktemp("default"))
    assert_consistent(output)
    return output


@pytest.fixture(scope="module")
def full_output(run_ingest, inputs, tmp_path_factory):
    options = dict.fromkeys(("actions", "font_names", "incremental_updates", "revisions"), True)
    run_ingest(inputs, output := tmp_path_factory.mktemp("full"), **options)
    assert_consistent(output)
    return output


def read_extras(output, file, *columns, kind=None):
    rows = read_rows_by_file(output, "extras")[file]
    return [tuple(row[column] for column in columns) for row in rows if kind in (None, row["kind"])]


def test_annotations_have_authors_and_boxes_in_page_coordinates(default_output):
    assert read_extras(default_output, "notes.pdf", "kind", "name", "text", "label", "author", "page_number", *BOX) == [
        ("annotation", "Text", "one\ntwo", "Query", "Å\U0001d465", 1, 20, 20, 70, 120),
        ("annotation", "Highlight", "rich & bold", None, None, 1, None, None, None, None),
    ]


def test_links_have_their_targets(default_output):
    assert read_extras(default_output, "links.pdf", "text", "name", "target_page", kind="link") == [
        ("https://example.org/é", None, None),
        (None, None, 2),
        (None, "end", 2),
        (None, "old", 2),
        (None, "nowhere", None),
        ("other.pdf", None, None),
    ]


def test_each_form_field_is_one_row_on_the_page_of_its_first_widget(default_output):
    assert read_extras(default_output, "form.pdf", "name", "text", "label", "author", "page_number") == [
        ("hidden", "a\nb", None, None, None),
        ("signed", "Reason: Agreed", None, "Bo", None),
        ("locked.inner", None, None, None, None),
        ("person.name", "Ann", "Full name", None, 1),
        ("person.pin", None, None, None, 1),
        ("unlisted", "here", None, None, 1),
        ("colour", "sky blue", None, None, 2),
    ]


def test_xfa_gives_its_text_and_its_fields_with_their_data(default_output):
    assert read_extras(default_output, "xfa.pdf", "kind", "name", "text", "label") == [
        ("xfa_text", "heading", "Sign up", None),
        ("xfa_field", "Who", "Ann", "Your name"),
        ("xfa_field", "Who", "Bo", "Your name"),
        ("xfa_field", "Pin", None, None),
        ("xfa_field", "Spare", "kept", None),
        ("xfa_field", "Town", "Oslo", None),
    ]


def test_no_table_contains_the_value_of_a_password_field(full_output):
    assert "hunter2" not in repr(read_tables(full_output))


def test_cyclic_bookmarks_have_their_levels_and_pages(default_output):
    assert read_extras(default_output, "outline.pdf", "text", "level", "page_number", "label") == [
        ("Web", 1, None, "https://example.org"),
        ("One", 1, 1, None),
        ("Inner", 2, 2, None),
    ]


def test_actions_are_listed_only_on_request(default_output, full_output):
    assert read_extras(default_output, "scripts.pdf", "kind") == []
    assert read_extras(full_output, "scripts.pdf", "name", "label", "text", "page_number", kind="action") == [
        ("document_open", "JavaScript", "first", None),
        ("document_open", "Named", "Print", None),
        ("document_script", "JavaScript", "second", None),
        ("page_close", "Launch", "cmd /c dir", 1),
    ]
    for file, action in ("form.pdf", ("field_keystroke", "key")), ("xfa.pdf", ("xfa_exit", "check()")):
        assert read_extras(full_output, file, "name", "text", kind="action") == [action]


def test_fonts_updates_and_earlier_revisions_on_request(default_output, full_output):
    assert read_extras(full_output, "updated.pdf", "kind", "text") == [
        ("font", "Helvetica"),
        ("incremental_updates", "2"),
    ]
    assert read_extras(full_output, "notes.pdf", "text", kind="incremental_updates") == [("0",)]
    documents, pages = read_rows_by_file(full_output, "documents"), read_rows_by_file(full_output, "pages")
    names = ("revision-1.pdf", "revision-2.pdf", "updated.pdf")
    assert [pages[name][0]["text"] for name in names] == ["Body", "Second", "Third"]
    parent = documents["updated.pdf"][0]["doc_id"]
    assert [(row["revision"], row["parent_doc_id"]) for row in documents["revision-1.pdf"]] == [(1, parent)]
    assert read_rows_by_file(default_output, "documents").keys() == FILES.keys()


def test_xmp_is_a_list_of_properties(default_output):
    (document,) = read_rows_by_file(default_output, "documents")["xmp.pdf"]
    pairs = [tuple(pair.values()) for pair in document["xmp"]]
    assert pairs == [("xmp:Rating", "5"), ("dc:title", "Hat"), ("dc:title", "Hut"), ("my:size/my:width", "3")]
    assert document["title"] == "Hat"


def test_cycles_deep_nesting_and_entity_expansion_fail_no_page(full_output, inputs):
    failures = {name: status for name, status in read_statuses(full_output, inputs).items() if status != "ok"}
    assert failures == {
        "deep form.pdf": "limit_exceeded",
        "shared text.pdf": "limit_exceeded",
        "xfa bomb.pdf": "file_damaged",
        "deep xfa.pdf": "file_damaged",
        "xmp bomb.pdf": "file_damaged",
    }
    (error,) = read_rows_by_file(full_output, "errors")["deep form.pdf"]
    assert error["message"].startswith("Form fields are nested over 100 levels deep.")
    assert all(page["status"] == "ok" for page in read_tables(full_output)["pages"])
    assert read_extras(full_output, "deep outline.pdf", "level", kind="bookmark")[-1] == (2000,)
    assert read_extras(full_output, "cycles.pdf", "name", kind="form_field") == [("own",)]
    assert read_rows_by_file(full_output, "documents")["xmp bomb.pdf"][0]["xmp"] == []


def test_each_option_changes_a_rerun(run_local_ingest, input_directory, output_directory):
    names = ("notes.pdf", "links.pdf", "form.pdf", "xfa.pdf", "outline.pdf", "updated.pdf")
    write_files(input_directory, {name: FILES[name] for name in names} | {"other.bin": b"\0\1"})
    run_local_ingest(input_directory, output_directory, annotations=False, revisions=True, max_revisions=1)
    assert {row["kind"] for row in read_tables(output_directory)["extras"]} == {
        "form_field",
        "xfa_field",
        "xfa_text",
        "bookmark",
    }
    assert [row["revision"] for row in read_tables(output_directory)["documents"] if row["parent_doc_id"]] == [1]
    record = run_local_ingest(
        input_directory, output_directory, form_fields=False, bookmarks=False, revisions=False, xfa_only=True
    )
    assert (record.read, record.unchanged) == (len(names), 1)
    assert {row["filename"] for row in read_tables(output_directory)["extras"]} == {"xfa.pdf"}
    (page,) = read_rows_by_file(output_directory, "pages")["xfa.pdf"]
    assert page["text"] == "Sign up\nYour name: Ann\nYour name: Bo\nPin:\nSpare: kept\nTown: Oslo"
    assert_consistent(output_directory)
    assert len(read_tables(output_directory)["documents"]) == len(names) + 1


def test_crash_in_one_group_of_extras_affects_no_other(input_directory, output_directory, tmp_path):
    write_files(input_directory, {name: FILES[name] for name in ("form.pdf", "xfa.pdf")} | {"plain.pdf": make_pdf()})
    rules = {"file": "form.pdf", "pages": [1]}, {"file": "xfa.pdf", "pages": [0]}
    injection = FaultInjection(tmp_path, *(rule | {"at": "extras", "do": "crash"} for rule in rules))
    assert injection.run_ingest(input_directory, output_directory, "--font-names").returncode == 0
    assert read_statuses(output_directory, input_directory) == {
        "form.pdf": "worker_crashed",
        "xfa.pdf": "worker_crashed",
        "plain.pdf": "ok",
    }
    assert {page["status"] for page in read_tables(output_directory)["pages"]} == {"ok"}
    assert read_extras(output_directory, "xfa.pdf", "kind") == [("font",)]
    assert set(read_extras(output_directory, "form.pdf", "page_number")) == {(None,), (2,)}
