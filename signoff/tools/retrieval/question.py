"""What a question asks for: its terms, the other ways in which documents may write each, and the kind of answer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from signoff.state.documents import Document
from signoff.tools.retrieval.index import Ints, Texts
from signoff.tools.retrieval.quantities import COUNT, DATE, DURATION, MONEY, NAME, PERCENT, YEARLY_DATE
from signoff.tools.retrieval.terms import is_unspaced, languages, simplified, terms

THESAURUS = Path(__file__).with_name("thesaurus.txt")
MAX_QUESTION = 2000
SHORT = 5
"""The most terms of a question in which every name matters."""
LIGHT = 0.2
"""The weight of a word that an answer seldom repeats: the subject's own name, or "policy"."""

Phrase = tuple[str, ...]

_ASKING = re.compile(
    r"(?i)\b(?:how (?:many|long|often|soon|far)|please|tell me|explain|describe|according to)\b"
    r"|[是为在有]?(?:什么时候|什么|多少(?!钱)|多久|多长时间|多长|哪[里儿个些一]?|谁|怎[么样]|如何|何时)|是否|请问|[吗呢]"
)
_LIGHT = """
    policy clause provision section say mention state stated specify get got happen apply available offer provide
    include case circumstance kind type amount number total window rule detail need take last company firm business
    organization organisation fy fiscal current use used give given 公司 规定 条款 政策
"""
_CHECK = re.compile(r"(?i)^(?:true or false|true/false|is it true that|(?:check|verify|confirm) that)\b\W*")
_OPENS_A_REQUEST = r"wh(?:at|en|ere|ich|o|om|ose|y)|how|please|list|give|show|find|name|state|tell|explain|describe"
_VERB = r"is|are|was|were|has|have|had|do|does|did|shall|must|may|can|cannot|will|should"
_CLAIM = re.compile(rf"(?i)(?!(?:{_OPENS_A_REQUEST}|{_VERB})\b)[^?.]+ (?:{_VERB}) [^?]+\.")
_YES_OR_NO = re.compile(rf"(?i)^(?:{_VERB})\b|是否|能否|可否|吗")
_INSTRUCTION = re.compile(
    r"(?i)(?:please )?(?:answer|round|respond|(?:give|provide) (?:a|your) (?:response|answer)|base your|assume"
    r"|state (?:the |your )?answer|if .*\b(?:state|say|explain)\b)"
)
_WHAT = r"^\W*what(?: is|'s| are| was| were)\b(?: [\w'’-]+){0,4} "
_ABOUT = r"(?: (?:of|for|per|on|in|at)\b.*)?\W*$"
_KINDS = {
    r"\bhow (?:long|soon|quickly|old|many (?:\w+ )?(?:minute|hour|day|week|month|year)s|much notice)\b"
    rf"|{_WHAT}(?:period|term|duration|window){_ABOUT}|多久|多长时间|多少天|几[天年]|几个月|期限是|何年です": {
        DURATION
    },
    r"\bhow many\b|\bnumber of\b": {COUNT},
    rf"\b(?:what|which) (?:year|date)\b|{_WHAT}date{_ABOUT}|哪一?年|日期": {DATE, YEARLY_DATE},
    r"^\W*when\b|何时|什么时候": {DATE, YEARLY_DATE, DURATION},
    rf"\bwhat (?:percent|uptime)|{_WHAT}(?:margin|uptime){_ABOUT}|百分之": {PERCENT},
    rf"{_WHAT}(?:price|cost|fee|rent|fare|salary|revenue|rate|deposit)s?{_ABOUT}|多少钱": {MONEY, COUNT, PERCENT},
    r"\bhow much\b(?! (?:time|notice)).* (?:pay|spend|owe|charge)\b": {MONEY, PERCENT},
    r"\bhow much\b|多少": {COUNT, MONEY, PERCENT, DURATION},
    r"^\W*(?:where|who|whom)\b|\b(?:which|what) (?:city|country|state|court|law)|\bgoverning law\b|哪里|哪儿|谁": {
        NAME
    },
}
_COMPOUND = re.compile(r"(?i)(?:what|how much|how long) (?:is|are|was|were) the ((?:[\w-]+ ){1,2}?)\w+\?")
_FISCAL_YEAR = re.compile(r"(?i)\bFY ?'?(?:20)?(\d\d)\b")
_DEFINITION = re.compile(r"""\((?:the )?["“]?([A-Z][A-Z&]{1,6})s?["”]?\)""")
_DEFINED_TERM = re.compile(r"""["“]([A-Z][a-z]+(?: [A-Z][a-z]+){0,2})[,.]?["”]""")
_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+)+")
_ACRONYM = re.compile(r"\b[A-Z]{3,5}\b")
_WORD = re.compile(r"[A-Za-z]+")


