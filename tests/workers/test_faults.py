"""Inject worker failures into the ingest command, and compare its output with that of a clean run."""

import os
import signal
from types import SimpleNamespace

import pytest

from tests.support.files import format_page_text, make_pdf, write_files
from tests.support.running import FaultInjection, wait_for_exit
from tests.support.tables import (
    PUBLIC_TABLES,
    assert_consistent,
    read_rows,
    read_rows_by_file,
    read_statuses,
    read_tables,
)

RULES = {
    "once.pdf": {"at": "page", "pages": [3], "do": "crash", "once": True},
    "pdfium.pdf": {"at": "page", "pages": [3], "engine": "pdfium", "do": "crash"},
    "pdfminer.pdf": {"at": "page", "pages": [3], "engine": "pdfium", "do": "crash"},
    "crash.pdf": {"at": "page", "pages": [3], "do": "crash"},
    "memory.pdf": {"at": "page", "pages": [1], "do": "leak_memory"},
    "refused-memory.pdf": {"at": "page", "pages": [5], "do": "raise_memory_error"},
    "bug.pdf": {"at": "page", "pages": [2], "do": "raise_error"},
    "bug-on-opening.pdf": {"at": "open", "do": "raise_error"},
    "repaired.pdf": {"at": "open", "engine": "pdfium", "do": "crash"},
    "unopened.pdf": {"at": "open", "do": "crash"},
    "denied.pdf": {"at": "fetch", "do": "deny_access"},
    "image.pdf": {"at": "image", "do": "crash"},
}


def ingest_with_faults(run_local_ingest, directory, files, rules, *flags):
    """Ingest `files` without faults and with `rules`. The result has the rows of both runs, by table and filename."""
    input_directory, output_directory = write_files(directory / "in", files), directory / "out"
    run_local_ingest(input_directory, directory / "clean")
    injection = FaultInjection(directory, *rules)
    result = injection.run_ingest(input_directory, output_directory, *flags)
    assert result.returncode == 0, result.stderr
    assert_consistent(output_directory)
    injection.wait_for_all_exits()
    return SimpleNamespace(
        rows={table: read_rows_by_file(output_directory, table) for table in PUBLIC_TABLES},
        clean_rows={table: read_rows_by_file(directory / "clean", table) for table in PUBLIC_TABLES},
        statuses=read_statuses(output_directory, input_directory),
        crashes=injection.get_events("crash"),
        stdout=result.stdout,
    )


def find_differing_pages(case, name):
    pairs = zip(case.rows["pages"][name], case.clean_rows["pages"][name], strict=True)
    return {page["page_number"]: page for page, clean_page in pairs if page != clean_page}


def assert_only_pages_failed(case, name, page_numbers, code):
    statuses = {number: page["status"] for number, page in find_differing_pages(case, name).items()}
    assert statuses == dict.fromkeys(page_numbers, "failed")
    errors = [(row["page_number"], row["code"]) for row in case.rows["errors"][name]]
    assert errors == [(number, code) for number in page_numbers]
    assert case.rows["documents"][name][0]["status"] == "partial"


