"""The columns that every row of a document repeats, so that no join is needed."""

from schemas.access import Access
from schemas.sources import Source
from schemas.tables import UNMANAGED

DenormalizedColumns = dict[str, str | None]


def build_denormalized_columns(source: Source, needs_password: bool = False) -> DenormalizedColumns:
    """A file that `needs_password` was restricted by its author, so its access defaults to `unknown`."""
    bitstream = source.bitstream
    access = (bitstream.access or None) if bitstream else UNMANAGED
    return {
        "doc_id": source.doc_id,
        "filename": source.filename,
        "handle": (bitstream.handle or None) if bitstream else None,
        "access": Access.UNKNOWN.value if needs_password and access == UNMANAGED else access,
    }
