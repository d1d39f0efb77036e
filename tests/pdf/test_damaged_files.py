"""Repairable files are extracted completely, and the others report what is missing."""

import re

from tests.pdf.builders import build_pdf, draw_text, page
from tests.pdf.cases import each_engine, parametrize_cases, with_input
from tests.pdf.images import PLACEMENT, build_jpeg

pytestmark = each_engine

NAMES = ["one", "two", "three"]
INTACT = build_pdf(
    page(draw_text("one")),
    page(draw_text("two") + f"{PLACEMENT} /Im Do", {"XObject": {"Im": build_jpeg()}}),
    page(draw_text("three")),
)


@parametrize_cases(
    "pdf",
    {
        "a wrong startxref": re.sub(rb"startxref\n\d+", b"startxref\n17", INTACT),
        "shifted offsets": INTACT.replace(b"1 0 obj", b"% some forty bytes that were not there\n1 0 obj", 1),
        "no cross-reference table": INTACT[: INTACT.rindex(b"\nxref") + 1],
        "no end mark": INTACT[: INTACT.rindex(b"startxref")],
        "a count that is too high": INTACT.replace(b"/Count 3", b"/Count 5"),
        "a count that is too low": INTACT.replace(b"/Count 3", b"/Count 2"),
        "a count of zero": INTACT.replace(b"/Count 3", b"/Count 0"),
        "a wrong stream length": re.sub(rb"/Length \d\d ", b"/Length 11 ", INTACT),
        "junk before the header": b"HTTP/1.1 200 OK\r\n\r\n" + INTACT,
    },
)
@with_input(lambda pdf: pdf)
def test_repairable_file_is_extracted_completely(result, engine, pdf):
    assert pdf != INTACT
    assert [(row["status"], row["text"]) for row in result.pages] == [("ok", name) for name in NAMES]
    assert (result.image["page_number"], result.image["image"]["bytes"]) == (2, build_jpeg().data)
    assert (result.document["status"], result.document["page_count"]) == ("ok", 3)


@parametrize_cases("pdf, repaired", {"intact": (INTACT, False), "cut": (INTACT[: INTACT.rindex(b"\nxref") + 1], True)})
@with_input(lambda pdf: pdf)
def test_repaired_file_is_marked(result, engine, pdf, repaired):
    assert result.document["repaired"] is repaired


@with_input(lambda: INTACT[: INTACT.rindex(b" 0 obj", 0, INTACT.index(b"three".hex().encode()))])
def test_page_after_the_truncation_is_failed_and_not_blank(result, engine):
    assert [(row["status"], row["text"]) for row in result.pages] == [("ok", "one"), ("ok", "two"), ("failed", "")]
    assert result.document["status"] == "partial"


@with_input(lambda: INTACT.replace(b"4 0 R 5 0 R", b"9999 0 R 5 0 R"))
def test_a_page_missing_from_the_tree_does_not_shift_the_others(result, engine):
    assert [(row["status"], row["text"]) for row in result.pages] == [("ok", "one"), ("failed", ""), ("ok", "three")]


@with_input(lambda: INTACT[:60])
def test_a_file_with_no_page_left_fails(result, engine):
    assert (result.document["status"], result.codes, result.pages) == ("failed", ["file_damaged"], [])


@with_input(
    lambda: INTACT[: INTACT.index(b"5 0 obj")] + INTACT[INTACT.index(b"6 0 obj") : INTACT.rindex(b"\nxref") + 1]
)
def test_unrecoverable_page_is_counted(result, engine):
    assert [(row["status"], row["text"]) for row in result.pages] == [("ok", "one"), ("ok", "two"), ("failed", "")]
    assert result.document["status"] == "partial"


@parametrize_cases(
    "pdf",
    {
        "content that is not there": re.sub(rb"/Contents \d+ 0 R", b"/Contents 99 0 R", INTACT, count=1),
        "a font instead of a page": INTACT.replace(b"/Contents", b"/Widthsss", 1).replace(b"/Page ", b"/Font ", 1),
    },
)
@with_input(lambda pdf: pdf)
def test_page_with_missing_content_is_failed_and_not_blank(result, engine, pdf):
    assert [(row["status"], row["text"]) for row in result.pages] == [("failed", ""), ("ok", "two"), ("ok", "three")]


@parametrize_cases("entry", {"no entry": b"", "null": b"/Contents null"})
@with_input(
    lambda entry: re.sub(rb"/Contents \d+ 0 R", lambda match: entry.ljust(len(match[0])), INTACT, count=1).replace(
        b"/Resources", b"/Resourcez", 1
    )
)
def test_a_page_that_never_had_content_is_blank(result, engine, entry):
    assert [row["status"] for row in result.pages] == ["blank", "ok", "ok"]


@with_input(lambda: re.sub(rb"/Im \d+ 0 R", b"/Im 99 0 R", INTACT))
def test_page_with_a_missing_xobject_is_truncated(result, engine):
    assert [row["status"] for row in result.pages] == ["ok", "truncated", "ok"]
    assert result.codes == ["page_damaged"]


@with_input(lambda: INTACT.replace(b"/Font << /Helvetica ", b"/Font << /Helvetica 99 0 R /G ", 1))
def test_repaired_file_with_a_missing_font_is_reported(result, engine):
    assert (result.document["status"], result.codes) == ("partial", ["page_damaged"])
