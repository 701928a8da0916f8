import pytest

from signoff.state.documents import Evidence
from signoff.state.errors import BadInput
from signoff.teams.research.formulas import calculate, work_out
from signoff.teams.research.grounding import Grounds

HEAD = "(In millions) Year ended December 31, 2023 2022"


def quote(text, columns=None, page=1):
    return Evidence(source="/d/a.pdf", page=page, quote=text, document="d", columns=columns)


@pytest.mark.parametrize(
    ("quoted", "borne_out", "not_borne_out"),
    [
        ("We had 5,500 employees.", ["5500", "About 5.5 thousand staff"], ["6,500", "500", "5,500 million", "5,500%"]),
        ("Sales were $1,449 million.", ["$1.4 billion", "USD 1,449m", "$1.45B"], ["$1 billion", "€1,449m", "$1,449"]),
        (
            "Notice is thirty (30) days.",
            ["30 days", "one month", "thirty days"],
            ["30 months", "sixty days", "31 days"],
        ),
        ("It lasts for two years.", ["2 years", "24 months"], ["2 months", "three years"]),
        ("The margin was (5.3)%.", ["-5.3%", "(5.3)%", "a loss of 5.3 percent"], ["5.3%", "9.2%", "-$5.3", "-53%"]),
        ("The margin was 5.3%.", ["5.3%", "It is thin - 5.3%", "- 5.3%"], ["-5.3%", "It was −5.3%", "negative 5.3%"]),
        ("Sales fell 4%, and cash was -$20.", ["-4%", "-$20", "an outflow of $20"], ["$20"]),
        ("Net income (loss) | (500) | 300", ["-$500", "A net loss of $500", "$300"], ["$500"]),
        ("Net income | 90 ; Purchases of equipment | (1,577)", ["$1,577", "-1,577"], ["1,578"]),
        ("Its share of profit is five percent (5%), in 3-5 days.", ["5%", "3-5 days", "3 – 5 days"], ["-5 days"]),
        ("净利润为-300万元。", ["亏损300万元", "净利润为-300万元"], ["净利润为300万元"]),
        ("罚款100万-200万元。", ["最高200万元"], ["-200万元"]),
        ("We have 40 staff, 12 offices and a fee of 9 as before.", ["40", "12 offices", "$9"], ["$40", "€12"]),
        ("The fee is $75² a seat.", ["$75"], ["$752"]),
        ("Der Preis beträgt 1.500,50 €.", ["1,500.50", "1.500,50"], ["1,550"]),
        ("保密义务三年内有效，违约金为50万元。", ["3年", "3 years", "500,000元", "三年"], ["五年", "50亿元", "5年"]),
        (
            "Signed on 3 March 2024.",
            ["2024-03-03", "March 2024", "In 2024"],
            ["4 March 2024", "3 March 2023", "3 days"],
        ),
        ("Due in March 2024.", ["March 2024"], ["1 March 2024", "April 2024"]),
        ("The laws of New York govern.", ["New York law", "Yes: it is NY law."], ["It is Ohio law.", "North Dakota"]),
        ("第2.1.1条：乘坐E23P线。", ["E23P线，见第2.1.1条"], ["E29P线", "2.3.1"]),
        ("We support single sign-on in the U.S.", ["Supported: SSO, in the US"], ["It has SAML."]),
        ("The fee is 500 euros.", ["€500", "EUR 500", "５００"], ["$500", "500 pounds", "５５０"]),
        ("The fee is HK$500.", ["$500", "HKD 500"], ["US$500", "500 €"]),
        (
            "违约金为50万元，有员工5,500名。",
            ["RMB 500,000", "¥500,000", "五千五百名"],
            ["50万美元", "$500,000", "六千五百名"],
        ),
        ("It is $12 per seat per month.", ["$12", "$12/month", "$12 monthly"], ["$12 a year", "$12 annually"]),
        ("Notice is 30 business days.", ["30 days", "30 working days"], ["30 calendar days", "one month"]),
        ("Uptime is 99.5%, at $12.40.", ["about $12", "$12.4"], ["100%", "99%", "$12"]),
        ("Section 12 sets a fee of $5.", ["$5, by Section 12", "12"], ["$12", "12 days"]),
        ("Ann Lee and Tom Ray lead Acme Corp.", ["It is Ann Lee of Acme", "Tom Ray"], ["It is Ann Ray"]),
        ("由杭州市西湖区人民法院管辖。", ["应向西湖區人民法院起诉"], ["北京市朝阳区人民法院"]),
    ],
)
def test_a_figure_date_or_name_must_be_in_the_quote(quoted, borne_out, not_borne_out):
    grounds = Grounds([quote(quoted)])
    assert {text: grounds.lacking(text) for text in borne_out} == {text: [] for text in borne_out}
    assert [text for text in not_borne_out if not grounds.lacking(text)] == []


