import pytest

from signoff.tools.testing.compare import UNNAMED, Comparison, steadied
from signoff.tools.testing.outcomes import Outcome, SuiteRun


def suite(tests, code=1, complete=True, reports=0):
    """Each letter is a test, and a capital one fails."""
    outcomes = {t.lower(): Outcome(id=t.lower(), status="failed" if t.isupper() else "passed") for t in tests}
    return SuiteRun(
        code=code, seconds=0, output="", outcomes=outcomes, complete=complete and bool(tests), reports=reports
    )


@pytest.mark.parametrize(
    ("before", "after", "broken", "tested"),
    [
        (suite("Abc"), suite("Abc"), set(), True),
        (suite(""), suite("", code=0), set(), True),
        (suite("Abc", reports=1), suite("Abd", reports=1), set(), True),
        (suite("Abc"), suite("aBc"), {"b"}, False),
        (suite("Abc"), suite("Ab"), set(), False),
        (suite("Abc", reports=2), suite("Ab", reports=1), set(), False),
        (suite("Abc"), suite("Abc", code=2), {UNNAMED}, False),
        (suite("Abc"), suite("Abc", code=None, complete=False), {UNNAMED}, False),
        (suite("Abc", complete=False), suite("Abc", complete=False), set(), False),
        (suite("A", complete=False), suite("aB", complete=False), set(), False),
        (suite("", code=0), suite(""), {UNNAMED}, False),
        (suite("a", code=0), suite("", code=0), set(), False),
        (suite("ABc"), suite("ABc"), set(), False),
    ],
)
def test_a_failing_run_is_excused_only_where_each_failure_is_known_to_be_old(before, after, broken, tested):
    found = Comparison(before, after)
    assert (found.broken, found.doubt is None) == (broken, tested)


def test_a_test_fails_only_if_it_fails_in_every_run():
    run, flaky = steadied([suite("AbC"), suite("aBC")])
    assert ([each.id for each in run.failures], flaky) == (["c"], {"a", "b"})
    assert steadied([suite("Ab"), suite("aB")])[0].passed
    assert not steadied([suite("Ab"), suite("", code=2)])[0].passed


def test_an_old_failure_with_another_error_or_one_more_complaint_is_not_excused():
    def failing(**fields):
        run = suite("Abc")
        run.outcomes["a"] = Outcome(id="a", status="failed", **fields)
        return run

    assert Comparison(failing(error="AssertionError"), failing(error="NameError")).doubt
    row = "a_test.go:9: got 2, want 3\n"
    assert Comparison(failing(detail=row), failing(detail=row * 2)).doubt
    assert not Comparison(failing(detail=row), failing(detail=row.replace("9", "12"))).doubt
