"""Parsing of an export's untrusted XML, which may contain invalid control characters."""

import re

from lxml import etree

from schemas.codes import Code, InputError

Element = etree._Element

# DSpace writes the control characters of pasted abstracts unescaped, which XML forbids.
_CONTROL = re.compile(
    rb"[\x01-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]|&#(x0*([0-8bcef]|1[0-9a-f])|0*([0-8]|1[124-9]|2\d|3[01]));", re.I
)


def parse_xml(data: bytes, filename: str) -> Element:
    if b"\0" not in data[:8]:  # In UTF-16 and UTF-32 those bytes are parts of other characters.
        data = _CONTROL.sub(b" ", data).replace(b"\0", b" ").lstrip()
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        # The parser's message may quote the record, which may be restricted.
        log = parser.error_log
        cause = log[0].type_name.removeprefix("ERR_").replace("_", " ").lower() if log else "empty"
        detail = f"{filename} is not well-formed XML at line {error.lineno} ({cause})."
        if any("ENCODING" in entry.type_name or "UTF-8" in entry.message for entry in log):
            detail = (
                f"{filename} is not in the encoding that it declares, which by default is UTF-8 (line {error.lineno}). "
                'Save it as UTF-8, or declare its encoding in line 1: <?xml version="1.0" encoding="windows-1250"?>.'
            )
        raise InputError(Code.EXPORT_DAMAGED, detail) from error
    declarations = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise InputError(Code.EXPORT_DAMAGED, f"{filename} uses XML entities of its own, which are not expanded.")
    return root


def get_tag(element: Element) -> str:
    return etree.QName(element).localname


def get_text(element: Element | None) -> str:
    return "" if element is None else "".join(element.itertext()).strip()


def get_attribute(element: Element | None, name: str) -> str:
    """Return the attribute `name` of `element` in any namespace, or ""."""
    if element is None:
        return ""
    attribute_value = element.get(name) or next(
        (value for key, value in element.items() if key.endswith(f"}}{name}")), ""
    )
    return attribute_value.strip()


def parse_integer(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 19 else None
