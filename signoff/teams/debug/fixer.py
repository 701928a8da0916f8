"""The role that writes a patch: the user's worker, or the model that investigated."""

from signoff.agents.coder import write_code
from signoff.agents.job import Job
from signoff.state.coding import Coder, CodingTask
from signoff.teams.debug import fixing
from signoff.teams.debug.diagnosis import briefing
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Patch
from signoff.tools import process
from signoff.tools.secrets import redact

CHECKOUTS = {
    "patch": "Your checkout holds your last patch. Go on from it, and undo what was wrong in it.",
    "experiment": "Your checkout holds the edit of your confirmed experiment. If it is a finished fix, just answer.",
    "nothing": "Your checkout holds none of your earlier edits to the code.",
}


async def fix(job: Job, investigation: Investigation) -> Patch:
    patch = await (_by_the_worker if investigation.request.worker else _by_the_model)(job, investigation)
    message = await fixing.message(investigation, patch)
    patch.commit = await investigation.scratch.commit(patch.commit, investigation.base, message)
    return patch


async def _by_the_worker(job: Job, investigation: Investigation) -> Patch:
    request = investigation.request
    assert request.worker
    failing = investigation.triage.failing[:50]
    task = CodingTask(
        id=job.task.id,
        goal=fixing.GOAL,
        context=briefing(investigation),
        feedback=[*job.task.inputs["feedback"], *job.feedback],
        inputs={"step": "fix", "test": request.test, "test_folder": request.folder or ".", "failing": failing},
        attempt=job.task.inputs["round"],
    )
    coder = Coder(command=process.split(request.worker))
    work = await write_code(job, investigation.coding, coder, task, investigation.base)
    fixing.require_finished(work.notes)
    return Patch(commit=work.commit, summary=work.notes.summary)


async def _by_the_model(job: Job, investigation: Investigation) -> Patch:
    from signoff.teams.debug.author import author  # a run with no model does not pay for its imports

    last, confirmed = f"fix#{job.task.inputs['round'] - 1}", investigation.confirmed
    before = Patch.model_validate(investigation.output(last)) if investigation.verified(last) else None
    if before and not await fixing.weakenings(investigation, before.commit):
        holds, earlier = "patch", before.commit
    elif confirmed and confirmed.commit:
        holds, earlier = "experiment", confirmed.commit
    else:
        holds, earlier = "nothing", investigation.base
    conversation = (before and before.conversation) or investigation.findings.conversation
    async with author(job, investigation, conversation, earlier) as model:
        said = "\n".join(str(each["data"]["content"]) for each in model.history.messages if each["type"] == "human")
        latest = job.task.inputs["round"] - 2  # it is told even if it is the same as the one before
        reasons = enumerate([*job.task.inputs["feedback"], *job.feedback])
        feedback = [text for at, text in reasons if text and (at == latest or text not in said)]
        texts = {
            "Your task": f"{fixing.GOAL} Give its `cause` in your answer.",
            "Why your earlier work was sent back": "\n\n".join(feedback),
            "Your checkout": CHECKOUTS[holds],
        }
        notes = await model.step(texts if conversation else texts | await model.evidence())
    fixing.require_finished(notes)
    summary, cause = (redact(text)[:2000] for text in (notes.summary, notes.cause))
    return Patch(commit=model.draft.journal.commit, summary=summary, cause=cause, conversation=model.conversation())
