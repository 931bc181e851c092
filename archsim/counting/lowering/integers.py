"""Integer arithmetic that gives Python's value or fails."""

from archsim.counting import ranges
from archsim.counting.lowering import short_words
from archsim.counting.lowering.builder import Builder
from archsim.counting.lowering.values import Int, integer, word_of
from archsim.counting.values import INT32, INT64, INT128, UINT64, WRAPPING, IntType

INSTRUCTIONS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
TOO_LARGE = (
    "this integer is too large for 64 bits: use floats or, if it is meant to wrap, mask it, as in "
    "`& 0xFFFFFFFFFFFFFFFF`"
)


def resized(b: Builder, x: Int, word: str) -> str:
    """Return an integer's low bits, or all of them with the sign extended."""
    if x.word == word:
        return x.ref
    if x.type.low == x.type.high and word != "i64":
        return str(x.type.low)
    return b.op(f"{'trunc' if word == 'i64' else 'sext'} {x.word} {x.ref} to {word}")


def exact(b: Builder, x: Int) -> Int:
    """Return an integer that has lost no bits, or fail with the overflow that lost them."""
    if x.lost != "0":
        b.fail_if(b.op(f"icmp ne i32 {x.lost}, 0"), x.lost)
    return Int(ranges.exact(x.type), x.ref)


def outside(b: Builder, x: Int, limit: IntType) -> str:
    """Return whether an integer is outside a range."""
    low, high, _ = ranges.clamped(limit, ranges.holding(x.type))
    above_low = b.op(f"sub {x.word} {x.ref}, {low}")
    return b.op(f"icmp ugt {x.word} {above_low}, {high - low}")


def converted(b: Builder, x: Int, wanted: IntType, reason: str = TOO_LARGE) -> Int:
    """Return an integer as another type, or fail if it is out of that one's range."""
    if not wanted.wraps:
        x = exact(b, x)
        if not x.type.within(wanted):
            b.raise_if(outside(b, x, wanted), OverflowError, reason)
    if wanted.low == wanted.high:
        return Int(wanted, str(wanted.low))
    return Int(wanted, resized(b, x, word_of(wanted)), x.lost)


def narrow(b: Builder, x: Int) -> Int:
    """Return an integer in 64 bits."""
    return converted(b, x, ranges.clamped(x.type, INT64)) if x.type.is_wide else x


def compare(b: Builder, operator: str, x: Int, y: Int) -> str:
    x, y = exact(b, x), exact(b, y)
    word = "i128" if x.type.is_wide or y.type.is_wide else "i64"
    predicate = PREDICATES[operator]
    if short_words.are_unsigned(b, x, y) and b.is_target:
        predicate = predicate.replace("s", "u")
    return b.op(f"icmp {predicate} {word} {resized(b, x, word)}, {resized(b, y, word)}")


def binary(b: Builder, operator: str, x: Int, y: Int, result: IntType) -> Int:
    """Return the result of any operator but `/` and `**`."""
    short_words.check_operands(b, operator, x, y)
    needed = ranges.bounds(operator, x.type, y.type)
    if b.is_target:
        return Int(result, _in_32_bits(b, operator, x, y, may_wrap=not needed.within(INT32)))
    room = INT128 if x.type.is_wide or y.type.is_wide or result.is_wide else INT64
    operation = _Operation(b, word_of(room), may_overflow=not needed.within(room))
    if operator in ("+", "-", "*"):
        ref = operation.arithmetic(operator, x, y)
    elif operator in ranges.BITWISE:
        ref = operation.bitwise(operator, x, y)
    elif operator in ("<<", ">>"):
        ref = operation.shift(operator, x, y)
    else:
        ref = operation.division(operator, x, y)
    held = WRAPPING if needed.wraps and room.is_wide else ranges.clamped(needed, room)
    if room.is_wide and not held.is_wide:
        ref = b.op(f"trunc i128 {ref} to i64")
    return converted(b, Int(held, ref, operation.lost if held.wraps else "0"), result)


def _in_32_bits(b: Builder, operator: str, x: Int, y: Int, may_wrap: bool) -> str:
    low, high, _ = y.type
    if short_words.is_mask(operator, y):
        return b.op(f"and i64 {x.ref}, {low - 1}")
    if operator == "//" and low == high > 0 and low.bit_count() == 1:
        operator, y = ">>", integer(low.bit_length() - 1)
    if operator in ("//", "%"):
        return _divided(b, operator, x, y)
    shifts = {"<<": "shl", ">>": "lshr" if x.type.low >= 0 else "ashr"}
    instruction = shifts.get(operator) or INSTRUCTIONS[operator]
    if (
        operator in ("+", "-", "*")
        and not may_wrap
        and x.type.within(INT32)
        and y.type.within(INT32)
    ):
        instruction += " nsw"
    return b.op(f"{instruction} i64 {x.ref}, {y.ref}")


