"""What both probes need to know of the project under test. Standard library only, Python 3.8 or later."""

from __future__ import annotations

import functools
import gc
import re
from types import FunctionType
from typing import Any

from signoff_paths import relative

_TEST_FOLDER = re.compile(r"(.*?/)??(\w+_)?(tests?|testing|specs?)/")
_CACHE = type(functools.lru_cache(len))


class Project:
    """As it is once pytest has collected its tests."""

    def __init__(self, items: list[Any]) -> None:
        modules = {item.module for item in items if hasattr(item, "function")}  # a doctest has none
        self._test_files = {relative(module.__file__) or "" for module in modules}
        folders = (_TEST_FOLDER.match(file) for file in self._test_files)
        self._test_folders = tuple({folder[0] for folder in folders if folder})
        self.functions: dict[str | None, list[FunctionType]] = {}
        self._caches = []
        for each in gc.get_objects():
            if type(each) is FunctionType:
                self.functions.setdefault(relative(each.__code__.co_filename), []).append(each)
            elif type(each) is _CACHE and self._is_own(getattr(each, "__wrapped__", None)):
                self._caches.append(each)

    def is_test(self, file: str) -> bool:
        """Judged by where the tests really are: a library may have a module called test.py or a folder called spec."""
        return file in self._test_files or file.startswith(self._test_folders) or file.endswith("conftest.py")

    def clear_caches(self) -> None:
        """Otherwise only the first test to call a cached function would run it."""
        for cache in self._caches:
            cache.cache_clear()

    def _is_own(self, function: object) -> bool:
        file = relative(function.__code__.co_filename) if type(function) is FunctionType else None
        return file is not None and not self.is_test(file)
