"""The statements in a passage, what in them could answer a question, and which only look as if they did."""

import re
from collections.abc import Iterator

from signoff.tools.retrieval.layout import ROW_END, looks_like_heading, sentences
from signoff.tools.retrieval.quantities import COUNT, NAME, Quantity, quantities
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.terms import UNSPACED, languages, simplified, terms

REACH = 4
"""At this many terms from a value, a word of the question counts half."""

_FRAME = re.compile(r"(?<! ) +\*(?:\n\* +|\n|\Z)|[*=-]{8,}")
"""The box or rule that a text file draws around a clause."""
_LIST_ITEM = re.compile(r"[-*•●]\s|[(（]?\w{1,4}[)）]|\d+[.、]\s?")
_LABEL = re.compile(
    r"(?:(?i:section|article|clause) )?[\dIVX(][\w.()]{0,7}|(?:[\d.]+ )?(?:[A-Z][\w/-]*,? ?(?:and |of |to )?){1,4}\."
)
_DEFINES = re.compile(
    r"""["”'’]\)?,?(?: [\w,]+){0,8}? (?:shall )?(?:means?|refers? to|has the meaning)\b|[”」]\s?[是系]?指"""
    r"""|\bis ["“][\w -]+["”] if\b"""
)
_ASKS_MEANING = re.compile(r"(?i)\bdefin|\bmean|\bcounts? as\b|\binclude|\bcover|^who\b|定义|含义|意思|指|包括")
_POINTS_ELSEWHERE = re.compile(
    r"(?i)incorporated (?:herein )?by reference|\bfiled herewith|\.{5,} ?\d|^\d+\.\d+\W* .*\b(?:exhibit|form (?:10|8)-)"
    r"|\bforward-looking statements\b|^(?:see|refer to)\b|\bheadings?\b.*\bconvenience\b"
)
_VARIANT = re.compile(
    r"(?i)\bnon-?gaap\b|\badjusted\b|\bpro forma\b|\bcore\b|\bsegments?\b|\bdivision\b|\borganic\b|分部|经调整"
)
_NOT_CURRENT = re.compile(r"(?i)\b(?:previous|former|old|proposed) (\w+(?: \w+)?) (?:was|were|would)\b")
_ASKS_OTHER_TIME = re.compile(r"(?i)\b(?:previous|former|old|propos|prior|before|earlier|was|were|did)")
_YEAR = re.compile(r"(?<![\d,.])(?:19|20)\d\d(?!\d)")
_MEASURE = re.compile(r"(?i)\b(?:margin|rate|revenue|sales|income|earnings|profit|ebitda?|eps|growth)s?\b|收入|利润|率")
_WORD = r"(?:[A-ZÀ-Þ][\w’'-]*(?:\.[A-Z]\.?)*|(?:Mr|Ms|Mrs|Dr|St|[A-Z])\.(?= ))"
_NAME = re.compile(rf"(?<!\w){_WORD}(?:(?: (?:of(?: the)?|and|&|de|van|von))? {_WORD}|, (?:Inc|LLC|LLP|Ltd)\b)*")
_CHINESE_NAME = re.compile(rf"(?:位于|设[在于]|[存储放管]在|存[储放]于|[是为])([{UNSPACED}]{{2,12}})(?=[，。；]|$)")
_NEGATION = re.compile(
    r"(?i)\b(?:no|not|never|neither|none|cannot|lacks?|unavailable|unsupported|prohibited|forbidden|banned)\b|n['’]t\b"
    r"|[不未无没]|禁止"
)
_BOUND = re.compile(
    r"(?i)\b(?:not?|neither|cannot)\b[^.;]{0,80}\bexceed|\bnot? (?:\w+er|more|less) than|\bnot (?:only|limited)"
    r"|\bno (?:extra |additional )?(?:cost|charge)|\bno\. ?\d|不得?(?:超过|[低少高晚]于)"
)
_OPENS_AS_NAME = re.compile(r" (?:is|was|has|had|will|signs?|founded|leads?|serves?|owns?)\b")


def statements(passage: str) -> list[str]:
    """Its sentences and rows, each on one line. A heading joins the sentence below it, and a lead-in its list."""
    passage = _FRAME.sub("\n", passage)
    parts = [part for row in ROW_END.split(passage) for part in sentences(row) if any(map(str.isalnum, part))]
    joined: list[str] = []
    is_open = in_list = False
    for part in parts:
        in_list = in_list and _LIST_ITEM.match(part) is not None
        text = " ".join(part.split())
        if is_open or in_list:
            joined[-1] += (
                f"\n{text}" if is_open and not in_list and is_heading(joined[-1].split("\n")[-1]) else f" {text}"
            )
        else:
            first, _, rest = part.partition("\n")
            under = rest and first.strip() and is_heading(first.strip()) and not rest.lstrip()[0].islower()
            joined.append(f"{first.strip()}\n{' '.join(rest.split())}" if under else text)
        in_list = in_list or text.endswith((":", "："))
        is_open = is_heading(text) or text.endswith((":", "："))
    return joined or [" ".join(passage.split())]


