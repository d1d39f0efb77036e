"""`extract_document`: one file as a `Document`, without an output and without Beam."""

import dataclasses
import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from schemas.codes import Code, DocumentStatus, ExtractionError, UsageError
from schemas.extraction import ExtractionOptions
from schemas.job import Job
from schemas.sources import BitstreamRecord, Source, compute_hash
from schemas.tables import UNMANAGED
from transforms.configuration.layers import load_options
from transforms.execution.in_memory import DocumentTables, extract_tables
from transforms.job import create_temporary_job
from transforms.reading import conversion
from transforms.reading.model import Document, ErrorRow
from transforms.sources.walking import stat_file, to_absolute_path

type File = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

_OPTION_NAMES = {*ExtractionOptions.model_fields, "overrides", "config", "tika_config", "boilerpipe_config", "workers"}
_RUN_OPTION_MESSAGE = "The option {} applies to a whole run, and not to a single document. Use `ingest` for it."


def extract_document(file: File, *, name: str | None = None, **options: Any) -> Document:
    """Extract a path, bytes or a binary file in a supervised worker process, which the next call reuses.

    `name` is the file name of bytes or a binary file. `options` are the extraction options of `IngestOptions`.
    Raises ExtractionError if no page can be extracted, and UsageError for an invalid option.
    """
    with tempfile.TemporaryDirectory(prefix="pagequarry-") as directory:
        job = create_single_job(directory, options)
        if isinstance(file, str | os.PathLike):
            source = _describe_file(file)
            address = source.address
        else:
            file_name = getattr(file, "name", None)
            address = name or (file_name if isinstance(file_name, str) else "document")
            source = _copy_to_file(file, address, os.path.join(directory, "input"))
        attachments: dict[str | None, list[Document]] = {}
        for tables in extract_tables(job, source):
            document = _convert_tables(tables, address + tables.source.address.removeprefix(source.address))
            document.attachments.extend(attachments.pop(document.doc_id, ()))
            attachments.setdefault(document.parent_doc_id, []).append(document)
    if document.status == DocumentStatus.SKIPPED:
        detail = f"No format reads {document.media_type} with these options."
        raise ExtractionError(address, Code.UNSUPPORTED, detail)
    if document.status == DocumentStatus.FAILED:
        raise ExtractionError(address, Code(document.errors[0].code), document.errors[0].message)
    return document


def create_single_job(directory: str, options: dict[str, Any]) -> Job:
    """Validate `options`. The job stages its rows in `directory`."""
    validated = load_options(**{"output": directory} | options)
    if run_options := options.keys() - _OPTION_NAMES:
        raise UsageError(_RUN_OPTION_MESSAGE.format(min(run_options)))
    return create_temporary_job(validated)


def _describe_file(path: str | os.PathLike[str]) -> Source:
    """Follow a symlink to any target, as for a symlink that is named as an input."""
    address = to_absolute_path(path)
    return stat_file(address, within=Path(os.path.realpath(address)).anchor)


def _copy_to_file(file: bytes | bytearray | memoryview | BinaryIO, name: str, path: str) -> Source:
    """The `doc_id` derives from `name` and the content, since `path` differs on each call."""
    if isinstance(file, bytes | bytearray | memoryview):
        file = io.BytesIO(file)
    elif isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise TypeError(f"file must be a path, bytes or a binary file, not {type(file).__name__}.")
    with open(path, "x+b") as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        doc_id = compute_hash(name, hashlib.file_digest(copy, "sha256").hexdigest())
    return _describe_file(path)._replace(bitstream=BitstreamRecord(doc_id, os.path.basename(name), access=UNMANAGED))


def _convert_tables(tables: DocumentTables, address: str) -> Document:
    def read_rows(table: str, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
        for batch in tables.batches.get(table, ()):
            yield from conversion.convert_batch(batch.select(columns))

    (document,) = conversion.read_documents(read_rows, renders=True)
    errors = [ErrorRow(**row) for row in tables.read_rows("errors", ErrorRow._fields)]
    images = list(conversion.read_images(read_rows, "images"))
    return dataclasses.replace(document, source=address, errors=errors, images=images)
