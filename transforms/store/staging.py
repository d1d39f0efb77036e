"""Extracted rows that are not yet committed. They are valid only after their task result is written."""

import contextlib
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from schemas.codes import Code
from schemas.extras import Attachment
from schemas.records import ExportSummary, PageRangeResult, Plan, SegmentLocation, TaskResult
from schemas.sources import Source, compute_attachment_id, compute_hash
from transforms.filesystems import files
from transforms.filesystems.files import list_names, read_json, remove_files, write_json
from transforms.store import segments
from transforms.store.manifest import deserialize_source
from transforms.store.output import Output

_RESULT_SUFFIX = ".receipt"
_WAITING_FILE = "waiting.json"


@dataclass
class WaitingWork:
    file_count: int
    page_count: int
    staged_bytes: int


@contextlib.contextmanager
def create_staged_file(output: Output, run_id: str, tolerated_error: type[Exception]) -> Iterator[Path]:
    """Yield a path for a worker process to write segments to. Publish it on exit, also after a `tolerated_error`."""
    file = output.filesystem.get_temporary_directory(output.stage) / f"{run_id}-{uuid.uuid4().hex}.rows"
    try:
        yield file
    except BaseException as error:
        if isinstance(error, tolerated_error) and file.exists():
            output.filesystem.publish_file(file, output.stage / file.name, cache=True)
        else:
            file.unlink(missing_ok=True)
        raise
    output.filesystem.publish_file(file, output.stage / file.name, cache=True)


def write_task_result(output: Output, task_result: TaskResult) -> None:
    write_json(output.stage / f"{task_result.key}{_RESULT_SUFFIX}", task_result.results)


def list_task_keys(output: Output) -> list[str]:
    return [name.removesuffix(_RESULT_SUFFIX) for name in list_names(output.stage) if name.endswith(_RESULT_SUFFIX)]


def read_task_result(output: Output, key: str) -> TaskResult | None:
    rows = read_json(output.stage / f"{key}{_RESULT_SUFFIX}")
    if rows is None:
        return None
    results = (
        result._replace(
            segments=tuple(map(SegmentLocation._make, result.segments)),
            codes=tuple(map(Code, result.codes)),
            deferred_pages=tuple((index, segment_index) for index, segment_index in result.deferred_pages),
            attachments=tuple(map(Attachment._make, result.attachments)),
        )
        for result in map(PageRangeResult._make, rows)
    )
    return TaskResult(key, tuple(results))


def read_earlier_results(
    output: Output, run_id: str | None = None, sizes: Mapping[str, int] | None = None
) -> list[TaskResult]:
    """Return the complete task results of runs other than `run_id`. `sizes` is a listing of the stage."""
    sizes = files.list_file_sizes(output.stage) if sizes is None else sizes

    def read_if_complete(key: str) -> TaskResult | None:
        with contextlib.suppress(ValueError, TypeError):  # Another release may have written it.
            task_result = read_task_result(output, key)
            if task_result and all(sizes.get(file, 0) >= end for file, end in _get_file_sizes(task_result).items()):
                return task_result
        return None

    keys = sorted(name.removesuffix(_RESULT_SUFFIX) for name in sizes if name.endswith(_RESULT_SUFFIX))
    keys = [key for key in keys if not (run_id and key.startswith(run_id))]
    return list(filter(None, files.map_io(output.stage, read_if_complete, keys)))


def measure_waiting_work(output: Output) -> WaitingWork:
    """Measure the work that interrupted or active runs have staged but not committed."""
    results = [result for task_result in read_earlier_results(output) for result in task_result.results]
    ranges = {(result.doc_id, result.start, result.stop) for result in results if not result.is_deferred}
    return WaitingWork(
        file_count=len({result.doc_id for result in results if not result.is_attachment}),
        page_count=sum(stop - start for _, start, stop in ranges),
        staged_bytes=sum(result.staged_bytes for result in results),
    )


def read_sources(output: Output, first_results: Iterable[PageRangeResult]) -> Iterator[tuple[PageRangeResult, Source]]:
    """Yield each of `first_results` with its staged source, skipping corrupt segments."""
    for result in first_results:
        with contextlib.suppress(ValueError, TypeError, KeyError):
            yield result, deserialize_source(segments.read_segment(output.stage, result.segments[0]).metadata["source"])


def select_document_trees(results: Iterable[PageRangeResult], doc_ids: Iterable[str]) -> list[PageRangeResult]:
    """Return the results of the input files `doc_ids` and their attachments. `results` must be in task key order."""
    selected, selected_ids = [], set(doc_ids)
    for result in results:
        if result.doc_id in selected_ids:
            selected.append(result)
            selected_ids.update(compute_attachment_id(result.doc_id, attachment) for attachment in result.attachments)
    return selected


