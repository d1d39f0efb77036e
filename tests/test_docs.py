"""The manual agrees with the code, and its examples run."""

import re
import subprocess
import sys

import pytest

from pipelines.sample import write_sample
from schemas.codes import Code
from schemas.options import IngestOptions
from schemas.tables import MANIFEST_TABLE, TABLES
from scripts import reference
from tests.support.manual import PAGES, create_sample_inputs, find_commands, run_command
from tests.support.running import PROJECT

PROSE = "\n".join(page.read_text() for page in PAGES if page.name not in reference.PAGES)
SERVICE_PAGES = ("buckets.md", "clusters.md", "publishing.md")  # The service tests run these.


def list_local_commands(page):
    commands = find_commands(page, {"eng+fra": "eng"})  # The run scripts install only the English OCR data.
    return [command for command in commands if command[0] != "serve" and page.name not in SERVICE_PAGES]


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_generated_pages_are_current(page):
    assert (reference.DOCS / page).read_text() == reference.render_page(page), "Run: python -m scripts.reference"


def test_every_option_code_and_column_is_described():
    names = [
        *Code,
        *(column for table, schema, *_ in TABLES.values() if table != MANIFEST_TABLE for column in schema.names),
    ]
    quoted = {word for span in re.findall(r"`([^`\n]+)`", PROSE) for word in re.findall(r"\w+", span)}
    assert [name for name in names if name not in quoted] == []
    assert [name for name, field in IngestOptions.model_fields.items() if not field.description] == []


def list_anchors(file):
    headings = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


@pytest.mark.parametrize("page", list(filter(list_local_commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, run_ingest, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(create_sample_inputs(tmp_path))
    commands = list_local_commands(page)
    if commands[0][0] != "ingest":
        run_ingest(tmp_path / "papers", tmp_path / "out")
    for command in commands:
        assert run_command(command) == 0, (command, capsys.readouterr().err)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("running.md", ["303 {'ok': 2}", "unchanged=2"]),
        ("api.md", ["ok Word(", "truncated.pdf file_damaged", "field-notes.pdf 3", "missing.pdf: unreadable"]),
    ],
)
def test_the_python_examples_run(tmp_path, page, expected):
    write_sample(tmp_path / "theses")
    examples = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
    program = f"import sys; sys.path.insert(0, {str(PROJECT)!r})\n" + "\n".join(examples)
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [text for text in expected if text not in result.stdout] == []
