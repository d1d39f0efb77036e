"""The expected effect of each parameter. The tests check Pagequarry, and `benchmarks.tika.oracle` checks Tika."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from pipelines.ingest import ingest
from schemas.options import IngestOptions
from tests.configuration import tika_files as files
from tests.pdf.builders import draw_text
from transforms.configuration.tika_file import PDF_PARSER, TESSERACT_PARSER
from transforms.configuration.tika_parameters import parse_tika_options

_TYPES = {bool: "bool", int: "int", float: "float", str: "string"}
_TESSERACT_PARAMETERS = ("language", "timeout", "skipOCR")


class Observation(NamedTuple):
    """The result for one file. `all_content` includes extras and attachments as well as the page text."""

    text: str
    all_content: str
    image_count: int
    update_count: int | None
    has_heading: bool
    has_errors: bool


class Case(NamedTuple):
    """`measure` returns `before` with the parameters in `base`, and `after` when `change` is added."""

    change: dict
    build_pdf: Callable[[], bytes]
    measure: Callable[[Observation], object]
    before: object
    after: object
    base: dict = {}  # noqa: RUF012

    @property
    def name(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.change.items())

    @property
    def uses_ocr(self) -> bool:
        return any(parameters.get("ocrStrategy", "no_ocr") != "no_ocr" for parameters in (self.base, self.change))

    def build_configurations(self) -> tuple[str, str]:
        base = {"ocrStrategy": "no_ocr"} | self.base
        return build_tika_xml(**base), build_tika_xml(**base | self.change)


def build_tika_xml(**parameters) -> str:
    def build_parser(name: str, is_tesseract: bool) -> str:
        elements = "".join(
            f'<param name="{key}" type="{"long" if key.endswith("Bytes") else _TYPES[type(value)]}">'
            f"{value if isinstance(value, str) else json.dumps(value)}</param>\n"
            for key, value in parameters.items()
            if (key in _TESSERACT_PARAMETERS) == is_tesseract
        )
        return f'<parser class="{name}"><params>\n{elements}</params></parser>\n'

    excluded = "".join(f'<parser-exclude class="{name}"/>' for name in (PDF_PARSER, TESSERACT_PARSER))
    default = f'<parser class="org.apache.tika.parser.DefaultParser">{excluded}</parser>\n'
    parsers = default + build_parser(PDF_PARSER, False) + build_parser(TESSERACT_PARSER, True)
    return f"<properties><parsers>\n{parsers}</parsers></properties>\n"


def get_last_line(observation: Observation) -> str:
    return observation.text.splitlines()[-1]


def find_words(*words: str) -> Callable[[Observation], object]:
    return lambda observation: [word for word in words if word in observation.all_content]


def _build_boolean_case(parameter: str, build_pdf: Callable[[], bytes], word: str, is_on: bool, **base) -> Case:
    """Return a case for a boolean `parameter` with the default `is_on`. If it is true, `word` is extracted."""
    return Case({parameter: not is_on}, build_pdf, find_words(word), [word] * is_on, [word] * (not is_on), base)


def _build_ocr_case(change: dict, build_pdf: Callable[[], bytes], before: str, after: str, **base) -> Case:
    """Return a case in which OCR recognizes the words in `before`, and with `change` the words in `after`."""
    words = sorted({*before.split(), *after.split()})
    base = {"ocrStrategy": "ocr_only"} | base
    return Case(change, build_pdf, find_words(*words), sorted(before.split()), sorted(after.split()), base)


def _build_mixed_page() -> bytes:
    return files.build_scan(over=draw_text("Native letters there", 20, 90, 24))


def _build_small_scan() -> bytes:
    return files.build_scan(over=draw_text("Native letters there", 20, 90, 24), size=100)


_COLUMNS = "left one\nleft two\nleft three\nright one\nright two\nright three"
_ROWS = "left one right one\nleft two right two\nleft three right three"
_FIND_REVISIONS = find_words("first draft", "second draft", "final form")
_NO_TESSERACT = {"skipOCR": True}

CASES = [
    Case({"averageCharTolerance": 0.05}, lambda: files.build_spaced_words(60), get_last_line, "nnnn", "nn nn"),
    Case({"spacingTolerance": 0.1}, lambda: files.build_spaced_words(60), get_last_line, "nnnn", "nn nn"),
    # The smaller of the two tolerances applies.
    Case(
        {"spacingTolerance": 3.0},
        lambda: files.build_spaced_words(400),
        get_last_line,
        "nn nn",
        "nnnn",
        {"averageCharTolerance": 2.0},
    ),
    Case({"enableAutoSpace": False}, files.build_lone_space, get_last_line, "left right drawn", "leftright drawn"),
    Case({"ignoreContentStreamSpaceGlyphs": True}, files.build_narrow_space, get_last_line, "to day", "today"),
    Case(
        {"dropThreshold": 5.0},
        files.build_two_blocks,
        lambda observation: observation.text.count("\n\n"),
        1,
        0,
        {"dropThreshold": 3.0},
    ),
    Case(
        {"dropThreshold": 1.0},
        files.build_two_blocks,
        lambda observation: observation.text.count("\n\n"),
        1,
        3,
        {"dropThreshold": 3.0},
    ),
    Case(
        {"sortByPosition": True},
        files.build_two_columns,
        lambda observation: observation.text.replace("\n\n", "\n"),
        _COLUMNS,
        _ROWS,
    ),
    Case({"suppressDuplicateOverlappingText": True}, files.build_overprinted_text, get_last_line, "HHOOWW", "HOW"),
    Case(
        {"detectAngles": True},
        files.build_rotated_text,
        lambda observation: " ".join(observation.text.split()) == "An ordinary line of body text uphill words climb on",
        False,
        True,
    ),
    _build_boolean_case("extractAnnotationText", files.build_annotation, "marginal remark", True),
    _build_boolean_case("extractAcroFormContent", files.build_form, "Ouagadougou", True),
    _build_boolean_case("extractBookmarksText", files.build_bookmark, "Opening chapter", True),
    _build_boolean_case("extractActions", files.build_script_action, "greetings", False),
    _build_boolean_case("extractFontNames", files.build_named_font, "Quarrystone", False),
    Case(
        {"ifXFAExtractOnlyXFA": True},
        files.build_xfa_form,
        find_words("ordinary", "Ouaga"),
        ["ordinary", "Ouaga"],
        ["Ouaga"],
    ),
    Case(
        {"extractMarkedContent": True}, files.build_tagged_pdf, lambda observation: observation.has_heading, False, True
    ),
    Case(
        {"extractInlineImages": True},
        files.build_repeated_image,
        lambda observation: observation.image_count,
        0,
        1,
        {"extractInlineImages": False} | _NO_TESSERACT,
    ),
    _build_ocr_case({"extractInlineImages": True}, _build_small_scan, "Native", "Native Scanned", ocrStrategy="auto"),
    Case(
        {"extractUniqueInlineImagesOnly": False},
        files.build_repeated_image,
        lambda observation: observation.image_count,
        1,
        3,
        {"extractInlineImages": True} | _NO_TESSERACT,
    ),
    Case(
        {"catchIntermediateIOExceptions": False, "catchIntermediateExceptions": False},  # Tika 3 reads the second.
        files.build_damaged_page,
        lambda observation: (find_words("before the", "after the")(observation), observation.has_errors),
        (["before the", "after the"], True),
        (["before the"], True),
    ),
    Case(
        {"allowExtractionForAccessibility": False},
        files.build_copy_protected_pdf,
        lambda observation: ("ordinary" in observation.all_content, observation.has_errors),
        (True, False),
        (False, True),
        {"allowExtractionForAccessibility": True},
    ),
    Case(
        {"throwOnEncryptedPayload": True},
        files.build_encrypted_payload,
        lambda observation: observation.has_errors,
        False,
        True,
    ),
    Case(
        {"extractIncrementalUpdateInfo": True},
        files.build_revisions,
        lambda observation: observation.update_count,
        None,
        2,
    ),
    Case(
        {"parseIncrementalUpdates": True},
        files.build_revisions,
        _FIND_REVISIONS,
        ["final form"],
        ["first draft", "second draft", "final form"],
    ),
    Case(
        {"maxIncrementalUpdates": 1},
        files.build_revisions,
        _FIND_REVISIONS,
        ["first draft", "second draft", "final form"],
        ["first draft", "final form"],
        {"parseIncrementalUpdates": True},
    ),
    _build_ocr_case({"ocrStrategy": "auto"}, files.build_scan, "", "Scanned", ocrStrategy="no_ocr"),
    _build_ocr_case(
        {"ocrStrategy": "ocr_and_text"}, _build_mixed_page, "Native", "Native Scanned", ocrStrategy="no_ocr"
    ),
    _build_ocr_case(
        {"ocrStrategyAuto": "10,50"},
        _build_small_scan,
        "Native",
        "Native Scanned",
        ocrStrategy="auto",
    ),
    _build_ocr_case({"ocrRenderingStrategy": "NO_TEXT"}, _build_mixed_page, "Native Scanned", "Scanned"),
    _build_ocr_case({"ocrRenderingStrategy": "TEXT_ONLY"}, _build_mixed_page, "Native Scanned", "Native"),
    _build_ocr_case({"ocrDPI": 10}, files.build_scan, "Scanned", ""),
    _build_ocr_case({"ocrImageType": "rgb"}, files.build_isoluminant_scan, "", "Scanned"),
    _build_ocr_case({"skipOCR": True}, files.build_scan, "Scanned", "", ocrStrategy="auto"),
    # These configure Java or Tesseract's input file, and change the result of neither product.
    _build_ocr_case({"ocrImageFormatName": "jpeg", "ocrImageQuality": 0.8}, files.build_scan, "Scanned", "Scanned"),
    Case(
        {"maxMainMemoryBytes": 8192, "setKCMS": True},
        files.build_two_columns,
        get_last_line,
        "right three",
        "right three",
    ),
]

# These need French language data or depend on timing, so only the oracle runs them.
ORACLE_ONLY = [
    _build_ocr_case({"language": "fra"}, lambda: files.build_scan("Le cœur du château"), "", "cœur"),
    Case(
        {"timeout": 1},
        lambda: files.build_page_pdf(
            files.draw_lines(*["Small print that takes long to read. " * 5] * 55, x=5, y=290, size=4)
        ),
        lambda observation: observation.has_errors,
        False,
        True,
        {"ocrStrategy": "ocr_only", "ocrDPI": 600},
    ),
]


def observe_cases(cases: list[Case], directory: Path) -> list[tuple[Observation, ...]]:
    """Return the (before, after) observations of each case, from one ingest with an override per file."""
    (directory / "in").mkdir()
    overrides = []
    for index, case in enumerate(cases):
        for variant, xml in enumerate(case.build_configurations()):
            (directory / "in" / f"{index}-{variant}.pdf").write_bytes(case.build_pdf())
            options, _ = parse_tika_options(Path("tika.xml"), xml.encode())
            overrides.append({"pattern": f"{index}-{variant}.pdf"} | options)
    ingest(IngestOptions(inputs=[directory / "in"], output=directory / "out", overrides=overrides))
    names = ("documents", "pages", "images", "extras")
    tables = {name: pq.read_table(directory / "out" / name).to_pylist() for name in names}
    return [
        tuple(_build_observation(tables, f"{index}-{variant}.pdf") for variant in (0, 1)) for index in range(len(cases))
    ]


def _build_observation(tables: dict[str, list[dict]], filename: str) -> Observation:
    (document,) = (row for row in tables["documents"] if row["filename"] == filename and not row["parent_doc_id"])
    document_ids = {
        row["doc_id"] for row in tables["documents"] if document["doc_id"] in (row["doc_id"], row["parent_doc_id"])
    }
    rows = {name: [row for row in table if row["doc_id"] in document_ids] for name, table in tables.items()}
    pages = [row for row in rows["pages"] if row["doc_id"] == document["doc_id"]]
    return Observation(
        text="\n".join(row["text"] for row in pages),
        all_content=str(rows),
        image_count=len(rows["images"]),
        update_count=next((int(row["text"]) for row in rows["extras"] if row["kind"] == "incremental_updates"), None),
        has_heading=any((row["markdown"] or "").startswith("# ") for row in pages),
        has_errors=document["status"] != "ok",
    )
