"""Publish to a real Solr with authentication, through a proxy that counts documents and injects faults."""

import http.server
import json
import logging
import math
import re
import subprocess
import sys
import threading
import uuid

import pytest
import urllib3

from pipelines import publish
from schemas.codes import RunError
from tests.services.servers.solr import run_solr
from tests.sinks.scenarios import Scenarios, publish_to, write_repository
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files
from tests.support.running import PROJECT
from tests.support.tables import dump_output, read_rows, read_texts
from tests.web.sample_inputs import STAFF
from transforms.sinks.solr_fields import FINGERPRINT_FIELD

USER, PASSWORD = "publisher", "hunter2/@#"


class Proxy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        collection, body = self.server.collection, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if body.startswith(b"[") and not collection.accept_documents(json.loads(body)):
            return self.send_error(503)
        url = f"http://127.0.0.1:{collection.solr.port}{self.path}"
        response = urllib3.request(self.command, url, body=body or None, headers=dict(self.headers), timeout=60)
        self.send_response(response.status)
        self.end_headers()
        return self.wfile.write(response.data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Collection:
    def __init__(self, solr, port):
        self.solr, self.name = solr, f"c{uuid.uuid4().hex}"
        solr.create_collection(self.name)
        self.options = {"solr": f"http://127.0.0.1:{port}/solr/{self.name}"}
        self.rows_sent, self.remaining_batches, self._lock = 0, math.inf, threading.Lock()

    def accept_documents(self, documents):
        with self._lock:
            self.remaining_batches -= 1
            self.rows_sent += len(documents) * (self.remaining_batches >= 0)
            return self.remaining_batches >= 0

    def send_request(self, path, body=None, **parameters):
        return self.solr.send_request(f"{self.name}/{path}", body, **parameters)

    def query_documents(self, query="*:*"):
        return self.send_request("select", q=query, rows=1000, sort="id asc")["response"]["docs"]

    def list_texts(self):
        return sorted(document.get("text", "") for document in self.query_documents("kind:page"))

    def dump_contents(self):
        return str(self.query_documents())

    def delete_rows_with(self, word):
        self.send_request("update", {"delete": {"query": f"text:{word}"}}, commit="true")

    def add_foreign_data(self):
        foreign_documents = [
            {"id": f"{document['id']}x", "doc_id": document["doc_id"], "text": "foreign"}
            for document in self.query_documents()
        ]
        self.send_request("update", foreign_documents, commit="true")


@pytest.fixture(scope="module")
def solr(tmp_path_factory):
    with run_solr(tmp_path_factory.mktemp("solr"), f"{USER}:{PASSWORD}") as solr:
        yield solr


@pytest.fixture
def server(solr, monkeypatch):
    monkeypatch.setenv("SOLR_USER", USER)
    monkeypatch.setenv("SOLR_PASSWORD", PASSWORD)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.collection = Collection(solr, proxy.server_port)
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy.collection
        proxy.shutdown()


class TestSolr(Scenarios):
    pass


def write_theses(directory):
    site = Database()
    for number, readers in enumerate(({}, {"readers": STAFF})):
        site.collection = site.add_object("collection", f"c{number + 5}", name=f"Shelf {number}", **readers)
        item = site.add_item(str(number), f"Title \x01 {number}")
        for field, value in {"contributor.author": "Port Archive", "creator": "Survey", "date.issued": "2021"}.items():
            site.add_value(item, f"dc.{field}", value)
        site.add_value(item, "dc.subject.lcsh", "tides " * 9000 * number or "Tides")
        site.add_value(item, "dc.publisher", "Harbour Press")
        site.add_file(item, f"{number}.pdf", make_pdf(texts=["hay", f"a needle {number}"], images={1: [1], 2: [1]}))
    return site.write_dump(directory)


def test_pages_and_images_have_item_metadata_for_facets(run_ingest, server, input_directory, output_directory):
    run_ingest(write_theses(input_directory), output_directory, **server.options)
    parameters = {"facet": "true", "facet.field": ["kind", "author", "year", "collection"], "json.nl": "map"}
    assert server.send_request("select", q="*:*", **parameters)["facet_counts"]["facet_fields"] == {
        "kind": {"page": 4, "image": 2},
        "author": {"Port Archive": 6, "Survey": 6},
        "year": {"2021": 6},
        "collection": {"Shelf 0": 3},
    }
    (image,) = server.query_documents("kind:image AND subject:Tides")
    assert (image["page_numbers"], image["image_number"], image["title"]) == ([1, 2], 1, "Title \x01 0")


def test_the_documented_example_finds_the_boxes_of_a_hit(
    run_ingest, server, input_directory, output_directory, tmp_path
):
    run_ingest(
        write_files(tmp_path / "foreign", {"b.pdf": make_pdf(texts=["sediment"])}), tmp_path / "other", **server.options
    )
    write_files(input_directory, {"a.pdf": make_pdf(texts=["hay", "fine sediment here"])})
    run_ingest(input_directory, output_directory, **server.options)
    (example,) = re.findall(r"```python\n(import json.*?)```", (PROJECT / "docs/publishing.md").read_text(), re.DOTALL)
    example = example.replace("http://localhost:8983/solr/pages", server.options["solr"])
    example = example.replace("fields=query", f"fields=query, headers={server.solr.authorization}")
    example = example.replace('"sediment"', '"(sediment AND kind:page) OR page_number:1"')
    program = f"import sys; sys.path.insert(0, {str(PROJECT)!r})\n{example}"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=output_directory.parent, capture_output=True, text=True, check=True
    )
    word = read_rows(output_directory, "pages")[1]["words"][1]
    assert json.loads(result.stdout) == ["a.pdf", 2, [[round(word[side], 2) for side in ("x0", "top", "x1", "bottom")]]]


