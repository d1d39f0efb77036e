"""`extract_document` and `ExtractDocuments`."""

import io
import pickle
import zipfile

import apache_beam as beam
import psutil
import pytest
from apache_beam.testing.util import assert_that, equal_to

from pagequarry import ExtractionError, UsageError, extract_document, read_documents, read_images
from schemas.options import IngestOptions
from tests.extras.builders import build_attachment_pdf
from tests.ocr.scans import TEXT, build_scanned_page
from tests.pdf.builders import build_pdf
from tests.sources.test_locked_access import encrypt_pdf
from tests.support.files import format_page_text, make_pdf, write_files
from tests.support.languages import skip_without_english
from tests.support.running import PROJECT, FaultInjection, run_python
from transforms.graph import ExtractDocuments, Ingest
from transforms.job import prepared

pytestmark = pytest.mark.usefixtures("run_ingest")


def build_zip():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.pdf", make_pdf())
    return content.getvalue()


def test_the_result_equals_that_of_the_job(run_ingest, input_directory, output_directory):
    files = {
        "long.pdf": make_pdf("long", 300, images={1: [1], 200: [1, 2]}),
        "cover.pdf": build_attachment_pdf(
            {"inner.pdf": build_attachment_pdf({"note.txt": b"A note"}, make_pdf("inner"))}, make_pdf("cover")
        ),
        "page.html": b"<html><title>Slate</title><body><p>Slate splits well.</p></body></html>",
    }
    options = {"markdown": True, "page_renders": 5, "ocr": "never"}
    run_ingest(write_files(input_directory, files), output_directory, **options)
    expected = {result.filename: result for result in read_documents(output_directory, renders=True)}
    actual = {name: extract_document(input_directory / name, **options) for name in files}
    (inner,) = actual["cover.pdf"].attachments
    assert actual | {"inner.pdf": inner, "note.txt": inner.attachments[0]} == expected
    assert actual["long.pdf"].images == list(read_images(output_directory))


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO])
def test_bytes_and_binary_files_are_extracted(wrap):
    content = make_pdf("a", 2)
    first, second = (extract_document(wrap(content), name="theses/a.pdf") for _ in range(2))
    assert (first.filename, first.source, first.access) == ("a.pdf", "theses/a.pdf", "unmanaged")
    assert [page.text for page in first.pages] == [format_page_text("a", 1), format_page_text("a", 2)]
    assert first == second
    assert extract_document(wrap(make_pdf("b")), name="theses/a.pdf").doc_id != first.doc_id


def test_a_scan_is_recognized_by_default():
    skip_without_english()
    assert [(page.text, page.text_source) for page in extract_document(build_pdf(build_scanned_page())).pages] == [
        (TEXT, "ocr")
    ]


def test_a_pdf_that_needs_a_password_has_unknown_access(tmp_path):
    password_file = write_files(tmp_path, {"passwords": b"sesame"}) / "passwords"
    result = extract_document(encrypt_pdf(make_pdf(), "sesame"), password_file=password_file)
    assert (result.access, result.pages[0].access) == ("unknown", "unknown")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty_file"),
        (b"%PDF-1.7\n1 0 obj", "file_damaged"),
        (encrypt_pdf(make_pdf(), "sesame"), "encrypted"),
        (build_zip(), "unsupported_format"),
    ],
    ids=["empty", "damaged", "encrypted", "archive"],
)
def test_a_file_without_extractable_pages_raises_a_typed_error(content, code):
    with pytest.raises(ExtractionError, match=f"^a.pdf: {code}: ") as raised:
        extract_document(content, name="a.pdf")
    assert pickle.loads(pickle.dumps(raised.value)).code == code


@pytest.mark.parametrize("name", ["missing.pdf", "."])
def test_a_path_that_is_not_a_file_is_unreadable(input_directory, name):
    with pytest.raises(ExtractionError, match="unreadable"):
        extract_document(input_directory / name)


@pytest.mark.parametrize(
    ("options", "message"), [({"markdwon": True}, "markdown"), ({"prune": True}, "prune"), ({"ocr": "no"}, "ocr")]
)
def test_an_invalid_option_is_named(options, message):
    with pytest.raises(UsageError, match=message):
        extract_document(make_pdf(), **options)
    with pytest.raises(UsageError, match=message):
        ExtractDocuments(**options)


def test_a_text_file_object_is_rejected():
    with pytest.raises(TypeError, match="StringIO"):
        extract_document(io.StringIO("text"))


def test_the_worker_process_is_reused_between_calls():
    extract_document(make_pdf())
    process_ids = {child.pid for child in psutil.Process().children()}
    extract_document(make_pdf())
    assert process_ids and {child.pid for child in psutil.Process().children()} == process_ids


def test_a_crash_fails_one_page_and_the_caller_imports_neither_beam_nor_a_parser(input_directory):
    program = f"""
import sys, pagequarry
document = pagequarry.extract_document({str(write_files(input_directory, {"a.pdf": make_pdf(pages=3)}) / "a.pdf")!r})
print(document.status, [page.status for page in document.pages], [error[::2] for error in document.errors])
print(sorted({{"apache_beam", "pikepdf", "pypdfium2"}} & sys.modules.keys()))
"""
    result = run_python(
        "-c",
        program,
        env=FaultInjection(input_directory.parent, {"at": "page", "pages": [2], "do": "crash"}).environment,
    )
    assert result.stdout.splitlines() == ["partial ['ok', 'failed', 'ok'] [(2, 'worker_crashed')]", "[]"], result.stderr


def test_a_pickled_page_does_not_include_the_boxes_of_other_pages():
    short, long = (extract_document(make_pdf(pages=count)).pages[0] for count in (1, 100))
    assert len(pickle.dumps(long)) < 1.1 * len(pickle.dumps(short))
    assert pickle.loads(pickle.dumps(long)).words() == long.words()


def test_the_transform_yields_documents_and_errors(input_directory):
    files = [
        str(write_files(input_directory, {"a.pdf": make_pdf("a")}) / "a.pdf"),
        ("b.pdf", make_pdf("b")),
        ("bad.pdf", b"%PDF-1.7"),
    ]
    with beam.Pipeline("FnApiRunner") as pipeline:
        documents = pipeline | beam.Create(files) | ExtractDocuments(markdown=True)
        pairs = documents | beam.Reshuffle() | beam.Map(lambda result: (result.filename, result.pages[0].markdown))
        errors = documents.errors | beam.Map(lambda error: (error.name, str(error.code)))
        assert_that(
            pairs,
            equal_to([("a.pdf", format_page_text("a", 1)), ("b.pdf", format_page_text("b", 1))]),
            label="documents",
        )
        assert_that(errors, equal_to([("bad.pdf", "file_damaged")]), label="errors")


def test_ingest_applied_to_a_collection_names_the_transform_to_use(input_directory, output_directory):
    with prepared(
        IngestOptions(inputs=[write_files(input_directory, {"a.pdf": make_pdf()})], output=output_directory)
    ) as job:
        paths = beam.Pipeline("FnApiRunner") | beam.Create(["a.pdf"])
        with pytest.raises(UsageError, match="ExtractDocuments"):
            paths | Ingest(job)


@pytest.mark.parametrize("path", ["schemas.py", "transforms.py", "schemas/__init__.py"])
def test_a_module_that_shadows_a_package_is_named(tmp_path, path):
    write_files(tmp_path, {path: b""})
    result = run_python("-c", f"import sys; sys.path[:0] = {[str(tmp_path), str(PROJECT)]!r}; import pagequarry")
    assert f"ImportError: {tmp_path / path} shadows" in result.stderr
