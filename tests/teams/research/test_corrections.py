import asyncio
import io
import json
import re
from contextlib import closing
from pathlib import Path

import docx
import pytest

import signoff
from signoff.api.client import Client
from signoff.api.display.notebook import Content
from signoff.cli import prompts
from signoff.state.errors import BadInput
from signoff.teams.research.formats.markdown import to_markdown
from signoff.teams.research.state import Findings
from signoff.tools.documents.sheets import read_sheets
from tests.support.research import REFUND, act, research, save, statuses, terms

SUFFIXES = [".md", ".html", ".docx", ".csv", ".xlsx", ".json"]
SIGNED = r"corrected by \S+ on \d{4}-\d\d-\d\d \d\d:\d\d UTC"


def correct(run, **correction):
    return act("correct", run.run, [correction])


def cell(run, subject):
    return next(cell for cell in run.result["cells"] if cell["subject"] == subject)


def text_of(run, suffix):
    with closing(Client()) as client:
        data = client.export(run.run, suffix)
    if suffix == ".docx":
        return "".join(docx.Document(io.BytesIO(data)).element.xpath("//w:t/text()"))
    return str(read_sheets(data, "a.xlsx")) if suffix == ".xlsx" else data.decode()


@pytest.fixture
def run(tmp_path):
    (tmp_path / "other").mkdir()
    a, b = save(tmp_path, a_md=terms(10) + "\nShipping takes a week.\n", b_md=terms(20))
    broken = save(tmp_path / "other", a_pdf="no PDF")
    return research(subjects={"A": [a], "B": [b, *broken]}, asks=[REFUND], out=str(tmp_path / "out.docx"))


def test_a_correction_is_marked_in_every_format_and_none_names_a_folder(run, tmp_path):
    run = correct(run, subject="a", answer="$5")
    assert (cell(run, "A")["answer"], cell(run, "A")["independent_sources"]) == ("$5", 0)
    for suffix in SUFFIXES:
        text = text_of(run, suffix)
        assert "$5" in text and re.search(f"(?i){SIGNED}; no quote", text), suffix
        assert "a.pdf" in text and tmp_path.name not in text, suffix
    assert act("decide", run.run, "approved").status == "done"
    assert "$5" in docx.Document(tmp_path / "out.docx").tables[0].cell(1, 1).text


def test_corrections_pasted_in_a_fence_are_data_and_a_name_may_be_typed_in_full_width(run):
    pasted = '```json\n{"corrections": [{"subject": "Ａ", "answer": "$5"}]}\n```\n'
    run = act("decide", run.run, "edited", pasted)
    assert cell(run, "A")["answer"] == "$5" and not run.result["edited"]


def test_corrections_outlast_a_revision_a_send_back_and_a_fork(run, tmp_path):
    entry = run.result["report"].split("\n\n")[2].splitlines()[2].split(" | ")[1]
    run = act("decide", run.run, "edited", run.result["report"].replace(f"| {entry} |", "| $5 |"))
    made = cell(correct(run, subject="B"), "A")
    assert made["review"]["action"] == "corrected" and not run.result["edited"]
    run = act("revise", run.run, {"subjects": {"C": save(tmp_path, c_md=terms(30))}})
    assert not any("made anew" in note for note in run.pending[0].notes)
    for later in (run, act("decide", run.run, "redo", "Again"), act("fork", run.run, {})):
        assert cell(later, "A") == made and cell(later, "B")["review"]["action"] == "accepted"
        assert "**3 found.** Of these, 1 accepted and 1 corrected" in later.result["report"]
    assert "10 days" in cell(correct(run, subject="A", undo=True), "A")["answer"]
    assert "review" not in cell(act("revise", run.run, {}), "A")


def test_when_its_source_changes_the_person_is_asked_and_yes_does_not_answer(run, tmp_path):
    correct(run, subject="A", answer="A week", quote="Shipping takes a week")
    correct(run, subject="B", answer="$5")
    save(tmp_path, a_md=terms(15) + "\nShipping takes a week.\n")
    moved = str((tmp_path / "b.md").rename(tmp_path / "moved.md"))
    run = act("revise", run.run, {"subjects": {"B": [moved]}}, {"yes": True})
    assert cell(run, "B")["evidence"][0]["source"] == moved
    assert run.status == "waiting" and statuses(run) == {"A": "unsure", "B": "found"}
    assert "15 days" in cell(run, "A")["answer"]
    assert any("“A week”" in note and "--keep" in note for note in run.pending[0].notes)
    kept = cell(correct(run, subject="A", keep=True), "A")
    assert (kept["answer"], kept["evidence"][0]["quote"]) == ("A week", "Shipping takes a week")


def test_a_correction_whose_cell_is_gone_is_named(tmp_path):
    run = correct(research(sources=save(tmp_path, a_md=terms(10)), question=REFUND), answer="$5")
    run = act("revise", run.run, {"question": "How long may a refund take?"})
    assert re.search(f"no longer has .*{SIGNED}.*: \\$5", run.pending[0].notes[0])


