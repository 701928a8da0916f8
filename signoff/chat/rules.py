"""Plain routing, for a chat with no model: keywords and paths pick a team, and what it lacks is asked for."""

from langgraph.runtime import Runtime

from signoff.chat import drafts, phrases, project
from signoff.chat.context import ChatContext
from signoff.chat.drafts import flags
from signoff.chat.reading import Message
from signoff.chat.state import SUPERVISOR, ChatState, Line, ProposedCommand, split
from signoff.chat.turn import propose
from signoff.state.errors import BadInput

UNROUTED = """\
With no model, I pick a team by keywords and paths. Give me:

- a question and its files: `What is the notice period? contracts/`
- a symptom: `the tests fail since yesterday`
- a goal: `rename fetch to load`
- a team file's name, or `/help`

A model would understand any wording, answer by itself, and write the reports and fixes: `/model PROVIDER:NAME`"""
DECIDE = "Words in passing decide nothing. `/list` shows what waits, and `/approve`, `/reject` or `/edit` settles it."
RUNS = "`/list` shows the runs and what waits for you, `/show` the last one, and `/budget` what was spent."
SMALL_TALK = {phrases.DECIDING: DECIDE, phrases.ABOUT_ME: UNROUTED, phrases.ABOUT_RUNS: RUNS}


async def route(state: ChatState, runtime: Runtime[ChatContext]) -> ChatState:
    ctx = runtime.context
    try:
        return _route(ctx, state, Message.read(state["message"], ctx.folder))
    except BadInput as error:
        ctx.say(Line(kind="error", text=str(error)))
        return {"next": "remember"}


def _route(ctx: ChatContext, state: ChatState, message: Message) -> ChatState:
    text, draft = message.text, state.get("draft", [])
    takes_any_words = draft[:1] == ["run"]  # a team's input may be "no", or a question about a file
    if draft and (phrases.GIVING_UP.match(text) or (phrases.NOT_KNOWING.match(text) and not takes_any_words)):
        return _reply(ctx, "Dropped.")
    is_whole_request = message.documents and message.questions and text.endswith(("?", "？"))
    if draft and (takes_any_words or not is_whole_request):
        return _complete(ctx, drafts.answered(ctx, draft, message))
    for phrase, reply in SMALL_TALK.items():
        if not message.places and phrase.match(text):
            return _reply(ctx, reply)
    words = _by_name(ctx, message) or _by_keywords(ctx, message, _research_to_follow(ctx, state))
    return _complete(ctx, words) if words else _reply(ctx, UNROUTED)


def _complete(ctx: ChatContext, words: list[str]) -> ChatState:
    """Ask for the first thing that the command lacks, or else propose it."""
    if gap := drafts.first_gap(ctx, words):
        return _reply(ctx, gap.question, "research" if words[0] == "revise" else words[0]) | {"draft": words}
    return propose(ProposedCommand(words=words, by="rules")) | {"speaker": SUPERVISOR}


def _reply(ctx: ChatContext, text: str, speaker: str = SUPERVISOR) -> ChatState:
    ctx.say(Line(kind="reply", text=text, speaker=speaker))
    return {"draft": [], "speaker": speaker, "next": "remember"}


def _research_to_follow(ctx: ChatContext, state: ChatState) -> str | None:
    """The chat's latest run, if that is research."""
    ids, runs = state.get("runs", []), ctx.ledger.runs
    return ids[-1] if ids and runs.exists(ids[-1]) and runs.get(ids[-1]).kind == "research" else None


def _by_name(ctx: ChatContext, message: Message) -> list[str]:
    """A team file that the message names, or a team's name alone. A team with no keywords also takes `NAME WORDS`."""
    first, _, rest = message.text.partition(" ")
    if (name := first.lower()) in ctx.front.forms and (not rest or name not in drafts.GAPS):
        return [name, rest] if rest else [name]
    for team in project.team_files(ctx.folder):
        if message.names(team.path, team.name):
            return ["run", team.path, *flags("--input", [word for word in split(message.text) if "=" in word[1:]])]
    return []


def _by_keywords(ctx: ChatContext, message: Message, research: str | None) -> list[str]:
    """The words of a command, which may still lack something, or none. `research` is the run to follow up on."""
    text, questions = message.text, message.questions
    if research and (phrases.ADDING if message.documents else phrases.ONE_MORE).search(text):
        return ["revise", research, *drafts.more_sources(ctx, message, research)]
    if message.documents and (questions or phrases.COMPARING.search(text)):
        return _research(ctx, message)
    asks_more = research and questions and not phrases.ABOUT_CODE.search(text)
    if message.logs or (phrases.DEBUGGING.search(text) and not asks_more and not phrases.CHANGING.match(text)):
        return ["debug", text, *flags("--test", message.test_command), *flags("--log", message.logs[:1])]
    if phrases.CHANGING.match(text) or phrases.FIXING.match(text):
        return ["change", text, *flags("--test", message.test_command)]
    drafts.refuse_unknown(ctx, message)
    if research and asks_more:
        return ["revise", research, *flags("--ask", questions)]
    return _research(ctx, message) if questions or message.documents else []


def _research(ctx: ChatContext, message: Message) -> list[str]:
    return ["research", *drafts.new_sources(ctx, message), *flags("--ask", message.questions)]
