"""The date and version that a document states about itself, near its top."""

import datetime
import re

from dateutil import parser

_TOP = 1500
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
# 01/02/2024 is left alone: it is two different days.
_DATE = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{4} ?年 ?\d{1,2} ?月(?: ?\d{1,2} ?日)?"
    rf"|{_MONTH} {_DAY},? \d{{4}}|(?:{_DAY} (?:day )?(?:of )?)?{_MONTH},? \d{{4}}"
)
_LABEL = (
    r"\b(?:dated?|published|updated|revised|issued|effective|posted|released|as of|(?:year|period) ended)\b"
    r"|日期|发布|更新|生效|修订"
)
_LABELLED = re.compile(rf"(?:{_LABEL})[^\d\n]{{0,12}}?({_DATE})", re.IGNORECASE)
_DATELINE = re.compile(rf"^[ #*_>]{{0,8}}({_DATE})[ *_.]*$", re.IGNORECASE | re.MULTILINE)
_VERSION = re.compile(
    r"(?:(?:^|[·|,(（])[ #*_>-]{0,8}(?:version|revision|版本号?)[ *_:：]{0,6}v?"
    r"|\A.{0,80}\b(?:v|version ))(\d+(?:\.\d+)*)\b",
    re.IGNORECASE | re.MULTILINE,
)
"""A labelled version that opens a line or a clause, or a `v1.2` in the first line."""


def stated_date(text: str) -> datetime.date | None:
    found = _LABELLED.search(text[:_TOP]) or _DATELINE.search(text[:_TOP])
    if not found:
        return None
    written = re.sub(r" ?[年月日] ?", "-", found[1]).strip("-").replace("day ", "")
    try:
        return parser.parse(written, default=datetime.datetime(2000, 1, 1)).date()
    except ValueError:
        return None


def stated_version(text: str) -> str | None:
    found = _VERSION.search(text[:_TOP])
    return found[1] if found else None
