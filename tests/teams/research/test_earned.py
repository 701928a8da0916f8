"""With the local models, a cell is found only if it shows the answer, and not found only if there is none."""

import re

import pytest

from signoff.tools.retrieval.encoder import MULTILINGUAL, fetch_english, load_encoder
from tests.support.documents import pdf
from tests.support.research import research, save

DEED = """MUTUAL NON-DISCLOSURE AGREEMENT

This Agreement is between Alder Labs LLC, an Ohio limited liability company, and Birch Tools Inc.

1. Definitions. "Proprietary Information" means all business and technical information that one party gives the other. \
"Liability" means any loss, damage, cost or expense, without limit as to kind.

2. Care. The Recipient shall hold Proprietary Information in confidence, and may disclose it only to employees who \
need to know it.

3. Return. On request, the Recipient shall return or destroy all Proprietary Information within ten (10) days.

4. Duration. The Recipient's obligations as to Proprietary Information continue for four (4) years after termination.

5. Damages. Neither party's total liability under this Agreement shall exceed $50,000.

6. Severability. If any provision or clause of this Agreement is held unenforceable, the other clauses remain in force.

7. Law. This Agreement, and every dispute or claim that arises out of it or in connection with its subject matter or \
its formation, shall be governed by and construed in accordance with the laws of the State of New Mexico.
"""
CHINESE = """第一条 合作范围
双方就仓储系统的开发开展合作。

第二条 付款
甲方应在验收后三十日内支付全部款项。

第三条 保密
双方的保密义务在本协议终止后三年内有效。

第四条 争议
因本协议引起的争议，提交上海仲裁委员会仲裁。
"""
REPORT = [
    "Fernhill Mills Inc.\nAnnual report",
    "Human Capital\nAt year end we had approximately 4,300 employees in nine countries.\n"
    "About 900 employees are represented by unions.",
    "Exhibit Index\n10.4 Employee Stock Purchase Plan for employees, Exhibit 10.1 to Form 8-K\n"
    "10.5 Number of shares for employees under the 2019 Employee Plan, incorporated by reference",
]


@pytest.fixture(autouse=True)
def models(monkeypatch):
    monkeypatch.delenv("SIGNOFF_ENCODER")
    if notice := fetch_english():
        pytest.skip(notice)


def answers(sources, asks):
    cells = research(sources=sources, asks=list(asks)).result["cells"]
    return {cell["question"]: cell["answer"] if cell["status"] == "found" else cell["status"] for cell in cells}


def test_a_contract_is_answered_by_its_operative_clauses_whatever_it_calls_things(tmp_path):
    expected = {
        "What is the cap on liability?": "$50,000",
        "What is the governing law?": "State of New Mexico",
        "How long do the confidentiality obligations last?": "four (4) years after termination",
        "Must confidential information be returned?": (
            "On request, the Recipient shall return or destroy all Proprietary Information within ten (10) days."
        ),
        "Is there a non-solicitation clause?": "not_found",
    }
    assert answers(save(tmp_path, deed_txt=DEED), expected) == expected


def test_the_headcount_is_not_a_row_of_the_exhibit_index(tmp_path):
    expected = dict.fromkeys(
        ["How many employees does it have?", "What is the number of employees?"], "approximately 4,300 employees"
    )
    assert answers(save(tmp_path, report_pdf=pdf(*REPORT)), expected) == expected


def test_across_scripts_and_languages(tmp_path):
    if notice := load_encoder(MULTILINGUAL)[1]:
        pytest.skip(notice)
    chinese, english = save(tmp_path, a_txt=CHINESE, b_txt=DEED)
    expected = dict.fromkeys(
        ["保密期限是多久？", "保密義務的期限是多久？", "How long does confidentiality last?"], "三年"
    )
    assert answers([chinese], expected) == expected
    assert answers([english], ["责任上限是多少？"]) == {"责任上限是多少？": "$50,000"}


def test_another_language_is_never_silence_without_its_model(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_ENCODER", "off")
    assert answers(save(tmp_path, a_txt=CHINESE), ["Who owns the warehouse?"]) == {"Who owns the warehouse?": "unsure"}


@pytest.mark.parametrize(
    ("question", "first", "same", "other", "beside"),
    [
        (
            "How many employees does Acme have?",
            "Acme has 1,200 employees.",
            "The workforce of Acme numbers 1,200 people.",
            "Acme employs 800 people.",
            "Acme employees enjoy free lunches.",
        ),
        (
            "Does Acme support SSO?",
            "Acme supports SSO.",
            "Single sign-on is supported on all Acme plans.",
            "Acme does not support SSO.",
            "Acme support answers within a day.",
        ),
        (
            "Where is Acme headquartered?",
            "Acme is headquartered in Austin.",
            "The head office of Acme is in Austin, Texas.",
            "Acme's headquarters are in Denver.",
            "Acme painted its headquarters last spring.",
        ),
    ],
)
def test_only_a_source_that_gives_the_same_answer_supports_it(tmp_path, question, first, same, other, beside):
    first, *rest = save(tmp_path, a_txt=first, b_txt=same, c_txt=other, d_txt=beside)
    subjects = {name: [first, second] for name, second in zip(("Same", "Other", "Beside"), rest, strict=True)}
    cells = research(subjects=subjects, asks=[question], min_sources=2).result["cells"]
    assert [cell["status"] for cell in cells] == ["found", "conflict", "unsure"]


def test_what_only_looks_like_the_answer_is_not_found_and_a_general_grant_is_not_silence(tmp_path):
    cases = {
        "rent_txt": (
            "The Tenant pays $2,150 on the first day of each month.\n\nThe previous rent was $1,990 per month.",
            "What is the monthly rent?",
            "$1,990",
        ),
        "margin_txt": (
            "Either party may terminate in writing.\n\n[Comment by Kim: Hm. The notice period should be 15 days.]",
            "What is the notice period?",
            "15 days",
        ),
        "bills_txt": ("The Tenant pays for gas; the Landlord pays for water.", "Who pays for water?", "Tenant"),
        "row_txt": ("The Pro plan costs $9 $90", "What is the price of the Pro plan?", "$9 $"),
        "plans_csv": ("plan,price\nSummit,$40\nValley,$15\n", "Which plan is cheapest?", "not_found"),
        "grant_txt": ("Redistribution and use are permitted.", "Can I sell copies commercially?", "not_found"),
    }
    for name, (text, question, wrong) in cases.items():
        answer = answers(save(tmp_path, **{name: text}), [question])[question]
        assert not re.fullmatch(rf"{re.escape(wrong)}( per month)?", answer), name


def test_a_shared_source_must_name_the_subject_as_a_word(tmp_path):
    sources = save(tmp_path, review_txt="Dropbox refunds a purchase within 30 days.")
    ask = "Within how many days is a purchase refunded?"
    cells = research(subjects={"Box": [], "Dropbox": []}, sources=sources, asks=[ask]).result["cells"]
    assert [cell["status"] == "found" for cell in cells] == [False, True]
