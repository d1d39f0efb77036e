"""Split a content stream or a CMap into tokens (ISO 32000-2, 7.2 and 7.3)."""

from typing import Any, NamedTuple

import cython
import numpy as np

MAX_INPUT_BYTES = 32 << 20

# The value of a NUMBER is the number, and that of an OPERATOR its bytes as a big-endian integer. That of a STRING,
# NAME or KEYWORD is `start * SPAN_FACTOR + length`, for its decoded bytes in the pool.
NUMBER, OPERATOR, STRING, NAME, KEYWORD, ARRAY_START, ARRAY_END, DICTIONARY_START, DICTIONARY_END, INLINE_IMAGE = range(
    10
)
AMBIGUOUS_IMAGE = 10  # An inline image that may end elsewhere, so that the following tokens are unreliable.
SPAN_FACTOR = 1 << 26

# C copies of the constants, for the inner loop.
_NUMBER = cython.declare(cython.int, NUMBER)
_OPERATOR = cython.declare(cython.int, OPERATOR)
_STRING = cython.declare(cython.int, STRING)
_NAME = cython.declare(cython.int, NAME)
_KEYWORD = cython.declare(cython.int, KEYWORD)
_ARRAY_START = cython.declare(cython.int, ARRAY_START)
_ARRAY_END = cython.declare(cython.int, ARRAY_END)
_DICTIONARY_START = cython.declare(cython.int, DICTIONARY_START)
_DICTIONARY_END = cython.declare(cython.int, DICTIONARY_END)
_INLINE_IMAGE = cython.declare(cython.int, INLINE_IMAGE)
_AMBIGUOUS_IMAGE = cython.declare(cython.int, AMBIGUOUS_IMAGE)
_SPAN_FACTOR = cython.declare(cython.double, SPAN_FACTOR)
_REGULAR = cython.declare(cython.int, 0)
_WHITESPACE = cython.declare(cython.int, 1)
# Tables by byte.
_CLASSES = cython.declare(
    cython.uchar[256], [(byte in b"\0\t\n\f\r ") + 2 * (byte in b"()<>[]{}/%") for byte in range(256)]
)
_HEX_DIGITS = cython.declare(
    cython.uchar[256], [b"0123456789abcdef".find(byte) & 0xFF for byte in bytes(range(256)).lower()]
)
_ESCAPES = cython.declare(cython.uchar[256], list(bytes.maketrans(b"nrtbf", b"\n\r\t\b\f")))


class Tokens(NamedTuple):
    kinds: Any
    values: Any
    pool: bytes

    def get_bytes(self, index: int) -> bytes:
        start, length = divmod(int(self.values[index]), SPAN_FACTOR)
        return self.pool[start : start + length]


@cython.final
@cython.cclass
class _Scanner:
    """Each `_scan` method starts after the token's first byte, and leaves `position` after its last."""

    data: cython.const[cython.uchar][::1]  # type: ignore[valid-type]
    size: cython.Py_ssize_t
    position: cython.Py_ssize_t
    pool: cython.uchar[::1]
    pool_size: cython.Py_ssize_t

    def __init__(self, data: bytes) -> None:
        self.data, self.size, self.position, self.pool_size = data, len(data), 0, 0
        self.pool = np.empty(self.size + 1, np.uint8)

    @cython.cfunc
    @cython.inline
    def peek_byte(self, offset: cython.Py_ssize_t) -> cython.uchar:
        """Return 0, which is white space, past the end."""
        if self.position + offset >= self.size:
            return 0
        byte: cython.uchar = self.data[self.position + offset]
        return byte

    @cython.cfunc
    @cython.inline
    def append_byte(self, byte: cython.int) -> cython.int:
        self.pool[self.pool_size] = byte & 0xFF
        self.pool_size += 1
        return 0

    @cython.cfunc
    def scan_literal_string(self) -> cython.int:
        depth: cython.int = 1
        byte: cython.int
        digit_count: cython.int
        while self.position < self.size:
            byte = self.peek_byte(0)
            self.position += 1
            if byte == ord("\\") and self.position < self.size:
                byte = self.peek_byte(0)
                self.position += 1
                if byte == 10 or byte == 13:
                    self.position += byte == 13 and self.peek_byte(0) == 10
                    continue
                if ord("0") <= byte <= ord("7"):
                    byte, digit_count = byte - ord("0"), 1
                    while digit_count < 3 and ord("0") <= self.peek_byte(0) <= ord("7"):
                        byte, digit_count = 8 * byte + self.peek_byte(0) - ord("0"), digit_count + 1
                        self.position += 1
                else:
                    byte = _ESCAPES[byte & 0xFF]
            elif byte == ord("(") or byte == ord(")"):
                depth += 1 if byte == ord("(") else -1
                if not depth:
                    break
            self.append_byte(byte)
        return 0

    @cython.cfunc
    def scan_hex_string(self) -> cython.int:
        high: cython.int = -1
        while self.position < self.size:
            byte: cython.int = self.peek_byte(0)
            self.position += 1
            if byte == ord(">"):
                break
            digit: cython.int = _HEX_DIGITS[byte]
            if digit < 16 and high < 0:
                high = digit
            elif digit < 16:
                self.append_byte(16 * high + digit)
                high = -1
        if high >= 0:
            self.append_byte(16 * high)
        return 0

    @cython.cfunc
    def scan_name(self) -> cython.int:
        byte: cython.int = self.peek_byte(0)
        while _CLASSES[byte] == _REGULAR:
            if byte == ord("#") and _HEX_DIGITS[self.peek_byte(1)] | _HEX_DIGITS[self.peek_byte(2)] < 16:
                byte = 16 * _HEX_DIGITS[self.peek_byte(1)] + _HEX_DIGITS[self.peek_byte(2)]
                self.position += 2
            self.append_byte(byte)
            self.position += 1
            byte = self.peek_byte(0)
        return 0

    @cython.cfunc
    def skip_inline_image(self) -> cython.int:
        """Return the token's kind. The data ends at an `EI` that white space precedes and ten bytes of text follow.

        The end is ambiguous if there is no such `EI`, or if another one comes first.
        """
        kind: cython.int = _INLINE_IMAGE
        offset: cython.int
        while self.position < self.size:
            self.position += 1
            if (
                self.peek_byte(0) == ord("E")
                and self.peek_byte(1) == ord("I")
                and _CLASSES[self.peek_byte(2)] == _WHITESPACE
            ):
                is_end: cython.bint = _CLASSES[self.peek_byte(-1)] == _WHITESPACE
                for offset in range(3, min(12, self.size - self.position)):
                    byte: cython.int = self.peek_byte(offset)
                    is_end = is_end and (32 <= byte < 127 or 9 <= byte <= 13)
                if is_end:
                    self.position += 2
                    return kind
                kind = _AMBIGUOUS_IMAGE
        return _AMBIGUOUS_IMAGE


