"""Pages whose tags define structure that their layout does not show."""

import io
import itertools

import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name

from tests.pdf.builders import draw_text
from tests.pdf.cases import get_box, parametrize_cases, with_input
from tests.structure.cases import GRID, STOCK, build_cells, build_pdf


def build_tagged_pdf(*elements, untagged: str = "", roles: dict | None = None, modify=None) -> bytes:
    """An element is a role, followed by children, attributes and content. Each plain string becomes one line."""
    with pikepdf.open(io.BytesIO(build_pdf(""))) as pdf:
        page, parents, contents, heights = pdf.pages[0].obj, [], [], itertools.count(260, -14)

        def build_element(parent, role, *kids):
            node = pdf.make_indirect(Dictionary(Type=Name.StructElem, S=Name(f"/{role}"), P=parent, Pg=page, K=[]))
            for kid in kids:
                if isinstance(kid, dict):
                    node.A = Dictionary(O=Name.Table, **kid)
                elif isinstance(kid, tuple):
                    node.K.append(build_element(node, *kid))
                else:
                    content = kid if kid.startswith("BT") else draw_text(kid, y=next(heights), size=10)
                    contents.append(f"/{role} <</MCID {len(parents)}>> BDC {content} EMC\n")
                    node.K.append(len(parents))
                    parents.append(node)
            return node

        root = pdf.Root.StructTreeRoot = pdf.make_indirect(Dictionary(Type=Name.StructTreeRoot))
        root.K = build_element(root, "Document", *elements)
        root.ParentTree = Dictionary(Nums=[0, Array(parents)])
        root.RoleMap = Dictionary({f"/{custom}": Name(f"/{standard}") for custom, standard in (roles or {}).items()})
        pdf.Root.MarkInfo, page.StructParents = Dictionary(Marked=True), 0
        page.Contents = pdf.make_stream(("".join(contents) + untagged).encode())
        if modify:
            modify(root.K)
        pdf.save(saved := io.BytesIO())
    return saved.getvalue()


def build_item(label: str, *body) -> tuple:
    return "LI", ("Lbl", label), ("LBody", *body)


@with_input(
    lambda: build_tagged_pdf(
        ("Chapter", "Quarries"),
        (
            "Sect",
            ("H3", "Slate"),
            ("P", "It splits", ("Link", "easily"), "enough."),
            ("P", draw_text("Large", y=60, size=30)),
        ),
        ("L", build_item("1.", ("P", "Blast"), ("L", build_item("•", "Drill"))), build_item("2.", "Split")),
        roles={"Chapter": "H1"},
    )
)
def test_tags_give_headings_paragraphs_and_lists(structure):
    assert (
        structure.markdown
        == "# Quarries\n\n### Slate\n\nIt splits easily enough.\n\nLarge\n\n1. Blast\n   - Drill\n2. Split"
    )


@with_input(lambda: build_tagged_pdf(("P", draw_text("Read first", y=100)), ("P", draw_text("Read second", y=200))))
def test_tags_give_the_order(structure):
    assert structure.markdown == "Read first\n\nRead second"


@with_input(
    lambda: build_tagged_pdf(
        (
            "Table",
            ("Caption", "Sales"),
            ("THead", ("TR", ("TH", {"RowSpan": 2}, "Stone"), ("TH", {"ColSpan": 2}, "Sold"))),
            ("TR", ("TH", "Home"), ("TH", "Abroad")),
            ("TBody", ("TR", ("TD", ("P", "Blue"), ("P", "slate")), ("TD",), ("TD", "2"))),
        )
    )
)
def test_tags_give_cells_and_spans(structure):
    assert structure.grid == [["Stone", "Sold"], ["Home", "Abroad"], ["Blue slate", "", "2"]]
    assert structure.spans == {"Stone": (0, 0, 2, 1), "Sold": (0, 1, 1, 2)}
    assert structure.table["found_by"] == "tags" and structure.markdown.startswith("Sales\n\n| Stone |")
    assert get_box(structure.table) == pytest.approx((40, 45, 72, 140), abs=2)


@with_input(lambda: build_tagged_pdf(("Table", ("TR", ("TD", draw_text("Right", x=200)), ("TD", draw_text("Left"))))))
def test_cells_tagged_out_of_order_are_sorted_by_position(structure):
    assert structure.grid == [["Left", "Right"]]


@with_input(
    lambda: build_tagged_pdf(
        ("P", "The body of the page"), untagged=draw_text("Foot", y=10, size=10) + draw_text("Head", y=285, size=10)
    )
)
def test_untagged_text_is_retained_around_tagged_text(structure):
    assert structure.markdown == "Head\n\nThe body of the page\n\nFoot"


@parametrize_cases(
    "build",
    {
        "one figure": lambda: build_tagged_pdf(("Figure", build_cells(STOCK)), untagged=GRID),
        "one word": lambda: build_tagged_pdf(("P", "A"), untagged=GRID + build_cells(STOCK)),
    },
)
@with_input(lambda build: build())
def test_layout_analysis_is_used_if_tags_cover_little_text(structure, build):
    assert (structure.grid, structure.table["found_by"]) == (STOCK, "rules")


@parametrize_cases("span", {"huge": 2**31 - 1, "negative": -4, "zero": 0, "text": "two"})
@with_input(
    lambda span: build_tagged_pdf(("Table", ("TR", ("TD", {"ColSpan": span, "RowSpan": span}, "Pit"), ("TD", "Mill"))))
)
def test_invalid_span_counts_as_one(structure, span):
    assert (structure.grid, structure.spans) == ([["Pit", "Mill"]], {})


@with_input(
    lambda: build_tagged_pdf(
        ("Sect", ("P", "Round and round")), modify=lambda document: document.K[0].K.append(document)
    )
)
def test_cyclic_tags_are_visited_once(structure):
    assert structure.markdown == "Round and round"
