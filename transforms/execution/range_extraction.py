"""Extract page ranges and deferred pages, and stage their rows. Runs in a worker process."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from schemas.codes import Code, InputError, PageStatus, Problem, Stage, to_input_error
from schemas.document import Document, Page, create_failed_page
from schemas.job import Job
from schemas.monitoring import Step
from schemas.protocols import Context, DocumentReader, PageGraphics
from schemas.records import Attempt, PageRange, SegmentLocation, StagedSegment
from transforms import extract
from transforms.execution import rows
from transforms.execution.planning.ranges import compute_range_length
from transforms.pdf.attachments.opening import AttachmentOpener
from transforms.sources.opening import check_unchanged
from transforms.sources.passwords import is_password_file, read_passwords
from transforms.sources.walking import get_fetch_size
from transforms.store import segments
from transforms.store.denormalized_columns import build_denormalized_columns
from transforms.store.manifest import serialize_source
from transforms.store.output import Output
from transforms.workers.heartbeat import Heartbeat

_SEGMENT_BYTES = 4 << 20


def extract_ranges(heartbeat: Heartbeat, job: Job, path: Path, attempts: Sequence[Attempt]) -> Iterator[StagedSegment]:
    passwords = read_passwords(job.extraction.password_file)
    with open(path, "xb") as file:
        for index, (page_range, failures) in enumerate(attempts):
            monitor = heartbeat.create_monitor(index, failures)
            context = Context(page_range.source, job.extraction, monitor, passwords, job.language_data)
            context.needs_password = any(attachment.needs_password for attachment in page_range.source.attachment_chain)
            extractor = _RangeExtractor(job, page_range, context, file)
            location = page_range.deferred_segment
            yield from extractor.finish_deferred_page(location) if location else extractor.run_range()
            heartbeat.reset_state()


def _fetch_file(opener: AttachmentOpener, context: Context) -> tuple[IO[bytes], str]:
    """Return the source's file and its media type."""
    failure_count = context.monitor.begin_step(Step.FETCH, size=get_fetch_size(context.source))
    file = opener.open_source(context.source.container, context.passwords, repair_first=failure_count > 0)
    return file, extract.detect_media_type(file, context)


class _ReaderCache:
    """Keeps the document of the last deferred page open, since the next one usually belongs to it too."""

    def __init__(self) -> None:
        self._opener = AttachmentOpener()
        self._entry: tuple[str, Context, DocumentReader] | None = None

    def get_page_graphics(self, run_id: str, context: Context, page: Page) -> PageGraphics | None:
        if self._entry and (self._entry[0], self._entry[1].source) != (run_id, context.source):
            (_, _, reader), self._entry = self._entry, None
            reader.close()
        if not self._entry:
            if (opened := extract.open_document(*_fetch_file(self._opener, context), context)) is None:
                raise InputError(Code.CHANGED, "The file changed during the run.")
            self._entry = run_id, context, opened
        self._entry[1].monitor = context.monitor
        return self._entry[2].get_page_graphics(page)


_opener, _reader_cache = AttachmentOpener(), _ReaderCache()


