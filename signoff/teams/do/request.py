"""What the supervisor is asked: a goal, and any of the built-in teams' own flags."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from signoff.state.contract import Contract
from signoff.state.request import Flag, TeamRequest, pairs

TEAM = Flag("FILE", "A team file that the supervisor may pick.", name="team", names="path", needs="execute")
INPUT = Flag("NAME=VALUE", "An input of those team files.", name="input", parse=pairs)


class TeamFile(Contract):
    path: str
    name: str
    about: str
    inputs: dict[str, dict[str, Any]]
    required: list[str]

    @property
    def stage(self) -> str:
        """Its name, as a stage's id."""
        return re.sub(r"[^\w-]+", "-", self.name)


class Request(TeamRequest):
    examples = (
        'signoff do "Find why the tests fail, then rename fetch to load" --test pytest --model openai:gpt-5',
        'signoff do "Fix the bug, then write the release note" --test pytest --good v1.2 --team note.yaml',
    )
    takes: ClassVar[Mapping[str, type[TeamRequest]]] = {}
    """The built-in teams' requests, by kind."""

    goal: Annotated[str, Flag("GOAL", "The whole job, in your own words.", positional=True)] = ""
    then: Annotated[list[str], Flag("GOAL", "More to do, on top of the stages so far.")] = []
    teams: Annotated[list[str], TEAM] = []
    inputs: Annotated[dict[str, Any], INPUT] = {}

    folder: str = ""
    """Where the goal's paths start, and all that the supervisor's model may read."""
    offered: list[TeamFile] = []
    """`teams`, and for a remote caller the operator's team files."""

    def file(self, fields: Mapping[str, Any]) -> TeamFile | None:
        """The offered team file that a stage with these fields runs."""
        return next((each for each in self.offered if each.path == fields.get("file")), None)

    def given(self, kind: str | None = None) -> dict[str, Any]:
        """The teams' flags that are set: all, or those that one team takes."""
        names = self.takes[kind].flags().keys() & self.flags().keys() if kind else self.flags().keys()
        return self.model_dump(mode="json", include=names - Request.model_fields.keys(), exclude_defaults=True)
