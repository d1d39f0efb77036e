"""Web pages, as files or as records of a JSON Lines or Parquet file."""

import hashlib
import os
from collections.abc import Mapping
from datetime import datetime
from typing import IO

from schemas import limits
from schemas.codes import PageStatus, Stage
from schemas.document import create_text_page
from schemas.monitoring import Step
from schemas.protocols import Context
from transforms.formats.text import ParsedDocument, report_mojibake
from transforms.html.page import WebPage, read_page
from transforms.html.records import iter_metadata_fields, read_record
from transforms.sources.record_files import RecordReader
from transforms.sources.text_types import HTML, is_readable_text

_record_reader = RecordReader()


def open_web_page(file: IO[bytes], media_type: str, context: Context) -> ParsedDocument | None:
    if not is_readable_text(media_type, context.source):
        return None
    context.monitor.begin_step(Step.OPEN, size=context.source.size)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return _build_document(read_page(file.read(min(size, limits.HTML_BYTES) + 1), context.options))


def open_record(file: IO[bytes], media_type: str, context: Context) -> ParsedDocument:
    """`file` is the file of records that contains `context.source`."""
    context.monitor.begin_step(Step.OPEN, size=context.source.size)
    record = _record_reader.read_record(context.source, file)
    web_page, content, options = read_record(record, context.options)
    assert isinstance(record, Mapping)
    document = _build_document(web_page)
    document.columns["metadata"] += iter_metadata_fields(record, options)
    content_bytes = content if isinstance(content, bytes) else content.encode(errors="replace")
    document.columns.update(media_type=HTML, sha256=hashlib.sha256(content_bytes).hexdigest())
    return document


def _build_document(web_page: WebPage) -> ParsedDocument:
    page = create_text_page(1, web_page.text, web_page.engine)
    if web_page.truncation:
        page.status = PageStatus.TRUNCATED
        page.add_problem(Stage.TEXT, web_page.truncation)
    report_mojibake([page], web_page.encoding)
    columns = {
        name: int(value.timestamp() * 1000) if isinstance(value, datetime) else value
        for name, value in web_page.metadata._asdict().items()
    }
    metadata = [("text:encoding", web_page.encoding)] if web_page.encoding else []
    return ParsedDocument([page], columns | {"metadata": metadata})
