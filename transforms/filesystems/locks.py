"""Shared and exclusive file locks, which the kernel releases when their process exits.

The filelock package has no shared `flock`, and its SQLite locks would not exclude release 0.1.0.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

_MAX_TIMEOUT_SECONDS = 2_000_000  # SQLite's busy timeout is a 32-bit number of milliseconds.
_BEGIN_EXCLUSIVE = "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"


@contextmanager
def lock_file(path: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Raise BlockingIOError on contention unless `wait` is set. A `shared` lock needs no write permission."""
    with open(path, "rb" if shared and path.exists() else "ab+") as file:
        try:
            import fcntl
        except ImportError:
            pass
        else:
            posix: Any = fcntl  # mypy does not treat the import as a platform check.
            posix.flock(file, (posix.LOCK_SH if shared else posix.LOCK_EX) | (0 if wait else posix.LOCK_NB))
            yield
            return
    with _lock_with_sqlite(path, shared, wait):
        yield


@contextmanager
def _lock_with_sqlite(path: Path, shared: bool, wait: bool) -> Iterator[None]:
    """For systems without fcntl. A transaction on an empty database takes a shared or an exclusive lock."""
    import sqlite3

    timeout = _MAX_TIMEOUT_SECONDS if wait else 0
    with closing(sqlite3.connect(path, timeout=timeout, check_same_thread=False)) as database:
        try:
            database.executescript("BEGIN; SELECT * FROM sqlite_master" if shared else _BEGIN_EXCLUSIVE)
        except sqlite3.OperationalError as error:
            raise (BlockingIOError if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else OSError)(str(error)) from None
        yield


def is_locked(path: Path) -> bool:
    try:
        with lock_file(path, shared=True, wait=False):
            return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
