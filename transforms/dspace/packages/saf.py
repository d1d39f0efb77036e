"""Simple Archive Format: a directory with `dublin_core.xml`, and `contents` to list its files."""

import re
from collections.abc import Iterable, Iterator

from schemas.codes import Code, InputError
from schemas.sources import ORIGINAL, Source, compute_hash
from transforms.dspace.access_rules import parse_policy_date
from transforms.dspace.assetstore import Assetstores
from transforms.dspace.fields import build_field_name, parse_language
from transforms.dspace.model import ANONYMOUS, LICENSE, Bitstream, Item, Kind, Policy, Value
from transforms.dspace.packages.package import Package
from transforms.dspace.tree import Tree, get_directory
from transforms.sources import markup
from transforms.sources.text import decode_text

_RECORD_FILE = re.compile(r"(?i)dublin_core\.xml|metadata_.+\.xml|(contents|handle|collections|relationships)(\.txt)?")
_REGISTERED = re.compile(r"-r\s+-s\s+(\d{1,9})\s+-f\s+(.+)")
# Editors convert tabs to spaces, and a `permissions:` that is parsed as part of the name would lose a restriction.
_OPTION_SEPARATOR = re.compile(r"(?i)\t+|(?<! ) +(?=(?:bundle|permissions|description|primary|embargo):)")
_READERS = re.compile(r"""-r\s+['"]?(.+?)['"]?(?=\s+-[rw]\s|$)""")


def read_item(tree: Tree, marker: Source, stores: Assetstores) -> Package:
    directory = get_directory(marker)
    sources = {name.lower(): file for name, file in tree.list_files(directory).items() if _RECORD_FILE.fullmatch(name)}
    tree.mark_claimed(sources.values())
    if "dublin_core.xml" not in sources:
        raise InputError(Code.EXPORT_DAMAGED, "The item's directory has no dublin_core.xml.")
    data = tree.read_files(sources.values())

    def read_lines(name: str) -> list[str]:
        source = sources.get(name) or sources.get(f"{name}.txt")
        text = decode_text(data[source], source.filename, tree.default_encoding) if source else ""
        return [line.strip() for line in re.split(r"[\r\n]", text) if line.strip()]

    files = [_parse_contents_line(tree, directory, line, stores) for line in read_lines("contents")]
    listed = {file.name.lower() for file in files}  # A bitstream may have the name of a record file.
    names = (name for name in sorted(sources) if name == "dublin_core.xml" or name not in listed)
    metadata = [value for name in names if name.endswith(".xml") for value in _parse_values(data[sources[name]], name)]
    relationships = (line.split(None, 1) for line in read_lines("relationships"))
    metadata += [Value(parts[0], parts[1]) for parts in relationships if len(parts) == 2]
    handle = next(iter(read_lines("handle")), "").removeprefix("hdl:")
    parents = tuple(dict.fromkeys(read_lines("collections")))
    item = Item(key=handle or compute_hash(directory), handle=handle, metadata=metadata, parents=parents, files=files)
    return Package(Kind.SAF, handle, item)


def read_handle(tree: Tree, marker: Source) -> str:
    """Return the handle for the error row of an unreadable item, or an empty string."""
    source = tree.find_file(get_directory(marker), "handle")
    try:
        return next(iter(decode_text(tree.read_file(source), "handle").split()), "") if source else ""
    except InputError:
        return ""


def build_bitstream(name: str, source: Source, options: Iterable[str]) -> Bitstream:
    """Apply `options` such as `bundle:TEXT`, which both `contents` and the sheets of SAF builders use."""
    file = Bitstream(name, LICENSE if name == "license.txt" else ORIGINAL, source)
    start_date = None
    for key, _, text in (option.partition(":") for option in options):
        match key.strip().lower(), text.strip():
            case "bundle", bundle if bundle:
                file.bundle = bundle
            case "description", description:
                file.description = description
            case "primary", flag:
                file.is_primary = flag.lower() == "true"
            case "permissions", grants if grants:
                file.policies = (*(file.policies or ()), *map(Policy, _READERS.findall(grants)))
            case "embargo", terms if terms:
                start_date = parse_policy_date(terms)
    if start_date:  # An embargo delays the existing read permissions, and grants no new one.
        readers = (Policy(ANONYMOUS),) if file.policies is None else file.policies
        file.policies = tuple(policy._replace(start=start_date) for policy in readers)
    return file


def _parse_contents_line(tree: Tree, directory: str, line: str, stores: Assetstores) -> Bitstream:
    name, *options = (part.strip() for part in _OPTION_SEPARATOR.split(line))
    if registered := _REGISTERED.fullmatch(name):
        store, name = registered.groups()
        if not tree.find_file(directory, name):  # An export has a copy beside the record, but an import has none.
            return build_bitstream(name.rpartition("/")[2], stores.claim_file(int(store), f"-R{name}"), options)
    return build_bitstream(name, tree.claim_path(directory, name), options)


def _parse_values(data: bytes, filename: str) -> Iterator[Value]:
    root = markup.parse_xml(data, filename)
    if markup.get_tag(root) != "dublin_core":
        raise InputError(Code.EXPORT_DAMAGED, f"The root element of {filename} is not <dublin_core>.")
    for element in root.iter("{*}dcvalue"):
        if not markup.get_attribute(element, "element"):
            raise InputError(Code.EXPORT_DAMAGED, f"Line {element.sourceline} of {filename} names no element.")
        name = build_field_name(root.get("schema"), element.get("element"), element.get("qualifier"))
        language, authority = parse_language(element.get("language")), element.get("authority") or None
        yield Value(name, markup.get_text(element), language, authority)
