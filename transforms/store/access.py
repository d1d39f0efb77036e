"""Locking an output: exclusively for a run, or between commits for a reader."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from schemas.addresses import MARKER, is_bucket_path
from schemas.codes import UsageError
from schemas.tables import FORMAT_VERSION, MANIFEST_TABLE, MIN_FORMAT_VERSION, TABLES
from transforms.filesystems import files
from transforms.filesystems.files import PathArgument
from transforms.filesystems.local import TEMPORARY_PREFIX
from transforms.store.commit import finish_commit, update_placeholder
from transforms.store.integrity import Fingerprints, list_fingerprints
from transforms.store.journal import COMMIT_LOCK, LEASE, RUN_LOCK, ConcurrentCommitError
from transforms.store.output import PLACEHOLDER, UNSHARDED_PREFIX, Output
from transforms.store.repair import repair_output
from transforms.store.search_files import remove_stale_indexes

_IGNORED_NAMES = ("lost+found", ".DS_Store", RUN_LOCK, COMMIT_LOCK, LEASE)


def read_persisted_options(output: Output) -> dict[str, Any]:
    """Raise UsageError if the marker file is damaged or its format version is unsupported."""
    with _translate_output_errors(output):
        try:
            marker = files.read_json(output.marker) or {"format": FORMAT_VERSION, "options": {}}
            version, options = int(marker["format"]), dict(marker.get("options", {}))
        except (ValueError, TypeError, KeyError) as error:
            raise UsageError(f"{output.marker} is damaged. Restore it, or write to a new directory.") from error
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{output.root} is in format {version}, which is newer than this release's {FORMAT_VERSION}. "
            "Upgrade Pagequarry."
        )
    if version < MIN_FORMAT_VERSION:
        raise UsageError(
            f"{output.root} is in format {version}, whose tables differ from this release's {FORMAT_VERSION}. "
            "Ingest into a new directory, and delete this one."
        )
    return options


@contextmanager
def _translate_output_errors(output: Output) -> Iterator[None]:
    with output.filesystem.apply_startup_timeout():
        try:
            yield
        except BlockingIOError:
            raise UsageError(f"Another run is writing to {output.root}. Wait for it to end.") from None
        except OSError as error:
            raise UsageError(f"{output.root} cannot be used as an output directory ({error.strerror}).") from error


@contextmanager
def lock_output(output: Output, run_id: str, options: dict[str, Any]) -> Iterator[list[str]]:
    """Lock `output` for the run `run_id`, persist `options`, and finish any interrupted commit.

    Yields the paths of the damaged files that were deleted or rebuilt.
    """
    _check_prefix_normalized(str(output.root))
    with ExitStack() as stack:
        with _translate_output_errors(output):
            output.root.mkdir(parents=True, exist_ok=True)
            names = files.list_names(output.root)
            _check_no_foreign_files(output, names)
            stack.enter_context(output.journal.lock_run(run_id, lambda: _remove_run_files(output, run_id)))
        stack.callback(remove_stale_indexes, output)
        _remove_stale_files(output, run_id, names)
        files.write_json(output.marker, {"format": FORMAT_VERSION, "options": options})
        files.sync_directory(output.root)
        for table in TABLES:
            (output.root / table).mkdir(exist_ok=True)
        finish_commit(output)
        fingerprints = list_fingerprints(output, TABLES)
        _check_shards_recorded(output, fingerprints)
        if damaged_paths := repair_output(output, fingerprints):
            fingerprints = list_fingerprints(output, TABLES)
        files.map_io(output.root, lambda table: update_placeholder(output, table, fingerprints[table]), TABLES)
        output.stage.mkdir(exist_ok=True)
        output.pending.mkdir(exist_ok=True)
        yield damaged_paths


@contextmanager
def standing_still(root: PathArgument) -> Iterator[Output]:
    """Lock the existing output at `root`, so that no other run can start."""
    output = Output.open_existing(root)
    read_persisted_options(output)
    with ExitStack() as stack:
        with _translate_output_errors(output):
            stack.enter_context(output.journal.lock_run(uuid.uuid4().hex, lambda: None))
        finish_commit(output)
        yield output


def _remove_stale_files(output: Output, run_id: str, names: list[str]) -> None:
    """Called before any write, since these files may have filled the disk."""
    with output.journal.lock_for_writing():
        files.remove_files(output.root, [name for name in names if name.startswith(TEMPORARY_PREFIX)])
        if (pending := files.list_names(output.pending)) and not output.journal.read_plan():
            output.journal.check_lock(run_id)
            files.remove_files(output.pending, pending)


def _remove_run_files(output: Output, run_id: str) -> None:
    """Delete what `run_id` wrote after its lease expired, since a later run may have restricted that text."""
    for directory in (output.stage, output.pending):
        files.remove_files(directory, [name for name in files.list_names(directory) if run_id in name])


def _check_prefix_normalized(root: str) -> None:
    """Some servers and most Parquet readers normalize keys, and would then not find the tables."""
    if is_bucket_path(root) and not {"", ".", ".."}.isdisjoint(root.split("/")[3:]):
        raise UsageError(f"The output {root} has a doubled slash, or a `.` or `..` segment.")


def _check_no_foreign_files(output: Output, names: list[str]) -> None:
    foreign = [name for name in names if name not in _IGNORED_NAMES and not name.startswith(TEMPORARY_PREFIX)]
    if foreign and MARKER not in names:
        raise UsageError(
            f"{output.root} contains files that Pagequarry did not write, such as {foreign[0]!r}. "
            "Name a new or empty directory."
        )


def _check_shards_recorded(output: Output, fingerprints: Fingerprints) -> None:
    """The rows of a shard that is not in the manifest are never replaced, so a run would duplicate them."""
    recorded = {*fingerprints[MANIFEST_TABLE], PLACEHOLDER}
    for table, names in fingerprints.items():
        if unrecorded := {name for name in names if not name.startswith(UNSHARDED_PREFIX)} - recorded:
            raise UsageError(
                f"Pagequarry has no record of writing {output.get_shard_path(table, min(unrecorded))}. "
                f"Move it away, restore {output.root / MANIFEST_TABLE}, or name a new directory."
            )


@contextmanager
def open_snapshot(root: PathArgument) -> Iterator[Output]:
    """Yield the output at `root` with no commit in progress. An interrupted commit is finished first.

    On a disk, commits wait for the block to end. In a bucket, a commit during the block raises ConcurrentCommitError.
    """
    output = Output.open_existing(root)
    read_persisted_options(output)
    while True:
        with output.journal.lock_for_reading() as is_consistent:
            if is_consistent:
                yield output
                return
        finish_commit(output)


def read_snapshot[Value](root: PathArgument, read: Callable[[Output], Value]) -> Value:
    """Return `read(output)`, retrying after each concurrent commit."""
    while True:
        with suppress(ConcurrentCommitError), open_snapshot(root) as output:
            return read(output)
