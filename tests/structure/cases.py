"""Builders of pages with structure, and accessors for their extracted rows."""

from dataclasses import dataclass

from tests.pdf.builders import build_page_pdf, build_standard_font, draw_lines, draw_text

PROSE = ["Slate splits along its cleavage into thin and even", "sheets, which is why it has roofed houses for ages."]
STOCK = [["Stone", "Tonnes", "Price"], ["Slate", "120", "4.50"], ["Granite", "85", "7.25"], ["Marble", "9", "31.00"]]
STOCK_MARKDOWN = """\
| Stone | Tonnes | Price |
| --- | --- | --- |
| Slate | 120 | 4.50 |
| Granite | 85 | 7.25 |
| Marble | 9 | 31.00 |"""


@dataclass
class StructureResult:
    pages: list[dict]
    tables: list[dict]

    @property
    def markdown(self) -> str:
        (only,) = self.pages
        return only["markdown"]

    @property
    def table(self) -> dict:
        (only,) = self.tables
        return only

    @property
    def grid(self) -> list[list[str]]:
        cells = self.table["cells"]
        return [[cell["text"] for cell in cells if cell["row"] == row] for row in range(self.table["row_count"])]

    @property
    def spans(self) -> dict[str, tuple[int, ...]]:
        shapes = {cell["text"]: tuple(cell.values())[:4] for cell in self.table["cells"]}
        return {words: shape for words, shape in shapes.items() if shape[2:] != (1, 1)}


def build_paragraph(y: float) -> str:
    return draw_lines(*PROSE, y=y, size=10)


def make_bold(content: str) -> str:
    return content.replace("/Helvetica", "/Bold")


def build_pdf(content: str, **entries) -> bytes:
    return build_page_pdf(content, {"Font": {"Bold": build_standard_font("Helvetica-Bold")}}, **entries)


def build_cells(rows: list[list[str]]) -> str:
    """Return `rows` as cells of 100 by 20 points. The top left corner is at (40, 200) in user space."""
    positions = ((words, column, row) for row, line in enumerate(rows) for column, words in enumerate(line) if words)
    return "".join(draw_text(words, 44 + 100 * column, 186 - 20 * row, 10) for words, column, row in positions)


def build_stroke(x0: float, y0: float, x1: float, y1: float) -> str:
    return f"{x0} {y0} m {x1} {y1} l S\n"


def build_horizontal_rules(*rows: int, first: int = 0, stop: int = 3) -> str:
    return "".join(build_stroke(40 + 100 * first, 200 - 20 * row, 40 + 100 * stop, 200 - 20 * row) for row in rows)


def build_vertical_rules(*columns: int, first: int = 0, stop: int = 4) -> str:
    return "".join(
        build_stroke(40 + 100 * column, 200 - 20 * first, 40 + 100 * column, 200 - 20 * stop) for column in columns
    )


GRID = build_horizontal_rules(0, 1, 2, 3, 4) + build_vertical_rules(0, 1, 2, 3)
