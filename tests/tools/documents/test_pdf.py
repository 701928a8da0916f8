"""A PDF reads as it looks, whichever program made it."""

import io
import os
import shutil
import subprocess

import docx
import pypdfium2
import pytest
from PIL import Image
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate

from signoff.state.documents import Source
from signoff.tools.documents import ocr
from signoff.tools.documents.parse import parse
from signoff.tools.documents.quotes import find
from tests.support.documents import pdf

MARKED = {
    "The fee is $75<sup>2</sup> on weekdays.": "The fee is $75² on weekdays.",
    "It lasts 10<sup>6</sup> cycles, at 10<sup>-3</sup> bar.": "It lasts 10⁶ cycles, at 10⁻³ bar.",
    "Sales were 1,200<sup>(1)</sup> and costs 90<sup>a</sup>.": "Sales were 1,200⁽¹⁾ and costs 90^(a).",
    "The deposit is 400<sup>12</sup>": "The deposit is 400¹²",
    "<sup>3</sup>40 units are kept.": "³40 units are kept.",
    "Notice is <strike>90</strike> 45 days, <u>in writing</u>.": "Notice is 45 days, in writing.",
}
LEFT = ["Guests may moor a boat at the jetty", "for up to three nights, if they ask", "the warden before they arrive."]
RIGHT = ["Bicycles are kept in the old barn and", "must be signed out at the desk by", "an adult who is staying here."]


def drawn(*texts, then=lambda canvas: None):
    canvas = Canvas(file := io.BytesIO())
    for x, y, text in texts:
        canvas.drawString(x, y, text)
    then(canvas)
    canvas.save()
    return file.getvalue()


def lines(data, name="a.pdf"):
    return [" ".join(line.split()) for line in parse(data, name).text.splitlines() if line.strip()]


def test_raised_and_struck_text_from_reportlab():
    SimpleDocTemplate(file := io.BytesIO()).build([Paragraph(text, getSampleStyleSheet()["Normal"]) for text in MARKED])
    assert lines(file.getvalue()) == list(MARKED.values())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("font", ["serif", "DejaVu Sans"])
