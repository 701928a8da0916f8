"""A model agent's `middleware`: LangChain's own by name, or the user's by reference."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain.agents import middleware as standard
from langchain_core.language_models import BaseChatModel, ParrotFakeChatModel
from pydantic.alias_generators import to_snake

from signoff.agents import python
from signoff.agents.model.rules import Middleware
from signoff.state.errors import BadInput, nearest
from signoff.state.teamfile import Agent, Team

UNCONFINED = ("shell_tool", "filesystem_file_search")
"""They would let a model run commands or read files outside the sandbox and the team's folder."""
MODEL_OPTIONS = ("model", "first_model", "summarizer")

Connect = Callable[[str | None], BaseChatModel]
"""Gives the model of this name, or with None the agent's own."""


def middleware_of(team: Team, agent: Agent, connect: Connect) -> list[Middleware]:
    stack = [_build(team, entry, connect) for entry in agent.middleware]
    names = ["Rules", "Gate", *(each.name for each in stack)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"Two of its middleware are named '{twice[0]}'. Remove one, or give it another `name`.")
    return stack


def without_a_model(team: Team, agent: Agent) -> list[Middleware]:
    """Build each with a model that stands in for the run's, which is not known yet and may need a key."""
    return middleware_of(team, agent, lambda name: ParrotFakeChatModel(profile={"max_input_tokens": 100_000}))


def _build(team: Team, entry: str | dict[str, Any], connect: Connect) -> Middleware:
    entries = {entry: {}} if isinstance(entry, str) else entry
    if len(entries) != 1 or not isinstance(options := next(iter(entries.values())) or {}, dict):
        raise BadInput("Write each middleware as its name, or as `name: {option: value}`.")
    [name] = entries
    found = python.load(name, team.path()) if ":" in name else _standard(name)
    if callable(found):
        found = _construct(name, found, options, connect)
    elif options:
        raise BadInput(f"'{name}' is already built, so it takes no options. Name its class.")
    if not isinstance(found, standard.AgentMiddleware):
        raise BadInput(f"'{name}' is not middleware. Name an AgentMiddleware, or a class or function that makes one.")
    return found


def _standard(name: str) -> Any:
    def short(name: str) -> str:
        return to_snake(name).removesuffix("_middleware")

    known = {short(each): each for each in standard.__all__ if each.endswith("Middleware") and short(each) != "agent"}
    if short(name) in UNCONFINED:
        raise BadInput(f"'{name}' would act outside the sandbox. Use the built-in tools, or declare one under `tools`.")
    if short(name) not in known:
        raise BadInput(f"LangChain has no middleware '{name}'. {nearest(name, known)}")
    return getattr(standard, known[short(name)])


def _construct(name: str, factory: Callable[..., Any], given: dict[str, Any], connect: Connect) -> Any:
    options = {
        key: connect(value) if key in MODEL_OPTIONS and isinstance(value, str) else _with_tuples(value)
        for key, value in given.items()
    }
    parameters = inspect.signature(factory).parameters
    if "model" in parameters and parameters["model"].default is inspect.Parameter.empty:
        options["model"] = options.get("model") or connect(None)
    named = [key for key, each in parameters.items() if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    if ":" not in name and (unknown := options.keys() - named):  # some take any keyword, and ignore it
        raise BadInput(f"'{name}' has no option '{min(unknown)}'. {nearest(min(unknown), named)}")
    try:
        return factory(**options)
    except (TypeError, ValueError) as error:
        raise BadInput(f"Cannot set up '{name}': {error}") from None


def _with_tuples(value: Any) -> Any:
    """YAML has no tuples, and LangChain wants one for a size, as in [tokens, 4000]."""
    match value:
        case [str(), int() | float()]:
            return tuple(value)
        case list():
            return [_with_tuples(item) for item in value]
    return value
