"""The fonts, forms and images that a content stream names, each loaded once for a document."""

import os
from typing import NamedTuple

from pikepdf import Dictionary, Object, Stream, String

from schemas import limits
from schemas.geometry import Matrix
from transforms.pdf import objects, streams
from transforms.pdf.engines.interpreter import tokenizer
from transforms.pdf.engines.interpreter.content import Font, UnsupportedError
from transforms.pdf.engines.interpreter.fonts import load_font

_MAX_CACHED_TOKENS, _MAX_CACHED_FONTS = 1 << 20, 256


class Form(NamedTuple):
    tokens: tokenizer.Tokens
    matrix: Matrix
    resources: Resources


class DocumentCache:
    """Keyed by object number. A cache is emptied when it is full, so that memory does not grow with the document."""

    def __init__(self) -> None:
        self._fonts: dict[tuple[int, int], Font] = {}
        self._tokens: dict[tuple[int, int], tokenizer.Tokens] = {}
        self._token_count = 0
        # Those that the current page uses, with the dictionary that names them.
        self.patterns: dict[tuple[Resources, bytes], tuple[object, Object]] = {}
        self._last_resources: tuple[tuple[int, int], Resources] | None = None

    def get_page_resources(self, dictionary: Object) -> Resources:
        """Consecutive pages often share their resource dictionary."""
        self.patterns = {}
        if not (key := dictionary.objgen)[0] or not self._last_resources or self._last_resources[0] != key:
            self._last_resources = key, Resources(dictionary, self)
        return self._last_resources[1]

    def get_font(self, dictionary: object) -> Font:
        if not isinstance(dictionary, Dictionary) or not (key := dictionary.objgen)[0]:
            return load_font(dictionary)
        if key not in self._fonts:
            if len(self._fonts) >= _MAX_CACHED_FONTS:
                self._fonts.clear()
            self._fonts[key] = load_font(dictionary)
        return self._fonts[key]

    def get_form_tokens(self, form: Stream) -> tokenizer.Tokens:
        if (tokens := self._tokens.get(key := form.objgen)) is None:
            kinds, values, pool = tokenize_streams([form])
            if (token_count := self._token_count + len(kinds)) > _MAX_CACHED_TOKENS:
                self._tokens.clear()
                token_count = len(kinds)
            self._token_count = token_count
            tokens = self._tokens[key] = tokenizer.Tokens(kinds.copy(), values.copy(), pool)
        return tokens


def tokenize_streams(parts: list[Stream | None]) -> tokenizer.Tokens:
    """A damaged or very large stream is left to the next engine, which reports it."""
    decoded, remaining_bytes = [], min(tokenizer.MAX_INPUT_BYTES, limits.PAGE_CONTENT_BYTES)
    for part in parts:
        data, is_complete = (b"", False) if part is None else streams.decode_stream(part, remaining_bytes)
        remaining_bytes -= len(data) + 1
        if not is_complete or remaining_bytes <= 0:
            raise UnsupportedError("content too large" if is_complete else "damaged content")
        decoded.append(data)
    return tokenizer.tokenize_bytes(b"\n".join(decoded))


class Resources:
    """One resource dictionary. The interpreter reads `fonts` directly, and calls the methods."""

    def __init__(self, dictionary: Object, cache: DocumentCache) -> None:
        self._dictionary, self._cache = dictionary, cache
        self.fonts: dict[bytes, Font] = {}
        self._objects: dict[bytes, tuple[Stream | None, Form | None]] = {}
        self._categories: dict[str, Object] = {}

    def load_font(self, name: bytes) -> Font:
        font = self.fonts[name] = self._cache.get_font(self._look_up("/Font", name))
        return font

    def get_object(self, name: bytes) -> tuple[Stream | None, Form | None]:
        """Return either an image or a form."""
        if name not in self._objects:
            if not isinstance(target := self._look_up("/XObject", name), Stream):
                raise UnsupportedError("missing XObject")
            if objects.get_name(target.get("/Subtype")) == b"/Form":
                inner = target.get("/Resources")
                resources = Resources(inner, self._cache) if isinstance(inner, Dictionary) else self
                matrix = objects.parse_matrix(objects.list_items(target.get("/Matrix")))
                self._objects[name] = None, Form(self._cache.get_form_tokens(target), matrix, resources)
            else:
                self._objects[name] = target, None
        return self._objects[name]

    def use_pattern(self, name: bytes) -> None:
        if (key := (self, name)) not in self._cache.patterns:
            self._cache.patterns[key] = self._look_up("/Pattern", name), self._dictionary

    def get_actual_text(self, name: bytes) -> str | None:
        properties = self._look_up("/Properties", name)
        return (
            self.decode_text(properties.get_bytes("/ActualText", b"")) if isinstance(properties, Dictionary) else None
        )

    def decode_text(self, data: bytes) -> str:
        """Return an empty string for a replacement without printable characters, so that the glyphs are used."""
        return "".join(character for character in str(String(data)).replace("\t", " ") if " " <= character != "\ufffd")

    def _look_up(self, category: str, name: bytes) -> object:
        if category not in self._categories:
            self._categories[category] = objects.get_dictionary(self._dictionary, category)
        return self._categories[category].get("/" + os.fsdecode(name)) if name else None
