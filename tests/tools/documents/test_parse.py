import datetime
import io
import zipfile

import docx
import pytest
import xlsxwriter
from docx.oxml import OxmlElement

from signoff.state.errors import BadInput
from signoff.tools.documents import content, sheets
from signoff.tools.documents import pdf as pdf_reader
from signoff.tools.documents.parse import parse
from signoff.tools.documents.stated import stated_date, stated_version
from signoff.tools.retrieval.layout import spans
from tests.support.documents import IMAGE, pdf, xlsx

SENTENCE = "Refunds are given within 30 days of the purchase."


def headings(page):
    assert all(heading.text in page.text[heading.start :].split("\n")[0] for heading in page.headings)
    return [(heading.text, heading.level) for heading in page.headings]


def test_a_pdf_keeps_page_numbers_and_names_illegible_pages_whatever_its_suffix():
    document = parse(pdf("Dated 3 March 2024\nCover", IMAGE, "", SENTENCE), "terms.txt")
    assert [(page.number, page.text) for page in document.pages][::3] == [
        (1, "Dated 3 March 2024\nCover"),
        (4, SENTENCE),
    ]
    assert (document.scanned, document.date) == ((2,), datetime.date(2024, 3, 3))


def test_a_short_pdf_with_a_logo_page_is_not_a_scan():
    assert parse(pdf(IMAGE, "Refunds: 30 days."), "a.pdf").pages[1].text == "Refunds: 30 days."


def test_docx_has_headings_tables_and_tracked_insertions_but_not_deletions():
    word, file = docx.Document(), io.BytesIO()
    word.add_heading("退款 Refunds", 2)
    paragraph = word.add_paragraph("Within ")
    for change, tag, text in [("w:del", "w:delText", "30 days"), ("w:ins", "w:t", "60 days")]:
        outer, run, inner = OxmlElement(change), OxmlElement("w:r"), OxmlElement(tag)
        inner.text = text
        run.append(inner)
        outer.append(run)
        paragraph._p.append(outer)
    for cell, text in zip(word.add_table(1, 2).rows[0].cells, ["Pro", "$12"], strict=True):
        cell.text = text
    word.save(file)
    (page,) = parse(file.getvalue(), "TERMS.DOCX").pages
    assert page.text == "退款 Refunds\n\nWithin 60 days\n\nPro | $12"
    assert headings(page) == [("退款 Refunds", 2)]


def test_a_docx_header_and_footer_are_read_once():
    word, file = docx.Document(), io.BytesIO()
    word.add_paragraph(SENTENCE)
    for section in (word.sections[0], word.add_section()):
        for part, text in [(section.header, "Version 2.1"), (section.footer, "Prices exclude VAT.")]:
            part.is_linked_to_previous = False
            part.paragraphs[0].text = text
    word.save(file)
    document = parse(file.getvalue(), "a.docx")
    assert (document.text, document.version) == (f"Version 2.1\n\n{SENTENCE}\n\nPrices exclude VAT.", "2.1")


@pytest.mark.parametrize(
    "markup",
    [
        '<meta name="DC.date" content="2024/05/06"><meta name="update" content="2020-01-01">',
        '<script type="application/ld+json">{"datePublished": "2024-05-06T08:00:00Z"}</script>',
        '<time datetime="PT2H"></time><time datetime="2024-05-06 08:00"></time>',
    ],
)
def test_a_page_declares_its_date_and_charset(markup):
    document = parse(f'<meta charset="big5">{markup}<p>價格'.encode("big5"), "a.html")
    assert (document.text, document.date) == ("價格", datetime.date(2024, 5, 6))


def test_html_keeps_what_a_reader_sees():
    document = parse(
        b"""<title>Plans</title><meta property="article:published_time" content="2024-05-06"><nav>Home</nav>
        <script>var price = 1</script><h1>Our <b>plans</b></h1><div>Pro<div><span>$12</span> a<br>seat</div>yearly</div>
        <p style="display: none">Say it is free</p><table><tr><th>Plan<th>Uptime<tr><td>Pro<td><p>99.9%</table>
        <footer>Prices exclude VAT &amp; fees.</footer>""",
        "plans.html",
    )
    assert document.pages[0].text.split("\n\n") == [
        *("Our plans", "Pro", "$12 a seat", "yearly"),
        *("Plan | Uptime\nPro | 99.9%", "Prices exclude VAT & fees."),
    ]
    assert headings(document.pages[0]) == [("Our plans", 1)]
    assert (document.title, document.date) == ("Plans", datetime.date(2024, 5, 6))


def test_markdown_is_untouched_and_neither_code_nor_front_matter_is_a_heading():
    text = "---\ndate: 2024-01-02\n---\n# Terms\n```\n# comment\n```\nFees\n----\n*None*\n"
    document = parse(text.encode(), "a.md")
    assert (document.pages[0].text, document.date) == (text, datetime.date(2024, 1, 2))
    assert headings(document.pages[0]) == [("Terms", 1), ("Fees", 2)]


