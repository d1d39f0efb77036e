import io
import os

import pikepdf
import pyarrow.parquet as pq
import pytest

from pagequarry import read_pages
from pipelines.remove import remove
from schemas.search import Audience
from tests.extras.builders import build_attachment_pdf
from tests.support.files import make_pdf, write_files
from tests.support.running import PROJECT, run_python
from tests.support.tables import read_rows
from transforms import versioning
from transforms.search.library import Library
from transforms.store.visibility import PASSWORDS_KEY

EXPECTED_ACCESS = {
    **dict.fromkeys(["locked.pdf", "inner.pdf", "note.txt", "locked-inner.pdf"], "unknown"),
    **dict.fromkeys(["owner.pdf", "owner-inner.pdf", "cover.pdf"], "unmanaged"),
}
PUBLIC_FILENAMES = {name for name, access in EXPECTED_ACCESS.items() if access == "unmanaged"}


def encrypt_pdf(content, user_password):
    with pikepdf.open(io.BytesIO(content)) as document:
        document.save(encrypted := io.BytesIO(), encryption=pikepdf.Encryption(user=user_password, owner="owner", R=4))
    return encrypted.getvalue()


def assert_access_in_every_table(output_directory):
    assert {row["filename"]: row["access"] for row in read_rows(output_directory, "documents")} == EXPECTED_ACCESS
    for table in ("pages", "images", "renders"):
        table_rows = read_rows(output_directory, table)
        assert {row["access"] for row in table_rows} == {"unknown", "unmanaged"}
        assert all(row["access"] == EXPECTED_ACCESS[row["filename"]] for row in table_rows)


def find_public_filenames(output_directory):
    return {hit.record.filename for hit in Library(output_directory, Audience.PUBLIC).search("page", limit=50).hits}


def remove_password_labels(output_directory):
    """Rewrite the output as the first release wrote it."""
    for path in output_directory.glob("*/*.parquet"):
        file = pq.ParquetFile(path)
        table = file.read()
        if "access" in table.column_names and len(table):
            table = table.set_column(table.column_names.index("access"), "access", [["unmanaged"] * len(table)])
        notes = {key: value for key, value in file.metadata.metadata.items() if key.startswith(b"pagequarry")}
        notes.pop(PASSWORDS_KEY.encode(), None)
        pq.write_table(table.replace_schema_metadata(notes), path)


@pytest.fixture
def password_file(run_local_ingest, input_directory, output_directory, tmp_path):
    content = make_pdf(images={1: [1]})
    files = {
        "locked.pdf": encrypt_pdf(
            build_attachment_pdf({"inner.pdf": content, "note.txt": b"a page"}, content), "sesame"
        ),
        "owner.pdf": encrypt_pdf(build_attachment_pdf({"owner-inner.pdf": content}, content), ""),
        "cover.pdf": build_attachment_pdf({"locked-inner.pdf": encrypt_pdf(content, "sesame")}, content),
    }
    path = write_files(tmp_path, {"passwords": b"sesame"}) / "passwords"
    run_local_ingest(write_files(input_directory, files), output_directory, password_file=path, page_renders=5)
    return path


def test_a_pdf_that_needs_a_password_is_unknown_also_after_a_move(
    run_local_ingest, input_directory, output_directory, password_file
):
    assert_access_in_every_table(output_directory)
    assert find_public_filenames(output_directory) == PUBLIC_FILENAMES
    image_directory = output_directory.with_name("pictures")
    result = run_python(
        "examples/layout_dataset.py", output_directory, image_directory, env=os.environ | {"PYTHONPATH": str(PROJECT)}
    )
    assert "their access is unknown: 4." in result.stderr
    assert len(list(image_directory.glob("*.png"))) == len(PUBLIC_FILENAMES)
    run_local_ingest(input_directory.rename(input_directory.with_name("moved")), output_directory)
    assert find_public_filenames(output_directory) == PUBLIC_FILENAMES


def test_an_earlier_output_hides_it_and_the_next_ingest_relabels_it(
    run_local_ingest, input_directory, output_directory, password_file, monkeypatch
):
    remove_password_labels(output_directory)
    assert find_public_filenames(output_directory) == {"cover.pdf"}
    assert {page.filename for page in read_pages(output_directory) if page.access == "unmanaged"} == {"cover.pdf"}
    password_file.unlink()
    run_local_ingest(write_files(input_directory.with_name("other"), {"other.txt": b"other"}), output_directory)
    assert find_public_filenames(output_directory) == {"cover.pdf"}
    monkeypatch.setattr(versioning, "EXTRACTOR_VERSION", versioning.EXTRACTOR_VERSION + 1)
    run_local_ingest(input_directory, output_directory)
    remove(output_directory, "other.txt")
    assert_access_in_every_table(output_directory)
    assert find_public_filenames(output_directory) == PUBLIC_FILENAMES
