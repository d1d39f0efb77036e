"""Open a PDF in both PDFium and pikepdf. If one cannot read the file, the other rewrites it."""

import contextlib
import ctypes
import functools
import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pikepdf
import pypdfium2.raw as pdfium
from pypdfium2.internal import get_bufwriter

from schemas import limits
from schemas.codes import Code, InputError
from transforms.pdf import font_defects, objects
from transforms.pdf.destinations import DestinationResolver
from transforms.sources import media

_OPEN_ERRORS = (*objects.DAMAGE_ERRORS, pikepdf.PasswordError, ValueError)
_MISSING_PAGE = re.compile(r"object (\d+ \d+)[^:\n]*: Pages tree includes non-dictionary")


class OpenPdf:
    """`handle` is PDFium's document. `objects` is pikepdf's, or None if pikepdf cannot read the file.

    `file` may be a repaired and decrypted copy of `original`. `password` is the one that opens `file`.
    """

    def __init__(self, file: IO[bytes], passwords: Sequence[str], repair_first: bool) -> None:
        with contextlib.ExitStack() as self._exit_stack:
            self.file = self.original = self._strip_prefix(file)
            self.encryption_revision = self.permission_bits = -1
            self.handle, self.password = (None, "") if repair_first else self._load_in_pdfium(self.file, passwords)
            self.needs_password = bool(self.password)
            parsed = self._read_objects(self.file) if self.handle else None
            if parsed is not None and objects.has_wrong_page_count(parsed):
                self.handle = parsed = None
            self.repaired = self.handle is None
            if self.handle is None:
                self.file = self._rewrite_with_pikepdf(passwords)
                self.handle, self.password = self._load_in_pdfium(self.file, ())
            if self.handle is None:
                raise InputError(Code.FILE_DAMAGED, "The file is cut short or damaged, and no page can be found in it.")
            self.page_count: int = pdfium.FPDF_GetPageCount(self.handle)
            if self.page_count > limits.PAGES:
                raise InputError(Code.LIMIT, f"The file has over {limits.PAGES:,} pages.")
            if (revision := pdfium.FPDF_GetSecurityHandlerRevision(self.handle)) != -1:
                self.encryption_revision = revision
                self.permission_bits = pdfium.FPDF_GetDocUserPermissions(self.handle)
            self.encrypted = self.encryption_revision != -1
            self.repaired |= not pdfium.FPDF_DocumentHasValidCrossReferenceTable(self.handle)
            parsed = self._read_objects(self.file) if parsed is None else parsed
            self.objects, self.objects_file = parsed, self.file
            if parsed is None:
                copy = self._rewrite_with_pdfium()
                self.objects = self._read_objects(copy)
                self.objects_file = self.file if self.objects is None else copy
            self._exit_stack = self._exit_stack.pop_all()

    def close(self) -> None:
        self._exit_stack.close()

    @functools.cached_property
    def destinations(self) -> DestinationResolver:
        """Shared by bookmarks and links, which usually have the same targets."""
        return DestinationResolver(pikepdf.Dictionary() if self.objects is None else self.objects.Root)

    @functools.cached_property
    def repaired_maps_handle(self) -> Any | None:
        """PDFium's handle to a copy with repaired ToUnicode maps, or None if no copy can be made."""
        copy = self._create_temporary_file()
        try:
            with _open_in_pikepdf(self.objects_file, self.password) as pdf:
                font_defects.repair_maps(pdf)
                objects.save_verbatim(pdf, copy)
        except objects.DAMAGE_ERRORS:
            return None
        copy.flush()
        handle, _ = self._load_in_pdfium(copy, ())
        return handle if handle and pdfium.FPDF_GetPageCount(handle) == self.page_count else None

    def has_owner_password(self, passwords: Sequence[str]) -> bool:
        """Return True if one of `passwords` is the owner password, which overrides the file's permissions."""
        for password in passwords:
            with contextlib.suppress(*_OPEN_ERRORS), _open_in_pikepdf(self.original, password) as pdf:
                if pdf.owner_password_matched:
                    return True
        return False

    def _create_temporary_file(self) -> IO[bytes]:
        return self._exit_stack.enter_context(tempfile.TemporaryFile())

    def _strip_prefix(self, file: IO[bytes]) -> IO[bytes]:
        file.seek(0)
        offset = media.find_pdf_offset(file.read(media.HEAD_BYTES))
        return self._copy_file(file, offset) if offset else file

    def _copy_file(self, file: IO[bytes], offset: int, suffix: bytes = b"") -> IO[bytes]:
        """Return a temporary file with the bytes of `file` from `offset` on, followed by `suffix`."""
        copy = self._create_temporary_file()
        file.seek(offset)
        shutil.copyfileobj(file, copy)
        copy.write(suffix)
        copy.flush()
        return copy

    def _load_in_pdfium(self, file: IO[bytes], passwords: Sequence[str]) -> tuple[Any | None, str]:
        """Return PDFium's handle, or None if it finds no pages, and the password that opened `file`."""
        mapped = self._exit_stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        address = ctypes.c_void_p(np.frombuffer(mapped, np.uint8).ctypes.data)
        for password in ("", *passwords):
            handle = pdfium.FPDF_LoadMemDocument64(address, len(mapped), password.encode())
            if handle:
                self._exit_stack.callback(pdfium.FPDF_CloseDocument, handle)
                return handle if pdfium.FPDF_GetPageCount(handle) > 0 else None, password
            if pdfium.FPDF_GetLastError() == pdfium.FPDF_ERR_SECURITY:
                raise InputError(Code.ENCRYPTED, "The file is locked by a certificate or a rights server.")
            if pdfium.FPDF_GetLastError() != pdfium.FPDF_ERR_PASSWORD:
                return None, ""
        raise _create_password_error(passwords)

    def _read_objects(self, file: IO[bytes]) -> pikepdf.Pdf | None:
        try:
            pdf = self._exit_stack.enter_context(_open_in_pikepdf(file, self.password))
            page_count = objects.get_dictionary(pdf.Root, "/Pages").get_int("/Count")
        except _OPEN_ERRORS:
            return None
        return pdf if page_count == pdfium.FPDF_GetPageCount(self.handle) or file is not self.file else None

    def _rewrite_with_pikepdf(self, passwords: Sequence[str]) -> IO[bytes]:
        terminated = self._copy_file(self.file, 0, b"\n%%EOF\n")  # qpdf drops an object that ends the file.
        for password in ("", *passwords):
            try:
                _append_placeholder_pages(terminated, password)
                with _open_in_pikepdf(terminated, password) as pdf:
                    if pdf.is_encrypted:
                        self.needs_password = bool(password)
                        self.encryption_revision, self.permission_bits = pdf.encryption.R, pdf.encryption.P
                    if page_count := len(pdf.pages):  # Traversing the page tree repairs it.
                        pdf.Root.Pages.Count = page_count
                    for page in pdf.pages:
                        if objects.has_missing_content(page.obj, was_repaired=True):
                            page.Contents = pikepdf.Array([None])  # Saving would drop the dangling reference.
                    copy = self._create_temporary_file()
                    objects.save_verbatim(pdf, copy)
            except pikepdf.PasswordError:
                continue
            except (*objects.DAMAGE_ERRORS, ValueError) as error:
                raise InputError(Code.FILE_DAMAGED, "The file is cut short or damaged beyond repair.") from error
            copy.flush()
            return copy
        raise _create_password_error(passwords)

    def _rewrite_with_pdfium(self) -> IO[bytes]:
        copy = self._create_temporary_file()
        pdfium.FPDF_SaveAsCopy(self.handle, get_bufwriter(copy), pdfium.FPDF_REMOVE_SECURITY)
        copy.flush()
        return copy


def _open_in_pikepdf(file: Any, password: str) -> pikepdf.Pdf:
    file.seek(0)
    return pikepdf.open(file, password=password, inherit_page_attributes=False, access_mode=pikepdf.AccessMode.mmap)


def _append_placeholder_pages(file: IO[bytes], password: str) -> None:
    """Append a page with missing content for each missing page object, which qpdf would drop with only a warning."""
    with _open_in_pikepdf(file, password) as pdf:
        missing = _MISSING_PAGE.findall("\n".join(pdf.get_warnings()))
    file.seek(0, os.SEEK_END)
    page = "<< /Type /Page /MediaBox [0 0 612 792] /Contents [null] >>"
    file.writelines(f"{object_id} obj {page} endobj\n%%EOF\n".encode() for object_id in missing)
    file.flush()


def _create_password_error(passwords: Sequence[str]) -> InputError:
    suffix = ", and none of those given opens it" if passwords else ""
    return InputError(Code.ENCRYPTED, f"The file needs a password{suffix}.")
