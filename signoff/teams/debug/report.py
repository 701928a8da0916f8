"""What the team hands back: the result, the page that the person reads, and the branch."""

import re
from collections.abc import Iterator

from signoff.nodes import branches, repository
from signoff.runtime.context import TeamContext
from signoff.state.coding import Review
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.runs import Delivery
from signoff.state.tasks import GAPS
from signoff.state.testing import Verification
from signoff.teams.debug import fixing
from signoff.teams.debug.diagnosis import code, diagnosis, fenced, literal, markdown
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Checked, Patch, Reproduction
from signoff.tools import git
from signoff.tools.secrets import redact


async def compose(ctx: TeamContext, by_a_person: tuple[Patch, Checked] | None = None) -> Delivery:
    investigation = Investigation(ctx)
    patch, checked = by_a_person or _accepted(investigation)
    if (author := investigation.accepted) and checked and not by_a_person:
        upheld = investigation.verified(f"review[{author}]")
        ctx.ledger.tasks.credit(ctx.run.id, ctx.stage.prefix + author, {"tests": checked.tested, "review": upheld})
    diff = await investigation.changes(patch) if patch else None
    culprit = investigation.findings.culprit
    cause, confidence = _cause(investigation, culprit and await investigation.title(culprit))
    if patch and checked and checked.tested and investigation.triage.steady:
        cause, confidence = patch.cause or cause or await _where(investigation, patch), 0.9
    written = investigation.reproduction
    refused = [
        {"diff": await investigation.diff(author), "reason": investigation.setback(author) or ""}
        for author in investigation.authors
        if author != investigation.accepted
    ]
    result = {
        "mode": _mode(investigation),
        "triage": investigation.triage.model_dump(mode="json", exclude={"run"}),
        "suspects": [suspect.plain() for suspect in investigation.suspects],
        "root_cause": cause,
        "confidence": confidence,
        "ruled_out": investigation.ruled_out,
        "similar_cases": investigation.findings.similar_cases,
        "culprit": culprit if investigation.committed(culprit) else None,
        "patch": diff,
        "summary": patch and patch.summary,
        "tested": bool(checked and checked.tested),
        "refused": refused,
        "reproduction": written and {"test": redact(written.test), "diff": await _new_test(investigation, written)},
    }
    sections = diagnosis(investigation) | {
        "The failing test": await _failing_test(investigation, with_diff=not patch),
        "Root cause": literal(cause or "", 1000),
        "Patches that did not get through": "\n".join(f"- {literal(each['reason'], 200)}" for each in refused),
        "Fix": _fix(investigation, patch, checked, diff or "", reviewed=not by_a_person) if patch and checked else "",
    }
    revision = f"-{ctx.run.revision}" if ctx.run.revision > 1 else ""
    branch = investigation.request.branch or f"signoff/fix-{ctx.run.id}{revision}"
    delivery = Delivery(
        result=result,
        content="\n\n".join([markdown(sections), *map(literal, investigation.findings.notes), _footer(investigation)]),
        gaps=list(_gaps(investigation, checked)),
        authors=[investigation.accepted] if investigation.accepted else [],
    )
    if patch and checked:
        found = checked.verification or Verification(tested=checked.tested)
        delivery.result |= {"verification": found.plain(), "base_moved": None}
        delivery.gaps += found.model_copy(update={"doubt": ""}).gaps()  # `_gaps` says that it is not tested
        tip = repository.tip(ctx, investigation.request, investigation.head, branch, patch.commit, found)
        await branches.offer(ctx, delivery, tip, repository.SCRATCH, [*found.notes()] if checked.verification else [])
    return delivery


async def edit(ctx: TeamContext, text: str) -> Delivery:
    """The person's own version of the diff, in the page or alone, is tested as any other patch is."""
    investigation = Investigation(ctx)
    blocks = re.findall(r"(?ms)^(`{3,})diff\r?\n(.*?)^\1\r?$", text)
    diff = blocks[-1][1] if blocks else text
    try:
        tree = await investigation.scratch.apply(diff.encode(), investigation.start, "--recount")
    except git.GitError as error:
        raise BadInput(f"The edited diff does not apply, so nothing changed: {error}") from None
    patch = Patch(commit=tree, summary="Edited by a person.")
    patch.commit = await investigation.scratch.commit(
        tree, investigation.base, await fixing.message(investigation, patch)
    )
    return await compose(ctx, (patch, await fixing.verify(investigation, patch.commit)))


