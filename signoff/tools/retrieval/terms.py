"""Text as search terms: stemmed words and numbers, and character pairs for scripts that are written without spaces."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, Literal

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
_IDIOMS = re.compile(
    r"limited\s+liability(?=\s+(?:company|corporation|partnership))|without\s+limitation|not\s+limited\s+to"
)
"""Wordings that set no limit on anything."""
_RAISED = re.compile("[²³¹⁰⁴-⁹]+")
_SPACED_WORD = re.compile(rf"[^\W\d_{UNSPACED}]{{2,}}")
_ENGLISH = _STOP_WORDS - {"an", "am", "do", "in", "me", "on", "so", "was", "as", "also", "ll", "re", "ve"}
_COMMON_ABROAD = """
    der die das ist und wie wer wo wann welche welcher nicht ein eine für von mit wird le la les est et des du une quel
    quelle qui où combien pour dans el los las es una cuál cuánto qué quién dónde que por para del il di che è qual
    quanto não uma het een van wat hoe och är
"""
_FOREIGN = frozenset(_COMMON_ABROAD.split())

Language = Literal["english", "cjk", "other"]


def terms(text: str) -> list[str]:
    """The terms of a text in order. Case, width, English endings and traditional characters make no difference."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", _RAISED.sub(" ", text))
    plain = _IDIOMS.sub(" ", plain.casefold())
    return [term for token in _TOKEN.findall(plain) for term in _split(token)]


def languages(text: str) -> list[Language]:
    """Those that a good part of the text is in, the main one first. Text that gives no sign is taken for English."""
    sample = " ".join(text[at : at + 1000] for at in range(0, len(text), max(1000, len(text) // 20))).casefold()
    words = _SPACED_WORD.findall(sample)
    english = sum(word in _ENGLISH for word in words)
    other = sum(word in _FOREIGN or (not word.isascii() and word[0] > "\u036f") for word in words)
    weights: dict[Language, float] = {"english": english, "cjk": len(_UNSPACED.findall(sample)) / 5, "other": other}
    ranked = sorted(weights, key=lambda language: -weights[language])
    return [language for language in ranked if weights[language] > weights[ranked[0]] / 3] or ["english"]


def simplified(text: str) -> str:
    return str(_converter().convert(text.encode(errors="replace").decode())) if _UNSPACED.search(text) else text


@cache
def _converter() -> Any:
    from opencc import OpenCC  # type: ignore[import-untyped, unused-ignore]

    return OpenCC("t2s")


def without_figures(text: str) -> str:
    """One line without numbers and table rules, which cost the model much and tell it little."""
    return " ".join(_FIGURE.sub(" ", text).split())


def is_unspaced(text: str) -> bool:
    """Whether the text starts with a Chinese, Japanese or Korean character."""
    return _UNSPACED.match(text) is not None


@lru_cache(maxsize=1 << 16)
def _split(token: str) -> tuple[str, ...]:
    if is_unspaced(token):
        token = simplified(token)
        return tuple(token[i : i + 2] for i in range(max(1, len(token) - 1)))
    if not token.isalpha():  # a number, or a code such as "rfc9110", which is also found by its parts
        whole = token.replace(",", "")
        return (whole, *(part for part in _PART.findall(whole) if part != whole))
    if token == "terms":  # conditions, where a term is a length of time
        return (token,)
    # A stemmer may not be shared between threads, and is cheap to make.
    return () if token in _STOP_WORDS else (Stemmer("english", 0).stemWord(token),)
