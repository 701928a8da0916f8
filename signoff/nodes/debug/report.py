"""What the team hands back: the result, the page that the person reads, and the branch."""

import re
from collections.abc import Iterator

from signoff.nodes import publishing
from signoff.nodes.debug import fixing
from signoff.nodes.debug.bench import REFUSED, SCRATCH, Bench
from signoff.nodes.debug.diagnosis import diagnosis, fenced, literal, markdown
from signoff.nodes.scene import Scene
from signoff.state.coding import Review
from signoff.state.debug import Checked, Patch
from signoff.state.display import listed
from signoff.state.errors import BadInput
from signoff.state.runs import Delivery
from signoff.state.tasks import GAPS
from signoff.tools import git


async def compose(scene: Scene, by_a_person: tuple[Patch, Checked] | None = None) -> Delivery:
    bench = Bench(scene)
    patch, checked = by_a_person or _accepted(bench)
    diff = await bench.changes(patch) if patch else None
    culprit = bench.findings.culprit
    cause, confidence = _cause(bench, culprit and await bench.title(culprit))
    refused = [
        {"diff": await bench.diff(author), "reason": bench.setback(author) or ""}
        for author in bench.authors
        if author != bench.accepted
    ]
    result = {
        "mode": _mode(bench),
        "triage": bench.triage.model_dump(mode="json", exclude={"run"}),
        "suspects": [suspect.plain() for suspect in bench.suspects],
        "root_cause": cause,
        "confidence": confidence,
        "ruled_out": bench.ruled_out,
        "similar_cases": bench.findings.similar_cases,
        "culprit": culprit if bench.committed(culprit) else None,
        "patch": diff,
        "summary": patch and patch.summary,
        "tested": bool(checked and checked.tested),
        "refused": refused,
    }
    sections = diagnosis(bench) | {
        "Root cause": literal(cause or "", 1000),
        "Patches that did not get through": "\n".join(f"- {literal(each['reason'], 200)}" for each in refused),
        "Fix": _fix(bench, patch, checked, diff or "", reviewed=not by_a_person) if patch and checked else "",
    }
    revision = f"-{scene.run.revision}" if scene.run.revision > 1 else ""
    branch = bench.request.branch or f"signoff/fix-{scene.run.id}{revision}"
    return Delivery(
        result=result,
        content="\n\n".join([markdown(sections), *map(literal, bench.findings.notes), _footer(bench)]),
        notes=await _notes(bench) if patch else [],
        gaps=list(_gaps(bench, checked)),
        actions=[publishing.branch(scene, bench.repo, branch, patch.commit, SCRATCH, base=bench.head)] if patch else [],
        authors=[bench.accepted] if bench.accepted else [],
    )


async def edit(scene: Scene, text: str) -> Delivery:
    """The person's own version of the diff, in the page or alone, is tested as any other patch is."""
    bench = Bench(scene)
    blocks = re.findall(r"(?ms)^(`{3,})diff\r?\n(.*?)^\1\r?$", text)
    diff = blocks[-1][1] if blocks else text
    try:
        tree = await bench.scratch.apply(diff.encode(), bench.base, "--recount")
    except git.GitError as error:
        raise BadInput(f"The edited diff does not apply, so nothing changed: {error}") from None
    commit = await bench.scratch.commit(tree, bench.base, f"Fix {bench.subject}")
    return await compose(
        scene, (Patch(commit=commit, summary="Edited by a person."), await fixing.verify(bench, commit))
    )


def _accepted(bench: Bench) -> tuple[Patch | None, Checked | None]:
    if not (author := bench.accepted):
        return None, None
    return Patch.model_validate(bench.output(author)), Checked.model_validate(bench.output(f"test[{author}]"))


def _cause(bench: Bench, culprit: str | None) -> tuple[str | None, float]:
    """Only what a check has shown is called the cause. Confidence is otherwise that in the first suspect."""
    share = bench.suspects[0].share if bench.suspects else 0
    if bench.triage.verdict == "environment":
        reasons = dict.fromkeys(each.environment for each in bench.triage.failures if each.environment)
        return f"The environment: {'; '.join(reasons)}.", 0.8
    if bench.confirmed:
        return bench.confirmed.hypothesis.claim, 0.9
    if culprit:
        return f"The tests fail since {culprit}.", 0.9
    return None, min(share, 0.9 if bench.findings.spectra else 0.5)


def _mode(bench: Bench) -> str:
    return "worker" if bench.request.worker else "model" if bench.access.run.options.model else "keyless"


def _footer(bench: Bench) -> str:
    if model := bench.access.run.options.model:
        return f"Made with the model {literal(model)}."
    if bench.request.worker:
        return "Diagnosed without a model. Patches came from your --worker, and no reviewer read them."
    bisect = "; for a bisect and a revert, --good" if bench.request.test and not bench.request.good else ""
    wanted = "a fix other than the revert" if bench.accepted else "a patch"
    return f"Made without a model. For {wanted}, add --model or --worker{bisect}."


def _fix(bench: Bench, patch: Patch, checked: Checked, diff: str, *, reviewed: bool) -> str:
    lines = [f"- {line}" for line in checked.results]
    if reviewed and bench.verified(task := f"review[{bench.accepted}]"):
        summary = Review.model_validate(bench.output(task)).summary
        lines.append(f"- The reviewer has no objection. {literal(summary, 1000)}")
    return "\n\n".join(filter(None, [literal(patch.summary, 2000), "\n".join(lines), fenced(diff, "diff")]))


async def _notes(bench: Bench) -> list[str]:
    head = bench.head
    notes = [await git.moved(bench.repo, head)]
    if files := await bench.scratch.changed(head, bench.base):
        notes.append(f"Below the fix, the branch has a commit with your uncommitted work: {listed(files, 8)}.")
    return list(filter(None, notes))


def _gaps(bench: Bench, checked: Checked | None) -> Iterator[str]:
    for record in bench.tasks.values():
        if record.status in GAPS and record.status != "skipped" and not record.error.startswith(REFUSED):
            yield f"{record.id} did not finish. {record.error}"
    verdict = bench.triage.verdict
    if checked and not checked.tested:
        yield f"The patch has not passed a test command. {checked.results[-1]}"
    elif checked and verdict == "unreproduced":
        yield "No test failed before the patch, so passing them does not show that it mends the failure."
    elif not checked and any(author != "revert" for author in bench.authors):
        yield "No patch got through. The diagnosis stands alone."
    if verdict == "environment":
        yield "The program was not examined. Mend the environment, and run this again."
    elif verdict == "flaky":
        yield "No patch was tried, because a flaky test cannot show that one works. Make it fail steadily first."
    elif verdict == "hangs" and not checked:
        yield f"The test command was stopped after {bench.request.timeout:g} s. If it needs longer, raise --timeout."
    elif not bench.suspects and not checked:
        more = "a commit that passed with --good" if bench.request.test else "a failing test with --test"
        yield f"No evidence points into the repository. Pass {more}, or a stack trace with --log."
