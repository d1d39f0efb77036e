"""Accessors for pikepdf objects, where any value may be missing or of the wrong type."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, cast

import pikepdf
from pikepdf import Array, Dictionary, Name, Object, Stream

from schemas import limits
from schemas.codes import Code, InputError, to_input_error
from schemas.geometry import IDENTITY, Matrix

# pikepdf propagates qpdf's exceptions, which include plain C++ runtime errors.
DAMAGE_ERRORS = (pikepdf.PdfError, pikepdf.DataDecodingError, RuntimeError, OverflowError, UnicodeDecodeError)
_EMPTY = Dictionary()


def convert_error(error: Exception, code: Code, detail: str) -> InputError:
    """Return an InputError for `error`, with `code` and `detail` if it indicates a damaged file."""
    return InputError(code, detail) if isinstance(error, DAMAGE_ERRORS) else to_input_error(error)


def get_dictionary(parent: Object, key: str | Name) -> Object:
    value = parent.get(key)
    return value if isinstance(value, Dictionary) else _EMPTY


def list_items(value: object) -> list[Any]:
    """Return the items of the array `value`, or a single value as a list of one."""
    return list(value.as_list()) if isinstance(value, Array) else [] if value is None else [value]


def list_dictionaries(value: object) -> list[Object]:
    return [item for item in list_items(value) if isinstance(item, Dictionary)]


def get_name(value: object) -> bytes:
    """Return the name `value` with its slash, or b"" for another type. A name need not be valid UTF-8."""
    return value.unparse(resolved=True) if isinstance(value, Name) else b""


def parse_numbers(values: list[Any]) -> list[float]:
    """Return `values` as floats, or an empty list if any is not a finite number."""
    numbers = [float(value) for value in values if isinstance(value, int | Decimal)]
    return numbers if len(numbers) == len(values) and all(map(math.isfinite, numbers)) else []


def get_numbers(parent: Object, key: str) -> list[float]:
    return parse_numbers(list_items(parent.get(key)))


def parse_matrix(values: list[Any]) -> Matrix:
    return cast(Matrix, tuple(numbers)) if len(numbers := parse_numbers(values)) == 6 else IDENTITY


def get_form_matrix(form: Object) -> Matrix:
    return parse_matrix(list_items(form.get("/Matrix")))


def list_dangling_keys(parent: Object) -> list[str]:
    """Return the keys of `parent` that refer to a missing object. qpdf exposes them only through `items()`."""
    return [key for key, value in parent.items() if value is None]


def has_missing_content(page: Object, was_repaired: bool) -> bool:
    """Return True if `page` only appears blank: its content is missing from the file, or it is not a page object."""
    if "/Contents" in page:
        return False
    if get_name(page.get("/Type")) != b"/Page":
        return True
    # A null is indistinguishable from a dangling reference, so in an intact file fonts or images must confirm it.
    has_resources = any(len(get_dictionary(get_resources(page), kind)) for kind in ("/Font", "/XObject"))
    return "/Contents" in list_dangling_keys(page) and (was_repaired or has_resources)


def list_content_streams(page: Object) -> list[Stream | None]:
    """Return the content streams of `page`, with None for each that is missing from the file."""
    return [part if isinstance(part, Stream) else None for part in list_items(page.get("/Contents"))]


def iterate_page_nodes(page: Object) -> Iterator[Object]:
    """Yield `page` and then its ancestors in the page tree, from which it inherits attributes."""
    node: object = page
    for _ in range(limits.FORM_DEPTH):
        if not isinstance(node, Dictionary):
            break
        yield node
        node = node.get("/Parent")


def get_resources(page: Object) -> Object:
    for node in iterate_page_nodes(page):
        if isinstance(resources := node.get("/Resources"), Dictionary):
            return resources
    return _EMPTY


def get_user_unit(page: Object) -> float:
    unit = page.get_float("/UserUnit", 1.0)
    return unit if 0 < unit <= 75_000 else 1.0


def has_wrong_page_count(pdf: pikepdf.Pdf) -> bool:
    """Return True if the root's /Count is not the sum over its kids. If a kid is missing, /Count is trusted."""
    root = get_dictionary(pdf.Root, "/Pages")
    kids, count = root.get("/Kids"), root.get_int("/Count", 0)
    if not isinstance(kids, Array) or len(kids) == count or not all(isinstance(kid, Dictionary) for kid in kids):
        return False
    return count != sum(kid.get_int("/Count", 0) if "/Kids" in kid else 1 for kid in kids)


def iterate_pages(pdf: pikepdf.Pdf | None, first_index: int) -> Iterator[Object]:
    """Yield the page dictionaries from `first_index` on, followed by empty dictionaries indefinitely.

    `Pdf.pages` would load every page of the file for each page range.
    """
    if pdf is not None:
        with contextlib.suppress(*DAMAGE_ERRORS):
            yield from _iterate_leaves(get_dictionary(pdf.Root, "/Pages"), first_index)
    yield from itertools.repeat(_EMPTY)


def _iterate_leaves(root: Object, skip_count: int) -> Iterator[Object]:
    stack: list[Iterator[object]] = [iter([root])]
    visited = set()
    while stack:
        node = next(stack[-1], stack)
        if node is stack:
            stack.pop()
        elif not isinstance(node, Dictionary) or not isinstance(kids := node.get("/Kids"), Array):
            if not skip_count:
                yield node if isinstance(node, Dictionary) else _EMPTY
            skip_count = max(0, skip_count - 1)
        elif 0 < (count := node.get_int("/Count", 0)) <= skip_count:
            skip_count -= count
        elif not node.is_indirect or node.objgen not in visited:
            visited.add(node.objgen)
            start = skip_count if count == len(kids) else 0
            skip_count -= start
            stack.append(map(kids.__getitem__, range(start, len(kids))))


def save_verbatim(pdf: pikepdf.Pdf, file: Any) -> None:
    """Save `pdf` without re-encoding its streams, so that image ids do not change."""
    level = pikepdf.StreamDecodeLevel.none
    pdf.save(file, compress_streams=False, stream_decode_level=level, fix_metadata_version=False)
