"""Runs code that an agent wrote, and commands that a model chose, confined to a worktree. See docs/sandbox.md."""

from signoff.tools.sandbox.confine import Sandbox, SandboxRefused, require

__all__ = ["Sandbox", "SandboxRefused", "require"]
