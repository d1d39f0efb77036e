"""The names of the fonts in the resources of pages and form XObjects."""

from collections.abc import Iterable, Iterator

from pikepdf import Dictionary, Object, Stream

from schemas.extras import Extra, ExtraKind
from transforms.pdf import objects, values


def read_fonts(pages: Iterable[Object]) -> Iterator[Extra]:
    visited = values.VisitedSet()
    names: dict[str, str | None] = {}
    for page in pages:
        pending = visited.visit_dictionaries(objects.get_resources(page))
        while pending:
            resources = pending.pop()
            for font in _list_resources(resources, "/Font", visited):
                if name := _get_font_name(font):
                    names.setdefault(name, values.read_text(font.get("/Subtype")))
            for form in _list_resources(resources, "/XObject", visited):
                pending += visited.visit_dictionaries(form.get("/Resources"))
    yield from (Extra(ExtraKind.FONT, name, name, names[name]) for name in sorted(names))


def _list_resources(resources: Object, kind: str, visited: values.VisitedSet) -> list[Object]:
    members = (member for named in visited.visit_dictionaries(resources.get(kind)) for member in named.values())
    return [member for member in members if isinstance(member, Dictionary | Stream) and visited.mark_visited(member)]


def _get_font_name(font: Object) -> str | None:
    descendant = next(iter(values.VisitedSet().visit_dictionaries(font.get("/DescendantFonts"))), font)
    descriptor = objects.get_dictionary(descendant, "/FontDescriptor")
    return values.read_text(descriptor.get("/FontName")) or values.read_text(font.get("/BaseFont"))
