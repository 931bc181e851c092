"""Find a workload's function, and fill in its arguments from a scenario.

A workload is `function(system, ...)`. Each later parameter is a key of `[input]` or, checked
against its annotation, of `[workload]`. One that is a dataclass stands for each of its fields.
"""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from inspect import Parameter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, create_model

from archsim import plugins
from archsim.errors import InputError, UnknownKeyError, blaming, suggestion
from archsim.plugins import Hook
from archsim.scenario.inputs import Reader, annotated_reader, parts, registered_keys
from archsim.scenario.scripts import executed
from archsim.scenario.signatures import declared_annotations
from archsim.schema import Schema, dotted, validated

Workload = Callable[..., Mapping[str, Any] | None]


class Binding(NamedTuple):
    arguments: dict[str, Any]  # by the name of each parameter
    keys: dict[str, Any]  # the value of every key, defaults included


class _Keys(Schema):
    model_config = ConfigDict(arbitrary_types_allowed=True)


def user_file(name: object, directory: Path) -> Path | None:
    """Return the file of a workload that is named as "file.py:function"."""
    if not isinstance(name, str):
        return None
    file, _, function = name.rpartition(":")
    if function.endswith(".py"):
        raise InputError(f'say which function to run, as in "{name}:workload"', "workload.name")
    return directory / file if file else None


def load_workload(name: str | Workload, directory: Path) -> Workload:
    """Return an installed workload, or one in a user's file, which this executes."""
    workload: Workload
    if not isinstance(name, str):
        workload = name
    elif path := user_file(name, directory):
        with blaming("workload.name"):
            workload = _function_in(path, name.rpartition(":")[2])
    elif name in (installed := plugins.registered(Hook.WORKLOADS)):
        workload = plugins.load(Hook.WORKLOADS, name)
    else:
        hint = suggestion(name, installed)
        raise InputError(f"there is no workload {name!r}: {hint}", "workload.name")
    if inspect.iscoroutinefunction(workload):
        raise InputError("a workload is a plain function that starts async actors", "workload.name")
    return workload


def _function_in(path: Path, name: str) -> Any:
    namespace = vars(executed(path))
    if not callable(namespace.get(name)):
        functions = [key for key, value in namespace.items() if inspect.isfunction(value)]
        raise InputError(f"{path} has no function {name}: {suggestion(name, functions)}")
    return namespace[name]


def annotations_of(workload: Workload) -> dict[str, Any]:
    """Return the annotation of each parameter that follows the system."""
    return {name: parameter.annotation for name, parameter in _parameters(workload).items()}


def plain_parameters(workload: object, directory: Path) -> set[str]:
    """Return the parameters of a user's workload that ask for no reader. No file is executed."""
    annotations: dict[str, Any] = {}
    with suppress(InputError, SyntaxError):  # running the scenario will say what is wrong
        if callable(workload):
            annotations = annotations_of(workload)
        elif path := user_file(workload, directory):
            annotations = declared_annotations(path, str(workload).rpartition(":")[2]) or {}
    return {name for name, annotation in annotations.items() if not annotated_reader(annotation)}


def input_keys(workload: Workload) -> set[str]:
    """Return the keys that a workload can have only in `[input]`."""
    parameters = _parameters(workload)
    taken = set(parameters)
    for parameter in parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            taken |= {member.name for member in dataclasses.fields(parameter.annotation)}
    wanted = {name for name, parameter in parameters.items() if _is_input(parameter)}
    return wanted | (registered_keys() - taken)


def check_input_names(workload: Workload, names: Iterable[str]) -> None:
    """Refuse an input that no parameter takes, and that no plug-in reads."""
    known = input_keys(workload)
    if unwanted := set(names) - _parameters(workload).keys() - known:
        name = min(unwanted)
        hint = suggestion(name, known)
        raise UnknownKeyError(f"this workload has no such input: {hint}", f"input.{name}")


def bind(
    workload: Workload, keys: Mapping[str, Any], inputs: Mapping[str, Any], seed: int
) -> Binding:
    """Match a workload's parameters to its keys and inputs."""
    parameters = _parameters(workload)
    wanted = {name for name, parameter in parameters.items() if _is_input(parameter)}
    check_input_names(workload, inputs.keys())
    if misplaced := wanted & keys.keys():
        raise InputError("this key belongs in [input]", f"workload.{min(misplaced)}")
    required = {name for name in wanted if parameters[name].default is Parameter.empty}
    if missing := required - inputs.keys():
        raise InputError("this key is required", f"input.{min(missing)}")

    others = [p for name, p in parameters.items() if name not in wanted and name not in inputs]
    binding = bind_keys(others, keys, "workload", seed)
    binding.arguments.update({name: inputs[name] for name in parameters if name in inputs})
    return binding


def bind_keys(
    parameters: Iterable[Parameter], keys: Mapping[str, Any], table: str, seed: int = 0
) -> Binding:
    """Check the keys of a table against some parameters, and make their arguments.

    A dataclass refuses one of its fields by raising `InputError(cause, key=field)`.
    """
    singles, groups = [], {}
    for parameter in parameters:
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = typing.cast(type, parameter.annotation)
        else:
            singles.append(parameter)
    members = {
        name: inspect.signature(group, eval_str=True).parameters for name, group in groups.items()
    }
    every = [*singles, *(member for group in members.values() for member in group.values())]
    fields: dict[str, Any] = {parameter.name: _field(parameter) for parameter in every}
    given = {"seed": seed, **keys} if "seed" in fields else keys
    values = dict(validated(create_model("Keys", __base__=_Keys, **fields), given, table))

    arguments = {parameter.name: values[parameter.name] for parameter in singles}
    for name, group in groups.items():
        try:
            arguments[name] = group(**{member: values[member] for member in members[name]})
        except InputError as error:
            error.key = dotted(table, error.key)
            raise
        except ValueError as error:
            raise InputError(str(error), table) from None
    return Binding(arguments, values)


def _parameters(workload: Workload) -> dict[str, Parameter]:
    """Return the parameters that follow the system."""
    parameters = list(inspect.signature(workload, eval_str=True).parameters.values())
    return {parameter.name: parameter for parameter in parameters[1:]}


def _is_input(parameter: Parameter) -> bool:
    return any(isinstance(part, Reader) or _is_array(part) for part in parts(parameter.annotation))


def _is_array(annotation: Any) -> bool:
    origin = typing.get_origin(annotation) or annotation
    return getattr(origin, "__name__", "") in (np.ndarray.__name__, "NDArray")


def _field(parameter: Parameter) -> tuple[Any, Any]:
    """Return the type and the default of a parameter's key, as pydantic takes them."""
    default = ... if parameter.default is Parameter.empty else parameter.default
    if parameter.annotation is not Parameter.empty:
        return parameter.annotation, default
    if isinstance(default, int | float | str):
        return type(default), default
    return Any, default