def _accepted(investigation: Investigation) -> tuple[Patch | None, Checked | None]:
    if not (author := investigation.accepted):
        return None, None
    return Patch.model_validate(investigation.output(author)), Checked.model_validate(
        investigation.output(f"test[{author}]")
    )


def _cause(investigation: Investigation, culprit: str | None) -> tuple[str | None, float]:
    """Only what a check has shown is called the cause. Confidence is otherwise that in the first suspect."""
    share = investigation.suspects[0].share if investigation.suspects else 0
    if investigation.triage.verdict == "environment":
        reasons = dict.fromkeys(each.environment for each in investigation.triage.failures if each.environment)
        return f"The environment: {'; '.join(reasons)}.", 0.8
    if investigation.confirmed:
        return investigation.confirmed.hypothesis.claim, 0.9
    if culprit and (later := investigation.findings.broke_later):
        return f"Some of the tests fail since {culprit}. It does not explain {listed(later, 5)}.", 0.5
    if culprit:
        return f"The tests fail since {culprit}.", 0.9
    return None, min(share, 0.9)


async def _where(investigation: Investigation, patch: Patch) -> str | None:
    """What a patch that turned the failing tests green shows, when nobody has explained it."""
    places = [
        f"{each.file}:{each.line}" if each.function.startswith("<") else f"{each.function} ({each.file}:{each.line})"
        for each in await investigation.places(patch.commit)
    ]
    return f"The failing tests pass with a change to {listed(places, 5)}." if places else None


async def _new_test(investigation: Investigation, written: Reproduction) -> str:
    return (await investigation.scratch.diff(investigation.start, written.commit)).decode(errors="replace")


async def _failing_test(investigation: Investigation, *, with_diff: bool) -> str:
    if not (written := investigation.reproduction):
        attempt = investigation.tasks.get("reproduce")
        return f"None could be written. {literal(attempt.error, 600)}" if attempt else ""
    text = f"No test showed the report, so an agent added one to {listed([code(file) for file in written.files])}."
    text += " Check that the failure under Triage is the one that you reported."
    if not investigation.given_test:
        text += f" You gave no --test, so the model chose the command: {code(redact(written.test))}."
    return f"{text}\n\n{fenced(await _new_test(investigation, written), 'diff')}" if with_diff else text


def _mode(investigation: Investigation) -> str:
    return (
        "worker" if investigation.request.worker else "model" if investigation.access.run.options.model else "keyless"
    )


def _footer(investigation: Investigation) -> str:
    if model := investigation.access.run.options.model:
        return f"Made with the model {literal(model)}."
    if investigation.request.worker:
        return "Diagnosed without a model. Patches came from your --worker, and no reviewer read them."
    wanted = "a fix other than the revert" if investigation.accepted else "a patch"
    return f"Made without a model. For {wanted}, add --model or --worker."


def _fix(investigation: Investigation, patch: Patch, checked: Checked, diff: str, *, reviewed: bool) -> str:
    lines = [f"- {line}" for line in checked.results]
    if reviewed and investigation.verified(task := f"review[{investigation.accepted}]"):
        summary = Review.model_validate(investigation.output(task)).summary
        lines.append(f"- The reviewer has no objection. {literal(summary, 1000)}")
    return "\n\n".join(filter(None, [literal(patch.summary, 2000), "\n".join(lines), fenced(diff, "diff")]))


def _gaps(investigation: Investigation, checked: Checked | None) -> Iterator[str]:
    for record in investigation.tasks.values():
        if record.status in GAPS and record.status != "skipped" and record.cause != "refused":
            yield f"{record.id} did not finish. {record.error}"
    verdict = investigation.triage.verdict
    if checked and not checked.tested:
        yield f"The patch has not passed a test command. {checked.results[-1]}"
    elif checked and verdict == "unreproduced":
        yield "No test failed before the patch, so passing them does not show that it mends the failure."
    elif not checked and any(author != "revert" for author in investigation.authors):
        yield "No patch got through. The diagnosis stands alone."
    if verdict == "environment":
        yield "The program was not examined. Mend the environment, and run this again."
    elif verdict == "flaky":
        yield "No patch was tried, because a flaky test cannot show that one works. Make it fail steadily first."
    elif verdict == "hangs" and not checked:
        seconds = investigation.request.timeout
        yield f"The test command was stopped after {seconds:g} s. If it needs longer, raise --timeout."
    elif not investigation.suspects and not checked:
        more = "a commit that passed with --good" if investigation.request.test else "a failing test with --test"
        yield f"No evidence points into the repository. Pass {more}, or a stack trace with --log."
