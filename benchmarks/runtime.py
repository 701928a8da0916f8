"""The runtime beside a plain LangGraph `Send` graph with a list reducer and a SQLite checkpointer.

    python benchmarks/runtime.py

Each case runs in a process of its own, and its clock starts after the imports. Exits 1 if a target is missed.
"""

import asyncio
import json
import operator
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, TypedDict

ROOT = Path(__file__).parents[1]
WIDTH = 8

moments = []


def clocks(since=(0, 0)):
    """Wall and CPU seconds."""
    return time.perf_counter() - since[0], time.process_time() - since[1]


async def work(inputs):
    moments.append(time.perf_counter())
    await asyncio.sleep(inputs["seconds"])
    moments.append(time.perf_counter())
    return f"{inputs['n']:06}".ljust(1000, "x")


async def agent(task):
    return await work(task.inputs)


def flat(count):
    """No-op tasks in one wave."""
    return [[{"n": n, "seconds": 0, "needs": []} for n in range(count)]]


def waves(count):
    """The same in supersteps of eight, which is how a `Send` graph checkpoints as it goes."""
    return [flat(count)[0][start : start + WIDTH] for start in range(0, count, WIDTH)]


def skewed(seed):
    """Five layers of six tasks. Each needs up to two of the layer before. One per layer is ten times slower."""
    draw, layers = random.Random(seed), []
    for depth in range(5):
        slow = draw.randrange(6)
        needs = [
            sorted({task["n"] for task in draw.sample(layers[-1], draw.randint(1, 2))}) if layers else []
            for _ in range(6)
        ]
        layers.append([{"n": depth * 6 + n, "seconds": 2 if n == slow else 0.2, "needs": needs[n]} for n in range(6)])
    return layers


def critical_path(layers):
    ends = {}
    for task in (task for layer in layers for task in layer):
        ends[task["n"]] = task["seconds"] + max((ends[need] for need in task["needs"]), default=0)
    return max(ends.values())


async def with_signoff(layers, folder):
    import signoff.graphs.supervisor
    import signoff.runtime.driver
    import signoff.teams.custom.graph
    import signoff.teams.custom.team  # noqa: F401
    from signoff.api.client import Client
    from signoff.state.teamfile import Agent, Step, Team

    client, started = Client(folder), clocks()
    steps = {
        str(task["n"]): Step(agent="w", needs=task["needs"], inputs={"n": task["n"], "seconds": task["seconds"]})
        for layer in layers
        for task in layer
    }
    team = Team(agents={"w": Agent(function=agent)}, tasks=steps)
    await client.drive(
        run := await client.create("team", {"team": team}, {"concurrency": WIDTH if len(layers) == 1 else 32})
    )
    seconds = clocks(since=started)
    assert len(client.get(run).result["outputs"]) == len(steps)
    client.close()
    return seconds


async def with_send(layers, folder):
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Send

    class State(TypedDict):
        depth: int
        results: Annotated[list, operator.add]

    async def task(state):
        return {"results": [await work(state)]}

    def fan_out(state):
        return [Send("task", each) for each in layers[state["depth"]]] if state["depth"] < len(layers) else END

    graph = StateGraph(State)
    graph.add_node("layer", lambda state: {"depth": state["depth"] + 1})
    graph.add_node(task)
    graph.add_edge(START, "layer")
    graph.add_conditional_edges("layer", fan_out)
    graph.add_edge("task", "layer")
    started = clocks()
    async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        config = {"configurable": {"thread_id": "1"}, "max_concurrency": WIDTH}
        state = await graph.compile(saver).ainvoke({"depth": -1}, config, durability="sync")
    assert len(state["results"]) == sum(map(len, layers))
    return clocks(since=started)


def one_case(engine, shape, size):
    layers = {"flat": flat, "waves": waves, "skewed": skewed}[shape](int(size))
    with tempfile.TemporaryDirectory() as folder:
        seconds, cpu = asyncio.run({"signoff": with_signoff, "send": with_send}[engine](layers, Path(folder)))
        disk = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    makespan = moments[-1] - moments[0]  # from the first task's start to the last one's end
    times = {"makespan": makespan, "seconds": seconds, "cpu": cpu}
    print(json.dumps(times | {"disk": disk / 1e6, "memory": memory / 1e6}))


