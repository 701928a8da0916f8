"""Evals whose outcome is planted."""

import json

from signoff.evals.state import Trial


def trial(case, arm, repeat=1, **measures):
    usual = {"success": True, "evidence": None, "calls": 1, "tokens": 100, "cost": None, "seconds": 1.0}
    usual |= {"coordination": 0, "duplicates": 0, "interventions": 0, "models": [], "output": None, "started": 0}
    return Trial(
        case=str(case), arm=arm, repeat=repeat, control=False, run="r", failure=None, why="", **usual | measures
    )


def write(folder, team, cases, **suite):
    """A cases file beside its team. Each case runs once, and there is no control, unless `suite` says otherwise."""
    (folder / "team.yaml").write_text(json.dumps(team))
    usual = {"team": "team.yaml", "repeats": 1, "control": False, "cases": cases}
    (folder / "cases.yaml").write_text(json.dumps(usual | suite))
    return folder / "cases.yaml"


PIPELINE = {
    "inputs": {"n": {"default": 1}},
    "agents": {"drafter": {"instructions": "You draft."}, "editor": {"instructions": "You edit."}},
    "tasks": {
        "draft": {"agent": "drafter", "goal": "Draft number {{ inputs.n }}."},
        "final": {"agent": "editor", "needs": "draft", "goal": "Edit number {{ inputs.n }}."},
    },
}


def numbered(count, **judged):
    return {f"c{n}": {"inputs": {"n": n}} | (judged or {"equals": "right"}) for n in range(count)}


def role(request):
    """Who is asking, in `PIPELINE`."""
    drafts, edits = "You draft." in request.system, "You edit." in request.system
    return "solo" if drafts and edits else "drafter" if drafts else "editor"
