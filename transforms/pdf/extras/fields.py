"""AcroForm fields. The value of a password field is never read."""

from collections.abc import Iterator
from decimal import Decimal

from pikepdf import Dictionary, Object

from schemas import limits
from schemas.codes import Code, InputError
from schemas.extras import Extra, ExtraKind
from transforms.pdf import objects, values

_PASSWORD_FLAG = 1 << 13
_SIGNATURE_DETAILS = {"/M": "Date", "/Reason": "Reason", "/Location": "Location", "/ContactInfo": "Contact"}


def walk_fields(root: Object) -> Iterator[list[Object]]:
    """Yield each field's ancestry: the field, then its parents. Widgets that are not fields are omitted."""
    visited = values.VisitedSet()
    roots = visited.visit_dictionaries(objects.get_dictionary(root, "/AcroForm").get("/Fields"))
    pending = [_list_ancestry(field) for field in reversed(roots)]
    is_too_deep = False
    while pending:
        ancestry = pending.pop()
        yield ancestry
        kids = [kid for kid in visited.visit_dictionaries(ancestry[0].get("/Kids")) if _is_field(kid)]
        if len(ancestry) < limits.FIELD_DEPTH:
            pending += ([kid, *ancestry] for kid in reversed(kids))
        else:
            is_too_deep |= bool(kids)
    if is_too_deep:
        raise InputError(Code.LIMIT, f"Form fields are nested over {limits.FIELD_DEPTH} levels deep.")


def read_pageless_fields(root: Object, page_widgets: set[tuple[int, int]]) -> Iterator[Extra]:
    """Yield the fields that no page reports. `page_widgets` has the object ids of the widgets on pages."""
    for ancestry in walk_fields(root):
        field = ancestry[0]
        kids = objects.list_dictionaries(field.get("/Kids"))
        if not any(map(_is_field, kids)):
            widget = kids[0] if kids else field
            is_unlinked = kids and objects.get_dictionary(widget, "/Parent").objgen != field.objgen
            if widget.objgen not in page_widgets or is_unlinked:
                yield _build_row(ancestry)


def read_widget_field(widget: Object) -> Extra | None:
    """Return the row of the field whose first widget is `widget`, or None."""
    ancestry = _list_ancestry(widget)
    if _is_field(widget):
        return _build_row(ancestry)
    kids = ancestry[1].get_list("/Kids") if len(ancestry) > 1 else None
    first = next((kid for kid in kids or () if isinstance(kid, Dictionary)), None)
    if len(ancestry) == 1:
        return _build_row(ancestry) if "/FT" in widget else None
    return _build_row(ancestry[1:]) if first is None or first.objgen == widget.objgen else None


def _is_field(node: Object) -> bool:
    return "/T" in node or "/Kids" in node


def _list_ancestry(node: Object) -> list[Object]:
    visited = values.VisitedSet()
    ancestry = visited.visit_dictionaries(node)
    while len(ancestry) < limits.FIELD_DEPTH and (parents := visited.visit_dictionaries(ancestry[-1].get("/Parent"))):
        ancestry.append(parents[0])
    return ancestry


def _is_password(ancestry: list[Object]) -> bool:
    """Check the password flag on the field, its parents and its widgets, since producers set it on any of them."""
    nodes = [*ancestry, *objects.list_dictionaries(ancestry[0].get("/Kids"))]
    return any(node.get_int("/Ff", 0) & _PASSWORD_FLAG for node in nodes)


def _build_row(ancestry: list[Object]) -> Extra:
    name = ".".join(filter(None, (values.read_text(node.get("/T")) for node in reversed(ancestry)))) or None
    row = Extra(ExtraKind.FORM_FIELD, name, label=values.read_text(ancestry[0].get("/TU")))
    if _is_password(ancestry):
        return row
    value = next((inherited for node in ancestry if (inherited := node.get("/V")) is not None), None)
    if isinstance(value, Dictionary):
        details = ((label, values.read_text(value.get(key))) for key, label in _SIGNATURE_DETAILS.items())
        lines = "\n".join(f"{label}: {detail}" for label, detail in details if detail)
        return row._replace(text=lines or None, author=values.read_text(value.get("/Name")))
    items = objects.list_items(value)
    selections = (str(item) if isinstance(item, int | Decimal) else values.read_text(item) for item in items)
    return row._replace(text="\n".join(filter(None, selections)) or values.read_rich_text(ancestry[0].get("/RV")))
