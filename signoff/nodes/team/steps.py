"""Gathering a team's outputs and gaps, and what is to be published."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from langgraph.runtime import Runtime

from signoff.agents.context import Context
from signoff.nodes import publishing
from signoff.nodes.scene import Scene
from signoff.nodes.team.request import Request
from signoff.nodes.team.scope import team_at
from signoff.state.contract import pretty
from signoff.state.errors import BadInput
from signoff.state.graph import RunState
from signoff.state.runs import Delivery
from signoff.state.tasks import GAPS, TaskRecord
from signoff.tools import publish, templates


async def merge(state: RunState, runtime: Runtime[Context]) -> dict[str, Any]:
    scene = Scene.of(state, runtime)
    team, records = team_at(scene, []), scene.tasks()
    outputs = {id: scene.output(record) for id, record in records.items() if record.status == "verified"}
    own = {name: outputs[name] for name in team.tasks if name in outputs}
    read = {need for name in own for need in team.tasks[name].needs}
    last = {name: output for name, output in own.items() if name not in read}
    only = next(iter(last.values())) if len(last) == 1 else None
    quoted = [task for name, task in templates.references(team.publish and team.publish.content) if name == "needs"]
    delivery = Delivery(
        result={"outputs": outputs},
        content=only if isinstance(only, str) else pretty(last),
        format="markdown" if isinstance(only, str) else "json",
        gaps=[f"{r.id} ({r.status}): {r.error}" for r in records.values() if _is_gap(r, records)],
        authors=authors(scene, [name for name in own if name in quoted] or last),
    )
    if team.publish and own:
        try:
            delivery = _offer(scene, delivery, own, as_text=isinstance(only, str))
        except BadInput as error:
            delivery.gaps.append(f"Nothing was published. {error}")
    return scene.deliver(delivery, established=list(own)[:50])


def _is_gap(record: TaskRecord, records: dict[str, TaskRecord]) -> bool:
    """A failure is no gap when its orchestrator made up for it by planning again."""
    if record.status not in GAPS:
        return False
    parent = records.get(record.parent or "")
    replanned = parent and parent.status == "verified" and "plan" in parent.task.config["step"]
    return not (parent and replanned and f"{parent.id}/alone" not in records)


def authors(scene: Scene, ids: Iterable[str]) -> list[str]:
    """The tasks that did this work. A vote or a value only passes on that of others."""
    found, queue = [], list(ids)
    for id in queue:
        task = scene.ledger.tasks.get(scene.run.id, id).task
        if task.needs and task.config["step"].keys() & {"vote", "value"}:
            queue += [need for need in task.needs if need not in queue]
        else:
            found.append(id)
    return found


def _offer(scene: Scene, delivery: Delivery, outputs: dict[str, Any], as_text: bool) -> Delivery:
    team = team_at(scene, [])
    assert team.publish
    variables = {"inputs": scene.request(Request).values, "needs": outputs}
    file, url = (templates.text(target or "", variables) for target in (team.publish.file, team.publish.webhook))
    targets = {
        "file": file and str(publish.check_file(Path(team.folder or "") / Path(file).expanduser())),
        "webhook": url and publish.check_url(url),
    }
    if team.publish.content:
        content = templates.text(team.publish.content, variables)
    else:
        content = (
            delivery.content if as_text and not url and not file.lower().endswith(".json") else pretty(delivery.result)
        )
    return _publishing(scene, delivery, content, targets)


def edited(scene: Scene, delivery: Delivery, content: str) -> Delivery:
    targets: dict[str, str] = {action.kind: action.target for action in delivery.actions}
    result = _publishing(scene, delivery, content, targets)
    if delivery.format == "json" != result.format and content.lstrip().startswith("{"):
        raise BadInput("The edit is not valid JSON. Check its quotes, commas and brackets. Nothing changed.")
    return result


def _publishing(scene: Scene, delivery: Delivery, content: str, targets: dict[str, str]) -> Delivery:
    """What is shown is exactly what is written or sent."""
    parsed = None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(content)
    is_json, spec = isinstance(parsed, dict), team_at(scene, []).publish
    actions = []
    if file := targets.get("file"):
        actions.append(publishing.file(scene, file, (content.removesuffix("\n") + "\n").encode(errors="replace")))
    if url := targets.get("webhook"):
        body = parsed if isinstance(parsed, dict) else {"content": content}
        actions.append(publishing.webhook(scene, url, body, bool(spec and spec.idempotent)))
    is_markdown = not file or file.lower().endswith((".md", ".markdown"))
    format = "json" if is_json else "markdown" if is_markdown else "text"
    return delivery.model_copy(update={"content": content, "format": format, "actions": actions})
