import csv
import io
import shutil
import zipfile

import docx
import openpyxl
import pytest
from lxml import html
from markdown_it import MarkdownIt

from signoff.state.documents import Evidence, Source
from signoff.state.errors import BadInput
from signoff.teams.research.formats.edits import corrections_in
from signoff.teams.research.formats.layout import unwrap
from signoff.teams.research.formats.markdown import to_markdown
from signoff.teams.research.formats.render import renderer
from signoff.teams.research.state import Cell, Findings, Statement
from signoff.tools.documents.sheets import read_sheets

HOSTILE = '=1+1 <img src=x onerror="alert(1)"> ![a](http://a.test/a.png) | *b* &amp; \x1b[31m'


def findings(text):
    evidence = Evidence(
        source=f"/d/{text}", page=3, quote=text, document="d", heading=text, before="Before ", claim=text
    )
    return Findings(
        title=text,
        method="By test.",
        conventions=[text],
        summary=[Statement(text=text, evidence=[evidence])],
        cells=[
            Cell(subject=text, question=text, status="conflict", answer=text, evidence=[evidence] * 2, notes=[text]),
            Cell(subject="B", question=text, status="missing"),
        ],
        sources=[Source(location="/d/a.pdf", title=text), Source(location="/d/b.pdf", problem=text)],
    )


def tags(page):
    return [element.tag for element in html.fromstring(page).iter()]


def test_hostile_text_adds_no_element_to_html_or_to_rendered_markdown():
    to_html, draw = renderer("a.HTML"), MarkdownIt().enable("table").render
    assert tags(to_html(findings(HOSTILE))) == tags(to_html(findings("plain")))
    report = to_markdown(findings(HOSTILE))
    assert tags(draw(report)) == tags(draw(to_markdown(findings("plain"))))
    assert HOSTILE.replace("\x1b", "") in html.fromstring(draw(report)).text_content()


def test_no_text_becomes_a_formula():
    rows = list(csv.DictReader(io.StringIO(renderer("a.csv")(findings(HOSTILE)).decode("utf-8-sig"))))
    assert [(row["status"], row["page"]) for row in rows] == [("conflict", "3"), ("missing", "")]
    assert rows[0]["answer"].startswith("'=1+1") and not any(value.startswith("=") for value in rows[0].values())
    book = renderer("a.xlsx")(findings(HOSTILE))
    package = zipfile.ZipFile(io.BytesIO(book))
    assert not any(b"<f>" in package.read(name) or b"<hyperlink" in package.read(name) for name in package.namelist())
    sheets = read_sheets(book, "a.xlsx")
    assert sheets["Grid"][1][2] == "Missing" and sheets["Evidence"][2][2].startswith("=1+1")


@pytest.mark.parametrize("name", ["a.xlsx", "a.docx"])
def test_an_office_file_does_not_hold_the_time_of_writing(name):
    package = zipfile.ZipFile(io.BytesIO(renderer(name)(findings("plain"))))
    assert {member.date_time[0] for member in package.infolist()} == {1980}
    assert package.read("docProps/core.xml").count(b"2000-01-01") == 2


def test_json_reads_back_and_an_unknown_suffix_is_refused():
    read = Findings.model_validate_json(renderer("a.json")(findings(HOSTILE)))
    assert read.cells[0].evidence[0].quote == HOSTILE and [each.location for each in read.sources] == ["a.pdf", "b.pdf"]
    with pytest.raises(BadInput, match=r"\.md, \.html"):
        renderer("a.pdf")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_cell_opens_its_quotes_in_context_and_the_page_fetches_nothing(tmp_path):
    from playwright.sync_api import sync_playwright

    (tmp_path / "a.html").write_bytes(renderer("a.html")(findings("plain")))
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "a.html").as_uri())
        left, right = page.locator("blockquote").all()
        assert not left.is_visible()
        page.click("td.conflict a")
        assert left.inner_text() == "Before plain" and left.bounding_box()["y"] == right.bounding_box()["y"]
        page.click("#cell-1 .close")
        assert not left.is_visible() and len(requests) == 1


