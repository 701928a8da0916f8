"""Completing a command with no model: what it still lacks, how to ask for that, and where the answer goes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from signoff.chat import phrases, project
from signoff.chat.context import ChatContext
from signoff.chat.reading import Message, places
from signoff.state.errors import BadInput

WHERE = "Where should I look? Name files, folders or URLs."
WORKER = "With no model, a command of yours makes the edits, such as a script or a coding agent. Which one?"


@dataclass(frozen=True)
class Gap:
    question: str
    fill: Callable[[Message], list[str]]
    """From the answer to the words that it adds."""
    is_argument: bool = False
    """If so, those words go before the flags."""


def first_gap(ctx: ChatContext, words: list[str]) -> Gap | None:
    return next(GAPS.get(words[0], _any_team)(ctx, words), None)


def answered(ctx: ChatContext, draft: list[str], message: Message) -> list[str]:
    """The draft, with the answer to what it lacked first."""
    if not (message.text and (gap := first_gap(ctx, draft))):
        return draft
    return [draft[0], *gap.fill(message), *draft[1:]] if gap.is_argument else [*draft, *gap.fill(message)]


def _any_team(ctx: ChatContext, words: list[str]) -> Iterator[Gap]:
    """Its argument, and each flag that has no default, asked for in the words of their help."""
    form = ctx.front.forms[words[0]]
    for slot in form.slots:
        if slot.flag is None and not _has_argument(words):
            yield Gap(slot.help, lambda answer: [answer.text], is_argument=True)
        elif slot.flag and slot.flag not in words and form.request.model_fields[slot.field].is_required():
            yield _flag_gap(slot.flag, slot.help)


def _research(ctx: ChatContext, words: list[str]) -> Iterator[Gap]:
    def question(answer: Message) -> list[str]:
        questions = answer.questions or ([] if answer.documents else [answer.text])
        return [*new_sources(ctx, answer), *flags("--ask", questions)]

    if "--ask" not in words:
        yield Gap("What do you want to know?", question)
    if "--source" not in words and "--subject" not in words:
        yield Gap(WHERE, lambda answer: new_sources(ctx, _with_documents(answer), earlier=" ".join(words)))


def _revise(ctx: ChatContext, words: list[str]) -> Iterator[Gap]:
    if len(words) == 2:
        yield Gap(WHERE, lambda answer: more_sources(ctx, _with_documents(answer), words[1]))


def _debug(ctx: ChatContext, words: list[str]) -> Iterator[Gap]:
    def evidence(answer: Message) -> list[str]:
        return flags("--log", answer.logs[:1]) or ["--test", answer.text.strip("`")]

    if "--test" not in words and "--log" not in words:
        yield Gap("Which command shows the failure, as in `pytest -q`? Or name a log file.", evidence)


def _change(ctx: ChatContext, words: list[str]) -> Iterator[Gap]:
    if not _has_argument(words):
        yield Gap("What should change?", lambda answer: [answer.text], is_argument=True)
    if "--test" not in words:
        yield _flag_gap("--test", "Which command runs the tests, as in `pytest -q`?")
    if "--worker" not in words:
        yield _flag_gap("--worker", WORKER)


def _run(ctx: ChatContext, words: list[str]) -> Iterator[Gap]:
    if not _has_argument(words):
        yield _team_file_gap(ctx)
        return
    given = {word.partition("=")[0] for word in words[2:]}
    for name in project.read(ctx.folder / words[1], ctx.folder).required:
        if name not in given:
            yield _input_gap(name)


GAPS = {"research": _research, "revise": _revise, "debug": _debug, "change": _change, "run": _run}
"""The commands that have keywords, and questions of their own."""


def _has_argument(words: list[str]) -> bool:
    return len(words) > 1 and not words[1].startswith("--")


def _flag_gap(flag: str, question: str) -> Gap:
    return Gap(question, lambda answer: [flag, answer.text.strip("`")])


def _input_gap(name: str) -> Gap:
    return Gap(f"What is the input `{name}`?", lambda answer: ["--input", f"{name}={answer.text}"])


def _team_file_gap(ctx: ChatContext) -> Gap:
    teams = project.team_files(ctx.folder)

    def path(answer: Message) -> list[str]:
        named = [team.path for team in teams if answer.names(team.path, team.name)]
        return (named or places(answer.text, ctx.folder) or [answer.text])[:1]

    return Gap("Which team file?" + "".join(f"\n- `{team.path}`" for team in teams), path, is_argument=True)


def _with_documents(answer: Message) -> Message:
    if not answer.documents:
        raise BadInput("That names no file, folder or URL that I can find. Tab completes paths; /back drops this.")
    return answer


def new_sources(ctx: ChatContext, message: Message, earlier: str = "") -> list[str]:
    """The flags for the documents of new research. To compare one folder is to compare what it holds."""
    compares = bool(phrases.COMPARING.search(f"{earlier} {message.text}"))
    if compares and len(message.documents) == 1:
        inner = places(f"{message.documents[0].rstrip('/')}/*", ctx.folder)
        message = replace(message, places=inner, labels={}) if inner else message
    return _sources(ctx, message, as_subjects=compares and len(message.documents) > 1)


def more_sources(ctx: ChatContext, message: Message, run: str) -> list[str]:
    """The flags that add documents to a research run: as subjects, if it compares subjects."""
    request = ctx.ledger.artifacts.json(ctx.ledger.runs.get(run).request)
    return _sources(ctx, message, as_subjects=bool(request.get("subjects")))


def _sources(ctx: ChatContext, message: Message, *, as_subjects: bool) -> list[str]:
    refuse_unknown(ctx, message)
    if as_subjects or any(message.labels.values()):
        return flags("--subject", [f"{message.label(place)}={place}" for place in message.documents])
    return flags("--source", message.documents)


def refuse_unknown(ctx: ChatContext, message: Message) -> None:
    if message.unknown:
        raise BadInput(f"There is no file '{message.unknown[0]}' in {ctx.folder}. Tab completes paths.")


def flags(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
