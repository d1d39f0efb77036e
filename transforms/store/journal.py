"""The run lock and the commit plan of an output. On a disk, these are file locks and `_commit.json`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from schemas.codes import RunError
from transforms.filesystems.files import read_json, sync_directory, write_json
from transforms.filesystems.local import TEMPORARY_PREFIX
from transforms.filesystems.locks import lock_file

RUN_LOCK, COMMIT_LOCK, LEASE = "_run.lock", "_commit.lock", "_lease.json"
_RUN_FILE_PREFIX = f"{TEMPORARY_PREFIX}run-"

CommitPlan = dict[str, Any]


class ConcurrentCommitError(RunError):
    """A commit changed an output in a bucket while it was being read."""


class Journal(Protocol):
    def lock_run(self, run_id: str, on_loss: Callable[[], None]) -> AbstractContextManager[None]:
        """Raise BlockingIOError if another run has the lock. `on_loss` is called on exit if the lock expired."""

    def check_lock(self, run_id: str, cached_only: bool = False) -> None:
        """Raise RunError if `run_id` has lost the lock. With `cached_only`, only a loss that is already known."""

    def read_snapshot_version(self) -> str | None:
        """Return None during a commit. Otherwise the value changes with the tables, or is empty on a disk."""

    def read_plan(self) -> CommitPlan | None: ...

    def begin_commit(self, run_id: str, plan: CommitPlan) -> None:
        """Store `plan` durably. This is the commit point."""

    def end_commit(self, plan: CommitPlan) -> None: ...

    def bump_snapshot_version(self) -> None:
        """Record a change to the tables outside a commit."""

    def lock_for_writing(self) -> AbstractContextManager[None]:
        """Exclude readers, if the file system has locks."""

    def lock_for_reading(self) -> AbstractContextManager[bool]:
        """Yield False if an interrupted commit must be finished first. Raises ConcurrentCommitError."""


class LocalJournal:
    """A file lock ends with the driver, but a cluster job may outlive it, so workers check for the run's file."""

    def __init__(self, root: Path) -> None:
        self._root, self._plan_path = root, root / "_commit.json"

    @contextmanager
    def lock_run(self, run_id: str, on_loss: Callable[[], None]) -> Iterator[None]:
        with lock_file(self._root / RUN_LOCK, wait=False):
            for stale_file in self._root.glob(f"{_RUN_FILE_PREFIX}*"):
                stale_file.unlink()
            (run_file := self._root / f"{_RUN_FILE_PREFIX}{run_id}").touch()
            try:
                yield
            finally:
                run_file.unlink(missing_ok=True)

    def check_lock(self, run_id: str, cached_only: bool = False) -> None:
        if not cached_only and not (self._root / f"{_RUN_FILE_PREFIX}{run_id}").exists():
            raise RunError(f"Run {run_id} no longer holds the lock on {self._root}.")

    def read_snapshot_version(self) -> str | None:
        return None if self._plan_path.exists() else ""

    def read_plan(self) -> CommitPlan | None:
        plan: CommitPlan | None = read_json(self._plan_path)
        return plan

    def begin_commit(self, run_id: str, plan: CommitPlan) -> None:
        self.check_lock(run_id)
        write_json(self._plan_path, plan)
        sync_directory(self._root)

    def end_commit(self, plan: CommitPlan) -> None:
        self._plan_path.unlink()
        sync_directory(self._root)

    def bump_snapshot_version(self) -> None:
        pass

    def lock_for_writing(self) -> AbstractContextManager[None]:
        return lock_file(self._root / COMMIT_LOCK)

    @contextmanager
    def lock_for_reading(self) -> Iterator[bool]:
        with lock_file(self._root / COMMIT_LOCK, shared=True):
            yield not self._plan_path.exists()