def test_a_row_has_the_years_and_unit_of_its_head():
    grounds = Grounds([quote("Net income $ 3,033 $ 2,100", HEAD)], subjects=["3M"])
    assert not grounds.lacking("3M earned $3.03 billion in FY23, and $2,100 million to December 31, 2022.")
    assert grounds.lacking("$3,033 billion in 2021") == ["$3,033 billion", "2021"]


def test_the_question_lends_its_names_and_thresholds_but_never_the_answer():
    grounds = Grounds([quote("It has 5,500 staff. KPMG audits it.")], "Who audits Acme? Has it 1,000 staff in 2023?")
    assert not grounds.lacking("Yes, Acme had more than 1,000 in 2023. KPMG.")
    assert grounds.lacking("Yes, 1,000. Deloitte.") == ["1,000", "Deloitte"]


def test_a_figure_of_the_question_cannot_replace_the_quoted_one():
    grounds = Grounds([quote("Notice is 30 days.")], "Is the notice 60 days for 10 seats?")
    assert grounds.lacking("Notice runs for 60 days.") == ["60 days"]
    assert not grounds.lacking("It is 30 days for 10 seats, not 60 days.")


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [("(300 - 250) / 250", "20%", "0.2%"), ("300 + 250", "0.55 thousand", "1 thousand"), ("250 / 5000", "0.05", "0")],
)
def test_a_result_keeps_its_size(formula, right, wrong):
    evidence = [quote("Income 300 250, assets 5,000")]
    grounds = Grounds(evidence, calculations=work_out([formula], evidence, "")[0])
    assert grounds.lacking(f"{right}; {wrong}") == [wrong]


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [("(200 - 250) / 250", "-20%", "It grew 20%"), ("200 - 250", "It fell by 50", "50"), ("250 - 200", "50", "-50")],
)
def test_a_result_keeps_its_sign(formula, right, wrong):
    evidence = [quote("Sales 200 250")]
    grounds = Grounds(evidence, calculations=work_out([formula], evidence, "")[0])
    assert not grounds.lacking(right) and grounds.lacking(wrong)


def test_a_formula_is_evaluated_and_each_input_has_its_page():
    evidence = [quote("Net income 3,033 2,100", HEAD, 4), quote("Total assets 45,000 43,000", HEAD, 6)]
    (ratio,), faults = work_out(["ROA = 3,033 / ((45000 + 43000) / 2) = 0.099"], evidence, "")
    assert not faults and [(each.figure, each.page) for each in ratio.inputs] == [
        ("3,033", 4),
        ("45,000", 6),
        ("43,000", 6),
    ]
    assert Grounds(evidence, calculations=[ratio]).lacking("6.9%, or 0.07, not 9.9% or 6.8%") == ["9.9%", "6.8%"]
    made_up = ["3033 + 1000", "9.9", "3033 / 30636", "100 * 12"]
    assert [len(part) for part in work_out(made_up, evidence, "")] == [0, 4]


@pytest.mark.parametrize("formula", ["1 / 0", "9 ** 9 ** 9", "open('a')", "'a' * 3", "(-8) ** 0.5", "", "1" * 500])
def test_what_is_no_arithmetic_is_refused_in_words(formula):
    with pytest.raises(BadInput):
        calculate(formula)
