"""The commands. Each parses its arguments, calls the transforms and prints the result."""

import os
import signal
import sys

__version__ = "0.1.0"


def exit_on_sigterm() -> None:
    """Exit on SIGTERM until a command installs its handler, since PID 1 ignores a signal that has no handler."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


# `python -m pipelines.…` puts the working directory first in sys.path, where a user's `schemas` would shadow ours.
if sys.argv[:1] == ["-m"]:
    _module = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
    if _module.partition(".")[0] == __name__:
        exit_on_sigterm()
        if not sys.flags.safe_path and sys.path[0] != os.path.dirname(__path__[0]):
            del sys.path[0]
