import threading

import pytest

from schemas.codes import RunError, UsageError
from tests.ocr.scans import encode_image, render_content
from tests.support.exports import build_saf
from tests.support.files import make_pdf, make_tar, make_zip, write_files
from tests.support.tables import assert_consistent, read_rows_by_file, read_statuses, read_tables, read_texts
from transforms.sources.walking import walk_input

SPECIAL_NAMES = ["a b+c%20d#e?f&g=.pdf", "ünï/日本語.pdf", "[1]*.pdf", "'\"<>.pdf"]


def read_rows_without_ids(output_directory):
    """Return all rows, without the columns that depend on the input location."""
    return {
        table: sorted(str(row | {"doc_id": None, "source": None, "parent_doc_id": None}) for row in rows)
        for table, rows in read_tables(output_directory).items()
    }


def test_a_bucket_gives_the_same_rows_as_a_disk_and_reruns_detect_changes(
    run_ingest, bucket, input_directory, output_directory, temporary_directory
):
    long = make_pdf("long", 400, images={1: [1], 399: [1, 2]}, image_side=400)
    files = {name: make_pdf(f"special{number}") for number, name in enumerate(SPECIAL_NAMES)}
    files |= {"long.pdf": long, "empty.pdf": b"", "x.pdf": make_pdf("old")}
    files |= {"a.zip": make_zip({"z.pdf": make_pdf("z")}), "a.tgz": make_tar({"t.pdf": make_pdf("t")}, "gz")}
    bucket.put_objects({"in/": b"", "in/folder/": b"", "in/spark_$folder$": b"", "inbox.pdf": make_pdf("beside")})
    bucket.put_objects({f"in/{name}": content for name, content in files.items()})
    output = bucket / "in/out"
    run_ingest(bucket / "in/", f"{output}/")
    run_ingest(write_files(input_directory, files), output_directory)
    assert_consistent(copy := bucket.download_directory("in/out"))
    assert read_rows_without_ids(copy) == read_rows_without_ids(output_directory)
    assert read_statuses(copy, bucket / "in") == read_statuses(output_directory, input_directory)
    assert len(long) < sum(size for request, size in bucket.relay.log if "long.pdf" in request.path) < 1.1 * len(long)
    assert bucket.list_names("in/out/_stage") == bucket.list_names("in/out/_pending") == []
    assert not [file for file in temporary_directory.glob("pagequarry-user-*/*/*") if file.stat().st_size]

    bucket.put_objects({"in/x.pdf": make_pdf("new")})  # Of the same size.
    if bucket.bucket.startswith("s3"):
        bucket.put_objects({"in/long.pdf": long})  # With a new time, but the same ETag.
    bucket.delete_object("in/a.zip")
    record = run_ingest(bucket / "in", output, prune=True)
    assert (record.read, record.removed) == (1, 1)
    changed_texts = set(read_texts(bucket.download_directory("in/out"))) ^ set(read_texts(output_directory))
    assert changed_texts == {"old page 1", "new page 1", "z page 1"}


def test_objects_globs_and_lists_mix_with_local_paths(run_ingest, bucket, input_directory, output_directory):
    names = [
        "one.pdf",
        "glob/a.pdf",
        "glob/x/b.pdf",
        "glob/.c.pdf",
        "glob/d.txt",
        "[1].pdf",
        "1.pdf",
        "l/e.pdf",
        "f.pdf",
    ]
    bucket.put_objects({name: make_pdf(name) for name in names})
    write_files(input_directory, {"here.pdf": make_pdf("here"), "listed.pdf": make_pdf("listed")})
    lines = ["path,note", "e.pdf,beside", f"{bucket / 'f.pdf'},far", f"{input_directory}/listed.pdf,local"]
    bucket.put_objects({"l/list.csv": "\n".join([*lines, f"{bucket / 'absent.pdf'},none"]).encode()})
    padded_url = f" {(bucket / 'one.pdf')[:2].upper()}{(bucket / 'one.pdf')[2:]} "
    inputs = [padded_url, bucket / "glob/**/*.pdf", bucket / "[1].pdf", input_directory / "here.pdf"]
    run_ingest(inputs, output_directory, input_list=bucket / "l/list.csv")
    documents = {name: rows[0] for name, rows in read_rows_by_file(output_directory, "documents").items()}
    assert documents.pop("absent.pdf")["status"] == "failed"
    assert {name.removesuffix(".pdf") for name in documents} == {"one", "a", "b", "[1]", "here", "e", "f", "listed"}
    assert {row["status"] for row in documents.values()} == {"ok"}
    assert {"field": "note", "value": "beside"} in documents["e.pdf"]["metadata"]


def test_a_paginated_listing_is_complete_or_fails(bucket, short_retry_delays):
    names = [f"many/{number:04}" for number in range(1010)]
    bucket.put_objects(dict.fromkeys(names, b"x"))
    assert [source.path for source in walk_input(bucket / "many")] == [bucket / name for name in names]
    bucket.relay.fault = lambda request: 500 if "oken=" in request.path else None
    with pytest.raises(RunError, match="cannot be listed"):
        next(walk_input(bucket / "many"))


