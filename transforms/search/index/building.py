"""Update the index: delete the parts of shards that no longer exist, and build the missing parts."""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from transforms.filesystems.files import list_names, publish_file, read_json
from transforms.filesystems.locks import lock_file
from transforms.search.index import layout, records
from transforms.search.index.layout import Part
from transforms.search.index.snapshot import CorruptIndexError
from transforms.search.index.writing import create_part
from transforms.search.passages import read_extras_passages, read_page_passages
from transforms.store.access import open_snapshot
from transforms.store.journal import ConcurrentCommitError
from transforms.store.output import Output
from transforms.store.parquet import create_table_reader
from transforms.store.policy import Policy
from transforms.store.search_files import CATALOG, get_index_directory, make_index_directory, remove_index_files
from transforms.workers.pool import count_usable_cores

_MAX_THREADS = 4  # Each thread allocates a writer heap, and they contend for the GIL.
_PARTS_PER_BATCH = 16  # Between batches, a waiting ingest can commit.


def update_index(output: Output, directory: Path, on_progress: Callable[[int, int], None], rebuild: bool) -> None:
    """Update the index in `directory`. `on_progress` receives the counts of complete parts and of all parts."""
    shared_directory, thread_count = get_index_directory(output), min(count_usable_cores(), _MAX_THREADS)
    if directory == shared_directory:
        directory = make_index_directory(output)
    with lock_file(directory / layout.BUILD_LOCK), ThreadPoolExecutor(thread_count) as threads:
        if rebuild:
            with contextlib.suppress(ConcurrentCommitError), open_snapshot(output.root):
                remove_index_files(directory, set(list_names(directory)) - {layout.BUILD_LOCK})
        while True:
            with contextlib.suppress(ConcurrentCommitError), open_snapshot(output.root):
                policy, listing = Policy.read(output), layout.list_input_files(output)
                if listing[-1] != (repr(policy),):  # A run changed the options between the two reads.
                    continue
                parts = layout.plan_parts(listing)
                if directory != shared_directory and not rebuild:
                    _link_parts(shared_directory, directory)
                missing = _remove_stale_files(directory, parts)
                if not missing:
                    _write_meta(directory, parts)
                    return
                on_progress(len(parts) - len(missing), len(parts))
                build_part = functools.partial(_build_part, output, directory, policy)
                list(threads.map(build_part, missing[:_PARTS_PER_BATCH]))


def _link_parts(shared_directory: Path, directory: Path) -> None:
    """Link the complete, readable parts that `directory` lacks. Unlike a copy, a link retains no deleted text."""
    remove_index_files(directory, [name for name in list_names(directory) if not (directory / name).exists()])
    names = list_names(shared_directory) if os.access(shared_directory, os.R_OK) else []
    present = {name[: layout.PART_DIGITS] for name in list_names(directory)}
    for part_name, group in itertools.groupby(sorted(names), lambda name: name[: layout.PART_DIGITS]):
        paths = [(shared_directory / name).absolute() for name in group]
        is_complete = any(path.name == f"{part_name}.json" for path in paths)
        if is_complete and part_name not in present and all(os.access(path, os.R_OK) for path in paths):
            for path in paths:
                (directory / path.name).symlink_to(path)


def _remove_stale_files(directory: Path, parts: list[Part]) -> list[Part]:
    """Delete the files that belong to no complete part in `parts`, and return the missing parts."""
    names = set(list_names(directory))
    complete_names = {part.name for part in parts if f"{part.name}.json" in names}
    stale = (name for name in names if name[: layout.PART_DIGITS] not in complete_names or name.endswith(".building"))
    remove_index_files(directory, [name for name in stale if name != layout.BUILD_LOCK and not name.startswith(".")])
    return [part for part in parts if part.name not in complete_names]


def _write_meta(directory: Path, parts: list[Part]) -> None:
    try:
        metas = [read_json(directory / f"{part.name}.json") for part in parts]
    except ValueError as error:
        raise CorruptIndexError(str(error)) from error
    segments = [segment for meta in metas for segment in meta["segments"]]
    meta = metas[0] | {"segments": segments, "payload": layout.compute_fingerprint(parts)}
    (directory / "next").write_text(json.dumps(meta))
    publish_file(directory / "next", directory / layout.META_FILE)


def _build_part(output: Output, directory: Path, policy: Policy, part: Part) -> None:
    with create_part(directory, part.name) as writer:
        if part.shard == CATALOG:
            records.add_catalog(writer, output, policy)
            return
        access = records.add_documents(writer, output, part.shard, policy)
        read_table = create_table_reader(lambda table: output.get_shard_path(table, part.shard))
        for passage in itertools.chain(read_page_passages(read_table), read_extras_passages(read_table)):
            if passage.doc_id in access:
                writer.add_passage(passage, access[passage.doc_id])
