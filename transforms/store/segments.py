"""The format of staged files: each segment is its metadata as JSON, followed by one Arrow batch for each table."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from schemas.codes import RunError
from schemas.records import SegmentLocation
from schemas.tables import TABLES
from transforms.filesystems.files import StoragePath, get_filesystem


class Segment(NamedTuple):
    """The rows of some consecutive pages, by table name."""

    metadata: dict[str, Any]
    batches: dict[str, pa.RecordBatch]


def append_segment(file: IO[bytes], segment: Segment) -> SegmentLocation:
    buffers = {table: batch.serialize() for table, batch in segment.batches.items()}
    header = json.dumps([segment.metadata, {table: len(buffer) for table, buffer in buffers.items()}]).encode()
    offset = file.tell()
    try:
        file.writelines((header, *buffers.values()))
        file.flush()
    except OSError as error:
        raise RunError(f"{file.name} cannot be written ({error.strerror}).") from error
    return SegmentLocation(Path(file.name).name, offset, len(header), file.tell() - offset)


def fetch_segments(stage: StoragePath, locations: Iterable[SegmentLocation]) -> AbstractContextManager[Path]:
    """Provide a local directory from which the segments at `locations` can be read."""
    ranges = ((location.file, range(location.offset, location.offset + location.size)) for location in locations)
    return get_filesystem(stage).fetch_ranges(stage, ranges)


def read_segment(stage: StoragePath, location: SegmentLocation) -> Segment:
    with fetch_segments(stage, [location]) as directory, open(directory / location.file, "rb") as file:
        file.seek(location.offset)
        metadata, sizes = json.loads(file.read(location.header_bytes))
        # Each batch has its own buffer, so that a small one that waits for its row group does not retain a large one.
        buffers = {table: pa.py_buffer(file.read(size)) for table, size in sizes.items()}
    return Segment(metadata, {table: pa.ipc.read_record_batch(buffers[table], TABLES[table].schema) for table in sizes})
