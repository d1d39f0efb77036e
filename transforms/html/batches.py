"""Extraction of HTML records in worker processes, with the results returned instead of written to tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from schemas.codes import RunError, to_input_error
from schemas.html import HtmlOptions
from schemas.monitoring import Step
from transforms.workers.heartbeat import Heartbeat
from transforms.workers.pool import WorkerPool
from transforms.workers.supervisor import ResourceLimits, WorkerFailure

_TASK = "transforms.html.batches:read_records"


class RecordResult(NamedTuple):
    """`fields` are added to the record, and are None if it failed. `code` and `message` describe any error."""

    fields: dict[str, Any] | None
    code: str = ""
    message: str = ""


def read_in_worker(
    pool: WorkerPool, records: Sequence[Any], options: HtmlOptions, limits: ResourceLimits
) -> list[RecordResult]:
    """Return one result for each of `records`. A worker failure affects only the record that caused it."""
    results: list[RecordResult] = []
    while len(results) < len(records):
        try:
            with pool.acquire_worker() as worker:
                for result in worker.run_task(_TASK, (records[len(results) :], options), limits):
                    results.append(result)
        except WorkerFailure as failure:
            if failure.state.step == Step.UNMONITORED:
                raise RunError(f"Worker process failed to start: start-up {failure.cause}.") from failure
            results.append(RecordResult(None, failure.code.value, f"Reading the record {failure.cause}."))
    return results[: len(records)]


def read_records(
    heartbeat: Heartbeat, records: Sequence[Mapping[str, Any]], options: HtmlOptions
) -> Iterator[RecordResult]:
    from transforms.html.records import read_record  # Only the worker process imports the parser.

    for index, record in enumerate(records):
        heartbeat.write_state(index, Step.OPEN)
        try:
            page, _, record_options = read_record(record, options)
        except Exception as error:
            failure = to_input_error(error)
            yield RecordResult(None, failure.code.value, failure.detail)
            continue
        text = page.text.encode() if record_options.html_output_type == "attachment" else page.text
        truncation = page.truncation
        metadata = page.metadata._asdict() | {"engine": page.engine, "truncated": truncation is not None}
        fields = {record_options.html_output_field: text, "_html": metadata}
        yield RecordResult(fields, truncation.code.value, truncation.detail) if truncation else RecordResult(fields)
