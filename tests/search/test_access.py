import contextlib
import errno

import pytest

from schemas.search import Audience, Filters
from tests.pdf import builders
from tests.support.dumps import Database, build_access_cases
from tests.support.exports import build_saf
from tests.support.files import make_pdf, write_files
from transforms.search.library import Library
from transforms.search.rendering import NotAvailableError, Renderer

EMBARGO = [("Anonymous", "2999-01-01", None)]
HIDDEN_ITEMS = ("closed-item", "withdrawn", "draft", "unlisted")


def build_pdf(name):
    return builders.build_pdf(
        builders.page(builders.draw_text("body text")), info={"Keywords": "inside", "Author": name}
    )


@pytest.fixture(scope="module")
def repository_output(run_local_ingest, tmp_path_factory):
    """An output with every access level, including the text of restricted files."""
    directory = tmp_path_factory.mktemp("site")
    database, access = build_access_cases(9, build_pdf)
    for name, item_options in (("Open Author", {}), ("Hidden Author", {"discoverable": False})):
        item = database.add_item(name.split()[0], "No file", **item_options)
        database.add_value(item, "dc.contributor.author", name)
        database.add_value(item, "dc.date.issued", "2001-05")
    database.write_dump(directory / "in/dump")
    write_files(directory / "in/saf", build_saf("item", {"unknown.pdf": build_pdf("unknown")}, handle="2/unknown"))
    run_local_ingest(directory / "in", directory / "out", include_closed=True)
    return directory / "out", access | {"unknown.pdf": "unknown"}


@pytest.mark.parametrize("query", ["body", "inside"])
@pytest.mark.parametrize("by", ["page", "document"])
@pytest.mark.parametrize(
    ("audience", "visible_levels"),
    [(Audience.PUBLIC, {"public"}), (Audience.ASSUME_PUBLIC, {"public", "unknown"}), (Audience.OPERATOR, None)],
)
def test_hits_and_counts_include_only_visible_documents(repository_output, audience, visible_levels, by, query):
    output_directory, access = repository_output
    expected = {name for name, level in access.items() if visible_levels is None or level in visible_levels}
    results = Library(output_directory, audience).search(query, by=by, limit=100, facets=True)
    assert {hit.record.filename for hit in results.hits} == expected
    assert results.total == sum(count for _, count in results.facets["access"]) == len(expected)
    assert all(bool(hit.record.source) == (visible_levels is None) for hit in results.hits)


def test_a_restricted_file_has_a_public_record_but_no_text(repository_output):
    library = Library(repository_output[0], Audience.PUBLIC)
    (hit,) = library.search('"title of embargoed"', Filters(collections=("theses",))).hits
    record = hit.record
    assert (record.handle, record.access, record.embargo_until) == ("1/embargoed", "embargoed", "2999-01-01")
    assert (record.is_readable, record.filename, record.page_count, record.authors) == (False, "", 0, ())
    assert library.search('"embargoed" body', by="document").total == 0
    assert library.search('"embargoed" -body', by="document").total == 1
    assert library.search("", Filters(files=("embargoed.pdf",))).total == 0
    assert library.page(record.doc_id, 1) is None
    assert library.rows("pages", record.doc_id) == library.hits_in(record.doc_id, "body") == []
    with contextlib.closing(Renderer(library)) as renderer, pytest.raises(NotAvailableError):
        renderer.render_png(record.doc_id, 1, 72)


def test_hidden_items_are_absent_from_hits_facets_and_filters(repository_output):
    operator, public = (Library(repository_output[0], audience) for audience in (Audience.OPERATOR, Audience.PUBLIC))
    for name in HIDDEN_ITEMS:
        (hit,) = operator.search(f'"title of {name}"').hits
        assert (public.search(name).total, public.record(hit.record.doc_id)) == (0, None)
    facets = public.search("", by="document", facets=True).facets
    assert (facets["author"], facets["year"]) == ([("Open Author", 1)], [("2001", 1)])
    assert [library.search("", Filters(authors=("author",))).total for library in (operator, public)] == [2, 1]


def build_thesis_database(**file_options):
    database = Database()
    database.add_file(database.add_item("paper"), "paper.pdf", make_pdf("paper"))
    item = database.add_item("thesis", "Public title")
    database.add_value(item, "local.note", "privatenote")
    database.add_file(item, "thesis.pdf", make_pdf("confidential"), **file_options)
    return database


def read_index_bytes(output_directory):
    return b"".join(file.read_bytes() for file in (output_directory / "_search").iterdir())


@pytest.mark.parametrize("is_disk_full", [False, True])
def test_restricting_a_file_removes_it_from_the_index(
    run_local_ingest, input_directory, output_directory, monkeypatch, is_disk_full
):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "full")

    run_local_ingest(build_thesis_database().write_dump(input_directory), output_directory)
    library = Library(output_directory, Audience.PUBLIC)
    assert library.search("confidential").total == 1 and b"confidential" in read_index_bytes(output_directory)
    if is_disk_full:
        monkeypatch.setattr("transforms.execution.planning.revocation.ShardWriter", raise_disk_full)
    with pytest.raises(OSError) if is_disk_full else contextlib.nullcontext():
        run_local_ingest(build_thesis_database(readers=EMBARGO).write_dump(input_directory), output_directory)
    assert b"onfidential" not in read_index_bytes(output_directory)
    assert [library.search(query).total for query in ("confidential", '"public title"')] == [0, 1]


def test_hiding_a_field_removes_it_from_the_index(run_local_ingest, input_directory, output_directory):
    run_local_ingest(build_thesis_database().write_dump(input_directory), output_directory)
    library = Library(output_directory, Audience.PUBLIC)
    assert library.search("privatenote").total == 1
    run_local_ingest(input_directory, output_directory, hide_fields=["local.note"])
    assert b"privatenote" not in read_index_bytes(output_directory) and library.search("privatenote").total == 0