def power(b: Builder, x: Int, exponent: int, result: IntType) -> Int:
    """Return an integer to a constant power, by squaring."""

    def times(one: Int, other: Int) -> Int:
        product = ranges.result("*", one.type, other.type, masked=result.is_wide)
        return binary(b, "*", one, other, product)

    product = x if exponent else Int(IntType(1, 1), "1")
    for bit in f"{exponent:b}"[1:]:
        product = times(product, product)
        if bit == "1":
            product = times(product, x)
    return converted(b, product, result)


def variable_power(b: Builder, x: Int, y: Int) -> Int:
    """Return an integer to a power that is not negative, in 64 bits."""
    # Only 0, 1 and -1 have a 64th power that fits, and then only its parity matters.
    is_short = b.op(f"icmp slt i64 {y.ref}, 64")
    times = b.select(is_short, "i64", y.ref, b.op(f"or i64 {b.op(f'and i64 {y.ref}, 1')}, 64"))
    slot = b.slot("i64")
    b.do(f"store i64 1, ptr {slot}")
    with b.repeat(times):
        product = binary(b, "*", Int(INT64, b.op(f"load i64, ptr {slot}")), x, INT64)
        b.do(f"store i64 {product.ref}, ptr {slot}")
    return Int(INT64, b.op(f"load i64, ptr {slot}"))


class _Operation:
    """One operator, worked out in one size of word."""

    def __init__(self, b: Builder, word: str, may_overflow: bool) -> None:
        self.b = b
        self.word = word
        self.bits = int(word[1:])
        self.may_overflow = may_overflow
        self.lost = "0"

    def op(self, instruction: str, x: str, y: str | int) -> str:
        return self.b.op(f"{instruction} {self.word} {x}, {y}")

    def refs(self, x: Int, y: Int) -> tuple[str, str]:
        return resized(self.b, x, self.word), resized(self.b, y, self.word)

    def loses(self, *statuses: str) -> None:
        """Note that the result has lost bits if any of these is not 0. The first one is kept."""
        for status in statuses:
            if self.lost == "0":
                self.lost = status
            elif status != "0":
                is_lost = self.b.op(f"icmp ne i32 {self.lost}, 0")
                self.lost = self.b.select(is_lost, "i32", self.lost, status)

    def overflows_if(self, condition: str) -> None:
        if self.bits == 64:
            self.b.raise_if(condition, OverflowError, TOO_LARGE)
        else:
            self.loses(self.b.select(condition, "i32", self.b.error(OverflowError, TOO_LARGE), "0"))

    def arithmetic(self, operator: str, x: Int, y: Int) -> str:
        b = self.b
        name = INSTRUCTIONS[operator]
        self.loses(x.lost, y.lost)
        if not self.may_overflow:
            return self.op(f"{name} nsw", *self.refs(x, y))
        if operator == "*" and self.bits == 128:  # LLVM's own check may call a C library
            product = b.op(f"mul i256 {resized(b, x, 'i256')}, {resized(b, y, 'i256')}")
            low = b.op(f"trunc i256 {product} to i128")
            self.overflows_if(b.op(f"icmp ne i256 {product}, {b.op(f'sext i128 {low} to i256')}"))
            return self.op("mul", *self.refs(x, y))
        pair = f"{{{self.word}, i1}}"
        operands = [f"{self.word} {ref}" for ref in self.refs(x, y)]
        outcome = b.call(pair, f"llvm.s{name}.with.overflow.{self.word}", *operands)
        self.overflows_if(b.op(f"extractvalue {pair} {outcome}, 1"))
        return b.op(f"extractvalue {pair} {outcome}, 0")

    def bitwise(self, operator: str, x: Int, y: Int) -> str:
        left, right = self.refs(x, y)
        if operator == "&" and self.may_overflow:
            self.loses(self.unless_masked(x, y, right), self.unless_masked(y, x, left))
        elif operator != "&":
            self.loses(x.lost, y.lost)
        return self.op(INSTRUCTIONS[operator], left, right)

    def unless_masked(self, value: Int, mask: Int, mask_ref: str) -> str:
        """Return what a value has lost, or 0 if the mask clears all such bits."""
        b = self.b
        if value.lost == "0":
            return "0"
        clears = b.both(self.op("icmp sge", mask_ref, 0), b.op(f"icmp eq i32 {mask.lost}, 0"))
        return b.select(clears, "i32", "0", value.lost)

    def shift(self, operator: str, x: Int, y: Int) -> str:
        b = self.b
        y = exact(b, y)
        if operator == ">>":
            x = exact(b, x)
        self.loses(x.lost)
        value, count = self.refs(x, y)
        if y.type.low < 0:
            b.raise_if(self.op("icmp slt", count, 0), ValueError, "negative shift count")
        is_short = "true"
        if y.type.high >= self.bits:
            is_short = self.op("icmp slt", count, self.bits)
            count = b.select(is_short, self.word, count, str(self.bits - 1))
        if operator == ">>":
            return self.op("ashr", value, count)
        shifted = b.select(is_short, self.word, self.op("shl", value, count), "0")
        if self.may_overflow:
            self.overflows_if(self.op("icmp ne", self.op("ashr", shifted, count), value))
        return shifted

    def division(self, operator: str, x: Int, y: Int) -> str:
        """Return `x // y` or `x % y`."""
        b = self.b
        y = exact(b, y)
        if operator == "//":
            x = exact(b, x)
        dividend, divisor = self.refs(x, y)
        low, high, _ = y.type
        if low == high > 0 and low.bit_count() == 1:
            if operator == "%":
                return self.op("and", dividend, low - 1)
            return self.op("ashr", dividend, low.bit_length() - 1)
        if low <= 0 <= high:
            b.raise_if(self.op("icmp eq", divisor, 0), ZeroDivisionError, "division by zero")
        if operator == "//" and self.may_overflow:
            is_least = self.op("icmp eq", dividend, -(2 ** (self.bits - 1)))
            b.raise_if(b.both(is_least, self.op("icmp eq", divisor, -1)), OverflowError, TOO_LARGE)
        if self.bits == 64:
            return _divided(b, operator, x, y)
        if operator == "//" or low == high:
            return self.wide_division(operator, exact(b, x), y)
        # Bits that a dividend has lost do not matter to a power of two.
        below = self.op("sub", divisor, 1)
        has_one_bit = self.op("icmp eq", self.op("and", divisor, below), 0)
        return b.unless(
            b.negated(b.both(has_one_bit, self.op("icmp sgt", divisor, 0))),
            self.word,
            lambda: self.wide_division(operator, exact(b, x), y),
            lambda: self.op("and", dividend, below),
        )

    def wide_division(self, operator: str, x: Int, y: Int) -> str:
        """Divide in 64 bits if the values allow it, and otherwise have Python do it."""
        b = self.b
        is_unsigned = x.type.low >= 0 and y.type.low >= 0
        limit = UINT64 if is_unsigned else IntType(-INT64.high, INT64.high)

        def in_64_bits() -> str:
            dividend, divisor = resized(b, x, "i64"), resized(b, y, "i64")
            if is_unsigned:
                ref = b.op(f"{'urem' if operator == '%' else 'udiv'} i64 {dividend}, {divisor}")
                return b.op(f"zext i64 {ref} to i128")
            left = Int(ranges.clamped(x.type, limit), dividend)
            right = Int(ranges.clamped(y.type, limit), divisor)
            return b.op(f"sext i64 {_divided(b, operator, left, right)} to i128")

        def in_128_bits() -> str:
            function = "modulo" if operator == "%" else "floor_divide"
            return b.call("i128", function, *(f"i128 {ref}" for ref in self.refs(x, y)))

        is_large = b.op(f"or i1 {outside(b, x, limit)}, {outside(b, y, limit)}")
        return b.unless(is_large, "i128", in_128_bits, in_64_bits)


