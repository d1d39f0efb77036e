"""The selected database columns, as Arrow strings. No selected column contains a password or token."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from schemas.codes import Code, InputError
from transforms.dspace.database.columns import Cell, get_column, iterate_rows
from transforms.dspace.database.values import ValueStore
from transforms.dspace.fields import CONTAINER_FIELDS

_CONTAINER = " ".join(CONTAINER_FIELDS)
_COLUMNS = {
    "bitstream": "bitstream_id uuid bitstream_format_id name description size_bytes size checksum checksum_algorithm "
    "internal_id deleted store_number sequence_id",
    "bitstreamformatregistry": "bitstream_format_id mimetype short_description description support_level internal",
    "bundle": "bundle_id uuid name primary_bitstream_id",
    "bundle2bitstream": "bundle_id bitstream_id bitstream_order",
    "collection": f"collection_id uuid template_item_id logo_bitstream_id submitter admin {_CONTAINER}",
    "collection2item": "collection_id item_id",
    "community": f"community_id uuid logo_bitstream_id admin {_CONTAINER}",
    "community2collection": "community_id collection_id",
    "community2community": "parent_comm_id child_comm_id",
    "cwf_workflowitem": "item_id collection_id",
    "eperson": "eperson_id uuid email firstname lastname phone netid can_log_in",
    "epersongroup": "eperson_group_id uuid name",
    "epersongroup2eperson": "eperson_group_id eperson_id",
    "fileextension": "bitstream_format_id extension",
    "group2group": "parent_id child_id",
    "handle": "handle resource_type_id resource_id",
    "item": "item_id uuid submitter_id in_archive withdrawn discoverable owning_collection last_modified",
    "item2bundle": "item_id bundle_id",
    "metadatafieldregistry": "metadata_field_id metadata_schema_id element qualifier",
    "metadataschemaregistry": "metadata_schema_id short_id",
    "metadatavalue": "metadata_value_id item_id resource_id resource_type_id dspace_object_id metadata_field_id "
    "text_value text_lang place authority security_level",
    "relationship": "left_id type_id right_id left_place right_place rightward_value latest_version_status",
    "relationship_type": "id leftward_type rightward_type",
    "resourcepolicy": "resource_type_id resource_id dspace_object action_id epersongroup_id start_date end_date",
    "schema_version": "version",
    "versionitem": "item_id",
    "workflowitem": "item_id collection_id",
    "workspaceitem": "item_id collection_id",
}
SELECTED_COLUMNS = {table: frozenset(columns.split()) for table, columns in _COLUMNS.items()}

_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_ESCAPED = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def unescape_bytes(text: bytes) -> bytes:
    """Decode PostgreSQL's backslash escapes."""
    return _ESCAPE.sub(_decode_escape, text)


def _decode_escape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return _ESCAPED.get(letter, letter)
    return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])


class Tables:
    """One schema of one database. `malformed` counts the rows that do not fit their table."""

    def __init__(self) -> None:
        self.columns: dict[str, list[str]] = {}
        self.malformed: Counter[str] = Counter()
        self.values = ValueStore()
        self._batches: defaultdict[str, list[pa.RecordBatch]] = defaultdict(list)

    def add_copy_data(self, table: str, columns: Sequence[str], data: bytes) -> None:
        """`data` consists of complete lines in COPY's text format, encoded as UTF-8."""

        def skip_row(_: object) -> str:
            self.malformed[table] += 1
            return "skip"

        selected = [name for name in columns if name in SELECTED_COLUMNS[table]]
        data = b"\n" + data  # Arrow would drop a byte order mark at the very start.
        parsed = pyarrow.csv.read_csv(
            io.BytesIO(data),
            pyarrow.csv.ReadOptions(column_names=columns, skip_rows=1, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter="\t", quote_char=False, ignore_empty_lines=False, invalid_row_handler=skip_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(selected, pa.string()),
                include_columns=selected,
                null_values=["\\N"],
                strings_can_be_null=True,
            ),
        )
        for batch in parsed.select(selected).to_batches():
            self._add_batch(table, pa.record_batch(list(map(_unescape_column, batch.columns)), names=selected))

    def add_rows(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        valid_rows = [row for row in rows if len(row) == len(columns)]
        self.malformed[table] += len(rows) - len(valid_rows)
        cells = zip(columns, zip(*valid_rows, strict=True), strict=False)
        selected = {name: pa.array(column, pa.string()) for name, column in cells if name in SELECTED_COLUMNS[table]}
        if selected:
            self._add_batch(table, pa.record_batch(selected))

    def has_column(self, table: str, column: str) -> bool:
        return column in self.columns.get(table, ())

    def count_rows(self, table: str) -> int:
        return sum(batch.num_rows for batch in self._batches[table])

    def get_table(self, table: str, columns: str) -> pa.Table:
        names = columns.split()
        batches = (pa.record_batch([get_column(rows, name) for name in names], names) for rows in self._batches[table])
        return pa.Table.from_batches(batches, pa.schema([(name, pa.string()) for name in names]))

    def get_rows(self, table: str, columns: str) -> Iterator[tuple[Cell, ...]]:
        return iterate_rows(self.get_table(table, columns))

    def release_memory(self, *tables: str) -> None:
        """Drop `tables`, and return Arrow's unused memory to the operating system."""
        for table in tables:
            self._batches.pop(table, None)
        pa.default_memory_pool().release_unused()

    def _add_batch(self, table: str, batch: pa.RecordBatch) -> None:
        if table == "metadatavalue":
            self.values.add_batch(batch)
        else:
            self._batches[table].append(batch)


def is_dspace(tables: Collection[str]) -> bool:
    return any(name in tables for name in ("bitstream", "bundle2bitstream", "metadatavalue"))


def select_schema(names: Collection[str]) -> str:
    """Select one of `names`, preferring `public`, since sites keep backups in other schemas."""
    selected = [name for name in names if name.rpartition(".")[2] == "public"] or list(names)
    if len(selected) > 1:
        raise InputError(Code.EXPORT_DAMAGED, f"Found several DSpace sites ({', '.join(selected)}). Dump only one.")
    return selected[0]


def _unescape_column(column: pa.Array) -> pa.Array:
    if b"\\" not in (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
        return column
    is_escaped = pc.fill_null(pc.match_substring(column, "\\"), False)
    texts = column.filter(is_escaped).cast(pa.binary()).to_pylist()
    plain = pa.array([unescape_bytes(text).decode(errors="replace") for text in texts], pa.string())
    return pc.replace_with_mask(column, is_escaped, plain)
