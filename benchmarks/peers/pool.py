"""Shared by the peers: a process pool that converts a directory to Parquet in small batches."""

import functools
import hashlib
import multiprocessing
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FILES_PER_TASK = 8
_MIN_TASK_COUNT = 16
WORD_COLUMNS = ("word", "x0", "top", "x1", "bottom")


@dataclass
class Rows:
    documents: list[dict[str, Any]] = field(default_factory=list)
    pages: list[dict[str, Any]] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)


_File = tuple[Path, str]  # A file, and the name of a member if it is a zip.
Reader = Callable[[str, bytes, Rows], None]

# Words are stored as parallel lists, which Arrow converts faster than a list of structs.
PAGES = pa.schema(
    [("source", pa.string()), ("page_number", pa.int32()), ("text", pa.string()), ("word", pa.list_(pa.string()))]
    + [(name, pa.list_(pa.float32())) for name in WORD_COLUMNS[1:]]
    + [("image_boxes", pa.list_(pa.list_(pa.float32())))]
)
IMAGES = pa.schema([("source", pa.string()), ("page_number", pa.int32()), ("image", pa.binary())])


_open_zip = functools.cache(zipfile.ZipFile)


def _run_task(task: tuple[Reader, list[_File], Path, int]) -> None:
    read_file, files, output, number = task
    rows = Rows()
    for file, member in files:
        content = _open_zip(file).read(member) if member else file.read_bytes()
        rows.documents.append({"source": f"{file}{member}", "sha256": hashlib.sha256(content).hexdigest()})
        read_file(f"{file}{member}", content, rows)
    name = f"{number}.parquet"
    pq.write_table(pa.Table.from_pylist(rows.documents), output / "documents" / name)
    pq.write_table(pa.Table.from_pylist(rows.pages, PAGES), output / "pages" / name, use_dictionary=False)
    pq.write_table(pa.Table.from_pylist(rows.images, IMAGES), output / "images" / name, compression="none")


def run_peer(read_file: Reader, pattern: str = "*.pdf") -> None:
    """Read the files that match `pattern`, and all zip members, from `sys.argv[1]` into `sys.argv[2]`."""
    source, output = Path(sys.argv[1]), Path(sys.argv[2])
    for table in ("documents", "pages", "images"):
        (output / table).mkdir(parents=True)
    files = [(file, "") for file in sorted(source.rglob(pattern), key=lambda file: -file.stat().st_size)]
    files += [(file, member) for file in source.rglob("*.zip") for member in zipfile.ZipFile(file).namelist()]
    step = min(max(len(files) // _MIN_TASK_COUNT, 1), FILES_PER_TASK)
    tasks = [(read_file, files[start : start + step], output, start) for start in range(0, len(files), step)]
    with multiprocessing.Pool() as pool:
        for _ in pool.imap_unordered(_run_task, tasks):
            pass
