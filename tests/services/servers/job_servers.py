"""Beam's job servers for Flink and Spark, each with an embedded engine, assembled from Maven Central's jars."""

import contextlib
import os
import shlex
import sys
from pathlib import Path

from tests.services.servers.jars import build_java_command, install_jars
from tests.services.servers.programs import ISOLATED_ENVIRONMENT, find_free_port, is_listening, run_server

_BEAM = "2.70.0"
_JARS = {
    "flink": [f"org.apache.beam:beam-runners-flink-1.20:{_BEAM}"],
    "spark": [
        f"org.apache.beam:beam-runners-spark-3:{_BEAM}",
        *(f"org.apache.spark:spark-{part}_2.12:3.5.0" for part in ("core", "streaming")),
    ],
}
_JAVA_VERSIONS = {"flink": 25, "spark": 17}  # Spark 3 calls Subject.getSubject, which throws since Java 23.
_ON_LOOPBACK = Path(__file__).with_name("OnLoopback.java")
_FLINK_HOSTS = ("rest.bind-address", "rest.address", "jobmanager.bind-host", "taskmanager.bind-host")


@contextlib.contextmanager
def run_job_server(engine, directory, environment):
    """Yield the flags that submit a job to the server. Its two workers get `environment`, but not Pagequarry's code."""
    directory = Path(directory, engine)
    (directory / "tmp").mkdir(parents=True)
    port = find_free_port()
    command = [*build_java_command(_JAVA_VERSIONS[engine]), f"-Djava.io.tmpdir={directory / 'tmp'}"]
    command += ["-cp", install_jars(f"beam-{engine}", *_JARS[engine])]
    if engine == "flink":
        (directory / "flink-conf.yaml").write_text("".join(f"{name}: 127.0.0.1\n" for name in _FLINK_HOSTS))
        command += [_ON_LOOPBACK, "org.apache.beam.runners.flink.FlinkJobServerDriver", f"--flink-conf-dir={directory}"]
        flags = ["--runner=FlinkRunner", "--parallelism=2"]
    else:
        command += ["-Dspark.ui.enabled=false", "-Dspark.driver.host=127.0.0.1"]
        command += [_ON_LOOPBACK, "org.apache.beam.runners.spark.SparkJobServerDriver", "--spark-master-url=local[2]"]
        flags = ["--runner=SparkRunner"]
    command += ["--job-host=127.0.0.1", f"--job-port={port}", "--artifact-port=0", "--expansion-port=0"]
    boot = directory / "boot"
    worker = shlex.join([sys.executable, "-P", str(Path(__file__).with_name("boot.py"))])
    boot.write_text(f'#!/bin/sh\nexec {worker} "$@" >>workers.log 2>&1\n')
    boot.chmod(0o700)
    environment_variables = (
        os.environ | ISOLATED_ENVIRONMENT | {"TMPDIR": str(directory / "tmp"), "SPARK_LOCAL_IP": "127.0.0.1"}
    )
    with run_server(
        command, directory / "log", lambda: is_listening(port), cwd=directory, env=environment_variables | environment
    ):
        flags += [f"--job_endpoint=127.0.0.1:{port}", "--sdk_worker_parallelism=2"]
        yield [*flags, "--environment_type=PROCESS", f"--environment_option=process_command={boot}"]
