"""Making an approved effect happen once, whatever crashes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

from signoff.ledger.database import StorageError
from signoff.ledger.store import Ledger
from signoff.state.errors import Denied, Fenced, NotSent, SignoffError
from signoff.state.runs import Ask, Effect, EffectState, RunRecord
from signoff.state.tasks import Lease

SENDS = 3
BACKOFF = 0.5
ANSWERS: dict[str, EffectState] = {"arrived": "confirmed", "resend": "approved", "drop": "dropped"}
"""What a person can say of an effect in doubt, and where each moves it."""


class Suspend(Exception):
    """The caller waits for a person or for its children. Let it through."""


class Unfit(Exception):
    """The call was not made, and never will be as it stands. Its effect is dropped, with this reason."""


async def carry_out(
    ledger: Ledger,
    run: RunRecord,
    effect: Effect,
    send: Callable[[], Awaitable[Any]],
    look: Callable[[], Awaitable[bool]] | None = None,
    lease: Lease | None = None,
) -> Any:
    """The receipt. `look` says whether the target already shows the effect, where that can be seen."""

    def guard() -> AbstractContextManager[Any]:
        return ledger.attempts.holding(lease) if lease else ledger.runs.current(run.id, run.revision)

    trouble, tries = "The process stopped before it had a reply.", 0
    while effect.state not in ("confirmed", "dropped"):
        if effect.state == "submitted" and look and await look():
            return ledger.effects.move(run.id, effect, "confirmed").receipt
        if effect.state == "submitted" and not (look or effect.action.idempotent):
            with guard():
                ask = _reconcile(effect, lease, trouble)
                asked = ledger.pauses.latest(run.id, ask.slot)  # its answer stands, however it was worded
                pause = asked if asked and asked.state in ("open", "answered") else ledger.pauses.ask(run, ask)
                if pause.state != "open":
                    effect = ledger.effects.move(run.id, effect, ANSWERS[pause.text])
                    continue
            raise Suspend  # outside the transaction, which must commit the question
        if tries == SENDS:
            raise SignoffError(f"{trouble} When that is put right, run: signoff resume {run.id}")
        await asyncio.sleep(BACKOFF * tries**2)
        tries += 1
        with guard():
            unsent = effect.state != "submitted"
            if effect.state == "intended":
                effect = ledger.effects.move(run.id, effect, "approved")
            effect = ledger.effects.move(run.id, effect, "submitted")
        try:
            receipt = await send()
        except (StorageError, Fenced):
            raise
        except Unfit as error:
            effect = ledger.effects.move(run.id, effect, "dropped", str(error))
        except NotSent as error:
            trouble, tries = str(error), tries if error.passing else SENDS
            if unsent:
                effect = ledger.effects.move(run.id, effect, "approved")
        except Exception as error:
            trouble = str(error) or type(error).__name__
        else:
            effect = ledger.effects.move(run.id, effect, "confirmed", receipt)
    if effect.state == "dropped":
        raise Denied(effect.receipt or f"A person dropped the {effect.action.kind} effect on {effect.action.shown}.")
    return effect.receipt


def _reconcile(effect: Effect, lease: Lease | None, trouble: str) -> Ask:
    return Ask(
        kind="reconcile",
        slot=f"reconcile:{effect.key}:{effect.sends}",
        task=lease.task if lease else None,
        summary=f"Did the {effect.action.kind} call to {effect.action.shown} arrive? Look for the key {effect.key}",
        notes=[trouble],
        choices=list(ANSWERS),
    )
