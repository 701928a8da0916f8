"""Find the passages that answer a question, and say whether they do: found, unsure or not found."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from signoff.state.documents import Document
from signoff.tools.files import write_whole
from signoff.tools.retrieval.accounts import asks_for_more, from_accounts
from signoff.tools.retrieval.clauses import body
from signoff.tools.retrieval.corpus import Corpus
from signoff.tools.retrieval.encoder import setting
from signoff.tools.retrieval.index import fingerprint
from signoff.tools.retrieval.layout import widen
from signoff.tools.retrieval.lookup import Lookup, look_up
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.signals import LARGE, Candidate, Mode, Models, candidates
from signoff.tools.retrieval.terms import languages, terms
from signoff.tools.retrieval.verdict import ABSENT_FROM, FOUND_FROM, Verdict, verdict_for

PLAUSIBLE = 0.3
"""From this confidence a source's best passage is compared with the others', to bear them out or conflict."""
_MODAL = "required allowed permitted"
"""What a document says with "must" and "may"."""
_ASKS_LEAVE = re.compile(r"(?i)(?:can|may) (?:I|we)\b")
_GRANTS = re.compile(r"(?i)\b(?:are|is) permitted\b|\bpermission (?:is (?:hereby )?granted|to use)\b")
"""A general grant answers "Can I…?" without any of its words."""
STATED = 0.75
"""How much of a claim one stretch of a sentence must hold. Any contract has a claim's words somewhere."""


@dataclass(frozen=True)
class Passage:
    """`text` is `pages[page_index].text[start:end]` of the document whose id is `document`."""

    document: str
    page_index: int
    page: int | None
    start: int
    end: int
    text: str
    statement: str
    """Its sentence that comes closest, or the answer that was read off its rows."""
    confidence: float = 0.0
    """The chance that it answers."""
    found: bool = False
    is_lookup: bool = False


@dataclass(frozen=True)
class Matches:
    passages: tuple[Passage, ...] = ()
    """Best first. When nothing is found, these are the nearest misses."""
    absent: bool = False
    """The documents very likely do not answer."""
    notice: str | None = None
    """Why a model that the search needed was not used."""

    @property
    def found(self) -> bool:
        return any(passage.found for passage in self.passages)

    @property
    def status(self) -> Literal["found", "unsure", "not_found"]:
        return "found" if self.found else "not_found" if self.absent else "unsure"


@dataclass
class Inquiry:
    """All that documents of one language offer for a question, before the verdict."""

    question: Question
    corpus: Corpus
    mode: Mode
    candidates: list[Candidate]
    lookups: dict[str, Lookup]
    """By document."""

    @property
    def is_settled(self) -> bool:
        return sum(lookup.sure for lookup in self.lookups.values()) == len(self.corpus.sources)

    @property
    def may_be_silent(self) -> bool:
        """Not if a row or half of a short question matches, or there is too much in another language to read it all."""
        topic = {term for term, weight in self.question.weights.items() if weight == 1} - set(terms(_MODAL))
        is_near = self.question.short and any(
            each.signals["share"] >= 0.5 or (topic and topic <= self.question.held(self.corpus.text(each.position)))
            for each in self.candidates
        )
        tables = (each.text for each in self.corpus.sources if each.format == "table")
        is_near = is_near or any(self.question.held(text[:1000]) for text in tables)  # it may take arithmetic
        is_near = is_near or bool(
            _ASKS_LEAVE.match(self.question.text)
            and any(_GRANTS.search(self.corpus.text(each.position)) for each in self.candidates)
        )
        return not (self.lookups or is_near or (self.mode == "across" and len(self.corpus) > LARGE))


_STORED = TypeAdapter(Matches)


def search(
    documents: Sequence[Document], question: str, *, cache: Path | None = None, subject: str = "", limit: int = 3
) -> Matches:
    """The passages that best answer a question about a subject. Indexes and results are kept in the folder `cache`.

    Each document that answers gets one of the `limit` places before any gets a second.
    """
    documents = list({document.id: document for document in documents}.values())
    key = repr([_version(), setting(), question, subject, limit, [(each.id, fingerprint(each)) for each in documents]])
    path = cache and cache / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    with suppress(OSError, ValueError):  # absent or damaged
        if path:
            return _STORED.validate_json(path.read_bytes())
    matches = _search(documents, question, subject, cache, limit)
    with suppress(OSError, ValueError):  # a full disk costs time, never the answer
        if path and not matches.notice:
            write_whole(path, _STORED.dump_json(matches))
    return matches


@cache
def _version() -> str:
    """A hash of this package's code and weights, so that no stored result outlives them."""
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _search(documents: list[Document], text: str, subject: str, cache: Path | None, limit: int) -> Matches:
    language, groups = Question(text).language, dict[bool, list[Document]]()
    for document in documents:
        groups.setdefault(language in languages(document.text), []).append(document)
    inquiries, notice = [], None
    for same_language, group in groups.items():
        if (question := Question(text, subject)).terms:
            models = Models.load(question, same_language)
            inquiries.append(inquire(group, question, models, cache, limit))
            notice = notice or models.notice
    matches = decide([(inquiry, verdict_for(inquiry.mode)) for inquiry in inquiries], limit)
    # Silence cannot be told across languages by words alone, nor for a question that has no terms.
    is_blind = (False in groups and notice is not None) or (bool(documents) and not inquiries)
    return replace(matches, absent=matches.absent and not is_blind, notice=notice)


