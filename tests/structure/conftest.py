"""As in the PDF text tests, the inputs of all selected tests share one ingest run per engine."""

import functools
import re
from collections import Counter

import pyarrow.parquet as pq
import pytest

from pipelines.ingest import ingest
from schemas.options import IngestOptions
from tests.pdf.conftest import _build_input, _get_options
from tests.structure.cases import StructureResult


@pytest.fixture(scope="session")
def _ingest_structure_cases(request, tmp_path_factory):
    @functools.cache
    def results(engine: str) -> dict:
        items = [
            item
            for item in request.session.items
            if "structure" in item.fixturenames and _get_options(item)[0] == engine
        ]
        inputs, output = tmp_path_factory.mktemp("in"), tmp_path_factory.mktemp("out")
        for number, item in enumerate(items):
            (inputs / f"{number}.pdf").write_bytes(_build_input(item))
        ingest(IngestOptions(inputs=[inputs], output=output, workers=1, engine=engine, ocr="never", markdown=True))
        assert not pq.read_table(output / "errors").to_pylist()
        tables = [pq.read_table(output / name).to_pylist() for name in ("pages", "tables")]
        return {
            item: StructureResult(*([row for row in rows if row["filename"] == f"{number}.pdf"] for rows in tables))
            for number, item in enumerate(items)
        }

    return results


@pytest.fixture
def structure(request, _ingest_structure_cases) -> StructureResult:
    """Return the rows for the test's input, and assert that the Markdown loses or duplicates no word."""
    result = _ingest_structure_cases(_get_options(request.node)[0])[request.node]
    for page in result.pages:
        markdown = page["markdown"].replace("&lt;", "<").replace("&amp;", "&")
        assert Counter(re.findall(r"[^\W_]+", markdown)) == Counter(re.findall(r"[^\W_]+", page["text"]))
    return result
