"""Infer the type of every expression of a program, and refuse what has none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from archsim.counting import language as lang
from archsim.counting import library, ranges
from archsim.counting.masking import Maskings
from archsim.counting.values import (
    BOOL,
    ELEMENTS,
    FLOAT,
    INT64,
    INT128,
    LENGTH,
    NONE,
    NUMPY_BOOL,
    ArrayType,
    ClashType,
    Conflict,
    FloatType,
    IntType,
    NoneType,
    Number,
    RecordType,
    ResidentType,
    TupleType,
    Type,
    described,
    integer_part,
    join,
    parts,
    type_of_constant,
)

ZERO = IntType(0, 0)
ONE = IntType(1, 1)


@dataclass
class Variables:
    """The type of each variable at one point of a program, and those that may have no value."""

    types: dict[str, Type]
    unset: set[str] = field(default_factory=set)

    def copy(self) -> "Variables":
        return Variables(dict(self.types), set(self.unset))


class Family:
    """Types a kernel and those that it calls, once for each set of argument types."""

    def __init__(self) -> None:
        self.maskings = Maskings()
        self.typings: dict[object, Typing] = {}

    def typing(self, program: lang.Program, arguments: Sequence[Type], masked: bool) -> "Typing":
        """Return the types in a program, whose caller masks its result or does not."""
        key = program, tuple(arguments), masked
        if key not in self.typings:
            self.typings[key] = Typing(program, arguments, masked, self)
        return self.typings[key]


class _Expressions:
    """Types the expressions of one program, given the types of its variables."""

    def __init__(self, program: lang.Program, masked: bool, family: Family) -> None:
        self.program = program
        self.family = family
        self.masking = family.maskings.of(program, masked)
        self.types: dict[lang.Node, Type] = {}  # of each expression that can be reached
        self.callees: dict[lang.KernelCall, Typing] = {}
        self.doubtful: dict[lang.Node, str] = {}  # the reads of variables that may have no value
        self.allocating: set[lang.Statement] = set()  # those whose own expressions make arrays
        self.variables = Variables({})
        self.current: lang.Statement = lang.Pass(line=program.source.line)

    def refuse(self, node: lang.Node, reason: str) -> NoReturn:
        self.program.source.refuse(node.line, reason)

    def either(self, node: lang.Node, types: Sequence[Type], what: str = "this") -> Type:
        """Return the type that holds a value of any of some types."""
        joined = types[0]
        try:
            for other in types[1:]:
                joined = join(joined, other)
        except Conflict as conflict:
            self.refuse(node, f"{what} has two types that do not mix: {conflict}")
        return joined

    def number(self, node: lang.Expression) -> Number:
        found = self.expression(node)
        if isinstance(found, NoneType):
            self.refuse(node, "a number is needed here, and this is None")
        if not isinstance(found, IntType | FloatType):
            self.refuse(node, "only single numbers can be operands: write a loop over the elements")
        return found

    def whole(self, node: lang.Expression) -> IntType:
        found = self.number(node)
        if isinstance(found, FloatType):
            self.refuse(node, "an integer is needed here, and this is a float: use int()")
        return found

    def expression(self, node: lang.Expression) -> Type:
        found = self.types[node] = self._expression(node)
        return found

    def _expression(self, node: lang.Expression) -> Type:
        match node:
            case lang.Variable(name):
                if name not in self.variables.types:
                    self.refuse(node, f"`{name}` has no value yet: give it one before any loop")
                if isinstance(clash := self.variables.types[name], ClashType):
                    self.refuse(node, f"`{name}` has two types that do not mix: {clash.conflict}")
                if name in self.variables.unset:
                    self.doubtful[node] = name
                return self.variables.types[name]
            case lang.Constant(value):
                return self.types[node] if node in self.types else self.constant(node, value)
            case lang.Binary(operator, left, right):
                return self.binary(node, operator, self.number(left), right)
            case lang.Subscript():
                return self.subscript(node)
            case lang.Compare(_, left, right):
                self.number(left)
                self.number(right)
                return NUMPY_BOOL if self.is_element(left) or self.is_element(right) else BOOL
            case lang.Tuple(items):
                return TupleType(tuple(map(self.expression, items)))
            case lang.Attribute(owner, name):
                return self.attribute(node, self.expression(owner), name)
            case lang.Unary():
                return self.unary(node)
            case lang.Kept(value):
                return self.expression(value)
            case lang.Reused(kept):
                return self.types[kept]
            case lang.IsNone(operand):
                self.expression(operand)
                return BOOL
            case lang.Logical(word, operands):
                reached = []
                for operand in operands:
                    reached.append(self.number(operand))
                    if self.decided(operand) == (word == "or"):
                        break
                return self.either(node, reached)
            case lang.Conditional(test, then, otherwise):
                self.number(test)
                arms = {True: [then], False: [otherwise], None: [then, otherwise]}
                return self.either(node, [self.expression(arm) for arm in arms[self.decided(test)]])
            case lang.Cast(dtype, operand):
                self.number(operand)
                return ELEMENTS[dtype]
            case lang.Call():
                return self.call(node)
            case lang.Allocation():
                return self.allocation(node)
        assert isinstance(node, lang.KernelCall)
        return self.kernel_call(node)

    def constant(self, node: lang.Expression, value: object) -> Type:
        found = type_of_constant(value)
        if any(isinstance(part, IntType) and part.wraps for part in parts(found)):
            self.refuse(node, "a constant here does not fit in a 128-bit integer")
        return found

    def decided(self, test: lang.Expression) -> bool | None:
        """Return the outcome of a test that only asks what is None, and otherwise None."""
        match test:
            case lang.IsNone(operand, negated):
                return isinstance(self.types[operand], NoneType) != negated
            case lang.Unary("not", operand) if (inner := self.decided(operand)) is not None:
                return not inner
            case lang.Logical(word, operands):
                outcomes = {self.decided(operand) for operand in operands if operand in self.types}
                if (word == "or") in outcomes:
                    return word == "or"
                return None if None in outcomes else word == "and"
        return None

    def is_element(self, node: lang.Expression) -> bool:
        return isinstance(node, lang.Subscript) and isinstance(self.types[node.owner], ArrayType)

    def unary(self, node: lang.Unary) -> Number:
        if node.operator == "~":
            integer = self.whole(node.operand)
            if integer.boolean == "python":
                self.refuse(node, "`~` makes -2 of Python's True, and False of NumPy's: use `not`")
            if integer.boolean:
                return NUMPY_BOOL
            return ranges.result("-", IntType(-1, -1), integer, self.masking.is_masked(node))
        operand = self.number(node.operand)
        if node.operator == "not":
            return BOOL
        return self.arithmetic(node, node.operator, ZERO, operand)

    def binary(self, node: lang.Node, operator: str, x: Number, right: lang.Expression) -> Number:
        y = self.number(right)
        if operator == "/":
            return FLOAT
        if operator == "**":
            return self.power(node, x, y, right)
        if operator in (*ranges.BITWISE, "<<", ">>") and FloatType in (type(x), type(y)):
            self.refuse(node, f"`{operator}` is counted on integers only")
        return self.arithmetic(node, operator, x, y)

    def arithmetic(self, node: lang.Node, operator: str, x: Number, y: Number) -> Number:
        if isinstance(x, IntType) and isinstance(y, IntType):
            return ranges.result(operator, x, y, self.masking.is_masked(node))
        left, right = integer_part(x), integer_part(y)
        return FloatType(left and right and ranges.result(operator, left, right, masked=False))

    def power(self, node: lang.Node, x: Number, y: Number, exponent: lang.Expression) -> Number:
        """An integer to a negative power is a float. That is allowed for where it is written so."""
        base, times = integer_part(x), integer_part(y)
        if not base or not times:
            return FLOAT
        is_negated = isinstance(exponent, lang.Unary) and exponent.operator == "-"
        if isinstance(x, FloatType) or isinstance(y, FloatType) or is_negated or times.high < 0:
            return FLOAT if times.high < 0 else FloatType(INT64)
        masked = self.masking.is_masked(node)
        if multiplications(exponent, x) is not None:
            return ranges.power(base, times.low, masked)
        return ranges.result("<<", ONE, times, masked) if is_two(base) else INT64

    def attribute(self, node: lang.Attribute, owner: Type, name: str) -> Type:
        match owner:
            case ArrayType() if name == "shape":
                return TupleType((LENGTH,) * owner.ndim)
            case ArrayType() if name in ("size", "ndim"):
                return LENGTH
            case TupleType(items=items) | ResidentType(items=items) if name in owner.names:
                return items[owner.names.index(name)]
            case RecordType(dtype) if name in (dtype.names or ()):
                return RecordType(dtype[name]) if dtype[name].names else ELEMENTS[dtype[name]]
        self.refuse(node, f"`.{name}` cannot be counted")

    def subscript(self, node: lang.Subscript) -> Type:
        owner = self.expression(node.owner)
        if isinstance(owner, TupleType):
            return self.item(node, owner)
        if not isinstance(owner, ArrayType):
            self.refuse(node, f"{described(owner)} cannot be subscripted")
        if len(node.indices) > owner.ndim:
            self.refuse(node, f"{len(node.indices)} subscripts for {described(owner)}")
        lengths = [None, *owner.row_shape]
        kept: list[int | None] = []
        dense = owner.dense
        for axis, index in enumerate(node.indices):
            if isinstance(index, lang.Slice):
                for bound in index.bounds:
                    self.whole(bound)
                kept.append(lengths[axis])
            elif self.whole(index).boolean:
                self.refuse(node, "NumPy takes a boolean subscript as a mask: use int()")
            if axis == owner.ndim - 1:
                dense = dense and isinstance(index, lang.Slice) and not index.step
        kept += lengths[len(node.indices) :]
        if not kept:
            return RecordType(owner.dtype) if owner.dtype.names else ELEMENTS[owner.dtype]
        return ArrayType(owner.dtype, tuple(kept[1:]), dense, owner.writable)

    def item(self, node: lang.Subscript, owner: TupleType) -> Type:
        items = owner.items
        match node.indices:
            case [lang.Slice() as part] if (positions := constant_slice(part)) is not None:
                return TupleType(items[positions])
            case [lang.Constant(int(position)) as index] if -len(items) <= position < len(items):
                self.whole(index)
                return items[position]
            case [lang.Expression() as index] if items:
                self.whole(index)
                return self.either(node, items, "this tuple needs a constant index, since it")
        self.refuse(node, f"this tuple of {len(items)} cannot be subscripted so")

    def call(self, node: lang.Call) -> Type:
        match node.function, node.arguments:
            case "len", [sized] if isinstance(self.expression(sized), ArrayType | TupleType):
                return LENGTH
            case "min" | "max" | "same_length", [_, _, *_]:
                return self.either(node, [self.number(argument) for argument in node.arguments])
            case "abs", [operand]:
                x = self.number(operand)
                integer = integer_part(x)
                if integer:
                    size = IntType(0, ranges.magnitude(integer))
                    integer = ranges.clamped(size, ranges.holding(ranges.exact(integer)))
                return integer if integer and isinstance(x, IntType) else FloatType(integer)
            case name, [operand] if name in library.TO_INTEGER:
                x = self.number(operand)
                if isinstance(x, IntType):
                    return IntType(x.low, x.high)
                return INT128 if x.integer and x.integer.is_wide else INT64
            case name, [operand] if name in ("bool", *library.TESTS):
                self.number(operand)
                return BOOL if node.raises else NUMPY_BOOL
            case name, [operand] if name in ("float", *library.ELEMENTARY):
                self.number(operand)
                return FLOAT
            case ("bits_of" | "float_of", [_]) | ("high_product", [_, _]):
                for argument in node.arguments:
                    self.number(argument)
                return FLOAT if node.function == "float_of" else ranges.UINT32
            case name, [first, second] if name in library.OF_TWO_FLOATS:
                self.number(first)
                self.number(second)
                return FLOAT
        self.refuse(node, f"`{node.function}` cannot be counted with these arguments")

    def allocation(self, node: lang.Allocation) -> ArrayType:
        self.allocating.add(self.current)
        shape = self.expression(node.shape)
        fill = self.number(node.fill) if node.fill else FLOAT
        lengths = shape.items if isinstance(shape, TupleType) else (shape,)
        is_like = node.function.endswith("_like")
        if is_like and isinstance(shape, ArrayType):
            made = ArrayType(shape.dtype, shape.row_shape)
        elif not is_like and lengths and all(isinstance(length, IntType) for length in lengths):
            element = float if isinstance(fill, FloatType) else bool if fill.boolean else np.int64
            made = ArrayType(np.dtype(element), (None,) * (len(lengths) - 1))
        else:
            self.refuse(node, f"`np.{node.function}` cannot be counted with these arguments")
        if node.dtype_of:
            model = self.expression(node.dtype_of)
            if not isinstance(model, ArrayType):
                self.refuse(node, f"{described(model)} has no dtype here")
            return made._replace(dtype=model.dtype)
        return made if node.dtype is None else made._replace(dtype=node.dtype)

    def kernel_call(self, node: lang.KernelCall) -> Type:
        given = {name: self.expression(argument) for name, argument in node.arguments.items()}
        arguments = [ranges.general(given[name]) for name in node.program.source.parameters]
        callee = self.family.typing(node.program, arguments, self.masking.is_masked(node))
        self.callees[node] = callee
        if callee.allocating:
            self.allocating.add(self.current)
        return callee.result


class Typing(_Expressions):
    """The types in one program, for these types of argument."""

    def __init__(
        self, program: lang.Program, arguments: Sequence[Type], masked: bool, family: Family
    ) -> None:
        super().__init__(program, masked, family)
        self.arguments = tuple(arguments)
        self.masked = masked
        self.variables = Variables(dict(zip(program.source.parameters, arguments, strict=True)))
        self.reached: set[lang.Statement] = set()
        # Where paths meet: after an `if` or a section, and at the top and the end of a loop.
        self.meetings: dict[lang.Statement, Variables] = {}
        self.jumps: dict[int, list[Variables]] = {}  # by label
        self.stores: set[lang.Subscript] = set()
        self.returned: dict[lang.Return, Type] = {}
        self.can_reach_end = self.suite(program.body)
        self.result: Type = NONE  # if the kernel gives both None and values, that of the values
        for node, returned in self.returned.items():
            if self.result == NONE:
                self.result = returned
            elif returned != NONE:
                self.result = self.either(node, [self.result, returned], "the result")
        gives_none = self.can_reach_end or NONE in self.returned.values()
        self.may_give_none = gives_none and self.result != NONE

    def suite(self, statements: list[lang.Statement]) -> bool:
        """Type some statements, and say whether their end can be reached."""
        return all(self.statement(statement) for statement in statements)

    def statement(self, node: lang.Statement) -> bool:
        self.reached.add(node)
        self.current = node
        match node:
            case lang.Assign(targets, value):
                found = self.expression(value)
                for target in targets:
                    self.assign(target, found)
            case lang.Update(target, operator, value):
                self.types[node] = self.binary(node, operator, self.number(target), value)
                self.assign(target, self.types[node])
            case lang.Evaluate(value):
                self.expression(value)
            case lang.If():
                return self.branch(node)
            case lang.Section(label=label):
                self.jumps[label] = []
                ends = [self.variables] if self.suite(node.body) else []
                return self.meet(node, ends + self.jumps[label])
            case lang.For() | lang.While():
                return self.loop(node)
            case lang.Jump(label):
                self.jumps[label].append(self.variables)
            case lang.Return(value):
                self.returned[node] = self.expression(value)
        return not isinstance(node, lang.Jump | lang.Return | lang.Raise)

    def assign(self, target: lang.Expression, value: Type) -> None:
        match target:
            case lang.Variable(name):
                self.variables.types[name] = value
                self.variables.unset.discard(name)
            case lang.Tuple(targets) if isinstance(value, ArrayType) and value.ndim == 1:
                for inner in targets:
                    self.assign(inner, ELEMENTS[value.dtype])
            case lang.Tuple(targets):
                if not isinstance(value, TupleType) or len(value.items) != len(targets):
                    self.refuse(target, f"{described(value)} does not unpack into {len(targets)}")
                for inner, item in zip(targets, value.items, strict=True):
                    self.assign(inner, item)
            case lang.Subscript():
                self.store(target, value)
            case lang.Attribute(owner, name):
                kinds = self.expression(target), value
                are_numbers = all(isinstance(kind, IntType | FloatType) for kind in kinds)
                if not isinstance(self.types[owner], RecordType) or not are_numbers:
                    self.refuse(target, f"a kernel cannot assign to `.{name}`")

    def store(self, target: lang.Subscript, value: Type) -> None:
        self.stores.add(target)
        place = self.expression(target)
        owner = self.types[target.owner]
        if not isinstance(owner, ArrayType):
            self.refuse(target, "a tuple cannot be changed")
        if not owner.writable:
            self.refuse(target, "this array is read-only")
        if owner.dtype.names:
            self.refuse(target, "a record is changed a field at a time")
        if isinstance(place, ArrayType) and isinstance(value, ArrayType):
            if place.ndim == value.ndim:
                self.allocating.add(self.current)  # for a copy, since the two may overlap
                return
        elif isinstance(value, IntType | FloatType):
            return
        self.refuse(target, f"{described(value)} cannot be stored in {described(place)}")

    def merged(self, paths: list[Variables]) -> Variables:
        """Return what is known of the variables where some paths meet."""
        merged = paths[0].copy()
        types = merged.types
        for path in paths[1:]:
            merged.unset |= path.unset | (types.keys() ^ path.types.keys())
            for name, other in path.types.items():
                if types.setdefault(name, other) is not other:
                    types[name] = _joined(types[name], other)
        return merged

    def meet(self, node: lang.Statement, paths: list[Variables]) -> bool:
        if paths:
            self.meetings[node] = self.merged(paths)
            self.variables = self.meetings[node].copy()
        return bool(paths)

    def branch(self, node: lang.If) -> bool:
        self.number(node.test)
        arms = {True: [node.then], False: [node.otherwise], None: [node.then, node.otherwise]}
        before = self.variables
        ends = []
        for arm in arms[self.decided(node.test)]:
            self.variables = before.copy()
            if self.suite(arm):
                ends.append(self.variables)
        return self.meet(node, ends)

    def loop(self, node: lang.For | lang.While) -> bool:
        """Go round until the types at the top hold those at the end of a trip."""
        if isinstance(node, lang.For):
            start = self.whole(node.start) if node.start else ZERO
            stop = self.whole(node.stop)
            step = self.whole(node.step) if node.step else ONE
            self.types[node] = ranges.counter(start, stop, step)
        # Starting from what an outer loop's last trip found, nested loops take few trips in all.
        earlier = [self.meetings[node]] if node in self.meetings else []
        top = self.merged([self.variables, *earlier])
        while True:
            self.variables = top.copy()
            self.current = node
            self.jumps[node.label] = []
            if isinstance(node, lang.For):
                self.assign(lang.Variable(node.name, line=node.line), self.types[node])
            else:
                self.number(node.test)
            ends = [self.variables] if self.suite(node.body) else []
            after = self.merged([top, *ends, *self.jumps[node.label]])
            if after == top:
                break
            for name, before in top.types.items():
                if after.types[name] != before:
                    after.types[name] = ranges.widened(before, after.types[name])
            top = after
        self.meet(node, [top])
        return node.is_broken or not is_endless(node)


def is_endless(loop: lang.For | lang.While) -> bool:
    """Say whether only a jump can leave a loop."""
    match loop:
        case lang.While(lang.Constant(test)):
            return bool(test)
    return False


def _joined(one: Type, other: Type) -> Type:
    """A name may be used again for another type, so a conflict matters only if it is then read."""
    for kind in one, other:
        if isinstance(kind, ClashType):
            return kind
    try:
        return join(one, other)
    except Conflict as conflict:
        return ClashType(str(conflict))


def multiplications(exponent: lang.Expression, base: Number) -> int | None:
    """Return how many multiplications make a power, by squaring, or None if it is not made so."""
    allowed = range(128) if isinstance(base, IntType) else range(1, 5)
    match exponent:
        case lang.Constant(int(times)) if times in allowed:
            return max(times.bit_length() + times.bit_count() - 2, 0)
    return None


def is_two(base: IntType) -> bool:
    """Say whether the powers of a base are shifts."""
    return base.low == base.high == 2


def constant_slice(part: lang.Slice) -> slice | None:
    """Return a slice as Python's, if it is written with whole constants."""
    ends: list[int | None] = []
    for bound in part.start, part.stop, part.step:
        match bound:
            case None:
                ends.append(None)
            case lang.Constant(int(position)):
                ends.append(position)
            case _:
                return None
    return None if ends[2] == 0 else slice(*ends)
