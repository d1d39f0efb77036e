"""The manual's commands that need a server."""

from tests.services.servers.hbase import run_fake_hbase
from tests.services.servers.seaweed import run_seaweed
from tests.services.servers.solr import run_solr
from tests.support.files import make_pdf
from tests.support.manual import create_sample_inputs, find_commands, run_command
from tests.support.running import PROJECT, ingest_in_process


def test_the_commands_for_a_bucket_run(tmp_path, input_directory, monkeypatch):
    monkeypatch.chdir(input_directory)
    with run_seaweed(tmp_path, "papers") as s3:
        for name, value in (s3.environment | {"XDG_CACHE_HOME": str(tmp_path)}).items():
            monkeypatch.setenv(name, value)
        s3.create_client().put_object(Bucket="papers", Key="2026/a.pdf", Body=make_pdf(texts=["a heat pump"]))
        assert set(map(run_command, find_commands(PROJECT / "docs/buckets.md"))) == {0}
    assert len(list((input_directory / "hits").iterdir())) == 1


def test_the_commands_for_publishing_run(tmp_path, input_directory, monkeypatch):
    monkeypatch.chdir(create_sample_inputs(input_directory))
    ingest_in_process(input_directory / "papers", input_directory / "out")
    with run_solr(tmp_path) as solr, run_fake_hbase() as hbase:
        replacements = {
            "http://localhost:8983/solr/pages": solr.create_collection("pages"),
            "localhost:9090": hbase.address,
        }
        assert set(map(run_command, find_commands(PROJECT / "docs/publishing.md", replacements))) == {0}
        assert solr.send_request("pages/select", q="text:sediment")["response"]["numFound"] == 2
        assert hbase.tables[b"pagequarry"]
