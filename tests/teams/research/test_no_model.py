import asyncio
import json
import sys
from email.message import EmailMessage
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from signoff.agents.job import Job
from signoff.api.client import Client
from signoff.state.errors import BadInput
from signoff.teams.research.request import SUBJECT
from signoff.tools.documents.library import Library
from signoff.tools.documents.sheets import read_sheets
from tests.support.cli import Receiver, signoff
from tests.support.documents import IMAGE, pdf, site, xlsx
from tests.support.research import REFUND, act, attempts, research, save, statuses, terms

SENTENCE = "Customers can ask for a refund within 30 days."


def test_the_demo_shows_one_conflict_and_one_gap_and_publishes_from_another_folder(tmp_path):
    run = signoff("demo", "--json", cwd=tmp_path, code=3).json
    assert [stage["team"] for stage in run["stages"]] == ["research", "memo"] and len(run["pending"]) == 1
    cells = run["stages"][0]["result"]["cells"]
    unusual = [(cell["subject"], cell["status"]) for cell in cells if cell["status"] != "found"]
    assert (len(cells), unusual) == (12, [("Quillon", "conflict"), ("Tidewren", "unsure")])  # by words alone
    assert not (tmp_path / "signoff-demo.html").exists()
    signoff("approve", "last", cwd=tmp_path.parent, code=0)
    assert "within 60 days" in (tmp_path / "signoff-demo.html").read_text("utf-8")
    assert "within 14 days" in (tmp_path / "signoff-demo-memo.md").read_text("utf-8")


def test_a_bad_file_is_named_the_rest_goes_on_and_it_is_tried_again(tmp_path):
    good, silent, scan, locked = save(
        tmp_path,
        good_pdf=pdf("Contents", "Our history", SENTENCE),
        silent_txt="Our office has a garden.",
        scan_pdf=pdf(IMAGE),
        locked_pdf=pdf(SENTENCE, locked=True),
    )
    subjects = {"Good": [good, scan], "Silent": [silent], "Unsure": [silent, scan], "Locked": [locked]}
    run = research(subjects=subjects, asks=[REFUND])
    assert statuses(run) == {"Good": "found", "Silent": "not_found", "Unsure": "missing", "Locked": "missing"}
    first, quiet, *_ = run.result["cells"]
    assert [first["evidence"][0][key] for key in ("source", "page", "quote")] == [good, 3, SENTENCE]
    assert (quiet["answer"], quiet["evidence"]) == (None, [])
    for words in (
        "scan.pdf holds no text",
        "locked.pdf is password-protected",
        "matching passages, not reasoned answers",
    ):
        assert words in run.result["report"]

    Path(locked).write_bytes(pdf(SENTENCE))
    assert statuses(act("revise", run.run, {}))["Locked"] == "found"
    assert act("decide", run.run, "approved").status == "partial"


def test_a_document_that_is_mostly_scanned_cannot_say_not_found(tmp_path):
    files = save(tmp_path, a_pdf=pdf("Our office has a garden, and a fine view of the river.", IMAGE, IMAGE))
    (cell,) = research(sources=files, question=REFUND).result["cells"]
    assert cell["status"] == "missing" and "2 scanned page(s) of 3" in cell["notes"][-1]


def test_a_fourth_vendor_opens_only_its_own_cell_and_evidence_outlives_its_file(tmp_path):
    a, b, c, d = save(tmp_path, a_md=terms(10), b_md=terms(20), c_md=terms(30), d_md=terms(40))
    run = research(subjects={"A": [a], "B": [b], "C": [c]}, asks=[REFUND], out=str(tmp_path / "out.json"))
    Path(a).unlink()
    Path(b).write_text(terms(25))
    run = act("revise", run.run, {"subjects": {"D": [d]}})
    assert attempts(run) == {"A": 1, "B": 2, "C": 1, "D": 1}
    assert act("decide", run.run, "approved").status == "done"
    cells = json.loads((tmp_path / "out.json").read_bytes())["cells"]
    assert all(f"{days} days" in cell["answer"] for days, cell in zip([10, 25, 30, 40], cells, strict=True))


def test_a_lone_question_stays_when_a_revision_asks_another(tmp_path):
    run = research(sources=save(tmp_path, a_md=terms(10)), question=REFUND)
    cells = act("revise", run.run, {"asks": ["Is there a garden?"]}).result["cells"]
    assert [cell["question"] for cell in cells] == [REFUND, "Is there a garden?"]


