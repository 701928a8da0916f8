"""Office files, web pages and mail read as a person sees them."""

import io
import shutil
import subprocess
from email.message import EmailMessage
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from signoff.tools.documents.content import numeral
from signoff.tools.documents.number_formats import format_number
from signoff.tools.documents.parse import parse
from tests.support.documents import pdf

needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def resaved(data, name, suffix, folder):
    (folder / name).write_bytes(data)
    command = ["soffice", f"-env:UserInstallation={folder.as_uri()}/profile", "--headless", "--convert-to", suffix]
    subprocess.run([*command, "--outdir", folder / "out", folder / name], check=True, capture_output=True)
    return next((folder / "out").glob(f"*.{suffix}")).read_bytes()


def contract():
    word = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for at, (format, text) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")])
    )
    numbering = word.part.numbering_part.element
    numbering.insert(0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90">{levels}</w:abstractNum>'))
    first, again = numbering.add_num(90), numbering.add_num(90)
    again.add_lvlOverride(0).add_startOverride(1)
    clauses = [(0, "Term"), (1, "One year."), (0, "Fees"), (1, "Rent."), (1, "Costs:"), (2, "heat"), (0, "Annex")]
    for depth, text in clauses:
        listed = word.add_paragraph(text)._p.get_or_add_pPr().get_or_add_numPr()
        listed.get_or_add_ilvl().val, listed.get_or_add_numId().val = depth, (again if text == "Annex" else first).numId
    word.styles.add_style("Cancelled", 2).font.strike = True
    paragraph = word.add_paragraph("The fee is ")
    paragraph.add_run("$90 ", "Cancelled")
    paragraph.add_run("$80 ").font.double_strike = True
    paragraph.add_run("$70 ").font.hidden = True
    word.add_comment(paragraph.add_run("$75"), "Agreed by phone.", author="Legal")
    paragraph.add_run("2").font.superscript = True
    table = word.add_table(4, 3)
    for y, row in enumerate([["Port", "Fare", ""], ["", "Day", "Night"], ["West", "21", "34"], ["", "5", "6"]]):
        for x, text in enumerate(row):
            table.cell(y, x).text = text
    for a, b in [((0, 0), (1, 0)), ((0, 1), (0, 2)), ((2, 0), (3, 0))]:
        table.cell(*a).merge(table.cell(*b))
    return saved(word)


CONTRACT = [
    *("1. Term", "1.1 One year.", "2. Fees", "2.1 Rent.", "2.2 Costs:", "(a) heat", "1. Annex", "The fee is $75²"),
    *("[Comment by Legal: Agreed by phone.]", "Port | Fare Day | Fare Night\nWest | 21 | 34\nWest | 5 | 6"),
]


def workbook():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        old, sheet = book.add_worksheet("Old"), book.add_worksheet("Rates")
        old.write_row(0, 0, ["Pro", 480])
        sheet.activate()
        old.hide()
        sheet.merge_range(0, 0, 0, 3, "Price list")
        for y, row in enumerate([["Plan", "Cost", "Uptime", "Price"], ["Draft", 1, 2, 3], ["Pro", 7], ["Lite", 8]], 1):
            sheet.write_row(y, 0, row)
        sheet.set_row(2, None, None, {"hidden": True})
        sheet.set_column(1, 1, None, None, {"hidden": True})
        sheet.write(3, 2, 0.995, book.add_format({"num_format": "0.0%"}))
        sheet.write(3, 3, -1200, book.add_format({"num_format": '"$"#,##0_);("$"#,##0)'}))
        sheet.write(4, 2, 0.9, book.add_format({"font_strikeout": True}))
        sheet.write_rich_string(4, 3, "$19", book.add_format({"font_script": 1}), "3")
        sheet.write_comment(3, 2, "Measured in May")
        sheet.write_row(6, 0, ["City", "", "Staff"])
        sheet.write_row(7, 0, ["Oslo", "", 12])
    return file.getvalue()


WORKBOOK = [
    *("Price list", "Plan | Uptime | Price\nPro | 99.5% | ($1,200)\nLite |  | $19³", "City | Staff\nOslo | 12"),
    "[Comment on “Pro 99.5%”: Measured in May]",
]


def test_word_numbers_marks_comments_and_merged_cells():
    assert parse(contract(), "a.docx").text.split("\n\n") == CONTRACT


def test_a_workbook_shows_its_formats_and_nothing_hidden():
    assert parse(workbook(), "a.xlsx").text.split("\n\n") == WORKBOOK


@needs_libreoffice
@pytest.mark.parametrize("suffix", ["docx", "xlsx", "xls", "ods"])
def test_what_libreoffice_saves_reads_the_same(suffix, tmp_path):
    data, name, expected = (contract(), "a.docx", CONTRACT) if suffix == "docx" else (workbook(), "a.xlsx", WORKBOOK)
    text = parse(resaved(data, name, suffix, tmp_path), f"a.{suffix}").text
    assert text.replace(" by Unknown Author", "").split("\n\n") == expected


@needs_libreoffice
def test_footnotes_are_numbered_in_word_and_in_its_print(tmp_path):
    note = r"{\super\chftn}{\footnote\pard\plain\chftn %s}"
    rtf = rf"{{\rtf1 The fee is $75{note % 'Net of tax.'} for {{\strike 90 }}30{note % 'Working days.'} days.\par}}"
    word = resaved(rtf.encode(), "a.rtf", "docx", tmp_path)
    assert parse(word, "a.docx").text == "The fee is $75¹ for 30² days.\n\n¹ Net of tax.\n\n² Working days."
    assert parse(resaved(word, "a.docx", "pdf", tmp_path), "a.pdf").text.startswith("The fee is $75¹ for 30² days.")


@pytest.mark.parametrize(
    ("value", "format", "shown"),
    [
        (0.0325, "0.00%", "3.25%"),
        (3.25, '0.00"%"', "3.25%"),
        (2.675, "0.00", "2.68"),
        (-5, "0;[Red]0", "-5"),
        (-1234.5, "[$€-407]#,##0.00", "-€1,234.50"),
        (1_250_000, '0.0,,"M"', "1.3M"),
        (12, '0 "days"', "12 days"),
        (501, "00000", "00501"),
        (5551234, "000-0000", "555-1234"),
        (0, '_($* #,##0_);_($* (#,##0);_($* "-"??_)', "$-"),
        (1500, '[>=1000000]0,,"M";[>=1000]0.0,"K";0', "1.5K"),
        (12345, "0.00E+00", "1.23E+04"),
        (1.5, "# ?/?", "1.5"),
        (7, ";;;", ""),
    ],
)
def test_number_formats(value, format, shown):
    assert format_number(value, format) == shown


def test_numerals():
    assert [numeral(n, "chineseCounting") for n in (3, 10, 12, 20, 105)] == ["三", "十", "十二", "二十", "一百零五"]
    assert [numeral(14, "upperRoman"), numeral(27, "lowerLetter")] == ["XIV", "aa"]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<style>.was{text-decoration:line-through}</style>Now <b class=was>$89</b> $59", "Now $59"),
        ("<style>p.a,#b{display:none!important}</style><p class=a>x<p id=b>y<p>Seen", "Seen"),
        (
            "<style>p{display:none}@media(min-width:600px){p{display:block}}@media print{p{display:none}}</style><p>a",
            "a",
        ),
        ("<style>body{display:none}i{vertical-align:super}</style>$19<span style='vertical-align:super'>3", "$19³"),
        ("a<i style='VISIBILITY: hidden'>b</i><i style='font-size:0'>c</i><i style='left:-9999px'>d</i>", "a"),
        ("<link rel=stylesheet href=a.css><p class=d-none>a<p class='hidden md:block'>b", "b"),
        ("<table><tr><th>Plan<th>Pro<tr><th colspan=2>Limits<tr><td>Seats<td>5", "Plan | Pro\nLimits\nSeats | 5"),
        ("<table><tr><td>A<td colspan=2>B<tr><td>c<td>d<td>e<tr><td>f<td>g<td>h", "A | B | B\nc | d | e\nf | g | h"),
        ("<ol><li>a\x01b&#2;c&#x1F;d\r\n", "1. a b c d"),
        ("On the 1<sup>st</sup>, 5<sup><a>[2]</a></sup> of 6<sup>b</sup>", "On the 1st, 5[2] of 6^(b)"),
        ("<ol start=4><li><p>Fees<ol type=a><li>Rent</ol><li>Term</ol>", "4. Fees\n\na. Rent\n\n5. Term"),
        (
            "<table><tr><th><th>A<th>B<tr><td>x<td><s>1</s><td>2<tr><td>y<td colspan=2>Free",
            " | A | B\nx |  | 2\ny | Free | Free",
        ),
        (
            "<table><tr><th rowspan=2>To<th colspan=2>2024<tr><th>Q1<th>Q2<tr><td rowspan=2>W<td>1<td>2<tr><td>3<td>4",
            "To | 2024 Q1 | 2024 Q2\nW | 1 | 2\nW | 3 | 4",
        ),
        (
            "<table><tr><td>Item<td colspan=3>2024<tr><td>Loss<td>$<td>(5<td>)<tr><td>Tax<td colspan=2>7<td>",
            "Item | 2024\nLoss | $(5)\nTax | 7",
        ),
    ],
)
def test_a_web_page_as_a_browser_shows_it(markup, text):
    assert parse(markup.encode(), "a.html").text == text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-1", "cp1252", "€5 “net”"),
        ("gb2312", "gb18030", "朱镕€"),
        ("x-sjis", "cp932", "①価格"),
        ("utf-16", "utf-8", "ab"),
    ],
)
def test_a_charset_label_means_what_it_means_to_a_browser(label, codec, text):
    assert parse(f"<!-- <meta charset=koi8-r> --><meta charset={label}><p>{text}".encode(codec), "a.html").text == text


