"""Numbers whose spelling would be lost if they were stored as numbers, such as `3.10`, `01234` and `1e3`."""

import operator
import re
from collections.abc import Callable
from typing import Any

_NUMBER = re.compile(
    r"[-+]?(?:\d[\d_]{0,200}\.?[\d_]{0,200}|\.\d{1,200})(?:[eE][-+]?\d{1,2})?|0[xob][\da-fA-F]{1,200}", re.A
)


def number(text: str) -> int | float | None:
    """The number that the text spells, if any."""
    if not _NUMBER.fullmatch(text):
        return None
    digits = text.replace("_", "")
    try:
        return (
            int(digits) if digits.lstrip("+-").isdecimal() else int(digits, 0) if text[1:2] in "xob" else float(digits)
        )
    except ValueError:  # as for 0b2
        return None


def read(text: str) -> "int | float | Numeral":
    """An unquoted number: itself if it prints as it was typed, or else its text."""
    value = number(text)
    return value if value is not None and str(value) == text else Numeral(text)


def marked(value: Any) -> Any:
    """Stored as JSON, a Numeral is plain text. This makes it one again."""
    if type(value) is str and (found := number(value)) is not None and str(found) != value:
        return Numeral(value)
    return value


def _numeric(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
    def method(self: "Numeral", other: Any) -> Any:
        sides: list[Any] = [str(self), other]
        if isinstance(other, int | float | Numeral):
            sides = [number(side) if isinstance(side, Numeral) else side for side in (self, other)]
        return operation(*reversed(sides) if reflected else sides)

    return method


class Numeral(str):
    """Text, which counts as its number in arithmetic and when it is compared with a number."""

    __slots__ = ()

    __add__, __radd__ = _numeric(operator.add), _numeric(operator.add, reflected=True)
    __sub__, __rsub__ = _numeric(operator.sub), _numeric(operator.sub, reflected=True)
    __mul__, __rmul__ = _numeric(operator.mul), _numeric(operator.mul, reflected=True)
    __mod__, __pow__, __rpow__ = _numeric(operator.mod), _numeric(operator.pow), _numeric(operator.pow, reflected=True)
    __truediv__, __rtruediv__ = _numeric(operator.truediv), _numeric(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _numeric(operator.floordiv), _numeric(operator.floordiv, reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_numeric, (operator.lt, operator.le, operator.gt, operator.ge))
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return number(self) == other if isinstance(other, int | float) else str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    def lower(self) -> "Numeral":  # Jinja's `sort`, `min` and `max` compare what this returns
        return Numeral(str(self).lower())

    def __float__(self) -> float:
        return float(str(self) if (value := number(self)) is None else value)

    def __neg__(self) -> float:
        return -float(self)

    def __abs__(self) -> float:
        return abs(float(self))

    def __round__(self, digits: int = 0) -> float:
        return round(float(self), digits)


class Spelled:
    """A number, which prints as it was typed."""

    text: str

    def __str__(self) -> str:
        return self.text


class _SpelledInt(Spelled, int):
    pass


class _SpelledFloat(Spelled, float):
    pass


def spelled(value: float, text: str) -> Spelled:
    found = _SpelledInt(value) if isinstance(value, int) else _SpelledFloat(value)
    found.text = text
    return found
