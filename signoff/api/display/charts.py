"""Where the boxes of the task graph and the bars of the timeline go."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf
from statistics import fmean

from signoff.state.tasks import GAPS
from signoff.state.views import AttemptView, TaskTrace, Trace

MOST = 120
HEIGHT, GAP_X, GAP_Y = 44, 56, 8
LETTER, LABEL = 7, 48
"""A box is as wide as its column's longest label: so many pixels a character, and at most so many characters."""
LONGEST_PAUSE = 5
"""Seconds. A longer stretch in which nothing ran, such as a wait for a person, is cut from the timeline."""


@dataclass(frozen=True)
class Box:
    task: TaskTrace
    x: float
    y: float
    width: float
    height = HEIGHT


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    edges: list[tuple[str, bool]]
    """An SVG path, and whether it stands for a need."""
    width: float
    height: float


@dataclass(frozen=True)
class Bar:
    """In percent of the timeline."""

    attempt: AttemptView
    queued: float
    started: float
    ended: float


@dataclass(frozen=True)
class Timeline:
    bars: dict[str, list[Bar]]
    seconds: float


def chosen(trace: Trace) -> list[TaskTrace]:
    """Of a long plan, first the tasks that are at work, in trouble or on the critical path."""
    notable = ("running", "waiting", *GAPS)
    ranked = sorted(trace.tasks, key=lambda task: (task.status not in notable, task.id not in trace.critical_path))
    kept = {task.id for task in ranked[:MOST]}
    return [task for task in trace.tasks if task.id in kept]


def graph(tasks: list[TaskTrace]) -> Graph:
    """Left to right, each task after those that lead to it, and as near to their height as there is room."""
    before, boxes, x = _predecessors(tasks), dict[str, Box](), 0
    for column in _columns(tasks, before):
        longest = max(max(len(task.id), len(task.status + task.agent) + 2) for task in column)
        width, free = 44 + LETTER * min(longest, LABEL), 0.0
        wanted = {task.id: fmean([boxes[id].y for id in before[task.id] if id in boxes] or [0]) for task in column}
        for task in sorted(column, key=lambda task: wanted[task.id]):
            boxes[task.id] = Box(task, x, y := max(free, wanted[task.id]), width)
            free = y + HEIGHT + GAP_Y
        x += width + GAP_X
    edges = [(_curve(boxes[id], boxes[task.id]), id in task.needs) for task in tasks for id in before[task.id]]
    return Graph(list(boxes.values()), edges, x - GAP_X, max((box.y for box in boxes.values()), default=0) + HEIGHT)


def _predecessors(tasks: list[TaskTrace]) -> dict[str, list[str]]:
    """A task's needs. Failing those, the sibling that ended the round before it, or else its parent."""
    ids, before, rounds = {task.id for task in tasks}, {}, dict[str | None, str | None]()
    for index, task in enumerate(tasks):
        if task.history and not task.needs:
            ends = {t.id: t.history[0].ended or inf for t in tasks[:index] if t.parent == task.parent and t.history}
            earlier = [id for id, ended in ends.items() if ended <= task.history[0].queued]
            rounds[task.parent] = max(earlier, key=ends.__getitem__, default=None)
        before[task.id] = [id for id in task.needs or [rounds.get(task.parent) or task.parent or ""] if id in ids]
    return before


def _columns(tasks: list[TaskTrace], before: dict[str, list[str]]) -> list[list[TaskTrace]]:
    depths: dict[str, int] = {}

    def depth(id: str) -> int:
        if id not in depths:
            depths[id] = 0  # tasks left from different revisions can form a cycle
            depths[id] = max((depth(other) + 1 for other in before[id]), default=0)
        return depths[id]

    columns = defaultdict(list)
    for task in tasks:
        columns[depth(task.id)].append(task)
    return [columns[number] for number in sorted(columns)]


def _curve(source: Box, target: Box) -> str:
    x, y, end = source.x + source.width, source.y + HEIGHT / 2, target.y + HEIGHT / 2
    return f"M{x:g} {y:g}H{target.x - GAP_X:g}c{GAP_X / 2:g} 0 {GAP_X / 2:g} {end - y:g} {GAP_X:g} {end - y:g}"


def timeline(tasks: list[TaskTrace], now: float) -> Timeline:
    """An attempt that has not ended reaches to `now`."""
    attempts = sorted(((a, task) for task in tasks for a in task.history), key=lambda pair: pair[0].queued)
    origin = busy_until = attempts[0][0].queued if attempts else 0
    spans = []
    for attempt, task in attempts:
        if (idle := attempt.queued - busy_until) > LONGEST_PAUSE:
            origin += idle
        ended = attempt.ended or max(now, attempt.started)
        busy_until = max(busy_until, ended)
        spans.append((task.id, attempt, [moment - origin for moment in (attempt.queued, attempt.started, ended)]))
    seconds, bars = busy_until - origin, defaultdict(list)
    for id, attempt, moments in spans:
        bars[id].append(Bar(attempt, *(round(99 * moment / (seconds or 1), 2) for moment in moments)))
    return Timeline(bars, seconds)


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
