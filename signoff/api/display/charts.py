"""Where the boxes of the task graph and the bars of the timeline go."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from signoff.state.tasks import GAPS
from signoff.state.views import AttemptView, TaskTrace, nested

MOST = 120
HEIGHT, GAP_X, GAP_Y = 44, 44, 8
LETTER, MARGINS, LONGEST_LABEL = 7, 44, 64
"""A box is as wide as its column's longest label: so many pixels a character, and at most so many characters."""
WIDE = 1600
"""Pixels. In the inbox, a narrower graph shrinks to fit the page, and a wider one scrolls."""
LONGEST_PAUSE = 5
"""Seconds. A longer stretch in which nothing ran, such as a wait for a person, is cut from the timeline."""
THINNEST_BAR = 0.6


@dataclass(frozen=True)
class Box:
    task: TaskTrace
    title: str
    subtitle: str
    x: float
    y: float
    width: float
    height = HEIGHT


@dataclass(frozen=True)
class Edge:
    path: str
    is_need: bool
    """If not, it leads from a parent or from an earlier round."""


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    edges: list[Edge]

    @property
    def width(self) -> float:
        return max((box.x + box.width for box in self.boxes), default=0)

    @property
    def height(self) -> float:
        return max((box.y + box.height for box in self.boxes), default=0)

    @property
    def is_wide(self) -> bool:
        return self.width > WIDE


@dataclass(frozen=True)
class Bar:
    """Two starts and two lengths, in percent of the timeline."""

    attempt: AttemptView
    queued: float
    waited: float
    started: float
    ran: float


@dataclass(frozen=True)
class Timeline:
    bars: dict[str, list[Bar]]
    seconds: float


def chosen(tasks: list[TaskTrace], critical_path: Collection[str] = ()) -> list[TaskTrace]:
    """Each task before its children. Of a long plan, those that are at work, in trouble or on the critical path."""
    notable = ("running", "waiting", *GAPS)
    ranked = sorted(tasks, key=lambda task: (task.status not in notable, task.id not in critical_path))
    kept = {task.id for task in ranked[:MOST]}
    return [task for task, _ in nested([task for task in tasks if task.id in kept])]


def graph(tasks: list[TaskTrace]) -> Graph:
    """Left to right, each task after those that lead to it, and as near to their height as there is room."""
    before = _predecessors(tasks)
    boxes: dict[str, Box] = {}
    x = 0
    for column in _columns(tasks, before):
        width = MARGINS + LETTER * max(len(label) for task in column for label in _labels(task))
        wanted = {task.id: fmean([boxes[id].y for id in before[task.id] if id in boxes] or [0]) for task in column}
        free = 0.0
        for task in sorted(column, key=lambda task: wanted[task.id]):
            y = max(free, wanted[task.id])
            boxes[task.id] = Box(task, *_labels(task), x, y, width)
            free = y + HEIGHT + GAP_Y
        x += width + GAP_X
    edges = [_edge(boxes[id], boxes[task.id]) for task in tasks for id in before[task.id]]
    return Graph(list(boxes.values()), edges)


def _labels(task: TaskTrace) -> tuple[str, str]:
    def short(text: str) -> str:
        return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"

    return short(task.id), short(f"{task.standing} · {task.agent}")


def _predecessors(tasks: list[TaskTrace]) -> dict[str, list[str]]:
    """A task's needs. Failing those, the sibling that ended the round before it, or else its parent."""
    drawn = {task.id for task in tasks}
    before = {}
    last_round: dict[str | None, str | None] = {}  # by parent; a task that has not begun is in the latest round
    for index, task in enumerate(tasks):
        if task.history and not task.needs:
            siblings = [other for other in tasks[:index] if other.parent == task.parent]
            last_round[task.parent] = _last_to_end(siblings, task.history[0].queued)
        leading = task.needs or [last_round.get(task.parent) or task.parent or ""]
        before[task.id] = [id for id in leading if id in drawn]
    return before


def _last_to_end(tasks: list[TaskTrace], moment: float) -> str | None:
    ends = [(task.history[0].ended, task.id) for task in tasks if task.history]
    earlier = [(ended, id) for ended, id in ends if ended and ended <= moment]
    return max(earlier)[1] if earlier else None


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


def _edge(source: Box, target: Box) -> Edge:
    """A need is a curve. Other edges have corners, so that those of a wide fan share one trunk."""
    start = f"M{source.x + source.width:g} {source.y + HEIGHT / 2:g}H{target.x - GAP_X:g}"
    half, drop = GAP_X / 2, target.y - source.y
    if source.task.id in target.task.needs:
        return Edge(f"{start}c{half:g} 0 {half:g} {drop:g} {GAP_X:g} {drop:g}", is_need=True)
    return Edge(f"{start}h{half:g}v{drop:g}h{half:g}", is_need=False)


def timeline(tasks: list[TaskTrace], now: float) -> Timeline:
    """An attempt that has not ended reaches to `now`."""
    attempts = [(task.id, attempt) for task in tasks for attempt in task.history]
    attempts.sort(key=lambda pair: pair[1].queued)
    origin = busy_until = attempts[0][1].queued if attempts else 0
    spans = []
    for id, attempt in attempts:
        if (idle := attempt.queued - busy_until) > LONGEST_PAUSE:
            origin += idle
        ended = attempt.ended or max(now, attempt.started)
        busy_until = max(busy_until, ended)
        spans.append((id, attempt, attempt.queued - origin, ended - attempt.started))
    seconds = busy_until - origin

    def percent(length: float) -> float:
        return round((100 - THINNEST_BAR) * max(length, 0) / (seconds or 1), 2)

    bars = defaultdict(list)
    for id, attempt, queued, ran in spans:
        waited = attempt.started - attempt.queued
        shape = percent(queued), percent(waited), percent(queued + waited), max(percent(ran), THINNEST_BAR)
        bars[id].append(Bar(attempt, *shape))
    return Timeline(bars, seconds)
