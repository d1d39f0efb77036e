"""Read an output's tables with pyarrow only, independently of the product's readers."""

import os
from collections import defaultdict

import pyarrow as pa
import pyarrow.parquet as pq

PUBLIC_TABLES = ("documents", "pages", "images", "extras", "errors")


def read_rows(output_directory, table):
    """Return the sorted rows of `table`. Fail if any file in its directory is not valid Parquet."""
    files = sorted((output_directory / table).iterdir())
    table_rows = [row for file in files for row in pq.ParquetFile(pa.py_buffer(file.read_bytes())).read().to_pylist()]
    return sorted(
        table_rows, key=lambda row: (row["doc_id"], row.get("page_number") or 0, row.get("image_number") or 0)
    )


def read_tables(output_directory):
    return {table: read_rows(output_directory, table) for table in PUBLIC_TABLES}


def read_rows_by_file(output_directory, table):
    """Return the rows of `table` by filename. A file without rows maps to an empty list."""
    names = {row["doc_id"]: row["filename"] for row in read_rows(output_directory, "documents")}
    table_rows = defaultdict(list)
    for row in read_rows(output_directory, table):
        table_rows[names[row["doc_id"]]].append(row)
    return table_rows


def read_statuses(output_directory, input_directory):
    """Map each source path, relative to `input_directory`, to its error codes, or to its status if it has none."""
    codes = defaultdict(set)
    for row in read_rows(output_directory, "errors"):
        codes[row["doc_id"]].add(row["code"])
    return {
        row["source"].removeprefix(f"{input_directory}{os.sep}"): " ".join(sorted(codes[row["doc_id"]]))
        or row["status"]
        for row in read_rows(output_directory, "documents")
    }


def read_texts(output_directory):
    return sorted(row["text"] for row in read_rows(output_directory, "pages"))


def get_table_mtimes(output_directory):
    return {file: file.stat().st_mtime_ns for table in PUBLIC_TABLES for file in (output_directory / table).iterdir()}


def assert_consistent(output_directory):
    """Assert the invariants that every output must satisfy."""
    tables = read_tables(output_directory)
    documents = {row["doc_id"]: row for row in tables["documents"]}
    assert len(documents) == len(tables["documents"])
    expected = [(doc_id, number + 1) for doc_id, row in documents.items() for number in range(row["page_count"])]
    assert [(row["doc_id"], row["page_number"]) for row in tables["pages"]] == expected
    failed_ids = {doc_id for doc_id, row in documents.items() if row["status"] in ("partial", "failed")}
    assert {row["doc_id"] for row in tables["errors"]} == failed_ids
    image_keys = {(row["doc_id"], placement["image_id"]) for row in tables["pages"] for placement in row["images"]}
    assert sorted((row["doc_id"], row["image_id"]) for row in tables["images"]) == sorted(image_keys)
    assert {row["doc_id"] for row in tables["extras"]} <= documents.keys()
    assert {row["parent_doc_id"] for row in documents.values()} <= {None, *documents}
    for row in (row for row in tables["pages"] if row["engine"]):  # Plain text has no boxes.
        expected_words = row["text"].split() if row["width_pt"] else []
        assert [row["text"][word["start"] : word["end"]] for word in row["words"]] == expected_words


def dump_output(output_directory):
    """Return the content of all files in `output_directory`, including internal state, as one string."""
    contents = (file.read_bytes() for file in output_directory.rglob("*") if file.is_file())
    return " ".join(
        str(pq.ParquetFile(pa.py_buffer(data)).read().to_pylist() if data[:4] == data[-4:] == b"PAR1" else data)
        for data in contents
    )
