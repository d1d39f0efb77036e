"""Read text, XML and trees from PDF objects. Traversals tolerate cycles."""

import html
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pikepdf import Array, Name, Object, Stream, String

from schemas import limits
from schemas.codes import Code, InputError
from transforms.pdf import objects, streams

if TYPE_CHECKING:
    from transforms.sources.markup import Element

_NAME_ESCAPE = re.compile(rb"#([0-9a-fA-F]{2})")
_LANGUAGE_MARK = re.compile("\x1b[A-Za-z]{2,4}\x1b|\x1b[^\x1b]{1,2}\x1b")
_LINE_END = re.compile(r"\r\n?")
_BLOCK_END = re.compile(r"</p\s*>|<br\s*/?>")
_TAG = re.compile(r"<[^<>]*>")


def read_text(value: object) -> str | None:
    """Return the text of a string, name or text stream, or None if `value` is empty or of another type."""
    if isinstance(value, String):
        return normalize_text(str(value))
    if isinstance(value, Name):  # Unlike a text string, a name is defined to be UTF-8.
        raw = _NAME_ESCAPE.sub(lambda code: bytes.fromhex(code[1].decode()), objects.get_name(value)[1:])
        return normalize_text(raw.decode(errors="backslashreplace"))
    return read_text(String(read_streams(value))) if isinstance(value, Stream) else None


def read_first_text(dictionary: Object, *keys: str) -> str | None:
    """Return the first non-empty text among the values of `keys` in `dictionary`."""
    return next(filter(None, (read_text(dictionary.get(key)) for key in keys)), None)


def read_uri(action: Object) -> str | None:
    """Return the /URI of `action`. Unlike a text string, it is defined to be UTF-8."""
    return normalize_text(action.get_bytes("/URI", b"").decode(errors="backslashreplace"))


def normalize_text(text: str) -> str | None:
    """Remove language escapes, NULs and outer whitespace from `text`, and convert its line ends to LF."""
    if not text.isprintable():
        text = _LINE_END.sub("\n", _LANGUAGE_MARK.sub("", text).replace("\0", ""))
    return text.strip() or None


def read_rich_text(value: object) -> str | None:
    return html.unescape(_TAG.sub("", _BLOCK_END.sub("\n", read_text(value) or ""))).strip() or None


def read_streams(*parts: Stream) -> bytes:
    """Return the concatenated, decoded data of `parts`."""
    data = bytearray()
    for part in parts:
        decoded, is_complete = streams.decode_stream(part, limits.EXTRAS_BYTES + 1 - len(data))
        if not decoded and not is_complete:
            raise InputError(Code.FILE_DAMAGED, "The stream of a form, script, note or XMP packet cannot be decoded.")
        data += decoded
        if len(data) > limits.EXTRAS_BYTES:
            raise InputError(Code.LIMIT, f"A form, script, note or XMP packet is over {limits.EXTRAS_BYTES >> 20} MiB.")
    return bytes(data)


def parse_xml(data: bytes, description: str) -> Element:
    from transforms.sources import markup  # Imported lazily, since few files need it.

    try:
        return markup.parse_xml(data.rstrip(b"\0") if data.startswith(b"<") else data, description)
    except InputError as error:
        raise InputError(Code.FILE_DAMAGED, error.detail) from error


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


class VisitedSet:
    """The objects that a traversal has visited. Arrays are included, since a cycle may consist of arrays alone."""

    def __init__(self) -> None:
        self._keys: set[tuple[int, int]] = set()

    def mark_visited(self, value: Object) -> bool:
        """Record `value`, and return True if this is its first visit."""
        key = value.objgen
        if key in self._keys:
            return False
        if key[0]:
            self._keys.add(key)
        return True

    def visit_dictionaries(self, value: object) -> list[Object]:
        """Mark and return the unvisited dictionaries in `value`, which is an array or a single object."""
        if isinstance(value, Array) and not self.mark_visited(value):
            return []
        return [item for item in objects.list_dictionaries(value) if self.mark_visited(item)]


def walk_name_tree(root: Object, kind: str) -> Iterator[tuple[bytes, Any]]:
    """Yield all entries of the catalog's name tree `kind`. Many trees are unsorted, so a binary search would fail."""
    visited = VisitedSet()
    pending = visited.visit_dictionaries(objects.get_dictionary(root, "/Names").get(kind))
    while pending:
        node = pending.pop()
        if isinstance(names := node.get("/Names"), Array) and visited.mark_visited(names):
            pairs = zip(items := iter(names.as_list()), items, strict=False)
            yield from ((bytes(key), value) for key, value in pairs if isinstance(key, String))
        pending += reversed(visited.visit_dictionaries(node.get("/Kids")))
