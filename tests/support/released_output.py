"""An output in format 2, exactly as release 0.1.0 wrote it. Never regenerate the archive with a later release.

It contains generated inputs and the `output` of this command, run in /srv/library:

    pagequarry ingest --input inputs dspace --input-list list.csv --config job.toml --alerts terms.txt --ocr never

The output was then searched, which built its index, and published to HBase. `hbase_rows.json` has the rows sent.
"""

import contextlib
import tarfile
from pathlib import Path

from schemas.search import Audience
from transforms.search.library import Library
from transforms.web.app import create_app
from transforms.web.files import FileService

ORIGINAL_ROOT = "/srv/library"


def extract_released_output(root):
    """Extract the inputs and the output into `root`, and return the output directory."""
    with tarfile.open(Path(__file__).with_name("format_2.tar.xz")) as archive:
        archive.extractall(root)
    return root / "output"


@contextlib.contextmanager
def open_web_client(output_directory):
    library = Library(output_directory, Audience.PUBLIC)
    with contextlib.closing(FileService(library)) as files:
        yield create_app(library, files).test_client()
