import pytest

from signoff.teams.change.search import UNNAMED
from signoff.teams.change.trials import regressions, vouches
from signoff.tools.testing.outcomes import Outcome, SuiteRun


def suite(tests, code=1, pytest=False):
    """Each letter is a test, and a capital one fails."""
    outcomes = {t.lower(): Outcome(id=t.lower(), status="failed" if t.isupper() else "passed") for t in tests}
    return SuiteRun(code=code, seconds=0, output="", outcomes=outcomes, pytest=pytest)


@pytest.mark.parametrize(
    ("before", "after", "new", "tested"),
    [
        (suite("Abc"), suite("Abc"), set(), True),
        (suite("A"), suite("A"), set(), True),
        (suite(""), suite("", code=0), set(), True),
        (suite("Abc"), suite("aBc"), {"b"}, False),
        (suite("Abc"), suite("Ab"), {UNNAMED}, False),
        (suite("Abc"), suite("Abc", code=None), {UNNAMED}, False),
        (suite("", code=0), suite(""), {UNNAMED}, False),
        (suite("ABc", pytest=True), suite("ABc", pytest=True), set(), False),
    ],
)
def test_old_failures_are_told_from_new_ones(before, after, new, tested):
    assert (regressions(before, after), vouches(before, after)) == (new, tested)
