"""The file patterns of overrides."""

import glob
import os
import unicodedata
from pathlib import PurePosixPath


def matches_pattern(pattern: str, address: str, filename: str) -> bool:
    """Return True if `pattern` matches `filename`, a suffix of `address`, or a parent directory or archive.

    `*` matches within one component and `**` across them. A leading slash anchors the pattern. Case is ignored.
    """
    names = [*_split_path(address.replace("!/", "/").replace(os.sep, "/"))[:-1], *_split_path(filename)[-1:]]
    # A component such as "[2024] scans" that equals a name in the path is taken literally.
    parts = [glob.escape(part) if part in names else part for part in _split_path(pattern)]
    path, full_pattern = PurePosixPath("/".join(names)), PurePosixPath("" if pattern.startswith("/") else "**", *parts)
    return path.full_match(full_pattern / "**") or (not pattern.endswith("/") and path.full_match(full_pattern))


def _split_path(path: str) -> list[str]:
    return [name for name in unicodedata.normalize("NFC", path).casefold().split("/") if name not in ("", ".")]
