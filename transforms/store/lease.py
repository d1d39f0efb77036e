"""The journal of an output in a bucket, which has no file locks.

One object stores the lease owner and the commit plan, and changes only by conditional writes. The commit point and the
lease check are therefore atomic, and a run that has lost the lease cannot commit.
"""

import contextlib
import json
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from schemas.codes import RunError, UsageError, VersionMismatchError
from transforms.filesystems.buckets import scratch
from transforms.filesystems.buckets.paths import BucketPath
from transforms.store.journal import LEASE, CommitPlan, ConcurrentCommitError

RENEWAL_INTERVAL_SECONDS = 3.0
LEASE_SECONDS = 30.0
_POLL_INTERVAL_SECONDS = 0.25
_STORED_KEYS = ("run", "process", "beat", "edition", "plan")  # One for each field of `_LeaseState`.

_logger = logging.getLogger("pagequarry")
_expired_run_ids: set[str] = set()


class _LeaseState(NamedTuple):
    """`process` names the owner's scratch directory. `snapshot_version` changes whenever the tables may have."""

    run_id: str = ""
    process: str = ""
    renewal_count: int = 0
    snapshot_version: str = ""
    plan: CommitPlan | None = None


class Lease:
    def __init__(self, root: BucketPath) -> None:
        self._root, self._file = root, root / LEASE

    @contextlib.contextmanager
    def lock_run(self, run_id: str, on_loss: Callable[[], None]) -> Iterator[None]:
        self._acquire_lease(run_id)
        stop = threading.Event()
        renewer = threading.Thread(target=self._renew_lease, args=(run_id, stop), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            stop.set()
            scratch.remove_stale_directories()
            with contextlib.suppress(OSError, RunError):  # An unreleased lease expires.
                self._release_lease(run_id, on_loss)

    def check_lock(self, run_id: str, cached_only: bool = False) -> None:
        if run_id in _expired_run_ids or not cached_only:
            self._require_owner(run_id, self._read_state()[0])

    def read_snapshot_version(self) -> str | None:
        state = self._read_state()[0]
        return None if state.plan else state.snapshot_version

    def read_plan(self) -> CommitPlan | None:
        return self._read_state()[0].plan

    def begin_commit(self, run_id: str, plan: CommitPlan) -> None:
        changes: dict[str, Any] = {"plan": plan, "snapshot_version": uuid.uuid4().hex}
        self._update_state(lambda state: self._require_owner(run_id, state)._replace(**changes))

    def end_commit(self, plan: CommitPlan) -> None:
        self._update_state(lambda state: state._replace(plan=None) if state.plan == plan else state)

    def bump_snapshot_version(self) -> None:
        self._update_state(lambda state: state._replace(snapshot_version=uuid.uuid4().hex))

    def lock_for_writing(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def lock_for_reading(self) -> Iterator[bool]:
        """A reader may lack write permission, so it cannot block a commit, and detects one afterwards."""
        state = self._poll_state(lambda _, state: not state.plan)[0]
        if state.plan:
            yield False
            return
        conflict = ConcurrentCommitError(f"A run changed {self._root} while it was being read. Try again.")
        try:
            yield True
        except Exception:
            if self.read_snapshot_version() == state.snapshot_version:
                raise
            raise conflict from None
        if self.read_snapshot_version() != state.snapshot_version:
            raise conflict

    def _acquire_lease(self, run_id: str) -> None:
        state, version, is_free = self._poll_state(
            lambda initial, state: (state.run_id, state.renewal_count) != (initial.run_id, initial.renewal_count)
        )
        with contextlib.suppress(VersionMismatchError):
            if is_free:
                state = _LeaseState(run_id, scratch.get_process_directory().name, 0, uuid.uuid4().hex, state.plan)
                self._write_state(state, version)
                # The server must reject this write of a stale version, or two runs could commit.
                self._write_state(state._replace(run_id=""), version)
                raise UsageError(f"The server of {self._root} has no conditional writes, which an output needs.")
        if self._read_state()[0].run_id != run_id:
            raise BlockingIOError

    def _poll_state(self, should_stop: Callable[[_LeaseState, _LeaseState], bool]) -> tuple[_LeaseState, str, bool]:
        """Poll until `should_stop(initial_state, state)` or until the lease is free, using only the local clock.

        Returns the state, its object version, and whether the lease is free.
        """
        state, version = self._read_state()
        initial_state, renewal_time, has_warned = state, time.monotonic(), False
        while state.run_id and not should_stop(initial_state, state):
            idle_seconds = time.monotonic() - renewal_time
            if scratch.has_process_ended(state.process) or idle_seconds > LEASE_SECONDS:
                return state, version, True
            if not has_warned and (has_warned := idle_seconds > 2 * RENEWAL_INTERVAL_SECONDS):
                _logger.warning("The last run on %s has stopped renewing its lease. Waiting for expiry.", self._root)
            time.sleep(_POLL_INTERVAL_SECONDS)
            previous_state, (state, version) = state, self._read_state()
            if state.renewal_count != previous_state.renewal_count:
                renewal_time = time.monotonic()
        return state, version, not state.run_id

    def _renew_lease(self, run_id: str, stop: threading.Event) -> None:
        def count_renewal(state: _LeaseState) -> _LeaseState:
            return self._require_owner(run_id, state)._replace(renewal_count=state.renewal_count + 1)

        while not stop.wait(RENEWAL_INTERVAL_SECONDS) and run_id not in _expired_run_ids:
            with contextlib.suppress(OSError, RunError):  # If the lease expires as a result, the commit detects it.
                self._update_state(count_renewal)

    def _release_lease(self, run_id: str, on_loss: Callable[[], None]) -> None:
        previous = self._update_state(lambda state: state._replace(run_id="") if state.run_id == run_id else state)
        if not previous.run_id and not previous.plan:  # An active run may be using this run's staged files.
            on_loss()

    def _require_owner(self, run_id: str, state: _LeaseState) -> _LeaseState:
        if state.run_id != run_id:
            _expired_run_ids.add(run_id)
            raise RunError(f"Run {run_id} has lost its lease on {self._root}, so it cannot commit.")
        return state

    def _read_state(self) -> tuple[_LeaseState, str]:
        try:
            content, version = self._file.read_versioned()
            field_names = dict(zip(_STORED_KEYS, _LeaseState._fields, strict=True))
            return _LeaseState(**{field_names[key]: value for key, value in json.loads(content).items()}), version
        except FileNotFoundError:
            return _LeaseState(), ""
        except ValueError, KeyError, AttributeError:
            raise UsageError(f"{self._file} is damaged. Restore it, or write to a new prefix.") from None

    def _write_state(self, state: _LeaseState, if_version: str) -> None:
        self._file.write_bytes(json.dumps(dict(zip(_STORED_KEYS, state, strict=True))).encode(), if_version)

    def _update_state(self, change: Callable[[_LeaseState], _LeaseState]) -> _LeaseState:
        """Return the previous state. `change` may be applied twice, since a lost response looks like a conflict."""
        while True:
            state, version = self._read_state()
            with contextlib.suppress(VersionMismatchError):
                if (changed := change(state)) != state:
                    self._write_state(changed, version)
                return state
