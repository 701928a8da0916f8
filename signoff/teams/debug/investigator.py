"""A model explains the failure, and puts each explanation to the test."""

from contextlib import suppress

from signoff.agents.job import Job
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.state import Clue, Findings

GOAL = (
    "Find the root cause of the failure described below. Read the failing test and the code, watch it run where that "
    "helps, and put your explanation to the test with `experiment`. Answer as soon as one is confirmed, or when you "
    "have run out of ideas. The finished fix is the next step."
)


async def investigate(job: Job, investigation: Investigation) -> Findings:
    from signoff.agents.model.errors import BadAnswer  # a run with no model does not pay for these imports
    from signoff.teams.debug.author import author

    written = investigation.reproduction
    async with author(job, investigation, written.conversation if written else None) as model:
        with suppress(BadAnswer):  # it ran out of turns, and its experiments stand
            await model.step({"Your task": GOAL} | await model.evidence())
    clues = [
        Clue(**place.plain(), signal="hypothesis", strength=1, note=f"Confirmed: {each.hypothesis.claim}")
        for each in model.tried
        if each.verdict == "confirmed"
        for place in each.places
    ]
    return Findings(tried=model.tried, clues=clues, conversation=model.conversation())