@pytest.mark.parametrize("other_question", [HOSTILE, "Another"], ids=["grid", "list"])
def test_an_edit_changes_only_the_cell_that_it_touches(other_question):
    old = findings(HOSTILE)
    old.cells[1].question = other_question
    old.report = to_markdown(old)
    assert corrections_in(old, old.report + "A remark.") == []
    (changed,) = corrections_in(old, old.report.replace("| **Missing** |", "| **Conflict** 1 or 2 |"))
    assert (changed.subject, changed.status, changed.answer) == ("B", "conflict", "1 or 2")
    assert corrections_in(old, old.report.replace("| B |", "| C |")) == []


def test_a_cell_shows_its_whole_answer_and_then_the_sentence_that_holds_it():
    plain = findings("plain")
    clause = "Whatever the parties may have said before, " * 6 + "this is governed by the laws of Ohio."
    for cell, answer in zip(plain.cells, [clause, "Ohio"], strict=True):
        quote = Evidence(source="/d/a.pdf", page=1, quote=f"Notices go by post. {clause}", document="d")
        cell.status, cell.answer, cell.evidence = "found", answer, [quote]
    assert f"| {clause} | Ohio |" in to_markdown(plain)
    page = html.fromstring(renderer("a.html")(plain))
    assert [[part.text for part in link[:-1]] for link in page.xpath("//td/a")] == [[clause], ["Ohio", clause]]
    assert read_sheets(renderer("a.xlsx")(plain), "a.xlsx")["Grid"][1][2].split() == f"Ohio “{clause}”".split()


def test_an_unsure_cell_has_its_label_and_its_own_colour_in_word_and_excel():
    doubt = findings("plain")
    doubt.cells[0].status = "unsure"
    doubt.report = to_markdown(doubt)
    word = docx.Document(io.BytesIO(renderer("a.docx")(doubt))).tables[0].cell(1, 1)
    excel = openpyxl.load_workbook(io.BytesIO(renderer("a.xlsx")(doubt)))["Grid"]["B2"]
    assert word.text == "Unsure plain" and word._tc.xpath(".//w:shd/@w:fill") == ["F1ECFA"]
    assert excel.value == "Unsure: plain" and excel.fill.fgColor.rgb.endswith("F1ECFA")


def test_a_file_is_named_by_as_little_of_its_path_as_tells_it_from_the_others():
    apart = findings("a.txt")
    apart.sources.append(Source(location="/elsewhere/b.txt"))
    assert "*a.txt, p. 3" in to_markdown(apart)
    apart.sources.append(Source(location="/home/me/old/a.txt", problem="/home/me/old/a.txt is empty."))
    assert "*d/a.txt, p. 3" in to_markdown(apart) and "- old/a.txt is empty." in to_markdown(apart)


def test_an_edited_page_keeps_its_grid_but_not_the_quotes_that_were_taken_out():
    edited = findings("plain")
    edited.cells[0].evidence[1] = Evidence(source="/d/b", page=1, quote="a secret", document="b")
    edited.cells[1].status, edited.cells[1].answer = "found", "Nine days"
    text = to_markdown(edited).replace("a secret", "…") + "\nA remark."
    edited = edited.model_copy(update={"report": text, "edited": True})
    page = html.fromstring(renderer("a.html")(edited))
    assert [span.text for span in page.xpath("//td/a/span[last()]")] == ["plain", "Nine days"]
    assert [quote.text_content() for quote in page.xpath("//figure/blockquote")] == ["Before plain"]
    assert "A remark." in page.text_content() and "secret" not in page.text_content()


def test_wrapped_prose_is_joined_and_headings_rows_and_items_keep_their_lines():
    prose = "Either party may end this agreement by giving written notice to\nAcme at least\nthirty days ahead."
    rest = "\n12\nNet income $ 3,033 $ 10,073\nTotal 5\n(a) one\n(b) two\nplan | seats\npro | 5"
    assert unwrap(f"Termination\n{prose}{rest}") == "Termination\n" + prose.replace("\n", " ") + rest
