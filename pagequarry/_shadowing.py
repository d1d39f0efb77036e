"""Fail on import if another module has the name of one of this project's top-level packages."""

from importlib.util import find_spec
from pathlib import Path

for _name in ("schemas", "transforms"):
    _spec = find_spec(_name)
    if _spec and _spec.origin and Path(_spec.origin).resolve().parent != Path(__file__).resolve().parents[1] / _name:
        raise ImportError(
            f"{_spec.origin} shadows Pagequarry's package {_name!r}. Rename it, or move it into a package of your own.",
            name=_name,
            path=_spec.origin,
        )
