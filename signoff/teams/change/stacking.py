"""Putting changes on top of each other, in few git processes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePosixPath

from signoff.teams.change.state import Entry
from signoff.tools import git


@dataclass
class Stack:
    tip: str
    tree: str = ""
    commits: dict[str, str] = field(default_factory=dict)
    """The changes that are in, in order, each with the tip after it."""
    misfits: dict[str, str] = field(default_factory=dict)
    """Those that do not apply, with git's reason."""


class Stacker:
    def __init__(self, scratch: git.Scratch, base: str, entries: Sequence[Entry], patches: Sequence[bytes]) -> None:
        self.scratch, self.base = scratch, base
        self.entries = {entry.id: entry for entry in entries}
        self.patches = dict(zip(self.entries, patches, strict=True))
        self.built_on = _built_on(entries)

    def changing(self, ids: Iterable[str]) -> list[str]:
        """Those that change something."""
        return [id for id in ids if self.patches[id]]

    async def stack(self, ids: Iterable[str]) -> Stack:
        """A commit for each change that applies."""
        stack = Stack(self.base)
        for is_clear, group in groupby(ids, self._is_clear):
            if is_clear:
                await self._copy(list(group), stack)
            else:
                await self._merge(list(group), stack)
        stack.tree = await self.scratch.tree(stack.tip)
        return stack

    async def tree(self, ids: Iterable[str]) -> str:
        """The files of a part of a stack. Changes that share no file go in as one patch, so hundreds are quick."""
        batches: list[list[str]] = [[]]
        for id in ids:
            if not self.built_on[id].isdisjoint(batches[-1]):
                batches.append([])
            batches[-1].append(id)
        tree = self.base
        for batch in batches:
            tree = await self.scratch.apply(b"".join(self.patches[id] for id in batch), tree)
        return tree

    def _is_clear(self, id: str) -> bool:
        """Its files are still as on the base, so it cannot conflict."""
        return self.entries[id].start == self.base and not self.built_on[id]

    async def _copy(self, ids: list[str], stack: Stack) -> None:
        changing = self.changing(ids)
        changes = [(self.entries[id].commit, self.entries[id].message) for id in changing]
        made = dict(zip(changing, await git.stack(self.scratch, stack.tip, changes), strict=True))
        for id in ids:
            stack.tip = stack.commits[id] = made.get(id, stack.tip)

    async def _merge(self, ids: list[str], stack: Stack) -> None:
        tree = await self.scratch.tree(stack.tip)
        for id in ids:
            entry = self.entries[id]
            if any(need in self.entries and need not in stack.commits for need in entry.needs):
                continue
            try:
                merged = await self.scratch.apply(self.patches[id], stack.tip)
            except git.Conflict as error:
                stack.misfits[id] = str(error)
                continue
            if merged != tree:
                tree, stack.tip = merged, await self.scratch.commit(merged, stack.tip, entry.message)
            stack.commits[id] = stack.tip


def _built_on(entries: Sequence[Entry]) -> dict[str, set[str]]:
    """For each change: its needs, the earlier changes to its files, and all that those are built on.

    A file and a folder of the same name count as the same file.
    """
    wrote_file: dict[str, set[str]] = defaultdict(set)
    wrote_inside: dict[str, set[str]] = defaultdict(set)
    built_on: dict[str, set[str]] = {}
    for entry in entries:
        folders = {str(folder) for file in entry.files for folder in PurePosixPath(file).parents}
        direct = {need for need in entry.needs if need in built_on}
        for file in entry.files:
            direct |= wrote_file[file] | wrote_inside[file]
            wrote_file[file] = {entry.id}
        for folder in folders:
            direct |= wrote_file[folder]
            wrote_inside[folder].add(entry.id)
        direct.discard(entry.id)
        built_on[entry.id] = direct.union(*(built_on[id] for id in direct))
    return built_on
