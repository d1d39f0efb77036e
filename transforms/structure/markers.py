"""Patterns for list markers, section numbers, captions, numeric values and formulas."""

import re

# Symbol fonts map bullets to the private use area, and unmapped bullets are extracted as U+FFFD.
_BULLETS = "\u2022\u2023\u2043\u2219\u00b7\u25a0-\u25ff\u2605\u2606\u2713\u2714\u2756\u2794\u27a2\u27a4\uf020-\uf0ff"
_SIGNS = "-*\u2013\u2014\u2212\ufffd"
_LABEL = r"\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,5})\)|(?:\d{1,3}|[a-z]|[ivx]{2,5})\.|\[\d{1,3}\]"

BULLET_SYMBOL = re.compile(f"[{_BULLETS}]")
BULLET = re.compile(rf"[{_BULLETS}] ?(?=\S)|[{_SIGNS}] (?=\S)")
ITEM_NUMBER = re.compile(r"[0-9]{1,3}[.)] (?=\S)")
ITEM = re.compile(rf"{BULLET.pattern}|(?:{_LABEL}) (?=\S)")
LONE_MARKER = re.compile(rf"(?:[^\w\s]|o|{_LABEL}|\[\S+\]|\d+(?:\.\d+){{2,}}\.?|\d+:(?: .*)?)$")
SECTION = re.compile(r"(\d{1,2}(?:\.\d{1,2})*|[A-Z](?:\.\d{1,2})+|[IVX]+(?=\.)|[A-Z](?=\.))\.? (?=[^\W\d])")
CAPTION = re.compile(
    r"(?:fig(?:ure)?|tab(?:le|elle|la|leau)?|chart|diagram|exhibit|algorithm|listing|source|notes?)\.? ?[\d:]", re.I
)
NUMERIC_VALUE = re.compile(r"[^\w]{0,3}\d[\d\W]*+[kKmMB]?$")
LEADER = re.compile(r"(?:\. ?){5}|\u2026{2}")
WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\u9fff\uac00-\ud7af]")
FORMULA = re.compile("[={}\u2190\u2200-\u2211\u2213-\u22ff\ufffd\U0001d400-\U0001d7ff]|;$|^//")
