"""Python's operators on numbers of any kind."""

from collections.abc import Callable, Sequence

from archsim.counting import library, ranges
from archsim.counting.formats import FLOAT64, FixedPoint
from archsim.counting.inference import is_two
from archsim.counting.lowering import floats, integers, rounding
from archsim.counting.lowering.builder import Builder
from archsim.counting.lowering.junctions import Junction, converted
from archsim.counting.lowering.rounding import intrinsic, rounded
from archsim.counting.lowering.values import (
    Float,
    Int,
    Mixed,
    Number,
    Value,
    assembled,
    integer,
    word_types,
    words,
)
from archsim.counting.values import BOOL, FLOAT, FloatType, IntType, Type, integer_part

RICH_COMPARISONS = {"<": 0, "<=": 1, "==": 2, "!=": 3, ">": 4, ">=": 5}  # as Python numbers them
DOUBLE_WORD = "i064"  # spelt so that it keeps its 64 bits on a 32-bit core
WHOLE_PARTS = {"round": "rint", "floor": "floor", "ceil": "ceil"}


def as_number(value: Value) -> Number:
    assert isinstance(value, Int | Float | Mixed)
    return value


def by_kind(
    b: Builder, operands: Sequence[Number], result: Type, code: Callable[..., Value]
) -> Value:
    """Call `code` on operands that are each an `Int` or a `Float`, by branching on mixed ones."""
    for position, operand in enumerate(operands):
        if isinstance(operand, Mixed):
            labels = b.name(), b.name()
            after = Junction(b, {"result": result})
            b.branch(operand.is_integer, *labels)
            kinds: list[Number] = [operand.integer, Float(operand.ref)]
            for label, kind in zip(labels, kinds, strict=True):
                b.start(label)
                decided = [*operands[:position], kind, *operands[position + 1 :]]
                after.arrive({"result": by_kind(b, decided, result, code)})
            return after.open()["result"]
    return converted(b, code(*operands), result)


def as_float(b: Builder, x: Number) -> str:
    if isinstance(x, Float):
        return x.ref
    return rounded(b, x.ref if isinstance(x, Mixed) else floats.from_integer(b, x))


def as_operand(b: Builder, x: Number) -> str:
    """Return a float's partner in an operation. Fixed point takes an integer as it is."""
    if isinstance(b.format, FixedPoint):
        return floats.from_integer(b, x) if isinstance(x, Int) else x.ref
    return as_float(b, x)


def as_integer(b: Builder, x: Number, wanted: IntType, reason: str, whole: str = "int") -> Int:
    """Return a number as an integer in a range. `whole` is the function that rounds a float."""

    def convert(x: Int | Float) -> Int:
        if isinstance(x, Int):
            return integers.converted(b, x, wanted, reason)
        ref = intrinsic(b, WHOLE_PARTS[whole], x.ref) if whole in WHOLE_PARTS else x.ref
        return floats.to_integer(b, ref, wanted, reason)

    result = by_kind(b, [x], wanted, convert)
    assert isinstance(result, Int)
    return result


def flag(b: Builder, condition: str, kind: Type = BOOL) -> Int:
    assert isinstance(kind, IntType)
    return Int(kind, b.op(f"zext i1 {condition} to i64"))


def truth(b: Builder, x: Number) -> str:
    if isinstance(x, Int):
        return integers.compare(b, "!=", x, integer(0))
    return b.op(f"fcmp une double {x.ref}, 0.0")


def compare(b: Builder, operator: str, x: Number, y: Number) -> str:
    """Return whether a comparison holds. Python compares an integer with a float exactly."""
    if isinstance(x, Int) and isinstance(y, Int):
        return integers.compare(b, operator, x, y)

    def in_doubles() -> str:
        left, right = as_operand(b, x), as_operand(b, y)
        return b.op(f"fcmp {floats.PREDICATES[operator]} double {left}, {right}")

    parts = [part for part in (integer_part(x.type), integer_part(y.type)) if part]
    if b.is_target or (b.format == FLOAT64 and all(part.within(floats.EXACT) for part in parts)):
        return in_doubles()
    if isinstance(x, Mixed) or isinstance(y, Mixed):
        outcome = by_kind(b, [x, y], BOOL, lambda x, y: flag(b, compare(b, operator, x, y)))
        return truth(b, as_number(outcome))
    if b.format != FLOAT64:
        return in_doubles()
    whole, real = (x, y) if isinstance(x, Int) else (y, x)
    assert isinstance(whole, Int)
    whole = integers.exact(b, whole)
    written = operator if isinstance(x, Int) else operator.translate(str.maketrans("<>", "><"))

    def by_python() -> str:
        wide = integers.resized(b, whole, "i128")
        which = RICH_COMPARISONS[written]
        return b.call("i1", "compare", f"i128 {wide}", f"double {real.ref}", f"i32 {which}")

    return b.unless(integers.outside(b, whole, floats.EXACT), "i1", by_python, in_doubles)


def binary(b: Builder, operator: str, x: Number, y: Number, result: Type) -> Value:
    """Return the result of any operator but `**`."""
    if isinstance(x, Float) or isinstance(y, Float):
        return Float(floats.binary(b, operator, as_operand(b, x), as_operand(b, y)))
    if isinstance(x, Mixed) or isinstance(y, Mixed):
        return by_kind(b, [x, y], result, lambda x, y: binary(b, operator, x, y, result))
    if operator == "/":
        return Float(floats.ratio(b, x, y))
    return integers.binary(b, operator, x, y, _integer_result(result))


def _integer_result(result: Type) -> IntType:
    assert isinstance(result, IntType | FloatType)
    part = integer_part(result)
    assert part
    return part