def test_markdown_loses_what_is_struck_out_except_in_code():
    assert parse(b"Now ~~$89~~ $59<sup>1</sup> `~~a~~`", "a.md").text == "Now $59¹ `~~a~~`"


def test_slides_with_their_tables_charts_and_notes_but_not_hidden_ones():
    deck = pptx.Presentation()
    hidden, slide = (deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(2))
    hidden.shapes.title.text, slide.shapes.title.text = "Draft", "Pilot"
    hidden.element.set("show", "0")
    for text, settings in [("Costs ", {}), ("$9 ", {"strike": "sngStrike"}), ("$7", {}), ("1", {"baseline": "30000"})]:
        run = slide.placeholders[1].text_frame.paragraphs[0].add_run()
        run.text = text
        run._r.get_or_add_rPr().attrib.update(settings)
    data = CategoryChartData(number_format="0%")
    data.categories = ["May"]
    data.add_series("Share", [0.4])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 6_000_000, 9, 9, data)
    table = slide.shapes.add_table(2, 2, 0, 5_000_000, 9, 9).table
    for cell, text in zip(table.iter_cells(), ["Site", "Weeks", "North", "11"], strict=True):
        cell.text = text
    slide.notes_slide.notes_text_frame.text = "Ask first."
    (page,) = parse(saved(deck), "a.pptx").pages
    expected = ["Pilot", "Costs $7¹", "Site | Weeks\nNorth | 11", " | Share\nMay | 40%", "Speaker notes: Ask first."]
    assert (page.number, page.text.split("\n\n")) == (2, expected)


