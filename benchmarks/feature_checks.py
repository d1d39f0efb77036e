"""The prose notes of expected.json as checks: (file, feature) maps to a getter and its expected value."""

import io
import re
from collections.abc import Callable

from PIL import Image

from benchmarks.feature_rows import DocumentRows

_Check = tuple[Callable[[DocumentRows], object], object]


def _expect_metadata(expected: dict[str, object]) -> _Check:
    return lambda rows: rows.get_metadata(*expected), list(expected.values())


def _expect_markdown(*patterns: str) -> _Check:
    def find_missing_patterns(rows: DocumentRows) -> list[str]:
        markdown = "\n".join(filter(None, rows.get_values("pages", "markdown")))
        return [pattern for pattern in patterns if not re.search(pattern, markdown, re.MULTILINE)]

    return find_missing_patterns, []


def _get_image_modes(rows: DocumentRows) -> list[str]:
    return [Image.open(io.BytesIO(image["bytes"])).mode for image in rows.get_values("images", "image")]


def _get_extract_permissions(rows: DocumentRows) -> list[str]:
    return [name for name in rows.document["permissions"] if name in ("extract", "accessibility")]


def _get_image_sizes(rows: DocumentRows) -> list[tuple[int, int]]:
    return rows.get_values("images", "width_px", "height_px")


def _summarize_xfa(rows: DocumentRows) -> tuple[object, ...]:
    fields = dict(zip(rows.get_extras("xfa_field", "name"), rows.get_extras("xfa_field"), strict=True))
    return (
        len(rows.get_extras("xfa_field")),
        fields.get("School_Name"),
        fields.get("Room_1"),
        bool(rows.get_extras("form_field")),
    )


def _summarize_revisions(rows: DocumentRows) -> tuple[object, ...]:
    first = [child.get_text() for child in rows.children if child.document["revision"] == 1]
    return rows.get_extras("incremental_updates"), len(rows.children), ["Testing Incremental" in text for text in first]


def _summarize_journal(rows: DocumentRows) -> tuple[object, ...]:
    texts = [" ".join(text.split()) for text in rows.get_values("pages", "text")]
    missing = _expect_markdown(r"^# \W*I\. +INTRODUCTION", r"\|\W*NHG\W*\|", r"\|\W*STRING\W*\|")[0](rows)
    return "Scalability of Controlling" in texts[0], "CONCLUSION" in " ".join(texts[:3]), missing


def _get_attachment_statuses(rows: DocumentRows) -> list[tuple[str, str]]:
    return sorted((child.document["filename"], child.document["status"]) for child in rows.children)


_DECRYPTED = _expect_metadata({"author": "cheng", "pdf:creator": "WPS Writer", "encrypted": True})
_ONE_IMAGE: _Check = lambda rows: len(rows.tables["images"]), 1

