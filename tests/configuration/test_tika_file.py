"""Parsing a tika-config.xml: the resulting options, the notices and the errors."""

from pathlib import Path

import pytest

from schemas.codes import UsageError
from schemas.extraction import ExtractionOptions
from tests.configuration.tika_cases import build_tika_xml
from tests.support.running import PROJECT
from transforms.configuration.tika_file import PDF_PARSER, TESSERACT_PARSER
from transforms.configuration.tika_parameters import PDF_PARAMETERS, parse_tika_options


def parse_xml(xml: str | bytes):
    return parse_tika_options(Path("tika.xml"), xml.encode() if isinstance(xml, str) else xml)


def test_omitted_parameters_keep_our_defaults():
    options, (notice,) = parse_xml(build_tika_xml())
    assert options == {}
    assert "extractInlineImages" in notice


def test_explicit_defaults_keep_the_built_in_text_rules():
    defaults = {"averageCharTolerance": 0.3, "spacingTolerance": 0.5, "dropThreshold": 2.5, "enableAutoSpace": True}
    options, notices = parse_xml(build_tika_xml(**defaults, sortByPosition=False))
    assert not ExtractionOptions(**options).is_tika_compatible
    assert sum("spacingTolerance" in notice for notice in notices) == 1
    assert parse_xml(build_tika_xml(**defaults, sortByPosition=True))[0]["drop_threshold"] == 2.5


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"language": "eng+fra", "timeout": 7}, {"ocr_languages": "eng+fra", "ocr_timeout": 7}),
        ({"ocrStrategy": "OCR_AND_TEXT_EXTRACTION"}, {"ocr": "both"}),
        ({"ocrStrategyAuto": "faster"}, {"ocr_max_unmapped": 0.1, "ocr_min_glyphs": 10}),
        ({"ocrStrategyAuto": "2%, 100"}, {"ocr_max_unmapped": 0.02, "ocr_min_glyphs": 100}),
        ({"parseIncrementalUpdates": True}, {"revisions": True, "max_revisions": 10}),
        ({"catchIntermediateIOExceptions": False}, {"stop_at_damage": True}),
        (
            {"spacingTolerance": "0.25f", "sortByPosition": "\n TRUE "},
            {"spacing_tolerance": 0.25, "sort_by_position": 1},
        ),
    ],
)
def test_values_are_read_as_tika_reads_them(parameters, expected):
    assert parse_xml(build_tika_xml(**parameters))[0] == expected


def test_excluding_tesseract_switches_ocr_off():
    xml = f'<properties><parsers><parser class="x"><parser-exclude class="{TESSERACT_PARSER}"/></parser></parsers>'
    assert parse_xml(xml + "</properties>")[0] == {"ocr": "never"}


@pytest.mark.parametrize("name", ["setKCMS", "maxMainMemoryBytes", "ocrImageQuality", "pageSegMode"])
def test_an_ignored_parameter_has_one_notice(name):
    xml = build_tika_xml(**{name: True if name == "setKCMS" else 1})
    options, notices = parse_xml(xml.replace(PDF_PARSER, TESSERACT_PARSER) if name == "pageSegMode" else xml)
    assert options == {}
    assert sum(name in notice for notice in notices) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_the_declared_encoding_is_used(encoding):
    declared = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n<!-- café -->'
    assert parse_xml((declared + build_tika_xml(detectAngles=True)).encode(encoding))[0] == {"detect_angles": True}


@pytest.mark.parametrize(
    ("xml", "expected_message"),
    [
        (build_tika_xml(sortByPositon=True), "no parameter sortByPositon. Did you mean sortByPosition?"),
        (build_tika_xml(ocrdpi=200), "Did you mean ocrDPI?"),
        (
            build_tika_xml(language="fra").replace(TESSERACT_PARSER, PDF_PARSER),
            "language is a parameter of .*Tesseract",
        ),
        (build_tika_xml(detectAngles=True).replace(".pdf.", "."), "Did you mean " + PDF_PARSER),
        (build_tika_xml(detectAngles="yes"), "detectAngles must be true or false, not 'yes'"),
        (build_tika_xml(spacingTolerance="0,5"), "spacingTolerance must be a number"),
        (build_tika_xml(ocrDPI=-3), "ocrDPI cannot be '-3'"),
        (build_tika_xml(ocrImageFormatName="gif"), "one of png, tiff, jpeg"),
        (build_tika_xml(ocrStrategy="ocr_only", skipOCR=True), "switches Tesseract off"),
        (build_tika_xml(ocrDPI=1, setKCMS=True).replace("setKCMS", "ocrDPI"), "ocrDPI is given twice"),
        (build_tika_xml(ocrDPI=200).replace("</param>", ""), "not well-formed XML.*line 5"),
        (f'<parser class="{PDF_PARSER}"><params><ocrDPI>200</ocrDPI></params></parser>', "write <ocrDPI> as <param"),
        ("<html/>", "not a Tika configuration"),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_file_is_rejected_with_the_cause(xml, expected_message):
    with pytest.raises(UsageError, match=f"tika.xml.*{expected_message}"):
        parse_xml(xml)


def test_the_docs_list_every_parameter():
    page = (PROJECT / "docs" / "tika.md").read_text()
    assert [name for name in PDF_PARAMETERS if f"`{name}`" not in page] == []
