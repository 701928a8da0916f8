import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.tools.retrieval.conflicts import agree, conflict

REFUND, PRICE, UPTIME = "What is the refund window?", "What is the price?", "What uptime is guaranteed?"

# The brackets mark the values that should be reported.
DIFFERENT = [
    (REFUND, "## 3. Cancelling\n\nAsk for a refund within [14 days].", "You get a full refund within [60 days]."),
    (REFUND, "Refunds\n\nYou have [thirty (30) days].", "Refunds\n\nYou have [two weeks]."),
    (PRICE, "The price is [$9] per seat per month, for at least five seats.", "The price is [12 dollars] a month."),
    ("How much does it cost?", "The price is [€40].", "The price is [€45,50]."),
    (UPTIME, "We guarantee [99.9%] uptime. Support replies in 4 hours.", "Uptime of [99.99 percent] is guaranteed."),
    ("When does the lease end?", "The lease ends on [31 March 2026].", "The lease ends on [2026-04-30]."),
    ("When was Acme founded?", "Acme was founded in [1998] by 3 engineers.", "Founded in [2001], Acme makes locks."),
    ("How many employees are there?", "In 2024 it had [1,200 employees].", "Its 3 sites have [950 employees]."),
    ("What was revenue in 2023?", "Revenue was [$1.2 billion] in 2023.", "2023 revenue came to [$1,410 million]."),
    ("What is the notice period?", "Give at least [30 days] notice.", "Give at least [3 months] notice."),
    ("How long is the warranty?", "The warranty lasts for [two years].", "It has a [12-month] warranty."),
    ("What is the weight?", "Colour | red\nWeight | [1.4 kg]\nWidth | 30 cm", "Weight | [1.9 kg]\nWidth | 30 cm"),
    ("How many employees does Acme have?", "Acme has [1,200 employees].", "Acme employs [800 people]."),
    ("Where is Acme headquartered?", "Acme is headquartered in [Austin].", "The head office of Acme is in [Denver]."),
    ("Who is the CEO?", "The CEO is [Ana Ruiz].", "[Bo Chen] is the chief executive."),
    ("Does Acme support SSO?", "[Acme supports SSO.]", "[Acme does not support single sign-on.]"),
    ("Are pets allowed?", "[Pets are allowed.]", "[Pets are forbidden.]"),
    ("How is the plan billed?", "[The plan is billed monthly.]", "[The plan is billed annually.]"),
    ("总部在哪里？", "公司总部位于[上海]。", "总部设在[深圳]。"),
    ("是否支持退款？", "[本店支持退款。]", "[本店不支持退款。]"),
    ("保修期是多久？", "本产品的保修期为[两年]。", "保修期为[18个月]，自购买之日起算。"),
    ("公司是哪一年成立的？", "公司成立于[1998年3月]。", "公司于[2001年]成立。"),
    ("注册资本是多少？", "注册资本为[500万元]。", "公司注册资本[1.2亿元]。"),
]
COMPATIBLE = {
    "same value in other words": (REFUND, "Refunds within fourteen days.", "Refunds within 2 weeks."),
    "months and years": ("How long is the warranty?", "The warranty is 24 months.", "The warranty is two years."),
    "rounded": ("What was revenue?", "Revenue was $1.2 billion.", "Revenue was $1,234 million."),
    "approximate": ("How many staff?", "We have about 500 staff.", "We have 512 staff."),
    "a lower bound": ("How many staff?", "We have more than 400 staff.", "We have 512 staff."),
    "inside a range": ("How long is delivery?", "Delivery takes 3-5 days.", "Delivery takes 4 days."),
    "a coarser date": ("When was it launched?", "It launched in March 2021.", "It launched on March 9, 2021."),
    "an ambiguous date": ("When was it launched?", "It launched on 03/04/2021.", "It launched on 3 April 2021."),
    "other years": ("What was revenue?", "Revenue was $5 million in 2021.", "Revenue was $7 million in 2022."),
    "other plans": (PRICE, "The Basic plan has a price of $10.", "The Pro plan has a price of $20."),
    "other services": ("How long is shipping?", "Standard shipping takes 5 days.", "Express shipping takes 2 days."),
    "other goods": (REFUND, "Refunds within 30 days for hardware.", "Refunds within 14 days for software."),
    "other regions": (PRICE, "The price in Canada is $12.", "The price in Mexico is $9."),
    "other versions": ("What is the limit?", "In version 2.1 the limit is 5 GB.", "In version 3.0 the limit is 9 GB."),
    "other editions": ("价格是多少？", "基础版的价格为99元。", "专业版的价格为199元。"),
    "other periods": (PRICE, "The price is $10 per month.", "The price is $100 per year."),
    "other currencies": (PRICE, "The price is $10.", "The price is €9."),
    "other topics": (REFUND, "Refunds within 30 days.", "Refunds are possible. Invoices are due within 45 days."),
    "a side remark": (PRICE, "The price is $9 for 5 seats or more.", "The price is $9, and a trial has 2 seats."),
    "one lists both": (PRICE, "The price is $10, or $8 when prepaid.", "The price is $8."),
    "clause numbers": (
        "Are refunds given?",
        "4.1 Refunds are given, see section 7.",
        "9.2 Refunds are given (page 3).",
    ),
    "not about numbers": ("Where is data stored?", "Data is stored for 30 days.", "Data is stored for 90 days."),
    "a fuller name": ("Where is Acme based?", "Acme is based in Austin.", "Acme is based in Austin, Texas."),
    "a condition": ("May I sublet?", "You may not sublet without consent.", "You may sublet with consent."),
    "a bound": ("Is liability capped?", "Liability is capped at $5.", "Liability shall not exceed $5."),
    "another thing denied": ("Does Acme support SSO?", "Acme supports SSO.", "Acme does not support fax."),
    "no numbers": (REFUND, "Refunds are never given.", ""),
}


@pytest.mark.parametrize(("question", "first", "second"), DIFFERENT)
def test_different_values_are_reported_as_written(question, first, second):
    values = tuple(text[text.index("[") + 1 : text.index("]")] for text in (first, second))
    first, second = (text.replace("[", "").replace("]", "") for text in (first, second))
    assert conflict(question, first, second) == values
    assert conflict(question, second, first) == values[::-1]


@pytest.mark.parametrize(("question", "first", "second"), COMPATIBLE.values(), ids=COMPATIBLE)
def test_passages_that_can_both_be_true_do_not_conflict(question, first, second):
    assert conflict(question, first, second) is None
    assert conflict(question, second, first) is None


@pytest.mark.parametrize(
    ("question", "first", "same", "beside_the_point"),
    [
        ("How many staff?", "We have 500 staff.", "They employ about 490 people.", "Our staff love it here."),
        ("Where is it based?", "It is based in Austin.", "It is based in Austin, Texas.", "It is based on trust."),
        ("Is SSO supported?", "SSO is supported.", "We support single sign-on.", "Support answers by email."),
        (
            "What is the roof made of?",
            "The roof is made of slate.",
            "The roof is slate.",
            "The roof was made safe last week by us.",
        ),
    ],
)
def test_only_the_same_answer_agrees(question, first, same, beside_the_point):
    assert agree(question, first, same)
    assert not agree(question, first, beside_the_point)
    assert not conflict(question, first, beside_the_point)


PIECES = [
    "price ",
    "$",
    "12",
    "0",
    "９",
    ".",
    ",",
    "-",
    " ",
    "days",
    "ſix",
    "May ",
    "2024",
    "年",
    "十",
    "万",
    "%",
    "\n",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_no_text_conflicts_with_itself(text):
    assert conflict(PRICE, text, text) is None
