import os

import pytest

# Cloud clients would otherwise probe metadata addresses.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["NO_GCE_CHECK"] = "true"

pytest.register_assert_rewrite("tests.support")


@pytest.fixture
def input_directory(tmp_path):
    """An empty directory for input files."""
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def run_ingest():
    """Ingest in this process on DirectRunner, with worker processes that the module's tests share."""
    from tests.support.running import WORKERS, ingest_in_process
    from transforms.workers.pool import manage_pools

    with manage_pools(WORKERS, should_prestart=True):
        yield ingest_in_process


@pytest.fixture(scope="module")
def run_local_ingest(run_ingest):
    """Like `run_ingest`, for one small input, but with the local runner instead of Beam."""
    from pipelines.ingest import ingest
    from schemas.options import IngestOptions
    from tests.support.running import WORKERS

    return lambda source, output, **options: ingest(
        IngestOptions(inputs=[source], output=output, workers=WORKERS, **({"ocr": "never"} | options))
    )