def mark_waiting(output: Output, results: Iterable[PageRangeResult]) -> None:
    """Exempt the documents of `results` from the deletion of staged rows at the next commit."""
    if doc_ids := sorted({result.doc_id for result in results}):
        write_json(output.stage / _WAITING_FILE, doc_ids)
    elif (output.stage / _WAITING_FILE).exists():
        remove_files(output.stage, [_WAITING_FILE])


def drop_committed(output: Output, sizes: Mapping[str, int]) -> None:
    """Delete the staged files in the listing `sizes` after a commit, except those marked as waiting."""
    waiting_ids: set[str] = set()
    with contextlib.suppress(ValueError, TypeError):
        waiting_ids.update(read_json(output.stage / _WAITING_FILE) if _WAITING_FILE in sizes else ())
    task_results = read_earlier_results(output, sizes=sizes) if waiting_ids else []
    waiting = {result for task_result in task_results for result in task_result.results if result.doc_id in waiting_ids}
    remove_files(output.stage, sizes.keys() - _retain_results(output, task_results, waiting)[1])


def drop_earlier(
    output: Output,
    run_id: str,
    task_results: Sequence[TaskResult],
    retained: Set[PageRangeResult],
    resumed: Iterable[PageRangeResult],
) -> list[PageRangeResult]:
    """Delete what earlier runs staged, except the `retained` results. Return `resumed` with their new locations."""
    if not (names := {name for name in list_names(output.stage) if not name.startswith(run_id)}):
        return []
    output.journal.check_lock(run_id)  # Without the lock, the files may belong to a newer run.
    relocated, retained_names = _retain_results(output, task_results, retained)
    remove_files(output.stage, names - retained_names)
    return [relocated[result] for result in resumed if result in relocated]


def _retain_results(
    output: Output, task_results: Iterable[TaskResult], retained: Set[PageRangeResult]
) -> tuple[dict[PageRangeResult, PageRangeResult], set[str]]:
    """Return the stored form of each `retained` result, and the names of the files that are still needed."""
    relocated: dict[PageRangeResult, PageRangeResult] = {}
    names = set()
    for task_result in task_results:
        if results := tuple(result for result in task_result.results if result in retained):
            with contextlib.suppress(OSError):  # On a full disk the results are extracted again.
                is_complete = results == task_result.results
                stored = task_result if is_complete else _copy_results(output, task_result.key, results)
                relocated.update(zip(results, stored.results, strict=True))
                names |= {_WAITING_FILE, f"{task_result.key}{_RESULT_SUFFIX}", *_get_file_sizes(stored)}
    return relocated, names


def _copy_results(output: Output, key: str, results: Sequence[PageRangeResult]) -> TaskResult:
    """Copy `results` to a new file, since they share their staged files with results that are to be deleted."""
    name, temporary_file = f"retained-{compute_hash(results)}.rows", files.get_temporary_path(output.root)
    copies: dict[SegmentLocation, SegmentLocation] = {}
    locations = [location for result in results for location in result.segments]
    try:
        with segments.fetch_segments(output.stage, locations) as directory, open(temporary_file, "wb") as target:
            for location in locations:
                copies[location] = location._replace(file=name, offset=target.tell())
                with open(directory / location.file, "rb") as file:
                    file.seek(location.offset)
                    target.write(file.read(location.size))
        files.publish_file(temporary_file, output.stage / name)
    finally:
        temporary_file.unlink(missing_ok=True)
    copied = (result._replace(segments=tuple(copies[location] for location in result.segments)) for result in results)
    write_task_result(output, task_result := TaskResult(key, tuple(copied)))
    return task_result


def drop_all(output: Output, run_id: str) -> None:
    output.journal.check_lock(run_id)  # Without the lock, the files may belong to a newer run.
    remove_files(output.stage, list_names(output.stage))


def write_plan(output: Output, run_id: str, plan: Plan) -> None:
    """Store the plan for the progress display of the driver, which may be on another machine."""
    write_json(output.stage / f"{run_id}.plan", plan._replace(removed=(), source_updates=(), exports=ExportSummary()))


def read_plan(output: Output, run_id: str) -> Plan | None:
    fields = read_json(output.stage / f"{run_id}.plan")
    return None if fields is None else Plan._make(fields)


def _get_file_sizes(task_result: TaskResult) -> dict[str, int]:
    """Return the end offset of the last segment in each staged file."""
    locations = (location for result in task_result.results for location in result.segments)
    return {location.file: location.offset + location.size for location in locations}
