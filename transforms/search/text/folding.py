"""Fold text to space-separated tokens without case, accents, ligatures or punctuation.

Each character is folded independently, so the index and the matcher agree, and offsets map back to the source.
"""

import functools
import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate

from schemas.search import Span

# + and # are separate tokens, which distinguishes C++ and C# from C.
_ASCII = bytes(
    ord(chr(code).lower()) if chr(code).isalnum() or chr(code) in "+#" else ord(" ") for code in range(128)
) + bytes(range(128, 256))
_UNFOLDED_RUN = re.compile(r"[^ 0-9a-z][^ 0-9a-z]*")  # Unlike with +, re scans quickly for the first character.
# Scripts that are written without spaces, or with particles attached. Each character is a token, and a word a phrase.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc"
    "\U00020000-\U0003ffff]"
)
# Accents, and the optional vowels of Hebrew and Arabic. The marks of other scripts are part of the spelling.
_ACCENT = re.compile("[\u02b0-\u07ff\u08d3-\u08ff\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\u3099\u309a\ufb1e-\ufe2f]")
_TATWEEL, _ZERO_WIDTH_SPACE = "\u0640", "\u200b"
_VARIANTS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h", "\u0131": "i"}
    | {"\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643", "\u0671": "\u0627"}
)


@functools.cache
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if (normalized := unicodedata.normalize("NFKC", character)) in ("+", "#"):
        return f" {normalized} "
    if character == _TATWEEL or (category == "Cf" and character != _ZERO_WIDTH_SPACE):
        return ""
    if UNSPACED.match(normalized) and (category[0] in "LNM" or normalized != character):
        return "".join(f" {part} " for part in normalized if not _ACCENT.match(part))
    if category[0] not in "LNM" or "\u02b0" <= character <= "\u02bf":  # Some letters serve as apostrophes.
        return " "
    parts = unicodedata.normalize("NFKD", normalized.casefold()).translate(_VARIANTS)
    folded = "".join(map(_strip_accent, parts))
    if folded[:1].isdigit() and category == "Nd":
        return str(unicodedata.digit(character))
    # A footnote's number is not part of the word before it.
    return f" {folded} " if unicodedata.decomposition(character).startswith("<super>") and category == "No" else folded


def _strip_accent(part: str) -> str:
    if unicodedata.category(part)[0] == "M":
        return "" if _ACCENT.match(part) else part
    return part if part.isalnum() else " "


@functools.lru_cache(maxsize=1 << 16)
def _fold_run(run: str) -> str:
    return "".join(map(_fold_character, run))


def _fold_ascii(text: str) -> str:
    return text.encode(errors="replace").translate(_ASCII).decode()


def fold_text(text: str) -> str:
    ascii_folded = _fold_ascii(text)
    if ascii_folded.isascii():
        return ascii_folded.replace("+", " + ").replace("#", " # ")
    return _UNFOLDED_RUN.sub(lambda run: _fold_run(run[0]), ascii_folded)


def tokenize_text(text: str) -> tuple[str, ...]:
    """Return the folded tokens of user input, which may be in NFD."""
    return tuple(fold_text(unicodedata.normalize("NFC", text)).split())


class FoldedText:
    """A folded text with a mapping to source offsets. `text` begins and ends with a space."""

    def __init__(self, text: str) -> None:
        self._runs: list[tuple[int, str]] = []
        self._starts: list[int] = []
        self._length_delta = 0
        self.text = _UNFOLDED_RUN.sub(self._replace_run, f" {_fold_ascii(text)} ")

    def _replace_run(self, run: re.Match[str]) -> str:
        folded = _fold_run(run[0])
        self._runs.append((run.start(), run[0]))
        self._starts.append(run.start() + self._length_delta)
        self._length_delta += len(folded) - len(run[0])
        return folded

    def get_source_span(self, start: int, end: int) -> Span:
        """Map a span of `text` to the source, including the combining accents after its last letter."""
        return self._get_source_offset(start), max(self._get_source_offset(end - 1) + 1, self._get_source_offset(end))

    def _get_source_offset(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        if index < 0:
            return offset - 1
        (start, run), run_offset = self._runs[index], offset - self._starts[index]
        ends = _compute_end_offsets(run)
        source_offset = bisect_right(ends, run_offset) if run_offset < ends[-1] else len(run) + run_offset - ends[-1]
        return start - 1 + source_offset


@functools.lru_cache(maxsize=256)
def _compute_end_offsets(run: str) -> list[int]:
    return list(accumulate(len(_fold_character(character)) for character in run))
