"""The public API as a set of facts, one a line. `python -m tests.released.surface` adds the new ones to api.txt."""

import inspect
import tempfile
import typing
from contextlib import closing
from pathlib import Path

import typer
from pydantic import BaseModel

import signoff
from signoff.agents.assignment import Assignment
from signoff.api.client import Client
from signoff.api.python.blocking import Verb
from signoff.cli.main import build
from signoff.cli.mcp import RIGHTS
from signoff.evals.entry import Evaluation
from signoff.evals.state import Suite
from signoff.serve.background import Background
from signoff.serve.grants import Grants
from signoff.serve.inbox import app
from signoff.serve.inbox.actions import Decision
from signoff.serve.mcp.audit import Audit
from signoff.serve.mcp.gate import Gate, Settings
from signoff.state.views import RunView, Trace
from signoff.teams.change.planfile import PlanFile
from signoff.teams.research.state import Findings

SNAPSHOT = Path(__file__).with_name("api.txt")
REQUIRED = "required"
DOCUMENTS = {"run": RunView, "trace": Trace, "research": Findings, "eval": Evaluation, "assignment": Assignment}


def released():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def current():
    with tempfile.TemporaryDirectory() as home, closing(Client(home)) as client:
        parts = {
            "python": python(),
            "command": command(typer.main.get_command(build())),
            "json": documents(),
            "file": files(),
            "inbox": inbox(),
            "mcp": mcp(client),
        }
        return {" > ".join(map(str, (part, *fact))) for part, facts in parts.items() for fact in facts}


def breaks(old, new):
    """What is gone, and what an old caller would now have to supply."""
    gone = {fact for fact in old - new if not fact.endswith(f"> {REQUIRED}")}
    demands = {fact for fact in new - old if fact.endswith(f"> {REQUIRED}") and fact.rsplit(" > ", 2)[0] in old}
    return sorted(gone | demands)


def under(name, facts):
    yield (name,)
    yield from ((name, *fact) for fact in facts)


def python():
    for name in signoff.__all__:
        yield from under(name, member(getattr(signoff, name)))
    for name in ("plot", "to_frame"):
        yield from under("evaluate()", under(name, member(getattr(Evaluation, name))))


def member(thing):
    if isinstance(thing, Verb):
        yield ("aio",)
        yield from parameters(thing.aio)
    elif inspect.isfunction(thing):
        yield from parameters(thing)
    elif inspect.isclass(thing):
        yield from members(thing)


def members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("signoff")]
    yield from ((f"is a {base.__name__}",) for base in ours[1:] if base.__name__ in signoff.__all__)
    if issubclass(cls, BaseModel):  # its methods serve the runtime, and the manual names none
        for name, field in cls.model_fields.items():
            yield from under(name, [(REQUIRED,)] * field.is_required())
        return
    for name, value in (item for base in ours for item in vars(base).items()):
        if not name.startswith("_"):
            yield from under(name, member(value))


def parameters(function):
    own = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(own):
        if each.kind is each.VAR_KEYWORD:
            unpacked = typing.get_args(each.annotation) if typing.get_origin(each.annotation) is typing.Unpack else ()
            yield from ((name,) for options in unpacked for name in options.__annotations__)
            continue
        facts = [(REQUIRED,) if each.default is each.empty else (f"default {each.default!r}",)]
        yield from under(each.name, facts + [(f"position {position}",)] * (each.kind is not each.KEYWORD_ONLY))


def command(parent):
    arguments = [each for each in parent.params if each.param_type_name == "argument"]
    for position, each in enumerate(arguments, 1):
        yield from under(f"argument {position}", [(REQUIRED,)] * each.required + [("repeats",)] * (each.nargs < 0))
    for each in (each for each in parent.params if each not in arguments):
        facts = [("switch" if each.is_flag else "takes a value",)]
        facts += [(REQUIRED,)] * each.required + [("repeats",)] * each.multiple
        for flag in each.opts + each.secondary_opts:
            yield from under(flag, facts)
    for name, child in getattr(parent, "commands", {}).items():
        yield from under(name, command(child))


def keys(schema, definitions=None, seen=None, *, is_input=True):
    """A JSON schema's keys and choices. A shape that recurs inside itself is spelt out once."""
    if not isinstance(schema, dict):
        return
    definitions, seen = definitions or schema.get("$defs", {}), seen or ()
    if reference := schema.get("$ref"):
        if reference not in seen:
            yield from keys(definitions[reference.split("/")[-1]], definitions, (*seen, reference), is_input=is_input)
        return
    for name, inner in schema.get("properties", {}).items():
        demand = [(REQUIRED,)] * (is_input and name in schema.get("required", ()))
        yield from under(name, [*demand, *keys(inner, definitions, seen, is_input=is_input)])
    yield from ((f"= {choice}",) for choice in schema.get("enum", [schema["const"]] if "const" in schema else ()))
    inside = [schema.get("items"), schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    for inner in inside + schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from keys(inner, definitions, seen, is_input=is_input)


def documents():
    for name, model in DOCUMENTS.items():
        yield from under(name, keys(model.model_json_schema(mode="serialization"), is_input=False))


def files():
    for name, model in {"team": signoff.Team, "plan": PlanFile, "eval": Suite, "report": signoff.Report}.items():
        yield from under(name, keys(model.model_json_schema()))


def inbox():
    for route in app.inbox(None).routes:
        yield from ((f"{method} {route.path}",) for method in getattr(route, "methods", ["GET"]))
    yield from under("decision", keys(Decision.model_json_schema()))


def mcp(client):
    grants = Grants(roots=(client.home,), rights=RIGHTS)
    settings = Settings(grants, client.home / "cases", Audit(client.home / "audit"), rate=1)
    for name, tool in Gate(settings, Background(client)).tools.items():
        yield from under(name, keys(tool.schema))


if __name__ == "__main__":
    old, new = released() if SNAPSHOT.exists() else set(), current()
    if broken := breaks(old, new):
        raise SystemExit("\n".join(["These would break the released API:", *broken]))
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(new)), encoding="utf-8")
