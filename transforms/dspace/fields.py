"""Metadata fields: parsing of their names and values, and the rules that hide them from the public."""

import fnmatch
import functools
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from transforms.dspace.model import TITLE, Value, get_first_value

# DSpace configures its hidden fields in dspace.cfg, which no export includes.
_ALWAYS_HIDDEN = (
    "*provenance*",
    "*email*",
    "*e-mail*",
    "eperson.*",
    "person.birthdate",
    "person.telephone",
    "dspace.object.owner",
    "dspace.orcid.*",
)
_HANDLE_ADDRESS = re.compile(r"(?:hdl\.handle\.net/|/handle/|^hdl:)(\d[\w.]*/[^\s/?#]+)")

# The columns of collections and communities, and the fields that they became in DSpace 5.
CONTAINER_FIELDS = {
    "name": TITLE,
    "short_description": "dc.description.abstract",
    "introductory_text": "dc.description",
    "side_bar_text": "dc.description.tableofcontents",
    "copyright_text": "dc.rights",
    "provenance_description": "dc.provenance",
    "license": "dc.rights.license",
}

IsHidden = Callable[[Value], bool]


def build_field_name(schema: str | None, element: str | None, qualifier: str | None) -> str:
    parts = ((schema or "").strip() or "dc", (element or "").strip(), (qualifier or "").strip())
    return ".".join(parts[:2] if parts[2].lower() in ("", "none") else parts)


def parse_language(text: str | None) -> str | None:
    """DSpace represents an unspecified language as null, "" or "*"."""
    text = (text or "").strip()
    return None if text in ("", "*") else text


def parse_timestamp(text: str | None) -> datetime | None:
    """Return None if `text` is malformed or implausible. The default time zone is UTC."""
    try:
        timestamp = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return timestamp.replace(tzinfo=timestamp.tzinfo or UTC) if 1970 < timestamp.year < 9999 else None


def find_cited_handle(metadata: Iterable[Value]) -> str:
    addresses = (value.value for value in metadata if value.field == "dc.identifier.uri")
    return next((match[1] for address in addresses if (match := _HANDLE_ADDRESS.search(address))), "")


def get_title(metadata: Iterable[Value]) -> str:
    """People, journals and other entities have a name instead of a title."""
    values = list(metadata)
    if title := get_first_value(values, TITLE) or get_first_value(values, "dcterms.title"):
        return title
    name = (get_first_value(values, f"person.{part}") for part in ("familyName", "givenName"))
    return ", ".join(filter(None, name)) or get_first_value(values, "organization.legalName")


def build_field_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Return a predicate that matches a field name against the glob `patterns`, ignoring case."""
    globs = [pattern.lower() for pattern in patterns]
    return functools.cache(lambda name: any(fnmatch.fnmatchcase(name.lower(), glob) for glob in globs))


def build_hidden_predicate(patterns: Iterable[str]) -> IsHidden:
    is_hidden_field = build_field_matcher([*_ALWAYS_HIDDEN, *patterns])
    return lambda value: value.is_secret or is_hidden_field(value.field)
