"""What a planner proposes, what a coder is asked, what it says of its work, and what a reviewer says of that."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from signoff.state.contract import Contract, pretty

OUT_OF_SCOPE = "It wrote outside its paths"


def sections(texts: Mapping[str, str]) -> str:
    """A prompt: each text that is not empty, under its title."""
    return "\n\n".join(f"# {title}\n{text}" for title, text in texts.items() if text)


class Proposed(Contract):
    # An approval's digest covers the order of these fields.
    id: str = Field(description="A short name, such as split-module.")
    goal: str = Field(description="A first line fit for a commit's subject, then the details.")
    paths: list[str] = Field(description="Files, folders or globs that it may write, relative to the root.")
    needs: list[str] = Field([], description="Ids of the tasks whose result it starts from.")


class CodingPlan(Contract):
    """Your plan."""

    tasks: list[Proposed]


class Coder(Contract):
    """Who writes the code: the user's command or, without one, the built-in model agent."""

    command: list[str] = []
    env: dict[str, str] = {}
    instructions: str = ""
    model: str | None = None
    skills: list[str] = []
    mcp: list[str] | None = None
    """Which servers or tools of the run's --mcp file it may use. Default: all."""
    max_steps: int = 60


class CodingTask(Contract):
    id: str
    goal: str
    paths: list[str] = ["**"]
    """What it may write."""
    context: str = ""
    """What else it should know: the wider goal, evidence, earlier work."""
    feedback: list[str] = []
    """Why earlier attempts were sent back."""
    inputs: dict[str, Any] = {}
    needs: dict[str, Any] = {}
    attempt: int = 1

    def prompt(self, answers: Sequence[Mapping[str, str]], *, has_draft: bool = False) -> str:
        """In prose, for a model or a coding tool."""
        if has_draft:
            checkout = "Your checkout holds your last accepted edits, on top of the others' work. Go on from them."
        else:
            checkout = "None of your earlier edits are in this checkout. Do the whole task again."
        sent_back = [*self.feedback, checkout] if self.feedback else []
        return sections(
            {
                "Your task": self.goal,
                "Inputs": pretty(self.inputs) if self.inputs else "",
                "Paths that you may write": "\n".join(f"- {path}" for path in self.paths),
                "Why your earlier work was sent back": "\n\n".join(sent_back),
                "Answers from the person": "\n".join(f"{each['question']}\n{each['answer']}" for each in answers),
                "Context": self.context,
            }
        )


class Notes(Contract):
    """Your report. The list of changed files is taken from git."""

    status: Literal["completed", "partial", "blocked", "failed"] = Field(
        "completed",
        description="`completed` when your own task is done, even if other work remains for others. `partial` and "
        "`failed` discard your edits. `blocked` only if a person must answer before you can go on.",
    )
    summary: str = Field("", description="What you changed and why, as for a commit message.")
    findings: list[str] = Field([], description="What you learnt that others need to know.")
    assumptions: list[str] = Field(
        [], description="What you rely on in code that you did not write, each as 'SUBJECT is VALUE'."
    )
    open_issues: list[str] = Field([], description="What is left undone or, when blocked, your questions.")

    def prose(self) -> str:
        lists = {"Found": self.findings, "Assumes": self.assumptions, "Open": self.open_issues}
        lines = [f"{label}: {item}" for label, items in lists.items() for item in items]
        return "\n".join([self.summary, *lines] if self.summary else lines)


class Work(Contract):
    commit: str
    """Its one parent is the commit that the coder started from."""
    files: list[str]
    ignored: list[str] = []
    """What it wrote within its paths that is not in the commit: git ignores it, or it is in a submodule."""
    digest: str
    """Of what it did to its files, to see when a redo gave the same again."""
    notes: Notes
    output: Any = None
    """What a command gave as its `output`."""


class Objection(Contract):
    task: str = Field(description="The id of the task that must change.")
    problem: str = Field(description="The file, what is wrong there, and what would put it right.")


class Review(Contract):
    """Your verdict. No objections means that the work can go to the person."""

    summary: str = Field("", description="Two or three sentences for the person who will approve the work.")
    objections: list[Objection] = []