def unary(b: Builder, operator: str, x: Number, result: Type) -> Value:
    """Return the result of `-`, `+` or `~`."""

    def apply(x: Int | Float) -> Value:
        if isinstance(x, Float):
            return Float(rounded(b, b.op(f"fneg double {x.ref}"))) if operator == "-" else x
        if operator != "~":
            return binary(b, operator, integer(0), x, result)
        return binary(b, "-", integer(1 if x.type.boolean else -1), x, result)

    return by_kind(b, [x], result, apply)


def power(b: Builder, x: Number, y: Number, result: Type, by_squaring: bool) -> Value:
    """Return `x ** y`."""

    def apply(x: Int | Float, y: Int | Float) -> Value:
        if by_squaring:
            assert isinstance(y, Int)
            if isinstance(x, Int):
                return integers.power(b, x, y.type.low, _integer_result(result))
            return Float(floats.small_power(b, x.ref, y.type.low))
        if isinstance(x, Int) and isinstance(y, Int):
            return _integer_power(b, x, integers.narrow(b, y), result)
        # A whole exponent is exact, since a format might make an odd one even.
        exponent = floats.from_integer(b, y) if isinstance(y, Int) else y.ref
        return Float(rounded(b, floats.power(b, as_float(b, x), exponent)))

    return by_kind(b, [x, y], result, apply)


def _integer_power(b: Builder, x: Int, y: Int, result: Type) -> Value:
    def in_doubles() -> str:
        return floats.power(b, floats.from_integer(b, x), floats.from_integer(b, y))

    def whole() -> Int:
        wanted = _integer_result(result)
        if is_two(x.type):
            return integers.binary(b, "<<", integer(1), y, wanted)
        return integers.variable_power(b, x, y)

    if result == FLOAT:
        return Float(rounded(b, in_doubles()))
    is_negative = integers.compare(b, "<", y, integer(0))
    if isinstance(result, IntType):
        reason = "an integer to a negative power is a float: write the base as one, as in 2.0 ** k"
        b.raise_if(is_negative, ValueError, reason)
        return whole()
    labels = b.name(), b.name()
    after = Junction(b, {"result": result})
    b.branch(is_negative, *labels)
    b.start(labels[0])
    after.arrive({"result": Float(rounded(b, in_doubles()))})
    b.start(labels[1])
    after.arrive({"result": whole()})
    return after.open()["result"]


def chosen(b: Builder, condition: str, then: Value, otherwise: Value, result: Type) -> Value:
    """Return one of two values, with no branch."""
    choices = (words(converted(b, value, result)) for value in (then, otherwise))
    pairs = zip(word_types(result), *choices, strict=True)
    return assembled(result, (b.select(condition, *pair) for pair in pairs))


def absolute(b: Builder, x: Number, result: Type) -> Value:
    def apply(x: Int | Float) -> Value:
        if isinstance(x, Float):
            return Float(rounded(b, intrinsic(b, "fabs", x.ref)))
        x = integers.exact(b, x)
        room = ranges.holding(x.type)
        negated = integers.binary(b, "-", integer(0), x, room)
        size = chosen(b, integers.compare(b, "<", x, integer(0)), negated, x, room)
        return converted(b, size, _integer_result(result))

    return by_kind(b, [x], result, apply)


def _of_bits(b: Builder, name: str, arguments: list[Number]) -> Value:
    """Return the result of one of `library.OF_BITS`. These are the same on the host and a core."""
    x = arguments[0]
    if name == "bits_of":
        single = b.op(f"fptrunc double {x.ref} to float")
        word = b.op(f"bitcast float {single} to i32")
        return Int(ranges.UINT32, b.op(f"zext i32 {word} to i64"))
    words = [b.op(f"trunc {word_types(each.type)[0]} {each.ref} to i32") for each in arguments]
    if name == "float_of":
        return Float(b.op(f"fpext float {b.op(f'bitcast i32 {words[0]} to float')} to double"))
    left, right = (b.op(f"zext i32 {word} to {DOUBLE_WORD}") for word in words)
    product = b.op(f"lshr {DOUBLE_WORD} {b.op(f'mul {DOUBLE_WORD} {left}, {right}')}, 32")
    high = b.op(f"trunc {DOUBLE_WORD} {product} to i32")
    return Int(ranges.UINT32, b.op(f"zext i32 {high} to i64"))


def library_call(
    b: Builder, name: str, arguments: list[Number], result: Type, raises: bool
) -> Value:
    """Return the result of a function of `library` that takes numbers."""
    x, *others = arguments
    if name in ("min", "max"):
        for other in others:
            is_better = compare(b, "<" if name == "min" else ">", other, x)
            x = as_number(chosen(b, is_better, other, x, result))
        return x
    if name == "same_length":
        for other in others:
            b.raise_if(compare(b, "!=", x, other), ValueError, "zip's arguments differ in length")
        return x
    if name == "abs":
        return absolute(b, x, result)
    if name in library.TO_INTEGER:
        reason = "this float is too large for a 64-bit integer"
        return as_integer(b, x, _integer_result(result), reason, name)
    if name in library.OF_BITS.values():
        return _of_bits(b, name, arguments)
    if name == "bool":
        return flag(b, truth(b, x), result)
    refs = [as_float(b, argument) for argument in arguments]
    if name in library.TESTS:
        tests = {"isnan": rounding.is_nan, "isinf": rounding.is_infinite}
        return flag(b, tests.get(name, rounding.is_finite)(b, refs[0]), result)
    return Float(refs[0] if name == "float" else floats.elementary(b, name, refs, raises))
