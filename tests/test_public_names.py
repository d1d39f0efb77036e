"""The names that users' programs depend on. Adding a name passes; renaming or removing one fails.

Every expectation is a string, so that a refactoring tool does not rename it together with the code.
"""

import dataclasses
import inspect
import json
import pkgutil
import re
import sys

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipelines.__main__ import main
from pipelines.cli.command import execute_command
from pipelines.publish import publish
from pipelines.runners import new_pipeline, run_to_end
from schemas.access import Access
from schemas.codes import Code, DocumentStatus, OcrReason, PageStatus, RunError, Stage, UsageError
from schemas.html import HtmlOptions
from schemas.options import IngestOptions
from schemas.publishing import Sinks
from schemas.search import Audience, TextOrigin
from tests.services.servers.hbase import run_fake_hbase
from tests.support.files import make_pdf, write_files
from tests.support.released_output import extract_released_output, open_web_client
from tests.support.running import WORKERS
from transforms.graph import Ingest
from transforms.html.extract import ExtractHtml
from transforms.job import prepared
from transforms.search.library import Library
from transforms.sinks import solr_fields

# Each importable name, with the parameters that the manual names.
PARAMETERS = {
    "pagequarry:read_documents": "renders include_closed",
    "pagequarry:read_pages": "renders include_closed",
    "pagequarry:read_images": "include_closed",
    "pagequarry:overlay": "page",
    "pagequarry:Document.page_at": "offset",
    "pagequarry:Page.words": "scale",
    "pagequarry:Page.images": "scale",
    "pagequarry:Picture.open": "",
    "pagequarry:RunError": "",
    "pagequarry:UsageError": "",
    "pagequarry:Scale": "",
    "pipelines.ingest:ingest": "beam_flags",
    "pipelines.report:report": "",
    "pipelines.publish:publish": "",
    "pipelines.runners:new_pipeline": "runner",
    "pipelines.runners:code_shipped": "pipeline",
    "pipelines.runners:run_to_end": "pipeline",
    "transforms.graph:Ingest": "job",
    "transforms.graph:FindSources": "job",
    "transforms.graph:PlanWork": "job",
    "transforms.graph:ExtractPages": "job",
    "transforms.graph:WriteShards": "job",
    "transforms.graph:CommitShards": "job",
    "transforms.job:prepared": "",
    "transforms.configuration.layers:load_options": "",
    "transforms.html.extract:ExtractHtml": "",
    "transforms.sinks.graph:WriteToSolr": "output",
    "transforms.sinks.graph:WriteToHBase": "output",
    "transforms.sinks.graph:Publish": "output",
    "transforms.store.access:standing_still": "",
    "transforms.structure.page:from_words": "text width height",
    "transforms.search.library:Library.search": "by facets",
    "transforms.search.library:Library.hits_in": "",
    "transforms.search.library:Library.page": "",
    "transforms.search.library:Library.record": "",
    "transforms.search.library:Library.rows": "",
    "transforms.search.rendering:Renderer.write_pdf": "",
    "transforms.search.rendering:marks_of": "",
    "transforms.search.text.boxes:Words.of": "",
    "transforms.search.text.boxes:Words.boxes": "",
    "transforms.search.text.boxes:Words.matches": "",
    "transforms.search.text.boxes:Words.joins": "",
    "transforms.search.text.matching:find": "",
}
HTML_OPTIONS = """html boilerpipe_filters max_parser_blocks default_encoding html_field encoding_field html_input_type
    html_output_field html_output_type"""
SINK_OPTIONS = """solr hbase assume_public dry_run solr_collection solr_fields hbase_table hbase_family hbase_transport
    hbase_protocol hbase_cell_bytes sink_timeout sink_retries"""
