"""The glyph names that a simple font gives its character codes (ISO 32000-2, 9.6.5)."""

import functools
import io
import re

from fontTools import agl
from fontTools.encodings.StandardEncoding import StandardEncoding
from pikepdf import Array, Dictionary, Object, Stream

from transforms.pdf import objects, streams
from transforms.pdf.engines.interpreter import tokenizer
from transforms.pdf.engines.interpreter.cmaps import expand_presentation_forms
from transforms.pdf.engines.interpreter.content import UnsupportedError

_CODECS = {b"/WinAnsiEncoding": "cp1252", b"/MacRomanEncoding": "mac_roman"}
# Where the PDF encodings differ from Python's codecs.
_EXCEPTIONS = {("cp1252", 0xA0): " ", ("cp1252", 0xAD): "-", ("mac_roman", 0xCA): " ", ("mac_roman", 0xDB): "\xa4"}
_TYPE1_ENTRY = re.compile(rb"dup\s+(\d{1,3})\s*/([^\s/\[\]()<>{}%]+)\s+put")
_TYPE1_HEADER_BYTES, _MAX_PROGRAM_BYTES = 1 << 15, 1 << 24
_SYMBOLIC_FLAG = 4


@functools.lru_cache(8192)
def convert_glyph_name(name: str) -> str | None:
    """Apply the rules of the Adobe Glyph List."""
    return expand_presentation_forms(agl.toUnicode(name)) or None


class Encoding:
    def __init__(self, font: Object, is_standard_font: bool) -> None:
        self._font, self._is_standard_font = font, is_standard_font
        self._descriptor, self._subtype = (
            objects.get_dictionary(font, "/FontDescriptor"),
            objects.get_name(font.get("/Subtype")),
        )
        self._is_symbol_font = objects.get_name(font.get("/BaseFont")) == b"/Symbol" and not self._descriptor
        entry = font.get("/Encoding")
        self._base_name = objects.get_name(entry.get("/BaseEncoding") if isinstance(entry, Dictionary) else entry)
        self._differences = _parse_differences(entry.get("/Differences")) if isinstance(entry, Dictionary) else {}

    def convert_code(self, code: int) -> str | None:
        """Return None if the font does not say which character `code` is."""
        if name := self._differences.get(code):
            return convert_glyph_name(name) if self._has_meaningful_names else None
        if self._subtype == b"/Type3":
            return None
        if codec := _CODECS.get(self._base_name):
            if objects.get_name(self._font.get("/BaseFont")) in (b"/Symbol", b"/ZapfDingbats"):
                raise UnsupportedError("Latin base encoding in a symbol font")
            text = _EXCEPTIONS.get((codec, code)) or bytes([code]).decode(codec, "ignore")
            if code < 32 or code == 0x7F or not text:
                raise UnsupportedError("code outside the base encoding")
            return expand_presentation_forms(text)
        if self._is_symbol_font and not self._base_name:
            from pypdf._codecs import charset_encoding  # The only dependency that has this table.

            return charset_encoding["/Symbol"][code]
        if self._base_name not in (b"", b"/StandardEncoding"):
            raise UnsupportedError("base encoding")
        return convert_glyph_name(StandardEncoding[code] if self._base_name else self._built_in_names.get(code, ""))

    @functools.cached_property
    def _has_meaningful_names(self) -> bool:
        """A bitmap font numbers its glyphs, and a number in letters, such as AE, may be a real name by chance."""
        names = [name for name in self._differences.values() if name != ".notdef"]
        return self._subtype != b"/Type3" or 5 * sum(bool(convert_glyph_name(name)) for name in names) > 4 * len(names)

    @functools.cached_property
    def _built_in_names(self) -> dict[int, str]:
        if isinstance(program := self._descriptor.get("/FontFile"), Stream):
            header = streams.decode_stream(program, _TYPE1_HEADER_BYTES).data.partition(b"eexec")[0]
            if entries := _TYPE1_ENTRY.findall(header):
                return {int(code): name.decode("latin-1") for code, name in entries}
            if b"StandardEncoding" in header:
                return dict(enumerate(StandardEncoding))
        elif isinstance(program := self._descriptor.get("/FontFile3"), Stream):
            return _read_cff_encoding(streams.decode_stream(program, _MAX_PROGRAM_BYTES).data)
        elif "/FontFile2" not in self._descriptor and self._subtype != b"/TrueType":
            is_nonsymbolic = self._descriptor and not self._descriptor.get_int("/Flags", 0) & _SYMBOLIC_FLAG
            if self._is_standard_font or is_nonsymbolic:
                return dict(enumerate(StandardEncoding))
        raise UnsupportedError("built-in encoding")


def _parse_differences(array: object) -> dict[int, str]:
    names: dict[int, str] = {}
    if isinstance(array, Array):
        tokens, code = tokenizer.tokenize_bytes(array.unparse(resolved=True)), 0
        pool = tokens.pool.decode("latin-1")
        for kind, value in zip(tokens.kinds.tolist(), tokens.values.tolist(), strict=True):
            if kind == tokenizer.NAME:
                start, length = divmod(int(value), tokenizer.SPAN_FACTOR)
                names[code], code = pool[start : start + length], code + 1
            elif kind == tokenizer.NUMBER:
                code = int(value)
            elif kind == tokenizer.OPERATOR:
                raise UnsupportedError("indirect object in /Differences")
    return names


def _read_cff_encoding(data: bytes) -> dict[int, str]:
    from fontTools.cffLib import CFFFontSet  # Most fonts have an /Encoding or a ToUnicode map.

    try:
        (fonts := CFFFontSet()).decompile(io.BytesIO(data), None)
        encoding = fonts.topDictIndex[0].Encoding
    except Exception as error:  # fontTools raises built-in exceptions of any type for damaged fonts.
        raise UnsupportedError("damaged CFF font") from error
    if encoding == "ExpertEncoding":
        raise UnsupportedError("built-in encoding")
    return dict(enumerate(StandardEncoding if encoding == "StandardEncoding" else encoding))
