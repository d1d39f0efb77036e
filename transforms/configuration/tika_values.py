"""Parsers for Tika parameter values. Each raises a ValueError whose message describes the expected value."""

import contextlib
import re
from collections.abc import Callable
from typing import Any


def parse_boolean(text: str) -> bool:
    """Accept only true and false. Java parses any other word as false, which would silently invert "yes"."""
    if text.lower() not in ("true", "false"):
        raise ValueError("true or false")
    return text.lower() == "true"


def parse_number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (value := float(text.rstrip("fFdD"))) < float("inf"):
            return value
    raise ValueError("a number of 0 or more, such as 0.5")


def parse_integer(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,19}", text):
        raise ValueError("an integer")
    return int(text)


def make_choice_parser(**choices: object) -> Callable[[str], Any]:
    def parse_choice(text: str) -> object:
        if text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return choices[text.lower()]

    return parse_choice


def parse_ocr_strategy(text: str) -> Any:
    parse_choice = make_choice_parser(auto="auto", no_ocr="never", ocr_only="only", ocr_and_text="both")
    return parse_choice("ocr_and_text" if "ocr_and_text" in text.lower() else text)


def parse_ocr_thresholds(text: str) -> tuple[float, int]:
    """Return the maximum of unmapped glyphs (a ratio if below 1), and the glyph count up to which OCR is used."""
    expanded = {"better": "10", "faster": "10%"}.get(text.lower(), text)
    if not (parts := re.fullmatch(r"([0-9]{1,8}) *(%?)(?: *, *([0-9]{1,8}))?", expanded)):
        raise ValueError("better, faster or N[%][,M]")
    return int(parts[1]) / (100 if parts[2] else 1), int(parts[3] or 10)
