import bz2
import os
import random
import stat
import tarfile
import zipfile

import pytest

from schemas import limits
from schemas.codes import Code
from tests.support.files import format_page_text, make_pdf, make_tar, make_zip, write_files
from tests.support.tables import assert_consistent, read_rows, read_rows_by_file, read_statuses, read_texts
from transforms.sources.members import expand_source
from transforms.sources.walking import walk_input


def test_archives_are_detected_by_content_and_read_in_place(run_ingest, input_directory, output_directory):
    members = {"sub/a.pdf": make_pdf("a", 2), "b": make_pdf("b"), "notes.csv": b"notes"}
    archives = {
        "deflated.zip": make_zip(members),
        "stored": make_zip(members, zipfile.ZIP_STORED),
        "misnamed.pdf": make_tar(members),
        **{f"x.tar.{kind}": make_tar(members, kind) for kind in ("gz", "bz2", "xz")},
    }
    others = {
        "outer.zip": make_zip({"in.tgz": make_tar(archives, "gz")}),
        "none.zip": make_zip({}),
        "t.bz2": bz2.compress(b"t"),
    }
    run_ingest(write_files(input_directory, archives | others), output_directory)
    containers = [*archives, *(f"outer.zip!/in.tgz!/{name}" for name in archives)]
    inside = {"sub/a.pdf": "ok", "b": "ok", "notes.csv": "skipped"}
    assert read_statuses(output_directory, input_directory) == {"none.zip": "skipped", "t.bz2": "skipped"} | {
        f"{container}!/{name}": status for container in containers for name, status in inside.items()
    }
    pages = read_rows_by_file(output_directory, "pages")
    assert [row["text"] for row in pages["a.pdf"]] == [format_page_text("a", 1), format_page_text("a", 2)] * len(
        containers
    )
    assert [row["text"] for row in pages["b"]] == [format_page_text("b", 1)] * len(containers)


def test_long_members_with_duplicate_names_keep_their_pages(run_ingest, input_directory, output_directory):
    lengths = {"first": 300, "second": 1, "third": 140}
    members = [("same.pdf", make_pdf(name, pages)) for name, pages in lengths.items()]
    run_ingest(
        write_files(input_directory, {"x.zip": make_zip(members), "x.tgz": make_tar(members, "gz")}), output_directory
    )
    assert read_texts(output_directory) == sorted(
        2 * [format_page_text(name, n + 1) for name, pages in lengths.items() for n in range(pages)]
    )
    assert_consistent(output_directory)


def test_member_names_are_decoded_from_utf8_and_cp437(run_local_ingest, input_directory, output_directory):
    unflagged = make_zip({"caf__.pdf": make_pdf(), "old_.pdf": make_pdf(), "dir\\win.pdf": make_pdf()})
    unflagged = unflagged.replace(b"caf__", "café".encode()).replace(b"old_", "oldé".encode("cp437"))
    run_local_ingest(
        write_files(
            input_directory, {"x.zip": unflagged, "x.tar": make_tar({os.fsdecode(b"./\xff\n.pdf"): make_pdf()})}
        ),
        output_directory,
    )
    assert sorted(read_rows_by_file(output_directory, "pages")) == ["\\xff\n.pdf", "café.pdf", "oldé.pdf", "win.pdf"]