ATTRIBUTES = {
    "pagequarry:Document": """doc_id source filename sha256 media_type status title parent_doc_id handle access metadata
        pages text body page_offsets""",
    "pagequarry:Page": """doc_id filename page_number width_pt height_pt status text text_source ocr_confidence markdown
        language word_count garbled_share text_hash body_start body_end handle access render body""",
    "pagequarry:Picture": "doc_id filename page_number width_px height_px access name data image_id",
    "pagequarry:Word": "text start end box",
    "pagequarry:Placement": "image_id box",
    "pagequarry:Box": "x0 top x1 bottom",
    "schemas.search:Audience": "OPERATOR PUBLIC ASSUME_PUBLIC",
    "schemas.search:Filters": "files collections authors years access",
    "schemas.html:HtmlOptions": HTML_OPTIONS,
    "schemas.publishing:Sinks": SINK_OPTIONS,
    "schemas.options:IngestOptions": f"""{HTML_OPTIONS} {SINK_OPTIONS} inputs output databases assetstores input_list
        config tika_config boilerpipe_config forget sample prune include_closed strict workers runner overrides alerts
        images repeat_images engine markdown page_renders password_file stop_at_damage page_timeout memory_limit ocr
        ocr_languages ocr_redo ocr_images ocr_timeout ocr_dpi ocr_drawn ocr_colour ocr_min_glyphs ocr_max_unmapped
        annotations form_fields bookmarks attachments xfa_only actions font_names incremental_updates revisions
        max_revisions permissions refuse_encrypted_payload sort_by_position detect_angles suppress_duplicates auto_space
        drawn_spaces average_char_tolerance spacing_tolerance drop_threshold hide_fields embargo_fields""",
}
OPTION_VALUES = {
    "images": "original png none",
    "engine": "pdfium pdfminer",
    "html": "main all",
    "html_input_type": "attribute attachment",
    "html_output_type": "attribute attachment",
    "ocr": "auto never only both",
    "ocr_drawn": "all no_text text_only vectors_only",
    "ocr_colour": "gray rgb binary",
    "permissions": "record enforce accessibility",
    "hbase_transport": "buffered framed",
    "hbase_protocol": "binary compact",
}
SINK_FLAGS = """solr solr-collection solr-field hbase hbase-table hbase-family hbase-transport hbase-protocol
    hbase-cell-bytes sink-timeout sink-retries assume-public no-assume-public dry-run no-dry-run strict"""
INGEST_SWITCHES = """prune include-closed strict markdown repeat-images stop-at-damage ocr-redo ocr-images annotations
    form-fields bookmarks attachments xfa-only actions font-names incremental-updates revisions refuse-encrypted-payload
    sort-by-position detect-angles suppress-duplicates auto-space drawn-spaces"""
FLAGS = {
    "--help": "version",
    "ingest --help-all": f"""{SINK_FLAGS} {" ".join(f"{name} no-{name}" for name in INGEST_SWITCHES.split())} input
        output assetstore input-list config tika-config boilerpipe-config forget sample workers runner alerts images
        engine page-renders password-file page-timeout memory-limit html boilerpipe-filter max-parser-blocks
        default-encoding html-field encoding-field html-input-type ocr ocr-languages ocr-timeout ocr-dpi ocr-drawn
        ocr-colour ocr-min-glyphs ocr-max-unmapped max-revisions permissions average-char-tolerance spacing-tolerance
        drop-threshold hide-field embargo-field""",
    "publish --help-all": SINK_FLAGS,
    "migrate --help": "input output assetstore format copy-files strict hide-field embargo-field",
    "report --help": "against json",
    "search --help": """by file collection author year access limit offset json mark-up previews ppi alerts
        password-file""",
    "serve --help": "port public-url assume-public",
}
# In these strings, `parent.{a,b}` stands for `parent.a parent.b`.
CONTAINER_COLUMNS = """handle name short_description introductory_text access dspace_id export source community_ids
    embargo_until public_until"""
