"""A stage that rules have chosen: what its request still lacks, how to ask for that, and where the answer goes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from signoff.state.errors import BadInput
from signoff.state.request import TeamRequest
from signoff.teams.do import phrases
from signoff.teams.do.message import Message
from signoff.teams.do.project import Project, read

WHERE = "Where should I look? Name files, folders or URLs."
WORKER = "With no model, a command of yours makes the edits, such as a script or a coding agent. Which one?"

Fields = dict[str, Any]


@dataclass(frozen=True)
class Draft:
    kind: str
    fields: Fields = field(default_factory=dict)
    why: str = ""

    def adding(self, more: Fields) -> "Draft":
        """Lists and mappings grow. Any other value is replaced."""
        fields = dict(self.fields)
        for name, value in more.items():
            if isinstance(value, list):
                value = list(dict.fromkeys([*fields.get(name, []), *value]))
            elif isinstance(value, dict):
                value = fields.get(name, {}) | value
            if value not in (None, "", [], {}):
                fields[name] = value
        return replace(self, fields=fields)


@dataclass(frozen=True)
class Question:
    text: str
    fill: Callable[[Message], Fields]
    """From the answer to the fields that it adds."""
    optional: bool = False
    """The team can work without."""


def questions(draft: Draft, request: type[TeamRequest], project: Project, *, has_model: bool = False) -> list[Question]:
    """What the draft lacks, the first to ask first."""
    found = QUESTIONS[draft.kind](draft.fields, project) if draft.kind in QUESTIONS else _any_team(draft, request)
    return [each for each in found if not (has_model and each.text == WORKER)]


def _any_team(draft: Draft, request: type[TeamRequest]) -> Iterator[Question]:
    """Its argument, and each flag that has no default, asked for in the words of their help."""
    for name, flag in request.flags().items():
        if name not in draft.fields and (flag.positional or request.model_fields[name].is_required()):
            yield _for_field(name, flag.help)


def _research(fields: Fields, project: Project) -> Iterator[Question]:
    def asks(answer: Message) -> Fields:
        return new_sources(answer, project) | {"asks": answer.questions or ([] if answer.documents else [answer.text])}

    if not fields.keys() & {"question", "asks", "grid"}:
        yield Question("What do you want to know?", asks)
    if not fields.keys() & {"sources", "subjects", "grid", "web"}:
        earlier = " ".join(fields.get("asks", []))
        yield Question(WHERE, lambda answer: new_sources(with_documents(answer), project, earlier))


def _debug(fields: Fields, project: Project) -> Iterator[Question]:
    def evidence(answer: Message) -> Fields:
        return {"log": answer.logs[0]} if answer.logs else {"test": answer.text.strip("`")}

    granted = project.permissions
    may_run = not granted or granted.allows("execute") or granted.commands
    if may_run and not fields.keys() & {"test", "log"}:
        yield Question("Which command shows the failure, as in `pytest -q`? Or name a log file.", evidence, True)


def _change(fields: Fields, project: Project) -> Iterator[Question]:
    if "goal" not in fields:
        yield _for_field("goal", "What should change?")
    if not fields.keys() & {"worker", "plan"}:
        if "test" not in fields:
            yield replace(_for_field("test", "Which command runs the tests, as in `pytest -q`?"), optional=True)
        yield _for_field("worker", WORKER)


def _team(fields: Fields, project: Project) -> Iterator[Question]:
    if "file" not in fields:
        yield _for_team_file(project)
        return
    if project.permissions and not project.permissions.vouches({"file": project.folder / fields["file"]}):
        project.permissions.path(project.folder / fields["file"])
    team = read(project.folder / fields["file"], project.folder)
    for name in team.required:
        if name not in fields.get("inputs", {}) and not team.inputs[name].get("secret"):
            yield _for_input(name)


QUESTIONS: Mapping[str, Callable[[Fields, Project], Iterator[Question]]] = {
    "research": _research,
    "debug": _debug,
    "change": _change,
    "team": _team,
}
"""The teams that have keywords, and questions of their own."""


def _for_field(name: str, text: str) -> Question:
    return Question(text, lambda answer: {name: answer.text.strip("`")})


def _for_input(name: str) -> Question:
    return Question(f"What is the input `{name}`?", lambda answer: {"inputs": {name: answer.text}})


def _for_team_file(project: Project) -> Question:
    teams = project.team_files()

    def file(answer: Message) -> Fields:
        named = [team.path for team in teams if answer.names(team.path, team.name)]
        return {"file": (named or project.places(answer.text) or [answer.text])[0]}

    return Question("Which team file?" + "".join(f"\n- `{team.path}`" for team in teams), file)


def with_documents(answer: Message) -> Message:
    if not answer.documents:
        raise BadInput("That names no file, folder or URL that I can find.")
    return answer


def new_sources(message: Message, project: Project, earlier: str = "") -> Fields:
    """The documents of new research. To compare one folder is to compare what it holds."""
    compares = bool(phrases.COMPARING.search(f"{earlier} {message.text}"))
    if compares and len(message.documents) == 1:
        inner = project.places(f"{message.documents[0].rstrip('/')}/*")
        message = replace(message, places=inner, labels={}) if inner else message
    return sources(message, project, as_subjects=compares and len(message.documents) > 1)


def sources(message: Message, project: Project, *, as_subjects: bool) -> Fields:
    refuse_unknown(message, project)
    if not (as_subjects or any(message.labels.values())):
        return {"sources": message.documents}
    subjects: dict[str, list[str]] = {}
    for place in message.documents:
        subjects.setdefault(message.label(place), []).append(place)
    return {"subjects": subjects}


def refuse_unknown(message: Message, project: Project) -> None:
    if message.unknown:
        raise BadInput(f"There is no file '{message.unknown[0]}' in {project.folder}. Check the path.")
