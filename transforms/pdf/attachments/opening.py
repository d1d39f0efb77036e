"""Open an attachment as a seekable temporary file."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from schemas.codes import Code, InputError
from schemas.extras import Attachment
from schemas.sources import Source
from transforms.pdf.annotation_index import AnnotationIndex
from transforms.pdf.attachments import embedded_files
from transforms.pdf.opening import OpenPdf
from transforms.sources.opening import SourceOpener

_CHUNK_BYTES = 1 << 20


class _ParentPdf:
    """An open PDF, and a temporary copy of its most recently requested attachment."""

    def __init__(self, file: IO[bytes], passwords: Sequence[str], repair_first: bool) -> None:
        self.file = file
        self._pdf = OpenPdf(file, passwords, repair_first)
        self._copy: tuple[Attachment, IO[bytes]] | None = None
        self._embedded: dict[tuple[str, int, int], embedded_files.EmbeddedFile] = {}
        self._remaining = self._find_embedded_files()

    def _find_embedded_files(self) -> Iterator[embedded_files.EmbeddedFile]:
        if (parsed := self._pdf.objects) is not None:
            index = AnnotationIndex(parsed, self._pdf.page_count)
            yield from embedded_files.find_embedded_files(parsed.Root, index.attachment_owners)

    def extract_attachment(self, attachment: Attachment) -> IO[bytes]:
        if self._copy is None or self._copy[0] != attachment:
            self._close_copy()
            with contextlib.ExitStack() as exit_stack:
                copy = exit_stack.enter_context(tempfile.TemporaryFile())
                copy.writelines(self._read_chunks(attachment))
                copy.flush()
                self._copy = attachment, copy
                exit_stack.pop_all()
        return self._copy[1]

    def _read_chunks(self, attachment: Attachment) -> Iterator[bytes]:
        if attachment.revision:
            self._pdf.original.seek(0)
            for start in range(0, attachment.size, _CHUNK_BYTES):
                yield self._pdf.original.read(min(_CHUNK_BYTES, attachment.size - start))
            return
        while attachment.key not in self._embedded:
            if (embedded_file := next(self._remaining, None)) is None:
                raise InputError(Code.FILE_DAMAGED, "The attachment cannot be found again in its file.")
            self._embedded[embedded_file.attachment.key] = embedded_file
        yield from self._embedded[attachment.key].read_chunks()

    def _close_copy(self) -> None:
        if self._copy:
            self._copy[1].close()
        self._copy = None

    def close(self) -> None:
        self._close_copy()
        self._pdf.close()


class AttachmentOpener:
    """Opens any source. An attachment's parent PDFs stay open, since the next page range usually needs them too."""

    def __init__(self) -> None:
        self._opener = SourceOpener()
        self._parents: list[_ParentPdf] = []

    def open_source(self, source: Source, passwords: Sequence[str], repair_first: bool) -> IO[bytes]:
        """Return the file of `source`, which is valid until the next call."""
        file = self._opener.open_source(source)
        for depth, attachment in enumerate(source.attachment_chain):
            if depth >= len(self._parents) or self._parents[depth].file is not file:
                self._close_parents(depth)
                self._parents.append(_ParentPdf(file, passwords, repair_first))
            file = self._parents[depth].extract_attachment(attachment)
        self._close_parents(len(source.attachment_chain))
        file.seek(0)
        return file

    def _close_parents(self, depth: int) -> None:
        while len(self._parents) > depth:
            self._parents.pop().close()
