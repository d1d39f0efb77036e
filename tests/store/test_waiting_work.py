import pytest

from pipelines.cli.report_text import format_report
from pipelines.remove import remove
from pipelines.report import report
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files
from tests.support.tables import assert_consistent, dump_output, read_texts


@pytest.fixture
def interrupt_ingest(run_local_ingest, monkeypatch):
    def fail_commit(*_):
        raise OSError("interrupted")

    def interrupt(*arguments, **options):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="interrupted"):
            # With one partition, all documents share one staged file.
            patch.setattr("transforms.execution.planning.partitions._REMAINING_WORK_DIVISOR", 1)
            patch.setattr("transforms.store.journal.write_json", fail_commit)
            run_local_ingest(*arguments, **options)

    return interrupt


def test_other_runs_retain_staged_work_and_remove_deletes_it(
    run_local_ingest, interrupt_ingest, input_directory, output_directory, tmp_path
):
    interrupt_ingest(
        write_files(input_directory, {f"{name}.pdf": make_pdf(f"draft-{name}", 2) for name in "abcde"}),
        output_directory,
    )
    assert "has read 10 pages of 5 files" in " ".join(format_report(report(output_directory), "out"))
    run_local_ingest(write_files(tmp_path / "other", {"f.pdf": make_pdf("f")}), output_directory)
    (input_directory / "a.pdf").unlink()
    remove(output_directory, "a.pdf")
    assert ("draft-a" in dump_output(output_directory), report(output_directory).waiting.file_count) == (False, 4)
    assert (
        run_local_ingest(input_directory, output_directory, sample=1).resumed_pages,
        report(output_directory).waiting.file_count,
    ) == (2, 3)
    assert (run_local_ingest(input_directory, output_directory).resumed_pages, len(read_texts(output_directory))) == (
        6,
        9,
    )
    assert_consistent(output_directory)
    assert not (output_directory / "_stage").exists()


def test_only_restricted_text_is_deleted_from_the_stage(
    run_local_ingest, interrupt_ingest, input_directory, output_directory, tmp_path
):
    def write_dump(**options):
        database = Database(9)
        database.add_file(database.add_item("thesis"), "thesis.pdf", make_pdf("thesis"), **options)
        database.write_dump(tmp_path / "dump")
        return tmp_path / "dump"

    run_local_ingest(write_dump(), output_directory)
    interrupt_ingest(write_files(input_directory, {"a.pdf": make_pdf("a")}), output_directory)
    assert run_local_ingest(write_dump(readers=[("Anonymous", "2999-01-01", None)]), output_directory).closed == 1
    interrupt_ingest(tmp_path / "dump", output_directory, include_closed=True)
    assert "thesis page 1" in dump_output(output_directory)
    assert run_local_ingest(input_directory, output_directory).resumed_pages == 1
    assert "thesis page 1" not in dump_output(output_directory)
