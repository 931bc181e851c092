"""Read a function's source, and reduce it to the small language that can be counted.

In the reduced tree every outside constant is a literal, every loop is a `while` or runs over a
range, every comparison has two operands, and every call names an entry in `Reduced.callees` or,
behind an underscore, in the library.
"""

import ast
import builtins
import copy
import math
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from archsim.counting import library
from archsim.counting.sources import MISSING, Source
from archsim.counting.values import ELEMENTS, widened

COUNTABLE = (
    *(ast.Assign, ast.AugAssign, ast.If, ast.Break, ast.Continue, ast.Return, ast.Pass, ast.Expr),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.IfExp, ast.Subscript, ast.Tuple),
    *(ast.While, ast.For, ast.Compare, ast.Attribute, ast.expr_context, ast.boolop, ast.unaryop),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.LShift, ast.RShift, ast.BitAnd, ast.BitOr, ast.BitXor),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


@dataclass
class Reduced:
    """A kernel in the small language, with all that it takes from outside."""

    parameters: list[str]
    body: list[ast.stmt] = field(default_factory=list)
    callees: dict[str, Source] = field(default_factory=dict)  # one entry for each call site
    outside: dict[tuple[str, ...], object] = field(default_factory=dict)  # the values built in


def reduce(source: Source) -> Reduced:
    """Return a kernel in the small language, or refuse what cannot be put in it."""
    tree = copy.deepcopy(source.tree)
    signature = tree.args
    if signature.vararg or signature.kwarg or signature.kwonlyargs or signature.defaults:
        source.refuse(tree, "a kernel's parameters are positional, without defaults")
    reduced = Reduced([argument.arg for argument in signature.posonlyargs + signature.args])
    reducer = _Reducer(source, reduced)
    module = ast.NodeTransformer.generic_visit(reducer, ast.Module(tree.body, []))
    reduced.body = [ast.fix_missing_locations(statement) for statement in module.body]  # type: ignore[attr-defined]
    return reduced


def variable(name: str) -> ast.Name:
    """Return the syntax that reads a name."""
    return ast.Name(name, ast.Load())


def target(name: str) -> ast.Name:
    """Return the syntax that assigns to a name."""
    return ast.Name(name, ast.Store())


def call(name: str, *arguments: ast.expr) -> ast.Call:
    """Return the syntax that calls a name."""
    return ast.Call(variable(name), list(arguments), [])


