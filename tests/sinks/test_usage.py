"""Usage errors, URL normalization, passwords and locking."""

import pickle
import sys

import apache_beam as beam
import pytest

from pipelines import ingest, publish
from schemas.codes import UsageError
from schemas.publishing import Sinks
from tests.services.servers.hbase import run_fake_hbase
from tests.support.files import make_pdf, write_files
from tests.support.running import run_python
from transforms.sinks.graph import WriteToSolr
from transforms.sinks.solr_client import SolrClient
from transforms.store.access import standing_still

URL = "http://127.0.0.1:1/solr/pages"
WITH_LOGIN = URL.replace("//", "//me:hunter2@")


@pytest.mark.parametrize(
    ("url", "collection"),
    [
        (" HTTP://127.0.0.1:1/solr/pages/ ", None),
        ("127.0.0.1:1/solr/pages/update", None),
        ("http://127.0.0.1:1/solr/#/pages/query", None),
        ("http://me:p@ss/w#rd@127.0.0.1:1/solr/pages", "pages"),
        ("http://127.0.0.1:1/solr/", "pages"),
        ("http://127.0.0.1:1", "pages"),
    ],
)
def test_solr_urls_are_normalized(url, collection):
    assert SolrClient(Sinks(solr=url, solr_collection=collection)).url == URL


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--solr", "http://me:hunter2@127.0.0.1:1/solr"], "names no collection"),
        (["--solr", "ftp:/me:hunter2"], "address of a collection"),
        (["--solr", WITH_LOGIN, "--solr-collection", "other"], "another"),
        (["--sorl", WITH_LOGIN], "flag --sorl"),
        (["--solr", URL, "--solr-field", "txet=body"], "Did you mean text?"),
        (["--solr", URL, "--solr-field", "text=title"], "title is already in use"),
        (["--solr", URL, "--solr-field", "text"], "OURS=YOURS"),
        (["--solr", URL, "--hbase-table", "t"], "--hbase-table needs --hbase"),
        (["--hbase", "me:hunter2@127.0.0.1:1"], "HOST:PORT"),
        (["--hbase", "127.0.0.1:1", "--hbase-family", "a:b"], "--hbase-family"),
        (["--dry-run"], "--dry-run needs --solr or --hbase"),
    ],
)
def test_a_usage_error_is_reported_before_the_output_is_created(
    flags, message, input_directory, output_directory, capsys
):
    write_files(input_directory, {"a.pdf": make_pdf()})
    for command, arguments in (
        (publish, [str(output_directory)]),
        (ingest, [f"--input={input_directory}", f"--output={output_directory}"]),
    ):
        assert command.main([*arguments, *flags]) == 2
        stderr = capsys.readouterr().err
        assert message in stderr
        assert "hunter2" not in stderr
    assert not output_directory.exists()


def test_a_missing_extra_is_reported(output_directory, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "happybase", None)
    assert publish.main([str(output_directory), "--hbase=127.0.0.1:1"]) == 2
    assert '".[hbase]"' in capsys.readouterr().err


def test_the_job_graph_contains_no_password(output_directory, monkeypatch):
    with pytest.raises(UsageError, match="SOLR_PASSWORD"):
        WriteToSolr(output_directory, WITH_LOGIN)
    monkeypatch.setenv("SOLR_PASSWORD", "hunter2")
    transform = WriteToSolr(output_directory, URL.replace("//", "//me@"))
    beam.Pipeline("FnApiRunner") | transform
    pickled = pickle.dumps(transform._publisher)
    assert URL.encode() in pickled
    assert b"hunter2" not in pickled


def test_publishing_fails_immediately_if_the_output_is_locked(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    with run_fake_hbase() as hbase:
        with standing_still(output_directory), pytest.raises(UsageError, match="Another run"):
            publish.publish(output_directory, Sinks(hbase=hbase.address))
        process = run_python("-m", "pipelines", "publish", output_directory, "--hbase", hbase.address)
    assert "sent 1 row" in process.stdout
