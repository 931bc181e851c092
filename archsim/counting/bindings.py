"""Check, before each call, that the outside names built into a kernel mean what they did."""

import operator
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from archsim.counting.sources import Source


class Bindings:
    """Names in modules are checked without a Python loop, and the few others one by one."""

    def __init__(self, outside: Mapping[Source, Mapping[tuple[str, ...], object]]) -> None:
        entries: dict[tuple[int, str], dict[str, Any]] = {}
        self.others: list[tuple[Source, tuple[str, ...], object]] = []
        for source, values in outside.items():
            for path, value in values.items():
                holders = [source.lookup(path[:k]) for k in range(1, len(path))]
                enclosed = path[0] in source.function.__code__.co_freevars
                if enclosed or not all(isinstance(holder, ModuleType) for holder in holders):
                    self.others.append((source, path, value))
                    continue
                spaces = source.function.__globals__, *(module.__dict__ for module in holders)
                for space, name in zip(spaces, path, strict=True):
                    entries[id(space), name] = space
        self.spaces = list(entries.values())
        self.names = [name for _, name in entries]
        self.values = list(map(dict.get, self.spaces, self.names))

    def hold(self) -> bool:
        """Say whether every name still has the value that was built in."""
        if not all(map(operator.is_, map(dict.get, self.spaces, self.names), self.values)):
            return False
        if not self.others:
            return True
        return all(source.lookup(path) is value for source, path, value in self.others)
