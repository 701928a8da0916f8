"""Going through a research's doubtful cells at the terminal, with one key for each."""

from collections.abc import Sequence
from typing import Any

from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from signoff.cli.screen import out
from signoff.teams.research.formats.layout import STATUS, Layout, line, outdated
from signoff.teams.research.state import Cell, Findings

Cells = Sequence[dict[str, Any]]


def doubtful(cells: Cells) -> Cells:
    return [cell for cell in cells if cell["status"] in ("unsure", "conflict") or "outdated_review" in cell]


def listed(cells: Cells) -> str:
    rows = (
        f"\n  {cell['status']}: {line(cell['subject'])} | {line(cell['question'])}" for cell in doubtful(cells)[:20]
    )
    return "".join(rows)


def ask(cells: Cells) -> list[dict[str, Any]]:
    """The corrections that the person gave. Those before a Ctrl-C or Ctrl-D count."""
    doubts, corrections = [Cell.model_validate(cell) for cell in doubtful(cells)], []
    layout = Layout(Findings(title="", method="", cells=doubts, sources=[]))
    if not doubts:
        out.print("No cell is unsure or in conflict.")
    try:
        for number, cell in enumerate(doubts, 1):
            out.print(Rule(f"{number} of {len(doubts)}", style="dim"))
            _show(cell, layout)
            if (wish := _wish(cell)) is not None:
                corrections.append({"subject": cell.subject, "question": cell.question, **wish})
    except (EOFError, KeyboardInterrupt):
        out.print()
    return corrections


def _show(cell: Cell, layout: Layout) -> None:
    out.print(Text(f"{line(cell.subject)}: {line(cell.question)}", "bold"))
    out.print(Text.assemble((f"{STATUS[cell.status]} ", "bold magenta"), line(cell.answer)))
    if cell.outdated_review:
        out.print(Text(outdated(cell), "yellow"))
    for number, item in enumerate(cell.evidence, 1):
        quote = Text.assemble((f"{number} ", "bold"), f"“{line(item.quote)}” ", (layout.citation(item), "dim"))
        out.print(Padding(quote, (0, 2), expand=False))


def _wish(cell: Cell) -> dict[str, Any] | None:
    """None leaves the cell as it is."""
    keys: dict[str, tuple[str, dict[str, Any]]] = {}
    if cell.outdated_review:
        keys["k"] = "[k]eep yours", {"keep": True}
    if cell.status == "unsure" and cell.answer:
        keys["a"] = "[a]ccept", {}
    keys |= {str(number): (f"[{number}]", {"passage": number}) for number in range(1, len(cell.evidence) + 1)}
    keys["n"] = "[n]ot found", {"status": "not_found"}
    while key := input(f"{', '.join(label for label, _ in keys.values())}, [c]orrect, Enter skips: ").strip().lower():
        if key in keys:
            return keys[key][1]
        if key == "c" and (answer := input("The answer: ").strip()):
            return {"answer": answer}
        out.print("Type one of the keys. A number takes that passage as the answer.", style="dim")
    return None
