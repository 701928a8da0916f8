"""Tools, and the gate that each call passes: permission, arguments, budget, approval, concurrency, size of output."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from signoff.agents import tracing
from signoff.agents.effects import Unfit
from signoff.agents.job import Job, Suspend
from signoff.agents.model.answers import ANSWER_TOOL, Mismatch, Schema, Untitled, match, offer
from signoff.ledger.database import StorageError
from signoff.state.contract import digest
from signoff.state.errors import BadInput, Denied, Fenced, NotSent, OverBudget, SignoffError, nearest
from signoff.tools import schemas
from signoff.tools.concurrency import in_thread
from signoff.tools.secrets import without_keys

MAX_OUTPUT = 24_000
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_UNFIT = "The arguments do not fit, so nothing was done.\n{}"
_NOT_FOR_THE_MODEL = (Suspend, Fenced, StorageError, OverBudget)
_slots: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Schema
    run: Callable[[dict[str, Any], str], Awaitable[Any]]
    """Takes the arguments, and a key that names this call and is the same after a wait, a crash or a retry."""
    permission: str = "read"
    effect: bool = False
    """It changes the outside world, so a person approves each call and the effect ledger records it."""
    idempotent: bool = False
    """Running the effect again under the same key is safe."""
    limit: int | None = None
    """How many of a run's calls to it may go on at once."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name) or self.name == ANSWER_TOOL:
            raise BadInput(f"A tool cannot be named '{self.name}'. Use up to 64 letters, digits, '_' and '-'.")
        if self.limit is not None and self.limit < 1:
            raise BadInput(f"The limit of tool '{self.name}' is {self.limit}. Give 1 or more.")
        schemas.check(self.schema, f"tool '{self.name}'")


ToolLike = Tool | BaseTool | Callable[..., Any]


def tool(source: ToolLike, **declared: Any) -> Tool:
    """A function, a LangChain tool or a `Tool`, with any of `Tool`'s fields set. An effect needs "write" by default.

    A function's signature and docstring describe it to the model. A parameter `call_key` gets the call's key.

    `effect`: a person approves, edits or rejects each call, and a retried task gets the recorded reply. `idempotent`:
    the receiver honours `call_key`, so a call whose reply was lost is sent again without asking. `permission`: "read"
    by default, or any name that the task and its parents allow. `limit`: how many of a run's calls to it may run at
    once, in each process.

    The model does not see `call_key`, or the keywords of a `functools.partial`. Arguments are checked against the
    schema, and "40" is read as 40 where a number is wanted. An exception becomes a message to the model.
    """
    if unknown := declared.keys() - Tool.__annotations__.keys():
        raise BadInput(f"A tool has no field '{min(unknown)}'. {nearest(min(unknown), Tool.__annotations__)}")
    if declared.get("effect"):
        declared.setdefault("permission", "write")
    if isinstance(source, Tool):
        return replace(source, **declared) if declared else source
    found = _from_langchain(source) if isinstance(source, BaseTool) else _from_function(source)
    return Tool(**found | declared)


class Result(NamedTuple):
    text: str
    failed: bool = False


