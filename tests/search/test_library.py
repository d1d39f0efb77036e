import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.search import Audience, Filters, QueryError
from tests.pdf import builders
from tests.pdf.fonts import build_composite_font
from tests.support.files import make_pdf, write_files
from tests.support.tables import read_rows
from transforms.search.library import Library
from transforms.search.text.matching import find

FILES = {
    "thesis.pdf": make_pdf(texts=["glacier glacier ice"] * 250 + ["moraine"]),
    "paper.pdf": make_pdf(texts=["A glacier leaves a moraine and some studies of it", "C++ and 10.1000/x:y"]),
    "notes.pdf": make_pdf(texts=["moraine alone", "les chevaux sont dans une prairie", "the chevaux of this and that"]),
    "hyphenated.pdf": builders.build_page_pdf(builders.draw_lines("a well-", "known exam-", "ple, not wellknown")),
    "unhyphenated.pdf": builders.build_page_pdf(builders.draw_lines("a wellknown example")),
    "page.html": b"<html><body><p>A web page about a crevasse.</p></body></html>",
    "about.pdf": builders.build_pdf(
        builders.page(
            "BT /F 12 Tf 40 200 Td <000100020003> Tj ET",
            {"Font": {"F": build_composite_font({1: "東", 2: "京", 3: "都"})}},
        ),
        info={"Title": "Névé survey", "Author": "Ada Example; Bo Sample", "CreationDate": "D:2019", "Producer": "Typo"},
    ),
}


@pytest.fixture(scope="module")
def library(run_local_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    run_local_ingest(write_files(directory / "in", FILES), directory / "out")
    return Library(directory / "out", Audience.OPERATOR)


def find_pages(library, query, **filters):
    hits = library.search(query, Filters(**filters), limit=1000).hits
    return {(hit.record.filename.removesuffix(".pdf"), hit.page_number) for hit in hits}


def find_filenames(library, query, **settings):
    return [document.record.filename for document in library.search(query, by="document", **settings).documents]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("glacier moraine", {("paper", 1)}),
        ("moraine NOT glacier", {("thesis", 251), ("notes", 1)}),
        ("moraine AND (alone OR study)", {("notes", 1), ("paper", 1)}),
        ('"leaves a moraine"', {("paper", 1)}),
        ('"moraine leaves"', set()),
        ("prair* OR aloen~", {("notes", 1), ("notes", 2)}),
        ("C++ 10.1000/x:y", {("paper", 2)}),
        ("cheval", {("notes", 2)}),
        ("京都", {("about", 1)}),
        ("neve", {("about", None)}),
        ("typo", set()),
    ],
)
def test_queries(library, query, expected):
    assert find_pages(library, query) == expected


@pytest.mark.parametrize(
    "filters", [{"files": ("AB*.pdf",)}, {"authors": ("Bo Sample",)}, {"authors": ("example",)}, {"years": (2019,)}]
)
def test_filters(library, filters):
    assert find_pages(library, "東京 OR moraine", **filters) == {("about", 1)}
    assert find_pages(library, "東京 OR moraine", access=("embargoed",), **filters) == set()


def test_document_search_matches_terms_on_different_pages(library):
    assert sorted(find_filenames(library, "glacier moraine")) == ["paper.pdf", "thesis.pdf"]
    assert find_filenames(library, "moraine -glacier") == ["notes.pdf"]
    assert find_filenames(library, "survey 東京") == ["about.pdf"]


def test_a_long_document_does_not_displace_other_results(library):
    results = library.search("glacier", by="document", limit=2, facets=True)
    assert [(document.hit_count, len(document.hits)) for document in results.documents] == [(250, 3), (1, 1)]
    assert (results.total, results.facets["access"]) == (2, [("unmanaged", 2)])
    assert find_filenames(library, "glacier", offset=1) == ["paper.pdf"]


def test_pagination_returns_each_hit_once(library):
    hits = [hit for offset in (0, 100, 200) for hit in library.search("glacier", limit=100, offset=offset).hits]
    assert len({(hit.record.doc_id, hit.page_number) for hit in hits}) == len(hits) == 251


