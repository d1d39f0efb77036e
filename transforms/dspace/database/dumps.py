"""Read a repository from a dump in any of pg_dump's formats, compressed or not."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from schemas import limits
from schemas.addresses import is_bucket_path
from schemas.codes import Code, InputError
from schemas.sources import Source
from transforms.dspace.assetstore import Assetstores
from transforms.dspace.database.script import DumpParser
from transforms.dspace.database.site import read_site
from transforms.dspace.database.tables import is_dspace, select_schema
from transforms.dspace.model import Repository
from transforms.dspace.tree import Tree, get_directory

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_TABLE_OF_CONTENTS = "toc.dat"
_DUMP_PART = re.compile(r"(toc|\d+)\.dat(\.\w+)?|restore\.sql")


def read_dump(tree: Tree, source: Source, stores: Assetstores) -> Repository | None:
    """Return None if `source` is not a DSpace dump."""
    with _open_script(tree, source) as (file, input_size):
        parser = DumpParser(io.BufferedReader(_BoundedReader(file, input_size), 1 << 20))
        try:
            parser.read_tables()
        except InputError:
            if parser.is_pg_dump or any(is_dspace(tables.columns) for tables in parser.schemas.values()):
                raise
            return None
    schemas = {".".join(filter(None, name)): tables for name, tables in parser.schemas.items()}
    names = [name for name, tables in schemas.items() if is_dspace(tables.columns)]
    return read_site(schemas[select_schema(names)], source, stores) if names else None


@contextmanager
def _open_script(tree: Tree, source: Source) -> Iterator[tuple[IO[bytes], int]]:
    """Yield the dump as plain SQL, and the input size that its expansion limit is based on."""
    with ExitStack() as stack:
        if source.filename == _TABLE_OF_CONTENTS:
            directory = get_directory(source)
            parts = [file for name, file in tree.list_files(directory).items() if _DUMP_PART.fullmatch(name)]
            tree.mark_claimed(parts)
            if source.members or is_bucket_path(source.path):
                directory = _copy_parts(tree, parts, stack)
            script = stack.enter_context(_run_pg_restore(["--format=directory", directory]))
            yield script, sum(part.size for part in parts)
            return
        file = tree.open_file(source)
        decompressor = _DECOMPRESSORS.get(file.read(2))
        file.seek(0)
        plain: IO[bytes] = stack.enter_context(decompressor(file)) if decompressor else file
        is_archive = _BoundedReader(plain, source.size).read(5) == b"PGDMP"
        plain.seek(0)
        if is_archive:
            copy = stack.enter_context(tempfile.TemporaryFile()) if decompressor else file
            if decompressor:
                shutil.copyfileobj(_BoundedReader(plain, source.size), copy)
                copy.flush()
            os.lseek(copy.fileno(), 0, os.SEEK_SET)
            stack.callback(tree.close)  # pg_restore moves the file position, which invalidates the read buffer.
            plain = stack.enter_context(_run_pg_restore([], copy))
        yield plain, source.size


def _copy_parts(tree: Tree, parts: list[Source], stack: ExitStack) -> str:
    directory = stack.enter_context(tempfile.TemporaryDirectory())
    for part in sorted(parts, key=lambda part: part.position):
        with open(os.path.join(directory, part.filename), "wb") as copy:
            shutil.copyfileobj(tree.open_file(part), copy)
    return directory


@contextmanager
def _run_pg_restore(arguments: list[str], stdin: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    program = shutil.which("pg_restore")
    if program is None:
        raise InputError(Code.UNREADABLE, "This format of dump needs pg_restore, from PostgreSQL's client programs.")
    command = [program, "--file=-", *arguments]
    with (
        tempfile.TemporaryFile() as stderr,
        subprocess.Popen(command, stdin=stdin or subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr) as process,
    ):
        assert process.stdout is not None
        try:
            yield process.stdout
        finally:
            process.stdout.close()
            if process.wait() > 0:  # Its error message is more specific than that for the truncated script.
                stderr.seek(0)
                message = stderr.readline(300).decode(errors="replace").strip()
                raise InputError(Code.EXPORT_DAMAGED, f"{message} (pg_restore must be at least as new as the dump).")


class _BoundedReader(io.RawIOBase):
    """Enforces the expansion limit for an input of `size` bytes, and converts decompression errors to InputError."""

    def __init__(self, file: Any, size: int) -> None:
        self._file = file
        self._remaining_bytes = max(limits.ARCHIVE_FREE_BYTES, size * limits.ARCHIVE_EXPANSION)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read1(len(buffer))  # Unlike `read`, it returns the bytes that precede a corrupt block.
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(Code.EXPORT_DAMAGED, f"The dump cannot be read ({error}).") from error
        self._remaining_bytes -= len(data)
        if self._remaining_bytes < 0:
            raise InputError(Code.LIMIT, f"The dump expands to over {limits.ARCHIVE_EXPANSION} times its size.")
        buffer[: len(data)] = data
        return len(data)
