"""Character mapping and word boundaries."""

import pytest

from tests.pdf.builders import (
    build_form,
    build_page_pdf,
    build_pdf,
    build_standard_font,
    build_stream,
    draw_lines,
    draw_text,
    page,
)
from tests.pdf.cases import each_engine, get_engine_name, parametrize_cases, with_input
from tests.pdf.fonts import build_composite_font, typeset_page
from tests.pdf.rendering import BLUE, RED, assert_box_fits, find_colour_box

pytestmark = each_engine

PROSE = ["the quick brown fox jumps over the lazy dog again"] * 10


def build_text_pdf(operators: str) -> bytes:
    return build_page_pdf(f"BT /Helvetica 12 Tf 40 250 Td {operators} ET")


@with_input(lambda: build_page_pdf(draw_lines("First line, here.", "Café  naïve €5")))
def test_words_are_separated_by_one_space_and_lines_by_one_break(result, engine):
    assert result.text == "First line, here.\nCafé naïve €5"
    assert result.page["engine"] == get_engine_name(engine)
    assert (result.page["text_source"], result.page["unmapped_glyphs"]) == ("native", 0)


@parametrize_cases(
    "operators, expected",
    {
        "kerning": ("[(W) 80 (a) -30 (ve)] TJ", "Wave"),
        "a gap for a space": ("[(two) -280 (words)] TJ", "two words"),
        "a word in two strings": ("(to) Tj (gether) Tj", "together"),
        "a change of size": ("(S) Tj /Helvetica 9 Tf (MALL) Tj", "SMALL"),
        "narrowed text": ("50 Tz [(two) -280 (words)] TJ", "two words"),
        "slightly spaced letters": ("1 Tc (spaced out) Tj", "spaced out"),
        "invisible text": ("3 Tr (old layer) Tj", "old layer"),
        "next-line operators": ("14 TL (one) Tj (two) ' T* (three) Tj", "one\ntwo\nthree"),
        "bold by overprinting": ("(Bold) Tj 0.3 0 Td (Bold) Tj", "Bold"),
    },
)
@with_input(lambda operators: build_text_pdf(operators))
def test_spaces_follow_the_visible_gaps(result, engine, operators, expected):
    assert result.text == expected


@with_input(
    lambda: build_page_pdf(
        draw_text("an", 200) + "1 0 0 rg " + draw_text("exam-", 220) + "0 0 1 rg " + draw_text("ple", 40, 236)
    )
)
def test_a_word_broken_over_lines_is_joined_and_has_a_box_on_each(result, engine):
    assert (result.text, result.words) == ("an example", ["an", "exam", "ple"])
    assert_box_fits(result.boxes[1], find_colour_box(result, RED), 12)
    assert_box_fits(result.boxes[2], find_colour_box(result, BLUE), 12)


@parametrize_cases(
    "rows, expected",
    {
        "within a line": (["a well-known fact"], "a well-known fact"),
        "before a number": (["about COVID-", "19 cases"], "about COVID-19 cases"),
        "before a capital": (["the Anglo-", "Saxon kings"], "the Anglo-Saxon kings"),
        "a dash": (["wait -", "then go"], "wait -\nthen go"),
        "at the end of the page": (["to be contin-"], "to be contin-"),
        "in capitals": (["AN EXAM-", "PLE HERE"], "AN EXAMPLE HERE"),
        "twice in a word": (["an in-", "ter-", "national law"], "an international law"),
        "after an accent": (["un caté-", "gorie"], "un catégorie"),
    },
)
@with_input(lambda rows: build_page_pdf(draw_lines(*rows)))
def test_only_the_hyphens_that_break_a_word_are_dropped(result, engine, rows, expected):
    assert result.text == expected


@with_input(lambda: typeset_page("an exam\xad", "ple here"))
def test_a_soft_hyphen_at_a_line_end_joins_the_word(result, engine):
    assert result.text == "an example here"


@with_input(lambda: build_page_pdf(draw_text("to be contin-") + draw_text("17", 200, 20)))
def test_a_broken_word_is_not_joined_to_the_page_number(result, engine):
    assert result.text == "to be contin-\n17"


@with_input(lambda: build_page_pdf(draw_text("to be contin-") + draw_text("running foot", 40, 20)))
def test_broken_word_is_not_joined_to_a_footer(result, engine):
    assert result.text == "to be contin-\nrunning foot"


