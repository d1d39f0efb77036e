"""Measures of garbled text."""

import re

from transforms.signals.language import sample_middle

_INVALID_CHARACTER = re.compile("[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufffd\ue000-\uf8ff\U000f0000-\U0010ffff]")
_MOJIBAKE = re.compile(
    "[\xc2\xc3\xce-\xd1][\xa1-\xbf]|\xe2\u20ac"  # UTF-8 that was read as Latin-1 or Windows-1252.
    "|[\xe0-\xed].?[\x81\x8d\x8f\x90\x9d]"  # Its 3-byte sequences, with a byte that Windows-1252 does not assign.
    "|\u0442\u0410[\u0423\u0424\u0428\u0429\u042c\u042d]"  # Its dashes and quotation marks, read as IBM866.
)
_MOJIBAKE_MARKERS = "\xc2\xc3\xce\xcf\xd0\xd1\u20ac\x81\x8d\x8f\x90\x9d\u0410"  # Each match contains one of these.
_SAMPLE_CHARACTERS = 400
_LATIN_WORD = re.compile(r"[A-Za-z]{4,}")
_IMPLAUSIBLE_WORD = re.compile(r"^(?:[^AEIOUYaeiouy\n]+$|.*[a-z][A-Z]+[a-z]+[A-Z]+[a-z]?[A-Z])", re.MULTILINE)
_MIN_WORD_COUNT = 10
_BASELINE_RATIO = 0.3  # Acronyms and code identifiers reach this ratio in valid text.


def count_garbled_characters(text: str, is_printable: bool = False) -> int:
    """Count replacement, private-use, control and mojibake characters. `is_printable` enables a fast path."""
    count = text.count("\ufffd") if is_printable else len(_INVALID_CHARACTER.findall(text))
    return count + 2 * count_mojibake_sequences(text)


def count_mojibake_sequences(text: str) -> int:
    may_match = not text.isascii() and any(map(text.__contains__, _MOJIBAKE_MARKERS))
    return len(_MOJIBAKE.findall(text)) if may_match else 0


def compute_invalid_word_ratio(text: str) -> float:
    """Return the ratio of implausible Latin words, as a wrong font map produces, or 0 up to `_BASELINE_RATIO`."""
    words = set(_LATIN_WORD.findall(sample_middle(text, _SAMPLE_CHARACTERS)))
    if len(words) < _MIN_WORD_COUNT:
        return 0.0
    ratio = len(_IMPLAUSIBLE_WORD.findall("\n".join(words))) / len(words)
    return ratio if ratio > _BASELINE_RATIO else 0.0