class _RangeExtractor:
    def __init__(self, job: Job, page_range: PageRange, context: Context, staged_file: IO[bytes]) -> None:
        self._job, self._context, self._staged_file = job, context, staged_file
        self._next_index, self._stop = page_range.start, page_range.stop or 0
        self._page_count = page_range.page_count or 0
        # Only a document's first range has it, and only until the first segment is staged.
        self._document = None if self._page_count else Document()
        self._start_time = time.monotonic()

    def run_range(self) -> Iterator[StagedSegment]:
        source = self._context.source
        if source.is_withheld or source.problem:  # A withheld file is never opened, so it need not be readable.
            is_error = source.problem and not (source.is_withheld and source.problem.code == Code.UNREADABLE)
            yield self._stage_pages([], [source.problem] if source.problem and is_error else [])
            return
        try:
            if (reader := self._open_document()) is None:
                yield self._stage_pages([])
            else:
                with contextlib.closing(reader):
                    yield from self._extract_pages(reader)
        except Exception as exception:
            if not 0 < self._stop == self._next_index:  # Otherwise only closing failed, and every page is staged.
                error = to_input_error(exception)
                pages = [create_failed_page(index, error) for index in range(self._next_index, self._stop)]
                yield self._stage_pages(pages, [] if pages else [error.to_problem(Stage.OPEN)])

    def finish_deferred_page(self, location: SegmentLocation) -> Iterator[StagedSegment]:
        """Stage the batches that the remaining processors change. They replace those at `location`."""
        context, deferred = self._context, segments.read_segment(Output(self._job.output).stage, location)
        context.needs_password, page = deferred.metadata["needs_password"], rows.restore_page(deferred)
        get_graphics = functools.partial(_reader_cache.get_page_graphics, self._job.run_id, context)
        extract.PagePipeline(context).resume_page(page, deferred.metadata["first_processor"], get_graphics)
        try:
            check_unchanged(context.source)
        except InputError as error:
            page = rows.restore_page(deferred)
            page.add_problem(Stage.OCR, error)
        context.monitor.begin_step(Step.UNMONITORED)
        batches = rows.build_batches(build_denormalized_columns(context.source, context.needs_password), [page])
        changed = {table: batch for table, batch in batches.items() if batch != deferred.batches.get(table)}
        yield self._append_segment([page], page.problems, {}, changed)

    def _open_document(self) -> DocumentReader | None:
        file, media_type = _fetch_file(_opener, self._context)
        if self._document:
            if not extract.identify_file(file, media_type, self._document, self._context):
                return None
            if self._job.password_files and is_password_file(self._context.source, self._job):
                self._document.columns.pop("sha256", None)  # A short password could be recovered from it.
                return None
        return extract.open_document(file, media_type, self._context)

    def _extract_pages(self, reader: DocumentReader) -> Iterator[StagedSegment]:
        context = self._context
        if self._document:
            reader.read_document(self._document)
            self._page_count = self._stop = reader.page_count
            if reader.is_seekable:
                self._stop = compute_range_length(context.source.size, self._page_count, context.options)
        if not self._stop:
            yield self._stage_pages([])
        pages: list[Page] = []
        byte_count, page_indexes = 0, range(self._next_index, self._stop)
        for page, first_processor in extract.PagePipeline(context).extract_pages(reader, page_indexes):
            if first_processor is None:
                pages.append(page)
                byte_count += rows.estimate_page_bytes(page)
            # After a worker failure each page is staged at once, so that the next failure repeats no other.
            is_due = byte_count >= _SEGMENT_BYTES or page.number == self._stop or context.monitor.has_failures
            if (pages or self._document) and (is_due or first_processor is not None):
                yield self._stage_pages(pages)
                pages, byte_count = [], 0
            if first_processor is not None:
                glyphs = None if page.text.glyphs is None else page.text.glyphs.tolist()
                state = {"first_processor": first_processor, "glyphs": glyphs}
                yield self._stage_pages([page], metadata=state)._replace(is_deferred=True)

    def _stage_pages(
        self, pages: Sequence[Page], problems: Sequence[Problem] = (), metadata: dict[str, Any] | None = None
    ) -> StagedSegment:
        context, document, metadata = self._context, self._document or Document(), metadata or {}
        problems = [*problems, *document.problems, *(problem for page in pages for problem in page.problems)]
        if document.columns or self._page_count:
            try:
                check_unchanged(context.source)
            except InputError as error:  # An open file remains readable after it has been unlinked.
                problems += [error.to_problem(Stage.OPEN)] if error.code == Code.CHANGED else []
        if self._document:
            metadata |= {"source": serialize_source(context.source), "columns": document.columns}
        shared_columns = build_denormalized_columns(context.source, context.needs_password)
        batches = rows.build_batches(shared_columns, pages, document.extras)
        self._document = None
        attachments = tuple(file._replace(needs_password=context.needs_password) for file in document.attachments)
        return self._append_segment(pages, problems, metadata, batches)._replace(attachments=attachments)

    def _append_segment(
        self, pages: Sequence[Page], problems: list[Problem], metadata: dict[str, Any], batches: dict[str, Any]
    ) -> StagedSegment:
        metadata |= {
            "problems": problems,
            "failed_page_count": sum(page.status == PageStatus.FAILED for page in pages),
            "scopes": list(self._context.scopes),
            "needs_password": self._context.needs_password,
        }
        location = segments.append_segment(self._staged_file, segments.Segment(metadata, batches))
        self._next_index += len(pages)
        start_time, self._start_time = self._start_time, time.monotonic()
        seconds = self._start_time - start_time
        return StagedSegment(location, self._next_index, self._stop, self._page_count, problems, seconds)
