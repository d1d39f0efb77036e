import json
import os
import re
import shutil
from pathlib import Path

import duckdb
import pytest

from pagequarry import RunError, UsageError, overlay, read_documents, read_images, read_pages
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files
from tests.support.running import PROJECT, run_python
from tests.support.training import COLOUR, SPECIAL_FILENAME, TOPICS, build_body_lines, build_collection
from transforms.reading import streams
from transforms.reading.overlay import BODY_COLOUR, IMAGE_COLOUR, MARGIN_COLOUR


@pytest.fixture(scope="module")
def sample_output(run_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reading")
    run_ingest(write_files(directory / "inbox", build_collection()), directory / "out", page_renders=144)
    return directory / "out"


@pytest.fixture(scope="module")
def documents(sample_output):
    return {document.filename: document for document in read_documents(sample_output, renders=True)}


def test_offsets_map_document_text_to_pages(documents):
    assert {name: len(one.pages) for name, one in documents.items()} == {
        SPECIAL_FILENAME: 3,
        "copy.pdf": 3,
        "notes.txt": 3,
        "bad.pdf": 0,
    }
    for document in documents.values():
        assert [document.text[start:end] for start, end in document.page_offsets] == [p.text for p in document.pages]
    notes = documents["notes.txt"]
    assert (notes.page_at(0).page_number, notes.page_at(notes.text.index("the end")).page_number) == (1, 3)
    with pytest.raises(IndexError):
        notes.page_at(len(notes.text))
    assert documents["copy.pdf"].body == "\n\n".join("\n".join(build_body_lines(topic)) for topic in TOPICS)


def test_boxes_support_three_scales(documents):
    page = documents["copy.pdf"].pages[1]
    assert page.images()[0].box == (40, 180, 120, 240)
    assert page.images("fractions")[0].box == pytest.approx((0.1, 0.6, 0.3, 0.8))
    assert json.dumps(page.images("thousandths")[0].box) == "[100, 600, 300, 800]"
    assert [word.text for word in page.words()] == page.text.split()
    assert page.words("thousandths")[0].box.x0 == pytest.approx(100, abs=3)
    assert documents["notes.txt"].pages[0].words("fractions") == []
    with pytest.raises(ValueError, match="thousandths"):
        page.words("pixels")


def test_each_page_has_the_matching_render(documents):
    for name, document in documents.items():
        expected = [None if name == "notes.txt" else (page.doc_id, page.page_number) for page in document.pages]
        assert [page.render and (page.render.doc_id, page.render.page_number) for page in document.pages] == expected


def test_the_overlay_outlines_boxes_on_the_render_or_on_white(sample_output, documents):
    on_render = overlay(documents["copy.pdf"].pages[0])
    assert (on_render.size, on_render.getpixel((80, 400))) == ((800, 600), IMAGE_COLOUR)
    assert on_render.getpixel((160, 420)) == pytest.approx(COLOUR, abs=3)
    on_white = overlay(next(page for page in read_pages(sample_output) if page.width_pt))
    for band, colour in ((0, 0, 1200, 100), MARGIN_COLOUR), ((0, 200, 1200, 400), BODY_COLOUR):
        assert {pixel for _, pixel in on_white.crop(band).getcolors()} == {colour, (255, 255, 255)}
    with pytest.raises(ValueError, match="no size"):
        overlay(documents["notes.txt"].pages[0])


def test_restricted_files_require_include_closed(run_ingest, input_directory, output_directory):
    site = Database(9)
    site.add_file(site.add_item("paper"), "paper.pdf", make_pdf("paper", images={1: [1]}))
    site.add_file(site.add_item("thesis"), "thesis.pdf", make_pdf("thesis", images={1: [2]}), readers=[])
    run_ingest(site.write_dump(input_directory), output_directory, include_closed=True)
    for read in (read_documents, read_pages, read_images):
        assert [row.access for row in read(output_directory)] == ["public"]
        assert len(list(read(output_directory, include_closed=True))) == 2


def test_reader_does_not_block_a_run_and_detects_its_commit(run_ingest, input_directory, output_directory):
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    pages = read_pages(output_directory)
    run_ingest(write_files(input_directory, {"b.pdf": make_pdf()}), output_directory)
    with pytest.raises(RunError, match="while it was being read"):
        next(pages)


def test_missing_or_incomplete_output_is_rejected(sample_output, tmp_path):
    with pytest.raises(UsageError, match="not an output"):
        read_pages(tmp_path)
    shutil.copytree(
        sample_output, tmp_path / "copy", ignore=lambda directory, names: names if directory.endswith("pages") else []
    )
    with pytest.raises(RunError, match="missing"):
        list(read_documents(tmp_path / "copy"))


def test_a_row_group_is_read_only_when_it_is_reached(sample_output, monkeypatch):
    def yield_single_rows(*arguments, read_groups=streams.read_row_groups):
        for group in read_groups(*arguments):
            for index in range(group.num_rows):
                yielded.append(index)
                yield group.slice(index, 1)

    yielded = []
    monkeypatch.setattr(streams, "read_row_groups", yield_single_rows)
    assert [len(yielded) for _ in read_pages(sample_output)] == list(range(1, 10))


def run_example(name, output, target):
    process = run_python(f"examples/{name}.py", output, target, env=os.environ | {"PYTHONPATH": str(PROJECT)})
    assert process.returncode == 0, process.stderr
    return list(map(json.loads, (target / "metadata.jsonl" if target.is_dir() else target).read_text().splitlines()))


def test_the_text_corpus(sample_output, documents, tmp_path):
    texts = [line["text"] for line in run_example("text_corpus", sample_output, tmp_path / "corpus.jsonl")]
    assert sorted(texts) == ["A 😀 note\n\nthe end", documents["copy.pdf"].body]


def test_the_layout_dataset(sample_output, tmp_path):
    labels = run_example("layout_dataset", sample_output, tmp_path)
    assert len(labels) == len(list(tmp_path.glob("*.png"))) == 6
    assert (labels[0]["words"][:2], len(labels[0]["bboxes"])) == (["Quarry", "report"], len(labels[0]["words"]))


def test_the_image_set(sample_output, tmp_path):
    (label,) = run_example("image_set", sample_output, tmp_path)
    assert (tmp_path / label["file_name"]).read_bytes() == next(read_images(sample_output)).data


def test_the_examples_of_the_guide_run(sample_output, monkeypatch):
    guide = (PROJECT / "docs" / "datasets.md").read_text()
    (program,), (query,) = (re.findall(rf"```{kind}\n(.*?)```", guide, re.DOTALL) for kind in ("python", "sql"))
    monkeypatch.chdir(sample_output.parent)
    exec(program, names := {})
    assert (names["sizes"], Path("boxes.png").exists()) == ([(80, 64)] * 2, True)
    bodies = duckdb.sql(query.replace(">= 50", ">= 20")).fetchall()
    assert sorted(bodies) == sorted(("\n".join(build_body_lines(topic)),) for topic in TOPICS)
