"""Evaluate access from an item's metadata, which is the only evidence in an export without policies."""

import functools
import re
from collections.abc import Iterable, Sequence
from datetime import date

from schemas.access import AccessDecision
from transforms.dspace.fields import build_field_matcher
from transforms.dspace.model import Value, select_values
from transforms.sources.access_labels import evaluate_access, is_access_heading

_ACCESS_FIELD = re.compile(r"(?i)rights|available|\.date$")


class EmbargoFields:
    """Uses the fields that match `patterns` or contain "embargo" and, without policies, the other access fields."""

    def __init__(self, patterns: Sequence[str], today: date) -> None:
        self._is_embargo_field, self._today = build_field_matcher(patterns), today
        self._is_relevant = functools.cache(
            lambda name: self._is_embargo_field(name) or is_access_heading(name) or bool(_ACCESS_FIELD.search(name))
        )
        self.seen: set[str] = set()

    def evaluate_metadata(self, metadata: Iterable[Value], has_policies: bool) -> AccessDecision | None:
        """Return None if `metadata` does not restrict the item's files today."""
        values = select_values(metadata, self._is_relevant) if has_policies else metadata
        pairs = [(value.field, value.value) for value in values]
        self.seen.update(name for name, _ in pairs if self._is_embargo_field(name))
        return evaluate_access(pairs, self._today, has_policies=has_policies, is_embargo_field=self._is_embargo_field)
