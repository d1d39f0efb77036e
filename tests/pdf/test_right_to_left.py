"""Hebrew and Arabic are extracted in logical order, regardless of paint order."""

import pytest

from tests.pdf.cases import each_engine, parametrize_cases, with_input
from tests.pdf.fonts import typeset_page

pytestmark = each_engine

SHALOM, OLAM, MARHABA, ALAM = "שלום", "עולם", "مرحبا", "عالم"
QAMATS, HOLAM, FATHA = "\u05b8", "\u05b9", "\u064e"


def to_visual_order(*parts: str) -> str:
    """Return the right-to-left line of `parts` in visual order. ASCII parts run left to right."""
    return " ".join(part if part.isascii() else part[::-1] for part in reversed(parts))


@pytest.mark.parametrize("granularity", ["lines", "glyphs", "glyphs from the right"])
@parametrize_cases(
    "parts",
    {
        "Hebrew": [SHALOM, OLAM],
        "Arabic": [MARHABA, ALAM],
        "a number": [SHALOM, "2024", OLAM],
        "a decimal and a percentage": [SHALOM, "3.14", OLAM, "50%"],
        "two numbers": [SHALOM, "12", "34", OLAM],
        "Latin words": [SHALOM, "to be", OLAM],
        "a full stop": [SHALOM, OLAM + "."],
        "brackets": [SHALOM, f"({OLAM})", SHALOM],
    },
)
@with_input(lambda parts, granularity: typeset_page(to_visual_order(*parts), granularity=granularity))
def test_a_line_is_in_logical_order(result, engine, parts, granularity):
    assert result.text == " ".join(parts)


@with_input(lambda: typeset_page(f"{ALAM[::-1]} ١٩٤٨ {MARHABA[::-1]}"))
def test_arabic_digits_run_rightward(result, engine):
    assert result.words == [MARHABA, "١٩٤٨", ALAM]


@with_input(lambda: typeset_page(f"he said {to_visual_order(SHALOM, OLAM)} to them all"))
def test_hebrew_phrase_in_an_english_line_keeps_its_position(result, engine):
    assert result.text == f"he said {SHALOM} {OLAM} to them all"


@with_input(lambda: typeset_page(to_visual_order(SHALOM, OLAM), to_visual_order(MARHABA, ALAM)))
def test_each_word_keeps_its_box(result, engine):
    assert result.text == f"{SHALOM} {OLAM}\n{MARHABA} {ALAM}"
    assert [box[::2] for box in result.boxes] == [
        pytest.approx(span, abs=0.5) for span in [(70, 94), (40, 64), (70, 100), (40, 64)]
    ]


# A mark with no width is drawn first, at the left edge of its letter, as shaping engines emit it.
@parametrize_cases("word", {"Hebrew": f"ש{QAMATS}לו{HOLAM}ם", "Arabic": f"ك{FATHA}ت{FATHA}ب{FATHA}"})
@with_input(lambda word: typeset_page(to_visual_order(word, OLAM)))
def test_marks_follow_their_letters(result, engine, word):
    assert result.words == [word, OLAM]


@parametrize_cases(
    "glyphs",
    {
        "presentation forms": ["\ufee1", "\ufefc", "\ufeb3"],
        "a ligature that the font spells out": ["م", "لا", "س"],
    },
)
@with_input(lambda glyphs: typeset_page([*ALAM[::-1], " ", *glyphs]))
def test_shaped_arabic_becomes_plain_letters(result, engine, glyphs):
    assert result.words == ["سلام", ALAM]


@with_input(lambda: typeset_page([f"{MARHABA} h", *"abibi ", *ALAM[::-1]]))
def test_glyph_mapped_to_bidirectional_text_does_not_split_its_word(result, engine):
    assert "habibi" in result.text
