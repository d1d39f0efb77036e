"""Convert pages to Arrow batches, a column at a time, and a deferred page back again."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from schemas import tables
from schemas.codes import Code, OcrReason, PageStatus, Problem, Stage
from schemas.document import EncodedImage, NewImage, Page, PageImages, PageText
from schemas.extras import Extra
from schemas.geometry import Boxes
from transforms.store.denormalized_columns import DenormalizedColumns
from transforms.store.segments import Segment

_WORD_BYTES, _ROW_BYTES = 24, 200
_CACHED_LENGTHS = 16
_SUFFIXES = {"jpeg": "jpg", "jpeg2000": "jp2", "png": "png"}
_SIDES = ("x0", "top", "x1", "bottom")
# The columns of `pages` that are attributes of `Page` under the same name.
_PLAIN_COLUMNS = ("engine", "markdown", "ocr_confidence", "ocr_dpi", "ocr_rotation", "has_old_ocr")


def estimate_page_bytes(page: Page) -> int:
    size = _ROW_BYTES + len(page.text.text) + 2 * len(page.markdown or "") + _WORD_BYTES * len(page.text.starts)
    size += sum(len(new.image.data) for new in page.images.new) + 2 * _WORD_BYTES * len(page.images.image_ids)
    for row in itertools.chain.from_iterable(page.rows.values()):
        size += _ROW_BYTES + len(getattr(row, "text", None) or getattr(row, "image", [""])[0])
    return size


def build_batches(
    shared_columns: DenormalizedColumns, pages: Sequence[Page], extras: Sequence[Extra] = ()
) -> dict[str, pa.RecordBatch]:
    """Return a batch for each table that gets rows. `extras` are those of the whole document."""
    batches = {"pages": _build_pages(shared_columns, pages)} if pages else {}
    if any(page.images.new for page in pages):
        batches["images"] = _build_images(shared_columns, pages)
    numbered_rows: defaultdict[str, list[tuple[int | None, Any]]] = defaultdict(list)
    if extras:
        numbered_rows["extras"] += ((extra.page_number, extra) for extra in extras)
    for page in pages:
        for table, rows in page.rows.items():
            numbered_rows[table] += zip(itertools.repeat(page.number), rows)
    for table, pairs in numbered_rows.items():
        if pairs:
            page_numbers, rows = zip(*pairs, strict=True)
            columns = dict(zip(rows[0]._fields, map(list, zip(*rows, strict=True)), strict=True))
            columns["page_number"] = list(page_numbers)
            batches[table] = _build_batch(table, shared_columns, len(rows), columns)
    return batches


def _build_pages(shared_columns: DenormalizedColumns, pages: Sequence[Page]) -> pa.RecordBatch:
    texts, images = [page.text for page in pages], [page.images for page in pages]
    starts = np.concatenate([text.starts for text in texts], dtype=np.int32)
    ends = np.concatenate([text.ends for text in texts], dtype=np.int32)
    image_ids = pa.array([image_id for page_images in images for image_id in page_images.image_ids], pa.string())
    columns = {name: [getattr(page, name) for page in pages] for name in _PLAIN_COLUMNS} | {
        "page_number": [page.number for page in pages],
        "page_label": [page.label for page in pages],
        "width_pt": [page.size_pt and page.size_pt[0] for page in pages],
        "height_pt": [page.size_pt and page.size_pt[1] for page in pages],
        "status": [page.status.value for page in pages],
        "text": [text.text for text in texts],
        "text_source": [page.text_source or ("native" if page.text.text else "none") for page in pages],
        "unmapped_glyphs": [text.unmapped for text in texts],
        "ocr_reason": [page.ocr_reason and page.ocr_reason.value for page in pages],
        "words": _build_box_lists(tables.WORD, [starts, ends], [text.boxes for text in texts]),
        "images": _build_box_lists(tables.PLACEMENT, [image_ids], [page_images.boxes for page_images in images]),
    }
    return _build_batch("pages", shared_columns, len(pages), columns)


def _build_images(shared_columns: DenormalizedColumns, pages: Sequence[Page]) -> pa.RecordBatch:
    """`image_number` is assigned later, when the whole document is assembled."""
    images = [new for page in pages for new in page.images.new]
    columns = {
        "image_id": [new.image_id for new in images],
        "page_number": [page.number for page in pages for _ in page.images.new],
        "image": [(new.image.data, f"{new.image_id}.{_SUFFIXES[new.image.format]}") for new in images],
        "format": [new.image.format for new in images],
        "width_px": [new.image.width for new in images],
        "height_px": [new.image.height for new in images],
        "rotation": [new.rotation for new in images],
        "ocr_text": [new.ocr_text for new in images],
    }
    return _build_batch("images", shared_columns, len(images), columns)


def restore_page(segment: Segment) -> Page:
    """Return the one page of a deferred `segment`, without its `rows`."""
    batch, images = segment.batches["pages"], segment.batches.get("images")
    (row,), words, placements = batch.drop_columns("words").to_pylist(), batch["words"].values, batch["images"].values
    starts, ends = (words.field(name).to_numpy().astype(np.intp) for name in ("start", "end"))
    glyphs = None if segment.metadata["glyphs"] is None else np.array(segment.metadata["glyphs"], np.intp)
    new_images = [
        NewImage(
            image["image_id"],
            EncodedImage(image["image"]["bytes"], image["format"], image["width_px"], image["height_px"]),
            image["rotation"],
            image["ocr_text"],
        )
        for image in (images.to_pylist() if images else ())
    ]
    return Page(
        number=row["page_number"],
        status=PageStatus(row["status"]),
        problems=restore_problems(segment),
        label=row["page_label"],
        size_pt=(row["width_pt"], row["height_pt"]),
        text=PageText(row["text"], starts, ends, _restore_boxes(words), row["unmapped_glyphs"], glyphs=glyphs),
        images=PageImages(placements.field("image_id").to_pylist(), _restore_boxes(placements), new_images),
        ocr_reason=row["ocr_reason"] and OcrReason(row["ocr_reason"]),
        **{name: row[name] for name in _PLAIN_COLUMNS},
    )


def restore_problems(segment: Segment) -> list[Problem]:
    return [Problem(Stage(stage), Code(code), *rest) for stage, code, *rest in segment.metadata["problems"]]


def _restore_boxes(structs: pa.StructArray) -> Boxes:
    return np.array([structs.field(side).to_numpy() for side in _SIDES], np.float32)


def _build_box_lists(struct_type: pa.StructType, leading_fields: list[Any], boxes: list[Boxes]) -> pa.ListArray:
    """Return, for each page, a list of structs: the `leading_fields`, then the sides of a box."""
    offsets = [0, *itertools.accumulate(page_boxes.shape[1] for page_boxes in boxes)]
    if not offsets[-1]:
        return _build_empty_lists(struct_type is tables.WORD, len(boxes))
    structs = pa.StructArray.from_arrays([*leading_fields, *np.concatenate(boxes, axis=1)], type=struct_type)
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), structs)


# For a file of one page, creating arrays costs more than reading it, so constant arrays are cached.
@functools.lru_cache(_CACHED_LENGTHS)
def _build_empty_lists(of_words: bool, length: int) -> pa.ListArray:
    return pa.array([[]] * length, pa.list_(tables.WORD if of_words else tables.PLACEMENT))


@functools.lru_cache(_CACHED_LENGTHS)
def _build_null_columns(table: str, length: int) -> dict[str, pa.Array]:
    return {field.name: pa.nulls(length, field.type) for field in tables.TABLES[table].schema}


def _build_batch(table: str, shared: DenormalizedColumns, length: int, columns: dict[str, Any]) -> pa.RecordBatch:
    arrays = _build_null_columns(table, length).copy()
    repeated = {name: [value] * length for name, value in shared.items() if name in arrays}
    for name, values in (columns | repeated).items():
        if not isinstance(values, list):
            arrays[name] = values
        elif values.count(None) < length:
            arrays[name] = pa.array(values, arrays[name].type)
    return pa.RecordBatch.from_arrays(list(arrays.values()), schema=tables.TABLES[table].schema)
