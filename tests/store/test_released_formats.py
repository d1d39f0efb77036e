"""Outputs that an earlier release wrote stay usable, and the keys that are stored in an output never change."""

import hashlib
import json
import os
import shutil
from collections import Counter

import happybase  # noqa: F401  This import creates Hbase_thrift.
import Hbase_thrift as thrift
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pagequarry import read_documents, read_images, read_pages
from pipelines.publish import publish
from pipelines.report import report
from schemas.publishing import Sinks
from schemas.search import Audience, Filters, Record
from tests.services.servers.hbase import run_fake_hbase
from tests.support.files import make_pdf, write_files
from tests.support.released_output import ORIGINAL_ROOT, extract_released_output, open_web_client
from tests.support.tables import assert_consistent, dump_output
from transforms.search.library import Library
from transforms.store.lease import Lease

ROW_COUNTS = {"documents": 8, "pages": 7, "images": 1, "renders": 3, "tables": 1, "extras": 2, "alerts": 1, "errors": 1}
ROW_COUNTS |= {"items": 2, "collections": 1, "communities": 1, "formats": 3, "_ledger": 8}
FIRST_WORDS = {
    "survey.pdf": ["Glacier", "The"],
    "appendix.pdf": ["Appendix"],
    "notes.html": ["The"],
    "member.pdf": ["Archived"],
    "damaged.pdf": [],
    "listed.pdf": ["Listed"],
    "public.pdf": ["Public"],
}
SHARD = "20270108T122635-5df10059-00000-2a8cdc85c17f"
LAST_RUN_KEYS = """run_id found found_bytes chosen unchanged read read_bytes pages_read resumed_pages removed gone kept
    workers worker_seconds pages_by_worker new_share written_bytes ocr_pages lacked_language_data closed notes"""
SOURCE_KEYS = """path members size stamp file_stamp siblings position mount listed_in metadata problem sign holding
    attached offset"""
INDEX_FIELDS = """text author_words doc_id place access language file breaks author year file_access page document
    weight part offset size"""


def read_json(path):
    return json.loads(path.read_text())


def read_rows(output_directory, table):
    return pq.read_table(output_directory / table).to_pylist()


def count_rows(output_directory):
    return {table: len(read_rows(output_directory, table)) for table in ROW_COUNTS}


def read_first_words(output_directory):
    documents = list(read_documents(output_directory))
    assert len({document.filename for document in documents}) == len(documents)
    return {document.filename: [page.text.split()[0] for page in document.pages] for document in documents}


def read_sources(output_directory):
    return {row["doc_id"]: json.loads(row["source"]) for row in read_rows(output_directory, "_ledger")}


def search_filenames(output_directory, query):
    return [hit.record.filename for hit in Library(output_directory, Audience.PUBLIC).search(query).hits]


def compute_doc_id(source, root):
    """The `doc_id` that release 0.1.0 gives a plain file if `root` replaces ORIGINAL_ROOT."""

    def compute_hash(*parts):
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]

    doc_id = compute_hash(os.fsencode(source["path"].replace(ORIGINAL_ROOT, root)), *map(tuple, source["members"]))
    for attachment in source["attached"]:
        doc_id = compute_hash(doc_id, *attachment[:3])
    return doc_id


def relocate_output(output_directory):
    """Replace the stored paths, and the ids that derive from them, as if the release had run in its parent."""
    root = str(output_directory.parent)
    replacements = {ORIGINAL_ROOT: root}
    for doc_id, source in read_sources(output_directory).items():
        if not source["holding"]:
            assert compute_doc_id(source, ORIGINAL_ROOT) == doc_id
            replacements[doc_id] = compute_doc_id(source, root)

    def replace_text(value):
        for old, new in replacements.items() if isinstance(value, str) else ():
            value = value.replace(old, new)
        return value

    for path in output_directory.glob("*/*.parquet"):
        table = pq.ParquetFile(pa.py_buffer(path.read_bytes())).read()
        rows = [{name: replace_text(value) for name, value in row.items()} for row in table.to_pylist()]
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
    for path in output_directory.glob("*.json"):
        path.write_text(replace_text(path.read_text()))
    shutil.rmtree(output_directory / "_search")


@pytest.fixture
def released_output(tmp_path):
    return extract_released_output(tmp_path.resolve())


@pytest.fixture
def ingest_all_inputs(run_ingest, released_output):
    root = released_output.parent

    def ingest_inputs(output_directory, **options):
        return run_ingest([root / "inputs", root / "dspace"], output_directory, input_list=root / "list.csv", **options)

    return ingest_inputs


