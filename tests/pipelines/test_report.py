import json
import unicodedata

import pytest

from pipelines import report
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files

PROSE = (
    "Slate was split by hand along its grain, then trimmed to size.\nEach wagon was weighed at the foot of the incline."
)
GARBLED_TEXT = (
    "Vdwh zdv vsplw bqkd dqrqj wvjudq wkhq wlpphg vlzh\nhdfk zdjrq zdvz hljkhg dwwkh rrwr wkhl qfqh xzzq bbrt"
)


@pytest.fixture
def run_report(capsys):
    def call_main(*arguments):
        assert report.main(list(map(str, arguments))) == 0
        stdout = capsys.readouterr().out
        return json.loads(stdout) if "--json" in arguments else stdout

    return call_main


def test_a_report_has_counts_causes_and_problem_pages(run_local_ingest, run_report, input_directory, output_directory):
    files = {
        "long.pdf": make_pdf(pages=1000),
        "mixed.pdf": make_pdf(texts=[PROSE, "", "", GARBLED_TEXT, "", ""], images={2: [1], 3: [1], 5: [2]}),
        "empty-1.pdf": b"",
        "empty-2.pdf": b"",
        "notes.csv": b"notes",
    }
    run_local_ingest(write_files(input_directory, files), output_directory)
    result, mixed = run_report(output_directory, "--json"), str(input_directory / "mixed.pdf")
    assert result["documents"] == {"failed": 2, "ok": 1, "partial": 1, "skipped": 1}
    assert (result["pages"], result["images"]) == ({"ok": 1002, "needs_ocr": 3, "blank": 1}, 2)
    causes = [(cause["code"], cause["errors"], cause["documents"]) for cause in result["causes"]]
    assert causes == [("empty_file", 2, 2), ("needs_ocr", 3, 1)]
    assert result["needs_ocr"] == [{"source": mixed, "pages": [2, 3, 5]}]
    assert result["garbled"] == [{"source": mixed, "pages": [4]}]
    seconds = [slow["seconds"] for slow in result["slowest"]]
    assert seconds == sorted(seconds, reverse=True)
    assert {slow["source"]: slow["pages"] for slow in result["slowest"]}[str(input_directory / "long.pdf")] == 1000
    text = run_report(output_directory)
    for expected in (
        "1,002 ok",
        "empty_file: 2 errors in 2 documents",
        f"{mixed}: 2-3, 5",
        f"{mixed}: 4",
        "(1,000 pages)",
    ):
        assert expected in text


def test_every_failed_and_skipped_file_is_named(run_local_ingest, run_report, input_directory, output_directory):
    failed, skipped = ([f"{index:02}.{suffix}" for index in range(25)] for suffix in ("pdf", "bin"))
    run_local_ingest(
        write_files(input_directory, dict.fromkeys(failed, b"") | dict.fromkeys(skipped, b"\0\1")), output_directory
    )
    result, text = run_report(output_directory, "--json"), run_report(output_directory)
    (cause,) = result["causes"]
    assert cause["sources"] == [str(input_directory / name) for name in failed]
    assert cause["examples"] == [f"{input_directory / name}: The file is empty." for name in failed]
    assert [file["source"] for file in result["skipped_files"]] == [str(input_directory / name) for name in skipped]
    assert [name for name in failed + skipped if str(input_directory / name) not in text] == []


def test_two_outputs_are_compared_page_by_page(
    run_local_ingest, run_report, input_directory, output_directory, tmp_path
):
    old = tmp_path / "old"
    files = {
        "a.pdf": make_pdf(texts=["same", "lost", "", "before", "cut"]),
        "b.pdf": make_pdf(),
        "here.pdf": make_pdf("moved"),
    }
    run_local_ingest(write_files(input_directory, files), old)
    (input_directory / "here.pdf").rename(input_directory / "there.pdf")
    run_local_ingest(
        write_files(input_directory, {"a.pdf": make_pdf(texts=["same", "", "gained", "after!"]), "b.pdf": b""}),
        output_directory,
    )
    result = run_report(output_directory, "--against", old, "--json")["comparison"]
    changes = [
        (page["page_number"], page["text"], page["status_before"], page["status_after"]) for page in result["pages"]
    ]
    assert changes == [
        (2, "lost", "ok", "blank"),
        (5, "lost", "ok", None),
        (1, "lost", "ok", None),
        (3, "gained", "blank", "ok"),
        (4, "changed", "ok", "ok"),
    ]
    assert result["counts"] == {"text_lost": 3, "text_gained": 1, "text_changed": 1, "status_changed": 4}
    assert result["documents"] == [
        {"source": str(input_directory / "b.pdf"), "status_before": "ok", "status_after": "failed"}
    ]
    assert "a.pdf, page 2: text lost (4 -> 0 characters), ok -> blank" in run_report(output_directory, "--against", old)
    assert run_report(output_directory, "--against", output_directory, "--json")["comparison"]["pages"] == []


def test_control_characters_in_filenames_are_escaped(run_local_ingest, run_report, input_directory, output_directory):
    name = "\x1b]0;title\x07\x9b2J\r\u202e\u2028\nFORGED.pdf"
    run_local_ingest(write_files(input_directory, {name: make_pdf(texts=[""], images={1: [1]})}), output_directory)
    text = run_report(output_directory)
    assert "\\nFORGED.pdf" in text
    assert "\nFORGED" not in text
    assert not [char for char in text.replace("\n", "") if unicodedata.category(char) in ("Cc", "Cf", "Zl")]
    assert run_report(output_directory, "--json")["needs_ocr"][0]["source"] == str(input_directory / name)


def test_a_directory_that_is_not_an_output_is_a_usage_error(input_directory, capsys):
    assert report.main([str(input_directory)]) == 2
    assert "not an output" in capsys.readouterr().err
    assert list(input_directory.iterdir()) == []


def test_a_bitstream_is_shown_by_handle_and_filename(run_local_ingest, input_directory, output_directory, run_report):
    database = Database()
    database.add_file(database.add_item("5"), "thesis.pdf", make_pdf())
    database.add_file(database.add_item("6"), "empty.pdf", b"")
    run_local_ingest(database.write_dump(input_directory), output_directory)
    text = run_report(output_directory)
    assert "1/5 thesis.pdf (1 page)" in text
    assert "1/6 empty.pdf: In 1/6: The file is empty." in text
