import bz2
import gzip
import io
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas import limits
from schemas.codes import InputError
from tests.support.dumps import Database, build_access_cases
from tests.support.exports import get_access_by_name, get_field_values, read_site
from tests.support.files import write_files
from transforms.dspace.database.script import DumpParser

_SPECIAL_TOKENS = [
    *"\\'\"\t\n\r;(),$\ufeff",
    "\\N",
    "\\.",
    "\n\\.\n",
    "--",
    "/*",
    "E'",
    "$_$",
    "NULL",
    "');\n",
    "::date",
]
_TEXT = st.lists(
    st.sampled_from(_SPECIAL_TOKENS) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3), max_size=8
).map("".join)
_STYLES = st.sampled_from(["copy", "inserts", "column-inserts", "escapes"])
_CLOSING_LINE = b"-- PostgreSQL database dump complete"


def parse_tables(dump):
    parser = DumpParser(io.BytesIO(dump))
    parser.read_tables()
    return parser.schemas["", "public"]


def build_dump(title="A title"):
    database = Database()
    database.add_item("a", title)
    return database.build_dump()


@settings(max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.none() | _TEXT, st.none() | _TEXT), max_size=5), _STYLES)
def test_any_cell_round_trips(rows, style):
    database = Database()
    for first, second in rows:
        database.add_row("fileextension", bitstream_format_id=first, extension=second)
        database.add_row("a_table_of_the_site", note=first)
    assert (
        list(parse_tables(database.build_dump(style)).get_rows("fileextension", "bitstream_format_id extension"))
        == rows
    )


@settings(max_examples=60, deadline=None)
@given(st.data(), _STYLES)
def test_dump_truncated_at_any_offset_is_rejected(data, style):
    dump = Database().build_dump(style)
    with pytest.raises(InputError, match="truncated"):
        parse_tables(dump[: data.draw(st.integers(dump.index(b"SET"), dump.index(_CLOSING_LINE)))])


@settings(max_examples=100, deadline=None)
@given(st.data(), _STYLES, _TEXT)
def test_corrupt_dump_yields_rows_or_raises_input_error(data, style, noise):
    dump = Database().build_dump(style)
    start = data.draw(st.integers(0, len(dump)))
    try:
        tables = parse_tables(dump[:start] + noise.encode() + dump[start + data.draw(st.integers(0, 30)) :])
    except InputError as error:
        assert error.code == "export_damaged"
    else:
        assert tables.count_rows("epersongroup") <= 2 + noise.count("\n") + noise.count("\r")


def test_sql_from_manual_edits_and_other_tools_is_parsed():
    dump = rb"""/* a; comment */ CREATE TABLE "handle" (
        handle_id numeric(10, 2) DEFAULT f('a,b'), "handle" text, -- it's here
        CONSTRAINT positive CHECK (handle_id > 0));
    INSERT INTO handle VALUES (1, E'a\tb\u00e9\'\303\251'), (2, 'c'::text) ON CONFLICT DO NOTHING; insert
    into handle values (3, null);
    """
    assert list(parse_tables(dump).get_rows("handle", "handle")) == [("a\tb\u00e9'\u00e9",), ("c",), (None,)]


@pytest.mark.parametrize(
    "transform",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda dump: dump.replace(b"\n", b"\r\n"),
        lambda dump: b"\xef\xbb\xbf" + dump,
    ],
)
def test_dump_is_read_with_any_compression_newline_or_bom(input_directory, transform):
    database, expected = build_access_cases(5)
    assert (
        get_access_by_name(read_site(write_files(input_directory, {"site.sql.z": transform(database.build_dump())})))
        == expected
    )


@pytest.mark.parametrize(("encoding", "codec"), [("LATIN1", "latin-1"), ("WIN1250", "cp1250"), ("SQL_ASCII", "utf-8")])
def test_dump_is_decoded_by_its_client_encoding(input_directory, encoding, codec):
    dump = build_dump("Caf\u00e9").decode().replace("UTF8", encoding).encode(codec)
    assert get_field_values(read_site(write_files(input_directory, {"dump": dump})).items["1/a"], "dc.title") == [
        "Caf\u00e9"
    ]


