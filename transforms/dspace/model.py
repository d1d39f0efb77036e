"""The data model that every export reader produces.

Objects refer to each other by `key`: the handle where there is one, so that exports of different kinds agree.
`native_id` is the number or UUID that DSpace's database uses.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from schemas.access import AccessDecision
from schemas.codes import InputError, Problem, Stage
from schemas.sources import Source, is_original

ANONYMOUS = "Anonymous"
LICENSE = "LICENSE"
TITLE = "dc.title"
_DEFAULT_DECISION = AccessDecision()


class Kind(StrEnum):
    """The kinds of export, from the least to the most informative."""

    SHEET = "sheet"
    SAF = "saf"
    DEPOSIT = "deposit"
    AIP = "aip"
    DATABASE = "database"


class State(StrEnum):
    LIVE = "live"
    WITHDRAWN = "withdrawn"
    DRAFT = "draft"
    TEMPLATE = "template"
    SUPERSEDED = "superseded"


class Value(NamedTuple):
    """A metadata value. `is_secret` is set if the export itself hides it from the public."""

    field: str
    value: str
    language: str | None = None
    authority: str | None = None
    is_secret: bool = False


class StoredValues(ABC):
    """Metadata that is loaded on demand."""

    __slots__ = ()

    @abstractmethod
    def __iter__(self) -> Iterator[Value]: ...

    @abstractmethod
    def read_fields(self, is_selected: Callable[[str], bool]) -> list[Value]: ...


class Policy(NamedTuple):
    """A read permission for the named `group`, which is empty if the policy is for one person."""

    group: str
    start: date | None = None
    end: date | None = None


# None if the export has no policies. An empty tuple denies all access.
Policies = tuple[Policy, ...] | None


class ExportTimes(NamedTuple):
    """`as_of` is the latest modification that an export records, and `exported_at` the modified time of its file."""

    as_of: datetime | None = None
    exported_at: datetime = datetime.fromtimestamp(0, UTC)

    def compare_dates(self, other: ExportTimes, kind: str, other_kind: str) -> int:
        """1 if `as_of` is provably later than that of `other`, -1 if it is earlier, and 0 otherwise."""
        tolerance = timedelta(days=(kind == Kind.AIP) != (other_kind == Kind.AIP))  # An AIP's times have no time zone.
        if not self.as_of or not other.as_of or abs(self.as_of - other.as_of) <= tolerance:
            return 0
        return 1 if self.as_of > other.as_of else -1


_UNDATED = ExportTimes()


class Format(NamedTuple):
    name: str
    media_type: str
    description: str = ""
    support_level: str = ""
    is_internal: bool = False
    extensions: tuple[str, ...] = ()


@dataclass(slots=True)
class Bitstream:
    """A file of an item. `source` locates its bytes, and has a `problem` if they are inaccessible."""

    name: str
    bundle: str
    source: Source
    native_id: str = ""
    sequence: int | None = None
    description: str = ""
    size: int | None = None
    md5: str = ""
    format: Format | None = None
    is_primary: bool = False
    policies: Policies = None
    bundle_policies: Policies = None
    decision: AccessDecision = _DEFAULT_DECISION

    @property
    def is_original(self) -> bool:
        return is_original(self.bundle)


@dataclass(slots=True, kw_only=True)
class Record:
    """The base of items, collections and communities. The first of `parents` is the owner.

    `origin` is the most informative export that has it, and `decided_by` the kind of export that set `decision`.
    `dspace_version` is the major version that wrote it, or 0 if that is unknown.
    """

    key: str
    handle: str = ""
    native_id: str = ""
    other_handles: tuple[str, ...] = ()
    metadata: Iterable[Value] = ()
    parents: tuple[str, ...] = ()
    origin: Repository | None = field(default=None, repr=False, compare=False)
    policies: Policies = None
    decision: AccessDecision = _DEFAULT_DECISION
    decided_by: str = ""
    dspace_version: int = 0


@dataclass(slots=True, kw_only=True)
class Item(Record):
    """`decision` applies to the record. `file_decision` is the least strict decision that its files can have."""

    state: State = State.LIVE
    is_discoverable: bool = True
    submitter: str = ""
    files: list[Bitstream] = field(default_factory=list)
    lists_files: bool = True
    file_decision: AccessDecision = _DEFAULT_DECISION
    last_modified: datetime | None = None
    times: ExportTimes = _UNDATED


@dataclass(slots=True, kw_only=True)
class Container(Record):
    """A collection or a community, described in the fields that DSpace 5 gave them.

    `children` are the handles that its package lists, or None if its kind of export has no listing.
    """

    children: frozenset[str] | None = None
    admin_group: str = ""
    submitter_group: str = ""


class Person(NamedTuple):
    native_id: str
    email: str
    first_name: str = ""
    last_name: str = ""
    phone: str = ""
    netid: str = ""
    can_log_in: bool = False


class Group(NamedTuple):
    """The members of each of `subgroups` belong to this group too."""

    native_id: str
    name: str
    members: tuple[str, ...] = ()
    subgroups: tuple[str, ...] = ()


class ReadFailure(NamedTuple):
    """A read error that is not in a file of an item. `label` distinguishes the failures of one `source`."""

    source: Source
    problem: Problem
    handle: str = ""
    label: str = ""


@dataclass
class Repository:
    """One export. `is_complete` means that an absent item was deleted from the site.

    `excluded` counts, by cause, the objects in the export that belong to no item.
    """

    kind: Kind
    address: str
    exported_at: datetime = _UNDATED.exported_at
    is_complete: bool = False
    is_server: bool = False
    items: list[Item] = field(default_factory=list)
    collections: list[Container] = field(default_factory=list)
    communities: list[Container] = field(default_factory=list)
    sites: list[Container] = field(default_factory=list)
    people: dict[str, Person] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    formats: dict[str, Format] = field(default_factory=dict)
    failures: list[ReadFailure] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)
    notes: set[str] = field(default_factory=set)

    @property
    def records(self) -> list[Record]:
        return [*self.items, *self.collections, *self.communities]

    def add_failure(self, source: Source, error: InputError, handle: str = "", label: str = "") -> None:
        self.failures.append(ReadFailure(source, error.to_problem(Stage.FIND), handle, label))


def get_first_value(metadata: Iterable[Value], name: str) -> str:
    return next((value.value for value in metadata if value.field == name), "")


def select_values(metadata: Iterable[Value], is_selected: Callable[[str], bool]) -> list[Value]:
    """Return the values of the fields for which `is_selected` is true, without loading the others."""
    if isinstance(metadata, StoredValues):
        return metadata.read_fields(is_selected)
    return [value for value in metadata if is_selected(value.field)]