@pytest.mark.parametrize("bucket", ["gs"], indirect=True)  # SeaweedFS normalizes such keys.
def test_keys_that_are_invalid_file_system_paths_are_read(run_ingest, bucket, output_directory):
    names = ["in//a.pdf", "in/../b.pdf", "in/new\nline\\.pdf", "in/both", "in/both/c.pdf"]
    bucket.put_objects({name: make_pdf() for name in names} | {"in/marker": b"", "in/marker/d.pdf": make_pdf()})
    run_ingest(bucket / "in", output_directory)
    assert read_statuses(output_directory, (bucket / "")[:-1]) == dict.fromkeys([*names, "in/marker/d.pdf"], "ok")


def test_forbidden_objects_are_never_pruned(run_ingest, s3, input_directory, output_directory):
    s3.put_objects({"a/a.pdf": make_pdf("a"), "b/b.pdf": make_pdf("b"), "c/c.pdf": make_pdf("c")})
    input_list = input_directory / "list.txt"
    input_list.write_text(f"{s3 / 'b'}\n{s3 / 'a'}\n{s3 / 'c/*.pdf'}")
    run_ingest([], output_directory, input_list=input_list)
    s3.relay.fault = lambda request: 403 if "/b/" in request.path or "/c/" in request.path else None
    assert run_ingest([], output_directory, input_list=input_list, prune=True).removed == 0
    assert read_texts(output_directory) == ["a page 1", "b page 1", "c page 1"]
    with pytest.raises(UsageError, match="denies access"):
        run_ingest(s3 / "b", output_directory, prune=True)


def test_small_files_need_one_request_and_staged_rows_are_not_downloaded(run_ingest, s3):
    s3.put_objects({f"in/{number}.pdf": make_pdf(f"small{number}") for number in range(20)})
    run_ingest(s3 / "in", s3 / "out")
    fetched = [request.path for request, _ in s3.relay.log if request.method == "GET"]
    assert sum(path.endswith(".pdf") for path in fetched) == len(set(read_texts(s3.download_directory("out")))) == 20
    assert not [path for path in fetched if path.endswith(".rows")]


def test_the_records_of_an_export_are_fetched_concurrently(run_ingest, s3, output_directory, monkeypatch):
    """The relay blocks each item's request until all three have arrived."""

    def wait_at_barrier(request):
        if request.path.endswith("/contents"):
            barrier.wait(20)

    barrier = threading.Barrier(3)
    monkeypatch.setattr("transforms.filesystems.buckets.small_objects._MAX_CACHE_BYTES", 0)
    for name in "abc":
        s3.put_objects(build_saf(f"in/{name}", {f"{name}.pdf": make_pdf(name)}, f"{name}.pdf"))
    s3.relay.fault = wait_at_barrier
    run_ingest(s3 / "in", output_directory)
    assert not barrier.broken
    assert read_texts(output_directory) == ["a page 1", "b page 1", "c page 1"]


def test_an_object_replaced_after_listing_is_reported_as_changed(run_ingest, s3, output_directory):
    def replace_object(request):
        if request.path.endswith("a.pdf") and any(seen.path.endswith("a.pdf") for seen, _ in s3.relay.log):
            s3.put_objects({"in/a.pdf": make_pdf("new")})

    s3.put_objects({"in/a.pdf": make_pdf("old", images={1: [1]}, image_side=400)})
    s3.relay.fault = replace_object
    run_ingest(s3 / "in", output_directory)
    assert read_statuses(output_directory, s3 / "in") == {"a.pdf": "changed_while_reading"}
    run_ingest(s3 / "in", output_directory)
    assert read_texts(output_directory) == ["new page 1"]


def test_scans_and_records_are_read_from_a_bucket_as_from_a_disk(run_ingest, s3, input_directory, output_directory):
    files = {
        "scan.tif": encode_image(render_content(), "TIFF", save_all=True, append_images=[render_content()] * 3),
        "pages.jsonl": b'{"html": "<p>One record</p>"}\n{"html": "<p>Another</p>"}\n',
    }
    s3.put_objects({f"in/{name}": content for name, content in files.items()})
    options = {"ocr": "auto", "html_field": "html", "html": "all"}
    assert run_ingest(s3 / "in", s3 / "out", **options).ocr_pages == 4
    run_ingest(write_files(input_directory, files), output_directory, **options)
    assert read_rows_without_ids(s3.download_directory("out")) == read_rows_without_ids(output_directory)
    assert "One record" in read_texts(output_directory)


def test_a_large_archive_is_read_with_range_requests(s3, monkeypatch):
    from transforms.sources.members import expand_source
    from transforms.sources.opening import SourceOpener

    monkeypatch.setattr("transforms.filesystems.buckets.download_cache.MAX_CACHE_BYTES", 1000)
    s3.put_objects(
        {"a.zip": make_zip({"large.pdf": make_pdf(images={1: [1]}, image_side=2000), "small.pdf": make_pdf("small")})}
    )
    opener = SourceOpener()
    assert opener.open_source(expand_source(*walk_input(s3 / "a.zip"))[1]).read() == make_pdf("small")
    opener.close()
    assert sum(size for _, size in s3.relay.log) < 1 << 20
