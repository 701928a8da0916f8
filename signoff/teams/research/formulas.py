"""Arithmetic for a model. Code evaluates each formula, and finds each of its inputs in a quote."""

import ast
import math
import operator
import re
from collections.abc import Iterator, Sequence

from simpleeval import InvalidExpression, SimpleEval, safe_power  # type: ignore[import-untyped, unused-ignore]

from signoff.state.documents import Evidence
from signoff.state.errors import BadInput
from signoff.teams.research.figures import Figure, figures
from signoff.teams.research.formats.layout import line
from signoff.teams.research.state import Calculation, Operand

LONGEST = 400
FORMULAS = 'One for each figure that you worked out, over quoted numbers alone, such as "(512 - 480) / 480 * 100".'
"""The description of a model's `formulas` field."""
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: lambda base, exponent: safe_power(float(base), exponent),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_SYMBOLS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "$": None, "€": None, "£": None, "¥": None})
_FACTORS = {*range(1, 13), 24, 30, 52, 60, 360, 365, *(10**power for power in range(2, 13))}
"""What averages and conversions multiply or divide by. Any other number must be quoted."""
_TERMS = {1, 100}
"""What a rate or a percentage is added to or taken from."""


def calculate(formula: str) -> str:
    """Evaluate arithmetic, such as "3033 / ((45000 + 43000) / 2) * 100". It takes numbers, + - * / ** and brackets.
    Never work a figure out in your head."""
    return f"{_evaluate(formula)[0]:.10g}"


def work_out(
    formulas: Sequence[str], evidence: Sequence[Evidence], question: str
) -> tuple[list[Calculation], list[str]]:
    """The formulas that hold, and what is wrong with the others, in words for the model."""
    calculations, faults = [], []
    for formula in dict.fromkeys(formulas):
        try:
            calculations.append(_calculation(formula, evidence, question))
        except BadInput as error:
            faults.append(str(error))
    return calculations, faults


def _calculation(formula: str, evidence: Sequence[Evidence], question: str) -> Calculation:
    value, tree = _evaluate(formula)
    quoted = [(each, item.source, item.page) for item in evidence for each in figures(line(item.quote), generous=True)]
    quoted += [(each, "the question", None) for each in figures(question, generous=True)]
    inputs, small = list[Operand](), list[Operand]()
    for number, constants in _numbers(tree, _TERMS):
        if found := next((each for each in quoted if _is(number, each[0])), None):
            figure, source, page = found
            is_chance = number in constants and not (figure.currency or figure.days or figure.is_percent)
            (small if is_chance else inputs).append(Operand(figure=figure.text, source=source, page=page))
        elif number not in constants:
            raise BadInput(f"{number:.15g} in the formula {line(formula, 80)} is in none of the quotes. Quote it.")
    inputs = inputs or small  # the 2 of an average is not from a quote that happens to hold one
    if not inputs:
        raise BadInput(f"The formula {line(formula, 80)} uses no quoted figure. Leave it out.")
    distinct = {(each.figure, each.source, each.page): each for each in inputs}
    return Calculation(formula=line(_expression(formula)), value=value, inputs=[*distinct.values()])


def _expression(formula: str) -> str:
    """Without the name or the result that may stand beside an equals sign."""
    sides = formula.split("=")
    return next((side for side in sides if re.search(r"[\d)]\s*[-+*/×÷−^]", side)), sides[0]).strip()


def _evaluate(formula: str) -> tuple[float, ast.expr]:
    if len(formula) > LONGEST:
        raise BadInput(f"A formula has at most {LONGEST} characters.")
    text = re.sub(r"(?<=\d),(?=\d{3})", "", _expression(formula).translate(_SYMBOLS)).strip()
    try:
        tree = ast.parse(text, mode="eval").body
        [*_numbers(tree, _TERMS)]
        value = float(SimpleEval(_OPERATORS, {}, {}).eval(text))
    except ZeroDivisionError:
        raise BadInput(f"The formula {line(formula, 80)} divides by zero.") from None
    except (SyntaxError, ValueError, TypeError, OverflowError, InvalidExpression):
        value = math.nan
    if not math.isfinite(value):
        raise BadInput(f"{line(formula, 80)} cannot be evaluated. Write only numbers, + - * / ** and brackets.")
    return value, tree


def _numbers(node: ast.expr, constants: set[int]) -> Iterator[tuple[float, set[int]]]:
    """Each number, with the constants that may stand in its place."""
    if isinstance(node, ast.BinOp):
        for side in (node.left, node.right):
            yield from _numbers(side, _TERMS if isinstance(node.op, ast.Add | ast.Sub) else _FACTORS)
    elif isinstance(node, ast.UnaryOp):
        yield from _numbers(node.operand, constants)
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield node.value, constants
    else:
        raise ValueError("not arithmetic")


def _is(number: float, figure: Figure) -> bool:
    forms = (figure.value, figure.value * (figure.scale or 1), figure.value / (100 if figure.is_percent else 1))
    return any(math.isclose(number, form) for form in forms)
