"""The document outline, in the order in which a viewer lists it."""

from collections.abc import Iterator

from pikepdf import Dictionary, Object

from schemas.extras import Extra, ExtraKind
from transforms.pdf import objects, values
from transforms.pdf.destinations import DestinationResolver


def walk_outline(root: Object) -> Iterator[tuple[Object, int]]:
    """Yield each bookmark with its level."""
    visited = values.VisitedSet()
    pending = [(objects.get_dictionary(root, "/Outlines").get("/First"), 1)]
    while pending:
        node, level = pending.pop()
        if isinstance(node, Dictionary) and visited.mark_visited(node):
            yield node, level
            pending += (node.get("/Next"), level), (node.get("/First"), level + 1)


def read_bookmarks(root: Object, destinations: DestinationResolver) -> Iterator[Extra]:
    for node, level in walk_outline(root):
        address, name, page = destinations.resolve_target(node)
        title = values.read_text(node.get("/Title"))
        yield Extra(ExtraKind.BOOKMARK, name, title, address, level=level, target_page=page, page_number=page)
