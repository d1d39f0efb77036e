"""Skip OCR tests if the run scripts could not install Tesseract's English data."""

import os

import pytest

from transforms.ocr.languages import find_language_data, format_install_hint

HAS_ENGLISH = find_language_data("eng") is not None


def skip_without_english():
    """Fail instead if the variable CI is set, so that a build cannot pass with OCR untested."""
    if not HAS_ENGLISH:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(format_install_hint("eng"))
