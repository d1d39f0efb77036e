"""Serve PNGs and PDFs. They are produced in supervised worker processes, with a bounded number of pending requests."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from werkzeug.exceptions import ServiceUnavailable, UnprocessableEntity

from schemas.codes import Code, InputError
from transforms.search.copies import build_file_stem
from transforms.search.library import Library
from transforms.search.rendering import Renderer, marks_of
from transforms.web import limits
from transforms.web.request_parameters import RequestParameters
from transforms.web.views import build_not_found, find_page_hits, require_record, serialize_record
from transforms.workers.pool import WorkerPool, count_usable_cores
from transforms.workers.supervisor import ResourceLimits, WorkerFailure

_MAX_WORKERS = 4
_IMAGE_LIMITS = ResourceLimits(timeout_seconds=20, memory_bytes=2 << 30)
_POINTS_PER_INCH = 72


class FileService:
    """Downloads use a separate worker process, so that a slow one does not delay images."""

    def __init__(self, library: Library) -> None:
        workers = min(count_usable_cores(), _MAX_WORKERS)
        self._library = library
        self._page_renderer, self._pdf_renderer = Renderer(library, workers), Renderer(library, 1)
        self._image_pool = WorkerPool(workers)
        self._image_slots = threading.Semaphore(limits.MAX_CONCURRENT_IMAGES)
        self._download_slots = threading.Semaphore(limits.MAX_CONCURRENT_DOWNLOADS)

    def close(self) -> None:
        for resource in (self._page_renderer, self._pdf_renderer, self._image_pool):
            resource.close()

    def render_page(self, doc_id: str, number: int, pixels: int) -> bytes:
        page = self._library.page(doc_id, number)
        if page is None or not (side := max(page.width_pt, page.height_pt)):
            raise build_not_found()
        with _acquire_slot(self._image_slots):
            return self._page_renderer.render_png(doc_id, number, _POINTS_PER_INCH * pixels / side)

    def render_image(self, doc_id: str, number: int, pixels: int) -> bytes:
        def scale_in_worker() -> list[bytes]:
            # Read in the pool's thread, so that a queued request keeps no image in memory.
            rows = self._library.rows("images", doc_id, ["image", "rotation"], image_number=number)
            if not rows:
                raise build_not_found()
            if len(data := rows[0]["image"]["bytes"]) > limits.MAX_IMAGE_BYTES:
                raise UnprocessableEntity("The image is too large to be shown here.")
            with self._image_pool.acquire_worker() as worker:
                arguments = data, rows[0]["rotation"] or 0, pixels
                return list(worker.run_task("transforms.web.scaling:scale_image", arguments, _IMAGE_LIMITS))

        with _acquire_slot(self._image_slots), contextlib.suppress(WorkerFailure):
            for png in self._image_pool.submit(scale_in_worker).result():
                return png
        raise InputError(Code.IMAGE_DAMAGED, "The image cannot be decoded.")

    def open_pdf(self, doc_id: str, parameters: RequestParameters) -> tuple[BinaryIO, str]:
        """Return an open, already unlinked PDF with highlights, and its download name."""
        record = require_record(self._library, doc_id, readable=True)
        if not serialize_record(record)["is_pdf"]:
            raise build_not_found()
        pages = parameters.parse_page_selection(record.page_count)
        with _acquire_slot(self._download_slots), tempfile.TemporaryDirectory(prefix="pagequarry-") as directory:
            sizes = self._library.rows("documents", doc_id, ["size_bytes"])
            page_ratio = len(pages) / record.page_count if pages else 1
            if any((row["size_bytes"] or 0) * page_ratio > limits.MAX_DOWNLOAD_BYTES for row in sizes):
                raise UnprocessableEntity("The download exceeds the size limit. Choose fewer pages.")
            hits, _ = find_page_hits(self._library, doc_id, parameters.validate_query())
            self._pdf_renderer.write_pdf(doc_id, copy := Path(directory, "copy.pdf"), marks_of(hits), pages)
            return copy.open("rb"), f"{build_file_stem(record)}{'-pages' if pages else ''}.pdf"


@contextlib.contextmanager
def _acquire_slot(slots: threading.Semaphore) -> Iterator[None]:
    if not slots.acquire(blocking=False):
        raise ServiceUnavailable("The server is busy. Try again in a moment.", retry_after=2)
    try:
        yield
    finally:
        slots.release()
