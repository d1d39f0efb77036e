"""Evaluate the access of records and files on a given date by DSpace's rules. An ambiguous case is not public."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta

from schemas.access import Access, AccessDecision, select_strictest
from transforms.dspace.embargo import EmbargoFields
from transforms.dspace.model import ANONYMOUS, Bitstream, Item, Policies, Repository, State

_INDEPENDENT_BUNDLES = ("ORIGINAL", "LICENSE", "CC-LICENSE", "CC_LICENSE")
_DERIVATIVE_SUFFIX = re.compile(r"(\.preview)?\.\w+$")
_INVALID_DATE = date.min
# DSpace 9 compares dates. Earlier versions compare the current time with the midnight that starts the end date.
_INCLUSIVE_END_VERSION = 9

_PolicyEvaluator = Callable[[Policies], AccessDecision]


def evaluate_repository(repository: Repository, today: date, embargo_fields: EmbargoFields) -> None:
    """Set the access decision of every community, collection, item and file in `repository`."""
    evaluate_policies = functools.cache(functools.partial(_evaluate_policies, find_public_groups(repository), today))
    for container in (*repository.communities, *repository.collections):
        container.decision = evaluate_policies(container.dspace_version, container.policies)
    for item in repository.items:
        evaluate = functools.partial(evaluate_policies, item.dspace_version)
        item.decision = item.file_decision = _evaluate_item(item, evaluate(item.policies))
        if embargo := embargo_fields.evaluate_metadata(item.metadata, has_policies=item.policies is not None):
            item.file_decision = select_strictest((item.decision, embargo))
        _evaluate_files(item, evaluate)


def parse_policy_date(text: str | None) -> date | None:
    """PostgreSQL's "infinity" and DSpace's year 10000 become `date.max`, and malformed `text` `_INVALID_DATE`."""
    if not text:
        return None
    try:
        return date.fromisoformat(text[:10])
    except ValueError:
        return date.max if re.match(r"infinity|\+?\d{5}", text) else _INVALID_DATE


def find_public_groups(repository: Repository) -> frozenset[str]:
    """Return the names of Anonymous and of each group that contains it, directly or transitively."""
    containing = defaultdict(list)
    for group in repository.groups.values():
        for subgroup in group.subgroups:
            containing[subgroup].append(group)
    pending = [group for group in repository.groups.values() if group.name == ANONYMOUS]
    names = {ANONYMOUS}
    while pending:
        group = pending.pop()
        names.add(group.name)
        pending += containing.pop(group.native_id, ())
    return frozenset(names - {""})


def _evaluate_policies(public_groups: frozenset[str], today: date, version: int, policies: Policies) -> AccessDecision:
    if policies is None:
        return AccessDecision(Access.UNKNOWN)
    spans = [
        (start or date.min, last_day)
        for group, start, end in policies
        if group in public_groups
        and start != _INVALID_DATE
        and (last_day := _get_last_day(end or date.max, version)) >= max(today, start or today)
    ]
    if ends := [end for start, end in spans if start <= today]:
        return AccessDecision(Access.PUBLIC, public_until=None if date.max in ends else max(ends))
    if spans:
        start_date = min(spans)[0]
        return AccessDecision(Access.EMBARGOED, None if start_date == date.max else start_date)
    return AccessDecision(Access.RESTRICTED)


def _get_last_day(end_date: date, dspace_version: int) -> date:
    is_inclusive = dspace_version >= _INCLUSIVE_END_VERSION or end_date in (date.min, date.max)
    return end_date if is_inclusive else end_date - timedelta(days=1)


def _evaluate_item(item: Item, by_policy: AccessDecision) -> AccessDecision:
    if item.state != State.LIVE:
        return AccessDecision(Access.WITHDRAWN if item.state == State.WITHDRAWN else Access.RESTRICTED)
    return by_policy if item.is_discoverable or by_policy.is_restricted else by_policy._replace(access=Access.UNLISTED)


def _evaluate_files(item: Item, evaluate: _PolicyEvaluator) -> None:
    for file in item.files:
        decisions = [item.file_decision, evaluate(file.policies)]
        # DSpace ignores bundle policies when it serves a file, but they show the intent to restrict its files.
        if file.bundle_policies:
            decisions.append(evaluate(file.bundle_policies))
        file.decision = _combine_decisions(decisions)
    derivatives = [file for file in item.files if file.bundle.upper() not in _INDEPENDENT_BUNDLES]
    if derivatives and (originals := [file for file in item.files if file.is_original]):
        _restrict_derivatives(derivatives, originals)


def _combine_decisions(decisions: list[AccessDecision]) -> AccessDecision:
    decision = select_strictest(decisions)
    leases = [other.public_until for other in decisions if other.public_until]
    return decision._replace(public_until=min(leases)) if leases and not decision.is_restricted else decision


def _restrict_derivatives(derivatives: list[Bitstream], originals: list[Bitstream]) -> None:
    """`thesis.pdf.txt` inherits the access of `thesis.pdf`. An unmatched derivative inherits the strictest access."""
    default = select_strictest(file.decision for file in originals)
    by_name: dict[str, AccessDecision] = {}
    for file in originals:
        by_name[file.name] = select_strictest((file.decision, by_name.get(file.name, file.decision)))
    for file in derivatives:
        file.decision = select_strictest((file.decision, by_name.get(_DERIVATIVE_SUFFIX.sub("", file.name), default)))
