"""The metadata values of a site. There can be millions, so their text is read on demand from a temporary file."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.dspace.database.columns import Cell, get_column, parse_integers
from transforms.dspace.fields import parse_language
from transforms.dspace.model import StoredValues, Value

_ITEM_TYPE = "2"
_INT_COLUMNS = {"id": "metadata_value_id", "field": "metadata_field_id", "index": "place", "security": "security_level"}
_INT_FIELDS = ("length", "field", "index", "language", "authority")
_INDEX_FIELDS = [("start", "i8"), *((name, "i4") for name in _INT_FIELDS), ("security", "?")]
_UNSORTED_FIELDS = [*_INDEX_FIELDS, ("owner", "i4"), ("id", "i4")]
_MAX_READ_SPAN_BYTES = 1 << 16


class _TextCodes(dict[Cell, int]):
    """Assigns an integer code to each distinct string."""

    def encode_column(self, column: pa.Array) -> Any:
        encoded = column.dictionary_encode(null_encoding="encode")
        codes = np.array([self.setdefault(text, len(self)) for text in encoded.dictionary.to_pylist()], np.int32)
        return codes[encoded.indices.to_numpy()]


def _build_owner_keys(batch: pa.RecordBatch) -> pa.Array:
    """Return keys in the format of `Objects.build_keys`. The owner columns depend on the schema version."""
    if "dspace_object_id" in batch.schema.names:
        return batch["dspace_object_id"]
    if "resource_id" in batch.schema.names:
        return pc.binary_join_element_wise(get_column(batch, "resource_type_id"), batch["resource_id"], ":")
    return pc.binary_join_element_wise(_ITEM_TYPE, get_column(batch, "item_id"), ":")


class ValueStore:
    """Stores the rows of `metadatavalue`. After `build_index`, each owner's values are ordered by field and index."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file_lock = threading.Lock()
        self._languages, self._authorities = _TextCodes(), _TextCodes()
        self._unsorted = bytearray()  # Unlike many small arrays, one large block returns to the OS when it is freed.
        self._owner_parts = [pa.array([], pa.string())]
        self._blank_parts = [pa.array([], pa.string())]

    def add_batch(self, raw_batch: pa.RecordBatch) -> None:
        has_text = pc.fill_null(pc.match_substring_regex(get_column(raw_batch, "text_value"), r"\S"), False)
        self._blank_parts.append(_build_owner_keys(raw_batch.filter(pc.invert(has_text))))
        batch = raw_batch.filter(has_text) if has_text.false_count else raw_batch
        if not batch.num_rows:
            return
        _, offsets, data = (text := batch["text_value"]).buffers()
        bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
        owners = _build_owner_keys(batch).dictionary_encode(null_encoding="encode")
        columns = {name: parse_integers(get_column(batch, column)) for name, column in _INT_COLUMNS.items()} | {
            "start": bounds[:-1].astype(np.int64) - bounds[0] + self._file.tell(),
            "length": np.diff(bounds),
            "owner": owners.indices.to_numpy() + sum(map(len, self._owner_parts)),
            "language": self._languages.encode_column(get_column(batch, "text_lang")),
            "authority": self._authorities.encode_column(get_column(batch, "authority")),
        }
        self._file.write(memoryview(data)[bounds[0] : bounds[-1]])
        self._owner_parts.append(owners.dictionary)
        arrays = [columns[name] for name, _ in _UNSORTED_FIELDS]
        self._unsorted += np.rec.fromarrays(arrays, np.dtype(_UNSORTED_FIELDS)).tobytes()

    def build_index(self, field_names: Mapping[Cell, str]) -> None:
        self._file.flush()
        encoded = pa.concat_arrays(self._owner_parts).dictionary_encode(null_encoding="encode")
        self._owner_parts, self._owners = [], encoded.dictionary
        rows, self._unsorted = np.frombuffer(self._unsorted, _UNSORTED_FIELDS), bytearray()
        owners = encoded.indices.to_numpy()[rows["owner"]]
        order = np.lexsort([rows["id"], rows["index"], rows["field"], owners])
        self._rows = np.empty(len(order), _INDEX_FIELDS)
        for name, _ in _INDEX_FIELDS:
            self._rows[name] = rows[name][order]
        # A sentinel owner without values serves the keys that are not in the index.
        self._bounds = np.concatenate([[0], np.bincount(owners, minlength=len(self._owners) + 1).cumsum()])
        used = np.unique(self._rows["field"]).tolist()
        self.fields = {number: field_names.get(str(number), f"unregistered.field{number}") for number in used}
        self._language_names = list(map(parse_language, self._languages))
        self._authority_names = [name or None for name in self._authorities]

    def count_blanks(self, keys: Any) -> int:
        return int(pc.is_in(pa.concat_arrays(self._blank_parts), keys).true_count)

    def _find_spans(self, keys: Any) -> tuple[Any, Any]:
        codes = pc.fill_null(pc.index_in(keys, self._owners), len(self._owners)).to_numpy()
        return self._bounds[codes], self._bounds[codes + 1]

    def get_object_values(self, keys: Any) -> Iterator[ObjectValues]:
        firsts, stops = self._find_spans(keys)
        return (ObjectValues(self, first, stop) for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True))

    def read_first_values(self, keys: Any, field: str) -> pa.Array:
        """Return the first value of `field` for each of `keys`, or null."""
        field_ids = [key for key, name in self.fields.items() if name == field]
        field_rows = np.flatnonzero(np.isin(self._rows["field"], field_ids))
        firsts, stops = self._find_spans(keys)
        first_rows = np.append(field_rows, len(self._rows))[np.searchsorted(field_rows, firsts)]
        rows = self._rows[first_rows[first_rows < stops]]
        texts = map(self._read_bytes, rows["start"].tolist(), rows["length"].tolist(), strict=False)
        return pa.array(texts, pa.string()).take(pa.array((first_rows < stops).cumsum() - 1, mask=first_rows >= stops))

    def read_values(self, first: int, stop: int, is_selected: Callable[[str], bool] | None = None) -> list[Value]:
        rows = self._rows[first:stop].tolist()
        fields, languages, authorities = self.fields, self._language_names, self._authority_names
        if is_selected:
            rows = [row for row in rows if is_selected(fields[row[2]])]
        return [
            _create_tuple(Value, (fields[field], text.decode(), languages[language], authorities[authority], security))
            for (_, _, field, _, language, authority, security), text in zip(rows, self._read_texts(rows), strict=True)
        ]

    def get_indexes(self, first: int, stop: int) -> list[int]:
        return list(map(int, self._rows["index"][first:stop]))

    def _read_texts(self, rows: list[tuple[int, ...]]) -> list[bytes]:
        """Use one read if the `rows` are close together in the file, as they are unless the item was edited."""
        if not rows:
            return []
        (low, *_), (last, length, *_) = min(rows), max(rows)
        if last - low > _MAX_READ_SPAN_BYTES:
            return [self._read_bytes(row[0], row[1]) for row in rows]
        data = self._read_bytes(low, last + length - low)
        return [data[row[0] - low : row[0] - low + row[1]] for row in rows]

    def _read_bytes(self, start: int, length: int) -> bytes:
        with self._file_lock:
            self._file.seek(start)
            return self._file.read(length)


_create_tuple = tuple.__new__  # Twice as fast as the NamedTuple constructor, which matters for millions of values.


class ObjectValues(StoredValues):
    __slots__ = ("_first", "_stop", "_values")

    def __init__(self, values: ValueStore, first: int, stop: int) -> None:
        self._values, self._first, self._stop = values, first, stop

    def __iter__(self) -> Iterator[Value]:
        return iter(self._values.read_values(self._first, self._stop))

    def read_fields(self, is_selected: Callable[[str], bool]) -> list[Value]:
        return self._values.read_values(self._first, self._stop, is_selected)

    def enumerate_values(self) -> Iterator[tuple[int, Value]]:
        """Yield each value with its index within its field."""
        return zip(self._values.get_indexes(self._first, self._stop), self, strict=True)