def _divided(b: Builder, operator: str, x: Int, y: Int) -> str:
    """Divide in 64 bits. Python rounds a quotient down, where LLVM rounds it towards zero."""
    if x.type.low >= 0 and y.type.low >= 0:
        return b.op(f"{'urem' if operator == '%' else 'udiv'} i64 {x.ref}, {y.ref}")
    divisor = y.ref
    if operator == "%" and x.type.low == INT64.low and y.type.low < 0 and not b.is_target:
        # The host would trap on the quotient, and 1 gives the same remainder.
        divisor = b.select(b.op(f"icmp eq i64 {divisor}, -1"), "i64", "1", divisor)
    rest = b.op(f"srem i64 {x.ref}, {divisor}")
    truncated = rest if operator == "%" else b.op(f"sdiv i64 {x.ref}, {divisor}")

    def floored() -> str:
        moved = b.op(f"add i64 {truncated}, {divisor if operator == '%' else -1}")
        return b.select(b.op(f"icmp eq i64 {rest}, 0"), "i64", truncated, moved)

    # Testing the dividend of a quotient spares a core the remainder, unless the signs differ.
    signed = rest if operator == "%" else x.ref
    signs_differ = b.op(f"icmp slt i64 {b.op(f'xor i64 {signed}, {divisor}')}, 0")
    if b.is_target:
        return b.unless(signs_differ, "i64", floored, lambda: truncated)
    return b.select(signs_differ, "i64", floored(), truncated)
