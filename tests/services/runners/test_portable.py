"""Flink and Spark, whose workers receive the worker wheel from the job server and share only the bucket."""

import json

import pytest

from tests.services.servers.hbase import run_fake_hbase
from tests.services.servers.job_servers import run_job_server
from tests.support.tables import read_tables


@pytest.mark.parametrize("engine", ["flink", "spark"])
def test_a_portable_runner_gives_the_same_rows_as_direct_runner(engine, bucket, direct_rows, tmp_path):
    # The endpoint is passed to the workers as a flag. Credentials never are.
    keys = {name: value for name, value in bucket.server.environment.items() if name != "AWS_ENDPOINT_URL"}
    with run_job_server(engine, tmp_path, keys) as flags, run_fake_hbase() as hbase:
        bucket.run_ingest(engine, *flags, f"--s3_endpoint_url={bucket.server.endpoint}", f"--hbase={hbase.address}")
    cells = {value for table in hbase.tables.values() for row in table.values() for value in row.values()}
    assert {row["text"].encode() for row in direct_rows["pages"]} <= cells
    output_directory = bucket.download_output(engine)
    assert read_tables(output_directory) == direct_rows
    workers = json.loads((output_directory / "_last_run.json").read_text())["pages_by_worker"]
    assert len({worker.rpartition("/")[0] for worker in workers}) >= 2
    assert list(tmp_path.glob(f"{engine}/tmp/worker-*/installed/transforms/execution/__pycache__/beam_steps.*"))
