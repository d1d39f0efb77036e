"""Installs JDKs from conda-forge and Java programs from Maven Central."""

import shutil
import subprocess
import zlib

from tests.services.servers.programs import INSTALL_DIRECTORY, install_conda_package

_OPENED_PACKAGES = "java.lang java.lang.invoke java.nio java.net java.util java.util.concurrent sun.nio.ch".split()
_JVM_FLAGS = ["-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
_JVM_FLAGS += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES]
_DEFAULT_JAVA_VERSION = 25


def install_jdk(java_version=_DEFAULT_JAVA_VERSION):
    """Install a JDK and return its JAVA_HOME. The system's JDK is not used, because its version is unknown."""
    return install_conda_package(f"openjdk={java_version}") / "lib/jvm"


def build_java_command(java_version=_DEFAULT_JAVA_VERSION):
    return [install_jdk(java_version) / "bin/java", *_JVM_FLAGS]


def install_jars(name, *jars):
    """Install `jars` with dependencies and return the class path. A version in `jars` overrides a transitive one."""
    directory = INSTALL_DIRECTORY / f"{name}-{zlib.crc32(' '.join(jars).encode())}"
    if not (directory / "installed").exists():
        if not shutil.which("mvn"):
            raise RuntimeError(f"These tests install {name} with Maven, but mvn is not on PATH.")
        directory.mkdir(parents=True, exist_ok=True)
        coordinates = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        dependencies = "".join(f"<dependency>{coordinates.format(*jar.split(':'))}</dependency>" for jar in jars)
        project = f"<modelVersion>4.0.0</modelVersion>{coordinates.format('pagequarry', name, 1)}"
        (directory / "pom.xml").write_text(f"<project>{project}<dependencies>{dependencies}</dependencies></project>")
        subprocess.run(
            "mvn -q -B dependency:copy-dependencies -DoutputDirectory=lib".split(), cwd=directory, check=True
        )
        (directory / "installed").touch()
    return directory / "lib" / "*"