def test_a_message_with_its_attachments_and_those_that_cannot_be_read():
    inner, message = EmailMessage(), EmailMessage()
    inner.set_content("保固兩年", charset="big5")
    message["Subject"], message["Date"] = "Preis für Mehl", "Tue, 5 Mar 2024 10:00:00 +0100"
    message.set_content("Now €700 €612")
    message.add_alternative("<p>Now <s>€700</s> €612", subtype="html", cte="quoted-printable")
    message.add_attachment(pdf("Cover", "Delivery takes 9 days."), "application", "pdf", filename="terms.pdf")
    message.add_attachment(pdf("x", locked=True), "application", "pdf", filename="locked.pdf")
    message.add_attachment(inner)
    document = parse(message.as_bytes(), "a.eml")
    assert [(page.headings[0].text, page.number, page.text) for page in document.pages] == [
        ("Preis für Mehl", None, "Subject: Preis für Mehl\nDate: 2024-03-05\n\nNow €612"),
        ("terms.pdf", 1, "Cover"),
        ("terms.pdf", 2, "Delivery takes 9 days."),
        ("message.eml", None, "保固兩年"),
    ]
    assert document.unread == ("locked.pdf is password-protected. Save a copy without the password.",)


def test_an_outlook_message_with_an_attachment():
    body, attached = parse(Path(__file__).with_name("offer.msg").read_bytes(), "offer.msg").pages
    assert body.text.endswith("Subject: Offer\nDate: 2024-03-05\n\nRye costs €612 a tonne.")
    assert (attached.headings[0].text, attached.text) == ("prices.csv", "Grain | Price\nOats | 410")


