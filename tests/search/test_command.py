import json

import pikepdf
import pytest
from PIL import Image

from pipelines.search import main
from tests.pdf import builders
from tests.support.files import make_pdf, write_files
from tests.support.running import run_python

NOTE = {"Subtype": "/Text", "Rect": [10, 200, 30, 220], "Contents": b"a marginal remark"}


@pytest.fixture(scope="module")
def output(run_local_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("command")
    files = {f"{name}/same.pdf": make_pdf(texts=["needle and needle", "hay", "one needle"]) for name in "ab"}
    files |= {
        "deleted\x1b.pdf": make_pdf("vanished"),
        "noted.pdf": builders.build_page_pdf(builders.draw_text("hay"), Annots=[NOTE]),
    }
    run_local_ingest(write_files(directory / "in", files), directory / "out")
    (directory / "in/deleted\x1b.pdf").unlink()
    return str(directory / "out")


def search_as_json(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_json_has_every_match_with_its_boxes(output, capsys):
    best, _, third = search_as_json(capsys, output, "needle", "--limit", "3")
    assert (best["filename"], best["page_number"], best["snippet"]) == ("same.pdf", 1, "needle and needle")
    assert [(match["start"], match["end"], len(match["boxes"])) for match in best["matches"]] == [
        (0, 6, 1),
        (11, 17, 1),
    ]
    assert best["score"] > third["score"] > 0
    assert search_as_json(capsys, output, "needle", "hay") == []
    assert len({hit["doc_id"] for hit in search_as_json(capsys, output, "needle hay", "--by", "document")}) == 2


def test_an_annotation_hit_has_its_box(output, capsys):
    (hit,) = search_as_json(capsys, output, "remarks")
    assert (hit["found_in"], hit["page_number"], hit["matches"][0]["boxes"]) == ("extras", 1, [[10, 80, 30, 100]])


def test_a_missing_source_does_not_prevent_other_copies(output, tmp_path, capsys):
    flags = ["--mark-up", str(tmp_path / "pdf"), "--previews", str(tmp_path / "png"), "--ppi", "36"]
    assert main([output, "needle OR vanished", *flags]) == 1
    captured = capsys.readouterr()
    assert "no longer exists" in captured.err and "\x1b" not in captured.out + captured.err
    assert [Image.open(file).size for file in (tmp_path / "png").iterdir()] == [(300, 400)] * 4
    copies = [pikepdf.open(file) for file in (tmp_path / "pdf").iterdir()]
    assert [[len(page.get("/Annots", ())) for page in copy.pages] for copy in copies] == [[2, 0, 1]] * 2


@pytest.mark.parametrize(("arguments", "message"), [([], "followed by a query"), (["NOT x"], "only excludes")])
def test_a_usage_error_names_its_cause(output, capsys, arguments, message):
    assert main([output, *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_search_on_a_current_index_imports_no_extraction_library(output):
    assert main([output, "needle"]) == 0
    process = run_python("-X", "importtime", "-m", "pipelines", "search", output, "needle")
    assert "same.pdf, page 1" in process.stdout and " tantivy" in process.stderr
    assert [name for name in ("apache_beam", "pyarrow", "numpy", "pypdfium2") if f" {name}" in process.stderr] == []


def test_a_filter_that_matches_no_document_is_reported(output, capsys):
    assert main([output, "needle", "--collection", "Thesis", "--access", "Unmanaged"]) == 0
    assert capsys.readouterr().err.splitlines() == ["Nothing was found.", "No document at all fits --collection."]