CHECKS: dict[tuple[str, str], _Check] = {
    ("tika_testPDF.pdf", "text"): _expect_metadata(
        {"title": "Apache Tika - Apache Tika", "author": "Bertrand Delacrétaz", "xmp": []}
    ),
    ("tika_testPDFVarious.pdf", "text"): (lambda rows: rows.get_extras("link"), ["http://tika.apache.org/"]),
    ("tika_testPDFVarious.pdf", "tagged"): _expect_markdown(r"^\| *Row 1 Col 1 *\|", r"^\s*[-*] .*Bullet 1"),
    ("tika_testJournalParser.pdf", "tagged-table"): (_summarize_journal, (True, False, [])),
    ("tika_testPDF_protected.pdf", "encrypted"): _expect_metadata({"author": "The Bank of England", "encrypted": True}),
    ("tika_testPDF_no_extract_no_accessibility_owner_empty.pdf", "permissions"): (_get_extract_permissions, []),
    ("tika_testPDF_no_extract_yes_accessibility_owner_user.pdf", "permissions"): (
        _get_extract_permissions,
        ["accessibility"],
    ),
    ("tika_testMicrosoftIRMServices.pdf", "encrypted-payload"): (
        lambda rows: [child.get_values("errors", "code") for child in rows.children],
        [["encrypted"]],
    ),
    **{(f"pypdf_{kind}-user-password.pdf", "encrypted"): _DECRYPTED for kind in ("r2", "r3", "r4-aes", "r6")},
    ("tika_testPDF_acroform3.pdf", "acroform"): (
        lambda rows: (
            ("aTextField", "TIKA-1226") in rows.get_values("extras", "name", "text"),
            rows.get_extras("xfa_field"),
        ),
        (True, []),
    ),
    # Two of its nine widgets are the buttons of one field.
    ("sample_libreoffice-form.pdf", "acroform"): (lambda rows: rows.get_extras("form_field", "page_number"), [1] * 8),
    ("tika_testPDF_XFA_govdocs1_258578.pdf", "xfa"): (_summarize_xfa, (27, "my_school", "my_room1", True)),
    ("tika_testAnnotations.pdf", "annotation"): (lambda rows: "Here is a comment" in rows.get_text(), False),
    ("sample_annotated_pdf.pdf", "annotation"): (
        lambda rows: rows.get_extras("annotation", "name"),
        ["Text", "Highlight", "Ink"],
    ),
    ("sample_libre-office-link.pdf", "link"): (lambda rows: rows.get_values("extras", "kind"), ["link"]),
    ("tika_testPDF_bookmarks.pdf", "bookmarks"): (lambda rows: "Denmark bookmark is here" in rows.get_text(), False),
    ("pdfjs_bug793632.pdf", "page-labels"): (
        lambda rows: rows.get_values("pages", "page_label"),
        ["i", "ii", "iii", "1"],
    ),
    ("tika_testPDF_jsActionOnPage.pdf", "javascript"): (
        lambda rows: rows.get_extras("action", "label"),
        ["JavaScript"],
    ),
    ("pdfjs_issue6106.pdf", "javascript"): (lambda rows: rows.get_extras("action", "name"), ["document_open"]),
    ("tika_testPDFPackage.pdf", "portfolio"): (
        lambda rows: [child.get_text() for child in rows.children],
        ["PDF1", "PDF2"],
    ),
    ("tika_testPDF_multiFormatEmbFiles.pdf", "attachment"): (
        _get_attachment_statuses,
        [(f"Test{platform}.txt", "ok") for platform in ("", "Dos", "Mac", "Unix")],
    ),
    ("tika_testPDFFileEmbInAnnotation.pdf", "attachment"): _expect_metadata({"language": "zh-CN"}),
    ("tika_testPDF_incrementalUpdates.pdf", "incremental-update"): (_summarize_revisions, (["2"], 2, [False])),
    ("sample_habibi-rotated.pdf", "rotated-page"): (
        lambda rows: ["habibi" in text for text in rows.get_values("pages", "text")],
        [True] * 4,
    ),
    ("tika_testPDF_JBIG2.pdf", "image-jbig2"): (
        lambda rows: (_get_image_sizes(rows), "Norconex" in rows.get_text()),
        ([(352, 91)], True),
    ),
    ("tika_testPDF_jpeg2000.pdf", "image-jpx"): (lambda rows: "loan" in rows.get_text().lower(), True),
    ("sample_imagemagick-CCITTFaxDecode.pdf", "image-ccitt"): _ONE_IMAGE,
    ("sample_imagemagick-lzw.pdf", "image-lzw"): _ONE_IMAGE,
    ("sample_google-doc-document.pdf", "image-soft-mask"): (_get_image_modes, ["RGBA"]),
    ("sample_pdflatex-image.pdf", "image-jpeg"): (lambda rows: rows.get_values("images", "format"), ["jpeg"]),
    ("ocrmypdf_formxobject.pdf", "image-in-form"): (lambda rows: rows.get_values("images", "width_px"), [50]),
    ("ocrmypdf_no_contents.pdf", "empty-page"): (lambda rows: rows.get_values("pages", "status"), ["blank"]),
    ("tika_testOCR.pdf", "ocr"): (_get_image_sizes, [(934, 261)]),
    ("tika_testPDF-custommetadata.pdf", "metadata"): _expect_metadata(
        {
            "title": "Document title",
            "author": "Document author",
            "language": "de-CH",
            "pdf:custom:Custom Property": "Custom Value",
        }
    ),
    ("tika_testPDF_diffTitles.pdf", "metadata"): _expect_metadata(
        {"title": "Sample Title", "pdf:title": "this is a new title"}
    ),
    ("tika_testPDF_twoAuthors.pdf", "metadata"): _expect_metadata({"author": "Sample Author 1; Sample Author 2"}),
    ("tika_testPDF_Version.11.x.PDFA-1b.pdf", "metadata"): _expect_metadata(
        {"pdf_version": "1.7 Adobe Extension Level 8", "pdfaid:part": "1", "pdfaid:conformance": "B"}
    ),
}
