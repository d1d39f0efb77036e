"""The extraction options. An output persists them, and an override sets them for matching files."""

import re
from pathlib import Path
from typing import Literal

from pydantic import ByteSize, NonNegativeInt, ValidationInfo, field_validator

from schemas.fields import Options, option
from schemas.html import HtmlOptions


def split_field_names(values: tuple[str, ...]) -> tuple[str, ...]:
    """An empty value clears the list."""
    return tuple(name.strip() for value in values for name in value.split(",") if name.strip())


def check_dspace_fields(names: tuple[str, ...]) -> tuple[str, ...]:
    """Reject a name that cannot match a field, since it would silently restrict nothing."""
    for name in names:
        if not re.fullmatch(r"[\w*-]+(\.[\w*-]+)+", name):
            raise ValueError(f"{name!r} is not schema.element or schema.element.qualifier")
    return names


class SiteFieldOptions(Options, title="DSpace"):
    """Settings of a DSpace site that no export contains."""

    hide_fields: tuple[str, ...] = option(
        (), "a field that is not for the public, such as local.note, local.* or a list's column", "F", flag="hide-field"
    )
    embargo_fields: tuple[str, ...] = option(
        (), "a field that contains the end date of an embargo", "F", flag="embargo-field"
    )

    @field_validator("hide_fields", "embargo_fields")
    @classmethod
    def _parse_field_names(cls, value: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        names = split_field_names(value)
        return check_dspace_fields(names) if info.field_name == "embargo_fields" else names


class TextRules(Options, title="text rules (changing any builds text glyph by glyph, as Tika does, which is slower)"):
    sort_by_position: bool = option(False, "order text top to bottom, then left to right", hidden=True)
    detect_angles: bool = option(False, "read the text of each angle together", hidden=True)
    suppress_duplicates: bool = option(False, "drop a glyph already drawn within a third of its width", hidden=True)
    auto_space: bool = option(True, "put a space where there is a gap", hidden=True)
    drawn_spaces: bool = option(True, "keep the spaces that the page draws", hidden=True)
    average_char_tolerance: float | None = option(
        None, "a gap of this many glyph widths is a space (Tika: 0.3)", "X", hidden=True, ge=0
    )
    spacing_tolerance: float | None = option(
        None, "so is a gap of this many of the font's spaces (Tika: 0.5)", "X", hidden=True, ge=0
    )
    drop_threshold: float | None = option(
        None, "a drop of this many line heights starts a paragraph (Tika: 2.5)", "X", hidden=True, ge=0
    )

    @property
    def changed_rules(self) -> dict[str, object]:
        return {name: value for name, default in _DEFAULT_RULES if (value := getattr(self, name)) != default}

    @property
    def is_tika_compatible(self) -> bool:
        return bool(self.changed_rules)


_DEFAULT_RULES = [(name, field.default) for name, field in TextRules.model_fields.items()]


class OcrOptions(Options, title="OCR"):
    ocr: Literal["auto", "never", "only", "both"] = option(
        "auto", "where needed; nowhere; in place of, or beside, text"
    )
    ocr_languages: str = option("eng", "Tesseract's languages, such as eng+fra", "L")
    ocr_redo: bool = option(False, "replace the hidden text that an earlier OCR has left")
    ocr_images: bool = option(False, "also read each extracted image, into images.ocr_text")
    ocr_timeout: float = option(120, "seconds allowed for OCR of one page or image", "S", gt=0)
    ocr_dpi: int | None = option(
        None, "a fixed resolution (default: auto, from the text size)", "N", hidden=True, ge=1, le=2400
    )
    ocr_drawn: Literal["all", "no_text", "text_only", "vectors_only"] = option(
        "all", "what is rendered for OCR", hidden=True
    )
    ocr_colour: Literal["gray", "rgb", "binary"] = option("gray", "the pixels that Tesseract is given", hidden=True)
    ocr_min_glyphs: NonNegativeInt = option(10, "check pages with at most N glyphs for scanned text", "N", hidden=True)
    ocr_max_unmapped: float | None = option(
        None, "read a page with more unmapped glyphs than this; below 1, a share", "N", hidden=True, ge=0
    )

    @field_validator("ocr_languages", mode="before")
    @classmethod
    def _parse_languages(cls, value: object) -> str:
        text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        names = re.findall(r"[^\s+,]+", text)
        if not names or not all(re.fullmatch(r"(script/)?\w+", name, re.ASCII) for name in names):
            raise ValueError("give Tesseract's names of languages, such as eng or eng+fra")
        return "+".join(dict.fromkeys(names))

    @field_validator("ocr_dpi", mode="before")
    @classmethod
    def _parse_dpi(cls, value: object) -> object:
        return None if value == "auto" else value


class ExtraContentOptions(Options, title="the rest of a PDF"):
    """The content to read from a PDF besides its pages, and the PDFs to reject."""

    annotations: bool = option(True, "notes and links into extras")
    form_fields: bool = option(True, "AcroForm and XFA fields into extras")
    bookmarks: bool = option(True, "bookmarks into extras")
    attachments: bool = option(True, "attached files as documents of their own")
    xfa_only: bool = option(False, "of a file with an XFA form, read the form and not the pages", hidden=True)
    actions: bool = option(False, "actions and scripts into extras; none is run", hidden=True)
    font_names: bool = option(False, "the names of fonts into extras", hidden=True)
    incremental_updates: bool = option(False, "the count of updates into extras", hidden=True)
    revisions: bool = option(False, "earlier revisions as documents of their own; may show deleted text", hidden=True)
    max_revisions: NonNegativeInt = option(10, "read at most the oldest N", "N", hidden=True)
    permissions: Literal["record", "enforce", "accessibility"] = option(
        "record", "only record them; refuse a PDF that forbids extraction; unless for accessibility", hidden=True
    )
    refuse_encrypted_payload: bool = option(False, "fail a cover page that wraps an encrypted file", hidden=True)


class ExtractionOptions(HtmlOptions, OcrOptions, ExtraContentOptions, TextRules, SiteFieldOptions, title="extraction"):
    images: Literal["original", "png", "none"] = option("original", "stored bytes where they look right; PNG; none")
    repeat_images: bool = option(False, "store an image again each time it is drawn", hidden=True)
    engine: Literal["auto", "pdfium", "pdfminer", "pypdf"] = option(
        "auto", "the first text engine; auto is the built-in interpreter"
    )
    markdown: bool = option(False, "add headings, lists and tables, in pages.markdown and tables")
    page_renders: int | None = option(
        None, "render each page at this many pixels per inch; or off", "PPI", ge=1, le=2400
    )
    password_file: Path | None = option(None, "passwords to try, one a line", "F")
    stop_at_damage: bool = option(False, "leave the pages after a damaged one unread", hidden=True)
    page_timeout: float = option(60, "seconds allowed for one page", "S", gt=0)
    memory_limit: ByteSize = option(ByteSize(4 << 30), "memory allowed for one worker", "SIZE", ge=128_000_000)

    @field_validator("page_renders", mode="before")
    @classmethod
    def _parse_ppi(cls, value: object) -> object:
        if value is True:
            raise ValueError("give the pixels per inch, such as 100")
        return None if value is False or str(value).strip().lower() == "off" else value
