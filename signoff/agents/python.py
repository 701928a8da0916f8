"""Finding and calling a user's Python."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, reduce
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from signoff.state import live
from signoff.state.contract import digest
from signoff.state.errors import BadInput, Elsewhere, nearest
from signoff.tools.concurrency import in_thread


def load(reference: str, folder: Path) -> Any:
    """The object behind `path.py:name`, `module:name`, or a reference that a team defined in Python made."""
    if live.is_live(reference):
        if (found := live.find(reference)) is not None:
            return found
        reference, _, place = reference.partition("#")
        if not reference:
            raise Elsewhere(
                f"The next task needs '{place.rpartition(':')[0]}', which lives in the Python program or notebook "
                "that defined the team. Define the team there again and resume the run."
            )
    source, _, name = reference.rpartition(":")
    if not source:
        raise BadInput(f"'{reference}' does not name Python code. Write path.py:name or module:name.")
    try:
        module = _module(source, folder)
    except (Exception, SystemExit) as error:
        raise BadInput(f"Cannot load {source}: {type(error).__name__}: {error}") from None
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [each for each in dir(module) if not each.startswith("_")]
        raise BadInput(f"{source} has no '{name}'. {nearest(name, public)}") from None


def _module(source: str, folder: Path) -> ModuleType:
    """It can import its neighbours, as a script can."""
    path, is_file = folder / source, source.lower().endswith(".py")
    for each in map(str, (folder, path.parent)):
        if each not in sys.path:
            sys.path.append(each)
    return _module_at(path, path.stat().st_mtime_ns) if is_file else import_module(source)


@cache
def _module_at(path: Path, modified: int) -> ModuleType:
    """`modified` is only part of the cache's key, so that an edited file is loaded again."""
    name = f"{path.stem}_{digest(str(path))[:8]}"
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


async def call(function: Callable[..., Any], argument: Any) -> Any:
    """A plain function gets a thread, so that it holds up no other task."""
    if inspect.iscoroutinefunction(function):
        result = function(argument)
    else:
        result = await in_thread(function, argument)
    try:
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(f"It called exit({error.code!r}).") from None
