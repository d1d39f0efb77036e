"""Assembly of a page's text from recognized words and any native words."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from schemas.document import PageText
from transforms.ocr.engine import Word

_LIGATURE = re.compile("[\ufb00-\ufb06]")
_HYPHENATED = re.compile(r"[^\W\d_][-\u00ad\u2010]$")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")
_MIN_OVERLAP_RATIO = 0.3
_TERM = re.compile(r"\w{3,}")


class Token(NamedTuple):
    """A word and the `separator` after it: a space, a line break, or empty within a hyphenated word."""

    text: str
    box: Sequence[float]
    separator: str


def tokenize_ocr_words(words: list[Word]) -> list[Token]:
    tokens = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        text = unicodedata.normalize("NFC", word.text)
        text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        if following is None:
            separator = "\n"
        elif following.line == word.line:
            separator = "" if _UNSPACED.match(text[-1] + following.text[0]) else " "
        elif _HYPHENATED.search(text) and following.text[0].islower():
            text, separator = text[:-1], ""
        else:
            separator = "\n"
        tokens.append(Token(text, word.box, separator))
    return tokens


def tokenize_native_text(page_text: PageText) -> list[Token]:
    text, starts = f"{page_text.text}\n", page_text.starts.tolist()
    words = zip(starts, page_text.ends.tolist(), [*starts[1:], len(text)], page_text.boxes.T.tolist(), strict=False)
    return [Token(text[start:end], box, text[end:next_start]) for start, end, next_start, box in words]


def remove_covered_words(words: list[Word], native: list[Token]) -> list[Word]:
    """Return the `words` whose boxes are not covered by `native` tokens, to avoid duplicate text."""
    if not native:
        return words
    x0, top, x1, bottom = np.array([token.box for token in native], np.float32).T

    def is_covered(word: Word) -> bool:
        left, word_top, right, word_bottom = word.box
        overlap_widths = (np.minimum(x1, right) - np.maximum(x0, left)).clip(0)
        overlap_heights = (np.minimum(bottom, word_bottom) - np.maximum(top, word_top)).clip(0)
        overlap_area = (overlap_widths * overlap_heights).sum()
        return bool(overlap_area > _MIN_OVERLAP_RATIO * (right - left) * (word_bottom - word_top))

    return [word for word in words if not is_covered(word)]


def merge_tokens(native: list[Token], recognized: list[Token]) -> list[Token]:
    """Insert `recognized` at the line break of `native` that best separates the tokens above from those below."""
    if not recognized:
        return native
    middle = float(np.median([token.box[1] for token in recognized]))
    balance = np.cumsum([0, *(1 if token.box[1] < middle else -1 for token in native)])
    breaks = [0, *(index for index, token in enumerate(native, 1) if token.separator == "\n")]
    split_index = max(breaks, key=lambda index: balance[index])
    return [*native[:split_index], *recognized, *native[split_index:]]


def is_consistent_with(words: list[Word], text: str) -> bool:
    """Return True if at least a fifth of the terms in `words` occur in `text`."""
    terms, text_terms = _TERM.findall(" ".join(word.text for word in words)), set(_TERM.findall(text))
    return 5 * sum(term in text_terms for term in terms) >= len(terms)


def build_page_text(tokens: list[Token]) -> PageText:
    lengths = np.array([len(token.text) for token in tokens], np.intp)
    ends = np.cumsum([len(token.text) + len(token.separator) for token in tokens], dtype=np.intp)
    ends -= np.array([len(token.separator) for token in tokens], np.intp)
    text = "".join(token.text + token.separator for token in tokens).removesuffix("\n")
    return PageText(text, ends - lengths, ends, np.array([token.box for token in tokens], np.float32).reshape(-1, 4).T)