def test_picking_a_side_ends_a_conflict_and_accepting_ends_a_doubt(tmp_path):
    a, b = save(tmp_path, a_md=terms(10), b_md=terms(20))
    run = research(subjects={"Two": [a, b], "One": [a]}, asks=[REFUND], min_sources=2)
    assert statuses(run) == {"Two": "conflict", "One": "unsure"} and "1 of 2 cells is unsure" in run.pending[0].notes[0]
    second = cell(run, "Two")["evidence"][1]["quote"]
    run = act("correct", run.run, [{"subject": "Two", "passage": 2}, {"subject": "One"}])
    assert cell(run, "Two")["evidence"][0]["quote"] == second and cell(run, "Two")["answer"] in second
    assert "**2 found.**" in run.result["report"] and "onflict**" not in run.result["report"]
    assert not any("unsure" in note for note in run.pending[0].notes)


def test_a_correction_that_cannot_be_made_changes_nothing(run):
    for correction, cause in [
        ({}, "which subject"),
        ({"subject": "Z"}, "No cell has the subject"),
        ({"subject": "A", "passage": 9}, "passage"),
        ({"subject": "A", "answer": " "}, "empty"),
        ({"subject": "A", "keep": True}, "no earlier correction"),
        ({"subject": "A", "undo": True, "answer": "x"}, "stand alone"),
        (
            {"subject": "A", "quote": "Customers may request a refund within 10 days"},
            "nearest passage is: Customers can",
        ),
    ]:
        with pytest.raises(BadInput, match=cause):
            act("correct", run.run, [{"subject": "B", "answer": "$5"}, correction])
    assert act("decide", run.run, "approved").result == run.result


def test_text_that_was_typed_never_reads_as_sourced(run):
    lines = run.result["report"].splitlines()
    at = next(at for at, row in enumerate(lines) if row.startswith(f"| {REFUND}"))
    lines[at] = "| Refunds | $5 |" + lines[at].split("|", 3)[3]
    run = act("decide", run.run, "edited", "\n".join([*lines, "", "A remark."]))
    for suffix in (".md", ".html", ".docx"):
        assert re.search(r"\$5 \W*(<em>\()?edited by \S+ on [^;]+; not checked", text_of(run, suffix)), suffix
    assert run.result["report"].endswith("\nA remark.")
    assert any("not your edit of the text" in note for note in act("revise", run.run, {}).pending[0].notes)


@pytest.mark.parametrize("remark", ["", "A remark."])
def test_the_report_is_what_its_cells_give_with_a_remark_or_without(tmp_path, remark):
    run = research(subjects={name: save(tmp_path, a_md=terms(10)) for name in "AB"}, asks=[REFUND])
    run = correct(act("decide", run.run, "edited", run.content + remark), subject="B", answer="$5")
    drawn = to_markdown(Findings.model_validate(run.result))
    assert run.result["edited"] == bool(remark) and run.content.replace(remark, "").split() == drawn.split()


def test_a_stage_is_corrected_and_what_was_built_on_it_is_made_again(tmp_path):
    save(tmp_path, a_md=terms(10))
    team = {
        "name": "brief",
        "agents": {"finder": {"team": "research"}, "copier": {"command": ["cat"]}},
        "tasks": {
            "find": {"agent": "finder", "inputs": {"source": "a.md", "goal": REFUND}},
            "copy": {"agent": "copier", "needs": ["find"]},
        },
        "publish": {"file": "out.json"},
    }
    run = correct(act("create", "team", {"file": save(tmp_path, team_yaml=json.dumps(team))[0]}), answer="$5")
    assert run.stages[0].result["cells"][0]["answer"] == "$5" and "$5" in str(run.result["outputs"]["copy"])
    assert act("decide", run.run, "approved").status == "done" and "$5" in Path(tmp_path, "out.json").read_text()


def test_cells_can_be_read_while_the_run_works(tmp_path):
    async def watch(client):
        id = await client.create("research", {"sources": save(tmp_path, a_md=terms(10)), "question": REFUND})
        driving, seen = asyncio.ensure_future(client.drive(id)), []
        while not driving.done():
            seen += [(cell["status"], cell.get("pending")) for cell in await client.cells(id)]
            await asyncio.sleep(0)
        return list(dict.fromkeys(seen))

    with closing(Client()) as client:
        assert asyncio.run(watch(client)) == [(None, True), ("found", None)]


def test_at_the_terminal_one_key_settles_each_doubt(tmp_path, monkeypatch):
    a, b = save(tmp_path, a_md=terms(10), b_md=terms(20))
    run = research(subjects={"A": [a], "B": [b], "C": [a, b], "D": [a]}, asks=[REFUND], min_sources=2)
    assert Content(run.content, "markdown")._repr_html_().count('<td class="unsure">') == 3
    keys = iter(["u", "a", "c", "$5", "a", "2", ""])  # a conflict cannot be accepted, so it is asked again
    monkeypatch.setattr("builtins.input", lambda prompt: next(keys))
    run = act("correct", run.run, prompts.decision(run.pending[0], run.result["cells"])[1])
    assert statuses(run) == {"A": "found", "B": "found", "C": "found", "D": "unsure"}
    frame = signoff.get(run.run).settle("D", status="not_found").to_frame()
    assert list(frame["status"])[-1] == "not_found" and list(frame["quote"].isna()) == [False, True, False, True]
    assert list(frame["corrected_by"].isna()) == [True, False, False, False]
