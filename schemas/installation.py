"""Check that an optional dependency is installed before work starts."""

import importlib

from schemas.codes import UsageError


def require_extra(extra: str, module: str, needed_by: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError:
        raise UsageError(f'{needed_by} needs an extra: pip install ".[{extra}]"') from None
