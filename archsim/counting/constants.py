"""Work out, when compiling, what depends only on constants."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from archsim.counting import language as lang
from archsim.counting.sources import MISSING
from archsim.counting.values import class_of

MAX_BITS = 4096  # of an integer on the way to a constant, so that `9**9**9` cannot hang

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "+": operator.pos,
    "-": operator.neg,
    "~": lambda number: ~(+number),
    "not": operator.not_,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (abs, min, max, int, float, bool, round)
}


def plain(value: object) -> Any:
    """Return a value in Python's own numbers, or MISSING if it cannot be a constant."""
    match value:
        case None | bool():
            return value
        case np.bool_():
            return bool(value)
        case int() | np.integer():
            return int(value)
        case float() | np.floating():
            return float(value)
        case tuple():
            items = [plain(item) for item in value]
            return MISSING if MISSING in items else tuple.__new__(class_of(value), items)
    return MISSING


def value_of(node: lang.Expression) -> Any:
    """Return the value of a constant, or of a tuple that is written with constants; or MISSING."""
    match node:
        case lang.Constant(value):
            return value
        case lang.Tuple(items):
            values = tuple(map(value_of, items))
            return MISSING if MISSING in values else values
    return MISSING


def folded(node: lang.Expression, thoroughly: bool) -> lang.Expression:
    """Return an expression, or a constant in its place.

    Arithmetic is always folded, as every compiler does. Tests and calls are folded `thoroughly` in
    an unrolled loop. What would raise an error is left, since the run may never reach it.
    """
    if thoroughly:
        node = _pruned(node)
    try:
        value = plain(_evaluated(node, thoroughly))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return node
    return node if value is MISSING else lang.Constant(value, line=node.line)


def _evaluated(node: lang.Expression, thoroughly: bool) -> object:
    match node:
        case lang.Binary(symbol, lang.Constant(left), lang.Constant(right)):
            return MISSING if _is_huge(symbol, left, right) else BINARY[symbol](left, right)
        case lang.Unary(symbol, lang.Constant(operand)):
            return UNARY[symbol](operand)
        case lang.Subscript(lang.Constant(table), [lang.Constant(index)]):
            return table[index]
        case lang.Subscript(lang.Constant(table), [lang.Slice(start, stop, step)]):
            return table[slice(*(part and value_of(part) for part in (start, stop, step)))]
        case lang.Attribute(lang.Constant(record), name) if name in record._fields:
            return getattr(record, name)
        case lang.Call("len", [lang.Constant(table)]):
            return len(table)
        case lang.Compare(symbol, lang.Constant(left), lang.Constant(right)) if thoroughly:
            return BINARY[symbol](left, right)
        case lang.Call(name, arguments) if thoroughly:
            values = [value_of(argument) for argument in arguments]
            return MISSING if MISSING in values else FUNCTIONS[name](*values)
    return MISSING


def _is_huge(symbol: str, left: Any, right: Any) -> bool:
    if isinstance(left, tuple) or isinstance(right, tuple):
        return symbol != "+"
    if symbol == "**" and isinstance(left, int) and isinstance(right, int):
        return left.bit_length() * right > MAX_BITS
    return symbol == "<<" and right > MAX_BITS


def _pruned(node: lang.Expression) -> lang.Expression:
    """Return an expression without the operands that a constant test passes over."""
    match node:
        case lang.Conditional(lang.Constant(test), then, otherwise):
            return then if test else otherwise
        case lang.Logical(word, [lang.Constant(test) as first, *others]):
            if bool(test) == (word == "or") or not others:
                return first
            rest = lang.Logical(word, others, line=node.line)
            return _pruned(rest) if len(others) > 1 else others[0]
    return node