class Toolbox:
    """The tools of one conversation."""

    def __init__(self, job: Job, tools: Iterable[ToolLike]) -> None:
        self.job = job
        self.tools: dict[str, Tool] = {}
        for each in map(tool, tools):
            if self.tools.setdefault(each.name, each) is not each:
                raise BadInput(f"Two tools are named '{each.name}'. Rename one.")
        granted = job.permissions()
        self.usable = {name: each for name, each in self.tools.items() if granted is None or each.permission in granted}

    def offered(self) -> list[dict[str, Any]]:
        return [offer(each.name, each.description, each.schema) for each in self.usable.values()]

    async def call(self, name: str, arguments: dict[str, Any], position: int) -> Result:
        """What the model is told. `position` counts the conversation's earlier calls with this name and arguments."""
        try:
            result = Result(await tracing.of_tool(name, arguments, self._gated(name, arguments, position)))
        except _NOT_FOR_THE_MODEL:
            raise
        except (Exception, SystemExit) as error:
            result = Result(_render(_describe(error)), failed=True)
        self.job.log("tool", name=name, arguments=arguments, reply=result.text, failed=result.failed)
        return result

    async def _gated(self, name: str, arguments: dict[str, Any], position: int) -> str:
        if not (wanted := self.tools.get(name)):
            raise BadInput(f"There is no tool '{name}'. {nearest(name, self.usable)}")
        if name not in self.usable:
            raise Denied(f"{name} needs the permission '{wanted.permission}', which you do not have.")
        match(arguments, wanted.schema)
        self.job.reserve({"tools": 1})
        try:
            if not wanted.effect:
                return await self._run(wanted, arguments, digest([self.job.lease.task, name, arguments, position])[:16])
            perform = partial(self._perform, wanted, arguments)
            receipt = await self.job.effect(name, arguments, perform, position=position, idempotent=wanted.idempotent)
            return str(receipt or "Its reply was lost, but a person confirmed that the call took effect.")
        except Suspend:
            self.job.settle({"tools": -1})  # the same call is made again when the wait is over
            raise

    async def _perform(self, wanted: Tool, proposed: dict[str, Any], approved: dict[str, Any], key: str) -> str:
        """Only a refusal tells that nothing happened. After any other exception the effect is in doubt."""
        edit = f"A person changed the arguments to {_render(approved)}\n" if approved != proposed else ""
        try:
            match(approved, wanted.schema)
            return edit + await self._run(wanted, approved, key)
        except Mismatch as error:
            raise Unfit(edit + _render(_UNFIT.format(error))) from None
        except (BadInput, Denied) as error:
            return edit + _render(_describe(error))
        except (*_NOT_FOR_THE_MODEL, NotSent):
            raise
        except (Exception, SystemExit) as error:
            raise SignoffError(_render(_describe(error))) from None

    async def _run(self, wanted: Tool, arguments: dict[str, Any], key: str) -> str:
        if wanted.limit is None:
            return _render(await wanted.run(arguments, key))
        async with _slots.setdefault((self.job.run.id, wanted.name), asyncio.Semaphore(wanted.limit)):
            return _render(await wanted.run(arguments, key))


def clip(text: str, limit: int) -> str:
    """The start and the end of a text that is too long."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[{len(text) - head - tail} characters left out. Ask for a smaller part.]\n{text[-tail:]}"


def _render(output: Any) -> str:
    text = output if isinstance(output, str) else to_json(output, fallback=str).decode()
    if output is None or not text.strip():
        return "(no output)"
    return clip(without_keys(text), MAX_OUTPUT).encode(errors="replace").decode()  # a lone surrogate cannot be stored


def _describe(error: BaseException) -> str:
    if isinstance(error, Mismatch):
        return "Error: " + _UNFIT.format(error)
    return f"Error: {error}" if isinstance(error, SignoffError) else f"Error: {type(error).__name__}: {error}"


def _from_langchain(source: BaseTool) -> dict[str, Any]:
    async def run(arguments: dict[str, Any], key: str) -> Any:
        return await source.ainvoke(arguments)

    schema = convert_to_openai_function(source).get("parameters", {})
    return {"name": source.name, "description": source.description, "schema": schema, "run": run}


def _from_function(function: Callable[..., Any]) -> dict[str, Any]:
    plain, bound = (function.func, function.keywords) if isinstance(function, partial) else (function, {})
    name = getattr(plain, "__name__", type(plain).__name__)
    try:
        parameters = inspect.signature(function, eval_str=True).parameters
        adapter = _arguments_adapter([p for p in parameters.values() if p.name not in (*bound, "call_key")])
        schema = adapter.json_schema(schema_generator=Untitled)
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        problem = str(error).partition("\n")[0].partition(". ")[0]
        raise BadInput(f"'{name}' cannot be a tool: {problem}. Use a function with JSON-like parameters.") from None

    async def run(arguments: dict[str, Any], key: str) -> Any:
        try:
            values = adapter.validate_python(arguments) | ({"call_key": key} if "call_key" in parameters else {})
        except ValidationError as error:
            raise Mismatch.of(error) from None
        if inspect.iscoroutinefunction(function):
            return await function(**values)
        result = await in_thread(function, **values)
        return await result if inspect.isawaitable(result) else result

    return {"name": name, "description": inspect.getdoc(plain) or "", "schema": schema, "run": run}


def _arguments_adapter(parameters: list[inspect.Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Checks and converts keyword arguments for these parameters, without calling anything."""

    def arguments(**values: Any) -> dict[str, Any]:
        return values

    named = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    arguments.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    arguments.__annotations__ = {p.name: p.annotation for p in named if p.annotation is not p.empty}
    return TypeAdapter(arguments)  # type: ignore[arg-type]