class Question:
    def __init__(self, text: str, subject: str = "") -> None:
        self.whole, checked = _CHECK.subn("", simplified(" ".join(text.split())[:MAX_QUESTION]))
        self.whole = _FISCAL_YEAR.sub(r"FY 20\1", self.whole)
        parts = re.split(r"(?<=[.?]) (?=[A-Z])|(?<=:) (?=(?i:wh|how))", self.whole)
        asking = [part for part in parts if not _INSTRUCTION.match(part)]
        self.text = " ".join(asking) or self.whole
        """Without the sentences that only say how to answer."""
        self.subject, self.language = subject, languages(self.text)[0]
        self.is_claim = bool(checked or _CLAIM.fullmatch(self.text))
        """Whether it states something to be checked, rather than asks."""
        self.is_yes_or_no = self.is_claim or _YES_OR_NO.search(self.text) is not None
        kinds = (kinds for asks, kinds in _KINDS.items() if re.search(asks, self.text, re.IGNORECASE))
        self.kinds: set[str] = set() if self.is_yes_or_no else next(kinds, set())
        """The kinds of value that would answer it. Empty if it asks for none."""
        self.terms = list(_joined(key_terms(self.text)))
        """A phrase of the thesaurus is one term, with spaces in it."""
        self.stand_ins = {term: synonyms(term) for term in self.terms}
        """For a term, the other phrases that count as that term."""
        light = set(terms(f"{_LIGHT} {subject} {re.sub(r'[0-9_]', ' ', subject)}"))
        own_name = _mention(subject, self.text)
        light.update(terms(own_name))
        self.plain = (
            self.text.replace(own_name, "the company") if own_name and self.language == "english" else self.text
        )
        self.plain = re.sub(r"(?i)(?<=\w) (?:clause|provision|section)(?=\?)", "", self.plain)
        """For a model, which would favour the covers that repeat the subject's name, and clauses about clauses."""
        self.weights = {term: LIGHT if term in light else 1.0 for term in self.terms}
        self.names = [list(_joined(terms(name))) for name in _NAME.findall(self.text)]
        """The terms of each capitalised name of several words."""
        self.names = [name for name in self.names if name and self.weights.keys() >= set(name)]
        compound = _COMPOUND.match(self.plain) if self.kinds - {NAME} else None
        modifiers = {term for term in _joined(terms(compound[1])) if not term.isdigit()} if compound else set()
        self.modifiers = {term for term in modifiers if self.weights.get(term) == 1}
        """The terms that say which value is meant: "setup" in "What is the setup fee?"."""
        self.short = len(self.weights) <= SHORT
        self.wants_figures = bool(self.kinds & {COUNT, MONEY, PERCENT} or re.search(r"\d", self.text))

    def phrases(self, term: str) -> set[Phrase]:
        return {tuple(term.split()), *self.stand_ins[term]}

    def count(self, term: str, texts: Texts) -> Ints:
        """How often each text holds the term or a stand-in for it."""
        return sum((texts.count(*phrase) for phrase in self.stand_ins[term]), texts.count(*term.split()))

    def held(self, text: str) -> set[str]:
        """The terms that a text holds, as they are or through a stand-in."""
        return {term for _, term in self.places(text)}

    def places(self, text: str) -> list[tuple[int, str]]:
        """Each of them with its position among the text's terms."""
        said = tuple(terms(text))
        present = set(said)
        phrases = [(term, each) for term in self.weights for each in self.phrases(term) if each[0] in present]
        return [
            (at, term)
            for term, each in phrases
            for at, word in enumerate(said)
            if word == each[0] and said[at : at + len(each)] == each
        ]

    def learn(self, documents: Sequence[Document]) -> None:
        """Take in the documents' own vocabulary: their acronyms, and their defined terms for the question's names."""
        pages = [page.text for document in documents for page in document.pages]
        asked = f" {' '.join(self.terms)} "
        for short, long in {pair for page in pages for pair in _acronyms(page)}:
            if short in self.weights:
                self.stand_ins[short].add(long)
            elif f" {' '.join(long)} " in asked:
                for term in self.weights.keys() & {*long, " ".join(long)}:
                    self.stand_ins[term].add((short,))
        for acronym in _ACRONYM.findall(self.text) if self.short else ():
            for term in self.weights.keys() & terms(acronym):
                if not self.stand_ins[term] and (long := _spelled_out(acronym, documents)):
                    self.stand_ins[term].add(long)
        if phrases := [term for term in self.weights if term.endswith((" inform", " data", " materi"))]:
            defined = {tuple(terms(name)) for page in pages for name in _DEFINED_TERM.findall(page)}
            for term in phrases:  # "Restricted Information" for "confidential information"
                self.stand_ins[term] |= {name for name in defined if name[1:] and name[-1] == term.split()[-1]}


