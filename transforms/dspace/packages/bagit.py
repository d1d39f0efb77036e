"""The BagIt AIPs that DSpace's replication add-on writes."""

import posixpath
import re
from collections.abc import Iterator

from schemas.codes import Code, InputError
from schemas.sources import Source, compute_hash
from transforms.dspace.access_rules import parse_policy_date
from transforms.dspace.fields import CONTAINER_FIELDS, build_field_name, parse_language, parse_timestamp
from transforms.dspace.model import Bitstream, Container, Item, Kind, Policies, Policy, State, Value
from transforms.dspace.packages.package import CONTAINER_TYPES, Package, parse_file_id
from transforms.dspace.tree import Tree, get_directory, get_full_path
from transforms.sources import markup
from transforms.sources.markup import Element, get_attribute, get_text, parse_integer
from transforms.sources.text import decode_text

_PROPERTIES = "data/object.properties"
_SIDECAR = "-metadata.xml"
_RECORD_FILE = re.compile(
    r"(manifest-md5|bag-info)\.txt|data/([^/]+\.(xml|properties)|members|[^/]+/[^/]+-(metadata|policy)\.xml)"
)


def read_bag(tree: Tree, marker: Source) -> Package | None:
    """Return None if DSpace did not write the bag."""
    directory = get_directory(marker)
    return _BagReader(tree, directory).read_package() if tree.find_file(directory, _PROPERTIES) else None


class _BagReader:
    def __init__(self, tree: Tree, directory: str) -> None:
        self._tree, self._directory = tree, directory
        self._names = {get_full_path(file)[len(directory) + 1 :]: file for file in tree.walk_files(directory)}
        records = {file: name for name, file in self._names.items() if _RECORD_FILE.fullmatch(name)}
        self._data = {records[file]: data for file, data in tree.read_files(records).items()}

    def read_package(self) -> Package:
        properties = dict(self._parse_pairs(_PROPERTIES))
        handle = properties.get("objectId") or properties.get("obejctId", "")  # A site's bag has this typo.
        key, package = handle or compute_hash(self._directory), Package(Kind.AIP, handle)
        parents = tuple(filter(None, [properties.get("ownerId"), *properties.get("otherIds", "").split(",")]))
        metadata, policies = list(self._parse_values("data/metadata.xml")), self._parse_policies("data/policy.xml")
        container = Container(key=key, handle=handle, metadata=metadata, parents=parents, policies=policies)
        if (object_type := properties.get("objectType")) in CONTAINER_TYPES:
            package.containers[object_type] = container
        elif object_type == "item":
            package.item = item = Item(key=key, handle=handle, metadata=metadata, parents=parents, policies=policies)
            item.state = State.WITHDRAWN if properties.get("withdrawn") == "true" else State.LIVE
            item.files = sorted(self._read_files(None if policies is None else ()), key=lambda file: file.sequence or 0)
        else:
            raise InputError(Code.EXPORT_DAMAGED, f"{_PROPERTIES} has no valid objectType.")
        if "data/members" in self._data:
            package.children = {member: "" for member, _ in self._parse_pairs("data/members")}
            container.children = frozenset(package.children)
        package.bagging_date = parse_timestamp(dict(self._parse_pairs("bag-info.txt")).get("Bagging-Date:"))
        package.template_count += "data/template-metadata.xml" in self._data
        if (roles := self._parse_xml("data/roles.xml")) is not None:
            package.read_roles(roles)
        self._tree.mark_claimed(file for name, file in self._names.items() if name in self._data or name.count("/") < 2)
        return package

    def _parse_pairs(self, name: str) -> Iterator[tuple[str, str]]:
        lines = decode_text(self._data.get(name, b""), name, self._tree.default_encoding).splitlines()
        return ((first, rest.strip()) for first, _, rest in (line.strip().partition(" ") for line in lines) if first)

    def _parse_xml(self, name: str) -> Element | None:
        return markup.parse_xml(self._data[name], name) if name in self._data else None

    def _parse_values(self, name: str) -> Iterator[Value]:
        root = self._parse_xml(name)
        for element in () if root is None else root.iter("{*}value"):
            label = get_attribute(element, "name")
            parts = map(element.get, ("schema", "element", "qualifier"))
            field = CONTAINER_FIELDS.get(label, label) or build_field_name(*parts)
            if text := get_text(element):
                yield Value(field, text, parse_language(element.get("language")))

    def _parse_policies(self, name: str) -> Policies:
        root = self._parse_xml(name)
        if root is None:
            return None
        return tuple(
            Policy(get_attribute(rule, "group"), *map(parse_policy_date, map(rule.get, ("start-date", "end-date"))))
            for rule in root
            if get_attribute(rule, "action") == "READ"
        )

    def _read_files(self, default_policies: Policies) -> Iterator[Bitstream]:
        digests = {name.lstrip("*"): digest.lower() for digest, name in self._parse_pairs("manifest-md5.txt")}
        # A file's name is that of its sidecar, with or without an extension.
        payloads = {posixpath.splitext(name)[0]: name for name in (*digests, *self._names)}
        stems = (name.removesuffix(_SIDECAR) for name in self._data if name.endswith(_SIDECAR) and name.count("/") == 2)
        for stem in stems:
            metadata = {value.field: value.value for value in self._parse_values(stem + _SIDECAR)}
            entry, policies = payloads.get(stem, stem), self._parse_policies(f"{stem}-policy.xml")
            yield Bitstream(
                name=metadata.get(CONTAINER_FIELDS["name"]) or posixpath.basename(entry),
                bundle=stem.split("/")[1],
                source=self._tree.claim_path(self._directory, entry),
                native_id=parse_file_id(entry),
                sequence=parse_integer(metadata.get("sequence_id")),
                description=metadata.get("description", ""),
                md5=digests.get(entry, ""),
                is_primary=metadata.get("bundle_primary") == "true",
                policies=default_policies if policies is None else policies,
            )