def test_each_failure_type_is_isolated_and_a_rerun_recovers(run_local_ingest, tmp_path, subtests):
    files = {name: make_pdf(name, 5, images={2: [1, 2], 4: [3]}) for name in [*RULES, "unaffected.pdf"]}
    rules = [rule | {"file": name} for name, rule in RULES.items()]
    rules.append(RULES["pdfminer.pdf"] | {"file": "pdfminer.pdf", "engine": "second"})
    case = ingest_with_faults(run_local_ingest, tmp_path, files, rules, "--memory-limit", "250MiB")
    statuses, errors = case.statuses, case.rows["errors"]

    with subtests.test("other files are unaffected"):
        assert (statuses["unaffected.pdf"], find_differing_pages(case, "unaffected.pdf")) == ("ok", {})
    with subtests.test("a single crash is retried"):
        assert [entry["page"] for entry in case.crashes if entry["file"] == "once.pdf"] == [3]
        assert (statuses["once.pdf"], find_differing_pages(case, "once.pdf")) == ("ok", {})
    with subtests.test("a page that always crashes PDFium is read by pdfminer"):
        differing = find_differing_pages(case, "pdfium.pdf")
        assert {number: (page["engine"], page["text"]) for number, page in differing.items()} == {
            3: ("pdfminer", format_page_text("pdfium.pdf", 3))
        }
        assert statuses["pdfium.pdf"] == "ok"
    with subtests.test("a page that also crashes pdfminer is read by pypdf"):
        ((number, page),) = find_differing_pages(case, "pdfminer.pdf").items()
        assert (number, page["engine"], page["text"]) == (3, "pypdf", format_page_text("pdfminer.pdf", 3))
    with subtests.test("a page that crashes every engine is the only one that fails"):
        assert_only_pages_failed(case, "crash.pdf", [3], "worker_crashed")
    with subtests.test("the memory limit is exceeded"):
        assert_only_pages_failed(case, "memory.pdf", [1], "out_of_memory")
        assert "--memory-limit" in errors["memory.pdf"][0]["message"]
    with subtests.test("an allocation fails"):
        assert_only_pages_failed(case, "refused-memory.pdf", [5], "out_of_memory")
    with subtests.test("an unexpected exception is an internal error without document text"):
        assert_only_pages_failed(case, "bug.pdf", [2], "internal_error")
        assert statuses["bug-on-opening.pdf"] == "internal_error"
        assert "ZeroDivisionError" in errors["bug.pdf"][0]["message"]
        assert "words of the document" not in str(errors) + case.stdout
    with subtests.test("a file that crashes PDFium on opening is repaired"):
        pages = case.rows["pages"]["repaired.pdf"]
        assert [page["text"] for page in pages] == [format_page_text("repaired.pdf", number + 1) for number in range(5)]
        assert (statuses["repaired.pdf"], len(case.rows["images"]["repaired.pdf"])) == ("ok", 3)
        assert case.rows["documents"]["repaired.pdf"][0]["repaired"]
    with subtests.test("a file that cannot be opened has an error row"):
        assert (statuses["unopened.pdf"], statuses["denied.pdf"]) == ("worker_crashed", "unreadable")
        assert [(row["stage"], row["page_number"]) for row in errors["unopened.pdf"]] == [("open", None)]
    with subtests.test("a crash in one image fails only that image"):
        ((number, page),) = find_differing_pages(case, "image.pdf").items()
        assert (number, page["text"], len(page["images"])) == (2, format_page_text("image.pdf", 2), 1)
        assert [(row["stage"], row["code"]) for row in errors["image.pdf"]] == [("image", "worker_crashed")]
        images, clean_images = case.rows["images"]["image.pdf"], case.clean_rows["images"]["image.pdf"]
        assert [row["image"] for row in images] == [row["image"] for row in clean_images[1:]]
    with subtests.test("the summary names the causes"):
        assert all(code in case.stdout for code in ("worker_crashed", "out_of_memory", "internal_error"))
    with subtests.test("a rerun retries transient failures"):
        ok_names = [name for name, status in statuses.items() if status == "ok"]
        assert run_local_ingest(tmp_path / "in", tmp_path / "out").unchanged == len(ok_names)
        assert read_rows(tmp_path / "out", "errors") == []
        case.rows["pages"] = read_rows_by_file(tmp_path / "out", "pages")
        assert all(not find_differing_pages(case, name) for name in files if name not in ok_names)


def test_a_timeout_fails_only_its_page(run_local_ingest, tmp_path):
    rule = {"at": "page", "pages": [2], "do": "hang"}
    case = ingest_with_faults(run_local_ingest, tmp_path, {"a.pdf": make_pdf(pages=3)}, [rule], "--page-timeout", "2")
    assert_only_pages_failed(case, "a.pdf", [2], "timeout")
    assert "--page-timeout" in case.stdout