COLUMNS = {
    "documents": """doc_id source filename sha256 size_bytes media_type status page_count title author created modified
        language encrypted repaired metadata.{field,value} xmp.{field,value} permissions pdf_version parent_doc_id
        revision access item_id handle bundle format embargo_until""",
    "pages": """doc_id filename page_number page_label width_pt height_pt status text text_source engine
        words.{start,end,x0,top,x1,bottom} images.{image_id,x0,top,x1,bottom} unmapped_glyphs ocr_confidence ocr_reason
        ocr_dpi ocr_rotation has_old_ocr markdown language word_count garbled_share text_hash body_start body_end handle
        access""",
    "images": """doc_id filename image_id page_number image_number image.{bytes,path} format width_px height_px rotation
        ocr_text access""",
    "renders": "doc_id filename page_number image.{bytes,path} width_px height_px ppi handle access",
    "tables": """doc_id filename page_number table_number found_by row_count column_count x0 top x1 bottom handle access
        cells.{row,column,row_span,column_span,text}""",
    "extras": """doc_id filename page_number kind name text label author level target_page x0 top x1 bottom handle
        access""",
    "alerts": "doc_id filename page_number term text found_in start end boxes.{x0,top,x1,bottom} handle access",
    "errors": "doc_id source handle page_number stage code message",
    "items": """item_id handle title state access dspace_id export source metadata.{field,value,language,authority}
        collection_ids last_modified as_of exported_at embargo_until public_until""",
    "collections": f"collection_id {CONTAINER_COLUMNS}",
    "communities": f"community_id {CONTAINER_COLUMNS}",
    "formats": "name media_type description support_level is_internal extensions file_count mismatch_count",
}
STORED_CODES = {
    DocumentStatus: "ok partial failed skipped withheld",
    PageStatus: "ok blank needs_ocr truncated failed",
    OcrReason: "no_text unmapped garbled scanned_area few_glyphs redo requested",
    Stage: "find open text image structure render ocr extras",
    Access: "public unknown unlisted embargoed restricted withdrawn",
    TextOrigin: "page extras record properties",
    Code: """unreadable changed_while_reading outside_input archive_damaged export_damaged file_missing
        checksum_mismatch empty_file encrypted extraction_forbidden encrypted_payload file_damaged page_damaged
        image_damaged needs_ocr bad_record truncated limit_exceeded timeout out_of_memory worker_crashed given_up
        internal_error""",
}
DOCUMENT_FIELDS = (
    "{doc_id,title,filename,authors,year,collections,handle,access,embargo_until,page_count,is_readable,is_pdf,"
    "has_pictures}"
)
API_FIELDS = {
    "/api/search?q=moraine": f"""total next_offset facets.{{collection,year,access}} facets.author.{{value,documents}}
        results.document.{DOCUMENT_FIELDS} results.hit_count results.hits.{{found_in,page_number,width_pt,height_pt}}
        results.hits.snippet.{{text,marks}} results.hits.matches.{{start,end,boxes}}""",
    "/api/documents/{doc_id}?q=the": f"""document.{DOCUMENT_FIELDS} metadata is_complete match position match_count
        previous next.{{page,match}} page.{{page_number,width_pt,height_pt,text,is_cut_short}}
        page.extras.{{text,marks}} page.matches.{{found_in,start,end,boxes}} matching_pages.{{page_number,matches}}""",
    "/api/images": "total is_complete next_offset images",
    "/api/report": """documents pages text_sources lengths images causes.{code,documents}
        causes.examples.{doc_id,filename}""",
    "/api/documents/unknown": "error",
}


def assert_contains_names(actual_names, expected):
    expected_names = set()
    for word in expected.split():
        prefix, _, group = word.partition("{")
        expected_names |= {prefix + name for name in group.removesuffix("}").split(",")}
    assert expected_names - set(actual_names) == set()


def list_attributes(value):
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return [*dir(value), *getattr(value, "model_fields", ()), *(field.name for field in fields)]


def list_json_keys(value, prefix=""):
    for item in value if isinstance(value, list) else ():
        yield from list_json_keys(item, prefix)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield prefix + key
        yield from list_json_keys(item, f"{prefix}{key}.")


def list_columns(fields, prefix=""):
    for field in fields:
        yield prefix + field.name
        item_type = field.type.value_type if pa.types.is_list(field.type) else field.type
        if pa.types.is_struct(item_type):
            yield from list_columns(item_type, f"{prefix}{field.name}.")


@pytest.fixture
def run_command(monkeypatch, capsys):
    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["pagequarry", *map(str, arguments)])
        try:
            status = main()
        except SystemExit as error:
            status = error.code
        return status, capsys.readouterr().out

    return run_main


