"""A chat with no model. The supervisor's rules read the message, and what its command lacks is asked for here."""

from dataclasses import replace

from langgraph.runtime import Runtime

from signoff.chat import phrases
from signoff.chat.commands import NAMES, arguments_of
from signoff.chat.context import ChatContext
from signoff.chat.state import SUPERVISOR, ChatState, Line, ProposedCommand
from signoff.chat.turn import propose
from signoff.graphs import registry
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord
from signoff.state.stages import ROUTED
from signoff.teams.do import drafts
from signoff.teams.do import phrases as keywords
from signoff.teams.do.drafts import Draft
from signoff.teams.do.message import Message
from signoff.teams.do.parse import drafts_of, with_argument

UNROUTED = """\
With no model, I pick a team by keywords and paths. Give me:

- a question and its files: `What is the notice period? contracts/`
- a symptom: `the tests fail since yesterday`
- a goal: `rename fetch to load`
- several at once: `find the bug, then rename fetch to load`
- a team file's name, or `/help`

A model would understand any wording, answer by itself, and write the reports and fixes: `/model PROVIDER:NAME`"""
DECIDE = "Words in passing decide nothing. `/list` shows what waits, and `/approve`, `/reject` or `/edit` settles it."
RUNS = "`/list` shows the runs and what waits for you, `/show` the last one, and `/budget` what was spent."
SMALL_TALK = {phrases.DECIDING: DECIDE, phrases.ABOUT_ME: UNROUTED, phrases.ABOUT_RUNS: RUNS}


async def route(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    ctx = runtime.context
    try:
        return _route(ctx, state, Message.read(state["message"], ctx.project))
    except BadInput as error:
        ctx.say(Line(kind="error", text=f"{error} /back drops the request." if state.get("draft") else str(error)))
        return {"next": "remember"}


def _route(ctx: ChatContext, state: ChatState, message: Message) -> ChatState:
    text, words = message.text, state.get("draft", [])
    takes_any_words = words[:1] == ["run"]  # a team's input may be "no", or a question about a file
    if words and (phrases.GIVING_UP.match(text) or (keywords.NOT_KNOWING.match(text) and not takes_any_words)):
        return _reply(ctx, "Dropped.")
    is_whole_request = message.documents and message.questions and text.endswith(("?", "？"))
    if words and (takes_any_words or not is_whole_request):
        return _answered(ctx, words, message)
    for phrase, reply in SMALL_TALK.items():
        if not message.places and phrase.match(text):
            return _reply(ctx, reply)
    runs = ctx.ledger.runs
    latest = next((runs.get(id) for id in state.get("runs", [])[-1:] if runs.exists(id)), None)
    found = drafts_of(text, ctx.project, registry.BUILT_IN, ctx.project.team_files())
    if latest and (follow_up := _follow_up(ctx, latest, message, found)):
        return follow_up
    if len(found) > 1:
        files = [draft.fields["file"] for draft in found if draft.kind == "team"]
        return _propose(["do", *arguments_of(ROUTED, {"goal": text, "teams": files})])
    return _complete(ctx, _on_top(ctx, found[0], latest)) if found else _reply(ctx, UNROUTED)


def _answered(ctx: ChatContext, words: list[str], answer: Message) -> ChatState:
    order = ctx.order(words)
    if order.target:
        return _add_sources(ctx, order.target, drafts.with_documents(answer))
    draft = Draft(order.kind, dict(order.fields))
    for question in _questions(ctx, draft)[:1] if answer.text else ():
        draft = draft.adding(question.fill(answer))
    return _complete(ctx, draft)


def _follow_up(ctx: ChatContext, run: RunRecord, message: Message, found: list[Draft]) -> ChatState | None:
    """The revision of the chat's latest run that the message asks for, if it does."""
    text, kinds = message.text, {draft.kind for draft in found}
    if run.kind == ROUTED and run.status == "waiting" and kinds == {"change"}:
        return _propose(["revise", run.id, "--then", text])
    if run.kind != "research" or "team" in kinds or len(found) > 1:
        return None
    if (phrases.ADDING if message.documents else phrases.ONE_MORE).search(text):
        return _add_sources(ctx, run, message)
    is_new = message.documents or message.logs or "change" in kinds or phrases.ABOUT_CODE.search(text)
    if message.questions and not is_new:
        drafts.refuse_unknown(message, ctx.project)
        return _propose(["revise", run.id, *arguments_of(run.kind, {"asks": message.questions})])
    return None


def _add_sources(ctx: ChatContext, run: RunRecord, message: Message) -> ChatState:
    """As subjects, if the run compares subjects."""
    compares = bool(ctx.ledger.artifacts.json(run.request).get("subjects"))
    if words := arguments_of(run.kind, drafts.sources(message, ctx.project, as_subjects=compares)):
        return _propose(["revise", run.id, *words])
    return _reply(ctx, drafts.WHERE, run.kind) | {"draft": ["revise", run.id]}


def _on_top(ctx: ChatContext, draft: Draft, latest: RunRecord | None) -> Draft:
    """A change starts from the work of the chat's latest run, approved or not."""
    if latest and draft.kind == "change":
        branches = {effect.state for effect in ctx.runs.get(latest.id).effects if effect.kind == "branch"}
        draft = draft.adding({"base": latest.id if branches & {"intended", "confirmed"} else None})
    return replace(draft, fields=with_argument(draft.fields, registry.request(draft.kind)))


def _questions(ctx: ChatContext, draft: Draft) -> list[drafts.Question]:
    return drafts.questions(draft, registry.request(draft.kind), ctx.project, has_model=bool(ctx.record.options.model))


def _complete(ctx: ChatContext, draft: Draft) -> ChatState:
    """Ask for the first thing that the command lacks, or else propose it."""
    words = [NAMES[draft.kind], *arguments_of(draft.kind, draft.fields)]
    for question in _questions(ctx, draft):
        return _reply(ctx, question.text, words[0]) | {"draft": words}
    return _propose(words)


def _propose(words: list[str]) -> ChatState:
    return propose(ProposedCommand(words=words, by="rules")) | {"speaker": SUPERVISOR}


def _reply(ctx: ChatContext, text: str, speaker: str = SUPERVISOR) -> ChatState:
    ctx.say(Line(kind="reply", text=text, speaker=speaker))
    return {"draft": [], "speaker": speaker, "next": "remember"}
