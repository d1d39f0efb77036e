"""Load an output with common data libraries, without adapter code."""

import io
import json
import os
import shutil

import duckdb
import polars
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pyspark.sql import SparkSession

from schemas.tables import MANIFEST_TABLE, TABLES
from tests.services.servers.jars import install_jdk
from tests.support.exports import PUBLIC, build_aip_zip
from tests.support.files import make_pdf, write_files
from tests.support.running import run_python
from tests.support.training import COLOUR, SPECIAL_FILENAME, build_collection

PUBLIC_TABLES = [table for table in TABLES if table != MANIFEST_TABLE]

# Runs in a subprocess, because `datasets` reads its settings at import time.
WITH_DATASETS = """
import json, sys
from datasets import get_dataset_config_names, load_dataset

output = sys.argv[1]
loaded = {name: load_dataset(output, name, split="train") for name in get_dataset_config_names(output)}
images = {name: loaded[name][0]["image"] for name in ("images", "renders") if name in loaded}
print(json.dumps({
    "rows": {name: len(list(table)) for name, table in loaded.items()},
    "images": {name: [image.format, *image.size] for name, image in images.items()},
    "default": sorted(row["text"] for row in load_dataset(output)["train"]),
    "streamed": sum(1 for _ in load_dataset(output, "pages", split="train", streaming=True)),
}))
"""


@pytest.fixture(scope="module")
def sample_output(run_ingest, tmp_path_factory):
    """An output directory after a rerun, in which several tables are empty."""
    directory = tmp_path_factory.mktemp("loading")
    run_ingest(
        write_files(directory / "inbox", build_collection() | {"copy.pdf": make_pdf("earlier")}),
        directory / "out",
        page_renders=72,
    )
    item = build_aip_zip("1/2", files=[("ORIGINAL", "paper.txt", b"A paper", PUBLIC)])
    run_ingest(write_files(directory / "inbox", build_collection() | item), directory / "out")
    return directory / "out"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    directory = str(tmp_path_factory.mktemp("spark"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_HOME", str(install_jdk()))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
        session = (
            builder.config("spark.local.dir", directory).config("spark.sql.warehouse.dir", directory).getOrCreate()
        )
    yield session
    session.stop()


def count_rows(output_directory):
    return {table: pq.read_table(output_directory / table).num_rows for table in PUBLIC_TABLES}


def assert_loads(output_directory, load_table):
    """Assert that `load_table(table_directory)` returns the column names and rows of each table."""
    loaded = {table: load_table(output_directory / table) for table in PUBLIC_TABLES}
    for table, (names, rows) in loaded.items():
        expected = pq.read_table(output_directory / table)
        assert (names, len(rows)) == (TABLES[table].schema.names, expected.num_rows), table
    assert loaded["alerts"][1] == []
    expected_pages = pq.read_table(output_directory / "pages").to_pylist()
    assert sorted(map(str, loaded["pages"][1])) == sorted(map(str, expected_pages))
    assert sum(row["filename"] == SPECIAL_FILENAME for row in loaded["pages"][1]) == 3
    for table, size, pixel in ("images", (80, 64), (9, 9)), ("renders", (400, 300), (80, 210)):
        image = Image.open(io.BytesIO(loaded[table][1][0]["image"]["bytes"]))
        assert (image.size, image.getpixel(pixel)) == (size, pytest.approx(COLOUR, abs=3))


def convert_arrow_table(table):
    return table.column_names, table.to_pylist()


def test_pyarrow(sample_output):
    assert_loads(sample_output, lambda directory: convert_arrow_table(pq.read_table(directory)))


def test_duckdb(sample_output):
    assert_loads(
        sample_output,
        lambda directory: convert_arrow_table(duckdb.sql(f"FROM '{directory}/*.parquet'").to_arrow_table()),
    )


def test_polars(sample_output):
    def load_table(directory):
        frame = polars.scan_parquet(directory).collect()
        return frame.columns, frame.to_dicts()

    assert_loads(sample_output, load_table)


def test_spark(sample_output, spark):
    def load_table(directory):
        frame = spark.read.parquet(str(directory))
        return frame.columns, [row.asDict(recursive=True) for row in frame.collect()]

    assert_loads(sample_output, load_table)


def test_hugging_face_datasets_also_after_a_rerun(run_ingest, sample_output, tmp_path):
    def assert_current(output_directory):
        offline = {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        result = run_python("-c", WITH_DATASETS, output_directory, env=environment | offline)
        assert result.returncode == 0, result.stderr
        summary = json.loads(result.stdout)
        texts = sorted(pq.read_table(output_directory / "pages")["text"].to_pylist())
        assert summary["rows"] == {table: count for table, count in count_rows(output_directory).items() if count}
        assert (summary["default"], summary["streamed"]) == (texts, len(texts))
        return summary["images"]

    output_directory = shutil.copytree(sample_output, tmp_path / "my out")
    assert assert_current(output_directory) == {"images": ["JPEG", 80, 64], "renders": ["PNG", 400, 300]}
    run_ingest(write_files(tmp_path / "more", {"more.pdf": make_pdf("more")}), output_directory, page_renders="off")
    assert_current(output_directory)
