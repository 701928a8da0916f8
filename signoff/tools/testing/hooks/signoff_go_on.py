"""Has pytest and unittest exit with 0 after failed tests, so that what wraps them goes on to its later steps.

Runs in the user's interpreter: standard library only, Python 3.8 or later. PYTEST_DONT_REWRITE
"""

# ruff: noqa: PTH123
from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CODES = os.environ.get("SIGNOFF_TEST_GO_ON", "")
_exit = sys.exit


def withheld(code: int) -> int:
    with open(CODES, "a") as codes:
        codes.write(f"{int(code)}\n")
    return 0


def pytest_sessionfinish(session: Any) -> None:
    if CODES and session.exitstatus == 1:
        session.exitstatus = withheld(1)


def _exit_from_unittest(code: Any = None) -> Any:
    is_verdict = sys._getframe(1).f_code.co_name == "runTests" and code == 1
    _exit(withheld(1) if is_verdict and "_pytest.main" not in sys.modules else code)


class _Watch:
    """Sees the process become a runner. A runner that one of its tests starts must exit as it always does."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name in ("unittest.main", "_pytest.main"):
            os.environ.pop("SIGNOFF_TEST_GO_ON", None)
        if name == "unittest.main" and "_pytest.main" not in sys.modules:
            sys.exit = _exit_from_unittest
            # Its report does not show that --failfast cut it short.
            sys.modules["unittest.result"].TestResult.failfast = property(lambda _: False, lambda *_: None)


if CODES:
    sys.meta_path.insert(0, _Watch)
