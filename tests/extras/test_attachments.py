"""Attachments are separate documents that are added and removed with their parent file."""

import contextlib
import io
import signal
import zlib

import pikepdf
from PIL import Image

from schemas import limits
from schemas.search import Audience
from tests.extras.builders import build_attachment_pdf, build_raw_pdf, format_stream
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import FaultInjection
from tests.support.tables import assert_consistent, read_rows, read_rows_by_file, read_statuses, read_tables, read_texts
from transforms.search.library import Library
from transforms.search.rendering import Renderer


def test_attachments_are_extracted_like_input_files(run_local_ingest, input_directory, output_directory, tmp_path):
    files = [
        ("..\\directory/a.pdf", build_attachment_pdf({"deep.pdf": make_pdf("deep", images={1: [1]})}, make_pdf("a"))),
        ("a.pdf", make_pdf("twin")),
        ("long.pdf", make_pdf("long", 200)),
        ("locked.pdf", make_pdf("locked", password="unknown")),
        ("notes.txt", "naïve\r\nnotes".encode()),
        ("data.bin", b"\0\1\2"),
        ("cut.pdf", (zlib.compress(make_pdf())[:-40], 1)),
    ]
    pinned = "<< /F (pinned.pdf) /Desc (A note) /EF << /F 10 0 R /UF 10 0 R >> >>"
    inputs = {
        "all.pdf": build_attachment_pdf(files, encryption=pikepdf.Encryption(user="secret", owner="boss")),
        "in.zip": make_zip({"z.pdf": build_attachment_pdf({"b.pdf": make_pdf("b")})}),
        "pin.pdf": build_raw_pdf(
            f"/AF [{pinned}]",
            extra_objects={10: format_stream(make_pdf("pinned"))},
            second_page=f"/Annots [<< /Subtype /FileAttachment /FS {pinned} >>]",
        ),
    }
    (tmp_path / "passwords").write_text("secret\n")
    record = run_local_ingest(
        write_files(input_directory, inputs), output_directory, password_file=tmp_path / "passwords"
    )
    assert_consistent(output_directory)
    readable = "all.pdf all.pdf!/a.pdf all.pdf!/a.pdf!/deep.pdf all.pdf!/long.pdf all.pdf!/notes.txt in.zip!/z.pdf"
    assert read_statuses(output_directory, input_directory) == dict.fromkeys(readable.split(), "ok") | {
        "in.zip!/z.pdf!/b.pdf": "ok",
        "pin.pdf": "ok",
        "pin.pdf!/pinned.pdf": "ok",
        "all.pdf!/locked.pdf": "encrypted",
        "all.pdf!/data.bin": "skipped",
        "all.pdf!/cut.pdf": "file_damaged",
    }
    assert {"a page 1", "twin page 1", "deep page 1", "long page 200", "naïve\nnotes", "b page 1"} <= set(
        read_texts(output_directory)
    )
    assert (
        record.read,
        read_texts(output_directory).count("pinned page 1"),
        len(read_rows_by_file(output_directory, "images")["deep.pdf"]),
    ) == (3, 1, 1)
    documents = read_rows_by_file(output_directory, "documents")
    assert documents["deep.pdf"][0]["parent_doc_id"] in {row["doc_id"] for row in documents["a.pdf"]}
    assert documents["z.pdf"][0]["parent_doc_id"] is None
    assert documents["long.pdf"][0]["size_bytes"] == len(files[2][1])
    listed = [row for row in read_rows_by_file(output_directory, "extras")["pin.pdf"] if row["kind"] == "attachment"]
    assert [(row["name"], row["text"], row["page_number"]) for row in listed] == [("pinned.pdf", "A note", 2)]


def test_attachments_are_replaced_and_removed_with_their_parent(run_local_ingest, input_directory, output_directory):
    removed = build_attachment_pdf(
        {"c.pdf": build_attachment_pdf({"d.pdf": make_pdf("d", images={1: [1]})}, make_pdf("c"))}, make_pdf("two")
    )
    write_files(
        input_directory,
        {
            "one.pdf": build_attachment_pdf({"a.pdf": make_pdf("a"), "b.pdf": make_pdf("b")}, make_pdf("one")),
            "two.pdf": removed,
        },
    )
    run_local_ingest(input_directory, output_directory)
    before = read_tables(output_directory)
    record = run_local_ingest(input_directory, output_directory, prune=True)
    assert (record.read, record.removed, read_tables(output_directory)) == (0, 0, before)
    assert (
        run_local_ingest(input_directory, output_directory, images="none").read == 1
    )  # Only an attachment has an image.
    assert read_rows(output_directory, "images") == []

    write_files(input_directory, {"one.pdf": build_attachment_pdf({"a.pdf": make_pdf("new")}, make_pdf("one"))})
    (input_directory / "two.pdf").unlink()
    assert run_local_ingest(input_directory, output_directory).gone == 1
    assert read_texts(output_directory) == [f"{name} page 1" for name in ("c", "d", "new", "one", "two")]
    assert run_local_ingest(input_directory, output_directory, prune=True).removed == 1
    assert read_texts(output_directory) == ["new page 1", "one page 1"]
    run_local_ingest(input_directory, output_directory, attachments=False)
    assert read_statuses(output_directory, input_directory) == {"one.pdf": "ok"}
    assert_consistent(output_directory)


