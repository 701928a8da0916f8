"""A decision is one ledger write. Whoever drives the run next acts on it."""

import json
from typing import Any

from signoff.ledger.store import Ledger
from signoff.state import answers
from signoff.state.contract import pretty
from signoff.state.errors import BadInput, Stale
from signoff.state.runs import LIVE, Ask, Delivery, Options, Pause, RunRecord, Verdict
from signoff.state.views import PendingView
from signoff.tools import schemas

MIN_DIGEST = 8


def choose(ledger: Ledger, run: RunRecord, verdict: Verdict, id: str | None, digest: str | None) -> Pause:
    """The one pending item that the decision is about."""
    pauses = ledger.pauses.open(run.id) if run.status in LIVE else []
    if not pauses:
        raise Stale(f"Nothing is pending: {_what_happened(ledger, run)}")
    if id:
        pauses = [pause for pause in pauses if id in (pause.id, pause.ask.task)]
        if not pauses and any(pause.id == id for pause in ledger.pauses.all(run.id)):
            raise Stale(f"This changed since you opened it: item {id} no longer waits. See: signoff show {run.id}")
        if not pauses:
            raise BadInput(f"No pending item has the id '{id}'. `signoff show {run.id}` lists them.")
    if digest is not None:
        pauses = [pause for pause in pauses if len(digest) >= MIN_DIGEST and pause.ask.digest.startswith(digest)]
        if not pauses:
            raise Stale(f"What is pending is not what that digest stood for. Look again: signoff show {run.id}")
    fitting = [pause for pause in pauses if settles(verdict, pause.ask)]
    if not fitting:
        command = f"approve {run.id}" if pauses[0].ask.kind == "approval" else f"answer {run.id} TEXT"
        raise BadInput(f"What is pending is of the kind '{pauses[0].ask.kind}'. Settle it with: signoff {command}")
    if len(fitting) > 1:
        listed = "".join(f"\n  --id {pause.id}  {ledger.views.pending(run.id, pause).summary}" for pause in fitting)
        raise BadInput(f"{len(fitting)} items are pending. Pick one:{listed}")
    return fitting[0]


def settles(verdict: Verdict, item: Ask | PendingView) -> bool:
    """Whether the item can take this verdict."""
    if verdict == "answered":
        return item.kind != "approval" or item.answer_schema is not None
    return item.kind == "approval" or (verdict, item.kind) == ("rejected", "question")


def check_approver(run: RunRecord, pause: Pause, verdict: Verdict, person: str | None) -> None:
    """Hold a decision that lets something happen to the run's rule. `person` is None for a program.

    Anyone may edit, send back, reject or answer a question: none of those publishes anything.
    """
    releases = verdict == "approved" or (verdict == "answered" and pause.ask.kind != "question")
    if releases and (rule := run.options.approver_rule) and not (person and run.options.may_approve(person)):
        raise BadInput(f"{rule} You are {person}." if person else f"{rule} A program cannot stand in for them.")


def with_approvers(old: Options, given: dict[str, Any]) -> dict[str, Any]:
    """The rule on who approves, from a run's flags. One that stands can be tightened, and never loosened."""
    named = given.get("approver") or old.approver
    names = [*dict.fromkeys(str(name).strip() for name in ([named] if isinstance(named, str) else named))]
    if not all(names):
        raise BadInput("--approver needs a name: an account's, or one that `signoff people` lists.")
    if old.approver and not {*map(str.casefold, names)} <= {*map(str.casefold, old.approver)}:
        raise BadInput(f"{old.approver_rule} Nobody can be added later. To choose another approver, start anew.")
    other = given.get("other_approver") or old.other_approver
    if (names or other) and given.get("yes"):
        raise BadInput("--yes cannot approve a run that needs a certain person's approval. Leave it out.")
    return {"approver": names, "other_approver": other}


def started_by(options: Options, person: str) -> Options:
    options = options.model_copy(update={"started_by": person})
    if options.approver and not any(map(options.may_approve, options.approver)):
        raise BadInput(f"Nobody could approve this: {person} starts it, and is its only approver. Name someone else.")
    return options


