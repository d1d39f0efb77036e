"""Headings, paragraphs and lists on pages without tags."""

import html

from markdown_it import MarkdownIt

from tests.pdf.builders import draw_lines, draw_text
from tests.pdf.cases import each_engine, parametrize_cases, with_input
from tests.structure.cases import PROSE, build_paragraph, build_pdf, make_bold

PARAGRAPH = " ".join(PROSE)
MARKUP = [
    "# not a heading",
    "<script>alert(1)</script> <!-- c --> <http://a.example> <1@a.example>",
    "*stars* **more** _under_ __lines__ `ticks` ~~waves~~ snake_case",
    "[link](http://a.example) ![picture](x.png) [label]: target",
    "&amp; &#60; a\\*b C:\\",
    "> quoted",
    "+ plus",
    "===",
    "---",
    "```",
    "1986. A year",
    "a | b",
    "|-|-|",
    ":-: | :-:",
]


@each_engine
@with_input(
    lambda: build_pdf(
        draw_text("Quarries", y=270, size=22)
        + build_paragraph(240)
        + draw_text("Roofing", y=190, size=13.2)
        + build_paragraph(170)
    )
)
def test_heading_level_depends_on_font_size(structure, engine):
    assert structure.markdown == f"# Quarries\n\n{PARAGRAPH}\n\n## Roofing\n\n{PARAGRAPH}"


@with_input(
    lambda: build_pdf(build_paragraph(270) + make_bold(draw_text("2.1 Roofing", y=230, size=10)) + build_paragraph(218))
)
def test_bold_heading_level_depends_on_its_section_number(structure):
    assert structure.markdown == f"{PARAGRAPH}\n\n### 2.1 Roofing\n\n{PARAGRAPH}"


@with_input(
    lambda: build_pdf(
        build_paragraph(270) + make_bold(draw_text("Figure 2: A roof", y=230, size=10)) + build_paragraph(200)
    )
)
def test_a_bold_caption_is_no_heading(structure):
    assert "#" not in structure.markdown


@with_input(
    lambda: build_pdf(
        build_paragraph(270) + draw_text(PROSE[0], x=55, y=246, size=10) + draw_text(PROSE[1], y=234, size=10)
    )
)
def test_an_indent_begins_a_paragraph(structure):
    assert structure.markdown == f"{PARAGRAPH}\n\n{PARAGRAPH}"


@with_input(
    lambda: build_pdf(
        draw_lines("The men of the quarry were paid by the bar-", "gain that they struck with the steward")
    )
)
def test_hyphenated_word_is_joined(structure):
    assert structure.markdown == "The men of the quarry were paid by the bargain that they struck with the steward"


@with_input(
    lambda: build_pdf(
        draw_lines(
            "The quarry was worked for two centuries and more", "- or so it is said by those who live beside it."
        )
    )
)
def test_a_dash_within_a_sentence_begins_no_list(structure):
    assert "\n" not in structure.markdown


@each_engine
@with_input(
    lambda: build_pdf(
        draw_text("1. Blast the face", y=250)
        + draw_text("• Drill the holes to their", x=60, y=235)
        + draw_text("full depth", x=68, y=221)
        + draw_text("•", x=60, y=206)
        + draw_text("Clear the floor", x=85, y=206)
        + draw_text("2. Split the blocks", y=191)
        + draw_text("(a) Dress them", y=176)
    )
)
def test_lists_nest_by_their_indents(structure, engine):
    assert structure.markdown.split("\n") == [
        "1. Blast the face",
        "   - Drill the holes to their full depth",
        "   - Clear the floor",
        "2. Split the blocks",
        "- (a) Dress them",
    ]


@parametrize_cases("step", {"paragraphs": 19, "lines of one paragraph": 9})
@with_input(
    lambda step: build_pdf("".join(draw_text(line, y=285 - step * row, size=8) for row, line in enumerate(MARKUP)))
)
def test_markup_characters_are_escaped(structure, step):
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(structure.markdown)
    bare = rendered.replace("<p>", "").replace("</p>", "")
    assert "<" not in bare
    assert html.unescape(bare).split() == " ".join(MARKUP).split()


@with_input(lambda: build_pdf(draw_text("Ranked <b>top</b> #", y=270, size=22) + build_paragraph(240)))
def test_markup_in_a_heading_stays_text(structure):
    assert MarkdownIt().render(structure.markdown).startswith("<h1>Ranked &lt;b&gt;top&lt;/b&gt; #</h1>")


@with_input(lambda: build_pdf(""))
def test_a_blank_page_has_empty_markdown(structure):
    assert (structure.markdown, structure.tables) == ("", [])
