"""Group task results into document trees, dropping the duplicates of repeated tasks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from schemas.codes import TRANSIENT_CODES, Code, RunError
from schemas.records import DocumentTree, PageRangeResult, TaskResult
from schemas.sources import compute_attachment_id

_Document = tuple[PageRangeResult, ...]


def group_results(task_results: Iterable[TaskResult]) -> dict[str, DocumentTree]:
    """Return the tree of each input file. A document has one result for each range, then for each deferred page."""
    ranges: defaultdict[str, dict[int, PageRangeResult]] = defaultdict(dict)
    deferred: defaultdict[str, dict[int, PageRangeResult]] = defaultdict(dict)
    for result in (result for task_result in task_results for result in task_result.results):
        by_start = (deferred if result.is_deferred else ranges)[result.doc_id]
        other = by_start.get(result.start)
        by_start[result.start] = min(result, other, key=_get_failure_sort_key) if other else result
    root_ids = [doc_id for doc_id, by_start in ranges.items() if not next(iter(by_start.values())).is_attachment]
    return {doc_id: tuple(_build_tree(doc_id, ranges, deferred)) for doc_id in root_ids}


def _build_tree(
    doc_id: str, ranges: dict[str, dict[int, PageRangeResult]], deferred: dict[str, dict[int, PageRangeResult]]
) -> Iterator[_Document]:
    try:
        document = _order_results(ranges.get(doc_id, {}), deferred.get(doc_id, {}))
    except KeyError as error:
        raise RunError(f"Commit aborted: no task result for doc_id={doc_id}, page_index={error}.") from None
    has_changed = any(Code.CHANGED in result.codes for result in document if not result.is_deferred)
    if not has_changed or document[0].is_attachment:
        for attachment in document[0].attachments:
            yield from _build_tree(compute_attachment_id(doc_id, attachment), ranges, deferred)
    yield document


def _get_failure_sort_key(result: PageRangeResult) -> tuple[int, str]:
    return len(TRANSIENT_CODES.intersection(result.codes)), result.segments[0].file


def _order_results(ranges: dict[int, PageRangeResult], deferred: dict[int, PageRangeResult]) -> _Document:
    results = [ranges[0]]
    while results[-1].stop < results[0].page_count:
        results.append(ranges[results[-1].stop])
    return *results, *(deferred[index] for result in results for index, _ in result.deferred_pages)
