import pytest

from signoff.state.documents import Page, Source
from signoff.teams.research.gist import gist
from signoff.tools.documents.quotes import cite

SHEET = (
    "Our offer\nExported | May\nPlan | Seats | Notice period\nLite | 1 | 7 days\nPro | 5 | 60 days\nMax | 9 | 90 days"
)


@pytest.mark.parametrize(
    ("question", "text", "start", "answer"),
    [
        ("How many staff?", "STAFF\nStaff matter. We have 90 staff. Of the staff, 12 left.", "", "We have 90 staff."),
        ("Refunds?", "Refunds\nAsk within a month.", "", "Ask within a month."),
        (
            "Is there a notice period?",
            "Note 7: Notice\nNotice period 30 days\nWe like you.",
            "",
            "Notice period 30 days",
        ),
        (
            "Single sign-on?",
            "## 2.1 Single sign-on\n- Single sign-on included\nSee more.",
            "",
            "- Single sign-on included",
        ),
        ("What was the net fee?", "Other fees, net 4 5\nNet fee 7 9\nTax 1 2", "", "Net fee 7 9"),
        ("What is the notice period?", SHEET, "Pro", "Notice period: 60 days (Pro), 90 days (Max)"),
        ("What is the notice period on Pro?", SHEET, "", "Notice period: 60 days (Pro)"),
    ],
)
def test_the_answer_is_the_closest_sentence_row_or_column(question, text, start, answer):
    assert gist(question, cite(Source(location="a"), Page(text=text), text.index(start), len(text))) == answer