def test_a_grid_can_gain_a_subject_and_a_question(tmp_path):
    rows = f"subject,question,source\nA,{REFUND},a.md\nGone,{REFUND},gone.md\n"
    grid, _, b = save(tmp_path, grid_csv=rows, a_md=terms(10), b_md=terms(20))
    run = act("revise", research(grid=grid).run, {"subjects": {"B": [b]}, "asks": ["Is there a garden?"]})
    assert [(cell["subject"], cell["status"]) for cell in run.result["cells"]] == [
        *(("A", "found"), ("Gone", "missing"), ("A", "not_found")),
        *(("Gone", "missing"), ("B", "found"), ("B", "not_found")),
    ]


def test_copies_count_once_and_do_not_outvote(tmp_path):
    first, twin, repost, own, other = save(
        tmp_path,
        first_md=terms(30),
        twin_md=terms(30),
        repost_txt="Seen on their site:\n\n" + terms(30),
        own_txt="We tried it ourselves, and within 30 days customers may indeed ask for their refund.",
        other_txt="Customers can ask for a refund within 14 days.",
    )
    subjects = {"Copied": [first, twin, repost], "Confirmed": [first, own], "Disputed": [first, twin, repost, other]}
    run = research(subjects=subjects, asks=[REFUND], min_sources=2)
    assert statuses(run) == {"Copied": "unsure", "Confirmed": "found", "Disputed": "conflict"}
    copied, _, disputed = run.result["cells"]
    assert copied["independent_sources"] == 1 and "Only 1 of the 2" in copied["notes"][0]
    assert [len(evidence["copies"]) for evidence in copied["evidence"]] == [2]
    assert "1 of 3 cells is unsure" in run.pending[0].notes[0] and "**Unsure**" in run.result["report"]
    assert "repeated in" in run.result["report"]
    assert "30 days" in disputed["answer"] and "14 days" in disputed["answer"]


def test_versions_do_not_conflict_and_the_date_window_leaves_sources_out(tmp_path):
    files = save(
        tmp_path,
        old_md="Version 1\n\nDate: 2021-05-01\n\n" + terms(14),
        new_md="Version 2\n\nDate: 2024-05-01\n\n" + terms(30),
    )
    (cell,) = research(sources=files, question=REFUND).result["cells"]
    assert cell["status"] == "found" and "14 days" in cell["notes"][0] and "30 days" in cell["notes"][0]
    result = research(sources=files + save(tmp_path, bare_md=terms(7)), question=REFUND, since="2023-01-01").result
    assert {evidence["source"] for evidence in result["cells"][0]["evidence"]} == {files[1]}
    assert "old.md is dated 2021-05-01, outside" in result["report"] and "bare.md has no date" in result["report"]


