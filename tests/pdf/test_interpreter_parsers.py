"""Seeded property tests of the tokenizer, the CMap parser and the width parser."""

import importlib.machinery

import pikepdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transforms.pdf.engines.interpreter import cmaps, content, lines, tokenizer

seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)

FRAGMENTS = [*(bytes([byte]) for byte in b"()<>[]/%\\#+-.019 \n\r\0\xff"), b"<<", b">>", b"ID ", b" EI ", b"Tj"]
CMAP_FRAGMENTS = [b"beginbfchar ", b"beginbfrange ", b"endbfrange ", b"<00>", b"<ffff>", b"<d800>", b"<00660069>"]
OPERANDS = st.one_of(
    st.integers(-(10**9), 10**9),
    st.decimals(-(10**6), 10**6, places=4),
    st.binary().map(pikepdf.String),
    st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1).map(lambda name: pikepdf.Name(f"/{name}")),
)


def list_tokens(data):
    tokens = tokenizer.tokenize_bytes(data)
    pooled_kinds = (tokenizer.STRING, tokenizer.NAME, tokenizer.KEYWORD)
    return [
        (kind, tokens.get_bytes(index) if kind in pooled_kinds else tokens.values[index])
        for index, kind in enumerate(tokens.kinds)
    ]


def parse_mapping(data):
    characters, strings = cmaps.parse_unicode_map(data)
    return {
        int(code): chr(characters[code]) if characters[code] > 0 else strings[-1 - characters[code]]
        for code in characters.nonzero()[0]
    }


def encode_target(text):
    return f"<{text.encode('utf-16-be').hex()}>"


@pytest.mark.parametrize("module", [tokenizer, cmaps, content, lines])
def test_the_module_is_compiled(module):
    assert module.__file__.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES))


@seeded
@given(st.lists(OPERANDS, max_size=8))
def test_operands_that_pikepdf_serializes_are_parsed_back(operands):
    def convert_operand(operand):
        if isinstance(operand, pikepdf.Name):
            return tokenizer.NAME, str(operand)[1:].encode()
        if isinstance(operand, pikepdf.String):
            return tokenizer.STRING, bytes(operand)
        return tokenizer.NUMBER, pytest.approx(float(operand))

    data = pikepdf.unparse_content_stream([(operands, "Tj")])
    assert list_tokens(data) == [*map(convert_operand, operands), (tokenizer.OPERATOR, int.from_bytes(b"Tj"))]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (rb"(a(b)\)\n\101\7\q)", [b"a(b))\nA\7q"]),
        (b"(line\\\r\ncontinued)(unterminated", [b"linecontinued", b"unterminated"]),
        (b"<4 1\n4>/A#42#4 % comment (\n/", [b"A@", b"AB#4", b""]),
        (b"--3 +.5 4. 1.2.3 -", [-3, 0.5, 4, 1.2, 0]),
        (b"ID \xff(EI \xfe\xfd EI Q", [int.from_bytes(b"ID"), ord("Q")]),
    ],
)
def test_irregular_syntax_is_parsed_as_viewers_do(data, expected):
    assert [value for _, value in list_tokens(data)] == expected


@seeded
@given(st.lists(st.sampled_from(FRAGMENTS + CMAP_FRAGMENTS), max_size=40).map(b"".join) | st.binary())
def test_any_input_gives_bounded_valid_output(data):
    tokens = tokenizer.tokenize_bytes(data)
    assert len(tokens.kinds) <= len(data) >= len(tokens.pool)
    assert b"".join(value for _, value in list_tokens(data) if isinstance(value, bytes)) == tokens.pool
    assert all(code <= 0xFFFF and text for code, text in parse_mapping(data).items())
    assert len(cmaps.parse_cid_widths(data, 1000)) <= 0x10000


@seeded
@given(
    st.dictionaries(
        st.integers(0, 0xFFFF),
        st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_categories=["Cn"]), min_size=1, max_size=3),
    ),
    st.booleans(),
)
def test_a_mapping_is_parsed_back(mapping, uses_ranges):
    template = "<{0:04x}> <{0:04x}> [{1}]" if uses_ranges else "<{0:04x}>{1}"
    entries = "\n".join(template.format(code, encode_target(text)) for code, text in mapping.items())
    section = "bfrange" if uses_ranges else "bfchar"
    expected = {code: cmaps.expand_presentation_forms(text) for code, text in mapping.items()}
    assert parse_mapping(f"1 begin{section} {entries} end{section} <0001> <0041>".encode()) == expected


def test_a_range_increments_its_last_character_across_high_bytes():
    data = b"9 beginbfrange <00fe> <0101> <0041> <05> <06> <00660066> <07> <09> [<0078>] <0a> <0a> <0079> endbfrange"
    expected = {0xFE: "A", 0xFF: "B", 0x100: "C", 0x101: "D", 5: "ff", 6: "fg", 7: "x", 10: "y"}
    assert parse_mapping(data) == expected


def test_overlapping_ranges_are_refused_past_the_limit():
    with pytest.raises(ValueError, match="entries"):
        cmaps.parse_unicode_map(b"beginbfrange" + b"<0000> <7fff> <0001>" * 200)
    with pytest.raises(ValueError, match="entries"):
        cmaps.parse_cid_widths(b"[" + b"0 65535 500 " * 200 + b"]", 1000)


def test_both_forms_of_cid_widths_are_parsed():
    widths = cmaps.parse_cid_widths(b"[ 1 [ 500 600.5 ] 7 [ ] 300 302 250 4 [ 9 ] ]", 1000)
    expected = {0: 1000, 1: 500, 2: 600.5, 3: 1000, 4: 9, 7: 1000, 299: 1000, 300: 250, 302: 250, 303: 1000}
    assert {cid: widths[cid] for cid in expected} == expected
