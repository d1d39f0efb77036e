"""Parsing of a tika-config.xml."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from schemas.codes import UsageError
from transforms.configuration.names import find_closest_name

PDF_PARSER = "org.apache.tika.parser.pdf.PDFParser"
TESSERACT_PARSER = "org.apache.tika.parser.ocr.TesseractOCRParser"
_SUPPORTED_PARSERS = (PDF_PARSER, TESSERACT_PARSER)


class TikaFile(NamedTuple):
    """`parameters` has the raw values for the two supported parsers.

    `excluded` has the supported parsers that the file disables, and `ignored` its other parsers and elements.
    """

    parameters: dict[str, dict[str, str]]
    excluded: set[str]
    ignored: list[str]


def read_tika_file(path: Path, content: bytes) -> TikaFile:
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UsageError(f"{path} is not well-formed XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("properties", "parsers", "parser"):
        raise UsageError(f"{path} is not a Tika configuration: it begins with <{root.tag}>, not <properties>.")
    excluded = {_get_class(element) for element in root.iter("parser-exclude")} & set(_SUPPORTED_PARSERS)
    tika_file = TikaFile({name: {} for name in _SUPPORTED_PARSERS}, excluded, [])
    for parser in root.iter("parser"):
        if (name := _get_class(parser)) in _SUPPORTED_PARSERS:
            excluded.discard(name)
            _collect_parameters(path, parser, tika_file.parameters[name])
        elif parser.find("params") is not None:
            closest = find_closest_name(name, _SUPPORTED_PARSERS)
            if name.rpartition(".")[2].casefold() == closest.rpartition(".")[2].casefold():
                raise UsageError(f"{path}: Tika has no parser {name}. Did you mean {closest}?")
            tika_file.ignored.append(name.rpartition(".")[2])
    if root.tag == "properties":
        if root.find("params") is not None or root.find("param") is not None:
            raise UsageError(f'{path}: parameters belong inside <parsers><parser class="{PDF_PARSER}">.')
        tika_file.ignored.extend(f"<{part.tag}>" for part in root if part.tag not in ("parsers", "parser"))
    return tika_file


def _get_class(element: ElementTree.Element) -> str:
    return element.get("class", "").strip()


def _collect_parameters(path: Path, parser: ElementTree.Element, values: dict[str, str]) -> None:
    for part in parser:
        if part.tag in ("mime", "mime-exclude"):
            continue
        for parameter in part if part.tag == "params" else [part]:
            if not (name := parameter.get("name", "").strip()):
                raise UsageError(f'{path}: write <{parameter.tag}> as <param name="…">…</param>, inside <params>.')
            value = parameter.get("value", parameter.text or "").strip()
            if values.setdefault(name, value) != value:
                raise UsageError(f"{path}: {name} is given twice, as {values[name]} and as {value}.")
