"""From words to stages, with no model. The goal is cut where a new job begins, and keywords pick each job's team."""

import re
from collections.abc import Collection, Iterator, Sequence

from signoff.state.commands import split
from signoff.state.request import TeamRequest
from signoff.teams.do import phrases
from signoff.teams.do.drafts import QUESTIONS, Draft, Fields, new_sources, refuse_unknown
from signoff.teams.do.message import Message
from signoff.teams.do.project import Project
from signoff.teams.do.request import TeamFile

OPENINGS = (
    *(phrases.CHANGING, phrases.FIXING, phrases.FIXING_IT, phrases.INVESTIGATING),
    *(phrases.RESEARCHING, phrases.WRITING_UP, phrases.STARTING),
)
LONGEST_SENTENCE = 500


def drafts_of(text: str, project: Project, kinds: Collection[str], files: Sequence[TeamFile]) -> list[Draft]:
    """The stages that the text asks for, in its order. `kinds` are the built-in teams."""
    first, _, rest = text.partition(" ")
    if (kind := first.lower()) in kinds and (not rest or kind not in QUESTIONS):
        return [Draft(kind, {}, "The goal names this team.").adding({"goal": rest})]
    jobs: list[tuple[str, str]] = []
    for joint, clause in _clauses(_in_order(text), project):
        message = Message.read(clause, project)
        team = _file_named(message, files, is_later=bool(jobs)) or _kind(message)
        if not team and jobs and jobs[-1][0] == "debug" and _is_next_step(jobs[-1][1], joint, clause):
            team = "change"
        if jobs and team not in (file.path for file in files):
            if phrases.WRITING_UP.match(clause):
                continue  # the closing note is written in any case
            is_its_fix = phrases.FIXING_IT.match(clause) and jobs[-1][0] != "research"
            if not team or not jobs[-1][0] or team == jobs[-1][0] or is_its_fix:
                before, words = jobs.pop()
                team, clause = before or team, words + joint + clause
        jobs.append((team, clause))
    if not any(team for team, _ in jobs):
        refuse_unknown(Message.read(text, project), project)
    test = Message.read(text, project).test_command
    return [_draft(team, Message.read(words, project), test, project) for team, words in jobs if team]


def asks_for_a_note(text: str) -> bool:
    starts = (found.end() for found in phrases.BETWEEN_JOBS.finditer(text) if found["joint"])
    return any(phrases.WRITING_UP.match(text[start : start + 200]) for start in starts)


def with_argument(fields: Fields, request: type[TeamRequest]) -> Fields:
    """The fields, with `goal` under the name of the team's argument, if it has one."""
    argument = next((name for name, flag in request.flags().items() if flag.positional), None)
    named = {name: value for name, value in fields.items() if name != "goal"}
    return {argument: fields["goal"]} | named if argument and "goal" in fields else named


def _in_order(text: str) -> str:
    """With its steps as they are to be taken, as for "rename it after fixing the bug"."""
    text = re.sub(f"^{phrases.LIST_MARK}", "", text)
    for pattern in phrases.OUT_OF_ORDER if len(text) <= LONGEST_SENTENCE else ():
        if found := pattern.fullmatch(text):
            first, second = phrases.INFLECTED.sub(r"\1", found["first"]).rstrip("."), found["second"]
            if _opens_a_job(first) and _opens_a_job(second):
                return f"{first}, then {second}"
    return text


def _opens_a_job(words: str) -> bool:
    return any(opening.match(words[:200]) for opening in OPENINGS)


def _is_next_step(before: str, joint: str, words: str) -> bool:
    """As in "fix the bug, then sort the imports", and not in "fix the crash when I log in and then save"."""
    is_ordered = phrases.NEXT_STEP.search(joint) and _opens_a_job(before) and not phrases.NARRATING.search(before)
    return bool(is_ordered and words[:1].isalpha() and not phrases.NO_EDIT.match(words))


def _clauses(text: str, project: Project) -> Iterator[tuple[str, str]]:
    """Each with what joins it to the one before. A question about documents is one job, whatever else it says."""
    joint, start = "", 0
    if not (text.endswith(("?", "？")) and Message.read(text, project).documents):
        for found in phrases.BETWEEN_JOBS.finditer(text):
            before, words = text[start : found.start()], text[found.end() : found.end() + 200]
            if found["joint"] and (_opens_a_job(words) or _is_next_step(before, found[0], words)):
                yield joint, before
                joint, start = found[0], found.end()
    yield joint, text[start:]


def _file_named(message: Message, files: Sequence[TeamFile], *, is_later: bool) -> str:
    """A request to write something up also means the team file of that name, as `release-notes` for a release note."""
    said = {word.removesuffix("s") for word in re.findall(r"[^\W_]+", message.text.lower())}
    writes_up = is_later and phrases.WRITING_UP.match(message.text)
    for file in files:
        name = {word.removesuffix("s") for word in re.findall(r"[^\W_]+", file.name.lower())}
        if message.names(file.path, file.name) or (writes_up and name and name <= said):
            return file.path
    return ""


def _kind(message: Message) -> str:
    text = message.text
    if message.documents and (message.questions or phrases.COMPARING.search(text) or phrases.RESEARCHING.match(text)):
        return "research"
    is_broken = phrases.DEBUGGING.search(text) and not phrases.CHANGING.match(text)
    if message.logs or is_broken or phrases.INVESTIGATING.match(text):
        return "debug"
    if phrases.CHANGING.match(text) or phrases.FIXING.match(text):
        return "change"
    return "research" if message.questions or message.documents else ""


def _draft(team: str, message: Message, test: list[str], project: Project) -> Draft:
    why, tests = f"The goal says: {message.text[:200]}", {"test": "".join(test)}
    if team == "research":
        return Draft(team, {}, why).adding(new_sources(message, project) | {"asks": message.questions})
    if team == "debug":
        return Draft(team, {"symptom": message.text}, why).adding(tests | {"log": "".join(message.logs[:1])})
    if team == "change":
        return Draft(team, {"goal": message.text}, why).adding(tests)
    inputs = dict(word.split("=", 1) for word in split(message.text) if "=" in word[1:])
    return Draft("team", {"file": team}, why).adding({"inputs": inputs})
