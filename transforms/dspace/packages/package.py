"""The result of parsing one package, and the grouping of sibling packages into one repository."""

import posixpath
import re
from dataclasses import dataclass, field
from datetime import datetime

from schemas.sources import Source
from transforms.dspace.model import Container, Group, Item, Kind, Person, Repository
from transforms.dspace.tree import get_directory
from transforms.sources.export_detection import MARKERS, ExportType
from transforms.sources.markup import Element, get_attribute, get_text

CONTAINER_TYPES = ("collection", "community", "site")


@dataclass
class Package:
    """`containers` is by object type. `children` maps the handle of each listed package to its zip name, if any."""

    kind: Kind
    handle: str = ""
    item: Item | None = None
    containers: dict[str, Container] = field(default_factory=dict)
    children: dict[str, str] = field(default_factory=dict)
    people: list[Person] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    dspace_version: int = 0
    bagging_date: datetime | None = None
    template_count: int = 0
    logo_count: int = 0
    notes: tuple[str, ...] = ()

    def read_roles(self, root: Element) -> None:
        """Parse the people and groups under `root`. Password hashes are never read."""
        container = next(iter(self.containers.values()), Container(key=""))
        for group in root.iterfind(".//{*}Groups/{*}Group"):
            native_id, role, name = (get_attribute(group, key) for key in ("ID", "Type", "Name"))
            members = {get_attribute(tag, "ID"): get_attribute(tag, "Name") for tag in group.iterfind("{*}Members/*")}
            subgroups = tuple(get_attribute(subgroup, "ID") for subgroup in group.iterfind("{*}MemberGroups/*"))
            self.groups.append(Group(native_id, name, tuple(members), subgroups))
            self.people += [Person(member, email) for member, email in members.items()]
            if role == "ADMIN":
                container.admin_group = native_id
            elif role == "SUBMIT":
                container.submitter_group = native_id
        for person in root.iterfind(".//{*}People/{*}Person"):
            tags = "Email", "FirstName", "LastName", "Netid"
            email, first, last, netid = (get_text(person.find(f"{{*}}{tag}")) for tag in tags)
            can_log_in = person.find("{*}CanLogin") is not None
            self.people.append(Person(get_attribute(person, "ID"), email, first, last, "", netid, can_log_in))

    def add_records(self, repository: Repository) -> None:
        for record in filter(None, (self.item, *map(self.containers.get, ("collection", "community")))):
            values, record.dspace_version = list(record.metadata), self.dspace_version
            record.metadata = filled = [value for value in values if value.value]
            repository.excluded["blank values"] += len(values) - len(filled) if record is self.item else 0
        if self.item:
            repository.items.append(self.item)
            repository.formats.update((file.format.name, file.format) for file in self.item.files if file.format)
        tables = {"collection": repository.collections, "community": repository.communities, "site": repository.sites}
        for object_type, container in self.containers.items():
            tables[object_type].append(container)
        for person in self.people:
            # A collection's package has only the email of a person, while the site's has all details.
            existing = repository.people.get(person.native_id, person)
            repository.people[person.native_id] = max(existing, person, key=lambda fields: sum(map(bool, fields)))
        repository.groups.update((group.native_id, group) for group in self.groups)
        repository.excluded.update({"item templates": self.template_count, "logos": self.logo_count})
        repository.notes.update(self.notes)


def get_export_directory(marker: Source) -> str:
    """Return the directory that contains the package of `marker` and the other packages of its export."""
    if marker.export_type == ExportType.BAG and marker.members and marker.members[-1].name.count("/") == 1:
        return get_directory(marker._replace(members=marker.members[:-1]))  # A zipped bag has one root directory.
    return posixpath.dirname(get_directory(marker)) if has_package_directory(marker) else get_directory(marker)


def has_package_directory(marker: Source) -> bool:
    """False for a METS file that was exported without its bitstreams, which shares a directory with others."""
    return marker.export_type == ExportType.ITEM_DIRECTORY or marker.filename.lower() in MARKERS


def parse_file_id(entry: str) -> str:
    """DSpace names a package's files after their number or UUID."""
    match = re.match(r"bitstream_([0-9a-f-]+)", posixpath.basename(entry))
    return match[1] if match else ""
