"""Hand instrumented kernels to Numba, under names that keep its disk cache honest.

Numba's cache notices only a change to the function's own file. So each function is named after a
hash of all that decides its machine code: the instrumented tree with its constants built in, its
callees' names, the fields of the named tuples that it takes, the options, and the intrinsics.
"""

import ast
import hashlib
import logging
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from archsim.counting import intrinsics, library
from archsim.counting.instrument import instrumented
from archsim.counting.sources import Source
from archsim.counting.syntax import called
from archsim.counting.tally import Tally
from archsim.counting.values import ArrayType, TupleType, parts

NAMESPACE = {
    "__name__": __name__,  # the cache imports a function's module, and a user's may not import
    "_np": np,
    **{f"_{name}": function for name, function in library.FUNCTIONS.items()},
    **intrinsics.NAMESPACE,
}
INTRINSICS = Path(intrinsics.__file__).read_bytes()

_dispatchers: dict[str, Any] = {}


def compiled(tally: Tally) -> Any:
    """Return a compiled function of the counts, their offset and the kernel's arguments."""
    return _compiled(tally, _makes_arrays(tally))


def compiled_for_lanes(tally: Tally, per_lane: tuple[bool, ...]) -> Any:
    """Return a function of the counts, the results and the arguments that runs every lane."""
    names = [f"a{k}" for k in range(len(per_lane))]
    arguments = [
        f"{name}[lane]" if each else name for name, each in zip(names, per_lane, strict=True)
    ]
    assign = "" if tally.result == "none" else "results[lane] = "
    source = tally.program.source
    function = ast.parse(
        f"def {source.name}(counts, results, {', '.join(names)}):\n"
        f"    for lane in range(len(results)):\n"
        f"        {assign}_kernel(counts, lane * {tally.program.blocks}, {', '.join(arguments)})"
    ).body[0]
    return _dispatcher(source, function, {"_kernel": compiled(tally)}, _makes_arrays(tally))


def _makes_arrays(tally: Tally) -> bool:
    """Say whether arrays need reference counts, which slow every call that passes one."""
    statements = [statement for program in tally.program.family() for statement in program.body]
    calls = {called(node) for statement in statements for node in ast.walk(statement)}
    allocates = any(f"_{name}" in calls for name in library.ALLOCATORS)
    return allocates or any(isinstance(part, ArrayType) for part in parts(tally.result))


def _compiled(tally: Tally, counts_references: bool) -> Any:
    callees = {name: _compiled(callee, counts_references) for name, callee in tally.callees.items()}
    types = [part for argument in tally.arguments for part in parts(argument)]
    fields = [part.names for part in types if isinstance(part, TupleType)]
    return _dispatcher(
        tally.program.source, instrumented(tally), callees, counts_references, fields
    )


def _dispatcher(
    source: Source,
    tree: ast.stmt,
    callees: dict[str, Any],
    counts_references: bool,
    fields: object = None,
) -> Any:
    options = {"_nrt": counts_references, "no_cfunc_wrapper": True}
    callee_names = [callee.py_func.__qualname__ for callee in callees.values()]
    identity = repr((source.file, ast.dump(tree), callee_names, fields, options))
    name = f"{source.name}_{hashlib.sha256(identity.encode() + INTRINSICS).hexdigest()[:16]}"
    if name not in _dispatchers:
        defined: dict[str, Any] = {}
        exec(compile(ast.Module([tree], []), source.file, "exec"), NAMESPACE | callees, defined)
        function = defined[source.name]
        function.__qualname__ = name
        try:
            _dispatchers[name] = numba.njit(function, cache=True, **options)
        except RuntimeError:  # there is nowhere to write a cache
            _dispatchers[name] = numba.njit(function, **options)
    return _dispatchers[name]


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs each real compilation; a cache hit raises no event."""

    def on_start(self, compilation: Any) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__module__ == __name__:
            logging.getLogger("archsim.compiling").info(function.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
