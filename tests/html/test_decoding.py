import codecs

import pytest

from pagequarry import extract_document
from schemas.html import HtmlOptions
from transforms.html.encoding import decode_html, decode_text
from transforms.html.page import read_page
from transforms.sources.text_types import detect_text_type

FRENCH = "Les élèves déjà arrivés à l'école mangent leur goûter"


@pytest.mark.parametrize("decode", [decode_html, decode_text])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_undeclared_encoding_is_detected(decode, encoding):
    assert decode(FRENCH.encode(encoding), None)[1] == FRENCH


@pytest.mark.parametrize("decode", [decode_html, decode_text])
def test_invalid_byte_is_replaced_and_never_fails_the_file(decode):
    assert decode(FRENCH.encode() + b"\xc3", None) == ("utf-8", FRENCH + "\ufffd")
    content = FRENCH.encode() + b"\x92 and more"
    assert decode(content, "utf-8")[1] == decode(codecs.BOM_UTF8 + content, None)[1] == FRENCH + "\ufffd and more"
    assert decode(content, None)[1].endswith(" and more")


@pytest.mark.parametrize("name", ["a.txt", "a.html"])
@pytest.mark.parametrize(
    ("text", "legacy_encoding"),
    [
        (FRENCH, "cp1252"),
        ("It’s a “quoted” word – fine.", "cp1252"),
        ("Это статья о ледниках и горах России.", "cp1251"),
        ("Αυτό είναι ένα κείμενο για τους παγετώνες.", "cp1253"),
        ("これは日本語の文章です。", "cp932"),
        ("这是一篇关于冰川的中文文章。", "gbk"),
        ("이것은 빙하에 관한 한국어 문장입니다.", "cp949"),
    ],
)
def test_mojibake_from_an_invalid_byte_is_an_error(name, text, legacy_encoding):
    text = " ".join([text] * 4)
    content = text.encode() + b"\x92 x " + text.encode()
    garbled = extract_document(content, name=name)
    assert (garbled.status, [error.code for error in garbled.errors]) == ("partial", ["file_damaged"])
    assert "--default-encoding utf-8" in garbled.errors[0].message
    declared = extract_document(content, name=name, default_encoding="utf-8")
    assert (declared.status, declared.pages[0].text) == ("ok", f"{text}\ufffd x {text}")
    legacy = extract_document(text.encode(legacy_encoding), name=name)
    assert (legacy.status, legacy.pages[0].text) == ("ok", text)


@pytest.mark.parametrize(
    ("meta", "default", "declared"),
    [("<meta charset=koi8-r>", "cp1252", None), ("", "koi8-r", None), ("<meta charset=gbk>", "cp1252", "koi8-r")],
)
def test_a_declared_encoding_overrides_the_default(meta, default, declared):
    assert decode_html(f"{meta}Да".encode("koi8-r"), default, declared) == ("koi8-r", f"{meta}Да")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "utf-8"),
        (FRENCH, "utf-16"),
        (FRENCH, "cp1252"),
        ("これは日本語の文章です。" * 4, "cp932"),
        ("这是一篇关于冰川的中文文章。" * 4, "gbk"),
        ("이것은 빙하에 관한 한국어 문장입니다. " * 4, "cp949"),
    ],
)
def test_meta_tag_in_plain_text_is_not_a_declaration(text, encoding):
    text = f'Write <meta charset="koi8-r"> first. {text}'
    assert decode_text(text.encode(encoding), None)[1] == text


def test_cdata_is_text_in_xhtml():
    page = '<?xml version="1.0"?><html><script>//<![CDATA[\nx()//]]></script><p>If <![CDATA[a <b> & c]]> holds</p>'
    assert read_page(page, HtmlOptions()).text == "If a <b> & c holds"


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (b"%!PS-Adobe-3.0\n", "application/postscript"),
        (b"\x1b%-12345X@PJL\n", "application/vnd.hp-pcl"),
        (b"-----BEGIN OPENSSH PRIVATE KEY-----\n", "application/x-pem-file"),
        (b"From: a\r\nSubject: b\r\n c\r\nMIME-Version: 1.0\r\n", "message/rfc822"),
        (b"From a Mon Jan  1 00:00:00 2024\nMIME-Version: 1.0\n", "application/mbox"),
        (b"From: a\nSubject: b\n\nMIME-Version: is a header\n", "text/plain"),
    ],
)
def test_ascii_based_format_is_not_plain_text(head, kind):
    assert detect_text_type(head, "job") == kind


def test_control_byte_does_not_prevent_html_detection():
    assert detect_text_type(b"<p>pasted \x01 text", "page.html") == "text/html"
