"""Rewrite a program so that it counts its blocks and checks its subscripts."""

import ast
import copy
from itertools import chain
from typing import Any

from archsim.counting.library import MAX_TRIPS
from archsim.counting.program import Program
from archsim.counting.syntax import call, called, target, variable
from archsim.counting.tally import Tally
from archsim.counting.unset import doubtful, stored


def instrumented(tally: Tally) -> ast.FunctionDef:
    """Return a function of `_counts`, `_offset` and then the kernel's own parameters."""
    program = tally.program
    originals = program.body, program.starts, program.fills, tally.tuple_subscripts
    # They are copied together, so that the three tables refer to the copy's nodes.
    body, starts, fills, tuple_subscripts = copy.deepcopy(originals)
    function = ast.parse(
        f"def {program.source.name}(_counts, _offset, {', '.join(program.parameters)}):\n"
        f"    _counters = _new_counters({program.own_blocks})"
    ).body[0]
    assert isinstance(function, ast.FunctionDef)
    ast.increment_lineno(function, program.source.tree.lineno - 1)
    if not isinstance(body[-1], ast.Return):
        body.append(ast.copy_location(ast.Return(None), body[-1]))
    instrumenter = _Instrumenter(program, starts, fills, tuple_subscripts)
    function.body += [_mark(name, False) for name in sorted(instrumenter.doubtful)]
    function.body += [new for statement in body for new in instrumenter.visit(statement)]
    return ast.fix_missing_locations(function)


def _tuple(*items: ast.expr) -> ast.Tuple:
    return ast.Tuple(list(items), ast.Load())


def _advance(block: int) -> ast.expr:
    return call("_advance", variable("_counters"), ast.Constant(block))


def _mark(name: str, is_set: bool) -> ast.stmt:
    return ast.Assign([target(f"_has_{name}")], ast.Constant(is_set))


def _after(effect: ast.expr, value: ast.expr) -> ast.expr:
    return ast.Subscript(_tuple(effect, value), ast.Constant(1), ast.Load())


class _Instrumenter(ast.NodeTransformer):
    def __init__(
        self,
        program: Program,
        starts: dict[ast.AST, int],
        fills: dict[ast.AST, int],
        tuple_subscripts: set[ast.AST],
    ) -> None:
        self.program = program
        self.starts = starts
        self.fills = fills
        self.tuple_subscripts = tuple_subscripts
        self.temporaries = 0
        self.doubtful = doubtful(program.body, program.parameters)
        self.middles: dict[str, ast.expr] = {}

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        if isinstance(node, ast.stmt):
            statements = new if isinstance(new, list) else [new]
            if node in self.starts:
                statements.insert(0, ast.Expr(_advance(self.starts[node])))
            return [ast.copy_location(statement, node) for statement in statements]
        if node in self.fills:
            new = call("_filled", variable("_counters"), ast.Constant(self.fills[node]), new)
        if node in self.starts:
            new = _after(_advance(self.starts[node]), new)
        return ast.copy_location(new, node)

    def temporary(self) -> str:
        self.temporaries += 1
        return f"_temporary{self.temporaries}"

    def access(self, node: ast.Subscript) -> list[ast.expr]:
        """Return the array, the subscripts, and what to say if they are out of range."""
        place = self.program.source.place(node)
        message = ast.Constant(f"{place}: index out of range in {ast.unparse(node)}")
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return [self.visit(node.value), _tuple(*map(self.visit, indices)), message]

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if node in self.tuple_subscripts:
            return self.generic_visit(node)
        return call("_load", *self.access(node))

    def visit_While(self, node: ast.While) -> ast.stmt:
        block = ast.Constant(self.starts[node.test])
        place = self.program.source.place(node)
        message = ast.Constant(
            f"{place}: this loop went round {MAX_TRIPS:,} times, and may never end"
        )
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(call("_poll", variable("_counters"), block, message)))
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        """Numba miscompiles `:=`, so the middle of `a < b < c` is written out twice."""
        self.middles[node.target.id] = self.visit(node.value)
        return self.middles[node.target.id]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.doubtful and isinstance(node.ctx, ast.Load):
            return _after(self.require(node), node)
        return copy.deepcopy(self.middles.get(node.id, node))

    def require(self, node: ast.Name) -> ast.expr:
        message = f"{self.program.source.place(node)}: `{node.id}` has not been given a value"
        return call("_require", variable(f"_has_{node.id}"), ast.Constant(message))

    def marks(self, *places: ast.expr) -> list[ast.stmt]:
        names = {name for place in places for name in stored(place)} & self.doubtful
        return [_mark(name, True) for name in sorted(names)]

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        node.body[:0] = self.marks(node.target)
        return node

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        value = self.visit(node.value)
        if len(node.targets) == 1 and isinstance(node.targets[0], ast.Name):
            return [ast.Assign(node.targets, value), *self.marks(*node.targets)]
        name = self.temporary()
        stores = [store for place in node.targets for store in self.assignments(place, name)]
        return [ast.Assign([target(name)], value), *stores]

    def assignments(self, place: ast.expr, name: str) -> list[ast.stmt]:
        match place:
            case ast.Subscript():
                return [ast.Expr(call("_store", *self.access(place), variable(name)))]
            case ast.Tuple(places):
                names = [self.temporary() for _ in places]
                unpack = ast.Assign(
                    [ast.Tuple(list(map(target, names)), ast.Store())], variable(name)
                )
                stores = chain.from_iterable(map(self.assignments, places, names))
                return [unpack, *stores]
        return [ast.Assign([place], variable(name)), *self.marks(place)]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if isinstance(node.target, ast.Name) and node.target.id in self.doubtful:
            return [ast.Expr(self.require(node.target)), self.generic_visit(node)]
        if not isinstance(node.target, ast.Subscript):
            return self.generic_visit(node)
        array, indices, message = self.access(node.target)
        array_name = self.temporary()
        indices_name = self.temporary()
        access = variable(array_name), variable(indices_name), message
        updated = ast.BinOp(call("_load", *access), node.op, self.visit(node.value))
        return [
            ast.Assign([target(array_name)], array),
            ast.Assign([target(indices_name)], indices),
            ast.Expr(call("_store", *access, updated)),
        ]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = called(node)
        if name in self.program.callees:
            _, first_counter = self.program.callees[name]
            offset = ast.BinOp(variable("_offset"), ast.Add(), ast.Constant(first_counter))
            arguments = [call("_plain", argument) for argument in node.args]
            node.args = [variable("_counts"), offset, *arguments]
        return node

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        name = self.temporary()
        places = map(variable, ("_counts", "_offset", "_counters"))
        return [
            ast.Assign([target(name)], self.visit(node.value or ast.Constant(None))),
            ast.Expr(call("_write_out", *places, ast.Constant(self.program.own_blocks))),
            ast.Return(variable(name)),
        ]
