"""The model that writes a failing test, investigates and fixes. Its turns are one conversation with one set of tools,
so it reads nothing twice, and each request begins as the one before did."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from pydantic import Field

from signoff.agents import coder_model
from signoff.agents.draft import Draft, open_draft
from signoff.agents.job import Job
from signoff.agents.model.conversation import History
from signoff.state.coding import Coder, Notes, sections
from signoff.teams.debug.diagnosis import briefing, fenced
from signoff.teams.debug.hypotheses import experiment
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Tried
from signoff.tools.secrets import redact
from signoff.tools.source import Sources

SUSPECTS_SHOWN = 3
LINES_SHOWN = 120

INSTRUCTIONS = """\
You are debugging. The work comes in steps: a failing test if there is none, the cause, then the fix. Each message \
from the user gives you one step, which ends with your answer. Do that step only.

The ranking of suspects is often right and sometimes wrong, and a past case is only a hint. Look for where a value \
first goes wrong, not for where that is noticed. A fault may span several files."""


class DebugNotes(Notes):
    """Your report on this step. The list of changed files is taken from git."""

    cause: str = Field(
        "", description="Once you know it, in one or two sentences: what the code does, and why that is wrong."
    )
    test_command: str = Field("", description="Only if you were asked for one.")


@dataclass
class Author:
    investigation: Investigation
    draft: Draft
    history: History

    @property
    def tried(self) -> list[Tried]:
        return [Tried.model_validate(each) for each in self.draft.journal.extra.get("tried", [])]

    async def step(
        self, texts: dict[str, str], check: Callable[[DebugNotes], Awaitable[str | None]] | None = None
    ) -> DebugNotes:
        """`texts` are the prompt's sections."""
        tools = [partial(experiment, investigation=self.investigation, draft=self.draft)]
        coder = Coder(instructions=INSTRUCTIONS)
        return await coder_model.edit(
            self.draft, coder, sections(texts), DebugNotes, tools, check=check, history=self.history
        )

    async def evidence(self) -> dict[str, str]:
        """All that the team knows, for a model that has not seen it."""
        request, sources = self.investigation.request, Sources(self.draft.worktree.path)
        suspects = self.investigation.suspects[:SUSPECTS_SHOWN]
        excerpts = dict.fromkeys(_excerpt(sources, each.file, each.line) for each in suspects)
        return {
            "The test command": redact(f"{request.test} (in {request.folder or 'the root'})") if request.test else "",
            "Evidence": briefing(self.investigation),
            "The first suspects' source, with line numbers": redact("\n\n".join(filter(None, excerpts))),
        }

    def conversation(self) -> str:
        """An artifact for the next step to go on from."""
        return self.draft.job.put({"messages": self.history.messages})


@asynccontextmanager
async def author(
    job: Job, investigation: Investigation, conversation: str | None, earlier: str | None = None
) -> AsyncIterator[Author]:
    """It goes on from the artifact `conversation`, in a checkout of the commit `earlier` or of the code under test."""
    history = History(job.ledger.artifacts.json(conversation)["messages"] if conversation else [])
    async with open_draft(job, investigation.coding, ["**"], investigation.base, earlier) as draft:
        yield Author(investigation, draft, history)


def _excerpt(sources: Sources, file: str, line: int) -> str:
    """The function, or as much of it around the line as is shown."""
    lines, function = sources.lines(file), sources.at(file, line)
    first, last = (function.first, function.last) if function else (max(line - 15, 1), line + 15)
    first = max(first, min(line - LINES_SHOWN // 2, last - LINES_SHOWN + 1))
    shown = list(enumerate(lines[first - 1 : last], first))[:LINES_SHOWN]
    return f"{file}\n" + fenced("\n".join(f"{number}\t{text[:300]}" for number, text in shown)) if shown else ""
