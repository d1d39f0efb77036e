"""Parse ToUnicode CMaps and the width arrays of CID fonts into tables that are indexed by character code."""

import unicodedata
from typing import Any, NamedTuple

import cython
import numpy as np

from transforms.pdf.engines.interpreter import tokenizer

MAX_ASSIGNMENTS = 1 << 22  # Overlapping ranges could otherwise take quadratic time.
_MAX_TARGET_BYTES = 512

_NUMBER = cython.declare(cython.int, tokenizer.NUMBER)
_STRING = cython.declare(cython.int, tokenizer.STRING)
_KEYWORD = cython.declare(cython.int, tokenizer.KEYWORD)
_ARRAY_START = cython.declare(cython.int, tokenizer.ARRAY_START)
_SPAN_FACTOR = cython.declare(cython.longlong, tokenizer.SPAN_FACTOR)


class UnicodeMap(NamedTuple):
    """An entry of `characters` is a code point, 0 for an unmapped code, or `-1 - index` for one of `strings`."""

    characters: Any
    strings: list[str]


def expand_presentation_forms(text: str) -> str:
    """Replace ligatures and the positional forms of Arabic and Hebrew with their letters."""
    if any("\ufb00" <= character <= "\ufdff" or "\ufe70" <= character <= "\ufefc" for character in text):
        return unicodedata.normalize("NFKC", text)
    return text


@cython.cfunc
def _read_integer(pool: bytes, span: cython.double) -> cython.longlong:
    """Return the string's bytes as a big-endian integer, or -1 if it has none or more than four."""
    packed: cython.longlong = cython.cast(cython.longlong, span)
    start: cython.Py_ssize_t = packed // _SPAN_FACTOR
    length: cython.Py_ssize_t = packed % _SPAN_FACTOR
    value: cython.longlong = 0
    for index in range(start, start + min(length, 4)):
        byte: cython.uchar = pool[index]
        value = value << 8 | byte
    return value if 0 < length <= 4 else -1


@cython.cfunc
@cython.wraparound(True)
def _convert_target(pool: bytes, span: cython.double, increment: cython.int, strings: list[str]) -> cython.int:
    """Return the entry for a UTF-16 string, of which the last character is raised by `increment`."""
    value: cython.longlong = _read_integer(pool, span)
    if value >= 0 and value + increment < 0xD800:
        return cython.cast(cython.int, value + increment)
    start, length = divmod(int(span), _SPAN_FACTOR)
    text = (
        pool[start : start + min(length & ~1, _MAX_TARGET_BYTES)].decode("utf-16-be", "surrogatepass").replace("\0", "")
    )
    if not text or ord(text[-1]) + increment > 0x10FFFF:
        return 0
    text = expand_presentation_forms(text[:-1] + chr(ord(text[-1]) + increment)).replace("\ufffe", "\uffff")
    if len(text) == 1:
        return ord(text)
    strings.append(text)
    return -len(strings)


def parse_unicode_map(data: bytes) -> UnicodeMap:
    """Counts are ignored, and a range may span several high bytes, since producers get both wrong.

    Raise ValueError past `MAX_ASSIGNMENTS`.
    """
    tokens = tokenizer.tokenize_bytes(data)
    kinds: cython.uchar[::1] = tokens.kinds
    values: cython.double[::1] = tokens.values
    pool: bytes = tokens.pool
    table = np.zeros(256, np.int32)
    characters: cython.int[::1] = table
    strings: list[str] = []
    count: cython.Py_ssize_t = len(kinds)
    index: cython.Py_ssize_t = 0
    source_count: cython.int = 0  # The strings before each target: 1 in `bfchar`, 2 in `bfrange`.
    budget: cython.longlong = MAX_ASSIGNMENTS
    code: cython.longlong
    while index < count:
        if kinds[index] == _KEYWORD:
            source_count = {b"beginbfchar": 1, b"beginbfrange": 2}.get(tokens.get_bytes(index), 0)
        target: cython.Py_ssize_t = index + source_count
        if not source_count or target >= count or kinds[index] != _STRING or kinds[target - 1] != _STRING:
            index += 1
            continue
        first: cython.longlong = _read_integer(pool, values[index])
        last: cython.longlong = min(_read_integer(pool, values[target - 1]), 0xFFFF) if first >= 0 else -2
        is_array: cython.bint = kinds[target] == _ARRAY_START
        budget -= max(last - first + 1, 0) + 16 * max(len(strings) - 0x10000, 0)
        if budget < 0:
            raise ValueError(f"The ToUnicode map has over {MAX_ASSIGNMENTS:,} entries.")
        if last >= len(characters):
            characters = table = np.concatenate((table, np.zeros(min(2 * last + 1, 0x10000) - len(table), np.int32)))
        for code in range(first, last + 1):
            target += is_array
            if target >= count or kinds[target] != _STRING:
                break
            characters[code] = _convert_target(pool, values[target], 0 if is_array else code - first, strings)
        index = target + (target < count and kinds[target] == _STRING)
        while is_array and index < count and kinds[index] == _STRING:
            index += 1
        index += is_array
    return UnicodeMap(table, strings)


def parse_cid_widths(data: bytes, default_width: cython.double) -> Any:
    """Return the widths by CID from the text of a /W array. Raise ValueError past `MAX_ASSIGNMENTS`."""
    tokens = tokenizer.tokenize_bytes(data)
    kinds: cython.uchar[::1] = tokens.kinds
    values: cython.double[::1] = tokens.values
    table = np.full(256, default_width, np.float32)
    widths: cython.float[::1] = table
    count: cython.Py_ssize_t = len(kinds)
    index: cython.Py_ssize_t = 1
    budget: cython.longlong = MAX_ASSIGNMENTS
    cid: cython.longlong
    while index + 2 < count and kinds[index] == _NUMBER and 0 <= values[index] <= 0xFFFF:
        first: cython.longlong = cython.cast(cython.longlong, values[index])
        is_array: cython.bint = kinds[index + 1] == _ARRAY_START
        stop: cython.Py_ssize_t = index + 2
        while is_array and stop < count and kinds[stop] == _NUMBER:
            stop += 1
        last: cython.longlong = cython.cast(
            cython.longlong, max(0.0, min(first + stop - index - 3.0 if is_array else values[index + 1], 65535.0))
        )
        budget -= max(last - first + 1, 0)
        if budget < 0:
            raise ValueError(f"The width array has over {MAX_ASSIGNMENTS:,} entries.")
        if last >= len(widths):
            padding = np.full(min(2 * last + 1, 0x10000) - len(table), default_width, np.float32)
            widths = table = np.concatenate((table, padding))
        for cid in range(first, last + 1 if stop > index + 2 or not is_array else first):
            widths[cid] = values[index + 2 + (cid - first) * is_array]
        index = stop + 1
    return table
