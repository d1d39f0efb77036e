"""The commands shown in the manual, and the sample inputs that they refer to."""

import importlib
import json
import re
import shlex

from tests.html.test_boilerpipe import build_pipelet
from tests.support.dumps import build_access_cases
from tests.support.exports import build_aip
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.running import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
_COMMAND = re.compile(r"^(?:pagequarry |python -m pipelines\.)(.+)", re.MULTILINE)
_PROSE = "The mass balance of the glacier and its moraine, a heat pump, sediment in the upper gallery."


def find_commands(page, replacements=None):
    """Return the commands of `page` as argument lists, from the subcommand on. Synopses with brackets are skipped."""
    blocks = re.findall(r"(?s)```(\w*)\n(.*?)```", page.read_text())
    text = "\n".join(code for kind, code in blocks if kind in ("", "sh"))
    for old, new in ({"/dspace/assetstore": "assetstore", "OUT": "out"} | (replacements or {})).items():
        text = text.replace(old, new)
    lines = _COMMAND.findall(text.replace("\\\n", " "))
    return [shlex.split(line, comments=True) for line in lines if "[" not in line]


def run_command(command):
    return importlib.import_module(f"pipelines.{command[0]}").main(command[1:])


def create_sample_inputs(directory):
    paper, html = make_pdf(texts=[_PROSE]), f"<html><body><p>{_PROSE}</p></body></html>"
    site = build_access_cases(9, lambda name: paper)[0]
    site.write_dump(directory)
    (directory / "site.sql").rename(directory / "dspace.sql")
    files = {f"{name}/paper.pdf": paper for name in ("pdfs", "papers", "theses", "scans")}
    files["export.zip"] = make_zip(build_aip("2/1", files=[("ORIGINAL", "paper.pdf", paper, None)]))
    texts = {"crawl/page.html": html, "crawl.jsonl": json.dumps({"html": html}), "smila.xml": build_pipelet()}
    texts["tika-config.xml"] = "<properties/>"
    return write_files(directory, files | {name: text.encode() for name, text in texts.items()})
