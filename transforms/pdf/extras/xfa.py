"""XFA forms: the template's text, and its fields with their data. The value of a password field is never read."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from pikepdf import Object, Stream

from schemas.extras import Extra, ExtraKind
from transforms.pdf import objects, values

if TYPE_CHECKING:
    from transforms.sources.markup import Element

_INDEX = re.compile(r"\[[^\[\]]*\]")
_XHTML = "{http://www.w3.org/1999/xhtml}"
_WITHHELD_WIDGETS = ("{*}ui/{*}passwordEdit", "{*}ui/{*}imageEdit")


class _Field(NamedTuple):
    name: str
    label: str | None
    default: str | None
    is_withheld: bool


class XfaForm:
    def __init__(self, root: Object) -> None:
        self._root = root

    @functools.cached_property
    def _packets(self) -> list[Element]:
        """The root element of the form's XML, or an empty list if there is no form."""
        parts = objects.list_items(objects.get_dictionary(self._root, "/AcroForm").get("/XFA"))
        data = values.read_streams(*(part for part in parts if isinstance(part, Stream)))
        return [values.parse_xml(data, "The XFA form")] if data.strip() else []

    def _find_packets(self, tag: str) -> Iterator[Element]:
        return (packet for root in self._packets for packet in root.iter(f"{{*}}{tag}"))

    def read_rows(self) -> Iterator[Extra]:
        for draw in self._find_elements("draw"):
            if text := _get_default_value(draw):
                yield Extra(ExtraKind.XFA_TEXT, draw.get("name"), text)
        yield from self._read_fields()

    def read_scripts(self) -> Iterator[Extra]:
        for script in self._find_elements("script"):
            if (parent := script.getparent()) is not None and (source := (script.text or "").strip()):
                language = "JavaScript" if "javascript" in script.get("contentType", "") else "FormCalc"
                trigger = parent.get("activity") or values.get_local_name(parent)
                yield Extra(ExtraKind.ACTION, f"xfa_{trigger}", source, language)

    def _find_elements(self, *tags: str) -> Iterator[Element]:
        templates = (template for template in self._find_packets("template") if "xfa-template" in str(template.tag))
        return (element for template in templates for element in template.iter([f"{{*}}{tag}" for tag in tags]))

    def _read_fields(self) -> Iterator[Extra]:
        """Match data to fields by name, in order. Data without a field also yields a row."""
        fields: defaultdict[str, list[_Field]] = defaultdict(list)
        withheld = set()
        for element in self._find_elements("field", "exclGroup"):
            if (group := element.getparent()) is None or values.get_local_name(group) != "exclGroup":
                field, data_name = _parse_field(element), _get_data_name(element)
                fields[data_name].append(field)
                withheld |= {data_name, field.name} if field.is_withheld else set()
        match_counts: defaultdict[str, int] = defaultdict(int)
        data_nodes = (data for datasets in self._find_packets("datasets") for data in datasets.iterfind("{*}data"))
        for leaf in (leaf for data in data_nodes for leaf in _iterate_leaves(data)):
            name = values.get_local_name(leaf)
            candidates = fields.get(name) or [_Field(name, None, None, False)]
            field = candidates[match_counts[name] % len(candidates)]
            match_counts[name] += 1
            is_withheld = not withheld.isdisjoint(map(values.get_local_name, (leaf, *leaf.iterancestors())))
            yield Extra(ExtraKind.XFA_FIELD, field.name, None if is_withheld else _get_text(leaf), field.label)
        for name, candidates in fields.items():
            for field in candidates[match_counts[name] :]:
                yield Extra(ExtraKind.XFA_FIELD, field.name, None if field.is_withheld else field.default, field.label)


def format_form_text(rows: list[Extra]) -> str:
    """Format `rows` as one page of text."""
    lines = (
        row.text if row.kind == ExtraKind.XFA_TEXT else f"{row.label or row.name}: {row.text or ''}".strip()
        for row in rows
    )
    return "\n".join(filter(None, lines))


def _parse_field(element: Element) -> _Field:
    label = _get_text(element.find("{*}assist/{*}toolTip")) or _get_default_value(element.find("{*}caption"))
    is_withheld = any(element.find(path) is not None for path in _WITHHELD_WIDGETS)
    return _Field(element.get("name", ""), label, _get_default_value(element), is_withheld)


def _get_data_name(field: Element) -> str:
    binding = field.find("{*}bind")
    reference = "" if binding is None else _INDEX.sub("", binding.get("ref", ""))
    if reference == "$":  # Refers to the data node of the enclosing subform.
        return next((name for ancestor in field.iterancestors() if (name := _get_data_name(ancestor))), "")
    return reference.rpartition(".")[2].rpartition(":")[2] or field.get("name", "")


def _iterate_leaves(node: Element) -> Iterator[Element]:
    """Yield the data values under `node`. The parser limits the nesting depth, so recursion is safe."""
    for child in node:
        if len(child) and not str(child[0].tag).startswith(_XHTML):
            yield from _iterate_leaves(child)
        elif "dataGroup" not in child.attrib.values():
            yield child


def _get_default_value(parent: Element | None) -> str | None:
    content = None if parent is None else parent.find("{*}value/*")
    return None if content is None or values.get_local_name(content) == "image" else _get_text(content)


def _get_text(element: Element | None) -> str | None:
    if element is None or any(kind.startswith("image/") for kind in element.attrib.values()):
        return None
    paragraphs = list(element.iter(f"{_XHTML}p")) or [element]
    return "\n".join("".join(paragraph.itertext()) for paragraph in paragraphs).strip() or None
