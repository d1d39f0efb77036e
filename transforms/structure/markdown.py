"""Conversion of blocks to GitHub Flavored Markdown, with all markup in the document's text escaped."""

import re
from collections.abc import Iterable

from schemas.document import Block, BlockKind, TableRow
from transforms.structure.markers import BULLET, ITEM_NUMBER

_SPECIAL_CHARACTER = re.compile(r"[\\`*~_\]<&]")
_INLINE = re.compile(r"[\\`*~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]|<(?! )|&(?=#?\w+;)")
# All renderers support entities, but not all support backslash escapes before a tag.
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_BLOCK_MARKER = re.compile(r"[0-9]{1,9}(?=[.)](?: |$))|(?=[#>|]|=+$|[-+](?: |$)|[-:][-:| ]*$|\[[ xX]\])")


def _escape_inline(text: str) -> str:
    if not _SPECIAL_CHARACTER.search(text):
        return text
    return _INLINE.sub(lambda match: _ENTITIES.get(match[0]) or "\\" + match[0], text)


def _escape_block_marker(text: str) -> str:
    marker = _BLOCK_MARKER.match(text)
    return f"{marker[0]}\\{text[marker.end() :]}" if marker else text


def escape_text(text: str) -> str:
    return "\n".join([_escape_block_marker(line.strip()) for line in _escape_inline(text).split("\n")])


def format_blocks(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    indents: list[int] = []  # The text indent of each open list item.
    for block in blocks:
        if block.kind == BlockKind.LIST_ITEM:
            parts += _format_item(block, indents)
            continue
        indents.clear()
        if block.table:
            parts += "\n\n", _format_table(block.table)
        elif block.kind == BlockKind.HEADING:
            title = _escape_inline(block.text)
            parts += "\n\n", "#" * block.level, " ", title[:-1] + "\\#" if title.endswith("#") else title
        else:
            parts += "\n\n", escape_text(block.text)
    return "".join(parts[1:])


def _format_item(item: Block, indents: list[int]) -> tuple[str, str]:
    """Return the separator and the line of `item`. A label with no Markdown marker, such as (a), remains text."""
    match = ITEM_NUMBER.match(item.text) or BULLET.match(item.text)
    marker = match[0] if match and match.re is ITEM_NUMBER else "- "
    # Only a list that starts at 1 may follow a line of text directly.
    is_tight = len(indents) > item.level or (bool(indents) and marker[:2] in ("- ", "1.", "1)"))
    del indents[item.level :]
    indent = indents[-1] if indents else 0
    indents.append(indent + len(marker))
    return "\n" if is_tight else "\n\n", " " * indent + marker + escape_text(item.text[match.end() if match else 0 :])


def _format_table(table: TableRow) -> str:
    """Markdown has no spans, so a spanning cell's text is written at its first row and column."""
    rows = [[""] * table.column_count for _ in range(table.row_count)]
    for cell in table.cells:
        if cell["text"]:
            rows[cell["row"]][cell["column"]] = _escape_inline(cell["text"]).replace("|", "\\|")
    rows.insert(1, ["---"] * table.column_count)
    return "\n".join([f"| {' | '.join(row)} |" for row in rows])