def test_a_shared_page_answers_only_for_the_subject_that_it_names():
    with site({"/": f"<h1>Review</h1><h2>Acme</h2><p>{SENTENCE}<h2>Bolt</h2><p>It has a garden."}) as server:
        run = research(subjects={"Acme": [], "Bolt": []}, sources=[server.url], asks=[REFUND])
    assert statuses(run) == {"Acme": "found", "Bolt": "not_found"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_text_is_named(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    save(folder, **{"caf\udce9_md": terms(30)})
    assert "caf?.md cannot be cited" in research(sources=[str(folder)], question=REFUND).result["report"]


def test_every_side_of_a_conflict_is_in_the_answer(tmp_path):
    files = save(tmp_path, a_md=terms(7), b_md=terms(14), c_md=terms(30))
    (cell,) = research(sources=files, question=REFUND).result["cells"]
    assert set(cell["answer"].split(" or ")) == {"7 days (a.md)", "14 days (b.md)", "30 days (c.md)"}


def test_chinese(tmp_path):
    files = save(tmp_path, 合同_txt="第一条 本合同自双方签字之日起生效。\n\n第二条 退款期限为30天。".encode("gbk"))
    (cell,) = research(sources=files, question="退款期限是多少天？").result["cells"]
    assert cell["answer"] == "30天"


@pytest.mark.parametrize("suffix", [".md", ".html"])
def test_an_edit_is_what_gets_published_and_a_changed_quote_is_pointed_out(tmp_path, suffix):
    out = tmp_path / f"out{suffix}"
    with Receiver() as hook:
        run = research(sources=save(tmp_path, a_md=terms(30)), question=REFUND, out=str(out), webhook=hook.url)
        text = run.result["report"].replace("30 days", "90 days") + "<script>x</script>\n"
        edited = act("decide", run.run, "edited", text)
        assert edited.pending[0].digest != run.pending[0].digest and not out.exists()
        assert any(note.startswith("Not checked") and "90 days" in note for note in edited.pending[0].notes)
        assert act("decide", run.run, "approved").status == "done"
    assert "90 days" in out.read_text("utf-8") and "30 days" not in out.read_text("utf-8")
    assert ("<script>" in out.read_text("utf-8")) == (suffix == ".md")
    assert [post["body"]["result"]["report"] for post in hook.received] == [edited.result["report"]]


def test_a_spreadsheet_refuses_an_edit_that_it_could_not_show_and_its_own_output_is_never_a_source(tmp_path):
    (folder := tmp_path / "docs").mkdir()
    save(folder, a_md=terms(30), out_csv="an,earlier,report")
    run = research(sources=[str(folder)], question=REFUND, out=str(folder / "out.csv"))
    assert [Path(source["location"]).name for source in run.result["sources"]] == ["a.md"]
    with pytest.raises(BadInput, match="would not show this edit"):
        act("decide", run.run, "edited", "Mine")
    run = act("decide", run.run, "redo", "Try harder")
    assert any("a reason cannot change" in note for note in run.pending[0].notes)


def test_a_spent_deadline_is_missing_and_can_be_raised(tmp_path):
    run = research({"deadline": 0.001}, subjects={"A": save(tmp_path, a_md=terms(30))}, asks=[REFUND])
    assert statuses(run) == {"A": "missing"} and "deadline" in run.result["report"]
    assert statuses(act("revise", run.run, {}, {"deadline": 600})) == {"A": "found"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"sources": ["a.md"]}, "no question"),
        ({"question": "Q"}, "nothing to read"),
        ({"question": "Q", "subjects": {"A": [""]}}, "'A' has nothing to read"),
        ({"question": "Q", "sources": ["b.md"]}, "b.md does not exist"),
        ({"question": "Q", "sources": ["aa.md"]}, "Did you mean a.md"),
        ({"question": "Q", "sources": ["*.md"]}, "no wildcard"),
        ({"question": "a.md", "asks": ["Q"], "sources": ["a.md"]}, "is a file, not a question"),
        ({"question": "Q", "sources": ["http://me:secret@127.0.0.1:9/"]}, "^A source's URL holds a password"),
        ({"question": "Q", "sources": ["empty"]}, "holds no PDF"),
        ({"question": "Q", "web": True}, "needs a model"),
        ({"question": "Q", "sources": ["a.md"], "out": "a.md"}, "would overwrite"),
        ({"question": "Q", "sources": ["a.md"], "out": "a.pdf"}, "Cannot tell a format"),
        ({"question": "Q", "sources": ["a.md"], "since": "2024-01-02", "until": "2024-01-01"}, "is after"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, fields, cause):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, a_md=terms(30))
    (tmp_path / "empty").mkdir()
    with pytest.raises(BadInput, match=cause):
        research(**fields)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_answers_edited_in_the_grid_reach_a_spreadsheet_and_close_a_gap(tmp_path, suffix):
    a, b, scan = save(tmp_path, a_md=terms(10), b_md=terms(20), scan_pdf=pdf(IMAGE))
    out = tmp_path / f"out{suffix}"
    run = research(subjects={"A": [a], "B": [b], "C": [scan]}, asks=[REFUND], out=str(out))
    run = act("decide", run.run, "edited", run.result["report"].replace("| **Missing** |", r"|  A week \| 7 days  |"))
    text = run.result["report"].replace("| within 20 days |", "| not found |")
    act("decide", run.run, "edited", text)
    assert act("decide", run.run, "approved").status == "done"
    sheets = read_sheets(out.read_bytes(), out.name)
    assert [(*row[2:4], "Corrected by" in row[-1]) for row in sheets.get("Cells", sheets.get(""))[1:]] == [
        ("found", "within 10 days", False),
        ("not_found", "", True),
        ("found", "A week | 7 days", True),
    ]


def test_the_answer_from_a_table_is_the_column_and_not_its_head(tmp_path):
    sheet, markdown, pairs = save(
        tmp_path,
        a_xlsx=xlsx(Offer=[["Our offer"], [], ["Plan", "Seats", "Notice period"], ["Pro", 5, "60 days"]]),
        b_md="| Plan | Notice period |\n|---|---|\n| Pro | 30 days |\n| Max | 90 days |\n",
        c_md="| **Notice period** | 14 days |\n| Seats | 5 |\n",
    )
    run = research(subjects={"A": [sheet], "B": [markdown], "C": [pairs]}, asks=["What is the notice period?"])
    assert [cell["answer"] for cell in run.result["cells"]] == [
        *("60 days (Pro)", "30 days (Pro), 90 days (Max)", "14 days")
    ]


def test_a_text_files_heading_is_cited_and_not_quoted(tmp_path):
    files = save(tmp_path, a_txt=f"GARDEN\n\nWe have one.\n\nREFUNDS\n\n{SENTENCE}\n\nRIVER\n\nIt is near.\n")
    best = research(sources=files, question=REFUND).result["cells"][0]["evidence"][0]
    assert (best["heading"], best["quote"]) == ("REFUNDS", SENTENCE)


