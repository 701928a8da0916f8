"""The specialists that read the code and watch it run. None of them needs a model."""

from signoff.agents.job import Job
from signoff.nodes.debug.bench import Bench
from signoff.state.debug import Findings
from signoff.tools.concurrency import in_thread
from signoff.tools.faults import signals
from signoff.tools.faults.experiments import experiment
from signoff.tools.faults.search import search as search_code
from signoff.tools.faults.source import Sources
from signoff.tools.faults.spectra import read_spectra, trace
from signoff.tools.secrets import redact

NO_SPECTRA = (
    "The failing tests were not seen to run a function of the repository. They may fail on import, "
    "run the code in another process, or import an installed copy of it."
)
NO_EXPERIMENTS = (
    "No experiment ran: the failing tests are slow, pass alone, or reach outside their process, "
    "or this system cannot fork."
)


async def tracebacks(job: Job, bench: Bench) -> Findings:
    async with bench.sources("tracebacks") as sources:
        return Findings(clues=list(signals.from_tracebacks(bench.triage.faults, sources)))


async def search(job: Job, bench: Bench) -> Findings:
    async with bench.sources("search") as sources:
        clues = await search_code(bench.scratch, bench.base, sources, bench.request.symptom, bench.triage.faults[:5])
    return Findings(clues=clues)


async def coverage(job: Job, bench: Bench) -> Findings:
    assert bench.first_run
    async with bench.suite("coverage") as suite:
        events = await trace(suite, bench.first_run, bench.triage.failing, reorder=not bench.triage.order_dependent)
        sources = Sources(suite.copy)
        spectra = await in_thread(read_spectra, events, sources)
        clues = [*signals.from_spectra(spectra), *signals.from_names(spectra, sources)]
    return Findings(clues=clues, spectra=job.put({"events": events})) if clues else Findings(notes=[NO_SPECTRA])


async def experiments(job: Job, bench: Bench) -> Findings:
    if not (bench.first_run and bench.findings.spectra):
        return Findings()
    events = job.ledger.artifacts.json(bench.findings.spectra)["events"]
    async with bench.suite("experiments") as suite:
        sources = Sources(suite.copy)
        spectra = await in_thread(read_spectra, events, sources)
        done = await experiment(suite, bench.first_run, spectra, bench.suspects)
        clues = list(signals.from_experiments(done, sources))
    for clue in clues:
        clue.note = redact(clue.note)  # it quotes the code
    return Findings(clues=clues, notes=[] if done else [NO_EXPERIMENTS])
