"""Whether an answer is right, and if not, why not. The judge is never told which side gave it.

Failures are sorted into the three classes of MAST (Cemri and others, 2025), by rules over the ledger.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff.agents import python
from signoff.evals.facts import Facts
from signoff.evals.state import Case, Failure
from signoff.state import numerals
from signoff.state.contract import pretty
from signoff.state.errors import SignoffError
from signoff.state.tasks import Evidence, TaskRecord
from signoff.tools import process

CHECK_SECONDS = 600
NOBODY = "Nobody is here to answer. Go on with your best judgement."
"""What an eval says to a question that the case has no answer for."""
_STARTS_A_WORD = r"(?<![a-z0-9])(?<!\d[.,](?=\d))"  # and not a number's later digits, as the 5 of 30.5 are
_ENDS_A_WORD = r"(?![a-z0-9])(?!(?<=\d)[.,]\d)"


def complaint(case: Case, output: Any) -> str | None:
    if case.equals is not None and not same(output, case.equals):
        return f"The answer is {_short(output)}, not {_short(case.equals)}."
    for words in case.contains:
        if not says(output, words):
            return f"The answer lacks '{words}'."
    for words in case.excludes:
        if says(output, words):
            return f"The answer has '{words}'."
    if case.matches and not re.search(case.matches, pretty(output)):
        return f"The answer does not match {case.matches}."
    return None


async def by_check(check: Any, folder: Path, given: dict[str, Any]) -> str | None:
    """The complaint of the user's own check. One that breaks stops the eval, or it would pass for a wrong answer."""
    broken = "Finished runs are kept, so put it right and run the eval again."
    if callable(check):
        try:
            verdict = await python.call(check, given["output"])
        except Exception as error:
            raise SignoffError(f"The check of '{given['case']}' raised {error!r}. {broken}") from error
        if isinstance(verdict, str):
            return verdict or None
        return None if verdict is None or verdict else "Its check returned False."
    done = await process.run(check, cwd=folder, stdin=json.dumps(given).encode(), timeout=CHECK_SECONDS)
    if done.code not in (0, 1) or b"Traceback (most recent call last)" in done.stderr:
        raise SignoffError(f"The check of '{given['case']}' broke (exit {done.code}). {done.tail(600)}\n{broken}")
    return f"Its check refused the answer. {done.tail(300)}".strip() if done.code else None


def coverage(case: Case, quotes: list[Evidence]) -> float | None:
    found = [any(wanted == item.source or says(item.quote, wanted) for item in quotes) for wanted in case.evidence]
    return sum(found) / len(found) if found else None


def why_no_answer(facts: Facts) -> tuple[Failure, str]:
    """By the task that failed first, rather than those that it took down."""
    ended = [event.task for event in facts.events if event.kind in ("failed", "partial", "cancelled") and event.task]
    if not ended:
        return ("other", facts.run.error) if facts.run.error else ("specification", "No route led to the answer.")
    task = facts.tasks[ended[0]]
    failure: Failure = "other" if facts.outage() else _class_of(facts, task)
    return failure, f"{task.id}: {task.error}"


def _class_of(facts: Facts, task: TaskRecord) -> Failure:
    cause = facts.report(task).cause
    if cause == "wrong_agent" and facts.turns(task):
        return "specification"  # its share of the work does not fit the model's context
    has_parts = task.task.config.get("step", {}).keys() & {"for_each", "repeat", "tasks", "plan"}
    follows_handoffs = task.task.control and not has_parts
    if follows_handoffs or cause == "wrong_agent" or "may not hand off" in task.error:
        return "misalignment"
    hit_a_rule = cause in ("budget", "bad_plan", "invalid", "refused") or "its timeout" in task.error
    crashed = task.status == "failed" and task.attempts and not task.task.control and not hit_a_rule
    return "other" if crashed else "specification"


def why_wrong(facts: Facts, case: Case, answer: str, output: Any) -> tuple[Failure, str]:
    if not answer:  # a built-in team's, which no one task gives
        return "verification", ""
    if holder := _who_knew(facts, case, answer, output):
        return "misalignment", f"'{holder}' had it, and it was lost on the way."
    for pause in facts.pauses:
        if pause.ask.kind == "question" and pause.text == NOBODY:
            return "specification", f"The task left open: {pause.ask.summary}"
    if failed := next((task for task in facts.tasks.values() if task.status in ("failed", "partial")), None):
        return "verification", f"It was delivered although '{failed.id}' did not succeed."
    checked = any(task.task.config.get("step", {}).get("check") for task in facts.tasks.values())
    return "verification", "The run's own check let it pass." if checked else "The run has no check of its own."


def _who_knew(facts: Facts, case: Case, answer: str, output: Any) -> str | None:
    """An agent whose result holds what the answer lacks. Where models work, a script's output is only raw material."""
    wanted = [*case.contains, *(leaves(case.equals) if case.equals is not None else ())]
    lacking = [words for words in wanted if words.strip() and not says(output, words)]
    results = {
        id: report.output
        for id, report in facts.verified().items()
        if (id in facts.thinkers or not facts.thinkers) and not facts.tasks[id].task.config.get("proposes")
    }
    knowing = [id for id, result in results.items() if id != answer and any(says(result, words) for words in lacking)]
    return knowing[0] if knowing and len(results) > 1 else None


def same(output: Any, expected: Any) -> bool:
    """Letter case and spacing aside. Text that holds JSON counts as that value, and further fields are allowed."""
    if isinstance(output, str) and not isinstance(expected, str):
        with suppress(ValueError, RecursionError):
            output = json.loads(output.lower() if isinstance(expected, bool) else output)
    if isinstance(expected, dict):
        return isinstance(output, dict) and all(key in output and same(output[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return isinstance(output, list) and len(output) == len(expected) and all(map(same, output, expected))
    if isinstance(expected, str) and type(output) in (int, float) and (number := numerals.number(expected)) is not None:
        return bool(output == number)  # `equals: 1.50` is read as text
    if isinstance(expected, str):
        return _folded(pretty(output)) == _folded(expected)
    return bool(output == expected) and isinstance(output, bool) == isinstance(expected, bool)


def says(output: Any, words: str) -> bool:
    """Whole words and whole numbers only: 30 is not in 130, nor in 30.5."""
    wanted = _folded(words)
    before = _STARTS_A_WORD if re.match("[a-z0-9]", wanted) else ""
    after = _ENDS_A_WORD if re.search("[a-z0-9]$", wanted) else ""
    return any(re.search(before + re.escape(wanted) + after, _folded(text)) for text in leaves(output))


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield pretty(value)


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _short(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else f"{text[:120]}…"
