"""Retain the committed rows of a document if this run extracted less of it."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from schemas.codes import TRANSIENT_CODES, Code, Problem, Stage
from schemas.job import Job
from schemas.records import CommittedSource, DocumentTree, PageRangeResult, PreviousResult
from schemas.sources import ProcessingMode, Source
from transforms.execution.planning.content_hashes import ContentHashes
from transforms.store import segments
from transforms.store.output import Output
from transforms.store.parquet import read_row_groups

_NO_LANGUAGE_DATA = "Tesseract's language data is missing"
_UNAVAILABLE = frozenset({Code.UNREADABLE, Code.CHANGED, Code.MISSING})
_ENVIRONMENTAL = TRANSIENT_CODES | {Code.ENCRYPTED}
# A page on which one of these columns is not null has committed rows from that stage.
_STAGE_COLUMNS = {
    Stage.TEXT: (("pages", "text_hash"), ("images", "image_id")),
    Stage.STRUCTURE: (("pages", "markdown"),),
    Stage.OCR: (("pages", "ocr_confidence"), ("images", "ocr_text")),
    Stage.IMAGE: (("images", "image_id"),),
    Stage.RENDER: (("renders", "ppi"),),
    Stage.EXTRAS: (("extras", "kind"),),
}

_Pages = defaultdict[str, set[int | None]]  # By `doc_id`.


class RetentionPolicy:
    def __init__(self, job: Job, hashes: ContentHashes) -> None:
        self._job, self._output, self._hashes = job, Output(job.output), hashes
        self._find_pages = functools.cache(self._read_extracted_pages)

    def find_reason(self, tree: DocumentTree, committed: CommittedSource) -> str | None:
        """Return why the committed rows are retained, or None. Rows of changed content are always replaced."""
        if committed.new_source.bitstream and committed.new_source.bitstream.mode != ProcessingMode.EXTRACT:
            return None
        documents = {document[0].doc_id: document for document in tree}
        for old in committed.document_tree:
            if not old.page_count or not (document := documents.get(old.new_doc_id)):
                continue
            codes = _UNAVAILABLE.intersection(code for result in document for code in result.codes)
            if codes and _get_md5(committed.new_source) == _get_md5(committed.old_source):
                return str(min(codes))
            reason = next(self._find_losses(document, old, committed), None)
            if reason and self._hashes.has_same_content(committed.new_source, committed.old_source, committed.shard):
                return reason
        return None

    def get_retained_source(self, committed: CommittedSource) -> Source | None:
        """Return the source for the retained rows if its location, access or metadata has changed."""
        new, old = committed.new_source, committed.old_source
        if (new.location_id, new.bitstream, new.metadata) == (old.location_id, old.bitstream, old.metadata):
            return None
        if self._hashes.has_same_content(new, old, committed.shard):
            return new
        return new._replace(
            size=old.size, fingerprint=old.fingerprint, file_fingerprint=old.file_fingerprint, problem=old.problem
        )

    def _find_losses(
        self, document: Sequence[PageRangeResult], old: PreviousResult, committed: CommittedSource
    ) -> Iterator[str]:
        # With unchanged options, a refusal means that the owner's password is no longer known.
        codes = _ENVIRONMENTAL | {Code.FORBIDDEN} if old.has_same_options else _ENVIRONMENTAL
        job = self._job.apply_overrides(committed.new_source)
        lacks_data = job.extraction.ocr != "never" and not job.language_data
        if lacks_data and self._find_pages(committed.shard, Stage.OCR)[old.doc_id]:
            yield _NO_LANGUAGE_DATA
        for problem in self._read_problems([result for result in document if not codes.isdisjoint(result.codes)]):
            if problem.code not in codes:
                continue
            if problem.stage not in _STAGE_COLUMNS:
                yield str(problem.code)
            elif pages := self._find_pages(committed.shard, problem.stage)[old.doc_id]:
                if problem.page_number is None:
                    yield str(problem.code)
                elif problem.page_number in pages:
                    yield f"{problem.code} on page {problem.page_number}"

    def _read_problems(self, results: Sequence[PageRangeResult]) -> Iterator[Problem]:
        for location in (location for result in results for location in result.segments):
            yield from map(Problem._make, segments.read_segment(self._output.stage, location).metadata["problems"])

    def _read_extracted_pages(self, shard: str, stage: Stage) -> _Pages:
        """Return the pages with committed rows from `stage`, except those with a transient error in that stage."""
        pages: _Pages = defaultdict(set)
        for table, column in _STAGE_COLUMNS[stage]:
            for doc_id, page_number, value in self._read_rows(table, shard, column):
                if value is not None:
                    pages[doc_id].add(page_number)
        for doc_id, page_number, error_stage, code in self._read_rows("errors", shard, "stage", "code"):
            if error_stage == stage and code in TRANSIENT_CODES:
                pages[doc_id].discard(page_number)
        return pages

    def _read_rows(self, table: str, shard: str, *columns: str) -> Iterator[tuple[Any, ...]]:
        file = self._output.get_shard_path(table, shard)
        for group in read_row_groups(file, ("doc_id", "page_number", *columns)) if file.exists() else ():
            yield from zip(*group.to_pydict().values(), strict=True)


def _get_md5(source: Source) -> str:
    return source.bitstream.md5 if source.bitstream else ""
