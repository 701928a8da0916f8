"""The demo's second team. Each of its claims quotes the research, and the runtime checks that it does."""

from typing import Any

from signoff import Assignment

DOUBTS = {
    "conflict": "Its own documents disagree.",
    "not_found": "Its documents do not say.",
    "unsure": "Its documents are unclear.",
    "missing": "Its documents were not read.",
}


def write(task: Assignment) -> dict[str, Any]:
    lines, claims = [], []
    for cell in (cell for cell in task.needs["research"]["cells"] if cell["status"] in DOUBTS):
        lines.append(f"- **{cell['subject']}**: {cell['question']} {DOUBTS[cell['status']]}")
        for each in cell["evidence"] if cell["status"] == "conflict" else ():
            if not each.get("weak"):
                lines.append(f"  - “{each['quote']}”")
                claims.append({"text": each["quote"], "evidence": [{"source": "research", "quote": each["quote"]}]})
    memo = "\n".join(["## Ask before you buy", "", *(lines or ["Nothing: every question is answered."])])
    return {"status": "completed", "output": memo, "claims": claims}
