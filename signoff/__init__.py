"""Agents do the work, evidence decides, you sign off.

These names are the public API, which docs/python.md describes. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from signoff.agents.assignment import Assignment as Assignment
    from signoff.agents.toolbox import tool as tool
    from signoff.api.python.embed import graph as graph
    from signoff.api.python.handle import Run as Run
    from signoff.api.python.library import change as change
    from signoff.api.python.library import check as check
    from signoff.api.python.library import debug as debug
    from signoff.api.python.library import do as do
    from signoff.api.python.library import get as get
    from signoff.api.python.library import research as research
    from signoff.api.python.library import run as run
    from signoff.api.python.library import runs as runs
    from signoff.evals.entry import evaluate as evaluate
    from signoff.state.errors import BadInput as BadInput
    from signoff.state.errors import SignoffError as SignoffError
    from signoff.state.tasks import Report as Report
    from signoff.state.teamfile import Agent as Agent
    from signoff.state.teamfile import Budget as Budget
    from signoff.state.teamfile import Input as Input
    from signoff.state.teamfile import Planning as Planning
    from signoff.state.teamfile import Publish as Publish
    from signoff.state.teamfile import Repeat as Repeat
    from signoff.state.teamfile import RunLimits as RunLimits
    from signoff.state.teamfile import Step as Step
    from signoff.state.teamfile import Team as Team
    from signoff.state.teamfile import Vote as Vote
else:  # hidden from type checkers, so that they still refuse a misspelt name
    _HOMES = {
        "agents.assignment": ["Assignment"],
        "agents.toolbox": ["tool"],
        "api.python.embed": ["graph"],
        "evals.entry": ["evaluate"],
        "api.python.handle": ["Run"],
        "api.python.library": ["change", "check", "debug", "do", "get", "research", "run", "runs"],
        "state.errors": ["BadInput", "SignoffError"],
        "state.tasks": ["Report"],
        "state.teamfile": [
            "Agent",
            "Budget",
            "Input",
            "Planning",
            "Publish",
            "Repeat",
            "RunLimits",
            "Step",
            "Team",
            "Vote",
        ],
    }
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"signoff.{home}"), name)
        raise AttributeError(f"module 'signoff' has no attribute '{name}'")

    def __dir__():
        return __all__
