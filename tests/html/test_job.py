import base64
import gzip
import json

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam.testing.util import assert_that, equal_to

from pipelines.runners import new_pipeline, run_to_end
from schemas import limits
from schemas.html import HtmlOptions
from tests.html.pages import ARTICLE, CrashingRecord, build_web_page
from tests.html.test_boilerpipe import build_pipelet
from tests.support.exports import build_saf
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import ingest_in_process, run_python
from tests.support.tables import assert_consistent, read_rows_by_file, read_statuses
from transforms.html.batches import read_in_worker
from transforms.html.extract import ExtractHtml
from transforms.workers.pool import get_shared_pool, manage_pools
from transforms.workers.supervisor import ResourceLimits

LONG = "\n\n".join(f"Paragraph {number} of a long text." for number in range(90_000))


def format_json_lines(*records):
    return "".join(f"{record if isinstance(record, str) else json.dumps(record)}\r\n" for record in records)


def read_texts_by_file(output_directory):
    return {name: [row["text"] for row in rows] for name, rows in read_rows_by_file(output_directory, "pages").items()}


def test_html_and_text_share_tables_with_pdfs_and_are_reprocessed_separately(tmp_path):
    files = {
        "a.pdf": make_pdf(),
        "page.html": build_web_page(head="<meta name=date content=2020-03-04>").encode("cp1252"),
        "saved": build_web_page().encode("utf-16"),
        "in.zip": make_zip({"page.xhtml": build_web_page().encode()}),
        "links.html": b"<li><a href=x>link</a>" * 21_000,
        "empty.html": b"",
        "notes.txt": "Use <body> in a café\r\n\fTwo\r\n".encode("utf-8-sig"),
        "long.txt": LONG.encode(),
        "format.txt": b"Such a file starts with %PDF-1.4 and goes on with 1 0 obj.",
        "passwords.txt": b"hunter2",
        "key.pem": b"secret",
        "crawl.jsonl": format_json_lines({"html": build_web_page()}).encode(),
    }
    input_directory, output_directory = tmp_path / "in", tmp_path / "out"
    write_files(input_directory, files)
    ingest_in_process(input_directory, output_directory, password_file=input_directory / "passwords.txt")
    assert_consistent(output_directory)
    assert {
        name: outcome for name, outcome in read_statuses(output_directory, input_directory).items() if outcome != "ok"
    } == {
        "links.html": "truncated",
        **dict.fromkeys(("passwords.txt", "key.pem", "crawl.jsonl"), "skipped"),
    }
    texts, pages, documents = (
        read_texts_by_file(output_directory),
        read_rows_by_file(output_directory, "pages"),
        read_rows_by_file(output_directory, "documents"),
    )
    assert texts["page.html"] == texts["saved"] == texts["page.xhtml"] == [ARTICLE]
    assert texts["format.txt"] == [files["format.txt"].decode()]
    assert texts["notes.txt"] == ["Use <body> in a café", "Two"]
    assert "\n\n".join(texts["long.txt"]) == LONG
    assert max(map(len, texts["long.txt"])) <= limits.TEXT_PAGE_CHARACTERS
    assert [pages[name][0]["status"] for name in ("links.html", "empty.html")] == ["truncated", "blank"]
    document = documents["page.html"][0]
    assert (document["title"], document["language"], str(document["created"].date())) == (
        "Quarry opens",
        "en",
        "2020-03-04",
    )
    assert documents["crawl.jsonl"][0]["media_type"] == "application/jsonl"

    assert ingest_in_process(input_directory, output_directory, html="all", html_field="html").read == 6
    assert read_texts_by_file(output_directory)["crawl.jsonl#1"] == [f"Home\nWorld\nSport\nQuarry opens\n{ARTICLE}"]
    assert read_texts_by_file(output_directory)["page.html"] == read_texts_by_file(output_directory)["crawl.jsonl#1"]
    assert "crawl.jsonl" not in read_statuses(output_directory, input_directory)
    assert ingest_in_process(input_directory, output_directory, images="png").read == 0
    (input_directory / "long.txt").write_text("Short now")
    ingest_in_process(input_directory, output_directory, markdown=True)
    assert read_rows_by_file(output_directory, "pages")["notes.txt"][1]["markdown"].strip() == "Two"


