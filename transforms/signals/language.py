"""Language identification with CLD2."""

import re

_SAMPLE_CHARACTERS = 800
_MIN_TEXT_BYTES = 15
_ISO_CODES = {"iw": "he", "jw": "jv", "zh-Hant": "zh"}
_GREEK_WORD = re.compile("[\u0370-\u03ff\u1f00-\u1fff]{4}")


def detect_language(text: str) -> str | None:
    """Return the ISO 639-1 code for the middle of `text`, or None if there is no reliable result with such a code."""
    import pycld2

    sample = sample_middle(text, _SAMPLE_CHARACTERS).replace("\n", " ")
    if not sample.isprintable():  # CLD2 rejects control characters and noncharacters.
        sample = "".join(filter(str.isprintable, " ".join(sample.split())))
    is_reliable, text_bytes, candidates = pycld2.detect(sample, isPlainText=True)
    code: str = _ISO_CODES.get(candidates[0][1], candidates[0][1])
    is_formula = code == "el" and not _GREEK_WORD.search(sample)  # CLD2 identifies Greek by its script alone.
    return code if is_reliable and text_bytes >= _MIN_TEXT_BYTES and len(code) == 2 and not is_formula else None


def sample_middle(text: str, length: int) -> str:
    start = max(len(text) - length, 0) // 2
    return text[start : start + length]
