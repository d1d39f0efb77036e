import contextlib
import io
import threading

import lxml.html
import pikepdf
import pytest
from PIL import Image

from schemas.search import Audience
from tests.support.dumps import Database
from tests.support.files import make_pdf
from tests.support.tables import read_rows
from tests.web.sample_inputs import MARKUP, STAFF, write_all_access_levels
from transforms.search.library import Library
from transforms.web import limits
from transforms.web.app import create_app
from transforms.web.files import FileService

FILE_ROUTES = ("pages/1.png", "pages/1.png?size=small", "images/1.png", "download", "download?pages=1&q=common")
PUBLIC_FILES = {"open.pdf", "open-inner.pdf", "open-broken.pdf", "plain.pdf", "gone.pdf", "markup.pdf"}


@contextlib.contextmanager
def open_client(output_directory, audience=Audience.PUBLIC):
    library = Library(output_directory, audience)
    with contextlib.closing(FileService(library)) as files:
        yield create_app(library, files, ["search.example.org"]).test_client()


@pytest.fixture(scope="module")
def base_directory(run_local_ingest, tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    run_local_ingest(write_all_access_levels(directory / "in"), directory / "out", include_closed=True)
    (directory / "in/gone.pdf").unlink()
    return directory


@pytest.fixture(scope="module")
def client(base_directory):
    with open_client(base_directory / "out") as client:
        yield client


@pytest.fixture(scope="module")
def doc_ids(base_directory):
    return {row["filename"]: row["doc_id"] for row in read_rows(base_directory / "out", "documents")}


def list_filenames(response):
    return sorted(result["document"]["filename"] for result in response["results"])


def test_no_route_exposes_a_hidden_file_or_its_attachments(client, base_directory):
    hidden = [row for row in read_rows(base_directory / "out", "documents") if "secret" in row["filename"]]
    assert len(hidden) == 15 and sum(row["status"] == "ok" for row in hidden) >= 5
    not_found = client.get(f"/api/documents/{'0' * 32}")
    conditional_headers = {"If-None-Match": "*"}
    for row in hidden:
        path = f"/documents/{row['doc_id']}"
        for route in (*(f"{path}/{suffix}" for suffix in FILE_ROUTES), f"{path}?page=1", f"/api{path}?page=1"):
            assert client.get(route).status_code == client.get(route, headers=conditional_headers).status_code == 404, (
                route
            )
        response = client.get(f"/api{path}?q=common")
        if row["filename"] == "secret-embargoed.pdf":
            assert response.json["document"]["title"] == "Awaited title" and response.json["page"] is None
            html = client.get(path)
            assert html.status_code == 200 and "secret" not in response.text + html.text
        else:
            assert (response.status_code, response.data) == (404, not_found.data)
        assert client.get(f"/api/images?file={row['doc_id']}").json["total"] == 0


def test_lists_and_counts_include_only_public_files(client):
    all_results = client.get("/api/search").json
    assert list_filenames(all_results) == sorted(["", *PUBLIC_FILES])
    access = {facet["value"]: facet["documents"] for facet in all_results["facets"]["access"]}
    assert access == {"public": 3, "unmanaged": 3, "embargoed": 1}
    assert list_filenames(client.get("/api/search?q=common").json) == ["open-inner.pdf", "open.pdf"]
    for query in ("q=secret", "q=secr*", "q=secret&by=page", "file=secret*", "author=secret", "access=unlisted"):
        response = client.get(f"/api/search?{query}").json
        assert response["total"] == 0 and not any(response["facets"].values())
    report = client.get("/api/report").json
    assert (sum(report["documents"].values()), report["pages"], report["images"]) == (6, {"ok": 9}, 32)
    assert [[example["filename"] for example in cause["examples"]] for cause in report["causes"]] == [
        ["open-broken.pdf"]
    ]


def test_no_response_contains_a_local_path_or_hidden_text(client, base_directory, doc_ids):
    paths = ["/", "/?q=common", "/?q=title&by=page", "/images", "/report", "/api/search", "/api/images", "/api/report"]
    paths += [f"{api}/documents/{doc_ids[name]}" for name in PUBLIC_FILES for api in ("", "/api")]
    for path in paths:
        response = client.get(path)
        assert (
            response.status_code == 200 and base_directory.name not in response.text and "secret" not in response.text
        ), path
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    download = client.get(f"/documents/{doc_ids['gone.pdf']}/download")
    assert (
        download.status_code == 410
        and "changed or removed" in download.text
        and base_directory.name not in download.text
    )


def test_assume_public_exposes_only_unknown_access(base_directory):
    with open_client(base_directory / "out", Audience.ASSUME_PUBLIC) as client:
        assert list_filenames(client.get("/api/search?q=secret+common").json) == [
            "secret-inner.pdf",
            "secret-unknown.pdf",
        ]
        assert client.get("/api/report").json["images"] == 34


def test_restricting_a_file_while_serving_hides_it_on_every_route(run_local_ingest, input_directory, output_directory):
    def ingest(**file_options):
        database = Database()
        database.add_file(
            database.add_item("1"), "a.pdf", make_pdf("needle", images={1: [1]}, image_side=32), **file_options
        )
        run_local_ingest(database.write_dump(input_directory), output_directory)

    def get_route_results():
        totals = [client.get(path).json["total"] for path in ("/api/search?q=needle", "/api/images")]
        return (
            *totals,
            client.get("/api/report").json["images"],
            client.get(image_url, headers=conditional_headers).status_code,
        )

    ingest()
    with open_client(output_directory) as client:
        image_url = f"/documents/{read_rows(output_directory, 'documents')[0]['doc_id']}/pages/1.png"
        conditional_headers = {"If-None-Match": client.get(image_url).headers["ETag"]}
        assert get_route_results() == (1, 1, 1, 304)
        ingest(readers=STAFF)
        assert get_route_results() == (0, 0, 0, 404)


def test_document_text_and_queries_are_escaped(client, doc_ids):
    for path in ("/", f"/documents/{doc_ids['markup.pdf']}"):
        for query in ("hostile", f'{MARKUP} OR "><b>'):
            page = lxml.html.fromstring(client.get(path, query_string={"q": query}).text)
            assert MARKUP in page.find(".//main").text_content()
            assert not page.xpath("//body//script | //*[@onerror]") and page.get_element_by_id("query").value == query


def test_match_navigation_is_ordered_in_both_directions(client, doc_ids):
    def follow_links(direction, position):
        while position:
            response = client.get(
                f"/api/documents/{doc_ids['plain.pdf']}", query_string={"q": "needle"} | position
            ).json
            yield response["page"]["page_number"], response["match"], response["position"]
            position = response[direction]

    assert list(follow_links("next", {"match": 1})) == [(1, 1, 1), (1, 2, 2), (3, 1, 3)]
    assert list(follow_links("previous", {"page": 2})) == [(2, 0, 0), (1, 2, 2), (1, 1, 1)]


def test_only_page_search_requires_all_terms_on_one_page(client):
    assert [client.get(f"/api/search?q=hay+thread{by}").json["total"] for by in ("", "&by=page")] == [1, 0]


@pytest.mark.parametrize(("pages", "highlights"), [("", [2, 0, 1]), ("3, 1 - 2, 3", [1, 2, 0]), ("2", [0])])
def test_a_download_has_the_selected_pages_and_their_highlights(client, doc_ids, pages, highlights):
    response = client.get(f"/documents/{doc_ids['plain.pdf']}/download", query_string={"q": "needle", "pages": pages})
    with response, pikepdf.open(io.BytesIO(response.data)) as copy:
        assert [len(page.get("/Annots", ())) for page in copy.pages] == highlights
    assert response.headers["Content-Disposition"].startswith("attachment; filename=plain-")


def test_a_link_downloads_only_the_matching_pages(client, doc_ids):
    page = lxml.html.fromstring(client.get(f"/documents/{doc_ids['plain.pdf']}?q=needle").text)
    (url,) = page.xpath("//a[.='Pages with matches']/@href")
    with client.get(url) as response, pikepdf.open(io.BytesIO(response.data)) as copy:
        assert [len(page_object.Annots) for page_object in copy.pages] == [2, 1]


def test_the_gallery_lists_each_image_once_and_sizes_are_bounded(client, doc_ids):
    first = client.get("/api/images").json
    second = client.get(f"/api/images?offset={first['next_offset']}").json
    image_keys = [(image["document"]["doc_id"], image["image_number"]) for image in first["images"] + second["images"]]
    assert len(set(image_keys)) == len(image_keys) == first["total"] == 32 and second["next_offset"] is None
    assert client.get("/api/images?q=needle").json["total"] == 30
    for suffix, size in (("images/30.png", (32, 32)), ("pages/1.png?size=small", (270, 360))):
        assert Image.open(io.BytesIO(client.get(f"/documents/{doc_ids['plain.pdf']}/{suffix}").data)).size == size


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/api/search?limit=51", 400, "limit"),
        ("/api/search?offset=1000", 400, "first 1,000"),
        ("/?offset=-1", 400, "offset"),
        ("/?year=soon", 400, "year"),
        ("/?" + "author=a&" * 21, 400, "author"),
        ("/?q=" + "+".join(f"w{number}" for number in range(33)), 400, "at most 32"),
        ("/images?q=aa*+bb*+cc~+dd~+NOT+ee*", 400, "At most 4"),
        ("/?q=***", 400, "no letters"),
        ("/?q=%22C%2B%2B+%00%ff&utm_source=mail&year=", 200, "Nothing was found"),
        ("/?offset=900", 200, "ends before"),
        ("/documents/ID?page=4", 404, "nothing at this address"),
        (f"/documents/ID/pages/{10**30}.png", 404, "nothing at this address"),
        (f"/documents/ID/images/{10**30}.png", 404, "nothing at this address"),
        ("/documents/ID/pages/1.png?size=9000", 400, "size"),
        ("/documents/ID/download?pages=1-999999999", 400, "from 1 to 3"),
        ("/documents/ID/download?pages=3-1", 400, "from 1 to 3"),
        ("/documents/%C3%A9", 404, "nothing at this address"),
        ("/static/../app.py", 404, "not found"),
    ],
)
def test_an_invalid_or_expensive_request_gets_a_message(client, doc_ids, path, status, message):
    response = client.get(path.replace("ID", doc_ids["plain.pdf"]))
    assert response.status_code == status and message in response.text


