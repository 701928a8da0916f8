"""How each named agent is started.

The agent's program is one that the user named, so it runs as the user, with its own login and its provider's network.
The commands that its model chooses must not. So its own shell and web tools are turned off, and it gets ours.
"""

import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from signoff.state.errors import BadInput, needs_extra

PREFIX = "acp:"
"""Before any other command that speaks the protocol."""
SERVER = "signoff"
"""The name under which an agent knows our tools."""

NAMED = {
    "claude": ("claude-agent-acp", "@agentclientprotocol/claude-agent-acp"),
    "codex": ("codex-acp", "@agentclientprotocol/codex-acp"),
    "gemini": ("gemini", "@google/gemini-cli"),
}
"""Each one's program, and the npm package that has it."""


@dataclass
class Launch:
    name: str
    words: list[str]
    env: dict[str, str] = field(default_factory=dict)
    session: dict[str, Any] = field(default_factory=dict)
    """The `_meta` of a new or resumed session."""
    mode: str | None = None
    """One in which it asks before each edit, whatever the user's settings say."""
    settings: Sequence[str] = ()
    """What it would load from the checkout. These can name programs, and another agent may have written them."""


def is_agent(words: Sequence[str]) -> bool:
    return bool(words) and (words[0].startswith(PREFIX) or (len(words) == 1 and words[0] in NAMED))


def require(name: str | None) -> None:
    """Refuse, before a run exists, an agent that could not start."""
    if not find_spec("acp"):  # importing it takes a second
        with needs_extra("acp"):
            raise ImportError(name="agent-client-protocol")
    if name and not shutil.which(NAMED[name][0]):
        program, package = NAMED[name]
        raise BadInput(f"The worker '{name}' needs the program {program}. Install it: npm install -g {package}")


def launch(words: Sequence[str], tools: Sequence[str], seconds: float, dollars: float | None) -> Launch:
    """`tools` is the command that serves ours, `seconds` the longest that one takes, and `dollars` the budget left."""
    name = words[0].removeprefix(PREFIX)
    if words[0] not in NAMED:
        return Launch(Path(name).name, [name, *words[1:]])
    program = NAMED[name][0]
    if name == "claude":
        options: dict[str, Any] = {
            "tools": ["Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit", "TodoWrite"],
            "allowedTools": [f"mcp__{SERVER}"],
            "settingSources": ["user"],
            "strictMcpConfig": True,
        }
        options |= {"maxBudgetUsd": dollars} if dollars else {}
        return Launch(name, [program], session={"claudeCode": {"options": options}}, mode="default")
    if name == "codex":
        config = json.loads(os.environ.get("CODEX_CONFIG") or "{}")
        off = (
            "shell_tool",
            "unified_exec",
            "apps",
            "browser_use",
            "computer_use",
            "plugins",
            "view_image",
            "multi_agent",
        )
        server = {"command": tools[0], "args": tools[1:], "tool_timeout_sec": seconds, "required": True}
        config["features"] = config.get("features", {}) | dict.fromkeys(off, False)
        config["mcp_servers"] = {SERVER: server | {"default_tools_approval_mode": "approve"}}
        env = {"CODEX_CONFIG": json.dumps(config | {"web_search": "disabled"}), "NO_BROWSER": "1"}
        return Launch(name, [program], env, mode="read-only", settings=[".codex"])
    policy = ["--admin-policy", str(Path(__file__).with_name("gemini.toml")), "--allowed-mcp-server-names", SERVER]
    words = [program, "--acp", "--skip-trust", *policy]  # with no trust it would not connect to our tools
    return Launch(name, words, {"NO_BROWSER": "1"}, mode="default", settings=[".gemini", ".env"])
