"""Resolve the targets of links and bookmarks."""

import functools
import itertools
import re
from typing import Any, NamedTuple

from pikepdf import Array, Dictionary, Name, Object, String

from schemas import limits
from transforms.pdf import objects, values

_REFERENCE = re.compile(rb"(\d+) \d+ R")
_NAME_TYPES = (String, Name)


class Target(NamedTuple):
    """`address` is a URI or another file's name, and `name` identifies a named destination."""

    address: str | None = None
    name: str | None = None
    page: int | None = None


def get_file_name(specification: object) -> str | None:
    if not isinstance(specification, Dictionary):
        return values.read_text(specification)
    return values.read_first_text(specification, "/UF", "/F", "/Unix", "/DOS")


class DestinationResolver:
    def __init__(self, root: Object) -> None:
        self._root = root
        self._offsets: dict[tuple[int, int], dict[int, int]] = {}
        self._page_numbers: dict[tuple[int, int], int | None] = {}
        self._targets: dict[bytes, Target] = {}

    def resolve_target(self, owner: Object) -> Target:
        """Return the target of `owner`, a link annotation or a bookmark."""
        action = owner.get("/A")
        if not isinstance(action, Dictionary):
            return self._resolve_destination(owner.get("/Dest"))
        if (uri := values.read_uri(action)) is not None:
            return Target(uri)
        if (file := action.get("/F")) is not None:
            return Target(get_file_name(file), values.read_text(action.get("/D")))
        return self._resolve_destination(action.get("/D"))

    def _resolve_destination(self, destination: Any) -> Target:
        if not isinstance(destination, _NAME_TYPES):
            return Target(page=self._resolve_page_number(destination))
        key = bytes(destination) if isinstance(destination, String) else objects.get_name(destination)[1:]
        if key not in self._targets:
            explicit = self._named_destinations.get(key)
            if explicit is None and isinstance(destination, Name):
                explicit = objects.get_dictionary(self._root, "/Dests").get(destination)
            page = self._resolve_page_number(explicit.get("/D") if isinstance(explicit, Dictionary) else explicit)
            self._targets[key] = Target(None, values.read_text(destination), page)
        return self._targets[key]

    @functools.cached_property
    def _named_destinations(self) -> dict[bytes, Any]:
        return dict(values.walk_name_tree(self._root, "/Dests"))

    def _resolve_page_number(self, destination: object) -> int | None:
        page = destination[0] if isinstance(destination, Array) and len(destination) else None
        if not isinstance(page, Dictionary):
            # The standard allows a page index only in a remote destination, but viewers accept it here too.
            count = objects.get_dictionary(self._root, "/Pages").get_int("/Count", 0)
            return page + 1 if isinstance(page, int) and 0 <= page < min(count, limits.PAGES) else None
        if (key := page.objgen) not in self._page_numbers:
            self._page_numbers[key] = self._compute_page_number(page)
        return self._page_numbers[key]

    def _compute_page_number(self, node: Object) -> int | None:
        """Ascend the page tree from `node`, so that a page range need not load every page of the file."""
        number, root_key = 1, objects.get_dictionary(self._root, "/Pages").objgen
        for _ in range(limits.FORM_DEPTH):
            if node.objgen == root_key:
                return number if number <= limits.PAGES else None
            parent = objects.get_dictionary(node, "/Parent")
            if parent.objgen not in self._offsets:
                self._offsets[parent.objgen] = _compute_kid_offsets(parent)
            if (offset := self._offsets[parent.objgen].get(node.objgen[0])) is None:
                break
            number, node = number + offset, parent
        return None


def _compute_kid_offsets(parent: Object) -> dict[int, int]:
    if not isinstance(kids := parent.get("/Kids"), Array):
        return {}
    if len(kids) == parent.get_int("/Count", 0) == len(kid_numbers := _REFERENCE.findall(kids.unparse(resolved=True))):
        return {int(number): offset for offset, number in enumerate(kid_numbers)}
    nodes = [kid if isinstance(kid, Dictionary) else Dictionary() for kid in objects.list_items(kids)]
    counts = (max(node.get_int("/Count", 0), 0) if "/Kids" in node else 1 for node in nodes)
    return dict(zip((node.objgen[0] for node in nodes), itertools.accumulate(counts, initial=0), strict=False))