def is_heading(line: str) -> bool:
    if re.search(r"[:：] ?\S", line):  # a label with its value
        return False
    is_title = not _LIST_ITEM.match(line) or line[0].isdigit()
    is_title = is_title and looks_like_heading(line) and not (line.isupper() and len(line.split()) > 8)
    return line.startswith("#") or bool(_LABEL.fullmatch(line)) or (is_title and not quantities(line))


def body(statement: str) -> str:
    """Without the headings above it."""
    return statement.rpartition("\n")[2]


def is_decoy(question: Question, statement: str, headings: tuple[str, ...]) -> bool:
    """Whether it has the words and cannot be the answer: a heading, definition, pointer, or another figure."""
    text, around = body(statement), " ".join([*headings, statement])
    if not text or is_heading(text) or text.endswith((":", "：")) or _POINTS_ELSEWHERE.search(text):
        return True
    if (defined := _DEFINES.search(text)) and not (question.is_claim or _ASKS_MEANING.search(question.text)):
        asked = {term for term, weight in question.weights.items() if weight == 1}
        return not asked <= question.held(text[: defined.start()])
    if question.modifiers - question.held(around) and languages(around)[0] == question.language:
        return True
    if (past := _NOT_CURRENT.search(text)) and question.held(past[1]) and not _ASKS_OTHER_TIME.search(question.text):
        return True
    asked, dated = set(_YEAR.findall(question.text)), set(_YEAR.findall(around))
    if question.kinds and asked and dated and max(asked) not in dated:
        return True
    return bool(_MEASURE.search(question.text) and _VARIANT.search(around) and not _VARIANT.search(question.text))


def is_denial(question: Question, statement: str) -> bool:
    """Whether the part of it that holds the most of the question is negated. A bound such as "not exceed" is not."""
    parts = re.split(r"[;，；]|,? but |, (?:with|and|not) ", _BOUND.sub(" ", statement))
    return _NEGATION.search(max(parts, key=lambda part: len(question.held(part)))) is not None


def values(question: Question, statement: str) -> list[Quantity]:
    """Those of the kind that it asks for, less those that the question itself gives."""
    given = {(value.low, value.high) for value in quantities(question.text)}
    found = quantities(statement)
    return [value for value in found if value.family in question.kinds and (value.low, value.high) not in given]


def parts(question: Question, statements: list[str]) -> set[str]:
    """For "how many", those that count only some of what another counts: union members, beside all employees."""
    counts = {}
    for statement in statements if question.kinds == {COUNT} else ():
        text = body(statement)
        if own := [value.high for value in values(question, text) if _counts_what_is_asked(question, text, value)]:
            telling = {term for term in question.held(statement) if question.weights[term] == 1}
            counts[statement] = max(own), telling, max(_YEAR.findall(statement), default="")
    return {
        statement
        for statement, (size, held, year) in counts.items()
        if any(more > size and also >= held and (not when or when >= year) for more, also, when in counts.values())
    }


def _counts_what_is_asked(question: Question, text: str, value: Quantity) -> bool:
    """As in "40 stores", or "the fleet was about 40"."""
    lead = re.search(r"\w+ (?:was|is|of) (?:[a-z]+ ){0,2}$", text[max(0, value.start - 60) : value.start])
    return bool(question.held(value.text) or (lead and question.held(lead[0])))


def names(question: Question, statement: str) -> list[str]:
    """The names in it that neither the question nor its subject holds."""
    known = set(terms(f"{question.text} {question.subject}"))
    return [name for name in dict.fromkeys(_names(statement)) if set(terms(name)) - known and not question.held(name)]


def _names(statement: str) -> Iterator[str]:
    yield from _CHINESE_NAME.findall(simplified(statement))
    for match in _NAME.finditer(statement):
        name = re.sub(r"^(?:The|This|Our|All|Each|Any|In|On|At|If) ", "", match[0])
        is_first = not re.search(r"[^\W\d_]", statement[: match.start()]) and name == match[0]
        is_defined = re.search(r"(?i)\b(?:the|this|such|any|each) $", statement[: match.start()]) and " " not in name
        if not is_defined and (not is_first or (" " in name and _OPENS_AS_NAME.match(statement, match.end()))):
            yield name


def nearness(question: Question, weights: dict[str, float], statement: str, value: Quantity) -> float:
    """From 0 to 1: how much of the question stands how close to a value."""
    # A count precedes what it counts ("40 stores"), so a word before it may well be about something else.
    head_start = REACH if question.kinds == {COUNT} else 0
    before, after = terms(statement[: value.start])[::-1], terms(statement[value.start :])[1:]
    gaps = [*enumerate(before[: 3 * REACH], head_start), *enumerate(after[: 3 * REACH])]
    total = 0.0
    for term, weight in weights.items():
        forms = {word for phrase in question.phrases(term) for word in (phrase[0], phrase[-1])}
        total += weight * max((REACH / (REACH + gap) for gap, word in gaps if word in forms), default=0.0)
    return total / sum(weights.values())


def lacks_value(question: Question, statement: str) -> bool:
    """Whether the question asks for an amount, a time or a name, and the statement has none."""
    text = body(statement)
    if NAME in question.kinds:  # only capitals tell a name
        return text.isascii() and not names(question, text) and not text.isupper()
    return bool(question.kinds) and not values(question, text)
