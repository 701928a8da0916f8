"""How content, graphs and timelines are drawn."""

import pytest

from signoff.api.display import charts
from signoff.api.display.markup import templates
from signoff.serve.inbox import diffs, grid
from signoff.state.views import AttemptView, TaskTrace
from signoff.tools.documents.highlight import picture
from tests.support.documents import pdf


def review(content, format):
    return (
        templates("signoff.api.display").from_string("{{ text | content(format) }}").render(text=content, format=format)
    )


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


def test_a_diff_by_file_numbers_its_lines_and_leaves_none_out():
    first = "diff --git a/x b/y b/x b/y\n--- a/x\n+++ b/x\n@@ -3,2 +7,2 @@\n keep this\n--- old\n+new\n\\ No newline"
    second = 'diff --git "a/caf\\303\\251" "b/caf\\303\\251"\nBinary files differ'
    _, task = diffs.sections(f"# hint\n\nkeep a b\n# Did it\n{first}\n{second}\n")
    assert (task.task, task.remarks, [file.path for file in task.files]) == ("a b", ["Did it"], ["x b/y", "café"])
    assert [line[:3] for line in task.files[0].lines[4:7]] == [("same", 3, 7), ("removed", 4, None), ("added", None, 8)]
    assert "\n".join(line.text for file in task.files for line in file.lines) == f"{first}\n{second}"


def cells(pairs):
    return [{"subject": f"s{s}", "question": f"q{q}", "status": "found" if s % 50 else "unsure"} for s, q in pairs]


def test_every_cell_of_a_large_grid_is_on_one_page():
    many = cells((s, q) for s in range(200) for q in range(20))
    pages = [grid.lay_out(many, "", "", page, None) for page in range(1, 21)]
    assert sorted(place for page in pages for row in page.rows.values() for place in row.values()) == [*range(4000)]
    assert grid.lay_out(many, "", "", 1, 3999).page == pages[0].pages == 20
    doubtful = grid.lay_out(many, "doubtful", "Q19", 1, None)
    assert (doubtful.columns, doubtful.counts["doubtful"]) == (["q19"], 80)
    assert (doubtful.beside(19, 1), doubtful.beside(20, -1), doubtful.beside(19, -1)) == (1019, 19, None)


def test_a_grid_runs_down_its_longer_side_and_a_sparse_one_is_a_list():
    assert grid.lay_out(cells((0, q) for q in range(9)), "", "", 1, None).columns == ["s0"]
    assert grid.lay_out(cells((n, n) for n in range(9)), "", "", 1, None).columns == ["Answer"]


def test_a_quote_is_marked_where_its_context_says():
    page = pdf("First part.\nPay in 30 days.\nSecond part.\nPay in 30 days.")
    [upper], [lower] = (picture(page, 1, "Pay in 30 days.", f"{n} part.")["marks"] for n in ("First", "Second"))
    assert upper[1] < lower[1]
    assert len(picture(page, 1, "Second part.\nFirst part.", "")["marks"]) == 2
    assert not picture(page, 1, "Pay in 31 days.", "")["marks"]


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