def test_a_quote_leaves_out_a_pdfs_running_header_and_page_number(tmp_path):
    bodies = [*(f"Garden {number} has a fine view." for number in range(4)), SENTENCE]
    files = save(tmp_path, a_pdf=pdf(*(f"Acme terms\n{body}\n{number}" for number, body in enumerate(bodies, 1))))
    assert research(sources=files, question=REFUND).result["cells"][0]["evidence"][0]["quote"] == SENTENCE


def test_many_bad_files_make_one_short_gap_and_are_each_named_once_more(tmp_path):
    files = save(tmp_path, **{f"bad{number}_pdf": b"" for number in range(9)})
    run = research(subjects={"A": files}, asks=[REFUND, "Is there a garden?"])
    (gap,) = run.gaps
    assert gap.startswith("A: 2 questions. bad0.pdf is empty") and gap.endswith("7 more sources could not be read.")
    assert run.result["report"].count("bad8.pdf is empty") == 1


def test_a_file_names_its_subject_and_a_revision_finds_it_in_any_letter_case(tmp_path):
    old, new = save(tmp_path, Acme_md=terms(10), new_md=terms(20))
    run = research(question=REFUND, subjects=SUBJECT.parse([old])).run
    (cell,) = act("revise", run, {"subjects": {"acme": [new]}}).result["cells"]
    assert cell["subject"] == "Acme" and "20 days" in cell["answer"]


def test_prune_frees_the_text_that_no_run_names(tmp_path):
    own, shared = save(tmp_path, own_md=terms(10), shared_md=terms(20))
    act("decide", research(sources=[own, shared], question=REFUND).run, "approved")
    kept = research(sources=[shared], question=REFUND)
    Path(shared).unlink()
    client = Client()
    assert len(asyncio.run(client.prune(0))) == 1
    client.close()
    assert [path.stem for path in (client.home / "documents").iterdir()] == [kept.result["sources"][0]["document"]]
    assert not list(client.home.glob("indexes/*"))
    assert statuses(act("revise", kept.run, {"sources": [own]})) == {"All sources": "conflict"}
    assert len(list((client.home / "documents").iterdir())) == 2


def test_a_download_is_known_by_its_content_and_a_page_that_hides_it_is_missing():
    pages = {
        "/get": (200, {"Content-Type": "application/octet-stream"}, xlsx(Terms=[[SENTENCE]])),
        "/terms.pdf": (302, {"Location": "/login"}, ""),
        "/login": "<p>Please sign in.",
        "/app": "<div></div><noscript>You need JavaScript to run this app.</noscript>",
    }
    with site(pages) as server:
        run = research(subjects={path: [server.url + path] for path in ("/get", "/terms.pdf", "/app")}, asks=[REFUND])
    assert statuses(run) == {"/get": "found", "/terms.pdf": "missing", "/app": "missing"}


def test_a_quote_from_a_photo_is_marked_as_read_by_ocr_in_every_report(tmp_path):
    image = Image.new("L", (900, 100), "white")
    ImageDraw.Draw(image).text((20, 30), SENTENCE, font_size=28)
    image.save(tmp_path / "photo.png")
    run = research(sources=[str(tmp_path / "photo.png")], question=REFUND, out=str(tmp_path / "out.csv"))
    assert [(item["quote"], item["ocr"]) for item in run.result["cells"][0]["evidence"]] == [(SENTENCE, True)]
    act("decide", run.run, "approved")
    assert "read by OCR" in run.result["report"] and "read by OCR" in (tmp_path / "out.csv").read_text()


def test_a_cell_is_shown_while_another_source_is_still_being_read(tmp_path, monkeypatch):
    shown, log, add = asyncio.Event(), Job.log, Library._add

    def watch(job, kind, /, **data):
        if "A: Within how many days" in data.get("text", "") and data["text"].endswith("within 10 days"):
            shown.set()
        log(job, kind, **data)

    async def slowly(library, location, *rest):
        if location.endswith("b.md"):
            await asyncio.wait_for(shown.wait(), 100)
        return await add(library, location, *rest)

    monkeypatch.setattr(Job, "log", watch)
    monkeypatch.setattr(Library, "_add", slowly)
    a, b = save(tmp_path, a_md=terms(10), b_md=terms(20))
    assert statuses(research(subjects={"A": [a], "B": [b]}, asks=[REFUND])) == {"A": "found", "B": "found"}


def test_silence_is_missing_when_an_attachment_could_not_be_read(tmp_path):
    message = EmailMessage()
    message.set_content("Hello, here it is.")
    message.add_attachment(b"old Word", maintype="application", subtype="msword", filename="terms.doc")
    (cell,) = research(sources=save(tmp_path, a_eml=bytes(message)), asks=[REFUND]).result["cells"]
    assert cell["status"] == "missing" and any("terms.doc is a .doc file" in note for note in cell["notes"])
