"""Write one part of the index."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import tantivy

from schemas.codes import RunError
from schemas.search import Record, TextOrigin
from transforms.filesystems.files import publish_file, read_json, sync_directory
from transforms.search.index import layout
from transforms.search.index.layout import Collections, get_file_key, normalize_nfc
from transforms.search.passages import Passage
from transforms.search.text import languages
from transforms.search.text.boxes import Words
from transforms.search.text.breaks import find_breaks
from transforms.search.text.folding import fold_text
from transforms.store.search_files import remove_index_files

_HEAP_BYTES = 96 << 20
_BUFFER_BYTES = 1 << 20
# tantivy multiplies a score by log2(2 + weight). A bookmark is short, and would outrank the page that it names.
_WEIGHTS = {TextOrigin.PAGE: 2, TextOrigin.RECORD: 2, TextOrigin.PROPERTIES: 0, TextOrigin.EXTRAS: 0}


class PartWriter:
    def __init__(self, name: str, writer: tantivy.IndexWriter, entries: IO[bytes]) -> None:
        self._part_id, self._writer, self._entries = layout.get_numeric_id(name), writer, entries
        self._offset = 0
        self._record_locations: dict[str, tuple[int, int]] = {}
        self._last_doc_id, self._last_language = "", languages.DEFAULT_STEMMER

    def add_passage(self, passage: Passage, access: str) -> None:
        entry = tantivy.Document()
        for pair in find_breaks(passage.text, Words(passage.words).joins()):
            entry.add_text("breaks", " ".join(pair))
        self._add_entry(entry, passage, access)

    def add_properties(self, record: Record, text: str, variant: str) -> None:
        entry = tantivy.Document()
        entry.add_text("file", get_file_key(record.filename))
        passage = Passage(record.doc_id, TextOrigin.PROPERTIES, 0, 0, 0, normalize_nfc(text))
        self._add_entry(entry, passage, record.access, variant)

    def add_record(
        self, record: Record, access: str, text: str, shard: str, collections: Collections, variant: str = ""
    ) -> None:
        """`access` is the label of the record, which may be less restrictive than that of its file."""
        entry = tantivy.Document()
        if not record.item_id:
            entry.add_text("file", get_file_key(record.filename))
        entry.add_text("file_access", record.access)
        if record.year:
            entry.add_text("year", str(record.year))
        for author in record.authors:
            entry.add_text("author", author)
            entry.add_text("author_words", fold_text(normalize_nfc(author)))
        for name, label, keys in collections:
            entry.add_text("collection", label + layout.LABEL_SEPARATOR + name)
            for key in (name, *keys):
                entry.add_text("collection_key", label + layout.LABEL_SEPARATOR + get_file_key(key))
        start, payload = self._offset, json.dumps([record, access, shard, collections]).encode()
        passage = Passage(record.doc_id, TextOrigin.RECORD, 0, 0, 0, normalize_nfc(text), payload)
        self._add_entry(entry, passage, access, variant)
        self._record_locations[record.doc_id] = start, self._offset - start

    def _add_entry(self, entry: tantivy.Document, passage: Passage, access: str, variant: str = "") -> None:
        doc_id, origin, number, width, height, text, payload = passage
        default_language = self._last_language if self._last_doc_id == doc_id else languages.DEFAULT_STEMMER
        language, encoded = languages.select_stemmer(text, default_language), text.encode()
        self._last_doc_id, self._last_language = doc_id, language
        names = doc_id.encode(), layout.ORIGINS.index(origin), language.encode()
        record_location = self._record_locations.get(doc_id, (0, 0))
        header = layout.HEADER.pack(*names, number, width, height, len(encoded), *record_location)
        size = self._entries.write(header + encoded) + self._entries.write(payload)
        entry.add_text("text", fold_text(text))
        entry.add_text("doc_id", doc_id)
        entry.add_text("place", origin)
        entry.add_text("access", access)
        if variant:
            entry.add_text("variant", variant)
        entry.add_text("language", language)
        entry.add_integer("page", number)
        entry.add_integer("document", layout.get_numeric_id(doc_id))
        entry.add_integer("weight", _WEIGHTS[origin])
        entry.add_integer("part", self._part_id)
        entry.add_integer("offset", self._offset)
        entry.add_integer("size", size)
        self._writer.add_document(entry)
        self._offset += size


@contextmanager
def create_part(directory: Path, name: str) -> Iterator[PartWriter]:
    """Write the part `name`. It is complete once `<name>.json`, tantivy's `meta.json` for its segments, exists."""
    temporary_directory = directory / f"{name}.building"
    temporary_directory.mkdir()
    try:
        writer = tantivy.Index(layout.get_schema(), str(temporary_directory)).writer(_HEAP_BYTES, 1)
        try:
            with open(temporary_directory / "entries", "wb", _BUFFER_BYTES) as entries:
                yield PartWriter(name, writer, entries)
            writer.commit()
        finally:
            writer.wait_merging_threads()
        publish_file(temporary_directory / "entries", directory / f"{name}.entries")
        (temporary_directory / "part").write_text(json.dumps(_move_segments(temporary_directory, directory, name)))
        sync_directory(directory)
        publish_file(temporary_directory / "part", directory / f"{name}.json")
    except ValueError as error:  # tantivy raises ValueError for every failure, including a full disk.
        raise RunError(f"The search index in {directory} cannot be built: {error}") from error
    finally:
        remove_index_files(directory, [temporary_directory.name])


def _move_segments(temporary_directory: Path, directory: Path, name: str) -> Any:
    meta = read_json(temporary_directory / layout.META_FILE)
    for number, segment in enumerate(meta["segments"]):
        segment_id = uuid.UUID(f"{name}{number:04x}")
        for file in temporary_directory.glob(f"{uuid.UUID(segment['segment_id']).hex}.*"):
            file.replace(directory / f"{segment_id.hex}{file.suffix}")
        segment["segment_id"] = str(segment_id)
    return meta
