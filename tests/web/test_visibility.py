"""Leases, private metadata and read-only outputs, through serve, the sinks and the reading API."""

import os
from datetime import date

import pyarrow.parquet as pq
import pytest

from pagequarry import filter_public, read_documents, read_images, read_pages
from schemas.search import Audience, Filters
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files
from tests.support.tables import read_rows
from tests.web.test_routes import open_client
from transforms.search.library import Library
from transforms.sinks.selection import read_records, select_documents
from transforms.store.output import Output
from transforms.store.policy import Policy

LEASE = [("Anonymous", None, "2900-01-01")]


def set_today(monkeypatch, today):
    fixed_date = type("FixedDate", (date,), {"today": staticmethod(lambda: today)})
    for module in ("schemas.search", "transforms.search.library", "transforms.search.index.queries"):
        monkeypatch.setattr(f"{module}.date", fixed_date)


def test_an_expired_lease_is_hidden_without_an_ingest_or_a_restart(
    run_local_ingest, input_directory, output_directory, monkeypatch
):
    database = Database()
    for name, item_options, file_options in (
        ("a", {}, {}),
        ("b", {}, {"readers": LEASE}),
        ("c", {"readers": LEASE}, {}),
    ):
        content = make_pdf(f"needle {name}", images={1: [1]}, image_side=32)
        database.add_file(
            database.add_item(name, f"Title {name}", **item_options), f"{name}.pdf", content, **file_options
        )
    run_local_ingest(database.write_dump(input_directory), output_directory)
    doc_ids = {row["filename"]: row["doc_id"] for row in read_rows(output_directory, "documents")}
    (public_until,) = set(pq.read_table(output_directory / "items")["public_until"].to_pylist()) - {None}

    def assert_public_files(filenames, access_counts):
        for path in ("search?q=needle", "search?q=needle&collection=theses", "search?access=public", "images"):
            assert client.get(f"/api/{path}").json["total"] == len(filenames), path
        facets = client.get("/api/search").json["facets"]
        assert {facet["value"]: facet["documents"] for facet in facets["access"]} == access_counts
        assert [facet["documents"] for facet in facets["collection"]] == [sum(access_counts.values())]
        assert client.get("/api/report").json["pages"] == {"ok": len(filenames)}
        for filename, doc_id in doc_ids.items():
            for route in ("?page=1", "/pages/1.png?size=small", "/images/1.png", "/download"):
                with client.get(f"/documents/{doc_id}{route}") as response:
                    assert response.status_code == (200 if filename in filenames else 404)
                    assert response.headers["Cache-Control"] == "no-store"
        assert select_documents(Output(output_directory), Audience.PUBLIC).documents.keys() == {
            doc_ids[name] for name in filenames
        }
        for read in (read_documents, read_pages, read_images):
            assert {row.filename for row in read(output_directory)} == filenames

    with open_client(output_directory) as client:
        set_today(monkeypatch, public_until)
        assert_public_files(set(doc_ids), {"public": 3})
        set_today(monkeypatch, date.fromordinal(public_until.toordinal() + 1))
        assert_public_files({"a.pdf"}, {"public": 1, "restricted": 1})
    assert set(select_documents(Output(output_directory), Audience.PUBLIC).restricted.values()) == {"b.pdf", "c.pdf"}
    with pytest.warns(UserWarning, match="access is restricted: 2"):
        assert [page.filename for page in filter_public(read_pages(output_directory, include_closed=True))] == ["a.pdf"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, True)
            for name in ("dc.title[en]", "dc.contributor.author", "Date issued", "Année", "pdf:subject", "Shelf 2")
        ),
        *(
            (name, False)
            for name in (
                "author_email",
                "Internal note",
                "date_of_birth",
                "dcterms:provenance",
                "Abstract",
                "Shelf key",
            )
        ),
    ],
)
def test_only_descriptive_and_published_fields_are_public(name, expected):
    assert Policy(("abstract", "*key"), ("shelf*",), False).is_public_field(name) == expected


def test_private_columns_are_visible_only_to_the_operator(run_ingest, input_directory, output_directory):
    def assert_public_fields(expected):
        (document,) = read_rows(output_directory, "documents")
        assert {pair["field"] for pair in document["metadata"]} == set(values)
        metadata = client.get(f"/api/documents/{document['doc_id']}").json["metadata"]
        (record,) = read_records(
            Output(output_directory), Output(output_directory).list_shards("documents")[0], {document["doc_id"]}, {}
        ).values()
        assert set(dict(metadata)) == set(dict(record.metadata)) == expected
        for field, value in values.items():
            assert client.get(f"/api/search?q={value}&by=page").json["total"] == (field in expected)
            results = Library(output_directory, Audience.OPERATOR).search(f"{value} glaciers", facets=True)
            assert (results.total, results.facets["access"]) == (1, [("unmanaged", 1)])
        assert client.get("/api/search").json["facets"]["access"] == [{"value": "unmanaged", "documents": 1}]

    values = {"title": "glaciers", "depositor": "someone", "Shelf Mark": "basement"}
    write_files(
        input_directory,
        {"a.pdf": make_pdf(), "list.csv": f"path,{','.join(values)}\na.pdf,{','.join(values.values())}".encode()},
    )
    run_ingest([], output_directory, input_list=input_directory / "list.csv")
    with open_client(output_directory) as client:
        assert_public_fields({"title"})
        result = run_ingest(
            [], output_directory, input_list=input_directory / "list.csv", publish_fields=["shelf_mark"]
        )
        assert result.read == 0
        assert_public_fields({"title", "Shelf Mark"})


def test_a_read_only_output_is_searched_without_writing_to_it(
    run_local_ingest, input_directory, output_directory, monkeypatch
):
    def list_files():
        return {path: path.stat().st_mtime_ns for path in output_directory.rglob("*")}

    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("first")}), output_directory)
    Library(output_directory, Audience.OPERATOR).refresh_index()
    with monkeypatch.context() as patch:  # File permissions do not apply to root.
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        library = Library(output_directory, Audience.PUBLIC, on_progress=lambda *counts: progress.append(counts))
    progress, files = [], list_files()
    assert library.search("first", Filters(files=("a.pdf",))).total == 1
    assert (progress, list_files()) == ([], files)
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("second")}), output_directory)
    files = list_files()
    assert [library.search(word).total for word in ("first", "second")] == [0, 1]
    assert list_files() == files