@pytest.mark.parametrize(
    ("limit", "suffix", "status"),
    [
        ("MAX_SELECTED_PAGES", "download?pages=1-2", 400),
        ("MAX_DOWNLOAD_BYTES", "download", 422),
        ("MAX_IMAGE_BYTES", "images/1.png", 422),
    ],
)
def test_size_limits_are_enforced(client, doc_ids, monkeypatch, limit, suffix, status):
    monkeypatch.setattr(limits, limit, 1)
    assert client.get(f"/documents/{doc_ids['plain.pdf']}/{suffix}").status_code == status


def test_truncated_highlighting_is_reported(client, doc_ids, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HIGHLIGHTED_PAGES", 1)
    assert "only the best are marked" in client.get(f"/documents/{doc_ids['plain.pdf']}?q=needle").text


def test_a_saturated_server_rejects_images_but_serves_searches(base_directory, doc_ids, monkeypatch):
    entered, released = threading.Event(), threading.Event()
    monkeypatch.setattr(limits, "MAX_CONCURRENT_IMAGES", 1)
    monkeypatch.setattr(
        "transforms.web.files.Renderer.render_png", lambda *_: entered.set() or (released.wait() and b"")
    )
    image_url = f"/documents/{doc_ids['plain.pdf']}/pages/1.png"
    with open_client(base_directory / "out") as client:
        first = threading.Thread(target=client.application.test_client().get, args=[image_url], daemon=True)
        first.start()
        entered.wait()
        image_response, search_response = client.get(image_url), client.get("/?q=needle")
        released.set()
        first.join()
        assert (image_response.status_code, image_response.headers["Retry-After"], search_response.status_code) == (
            503,
            "2",
            200,
        )
        assert client.get(image_url).status_code == 200


@pytest.mark.parametrize("path", ["/", "/api/search", "/static/site.css", "/nowhere"])
def test_only_trusted_hosts_are_served(client, path):
    for host in ("other.example", "localhost.other.example", "sub.search.example.org"):
        response = client.get(path, headers={"Host": host, "X-Forwarded-Host": "localhost"})
        assert response.status_code == 400 and "--public-url" in response.text
    for host in ("localhost:8000", "127.0.0.1", "search.example.org"):
        with client.get(path, headers={"Host": host}) as response:
            assert response.status_code == (404 if path == "/nowhere" else 200)