def inquire(documents: list[Document], question: Question, models: Models, cache: Path | None, limit: int) -> Inquiry:
    corpus = Corpus(documents, cache)
    lookups = {each.id: found for each in documents if (found := from_accounts(question, each))}
    question.learn(documents)
    is_settled = sum(lookup.sure for lookup in lookups.values()) == len(documents)
    close = candidates(corpus, question, models, limit) if len(corpus) and not is_settled else []
    for document in documents:
        spans = [corpus.spans[each.position] for each in close if corpus.documents[each.position] is document]
        if document.id not in lookups and (found := look_up(question, document, spans)):
            lookups[document.id] = found
    return Inquiry(question, corpus, models.mode, close, lookups)


def decide(inquiries: Sequence[tuple[Inquiry, Verdict]], limit: int) -> Matches:
    """Each document's answer first, then the runners-up in their order."""
    lists = [passages for inquiry, verdict in inquiries for passages in _by_document(inquiry, verdict, limit)]
    lists.sort(key=lambda passages: (not passages[0].found, -passages[0].confidence))
    firsts = [
        passages[0] for passages in lists if passages[0].found or passages[0].confidence >= PLAUSIBLE or not lists[1:]
    ]
    rest = [passage for passages in lists for passage in passages if passage not in firsts]
    if lists[1:]:
        rest.sort(key=lambda passage: -passage.confidence)
    inputs = sum(passage.is_lookup and passage.found for passage in rest)  # a formula shows all of its rows
    absent = all(
        inquiry.may_be_silent and verdict.absence(inquiry.candidates) >= ABSENT_FROM[inquiry.mode]
        for inquiry, verdict in inquiries
    )
    return Matches(tuple([*firsts, *rest][: max(limit, len(firsts[:limit]) + inputs)]), absent)


def _by_document(inquiry: Inquiry, verdict: Verdict, limit: int) -> Iterator[list[Passage]]:
    corpus = inquiry.corpus
    for document in corpus.sources:
        own = verdict.ranked([each for each in inquiry.candidates if corpus.documents[each.position] is document])
        lookup = inquiry.lookups.get(document.id)
        read = list(_looked_up(document, lookup)) if lookup else []
        is_read = bool(lookup and lookup.sure)
        matched: list[Passage] = []
        for each in _spread(corpus, own):
            passage = quote(corpus, each, [*(read if is_read else []), *matched])
            if passage and len(matched) < limit and all(passage.text != other.text for other in matched):
                confidence = verdict.confidence(each, [other for other in own if other is not each])
                # Rows are answered by look-up, and a company's own figures by its statements, or not for sure.
                may_answer = each.can_answer and not (lookup and not asks_for_more(inquiry.question))
                may_answer = may_answer and (not inquiry.question.is_claim or each.signals["together"] >= STATED)
                found = may_answer and not is_read and confidence >= FOUND_FROM[inquiry.mode]
                found = found and (not matched or matched[0].found) and not _is_data_row(each.statement)
                found = found and not _is_comment(
                    inquiry.question, document.pages[passage.page_index].text, each.statement
                )
                matched.append(
                    replace(passage, confidence=confidence if each.can_answer else confidence / 4, found=found)
                )
        ahead = 0 if is_read or not asks_for_more(inquiry.question) else limit - 1
        rest = read if is_read else read[: limit - 1]
        rest = [row for row in rest if not any(_overlap(row, other) for other in matched[:ahead])]
        behind = [passage for passage in matched[ahead:] if not any(_overlap(passage, row) for row in rest)]
        if passages := [*matched[:ahead], *rest, *behind]:
            yield passages


def _is_data_row(statement: str) -> bool:
    """A row of short cells, which means nothing without its column's name."""
    return " | " in body(statement) and all(len(cell.split()) < 6 for cell in re.split(r"\|", body(statement)))


def _is_comment(question: Question, page: str, statement: str) -> bool:
    """What a reviewer wrote in the margin is not what the document says, unless the question is about comments."""
    comments = () if re.search(r"(?i)comment|批注", question.text) else re.findall(r"\[Comment[ :].*", page)
    return any(body(statement)[-40:] in comment for comment in comments)


def _overlap(a: Passage, b: Passage) -> bool:
    return a.page_index == b.page_index and a.start < b.end and b.start < a.end


def _spread(corpus: Corpus, ranked: list[Candidate]) -> list[Candidate]:
    """In a long printed document, each page's best comes before any page's second."""
    pages = [corpus.page(each.position) for each in ranked]
    return sorted(ranked, key=lambda each: bool(pages[at := ranked.index(each)]) and pages[at] in pages[:at])


def _looked_up(document: Document, lookup: Lookup) -> Iterator[Passage]:
    for index, start, end, _ in lookup.spans:
        page, confidence = document.pages[index], 1.0 if lookup.sure else 0.25
        text = page.text[start:end]
        yield Passage(document.id, index, page.number, start, end, text, lookup.answer, confidence, lookup.sure, True)


def quote(corpus: Corpus, candidate: Candidate, taken: Sequence[Passage]) -> Passage | None:
    """The candidate's span with the context that fits, short of the quotes already taken. None if they hold it."""
    document, span = corpus.documents[candidate.position], corpus.spans[candidate.position]
    page, (low, high) = document.pages[span.page], corpus.room(candidate.position)
    others = [other for other in taken if other.page_index == span.page]
    low = max([low, *(other.end for other in others if other.start <= span.start)])
    high = min([high, *(other.start for other in others if other.start > span.start)])
    if not page.text[max(low, span.start) : min(high, span.end)].strip():
        return None
    start, end = widen(page.text, max(low, span.start), min(high, span.end), low, high)
    return Passage(document.id, span.page, page.number, start, end, page.text[start:end], candidate.statement)
