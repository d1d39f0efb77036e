"""Seeded sequences of changes, kills and reruns, on PDFs with random words."""

import os
import random
import signal
import string

import pytest

from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import FaultInjection
from tests.support.tables import assert_consistent, read_tables

NAMES = ("a.pdf", "b.pdf", "sub/c", "sub/d.pdf", "x.zip")


def build_random_pdf(generator):
    def build_line():
        letters = string.ascii_letters + string.digits + "().,"
        return " ".join(
            "".join(generator.choices(letters, k=generator.randint(1, 9))) for _ in range(generator.randint(1, 6))
        )

    pages = generator.choice([1, 2, 5, 129])
    texts = ["\n".join(build_line() for _ in range(generator.randint(0, 4))) for _ in range(pages)]
    return make_pdf(texts=texts, images={generator.randint(1, pages): [generator.randrange(3)] for _ in range(3)})


def build_random_content(generator, name):
    if name.endswith(".zip"):
        return make_zip(
            {member: build_random_pdf(generator) for member in generator.sample("pqr", generator.randint(1, 3))}
        )
    return (
        build_random_pdf(generator)
        if generator.random() < 0.7
        else generator.choice([b"", b"text", b"%PDF-1.4 truncated"])
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_changes_kills_and_reruns_equals_one_clean_run(
    run_ingest, run_local_ingest, input_directory, output_directory, tmp_path, monkeypatch, seed
):
    generator = random.Random(seed)
    monkeypatch.setattr("transforms.execution.planning.shards.SHARD_BYTES", 20_000)
    monkeypatch.setattr("transforms.execution.planning.shards.SMALL_SHARD_BYTES", 5_000)
    images = "original"
    for mtime, action in enumerate(generator.sample(["rerun", "rerun", "prune", "prune", "kill", "kill"], 6)):
        for name in generator.sample(NAMES, 2):
            if (input_directory / name).exists() and generator.random() < 0.4:
                (input_directory / name).unlink()
            else:
                os.utime(
                    write_files(input_directory, {name: build_random_content(generator, name)}) / name, (mtime, mtime)
                )
        write_files(input_directory, {"always.pdf": make_pdf(str(mtime) * (mtime + 1))})
        images = generator.choice([images, images, "original", "none"])
        if action == "kill":
            path_pattern = generator.choice(["*.receipt", "*/_pending/doc*", "*/out/_ledger/2*", "*/out/documents/2*"])
            injection = FaultInjection(tmp_path, {"at": "file.rename", "path": path_pattern, "do": "kill_driver"})
            assert (
                injection.run_ingest(input_directory, output_directory, "--images", images).returncode
                == -signal.SIGKILL
            )
            injection.wait_for_all_exits()
        else:
            run_local_ingest(input_directory, output_directory, prune=action == "prune", images=images)
            assert_consistent(output_directory)
    run_ingest(input_directory, output_directory, prune=True)
    run_local_ingest(input_directory, tmp_path / "clean", images=images)
    assert read_tables(output_directory) == read_tables(tmp_path / "clean")


@pytest.mark.parametrize("engine", ["auto", "pdfium", "pdfminer"])
def test_intact_and_damaged_files_give_one_row_for_each_page_and_valid_word_offsets(
    run_ingest, input_directory, output_directory, engine
):
    generator = random.Random(7)
    files = {}
    for number in range(40):
        content = bytearray(make_pdf(texts=[f"{generator.random()} word\nand ({number})"] * 4, images={2: [1]}))
        for _ in range(number % 5):
            content[generator.randrange(len(content))] = generator.randrange(256)
        files[f"{number}.pdf"] = content[: generator.randrange(len(content))] if number % 4 == 3 else content
    run_ingest(
        write_files(input_directory, files | {"long.pdf": build_random_pdf(generator)}), output_directory, engine=engine
    )
    actual = read_tables(output_directory)
    assert len(actual["documents"]) == 41
    assert [row for row in actual["errors"] if row["code"] == "internal_error"] == []
    assert_consistent(output_directory)
