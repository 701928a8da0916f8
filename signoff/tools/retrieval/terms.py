"""Text as search terms: stemmed words and numbers, and character pairs for scripts that are written without spaces."""

import re
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer  # type: ignore[import-not-found, unused-ignore]

UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f"
_TOKEN = re.compile(rf"[{UNSPACED}]+|[^\W_{UNSPACED}]+(?:(?:&|(?<=\d)[.,](?=\d))[^\W_{UNSPACED}]+)*")
_PART = re.compile(r"\d[\d.]+|[^\W\d]{3,}")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_FIGURE = re.compile(r"[$€£(]*\d[\d,.]*[)%]*|[$€£|—_]+|\.{3,}")
_STOP = """
    a about also am among an and any are as at be been being between both but by can could d did do does doing done
    each either for from had has have having he her here his how i if in into is it its ll may me might much must my
    nor of on onto or our re s shall she should so some such t than that the their them then there these they this
    those to upon us ve was we were what when where whether which while who whom whose why will with would you your
"""
_STOP_WORDS = frozenset(_STOP.split())


def terms(text: str) -> list[str]:
    """The terms of a text in order, repeats included. Letter case, width and English endings are ignored."""
    return [term for token in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()) for term in _split(token)]


def without_figures(text: str) -> str:
    """One line without numbers and table rules, which cost the model much and tell it little."""
    return " ".join(_FIGURE.sub(" ", text).split())


def is_unspaced(text: str) -> bool:
    """Whether the text starts with a Chinese, Japanese or Korean character."""
    return _UNSPACED.match(text) is not None


@lru_cache(maxsize=1 << 16)
def _split(token: str) -> tuple[str, ...]:
    if is_unspaced(token):
        return tuple(token[i : i + 2] for i in range(max(1, len(token) - 1)))
    if not token.isalpha():  # a number, or a code such as "rfc9110", which is also found by its parts
        whole = token.replace(",", "")
        return (whole, *(part for part in _PART.findall(whole) if part != whole))
    # A stemmer may not be shared between threads, and is cheap to make.
    return () if token in _STOP_WORDS else (Stemmer("english", 0).stemWord(token),)
