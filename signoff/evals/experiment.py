"""A finished eval as two LangSmith experiments on one dataset. Only a user's request leads here."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from langsmith import Client
from langsmith.utils import LangSmithError, LangSmithNotFoundError, get_env_var

from signoff.agents.tracing import scrubbed
from signoff.evals.state import ARMS, Case, Comparison, Trial
from signoff.evals.stats import MEASURES
from signoff.state.contract import digest
from signoff.state.errors import BadInput, SignoffError

SCORES = sorted({field for measure in MEASURES.values() for field in measure.fields})
MOST_SCORE = 99_999
"""LangSmith refuses a higher one."""
EXPECTED = {"equals", "contains", "excludes", "matches", "evidence"}


def connect() -> Client:
    get_env_var.cache_clear()  # type: ignore[attr-defined]
    if not (key := get_env_var("API_KEY")):
        raise BadInput("A LangSmith experiment needs a key. Set LANGSMITH_API_KEY.")
    return Client(get_env_var("ENDPOINT"), api_key=key, auto_batch_tracing=False)


def send(client: Client, result: Comparison, cases: dict[str, Case]) -> list[str]:
    """The experiments' names."""
    try:
        dataset, examples = _dataset(client, result.name, cases)
        mark, names = uuid4().hex[:6], []
        for arm, label in ARMS.items():
            names.append(name := f"{result.name}: {label} {mark}")
            about = result.model_dump(include={"verdict", "mechanism_only", "repeats", "limits"}) | {"arm": arm}
            project = client.create_project(name, description=str(result), metadata=about, reference_dataset_id=dataset)
            for trial in result.trials:
                if trial.arm == arm:
                    _trial(client, name, project.id, examples[trial.case], trial, cases[trial.case])
    except LangSmithError as error:
        raise SignoffError(
            f"LangSmith did not take the experiment: {scrubbed(str(error))[:400]}\n"
            "The runs are kept, so running the eval again costs nothing."
        ) from None
    return names


def _dataset(client: Client, team: str, cases: dict[str, Case]) -> tuple[UUID, dict[str, UUID]]:
    """It is named after its content, so that experiments on the same cases can be compared."""
    rows = {
        name: {
            "inputs": scrubbed(case.inputs),
            "reference_outputs": scrubbed(case.model_dump(include=EXPECTED, exclude_defaults=True)),
            "metadata": {"case": name, "control": case.serial},
        }
        for name, case in cases.items()
    }
    title = f"signoff {team} {digest(rows)[:8]}"
    try:
        dataset = client.read_dataset(dataset_name=title)
    except LangSmithNotFoundError:
        dataset = client.create_dataset(title)
    ids = {name: uuid5(NAMESPACE_URL, f"{dataset.id}/{name}") for name in rows}
    if not dataset.example_count:
        client.create_examples(dataset_id=dataset.id, examples=[row | {"id": ids[name]} for name, row in rows.items()])
    return dataset.id, ids


def _trial(client: Client, experiment: str, project: UUID, example: UUID, trial: Trial, case: Case) -> None:
    id, started = uuid4(), datetime.fromtimestamp(trial.started, UTC)
    client.create_run(
        trial.case,
        scrubbed(case.inputs),
        "chain",
        id=id,
        project_name=experiment,
        reference_example_id=example,
        outputs={"output": scrubbed(trial.output)},
        start_time=started,
        end_time=started + timedelta(seconds=trial.seconds or 0),
        extra={"metadata": trial.model_dump(include={"run", "repeat", "control", "failure"})},
    )
    for key in SCORES:
        if (score := getattr(trial, key)) is not None:
            why = scrubbed(trial.why) if key == "success" else None
            given: dict[str, Any] = {"score": score} if score <= MOST_SCORE else {"value": str(score)}
            client.create_feedback(id, key, comment=why or None, session_id=project, start_time=started, **given)
