"""Split bills between friends, to the cent."""

from splitbill.group import Group
from splitbill.money import divvy, format_cents

__all__ = ["Group", "divvy", "format_cents"]
