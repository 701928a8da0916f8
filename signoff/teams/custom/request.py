"""What a user's team is asked."""

import operator
from typing import Annotated, Any

from pydantic import Field

from signoff.state.request import Flag, TeamRequest, pairs
from signoff.state.teamfile import Team
from signoff.tools.urls import is_url


class Request(TeamRequest):
    examples = ("signoff run team.yaml --input since=v1.2",)
    needs = "execute"

    file: Annotated[str | None, Flag("TEAM.yaml", "A team file.", positional=True, names="path")] = None
    inputs: Annotated[dict[str, Any], Flag("NAME=VALUE", "An input of the team.", name="input", parse=pairs)] = {}

    team: Team | None = None
    """Only `revise` and `fork` read the file again."""
    values: dict[str, Any] = {}
    """The inputs in their types, with defaults."""
    secrets: dict[str, str] = Field({}, exclude_if=operator.not_)
    """The stand-ins that `inputs` and `values` hold for secrets, each with the variable that has its value."""
    scripts: dict[str, str] = {}
    """A digest of each file of code that the team names, by its path."""

    def webhooks(self) -> list[str]:
        teams = list(self.team.teams()) if self.team else []
        written = [team.publish.webhook for team in teams if team.publish]
        written += [step.inputs.get("webhook") for team in teams for _, step in team.steps() if team.built_in(step)]
        found = [self.values.get("webhook"), *written]
        if any(written):
            from signoff.tools import templates  # slow to import

            found += [self.values.get(name) for name in templates.fields_read("inputs", written)]
        return [url for url in found if isinstance(url, str) and is_url(url) and "{" not in url]
