import pytest

from signoff.teams.research.gist import gist
from signoff.tools.documents.parse import parse
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.search import search

LAW = (
    "This deed, and every dispute or claim that arises out of it or in connection with its subject matter or its "
    "formation, shall be governed by and construed in accordance with the laws of the State of New Mexico."
)


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("What is the price?", "The price is $9 per seat per month, for at least five seats.", "$9 per seat per month"),
        (
            "How many staff?",
            "STAFF\nStaff matter. We have about 90 full-time staff in Leeds.",
            "about 90 full-time staff",
        ),
        ("How long is the notice period?", "4. Notice\n\nThe notice period is thirty (30) days.", "thirty (30) days"),
        ("When does the lease end?", "The lease of 3 rooms ends on 31 March 2026.", "31 March 2026"),
        ("Where is data stored?", "Data is stored in Frankfurt and Dublin.", "Frankfurt and Dublin"),
        ("Who signs the notes?", "The notes are signed by Mr Lindqvist.", "Mr Lindqvist"),
        ("What is the governing law?", LAW, "State of New Mexico"),
        ("保密期限是多久？", "第五条 保密\n保密义务在合同终止后三年内有效。", "三年"),
        ("What is the monthly rent?", "Monthly rent:\n1,340\nDeposit:\n900", "1,340"),
        # A value never stands alone beside its rival, its denial or its condition.
        ("What is the price?", "The price is $10, or $8 when prepaid.", "The price is $10, or $8 when prepaid."),
        ("Where is data stored?", "Data is never stored in Russia.", "Data is never stored in Russia."),
        ("What is the fee?", "The fee is $5 if you pay late.", "The fee is $5 if you pay late."),
        # Nor is a heading, a lead-in or a bullet an answer.
        ("Refunds?", "Refunds\nAsk within a month.", "Ask within a month."),
        ("Single sign-on?", "## 2.1 Single sign-on\n*\n\n- It comes with each plan.", "It comes with each plan."),
        (
            "What must the tenant do?",
            "The tenant must:\n\n(a) sweep; and\n\n(b) heat.\n\nIt rains.",
            "The tenant must: (a) sweep; and (b) heat.",
        ),
    ],
)
def test_the_answer_is_the_value_or_else_the_whole_clause(question, text, answer):
    best = search([parse(text.encode(), "a.txt")], question).passages[0]
    assert gist(Question(question), best.statement) == answer
