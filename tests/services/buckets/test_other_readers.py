"""The reading API, the dataset card and publishing, for an output in a bucket."""

import pytest

from pagequarry import RunError, read_documents, read_images, read_pages
from pipelines.ingest import ingest
from pipelines.publish import publish
from schemas.options import IngestOptions
from schemas.publishing import Sinks
from tests.services.servers.hbase import run_fake_hbase
from tests.support.files import make_pdf, write_files


def test_an_output_in_a_bucket_is_read_like_a_directory(run_ingest, s3, input_directory):
    output = s3 / "out"
    run_ingest(write_files(input_directory, {"a.pdf": make_pdf("a", 2, images={1: [1]})}), output, page_renders=36)
    (document,) = read_documents(f"{output}/", renders=True)
    assert document.text == "a page 1\n\na page 2"
    assert [page.render.open().size for page in document.pages] == [(300, 400)] * 2
    assert [image.open().size for image in read_images(output)] == [(4, 4)]
    stale_pages = read_pages(output)
    run_ingest(write_files(input_directory, {"b.pdf": make_pdf("b")}), output)
    with pytest.raises(RunError, match="while it was being read"):
        next(stale_pages)
    assert "| `renders` | rendered page | 3 |" in (s3.download_directory("out") / "README.md").read_text()


def test_an_output_in_a_bucket_persists_its_sinks(run_ingest, s3, input_directory):
    output, results = s3 / "out", []
    with run_fake_hbase() as hbase:
        write_files(input_directory, {"a.pdf": make_pdf("a", images={1: [1]}), "b.pdf": make_pdf("b")})
        run_ingest(input_directory, output, hbase=hbase.address)
        assert any(cells.get(b"d:image", b"").startswith(b"\x89PNG") for cells in hbase.tables[b"pagequarry"].values())
        (input_directory / "b.pdf").unlink()
        ingest(IngestOptions(inputs=[input_directory], output=output, prune=True), on_published=results.append)
        assert [count for _, count in results[0].stale_counts] == [1]
        assert publish(output, Sinks(hbase=hbase.address)).outcomes[0][1:4] == (0, 2, 1)
        assert "b page 1" not in str(hbase.tables)
