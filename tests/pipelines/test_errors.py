"""Messages and exit codes for a mistyped name, a full disk and SIGTERM."""

import errno
import os
import shutil
import signal
import sys
import tempfile
from types import SimpleNamespace

import pytest

from pipelines import __main__ as script
from schemas.codes import RunError
from schemas.disk_space import annotate_disk_full_error
from tests.support.files import make_pdf, write_files
from tests.support.running import FaultInjection, wait_for_exit
from tests.support.tables import read_rows


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("injest", "maybe you meant 'ingest'"),
        ("ingest --input . --ouput OUT", "Did you mean --output?"),
        ("ingest --inptu . --output OUT", "Did you mean --input?"),
        ("ingest --input . --output OUT --ocr_languages=secret", "Did you mean --ocr-languages?"),
        ("ingest --input . --output OUT --direct-num-workers 2", "Did you mean --direct_num_workers?"),
        ("ingest --input . --output OUT --ocr nevr", "maybe you meant 'never'"),
        ("ingest --input . --output OUT --runner DirectRuner", "Did you mean DirectRunner?"),
        ("ingest --input . --output OUT --memory-limit 4", "128.0MB. Give a unit"),
        ("ingest --input . --output OUT --page-timeout 0", "0 seconds"),
        ("report OUT --jsno", "Did you mean --json?"),
        ("search OUT word --limt 3", "Did you mean --limit?"),
        ("serve OUT --prot secret", "Did you mean --port?"),
        ("publish OUT --slor secret", "Did you mean --solr?"),
        ("migrate --input . --output OUT --copy", "Did you mean --copy-files?"),
    ],
)
def test_a_usage_error_suggests_a_correction(arguments, expected, output_directory, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["pagequarry", *arguments.replace("OUT", str(output_directory)).split()])
    monkeypatch.setattr(script, "exit_on_sigterm", lambda: None)
    with pytest.raises(SystemExit) as exit_info:
        sys.exit(script.main())
    message = capsys.readouterr().err
    assert (exit_info.value.code, expected in message, "secret" in message) == (2, True, False), message


@pytest.mark.parametrize("is_output_full", [True, False])
@pytest.mark.parametrize("is_from_worker", [True, False])
def test_a_disk_full_error_names_the_directory(tmp_path, monkeypatch, is_output_full, is_from_worker):
    full_path = str(tmp_path) if is_output_full else tempfile.gettempdir()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0 if path == full_path else 1 << 30))
    error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with pytest.raises((OSError, RunError)) as raised, annotate_disk_full_error(), annotate_disk_full_error(tmp_path):
        raise RunError(str(error)) if is_from_worker else error
    assert str(raised.value).endswith(f"device in {'' if is_output_full else 'TMPDIR, '}{full_path} (0 MiB free)")


def test_sigterm_stops_a_run_and_the_next_run_resumes_it(run_ingest, input_directory, output_directory, tmp_path):
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [1], "do": "pause"})
    with injection.start_ingest(
        write_files(input_directory, {"a.pdf": make_pdf(pages=3)}), output_directory
    ) as process:
        injection.wait_for_pause()
        process.send_signal(signal.SIGTERM)
        result = wait_for_exit(process)
    assert (result.returncode, "Interrupted." in result.stderr, "Traceback" in result.stderr) == (143, True, False)
    injection.wait_for_all_exits()
    run_ingest(input_directory, output_directory)
    assert len(read_rows(output_directory, "pages")) == 3
