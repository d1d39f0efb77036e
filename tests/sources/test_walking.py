"""Listing files, directories and globs, including links, special files and unusual names."""

import gzip
import hashlib
import os

import pytest

from schemas import limits
from schemas.codes import UsageError
from tests.support.files import deny_listing, format_page_text, make_pdf, make_zip, write_files
from tests.support.running import FaultInjection
from tests.support.tables import assert_consistent, read_rows, read_rows_by_file, read_statuses, read_tables, read_texts

UNUSUAL_NAMES = [
    "star*.pdf",
    "[ab].pdf",
    "two\nlines.pdf",
    " spaced .pdf",
    "-dash.pdf",
    "日本語.pdf",
    "100%20.pdf",
    "a?.pdf",
]
NOT_UTF8 = os.fsdecode(b"caf\xe9.pdf")


def test_every_file_gets_a_row_and_a_pdf_is_detected_by_content(run_ingest, input_directory, output_directory):
    files = {
        "plain.pdf": (make_pdf(), "ok"),
        "deep/er/no-extension": (make_pdf(), "ok"),
        "LOUD.PDF": (make_pdf(), "ok"),
        ".hidden.pdf": (make_pdf(), "ok"),
        "misnamed.txt": (make_pdf(), "ok"),
        "junk-first.pdf": (b"HTTP/1.1 200 OK\r\n\r\n" + b"\0" * 3000 + make_pdf(), "ok"),
        "not-found.pdf": (b"<!DOCTYPE html><html><body>404</body></html>", "skipped"),
        "about-pdf.csv": (b"A file begins with %PDF-1.7, as a rule.", "skipped"),
        "._plain.pdf": (b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        " + bytes(100), "skipped"),
        "notes.txt.gz": (gzip.compress(b"notes"), "skipped"),
        "letter.docx": (make_zip({"[Content_Types].xml": b"<x/>", "inner.pdf": make_pdf()}), "skipped"),
        "empty.csv": (b"", "skipped"),
        "empty.pdf": (b"", "empty_file"),
        "header-only.pdf": (b"%PDF-1.7\n", "file_damaged"),
        "zeros.pdf": (bytes(5000), "file_damaged"),
    }
    run_ingest(write_files(input_directory, {name: content for name, (content, _) in files.items()}), output_directory)
    assert read_statuses(output_directory, input_directory) == {name: status for name, (_, status) in files.items()}
    assert read_texts(output_directory) == [format_page_text("doc", 1)] * 6
    for row in read_rows(output_directory, "documents"):
        content = files[os.path.relpath(row["source"], input_directory)][0]
        assert (row["sha256"], row["size_bytes"]) == (hashlib.sha256(content).hexdigest(), len(content))
        assert row["media_type"] == "application/pdf" or row["status"] != "ok"
    assert_consistent(output_directory)


@pytest.mark.parametrize(
    ("input_path", "expected"),
    [
        (["a.pdf"], ["a.pdf"]),
        (["sub"], ["sub/c.pdf", "sub/low/d.pdf"]),
        (["*.pdf"], ["[ab].pdf", "a.pdf", "b.pdf"]),
        (["[ab].pdf"], ["[ab].pdf"]),
        (["[a-b].pdf"], ["a.pdf", "b.pdf"]),
        (["s*/*.pdf"], ["sub/c.pdf"]),
        (["**/[c-d].pdf"], ["sub/c.pdf", "sub/low/d.pdf"]),
        (["sub", "sub/../sub/c.pdf", "sub/**", "sub/"], ["sub/c.pdf", "sub/low/d.pdf"]),
    ],
)
def test_inputs_name_each_file_once(run_ingest, input_directory, output_directory, input_path, expected):
    write_files(
        input_directory,
        dict.fromkeys(["a.pdf", "b.pdf", "[ab].pdf", "e.txt", "sub/c.pdf", "sub/low/d.pdf"], make_pdf()),
    )
    run_ingest([input_directory / name for name in input_path], output_directory)
    assert sorted(read_statuses(output_directory, input_directory)) == expected
    assert_consistent(output_directory)


def test_doc_id_is_independent_of_the_input_path(
    run_local_ingest, input_directory, output_directory, tmp_path, monkeypatch
):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    (tmp_path / "alias").symlink_to(input_directory)
    monkeypatch.chdir(tmp_path)
    assert [
        run_local_ingest(input_path, output_directory).unchanged
        for input_path in ("inbox/a.pdf", "alias", "alias/*.pdf")
    ] == [1, 1, 1]


def test_unusual_names_work_in_inputs_outputs_and_password_files(run_ingest, tmp_path):
    unusual_name = os.fsdecode(b"[odd] *\n\xff")
    inbox = write_files(tmp_path / f"in {unusual_name}", {name: make_pdf() for name in [*UNUSUAL_NAMES, NOT_UTF8]})
    out, passwords = tmp_path / f"out {unusual_name}", write_files(tmp_path, {unusual_name: b"secret"}) / unusual_name
    run_ingest(inbox, out, password_file=passwords)
    assert sorted(read_rows_by_file(out, "pages")) == sorted([*UNUSUAL_NAMES, "caf\\xe9.pdf"])
    (inbox / NOT_UTF8).write_bytes(make_pdf(pages=2))
    assert run_ingest([inbox / NOT_UTF8, inbox / "*.pdf"], out).read == 1
    assert_consistent(out)


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_links_neither_loop_nor_lead_outside(run_local_ingest, input_directory, output_directory, tmp_path, pattern):
    private = write_files(tmp_path / "private", {"secret.pdf": make_pdf("secret")})
    write_files(input_directory, {"a.pdf": make_pdf("a"), "sub/b.pdf": make_pdf("b")})
    links = {"twin.pdf": "a.pdf", "sub/up": "..", "sub/aunt.pdf": "../a.pdf", "self": "self", "broken.pdf": "nothing"}
    for name, target in (links | {"file-out.pdf": private / "secret.pdf", "directory-out": private}).items():
        (input_directory / name).symlink_to(target)
    os.mkfifo(input_directory / "pipe")
    run_local_ingest(input_directory / pattern, output_directory)
    assert read_statuses(output_directory, input_directory) == {
        **dict.fromkeys(["a.pdf", "sub/b.pdf", "twin.pdf", "sub/aunt.pdf"], "ok"),
        **dict.fromkeys(["self", "broken.pdf", "pipe"], "unreadable"),
        **dict.fromkeys(["file-out.pdf", "directory-out"], "outside_input"),
    }


def test_a_link_that_is_named_as_an_input_is_followed(run_ingest, input_directory, output_directory, tmp_path):
    (input_directory / "link.pdf").symlink_to(write_files(tmp_path, {"far.pdf": make_pdf()}) / "far.pdf")
    run_ingest([input_directory, input_directory / "link.pdf"], output_directory)
    assert read_statuses(output_directory, input_directory) == {"link.pdf": "ok"}


@pytest.mark.parametrize("pattern", ["", "**/*.pdf"])
def test_an_unlistable_directory_has_an_error_row_until_it_is_listable(
    run_local_ingest, input_directory, output_directory, monkeypatch, pattern
):
    write_files(input_directory, {"a.pdf": make_pdf(), "closed/b.pdf": make_pdf()})
    with monkeypatch.context() as patch:
        deny_listing(patch, input_directory / "closed")
        run_local_ingest(input_directory / pattern, output_directory)
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "ok", "closed": "unreadable"}
    run_local_ingest(input_directory / pattern, output_directory)
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "ok", "closed/b.pdf": "ok"}


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_an_output_inside_the_input_is_not_read(run_local_ingest, input_directory, pattern):
    write_files(input_directory, {"a.pdf": make_pdf()})
    assert [run_local_ingest(input_directory / pattern, input_directory / "out").found for _ in range(2)] == [1, 1]


