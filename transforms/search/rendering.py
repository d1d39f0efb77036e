"""Render page previews and highlighted PDFs from the source files, in supervised worker processes."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from schemas.codes import Code, InputError
from schemas.options import merge_overrides
from schemas.search import Box, Hit
from schemas.tables import MANIFEST_TABLE
from transforms.configuration.persisted_options import resolve_persisted_options
from transforms.search.library import Library
from transforms.store.access import read_persisted_options
from transforms.store.manifest import deserialize_source
from transforms.workers.pool import WorkerPool, count_usable_cores
from transforms.workers.supervisor import ResourceLimits, WorkerFailure

Marks = Mapping[int, Sequence[Sequence[Box]]]  # For each page number, the boxes of each match.
_RENDERABLE_TYPES = ("application/pdf", "image/")


class NotAvailableError(LookupError):
    """The PDF or page does not exist, or the audience may not see it."""


def marks_of(hits: Iterable[Hit]) -> dict[int, list[list[Box]]]:
    marks: defaultdict[int, list[list[Box]]] = defaultdict(list)
    for hit in hits:
        if hit.page_number:
            marks[hit.page_number] += [match.boxes for match in hit.matches if match.boxes]
    return dict(marks)


class Renderer:
    """Thread-safe. Close it to stop its worker processes.

    Raises NotAvailableError, or InputError if the source is changed, missing or unparsable. No message has a path.
    """

    def __init__(self, library: Library, workers: int | None = None) -> None:
        self._library, self._pool = library, WorkerPool(workers or count_usable_cores())

    def close(self) -> None:
        self._pool.close()

    def render_png(self, doc_id: str, page_number: int, ppi: float, boxes: Sequence[Box] = ()) -> bytes:
        """Render the page with `boxes` highlighted. `ppi` is reduced for a very large page."""
        return bytes(self._run_task("render_preview", doc_id, [page_number], page_number, ppi, boxes))

    def write_pdf(self, doc_id: str, target: Path, marks: Marks, pages: Sequence[int] | None = None) -> None:
        """Copy the PDF, or only its `pages`, to `target`, with a highlight annotation for each match in `marks`."""
        if pages is not None and not pages:
            raise NotAvailableError("The list of pages is empty.")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as directory:
            temporary_path = os.path.abspath(os.path.join(directory, "copy.pdf"))
            self._run_task("write_highlighted_pdf", doc_id, [*marks, *(pages or ())], temporary_path, marks, pages)
            os.replace(temporary_path, target)

    def _run_task(self, task: str, doc_id: str, page_numbers: Sequence[int], *arguments: object) -> Any:
        record, rows = self._library.record(doc_id), self._library.rows(MANIFEST_TABLE, doc_id, ["source"])
        if not record or not rows or not record.is_readable or not record.media_type.startswith(_RENDERABLE_TYPES):
            raise NotAvailableError("There is no such PDF.")
        if not all(0 < number <= record.page_count for number in page_numbers):
            raise NotAvailableError(f"The document has only pages 1 to {record.page_count}.")
        source, output = deserialize_source(json.loads(rows[0]["source"])), self._library.output
        options, overrides = resolve_persisted_options(read_persisted_options(output), output.root)
        options = merge_overrides(options, [overrides[number] for number in source.match_overrides(overrides)])
        original = source, record.sha256, options.password_file

        def run_in_worker() -> list[Any]:
            with self._pool.acquire_worker() as worker:
                limits = ResourceLimits(options.page_timeout, options.memory_limit)
                return list(worker.run_task(f"transforms.search.highlighting:{task}", (original, *arguments), limits))

        try:
            ((error_code, value),) = self._pool.submit(run_in_worker).result()
        except WorkerFailure as failure:
            raise InputError(failure.code, f"Rendering the document {failure.cause}.") from failure
        if error_code:
            raise InputError(Code(error_code), value)
        return value
