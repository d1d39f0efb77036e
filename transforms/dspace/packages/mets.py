"""METS packages: the AIP of an item, collection, community or site, and the deposit of an item."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from schemas.sources import ORIGINAL, Source, compute_hash
from transforms.dspace.access_rules import parse_policy_date
from transforms.dspace.fields import parse_timestamp
from transforms.dspace.model import (
    ANONYMOUS,
    TITLE,
    Bitstream,
    Container,
    Format,
    Item,
    Kind,
    Policies,
    Policy,
    State,
    Value,
    get_first_value,
)
from transforms.dspace.packages.descriptions import parse_dim, parse_metadata
from transforms.dspace.packages.package import CONTAINER_TYPES, Package, parse_file_id
from transforms.dspace.tree import Tree, get_directory, get_full_path
from transforms.sources import markup
from transforms.sources.markup import Element, get_attribute, get_text, parse_integer

_GROUPS = {"GENERAL PUBLIC": ANONYMOUS, "REPOSITORY MGR": "Administrator"}
_TECHNICAL_SECTION = "*[@OTHERMDTYPE='AIP-TECHMD']"
_VERSION = re.compile(r"DSpace (\d{1,3})\.")
_UNDATED_NOTE = "DSpace 3 omits embargo dates from its AIPs, so their public files have unknown access."


def read_mets(tree: Tree, marker: Source) -> Package | None:
    """Return None for the METS of another system, such as that of a scanned newspaper."""
    root = markup.parse_xml(tree.read_file(marker), marker.filename)
    names = " ".join(get_attribute(root, name) for name in ("TYPE", "PROFILE", "LABEL", "ID"))
    uses = {get_attribute(group, "USE") for group in root.iter("{*}fileGrp")}
    if "dspace" not in names.lower() and "CONTENT" not in uses and root.find(".//{*}dim") is None:
        return None
    return _MetsReader(tree, marker, root).read_package()


class _MetsReader:
    def __init__(self, tree: Tree, marker: Source, root: Element) -> None:
        self._tree, self._marker, self._root = tree, marker, root
        self._sections = {get_attribute(section, "ID"): section for section in root.iterfind(".//*[@ID]")}
        top = root.find("{*}structMap/{*}div")
        self._top = root if top is None else top
        agents = map(get_text, root.iterfind("{*}metsHdr/{*}agent/{*}name"))
        self._version = next((int(match[1]) for match in map(_VERSION.match, agents) if match), 0)
        self._lacks_dates = self._version == 3

    def read_package(self) -> Package:
        root, top = self._root, self._top
        handle = identifier[4:] if (identifier := get_attribute(root, "OBJID")).startswith("hdl:") else ""
        is_aip = "aip" in get_attribute(root, "PROFILE").lower() or root.find(f".//{_TECHNICAL_SECTION}") is not None
        package = Package(Kind.AIP if is_aip else Kind.DEPOSIT, handle, notes=(_UNDATED_NOTE,) * self._lacks_dates)
        key = handle or compute_hash(get_full_path(self._marker))
        metadata = parse_metadata(self._resolve_links(top, "DMDID") or root.findall("{*}dmdSec"))
        technical, policies = self._parse_technical(top), self._parse_policies(top)
        parents = self._parse_parents(technical)
        container = Container(key=key, handle=handle, metadata=metadata, parents=parents, policies=policies)
        if (object_type := get_attribute(root, "TYPE").lower().removeprefix("dspace ")) in CONTAINER_TYPES:
            package.containers[object_type] = container
        else:
            package.item = item = Item(key=key, handle=handle, metadata=metadata, parents=parents, policies=policies)
            if get_first_value(technical, "dc.rights.accessRights").upper() == "WITHDRAWN":
                item.state = State.WITHDRAWN
            item.submitter, item.files = get_first_value(technical, "dc.creator"), list(self._read_files())
            item.last_modified = parse_timestamp(get_attribute(root.find("{*}metsHdr"), "LASTMODDATE"))
        for child in top.iterfind("{*}div"):
            links = {get_attribute(link, "LOCTYPE"): get_attribute(link, "href") for link in child.iterfind("{*}mptr")}
            if "HANDLE" in links:
                package.children[links["HANDLE"]] = links.get("URL", "")
            package.template_count += get_attribute(child, "TYPE").endswith("Template")
        container.children, package.dspace_version = frozenset(package.children), self._version
        package.logo_count = 0 if package.item else len(list(self._read_files()))
        package.read_roles(root)
        return package

    def _resolve_links(self, element: Element, name: str) -> list[Element]:
        return [self._sections[link] for link in get_attribute(element, name).split() if link in self._sections]

    def _find_administrative(self, element: Element, path: str) -> list[Element]:
        return [match for section in self._resolve_links(element, "ADMID") for match in section.iterfind(f".//{path}")]

    def _parse_technical(self, element: Element) -> list[Value]:
        """Parse the technical DIM section, in which `dc.creator` is the submitter and `dc.title` a file's name."""
        sections = self._find_administrative(element, _TECHNICAL_SECTION)
        return [value for section in sections for value in parse_dim(section)]

    def _parse_parents(self, technical: list[Value]) -> tuple[str, ...]:
        links = self._root.iterfind("{*}structMap/{*}div[@TYPE='AIP Parent Link']/{*}mptr")
        others = (value.value for value in technical if value.field == "dc.relation.isReferencedBy")
        owner = get_first_value(technical, "dc.relation.isPartOf")
        handles = [owner, *(get_attribute(link, "href") for link in links), *others]
        return tuple(dict.fromkeys(handle.removeprefix("hdl:") for handle in handles if handle))

    def _parse_policies(self, element: Element) -> Policies:
        declarations = self._find_administrative(element, "{*}RightsDeclarationMD")
        contexts = (context for declaration in declarations for context in declaration.iterfind("{*}Context"))
        policies = tuple(filter(None, map(_parse_policy, contexts)))
        return None if not declarations or (self._lacks_dates and Policy(ANONYMOUS) in policies) else policies

    def _read_files(self) -> Iterator[Bitstream]:
        primary = {get_attribute(pointer, "FILEID") for pointer in self._top.iterfind("{*}fptr")}
        default_policies: Policies = None if self._parse_policies(self._top) is None else ()
        for group in self._root.iter("{*}fileGrp"):
            bundle = ORIGINAL if get_attribute(group, "USE").upper() in ("", "CONTENT") else get_attribute(group, "USE")
            bundle_policies = self._parse_policies(group)
            for element in group.iterfind("{*}file"):
                file = self._read_file(element, bundle)
                file.is_primary, file.bundle_policies = get_attribute(element, "ID") in primary, bundle_policies
                file.policies = default_policies if (policies := self._parse_policies(element)) is None else policies
                yield file

    def _read_file(self, element: Element, bundle: str) -> Bitstream:
        technical, directory = self._parse_technical(element), get_directory(self._marker)
        link = get_attribute(element.find("{*}FLocat"), "href")
        entry = link if self._tree.find_file(directory, link) else unquote(link)
        original_name = next(map(get_text, self._find_administrative(element, "{*}originalName")), "")
        media_type = get_attribute(element, "MIMETYPE")
        is_md5 = get_attribute(element, "CHECKSUMTYPE").upper() in ("MD5", "")
        declared = Format(
            name=get_first_value(technical, "dc.format.medium") or media_type,
            media_type=media_type,
            support_level=get_first_value(technical, "dc.format.supportlevel").lower(),
            is_internal=get_first_value(technical, "dc.format.internal") == "true",
        )
        return Bitstream(
            name=get_first_value(technical, TITLE) or original_name or entry.rpartition("/")[2],
            bundle=bundle,
            source=self._tree.claim_path(directory, entry),
            native_id=parse_file_id(entry),
            sequence=parse_integer(get_attribute(element, "SEQ")),
            description=get_first_value(technical, "dc.description"),
            size=parse_integer(get_attribute(element, "SIZE")),
            md5=get_attribute(element, "CHECKSUM").lower() if is_md5 else "",
            format=declared if declared.name else None,
        )


def _parse_policy(context: Element) -> Policy | None:
    """Return None unless `context` grants read permission."""
    permissions = context.find("{*}Permissions")
    display, modify, other = (get_attribute(permissions, name) for name in ("DISPLAY", "MODIFY", "OTHERPERMITTYPE"))
    if display != "true" or modify == "true" or other:
        return None
    start, end = (parse_policy_date(get_attribute(context, name)) for name in ("start-date", "end-date"))
    # `in-effect` refers to the day of the export, so it is used only if there are no dates.
    if get_attribute(context, "in-effect") == "false" and not start and not end:
        return None
    kind = get_attribute(context, "CONTEXTCLASS")
    return Policy(get_text(context.find("{*}UserName")) if kind == "MANAGED GRP" else _GROUPS.get(kind, ""), start, end)
