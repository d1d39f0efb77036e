"""The index at one version of the tables. It is immutable, so it is thread-safe and its lookups are cached."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import tantivy
from tantivy import DocAddress, Query

from schemas.search import Record, TextOrigin
from transforms.filesystems.files import read_json
from transforms.search.index import layout
from transforms.search.index.layout import Collections
from transforms.search.text import languages
from transforms.store.output import Output
from transforms.store.policy import Policy


class CorruptIndexError(Exception):
    """A file of the index is missing or corrupt."""


class IndexEntry(NamedTuple):
    """`payload` is a page's packed words, or a record's JSON.

    `record_location` is (part id, offset, size). The size is 0 if the record is in another part.
    """

    doc_id: str
    origin: TextOrigin
    language: str
    page_number: int
    width: float
    height: float
    text: str
    payload: memoryview
    record_location: tuple[int, int, int]


class StoredRecord(NamedTuple):
    """An unredacted record, its access label, and the shard that contains the document's rows."""

    record: Record
    access: str
    shard: str
    collections: Collections


class Snapshot:
    def __init__(self, output: Output, directory: Path, listing: layout.Listing, parts: list[layout.Part]) -> None:
        self.listing, self.policy = listing, Policy.read(output)
        self._entry_files = {layout.get_numeric_id(part.name): f"{directory}/{part.name}.entries" for part in parts}
        self.searcher = tantivy.Index.open(str(directory)).searcher()
        self.languages, self.access_labels = self.list_values("language"), self.list_values("access")
        self.file_labels, self.variants = self.list_values("file_access"), self.list_values("variant")
        self.get_word_forms = functools.lru_cache(maxsize=4096)(self._find_word_forms)
        self.get_record = functools.lru_cache(maxsize=4096)(self._read_record)
        self.scope_cache: dict[object, Query | None] = {}

    @classmethod
    def open_if_current(cls, output: Output, directory: Path, listing: layout.Listing) -> Self | None:
        parts = layout.plan_parts(listing)
        try:
            meta = read_json(directory / layout.META_FILE)
            is_current = meta and meta.get("payload") == layout.compute_fingerprint(parts)
            return cls(output, directory, listing, parts) if is_current else None
        except ValueError as error:
            raise CorruptIndexError(str(error)) from error

    def list_values(self, field: str, query: Query | None = None) -> list[str]:
        return [value for value, _ in self.count_values(field, query)]

    def count_values(self, field: str, query: Query | None = None, limit: int | None = None) -> list[tuple[str, int]]:
        return [pair for pair in self.searcher.terms_with_prefix(field, "", query, limit) if pair[1]]

    def count_entries(self, query: Query) -> int:
        return int(self.searcher.search(query, 1).count)  # type: ignore[attr-defined]

    def find_top_hits(self, query: Query, limit: int, offset: int = 0) -> tuple[int, list[tuple[float, DocAddress]]]:
        """Return the total match count, and the (score, address) of `limit` hits from rank `offset`."""
        result = self.searcher.search(query, max(limit, 1), offset=offset, weight_by_field="weight")
        return result.count, result.hits[:limit]  # type: ignore[attr-defined]

    def read_fast_field(self, field: str, addresses: Sequence[DocAddress]) -> list[int]:
        return self.searcher.fast_field_values(field, list(addresses))  # type: ignore[return-value]

    def read_entries(self, addresses: Sequence[DocAddress]) -> list[IndexEntry]:
        locations = (self.read_fast_field(field, addresses) for field in ("part", "offset", "size"))
        return list(map(self._read_entry, *locations, strict=True))

    def _read_entry(self, part: int, offset: int, size: int) -> IndexEntry:
        # Reopened for each read, since an open descriptor would keep a deleted file's text on disk.
        with open(self._entry_files[part], "rb", buffering=0) as file:
            file.seek(offset)
            data = memoryview(file.read(size))
        if len(data) < size:
            raise CorruptIndexError(f"the entry at offset {offset} has {len(data)} bytes, expected {size}")
        doc_id, origin, language, number, width, height, length, start, record_size = layout.HEADER.unpack_from(data)
        end = layout.HEADER.size + length
        names = doc_id.decode(), layout.ORIGINS[origin], language.rstrip(b"\0").decode()
        text = str(data[layout.HEADER.size : end], "utf-8")
        return IndexEntry(*names, number, width, height, text, data[end:], (part, start, record_size))

    def _read_record(self, doc_id: str, location: tuple[int, int, int] = (0, 0, 0)) -> StoredRecord | None:
        is_record = match_term("place", TextOrigin.RECORD)
        if location[2]:
            entry = self._read_entry(*location)
        elif hits := self.find_top_hits(match_term("doc_id", doc_id).and_must_match(is_record), 1)[1]:
            (entry,) = self.read_entries([hits[0][1]])
        else:
            return None
        fields, access, shard, collections = json.loads(bytes(entry.payload))
        record = Record(*fields)
        pairs = tuple((field, value) for field, value in record.metadata)
        return StoredRecord(record._replace(authors=tuple(record.authors), metadata=pairs), access, shard, collections)

    def _find_word_forms(self, word: str) -> dict[str, tuple[int, frozenset[str]]]:
        """Map `word` and each of its inflected forms to its entry count and the languages in which it is a form."""
        counts: dict[str, int] = {}
        fetched_prefixes: list[str] = []

        def list_by_prefix(prefix: str) -> list[str]:
            if not prefix.startswith(tuple(fetched_prefixes)):
                fetched_prefixes.append(prefix)
                counts.update(self.searcher.terms_with_prefix("text", prefix))
            return [other for other in counts if other.startswith(prefix)]

        languages_by_form = defaultdict(set, {word: set(self.languages)})
        for language in self.languages:
            for form in languages.find_word_forms(word, language, list_by_prefix):
                languages_by_form[form].add(language)
        counts[word] = counts.get(word) or self.searcher.doc_freq("text", word)
        return {form: (counts[form], frozenset(form_languages)) for form, form_languages in languages_by_form.items()}


def match_term(field: str, value: str | int) -> Query:
    return Query.term_query(layout.get_schema(), field, value, "freq" if field == "text" else "basic")


def match_any_term(field: str, values: Sequence[str]) -> Query:
    if len(values) == 1:
        return match_term(field, values[0])
    return Query.term_set_query(layout.get_schema(), field, values) if values else Query.empty_query()


def match_documents(doc_ids: Iterable[str]) -> Query:
    """Match `doc_ids` by numeric id, which tantivy looks up several times faster than the strings."""
    return Query.term_set_query(layout.get_schema(), "document", list(map(layout.get_numeric_id, doc_ids)))