def test_invalid_bytes_for_the_encoding_are_reported(input_directory):
    site = read_site(write_files(input_directory, {"dump": build_dump("Caf\u00e9").decode().encode("latin-1")}))
    assert not site.items and "not valid utf8, its client_encoding (byte 0xe9)" in site.failures[0].problem.detail


def test_site_is_selected_among_other_databases_and_schemas(input_directory):
    other = b"\\connect shop\nCREATE TABLE public.item (price text);\nINSERT INTO public.item VALUES ('9');\n"
    old_copy = build_dump("old").replace(b"public.", b"backup.")
    site = read_site(
        write_files(input_directory, {"all.sql": other + b"\\connect dspace\n" + build_dump("new") + old_copy})
    )
    assert [get_field_values(item, "dc.title") for item in site.items.values()] == [["new"]]


@pytest.mark.parametrize(
    ("dump", "cause"),
    [
        (build_dump()[:-200], "truncated"),
        (gzip.compress(build_dump())[:-20], "cannot be read"),
        (build_dump().decode().encode("utf-16"), "UTF-16"),
        (build_dump().replace(b"UTF8", b"MULE_INTERNAL"), "--encoding=UTF8"),
        (b"\\connect a\n" + build_dump() + b"\\connect b\n" + build_dump(), "several DSpace sites"),
        (build_dump().replace(b"public.handle", b"public.other"), "lacks handle"),
        (b"INSERT INTO bitstream VALUES (1);", "--data-only"),
    ],
    ids=range(7),
)
def test_unusable_dump_reports_the_cause(input_directory, dump, cause):
    site = read_site(write_files(input_directory, {"dump": dump}))
    assert not site.items
    assert [cause in failure.problem.detail for failure in site.failures] == [True]


def test_postgresql_7_dump_is_complete_without_a_closing_line(input_directory):
    database = Database(1.4)
    database.add_item("a", "back\\slash")
    rows = database.build_dump("escapes").partition(_CLOSING_LINE)[0]
    rows = rows.replace(b"SET standard_conforming_strings = off;", b"-- TOC entry 2 (OID 17)")
    rows = rows.replace(b"CREATE TABLE public.item ", b"\\connect - dspace\nCREATE TABLE public.item ")
    assert "truncated" in read_site(write_files(input_directory, {"dump": rows})).failures[0].problem.detail
    complete_dump = rows + b"\n-- Name: item_pkey; Type: CONSTRAINT; Schema: public; Owner: dspace\n"
    (item,) = read_site(write_files(input_directory, {"dump": complete_dump})).items.values()
    assert [value.value for value in item.metadata] == ["back\\slash"]


def test_malformed_row_is_skipped_and_marks_the_dump_incomplete(input_directory):
    database, expected = build_access_cases(9)
    site = read_site(
        write_files(input_directory, {"dump": database.build_dump().replace(b"Title of open", b"Title\tof open")})
    )
    assert get_access_by_name(site) == expected
    assert "1 of the rows of metadatavalue" in site.failures[0].problem.detail
    assert not site.exports[0].is_complete


def test_decompression_bomb_is_rejected(input_directory, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_FREE_BYTES", 1 << 20)
    site = read_site(write_files(input_directory, {"dump": gzip.compress(build_dump("x" * (8 << 20)))}))
    assert [failure.problem.code for failure in site.failures] == ["limit_exceeded"]


def test_archive_format_reports_missing_pg_restore(input_directory, monkeypatch):
    monkeypatch.setenv("PATH", str(input_directory))
    assert (
        "pg_restore" in read_site(write_files(input_directory, {"backup": b"PGDMP\x01\x0e"})).failures[0].problem.detail
    )


def test_unrelated_sql_is_not_an_export(input_directory):
    assert not read_site(
        write_files(input_directory, {"shop.sql": b"CREATE TABLE item (id int);\nINSERT INTO item VALUES ('x"})
    ).exports


def test_dump_without_policies_is_restricted_with_a_note(input_directory):
    site = read_site(
        write_files(input_directory, {"dump": build_dump().replace(b"public.resourcepolicy", b"public.other")})
    )
    assert site.items["1/a"].decision.access == "restricted"
    assert any("resourcepolicy" in note for note in site.notes)