@parametrize_cases(
    "glyph, expected",
    {
        "astral": ("\U0001d465", "\U0001d465"),
        "two astral": ("\U0001d465\U0001f600", "\U0001d465\U0001f600"),
        "ligature": ("\ufb03", "ffi"),
        "spelt-out ligature": ("ffi", "ffi"),
    },
)
@with_input(lambda glyph: typeset_page(["a", glyph, "b", *" next exam-"], "ple last"))
def test_a_glyph_of_several_units_stays_in_its_word_and_shifts_no_box(result, engine, glyph, expected):
    assert result.words == [f"a{expected}b", "next", "exam", "ple", "last"]
    assert [box[0] for box in result.boxes] == pytest.approx([40, 64, 94, 40, 64], abs=0.5)
    assert [box[2] for box in result.boxes] == pytest.approx([58, 88, 124, 58, 88], abs=0.5)


@pytest.mark.parametrize("glyph", ["\ud835", "\udc65", "\0", "\x02", "\x03", "\x93", None], ids=ascii)
@with_input(lambda glyph: typeset_page(["a", glyph, "b", *" next"], "last"))
def test_a_glyph_that_is_no_character_is_counted_and_shifts_no_box(result, engine, glyph):
    assert result.words == ["a\ufffdb", "next", "last"]
    assert [box[0] for box in result.boxes] == pytest.approx([40, 64, 40], abs=0.5)
    assert (result.page["status"], result.page["unmapped_glyphs"]) == ("ok", 1)


@with_input(
    lambda: build_page_pdf(
        r"BT /F 12 Tf 40 250 Td (\001rst of\001ce) Tj ET",
        {"Font": {"F": build_standard_font("Times-Roman", Encoding={"Differences": [1, "/fi"]})}},
    )
)
def test_a_ligature_known_by_its_glyph_name_is_expanded(result, engine):
    assert result.words == ["first", "office"]


@with_input(lambda: typeset_page(*PROSE[:5], ["o", None, *"ce"], *PROSE[5:]))
def test_one_unmapped_glyph_on_a_long_page_is_counted(result, engine):
    assert result.page["unmapped_glyphs"] == 1


@with_input(lambda: typeset_page("日本語の文章。", "中文 한국어"))
def test_no_spaces_are_inserted_in_cjk_text(result, engine):
    assert result.text == "日本語の文章。\n中文 한국어"


@parametrize_cases("encoding", {"across": "/UniJIS-UCS2-H", "down": "/UniJIS-UCS2-V"})
@with_input(
    lambda encoding: build_page_pdf(
        f"BT /F 20 Tf 200 250 Td <{'日本語'.encode('utf-16-be').hex()}> Tj ET",
        {"Font": {"F": build_composite_font(None, encoding, "Japan1")}},
    )
)
def test_a_predefined_cjk_encoding_needs_no_map(result, engine, encoding):
    assert (result.text, result.page["unmapped_glyphs"]) == ("日本語", 0)


@with_input(
    lambda: build_page_pdf(
        "BT /F 20 Tf 300 250 Td <000100020003> Tj -30 0 Td <000400050006> Tj -30 0 Td <000700080009> Tj ET",
        {"Font": {"F": build_composite_font(dict(enumerate("春夏秋東西南上中下", 1)), "/Identity-V")}},
    )
)
def test_vertical_writing_reads_down_and_then_leftward(result, engine):
    assert result.words == ["春夏秋", "東西南", "上中下"]
    assert result.boxes == [pytest.approx((x - 10, 50, x + 10, 110), abs=3) for x in (300, 270, 240)]


@with_input(
    lambda: build_pdf(
        page(
            draw_lines(*(" ".join(f"w{row}x{column}" for column in range(60)) for row in range(100)), y=790, size=6),
            MediaBox=[0, 0, 2000, 800],
        )
    )
)
def test_thousands_of_words_on_a_page_each_have_a_box(result, engine):
    assert result.words == [f"w{row}x{column}" for row in range(100) for column in range(60)]
    assert [box[0] for box in result.boxes[::60]] == pytest.approx([40] * 100, abs=0.5)
    assert [box[3] for box in result.boxes[59::60]] == pytest.approx([11 + 7.2 * row for row in range(100)], abs=1)


@parametrize_cases(
    "operators",
    {
        "kerned": r"[(in M) (\264) 444 (exico today)] TJ",
        "positioned": r"(in M) Tj 24.3 0.1 Td (\264) Tj -1.6 -0.1 Td (exico today) Tj",
    },
)
@with_input(lambda operators: build_text_pdf(operators))
def test_an_accent_drawn_over_a_letter_as_tex_does_joins_it(result, engine, operators):
    assert result.text == "in México today"


