"""What a question asks for, as terms, and the other ways in which the documents may write each of them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from signoff.state.documents import Document
from signoff.tools.retrieval.index import Ints, Texts
from signoff.tools.retrieval.terms import is_unspaced, terms

MAX_QUESTION = 2000
SHORT = 5
"""A question of at most this many terms turns on single words, so each gets a closer look."""
SUBJECT_WEIGHT = 0.2
"""A document about a subject seldom names it in the passage that answers."""

_ASKING = re.compile(
    r"(?i)\b(?:how (?:many|long|often|soon|far)|please|tell me|explain|describe|according to)\b"
    r"|[是为為在有]?(?:什么|什麼|多少|多久|多长|多長|哪[里裡儿个個些一]?|谁|誰|怎[么麼样樣]|如何)|是否|请问|請問|[吗嗎呢]"
)
_CHECK = re.compile(r"(?i)^(?:true or false|true/false|is it true that|(?:check|verify|confirm) that)\b\W*")
_OPENS_A_REQUEST = r"wh(?:at|en|ere|ich|o|om|ose|y)|how|please|list|give|show|find|name|state|tell|explain|describe"
_VERB = r"is|are|was|were|has|have|had|do|does|did|shall|must|may|can|cannot|will|should"
_CLAIM = re.compile(rf"(?i)(?!(?:{_OPENS_A_REQUEST}|{_VERB})\b)[^?.]+ (?:{_VERB}) [^?]+\.")
_ANY_SUBJECT = re.compile(r"(?i)\b(?:the|this) (?:company|firm|business|organi[sz]ation)\b")
_HEAD_OFFICE = (
    "head office",
    "main office",
    "home office",
    "principal office",
    "offices located",
    "address of principal",
)
_AMOUNT = re.compile(r"(?i)\d|\bhow (?:many|much)\b|多少")
_LASTING = re.compile(r"\bhow long\b.*\b(last|take)\b")
_DEFINITION = re.compile(r"""\((?:the )?["“]?([A-Z][A-Z&]{1,6})s?["”]?\)""")
_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+)+")
_ACRONYM = re.compile(r"\b[A-Z]{3,5}\b")
_RECEIVER = re.compile(r"\b([a-z]{5,})ees?\b")
_WORD = re.compile(r"[A-Za-z]+")


class Question:
    def __init__(self, text: str, subject: str) -> None:
        self.text, checked = _CHECK.subn("", " ".join(text.split())[:MAX_QUESTION])
        self.is_claim = bool(checked or _CLAIM.fullmatch(self.text))
        """Whether it states something to be checked, rather than asks."""
        self.terms = key_terms(self.text)
        aliases = [subject, re.sub(r"[\d_]", " ", subject), *_ANY_SUBJECT.findall(self.text)]
        named = set(terms(" ".join(aliases)))
        self.weights = {term: SUBJECT_WEIGHT if term in named else 1.0 for term in self.terms}
        names = ([term for term in terms(name) if term in self.weights] for name in _NAME.findall(self.text))
        self.names = [name for name in names if name]
        """The terms of each capitalised name of several words."""
        self.unspaced = 2 * sum(map(is_unspaced, self.terms)) > len(self.terms)
        self.short = len(self.weights) <= SHORT
        self.wants_figures = _AMOUNT.search(self.text) is not None
        self.stand_ins = dict(_rewordings(self.text.lower()))
        """For a term, the phrases that count as that term."""

    def forms(self, term: str) -> set[str]:
        """The term, and the first term of each stand-in for it."""
        return {term, *(phrase[0] for phrase in self.stand_ins.get(term, ()))}

    def count(self, term: str, texts: Texts) -> Ints:
        """How often each text holds the term or a stand-in for it."""
        return sum((texts.count(*phrase) for phrase in self.stand_ins.get(term, ())), texts.count(term))

    def learn_acronyms(self, documents: Sequence[Document]) -> None:
        """Let an acronym that the documents define or spell out stand for its words, and the words for it."""
        asked = f" {' '.join(self.terms)} "
        for short, long in {pair for document in documents for page in document.pages for pair in _acronyms(page.text)}:
            if short in self.weights:
                self.stand_ins.setdefault(short, set()).add(long)
            elif f" {' '.join(long)} " in asked:
                for term in long:
                    self.stand_ins.setdefault(term, set()).add((short,))
        for acronym in _ACRONYM.findall(self.text) if self.short else ():
            if long := _spelled_out(acronym, documents):
                self.stand_ins = {term: {long} for term in terms(acronym)} | self.stand_ins


def key_terms(question: str) -> list[str]:
    """A question's terms without the words that only make it a question."""
    return terms(_ASKING.sub(" ", _CHECK.sub("", question)))


def _rewordings(question: str) -> Iterator[tuple[str, set[tuple[str, ...]]]]:
    """The stand-ins that English itself provides."""
    for match in _RECEIVER.finditer(question):  # the stemmer keeps "trainees" apart from "trained"
        for term in terms(match[0]):
            yield term, {(root,) for root in terms(match[1]) if root != term}
    if "headquarter" in question:  # its synonyms are all phrases, which the model does not compare
        yield terms("headquarters")[0], {tuple(terms(phrase)) for phrase in _HEAD_OFFICE}
    for verb in _LASTING.findall(question):  # "how long does it last?" is answered by "for two years"
        yield verb, {(unit,) for unit in terms("minute hour day week month year")}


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