@pytest.fixture(scope="module")
def released_output(tmp_path_factory):
    return extract_released_output(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def web_client(released_output):
    with open_web_client(released_output) as client:
        yield client


@pytest.fixture(scope="module")
def ingest_result(run_ingest, tmp_path_factory):
    """The job and the Beam result of a run that adds a row to each counted table."""
    root = tmp_path_factory.mktemp("current")
    write_files(root / "inputs", {"a.pdf": make_pdf(images={1: [1]}, image_side=200), "empty.pdf": b""})
    options = IngestOptions(inputs=[root / "inputs"], output=root / "output", ocr="never", workers=WORKERS)
    pipeline = new_pipeline("DirectRunner", [])
    with prepared(options) as job:
        pipeline | Ingest(job)
        return root, job, run_to_end(pipeline)


@pytest.mark.parametrize("name", PARAMETERS)
def test_import_paths_and_parameters(name):
    value = pkgutil.resolve_name(name)
    assert_contains_names(inspect.signature(value).parameters if PARAMETERS[name] else (), PARAMETERS[name])


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attributes_and_option_fields(name):
    assert_contains_names(list_attributes(pkgutil.resolve_name(name)), ATTRIBUTES[name])


@pytest.mark.parametrize("name", OPTION_VALUES)
def test_option_values(name):
    for value in OPTION_VALUES[name].split():
        options = IngestOptions.model_validate({"output": "output", "hbase": "localhost:9090", name: value})
        assert getattr(options, name) == value


@pytest.mark.parametrize("command", FLAGS)
def test_commands_and_flags(run_command, command):
    status, text = run_command(*command.split())
    assert status == 0
    assert_contains_names(re.findall(r"--([a-z-]+)", text), FLAGS[command])


@pytest.mark.parametrize("table", COLUMNS)
def test_tables_and_columns(ingest_result, table):
    schema = pq.read_table(ingest_result[0] / "output" / table).schema
    assert_contains_names(list_columns(schema), COLUMNS[table])


@pytest.mark.parametrize("enum", STORED_CODES)
def test_status_and_error_codes(enum):
    assert_contains_names(enum, STORED_CODES[enum])


def test_beam_counters_and_job_attributes(ingest_result):
    _, job, result = ingest_result
    keys = (counter.key.metric for counter in result.metrics().query()["counters"])
    names = (f"{key.namespace}.{key.name}" for key in keys)
    assert_contains_names(names, "pagequarry.{pages_read,documents,pages,images,errors}")
    assert_contains_names(dir(job), "output")


def test_attributes_of_ingest_and_report_results(run_ingest, ingest_result):
    root = ingest_result[0]
    assert_contains_names(dir(run_ingest(root / "inputs", root / "output")), "pages_read")
    assert_contains_names(dir(pkgutil.resolve_name("pipelines.report:report")(root / "output")), "documents")


def test_attributes_of_search_results(released_output):
    results = Library(released_output, Audience.PUBLIC).search("moraine", by="document")
    assert_contains_names(dir(results), "total hits documents facets")
    assert_contains_names(dir(results.documents[0]), "record score hit_count hits")
    assert_contains_names(dir(results.hits[0]), "record found_in page_number width_pt height_pt score snippet matches")
    assert_contains_names(dir(results.hits[0].record), "doc_id filename title handle access is_readable")


def test_outputs_of_extract_html(run_ingest, tmp_path):
    records = [{"html": "<p>Text</p>"}, {"other": ""}]
    with beam.Pipeline("FnApiRunner") as pipeline:
        outputs = pipeline | beam.Create(records) | ExtractHtml(HtmlOptions(html_field="html"), workers=WORKERS)
        for tag in ("records", "errors"):
            outputs[tag] | tag >> beam.Map(lambda row, path: path.write_text(json.dumps(row)), tmp_path / tag)
    record, error = (json.loads((tmp_path / tag).read_text()) for tag in ("records", "errors"))
    assert_contains_names(
        list_json_keys(record), "text _html.{title,author,created,modified,language,engine,truncated}"
    )
    assert_contains_names(error, "record code message")


def test_json_fields_of_search(run_command, released_output):
    hit = json.loads(run_command("search", released_output, "moraine", "--json")[1])
    expected = "doc_id filename title handle access page_number found_in score snippet matches.{start,end,boxes,text}"
    assert_contains_names(list_json_keys(hit), expected)


def test_json_fields_of_report(run_ingest, run_command, input_directory, output_directory):
    earlier_output = output_directory.with_name("earlier")
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf("earlier"), "b.pdf": make_pdf("b")}), earlier_output)
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf("later"), "b.pdf": b"%PDF-"}), output_directory)
    report = json.loads(run_command("report", output_directory, "--against", earlier_output, "--json")[1])
    expected = """documents pages images skipped items access other_bundles needs_ocr garbled names
        causes.{code,advice,errors,documents,examples} slowest.{source,seconds,pages} comparison.pages_compared
        comparison.counts.{text_lost,text_gained,text_changed,status_changed}
        comparison.documents.{source,status_before,status_after}
        comparison.pages.{source,page_number,text,status_before,status_after,characters_before,characters_after}"""
    assert_contains_names(list_json_keys(report), expected)