def _what_happened(ledger: Ledger, run: RunRecord) -> str:
    decided = [pause for pause in ledger.pauses.all(run.id) if pause.decider]
    made = [effect.action.shown for effect in ledger.effects.all(run.id) if effect.state == "confirmed"]
    status = ledger.runs.status(run)
    return " ".join(
        [
            f"run {run.id} is {status}.",
            *(f"Its last item was {pause.state} by {pause.decider}." for pause in decided[-1:]),
            *([f"Already done: {', '.join(made)}."] if made else []),
            *([f"To go on: signoff resume {run.id}"] if status in ("interrupted", "failed") else []),
        ]
    )


def record(
    ledger: Ledger,
    run: RunRecord,
    pause: Pause,
    verdict: Verdict,
    text: str,
    by: str,
    edited: Delivery | None = None,
    stage: str | None = None,
) -> None:
    """`edited` is the delivery that takes the place of an edited one. `stage` is sent back in place of the authors,
    or is the one whose delivery was edited: it is then made again, and so is all that was built on it."""
    if stage and (verdict not in ("redo", "edited") or pause.ask.task):
        raise BadInput("--stage goes with `reject --redo`, on the result of a run. Leave it out.")
    if verdict == "answered":
        text = _answer(pause, text)
    with ledger.transaction(run.id):
        ledger.pauses.settle(run.id, pause, verdict, text, by)
        if verdict == "edited" and pause.ask.task:
            notes = [note.replace("It runs: ", "Before the edit, it would run: ") for note in pause.ask.notes]
            content = _edited_json(pause, ledger.events.unmasked(run.id, text))
            ask = pause.ask.model_copy(update={"content": content, "notes": notes})
            ledger.pauses.add(run, ask, pause.origin)
        if verdict == "redo":
            authors = [ledger.stages.find(run, stage).id] if stage else pause.ask.authors
            ledger.stages.send_back(run, authors, text or "A person sent this back, and gave no reason.")
        if verdict == "rejected" and pause.ask.kind == "question" and pause.ask.task:
            ledger.tasks.close(run.id, [pause.ask.task], "cancelled", f"A person rejected it. {text}".strip())
        if edited and edited.lasting:
            ledger.memory.keep(run.id, stage or "", edited.lasting)
            ledger.events.add(run.id, "edit kept", id=pause.id)
        if edited and stage:
            ledger.stages.refresh(run, ledger.stages.find(run, stage))
            edited = None
        if verdict in ("redo", "edited") and not pause.ask.task:
            ledger.effects.drop_unsent(run.id)
            ledger.runs.change(run.id, delivery=ledger.artifacts.put(run.id, edited) if edited else None)
        ledger.runs.signal(run.id)


def _answer(pause: Pause, text: str) -> str:
    choices = {choice.casefold(): choice for choice in pause.ask.choices}
    if not text.strip():
        raise BadInput("The answer is empty. Give it as text.")
    if choices and text.strip().casefold() not in choices:
        raise BadInput(f"'{text}' is not one of the choices: {', '.join(pause.ask.choices)}.")
    if (schema := pause.ask.answer_schema) and (wrong := schemas.complaint(schema, answers.read(text, schema))):
        way = "Approve, edit or reject it, or give" if pause.ask.kind == "approval" else "Give"
        raise BadInput(f"The answer does not fit: {wrong}. {way} JSON that fits its `answer_schema`.")
    return choices.get(text.strip().casefold(), text)


def _edited_json(pause: Pause, text: str) -> str:
    if (schema := pause.ask.edit_schema) is False:
        raise BadInput("This item cannot be edited. Approve it or reject it.")
    try:
        new: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The edit is not valid JSON: {error}. Nothing changed.") from None
    if not isinstance(new, dict):
        raise BadInput("The edit must be a JSON object, as the original is. Nothing changed.")
    if isinstance(schema, dict) and (unfit := schemas.complaint(schema, new)):
        raise BadInput(f"The edit does not fit: {unfit}. Nothing changed.")
    if pause.ask.authors:  # a task's gate: what is left out stays as it was
        old = json.loads(pause.ask.content)
        if wrong := [key for key, value in new.items() if key not in old or type(value) is not type(old[key])]:
            raise BadInput(f"The edit cannot set '{wrong[0]}' so. It takes goal (text), inputs and needs (objects).")
        new = old | new
    return pretty(new)
