"""Assemble the rows of one document from its staged segments."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from schemas import tables
from schemas.codes import ADVICE, Code, DocumentStatus, Problem
from schemas.records import PageRangeResult
from schemas.sources import Source, escape_invalid_utf8
from transforms.execution.rows import restore_problems
from transforms.store import manifest, segments
from transforms.store.denormalized_columns import build_denormalized_columns

_IMAGE_NUMBER_INDEX = tables.IMAGES.get_field_index("image_number")


class AssembledDocument(NamedTuple):
    """`row` is that of `documents`."""

    source: Source
    row: dict[str, Any]
    problems: list[Problem]
    scopes: frozenset[str]


def assemble_document(
    stage: Path, results: Sequence[PageRangeResult], add_batch: Callable[[str, pa.RecordBatch], None]
) -> AssembledDocument:
    """Pass each staged batch to `add_batch` with its table name. `results` are in page order, deferred pages last."""
    # The pages of a file that changed during the run may come from two versions of it.
    has_changed = any(Code.CHANGED in result.codes for result in results if not result.is_deferred)
    headers, problems, image_numbers = [], [], dict[str, int]()
    for segment in _read_segments(stage, [result for result in results if not (has_changed and result.is_deferred)]):
        headers.append(segment.metadata)
        problems += restore_problems(segment)
        for table, batch in () if has_changed else segment.batches.items():
            add_batch(table, _number_images(batch, image_numbers) if table == "images" else batch)
    source = manifest.deserialize_source(headers[0]["source"])
    columns, page_count = ({}, 0) if has_changed else (headers[0]["columns"], results[0].page_count)
    if has_changed:
        problems = [next(problem for problem in problems if problem.code == Code.CHANGED)._replace(page_number=None)]
    status = _get_status(source, bool(problems), page_count - sum(header["failed_page_count"] for header in headers))
    row = build_document_row(source, columns | {"status": status, "page_count": page_count})
    row |= build_denormalized_columns(source, headers[0]["needs_password"])
    return AssembledDocument(source, row, problems, frozenset().union(*(header["scopes"] for header in headers)))


def _read_segments(stage: Path, results: Sequence[PageRangeResult]) -> Iterator[segments.Segment]:
    """A deferred page's final segment supersedes the metadata and the batches that it contains."""
    final_locations = {result.start: result.segments[0] for result in results if result.is_deferred}
    for result in (result for result in results if not result.is_deferred):
        deferred_indexes = {segment_index: page_index for page_index, segment_index in result.deferred_pages}
        for index, location in enumerate(result.segments):
            segment = segments.read_segment(stage, location)
            if final_location := final_locations.get(deferred_indexes.get(index, -1)):
                final = segments.read_segment(stage, final_location)
                final.metadata["scopes"] += segment.metadata["scopes"]
                segment = segments.Segment(final.metadata, segment.batches | final.batches)
            yield segment


def _number_images(images: pa.RecordBatch, numbers: dict[str, int]) -> pa.RecordBatch:
    """Drop the images that an earlier range has stored, and number the others consecutively."""
    image_ids = images["image_id"].to_pylist()
    if not numbers.keys().isdisjoint(image_ids):
        images = images.filter(pa.array([image_id not in numbers for image_id in image_ids]))
    new_numbers = [numbers.setdefault(image_id, len(numbers) + 1) for image_id in image_ids if image_id not in numbers]
    column = pa.array(new_numbers, pa.int32())
    return images.set_column(_IMAGE_NUMBER_INDEX, tables.IMAGES.field(_IMAGE_NUMBER_INDEX), column)


def _get_status(source: Source, has_problems: bool, extracted_page_count: int) -> DocumentStatus:
    if source.is_withheld:
        return DocumentStatus.WITHHELD
    if has_problems:
        return DocumentStatus.PARTIAL if extracted_page_count > 0 else DocumentStatus.FAILED
    return DocumentStatus.OK if extracted_page_count else DocumentStatus.SKIPPED


def build_document_row(source: Source, columns: dict[str, Any]) -> dict[str, Any]:
    """Combine the `columns` that were extracted with what is known of the `source`."""
    metadata = [{"field": field, "value": value} for field, value in (*source.metadata, *columns.get("metadata", ()))]
    size = source.size if source.fingerprint else None
    row = columns | build_denormalized_columns(source)
    row |= {"source": source.address, "size_bytes": size, "metadata": metadata}
    if bitstream := source.bitstream:
        row |= {name: getattr(bitstream, name) or None for name in ("item_id", "bundle", "format")}
        row["title"] = bitstream.title or columns.get("title")
        row["embargo_until"] = date.fromisoformat(bitstream.embargo_until) if bitstream.embargo_until else None
    if source.attachment_chain:  # DSpace's title and format describe the parent document.
        row |= {"parent_doc_id": source.parent_doc_id, "revision": source.attachment_chain[-1].revision or None}
        row |= {"title": columns.get("title"), "format": None}
    return row


def build_error_row(source: Source, problem: Problem) -> dict[str, Any]:
    columns = build_denormalized_columns(source)
    prefix = f"In {columns['handle']}: " if columns["handle"] else ""
    message = escape_invalid_utf8(f"{prefix}{problem.detail} {ADVICE[problem.code]}")
    return problem._asdict() | columns | {"source": source.address, "message": message}
