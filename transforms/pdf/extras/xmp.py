"""XMP as a flat list of properties."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pikepdf import Object, Stream

from schemas import limits
from schemas.codes import Code, InputError
from transforms.pdf import values

if TYPE_CHECKING:
    from transforms.sources.markup import Element

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_XML = "{http://www.w3.org/XML/1998/namespace}"
# A file may bind a namespace to any prefix: older ones use xap for xmp.
_STANDARD_PREFIXES = {
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://ns.adobe.com/xap/1.0/": "xmp",
    "http://ns.adobe.com/xap/1.0/mm/": "xmpMM",
    "http://ns.adobe.com/xap/1.0/rights/": "xmpRights",
    "http://ns.adobe.com/xap/1.0/g/img/": "xmpGImg",
    "http://ns.adobe.com/pdf/1.3/": "pdf",
    "http://www.aiim.org/pdfa/ns/id/": "pdfaid",
}
_EXCLUDED_PROPERTIES = ("xmpGImg:image", "pdfaExtension:schemas")  # A thumbnail, and definitions of other properties.
_MAX_FIELD_LENGTH = 1024


def read_properties(root: Object) -> Iterator[tuple[str, str]]:
    """Yield a (field, value) pair for each value, default language first. Raise if the packet is damaged."""
    data = values.read_streams(stream) if isinstance(stream := root.get("/Metadata"), Stream) else b""
    if not data.strip(b"\0\t\n\r "):
        return
    packet = values.parse_xml(data, "The XMP packet")
    pairs = (pair for description in packet.iter(f"{_RDF}RDF") for pair in _flatten_element(description, ""))
    yield from itertools.islice(pairs, limits.EXTRAS)
    if next(pairs, None):
        raise InputError(Code.LIMIT, f"The XMP packet has over {limits.EXTRAS:,} values; the rest are left out.")


def _flatten_element(element: Element, field: str) -> Iterator[tuple[str, str]]:
    """Yield the (field, value) pairs under `element`. The parser limits the nesting depth, so recursion is safe."""
    for tag, value in element.items():
        if tag == f"{_RDF}resource":
            yield field, value
        elif not tag.startswith((_RDF, _XML)) and value.strip() and (path := _build_field_path(field, tag, element)):
            yield path, value.strip()
    if not len(element):
        if field and (text := (element.text or "").strip()):
            yield field, text
        return
    is_choice = element.tag == f"{_RDF}Alt"
    for child in sorted(element, key=lambda item: item.get(f"{_XML}lang") != "x-default") if is_choice else element:
        if (tag := str(child.tag)).startswith(_RDF):
            yield from _flatten_element(child, field)
        elif path := _build_field_path(field, tag, child):
            yield from _flatten_element(child, path)


def _build_field_path(field: str, tag: str, element: Element) -> str | None:
    namespace, _, name = tag.removeprefix("{").rpartition("}")
    prefix = _STANDARD_PREFIXES.get(namespace) or (element.prefix if tag == element.tag else None)
    prefix = prefix or next((alias for alias, uri in element.nsmap.items() if uri == namespace), None)
    name = f"{prefix}:{name}" if prefix else name
    if name in _EXCLUDED_PROPERTIES or len(field) + len(name) > _MAX_FIELD_LENGTH:
        return None
    return f"{field}/{name}" if field else name
