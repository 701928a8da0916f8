import pytest

from signoff.state.documents import Document, Page
from signoff.tools.retrieval.search import search

PAGES = [
    "Fernhill Mills Inc.\nAnnual report",
    "Flour segment\nThe operating margin of the Flour segment was 31.0% in 2024. Flour revenue was $400 million.\n"
    "Our non-GAAP effective tax rate was 21.0%.",
    "Opinion\nWe have audited the statements.\n/s/ Marsh & Teal LLP\nLeeds",
    """Fernhill Mills Inc.
Consolidated Statements of Incom e
(in millions)
Year ended December 31, 2023 2024
Net sales $ 1,000 $ 1,250
Cost of sales (600) (700)
Operating income (loss) (50) 250
Income before income taxes (60) 200
Provision for income taxes 10 (41)
Net income $ (50) $ 159""",
    """Consolidated Balance Sheets
(in millions)
December 31,
2024
December 31,
2023
Inventories 100 80 Total current assets 500 400
Property and equipment, net of depreciation
of $310 and $290 700 650
Total assets $ 1,700 $ 1,480
Total current liabilities 250 —""",
]


def ask(question, pages=PAGES):
    pages = [Page(number=number, text=text) for number, text in enumerate(pages, 1)]
    return search([Document(id="r", format="pdf", pages=pages)], question, subject="Fernhill")


@pytest.mark.parametrize(
    ("question", "answer", "pages"),
    [
        (
            "What was the operating margin?",
            "Operating margin: 20.0% (2024). Computed for 2024 as Operating income (loss) 250 / Net sales 1,250",
            [4],
        ),
        ("What was the operating margin in FY23?", "Operating margin: -5.0% (2023)", [4]),
        ("What was the effective tax rate?", "Effective tax rate: 20.5% (2024)", [4]),
        ("Has Fernhill's gross margin improved?", "Gross margin: 44.0% (2024), 40.0% (2023)", [4]),
        ("How much did revenue grow in 2024?", "Net sales: $1,250 million (2024), $1,000 million (2023): +25.0%", [4]),
        ("What is net PP&E? Answer in USD millions.", "$700 million (2024)", [5]),
        ("What is the quick ratio?", "Quick ratio: 1.60 (2024)", [5]),
        ("What is the return on assets?", "Return on assets: 10.0% (2024)", [4, 5]),
        ("2023年的净利润是多少？", "Net income: -$50 million (2023)", [4]),
        ("Who is the auditor?", "Marsh & Teal LLP", [3]),
    ],
)
def test_the_companys_figure_comes_from_its_statements(question, answer, pages):
    found = [passage for passage in ask(question).passages if passage.found]
    assert answer in found[0].statement
    assert [passage.page for passage in found] == pages


@pytest.mark.parametrize(
    "question",
    [
        "What was the operating margin of Flour?",
        "In Europe, what was revenue?",
        "What was adjusted net income?",
        "Why did revenue grow?",
        "What was revenue in 2019?",
        "What was revenue in Q2?",
        "What was the current ratio in 2023?",
        "What was revenue per employee?",
        "What were deferred income taxes?",
        "What is the return on assets? Define it as operating income / total assets.",
    ],
)
def test_the_statements_do_not_answer_for_a_part_a_variant_or_another_period(question):
    assert not any(passage.found and passage.is_lookup for passage in ask(question).passages)


@pytest.mark.parametrize("question", ["What was the operating margin?", "What was the effective tax rate?"])
def test_without_statements_a_segments_or_adjusted_figure_is_not_the_companys(question):
    assert ask(question, PAGES[:2]).status == "unsure"


def test_a_segments_figure_is_found_when_it_is_asked_for():
    best = ask("What was the operating margin of the Flour segment?").passages[0]
    assert best.found and "31.0%" in best.statement
