"""The contract tests for every sink. A subclass provides the fixture `server`, which has these members:

- `options`: the `Sinks` options that address it.
- `list_texts()`: the sorted page texts. `dump_contents()`: all stored data as one string.
- `rows_sent`: the row count on the wire. `remaining_batches`: the number of batches to accept before failing.
- `delete_rows_with(word)`: deletes the rows that contain `word`, without the publisher's knowledge.
- `add_foreign_data()`: stores the word `foreign`, as another application would.
"""

import math
import shutil

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from pipelines import ingest as ingest_command
from pipelines import publish as publish_command
from pipelines.publish import publish
from schemas.codes import RunError
from schemas.publishing import Sinks
from tests.extras.builders import build_attachment_pdf
from tests.support.dumps import Database
from tests.support.files import make_pdf, write_files
from tests.support.tables import get_table_mtimes, read_texts
from tests.web.sample_inputs import STAFF, write_all_access_levels
from transforms.sinks import sink
from transforms.sinks.graph import Publish
from transforms.store.access import standing_still


def publish_to(output_directory, server, **options):
    (outcome,) = publish(output_directory, Sinks(**server.options | options)).outcomes
    return outcome


def build_flags(server):
    return [f"--{name.replace('_', '-')}={value}" for name, value in server.options.items()]


def write_repository(directory, title="First title", **thesis_options):
    database = Database()
    database.add_file(database.add_item("1", title), "open.pdf", make_pdf("open", 2))
    database.add_file(
        database.add_item("2"),
        "thesis.pdf",
        build_attachment_pdf({"notes.pdf": make_pdf("notes")}, make_pdf("thesis")),
        **thesis_options,
    )
    return database.write_dump(directory)


