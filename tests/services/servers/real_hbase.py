"""A real HBase on loopback: a standalone master with an embedded ZooKeeper, and two Thrift servers."""

import contextlib

from tests.services.servers.jars import build_java_command, install_jars
from tests.services.servers.programs import find_free_port, is_listening, run_server

# The Hadoop that HBase depends on calls Subject.getSubject, which throws since Java 23. Hadoop 3.4.3 does not.
_JARS = ["org.apache.hbase:hbase-thrift:2.6.4-hadoop3"]
_JARS += [f"org.apache.hadoop:hadoop-{module}:3.4.3" for module in ("auth", "client", "common", "hdfs", "hdfs-client")]
_THRIFT = "org.apache.hadoop.hbase.thrift.ThriftServer"
_LOGGING = """log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""


def _format_settings(directory):
    addresses = ("master.ipc.address", "regionserver.ipc.address", "master.hostname", "regionserver.hostname")
    settings = dict.fromkeys((*addresses, "zookeeper.quorum", "zookeeper.property.clientPortAddress"), "127.0.0.1")
    settings |= dict.fromkeys(("master.info.port", "regionserver.info.port", "thrift.info.port"), -1)
    settings |= {"tmp.dir": directory, "wal.provider": "filesystem"}
    settings |= {
        name: find_free_port() for name in ("master.port", "regionserver.port", "zookeeper.property.clientPort")
    }
    settings |= {"unsafe.stream.capability.enforce": "false"}  # A local disk cannot sync as HDFS does.
    return "".join(f"<property><name>hbase.{key}</name><value>{settings[key]}</value></property>" for key in settings)


@contextlib.contextmanager
def run_real_hbase(directory):
    """Yield two Thrift addresses: one with default settings, and one with framed transport and compact protocol."""
    (directory / "hbase-site.xml").write_text(f"<configuration>{_format_settings(directory)}</configuration>")
    (directory / "log4j.properties").write_text(_LOGGING)
    java = [*build_java_command(), "-cp", f"{directory}:{install_jars('hbase', *_JARS)}"]
    log, ports = directory / "log", (find_free_port(), find_free_port())

    def is_initialised():
        return b"Master has completed initialization" in log.read_bytes()

    with contextlib.ExitStack() as servers:
        servers.enter_context(
            run_server([*java, "org.apache.hadoop.hbase.master.HMaster", "start"], log, is_initialised)
        )
        for port, flags in zip(ports, ([], ["--framed", "--compact"]), strict=True):
            command = [*java, _THRIFT, "--bind=127.0.0.1", f"--port={port}", *flags, "start"]
            servers.enter_context(run_server(command, log, lambda port=port: is_listening(port)))
        yield [f"127.0.0.1:{port}" for port in ports]
