"""Find a workload's function, and fill in its arguments from a scenario.

A workload is `function(system, ...)`. Each later parameter is a key of `[input]` or, checked
against its annotation, of `[workload]`. One that is a dataclass stands for each of its fields.
"""

import dataclasses
import importlib
import inspect
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, create_model

from archsim.errors import InputError, suggestion
from archsim.schema import Table, blaming, validated
from archsim.study.scripts import executed
from archsim.workloads import SHIPPED

Workload = Callable[..., Mapping[str, Any] | None]
INPUT_NAMES = ("image", "train", "truth", "fields", "models", "frames")


class Keys(Table):
    model_config = ConfigDict(arbitrary_types_allowed=True)


def user_file(name: object, directory: Path) -> Path | None:
    """Return the file of a workload that is named as "file.py:function"."""
    file, _, function = str(name).rpartition(":") if isinstance(name, str) else ("", "", "")
    if function.endswith(".py"):
        raise InputError(f'workload.name: say which function to run, as in "{name}:workload"')
    return directory / file if file else None


def load_workload(name: str | Workload, directory: Path) -> Workload:
    """Return a shipped workload or a user's, whose file this executes."""
    if not isinstance(name, str):
        return name
    if path := user_file(name, directory):
        with blaming("workload.name"):
            namespace, function = vars(executed(path)), name.rpartition(":")[2]
        known = [key for key, value in namespace.items() if inspect.isfunction(value)]
        if not callable(namespace.get(function)):
            hint = suggestion(function, known)
            raise InputError(f"workload.name: {path} has no function {function}: {hint}")
        return typing.cast(Workload, namespace[function])
    if name not in SHIPPED:
        raise InputError(
            f"workload.name: there is no workload {name!r}: {suggestion(name, SHIPPED)}"
        )
    module = name.replace("-", "_")
    return typing.cast(
        Workload, getattr(importlib.import_module(f"archsim.workloads.{module}"), module)
    )


def bind(
    workload: Workload, keys: Mapping[str, Any], inputs: Mapping[str, Any], seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the workload's arguments, and the value of every key, defaults included."""
    if inspect.iscoroutinefunction(workload):
        raise InputError("workload.name: a workload is a plain function that starts async actors")
    parameters = dict(list(inspect.signature(workload, eval_str=True).parameters.items())[1:])
    arrays = {name for name, parameter in parameters.items() if _is_input(parameter)}
    for name in sorted(inputs.keys() - parameters.keys() - {"truth"}):
        hint = suggestion(name, arrays | {"truth", "generate"})
        raise InputError(f"input.{name}: this workload has no such input: {hint}")
    for name in sorted(arrays - inputs.keys()):
        if parameters[name].default is inspect.Parameter.empty:
            raise InputError(f"input.{name}: this key is required")
    for name in sorted(arrays & keys.keys()):
        raise InputError(f"workload.{name}: this key belongs in [input]")

    arguments = {name: value for name, value in inputs.items() if name in parameters}
    plain = [p for name, p in parameters.items() if name not in arrays | inputs.keys()]
    groups: dict[str, Any]
    groups = {p.name: p.annotation for p in plain if dataclasses.is_dataclass(p.annotation)}
    members = {name: inspect.signature(g, eval_str=True).parameters for name, g in groups.items()}
    spread = [p for p in plain if p.name not in groups]
    spread += [p for group in members.values() for p in group.values()]
    fields: dict[str, Any] = {p.name: _field(p) for p in spread}
    given = {"seed": seed, **keys} if "seed" in fields else keys
    values = dict(validated(create_model("Keys", __base__=Keys, **fields), given, "workload"))
    arguments |= {p.name: values[p.name] for p in plain if p.name not in groups}
    for name, group in groups.items():
        try:
            arguments[name] = group(**{member: values[member] for member in members[name]})
        except ValueError as error:
            key, _, cause = str(error).partition(" ")
            cause = cause.replace("is ", "should be ", cause.startswith("is "))
            message = f"workload.{key}: {cause}" if key in values else f"workload: {error}"
            raise InputError(message) from None
    return arguments, values


def _is_input(parameter: inspect.Parameter) -> bool:
    return parameter.name in INPUT_NAMES or _holds_array(parameter.annotation)


def _holds_array(annotation: Any) -> bool:
    origin = typing.get_origin(annotation) or annotation
    named = getattr(origin, "__name__", "") in (np.ndarray.__name__, "NDArray")
    return named or any(map(_holds_array, typing.get_args(annotation)))


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    default = ... if parameter.default is parameter.empty else parameter.default
    if parameter.annotation is not parameter.empty:
        return parameter.annotation, default
    return type(default) if isinstance(default, int | float | str) else Any, default
