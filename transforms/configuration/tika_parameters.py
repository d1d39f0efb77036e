"""Translation of Tika parameters into options, with notices where the translation is inexact."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from schemas.codes import UsageError
from schemas.extraction import ExtractionOptions, TextRules
from transforms.configuration.names import find_closest_name
from transforms.configuration.tika_file import PDF_PARSER, TESSERACT_PARSER, TikaFile, read_tika_file
from transforms.configuration.tika_values import (
    make_choice_parser,
    parse_boolean,
    parse_integer,
    parse_number,
    parse_ocr_strategy,
    parse_ocr_thresholds,
)

# The parser of the value, followed by the options that it sets.
_Rule = tuple[Callable[[str], Any], *tuple[str, ...]]

_RENDERING_STRATEGY = make_choice_parser(
    all="all", no_text="no_text", text_only="text_only", vector_graphics_only="vectors_only"
)
_COLOUR = make_choice_parser(gray="gray", binary="binary", rgb="rgb", argb="rgb", bgr="rgb")

PDF_PARAMETERS: dict[str, _Rule] = {
    "allowExtractionForAccessibility": (
        lambda text: "accessibility" if parse_boolean(text) else "enforce",
        "permissions",
    ),
    "averageCharTolerance": (parse_number, "average_char_tolerance"),
    "catchIntermediateIOExceptions": (lambda text: not parse_boolean(text), "stop_at_damage"),
    "detectAngles": (parse_boolean, "detect_angles"),
    "dropThreshold": (parse_number, "drop_threshold"),
    "enableAutoSpace": (parse_boolean, "auto_space"),
    "extractAcroFormContent": (parse_boolean, "form_fields"),
    "extractActions": (parse_boolean, "actions"),
    "extractAnnotationText": (parse_boolean, "annotations"),
    "extractBookmarksText": (parse_boolean, "bookmarks"),
    "extractFontNames": (parse_boolean, "font_names"),
    "extractIncrementalUpdateInfo": (parse_boolean, "incremental_updates"),
    "extractInlineImages": (lambda text: "original" if parse_boolean(text) else "none", "images"),
    "extractMarkedContent": (parse_boolean, "markdown"),
    "extractUniqueInlineImagesOnly": (lambda text: not parse_boolean(text), "repeat_images"),
    "ifXFAExtractOnlyXFA": (parse_boolean, "xfa_only"),
    "maxIncrementalUpdates": (parse_integer, "max_revisions"),
    "maxMainMemoryBytes": (parse_integer,),
    "ocrDPI": (parse_integer, "ocr_dpi"),
    "ocrImageFormatName": (make_choice_parser(png=None, tiff=None, jpeg=None),),
    "ocrImageQuality": (parse_number,),
    "ocrImageType": (_COLOUR, "ocr_colour"),
    "ocrRenderingStrategy": (_RENDERING_STRATEGY, "ocr_drawn"),
    "ocrStrategy": (parse_ocr_strategy, "ocr"),
    "ocrStrategyAuto": (parse_ocr_thresholds, "ocr_max_unmapped", "ocr_min_glyphs"),
    "parseIncrementalUpdates": (parse_boolean, "revisions"),
    "setKCMS": (parse_boolean,),
    "sortByPosition": (parse_boolean, "sort_by_position"),
    "spacingTolerance": (parse_number, "spacing_tolerance"),
    "suppressDuplicateOverlappingText": (parse_boolean, "suppress_duplicates"),
    "throwOnEncryptedPayload": (parse_boolean, "refuse_encrypted_payload"),
    # Tika's wiki does not document the following parameters.
    "catchIntermediateExceptions": (lambda text: not parse_boolean(text), "stop_at_damage"),
    "extractInlineImageMetadataOnly": (parse_boolean,),
    "ignoreContentStreamSpaceGlyphs": (lambda text: not parse_boolean(text), "drawn_spaces"),
    "imageStrategy": (str,),
}

_TESSERACT_EXTRAS = """applyRotation colorspace density depth enableImagePreprocessing filter imageMagickPath
    inlineContent maxFileSizeToOcr minFileSizeToOcr otherTesseractSettings outputType pageSegMode preloadLangs
    preserveInterwordSpacing resize tessdataPath tesseractPath""".split()
TESSERACT_PARAMETERS: dict[str, _Rule] = {
    "language": (str, "ocr_languages"),
    "timeout": (parse_integer, "ocr_timeout"),
    "timeoutSeconds": (parse_integer, "ocr_timeout"),
    "skipOCR": (parse_boolean,),
    "skipOcr": (parse_boolean,),
}
TESSERACT_PARAMETERS.update(dict.fromkeys(_TESSERACT_EXTRAS, (str,)))

_SPACING_DEFAULTS = {"average_char_tolerance": 0.3, "spacing_tolerance": 0.5, "drop_threshold": 2.5}
_IGNORED_BY_REASON = {
    "files are mapped from disk, and --memory-limit caps a worker": ["maxMainMemoryBytes"],
    "there is no Java colour engine": ["setKCMS"],
    "Tesseract receives pixels, not an image file": ["ocrImageFormatName", "ocrImageQuality"],
    "extractInlineImages alone decides on images": ["extractInlineImageMetadataOnly", "imageStrategy"],
    "Tesseract runs in process, with settings chosen for each page": _TESSERACT_EXTRAS,
}


def parse_tika_options(path: Path, content: bytes) -> tuple[dict[str, Any], list[str]]:
    """Return the options that are equivalent to the tika-config.xml `content`, and the notices to log."""
    file = read_tika_file(path, content)
    options: dict[str, Any] = {}
    for parser, rules in ((PDF_PARSER, PDF_PARAMETERS), (TESSERACT_PARSER, TESSERACT_PARAMETERS)):
        for name, text in file.parameters[parser].items():
            if name not in rules:
                raise UsageError(f"{path}: {_describe_unknown_parameter(name, parser, rules)}")
            options |= _translate_parameter(path, name, text, rules[name])
    if _is_tesseract_disabled(file):
        if options.get("ocr") in ("only", "both"):
            raise UsageError(f"{path}: ocrStrategy asks for OCR, but the file switches Tesseract off.")
        options["ocr"] = "never"
    elif options.get("images") == "original" and options.get("ocr") != "never":
        options["ocr_images"] = True  # Tika passes each image to its parsers, including Tesseract.
    if options.get("revisions"):
        options.setdefault("max_revisions", 10)
    # An explicit default is equivalent to an omitted parameter, and keeps the faster built-in text rules.
    spacing = {name: options[name] for name in TextRules.model_fields if name in options}
    changed = {name: value for name, value in spacing.items() if _SPACING_DEFAULTS.get(name) != value}
    if not (is_tika_compatible := TextRules(**changed).is_tika_compatible):
        options |= dict.fromkeys(spacing.keys() - changed.keys())
    return options, list(_list_notices(file, options, is_tika_compatible))


def _is_tesseract_disabled(file: TikaFile) -> bool:
    parameters = file.parameters[TESSERACT_PARSER]
    return TESSERACT_PARSER in file.excluded or any(
        parse_boolean(parameters.get(name, "false")) for name in ("skipOCR", "skipOcr")
    )


def _describe_unknown_parameter(name: str, parser: str, rules: dict[str, _Rule]) -> str:
    short, other = parser.rpartition(".")[2], TESSERACT_PARSER if parser == PDF_PARSER else PDF_PARSER
    if name in PDF_PARAMETERS | TESSERACT_PARAMETERS:
        return f"{name} is a parameter of {other}, not of {short}."
    return f"{short} has no parameter {name}. Did you mean {find_closest_name(name, rules)}?"


def _translate_parameter(path: Path, name: str, text: str, rule: _Rule) -> dict[str, Any]:
    parse, *targets = rule
    try:
        value = parse(text)
        options = dict(zip(targets, value if len(targets) > 1 else [value], strict=False))
        ExtractionOptions(**options)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UsageError(f"{path}: {name} cannot be {text!r}: {reason}") from None
    except ValueError as error:
        raise UsageError(f"{path}: {name} must be {error}, not {text!r}.") from None
    return options


def _list_notices(file: TikaFile, options: dict[str, Any], is_tika_compatible: bool) -> Iterator[str]:
    parameters = file.parameters[PDF_PARSER] | file.parameters[TESSERACT_PARSER]
    for reason, names in _IGNORED_BY_REASON.items():
        if ignored := [name for name in names if name in parameters]:
            yield f"{', '.join(ignored)}: no effect, as {reason}."
    if file.ignored:
        yield f"{', '.join(dict.fromkeys(file.ignored))}: not read. Only PDFParser and TesseractOCRParser are."
    if PDF_PARSER in file.excluded:
        yield "PDFParser is excluded, but PDFs are read all the same."
    if "images" not in options:
        yield "extractInlineImages is not set, so images are kept, which Tika would not do. --images none drops them."
    elif options["images"] == "none":
        yield "extractInlineImages is false, so no images are kept. --images original keeps them."
    if is_tika_compatible:
        yield "Text is built glyph by glyph, which is slower. Font metrics differ a little from PDFBox's."
    elif explicit_defaults := [
        name for name, rule in PDF_PARAMETERS.items() if name in parameters and rule[-1] in _SPACING_DEFAULTS
    ]:
        yield f"{', '.join(explicit_defaults)}: defaults select the faster built-in rules, which mark no paragraphs."
    if options.get("suppress_duplicates") is False:
        yield "suppressDuplicateOverlappingText is false, but PDFium always drops text repeated at one position."
    if options.get("markdown"):
        yield "extractMarkedContent: the structure goes into pages.markdown and tables; pages.text is unchanged."
    if options.get("images") == "original" and "ocr_images" not in options and not _is_tesseract_disabled(file):
        yield "ocrStrategy is no_ocr, so images get no OCR either, unlike in Tika."
    if options.get("ocr") in ("auto", "both") or "ocrStrategyAuto" in parameters:
        yield "ocrStrategy: OCR also reads scanned areas that text does not cover, and never repeats native text."
