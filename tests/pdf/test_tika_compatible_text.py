"""Tika-compatible text has the default words, offsets and boxes, in the requested order."""

import functools

import pytest

from tests.configuration import tika_files
from tests.pdf.builders import build_form, build_page_pdf, draw_lines, draw_text

each_engine = pytest.mark.parametrize("engine", ["pdfium", "pdfminer"])  # With these options, "auto" is PDFium.
PROSE = draw_lines("An exam-", "ple of two lines")
FILES = {
    "plain": build_page_pdf(PROSE),
    "rotated": build_page_pdf(PROSE, Rotate=90, CropBox=[10, 20, 390, 290], UserUnit=2),
    "in a form": build_page_pdf(
        "0.5 0 0 0.5 30 30 cm /Fm Do", {"XObject": {"Fm": build_form(PROSE, Matrix=[2, 0, 0, 2, 0, -90])}}
    ),
    "sideways": build_page_pdf(draw_text("runs up the page", 100, 40, axes="0 1 -1 0")),
    "accent": build_page_pdf("BT /Helvetica 12 Tf 40 250 Td [(caf) -110 <b4> 443 (e noir)] TJ ET"),
    "backwards": build_page_pdf(draw_text("later", 200) + draw_text("sooner", 40)),
    "bold": build_page_pdf(draw_text("Bold") + draw_text("Bold", 41.2)),
    "slanted": tika_files.build_rotated_text(),
    "paragraphs": tika_files.build_two_blocks(),
    "blank": build_page_pdf(),
}
OPTIONS = {
    "default": {},
    "spaced": {"spacing_tolerance": 0.5},
    "all": {"sort_by_position": True, "suppress_duplicates": True, "detect_angles": True, "drop_threshold": 2.5},
}


@pytest.fixture(scope="module")
def get_results(ingest_pdfs):
    @functools.cache
    def results(engine: str, options: str):
        return dict(zip(FILES, ingest_pdfs(list(FILES.values()), engine=engine, **OPTIONS[options]), strict=True))

    return results


@each_engine
@pytest.mark.parametrize("name", ["plain", "rotated", "in a form", "sideways", "accent", "slanted", "blank"])
def test_words_and_boxes_equal_the_defaults(get_results, engine, name):
    compatible, default = get_results(engine, "spaced")[name], get_results(engine, "default")[name]
    assert compatible.page["status"] == default.page["status"]
    assert sorted(compatible.words) == sorted(default.words)
    for word, box in zip(compatible.words, compatible.boxes, strict=True):
        assert box == pytest.approx(default.boxes[default.words.index(word)], abs=0.01)


@each_engine
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("plain", "spaced", "An example of two lines"),
        ("plain", "all", "An exam-\nple of two lines"),
        ("accent", "all", "café noir"),
        ("backwards", "spaced", "later sooner"),
        ("backwards", "all", "sooner later"),
        ("sideways", "all", "runs up the page"),
        ("slanted", "all", "An ordinary line of body text\n\nuphill words\n\nclimb on"),
        ("paragraphs", "all", "first line\nsecond line\n\nthird line\nfourth line"),
    ],
)
def test_text_layout_follows_the_options(get_results, engine, name, options, expected):
    assert get_results(engine, options)[name].text == expected


@each_engine
@pytest.mark.parametrize("name", ["backwards", "slanted", "paragraphs"])
def test_a_word_keeps_its_box_when_it_moves_in_the_text(get_results, engine, name):
    moved, default = get_results(engine, "all")[name], get_results(engine, "default")[name]
    assert moved.words == moved.text.split()
    assert sorted(zip(moved.words, moved.boxes, strict=True)) == sorted(zip(default.words, default.boxes, strict=True))


def test_only_a_glyph_drawn_within_a_third_of_its_width_is_a_duplicate(get_results):
    assert get_results("pdfminer", "spaced")["bold"].text.count("B") == 2
    assert get_results("pdfminer", "all")["bold"].text == "Bolld"
