"""Access values and their ordering. The values are stored in the tables, so they never change."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import NamedTuple


class Access(StrEnum):
    """Ordered from the least to the most restrictive."""

    PUBLIC = "public"
    UNKNOWN = "unknown"
    UNLISTED = "unlisted"
    EMBARGOED = "embargoed"
    RESTRICTED = "restricted"
    WITHDRAWN = "withdrawn"


RESTRICTED_ACCESS = frozenset({Access.EMBARGOED, Access.RESTRICTED, Access.WITHDRAWN})
_STRICTNESS = {access: rank for rank, access in enumerate(Access)}


class AccessDecision(NamedTuple):
    """Access on one day. An embargo with no `embargo_until` has no known end; a lease ends after `public_until`."""

    access: Access = Access.UNKNOWN
    embargo_until: date | None = None
    public_until: date | None = None

    @property
    def is_restricted(self) -> bool:
        return self.access in RESTRICTED_ACCESS


def select_strictest(decisions: Iterable[AccessDecision]) -> AccessDecision:
    return max(decisions, key=_get_strictness)


def is_stricter(decision: AccessDecision, other: AccessDecision) -> bool:
    return _get_strictness(decision) > _get_strictness(other)


def _get_strictness(decision: AccessDecision) -> tuple[int, date, int]:
    lease_end = decision.public_until or date.max
    return _STRICTNESS[decision.access], decision.embargo_until or date.max, -lease_end.toordinal()
