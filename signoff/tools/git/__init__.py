"""Git work in a scratch repository. The user's own is only read, until `create_branch` adds one ref to it."""

from signoff.tools.git.bulk import patches, readable, stack
from signoff.tools.git.command import GitError
from signoff.tools.git.repo import (
    branch_of,
    check_branch,
    create_branch,
    files,
    filtered,
    has_branch,
    is_ancestor,
    is_dirty,
    moved_to,
    present,
    resolve,
    toplevel,
)
from signoff.tools.git.scratch import Conflict, Scratch
from signoff.tools.git.worktree import Worktree

__all__ = [
    "Conflict",
    "GitError",
    "Scratch",
    "Worktree",
    "branch_of",
    "check_branch",
    "create_branch",
    "files",
    "filtered",
    "has_branch",
    "is_ancestor",
    "is_dirty",
    "moved_to",
    "patches",
    "present",
    "readable",
    "resolve",
    "stack",
    "toplevel",
]
