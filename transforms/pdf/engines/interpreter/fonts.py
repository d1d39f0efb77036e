"""Load a font dictionary as the tables that the interpreter needs."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from pikepdf import Array, Dictionary, Object, Stream

from transforms.pdf import objects, streams
from transforms.pdf.engines.interpreter import cmaps, tokenizer
from transforms.pdf.engines.interpreter.content import Font, UnsupportedError
from transforms.pdf.engines.interpreter.encodings import Encoding

_EMPTY_MAP = cmaps.UnicodeMap(np.zeros(256, np.int32), [])
_MAX_CMAP_BYTES, _MAX_CACHED_CMAP_BYTES = 1 << 22, 1 << 14
_DEFAULT_ASCENT, _DEFAULT_DESCENT = 0.9, -0.22
_CJK_ORDERINGS = frozenset({b"GB1", b"CNS1", b"Japan1", b"Korea1"})
_STANDARD_FAMILY = re.compile(
    rb"/(Helvetica|Arial|Times|Courier|Symbol)(?:New)?(?:-?Roman)?(?:PS)?[-,]?(Bold)?(Italic|Oblique)?(?:MT)?"
)

_parse_cached_map = functools.lru_cache(256)(cmaps.parse_unicode_map)


def load_font(dictionary: object) -> Font:
    if not isinstance(dictionary, Dictionary):
        raise UnsupportedError("missing font")
    if objects.get_name(dictionary.get("/Subtype")) == b"/Type0":
        return _load_composite_font(dictionary)
    return _load_simple_font(dictionary)


def _load_unicode_map(font: Object) -> cmaps.UnicodeMap:
    if not isinstance(stream := font.get("/ToUnicode"), Stream):
        return _EMPTY_MAP
    data, is_complete = streams.decode_stream(stream, _MAX_CMAP_BYTES)
    if not is_complete or len(data) == _MAX_CMAP_BYTES or b"usecmap" in data:
        raise UnsupportedError("damaged or inherited ToUnicode map")
    return (_parse_cached_map if len(data) < _MAX_CACHED_CMAP_BYTES else cmaps.parse_unicode_map)(data)


def _serialize_numbers(array: object) -> bytes:
    """As text, an array is read many times as fast as element by element."""
    if not isinstance(array, Array):
        return b"[]"
    text = array.unparse(resolved=True)
    if b"R" not in text:
        return text
    parts = (_serialize_numbers(item) if isinstance(item, Array) else b"%f" % float(item) for item in array)
    return b"[%s]" % b" ".join(parts)


def _read_vertical_metrics(descriptor: Object) -> tuple[float, float]:
    """Return the ascent and the descent in ems. Many descriptors have zeros, or the extent of a rare glyph."""
    ascent, descent = descriptor.get_float("/Ascent", 0) / 1000, -abs(descriptor.get_float("/Descent", 0)) / 1000
    return ascent if 0.4 < ascent < 1.08 else _DEFAULT_ASCENT, descent if -0.4 < descent < 0 else _DEFAULT_DESCENT


def _load_simple_font(font: Object) -> Font:
    descriptor, widths = objects.get_dictionary(font, "/FontDescriptor"), np.full(256, np.nan, np.float32)
    listed = tokenizer.tokenize_bytes(_serialize_numbers(font.get("/Widths"))).values[1:-1]
    first = min(max(font.get_int("/FirstChar", 0), 0), 256)
    widths[first : first + len(listed)] = listed[: 256 - first]
    metrics = *_read_vertical_metrics(descriptor), 1.0
    if objects.get_name(font.get("/Subtype")) == b"/Type3":
        scale, b, c, vertical_scale, _, _ = objects.parse_matrix(objects.list_items(font.get("/FontMatrix")))
        if b or c or scale <= 0 or not (listed > 0).any():
            raise UnsupportedError("Type 3 font matrix")
        widths *= 1000 * scale
        # A bitmap font's size says nothing of how large its glyphs are, so their widths must.
        mean_width = float(listed[listed > 0].mean()) * scale
        em_height = 1.0 if 0.2 < mean_width < 1.3 else 2 * mean_width
        metrics = _DEFAULT_ASCENT, _DEFAULT_DESCENT, math.copysign(em_height, vertical_scale)
    family = _STANDARD_FAMILY.fullmatch(objects.get_name(font.get("/BaseFont")))
    get_encoding = functools.cache(lambda: Encoding(font, family is not None))
    unicode_map = _load_unicode_map(font)

    def resolve_code(code: int) -> tuple[str | None, float]:
        character = int(unicode_map.characters[code])
        text, width = chr(character) if character > 0 else None, float(widths[code])
        if not character:
            text = get_encoding().convert_code(code)
        if math.isnan(width) and family and not len(listed):
            width = _get_standard_widths(*family.groups()).get(text or "", math.nan)
        elif math.isnan(width):
            width = descriptor.get_float("/MissingWidth", math.nan)
        if math.isnan(width):
            raise UnsupportedError("glyph without a width")
        return text, width

    return Font(1, unicode_map, widths, 0, metrics, resolve_code)


@functools.cache
def _get_standard_widths(family: bytes, bold: bytes | None, italic: bytes | None) -> dict[str, float]:
    from pdfminer.fontmetrics import FONT_METRICS  # Most fonts have /Widths.

    style = ("Bold" if bold else "") + (("Italic" if family == b"Times" else "Oblique") if italic else "")
    name = "-".join(filter(None, (family.decode().replace("Arial", "Helvetica"), style)))
    widths = FONT_METRICS["Times-Roman" if name == "Times" else name][1]
    euro_width = {"\u20ac": widths["0"]}  # These metrics predate the euro sign, which is as wide as a digit.
    return euro_width | {cmaps.expand_presentation_forms(character): width for character, width in widths.items()}


def _load_composite_font(font: Object) -> Font:
    descendants, encoding = objects.list_items(font.get("/DescendantFonts")), objects.get_name(font.get("/Encoding"))
    if not descendants or not isinstance(descendant := descendants[0], Dictionary):
        raise UnsupportedError("missing font")
    if not encoding or encoding.endswith(b"V"):
        raise UnsupportedError("vertical writing" if encoding else "embedded CMap")
    default_width = descendant.get_float("/DW", 1000)
    widths = cmaps.parse_cid_widths(_serialize_numbers(descendant.get("/W")), default_width)
    metrics = *_read_vertical_metrics(objects.get_dictionary(descendant, "/FontDescriptor")), 1.0
    ordering = objects.get_dictionary(descendant, "/CIDSystemInfo").get_bytes("/Ordering", b"")
    unicode_map, translate_codes = _load_unicode_map(font), None
    if encoding != b"/Identity-H":  # The tables are then indexed by CID, and the ToUnicode map by code.
        if unicode_map is not _EMPTY_MAP or ordering not in _CJK_ORDERINGS:
            raise UnsupportedError("predefined CMap with a ToUnicode map")
        translate_codes = _load_predefined_cmap(encoding[1:].decode("latin-1"))

    def resolve_code(cid: int) -> tuple[str | None, float]:
        return _load_cid_characters(ordering.decode()).get(cid) if ordering in _CJK_ORDERINGS else None, 0

    return Font(2, unicode_map, widths, default_width, metrics, resolve_code, translate_codes)


@functools.lru_cache(16)
def _load_predefined_cmap(name: str) -> Callable[[bytes], bytes]:
    from pdfminer.cmapdb import CMapDB

    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise UnsupportedError("unknown CMap")
    try:
        cmap = CMapDB.get_cmap(name)
    except CMapDB.CMapNotFound as error:
        raise UnsupportedError("unknown CMap") from error
    root = getattr(cmap, "code2cid", {})

    def translate_codes(string: bytes) -> bytes:
        """`cmap.decode` would drop an undefined code, and then read the following bytes out of alignment."""
        cids, node = [], root
        for byte in string:
            if (node := node.get(byte)) is None:
                raise UnsupportedError("code outside the predefined CMap")
            if isinstance(node, int):
                cids.append(node)
                node = root
        return np.array(cids, ">u2").tobytes()

    return translate_codes


@functools.cache
def _load_cid_characters(ordering: str) -> Any:
    from pdfminer.cmapdb import CMapDB

    return CMapDB.get_unicode_map(f"Adobe-{ordering}").cid2unichr
