import re
import subprocess
import sys
from contextlib import contextmanager

from tests.support.running import PROJECT


@contextmanager
def start_web_server(output_directory, *flags):
    """Run the `serve` command on a free port, yield its URL, and assert that it exits with 0."""
    command = [sys.executable, "-m", "pipelines.serve", str(output_directory), "--port=0", *flags]
    with subprocess.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
    assert process.returncode == 0
