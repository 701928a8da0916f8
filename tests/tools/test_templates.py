import pytest

from signoff.state.errors import BadInput
from signoff.tools import templates

VARIABLES = {"printed": '["é", "b"]', "data": {"items": [1]}, "nothing": None}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{{ data.items }}", [1]),
        ("{{- data.items[0] -}}", "1"),
        ("<{{ nothing }}>", "<>"),
        ("{{ printed | length }} {{ printed | join('+') }} {{ printed[0] }}", "2 é+b é"),
        ("{% for x in printed %}{{ x }}{{ loop.length }}{% endfor %}", "é2b2"),
        ("{{ printed | fromjson | tojson }}", '["é", "b"]'),
    ],
)
def test_filling(template, value):
    assert templates.fill(template, VARIABLES) == value


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ 'a' * 10**10 }}", "limit"),
        ("{{ 9**(9**9) }}", "limit"),
        ("{{ 'a'.ljust(10**10) }}", "limit"),
        ("{{ 'a' | center(9999999999) }}", "limit"),
        ("x{{ ['a' * 999999] * 999999 }}", "limit"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit"),
    ],
)
def test_what_would_escape_or_hang_is_refused(template, words):
    with pytest.raises(BadInput, match=words):
        templates.fill(template, VARIABLES)
