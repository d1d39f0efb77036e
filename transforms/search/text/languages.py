"""Select the stemmer for a text, and find the inflected forms of a word."""

import functools
import os
import threading
from collections.abc import Callable, Iterable

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from transforms.signals.language import detect_language

DEFAULT_STEMMER = "english"
_MIN_STEMMED_LENGTH = 3
_STEMMERS_BY_CODE = {
    "en": "english", "fr": "french", "de": "german", "es": "spanish", "pt": "portuguese", "it": "italian",
    "nl": "dutch", "sv": "swedish", "da": "danish", "no": "norwegian", "nn": "norwegian", "fi": "finnish",
    "hu": "hungarian", "ro": "romanian", "tr": "turkish", "ru": "russian", "el": "greek", "ar": "arabic",
    "gl": "portuguese", "ca": "spanish", "af": "dutch",  # These use the stemmer of a related language.
}  # fmt: skip
# The prefixes that a stemmer strips.
_ARTICLES = {"arabic": ("ال", "وال", "بال", "كال", "لل", "و", "ب", "ل")}
_analyzer_lock = threading.Lock()  # Analyzers are not thread-safe.


def select_stemmer(text: str, default: str = DEFAULT_STEMMER) -> str:
    """Return the stemmer's name for the unfolded `text`, or `default` if its language is unknown or has none."""
    return _STEMMERS_BY_CODE.get(detect_language(text) or "", default)


@functools.cache
def _get_analyzer(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer(language)).build()


def _stem_words(words: Iterable[str], language: str) -> list[str]:
    with _analyzer_lock:
        return _get_analyzer(language).analyze(" ".join(words))


def find_word_forms(word: str, language: str, list_by_prefix: Callable[[str], Iterable[str]]) -> set[str]:
    """Return the words with the same stem as `word`. `list_by_prefix` lists the vocabulary's words with a prefix."""
    if len(word) < _MIN_STEMMED_LENGTH or any(map(str.isdigit, word)):
        return set()
    (stem,) = _stem_words([word], language)
    # A stemmer may rewrite the last letter: study and studies are both studi.
    prefix = stem[:-1] if len(stem) > _MIN_STEMMED_LENGTH + 1 or stem.endswith(("i", "e")) else stem
    prefix = prefix if language in _ARTICLES else os.path.commonprefix([prefix, word])  # noqa: RUF071
    if len(prefix) < _MIN_STEMMED_LENGTH - 1:
        return set()
    words = [other for article in ("", *_ARTICLES.get(language, ())) for other in list_by_prefix(article + prefix)]
    return {other for other, other_stem in zip(words, _stem_words(words, language), strict=True) if other_stem == stem}
