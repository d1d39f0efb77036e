"""Formatting of numbers and names for the terminal."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    """Escape control and bidirectional characters, so that a filename cannot inject terminal commands."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def print_lines(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Print `lines` with their control characters escaped."""
    for line in lines:
        print(escape_control_characters(line), file=file)


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items()) or "none"


def format_duration(seconds: float) -> str:
    for name, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {name}"
    return f"{seconds:.1f} s"


def format_size(byte_count: float) -> str:
    for name, length in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if byte_count >= length:
            return f"{byte_count / length:.1f} {name}"
    return f"{byte_count / 1e3:.0f} kB"


def format_page_ranges(numbers: Sequence[int]) -> str:
    runs = (
        [number for _, number in run]
        for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    )
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
