from itertools import permutations

import pytest

from signoff.tools.documents.parse import parse
from signoff.tools.retrieval.search import search

PLANS = [
    {"plan": "Valley", "city": "Graz", "price": "$10", "start": "2025-01-05"},
    {"plan": "Summit", "city": "Bern", "price": "$30", "start": "2025-02-06"},
    {"plan": "Summit Plus", "city": "Oslo", "price": "$50", "start": "2025-03-07"},
]


def csv(columns=("plan", "city", "price", "start")):
    return "\n".join([",".join(columns), *(",".join(row[name] for name in columns) for row in PLANS)])


def ask(question, text, name="a.csv"):
    matches = search([parse(text.encode(), name)], question)
    return matches.passages[0].statement if matches.found else None


@pytest.mark.parametrize("columns", list(permutations(PLANS[0]))[::3])
def test_the_order_of_the_columns_makes_no_difference(columns):
    assert ask("What is the price of the Summit plan?", csv(columns)) == "$30"


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How much does Summit Plus cost?", "$50"),
        ("Where is the Valley plan?", "Graz"),
        ("When does Summit start?", "2025-02-06"),
        ("Which plan is in Oslo?", "Summit Plus"),
        ("What is the price?", "$10 (Valley), $30 (Summit), $50 (Summit Plus)"),
        ("What is the price of the Glacier plan?", None),
        ("What is the discount on the Summit plan?", None),
        ("Which plan is the cheapest?", None),
        ("What is the total price?", None),
        ("What is the price of the Summit plan in Graz?", None),
    ],
)
def test_a_cell_is_found_only_if_it_accounts_for_the_whole_question(question, answer):
    assert ask(question, csv()) == answer


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("What is the night fare from Hull?", "port,time,fare\nHull,Day,21\nHull,Night,34\nCork,Night,40", "34"),
        (
            "What is the fare from Hull?",
            "port,time,fare\nHull,Day,21\nHull,Night,34\nCork,Night,40",
            "21 (Day), 34 (Night)",
        ),
        ("What was the harvest of oats in 2023?", "harvest,2022,2023\noats,5,7\nrye,6,8", "7"),
        ("Which port is at night?", "port,time,fare\nHull,Day,21\nHull,Night,34\nCork,Night,40", "Hull, Cork"),
        ("How heavy is the anvil?", "item,weight (kg),bin\nanvil,40,3\nfile,1,4", "40 (kg)"),
        ("What is the fee for Plan A?", "name,fee\nPlan A,1\nPlan B,2", "1"),
        ("Who is the landlord?", "Tenant,Ana Ruiz\nLandlord,Bo Chen\nRent,$900", "Bo Chen"),
        ("專業版的價格是多少？", "套餐,价格,人数\n基础版,99元,5\n专业版,199元,20", "199元"),
    ],
)
def test_rows_with_two_keys_years_units_and_pairs(question, text, answer):
    assert ask(question, text) == answer


def test_a_row_far_below_its_head():
    rows = "\n".join(f"part{n},hall {n % 7},{n + 1000}" for n in range(500))
    assert ask("What is the weight of part350?", f"name,place,weight\n{rows}") == "1350"
    assert ask("What is the weight?", f"name,place,weight\n{rows}") is None