def test_the_circuit_breaker_stops_a_file_that_crashes_on_every_page(run_local_ingest, tmp_path):
    case = ingest_with_faults(
        run_local_ingest, tmp_path, {"a.pdf": make_pdf(pages=400)}, [{"at": "page", "do": "crash"}]
    )
    assert len(case.crashes) <= 23  # Five attempts on three pages, two probes per engine.
    assert {row["status"] for row in case.rows["pages"]["a.pdf"] + case.rows["documents"]["a.pdf"]} == {"failed"}
    assert case.statuses == {"a.pdf": "given_up worker_crashed"}


def test_a_file_that_crashes_pdfium_on_every_page_switches_to_pdfminer(run_local_ingest, tmp_path):
    case = ingest_with_faults(
        run_local_ingest, tmp_path, {"a.pdf": make_pdf(pages=140)}, [{"at": "page", "engine": "pdfium", "do": "crash"}]
    )
    assert len(case.crashes) <= 13  # Three attempts on three pages, two probes per engine.
    assert [(row["engine"], row["text"]) for row in case.rows["pages"]["a.pdf"]] == [
        ("pdfminer", row["text"]) for row in case.clean_rows["pages"]["a.pdf"]
    ]


def test_pages_after_three_consecutive_crashes_are_extracted(run_local_ingest, tmp_path):
    case = ingest_with_faults(
        run_local_ingest, tmp_path, {"a.pdf": make_pdf(pages=30)}, [{"at": "page", "pages": [1, 2, 3], "do": "crash"}]
    )
    assert_only_pages_failed(case, "a.pdf", [1, 2, 3], "worker_crashed")


def test_the_task_of_an_externally_killed_worker_is_retried(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    write_files(input_directory, {"a.pdf": make_pdf(pages=200, images={1: [1], 150: [1, 2]})})
    run_local_ingest(input_directory, tmp_path / "clean")
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [160], "do": "pause", "once": True})
    with injection.start_ingest(input_directory, output_directory) as process:
        os.kill(injection.wait_for_pause(), signal.SIGKILL)
        assert wait_for_exit(process).returncode == 0
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")


def test_a_crash_while_writing_a_shard_is_retried(run_local_ingest, tmp_path):
    rule = {"at": "file.rename", "path": "*/_pending/images-*", "do": "crash", "once": True}
    case = ingest_with_faults(run_local_ingest, tmp_path, {"a.pdf": make_pdf(pages=3, images={1: [1]})}, [rule])
    assert len(case.crashes) == 1
    assert read_tables(tmp_path / "out") == read_tables(tmp_path / "clean")


def test_a_worker_startup_failure_aborts_the_run_without_error_rows(input_directory, output_directory, tmp_path):
    write_files(input_directory, {"a.pdf": make_pdf()})
    injection = FaultInjection(tmp_path, {"at": "worker start", "do": "crash"})
    result = injection.run_ingest(input_directory, output_directory)
    assert result.returncode == 1
    assert "Worker process failed to start 5 times" in result.stderr
    assert "Traceback" not in result.stderr
    assert read_rows(output_directory, "errors") == []


@pytest.mark.parametrize(("page", "pages"), [(2, 4), (150, 200)])
def test_a_file_that_changes_while_it_is_read_gives_no_mixed_pages(
    run_local_ingest, input_directory, output_directory, tmp_path, page, pages
):
    write_files(input_directory, {"a.pdf": make_pdf("old", pages)})
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [page], "do": "pause"})
    with injection.start_ingest(input_directory, output_directory) as process:
        injection.wait_for_pause()
        write_files(input_directory, {"a.pdf": make_pdf("new", 3)})
        injection.resume_processes()
        assert wait_for_exit(process).returncode == 0
    assert read_statuses(output_directory, input_directory) == {"a.pdf": "changed_while_reading"}
    assert read_rows(output_directory, "pages") == []
    run_local_ingest(input_directory, output_directory)
    assert [row["text"] for row in read_rows(output_directory, "pages")] == [
        format_page_text("new", number) for number in (1, 2, 3)
    ]
