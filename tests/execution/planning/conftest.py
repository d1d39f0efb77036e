import pytest

import pipelines.ingest
from schemas.options import IngestOptions
from tests.support.files import write_files
from tests.support.running import WORKERS


@pytest.fixture
def ingest_files(run_ingest, input_directory, output_directory):
    """Write `files` to the input directory, and ingest it or the `inputs` in it. A small job runs without Beam."""

    def write_and_ingest(files=None, inputs=("",), output=output_directory, **options):
        write_files(input_directory, files or {})
        paths = [input_directory / name for name in inputs]
        return pipelines.ingest.ingest(
            IngestOptions(inputs=paths, output=output, workers=WORKERS, ocr="never", **options)
        )

    return write_and_ingest
