"""The Python API: `extract_document` for one file, and `read_documents` and its siblings for an output."""

import pagequarry._shadowing  # noqa: F401

# isort: split
from schemas.codes import ExtractionError, RunError, UsageError
from transforms.reading.model import Box, Document, ErrorRow, Page, Picture, Placement, Scale, Word
from transforms.reading.overlay import overlay
from transforms.reading.streams import filter_public, read_documents, read_images, read_pages
from transforms.single_document import extract_document

__all__ = [
    "Box",
    "Document",
    "ErrorRow",
    "ExtractionError",
    "Page",
    "Picture",
    "Placement",
    "RunError",
    "Scale",
    "UsageError",
    "Word",
    "extract_document",
    "filter_public",
    "overlay",
    "read_documents",
    "read_images",
    "read_pages",
]