def test_an_input_inside_the_output_is_refused(run_local_ingest, input_directory, output_directory):
    run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    before = read_tables(output_directory)
    for input_path in (output_directory, output_directory / "pages"):
        with pytest.raises(UsageError, match="output directory"):
            run_local_ingest(input_path, output_directory)
    assert read_tables(output_directory) == before


def test_a_file_past_a_limit_gets_a_row_that_names_it(input_directory, output_directory, tmp_path):
    files = {
        "huge.pdf": make_pdf(),
        "endless.pdf": make_pdf(pages=3),
        "wordy.pdf": make_pdf(texts=["short", "long\n" * 100_000]),
        "crowded.pdf": make_pdf(pages=2, images={1: [1, 2, 3, 4]}),
        "fine.pdf": make_pdf(images={1: [1, 2, 3]}),
    }
    os.truncate(write_files(input_directory, files) / "huge.pdf", limits.FILE_BYTES + 1)
    lowered = {"at": "limits", "set": {"PAGES": 2, "PAGE_CONTENT_BYTES": 1 << 20, "IMAGES_PER_PAGE": 3}}
    assert FaultInjection(tmp_path, lowered).run_ingest(input_directory, output_directory).returncode == 0
    assert read_statuses(output_directory, input_directory) == dict.fromkeys(files, "limit_exceeded") | {
        "fine.pdf": "ok"
    }
    errors = read_rows_by_file(output_directory, "errors")
    for name, expected in {"huge": "16 GiB", "endless": "2 pages", "wordy": "1 MiB", "crowded": "3 images"}.items():
        assert [expected in row["message"] for row in errors[f"{name}.pdf"]] == [True]
    assert_consistent(output_directory)