def test_matches_and_rows_agree_with_the_table(library):
    (hit,) = library.search("leaves studies").hits
    (row,) = library.rows("pages", hit.record.doc_id, page_number=1)
    assert row in read_rows(library.output.root, "pages") and row["text"] == hit.text
    assert [(match.start, match.end) for match in hit.matches] == find("leaves studies", hit.text)
    for match, word in zip(hit.matches, (row["words"][2], row["words"][7]), strict=True):
        assert match.boxes == [pytest.approx([word[side] for side in ("x0", "top", "x1", "bottom")], abs=0.01)]
    assert library.page(hit.record.doc_id, 2, "leaves").matches == []
    assert library.page(hit.record.doc_id, 3) is library.record("no such id") is None


def test_random_queries_return_matches_or_raise_query_error(library):
    rng, non_empty_count = random.Random(1), 0
    parts = [*'"()*~-+:\\[]^? ', " ", " AND ", " OR ", " NOT ", "moraine", "gla", "ice", "C++", "東", "\udcff", "\0"]
    for _ in range(400):
        query = "".join(rng.choices(parts, k=rng.randint(1, 7)))
        try:
            hits = library.search(query, Filters(files=("*", query)), by="document", hits_per_document=1).hits
        except QueryError:
            continue
        assert all(hit.matches for hit in hits) or not query.strip(), query
        non_empty_count += bool(hits)
    assert non_empty_count > 30


def test_searches_are_consistent_during_an_ingest(run_local_ingest, input_directory, output_directory):
    run_local_ingest(
        write_files(input_directory, {"a.pdf": make_pdf("first"), "b.pdf": make_pdf("steady")}), output_directory
    )
    library = Library(output_directory, Audience.PUBLIC)
    fingerprint = library.refresh_index()
    with ThreadPoolExecutor(3) as threads:
        ingest = threads.submit(
            run_local_ingest, write_files(input_directory, {"a.pdf": make_pdf("replacement")}), output_directory
        )

        def poll_totals():
            totals = {library.search("first OR replacement OR steady").total}
            while not ingest.done():
                totals.add(library.search("first OR replacement OR steady").total)
            return totals

        assert [future.result() for future in [threads.submit(poll_totals) for _ in range(2)]] == [{2}, {2}]
    assert ingest.result().read == 1 and library.refresh_index() != fingerprint
    assert (find_pages(library, "first"), find_pages(library, "replacement")) == (set(), {("a", 1)})


def test_only_new_shards_are_indexed(run_local_ingest, input_directory, output_directory, monkeypatch):
    monkeypatch.setattr("transforms.execution.planning.shards.SMALL_SHARD_BYTES", 0)
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("first")}), output_directory)
    Library(output_directory, Audience.OPERATOR).refresh_index()
    before = {
        file: file.stat().st_mtime_ns
        for file in (output_directory / "_search").glob("*.entries")
        if file.stat().st_size
    }
    run_local_ingest(write_files(input_directory, {"b.pdf": make_pdf("second")}), output_directory)
    assert find_pages(Library(output_directory, Audience.OPERATOR), "page") == {("a", 1), ("b", 1)}
    assert before and before == {file: file.stat().st_mtime_ns for file in before}


@pytest.mark.parametrize("pattern", ["*.idx", "*.entries", "*.json", "*"])
def test_a_corrupt_index_is_rebuilt(library, output_directory, pattern):
    library.refresh_index()
    shutil.copytree(library.output.root, output_directory)
    for file in (output_directory / "_search").glob(pattern):
        file.write_bytes(b"")
    assert find_pages(Library(output_directory, Audience.OPERATOR), "alone") == {("notes", 1)}


def test_text_without_coordinates_matches_without_boxes(library):
    (hit,) = library.search("crevasse").hits
    assert [(hit.text[start:end], boxes) for start, end, boxes in hit.matches] == [("crevasse", [])]


@pytest.mark.parametrize(
    ("query", "text", "line_count"),
    [('"well known"', "wellknown", 2), ('"well known exampl*"', "wellknown example", 3)],
)
def test_a_phrase_matches_across_a_hyphenated_line_break(library, query, text, line_count):
    (hit,) = library.search(query).hits
    matches = [(hit.text[match.start : match.end], len(match.boxes)) for match in hit.matches]
    assert (hit.record.filename, matches) == ("hyphenated.pdf", [(text, line_count)])
