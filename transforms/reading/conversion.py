"""Convert the rows of the tables, which list their documents in the same order, to the objects of the reading API."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from schemas.codes import RunError
from schemas.tables import TABLES
from transforms.reading.model import Document, Page, Picture

type RowReader = Callable[[str, Sequence[str]], Iterator[dict[str, Any]]]  # By table name and columns.

_ARROW_COLUMNS = ("words", "images")


def convert_batch(batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
    """Word and image boxes stay in Arrow, under names with a leading underscore."""
    arrow_columns = {name: batch[name] for name in _ARROW_COLUMNS if name in batch.column_names}
    for index, row in enumerate(batch.drop_columns(list(arrow_columns)).to_pylist()):
        yield row | {f"_{name}": column[index].values for name, column in arrow_columns.items()}


def read_documents(read_rows: RowReader, renders: bool) -> Iterator[Document]:
    all_pages = read_pages(read_rows, renders)
    for row in read_rows("documents", [*_list_columns("documents", Document), "page_count"]):
        pages = list(islice(all_pages, page_count := row.pop("page_count")))
        if [page.doc_id for page in pages] != [row["doc_id"]] * page_count:
            raise RunError(f"Pages of {row['filename']} are missing from the output. Run ingest again.")
        row["metadata"] = [(entry["field"], entry["value"]) for entry in row["metadata"]]
        yield Document(**row, pages=pages)


def read_pages(read_rows: RowReader, renders: bool) -> Iterator[Page]:
    images = read_images(read_rows, "renders") if renders else iter(())
    next_render = next(images, None)
    for row in read_rows("pages", [*_list_columns("pages", Page), *_ARROW_COLUMNS]):
        render = None
        if next_render and (next_render.doc_id, next_render.page_number) == (row["doc_id"], row["page_number"]):
            render, next_render = next_render, next(images, None)
        yield Page(**row, render=render)


def read_images(read_rows: RowReader, table: str) -> Iterator[Picture]:
    for row in read_rows(table, [*_list_columns(table, Picture), "image"]):
        image = row.pop("image")
        yield Picture(**row, name=image["path"], data=image["bytes"])


def _list_columns(table: str, model: type) -> list[str]:
    return [field.name for field in dataclasses.fields(model) if field.name in TABLES[table].schema.names]
