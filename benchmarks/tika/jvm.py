"""Install Tika into the user's cache, and send requests to a long-running JVM."""

import contextlib
import hashlib
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_DIRECTORY = Path(__file__).parent


def _install_jars() -> str:
    pom = _DIRECTORY / "pom.xml"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pagequarry"
    jars = cache / f"tika-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        partial_directory = jars.with_suffix(".partial")
        goal = "dependency:copy-dependencies"
        subprocess.run(["mvn", "-q", "-B", "-f", pom, goal, f"-DoutputDirectory={partial_directory}"], check=True)
        partial_directory.rename(jars)
    return str(jars / "*")


@contextlib.contextmanager
def run_tika() -> Iterator[Callable[..., Any]]:
    """Yield a function that sends one request to `Tika.java` and returns its response."""
    # The parallel collector has the highest throughput.
    flags = ["-XX:+UseParallelGC", "-Djava.awt.headless=true"]
    command = ["java", *flags, "-cp", _install_jars(), str(_DIRECTORY / "Tika.java")]
    pipe, environment = subprocess.PIPE, os.environ | {"OMP_THREAD_LIMIT": "1"}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8", env=environment) as jvm:

        def send_request(*request: object) -> Any:
            assert jvm.stdin and jvm.stdout
            print(json.dumps(list(map(str, request))), file=jvm.stdin, flush=True)
            if not (response := jvm.stdout.readline()):
                raise SystemExit("Tika's JVM exited without a response.")
            return json.loads(response)

        try:
            yield send_request
        finally:
            jvm.kill()