def measure(*case):
    return json.loads(
        subprocess.run([sys.executable, __file__, *map(str, case)], stdout=subprocess.PIPE, check=True).stdout
    )


def budget_race(agents=64, limit=40):
    """Requests that the server received, when every agent wants more than one."""
    sys.path.insert(0, str(ROOT))
    from tests.support.model_server import ModelServer, call

    team = {
        "agents": {"m": {"instructions": "Work.", "tools": ["list_files"]}},
        "tasks": {f"t{n}": {"agent": "m"} for n in range(agents)},
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(lambda r: "ok" if r.results else call("list_files")) as server,
    ):
        from signoff.api.client import Client

        async def race():
            options = {"model": server.model, "base_url": server.url, "max_calls": limit, "concurrency": agents}
            client = Client(folder)
            await client.drive(await client.create("team", {"team": team | {"folder": folder}}, options))

        asyncio.run(race())
        return len(server.requests), limit


def across_stages(seconds=4):
    """A fast and a slow change side by side, then one on top of each: the makespan, and the critical path.

    The path adds up the stages' own tasks. The rest is the runtime's, and git's when a stage starts and delivers.
    """
    sys.path.insert(0, str(ROOT))
    from signoff.api.client import Client
    from tests.support.repos import make_repo

    def stage(name, repo, sleep, *needs):
        inputs = {"repo": repo, "worker": f"sh -c 'sleep {sleep}; echo {name} > {name}'"}
        return {"agent": "change", "goal": name, "needs": list(needs), "inputs": inputs}

    tasks = {"a": stage("a", "x", 0), "b": stage("b", "x", seconds, "a")}
    tasks |= {"c": stage("c", "y", seconds), "d": stage("d", "y", 0, "c")}
    with tempfile.TemporaryDirectory() as folder:
        for repo in "xy":
            make_repo(Path(folder, repo), {"README": ""})
        client = Client(Path(folder, "home"))
        team = {"folder": folder, "agents": {"change": {"team": "change"}}, "tasks": tasks}
        asyncio.run(client.drive(run := asyncio.run(client.create("team", {"team": team}))))
        traced = client.trace(run).tasks
        assert {task.status for task in traced} == {"verified"}
    spans = [(task.parent, each.started, each.ended) for task in traced for each in task.history if task.parent]
    path = max(sum(end - start for stage, start, end in spans if stage in chain) for chain in ("ab", "cd"))
    return max(end for *_, end in spans) - min(start for _, start, _ in spans), path


def main():
    missed = []

    def target(name, value, most, detail=""):
        print(f"{name:58} {value:8.3f}  (at most {most:g})  {detail}", flush=True)
        missed.extend([name] * (value > most))

    for seed in (1, 2, 3):
        best = critical_path(skewed(seed))
        ours, theirs = (measure(engine, "skewed", seed)["makespan"] for engine in ("signoff", "send"))
        target(f"Makespan over a critical path of {best:.1f} s", ours / best, 1.05, f"Send: {theirs / best:.2f}")
    makespan, best = across_stages()
    target(f"Makespan across stages, over a path of {best:.1f} s", makespan / best, 1.05)
    small, ours, large = (measure("signoff", "flat", count) for count in (200, 2000, 10_000))
    theirs, one_wave = (measure("send", shape, 2000) for shape in ("waves", "flat"))
    for key in ("seconds", "cpu"):
        detail = f"{ours[key]:.1f} and {one_wave[key]:.1f} s"
        target(f"2,000 tasks, {key} over one Send superstep's", ours[key] / one_wave[key], 1.2, detail)
    for key, unit, most in (("seconds", "s", 1.5), ("disk", "MB", 0.05)):
        target(
            f"2,000 tasks, {key} over Send's",
            ours[key] / theirs[key],
            most,
            f"{ours[key]:.1f} and {theirs[key]:.1f} {unit}",
        )
    for key in ("seconds", "disk", "memory"):
        target(f"Growth from 200 to 2,000 tasks, {key}", ours[key] / small[key], 12)
    target("10,000 tasks, peak memory in MB", large["memory"], 500, f"{large['seconds']:.1f} s")
    target("Requests from 64 racing agents", *budget_race())
    return bool(missed)


if __name__ == "__main__":
    sys.exit(one_case(*sys.argv[1:]) if sys.argv[1:] else main())