@with_input(lambda: build_text_pdf(r"(type `ls` or \264 here) Tj"))
def test_standalone_accent_is_retained(result, engine):
    assert result.text == "type `ls` or ´ here"


@with_input(
    lambda: build_page_pdf(
        "BT /F 10 Tf 40 250 Td <0001> Tj 6.1 0 Td <0002> Tj -0.1 0 Td <00030004> Tj 12 0 Td <0001> Tj ET",
        {"Font": {"F": build_composite_font(dict(enumerate("บ\u0e34ทค", 1)))}},
    )
)
def test_separately_positioned_thai_vowel_follows_its_consonant(result, engine):
    assert result.text == "บ\u0e34ทคบ"


def build_ligature_pdf(operands):
    font = build_standard_font("Helvetica") | {"Encoding": {"Differences": [1, "/fi", "/fl"]}}
    return build_page_pdf(f"BT /F 12 Tf 40 250 Td [{operands}] TJ ET", {"Font": {"F": font}})


@parametrize_cases(
    "operands, expected",
    {
        "padded": (r"(the \001) 250 ( ) 28 (rst \002) 250 ( ) 28 (ow)", "the first flow"),
        "true space": (r"(sci-\001 rst)", "sci-fi rst"),
        "gap": (r"(sci-\001) -300 (rst)", "sci-fi rst"),
        "gap after the padding": (r"(sci-\001) 250 ( ) -270 (rst)", "sci-fi rst"),
        "tight space": (r"(sci-\001) 100 ( rst)", "sci-fi rst"),
    },
)
@with_input(build_ligature_pdf)
def test_a_space_on_top_of_a_ligature_does_not_split_its_word(result, engine, operands, expected):
    assert result.words == expected.split()


def build_range_pdf(ranges, codes, prose):
    font = build_composite_font({1: "a"})
    font["ToUnicode"] = build_stream(font["ToUnicode"].data.replace(b"endcmap", ranges.encode() + b" endcmap"))
    inner = build_form(f"BT /F 10 Tf 40 20 Td <{codes}> Tj ET", {"Font": {"F": font}})
    return build_page_pdf(f"{draw_lines(*prose)} /Fm Do", {"XObject": {"Fm": inner}})


@pytest.mark.parametrize("prose", [[], PROSE], ids=["alone", "under prose"])
@parametrize_cases(
    "ranges, codes, expected",
    {
        "macOS": ("1 beginbfrange <00f0> <0109> <0061> endbfrange", "010600fe010100f30102", "words"),
        "beside others": (
            "3 beginbfrange <0010><0011>[<0416> <0436>] <00FE><0301><0430> <0020><0020><00660069> endbfrange",
            "0010001100fe01000020",
            "Жжавfi",
        ),
        "identity": ("1 beginbfrange <0000> <FFFF> <0000> endbfrange", "0141006f0064017a", "Łodź"),
    },
)
@with_input(build_range_pdf)
def test_bfrange_that_crosses_a_byte_boundary_is_read(result, engine, ranges, codes, expected, prose):
    assert (result.page["status"], result.page["engine"], result.words[-1]) == ("ok", get_engine_name(engine), expected)


def build_miscounted_map_pdf():
    font = build_composite_font({1: "a"}) | {
        "ToUnicode": build_stream("2 beginbfrange <0001> <001a> <0061> endbfrange")
    }
    return build_page_pdf("BT /F 10 Tf 40 250 Td <0017000f001200040013> Tj ET", {"Font": {"F": font}})


@with_input(build_miscounted_map_pdf)
def test_a_map_with_a_wrong_count_is_read(result, engine):
    assert (result.page["status"], result.text) == ("ok", "words")


@with_input(
    lambda: build_page_pdf(
        draw_text("E = mc", y=200) + draw_text("2", 77.7, 212, size=8) + draw_text(" holds", 82.2, 200)
    )
)
def test_a_high_superscript_stays_in_its_line(result, engine):
    assert result.text == "E = mc2 holds"


def _build_unembedded_font(mapping):
    font = build_composite_font(mapping, ordering="GB1")
    del font["DescendantFonts"][0]["FontDescriptor"]["FontFile2"]
    return font


@with_input(
    lambda: build_page_pdf(
        "BT /F 10 Tf 40 200 Td <0001> Tj 6 0 Td <0002> Tj ET",
        {"Font": {"F": _build_unembedded_font({1: "\U00020bb7", 2: "\u5e74"})}},
    )
)
def test_single_glyphs_in_an_unembedded_font_are_retained(result, engine):
    assert result.words == ["\U00020bb7\u5e74"]
