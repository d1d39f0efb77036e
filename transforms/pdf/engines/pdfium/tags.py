"""Read the structure tree of one page, and the marked-content ids of its words."""

import ctypes
import functools
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from schemas import limits
from schemas.geometry import Indices
from schemas.protocols import Tag
from transforms.pdf.engines.pdfium.bindings import Pointer, bind_function

_MAX_SPAN = 1000

get_text_object = bind_function(pdfium.FPDFText_GetTextObject, Pointer)
_get_content_id = bind_function(pdfium.FPDFPageObj_GetMarkedContentID, ctypes.c_int)
_open_tree = bind_function(pdfium.FPDF_StructTree_GetForPage, Pointer)
_close_tree = bind_function(pdfium.FPDF_StructTree_Close, None)
_count_roots = bind_function(pdfium.FPDF_StructTree_CountChildren, ctypes.c_int)
_get_root = bind_function(pdfium.FPDF_StructTree_GetChildAtIndex, Pointer)
_get_role = bind_function(pdfium.FPDF_StructElement_GetType, ctypes.c_ulong)
_count_kids = bind_function(pdfium.FPDF_StructElement_CountChildren, ctypes.c_int)
_get_kid = bind_function(pdfium.FPDF_StructElement_GetChildAtIndex, Pointer)
_get_kid_id = bind_function(pdfium.FPDF_StructElement_GetChildMarkedContentID, ctypes.c_int)
_count_attributes = bind_function(pdfium.FPDF_StructElement_GetAttributeCount, ctypes.c_int)
_get_attributes = bind_function(pdfium.FPDF_StructElement_GetAttributeAtIndex, Pointer)
_get_value = bind_function(pdfium.FPDF_StructElement_Attr_GetValue, Pointer)
_get_number = bind_function(pdfium.FPDF_StructElement_Attr_GetNumberValue, ctypes.c_int)

_role = ctypes.create_string_buffer(64)
_ROLE_BYTES = ctypes.c_ulong(len(_role))


def get_content_ids(text_page: Any, glyphs: Indices) -> Indices:
    """Return the marked-content id of each of `glyphs`, or -1."""
    text_objects = map(get_text_object, repeat(text_page), glyphs.tolist())
    return np.fromiter(map(_get_content_id, text_objects), np.intp, len(glyphs))


def read_tag_tree(page: Any) -> Tag | None:
    if not (tree := _open_tree(page)):
        return None
    try:
        roots = filter(None, map(_get_root, repeat(tree), range(_count_roots(tree))))
        visited: set[int] = set()
        kids: list[Tag | int | None] = [_read_tag(root, visited, 0) for root in roots]
    finally:
        _close_tree(tree)
    return Tag("Document", kids) if kids else None


def _read_tag(element: Any, visited: set[int], depth: int) -> Tag | None:
    if depth > limits.TAG_DEPTH or element.value in visited:
        return None
    visited.add(element.value)
    length = _get_role(element, _role, _ROLE_BYTES)
    tag = Tag(_decode_role(_role.raw[: length - 2]) if 2 < length <= len(_role) else "", [])
    for index in range(_count_kids(element)):
        if kid := _get_kid(element, index):
            tag.kids.append(_read_tag(kid, visited, depth + 1))
        else:
            tag.kids.append(content_id if (content_id := _get_kid_id(element, index)) >= 0 else None)
    if tag.role in ("TD", "TH"):
        for attributes in map(_get_attributes, repeat(element), range(_count_attributes(element))):
            tag.row_span = _read_span(attributes, b"RowSpan") or tag.row_span
            tag.column_span = _read_span(attributes, b"ColSpan") or tag.column_span
    return tag


@functools.lru_cache(maxsize=256)
def _decode_role(role: bytes) -> str:
    return role.decode("utf-16-le", "replace")


def _read_span(attributes: Any, name: bytes) -> int:
    if not (value := _get_value(attributes, name)):
        return 0
    number = ctypes.c_float()
    return int(number.value) if _get_number(value, ctypes.byref(number)) and 1 <= number.value <= _MAX_SPAN else 0