def test_ticks_and_signs_in_symbol_fonts_survive_in_word_and_in_its_pdf(tmp_path):
    word = docx.Document()
    paragraph = word.add_paragraph()
    for font, code, text in [("Wingdings", "FE", " Yes "), ("Wingdings", "A8", " No. Up to 5 "), ("Symbol", "6D", "g")]:
        paragraph._p.append(parse_xml(f'<w:r {nsdecls("w")}><w:sym w:font="{font}" w:char="F0{code}"/></w:r>'))
        paragraph.add_run(text)
    paragraph.add_run(" £ 9").font.name = "Symbol"
    assert parse(saved(word), "a.docx").text == "☑ Yes ☐ No. Up to 5 µg ≤ 9"
    if shutil.which("soffice"):
        assert "☑ Yes ☐ No. Up to 5 µg" in parse(resaved(saved(word), "a.docx", "pdf", tmp_path), "a.pdf").text


def test_accounting_months_and_hours_read_as_a_sheet_shows_them():
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for x, (value, format) in enumerate([(1200, 44), (45356, "mmm-yy"), (45356, "d mmm yy"), (1.5, "[h]:mm")]):
            sheet.write(0, x, value, book.add_format({"num_format": format}))
    assert parse(file.getvalue(), "a.xlsx").text == "$1,200.00 | Mar 2024 | 2024-03-05 | 36:00"


def test_a_head_of_two_rows_is_joined_and_a_formula_with_no_result_is_named():
    book = openpyxl.Workbook()
    for row in [["Details", "Cost", None], ["Plan", "Net", "Gross"], ["Basic", 5, 6], ["Total", "=B3", 6]]:
        book.active.append(row)
    book.active.merge_cells("B1:C1")
    document = parse(saved(book), "a.xlsx")
    assert document.text.startswith("Details Plan | Cost Net | Cost Gross\nBasic | 5 | 6")
    assert "no result for 1 of its formulas" in document.unread[0]


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ('$40<span style="vertical-align:top;font-size:60%">2</span>', "$40²"),
        ('<div style="display:flex"><b>$</b><b>10</b><b>20</b></div>', "$10 20"),
        ('10<span style="display:block">20</span>', "10 20"),
        ("<input type=checkbox checked>Renew <input type=checkbox>Insure", "☒ Renew ☐ Insure"),
        ("Term: <select><option>1 year<option selected>2 years</select>", "Term: 2 years"),
        (
            '<table><tr><td><img alt="Logo">SSO<td><img alt="No"><td><svg><title>Yes</title></svg></table>',
            "SSO | No | Yes",
        ),
    ],
)
def test_a_page_shows_its_marks_boxes_controls_and_icons(markup, shown):
    assert parse(f"<html><body>{markup}</body></html>".encode(), "a.html").text == shown


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        ([["$4M", "310"], ["Revenue", "Customers"]], "Revenue: $4M\n\nCustomers: 310"),
        ([["Basic", "Pro"], ["Email\nNo SSO", "Phone\nSSO"]], "Basic\nEmail\nNo SSO\n\nPro\nPhone\nSSO"),
        ([["Revenue", "$4M"], ["Customers", "310"]], "Revenue\n\n$4M\n\nCustomers\n\n310"),
    ],
)
def test_boxes_on_a_slide_stay_with_their_captions(rows, shown):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            shapes.add_textbox(x * 3_000_000, y * 700_000 - x * 9000, 2_500_000, 600_000).text = text
    assert parse(saved(deck), "a.pptx").text == shown
