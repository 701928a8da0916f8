"""How content, graphs and timelines are drawn."""

import pytest

from signoff.api.display import charts
from signoff.serve.inbox import pages
from signoff.state.views import AttemptView, PendingView, RunView, TaskTrace


def review(content, format):
    item = PendingView(
        id="i", kind="approval", digest="d" * 64, summary="Go", task=None, choices=[], notes=[], since=0,
        content=content, format=format,
    )  # fmt: skip
    run = RunView(
        run="r", team="t", title="T", revision=1, status="waiting", created=0, updated=0, error="", forked_from=None,
        pending=[item], model=None, tasks=[], budget={}, effects=[],
    )  # fmt: skip
    return pages.review(run, []).partition("<textarea")[0]


def task(id, *times, needs=(), status="verified", parent=None):
    same = {"number": 1, "agent": "a", "worker": "w", "revision": 1, "outcome": status, "why": ""}
    history = [AttemptView(queued=times[0], started=times[0], ended=times[1], **same)] if times else []
    return TaskTrace(
        id=id,
        agent="a",
        attempts=1,
        status=status,
        parent=parent,
        needs=list(needs),
        error="",
        history=history,
        spent={},
    )


@pytest.mark.parametrize(
    "text", ["| a |\n|---|\n| b | unseen |", "[a]: unseen", '[a](b "unseen")', "<!-- unseen -->", "> " * 200 + "unseen"]
)
def test_markdown_hides_nothing(text):
    page = review(text, "markdown")
    assert "unseen" in page
    assert "<!--" not in page and 'href="b"' not in page


def test_ordinary_markdown_is_rendered():
    assert "<li><em>two</em></li>" in review("1. one\n2. _two_\n\n```python\nx = 1\n```", "markdown")


def test_a_diff_tells_a_removed_dash_from_a_header():
    page = review("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- <old>\n+new\r\n", "diff")
    assert '<span class="header">--- a/x' in page
    assert '<span class="removed">--- &lt;old&gt;' in page
    assert 'data-show="edit"' not in page  # a text box would drop the carriage return


def test_a_task_stands_after_its_needs_or_the_round_before_it():
    tasks = [task("a", 0, 1), task("b", 2, 4), task("c", 2, 3), task("d"), task("e", 5, 6, needs=["b", "c"])]
    boxes = {box.task.id: box for box in charts.graph(tasks).boxes}
    assert boxes["a"].x < boxes["b"].x == boxes["c"].x == boxes["d"].x < boxes["e"].x
    assert len({(box.x, box.y) for box in boxes.values()}) == 5


def test_the_timeline_leaves_out_a_wait_for_a_person():
    timeline = charts.timeline([task("a", 0, 1), task("b", 5000, 5003)], now=9000)
    assert timeline.seconds == 4
    assert timeline.bars["b"][0].started == timeline.bars["a"][0].ran


def test_children_are_listed_under_their_parent():
    tasks = [task("loop"), task("last"), task("round", parent="loop"), task("step", parent="round")]
    assert [task.id for task in charts.chosen(tasks)] == ["loop", "round", "step", "last"]


def test_a_long_plan_keeps_its_troubles():
    tasks = [*(task(f"t{n}", 0, 1) for n in range(500)), task("bad", 0, 1, status="failed")]
    shown = charts.chosen(tasks, ["t400"])
    assert len(shown) == charts.MOST
    assert {"bad", "t400"} <= {task.id for task in shown}