def test_json_fields_and_exit_codes_of_alerts(run_command, tmp_path):
    write_files(tmp_path, {"terms.txt": b"moraine\n", "match.txt": b"A moraine.", "clean.txt": b"A glacier."})
    arguments = ("search", "--alerts", tmp_path / "terms.txt", "--json")
    status, text = run_command(*arguments, tmp_path / "match.txt")
    assert_contains_names(json.loads(text), "source page_number term text found_in start end boxes")
    assert [status, *(run_command(*arguments, tmp_path / name)[0] for name in ("clean.txt", "missing.txt"))] == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize("route", API_FIELDS)
def test_json_fields_of_the_web_api(web_client, route):
    doc_id = web_client.get("/api/search?q=moraine").json["results"][0]["document"]["doc_id"]
    assert_contains_names(list_json_keys(web_client.get(route.format(doc_id=doc_id)).json), API_FIELDS[route])


def test_routes(web_client):
    rules = (re.sub("<.*?>", "*", rule.rule) for rule in web_client.application.url_map.iter_rules())
    expected = "/ /images /report /documents/* /documents/*/{pages/*.png,images/*.png,download}"
    assert_contains_names(rules, expected + " /api/{search,images,report,documents/*}")


@pytest.mark.parametrize("name", "q by limit offset page match size pages collection author year access file".split())
def test_query_parameters(web_client, name):
    """An unknown parameter is ignored, so status 400 shows that the server knows the name."""
    doc_id = web_client.get("/api/search?q=moraine").json["results"][0]["document"]["doc_id"]
    route = f"/documents/{doc_id}/download" if name == "pages" else "/api/search"
    assert web_client.get(route, query_string={name: "x" * 1100}).status_code == 400


def test_solr_fields():
    expected = """kind text doc_id filename parent_doc_id item_id handle access page_number text_source image_number
        width_px height_px page_numbers image_id format title year author collection subject type language
        pagequarry_stamp_s"""
    assert_contains_names(solr_fields.build_definitions(solr_fields.resolve_field_names({})), expected)


def test_hbase_columns_and_attributes_of_the_publish_result(ingest_result):
    with run_fake_hbase() as server:
        publication = publish(ingest_result[0] / "output", Sinks(hbase=server.address, hbase_cell_bytes=32768))
    assert_contains_names(dir(publication), "outcomes")
    assert_contains_names(dir(publication.outcomes[0]), "sink sent removed rejected")
    columns = (column.decode() for cells in server.tables[b"pagequarry"].values() for column in cells)
    expected = """d:{filename,pageNum,docId,handle,title,pagequarryStamp,text}
        d:{imageNum,imageId,format,width,height,imageRow,image,parts,part}"""
    assert_contains_names(columns, expected)


@pytest.mark.parametrize(("error", "expected"), [(RunError, 1), (UsageError, 2), (KeyboardInterrupt, 130)])
def test_exit_codes_of_errors(error, expected):
    def raise_error():
        raise error

    assert execute_command(raise_error) == expected


@pytest.mark.parametrize(("flag", "expected"), [("--no-strict", 0), ("--strict", 3)])
def test_exit_codes_of_a_run_with_a_failed_document(run_command, ingest_result, flag, expected):
    root = ingest_result[0]
    arguments = ("--input", root / "inputs", "--output", root / "output", "--workers", WORKERS, flag)
    assert run_command("ingest", *arguments)[0] == expected
