"""The earlier targets of the symlinks among an output's inputs."""

import contextlib
import glob
import os
from collections.abc import Iterable

from schemas.addresses import parse_bucket_url
from transforms.filesystems.files import read_json, write_json
from transforms.store.output import Output

_MAX_TARGET_COUNT = 100


def record_link_targets(output: Output, inputs: Iterable[str | os.PathLike[str]]) -> tuple[tuple[str, str], ...]:
    """Returns pairs of an earlier and the current target, for each of `inputs` whose path leads through a symlink."""
    links = {}
    for path in (
        os.path.abspath(os.path.expanduser(argument)) for argument in inputs if not parse_bucket_url(argument)
    ):
        while glob.has_magic(path) and not os.path.lexists(path):
            path = os.path.dirname(path)
        if (target := os.path.realpath(path)) != path:
            links[path] = target
    if not links:
        return ()
    file, history = output.root / "_input_links.json", {}
    with contextlib.suppress(ValueError, TypeError):
        history = dict(read_json(file) or {})
    for path, target in links.items():
        history[path] = [*(old for old in history.get(path, ()) if old != target), target][-_MAX_TARGET_COUNT:]
    write_json(file, history)
    targets = set(links.values())
    return tuple((old, target) for path, target in links.items() for old in history[path] if old not in targets)