def test_encrypted_attachment_is_extracted_with_its_password_and_then_retained(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    run_local_ingest(
        write_files(input_directory, {"one.pdf": build_attachment_pdf({"a.pdf": make_pdf("a", password="secret")})}),
        output_directory,
    )
    (tmp_path / "passwords").write_text("secret\n")
    run_local_ingest(input_directory, output_directory, password_file=tmp_path / "passwords")
    assert read_texts(output_directory) == ["a page 1", "cover page 1"]
    (tmp_path / "passwords").unlink()
    assert run_local_ingest(input_directory, output_directory, bookmarks=False).kept == [
        str(input_directory / "one.pdf")
    ]
    assert read_texts(output_directory) == ["a page 1", "cover page 1"]


def test_a_run_that_is_killed_within_a_long_attachment_resumes_there(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    write_files(
        input_directory,
        {"one.pdf": build_attachment_pdf({"a.pdf": build_attachment_pdf({"long.pdf": make_pdf("long", 200)})})},
    )
    injection = FaultInjection(tmp_path, {"at": "page", "file": "long.pdf", "pages": [150], "do": "kill_driver"})
    assert injection.run_ingest(input_directory, output_directory).returncode == -signal.SIGKILL
    injection.wait_for_all_exits()
    assert run_local_ingest(input_directory, output_directory).resumed_pages == 1 + 1 + 100
    run_local_ingest(input_directory, tmp_path / "clean")
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")


def test_attachments_past_a_limit_are_omitted_and_reported(input_directory, output_directory, tmp_path):
    nested = make_pdf()
    for _ in range(limits.ATTACHMENT_DEPTH + 1):
        nested = build_attachment_pdf({"n.pdf": nested})
    small = b"\0"
    files = {
        "deep.pdf": nested,
        "many.pdf": build_attachment_pdf({f"{number}.bin": small for number in range(11)}),
        "wide.pdf": build_attachment_pdf(
            dict.fromkeys(("a.pdf", "b.pdf"), build_attachment_pdf({f"{n}.bin": small for n in range(5)}))
        ),
        "bomb.pdf": build_attachment_pdf(
            {"first.bin": small, "big.bin": (zlib.compress(zlib.compress(bytes(8 << 20))), 2)}
        ),
    }
    limit_override = {"at": "limits", "set": {"ATTACHMENTS": 10, "ATTACHMENT_FREE_BYTES": 1 << 20}}
    assert (
        FaultInjection(tmp_path, limit_override)
        .run_ingest(write_files(input_directory, files), output_directory)
        .returncode
        == 0
    )
    statuses = read_statuses(output_directory, input_directory)
    deepest = "deep.pdf" + "!/n.pdf" * limits.ATTACHMENT_DEPTH
    limited = {name for name, status in statuses.items() if status == "limit_exceeded"}
    assert limited == {deepest, "many.pdf", "wide.pdf!/a.pdf", "wide.pdf!/b.pdf", "bomb.pdf"}
    counts = {name: sum(address.startswith(f"{name}!/") for address in statuses) for name in files}
    assert counts == {"deep.pdf": limits.ATTACHMENT_DEPTH, "many.pdf": 10, "wide.pdf": 10, "bomb.pdf": 1}
    assert_consistent(output_directory)


def test_attachments_inherit_access_and_are_removed_when_it_is_restricted(
    run_local_ingest, input_directory, output_directory
):
    annotated = build_raw_pdf(page="/Annots [<< /Subtype /Text /Contents (A remark) >>]")
    item = {
        "item/dublin_core.xml": b'<dublin_core><dcvalue element="title">Thesis</dcvalue></dublin_core>',
        "item/handle": b"1/2",
        "item/thesis.pdf": build_attachment_pdf({"annex.pdf": annotated}),
    }
    line = b"thesis.pdf\tbundle:ORIGINAL\tpermissions:-r '%s'\n"
    run_local_ingest(write_files(input_directory, item | {"item/contents": line % b"Anonymous"}), output_directory)
    (thesis,), (annex,) = map(read_rows_by_file(output_directory, "documents").get, ("thesis.pdf", "annex.pdf"))
    assert (annex["parent_doc_id"], annex["title"], thesis["title"]) == (thesis["doc_id"], None, "Thesis")
    columns = {
        (row["handle"], row["access"])
        for table in ("documents", "pages", "extras")
        for row in read_rows(output_directory, table)
    }
    assert columns == {("1/2", "unknown")}

    run_local_ingest(
        write_files(input_directory, {"item/contents": line % b"Staff"}), output_directory, include_closed=True
    )
    assert [row["access"] for row in read_rows_by_file(output_directory, "extras")["annex.pdf"]] == ["restricted"]
    run_local_ingest(input_directory, output_directory)
    assert [(row["filename"], row["status"]) for row in read_rows(output_directory, "documents")] == [
        ("thesis.pdf", "withheld")
    ]
    assert read_rows(output_directory, "pages") == read_rows(output_directory, "extras") == []


def test_preview_renders_the_attachment_instead_of_its_parent(run_local_ingest, input_directory, output_directory):
    run_local_ingest(
        write_files(input_directory, {"one.pdf": build_attachment_pdf({"a.pdf": build_raw_pdf()})}), output_directory
    )
    (annex,) = read_rows_by_file(output_directory, "documents")["a.pdf"]
    with contextlib.closing(Renderer(Library(output_directory, Audience.PUBLIC), 1)) as renderer:
        assert Image.open(io.BytesIO(renderer.render_png(annex["doc_id"], 1, 72, []))).size == (400, 300)
