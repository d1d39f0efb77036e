"""Synthetic fonts that map glyphs to arbitrary characters."""

import unicodedata
from collections.abc import Sequence

from tests.pdf import truetype
from tests.pdf.builders import Stream, build_page_pdf, build_stream

ADVANCE = 0.6
_GLYPH_COUNT = 4096


def _is_mark(glyph: str | None) -> bool:
    return bool(glyph) and unicodedata.category(glyph[0]) == "Mn"


def build_unicode_map(mapping: dict[int, str], digits: int) -> Stream:
    entries = "".join(
        f"1 beginbfchar <{code:0{digits}x}> <{text.encode('utf-16-be', 'surrogatepass').hex()}> endbfchar\n"
        for code, text in mapping.items()
    )
    return build_stream(
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapType 2 def\n"
        f"1 begincodespacerange <{'0' * digits}> <{'f' * digits}> endcodespacerange\n{entries}endcmap end end"
    )


def build_composite_font(
    mapping: dict[int, str] | None, encoding: str = "/Identity-H", ordering: str = "Identity"
) -> dict:
    """Combining marks have no width, and every other glyph has the same."""
    marks = [code for code, text in (mapping or {}).items() if _is_mark(text)]
    shapes = {code: truetype.BLANK for code, text in (mapping or {}).items() if text == " "}
    shapes |= {code: truetype.DOT_AHEAD if mapping[code] < "\u0900" else truetype.DOT_BEHIND for code in marks}
    descriptor = {"Type": "/FontDescriptor", "FontName": "/Made", "Flags": 4, "FontBBox": [0, -200, 1000, 800]}
    descriptor["FontFile2"] = build_stream(truetype.build_font_program())
    descendant = {
        "Type": "/Font",
        "Subtype": "/CIDFontType2",
        "BaseFont": "/Made",
        "CIDSystemInfo": {"Registry": "Adobe", "Ordering": ordering, "Supplement": 0},
        "FontDescriptor": descriptor | {"Ascent": 800, "Descent": -200, "ItalicAngle": 0, "StemV": 80},
        "DW": round(1000 * ADVANCE) if encoding.endswith("H") else 1000,
        "CIDToGIDMap": build_stream(
            b"".join(shapes.get(code, truetype.BLOCK).to_bytes(2) for code in range(_GLYPH_COUNT))
        ),
        "W": [part for code in marks for part in (code, [0])],
    }
    font = {"Type": "/Font", "Subtype": "/Type0", "BaseFont": "/Made", "Encoding": encoding}
    return font | {"DescendantFonts": [descendant], "ToUnicode": build_unicode_map(mapping, 4) if mapping else None}


def build_block_font(codes: range, mapping: dict[int, str] | None = None) -> dict:
    """Return a Type 3 font whose glyphs are black rectangles with non-standard names."""
    block = build_stream("600 0 50 0 550 700 d1 50 0 500 700 re f")
    return {
        "Type": "/Font",
        "Subtype": "/Type3",
        "FontBBox": [0, 0, 600, 700],
        "FontMatrix": [0.001, 0, 0, 0.001, 0, 0],
        "CharProcs": {f"shape{code}": block for code in codes},
        "Encoding": {"Differences": [codes[0], *(f"/shape{code}" for code in codes)]},
        "FirstChar": codes[0],
        "LastChar": codes[-1],
        "Widths": [600] * len(codes),
        "ToUnicode": mapping and build_unicode_map(mapping, 2),
    }


def typeset_page(*rows: Sequence[str | None], granularity: str = "lines", **entries) -> bytes:
    """Return a page with each row's glyphs left to right, 6 points apart from x = 40. None is an unmapped glyph.

    `granularity` is what one operator paints: "lines", "glyphs", or "glyphs from the right".
    """
    glyphs = dict.fromkeys(glyph for row in rows for glyph in row)
    codes = {glyph: 0x101 + number for number, glyph in enumerate(glyphs)}
    content = ""
    for number, row in enumerate(rows):
        runs, x = [], 40.0
        for run in [row] if granularity == "lines" else [[glyph] for glyph in row]:
            hex_codes = "".join(f"{codes[glyph]:04x}" for glyph in run)
            runs.append(f"BT /Made 10 Tf {x} {280 - 12 * number} Td <{hex_codes}> Tj ET\n")
            x += 0 if _is_mark(run[0]) else 10 * ADVANCE
        content += "".join(reversed(runs) if granularity == "glyphs from the right" else runs)
    font = build_composite_font({code: glyph for glyph, code in codes.items() if glyph is not None})
    return build_page_pdf(content, {"Font": {"Made": font}}, **entries)


def build_bitmap_font() -> dict:
    """Return a font as old dvips writes it: glyphs in printer dots, y downward, and a meaningless /FontBBox."""
    font = build_block_font(range(104, 127))  # With an "A" and a "g", PDFium would take its height from those.
    block = build_stream("25 0 2 0 23 29 d1 2 0 21 29 re f")
    font |= {"CharProcs": dict.fromkeys(font["CharProcs"], block), "Widths": [25] * len(font["Widths"])}
    return font | {"FontMatrix": [1, 0, 0, -1, 0, 0], "FontBBox": [0, 0, 1000, 1000]}