def _mention(subject: str, text: str) -> str:
    """How a text writes the name that a subject begins with: "Blue Fern" for BLUEFERN_2024."""
    name = re.match(r"\d?[A-Za-z]+(?=_|$)", subject)
    found = name and re.search(rf"(?<!\w)(?=[A-Z\d])(?i:{' ?'.join(name[0])})(?!\w)", text)
    return found[0] if found and len(found[0]) > 1 else ""


def key_terms(question: str) -> list[str]:
    """A question's terms without the words that only make it a question."""
    return terms(_ASKING.sub(" ", simplified(_CHECK.sub("", question))))


def synonyms(term: str) -> set[Phrase]:
    phrase = tuple(term.split())
    return _thesaurus().get(phrase, set()) - {phrase}


@cache
def _thesaurus() -> dict[Phrase, set[Phrase]]:
    groups: dict[Phrase, set[Phrase]] = {}
    for line in THESAURUS.read_text("utf-8").splitlines():
        alike, narrower = (
            {tuple(terms(entry)) for entry in part.split(",")} - {()}
            for part in line.partition("#")[0].partition(">")[::2]
        )
        for phrase in alike:
            groups.setdefault(phrase, set()).update(alike, narrower)
    return groups


def _joined(asked: list[str]) -> Iterator[str]:
    """The thesaurus's phrases as single terms, without the pairs of characters that straddle a known word's edge."""
    at, loose = 0, ""
    while at < len(asked):
        size = next((size for size in range(5, 0, -1) if tuple(asked[at : at + size]) in _thesaurus()), 0)
        if loose and not (size and _overlap(loose, asked[at])):
            yield loose
        loose = "" if size else asked[at]
        if size:
            yield " ".join(asked[at : at + size])
            size += any(_overlap(asked[at + size - 1], following) for following in asked[at + size : at + size + 1])
        at += size or 1
    if loose:
        yield loose


def _overlap(first: str, second: str) -> bool:
    return is_unspaced(first) and first[-1] == second[0]


def _spelled_out(acronym: str, documents: Sequence[Document]) -> tuple[str, ...]:
    """The terms of the name with these initials that the documents use most, if they use it more than once."""
    name = re.compile(r"\s".join(f"{letter}[a-z]+" for letter in acronym))
    pages = (page for document in documents for page in document.pages)
    uses = Counter(tuple(terms(found)) for page in pages for found in name.findall(page.text))
    return next((long for long, count in uses.most_common(1) if count > 1 and len(long) == len(acronym)), ())


def _acronyms(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Definitions such as "service level agreement (SLA)", as the terms of the short and the long form."""
    for match in _DEFINITION.finditer(text):
        initials = match[1].replace("&", "").lower()
        words = _WORD.findall(text[max(0, match.start() - 150) : match.start()].lower())
        for kept in (words, [word for word in words if terms(word)]):  # small words may or may not give a letter
            long = kept[-len(initials) :]
            if "".join(word[0] for word in long) == initials and (phrase := tuple(terms(" ".join(long)))):
                yield from ((short, phrase) for short in terms(match[1]))
