"""Actions and scripts, with their triggers. None is ever executed."""

from collections.abc import Iterator

from pikepdf import Object

from schemas.extras import Extra, ExtraKind
from transforms.pdf import objects, values
from transforms.pdf.destinations import get_file_name

_DOCUMENT_EVENTS = {
    "/WC": "close",
    "/WS": "before_save",
    "/DS": "after_save",
    "/WP": "before_print",
    "/DP": "after_print",
}
_PAGE_EVENTS = {"/O": "open", "/C": "close"}
_FIELD_EVENTS = {"/K": "keystroke", "/F": "format", "/V": "validate", "/C": "calculate"}
_ANNOTATION_EVENTS = {
    "/E": "enter",
    "/X": "exit",
    "/D": "mouse_down",
    "/U": "mouse_up",
    "/Fo": "focus",
    "/Bl": "blur",
    "/PO": "page_open",
    "/PC": "page_close",
    "/PV": "page_visible",
    "/PI": "page_invisible",
}


def read_document_actions(root: Object) -> Iterator[Extra]:
    yield from _read_action_chain(root.get("/OpenAction"), "document_open")
    yield from _read_additional_actions(root, "document", _DOCUMENT_EVENTS)
    for _, script in values.walk_name_tree(root, "/JavaScript"):
        yield from _read_action_chain(script, "document_script")


def read_page_actions(page: Object) -> Iterator[Extra]:
    return _read_additional_actions(page, "page", _PAGE_EVENTS)


def read_annotation_actions(annotation: Object) -> Iterator[Extra]:
    yield from _read_action_chain(annotation.get("/A"), "annotation_click")
    yield from _read_additional_actions(annotation, "annotation", _ANNOTATION_EVENTS)


def read_field_actions(field: Object) -> Iterator[Extra]:
    return _read_additional_actions(field, "field", _FIELD_EVENTS)


def read_bookmark_actions(bookmark: Object) -> Iterator[Extra]:
    return _read_action_chain(bookmark.get("/A"), "bookmark_click")


def _read_additional_actions(dictionary: Object, owner: str, events: dict[str, str]) -> Iterator[Extra]:
    additional = objects.get_dictionary(dictionary, "/AA")
    for key, event in events.items():
        yield from _read_action_chain(additional.get(key), f"{owner}_{event}")


def _read_action_chain(first: object, trigger: str) -> Iterator[Extra]:
    visited = values.VisitedSet()
    pending = visited.visit_dictionaries(first)
    while pending:
        action = pending.pop()
        if kind := values.read_text(action.get("/S")):
            yield Extra(ExtraKind.ACTION, trigger, _get_action_text(action), kind)
        pending += reversed(visited.visit_dictionaries(action.get("/Next")))


def _get_action_text(action: Object) -> str | None:
    """Return the script of `action`, or else its URI, command, file name, action name or destination."""
    windows = objects.get_dictionary(action, "/Win")
    command = " ".join(filter(None, (values.read_text(windows.get(key)) for key in ("/F", "/P"))))
    text = values.read_text(action.get("/JS")) or values.read_uri(action) or command or get_file_name(action.get("/F"))
    return text or values.read_first_text(action, "/N", "/D")
