"""The schema and the files of the index.

Each shard has one index part: tantivy segments, and an entries file with the text and boxes. Parts are built
separately and never merged, and `meta.json` lists all their segments. Ranking therefore uses global statistics,
while deleting the files of a part removes the text of its shard.
"""

import functools
import os
import struct
import unicodedata
from typing import NamedTuple

import tantivy

from schemas.search import TextOrigin
from schemas.sources import compute_hash, escape_invalid_utf8
from transforms.filesystems.files import list_names, map_io
from transforms.store.output import PLACEHOLDER, Output
from transforms.store.policy import Policy
from transforms.store.search_files import CATALOG, compute_shard_hash

# Increment the number when folding, fields or entries change.
_VERSION = 5, tantivy.__version__, unicodedata.unidata_version  # type: ignore[attr-defined]
_SHARD_TABLES, _REPOSITORY_TABLES = ("documents", "pages", "extras"), ("items", "collections")
PART_DIGITS = 28  # A segment's name is its part's name plus four digits.
_ID_DIGITS = 15
META_FILE, BUILD_LOCK = "meta.json", "build.lock"
ORIGINS = list(TextOrigin)
# doc_id, origin, language, page number, width, height, text size, and the offset and size of the document's record.
HEADER = struct.Struct("=32sB15siffIQI")
FACET_FIELDS = ("author", "year", "file_access", "collection")
LABEL_SEPARATOR = "\t"  # A collection's terms start with its access label and this separator.
# Values of the field `variant`. An entry that has private metadata is indexed twice, with it and without it.
FULL, REDACTED = "full", "redacted"

Collections = list[tuple[str, str, list[str]]]  # The name, the access label, and [id, handle].
Listing = tuple[tuple[str, ...], ...]


class Part(NamedTuple):
    name: str
    shard: str


@functools.cache
def get_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("text", "author_words"):
        builder.add_text_field(name, tokenizer_name="whitespace")
    for name in ("doc_id", "place", "access", "variant", "language", "file", "breaks", "collection_key", *FACET_FIELDS):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("page", "document"):
        builder.add_integer_field(name, indexed=True, fast=True)
    for name in ("weight", "part", "offset", "size"):
        builder.add_integer_field(name, fast=True)
    return builder.build()


def get_numeric_id(digits: str) -> int:
    """Return a doc_id or part name as an integer, which tantivy can read in bulk from a fast field."""
    return int(digits[:_ID_DIGITS], 16)


def list_input_files(output: Output) -> Listing:
    """Return the file names of each indexed table, followed by the policy. Table files are immutable."""
    tables = *_SHARD_TABLES, *_REPOSITORY_TABLES
    names = map_io(output.root, lambda table: tuple(list_names(output.root / table)), tables)
    return *names, (repr(Policy.read(output)),)


def plan_parts(listing: Listing) -> list[Part]:
    table_files = [set(names) for names in listing[: len(_SHARD_TABLES)]]
    inputs_by_shard: dict[str, object] = {
        shard: ([name in names for names in table_files], listing[-1])
        for name in listing[0]
        for shard, suffix in [os.path.splitext(name)]
        if suffix == ".parquet" and shard != PLACEHOLDER and not shard.startswith(".")
    }
    inputs_by_shard[CATALOG] = listing[0], listing[len(_SHARD_TABLES) :]
    return [
        Part((compute_shard_hash(shard) + compute_hash(_VERSION, inputs))[:PART_DIGITS], shard)
        for shard, inputs in inputs_by_shard.items()
    ]


def compute_fingerprint(parts: list[Part]) -> str:
    return compute_hash(*(part.name for part in parts))


def normalize_nfc(text: str) -> str:
    """Compose `text`, since macOS file names are in NFD."""
    return unicodedata.normalize("NFC", text)


def get_file_key(name: str) -> str:
    return normalize_nfc(escape_invalid_utf8(name)).lower()
