"""Routing with no model. The goal and the flags give a fixed list of stages, and what one lacks is asked for."""

import re
from collections import deque
from dataclasses import replace
from typing import Any

from signoff.state.errors import BadInput
from signoff.state.request import TeamRequest
from signoff.state.stages import ASK, SIGN_OFF, Outcome, Route
from signoff.teams.do import phrases
from signoff.teams.do.drafts import Draft, Question, questions
from signoff.teams.do.message import Message, label_of
from signoff.teams.do.parse import drafts_of, with_argument
from signoff.teams.do.project import Project
from signoff.teams.do.request import Request

CALLED_FOR = {
    "research": ("sources", "subjects", "asks", "grid", "web"),
    "debug": ("log", "good"),
    "change": ("each", "plan"),
}
"""The flags that call for a team even when the goal does not, in the order in which such stages run."""
UNROUTED = (
    "With no model, keywords and flags pick the teams, and this goal has none. Ask a question with --source, say what "
    "fails, begin with a verb such as 'rename', or offer a team file with --team. Or add --model PROVIDER:NAME."
)
_POSTING = re.compile(r"(?i)(^|[.,;?!] |\b(and|then) )(post|send) (\w+ ){1,3}to (\w+:? ){0,3}https?://")


def plan(request: Request, project: Project) -> list[Draft]:
    """A follow-up only adds to the end, so the stages that have run keep their places."""
    first, *later = (_drafts(goal, request, project) for goal in (request.goal, *request.then))
    return [_with_flags(draft, request, project) for drafts in (_completed(first, request), *later) for draft in drafts]


def _drafts(goal: str, request: Request, project: Project) -> list[Draft]:
    if _POSTING.search(goal):  # its address would be fetched as a source, and shown whole
        raise BadInput("An address in the goal is read as a source. To post the result there, give it as --webhook.")
    drafts = drafts_of(goal, project, request.takes, request.offered)
    if not drafts and goal != request.goal:
        raise BadInput(UNROUTED)
    return drafts


def _completed(drafts: list[Draft], request: Request) -> list[Draft]:
    """With the stages that only a flag calls for, and without those that a flag shows to be misread."""
    given = request.given()
    flagged = {kind: flag for kind, flags in CALLED_FOR.items() for flag in flags if flag in given}
    if len(drafts) == 1 and drafts[0].kind != "team" and _is_misread(drafts[0], request, flagged):
        drafts = []
    if not (drafts or flagged or request.teams) and (code := given.keys() & {"worker", "test"}):
        flagged = {"change": "worker"} if "worker" in code else {"debug": "test"}
    for kind in reversed(flagged):
        if all(draft.kind != kind for draft in drafts):
            flag = request.flags()[flagged[kind]].name or flagged[kind]
            added = Draft(kind, {"goal": request.goal}, f"The job was given --{flag}, which calls for {kind}.")
            drafts = [*drafts, added] if kind == "change" else [added, *drafts]
    named = [draft.fields.get("file") for draft in drafts]
    offered = [file.path for file in request.offered[: len(request.teams)] if file.path not in named]
    if not (drafts or offered):
        raise BadInput(UNROUTED)
    return [*drafts, *(Draft("team", {"file": path}, "The job was given this team file.") for path in offered)]


def _is_misread(draft: Draft, request: Request, flagged: dict[str, str]) -> bool:
    """As "What if a payment fails?" with --source, or "Why is the total wrong?" with --test."""
    has_own_input = draft.fields.keys() & {"sources", "subjects", "test", "log"} or draft.kind in flagged
    flags, own = request.given().keys() - {"out"}, request.given(draft.kind).keys() - {"out"}
    return not has_own_input and not own and bool(flags or request.teams)


