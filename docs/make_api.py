"""Print the API reference, from the docstrings: python docs/make_api.py > docs/api.md"""

import dataclasses
import inspect
import re

import archsim

GROUPS = {
    "Running": "run load compare sweep pareto_front Result Finding Comparison Sweep",
    "Kernels": "kernel count Work Array",
    "Machines": "machine processor Machine Processor",
    "Actors": "System Actor StartedActor Channel END Group Farm Record",
    "Actor arrays": "Lanes PerLane SharedUnits",
    "Plug-ins": "Reader Inputs Scorer Score Section Table",
    "Segmentation": "segment Picture Mask",
    "Errors": "InputError SimulationError KernelError",
}
# These have further members, which are for archsim's own use and may change.
ONLY = {
    "Result": ["finding", "labels", "save", "json"],
    "Work": ["counts", "operations", "mul", "add", "div"],
    "Machine": ["size", "workers", "route", "node_name", "processor_at"],
    "Processor": ["cycles", "seconds"],
}
# The classes that users construct. They are handed the others.
CONSTRUCTED = (
    "System Group Farm PerLane SharedUnits Reader Inputs Scorer Score Section Table InputError"
)
# A type alias cannot carry a docstring.
ALIASES = {
    "Array": "The type of a NumPy array. A parameter of this type is read from `[input]`.",
    "Picture": "Annotates a workload's parameter that wants a [picture](scenarios.md#pictures). It "
    "arrives as rows and columns of `float64` greys, from 0 to 255. `list[Picture]` takes several.",
    "Mask": "Annotates a workload's parameter that wants a [mask](scenarios.md#masks). It arrives "
    "as rows and columns of `uint8` labels, from 0 up. `list[Mask]` takes several, numbered alike.",
}


def reference():
    parts = [
        "# API reference",
        "Every name here is imported from `archsim`. This page is made from the docstrings, by "
        "`python docs/make_api.py > docs/api.md`.",
    ]
    for title, names in GROUPS.items():
        parts.append(f"## {title}")
        for name in names.split():
            parts += entry(name)
    return "\n\n".join(parts) + "\n"


def entry(name):
    value = getattr(archsim, name)
    parts = [f"### `{name}`"]
    if name in ALIASES:
        return [*parts, ALIASES[name]]
    if inspect.isfunction(value) or name in CONSTRUCTED.split():
        parts.append(f"`{name}{parameters(value)}`")
    parts.append(markdown(docstring(value, name)))
    if inspect.isclass(value) and (rows := members(name, value)):
        parts.append("\n".join(rows))
    return parts


def members(owner, cls):
    found = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("archsim"):
            found |= vars(base)
    rows = []
    for name in ONLY.get(owner, found):
        member = getattr(cls, name, None)
        is_property = isinstance(member, property) or hasattr(member, "attrname")
        if name.startswith("_") or not (is_property or inspect.isroutine(member)):
            continue
        call = name if is_property else name + parameters(member)
        if is_awaited(member):
            call = f"await {call}"
        prose = docstring(member, f"{owner}.{name}").partition(">>>")[0]
        rows.append(f"- `{call}`: {' '.join(prose.split())}")
    return rows


def is_awaited(member):
    returns = str(getattr(member, "__annotations__", {}).get("return"))
    return inspect.iscoroutinefunction(member) or re.search("Awaitable|Coroutine", returns)


def parameters(function):
    """Return a signature without its annotations, or a method's `self`."""
    kept = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    text = str(inspect.Signature(kept))
    return re.sub(r"<(factory|function [^>]*(>[^>]*)?)>", "...", text)


def docstring(value, name):
    text = inspect.cleandoc(value.__doc__ or "")
    is_generated = dataclasses.is_dataclass(value) and text.startswith(f"{name}(")
    if not text or is_generated:
        raise SystemExit(f"{name} has no docstring")
    return text


def markdown(text):
    """Fence each example."""
    paragraphs = text.split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


if __name__ == "__main__":
    print(reference(), end="")
