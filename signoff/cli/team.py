"""Commands for team files."""

from typing import Annotated, Any

import typer

from signoff.cli.flags import Json
from signoff.cli.start import starts
from signoff.state.errors import BadInput

File = Annotated[str | None, typer.Argument(metavar="TEAM.yaml", help="A team file.", show_default=False)]


@starts("team")
def run(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the inputs and draw the plan.")] = False,
    json: Json = False,
    **fields: Any,
) -> dict[str, Any]:
    if dry_run:
        _draw(fields["file"], fields["inputs"], json)
        raise typer.Exit
    return fields


def check(
    file: File = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of team files, for editors.")] = False,
    json: Json = False,
) -> None:
    """Validate a team file and draw its plan, without running it."""
    from signoff.api import teams
    from signoff.cli.screen import print_json

    if schema:
        print_json(teams.json_schema())
    else:
        _draw(file, None, json)


def _draw(file: str | None, inputs: dict[str, str] | None, json: bool) -> None:
    from rich.text import Text
    from rich.tree import Tree

    from signoff.api import teams
    from signoff.cli.draw import line
    from signoff.cli.screen import aside, out, plain, print_json
    from signoff.nodes.team import slips

    def add(tree: Tree, rows: list[dict[str, Any]]) -> Tree:
        for row in rows:
            label = Text.assemble(
                (f"{row['stage']} ", "dim"),
                (plain(row["id"]), "bold"),
                (plain("".join(f"  {agent}" for agent in row["agents"])), "cyan"),
                plain(f"  ← {', '.join(row['needs'])}" if row["needs"] else ""),
                (plain("".join(f"  [{note}]" for note in row["notes"])), "yellow"),
                (f"\n  {line(row['goal'], 200)}" if row["goal"] else "", "dim"),
            )
            add(tree.add(label), row["tasks"])
        return tree

    if file is None:
        raise BadInput("Name a team file, as in: signoff check team.yaml, or signoff run team.yaml --dry-run")
    with aside():
        team = teams.load(file)
    rows = teams.outline(team, inputs)
    targets = [target for target in (team.publish.file, team.publish.webhook) if target] if team.publish else []
    warnings = list(slips.warnings(team))
    if json:
        return print_json({"team": team.name, "valid": True, "tasks": rows, "publish": targets, "warnings": warnings})
    tree = add(Tree(Text.assemble((plain(team.name), "bold"), (" is valid", "green"))), rows)
    for target in targets:
        tree.add(Text(f"after your approval, publish to {plain(target)}", "yellow"))
    return out.print(tree, *(Text(f"! {plain(warning)}", "yellow") for warning in warnings), sep="\n")
