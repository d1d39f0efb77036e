"""A TrueType program of simple shapes. Without one, PDFium's results depend on the system's fonts."""

import struct

# A mark has no advance: a right-to-left mark lies after the glyph origin, and any other before it.
BLANK, BLOCK, DOT_AHEAD, DOT_BEHIND = range(1, 5)


def _build_rectangle(left: int, bottom: int, right: int, top: int) -> bytes:
    steps = left, 0, right - left, 0, bottom, top - bottom, 0, bottom - top
    return struct.pack(">5h2H4B8h", 1, left, bottom, right, top, 3, 0, 1, 1, 1, 1, *steps)


def build_font_program() -> bytes:
    glyphs = [
        b"",
        b"",
        _build_rectangle(50, 0, 550, 700),
        _build_rectangle(250, 720, 350, 800),
        _build_rectangle(-500, 720, -100, 800),
    ]
    offsets = [sum(map(len, glyphs[:count])) // 2 for count in range(len(glyphs) + 1)]
    tables = {
        b"glyf": b"".join(glyphs),
        b"head": struct.pack(">4I2H16x4h2H3h", 1 << 16, 0, 0, 0x5F0F3CF5, 0, 1000, 0, -200, 600, 800, 0, 8, 2, 0, 0),
        b"hhea": struct.pack(">I3hH22xH", 1 << 16, 800, -200, 0, 600, len(glyphs)),
        b"hmtx": struct.pack(">10h", 600, 0, 600, 0, 600, 50, 0, 250, 0, -500),
        b"loca": struct.pack(">6H", *offsets),
        b"maxp": struct.pack(">I3H22x", 1 << 16, len(glyphs), 4, 1),
    }
    directory, body = struct.pack(">I4H", 1 << 16, len(tables), 64, 2, 32), b""
    for tag, data in tables.items():
        directory += struct.pack(">4s3I", tag, 0, 12 + 16 * len(tables) + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    return directory + body
