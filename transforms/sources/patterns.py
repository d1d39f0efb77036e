"""Glob matching. As in a shell, only a pattern that starts with a dot matches a hidden name."""

import functools
import glob
import re


@functools.lru_cache(256)
def compile_glob(pattern: str) -> re.Pattern[str]:
    return re.compile(glob.translate(pattern, recursive=True, seps="/"))


def matches_glob(parts: tuple[str, ...], patterns: tuple[str, ...]) -> bool:
    """Return whether the path `parts`, or one of its ancestor directories, matches `patterns`."""
    path, regex = "/".join(parts), compile_glob("/".join(patterns))
    directory_ends = (end for separator in re.finditer("^|/", path) for end in separator.span())
    return any(regex.match(path, 0, end) for end in (len(path), *directory_ends))
