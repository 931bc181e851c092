"""Divide a typed program into blocks, and list the operations of each.

A *block* is code whose parts all run equally often, so one counter serves it. Its operations are
those of a stack machine, in the order in which a simple compiler emits them.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from archsim.counting import language as lang
from archsim.counting import library
from archsim.counting.inference import Typing, is_two, multiplications
from archsim.counting.values import ELEMENTS, ArrayType, FloatType, IntType, TupleType, Type
from archsim.counting.work import Block, Operation

FLOAT_OPERATORS = {"+": "add", "-": "add", "*": "mul", "/": "div"}
INT_OPERATORS = {
    **dict.fromkeys(["+", "-"], "int_add"),
    "*": "int_mul",
    **dict.fromkeys(["//", "%"], "int_div"),
    **dict.fromkeys(["<<", ">>"], "int_shift"),
    **dict.fromkeys(["&", "|", "^"], "int_logic"),
}
WITH_CONSTANT_FORM = ("int_add", "int_mul", "int_shift")


class Code(NamedTuple):
    """The operations that compute a value in the block under way."""

    kind: str  # of the value: "int", "float" or "other"
    operations: tuple[Operation, ...] = ()
    constant: float | None = None

    def then(self, kind: str, *operations: Operation) -> "Code":
        return Code(kind, self.operations + operations)

    @property
    def is_variable(self) -> bool:
        return len(self.operations) == 1 and self.operations[0].kind in ("int_read", "float_read")

    @property
    def is_simple(self) -> bool:
        return self.is_variable or self.constant is not None

    @property
    def is_leaf(self) -> bool:
        """Whether a float is only loaded. The compiler evaluates the other operand first."""
        ends_with_load = bool(self.operations) and self.operations[-1].kind == "float_load"
        return self.is_simple or ends_with_load


def kind_of(found: Type) -> str:
    """Return how a value is counted. One that may be a float is counted as a float."""
    if isinstance(found, IntType):
        return "int"
    return "float" if isinstance(found, FloatType) else "other"


def element_of(array: ArrayType) -> str:
    """Return how an access to an array is counted."""
    if array.dtype.kind == "f":
        return "float"
    return "byte" if array.dtype.itemsize == 1 else "int"


def operations_of(codes: Sequence[Code]) -> tuple[Operation, ...]:
    """Return the operations that compute some values in turn."""
    return tuple(operation for code in codes for operation in code.operations)


class _Arithmetic:
    """The operations of each operator, given those of its operands."""

    line: int

    def op(self, kind: str, value: int | None = None, element: str | None = None) -> Operation:
        return Operation(kind, self.line, value, element)

    def ops(self, *kinds: str) -> tuple[Operation, ...]:
        return tuple(map(self.op, kinds))

    def constant(self, number: float) -> Code:
        if isinstance(number, int):
            return Code("int", (self.op("int_constant", number),), number)
        return Code("float", self.ops("float_constant" if number else "float_zero"), number)

    def read(self, kind: str) -> Code:
        """An array or tuple costs nothing until it is subscripted or passed on."""
        return Code(kind, () if kind == "other" else (self.op(f"{kind}_read"),))

    def write(self, kind: str) -> Operation:
        return self.op("float_write" if kind == "float" else "int_write")

    def as_float(self, code: Code) -> Code:
        if code.kind == "float":
            return code
        if code.constant is not None:
            return self.constant(float(code.constant))
        return code.then("float", self.op("int_to_float"))

    def as_int(self, code: Code) -> Code:
        return code if code.kind == "int" else code.then("int", self.op("float_to_int"))

    def as_element(self, code: Code, element: str) -> Code:
        return self.as_float(code) if element == "float" else self.as_int(code)

    def truth(self, code: Code) -> Code:
        return code if code.kind == "int" else self.compare(code, "!=", self.constant(0.0))

    def binary(self, left: Code, operator: str, right: Code) -> Code:
        commutes = operator in ("+", "*")
        if left.kind == right.kind == "int" and operator != "/":
            if commutes and left.constant is not None:
                left, right = right, left
            kind = INT_OPERATORS[operator]
            if right.constant is not None and kind in WITH_CONSTANT_FORM:
                sign = -1 if operator == "-" else 1
                return left.then("int", self.op(f"{kind}_constant", sign * int(right.constant)))
            return left.then("int", *right.operations, self.op(kind))
        left, right = self.as_float(left), self.as_float(right)
        if operator in ("//", "%"):
            rest = self.ops("mul", "add") if operator == "%" else ()
            floor = self.ops("div", "float_to_int", "int_to_float")
            return left.then("float", *right.operations, *floor, *rest)
        if commutes and left.is_leaf and not right.is_leaf:
            left, right = right, left
        operand = self.ops("float_operand") if commutes and right.is_variable else right.operations
        return left.then("float", *operand, self.op(FLOAT_OPERATORS[operator]))

    def compare(self, left: Code, operator: str, right: Code) -> Code:
        if "float" in (left.kind, right.kind):
            left, right = self.as_float(left), self.as_float(right)
            kind = "compare"
            negated = operator in ("!=", "<=", ">=")
        elif left.constant is not None or right.constant is not None:
            kind = "int_order"
            negated = False  # the compiler adjusts the constant instead
        else:
            kind = "int_differ" if operator in ("==", "!=") else "int_order"
            negated = operator in ("==", "<=", ">=")
        steps = self.ops(kind, "not") if negated else self.ops(kind)
        return left.then("int", *right.operations, *steps)

    def unary(self, operator: str, operand: Code) -> Code:
        match operator:
            case "-":
                return self.binary(self.constant(0), "-", operand)
            case "not":
                return self.truth(operand).then("int", self.op("not"))
            case "~":
                return operand.then("int", self.op("int_logic"))
        return operand

    def library_call(self, function: str, arguments: list[Code]) -> Code:
        x, *others = arguments
        if function in library.ELEMENTARY:
            return self.as_float(x).then("float", self.op(library.ELEMENTARY[function]))
        if function in library.TO_INTEGER:
            return self.as_int(x)
        if function in library.TESTS:
            return self.as_float(x).then("int", self.op("compare"))
        match function:
            case "abs" if x.kind == "float":
                return x.then("float", self.op("abs"))
            case "abs":
                return x.then("int", *self.ops("int_order", "branch", "int_add"))
            case "min" | "max" | "same_length":
                for other in others:
                    chosen = self.read("float" if "float" in (x.kind, other.kind) else "int")
                    test = self.compare(x, ">", other)
                    x = test.then(chosen.kind, self.op("branch"), *chosen.operations)
                return x
            case "atan2" | "hypot":
                steps = ("div", "trig") if function == "atan2" else ("mul", "mul", "add", "sqrt")
                second = self.as_float(others[0]).operations
                return self.as_float(x).then("float", *second, *self.ops(*steps))
            case "float":
                return self.as_float(x)
            case "bool":
                return self.truth(x)
        return x.then("int", self.op("int_read"))  # a length


class Tally(_Arithmetic):
    """The blocks of a typed program.

    Its counters are its own blocks', then those of each call site in turn, so a callee is priced
    for the arrays that each site hands it.
    """

    def __init__(self, typing: Typing, known: dict[Typing, "Tally"]) -> None:
        self.typing = typing
        self.types = typing.types
        self.line = typing.program.source.line
        self.own: list[list[Operation]] = []
        self.block = 0  # the one under way
        self.starts: dict[lang.Node, int] = {}  # the block that begins at a node
        self.ends: dict[lang.Node, int] = {}  # that which follows the last statement of a suite
        self.per_element: dict[lang.Node, int] = {}  # that of each element that a node fills
        # A second arm needs no counter: it runs whenever its test does and the first arm does not.
        self.second_arms: dict[int, tuple[int, int]] = {}
        self.suite(typing.program.body, "call")

        source = typing.program.source
        self.blocks = [Block(source.file, source.name, tuple(block)) for block in self.own]
        self.callees: dict[lang.KernelCall, tuple[Tally, int]] = {}  # with their first counters
        for site, callee in typing.callees.items():
            if callee not in known:
                known[callee] = Tally(callee, known)
            self.callees[site] = known[callee], len(self.blocks)
            self.blocks += known[callee].blocks

    def new_block(self, operations: Sequence[Operation] = ()) -> int:
        self.own.append(list(operations))
        return len(self.own) - 1

    def add(self, *operations: Operation) -> None:
        self.own[self.block] += operations

    @contextmanager
    def block_at(self, node: lang.Node) -> Iterator[None]:
        """Put what is added in a new block, which begins at a node."""
        outer = self.block
        self.block = self.starts[node] = self.new_block()
        yield
        self.block = outer

    def pair_arms(self, first: lang.Node, second: lang.Node) -> None:
        if first in self.starts and second in self.starts:
            self.second_arms[self.starts[second]] = self.block, self.starts[first]

    def code(self, node: lang.Expression) -> Code:
        outer = self.line
        self.line = node.line
        code = self._code(node)
        self.line = outer
        return code

    def _code(self, node: lang.Expression) -> Code:
        kind = kind_of(self.types[node])
        match node:
            case lang.Variable() | lang.Reused():
                return self.read(kind)
            case lang.Constant(int() | float() as number):
                return self.constant(number)
            case lang.Binary(operator, left, right):
                return self.operation(node, left, self.code(left), operator, right)
            case lang.Subscript():
                return self.subscript(node)
            case lang.Compare(operator, left, right):
                return self.compare(self.code(left), operator, self.code(right))
            case lang.Tuple(items):
                return Code(kind, operations_of([self.code(item) for item in items]))
            case lang.Attribute(owner):
                return self.code(owner).then(kind, *self.read(kind).operations)
            case lang.Unary(operator, operand):
                return self.unary(operator, self.code(operand))
            case lang.Kept(value):
                return self.code(value).then(kind, self.write(kind), *self.read(kind).operations)
            case lang.IsNone(operand):
                outcome = int(bool(self.typing.decided(node)))
                effects = (
                    () if isinstance(operand, lang.Variable) else self.code(operand).operations
                )
                return Code(kind, effects, None if effects else outcome)
            case lang.Logical():
                return Code(kind, self.short_circuit(node))
            case lang.Conditional(test, then, otherwise):
                code = Code(kind, self.condition(test))
                for arm, reaching in (then, "jump"), (otherwise, "branch_taken"):
                    if arm in self.types:
                        with self.block_at(arm):
                            self.add(*self.code(arm).operations, self.op(reaching))
                self.pair_arms(then, otherwise)
                return code
            case lang.Cast(dtype, operand) if dtype.kind == "b":
                return self.truth(self.code(operand))
            case lang.Cast(_, operand):
                return self.as_element(self.code(operand), kind)
            case lang.Call(function, arguments):
                return self.library_call(function, [self.code(argument) for argument in arguments])
            case lang.Allocation():
                return self.allocation(node)
            case lang.KernelCall(_, arguments):
                passed = [self.code(argument) for argument in arguments.values()]
                return Code(kind, operations_of([x.then(kind, self.write(x.kind)) for x in passed]))
        return Code(kind)

    def operation(
        self, node: lang.Node, left: lang.Expression, x: Code, operator: str, right: lang.Expression
    ) -> Code:
        y = self.code(right)
        if operator != "**":
            return self.binary(x, operator, y)
        base = self.types[left]
        assert isinstance(base, IntType | FloatType)
        kind = kind_of(self.types[node])
        if (times := multiplications(right, base)) is not None:
            return x.then(kind, *self.ops("mul" if kind == "float" else "int_mul") * times)
        if kind == "int" and isinstance(base, IntType) and is_two(base):
            return self.binary(x, "<<", y)
        power = self.as_float(x).then("float", *self.as_float(y).operations, self.op("pow"))
        return self.as_element(power, kind)

    def short_circuit(self, node: lang.Logical) -> tuple[Operation, ...]:
        """Each operand branches. One after an `or` is reached by a branch that was taken."""
        first, *others = node.operands
        operations = self.condition(first)
        reaching = self.ops("branch_taken") if node.operator == "or" else ()
        for other in others:
            if other in self.types:
                with self.block_at(other):
                    self.add(*reaching, *self.condition(other))
        return operations

    def condition(self, node: lang.Expression) -> tuple[Operation, ...]:
        """Return the operations that test an expression and branch on it."""
        match node:
            case lang.Unary("not", lang.Logical() as inner) | (lang.Logical() as inner):
                return self.code(inner).operations
        code = self.code(node)
        if code.constant is not None:
            return ()
        return *self.truth(code).operations, self.op("branch")

    def subscript(self, node: lang.Subscript) -> Code:
        owner = self.types[node.owner]
        kind = kind_of(self.types[node])
        if isinstance(owner, ArrayType):
            access = "address" if kind == "other" else f"{element_of(owner)}_load"
            return Code(kind, (*self.address(node), self.op(access)))
        table = self.code(node.owner)
        (index,) = node.indices
        if isinstance(index, lang.Slice | lang.Constant):
            return table.then(kind, *self.read(kind).operations)
        access = "address" if kind == "other" else f"{kind}_load"
        return table.then(kind, *self.code(index).operations, self.op(access))

    def address(self, node: lang.Subscript) -> list[Operation]:
        """Return the operations that find an element of an array, or the start of a part of it."""
        array = self.types[node.owner]
        assert isinstance(array, ArrayType)
        # a[i][j] is a[i, j].
        operations = [op for op in self.code(node.owner).operations if op.kind != "address"]
        for axis, index in enumerate(node.indices):
            first = index.start if isinstance(index, lang.Slice) else index
            if isinstance(index, lang.Slice):
                others = [self.code(bound) for bound in index.bounds if bound is not first]
                operations += operations_of(others)
            if first is None or (subscript := self.code(first)).constant is not None:
                continue  # it folds into the array's base address
            operations += subscript.operations
            if axis >= 2:
                operations.append(self.op("later_subscript"))
            later = array.row_shape[axis:]
            if None in later:
                operations.append(self.op("stride"))
            elif later:
                stride = math.prod(length or 0 for length in later)
                operations.append(self.op("stride_constant", stride, element_of(array)))
        return operations

    def allocation(self, node: lang.Allocation) -> Code:
        made = self.types[node]
        assert isinstance(made, ArrayType)
        given = [self.code(argument) for argument in (node.shape, node.fill) if argument]
        if node.dtype_of and not isinstance(node.dtype_of, lang.Variable):
            given.append(self.code(node.dtype_of))
        if not node.function.startswith("empty"):
            self.fill(node, made, source=None)
        return Code("other", (*operations_of(given), self.op("call")))

    def fill(self, node: lang.Node, array: ArrayType, source: ArrayType | None) -> None:
        """Tally a loop that stores one number in each element, or else the source's elements."""
        element = element_of(array)
        value = self.read("float" if element == "float" else "int")
        if source:
            kind = "float" if element_of(source) == "float" else "int"
            loaded = Code(kind, self.ops("int_read", f"{element_of(source)}_load"))
            value = self.as_element(loaded, element)
        trip = *self.ops("loop_step", "int_read"), *value.operations, self.op(f"{element}_store")
        self.per_element[node] = self.new_block(trip)

    def suite(self, statements: list[lang.Statement], *first: str, last: str | None = None) -> None:
        """Tally statements, with the operations that reaching and leaving them costs."""
        if statements[0] not in self.typing.reached:
            return
        outer_block = self.block
        outer_line = self.line
        opening = self.ops(*first)
        starts_block = True
        for statement in statements:
            if statement not in self.typing.reached:
                break
            if starts_block:
                self.block = self.starts[statement] = self.new_block(opening)
                opening = ()
            self.line = statement.line
            self.statement(statement)
            starts_block = statement.may_leave
        if last and not lang.leaves(statements):
            if starts_block:
                self.block = self.ends[statements[-1]] = self.new_block()
            self.add(self.op(last))
        self.block = outer_block
        self.line = outer_line

    def statement(self, node: lang.Statement) -> None:
        match node:
            case lang.Assign(targets, value):
                code = self.code(value)
                for target in targets:
                    self.assign(target, code, self.types[value])
                    code = self.read(code.kind)
            case lang.Update(lang.Subscript() as target, operator, value):
                old = self.code(target)
                old = old.then(old.kind, self.op("keep_address"))
                new = self.as_element(self.operation(node, target, old, operator, value), old.kind)
                self.add(*new.operations, self.op(f"{new.kind}_update"))
            case lang.Update(target, operator, value):
                new = self.operation(node, target, self.code(target), operator, value)
                self.assign(target, new, self.types[node])
            case lang.Evaluate(value) | lang.Return(value):
                self.add(*self.code(value).operations)
            case lang.If(test, then, otherwise):
                self.add(*self.condition(test))
                self.suite(then, last=None if isinstance(otherwise[0], lang.Pass) else "jump")
                is_fixed = isinstance(test, lang.Constant) or self.typing.decided(test) is not None
                self.suite(otherwise, *(() if is_fixed else ("branch_taken",)))
                self.pair_arms(then[0], otherwise[0])
            case lang.For():
                each_trip = self.enter_range(node)
                self.suite(node.body, "loop_step")
                self.own[self.starts[node.body[0]]][:0] = each_trip
            case lang.While(test):
                if not isinstance(test, lang.Constant):
                    self.add(self.op("branch_taken"))
                with self.block_at(test):
                    self.add(*self.condition(test))
                self.suite(node.body, last="jump")
            case lang.Section():
                self.suite(node.body)
            case lang.Jump():
                self.add(self.op("jump"))

    def assign(self, target: lang.Expression, code: Code, value: Type) -> None:
        match target:
            case lang.Variable() if code.kind == "float" and code.is_variable:
                self.add(self.op("float_copy"))
            case lang.Variable():
                self.add(*code.operations, self.write(code.kind))
            case lang.Tuple(targets) if isinstance(value, ArrayType):
                self.add(*code.operations)
                number = ELEMENTS[value.dtype]
                for inner in targets:
                    loaded = Code(kind_of(number), self.ops(f"{element_of(value)}_load"))
                    self.assign(inner, loaded, number)
            case lang.Tuple(targets):
                assert isinstance(value, TupleType)
                self.add(*code.operations)
                for inner, item in zip(targets, value.items, strict=True):
                    self.assign(inner, Code(kind_of(item)), item)
            case lang.Subscript(owner):
                array = self.types[owner]
                assert isinstance(array, ArrayType)
                element = element_of(array)
                source = value if isinstance(value, ArrayType) else None
                stored = code if source else self.as_element(code, element)
                self.add(*stored.operations, *self.address(target))
                if isinstance(self.types[target], ArrayType):
                    self.add(self.op("loop_entry"))
                    self.fill(target, array, source)
                else:
                    self.add(self.op(f"{element}_store"))

    def enter_range(self, node: lang.For) -> tuple[Operation, ...]:
        """Tally a loop's start. Return the code of its limit, if C would run that on every trip."""
        limits = {limit: self.code(limit) for limit in (node.start, node.stop, node.step) if limit}
        for limit in limits.values():
            if not limit.is_simple:  # a loop's own price covers limits that are simple
                self.add(*limit.operations)
        self.add(self.op("loop_entry"))
        if _calls_a_function(node.stop):
            return ()
        return limits[node.stop].operations[1:]  # a step's own price covers loading one number


def _calls_a_function(part: object) -> bool:
    """Say whether part of an expression calls anything but `len`."""
    match part:
        case lang.Call("len", arguments) | [*arguments]:
            return any(map(_calls_a_function, arguments))
        case lang.Call() | lang.KernelCall() | lang.Cast() | lang.Allocation():
            return True
        case lang.Expression() | lang.Slice():
            return any(map(_calls_a_function, vars(part).values()))
    return False
