from pathlib import Path
from typing import NamedTuple

import pytest

from tests.ocr.scans import build_scanned_page
from tests.pdf.builders import build_pdf
from tests.services.servers.seaweed import S3Server, run_seaweed
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import FaultInjection, wait_for_exit
from tests.support.tables import assert_consistent, read_tables


class Bucket(NamedTuple):
    server: S3Server
    directory: Path

    def start_ingest(self, output, *flags):
        injection = FaultInjection(self.directory)
        settings = {"env": injection.environment | self.server.environment}
        return injection.start_ingest("s3://quarry/in", f"s3://quarry/{output}", "--ocr=auto", *flags, **settings)

    def run_ingest(self, output, *flags):
        with self.start_ingest(output, *flags) as process:
            result = wait_for_exit(process)
        assert result.returncode == 0, result.stderr[-6000:]

    def download_output(self, output):
        """Download the prefix `output`, and return the local directory."""
        client = self.server.create_client()
        keys = (entry["Key"] for entry in client.list_objects_v2(Bucket="quarry", Prefix=f"{output}/")["Contents"])
        write_files(self.directory, {key: client.get_object(Bucket="quarry", Key=key)["Body"].read() for key in keys})
        return self.directory / output


@pytest.fixture(scope="package")
def bucket(tmp_path_factory):
    """A bucket with inputs that exercise every branch of the pipeline graph."""
    files = {f"{number}.pdf": make_pdf(f"small{number}", 2) for number in range(30)}
    files |= {
        "long.pdf": make_pdf("long", 1000, images={1: [1], 990: [2, 1]}),
        "bad.pdf": b"%PDF-",
        "scan.pdf": build_pdf(build_scanned_page()),
    }
    files["x.zip"] = make_zip({"a.pdf": make_pdf(), "b.html": b"<html><p>A page of the web.</p></html>"})
    directory = tmp_path_factory.mktemp("runners")
    with run_seaweed(directory) as server:
        client = server.create_client()
        for name, content in files.items():
            client.put_object(Bucket="quarry", Key=f"in/{name}", Body=content)
        yield Bucket(server, directory)


@pytest.fixture(scope="package")
def direct_rows(bucket):
    bucket.run_ingest("direct")
    assert_consistent(output_directory := bucket.download_output("direct"))
    tables = read_tables(output_directory)
    assert {row["text_source"] for row in tables["pages"]} == {"native", "ocr"}
    return tables
