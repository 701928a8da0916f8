"""An agent's requests for permission. Work within its task is allowed, and a person decides all the rest."""

from pathlib import Path
from typing import Any

from signoff.agents.approvals import approval
from signoff.agents.draft import Draft
from signoff.state.contract import digest, pretty
from signoff.state.runs import Ask
from signoff.tools.secrets import without_keys

Call = dict[str, Any]
"""A tool call, with the protocol's field names."""

_READS, _WRITES = ("read", "search"), ("edit", "delete", "move")
_INCIDENTAL = {"description", "justification", "reason", "call_id", "callId", "turn_id", "turnId"}
"""Parts of an input that differ when an agent asks for the same thing again."""


def by_rule(call: Call, draft: Draft) -> bool | None:
    """Whether it is allowed. None if a person must say."""
    if call.get("kind") == "think":
        return True
    root = draft.worktree.path.resolve()
    files = [(root / path).resolve() for path in _paths(call)]
    if call.get("kind") not in (*_READS, *_WRITES) or not files or not all(f.is_relative_to(root) for f in files):
        return None
    names = [file.relative_to(root) for file in files]
    return call["kind"] in _READS or all(
        draft.may_write(name.as_posix()) and ".git" not in map(str.lower, name.parts) for name in names
    )


def request_of(call: Call) -> str:
    """All that an approval covers."""
    given = call.get("rawInput")
    if isinstance(given, dict):
        given = {name: value for name, value in given.items() if name not in _INCIDENTAL}
    edits = [each for each in call.get("content", []) if each["type"] == "diff" and not given]
    fields = {"kind": call.get("kind", "other"), "tool": call.get("title"), "input": given, "paths": _paths(call)}
    return without_keys(pretty({name: value for name, value in (fields | {"edits": edits}).items() if value}))


def question(agent: str, call: Call, draft: Draft, granted: dict[str, int]) -> Ask:
    """One approval is good for one call: `granted` counts those that were used, by request."""
    job, request = draft.job, request_of(call)
    number, title = granted.get(digest(request), 0), " ".join(without_keys(call.get("title") or "use a tool").split())
    ask = Ask(
        kind="approval",
        slot=f"tool:{job.task.id}:{digest([request, number, job.record.epoch])[:16]}",
        summary=f"{agent} asks for permission: {title[:200]}",
        content=request,
        format="json",
        notes=[f"{agent} would do this itself, with your own rights, outside the sandbox."],
        flagged=not job.options.no_sandbox,
        edit_schema=False,
    )
    return approval(ask, {})


def _paths(call: Call) -> list[str]:
    places = [*call.get("locations", []), *(each for each in call.get("content", []) if each["type"] == "diff")]
    return list(dict.fromkeys(str(Path(each["path"])) for each in places))