def test_fields_are_mapped_to_an_existing_schema(run_ingest, server, input_directory, output_directory):
    server.send_request("schema", {"add-field": {"name": "author", "type": "string", "multiValued": False}})
    names = {"text": "content_txt_en", "title": "", "metadata.dc.publisher": "press"}
    run_ingest(write_theses(input_directory), output_directory, solr_fields=names, **server.options)
    (page,) = server.query_documents('content_txt_en:"needles 0"')
    assert (page["author"], page["press"]) == ("Port Archive; Survey", ["Harbour Press"])
    assert {"text", "title"}.isdisjoint(field["name"] for field in server.send_request("schema/fields")["fields"])


@pytest.mark.parametrize(
    "settings",
    [
        {"defaults": {"defType": "edismax", "fq": "kind:image", "group": True, "group.field": "id"}},
        {"appends": {"fq": ["-filename:thesis.pdf", "{!collapse field=doc_id}"]}},
    ],
)
def test_request_handler_defaults_do_not_hide_published_rows(
    settings, run_ingest, server, input_directory, output_directory
):
    run_ingest(write_repository(input_directory), output_directory, **server.options)
    server.send_request(
        "config", {"update-requesthandler": {"name": "/select", "class": "solr.SearchHandler"} | settings}
    )
    server.delete_rows_with('"open page 2"')
    run_ingest(write_repository(input_directory, readers=STAFF), output_directory)
    assert publish_to(output_directory, server)[1:4] == (1, 1, 2)
    documents = server.send_request("query", q="*:*")["response"]["docs"]
    assert sorted(document["text"] for document in documents) == read_texts(output_directory)


def test_fingerprints_are_fetched_in_batches(run_ingest, server, input_directory, output_directory, monkeypatch):
    write_files(input_directory, {f"{number}.pdf": make_pdf(f"n{number}") for number in range(20)})
    run_ingest(input_directory, output_directory, **server.options)
    monkeypatch.setattr("transforms.sinks.solr._FACET_LIMIT", 3)
    assert publish_to(output_directory, server)[1:4] == (0, 20, 0)


def test_nothing_is_sent_if_the_fingerprint_field_has_no_doc_values(
    run_ingest, server, input_directory, output_directory
):
    server.send_request(
        "schema",
        {"add-field": {"name": FINGERPRINT_FIELD, "type": "string", "docValues": False, "uninvertible": False}},
    )
    with pytest.raises(RunError, match="with docValues"):
        run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory, **server.options)
    assert server.rows_sent == 0


def test_a_field_that_cannot_be_added_is_reported(run_ingest, server, input_directory, output_directory):
    server.send_request("schema", {"delete-dynamic-field": {"name": "*_i"}, "delete-field-type": {"name": "pint"}})
    with pytest.raises(RunError, match=r"Add these fields.* page_number .*'pint' not found"):
        run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory, **server.options)


def test_a_rejected_document_does_not_affect_others_and_is_retried(
    run_ingest, server, input_directory, output_directory
):
    server.send_request("schema", {"add-field": {"name": "text", "type": "pint"}})
    write_files(input_directory, {"a.pdf": make_pdf(texts=["11", "22", "three", "44", "55"])})
    run_ingest(input_directory, output_directory)
    outcome = publish_to(output_directory, server)
    ((key, filename, reason),) = outcome.rejected
    assert (outcome.sent, key[-3:], filename, "three" in reason) == (4, "-p3", "a.pdf", True)
    assert server.list_texts() == [11, 22, 44, 55]
    sent_before, again = server.rows_sent, publish_to(output_directory, server)
    assert (again.rejected[0].key, again.unchanged, server.rows_sent) == (key, 4, sent_before + 1)


def test_the_password_is_used_but_not_logged_or_stored(
    run_ingest, server, input_directory, output_directory, monkeypatch, capsys, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.delenv("SOLR_USER")
    monkeypatch.delenv("SOLR_PASSWORD")
    url = server.options["solr"].replace("//", f"//{USER}:{PASSWORD}@")
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory, solr=url)
    assert server.list_texts() == ["doc page 1"]
    assert publish.main([str(output_directory), "--solr", url.replace("hunter2", "hunter2x")]) == 1
    assert publish.main([str(output_directory), "--solr", f"{url}x"]) == 1
    message = "".join(capsys.readouterr())
    assert "Access denied (HTTP 401)" in message
    assert "no such collection" in message
    assert "hunter2" not in message + caplog.text + dump_output(output_directory)


def test_a_busy_or_slow_server_is_retried(run_ingest, server, input_directory, output_directory):
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    responses, release_event = [True, False], threading.Event()
    server.accept_documents = lambda documents: responses.pop()
    assert publish_to(output_directory, server).sent == 1
    assert responses == []
    server.delete_rows_with("page")
    server.accept_documents = lambda documents: release_event.wait()
    with pytest.raises(RunError, match=r"attempt 2\. No response within 2 s"):
        publish_to(output_directory, server, sink_timeout=2, sink_retries=1)
    release_event.set()
