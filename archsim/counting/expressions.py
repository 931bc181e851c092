"""The typed operations of an expression, in the order that a simple compiler emits them."""

import ast
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from archsim.counting import library
from archsim.counting.program import Program
from archsim.counting.syntax import called
from archsim.counting.values import ELEMENTS, ArrayType, TupleType, Type, join
from archsim.counting.work import Operation

FLOAT_OPERATORS = {ast.Add: "add", ast.Sub: "add", ast.Mult: "mul", ast.Div: "div"}
INT_OPERATORS: dict[type, str] = {
    **dict.fromkeys([ast.Add, ast.Sub], "int_add"),
    ast.Mult: "int_mul",
    **dict.fromkeys([ast.FloorDiv, ast.Mod], "int_div"),
    **dict.fromkeys([ast.LShift, ast.RShift], "int_shift"),
    **dict.fromkeys([ast.BitAnd, ast.BitOr, ast.BitXor], "int_logic"),
}
WITH_CONSTANT_FORM = ("int_add", "int_mul", "int_shift")
MULTIPLICATIONS_FOR_POWER = {1: 0, 2: 1, 3: 2, 4: 2}  # a fourth power is squared twice


class Value(NamedTuple):
    """An expression's type, and the operations that compute it in the block under way."""

    type: Type
    code: tuple[Operation, ...] = ()
    constant: float | None = None

    def then(self, type: Type, *code: Operation) -> "Value":
        return Value(type, (*self.code, *code))


