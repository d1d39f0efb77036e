import functools
import shutil

import pyarrow.parquet as pq
import pytest

from tests.support.exports import PUBLIC, build_aip_zip, build_bag, build_saf, get_access_by_name, read_site
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.tables import read_texts

build_pdf = functools.cache(make_pdf)


def build_item(name, owner="1/c", changed="2020-01-01T00:00:00"):
    files = [("ORIGINAL", f"{name}.pdf", build_pdf(name), PUBLIC)]
    return build_aip_zip(
        f"1/{name}", files=files, changed=changed, technical=[("dc.relation.isPartOf", f"hdl:{owner}")]
    )


def build_collection(item_names, handle="1/c", owner="1/top"):
    children = [("ITEM", f"1/{name}") for name in item_names]
    return build_aip_zip(handle, "COLLECTION", children=children, technical=[("dc.relation.isPartOf", f"hdl:{owner}")])


def build_community(*handles, handle="1/top"):
    return build_aip_zip(handle, "COMMUNITY", children=[("COLLECTION", child) for child in handles])


def write_saf(directory, names):
    shutil.rmtree(directory, ignore_errors=True)
    for index, name in enumerate(names):
        write_files(directory, build_saf(str(index), {f"{name}.pdf": build_pdf(name)}, handle=f"1/{name}"))
    return directory


def get_extracted_names(out):
    return "".join(sorted(text.split()[0] for text in read_texts(out)))


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        (build_collection("a"), "public"),
        ({}, "public"),
        (build_collection(""), "withdrawn"),
        (build_collection("", "1/d"), "public"),
        (build_collection("") | build_collection("a", "1/d"), "public"),
        (build_community() | build_collection("a"), "withdrawn"),
        (build_community() | build_community("1/c", handle="1/other") | build_collection("a"), "public"),
        (build_aip_zip("1/0", "SITE") | build_community("1/c") | build_collection("a"), "withdrawn"),
    ],
    ids=["listed", "no parent", "delisted", "unrelated", "moved", "collection delisted", "collection moved", "site"],
)
def test_an_item_is_withdrawn_if_its_parent_omits_it_and_no_other_lists_it(input_directory, packages, expected):
    assert get_access_by_name(read_site(write_files(input_directory, packages | build_item("a")))) == {
        "a.pdf": expected
    }


@pytest.mark.parametrize(("keeps_zip", "prune"), [(True, True), (False, False), (False, True)])
def test_delisted_item_stays_withdrawn_until_a_newer_export_lists_it(
    run_local_ingest, input_directory, output_directory, keeps_zip, prune
):
    first_export = build_collection("ab") | build_item("a") | build_item("b")
    run_local_ingest(write_files(input_directory, first_export), output_directory)
    if not keeps_zip:
        (input_directory / "ITEM@1-b.zip").unlink()
    result = run_local_ingest(write_files(input_directory, build_collection("a")), output_directory, prune=prune)
    assert get_extracted_names(output_directory) == "a" and "no longer lists them (1): 1/b." in " ".join(result.notes)
    items = pq.read_table(output_directory / "items").to_pylist()
    assert [(row["state"], row["access"], row["title"]) for row in items if row["handle"] == "1/b"] == (
        [("withdrawn", "withdrawn", None)] if keeps_zip or not prune else []
    )
    result = run_local_ingest(write_files(input_directory, first_export), output_directory)
    assert get_extracted_names(output_directory) == "a" and ("remain restricted: 1." in " ".join(result.notes)) == (
        keeps_zip or not prune
    )
    run_local_ingest(write_files(input_directory, build_item("b", changed="2021-01-01T00:00:00")), output_directory)
    assert get_extracted_names(output_directory) == "ab"


def test_delisted_collection_is_withdrawn_until_another_community_lists_it(
    run_local_ingest, input_directory, output_directory
):
    run_local_ingest(
        write_files(input_directory / "old", build_community("1/c") | build_collection("a") | build_item("a")),
        output_directory,
    )
    run_local_ingest(write_files(input_directory / "empty", build_community()), output_directory)
    assert (read_texts(output_directory), pq.read_table(output_directory / "collections")["access"].to_pylist()) == (
        [],
        ["withdrawn"],
    )
    moved = build_community("1/c", handle="1/other") | build_collection("a", owner="1/other") | build_item("a")
    run_local_ingest(write_files(input_directory / "new", moved), output_directory)
    assert get_extracted_names(output_directory) == "a"


def test_item_is_withdrawn_if_its_bag_is_absent_or_stale(run_local_ingest, input_directory, output_directory):
    def write_bags(names, day):
        info = {"bag/bag-info.txt": f"Bagging-Date: 2020-01-0{day}".encode()}
        collection = {
            "bag/bagit.txt": b"BagIt-Version: 0.97",
            "bag/data/object.properties": b"objectId 1/2\nobjectType collection",
        }
        bags = {
            name: build_bag(f"1/{name}", build_pdf(name), '<policy action="READ" group="Anonymous"/>') for name in names
        }
        return write_files(
            input_directory,
            {f"{name}.zip": make_zip(files | info) for name, files in (bags | {"2": collection}).items()},
        )

    run_local_ingest(write_bags("abc", 1), output_directory)
    (input_directory / "c.zip").unlink()
    for _ in range(2):
        run_local_ingest(write_bags("a", 2), output_directory)
        assert get_extracted_names(output_directory) == "a"
    run_local_ingest(write_bags("ab", 3), output_directory)
    assert get_extracted_names(output_directory) == "ab"


def test_saf_export_withdraws_only_items_of_the_export_that_it_replaces(run_ingest, input_directory, output_directory):
    run_ingest(write_saf(input_directory / "theses", "abc"), output_directory)
    run_ingest([write_saf(input_directory / "batch", "ad"), input_directory / "theses" / "0"], output_directory)
    assert get_extracted_names(output_directory) == "abcd"
    run_ingest(write_saf(input_directory / "theses", "ac"), output_directory)
    assert get_extracted_names(output_directory) == "acd"
    run_ingest(write_saf(input_directory / "copy", "abc"), output_directory)
    assert get_extracted_names(output_directory) == "acd"
    run_ingest(write_saf(input_directory / "batch", "adb"), output_directory)
    assert get_extracted_names(output_directory) == "abcd"


def test_a_zipped_saf_export_with_a_later_date_in_its_name_replaces_the_last(
    run_local_ingest, input_directory, output_directory
):
    for day, names, expected in ((1, "abc", "abc"), (2, "ab", "ab"), (3, "d", "abd")):
        files = [build_saf(name, {f"{name}.pdf": build_pdf(name)}, handle=f"1/{name}") for name in names]
        filename = f"theses-2030010{day}.zip"
        run_local_ingest(
            write_files(input_directory, {filename: make_zip(functools.reduce(dict.__or__, files))}) / filename,
            output_directory,
        )
        assert get_extracted_names(output_directory) == expected
