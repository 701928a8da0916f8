"""The commands that only a chat has, and that neither start nor change a run."""

from collections.abc import Callable, Iterable, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from signoff.chat.thread import Chat
from signoff.cli import draw
from signoff.cli.chat import commands, display
from signoff.cli.chat.commands import OWN, SHARED, TEAMS
from signoff.cli.screen import out, plain
from signoff.state.errors import BadInput
from signoff.state.runs import RunRecord
from signoff.teams.do import results
from signoff.teams.do.project import team_files


def model(chat: Chat, arguments: list[str]) -> None:
    if arguments:
        chat.configure(commands.settings(["--model", *arguments]))
    out.print(plain(chat.options.model or display.NO_MODEL))


def budget(chat: Chat, arguments: list[str]) -> None:
    chat.configure(commands.settings(arguments))
    out.print(" · ".join(display.spending(chat)) or "Nothing is spent, and no limit is set.")


def evidence(chat: Chat, arguments: list[str]) -> None:
    if not (ids := results.evidence_ids(arguments)):
        raise BadInput("Give an evidence id from a reply, as in /evidence k3x9a2:1f0c9b")
    for id in ids:
        found = results.evidence(chat.client.get(id.partition(":")[0]), id)
        place = found["source"] + (f", page {found['page']}" if found.get("page") else "")
        before, after = (plain(found.get(side) or "") for side in ("before", "after"))
        quote = Text.assemble((before, "dim"), (plain(found["quote"]), "bold"), (after, "dim"))
        out.print(Text(plain(place), "cyan"), Padding(quote, (0, 2)))


def history(chat: Chat, arguments: list[str]) -> None:
    for line in display.past(chat):
        out.print(display.said(line))


def chats(chat: Chat, arguments: list[str]) -> None:
    out.print(chats_table(chat.ledger.runs.chats()))


def chats_table(records: Sequence[RunRecord]) -> RenderableType:
    table = Table("CHAT", "USED", "BEGAN WITH", box=None, pad_edge=False, header_style="dim")
    for record in records:
        table.add_row(record.team or record.id, f"{draw.age(record.updated)} ago", draw.line(record.title, 70))
    return table if records else "No chats. `signoff` starts one."


def help(chat: Chat, arguments: list[str]) -> None:
    name = arguments[0].lstrip("/") if arguments else ""
    if name in SHARED:
        commands.run(name, ["--help"])
    else:
        out.print(OWN.get(name) or _overview(chat))


def _overview(chat: Chat) -> Table:
    def rows(names: Iterable[str]) -> list[tuple[str, str]]:
        return [(f"/{name}", commands.about(name)) for name in names]

    files = [(f"/run {team.path}", team.about or team.name) for team in team_files(chat.folder)]
    sections = {
        "Teams": rows(TEAMS) + files,
        "Runs": rows(name for name in SHARED if name not in TEAMS),
        "Chat": rows(OWN),
    }
    table = Table.grid(padding=(0, 2))
    for title, entries in sections.items():
        for index, (name, about) in enumerate(entries):
            sentence = draw.line(about.partition(". ")[0].rstrip("."), 100)
            table.add_row(Text("" if index else title, "bold"), Text(plain(name), "cyan"), sentence)
    table.caption = "/help NAME shows a command's flags. RUN defaults to the one last shown. Ctrl-C pauses work."
    table.caption_justify = "left"
    return table


ACTIONS: dict[str, Callable[[Chat, list[str]], None]] = {
    action.__name__: action for action in (model, budget, evidence, history, chats, help)
}