def test_every_row_is_read(released_output):
    assert count_rows(released_output) == ROW_COUNTS
    assert read_first_words(released_output) == FIRST_WORDS
    assert len(list(read_documents(released_output, include_closed=True))) == ROW_COUNTS["documents"]
    pages = list(read_pages(released_output, renders=True))
    assert sum(bool(page.render and page.render.open().size) for page in pages) == ROW_COUNTS["renders"]
    assert all([word.text for word in page.words()] == page.text.split() for page in pages if page.width_pt)
    assert [image.open().size for image in read_images(released_output)] == [(4, 4)]
    library = Library(released_output, Audience.OPERATOR)
    for table in ("pages", "images", "renders", "tables", "extras", "alerts", "errors"):
        expected_counts = Counter(row["doc_id"] for row in read_rows(released_output, table))
        assert {doc_id: len(library.rows(table, doc_id)) for doc_id in expected_counts} == expected_counts


def test_the_output_is_reported(released_output):
    result = report(released_output, against=released_output)
    assert result.documents == {"ok": 6, "failed": 1, "withheld": 1}
    assert [cause.code for cause in result.causes] == ["file_damaged"]
    assert result.comparison.pages_compared == ROW_COUNTS["pages"]


def test_the_output_is_searched_despite_its_old_index(released_output):
    expected = {"moraine": "survey.pdf", "altitude": "survey.pdf", "sediment": "appendix.pdf", "snowfall": "notes.html"}
    expected |= {"permafrost": "member.pdf", "meltwater": "listed.pdf", "crevasses": "public.pdf"}
    assert {word: search_filenames(released_output, word) for word in expected} == {
        word: [filename] for word, filename in expected.items()
    }
    assert search_filenames(released_output, "icebergs OR confidential") == []
    filters = Filters(collections=("Theses",), years=(2019,))
    assert Library(released_output, Audience.PUBLIC).search("crevasses", filters).hits[0].matches[0].boxes


def test_the_output_is_served(released_output):
    with open_web_client(released_output) as client:
        (result,) = client.get("/api/search?q=moraine").json["results"]
        route = f"/documents/{result['document']['doc_id']}"
        assert "Glacier survey of the northern valley" in client.get(route).text
        assert client.get(f"{route}/images/1.png").mimetype == "image/png"
        assert client.get("/api/report").json["pages"] == {"ok": ROW_COUNTS["pages"]}


def test_a_new_input_is_added_with_the_persisted_options(run_ingest, released_output, tmp_path):
    shutil.copy(tmp_path / "terms.txt", tmp_path / "new-terms.txt")
    earlier_pages = read_rows(released_output, "pages")
    write_files(tmp_path, {"new/survey.pdf": make_pdf(texts=["Another moraine"])})
    assert run_ingest(tmp_path / "new", released_output, alerts=tmp_path / "new-terms.txt").pages_read == 1
    added = Counter(("documents", "pages", "renders", "alerts", "_ledger"))
    assert count_rows(released_output) == Counter(ROW_COUNTS) + added
    pages = read_rows(released_output, "pages")
    assert [page["markdown"] for page in pages if page not in earlier_pages] == ["Another moraine"]
    assert search_filenames(released_output, "moraine") == ["survey.pdf"] * 2
    assert_consistent(released_output)


def test_a_rerun_neither_loses_nor_duplicates_rows(ingest_all_inputs, released_output):
    relocate_output(released_output)
    doc_ids = read_sources(released_output).keys()
    ingest_all_inputs(released_output)
    assert (count_rows(released_output), read_first_words(released_output)) == (ROW_COUNTS, FIRST_WORDS)
    assert read_sources(released_output).keys() == doc_ids
    assert "Confidential" not in dump_output(released_output)
    assert_consistent(released_output)
    assert ingest_all_inputs(released_output).pages_read == 0


def test_a_revoked_file_leaves_the_tables_the_old_index_and_the_sink(run_ingest, released_output, tmp_path):
    dump = tmp_path / "dspace/site.sql"
    dump.write_bytes(dump.read_bytes().replace(b"Anonymous", b"Campus"))
    released_rows = read_json(tmp_path / "hbase_rows.json")
    with run_fake_hbase() as server:
        server.families[b"pagequarry"] = {b"d:": thrift.ColumnDescriptor(b"d:")}
        server.tables[b"pagequarry"] = {
            key.encode(): {column.encode(): value.encode("latin-1") for column, value in cells.items()}
            for key, cells in released_rows.items()
        }
        assert "crevasses" in str(server.tables)
        run_ingest(tmp_path / "dspace", released_output, forget=["alerts"], hbase=server.address)
    assert "crevasses" not in dump_output(released_output) + str(server.tables)
    assert len(server.tables[b"pagequarry"]) == len(released_rows) - 1
    assert read_first_words(released_output) == {
        name: words for name, words in FIRST_WORDS.items() if name != "public.pdf"
    }


