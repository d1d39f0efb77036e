"""The Arrow schemas of the output."""

import json
from typing import NamedTuple

import pyarrow as pa

# Format 3 only adds optional state, so an output in format 2 is read as it is. Version 1 was never released.
FORMAT_VERSION, MIN_FORMAT_VERSION = 3, 2
UNMANAGED = "unmanaged"  # The `access` of a plain file.

_BOX = [(side, pa.float32()) for side in ("x0", "top", "x1", "bottom")]
WORD = pa.struct([("start", pa.int32()), ("end", pa.int32()), *_BOX])
PLACEMENT = pa.struct([("image_id", pa.string()), *_BOX])
IMAGE_FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_METADATA = pa.list_(pa.struct([("field", pa.string()), ("value", pa.string())]))
_TIMESTAMP = pa.timestamp("ms", tz="UTC")
_FORMAT = {"pagequarry.format": str(FORMAT_VERSION)}
_FORMAT_WITH_IMAGES = {**_FORMAT, "huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})}


def _build_schema(*fields: tuple[str, pa.DataType], metadata: dict[str, str] = _FORMAT) -> pa.Schema:
    return pa.schema(fields, metadata)


DOCUMENTS = _build_schema(
    ("doc_id", pa.string()),
    ("source", pa.string()),
    ("filename", pa.string()),
    ("sha256", pa.string()),
    ("size_bytes", pa.int64()),
    ("media_type", pa.string()),
    ("status", pa.string()),
    ("page_count", pa.int32()),
    ("title", pa.string()),
    ("author", pa.string()),
    ("created", _TIMESTAMP),
    ("modified", _TIMESTAMP),
    ("language", pa.string()),
    ("pdf_version", pa.string()),
    ("encrypted", pa.bool_()),
    ("permissions", pa.list_(pa.string())),
    ("repaired", pa.bool_()),
    ("metadata", _METADATA),
    ("xmp", _METADATA),
    ("parent_doc_id", pa.string()),
    ("revision", pa.int32()),
    ("item_id", pa.string()),
    ("handle", pa.string()),
    ("bundle", pa.string()),
    ("format", pa.string()),
    ("access", pa.string()),
    ("embargo_until", pa.date32()),
)

# Computed when a shard is written, once OCR is complete and adjacent pages are available.
PAGE_SIGNALS = [
    ("language", pa.string()),
    ("word_count", pa.int32()),
    ("garbled_share", pa.float32()),
    ("text_hash", pa.string()),
    ("body_start", pa.int32()),
    ("body_end", pa.int32()),
]

PAGES = _build_schema(
    ("doc_id", pa.string()),
    ("filename", pa.string()),
    ("page_number", pa.int32()),
    ("page_label", pa.string()),
    ("width_pt", pa.float32()),
    ("height_pt", pa.float32()),
    ("status", pa.string()),
    ("text", pa.string()),
    ("text_source", pa.string()),
    ("engine", pa.string()),
    ("unmapped_glyphs", pa.int32()),
    ("words", pa.list_(WORD)),
    ("images", pa.list_(PLACEMENT)),
    ("ocr_confidence", pa.float32()),
    ("ocr_reason", pa.string()),
    ("ocr_dpi", pa.int32()),
    ("ocr_rotation", pa.int32()),
    ("has_old_ocr", pa.bool_()),
    ("markdown", pa.string()),
    *PAGE_SIGNALS,
    ("handle", pa.string()),
    ("access", pa.string()),
)

IMAGES = _build_schema(
    ("doc_id", pa.string()),
    ("filename", pa.string()),
    ("image_id", pa.string()),
    ("page_number", pa.int32()),
    ("image_number", pa.int32()),
    ("image", IMAGE_FILE),
    ("format", pa.string()),
    ("width_px", pa.int32()),
    ("height_px", pa.int32()),
    ("rotation", pa.int32()),
    ("ocr_text", pa.string()),
    ("access", pa.string()),
    metadata=_FORMAT_WITH_IMAGES,
)

RENDERS = _build_schema(
    ("doc_id", pa.string()),
    ("filename", pa.string()),
    ("page_number", pa.int32()),
    ("image", IMAGE_FILE),
    ("width_px", pa.int32()),
    ("height_px", pa.int32()),
    ("ppi", pa.float32()),
    ("handle", pa.string()),
    ("access", pa.string()),
    metadata=_FORMAT_WITH_IMAGES,
)

EXTRAS = _build_schema(
    ("doc_id", pa.string()),
    ("filename", pa.string()),
    ("page_number", pa.int32()),
    *((name, pa.string()) for name in ("kind", "name", "text", "label", "author")),
    ("level", pa.int32()),
    ("target_page", pa.int32()),
    *_BOX,
    ("handle", pa.string()),
    ("access", pa.string()),
)

_CELL = pa.struct(
    [*((name, pa.int32()) for name in ("row", "column", "row_span", "column_span")), ("text", pa.string())]
)

PAGE_TABLES = _build_schema(
    ("doc_id", pa.string()),
    ("filename", pa.string()),
    *((name, pa.int32()) for name in ("page_number", "table_number", "row_count", "column_count")),
    ("cells", pa.list_(_CELL)),
    ("found_by", pa.string()),
    *_BOX,
    ("handle", pa.string()),
    ("access", pa.string()),
)

ALERTS = _build_schema(
    ("doc_id", pa.string()),
    ("filename", pa.string()),
    ("page_number", pa.int32()),
    *((name, pa.string()) for name in ("term", "text", "found_in")),
    ("start", pa.int32()),
    ("end", pa.int32()),
    ("boxes", pa.list_(pa.struct(_BOX))),
    ("handle", pa.string()),
    ("access", pa.string()),
)

ERRORS = _build_schema(
    ("doc_id", pa.string()),
    ("source", pa.string()),
    ("page_number", pa.int32()),
    ("stage", pa.string()),
    ("code", pa.string()),
    ("message", pa.string()),
    ("handle", pa.string()),
)

_TEXTS = pa.list_(pa.string())
_VALUES = pa.list_(pa.struct([(name, pa.string()) for name in ("field", "value", "language", "authority")]))
_RECORD = [
    ("access", pa.string()),
    ("embargo_until", pa.date32()),
    ("public_until", pa.date32()),
    ("dspace_id", pa.string()),
    ("export", pa.string()),
    ("source", pa.string()),
]
_CONTAINER = [
    *((name, pa.string()) for name in ("handle", "name", "short_description", "introductory_text")),
    ("community_ids", _TEXTS),
    *_RECORD,
]

ITEMS = _build_schema(
    ("item_id", pa.string()),
    ("handle", pa.string()),
    ("title", pa.string()),
    ("metadata", _VALUES),
    ("collection_ids", _TEXTS),
    ("state", pa.string()),
    *((name, pa.timestamp("us", "UTC")) for name in ("last_modified", "as_of", "exported_at")),
    *_RECORD,
)

COLLECTIONS = _build_schema(("collection_id", pa.string()), *_CONTAINER)
COMMUNITIES = _build_schema(("community_id", pa.string()), *_CONTAINER)

FORMATS = _build_schema(
    *((name, pa.string()) for name in ("name", "media_type", "description", "support_level")),
    ("is_internal", pa.bool_()),
    ("extensions", _TEXTS),
    ("file_count", pa.int64()),
    ("mismatch_count", pa.int64()),
)

# The internal record of each document. `source` is JSON, since a path need not be UTF-8.
MANIFEST = _build_schema(
    ("doc_id", pa.string()),
    ("source", pa.string()),
    ("version", pa.string()),
    ("reach", pa.string()),
    ("codes", pa.string()),
    ("outcome", pa.string()),
    ("page_count", pa.int32()),
    ("staged_bytes", pa.int64()),
    ("seconds", pa.float32()),
)

MANIFEST_TABLE = "_ledger"


class TableSpec(NamedTuple):
    """Staging, shards, the commit, revocation and the dataset card all iterate over these.

    The rows of a table that `has_content` are deleted when access is revoked. A table that is not `is_sharded`
    describes a DSpace site, and is one file. `row_description` is empty for a table that users do not read.
    """

    name: str
    schema: pa.Schema
    row_description: str
    has_content: bool = True
    is_sharded: bool = True


_SPECS = (
    TableSpec("communities", COMMUNITIES, "DSpace community", has_content=False, is_sharded=False),
    TableSpec("collections", COLLECTIONS, "DSpace collection", has_content=False, is_sharded=False),
    TableSpec("items", ITEMS, "DSpace item", has_content=False, is_sharded=False),
    TableSpec("formats", FORMATS, "DSpace file format", has_content=False, is_sharded=False),
    TableSpec("pages", PAGES, "page, with its text and word boxes"),
    TableSpec("images", IMAGES, "distinct image of a document"),
    TableSpec("renders", RENDERS, "rendered page"),
    TableSpec("tables", PAGE_TABLES, "table on a page"),
    TableSpec("extras", EXTRAS, "annotation, link, form field or bookmark"),
    TableSpec("alerts", ALERTS, "flagged term"),
    TableSpec("errors", ERRORS, "error", has_content=False),
    TableSpec(MANIFEST_TABLE, MANIFEST, "", has_content=False),
    TableSpec("documents", DOCUMENTS, "input file, whatever its status", has_content=False),
)
# In the order of a commit: a document appears only once its other rows are there.
TABLES = {spec.name: spec for spec in sorted(_SPECS, key=lambda spec: spec.name == "documents")}
SHARD_TABLES = {name: spec for name, spec in TABLES.items() if spec.is_sharded}
