"""Beam's multi_processing mode, whose workers are subprocesses of the driver."""

import os
import signal

import psutil

from tests.support.files import make_pdf, write_files
from tests.support.running import FaultInjection, wait_for_exit
from tests.support.tables import read_texts


def test_a_killed_beam_worker_aborts_the_run_and_a_rerun_resumes(input_directory, output_directory, tmp_path):
    write_files(input_directory, {"long.pdf": make_pdf("long", 300)})
    flags = ("--direct_running_mode=multi_processing", "--direct_num_workers=2")
    injection = FaultInjection(tmp_path, {"at": "page", "pages": [250], "do": "pause", "once": True})
    with injection.start_ingest(input_directory, output_directory, *flags) as driver:
        os.kill(psutil.Process(injection.wait_for_pause()).ppid(), signal.SIGKILL)
        result = wait_for_exit(driver)
    assert result.returncode == 1
    assert "error: One of Beam's worker processes died." in result.stderr
    assert injection.run_ingest(input_directory, output_directory, *flags).returncode == 0
    assert len(read_texts(output_directory)) == 300