def test_an_interrupted_commit_is_completed(released_output):
    tables = [path.parent.name for path in released_output.glob(f"*/{SHARD}.parquet")]
    (released_output / "_pending").mkdir()
    for table in tables:
        (released_output / table / f"{SHARD}.parquet").rename(released_output / "_pending" / f"{table}-{SHARD}")
    shutil.copy(released_output / "_pending" / f"pages-{SHARD}", released_output / "pages/replaced.parquet")
    last_run = read_json(released_output / "_last_run.json") | {"run_id": "interrupted"}
    plan = {"add": {SHARD: tables}, "delete": ["replaced"], "run": last_run}
    (released_output / "_commit.json").write_text(json.dumps(plan))
    assert read_first_words(released_output) == FIRST_WORDS
    assert count_rows(released_output) == ROW_COUNTS
    assert read_json(released_output / "_last_run.json") == last_run
    assert not (released_output / "_commit.json").exists()


def test_the_lease_keeps_its_keys():
    plan = {"add": {}, "delete": [SHARD], "run": None}
    released = {"run": "run-id", "process": "process-id", "beat": 3, "edition": "edition-id", "plan": plan}

    class LeaseObject:
        """A test double for both the output's prefix and its lease object."""

        def __init__(self):
            self.content = json.dumps(released).encode()

        def __truediv__(self, name):
            assert name == "_lease.json"
            return self

        def read_versioned(self):
            return self.content, "version"

        def write_bytes(self, content, _):
            self.content = content

    lease = Lease(stored := LeaseObject())
    assert lease.read_plan() == plan
    lease.end_commit(plan)
    assert json.loads(stored.content).items() >= (released | {"plan": None}).items()


def test_a_new_output_has_the_stored_keys_of_the_release(ingest_all_inputs, released_output, tmp_path):
    relocate_output(released_output)
    ingest_all_inputs(output := tmp_path / "current", config=tmp_path / "job.toml", alerts=tmp_path / "terms.txt")
    assert search_filenames(output, "moraine") == ["survey.pdf"]
    with run_fake_hbase() as server:
        publish(output, Sinks(hbase=server.address))

    assert read_json(output / "_last_run.json").keys() >= set(LAST_RUN_KEYS.split())
    marker, released_marker = (read_json(directory / "_pagequarry.json") for directory in (output, released_output))
    assert marker["format"] >= 2 and marker["options"].items() >= released_marker["options"].items()
    assert read_json(output / "_row_counts.json").keys() >= ROW_COUNTS.keys() - {"_ledger"}
    published = read_json(output / "_published.json")
    assume_public, doc_ids, *_ = published["sinks"][f"HBase at {server.address} (table pagequarry, family d)"]
    assert (len(published["senders"]), assume_public, len(doc_ids)) == (1, False, 6)

    sources = read_sources(output)
    for doc_id, released in read_sources(released_output).items():
        assert sources[doc_id].keys() >= set(SOURCE_KEYS.split())
        for key in ("path", "members", "size", "listed_in", "metadata", "sign"):
            assert sources[doc_id][key] == released[key]
        # These records are stored as arrays, so a new field must go at the end.
        assert (sources[doc_id]["holding"] or [])[:14] == (released["holding"] or [])
        assert [fields[:4] for fields in sources[doc_id]["attached"]] == [fields[:4] for fields in released["attached"]]

    for table in ROW_COUNTS:
        file, expected = (pq.read_metadata(min((root / table).iterdir())) for root in (output, released_output))
        assert set(file.schema.to_arrow_schema()) >= set(expected.schema.to_arrow_schema())
        assert file.metadata.keys() >= expected.metadata.keys()

    index = read_json(output / "_search/meta.json")
    assert index["payload"] and {field["name"] for field in index["schema"]} >= set(INDEX_FIELDS.split())


def test_the_index_record_keeps_its_field_order():
    """The index stores a record as an array."""
    expected = """doc_id filename title authors year collections handle item_id access embargo_until status page_count
        media_type sha256 source metadata parent_doc_id is_readable""".split()
    assert list(Record._fields[: len(expected)]) == expected