class Scenarios:
    def test_only_public_documents_are_sent(self, run_local_ingest, server, input_directory, output_directory):
        run_local_ingest(write_all_access_levels(input_directory), output_directory, include_closed=True)
        assert publish_to(output_directory, server).unknown == 2
        assert "common open page 2" in server.list_texts()
        assert [
            word for word in ("secret", "Awaited", str(input_directory.parent)) if word in server.dump_contents()
        ] == []
        publish_to(output_directory, server, assume_public=True)
        assert "secret-unknown.pdf" in server.dump_contents()
        assert server.list_texts().count("common secret page 1") == 2  # The file and its attachment.
        assert publish_to(output_directory, server).removed > 0
        assert "secret" not in server.dump_contents()

    def test_republishing_sends_only_changes_and_retains_foreign_data(
        self, run_local_ingest, server, input_directory, output_directory
    ):
        files = {
            "long.pdf": make_pdf("long", 3, images={3: [1]}),
            "pruned.pdf": make_pdf("pruned"),
            "same.pdf": make_pdf("same", 2),
        }
        run_local_ingest(write_files(input_directory, files), output_directory)
        assert publish_to(output_directory, server).sent == server.rows_sent == 7
        server.add_foreign_data()
        assert publish_to(output_directory, server)[1:4] == (0, 7, 0)
        (input_directory / "pruned.pdf").unlink()
        run_local_ingest(
            write_files(input_directory, {"long.pdf": make_pdf("short"), "same.pdf": files["same.pdf"]}),
            output_directory,
            prune=True,
        )
        before = server.dump_contents()
        planned = publish_to(output_directory, server, dry_run=True)
        assert sorted((change.action, change.filename, change.row_count) for change in planned.changes) == [
            ("remove", "", 1),
            ("remove", "long.pdf", 3),
            ("send", "long.pdf", 1),
        ]
        assert "short page 1" in planned.example.values()
        assert server.dump_contents() == before
        assert publish_to(output_directory, server)[1:4] == planned[1:4] == (1, 2, 4)
        assert server.rows_sent == 8
        assert server.list_texts() == read_texts(output_directory)
        assert "foreign" in server.dump_contents()

    def test_outputs_share_a_server_and_may_be_moved_or_copied(self, run_local_ingest, server, tmp_path):
        first, second, moved, copy = (tmp_path / name for name in ("first", "second", "moved", "copy"))
        run_local_ingest(write_files(tmp_path / "a", {"a.pdf": make_pdf("a"), "old.pdf": make_pdf("old")}), first)
        run_local_ingest(write_files(tmp_path / "b", {"b.pdf": make_pdf("b")}), second)
        publish_to(first, server), publish_to(second, server)
        shutil.copytree(first.rename(moved), copy)
        run_local_ingest(write_files(tmp_path / "c", {"c.pdf": make_pdf("c")}), copy)
        assert publish_to(copy, server).sent == 1
        (tmp_path / "a/old.pdf").unlink()
        run_local_ingest(tmp_path / "a", moved, prune=True)
        assert publish_to(moved, server)[1:4] == (0, 1, 1)
        assert server.list_texts() == ["a page 1", "b page 1", "c page 1"]

    def test_missing_rows_are_resent(self, run_local_ingest, server, input_directory, output_directory):
        run_local_ingest(
            write_files(
                input_directory,
                {"a.pdf": make_pdf(texts=["retained", "dropped"]), "b.pdf": make_pdf(texts=["dropped"])},
            ),
            output_directory,
        )
        publish_to(output_directory, server)
        server.delete_rows_with("dropped")
        assert publish_to(output_directory, server)[1:4] == (2, 1, 0)
        assert server.list_texts() == read_texts(output_directory)

    def test_an_interrupted_publish_resumes(
        self, run_local_ingest, server, input_directory, output_directory, monkeypatch
    ):
        run_local_ingest(
            write_files(input_directory, {"a.pdf": make_pdf("a", 9), "b.pdf": make_pdf("b", 3)}), output_directory
        )
        monkeypatch.setattr(sink, "BATCH_BYTES", 1)
        files, server.remaining_batches = get_table_mtimes(output_directory), 5
        with pytest.raises(RunError, match=r"127\.0\.0\.1.*failed after attempt 1"):
            publish_to(output_directory, server, sink_retries=0)
        assert get_table_mtimes(output_directory) == files
        server.remaining_batches = math.inf
        assert publish_to(output_directory, server)[1:4] == (7, 5, 0)
        assert server.list_texts() == read_texts(output_directory)

    def test_revocation_runs_first_and_a_stale_sink_is_reported(
        self, run_local_ingest, server, input_directory, output_directory, capsys
    ):
        command = [f"--input={input_directory}", f"--output={output_directory}", "--ocr=never", "--workers=2"]
        write_repository(input_directory)
        assert ingest_command.main([*command, *build_flags(server)]) == 0
        assert server.list_texts() == read_texts(output_directory) != []
        assert "sent 4 rows" in capsys.readouterr().out
        write_repository(input_directory, "Second title", readers=STAFF)
        assert ingest_command.main(command) == 0
        assert "still holds the closed or removed text of 2 documents" in capsys.readouterr().out
        planned = publish_to(output_directory, server, dry_run=True).changes
        assert "thesis.pdf" in [change.filename for change in planned if change.action == "remove"]
        server.remaining_batches = 0
        assert publish_command.main([str(output_directory), "--sink-retries=0", *build_flags(server)]) == 1
        assert server.list_texts() == ["open page 1", "open page 2"]
        assert "still holds" not in capsys.readouterr().out
        server.remaining_batches = math.inf
        assert publish_to(output_directory, server).sent == 2
        assert "Second title" in server.dump_contents()
        assert "First title" not in server.dump_contents()

    def test_a_recreated_output_deletes_restricted_rows(
        self, run_local_ingest, server, input_directory, output_directory
    ):
        run_local_ingest(write_repository(input_directory), output_directory, **server.options)
        shutil.rmtree(output_directory)
        run_local_ingest(write_repository(input_directory, readers=STAFF), output_directory, **server.options)
        assert server.list_texts() == ["open page 1", "open page 2"]

    def test_text_is_stored_verbatim(self, run_local_ingest, server, input_directory, output_directory):
        pages = {
            "long.html": "<html><body><p>" + "word " * 100_000,
            'q"<&{!x} é.txt': "a\tb \x1b \x7f \u2028 \\u0041 \U0001f600 " + "z " * 99,
        }
        run_local_ingest(
            write_files(input_directory, {name: text.encode() for name, text in pages.items()}),
            output_directory,
            **server.options,
        )
        assert server.list_texts() == read_texts(output_directory)
        assert any("\x7f" in text for text in read_texts(output_directory))
        assert max(map(len, read_texts(output_directory))) > 100_000

    def test_the_transform_is_idempotent_under_bundle_retries(
        self, run_local_ingest, server, input_directory, output_directory
    ):
        run_local_ingest(
            write_files(input_directory, {"a.pdf": make_pdf("a", 3), "b.pdf": make_pdf("b", 2)}),
            output_directory,
            **server.options,
        )
        (input_directory / "b.pdf").unlink()
        run_local_ingest(write_files(input_directory, {"a.pdf": make_pdf("new", 2)}), output_directory, prune=True)
        with (
            standing_still(output_directory),
            beam.Pipeline("FnApiRunner", argv=["--direct_runner_bundle_repeat=1"]) as pipeline,
        ):
            result = pipeline | Publish(output_directory, Sinks(**server.options))
            assert_that(result | beam.Map(lambda publication: publication.outcomes[0].sent), equal_to([2]))
        assert server.list_texts() == ["new page 1", "new page 2"]
