import json
import urllib.error
import urllib.request

import pikepdf
import pytest

from pipelines import migrate, search
from pipelines.report import report
from schemas.search import Audience
from tests.dspace.test_reruns import EMBARGO, PAPER, THESIS, build_database
from tests.support.exports import build_aip_zip, build_rights_context, build_saf
from tests.support.files import make_pdf
from tests.support.tables import dump_output, read_rows_by_file, read_texts
from tests.web.running import start_web_server
from transforms.search.library import Library


def put_site(bucket, database):
    bucket.put_objects(
        {"site.sql": database.build_dump()} | {f"store/{path}": data for path, data in database.assets.items()}
    )


def fetch_url(address):
    with urllib.request.urlopen(address) as response:
        return response.read()


def find_files_containing(directory, text):
    return [file for file in directory.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def test_a_site_is_searched_and_served_until_a_file_becomes_restricted(
    run_ingest, bucket, tmp_path, temporary_directory, capsys
):
    output, stores = bucket / "out", {0: bucket / "store"}
    put_site(bucket, build_database())
    run_ingest(bucket / "site.sql", output, assetstores=stores)
    assert report(output).documents == {"ok": 2}
    copies = tmp_path / "copies"
    assert search.main([output, "thesis", "--json", f"--mark-up={copies}", f"--previews={copies}"]) == 0
    hit = json.loads(capsys.readouterr().out.splitlines()[0])
    with pikepdf.open(next(copies.glob("*.pdf"))) as marked:
        assert marked.pages[0].Annots[0].Subtype == "/Highlight"
    assert next(copies.glob("*.png")).read_bytes().startswith(b"\x89PNG")
    assert find_files_containing(temporary_directory, THESIS)
    assert (temporary_directory / "pagequarry" / "search").stat().st_mode & 0o077 == 0

    with start_web_server(output) as address:
        document = f"{address.rstrip('/')}/documents/{hit['doc_id']}"
        assert fetch_url(f"{document}/images/1.png").startswith(b"\x89PNG")
        put_site(bucket, build_database(readers=EMBARGO))
        assert run_ingest(bucket / "site.sql", output, assetstores=stores).closed == 1
        assert not find_files_containing(temporary_directory, THESIS)
        for route in ("images/1.png", "pages/1.png", "download"):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                fetch_url(f"{document}/{route}")
        assert b"paper.pdf" in fetch_url(f"{address.rstrip('/')}/api/search?q=page")
        bucket.relay.fault = lambda request: 403
        with pytest.raises(urllib.error.HTTPError, match="503"):
            fetch_url(f"{address.rstrip('/')}/api/search?q=page")
    copy = bucket.download_directory("out")
    assert read_texts(copy) == [PAPER]
    assert THESIS not in dump_output(copy)


def test_a_stale_index_in_another_cache_is_not_reused(run_ingest, s3, tmp_path, monkeypatch):
    put_site(s3, build_database())
    run_ingest([s3 / "site.sql", s3 / "store"], s3 / "out")
    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        library = Library(s3 / "out", Audience.OPERATOR)
        assert library.search('"thesis page"').hits
    put_site(s3, build_database(readers=EMBARGO))
    run_ingest([s3 / "site.sql", s3 / "store"], s3 / "out")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    s3.relay.fault = lambda request: None if request.method in ("GET", "HEAD") else 403  # A reader writes nothing.
    assert not library.search('"thesis page"').hits
    assert not find_files_containing(tmp_path, THESIS)


def test_a_restricted_file_is_never_downloaded(run_ingest, s3, output_directory, temporary_directory, monkeypatch):
    # Simulate a killed process, which does not clear its cache.
    monkeypatch.setattr("transforms.filesystems.buckets.download_cache.clear_cache", lambda: None)
    s3.put_objects(build_saf("in/a", {"a.pdf": (restricted := make_pdf("embargoed"))}, "a.pdf\tpermissions:-r 'Staff'"))
    run_ingest(s3 / "in", output_directory)
    assert read_rows_by_file(output_directory, "documents")["a.pdf"][0]["status"] == "withheld"
    assert restricted not in [file.read_bytes() for file in temporary_directory.rglob("*") if file.is_file()]


def test_export_restrictions_apply_however_the_input_is_specified(run_ingest, s3, output_directory, tmp_path):
    restricted = "{}\tbundle:ORIGINAL\tpermissions:-r 'Staff'"
    files = build_saf("all/a", {"sub/a.pdf": make_pdf("a")}, "./sub/a.pdf", "1/1")
    for name in "bcd":
        directory = "singly" if name == "b" else "all"
        files |= build_saf(f"{directory}/{name}", {f"{name}.pdf": make_pdf(name)}, restricted.format(f"{name}.pdf"))
    bitstreams = [("ORIGINAL", "e.pdf", make_pdf("e"), build_rights_context("MANAGED_GRP", group="Staff"))]
    s3.put_objects(files | {f"all/{name}": data for name, data in build_aip_zip("1/5", files=bitstreams).items()})
    s3.relay.fault = lambda request: 403 if request.path.endswith("/d/dublin_core.xml") else None
    run_ingest([s3 / "all", s3 / "singly/b/b.pdf"], output_directory)
    assert read_texts(output_directory) == ["a page 1"]
    documents = read_rows_by_file(output_directory, "documents")
    assert [documents[f"{name}.pdf"][0]["status"] for name in "bce"] == ["withheld"] * 3

    assert migrate.main(["--input", s3 / "all/a", "--output", str(tmp_path / "moved"), "--copy-files"]) == 0
    assert [file.read_bytes() for file in (tmp_path / "moved").rglob("*.pdf")] == [make_pdf("a")]
