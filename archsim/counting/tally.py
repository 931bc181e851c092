"""Walk a program's statements, following types through it, and tally each block once."""

import ast
from collections.abc import Sequence

from archsim.counting.expressions import Expressions, Value, is_simple, is_variable, scalar
from archsim.counting.program import Program, leaves
from archsim.counting.syntax import called
from archsim.counting.values import TupleType, Type
from archsim.counting.work import Block, Operation


class Tally(Expressions):
    """The blocks of a program, and the type of its result, for these types of argument."""

    def __init__(self, program: Program, arguments: Sequence[Type]) -> None:
        super().__init__(program, self._tally_callee)
        if len(arguments) != len(program.parameters):
            self.refuse(f"it takes {len(program.parameters)} arguments, not {len(arguments)}")
        self.arguments = arguments
        self.types = dict(zip(program.parameters, arguments, strict=True))
        self.callees: dict[str, Tally] = {}
        self.returned: Type | None = None
        self.jumps: list[dict[str, Type]] = []  # the types at each break and continue
        self.block: list[Operation] = []
        self.suite(program.body, "call")

    @property
    def result(self) -> Type:
        return self.returned or "none"

    def all_blocks(self) -> list[Block]:
        """Return the blocks in the order of the program's counters."""
        source = self.program.source
        own = [
            Block(source.file, source.name, tuple(ops)) for _, ops in sorted(self.blocks.items())
        ]
        callees = [self.callees[name] for name in self.program.callees]
        return own + [block for callee in callees for block in callee.all_blocks()]

    def _tally_callee(self, name: str, arguments: list[Type]) -> Type:
        callee, _ = self.program.callees[name]
        if len(arguments) != len(callee.parameters):
            self.refuse(f"{callee.source.name} takes {len(callee.parameters)} arguments")
        self.callees[name] = Tally(callee, arguments)
        return self.callees[name].result

    def suite(self, statements: list[ast.stmt], *first: str, last: str | None = None) -> None:
        """Tally statements, with the operations that reaching and leaving them costs."""
        outer_block = self.block
        outer_node = self.node
        opening = self.ops(*first)
        for statement in statements:
            if statement in self.program.starts:
                self.block = self.blocks[self.program.starts[statement]] = list(opening)
                opening = ()
            self.node = statement
            self.statement(statement)
        if last and not leaves(statements):
            self.block.append(self.op(last))
        self.block = outer_block
        self.node = outer_node

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, expression):
                value = self.value(expression)
                for target in targets:
                    self.assign(target, value)
                    value = self.read(value.type)
            case ast.AugAssign(ast.Subscript() as target, operator, expression):
                old = self.value(target)
                old = old.then(old.type, self.op("keep_address"))
                new = self.binary(old, operator, self.value(expression))
                stored = self.as_float(new) if old.type == "float" else self.as_int(new)
                self.block += *stored.code, self.op(f"{stored.type}_update")
            case ast.AugAssign(target, operator, expression):
                self.assign(
                    target, self.binary(self.value(target), operator, self.value(expression))
                )
            case ast.Expr(expression):
                self.block += self.value(expression).code
            case ast.If():
                self.branch(node)
            case ast.For() | ast.While():
                self.loop(node)
            case ast.Break() | ast.Continue():
                self.block.append(self.op("jump"))
                self.jumps.append(dict(self.types))
            case ast.Return(returned):
                value = self.value(returned) if returned else Value("none")
                self.block += value.code
                self.returned = self.either(self.returned or value.type, value.type)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.types[name] = value.type
                if value.type == "float" and is_variable(value):
                    self.block.append(self.op("float_copy"))
                else:
                    self.block += value.code + self.write(value.type)
            case ast.Subscript(owner, index):
                code, element, remaining = self.address(self.value(owner), index)
                if remaining:
                    self.refuse("a whole row cannot be assigned at once: loop over its elements")
                stored = self.as_float(value) if scalar(element) == "float" else self.as_int(value)
                self.block += *stored.code, *code, self.op(f"{element}_store")
            case ast.Tuple(targets) if isinstance(value.type, TupleType) and len(
                value.type.items
            ) == len(targets):
                self.block += value.code
                for inner, item in zip(targets, value.type.items, strict=True):
                    self.assign(inner, Value(item))
            case _:
                self.refuse("this assignment cannot be counted")

    def branch(self, node: ast.If) -> None:
        self.block += self.condition(node.test)
        before = dict(self.types)
        has_else = not isinstance(node.orelse[0], ast.Pass)
        self.suite(node.body, last="jump" if has_else else None)
        after = self.types
        self.types = before
        if isinstance(node.test, ast.Constant):
            self.suite(node.orelse)
        else:
            self.suite(node.orelse, "branch_taken")
        if leaves(node.orelse):
            self.types = after
        elif not leaves(node.body):
            self.merge(after)

    def loop(self, node: ast.For | ast.While) -> None:
        if isinstance(node, ast.For):
            each_trip = self.enter_range(node)
        elif not isinstance(node.test, ast.Constant):
            self.block.append(self.op("branch_taken"))
        outer_jumps = self.jumps
        before = None
        while before != self.types:  # a later trip can widen an int to a float
            before = dict(self.types)
            self.jumps = []
            if isinstance(node, ast.For):
                self.types[ast.unparse(node.target)] = "int"
                self.suite(node.body, "loop_step")
                self.blocks[self.program.starts[node.body[0]]][:0] = each_trip
            else:
                self.blocks[self.program.starts[node.test]] = list(self.condition(node.test))
                self.suite(node.body, last="jump")
            for types in before, *self.jumps:
                self.merge(types)
        self.jumps = outer_jumps

    def enter_range(self, node: ast.For) -> tuple[Operation, ...]:
        """Tally a loop's start. Return the code of its limit, if C would run that on every trip."""
        assert isinstance(node.iter, ast.Call)
        if not isinstance(node.target, ast.Name) or not 1 <= len(node.iter.args) <= 3:
            self.refuse("this loop cannot be counted")
        limits = [self.whole(self.value(argument)) for argument in node.iter.args]
        for limit in limits:
            if not is_simple(limit):  # a loop's own price covers limits that are simple
                self.block += limit.code
        self.block.append(self.op("loop_entry"))
        stop = node.iter.args[0] if len(limits) == 1 else node.iter.args[1]
        code = limits[node.iter.args.index(stop)].code
        plain = all((called(part) or "_len") == "_len" for part in ast.walk(stop))
        return code[1:] if plain else ()  # a step's own price covers loading one number

    def merge(self, others: dict[str, Type]) -> None:
        for name, other in others.items():
            self.types[name] = self.either(self.types.get(name, other), other)
