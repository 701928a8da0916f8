"""One model agent that answers from documents, with the text that the research team would have."""

import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from signoff.agents.coder_model import readers
from signoff.agents.job import Job
from signoff.agents.model.conversation import converse
from signoff.state.contract import Contract
from signoff.teams.solo.request import Request
from signoff.tools.documents.library import Library, expand
from signoff.tools.workspace import Workspace

INSTRUCTIONS = """\
You answer questions from documents. Each document's text is in a file that you can search and read. Answer only \
from what they say, briefly, and check each answer against the text."""
LINE = 900
"""A longer line is cut when it is read."""


class Cell(Contract):
    subject: str
    question: str
    answer: str | None = Field(description="Null if the documents do not say.")


class Answers(Contract):
    """An answer to each question, for each subject."""

    cells: list[Cell]


async def answer(job: Job, request: Request, steps: int) -> Answers:
    library, listing = Library(job.context.home / "documents"), []
    sources = await library.add([file for each in request.sources for file in expand(each)], trusted=True)
    with TemporaryDirectory() as folder:
        for number, source in enumerate(sources, 1):
            if source.document:
                lines = library.get(source.document).text.splitlines()
                text = "\n".join(part for line in lines for part in textwrap.wrap(line, LINE) or [""])
                Path(folder, f"{number}.txt").write_text(text, encoding="utf-8", errors="replace")
            listing.append(f"- {source.location}: {source.problem or f'{number}.txt'}")
        return await converse(
            job,
            name="reader",
            instructions=INSTRUCTIONS,
            prompt="\n".join([request.goal, "", "# Documents", *listing]),
            tools=readers(Workspace(Path(folder))),
            answer=Answers,
            max_steps=steps,
        )