def test_a_page_and_its_print_from_chromium_read_alike(tmp_path, font):
    (page := tmp_path / "a.html").write_text("".join(f'<p style="font-family: {font}">{text}' for text in MARKED))
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-pdf-header-footer"]
    flags += [f"--user-data-dir={tmp_path}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
    subprocess.run(["chromium", *flags, f"--print-to-pdf={tmp_path}/a.pdf", page], check=True, capture_output=True)
    assert lines((tmp_path / "a.pdf").read_bytes()) == lines(page.read_bytes(), "a.html") == list(MARKED.values())


def test_a_gridline_through_a_label_strikes_nothing_out():
    assert lines(drawn((100, 700, "Peak 42"), then=lambda canvas: canvas.line(50, 704, 400, 704))) == ["Peak 42"]


@pytest.mark.parametrize("shift", [0, 7])
def test_columns_stored_line_by_line_are_read_one_after_the_other(shift):
    rows = [[(50, 700 - 14 * at, LEFT[at]), (310, 700 - shift - 14 * at, RIGHT[at])] for at in range(3)]
    foot = "This line runs under both of the columns, from one side of the page to the other."
    data = drawn((50, 740, "House rules"), *rows[0], *rows[1], *rows[2], (50, 600, foot))
    assert lines(data) == ["House rules", *LEFT, *RIGHT, foot]


def test_the_rows_of_a_table_of_words_stay_whole():
    rows = [
        ("Loss of a room key", "Charged at the cost price"),
        ("Late return of a boat", "Charged for a whole day"),
    ] * 2
    cells = [(50 + 260 * x, 700 - 14 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row)]
    assert lines(drawn(*cells)) == [" ".join(row) for row in rows]


def test_a_forms_values_stand_by_their_labels():
    def fields(canvas):
        form = canvas.acroForm
        form.textfield(value="1,340", x=200, y=695, height=18)
        form.textfield(value="Ida Voss", x=50, y=635, height=18)
        form.textfield(value="old", x=400, y=695, height=18, annotationFlags="hidden")
        form.checkbox(checked=True, x=50, y=598, size=12)
        form.checkbox(checked=False, x=150, y=598, size=12)
        form.choice(value="m", options=[("Yearly", "y"), ("Monthly", "m")], x=200, y=555, height=18)
        canvas.textAnnotation("Too high?", Rect=(500, 700, 520, 720))

    labels = [
        (50, 700, "Rent:"),
        (50, 660, "Tenant"),
        (68, 600, "Parking"),
        (168, 600, "Storage"),
        (50, 560, "Billed:"),
    ]
    expected = ["Rent: 1,340", "Tenant Ida Voss", "☒ Parking ☐ Storage", "Billed: Monthly", "[Comment: Too high?]"]
    assert lines(drawn(*labels, then=fields)) == expected


def test_a_flattened_forms_values_stand_by_their_labels():
    data = drawn(
        (50, 700, "Rent:"), (50, 660, "Deposit:"), (50, 600, "Sign below"), (200, 701, "900"), (200, 661, "50")
    )
    assert lines(data) == ["Rent: 900", "Deposit: 50", "Sign below"]


def test_a_row_keeps_its_years_and_unit_across_a_page_break():
    first = "Annual report 1\nIt went well for all of our shops.\nIncome\nIn millions\n2024 2023\nSales $ 900 $ 800\n1"
    second = "Annual report 2\nCosts:\nWages 310 295\nRent 40 38\nStaff by region\nNorth South East\nCooks 5 6 7"
    document = parse(pdf(first, second), "a.pdf")
    heads = [find(row, Source(location="a"), document).columns for row in ("Sales $ 900", "Rent 40 38", "Cooks 5")]
    assert heads == ["Income In millions 2024 2023"] * 2 + ["Staff by region North South East"]


def photo(*texts):
    page = pypdfium2.PdfDocument(drawn(*texts))[0]
    return page.render(scale=2, crop=(30, 640, 30, 110)).to_pil()


def test_a_scanned_page_is_read_with_progress_and_its_quotes_are_marked(monkeypatch):
    monkeypatch.setattr(ocr, "SIDE", 1200)

    def scan(canvas):
        canvas.showPage()
        canvas.setPageSize((535, 92))
        canvas.drawImage(ImageReader(photo((50, 700, "The notice period is 60 days."))), 0, 0, 535, 92)

    steps = []
    token = ocr.progress.set(lambda *step: steps.append(step))
    document = parse(drawn((50, 700, "Typed cover"), then=scan), "a.pdf")
    ocr.progress.reset(token)
    typed, scanned = (find(quote, Source(location="a"), document) for quote in ("Typed cover", "is 60 days"))
    assert (typed.ocr, scanned.ocr, scanned.page, steps) == (False, True, 2, [(0, 1), (1, 1)])
    assert scanned.model_dump()["ocr"] and "ocr" not in typed.model_dump()


@pytest.mark.parametrize("angle", [2, 90, 180])
def test_a_photo_is_read_by_column_whichever_way_up_it_is(angle):
    texts = [(x, 710 - 16 * at, text) for x, side in ((50, LEFT), (310, RIGHT)) for at, text in enumerate(side)]
    photo(*texts).rotate(angle, Image.BICUBIC, expand=True, fillcolor="white").save(file := io.BytesIO(), "JPEG")
    assert lines(file.getvalue(), "a.jpg") == [*LEFT, *RIGHT]


def test_a_table_keeps_its_head_though_one_label_ends_in_a_figure():
    first = "Costs 2023 2022\nRent 500 400\nTier 1 300 200\nFuel 700 600"
    pages = parse(pdf(first, "Wages 900 800\nTravel 150 140"), "a.pdf").pages
    assert pages[1].head_at(0) == "Costs 2023 2022"


def test_print_that_was_pasted_among_text_is_read_and_a_photograph_is_not(monkeypatch):
    monkeypatch.setattr(ocr, "SIDE", 1200)
    page = pypdfium2.PdfDocument(drawn((60, 800, "The fee is $1,375.")))[0]
    scan, photograph = page.render(scale=3).to_pil().crop((100, 0, 900, 400)), Image.new("RGB", (800, 400), "teal")
    for image, expected in [(scan, ["The fee is $1,375."]), (photograph, [])]:
        word = docx.Document()
        word.add_paragraph(" ".join(LEFT))
        image.save(picture := io.BytesIO(), "PNG")
        word.add_picture(picture)
        word.save(file := io.BytesIO())
        assert lines(file.getvalue(), "a.docx")[1:] == expected
        texts = [(60, 800 - 14 * at, text) for at, text in enumerate(LEFT)]
        data = drawn(*texts, then=lambda canvas, image=image: canvas.drawImage(ImageReader(image), 50, 300, 480, 240))
        assert lines(data)[3:] == expected and parse(data, "a.pdf").pages[0].ocr == bool(expected)
