"""The inputs of a module's tests are ingested together, once for each set of options."""

import functools
import inspect
import re

import pyarrow.parquet as pq
import pytest

from tests.pdf.cases import Result, get_box, open_image
from transforms.execution import local_runner

pytest.register_assert_rewrite("tests.pdf.rendering")


def _get_parameters(item) -> dict:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _get_options(item) -> tuple[str, str]:
    return _get_parameters(item).get("engine", "auto"), _get_parameters(item).get("images", "original")


def _build_input(item) -> bytes:
    build = item.function.build
    return build(**{name: _get_parameters(item)[name] for name in inspect.signature(build).parameters})


@pytest.fixture(scope="module")
def ingest_pdfs(run_local_ingest, tmp_path_factory):
    """Return a function that ingests `files` with `options` and returns a `Result` for each."""

    def ingest_files(files: list[bytes], **options) -> list[Result]:
        inputs, output = tmp_path_factory.mktemp("in"), tmp_path_factory.mktemp("out")
        for number, data in enumerate(files):
            (inputs / f"{number}.pdf").write_bytes(data)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(local_runner, "MAX_FILE_COUNT", len(files))  # The runner is not under test, so avoid Beam.
            run_local_ingest(inputs, output, **options)
        documents = {row["filename"]: row for row in pq.read_table(output / "documents").to_pylist()}
        tables = [pq.read_table(output / name).to_pylist() for name in ("pages", "images", "errors")]
        results = []
        for number, data in enumerate(files):
            document = documents[f"{number}.pdf"]
            pages, images, errors = ([row for row in rows if row["doc_id"] == document["doc_id"]] for rows in tables)
            pages.sort(key=lambda row: row["page_number"])
            images.sort(key=lambda row: row["image_number"])
            results.append(Result(data, document, pages, images, errors))
        return results

    return ingest_files


@pytest.fixture(scope="module")
def _get_results(request, ingest_pdfs):
    items = [item for item in request.session.items if item.module is request.module and "result" in item.fixturenames]

    @functools.cache
    def get_results(engine: str, images: str) -> dict:
        selected = [item for item in items if _get_options(item) == (engine, images)]
        results = ingest_pdfs(list(map(_build_input, selected)), engine=engine, images=images)
        return dict(zip(selected, results, strict=True))

    return get_results


@pytest.fixture
def result(request, _get_results) -> Result:
    """The `Result` of the test's `with_input` file, under its `engine` and `images` parameters."""
    file_result = _get_results(*_get_options(request.node))[request.node]
    assert "internal_error" not in file_result.codes, file_result.errors
    for page in file_result.pages:
        _check_words(page)
    _check_images(file_result)
    return file_result


def _check_words(page: dict) -> None:
    """Assert that the words of `page` cover its text in order, and that their boxes lie within the page."""
    text, offset = page["text"], 0
    assert not re.search("[\0-\x09\x0b-\x1f\ufffe]", text)
    for word in page["words"]:
        assert offset <= word["start"] < word["end"] <= len(text)
        assert text[offset : word["start"]] in ("", " ", "\n")
        assert len(text[word["start"] : word["end"]].split()) == 1
        x0, top, x1, bottom = get_box(word)
        assert 0 <= x0 <= x1 <= page["width_pt"] + 0.01 and 0 <= top <= bottom <= page["height_pt"] + 0.01
        offset = word["end"]
    assert offset == len(text)


def _check_images(file_result: Result) -> None:
    """Assert that each placed image is stored once, in order, and can be decoded."""
    placed_ids = dict.fromkeys(placement["image_id"] for page in file_result.pages for placement in page["images"])
    assert [(row["image_number"], row["image_id"]) for row in file_result.images] == list(enumerate(placed_ids, 1))
    for row in file_result.images:
        image = open_image(row)
        image.load()
        assert (image.format.lower(), *image.size) == (row["format"], row["width_px"], row["height_px"])
