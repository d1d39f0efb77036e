"""Zip and tar files, read in place."""

import errno
import lzma
import shutil
import stat
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple, cast

from schemas.codes import Code, InputError
from schemas.disk_space import annotate_disk_full_error
from schemas.sources import Member
from transforms.sources.stream_cache import CachedStream

_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    ValueError,
)
_HEADER_ERRORS = (OverflowError, MemoryError, RecursionError, struct.error)
_UTF8_NAME_FLAG = 1 << 11
_ZIP_NAME_ENCODINGS = ["utf-8", "cp437"]  # macOS and Linux write UTF-8 without the flag. The format says cp437.
_TAR_TAIL_BYTES = 1 << 20
# Office files, e-books and Java archives are zip files, but each is a single document.
_PACKAGE_MARKERS = frozenset({"[Content_Types].xml", "mimetype", "META-INF/MANIFEST.MF"})


class ArchiveEntry(NamedTuple):
    """A file in an archive. `checksum` is empty where the format has none."""

    member: Member
    size: int
    checksum: str
    is_link: bool


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE_ERRORS, *_HEADER_ERRORS, OSError) as error:
        # An invalid offset gives EINVAL, and gzip and bzip2 set no errno. Other errors are system failures.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(Code.ARCHIVE_DAMAGED, f"The archive cannot be read ({error}).") from error


def _get_zip_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    # A name that differs from `orig_filename` came from the Unicode Path extra field.
    if not name.isascii() and not info.flag_bits & _UTF8_NAME_FLAG and name == info.orig_filename:
        from bs4.dammit import UnicodeDammit  # Slow to import, and few names need it.

        name = str(UnicodeDammit(name.encode("cp437"), _ZIP_NAME_ENCODINGS).unicode_markup)
    return name.replace("\\", "/")


class Archive:
    """Reads tar headers lazily, so that accessing the entries in order decompresses the file only once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._headers: dict[Member, zipfile.ZipInfo | tarfile.TarInfo] = {}
        self._name_counts: Counter[str] = Counter()
        file.seek(0)
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        file.seek(0)
        with _translate_errors():
            archive = zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file)  # noqa: SIM115
        self._archive = archive
        self._peeked: tuple[Member, bytes, IO[bytes]] | None = None
        self._resources = ExitStack()
        if isinstance(archive, tarfile.TarFile) and archive.fileobj is not file:
            stream = self._resources.enter_context(CachedStream(cast(IO[bytes], archive.fileobj)))
            archive.fileobj = cast(IO[bytes], stream)
        self._unread = (
            self._iter_zip_entries(archive) if isinstance(archive, zipfile.ZipFile) else self._iter_tar_entries(archive)
        )

    @property
    def is_package(self) -> bool:
        return isinstance(self._archive, zipfile.ZipFile) and not _PACKAGE_MARKERS.isdisjoint(self._archive.namelist())

    def iter_entries(self) -> Iterator[ArchiveEntry]:
        with _translate_errors():
            yield from self._unread

    def read_head(self, member: Member, size: int) -> bytes:
        """Return the first `size` bytes of `member`. It stays open, so that `extract_member` needs no backward seek."""
        with _translate_errors():
            content = self._open_member(member)
            self._peeked = member, content.read(size), content
        return self._peeked[1]

    def extract_member(self, member: Member) -> IO[bytes]:
        """Copy `member` to an anonymous temporary file, since parsers need random access."""
        peeked, self._peeked = self._peeked, None
        with _translate_errors(), ExitStack() as on_failure:
            head, content = peeked[1:] if peeked and peeked[0] == member else (b"", self._open_member(member))
            with content, annotate_disk_full_error():
                copy = on_failure.enter_context(tempfile.TemporaryFile())
                copy.write(head)
                shutil.copyfileobj(content, copy, 1 << 20)
                copy.seek(0)
            on_failure.pop_all()
        return copy

    def close(self) -> None:
        self._resources.close()

    def _open_member(self, member: Member) -> IO[bytes]:
        while member not in self._headers:
            if next(self._unread, None) is None:
                raise InputError(Code.CHANGED, "The archive no longer contains this file.")
        info = self._headers[member]
        if isinstance(info, zipfile.ZipInfo):
            assert isinstance(self._archive, zipfile.ZipFile)
            if info.flag_bits & 1:
                raise InputError(Code.ARCHIVE_DAMAGED, "This entry of the zip file is locked with a password.")
            return self._archive.open(info)
        assert isinstance(self._archive, tarfile.TarFile)
        content = self._archive.extractfile(info)
        assert content is not None
        return content

    def _register_member(self, name: str, info: zipfile.ZipInfo | tarfile.TarInfo) -> Member:
        name = name.removeprefix("./")
        member = Member(name, self._name_counts[name])
        self._name_counts[name] += 1
        self._headers[member] = info
        return member

    def _iter_zip_entries(self, archive: zipfile.ZipFile) -> Iterator[ArchiveEntry]:
        for info in archive.infolist():
            name = _get_zip_name(info)
            if not name.endswith("/"):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                yield ArchiveEntry(self._register_member(name, info), info.file_size, f"{info.CRC:08x}", is_link)

    def _iter_tar_entries(self, archive: tarfile.TarFile) -> Iterator[ArchiveEntry]:
        files: dict[str, tarfile.TarInfo] = {}
        for info in archive:
            # A hard link is a second name for an earlier entry.
            target = files.get(info.linkname) if info.islnk() else info
            if target is not None and target.isreg():
                files[info.name] = target
                yield ArchiveEntry(self._register_member(info.name, target), target.size, "", is_link=False)
            elif info.issym() or info.islnk():
                yield ArchiveEntry(self._register_member(info.name, info), 0, "", is_link=True)
        # tarfile treats a truncated or corrupt header as the end. In an intact archive only zeros follow.
        # Reading them also verifies the checksum of a compressed archive.
        assert archive.fileobj is not None
        is_truncated = archive.fileobj.tell() - archive.offset < tarfile.BLOCKSIZE
        if is_truncated or archive.fileobj.read(_TAR_TAIL_BYTES).strip(b"\0"):
            raise tarfile.ReadError("it is truncated or corrupt, so later files are missing")
