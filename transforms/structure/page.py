"""The blocks of one page, from its words and, if it is known, its typography."""

from collections.abc import Sequence
from typing import NamedTuple

from schemas.document import Block, BlockKind, PageText, TableRow
from schemas.geometry import Boxes
from schemas.protocols import Typography
from transforms.structure import markdown
from transforms.structure.layout import analyze_layout
from transforms.structure.model import LayoutBlock, Table, join_runs
from transforms.structure.runs import split_runs
from transforms.structure.style_estimation import equalize_heights, estimate_styles
from transforms.structure.tagged import build_tagged_blocks
from transforms.structure.view import View


class Structure(NamedTuple):
    markdown: str
    tables: Sequence[TableRow]


def from_words(text: PageText, width: float, height: float) -> Structure:
    """Return the structure of a page of which only the words and their boxes are known."""
    return build_structure(detect_blocks(text, (width, height), None))


def build_structure(blocks: list[Block]) -> Structure:
    return Structure(markdown.format_blocks(blocks), tuple(block.table for block in blocks if block.table))


def wrap_in_paragraph(text: PageText) -> list[Block]:
    return [Block(BlockKind.PARAGRAPH, text.text)] if text.text else []


def detect_blocks(text: PageText, size_pt: tuple[float, float], typography: Typography | None) -> list[Block]:
    """Use the page's tags if it has them, and otherwise its fonts and ruling lines, or only its word boxes."""
    if not len(text.starts):
        return wrap_in_paragraph(text)
    if typography is None:
        view = View.from_text_direction(text, *size_pt)
        words = equalize_heights(view.from_display_space(text.boxes))
        return _convert_tables(analyze_layout(text, words, estimate_styles(text, words)), view)
    glyphs = typography.locate_glyphs(text) if text.glyphs is None else text.glyphs
    view = View(typography.transform, typography.upright_transform, text.text)
    words = view.from_display_space(text.boxes)
    words = equalize_heights(words) if text.glyphs is None else words
    styles = typography.get_styles(glyphs, words[3] - words[1])

    def find_ruling_lines() -> Boxes | None:
        boxes = typography.find_ruling_lines()
        return None if boxes is None else view.from_user_space(boxes)

    tree = typography.get_tag_tree()
    blocks = tree and build_tagged_blocks(tree, split_runs(text, words, typography.get_content_ids(glyphs)), styles)
    return _convert_tables(blocks or analyze_layout(text, words, styles, find_ruling_lines), view)


def _convert_tables(layout_blocks: list[LayoutBlock], view: View) -> list[Block]:
    blocks, table_number = [], 0
    for block in layout_blocks:
        if isinstance(block, Table):
            table_number += 1
            cells = [
                {name: getattr(cell, name) for name in ("row", "column", "row_span", "column_span")}
                | {"text": join_runs(cell.runs)}
                for cell in block.cells
            ]
            box = view.to_display_space(block.box)
            row = TableRow(table_number, block.row_count, block.column_count, cells, block.source, *box)
            block = Block(BlockKind.TABLE, table=row)
        blocks.append(block)
    return blocks