def _with_flags(draft: Draft, request: Request, project: Project) -> Draft:
    if draft.kind == "team":
        takes = file.inputs if (file := request.file(draft.fields)) else {}
        return draft.adding({"inputs": {name: value for name, value in request.inputs.items() if name in takes}})
    fields, given = with_argument(draft.fields, request.takes[draft.kind]), request.given(draft.kind)
    if draft.kind == "debug" and "{path}" in given.get("worker", "") and "each" in request.given():
        del given["worker"]  # a codemod for the change, which cannot fix a bug
    if draft.kind == "research":
        if given.keys() & {"asks", "grid"} and (asked := fields.pop("asks", None)):  # as in `signoff research`
            fields["question"] = " ".join(asked)
        if phrases.COMPARISON.search(request.goal) and not (fields | given).keys() & {"subjects", "grid"}:
            given = given if "sources" in fields else _as_subjects(given)
        given |= _research_defaults(fields | given, project)
    return replace(draft, fields=fields).adding(given)


def _as_subjects(given: dict[str, Any]) -> dict[str, Any]:
    """Sources that are to be compared, if each has a name of its own."""
    sources = given.get("sources", [])
    subjects = {label_of(source): [source] for source in sources}
    if len(sources) < 2 or len(subjects) < len(sources):
        return given
    return {name: value for name, value in given.items() if name != "sources"} | {"subjects": subjects}


def _research_defaults(fields: dict[str, Any], project: Project) -> dict[str, Any]:
    """A remote caller who names no source gets the operator's roots, as when starting research directly."""
    if project.permissions and not fields.keys() & {"sources", "subjects", "grid", "web"}:
        return {"sources": [str(root) for root in project.permissions.roots]}
    return {}


def route(request: Request, project: Project, history: list[Outcome]) -> Route:
    """Walk the plan beside the history, to the first step that has not been taken."""
    past, todo, answered = deque(history), deque(plan(request, project)), dict[str, Any]()
    while todo:
        draft, passed_over, problem = todo.popleft(), set[str](), ""
        if draft.kind in request.takes and "test" in request.takes[draft.kind].flags():
            draft = replace(draft, fields=answered | draft.fields)
        while question := next(
            (each for each in _lacks(draft, request, project) if each.text not in passed_over), None
        ):
            if not past:
                return Route(to=ASK, why=f"The {draft.kind} stage needs this.", text=problem + question.text)
            if (answer := past.popleft().answer) is None:
                return _stop(f"The {draft.kind} stage lacks its input.", [draft, *todo])
            if phrases.NOT_KNOWING.match(answer) and draft.kind != "team":
                if not question.optional:
                    return _stop(f"No answer was given to: {question.text}", [draft, *todo])
                passed_over.add(question.text)
                continue
            try:
                added = question.fill(Message.read(answer, project))
                _refuse_ungranted(added, request.takes.get(draft.kind, Request), project)
                draft, problem = draft.adding(added), ""
            except BadInput as error:
                problem = f"{error} "
        answered |= {name: draft.fields[name] for name in ("test",) if name in draft.fields}
        if not past:
            return Route(to=draft.kind, why=draft.why, fields=draft.fields, folder=request.folder)
        if not (stage := past.popleft().stage) or stage.status in ("failed", "rejected"):
            return _stop(f"The {draft.kind} stage did not finish.", list(todo))
    return Route(to=SIGN_OFF, why="Every stage that the goal and the flags call for has run.")


def _refuse_ungranted(fields: dict[str, Any], model: type[TeamRequest], project: Project) -> None:
    """The stage would refuse such a command too, but then the run would fail. Here it is asked for again."""
    for name, flag in model.flags().items():
        if project.permissions and flag.metavar == "CMD" and fields.get(name):
            project.permissions.require_for(name, flag, fields[name])


def _lacks(draft: Draft, request: Request, project: Project) -> list[Question]:
    return questions(draft, request.takes.get(draft.kind, Request), project)


def _stop(why: str, left: list[Draft]) -> Route:
    return Route(to=SIGN_OFF, why=why, gaps=[f"{draft.kind} was not started. {why}" for draft in left])
