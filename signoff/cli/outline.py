"""A team file's plan, drawn without running it."""

from typing import Any

from rich.text import Text
from rich.tree import Tree

from signoff.api import teams
from signoff.cli.draw import line
from signoff.cli.screen import aside, out, plain, print_json
from signoff.state.display import address, host
from signoff.state.errors import BadInput
from signoff.teams.custom import lint


def show(file: str | None, inputs: dict[str, str] | None, json: bool) -> None:
    if file is None:
        raise BadInput("Name a team file, as in: signoff check team.yaml, or signoff run team.yaml --dry-run")
    with aside():
        team = teams.load(file)
    rows = teams.outline(team, inputs)
    file, url = (team.publish.file, team.publish.webhook) if team.publish else (None, None)
    targets = [target for target in (file, url and (address(url) if host(url) else url)) if target]
    warnings = list(lint.warnings(team))
    if json:
        return print_json({"team": team.name, "valid": True, "tasks": rows, "publish": targets, "warnings": warnings})
    tree = Tree(Text.assemble((plain(team.name), "bold"), (" is valid", "green")))
    _add(tree, rows)
    for target in targets:
        tree.add(Text(f"after your approval, publish to {plain(target)}", "yellow"))
    return out.print(tree, *(Text(f"! {plain(warning)}", "yellow") for warning in warnings), sep="\n")


def _add(tree: Tree, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        label = Text.assemble(
            (f"{row['stage']} ", "dim"),
            (plain(row["id"]), "bold"),
            (plain("".join(f"  {agent}" for agent in row["agents"])), "cyan"),
            plain(f"  ← {', '.join(row['needs'])}" if row["needs"] else ""),
            (plain("".join(f"  [{note}]" for note in row["notes"])), "yellow"),
            (f"\n  {line(row['goal'], 200)}" if row["goal"] else "", "dim"),
        )
        _add(tree.add(label), row["tasks"])
