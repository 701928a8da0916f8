"""The built-in teams' flags, as flags of `signoff do`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, get_origin

from pydantic import create_model

from signoff.state.request import TeamRequest

HELP = {
    "test": "Runs the tests. Every stage's commits are held to it.",
    "worker": "Your own coding tool, to write the patches.",
    "branch": "The one branch that approval creates.",
    "dirty": "Take your uncommitted work along.",
    "rounds": "Patches to try, or readings of a cell that has a gap.",
    "timeout": "For one attempt or test run.",
    "out": "Write on approval: the research report, or else the closing note.",
}
"""For the flags that mean more here than to any one team."""


def with_flags_of(base: type[TeamRequest], takes: Mapping[str, type[TeamRequest]]) -> type[TeamRequest]:
    """`base` with their flags. A flag has no default here, so that each team keeps its own."""
    fields: dict[str, Any] = {}
    for team in takes.values():
        for name, flag in team.flags().items():
            if not (flag.positional or name in fields):
                field = team.model_fields[name]
                is_empty = get_origin(field.annotation) in (list, dict) or field.default is False
                shape = field.annotation if is_empty else field.annotation | None  # type: ignore[operator]
                marked = Annotated[shape, replace(flag, help=HELP.get(name, flag.help))]  # type: ignore[valid-type]
                fields[name] = (marked, field.default if is_empty else None)
    model = create_model("Request", __base__=base, **fields)
    model.takes = takes  # type: ignore[attr-defined]
    return model
