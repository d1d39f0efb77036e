"""Options from a TOML file: precedence, path resolution and errors."""

import pytest

from pipelines.cli.flags import build_parser
from schemas.codes import UsageError
from schemas.options import IngestOptions
from schemas.patterns import matches_pattern
from tests.configuration.tika_cases import build_tika_xml
from transforms.configuration.layers import load_options


@pytest.fixture
def load_toml(tmp_path):
    def load_file(toml: str | bytes, **flags):
        (tmp_path / "job.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
        return load_options(config=tmp_path / "job.toml", **{"output": "out"} | flags)

    return load_file


def test_flags_override_toml_which_overrides_tika(load_toml, tmp_path):
    (tmp_path / "tika.xml").write_text(
        build_tika_xml(spacingTolerance=0.1, averageCharTolerance=0.1, dropThreshold=0.1)
    )
    options = load_toml('tika-config = "tika.xml"\nspacing_tolerance = 0.2\ndrop-threshold = 0.2', drop_threshold=0.3)
    assert (options.average_char_tolerance, options.spacing_tolerance, options.drop_threshold) == (0.1, 0.2, 0.3)


def test_a_flag_can_switch_off_what_the_file_switches_on(load_toml):
    flags = vars(build_parser(IngestOptions, [], "ingest").parse_args(["--no-prune"]))
    assert (load_toml("prune = true").prune, load_toml("prune = true", **flags).prune) == (True, False)


def test_relative_paths_resolve_against_the_toml_directory(load_toml, tmp_path):
    options = load_toml(
        'input = ["pdfs", "/abs", "postgresql://db/site"]\nassetstore = ["store", "1=old"]\n'
        '[[override]]\npattern = "hr/"\npassword-file = "hr.txt"'
    )
    assert list(map(str, options.inputs)) == [str(tmp_path / "pdfs"), "/abs"]
    assert options.databases[0].get_secret_value() == "postgresql://db/site"
    assert options.assetstores == {0: tmp_path / "store", 1: tmp_path / "old"}
    assert options.overrides[0].changes == {"password_file": tmp_path / "hr.txt"}


def test_a_byte_order_mark_and_crlf_are_accepted(load_toml):
    assert load_toml('# café\r\nimages = "png"\r\n'.encode("utf-8-sig")).images == "png"


@pytest.mark.parametrize(
    ("toml", "expected_message"),
    [
        ('imags = "png"', "no option imags. Did you mean images?"),
        ('images = "jpeg"', "images: Input should be 'original'"),
        ('images = "orignal"', "Did you mean original?"),
        ("[overide]", r"Did you mean \[\[override"),
        ("input = " + "[" * 2000 + "]" * 2000, "too deeply"),
        ("workers = true", "workers takes a value"),
        ("spacing_tolerance = nan", "spacing_tolerance: .*finite"),
        ("page-timeout = 1\npage_timeout = 2", "page_timeout is given twice"),
        ("\nimages = png", "not valid TOML.*line 2"),
        ('images = "png"'.encode("utf-16"), "saved as UTF-8"),
        ("<properties/>", "--tika-config"),
        ('[ingest]\nimages = "png"', r"no section \[ingest\]"),
        ('config = "other.toml"', "cannot name another"),
        ('[override]\npattern = "a"', r"\[\[override\]\]"),
        ('[[override]]\nimages = "png"', "needs a pattern"),
        ('[[override]]\npattern = ""', "override 1: pattern"),
        ("[[override]]\npattern = 'scans\\*.pdf'", "Use /"),
        ('[[override]]\npattern = "a"\n[[override]]\npattern = "b"\nengine = "x"', "override 2: engine"),
        ('[[override]]\npattern = "a"\nworkers = 2', "workers applies to the entire run"),
        ('[[override]]\npattern = "a"\nhide-field = "dc.title"', "hide_fields applies to the entire run"),
        (b"#" * (2 << 20), "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_file_is_rejected_with_the_cause(load_toml, toml, expected_message):
    with pytest.raises(UsageError, match=f"job.toml.*{expected_message}"):
        load_toml(toml)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    {
        "*.pdf": True,
        "REPORT-?.*": True,
        "report": False,
        "scans": True,
        "scans/": True,
        "report-1.pdf/": False,
        "scans/*.pdf": False,
        "scans/**/*.pdf": True,
        "box.zip/**/report-[0-9].pdf": True,
        "./scans/box.zip": True,
        "/data/scans": True,
        "/scans": False,
        "cans/": False,
    }.items(),
)
def test_a_pattern_matches_names_directories_and_archives(pattern, expected):
    assert matches_pattern(pattern, "/data/scans/box.zip!/Report-1.PDF", "Report-1.PDF") == expected
