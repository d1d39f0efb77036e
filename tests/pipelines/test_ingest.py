"""The ingest command: help, usage errors, exit codes, progress and the summary."""

import contextlib
import os
import pty
import re

import pytest

from pipelines import ingest
from tests.support.files import make_pdf, write_files
from tests.support.running import WORKERS, FaultInjection, run_python, wait_for_exit
from tests.support.tables import read_rows

SLOW_IMPORTS = {"apache_beam", "pyarrow", "numpy", "pikepdf", "pypdfium2", "rich"}


@pytest.fixture
def run_cli(run_ingest, capsys):
    def call_main(*arguments):
        try:
            code = ingest.main(["--workers", str(WORKERS), *map(str, arguments)])
        except SystemExit as exit_error:
            code = exit_error.code
        return code, *capsys.readouterr()

    return call_main


@pytest.mark.parametrize("module", [["pipelines.ingest"], ["pipelines.report"], ["pipelines", "ingest"]])
def test_help_is_short_and_imports_no_slow_library(module):
    result = run_python("-X", "importtime", "-m", *module, "--help")
    assert result.returncode == 0
    assert 5 < len(result.stdout.splitlines()) < 80
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    assert "argparse" in imported
    assert not imported & SLOW_IMPORTS


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--input IN --imags none", "--imags"),
        ("--input IN --prun", "--prun"),
        ("--input IN --strict stray", "stray"),
        ("--input IN --images jpeg", "--images"),
        ("--input IN --workers 0", "--workers"),
        ("--input IN --sample many", "--sample"),
        ("--input IN --page-timeout nan", "--page-timeout"),
        ("--input IN --memory-limit 4", "--memory-limit"),
        ("--input IN --direct_num_workers two", "--direct_num_workers"),
        ("--input IN --runner Nonesuch", "Nonesuch"),
        ("--input IN --prune --sample 1", "--prune"),
        ("--input IN IN/missing.pdf", "missing.pdf matches no file"),
        ("--input IN/*.tif", "matches no file"),
        ("--input-list IN/missing.csv", "missing.csv"),
        ("", "--input"),
    ],
)
def test_a_usage_error_exits_2_and_writes_nothing(run_cli, input_directory, output_directory, arguments, expected):
    write_files(input_directory, {"a.pdf": make_pdf()})
    code, stdout, stderr = run_cli(
        "--output", output_directory, *(part.replace("IN", str(input_directory)) for part in arguments.split())
    )
    assert (code, stdout) == (2, "")
    assert expected in stderr.splitlines()[-1] or expected in stderr.splitlines()[0]
    assert not output_directory.exists()


def test_the_summary_lists_failures_and_strict_exits_3(run_cli, input_directory, output_directory):
    flags = (
        "--input",
        write_files(input_directory, {"a.pdf": make_pdf(pages=3), "notes.csv": b"notes"}),
        "--output",
        output_directory,
    )
    assert run_cli(*flags, "--strict")[0] == 0
    write_files(input_directory, {"locked\x1b[2J.pdf": make_pdf(password="secret")})
    code, stdout, _ = run_cli(*flags)
    assert code == 0
    for expected in ("Read 1 file", "2 files had not changed", "1 failed", "3 ok", "1 text/csv", "--password-file"):
        assert expected in stdout
    assert "locked\\x1b[2J.pdf" in stdout
    assert run_cli(*flags, "--strict")[0] == 3


def test_a_sample_projects_the_total_size(run_cli, input_directory, output_directory):
    write_files(
        input_directory, {f"{number}.pdf": make_pdf(images={1: [number]}, image_side=700) for number in range(20)}
    )
    stdout = run_cli("--input", input_directory, "--output", output_directory, "--sample", 4)[1]
    assert len(read_rows(output_directory, "documents")) == 4
    megabytes = re.search(r"sample of 4 of 20 files\. Projected .* about [\d.]+ s and ([\d.]+) MB", stdout)[1]
    run_cli("--input", input_directory, "--output", output_directory)
    written = sum(file.stat().st_size for file in output_directory.rglob("*.parquet"))
    assert float(megabytes) * 1e6 == pytest.approx(written, rel=0.1)


def test_ingest_terminates_its_worker_processes(input_directory, output_directory):
    script = (
        "import sys, psutil; from tests.support.running import ingest_in_process as ingest_here;"
        "print(ingest_here(sys.argv[1], sys.argv[2]).pages_read, psutil.Process().children())"
    )
    result = run_python("-c", script, write_files(input_directory, {"a.pdf": make_pdf()}), output_directory)
    assert (result.stdout, result.stderr) == ("1 []\n", "")


@pytest.fixture
def paused_injection(input_directory, tmp_path):
    write_files(input_directory, {"a.pdf": make_pdf(pages=200)})
    return FaultInjection(tmp_path, {"at": "page", "pages": [150], "do": "pause"})


def test_progress_is_plain_lines_when_piped(input_directory, output_directory, paused_injection):
    with paused_injection.start_ingest(input_directory, output_directory) as process:
        lines = [process.stderr.readline()]
        while lines[-1] and "100 pages" not in lines[-1]:
            lines.append(process.stderr.readline())
        paused_injection.resume_processes()
        assert wait_for_exit(process).returncode == 0
    assert re.fullmatch(r"\d+%: 100 pages, \d+ pages/s, [\d.]+ \w+ left\n", lines[-1])
    assert "\x1b" not in "".join(lines)


def test_progress_is_a_bar_at_a_terminal(input_directory, output_directory, paused_injection):
    screen, terminal = pty.openpty()
    environment = paused_injection.environment | {"TERM": "xterm", "COLUMNS": "120", "PYTHONIOENCODING": "utf-8"}
    terminal_output = b""
    with (
        paused_injection.start_ingest(input_directory, output_directory, stderr=terminal, env=environment) as process,
        open(screen, "rb", 0) as reader,
    ):
        os.close(terminal)
        with contextlib.suppress(OSError):  # Reading a pty raises EIO once its other end is closed.
            while chunk := reader.read(4096):
                terminal_output += chunk
                if b" left" in terminal_output:
                    paused_injection.resume_processes()
        result = wait_for_exit(process)
    assert re.search(r"━.*\d+%.*100 pages, [\d,]+ pages/s, .* left", terminal_output.decode())
    assert result.stdout.startswith("Read 1 file and 200 pages")
