"""What a user's team is asked."""

from typing import Any

from signoff.state.spec import Spec
from signoff.state.teamfile import Team


class Request(Spec):
    file: str | None = None
    team: Team | None = None
    """As resolved. Only `revise` and `fork` read the file again."""
    inputs: dict[str, Any] = {}
    """As the user gave them."""
    values: dict[str, Any] = {}
    """The inputs in their types, with defaults."""
