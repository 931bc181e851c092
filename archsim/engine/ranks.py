"""Order actors by what they are, so that it does not matter which was started first."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from archsim.engine.channels import Channel, name_of, number_of

MAX_DEPTH = 4


def identity(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[str, list[int]]:
    """Return a description of what an actor was given, and then its channels' numbers."""
    numbers: list[int] = []

    def described(value: object, depth: int) -> str:
        match value:
            case Channel():
                numbers.append(number_of(value))
                return name_of(value)
            case int() | float() | str() | np.generic():
                return str(value).rjust(20)  # so that 9 sorts before 10
            case np.ndarray():
                return hashlib.sha256(value.tobytes()).hexdigest()
        if depth == MAX_DEPTH:
            return ""
        return ",".join(described(part, depth + 1) for part in _parts(value))

    return described((*args, function), 0), numbers


def _parts(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, functools.partial):
        return [*value.args, value.keywords]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if inspect.isfunction(value):
        return list(inspect.getclosurevars(value).nonlocals.values())
    return []