def test_each_record_is_a_document_and_a_bad_one_is_an_error(tmp_path):
    russian = "<p>Привет".encode("koi8-r")
    mixed = format_json_lines(
        {"html": build_web_page(), "url": "a", "tags": ["b"]},
        "",
        '{"html": "cut',
        {"other": build_web_page()},
        {"html": 5},
        [],
        {"body": "<p>one<p>two", "_parameters": {"inputName": "body", "maxParserBlocks": 1}},
        {"html": "x", "_parameters": {"maxParserBlocks": "many"}},
        {"html": base64.b64encode(russian).decode(), "http.encoding": "koi8-r"},
    )
    two = format_json_lines({"html": "<p>é"}, {"html": "<p>ü"})
    files = {
        "a.jsonl": mixed.encode("utf-8-sig"),
        "wide.jsonl": two.encode("utf-16"),
        "in.zip": make_zip({"b.json.gz": gzip.compress(two.encode())}),
        "settings.json": b'{\n "html": 1\n}',
        "cut.parquet": b"PAR1 and no more",
    }
    input_directory, output_directory = tmp_path / "in", tmp_path / "out"
    write_files(input_directory, files)
    table = pa.table({"html": [russian, None] * 20, "http": [{"encoding": "text/html; charset=KOI8-R"}] * 40})
    pq.write_table(table, input_directory / "c.parquet", row_group_size=25)
    config = tmp_path / "pipelet.xml"
    settings = {"inputType": "ATTACHMENT", "inputName": "html", "encodingAttribute": "http.encoding"}
    config.write_text(build_pipelet(filter="KeepEverything", **settings))
    ingest_in_process(input_directory, output_directory, boilerpipe_config=config)
    assert_consistent(output_directory)
    assert {
        name: outcome for name, outcome in read_statuses(output_directory, input_directory).items() if outcome != "ok"
    } == {
        **{f"a.jsonl!/{line}": "bad_record" for line in (3, 4, 5, 6, 8)},
        **{f"c.parquet!/{row}": "bad_record" for row in range(2, 41, 2)},
        "a.jsonl!/7": "truncated",
        "settings.json": "skipped",
        "cut.parquet": "file_damaged",
    }
    texts = read_texts_by_file(output_directory)
    assert texts["a.jsonl#9"] == texts["c.parquet#1"] == texts["c.parquet#39"] == ["Привет"]
    assert texts["a.jsonl#7"] == ["one"]
    assert texts["wide.jsonl#2"] == texts["b.json.gz#2"] == ["ü"]
    assert [
        tuple(entry.values()) for entry in read_rows_by_file(output_directory, "documents")["a.jsonl#1"][0]["metadata"]
    ] == [
        ("url", "a"),
        ("tags", '["b"]'),
    ]
    (input_directory / "a.jsonl").write_bytes(files["a.jsonl"] + format_json_lines({"html": "new"}).encode())
    assert ingest_in_process(input_directory, output_directory).read == 1
    assert read_texts_by_file(output_directory)["a.jsonl#10"] == ["new"]


def test_two_extractors_are_refused_before_work_starts(tmp_path):
    flags = ("--boilerpipe-filter=article", "--boilerpipe-filter=canola")
    result = run_python("-m", "pipelines.ingest", "--input", tmp_path, "--output", tmp_path / "out", *flags)
    assert (result.returncode, "only one extractor" in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_worker_does_not_import_the_html_parser_at_startup():
    loaded = run_python("-c", "import sys, transforms.execution.range_extraction; print(*sys.modules)").stdout.split()
    assert "transforms.execution.range_extraction" in loaded
    assert not [name for name in loaded if name.startswith(("transforms.html", "w3lib"))]


def test_transform_adds_text_and_tags_invalid_records():
    as_bytes = {"outputName": "plain", "outputType": "ATTACHMENT"}
    records = [
        {"id": 1, "html": build_web_page()},
        {"id": 2, "html": build_web_page().encode(), "_parameters": as_bytes},
        {"id": 3},
    ]
    with manage_pools(1, should_prestart=False):
        pipeline = new_pipeline("DirectRunner", ())
        outputs = pipeline | beam.Create(records) | ExtractHtml(HtmlOptions(html_field="html"), workers=1)
        read = outputs.records | "read" >> beam.Map(lambda r: (r.get("text"), r.get("plain"), r["_html"]["title"]))
        assert_that(read, equal_to([(ARTICLE, None, "Quarry opens"), (None, ARTICLE.encode(), "Quarry opens")]))
        failed = outputs.errors | "failed" >> beam.Map(lambda error: (error["record"], error["code"]))
        assert_that(failed, equal_to([({"id": 3}, "bad_record")]), label="errors")
        run_to_end(pipeline)


def test_worker_crash_fails_only_the_causing_record():
    records = [{"html": "a"}, CrashingRecord(), {"html": "b"}]
    with manage_pools(1, should_prestart=False):
        pool = get_shared_pool(1)
        future = pool.submit(read_in_worker, pool, records, HtmlOptions(html_field="html"), ResourceLimits(60, 4 << 30))
        assert [outcome.code or outcome.fields["text"] for outcome in future.result()] == ["a", "worker_crashed", "b"]


def test_only_unrestricted_originals_of_a_dspace_item_are_read(tmp_path):
    names = ("open.html", "closed.html", "closed.txt", "closed.jsonl", "derived.txt", "unlisted.txt")
    files = {name: json.dumps({"html": name}).encode() for name in names}
    restricted = [f"{name}\tpermissions:-r 'Staff'" for name in names[1:4]]
    contents = "\n".join(["open.html", *restricted, "derived.txt\tbundle:TEXT"])
    write_files(tmp_path / "in", build_saf("item", files, contents, handle="1/2"))
    ingest_in_process(tmp_path / "in", tmp_path / "out", html_field="html")
    assert list(read_texts_by_file(tmp_path / "out")) == ["open.html"]
