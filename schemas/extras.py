"""The content of a PDF besides the text and images of its pages."""

from enum import StrEnum
from typing import NamedTuple


class ExtraKind(StrEnum):
    """The values are stored in `extras`, so they never change."""

    ANNOTATION = "annotation"
    LINK = "link"
    FORM_FIELD = "form_field"
    XFA_FIELD = "xfa_field"
    XFA_TEXT = "xfa_text"
    BOOKMARK = "bookmark"
    ATTACHMENT = "attachment"
    ACTION = "action"
    FONT = "font"
    INCREMENTAL_UPDATES = "incremental_updates"


class Extra(NamedTuple):
    """One row of `extras`, without the columns that all of a document's rows share."""

    kind: ExtraKind
    name: str | None = None
    text: str | None = None
    label: str | None = None
    author: str | None = None
    level: int | None = None
    target_page: int | None = None
    page_number: int | None = None
    x0: float | None = None
    top: float | None = None
    x1: float | None = None
    bottom: float | None = None


class Attachment(NamedTuple):
    """An embedded file, or an earlier `revision` of the PDF. `occurrence` distinguishes files with the same name.

    `remaining_files` and `remaining_bytes` are the limits for its own attachments, at any depth.
    """

    name: str
    occurrence: int = 0
    revision: int = 0
    size: int = 0
    remaining_files: int = 0
    remaining_bytes: int = 0
    needs_password: bool = False  # True if an enclosing document needs one.

    @property
    def key(self) -> tuple[str, int, int]:
        return self.name, self.occurrence, self.revision
