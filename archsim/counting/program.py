"""A reduced kernel divided into blocks, each of which gets a counter."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from archsim.counting.sources import Source
from archsim.counting.syntax import called, reduce

FILLING = ("_zeros", "_ones", "_full", "_zeros_like")


class Program:
    """One kernel with everything that it calls.

    Its counters are its own blocks', then those of each call site in turn, so a callee is priced
    for the arrays that each site hands it.
    """

    def __init__(self, source: Source, callers: tuple[Source, ...] = ()) -> None:
        if source in callers:
            source.refuse(source.tree, "recursion cannot be counted: write it as a loop")
        reduced = reduce(source)
        self.source = source
        self.parameters = reduced.parameters
        self.body = reduced.body
        self.outside = reduced.outside
        self.starts: dict[ast.AST, int] = {}  # the block that begins at a statement or expression
        self.fills: dict[ast.AST, int] = {}  # the block that runs for each element allocated
        self._divide()
        self.own_blocks = self.blocks = len(self.starts) + len(self.fills)
        self.callees: dict[str, tuple[Program, int]] = {}  # with the offset of their counters
        for name, callee in reduced.callees.items():
            program = Program(callee, (*callers, source))
            self.callees[name] = program, self.blocks
            self.blocks += program.blocks

    def family(self) -> Iterator["Program"]:
        """Yield this program, and that of each call site within it."""
        yield self
        for callee, _ in self.callees.values():
            yield from callee.family()

    def _divide(self) -> None:
        nodes = [node for statement in self.body for node in ast.walk(statement)]
        firsts = _firsts(self.body)
        for node in nodes:
            match node:
                case ast.If():
                    node.orelse = node.orelse or [ast.copy_location(ast.Pass(), node)]
                    firsts += _firsts(_with_end(node.body)) + _firsts(node.orelse)
                case ast.For():
                    firsts += _firsts(node.body)
                case ast.While():
                    firsts += [node.test, *_firsts(_with_end(node.body))]
                case ast.IfExp():
                    firsts += [node.body, node.orelse]
                case ast.BoolOp():
                    firsts += node.values[1:]
        self.starts = {node: block for block, node in enumerate(firsts)}
        allocations = [node for node in nodes if called(node) in FILLING]
        self.fills = {node: block for block, node in enumerate(allocations, len(firsts))}


def _firsts(suite: list[ast.stmt]) -> list[ast.AST]:
    """Return the statements of a suite that may run less often than the one before."""
    return [suite[0], *(after for before, after in pairwise(suite) if _may_leave(before))]


def _with_end(suite: list[ast.stmt]) -> list[ast.stmt]:
    """Give a suite a statement that runs only if its end, where it jumps, is reached."""
    if _may_leave(suite[-1]) and not leaves(suite):
        suite.append(ast.copy_location(ast.Pass(), suite[-1]))
    return suite


def leaves(suite: list[ast.stmt]) -> bool:
    """Say whether a suite ends by jumping elsewhere."""
    return isinstance(suite[-1], ast.Return | ast.Break | ast.Continue | ast.Raise)


def _may_leave(statement: ast.stmt) -> bool:
    match statement:
        case ast.If():
            return any(map(_may_leave, statement.body + statement.orelse))
        case ast.For() | ast.While():
            return any(isinstance(node, ast.Return) for node in ast.walk(statement))
    return isinstance(statement, ast.Return | ast.Break | ast.Continue)
