"""The small language to which every kernel is reduced.

Outside names have become constants, every `for` loop runs over a range, and every comparison has
two operands. A node is equal only to itself, so later passes keep their findings in dicts of nodes.
"""

import ast
import hashlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from archsim.counting.sources import Source


@dataclass(eq=False)
class Node:
    """A piece of a kernel, with the line of its source."""

    line: int = field(kw_only=True)


class Expression(Node):
    """A node that has a value."""


@dataclass(eq=False)
class Constant(Expression):
    """A number, None, or a tuple of such."""

    value: Any

    def __repr__(self) -> str:
        return f"Constant({_spelling(self.value)}, line={self.line})"


def _spelling(value: Any) -> object:
    """Return a constant in a form whose `repr` tells it from any other."""
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), *map(_spelling, value)
    return struct.pack("d", value) if isinstance(value, float) else value


@dataclass(eq=False)
class Variable(Expression):
    """A local variable. The name of one that the compiler adds has a space in it."""

    name: str


@dataclass(eq=False)
class Kept(Expression):
    """The middle of `a < b < c`, which is evaluated once and used again by a `Reused`."""

    value: Expression


@dataclass(eq=False)
class Reused(Expression):
    kept: Kept = field(repr=False)


@dataclass(eq=False)
class Tuple(Expression):
    items: list[Expression]


@dataclass(eq=False)
class Attribute(Expression):
    owner: Expression
    name: str


@dataclass(eq=False)
class Slice:
    """One subscript of the form `start:stop:step`."""

    start: Expression | None
    stop: Expression | None
    step: Expression | None

    @property
    def bounds(self) -> list[Expression]:
        """The parts that were written."""
        return [part for part in (self.start, self.stop, self.step) if part]


@dataclass(eq=False)
class Subscript(Expression):
    owner: Expression
    indices: list[Expression | Slice]
    syntax: ast.AST = field(repr=False)  # for an error to quote


@dataclass(eq=False)
class Binary(Expression):
    operator: str  # as Python spells it
    left: Expression
    right: Expression


@dataclass(eq=False)
class Unary(Expression):
    operator: str
    operand: Expression


@dataclass(eq=False)
class Compare(Expression):
    operator: str
    left: Expression
    right: Expression


@dataclass(eq=False)
class IsNone(Expression):
    """`x is None`, or its opposite. The types of a call's arguments decide it."""

    operand: Expression
    negated: bool


@dataclass(eq=False)
class Logical(Expression):
    operator: str  # "and" or "or"
    operands: list[Expression]


@dataclass(eq=False)
class Conditional(Expression):
    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False)
class Call(Expression):
    """A call to a function of `library`."""

    function: str
    arguments: list[Expression]
    raises: bool = True  # outside its domain, as `math` does. NumPy gives an infinity or NaN.


@dataclass(eq=False)
class Cast(Expression):
    dtype: np.dtype[Any]
    operand: Expression


@dataclass(eq=False)
class Allocation(Expression):
    """A call to `np.zeros` or its kin."""

    function: str
    shape: Expression  # or the array that the new one is like
    fill: Expression | None  # of `full` and `full_like`
    dtype: np.dtype[Any] | None
    dtype_of: Expression | None  # the `a` of `dtype=a.dtype`


@dataclass(eq=False)
class KernelCall(Expression):
    program: "Program"
    arguments: dict[str, Expression]  # by parameter, in the order in which they are evaluated


@dataclass(eq=False)
class Statement(Node):
    """A node that has an effect. It `may_leave` if a jump can skip the statement after it."""

    may_leave: bool = field(default=False, kw_only=True)


class Pass(Statement):
    pass


@dataclass(eq=False)
class Assign(Statement):
    targets: list[Expression]  # each a variable, a subscript, a field or a tuple of such
    value: Expression


@dataclass(eq=False)
class Update(Statement):
    """`target += value`, with any operator."""

    target: Variable | Subscript | Attribute
    operator: str
    value: Expression


@dataclass(eq=False)
class Evaluate(Statement):
    value: Expression


@dataclass(eq=False)
class If(Statement):
    test: Expression
    then: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Labelled(Statement):
    """A statement that a `Jump` can name. It `is_broken` if one goes to its end."""

    label: int = field(kw_only=True)
    body: list[Statement] = field(default_factory=list, kw_only=True)
    is_broken: bool = field(default=False, kw_only=True)


@dataclass(eq=False)
class For(Labelled):
    name: str
    start: Expression | None
    stop: Expression
    step: Expression | None


@dataclass(eq=False)
class While(Labelled):
    test: Expression


class Section(Labelled):
    """Statements that run once: an unrolled loop, or one of its trips."""


@dataclass(eq=False)
class Jump(Statement):
    label: int
    to_end: bool  # or else to the loop's next trip


@dataclass(eq=False)
class Return(Statement):
    value: Expression


@dataclass(eq=False)
class Raise(Statement):
    exception: str  # the name of a built-in one
    message: str


@dataclass(eq=False, repr=False)
class Program:
    """One kernel in the small language, with all that it takes from outside."""

    source: Source
    body: list[Statement] = field(default_factory=list)
    callees: list["Program"] = field(default_factory=list)
    outside: dict[tuple[str, ...], object] = field(default_factory=dict)  # the values built in
    masks: bool = False  # whether it, or a kernel that it calls, has a `&` or a `%`

    def family(self) -> Iterator["Program"]:
        """Yield this program and each one that it calls, directly or not, once."""
        seen = {self}
        waiting = [self]
        while waiting:
            program = waiting.pop()
            yield program
            waiting += set(program.callees) - seen
            seen.update(program.callees)

    @cached_property
    def digest(self) -> str:
        """A hash of the code, its callees' code, and all that its errors quote."""
        source = self.source
        content = source.file, source.line, source.text, self.body
        return hashlib.sha256(ascii(content).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"<program {self.digest}>"


def leaves(suite: list[Statement]) -> bool:
    """Say whether a suite ends by jumping elsewhere."""
    return isinstance(suite[-1], Return | Jump | Raise)


def children(part: object) -> Iterator[Node]:
    """Yield the nodes that are directly inside a node or a list."""
    if isinstance(part, Node | Slice):
        part = vars(part)
    if isinstance(part, dict):
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from [inner] if isinstance(inner, Node) else children(inner)


def walk(part: object) -> Iterator[Node]:
    """Yield every node inside a node or a list."""
    for child in children(part):
        yield child
        yield from walk(child)