def tokenize_bytes(stream: bytes) -> Tokens:
    """Any input is accepted. Raise ValueError if it is longer than `MAX_INPUT_BYTES`."""
    size: cython.Py_ssize_t = len(stream)
    if size > MAX_INPUT_BYTES:
        raise ValueError(f"The stream has {size:,} bytes, which is over the limit of {MAX_INPUT_BYTES:,}.")
    kind_array, value_array, scanner = np.empty(size, np.uint8), np.empty(size, np.float64), _Scanner(stream)
    data: cython.const[cython.uchar][::1] = scanner.data  # type: ignore[valid-type]
    kinds: cython.uchar[::1] = kind_array
    values: cython.double[::1] = value_array
    count: cython.Py_ssize_t = 0
    position: cython.Py_ssize_t = 0
    kind: cython.int
    byte: cython.uchar
    while position < size:
        byte = data[position]
        position += 1
        if byte == 32 or _CLASSES[byte] == _WHITESPACE:
            continue
        value: cython.double = 0
        pool_start: cython.Py_ssize_t = scanner.pool_size
        if (ord("-") <= byte <= ord("9") and byte != ord("/")) or byte == ord("+"):
            # As in viewers, a repeated sign counts once, and whatever follows the digits is ignored.
            is_negative: cython.bint = byte == ord("-")
            divisor: cython.double = byte == ord(".")
            value = byte - ord("0") if byte >= ord("0") else 0
            while position < size:
                byte = data[position]
                if ord("0") <= byte <= ord("9"):
                    value, divisor = 10 * value + (byte - ord("0")), 10 * divisor
                elif byte == ord(".") and not divisor:
                    divisor = 1
                elif byte != ord("-") or value:
                    break
                position += 1
            while position < size and (
                data[position] == ord("-") or data[position] == ord(".") or ord("0") <= data[position] <= ord("9")
            ):
                position += 1
            value = value / divisor if divisor > 1 else value
            kind, value = _NUMBER, -value if is_negative else value
        elif _CLASSES[byte] == _REGULAR:
            start: cython.Py_ssize_t = position - 1
            operator: cython.uint = byte
            while position < size and _CLASSES[cython.cast(cython.uchar, data[position])] == _REGULAR:
                operator = (operator << 8 | data[position]) & 0xFFFFFF
                position += 1
            kind, value = _OPERATOR, operator
            if position - start > 3:
                kind = _KEYWORD
                for start in range(start, position):  # noqa: B020
                    scanner.append_byte(data[start])
            elif operator == 0x4944:  # ID
                scanner.position = position
                kind = scanner.skip_inline_image()
                position = scanner.position
        elif byte == ord("[") or byte == ord("]"):
            kind = _ARRAY_START if byte == ord("[") else _ARRAY_END
        elif (byte == ord("<") or byte == ord(">")) and position < size and data[position] == byte:
            kind, position = _DICTIONARY_START if byte == ord("<") else _DICTIONARY_END, position + 1
        elif byte == ord("(") or byte == ord("<") or byte == ord("/"):
            scanner.position = position
            if byte == ord("("):
                scanner.scan_literal_string()
            elif byte == ord("<"):
                scanner.scan_hex_string()
            else:
                scanner.scan_name()
            kind, position = _NAME if byte == ord("/") else _STRING, scanner.position
        else:
            while byte == ord("%") and position < size and data[position] != 10 and data[position] != 13:  # A comment.
                position += 1
            continue
        if _STRING <= kind <= _KEYWORD:
            value = pool_start * _SPAN_FACTOR + (scanner.pool_size - pool_start)
        kinds[count], values[count] = kind, value
        count += 1
    return Tokens(kind_array[:count], value_array[:count], bytes(scanner.pool[: scanner.pool_size]))