def test_paths_and_links_in_archives_reach_nothing_outside(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    secret = str(write_files(tmp_path, {"secret.pdf": make_pdf("secret")}) / "secret.pdf")
    link = zipfile.ZipInfo("soft.pdf")
    link.external_attr = stat.S_IFLNK << 16
    paths = {"../escaped.pdf": make_pdf(), str(tmp_path / "rooted.pdf"): make_pdf()}
    links = {"soft.pdf": (tarfile.SYMTYPE, secret), "hard.pdf": (tarfile.LNKTYPE, secret)}
    hard_link = {"twin.pdf": (tarfile.LNKTYPE, "../escaped.pdf")}
    run_local_ingest(
        write_files(
            input_directory, {"x.zip": make_zip(paths | {link: secret}), "x.tar": make_tar(paths | links | hard_link)}
        ),
        output_directory,
    )
    refused = {
        name for name, status in read_statuses(output_directory, input_directory).items() if status == "outside_input"
    }
    assert refused == {"x.zip!/soft.pdf", "x.tar!/soft.pdf", "x.tar!/hard.pdf"}
    assert read_texts(output_directory) == [format_page_text("doc", 1)] * 5
    assert sorted(os.listdir(tmp_path)) == ["inbox", "out", "secret.pdf"]


def test_a_damaged_archive_yields_intact_members_and_an_error(run_local_ingest, input_directory, output_directory):
    members = {"a.pdf": make_pdf("a"), "b.pdf": make_pdf("b", images={1: [1]}, image_side=300)}
    stored, tar, gzipped = make_zip(members, zipfile.ZIP_STORED), make_tar(members), make_tar(members, "gz")
    locked = bytearray(make_zip({"a.pdf": make_pdf()}))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    files = {
        "cut.zip": stored[:-100],
        "flipped.zip": stored.replace(b"/Width", b"/Wodth"),
        "locked.zip": locked,
        "cut.tar": tar[:50_000],
        "between.tar": tar[: tar.index(b"b.pdf")],
        "joined.tar": make_tar({"a.pdf": make_pdf()}) + tar,
        "cut.tgz": gzipped[:50_000],
        "flipped.tgz": gzipped[:50_000] + bytes(8) + gzipped[50_008:],
    }
    run_local_ingest(write_files(input_directory, files), output_directory)
    statuses = read_statuses(output_directory, input_directory)
    damaged = {name for name, status in statuses.items() if status == "archive_damaged"}
    assert {name.partition("!")[0] for name in damaged} == set(files)
    assert {"flipped.zip!/b.pdf", "cut.tar!/b.pdf", "cut.tgz!/b.pdf"} <= damaged
    assert {statuses[f"{name}!/a.pdf"] for name in files.keys() - {"cut.zip", "locked.zip"}} == {"ok"}
    assert_consistent(output_directory)


@pytest.mark.parametrize("build_archive", [make_zip, make_tar, lambda members: make_tar(members, "gz")])
def test_archive_corruption_never_causes_an_internal_error(input_directory, build_archive):
    intact, generator = (
        build_archive({"é" * 60: b"text", "in.zip": make_zip({"a": b"a" * 50}), "b": b"b"}),
        random.Random(1),
    )
    codes = set()
    for _ in range(600):
        damaged = bytearray(intact)
        for _ in range(generator.randint(1, 4)):
            damaged[generator.randrange(min(len(intact), 3000))] = generator.choice([0, 255, generator.randrange(256)])
        (file,) = walk_input(str(write_files(input_directory, {"x": damaged})))
        sources = expand_source(file)
        assert sources
        codes.update(source.problem.code for source in sources if source.problem)
    assert {Code.ARCHIVE_DAMAGED} <= codes <= {Code.ARCHIVE_DAMAGED, Code.LIMIT, Code.OUTSIDE_INPUT}


def test_an_internal_error_in_listing_fails_only_that_archive(
    run_local_ingest, input_directory, output_directory, monkeypatch
):
    monkeypatch.setattr("transforms.sources.members._expand_member", lambda *_: 1 / 0)
    run_local_ingest(
        write_files(input_directory, {"x.zip": make_zip({"a.pdf": make_pdf()}), "b.pdf": make_pdf()}), output_directory
    )
    assert read_statuses(output_directory, input_directory) == {"x.zip": "internal_error", "b.pdf": "ok"}


def test_an_archive_past_a_limit_gets_one_row(run_local_ingest, input_directory, output_directory, monkeypatch):
    def build_nested_zip(depth):
        return make_zip({"n": build_nested_zip(depth - 1)}) if depth else make_pdf()

    monkeypatch.setattr(limits, "ARCHIVE_FREE_BYTES", 100_000)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 10)
    files = {
        "deep.zip": build_nested_zip(limits.ARCHIVE_DEPTH),
        "deeper.zip": build_nested_zip(limits.ARCHIVE_DEPTH + 1),
        "bomb.zip": make_zip({"zeros": bytes(5_000_000)}),
        "inner-bomb.zip": make_zip({"in.tgz": make_tar({"zeros": bytes(5_000_000)}, "gz")}),
        "many.tar": make_tar({str(number): b"" for number in range(11)}),
    }
    run_local_ingest(write_files(input_directory, files), output_directory)
    innermost = "!/n" * limits.ARCHIVE_DEPTH
    assert read_statuses(output_directory, input_directory) == {f"deep.zip{innermost}": "ok"} | dict.fromkeys(
        [f"deeper.zip{innermost}", "bomb.zip", "inner-bomb.zip", "many.tar"], "limit_exceeded"
    )
    messages = " ".join(row["message"] for row in read_rows(output_directory, "errors"))
    assert all(expected in messages for expected in ("nested over 4", "200 times", "over 10 files"))
