"""The data to migrate, scanned once so that all sheets use the same ids, columns and separators."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from schemas.access import AccessDecision
from schemas.codes import RunError
from transforms.dspace.fields import build_hidden_predicate, get_title
from transforms.dspace.merging import Site
from transforms.dspace.model import Item, Record, Value
from transforms.migration.files import FileTransfer, is_published

MAX_TITLE_LENGTH = 255
VALUE_ATTRIBUTES = ("language", "authority")
ACCESS_COLUMNS = ("access", "embargo_until", "public_until", "published")

_MAX_COLUMN_COUNT = 16_000
_FALLBACK_SEPARATORS = "\u00a6\u241e\u241f"


class Sheet(NamedTuple):
    name: str
    header: Sequence[str]
    rows: Iterable[Sequence[object]]


class Dataset:
    """`fields` counts the values of each field that is imported, and `hidden_count` the others."""

    def __init__(self, site: Site, files: list[FileTransfer], hide_fields: Sequence[str]) -> None:
        self.site, self.files, self.is_hidden = site, files, build_hidden_predicate(hide_fields)
        self.fields: Counter[str] = Counter()
        self.hidden_count = self.written_count = 0
        self._attributes: set[tuple[str, str]] = set()
        self._used_separators: set[str] = set()
        for value in itertools.chain.from_iterable(item.metadata for item in site.items.values()):
            self._scan_value(value)
        self.columns: list[str] = []
        for field in sorted(self.fields):
            self.columns += field, *(f"{field}@{key}" for key in VALUE_ATTRIBUTES if (field, key) in self._attributes)
        if len(self.columns) > _MAX_COLUMN_COUNT:
            raise RunError(f"The items need {len(self.columns):,} columns, but the limit is {_MAX_COLUMN_COUNT:,}.")
        self._ids: dict[int, str] = {}
        for records in (site.communities, site.collections, site.items):
            # Use DSpace's id, unless there is none or two exports use the same one.
            counts = Counter(record.native_id for record in records.values())
            for record in records.values():
                is_unique = record.native_id and counts[record.native_id] == 1
                self._ids[id(record)] = record.native_id if is_unique else record.key

    def _scan_value(self, value: Value) -> None:
        if self.is_hidden(value):
            self.hidden_count += 1
            return
        self.fields[value.field] += 1
        for attribute, text in (("value", value.value), ("language", value.language), ("authority", value.authority)):
            if text:
                self._attributes.add((value.field, attribute))
                if "|" in text:
                    self._used_separators.update(("|", "||") if re.search(r"^\||\|\||\|$", text) else "|")
                if not text.isascii():
                    self._used_separators.update(re.findall(f"[{_FALLBACK_SEPARATORS}\U000f0000-\U000ffffd]", text))

    def select_separator(self, preferred: str) -> str:
        """Return `preferred`, or a fallback if splitting a cell on `preferred` would not restore its values."""
        candidates = itertools.chain([preferred], _FALLBACK_SEPARATORS, map(chr, range(0xF0000, 0xFFFFE)))
        return next(candidate for candidate in candidates if candidate not in self._used_separators)

    def get_id(self, record: Record | None, default: str = "") -> str:
        return default if record is None else self._ids[id(record)]

    def get_visible_values(self, record: Record) -> list[Value]:
        return [value for value in record.metadata if not self.is_hidden(value)]

    def build_cells(self, values: Iterable[Value], separator: str) -> list[str]:
        """Return a cell for each of `columns`. The nth language and authority belong to the nth value."""
        grouped: dict[str, list[Value]] = {}
        for value in values:
            grouped.setdefault(value.field, []).append(value)
        cells = {}
        for field, field_values in grouped.items():
            _, texts, *attributes, _ = zip(*field_values, strict=True)
            cells[field] = separator.join(texts)
            for attribute, attribute_texts in zip(VALUE_ATTRIBUTES, attributes, strict=True):
                if any(attribute_texts):
                    cells[f"{field}@{attribute}"] = separator.join(text or "" for text in attribute_texts)
        return [cells.get(column, "") for column in self.columns]

    def get_alias(self, record: Record) -> str:
        """Return the URL alias of `record` in Drupal, which is the target of its redirects."""
        is_collection = self.site.collections.get(record.key) is record
        kind = "item" if isinstance(record, Item) else "collection" if is_collection else "community"
        return f"/dspace/{kind}/{re.sub(r'[^A-Za-z0-9./-]', '_', record.key)}"


def truncate_title(text: str, default: str = "Untitled") -> str:
    """Fit `text` to Drupal's title limit. The full text remains in the column of its field."""
    text = " ".join(text.split()) or default
    return text if len(text) <= MAX_TITLE_LENGTH else text[: MAX_TITLE_LENGTH - 1] + "\u2026"


def get_label(record: Record, values: Iterable[Value]) -> str:
    return truncate_title(get_title(values), record.handle or "Untitled")


def build_access_cells(decision: AccessDecision, is_allowed: bool = True) -> tuple[object, ...]:
    return decision.access, decision.embargo_until, decision.public_until, int(is_allowed and is_published(decision))


def format_cell(cell: object) -> str:
    return "" if cell is None else str(int(cell) if isinstance(cell, bool) else cell)
