"""Runs that stand in the middle of their work: killed while a worker is busy, or paused before the last approval."""

import re
import signal
from contextlib import suppress

import psutil

import signoff
from tests.released.place import PROJECT, model_server, start
from tests.support.chats import NOTICE, TERMS, pipe
from tests.support.cli import Receiver, spawn, until
from tests.support.model_server import call, hang

GRAPH = """\
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    goal: str
    amount: int
    output: str


def price(state):
    with open(__file__ + ".log", "a") as log:
        log.write("priced\\n")
    return {"amount": 500}


def confirm(state):
    return {"output": f"{state['amount']} to {interrupt('Who is paid?')}"}


graph = StateGraph(State).add_sequence([price, confirm]).add_edge(START, "price").compile()
"""
HOLD = f"if [ -e {PROJECT}/hold ]; then touch {PROJECT}/held; sleep 600; fi\n"
FILES = {
    "acme.md": TERMS.format(30, 12),
    "bolt.md": TERMS.format(60, 15),
    "fix.sh": HOLD + "echo 50 > limit.txt\n",
    "stamp.sh": f'[ "$1" = notes/a.md ] || {HOLD}echo checked >> "$1"\n',
    "pay.py": GRAPH,
    "pay.yaml": "agents: {payer: {graph: 'pay.py:graph'}}\ntasks: {pay: {agent: payer}}\npublish: {file: paid.md}\n",
    "gate.yaml": """\
agents: {clerk: {command: [echo, Order 7]}, shipper: {command: [sh, ship.sh]}}
tasks: {order: {agent: clerk}, ship: {agent: shipper, needs: order, approve: true}}
""",
    "ship.sh": "echo shipped >> shipped\n",
    "colour.yaml": "tasks: {pick: {ask: 'Which colour?'}}\npublish: {file: colour.md}\n",
    "lead.yaml": """\
tools:
  send: {command: "sh -c 'cat >> sent'", effect: true, parameters: {to: {type: string}}}
agents:
  mailer: {instructions: Tell the customer., tools: [send]}
  lead: {instructions: Delegate., subagents: [mailer]}
tasks: {news: {agent: lead, goal: Send the news}}
""",
    "plan.yaml": """\
agents: {stamper: {command: [sh, -c, "echo gated >> notes/a.md"]}}
tasks: {a: {agent: stamper, paths: [notes/a.md], approve: true}}
""",
}
PLAN = {"tasks": [{"id": "b", "goal": "Stamp b", "paths": ["notes/b.md"], "needs": []}]}


def researchers(request):
    """The roles of the research team, each doing its job."""
    if request.system.startswith("You check"):
        judgement = {"quote": 1, "supports": True, "why": "It says so."}
        return {"judgements": [judgement], "answer_holds": True, "contradicting": []}
    if request.system.startswith("You write"):
        return {"statements": [{"text": "The periods differ.", "evidence": ["E1"]}]}
    source, quote, days = re.search(r"\[(S\d+)[^\[]*?(Either party .*? (\d+ days))", request.text).groups()
    return {"status": "found", "answer": days, "evidence": [{"source": source, "quote": quote, "claim": days}]}


def kill_when(condition, *command):
    driver = spawn(*command)
    until(condition)
    for process in [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)
    driver.communicate()


def verified(agent):
    return any(task.agent == agent and task.status == "verified" for run in signoff.runs()[:1] for task in run.tasks)


def kill_each_team():
    def hangs_on_bolt(request):
        return hang() if "60 days" in request.text else researchers(request)

    with model_server(hangs_on_bolt) as server:
        subjects = ["--subject", "Acme=acme.md", "--subject", "Bolt=bolt.md"]
        flags = ["--ask", NOTICE, "--out", "terms.md", "--model", server.model]
        kill_when(lambda: verified("reader"), "research", *subjects, *flags)
    (PROJECT / "hold").touch()
    held = PROJECT / "held"
    kill_when(held.exists, "debug", "--test", "sh test.sh", "--worker", f"sh {PROJECT}/fix.sh", "--branch", "fix")
    held.unlink()
    flags = ["--each", "notes/*.md", "--worker", f"sh {PROJECT}/stamp.sh {{path}}", "--test", "test -f limit.txt"]
    kill_when(lambda: held.exists() and verified("worker"), "change", "Stamp the notes", *flags, "--branch", "stamps")
    held.unlink()
    (PROJECT / "hold").unlink()


def pause_midway(home):
    kill_each_team()
    change = {"repo": ".", "test": "test -f limit.txt"}
    start("change", change | {"goal": "Stamp behind a gate", "plan": "plan.yaml", "branch": "gated"})
    with model_server([PLAN]) as server:
        planned = {"goal": "Stamp by plan", "worker": "sh -c 'echo planned >> notes/b.md'", "branch": "planned"}
        start("change", change | planned, model=server.model)
    start("team", {"file": "pay.yaml"})
    start("team", {"file": "gate.yaml"})
    script = [call("mailer", goal="Tell Ann"), call("send", to="ann")]
    with model_server(script) as server:
        start("team", {"file": "lead.yaml"}, model=server.model)
    with Receiver(None) as receiver:
        hook = f"tasks: {{say: {{value: hello}}}}\npublish: {{webhook: '{receiver.url}'}}\n"
        (PROJECT / "hook.yaml").write_text(hook)
        start("team", {"file": "hook.yaml"}, yes=True)
    assert pipe("/run colour.yaml", thread="answering").code == 3
    pipe("/research", NOTICE, thread="drafting")
