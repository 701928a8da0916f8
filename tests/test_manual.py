"""The manual's examples work, and its links lead somewhere."""

import ast
import asyncio
import inspect
import json
import re
import shlex
from collections import Counter
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, TypedDict
from urllib.parse import unquote, urlsplit

import pytest
import typer
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from markdown_it import MarkdownIt

import signoff
from scripts import reference
from signoff.cli.main import _arguments, build
from signoff.evals.state import Suite
from signoff.teams.change.planfile import PlanFile
from signoff.tools.yamlfile import YamlFile
from tests.support.chats import TERMS
from tests.support.documents import pdf
from tests.support.model_server import ModelServer
from tests.support.repos import write

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")])
OTHER_FILES = {"change.md": PlanFile, "eval.md": Suite}
"""Pages whose YAML is not a team file."""
FRAGMENTS = {"tools:": "agents: {a: {command: [echo]}}\ntasks: {t: {agent: a}}\n"}
"""By its first line, a part of a team file, with the rest that makes it whole."""
MODULES = {
    "agents.py": "from langgraph.func import entrypoint\nanalyst = cashier = entrypoint()(lambda inputs: inputs)",
    "guards.py": "from langchain.agents.middleware import PIIMiddleware\nno_names = PIIMiddleware('email')",
}
"""The files that a team file in the manual refers to."""


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(*languages):
    return [
        pytest.param(page, token.content, id=f"{page.relative_to(ROOT)}:{token.map[0] + 1}")
        for page in PAGES
        for token in tokens(page)
        if token.type == "fence" and token.info in languages
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("page", "text"), blocks("yaml"))
def test_yaml_is_valid(page, text, folder):
    file = folder / "example.yaml"
    write(folder, {file.name: text + FRAGMENTS.get(text.partition("\n")[0], "")})
    write(folder, {name: code for name, code in MODULES.items() if name in text})
    if model := OTHER_FILES.get(page.name):
        YamlFile(file).load(model)
    else:
        signoff.check(file)


@pytest.mark.parametrize(("page", "text"), blocks("json"))
def test_json_is_valid(page, text):
    for server in json.loads(text).get("mcpServers", {}).values():
        if server.get("command") == "signoff":
            parse(server["args"])


def invocations(script):
    """The arguments of each `signoff` in a shell script, or after a console's prompts."""
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|\$ |&& |\| |; )\s*(?:\w+=\S+ )*signoff(?= |$)(.*)", line):
            words = shlex.split(found[1], comments=True)
            yield list(takewhile(lambda word: word not in ("|", "&&", "||", ">", "<", "&"), words))


@cache
def commands():
    return typer.main.get_command(build())


def parse(arguments):
    """As the program does, up to the moment at which the command would run."""
    command, rest = commands(), _arguments(arguments)
    while rest and hasattr(command, "commands") and not rest[0].startswith("-"):
        command, rest = command.commands[rest[0]], rest[1:]
    if not {"--help", "--version"} & set(rest):
        command.make_context("signoff", rest)


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param(arguments, id=block.id)
        for block in blocks("sh", "console")
        for arguments in invocations(block.values[1])
    ],
)
def test_a_command_line_parses(arguments):
    parse(arguments)


@pytest.mark.parametrize("line", ["signoff aprove last", "$ signoff list --jsno", "cd x && signoff \\\n show"])
def test_a_wrong_command_line_would_be_caught(line):
    [arguments] = invocations(line)
    with pytest.raises(Exception, match=r"aprove|jsno|(?i:missing)"):
        parse(arguments)


class Shared(TypedDict, total=False):
    request: dict[str, Any]
    status: str


@pytest.mark.parametrize(("page", "text"), blocks("python"))
def test_python_runs(page, text, folder, monkeypatch):
    """Each block is given the files and the names that it takes for granted, and a reader who says yes."""
    team = "agents: {a: {command: [echo, done]}}\ntasks: {t: {agent: a}}\npublish: {file: %s.txt}\n"
    write(folder, {f"{name}.yaml": team % name for name in ("a", "b", "release")})
    write(folder, {"contracts/acme.md": TERMS.format(30, 12), "a.pdf": pdf("The notice period is 30 days.")})
    builder = StateGraph(Shared).add_edge(START, "research")
    names = {"signoff": signoff, "asyncio": asyncio, "input": lambda _: "y", "Command": Command, "builder": builder}
    names |= {"checkpointer": InMemorySaver(), "thread": {"configurable": {"thread_id": "1"}}}
    with ModelServer(lambda request: "A brief.") as server:
        if "Agent(instructions=" in text:
            settings = {"SIGNOFF_MODEL": server.model, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}
            for name, value in settings.items():
                monkeypatch.setenv(name, value)
        outcome = eval(compile(text, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(outcome):
            asyncio.run(outcome)
        statuses = {run.resume().status for run in signoff.runs()}
    assert statuses <= {"done", "waiting"} and (not statuses or "done" in statuses)


def test_the_reference_is_up_to_date():
    stale = [path.name for path, text in reference.pages().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: python scripts/reference.py"


def anchors(page):
    """As GitHub makes them."""
    seen, all = Counter(), tokens(page)
    for heading in (all[index + 1] for index, token in enumerate(all) if token.type == "heading_open"):
        slug = re.sub(r"[^\w\- ]", "", "".join(part.content for part in heading.children).lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def is_broken(page, link):
    target = page.parent / unquote(link.path) if link.path else page
    if link.fragment and target.suffix == ".md" and target.exists():
        return unquote(link.fragment) not in anchors(target)
    return not target.exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    parts = [part for token in tokens(page) for part in token.children or ()]
    links = [urlsplit(target) for part in parts if (target := part.attrGet("href") or part.attrGet("src"))]
    assert [link.geturl() for link in links if not link.scheme and is_broken(page, link)] == []


def test_the_reference_is_current():
    for page, text in reference.pages().items():
        assert page.read_text(encoding="utf-8") == text, "Run: python scripts/reference.py"
