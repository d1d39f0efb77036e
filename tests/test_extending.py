"""The examples of CONTRIBUTING.md, applied to a copy of the source."""

import os
import re
import shutil
import subprocess
import sys

from tests.support.files import make_pdf, write_files
from tests.support.running import PROJECT
from tests.support.tables import read_rows


def apply_example(root, path, variable, code):
    """With a `variable`, insert `code` at the start of that dictionary or at the end of that tuple."""
    if variable:
        pattern = rf"(?ms)^{variable} = (?:\{{\n|\(\n.*?(?=^\)))"
        code, count = re.subn(pattern, lambda match: match[0] + code, (root / path).read_text(), count=1)
        assert count == 1
    (root / path).write_text(code)


def test_a_format_an_engine_and_a_table_need_only_the_documented_edits(tmp_path, input_directory, output_directory):
    for package in ("pagequarry", "pipelines", "schemas", "transforms"):
        shutil.copytree(PROJECT / package, tmp_path / package)
    examples = re.findall(
        r"(?s)```\w+\n# (\S+\.py)(?:, in (\w+))?\n(.*?)```", (PROJECT / "CONTRIBUTING.md").read_text()
    )
    for example in examples:
        apply_example(tmp_path, *example)
    write_files(
        input_directory, {"a.pdf": make_pdf("a"), "b.vtt": b"WEBVTT\n\n00:01.000 --> 00:02.000\nHello\nthere\n"}
    )
    command = [
        sys.executable,
        "-m",
        "pipelines.ingest",
        "--input",
        input_directory,
        "--output",
        output_directory,
        "--ocr=never",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    assert {row["filename"]: row["engine"] for row in read_rows(output_directory, "pages")} == {
        "a.pdf": "interpreter",
        "b.vtt": "subtitles",
    }
    assert sorted(row["text"] for row in read_rows(output_directory, "lines")) == ["Hello", "a page 1", "there"]
    assert "| `lines` | line | 3 |" in (output_directory / "README.md").read_text()
