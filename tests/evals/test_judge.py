import pytest

from signoff.evals import judge
from signoff.evals.state import Case
from signoff.state.tasks import Evidence


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        ({"contains": 30}, ["30 days.", "In 30, or so", {"days": 30}, "期限30天"], ["130", "30.5", "1,30", {"30": 1}]),
        ({"contains": ["New  York", "$5"]}, ["new\nyork, $5"], ["New Yorker, $5", "New York", "New York $50"]),
        ({"contains": "退款"}, ["可以退款。"], ["不可以"]),
        ({"excludes": "no"}, ["nothing"], ["No."]),
        ({"equals": 0}, [0, 0.0, " 0\n"], [False, None, "zero", ""]),
        ({"equals": False}, [False, "False"], [0, True]),
        ({"equals": "Yes"}, [" yes "], ["yes, but"]),
        ({"equals": {"a": [1, "X"]}}, [{"a": [1, "x"], "b": 2}, '{"a": [1, "X"]}'], [{"a": ["X", 1]}, {"a": [1]}, {}]),
        ({"matches": r"^v\d+$"}, ["v12"], ["v"]),
    ],
)
def test_rules(rule, right, wrong):
    case = Case(**rule)
    assert [output for output in right if judge.complaint(case, output)] == []
    assert [output for output in wrong if not judge.complaint(case, output)] == []


def test_coverage_is_by_words_or_by_source():
    quotes = [Evidence(source="a.txt", quote="Notice is 30 days.")]
    assert judge.coverage(Case(evidence=["30 days", "a.txt", "b.txt", "60 days"]), quotes) == 0.5
    assert judge.coverage(Case(), quotes) is None
