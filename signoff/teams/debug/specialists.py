"""The specialists that read the code and watch it run. None of them needs a model."""

from signoff.agents.job import Job
from signoff.teams.debug.investigation import Investigation
from signoff.teams.debug.localization import signals
from signoff.teams.debug.localization.coverage import cover
from signoff.teams.debug.localization.experiments import experiment
from signoff.teams.debug.localization.search import search as search_code
from signoff.teams.debug.localization.spectra import read_spectra, trace
from signoff.teams.debug.state import Findings
from signoff.tools.concurrency import in_thread
from signoff.tools.secrets import redact
from signoff.tools.source import Sources

NO_SPECTRA = (
    "The failing tests were not seen to run a function of the repository. They may fail on import, "
    "run the code in another process, panic in Go, or be in a language whose coverage is not read."
)
NO_EXPERIMENTS = (
    "No experiment ran: the failing tests are slow, pass alone, or reach outside their process, "
    "or this system cannot fork."
)


async def tracebacks(job: Job, investigation: Investigation) -> Findings:
    async with investigation.sources("tracebacks") as sources:
        return Findings(clues=list(signals.from_tracebacks(investigation.triage.program_failures, sources)))


async def search(job: Job, investigation: Investigation) -> Findings:
    async with investigation.sources("search") as sources:
        clues = await search_code(
            investigation.scratch,
            investigation.base,
            sources,
            investigation.request.symptom,
            investigation.triage.program_failures[:5],
        )
    return Findings(clues=clues)


async def coverage(job: Job, investigation: Investigation) -> Findings:
    assert investigation.first_run
    plain, triage = investigation.first_run, investigation.triage
    async with investigation.suite("coverage") as suite:
        sources, events = Sources(suite.copy), []
        if plain.pytest:
            events = await trace(suite, plain, triage.failing, reorder=not triage.order_dependent)
            spectra, notes = await in_thread(read_spectra, events, sources), list[str]()
        else:
            spectra, notes = await cover(suite, plain, triage.failing)
        clues = [*signals.from_spectra(spectra), *signals.from_names(spectra, sources)]
    if not clues:
        return Findings(notes=notes or [NO_SPECTRA])
    return Findings(clues=clues, spectra=job.put({"events": events}) if events else None)


async def experiments(job: Job, investigation: Investigation) -> Findings:
    if not (investigation.first_run and investigation.findings.spectra):
        return Findings()
    events = job.ledger.artifacts.json(investigation.findings.spectra)["events"]
    async with investigation.suite("experiments", confined=True) as suite:
        sources = Sources(suite.copy)
        spectra = await in_thread(read_spectra, events, sources)
        done = await experiment(suite, investigation.first_run, spectra, investigation.suspects)
        clues = list(signals.from_experiments(done, sources))
    for clue in clues:
        clue.note = redact(clue.note)  # it quotes the code
    return Findings(clues=clues, notes=[] if done else [NO_EXPERIMENTS])
