"""Parsing of free-form dates. An ambiguous date gets its latest reading: 01/02/2030 is February, 2030 December."""

import re
from collections.abc import Iterator
from datetime import date, datetime

from dateutil import parser
from dateutil.relativedelta import relativedelta

_ISO_DAY = re.compile(r"(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_HAS_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)|\d[-/. ]\w+[-/. ]\d\d$")
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_BEFORE_YEAR = rf"\d\d?[-/.]\d\d?[-/.]|\d\d?/|(?:{_DAY}[ -])?{_MONTH},?[ -](?:{_DAY},? )?"
_OTHER_DATE = re.compile(rf"(?i)(?<![\w/])(?:{_BEFORE_YEAR})?2\d{{3}}(?:-\d\d)?(?!\w)")
_UNTIL = re.compile(r"(?i)\b(?:until|till|through)\b")
_PERIOD = re.compile(r"(?i)(?<!\d)(\d{1,3})[ -]?(year|month)")
_MAX_DATE_LENGTH = 80


def find_dates(text: str) -> Iterator[date]:
    """Yield every date that occurs anywhere in `text`."""
    yield from _find_iso_dates(text)
    for match in _OTHER_DATE.findall(_ISO_DAY.sub(" ", text)):
        if day := _parse_date(match) or _parse_date(re.findall(r"\d{4}", match)[0]):
            yield day


def parse_end_date(text: str) -> date | None:
    """Return the end date that `text` states: a date, "until 1 May 2030" or "2 years from 2028-05-01"."""
    *before, terms = _UNTIL.split(text)
    day = max(_find_iso_dates(terms), default=None) if _ISO_DAY.search(terms) else _parse_date(terms)
    if day and not before and (period := _PERIOD.search(text)) and re.search(r"(?i)from|after|start|since", text):
        months = int(period[1]) * (12 if period[2].lower() == "year" else 1)
        return day + relativedelta(months=months) if day.year < 9000 else day
    return day


def _find_iso_dates(text: str) -> Iterator[date]:
    for match in _ISO_DAY.finditer(text):
        try:
            yield date(*map(int, match.groups()))
        except ValueError:
            continue


def _parse_date(text: str) -> date | None:
    if len(text) > _MAX_DATE_LENGTH or not _HAS_YEAR.search(text):
        return None
    try:
        last = datetime(9999, 12, 31)
        return max(parser.parse(text, default=last, dayfirst=order, ignoretz=True).date() for order in (False, True))
    except ValueError, OverflowError:
        return None
