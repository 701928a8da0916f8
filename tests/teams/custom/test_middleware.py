"""A model agent with LangChain's middleware stacked on it, and what a lead is given."""

import sqlite3
from contextlib import closing

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
)
from langchain_openai import ChatOpenAI

import signoff
from signoff import Agent, BadInput, Step, Team, tool
from tests.support.model_server import ModelServer, call, error


def model(server, name="gpt-4o"):
    return ChatOpenAI(model=name, base_url=server.url, api_key="unused")


def start(server, others=None, options=None, **agent):
    agents = {"a": Agent(instructions="Work.", retries=0, **agent)} | (others or {})
    team = Team(agents=agents, tasks={"t": Step(agent="a", goal="Go.")})
    return signoff.run(team, model=server.model, base_url=server.url, **options or {})


def summarising(*turns):
    turns = iter(turns)
    return ModelServer(lambda request: next(turns) if request.system else "So far, so good.")


def test_summarisation_by_name_uses_the_agents_model_and_is_charged(desk):
    summary = {"summarization": {"trigger": ["messages", 4], "keep": ["messages", 2]}}
    team = {"t": {"agent": "a"}}, {"a": {"instructions": "Work.", "tools": "list_files", "middleware": [summary]}}
    with summarising(*[call("list_files")] * 2, "Done.") as server:
        run = desk.run(*team, {"model": server.model, "base_url": server.url})
    assert run.result["outputs"] == {"t": "Done."} and run.budget["calls"].used == len(server.requests) == 4
    assert "So far, so good." in server.requests[-1].prompt and len(server.requests[-1].results) == 1
    with summarising(*[call("list_files")] * 2) as server:
        run = desk.run(*team, {"model": server.model, "base_url": server.url, "max_calls": 2})
    assert len(server.requests) == 2 and "model calls" in run.tasks[0].error


def test_an_effect_that_is_repeated_after_a_summary_is_a_new_one():
    sent = []

    def send() -> str:
        """Send."""
        return str(sent.append(1))

    with summarising(*[call("send")] * 4, "Done.") as server:
        summary = SummarizationMiddleware(model(server), trigger=("messages", 4), keep=("messages", 2))
        run = start(server, tools=[tool(send, effect=True)], middleware=[summary])
        while run.pending:
            run.approve()
    assert (run.status, len(sent)) == ("done", 4)


def test_middleware_brings_tools_and_pauses():
    def pay(amount: int) -> str:
        """Pay."""
        return f"Paid {amount}."

    todos = [{"content": "Pay", "status": "pending"}]
    with ModelServer([call("write_todos", todos=todos), call("pay", amount=500), "Done."]) as server:
        run = start(server, tools=[pay], middleware=[TodoListMiddleware(), HumanInTheLoopMiddleware({"pay": True})])
        assert run.edit({"amount": 5}).approve().status == "done"
    assert server.requests[0].system.startswith("Work.") and "write_todos" in server.requests[0].system
    assert server.requests[-1].last.endswith("Paid 5.") and run.budget["tools"].used == 2


def test_a_fallback_answers_and_a_middlewares_excuse_is_no_answer():
    with ModelServer(lambda request: "Spare." if request.body["model"] == "spare" else error(401)) as server:
        run = start(server, middleware=[ModelFallbackMiddleware(model(server, "spare"))])
        assert run.result["outputs"] == {"t": "Spare."} and run.budget["calls"].used == 2
        assert start(server, middleware=[ModelRetryMiddleware(initial_delay=0)]).tasks[0].status == "failed"
    with ModelServer(lambda request: call("list_files")) as server:
        run = start(server, tools=["list_files"], middleware=[ModelCallLimitMiddleware(thread_limit=2)])
    assert "ended it with no answer" in run.tasks[0].error and len(server.requests) == 2


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("summarisation", "Did you mean 'summarization'"),
        ({"summarization": {"triger": 1}}, "Did you mean 'trigger'"),
        ({"tool_call_limit": {}}, "Cannot set up"),
        ({"todo_list": 3}, "Write each middleware"),
        ("ShellToolMiddleware", "outside the sandbox"),
        ("os:sep", "is not middleware"),
    ],
)
def test_check_names_a_mistake_in_middleware(desk, entry, said):
    with pytest.raises(BadInput, match=said):
        signoff.check(desk.write({"t": {"agent": "a"}}, {"a": {"instructions": "Work.", "middleware": [entry]}}))


def test_checkpoints_grow_by_what_a_turn_adds(home):
    def stored(turns):
        with ModelServer([*[call("page")] * turns, "Done."]) as server:
            run = start(server, tools=[tool(lambda: "x" * 1000, name="page")], max_steps=turns + 1)
        with closing(sqlite3.connect(home / "checkpoints.db")) as db:
            sizes = ("sum(length(checkpoint)) FROM checkpoints", "sum(length(value)) FROM writes")
            return sum(db.execute(f"SELECT {s} WHERE thread_id LIKE ?", [f"{run.id}/%"]).fetchone()[0] for s in sizes)

    assert stored(20) < 4.4 * stored(5)


def test_a_lead_knows_its_subagents_and_keeps_a_list_and_files_across_waits():
    def count(task):
        """Counts the words of files. It is quick."""
        return sum(len(text.split()) for text in task.inputs["files"].values())

    def weather(city: str) -> str:
        """Tomorrow's weather. In words."""

    script = [
        call("write_todos", todos=[{"content": "Count", "status": "in_progress"}]),
        call("write_scratch", name="draft", content="one {{ two }}"),
        call("counter", goal="Count.", files=["draft"]),
        call("read_scratch", name="todos") + call("read_scratch") + call("read_scratch", name="drat"),
        "Done.",
    ]
    with ModelServer(script) as server:
        others = {
            "counter": Agent(function=count),
            "reader": Agent(instructions="Read contracts.", tools=["read_file"]),
            "guide": Agent(graph=create_agent(model(server), [weather]), description="Plans trips"),
        }
        assert start(server, others, subagents=list(others)).status == "done"
    told = {each["function"]["name"]: each["function"]["description"] for each in server.requests[0].body["tools"]}
    assert told["counter"].endswith("Counts the words of files.")
    assert "It is told: Read contracts. Its tools: read_file (" in told["reader"]
    assert told["guide"].endswith("Plans trips. Its tools: weather (Tomorrow's weather).")
    *_, counted, todos, listed, missing = server.requests[-1].results
    assert (counted, todos, listed) == ("4", "- [in_progress] Count", "draft\ntodos") and "'draft'" in missing
