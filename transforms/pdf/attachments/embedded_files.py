"""Find the files within a PDF: embedded files, which are decoded in chunks, and earlier revisions."""

import contextlib
import mmap
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import pikepdf
from pikepdf import Dictionary, Object, Stream

from schemas.codes import Code, InputError
from schemas.extras import Attachment
from transforms.pdf import objects, streams, values
from transforms.pdf.destinations import get_file_name

_CHUNK_BYTES = 1 << 20
_MAX_NAME_LENGTH = 255
_PLATFORMS = ("/UF", "/F", "/Unix", "/Mac", "/DOS")
_DIRECTORIES = re.compile(r"(?s)^.*[/\\]")
_END_MARKER = re.compile(rb"startxref\s{1,8}(\d{1,18})\s{1,8}%%EOF(?:\r\n|\r|\n)?")
_CROSS_REFERENCES = re.compile(rb"\s{0,8}(?:xref|\d{1,10}\s{1,8}\d{1,5}\s{1,8}obj(?s:.{0,1024}?)/XRef)")


class EmbeddedFile(NamedTuple):
    attachment: Attachment
    stream: Stream
    description: str | None
    page_number: int | None

    def read_chunks(self) -> Iterator[bytes]:
        filters = streams.list_filters(self.stream)
        try:
            if set(filters) <= set(streams.FLATE) and "/DecodeParms" not in self.stream:
                chunks: Iterable[bytes] = [self.stream.read_raw_bytes()]
                for _ in filters:
                    chunks = _inflate_chunks(chunks)
                yield from chunks
            else:
                yield self.stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)
        except (*objects.DAMAGE_ERRORS, zlib.error) as error:
            raise InputError(Code.FILE_DAMAGED, "The attachment's data is cut short or garbled.") from error

    def measure_size(self, max_size: int) -> int:
        """Return the decoded size, capped at `max_size`. The size that the file declares may be wrong."""
        size = 0
        with contextlib.suppress(InputError):  # Reported when the attachment itself is extracted.
            for chunk in self.read_chunks():
                if (size := size + len(chunk)) >= max_size:
                    return max_size
        return size


def _inflate_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    inflater, is_empty = zlib.decompressobj(), True
    for chunk in chunks:
        for start in range(0, len(chunk), _CHUNK_BYTES):
            pending, is_empty = chunk[start : start + _CHUNK_BYTES], False
            while not inflater.eof and (data := inflater.decompress(pending, _CHUNK_BYTES)):
                yield data
                pending = inflater.unconsumed_tail
            if inflater.eof:
                return
    if not is_empty:
        raise zlib.error


def find_catalog_specifications(root: Object) -> Iterator[Object]:
    """Yield the file specifications that belong to no page."""
    listed = (specification for _, specification in values.walk_name_tree(root, "/EmbeddedFiles"))
    yield from (specification for specification in listed if isinstance(specification, Dictionary))
    yield from objects.list_dictionaries(root.get("/AF"))


def _find_specifications(root: Object, owners: Iterable[tuple[int, Object]]) -> Iterator[tuple[int | None, Object]]:
    """Yield each file specification with its page number, or None for those of the catalog."""
    for page_number, owner in owners:
        for candidate in (owner.get("/FS"), *objects.list_items(owner.get("/AF"))):
            if isinstance(candidate, Dictionary):
                yield page_number, candidate
    yield from ((None, specification) for specification in find_catalog_specifications(root))


def find_embedded_files(root: Object, owners: Iterable[tuple[int, Object]]) -> Iterator[EmbeddedFile]:
    """Yield each embedded stream once. One specification may have a different stream for each platform."""
    visited = values.VisitedSet()
    name_counts: Counter[str] = Counter()
    for page_number, specification in _find_specifications(root, owners):
        files = objects.get_dictionary(specification, "/EF")
        for platform in _PLATFORMS:
            if isinstance(stream := files.get(platform), Stream) and visited.mark_visited(stream):
                platform_name = None if platform == "/F" else values.read_text(specification.get(platform))
                path = platform_name or get_file_name(specification) or ""
                name = _DIRECTORIES.sub("", path)[-_MAX_NAME_LENGTH:] or "attachment"
                description = values.read_text(specification.get("/Desc"))
                yield EmbeddedFile(Attachment(name, name_counts[name]), stream, description, page_number)
                name_counts[name] += 1


def find_revision_ends(file: IO[bytes]) -> list[int]:
    """Return the end offset of each earlier revision, oldest first. Updates are appended, so each is a prefix.

    A marker counts only if its startxref points back at a cross-reference section. This excludes the first-page marker
    of a linearized file, and the markers of embedded PDFs.
    """
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        markers = [(int(marker[1]), marker.start(), marker.end()) for marker in _END_MARKER.finditer(data)]
        return [
            end
            for offset, start, end in markers[:-1]
            if 0 < offset < start and offset != markers[-1][0] and _CROSS_REFERENCES.match(data, offset)
        ]