class Expressions:
    """Tallies the expressions of one program, given the types of its variables."""

    def __init__(self, program: Program, tally_call: Callable[[str, list[Type]], Type]) -> None:
        self.program = program
        self.tally_call = tally_call
        self.types: dict[str, Type] = {}
        self.blocks: dict[int, list[Operation]] = {}
        self.tuple_subscripts: set[ast.AST] = set()
        self.node: ast.AST = program.source.tree

    def op(self, kind: str, value: int | None = None, element: str | None = None) -> Operation:
        return Operation(kind, getattr(self.node, "lineno", 0), value, element)

    def ops(self, *kinds: str) -> tuple[Operation, ...]:
        return tuple(map(self.op, kinds))

    def refuse(self, reason: str) -> NoReturn:
        self.program.source.refuse(self.node, reason)

    def either(self, one: Type, other: Type) -> Type:
        return join(one, other) or self.refuse("a value here has two types that do not mix")

    def value(self, node: ast.expr) -> Value:
        outer = self.node
        self.node = node
        value = self._value(node)
        self.node = outer
        return value

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int() | float() as number):
                return self.constant(number)
            case ast.Name(name):
                return self.read(
                    self.types.get(name)
                    or self.refuse(f"`{name}` has no value yet: give it one before any loop")
                )
            case ast.NamedExpr(ast.Name(name), expression):
                value = self.value(expression)
                self.types[name] = value.type
                return value.then(value.type, *self.write(value.type), *self.read(value.type).code)
            case ast.Tuple(elements):
                values = [self.value(element) for element in elements]
                return Value(TupleType(tuple(value.type for value in values)), code_of(values))
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(owner, index):
                return self.subscript(node, self.value(owner), index)
            case ast.BinOp(left, operator, right):
                return self.binary(self.value(left), operator, self.value(right))
            case ast.UnaryOp():
                return self.unary(node)
            case ast.Compare(left, [operator], [right]):
                return self.compare(self.value(left), operator, self.value(right))
            case ast.BoolOp():
                return self.short_circuit(node)
            case ast.IfExp(test, then, otherwise):
                code = self.condition(test)
                arms = self.arm(then, "jump"), self.arm(otherwise, "branch_taken")
                return Value(self.either(*arms), code)
            case ast.Call():
                return self.call(node)
        return Value("none")

    def short_circuit(self, node: ast.BoolOp) -> Value:
        """Each operand branches. One after an `or` is reached by a branch that was taken."""
        first, *others = node.values
        value = Value(self.number(self.value(first)).type, self.condition(first))
        for other in others:
            value = value._replace(
                type=self.either(value.type, self.number(self.value(other)).type)
            )
            reaching = self.ops("branch_taken") if isinstance(node.op, ast.Or) else ()
            self.blocks[self.program.starts[other]] = [*reaching, *self.condition(other)]
        return value

    def arm(self, node: ast.expr, cost_of_reaching: str) -> Type:
        """Tally an operand that is evaluated only sometimes, into its own block."""
        value = self.value(node)
        self.blocks[self.program.starts[node]] = [*value.code, self.op(cost_of_reaching)]
        return value.type

    def condition(self, node: ast.expr) -> tuple[Operation, ...]:
        """Return the code that tests an expression and branches on it."""
        match node:
            case ast.UnaryOp(ast.Not(), ast.BoolOp() as inner) | (ast.BoolOp() as inner):
                return self.value(inner).code
        value = self.value(node)
        return () if value.constant is not None else (*self.truth(value).code, self.op("branch"))

    def constant(self, number: float) -> Value:
        if isinstance(number, int):
            return Value("int", (self.op("int_constant", number),), number)
        return Value("float", self.ops("float_constant" if number else "float_zero"), number)

    def read(self, type: Type) -> Value:
        """An array or tuple costs nothing until it is subscripted or passed on."""
        return Value(type, self.ops(f"{type}_read") if type in ("int", "float") else ())

    def write(self, type: Type) -> tuple[Operation, ...]:
        return self.ops("float_write" if type == "float" else "int_write")

    def number(self, value: Value) -> Value:
        if value.type not in ("int", "float"):
            self.refuse("only single numbers can be operands: write a loop over the elements")
        return value

    def whole(self, value: Value) -> Value:
        if self.number(value).type == "float":
            self.refuse("an integer is needed here, and this is a float: convert it with int()")
        return value

    def as_float(self, value: Value) -> Value:
        if self.number(value).type == "float":
            return value
        if value.constant is not None:
            return self.constant(float(value.constant))
        return value.then("float", self.op("int_to_float"))

    def as_int(self, value: Value) -> Value:
        if self.number(value).type == "int":
            return value
        return value.then("int", self.op("float_to_int"))

    def truth(self, value: Value) -> Value:
        if self.number(value).type == "int":
            return value
        return self.compare(value, ast.NotEq(), self.constant(0.0))

    def unary(self, node: ast.UnaryOp) -> Value:
        operand = self.number(self.value(node.operand))
        match node.op:
            case ast.USub():
                return self.binary(self.constant(0), ast.Sub(), operand)
            case ast.Not():
                return self.truth(operand).then("int", self.op("not"))
            case ast.Invert():
                return self.whole(operand).then("int", self.op("int_logic"))
        return operand

    def binary(self, left: Value, operator: ast.operator, right: Value) -> Value:
        whole = self.number(left).type == self.number(right).type == "int"
        commutes = isinstance(operator, ast.Add | ast.Mult)
        if isinstance(operator, ast.Pow):
            return self.power(left, right)
        if whole and not isinstance(operator, ast.Div):
            if commutes and left.constant is not None:
                left, right = right, left
            kind = INT_OPERATORS[type(operator)]
            if right.constant is not None and kind in WITH_CONSTANT_FORM:
                sign = -1 if isinstance(operator, ast.Sub) else 1
                return left.then("int", self.op(f"{kind}_constant", sign * int(right.constant)))
            return left.then("int", *right.code, self.op(kind))
        left, right = self.as_float(left), self.as_float(right)
        if isinstance(operator, ast.FloorDiv | ast.Mod):
            rest = self.ops("mul", "add") if isinstance(operator, ast.Mod) else ()
            floor = self.ops("div", "float_to_int", "int_to_float")
            return left.then("float", *right.code, *floor, *rest)
        if type(operator) not in FLOAT_OPERATORS:
            self.refuse("this operator is counted on integers only")
        if commutes and is_leaf(left) and not is_leaf(right):
            left, right = right, left
        code = self.ops("float_operand") if commutes and is_variable(right) else right.code
        return left.then("float", *code, self.op(FLOAT_OPERATORS[type(operator)]))

    def power(self, base: Value, exponent: Value) -> Value:
        times = exponent.constant
        if isinstance(times, int) and times in MULTIPLICATIONS_FOR_POWER:
            multiply = "mul" if base.type == "float" else "int_mul"
            return base.then(base.type, *self.ops(multiply) * MULTIPLICATIONS_FOR_POWER[times])
        if base.type == exponent.type == "int" and base.constant == 2:
            return self.binary(base, ast.LShift(), exponent)
        if base.type == exponent.type == "int":
            self.refuse("an integer power cannot be counted: use a shift, a loop or floats")
        return self.as_float(base).then("float", *self.as_float(exponent).code, self.op("pow"))

    def compare(self, left: Value, operator: ast.cmpop, right: Value) -> Value:
        if "float" in (self.number(left).type, self.number(right).type):
            left, right = self.as_float(left), self.as_float(right)
            kind = "compare"
            negated = isinstance(operator, ast.NotEq | ast.LtE | ast.GtE)
        elif left.constant is not None or right.constant is not None:
            kind = "int_order"
            negated = False  # the compiler adjusts the constant instead
        else:
            kind = "int_differ" if isinstance(operator, ast.Eq | ast.NotEq) else "int_order"
            negated = isinstance(operator, ast.Eq | ast.LtE | ast.GtE)
        steps = self.ops(kind, "not") if negated else self.ops(kind)
        return left.then("int", *right.code, *steps)

    def attribute(self, owner: Value, name: str) -> Value:
        match owner.type:
            case ArrayType(_, row_shape) if name == "shape":
                lengths: list[Type] = ["int"] * (len(row_shape) + 1)
                return owner.then(TupleType(tuple(lengths)))
            case ArrayType() if name in ("size", "ndim"):
                return owner.then("int", self.op("int_read"))
            case TupleType(items, names) if name in names:
                field = self.read(items[names.index(name)])
                return owner.then(field.type, *field.code)
        self.refuse(f"`.{name}` cannot be counted")

    def subscript(self, node: ast.expr, owner: Value, index: ast.expr) -> Value:
        if isinstance(owner.type, TupleType):
            self.tuple_subscripts.add(node)
            items = owner.type.items
            position = self.whole(self.value(index)).constant
            if position is None and set(items) in ({"int"}, {"float"}):  # a small table
                return owner.then(items[0], *self.value(index).code, self.op(f"{items[0]}_load"))
            if position is None or not -len(items) <= position < len(items):
                self.refuse(f"this tuple of {len(items)} needs a constant index within it")
            item = self.read(items[int(position)])
            return owner.then(item.type, *item.code)
        code, element, remaining = self.address(owner, index)
        if remaining:
            return Value(ArrayType(element, remaining[1:]), (*code, self.op("address")))
        return Value(scalar(element), (*code, self.op(f"{element}_load")))

    def address(
        self, owner: Value, index: ast.expr
    ) -> tuple[tuple[Operation, ...], str, tuple[int | None, ...]]:
        """Return the code of the subscripts, the element, and the shape left unsubscripted."""
        if not isinstance(owner.type, ArrayType):
            self.refuse("only an array can be subscripted here")
        element = owner.type.element
        shape = (None, *owner.type.row_shape)
        indices = index.elts if isinstance(index, ast.Tuple) else [index]
        if len(indices) > len(shape):
            self.refuse(f"{len(indices)} subscripts for an array of {len(shape)} dimensions")
        code = [op for op in owner.code if op.kind != "address"]  # a[i][j] is a[i, j]
        for axis, expression in enumerate(indices):
            subscript = self.whole(self.value(expression))
            later = shape[axis + 1 :]
            if subscript.constant is not None:
                continue  # it folds into the array's base address
            code += subscript.code
            if axis >= 2:
                code.append(self.op("later_subscript"))
            if None in later:
                code.append(self.op("stride"))
            elif later:
                stride = math.prod(length or 0 for length in later)
                code.append(self.op("stride_constant", stride, element))
        return tuple(code), element, shape[len(indices) :]

    def call(self, node: ast.Call) -> Value:
        name = called(node) or ""
        arguments = [self.value(argument) for argument in node.args]
        if name in self.program.callees:
            passing = [op for value in arguments for op in (*value.code, *self.write(value.type))]
            return Value(self.tally_call(name, [value.type for value in arguments]), tuple(passing))
        match name[1:], arguments:
            case function, [_, *_] if function in library.ALLOCATORS:
                return self.allocation(node, function, arguments)
            case function, [x] if function in library.ELEMENTARY:
                return self.as_float(x).then("float", self.op(library.ELEMENTARY[function]))
            case "abs", [Value("float") as x]:
                return x.then("float", self.op("abs"))
            case "abs", [x]:
                return self.whole(x).then("int", *self.ops("int_order", "branch", "int_add"))
            case "min" | "max", [best, *others] if others:
                for other in others:
                    chosen = self.read(self.either(best.type, other.type))
                    test = self.compare(best, ast.Gt(), other)
                    best = test.then(chosen.type, self.op("branch"), *chosen.code)
                return best
            case "int" | "round" | "floor" | "ceil", [x]:
                return self.as_int(x)
            case "atan2" | "hypot" as function, [x, y]:
                steps = ("div", "trig") if function == "atan2" else ("mul", "mul", "add", "sqrt")
                return self.as_float(x).then("float", *self.as_float(y).code, *self.ops(*steps))
            case "isnan", [x]:
                return self.as_float(x).then("int", self.op("compare"))
            case "float", [x]:
                return self.as_float(x)
            case "len", [Value(ArrayType() | TupleType()) as sized]:
                return sized.then("int", self.op("int_read"))
        self.refuse(f"`{name[1:]}` cannot be counted with these arguments")

    def allocation(self, node: ast.Call, function: str, arguments: list[Value]) -> Value:
        match arguments[0].type:
            case ArrayType(element, row_shape) if function.endswith("_like"):
                pass
            case "int" | TupleType() as shape if not function.endswith("_like"):
                element = "int" if function == "full" and arguments[-1].type == "int" else "float"
                row_shape = (None,) * (len(shape.items) - 1 if isinstance(shape, TupleType) else 0)
            case _:
                self.refuse(f"`np.{function}` cannot be counted with these arguments")
        for keyword in node.keywords:
            assert isinstance(keyword.value, ast.Attribute)
            if keyword.value.attr != "dtype":
                element = ELEMENTS[np.dtype(keyword.value.attr)]
            elif isinstance(like := self.value(keyword.value.value).type, ArrayType):
                element = like.element
        if node in self.program.fills:
            fill = self.ops("loop_step", "int_read", f"{scalar(element)}_read", f"{element}_store")
            self.blocks[self.program.fills[node]] = list(fill)
        return Value(ArrayType(element, row_shape), (*code_of(arguments), self.op("call")))


def code_of(values: Sequence[Value]) -> tuple[Operation, ...]:
    """Return the operations that compute some values in turn."""
    return tuple(operation for value in values for operation in value.code)


def scalar(element: str) -> Type:
    """Return the type that an array's element has once it is loaded."""
    return "float" if element == "float" else "int"


def is_variable(value: Value) -> bool:
    """Say whether a value is only read from a variable."""
    return len(value.code) == 1 and value.code[0].kind in ("int_read", "float_read")


def is_leaf(value: Value) -> bool:
    """Say whether a float is only loaded. The compiler evaluates the other operand first."""
    ends_with_load = bool(value.code) and value.code[-1].kind == "float_load"
    return is_simple(value) or ends_with_load


def is_simple(value: Value) -> bool:
    """Say whether a value is a variable or a constant."""
    return is_variable(value) or value.constant is not None
