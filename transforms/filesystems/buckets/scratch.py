"""Private temporary directories for work on buckets. Those of exited processes are removed."""

import atexit
import contextlib
import getpass
import os
import shutil
import stat
import tempfile
import threading
from pathlib import Path

from schemas.codes import RunError
from transforms.filesystems.locks import is_locked, lock_file

_PROCESS_PREFIX = "work-"
_LIVENESS_LOCK, _CLEANUP_LOCK = "alive.lock", "sweep.lock"

_process_directories: dict[Path, Path] = {}
_creation_lock = threading.Lock()
_exit_stack = contextlib.ExitStack()
atexit.register(_exit_stack.close)


def make_private_directory(directory: Path) -> Path:
    """Create `directory` if needed, and check its owner and mode, since another user may have created it."""
    directory.mkdir(0o700, parents=True, exist_ok=True)
    status = directory.lstat()
    is_shared = hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077)
    if is_shared or not stat.S_ISDIR(status.st_mode):
        raise RunError(f"{directory} is not a directory that only you may read. Remove it.")
    return directory


def get_user_directory() -> Path:
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    return make_private_directory(Path(tempfile.gettempdir(), f"pagequarry-user-{user}"))


def get_process_directory() -> Path:
    """Return a directory that exists until this process exits."""
    with _creation_lock:
        user_directory = get_user_directory()
        directory = _process_directories.get(user_directory)
        if directory is None or not directory.exists():
            with lock_file(user_directory / _CLEANUP_LOCK):
                directory = Path(tempfile.mkdtemp(prefix=_PROCESS_PREFIX, dir=user_directory))
                _exit_stack.enter_context(lock_file(directory / _LIVENESS_LOCK))
            _exit_stack.callback(shutil.rmtree, directory, ignore_errors=True)
            _process_directories[user_directory] = directory
        return directory


def has_process_ended(directory_name: str) -> bool:
    """Return True if the process that created `directory_name` ran on this machine and has exited."""
    directory = get_user_directory() / os.path.basename(directory_name)
    return (directory / _LIVENESS_LOCK).exists() and not is_locked(directory / _LIVENESS_LOCK)


def remove_stale_directories() -> None:
    with lock_file(get_user_directory() / _CLEANUP_LOCK):
        for directory in get_user_directory().glob(f"{_PROCESS_PREFIX}*"):
            if not is_locked(directory / _LIVENESS_LOCK):
                shutil.rmtree(directory, ignore_errors=True)
