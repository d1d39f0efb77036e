"""Parse the descriptive metadata of a METS package: DIM, MODS or Dublin Core."""

from collections.abc import Iterator, Sequence

from transforms.dspace.fields import build_field_name, parse_language
from transforms.dspace.model import Value
from transforms.sources.markup import Element, get_attribute, get_tag, get_text

_MODS = {
    "titleInfo/title": "dc.title",
    "abstract": "dc.description.abstract",
    "note": "dc.description",
    "tableOfContents": "dc.description.tableofcontents",
    "subject/topic": "dc.subject",
    "genre": "dc.type",
    "identifier": "dc.identifier",
    "language/languageTerm": "dc.language.iso",
    "originInfo/dateIssued": "dc.date.issued",
    "originInfo/dateCreated": "dc.date.created",
    "originInfo/publisher": "dc.publisher",
    "extension/dateAccessioned": "dc.date.accessioned",
    "extension/dateAvailable": "dc.date.available",
    "physicalDescription/extent": "dc.format.extent",
    "relatedItem": "dc.relation",
    "accessCondition": "dc.rights",
}
_TYPED_MODS = ("dc.description", "dc.identifier")  # Their `type` is the qualifier, as in provenance and uri.
_DUBLIN_CORE = {
    "creator": "dc.contributor.author",
    "abstract": "dc.description.abstract",
    "available": "dc.date.available",
    "issued": "dc.date.issued",
    "provenance": "dc.description.provenance",
    "bibliographicCitation": "dc.identifier.citation",
}


def parse_metadata(sections: Sequence[Element]) -> list[Value]:
    """An AIP has its record in both DIM and MODS, and only DIM is complete."""
    for parse in (parse_dim, _parse_mods, _parse_dublin_core):
        if values := [value for section in sections for value in parse(section)]:
            return values
    return []


def parse_dim(section: Element) -> Iterator[Value]:
    for element in section.iterfind(".//{*}field[@element]"):
        name = build_field_name(element.get("mdschema"), element.get("element"), element.get("qualifier"))
        yield Value(name, get_text(element), parse_language(element.get("lang")), element.get("authority") or None)


def _parse_mods(section: Element) -> Iterator[Value]:
    record = section.find(".//{*}mods")
    record = section.find(".//{*}xmlData") if record is None else record
    if record is None or record.find("{*}titleInfo") is None:
        return
    for name in record.iterfind("{*}name"):
        role = get_text(name.find("{*}role/{*}roleTerm")).lower()
        parts = sorted(name.iterfind("{*}namePart"), key=lambda part: part.get("type") != "family")
        yield Value(build_field_name("dc", "contributor", role), ", ".join(map(get_text, parts)))
    for title in record.iterfind("{*}titleInfo"):
        if len(title) == 0:  # DSpace's crosswalk omits the inner element.
            yield Value("dc.title.alternative" if title.get("type") else "dc.title", get_text(title))
    for path, field in _MODS.items():
        for element in record.iterfind("/".join(f"{{*}}{tag}" for tag in path.split("/"))):
            kind = get_attribute(element, "type") if field in _TYPED_MODS else ""
            yield _build_value(f"{field}.{kind}" if kind else field, element)


def _parse_dublin_core(section: Element) -> Iterator[Value]:
    """Parse SWORD statements, and simple and qualified Dublin Core."""
    terms = [
        (get_attribute(statement, "propertyURI").rpartition("/")[2], value)
        for statement in section.iter("{*}statement")
        for value in statement.iterfind("{*}valueString")
    ]
    leaves = (element for element in section.iter("{*}*") if not len(element))
    terms += [(get_tag(element), element) for element in leaves if "purl.org/dc/" in str(element.tag)]
    return (_build_value(_DUBLIN_CORE.get(term, f"dc.{term}"), element) for term, element in terms)


def _build_value(field: str, element: Element) -> Value:
    return Value(field, get_text(element), parse_language(get_attribute(element, "lang")))