def called(node: ast.AST) -> str | None:
    """Return the name that a reduced call is made to."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _has_counters(node: ast.AST) -> bool:
    return isinstance(node, ast.IfExp | ast.BoolOp) or (called(node) or "").startswith("_kernel")


class _Reducer(ast.NodeTransformer):
    def __init__(self, source: Source, reduced: Reduced) -> None:
        self.source = source
        self.reduced = reduced
        code = source.function.__code__
        self.locals = {*code.co_varnames, *code.co_cellvars}
        self.located: ast.AST = source.tree

    def visit(self, node: ast.AST) -> Any:
        if hasattr(node, "lineno"):
            self.located = node
        new = super().visit(node)
        for each in new if isinstance(new, list) else [new]:
            ast.copy_location(each, node)
        return new

    def generic_visit(self, node: ast.AST) -> Any:
        if not isinstance(node, COUNTABLE):
            what = f"`{ast.unparse(node).splitlines()[0]}`" if node._fields else "this operator"
            self.source.refuse(
                self.located, f"{what} cannot be counted: write it with loops over single elements"
            )
        if isinstance(node, ast.For | ast.While) and node.orelse:
            self.source.refuse(node, "the else of a loop cannot be counted")
        return super().generic_visit(node)

    def outside(self, node: ast.expr) -> object:
        """Return the value of a dotted name from outside, or MISSING for anything else."""
        path = tuple(ast.unparse(node).split("."))
        if path[0] in self.locals or not all(part.isidentifier() for part in path):
            return MISSING
        value = self.reduced.outside[path] = self.source.lookup(path)
        if value is MISSING:
            self.source.refuse(node, f"`{ast.unparse(node)}` is not defined")
        return value

    def literal(self, node: ast.expr, value: object) -> ast.expr:
        value = widened(value)
        if not isinstance(value, int | float):
            hint = "use it by a dotted name" if isinstance(value, ModuleType) else "pass it in"
            self.source.refuse(node, f"`{ast.unparse(node)}` is not a number: {hint}")
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            self.source.refuse(self.located, f"{value} does not fit in a 64-bit integer")
        return ast.Constant(value if type(value) is bool else +value)  # + unwraps an IntEnum

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node if node.value is None else self.literal(node, node.value)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if node.id in self.locals else self.literal(node, self.outside(node))

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        value = self.outside(node)
        return self.generic_visit(node) if value is MISSING else self.literal(node, value)

    def visit_Expr(self, node: ast.Expr) -> Any:
        return ast.Pass() if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return (
            self.generic_visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass()
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return self.folded(node) if isinstance(node.operand, ast.Constant) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """Fold arithmetic on constants, as every compiler does."""
        self.generic_visit(node)
        constant = isinstance(node.left, ast.Constant) and isinstance(node.right, ast.Constant)
        return self.folded(node) if constant else node

    def folded(self, node: ast.expr) -> ast.expr:
        code = compile(ast.fix_missing_locations(ast.Expression(node)), self.source.file, "eval")
        try:
            return self.literal(node, eval(code))
        except (ArithmeticError, TypeError, ValueError) as error:
            self.source.refuse(self.located, str(error))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        left = node.left
        links: list[ast.expr] = []
        for operator, right in zip(node.ops, node.comparators, strict=True):
            again = copy.copy(right)
            if right is not node.comparators[-1] and not isinstance(right, ast.Name | ast.Constant):
                if any(map(_has_counters, ast.walk(right))):
                    self.source.refuse(node, "give the middle of this comparison a name first")
                name = f"_middle{right.lineno}_{right.col_offset}"
                right = ast.NamedExpr(target(name), right)
                again = variable(name)
            links.append(ast.Compare(left, [operator], [right]))
            left = again
        return ast.BoolOp(ast.And(), links) if len(links) > 1 else links[0]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        """Turn a loop over elements into one over their positions."""
        if self.function_of(node.iter) is range:
            return [self.generic_visit(node)]
        index = f"_index{node.lineno}"
        held: list[ast.stmt] = []
        element, lengths = self.element(node.iter, index, held)
        node.iter = ast.Constant(None)
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Assign([node.target], element), node))
        length = call("_min", *lengths) if len(lengths) > 1 else lengths[0]
        node.target = target(index)
        node.iter = call("_range", length)
        return [*held, node]

    def element(
        self, items: ast.expr, index: str, held: list[ast.stmt]
    ) -> tuple[ast.expr, list[ast.expr]]:
        """Return an iterable's element at an index, and the lengths that bound that index."""
        function = self.function_of(items)
        arguments = items.args if isinstance(items, ast.Call) else []
        if function is enumerate and len(arguments) == 1 and not getattr(items, "keywords", None):
            element, lengths = self.element(arguments[0], index, held)
            return ast.Tuple([variable(index), element], ast.Load()), lengths
        if function is zip and arguments:
            elements, bounds = zip(*(self.element(a, index, held) for a in arguments), strict=True)
            return ast.Tuple(list(elements), ast.Load()), [n for each in bounds for n in each]
        if function in (range, enumerate, reversed):
            self.source.refuse(items, "count this loop with a plain range, as in range(9, -1, -1)")
        name = f"_items{items.lineno}_{items.col_offset}"
        held.append(ast.Assign([target(name)], self.visit(items)))
        element = ast.Subscript(variable(name), variable(index), ast.Load())
        return element, [call("_len", variable(name))]

    def function_of(self, node: ast.expr) -> object:
        return self.outside(node.func) if isinstance(node, ast.Call) else None

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        fails = call("AssertionError", ast.Constant(self.source.place(node)))
        return ast.If(self.visit(node.test), [ast.Pass()], [ast.Raise(fails, None)])

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        match node.exc:
            case ast.Call(ast.Name(name), [ast.Constant(str())], []) if hasattr(builtins, name):
                return node
        self.source.refuse(node, "a kernel raises a built-in exception with a fixed message")

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = self.outside(node.func)
        spelling = ast.unparse(node.func)
        match node.args:
            case [ast.Constant(str(text))] if function is float:
                return ast.Constant(float(text))
            case [base, exponent] if function in (pow, math.pow):
                return self.visit_BinOp(ast.BinOp(base, ast.Pow(), exponent))
        callee = getattr(function, "source", None)
        if isinstance(callee, Source):
            name = f"_kernel{len(self.reduced.callees)}"
            self.reduced.callees[name] = callee
        elif callable(function) and function in library.NAMES:
            name = "_" + library.NAMES[function]
        else:
            own = isinstance(function, FunctionType)
            hint = "decorate it with @kernel" if own else f"a kernel may call {library.SUMMARY}"
            self.source.refuse(node, f"a call to `{spelling}` cannot be counted: {hint}")
        dtype = self.take_dtype(node) if name[1:] in library.ALLOCATORS else []
        if node.keywords:
            self.source.refuse(node, f"give `{spelling}` its arguments by position")
        return ast.Call(variable(name), [self.visit(argument) for argument in node.args], dtype)

    def take_dtype(self, node: ast.Call) -> list[ast.keyword]:
        """Remove an allocation's element type from its arguments, and return it by name."""
        if node.keywords and node.keywords[-1].arg == "dtype":
            given = node.keywords.pop().value
        elif len(node.args) > 1 and isinstance(self.outside(node.args[-1]), type):
            given = node.args.pop()
        else:
            return []
        if isinstance(given, ast.Attribute) and given.attr == "dtype":
            return [
                ast.keyword("dtype", ast.Attribute(self.visit(given.value), "dtype", ast.Load()))
            ]
        value = self.outside(given)
        if not isinstance(value, type) or np.dtype(value) not in ELEMENTS:
            self.source.refuse(node, "name the element type, as in `np.int64`")
        name = "bool_" if np.dtype(value) == bool else np.dtype(value).name
        return [ast.keyword("dtype", ast.Attribute(variable("_np"), name, ast.Load()))]
