"""Spelling suggestions for mistyped names."""

import difflib
from collections.abc import Iterable

_MIN_SIMILARITY = 0.6


def find_closest_name(name: str, known: Iterable[str], min_similarity: float = 0) -> str:
    """Return the name in `known` that is closest to `name`, or "" if none reaches `min_similarity`."""
    spellings = {other.casefold(): other for other in known}
    matches = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=min_similarity)
    return spellings[matches[0]] if matches else ""


def suggest_name(name: str, known: Iterable[str]) -> str:
    """Return a sentence to append to an error message, or "" if no known name is similar."""
    return f" Did you mean {match}?" if (match := find_closest_name(name, known, _MIN_SIMILARITY)) else ""


def describe_unknown_flag(argument: str, known_flags: Iterable[str]) -> str:
    """Return the error message for `argument`. It omits the flag's value, which may contain a password."""
    flag = argument.partition("=")[0]
    flags = {known.lstrip("-"): known for known in known_flags}
    name = flag.lstrip("-")
    abbreviated = [known for known in flags if known.startswith(name)]
    match = abbreviated[0] if len(abbreviated) == 1 else find_closest_name(name, flags, _MIN_SIMILARITY)
    return f"There is no flag {flag}. " + (f"Did you mean {flags[match]}?" if match else "See --help.")
