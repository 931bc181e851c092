"""A function's source, and errors that point into it."""

import ast
import builtins
import functools
import inspect
import linecache
import os
import time
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NoReturn

STARTED = time.time()
MISSING = object()


class KernelError(Exception):
    """A kernel holds something that cannot be counted, or was called in a way that cannot be.

    The message names the kernel and, if one line is at fault, gives that line.
    """


class Source:
    """A function's syntax tree, read when it is decorated, before its file can change."""

    is_plain = False  # whether it is the simulator's own, and may call functions with no decorator

    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
            raise KernelError(f"a kernel is a function written with def, and {function!r} is not")
        self.function = function
        self.name = function.__name__
        self.file = function.__code__.co_filename
        if _has_changed(function.__code__):
            raise KernelError(f"{self.file} has changed since {self.name} was loaded: reload it")
        try:
            lines, first = inspect.getsourcelines(function.__code__)
        except OSError:
            raise KernelError(
                f"the source of {self.name} cannot be read: define it in a file, or in a notebook "
                "cell with no %%magic"
            ) from None
        # A nested function parses, with its columns intact, as the body of an `if`.
        if lines[0].startswith((" ", "\t")):
            lines = ["if True:\n", *lines]
            first -= 1
        self.text = "".join(lines)
        module = ast.parse(self.text)
        ast.increment_lineno(module, first - 1)
        definitions = ast.FunctionDef | ast.AsyncFunctionDef
        tree = next(node for node in ast.walk(module) if isinstance(node, definitions))
        if not isinstance(tree, ast.FunctionDef):
            self.refuse(tree.lineno, "a kernel is a plain function, not an async one")
        self.tree = tree
        self.line = tree.lineno
        if tree.args.vararg or tree.args.kwarg:
            self.refuse(self.line, "a kernel names each of its parameters, with no * or **")
        self.signature = inspect.signature(function, follow_wrapped=False)
        self.parameters = tuple(self.signature.parameters)

    @staticmethod
    @functools.cache
    def plain(function: Callable[..., Any]) -> "Source":
        """Return the source of one of the simulator's own functions, which has no decorator."""
        source = Source(function)
        source.is_plain = True
        return source

    def lookup(self, path: tuple[str, ...]) -> Any:
        """Return the present value of a dotted name from outside the function."""
        name, *attributes = path
        function = self.function
        enclosed = function.__code__.co_freevars
        if function.__closure__ and name in enclosed:
            try:
                value = function.__closure__[enclosed.index(name)].cell_contents
            except ValueError:  # the enclosing function has not set it
                return MISSING
        else:
            value = function.__globals__.get(name, vars(builtins).get(name, MISSING))
        for attribute in attributes:
            value = getattr(value, attribute, MISSING)
        return value

    def place(self, line: int) -> str:
        """Return the file, a line and the kernel, for a message."""
        return f"{self.file}, line {line}, in kernel {self.name}"

    def refuse(self, line: int, reason: str) -> NoReturn:
        """Raise a `KernelError` that gives a reason, and quotes the line."""
        text = linecache.getline(self.file, line).strip()
        raise KernelError(f"{self.place(line)}: {reason}\n    {text}")


def _has_changed(code: CodeType) -> bool:
    """Say whether a function's file was edited after it was loaded, and no longer holds it."""
    file = code.co_filename
    if not os.path.isfile(file) or os.path.getmtime(file) < STARTED:
        return False
    linecache.checkcache(file)
    try:
        module = compile("".join(linecache.getlines(file)), file, "exec", dont_inherit=True)
    except SyntaxError:
        return True
    return _essence(code) not in map(_essence, _within(module))


def _within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from (constant, *_within(constant))


def _essence(code: CodeType) -> object:
    return code.co_firstlineno, code.co_code, code.co_consts, code.co_names
