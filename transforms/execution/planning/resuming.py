"""Decide which staged results of interrupted runs are resumed, retained for a later run, or deleted."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from schemas.access import RESTRICTED_ACCESS
from schemas.addresses import is_bucket_path
from schemas.codes import Code
from schemas.job import Job
from schemas.records import PageRangeResult
from schemas.sources import Source
from transforms.execution.planning.document_trees import list_attached_sources
from transforms.sources.opening import read_fingerprint
from transforms.store import staging
from transforms.store.output import Output
from transforms.versioning import compute_version

_SITE_WIDE_EXPORTS = ("database", "aip")


def resume_staged_work(
    job: Job,
    sources: Mapping[str, Source],
    pending: Mapping[str, Source],
    finished_ids: Collection[str],
    needs_retry: Callable[[Source, Sequence[Code]], bool],
) -> list[PageRangeResult]:
    """Return the staged results for `pending`. Those of `finished_ids`, which are committed or removed, are deleted."""
    output = Output(job.output)
    task_results = staging.read_earlier_results(output, job.run_id)
    results = [result for task_result in task_results for result in task_result.results]
    attached: dict[str, Source] = {}
    resumed = []
    # Task results are sorted by key, so a document precedes its attachments.
    for result in results:
        source = pending.get(result.doc_id) or attached.get(result.doc_id)
        if source and result.version == compute_version(job, source) and not needs_retry(source, result.codes):
            resumed.append(result)
            attached |= {attachment.doc_id: attachment for attachment in list_attached_sources(source, result)}
    if staging.read_plan(output, job.run_id):  # Planning was repeated, and workers are writing to the stage.
        return resumed
    others = [result for result in results if result.doc_id not in pending and result.doc_id not in finished_ids]
    valid_ids = {result.doc_id for result in _find_valid_results(job, sources, others)}
    waiting = staging.select_document_trees(others, valid_ids)
    staging.mark_waiting(output, waiting)
    return staging.drop_earlier(output, job.run_id, task_results, {*resumed, *waiting}, resumed)


def _find_valid_results(
    job: Job, sources: Mapping[str, Source], results: Iterable[PageRangeResult]
) -> Iterator[PageRangeResult]:
    """Yield the first results of the unchanged input files whose access cannot have tightened."""
    unverified = []
    for result in (result for result in results if result.is_root):
        if (source := sources.get(result.doc_id)) and result.version == compute_version(job, source):
            yield result
        else:
            unverified.append(result)
    if not unverified:
        return
    bitstreams = [source.bitstream for source in sources.values() if source.bitstream]
    item_ids = {bitstream.item_id for bitstream in bitstreams} - {""}
    sites = {record.handle.partition("/")[0] for record in bitstreams if record.decided_by in _SITE_WIDE_EXPORTS}
    location_ids = {source.location_id for source in sources.values()}
    for result, staged in staging.read_sources(Output(job.output), unverified):
        bitstream = staged.bitstream
        if source := sources.get(result.doc_id):
            is_valid = compute_version(job, source) == compute_version(job, staged)  # Only the options differ.
        elif staged.location_id in location_ids or not _is_unchanged(staged):
            is_valid = False
        else:
            is_valid = bitstream is None or not (
                bitstream.item_id in item_ids
                or bitstream.handle.partition("/")[0] in sites
                or (bitstream.access in RESTRICTED_ACCESS and not job.include_closed)
                or "" < bitstream.public_until <= job.today.isoformat()
            )
        if is_valid:
            yield result


def _is_unchanged(source: Source) -> bool:
    """A bucket object is assumed unchanged, since this run may have no credentials for it."""
    try:
        return is_bucket_path(source.path) or read_fingerprint(source.path) == source.file_fingerprint
    except OSError:
        return False
