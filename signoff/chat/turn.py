"""The steps that every turn shares: read a message, and take a command to its run's next pause."""

from pathlib import Path

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from signoff.agents.model.spec import NO_MODEL, settled
from signoff.chat import memory, phrases
from signoff.chat.caution import starts_at_once
from signoff.chat.context import ChatContext, Fields, Order, seconds
from signoff.chat.state import SUPERVISOR, ChatState, Line, ProposedCommand, Stop, is_command
from signoff.graphs import registry
from signoff.runtime.stages import located
from signoff.state.commands import split
from signoff.state.errors import BadInput
from signoff.state.sandbox import SandboxOptions
from signoff.state.stages import ROUTED
from signoff.teams.do import results


def next_step(state: ChatState) -> str:
    return state["next"]


async def listen(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """A slash command is taken as typed. Other words answer an open question, or go to the model or the rules."""
    ctx, message = runtime.context, state["message"]
    ctx.say(Line(kind="person", text=message))
    fresh: ChatState = {
        "turn": state.get("turn", 0) + 1,
        "speaker": SUPERVISOR,
        "outcomes": {},
        "proposal": None,
        "next": "speak" if ctx.record.options.model and not state.get("draft") else "route",
    }
    if not is_command(message):
        return fresh | {"speaker": state["speaker"] if state.get("draft") else SUPERVISOR}
    words = split(message[1:])
    if words == ["back"]:
        ctx.say(Line(kind="note", text="The supervisor is listening."))
        return fresh | {"draft": [], "next": "remember"}
    if len(words) == 1 and words[0] in registry.COMMANDS:
        return fresh | {"draft": words, "message": "", "next": "route"}
    return fresh | propose(ProposedCommand(words=words, by="person"))


def propose(proposal: ProposedCommand) -> ChatState:
    return {"proposal": proposal.plain(), "draft": [], "next": "vet"}


async def vet(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """Parse the command, and decide whether a person must see it first."""
    ctx, proposal = runtime.context, _proposal(state)
    try:
        order = ctx.order(proposal.words)
        if proposal.by != "person" and order.options.keys() & SandboxOptions.model_fields.keys():
            raise BadInput("Only the person can widen the sandbox, by typing the command with the flag.")
    except BadInput as error:
        return _refused(ctx, state, error)
    confirmed = proposal.by == "person" or starts_at_once(ctx, order)
    changes = {"revision": order.target and order.target.revision}
    if confirmed and proposal.by != "person":
        ctx.say(Line(kind="command", text=proposal.text))
    return {"proposal": proposal.plain() | changes, "next": "launch" if confirmed else "confirm"}


async def confirm(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """The reply is a yes, the command as the person edited it, or anything else, which turns this one down."""
    ctx, proposal = runtime.context, _proposal(state)
    reply: str = interrupt(Stop(confirm=proposal.text).plain())["reply"]
    if phrases.YES.match(reply):
        ctx.say(Line(kind="command", text=proposal.text))
        return {"next": "launch"}
    if reply.startswith(f"/{proposal.words[0]} "):
        ctx.say(Line(kind="person", text=reply))
        return propose(ProposedCommand(words=proposal.edited(reply), by="person", call=proposal.call))
    ctx.say(Line(kind="note", text=f"Not run: {proposal.text}"))
    return {"message": reply, "proposal": None, "next": "remember" if phrases.NO.match(reply) else "listen"}


async def launch(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    ctx, proposal = runtime.context, _proposal(state)
    try:
        id = await _start(ctx, proposal, key=f"{ctx.chat}/{state['turn']}/{proposal.call}")
    except BadInput as error:
        return _refused(ctx, state, error)
    ctx.say(Line(kind="result", text=f"Run {id} is under way.", run=id))
    runs = [*(other for other in state.get("runs", []) if other != id), id]
    return {"proposal": proposal.plain() | {"run": id}, "runs": runs, "next": "follow"}


async def _start(ctx: ChatContext, proposal: ProposedCommand, key: str) -> str:
    order = ctx.order(proposal.words)
    fields, options = await _fields(ctx, order), _options(ctx, order)
    if order.target and proposal.words[0] == "revise":
        id = order.target.id
        if order.target.revision == proposal.revision:
            await ctx.runs.revise(id, fields, options, order.stage)
    elif order.target:
        id = await ctx.runs.fork(order.target.id, fields, options, order.stage)
    else:
        id = await ctx.runs.create(order.kind, fields, {"model": NO_MODEL, **options}, key)
    with ctx.ledger.transaction(id):
        ctx.ledger.runs.change(id, chat=ctx.chat)
    return id


async def _fields(ctx: ChatContext, order: Order) -> Fields:
    """With paths that start in the chat's folder, which a server's is not, and held to a remote caller's rights."""
    request, project = registry.request(order.kind), ctx.project
    if project.folder == Path.cwd() and not project.permissions:
        return order.fields
    repos = {name: request.model_fields[name].default for name, flag in request.flags().items() if flag.names == "repo"}
    fields = located(request, {**({} if order.target else repos), **order.fields}, project.folder)
    if granted := project.permissions:
        if "teams" in fields:  # the operator's are offered in any case
            fields["teams"] = [file for file in fields["teams"] if not granted.vouches({"file": file})]
        await granted.check(request, fields)
    return fields | ({"folder": str(project.folder)} if order.kind == ROUTED else {})


def _options(ctx: ChatContext, order: Order) -> Fields:
    """The chat's settings, unless the command has its own. The ledger holds the run to the chat's limits."""
    chat = ctx.record.options
    model = order.options.get("model")
    if model and model != NO_MODEL and not order.target:  # the chat's address may be another provider's
        chat = chat.model_copy(update=settled(chat, {"model": model, "base_url": order.options.get("base_url")}))
    inherited = {} if order.target else chat.model_dump(exclude={"limits", "deadline"}, exclude_defaults=True)
    options = {**inherited, **order.options}
    if chat.deadline:
        left = chat.deadline - seconds(ctx.ledger, ctx.chat)
        if left <= 0:
            raise BadInput(f"This chat's runs have used its {chat.deadline:g} seconds. Raise it: /budget --deadline N")
        left += order.target.seconds if order.target else 0
        options["deadline"] = min(left, options.get("deadline", left))
    return options


async def follow(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    """The front end drives the run and asks for its approvals, so they never pass through this graph."""
    ctx, proposal = runtime.context, _proposal(state)
    interrupt(Stop(follow=proposal.run).plain())
    views = ctx.views([proposal.run or ""])
    for view in views:
        ctx.say(Line(kind="result", text=results.describe(view, memory.GLIMPSE), run=view.run))
    ran = f"The person changed the command to: {proposal.text}\n" if proposal.by == "person" else ""
    return _settled(state, ran + (results.describe(views[0]) if views else "The run has been deleted."))


def _refused(ctx: ChatContext, state: ChatState, error: BadInput) -> ChatState:
    ctx.say(Line(kind="note" if _proposal(state).call else "error", text=str(error)))
    return _settled(state, f"Nothing was started. {error}")


def _settled(state: ChatState, outcome: str) -> ChatState:
    if not (call := _proposal(state).call):
        return {"proposal": None, "next": "remember"}
    return {"proposal": None, "outcomes": state["outcomes"] | {call: outcome}, "next": "speak"}


def _proposal(state: ChatState) -> ProposedCommand:
    return ProposedCommand.model_validate(state["proposal"])
