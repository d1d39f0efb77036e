"""Detect the defects of composite fonts that need a workaround in PDFium, and repair their ToUnicode maps.

The standard allows a bfrange to vary only in its last byte, but macOS and other producers write wider ones. PDFium then
discards the rest of that range, or its entire block.
"""

import re
from enum import IntEnum

import pikepdf
from pikepdf import Dictionary, Object, Stream

from transforms.pdf import objects, streams

_FONT_FILE_KEYS = frozenset({"/FontFile", "/FontFile2", "/FontFile3"})
_MAX_MAP_BYTES = 4 << 20
_BLOCK = re.compile(rb"beginbfrange([\s<>\[\]0-9A-Fa-f]*)endbfrange")
_RANGE = re.compile(rb"<(\w+)>\s*<(\w+)>\s*(<[^<>]*>|\[[^\[\]]*\])")
_ONE_CHARACTER = re.compile(rb"<\w{4}>")


class FontDefect(IntEnum):
    NOT_EMBEDDED = 1
    WIDE_RANGE = 2


def find_font_defects(font: Object) -> list[FontDefect]:
    descendants = objects.list_dictionaries(font.get("/DescendantFonts"))
    defects = [FontDefect.WIDE_RANGE] if descendants and repair_map(font) else []
    descriptors = (objects.get_dictionary(descendant, "/FontDescriptor") for descendant in descendants)
    if any(_FONT_FILE_KEYS.isdisjoint(descriptor.keys()) for descriptor in descriptors):
        defects.append(FontDefect.NOT_EMBEDDED)
    return defects


def repair_map(font: Object) -> bytes | None:
    """Return the repaired ToUnicode map of `font`, or None if it needs no repair."""
    if "/DescendantFonts" not in font or not isinstance(stream := font.get("/ToUnicode"), Stream):
        return None
    original = streams.decode_stream(stream, _MAX_MAP_BYTES).data
    repaired = _BLOCK.sub(_repair_block, original)
    return None if repaired == original or len(original) == _MAX_MAP_BYTES else repaired


def repair_maps(pdf: pikepdf.Pdf) -> None:
    pending = [node for node in pdf.objects if isinstance(node, Dictionary | Stream)]
    while pending:
        node = pending.pop()
        if repaired := repair_map(node):
            node.ToUnicode.write(repaired)
        pending += (child for child in node.values() if isinstance(child, Dictionary) and not child.is_indirect)


def _repair_block(block: re.Match[bytes]) -> bytes:
    """Split the wide ranges of `block`. A block declares its range count, so each additional range gets a new block."""
    ranges = _RANGE.findall(block[1])
    wide_indexes = [
        index
        for index, (low, high, text) in enumerate(ranges)
        if low[:2] != high[:2] and len(low) == len(high) == 4 and _ONE_CHARACTER.fullmatch(text)
    ]
    if not wide_indexes:
        return block[0]
    lines = [b"<%s> <%s> %s" % fields for fields in ranges]
    extra_blocks: list[bytes] = []
    for index in wide_indexes:
        low, high, text = (int(digits.strip(b"<>"), 16) for digits in ranges[index])
        high = min(high, low + 0xFFFF - text)
        starts = (low, *range((low | 0xFF) + 1, high + 1, 0x100))
        lines[index], *rest = (
            b"<%04x> <%04x> <%04x>" % (start, min(start | 0xFF, high), text + start - low) for start in starts
        )
        extra_blocks += (b"1 beginbfrange %s endbfrange" % line for line in rest)
    return b"\n".join((b"beginbfrange", *lines, b"endbfrange", *extra_blocks))
