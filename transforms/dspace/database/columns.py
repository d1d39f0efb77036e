"""Operations on the Arrow string columns in which database tables are loaded."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

BATCH_ROWS = 20_000

Cell = str | None


def get_column(rows: pa.RecordBatch | pa.Table, name: str) -> Any:
    """Return the column `name`, or nulls if this schema version lacks it."""
    return rows[name] if name in rows.schema.names else pa.nulls(rows.num_rows, pa.string())


def parse_integers(column: Any) -> Any:
    """Return a numpy array, with 0 for each cell that is not an integer."""
    try:
        integers = column.cast(pa.int32())
    except pa.ArrowInvalid:
        integers = pc.if_else(pc.match_substring_regex(column, r"^-?[0-9]{1,9}$"), column, None).cast(pa.int32())
    return pc.fill_null(integers, 0).to_numpy()


def iterate_rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(BATCH_ROWS):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
