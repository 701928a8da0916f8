"""The steps that every turn shares: hear a message, and take a command to its run's next pause."""

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from signoff.nodes.chat import memory, phrases
from signoff.nodes.chat.caution import only_reads
from signoff.nodes.chat.room import Fields, Order, Room, seconds
from signoff.state.chat import SUPERVISOR, ChatState, Line, Proposal, Stop, is_command, split
from signoff.state.errors import BadInput
from signoff.state.graph import Handoff


def next_step(state: ChatState) -> str:
    return state["next"]


async def listen(state: ChatState, runtime: Runtime[Room]) -> ChatState:
    """A slash command is taken as typed. Other words go to whoever has the conversation."""
    room, message = runtime.context, state["message"]
    room.say(Line(kind="person", text=message))
    fresh: ChatState = {
        "turn": state.get("turn", 0) + 1,
        "speaker": state.get("speaker", SUPERVISOR),
        "hops": 0,
        "outcomes": {},
        "proposal": None,
        "next": "speak" if room.record.options.model else "route",
    }
    if not is_command(message):
        return fresh
    words = split(message[1:])
    if words == ["back"]:
        if not room.record.options.model or fresh["speaker"] == SUPERVISOR:
            room.say(Line(kind="note", text="The supervisor is listening."))
        return fresh | hand_to(room, fresh["speaker"], SUPERVISOR) | {"next": "remember"}
    if len(words) == 1 and words[0] in room.front.forms:
        return fresh | hand_to(room, fresh["speaker"], words[0]) | {"draft": words, "message": ""}
    return fresh | propose(Proposal(words=words, by="person"))


def hand_to(room: Room, sender: str, to: str, goal: str = "", established: list[str] | None = None) -> ChatState:
    remaining = room.ledger.budget.remaining(room.chat)
    handoff = Handoff(sender=sender, to=to, goal=goal, established=established or [], remaining=remaining)
    if to != sender and room.record.options.model:
        way = "The supervisor has it again." if to == SUPERVISOR else f"The {to} specialist takes over. /back returns."
        room.say(Line(kind="note", text=way))
    return {"speaker": to, "handoff": handoff.plain(), "draft": []}


def propose(proposal: Proposal) -> ChatState:
    return {"proposal": proposal.plain(), "draft": [], "next": "vet"}


async def vet(state: ChatState, runtime: Runtime[Room]) -> ChatState:
    """Parse the command, and decide whether a person must see it first."""
    room, proposal = runtime.context, _proposal(state)
    try:
        order = room.order(proposal.words)
    except BadInput as error:
        return _refused(room, state, error)
    confirmed = proposal.by == "person" or only_reads(room, order)
    changes = {"revision": order.target and order.target.revision}
    if confirmed and proposal.by != "person":
        room.say(Line(kind="command", text=proposal.text))
    return {"proposal": proposal.plain() | changes, "next": "launch" if confirmed else "confirm"}


async def confirm(state: ChatState, runtime: Runtime[Room]) -> ChatState:
    """The reply is a yes, the command as the person edited it, or anything else, which turns this one down."""
    room, proposal = runtime.context, _proposal(state)
    reply: str = interrupt(Stop(confirm=proposal.text).plain())["reply"]
    if phrases.YES.match(reply):
        room.say(Line(kind="command", text=proposal.text))
        return {"next": "launch"}
    if reply.startswith(f"/{proposal.words[0]} "):
        room.say(Line(kind="person", text=reply))
        return propose(Proposal(words=split(reply[1:]), by="person", call=proposal.call))
    room.say(Line(kind="note", text=f"Not run: {proposal.text}"))
    return {"message": reply, "proposal": None, "next": "remember" if phrases.NO.match(reply) else "listen"}


async def launch(state: ChatState, runtime: Runtime[Room]) -> ChatState:
    room, proposal = runtime.context, _proposal(state)
    try:
        id = await _start(room, proposal, key=f"{room.chat}/{state['turn']}/{state['hops']}/{proposal.call}")
    except BadInput as error:
        return _refused(room, state, error)
    room.say(Line(kind="result", text=f"Run {id} is under way.", run=id))
    runs = [*(other for other in state.get("runs", []) if other != id), id]
    return {"proposal": proposal.plain() | {"run": id}, "runs": runs, "next": "follow"}


async def _start(room: Room, proposal: Proposal, key: str) -> str:
    order = room.order(proposal.words)
    options = _options(room, order)
    if order.target and proposal.words[0] == "revise":
        id = order.target.id
        if order.target.revision == proposal.revision:
            await room.runs.revise(id, order.fields, options)
    elif order.target:
        id = await room.runs.fork(order.target.id, order.fields, options)
    else:
        id = await room.runs.create(order.kind, order.fields, options, key)
    with room.ledger.transaction(id):
        room.ledger.runs.change(id, chat=room.chat)
    return id


def _options(room: Room, order: Order) -> Fields:
    """The chat's settings, unless the command has its own. The ledger holds the run to the chat's limits."""
    chat = room.record.options
    inherited = {} if order.target else chat.model_dump(exclude={"limits", "deadline"}, exclude_defaults=True)
    options = {**inherited, **order.options}
    if chat.deadline:
        left = chat.deadline - seconds(room.ledger, room.chat)
        if left <= 0:
            raise BadInput(f"This chat's runs have used its {chat.deadline:g} seconds. Raise it: /budget --deadline N")
        left += order.target.seconds if order.target else 0
        options["deadline"] = min(left, options.get("deadline", left))
    return options


async def follow(state: ChatState, runtime: Runtime[Room]) -> ChatState:
    """The front end drives the run and asks for its approvals, so they never pass through this graph."""
    room, proposal = runtime.context, _proposal(state)
    interrupt(Stop(follow=proposal.run).plain())
    views = room.views([proposal.run or ""])
    for view in views:
        room.say(Line(kind="result", text=memory.describe(view, memory.GLIMPSE), run=view.run))
    ran = f"The person changed the command to: {proposal.text}\n" if proposal.by == "person" else ""
    return _settled(state, ran + (memory.describe(views[0]) if views else "The run has been deleted."))


def _refused(room: Room, state: ChatState, error: BadInput) -> ChatState:
    room.say(Line(kind="note" if _proposal(state).call else "error", text=str(error)))
    return _settled(state, f"Nothing was started. {error}")


def _settled(state: ChatState, outcome: str) -> ChatState:
    if not (call := _proposal(state).call):
        return {"proposal": None, "next": "remember"}
    return {"proposal": None, "outcomes": state["outcomes"] | {call: outcome}, "next": "speak"}


def _proposal(state: ChatState) -> Proposal:
    return Proposal.model_validate(state["proposal"])