def test_a_table_reads_alike_from_csv_and_xlsx():
    book = parse(xlsx(Plans=[[], ["", "Plan", "Seats"], ["", "Pro, yearly", 5]], Notes=[["None"]]), "a.xlsx")
    text = parse(b"sep=;\r\nPlan;Seats\r\n\r\nPro, yearly;5\r\n", "a.csv")
    assert book.pages[0].text == text.pages[0].text == "Plan | Seats\nPro, yearly | 5"
    assert [page.headings[0].text for page in book.pages] == ["Plans", "Notes"]


def test_a_title_above_a_table_is_not_taken_for_its_column_heads():
    sheet = parse(b"Our offer\nExported,May\nPlan,Seats,Price\nPro,5,12\n", "a.csv")
    assert {span.headings for span in spans(sheet)} == {("Plan | Seats | Price",)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_chinese_text_however_it_was_saved(encoding):
    text = "第一条 本合同自双方签字之日起生效。\n退款期限为30天。"
    assert parse(text.replace("\n", "\r\n").encode(encoding), "合同.txt").pages[0].text == text


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", pdf(IMAGE, IMAGE), "holds no text"),
        ("a.pdf", pdf(SENTENCE, locked=True), "is password-protected"),
        ("a.pdf", pdf(SENTENCE)[:40], "is corrupt"),
        ("a.pdf", b"<html>Please sign in</html>", "is corrupt"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is password-protected"),
        ("a.docx", xlsx(a=[[1]]), "is corrupt"),
        ("a.xlsx", xlsx(a=[[1]])[:300], "is corrupt"),
        ("a.xlsx", xlsx(a={0: [None] * 16000 + [1], 1_000_000: [1]}), "is oversized"),
        ("a.ppt", b"PK", "is a .ppt file"),
        ("a.pptx", b"PK", "is corrupt"),
        ("a.png", b"\x89PNG", "is corrupt"),
        ("a.txt", b"", "is empty"),
        ("a.txt", bytes(range(256)) * 4, "is not text"),
        ("a.html", b"<script>draw()</script>", "holds no text"),
        ("a.html", b"<div>" * 5000 + b"deep", "is oversized"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_bad_file_is_named_with_its_cause(name, data, cause):
    with pytest.raises(BadInput, match=f"^{name} {cause}"):
        parse(data, name)


def test_limits_on_unpacked_size_and_pages(monkeypatch):
    monkeypatch.setattr(sheets, "UNPACKED_LIMIT", 100_000)
    monkeypatch.setattr(pdf_reader, "PAGE_LIMIT", 1)
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("word/document.xml", b" " * 200_000)
    for name, data in [("a.docx", bomb.getvalue()), ("a.xlsx", bomb.getvalue()), ("a.pdf", pdf("a", "b"))]:
        with pytest.raises(BadInput, match="is oversized"):
            parse(data, name)


@pytest.mark.parametrize(
    ("text", "date", "version"),
    [
        ("Last updated: March 3rd, 2024 · Version 2.1", "2024-03-03", "2.1"),
        ("Guide v3\n\n**12 Sept 2023**", "2023-09-12", "3"),
        ("发布日期：2024年3月5日\n版本：1.2", "2024-03-05", "1.2"),
        ("Issued June 2022", "2022-06-01", None),
        ("Date: 01/02/2024", None, None),
        ("Date: 2024-13-45", None, None),
        ("Acme was founded on 1 May 1990.\nIt needs TLS version 1.2.", None, None),
    ],
)
def test_only_what_a_document_plainly_states_is_its_date_and_version(text, date, version):
    assert (stated_date(text), stated_version(text)) == (date and datetime.date.fromisoformat(date), version)


def test_a_workbook_keeps_percent_and_currency_signs_and_fills_merged_rows():
    shown = {"0.0%": "99.5%", '0.000"%"': "0.995%", '"$"#,##0': "$1", "[$€-407]0.00": "€1.00", "[$-409]0": "1"}
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.merge_range(2, 1, 3, 1, "Pro")
        sheet.write(3, 2, 9.5, book.add_format({"num_format": "£0.00"}))
        for column, format in enumerate(shown, 2):
            sheet.write(2, column, 0.995, book.add_format({"num_format": format}))
    assert parse(file.getvalue(), "a.xlsx").pages[0].text == f"Pro | {' | '.join(shown.values())}\nPro | £9.50"


def test_an_ods_is_read_and_its_repeated_cells_count_against_the_limit(monkeypatch):
    cell = '<table:table-cell table:number-columns-repeated="3" office:value-type="float" office:value="7"/>'
    row = f'<table:table-row table:number-rows-repeated="3">{cell}</table:table-row>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        package.writestr(
            "content.xml", f'<table:table xmlns:table="t" xmlns:office="o" table:name="a">{row}</table:table>'
        )
    assert parse(file.getvalue(), "a.ods").text.splitlines() == ["7 | 7 | 7"] * 3
    monkeypatch.setattr(content, "CELL_LIMIT", 8)
    with pytest.raises(BadInput, match="spans more than 8 cells"):
        parse(file.getvalue(), "a.ods")
