"""Run a kernel's source in CPython, with elements read as Python's numbers, and count it."""

import ast
import math
import operator
from collections import Counter
from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import numpy as np
from counting.random_programs import FLOATS, INTEGERS

# Python's function for each operator, and how it is counted on integers and on floats.
OPERATORS = {
    "Add": (operator.add, "int_add", "add"),
    "Sub": (operator.sub, "int_add", "add"),
    "Mult": (operator.mul, "int_mul", "mul"),
    "Div": (operator.truediv, "div", "div"),
    "FloorDiv": (operator.floordiv, "int_div", "div"),
    "Mod": (operator.mod, "int_div", "div mul add"),
    "Pow": (operator.pow, "pow", "pow"),
    "LShift": (operator.lshift, "int_shift", None),
    "RShift": (operator.rshift, "int_shift", None),
    "BitAnd": (operator.and_, "int_logic", None),
    "BitOr": (operator.or_, "int_logic", None),
    "BitXor": (operator.xor, "int_logic", None),
    "USub": (operator.neg, "int_add", "add"),
    "Invert": (operator.invert, "int_logic", None),
    "abs": (abs, "int_compare int_add", "abs"),
    "np.sqrt": (lambda x: math.nan if x < 0 else math.sqrt(x), "sqrt", "sqrt"),
    "math.isnan": (math.isnan, "compare", "compare"),
    "math.fabs": (math.fabs, "abs", "abs"),
    **{name: (function, "", "") for name, function in [("int", int), ("round", round)]},
    **{f"math.{name}": (getattr(math, name), "", "") for name in ("floor", "ceil")},
    **{
        f"math.{name}": (getattr(math, name), kinds, kinds)
        for kinds, names in {
            "sqrt": "sqrt",
            "exp": "exp",
            "log": "log log2 log1p",
            "trig": "sin tan acos cosh tanh",
            "div trig": "atan2",
        }.items()
        for name in names.split()
    },
}
COMPARISONS = {"Lt": "lt", "LtE": "le", "Eq": "eq", "NotEq": "ne", "Gt": "gt", "GtE": "ge"}
MODULAR = ("Add", "Sub", "Mult", "LShift", "BitAnd", "BitOr", "BitXor", "USub")
MASKS = {("BitAnd", str(2**bits - 1)) for bits in (8, 32, 64)}
MASKS |= {("Mod", f"2 ** {bits}") for bits in (16, 64)}
HASH = "h"  # the variable whose value only ever reaches a mask


class TooLong(Exception):
    """An integer has grown so long that Python would take too much time."""


class FromEnd(int):
    """A negative index that was written as a literal."""


def fits(number, bits):
    return -(2 ** (bits - 1)) <= number < 2 ** (bits - 1)


def cast(dtype, number):
    """Return what an element would hold. NumPy raises if a Python number does not fit."""
    with np.errstate(over="ignore"):
        return np.array(int(number) if dtype.kind in "iu" else number, dtype).item()


class Elements:
    """An array whose elements are Python's numbers."""

    def __init__(self, array):
        self.array = array

    def __len__(self):
        return len(self.array)

    def __iter__(self):
        return (self[position] for position in range(len(self)))

    def place(self, index):
        indices = index if isinstance(index, tuple) else (index,)
        if any(type(each) is int and each < 0 for each in indices):
            raise IndexError
        return self.array[*(int(each) if isinstance(each, int) else each for each in indices), ...]

    def __getitem__(self, index):
        place = self.place(index)
        return Elements(place) if place.ndim else place.item()

    def __setitem__(self, index, value):
        place = self.place(index)
        if isinstance(value, Elements):
            place[...] = [cast(place.dtype, number) for number in value]
        else:
            place[...] = cast(place.dtype, value)


def is_literal(node):
    """The variable of an unrolled loop, whose name starts with c, is as good as a literal."""
    return all(part.id.startswith("c") for part in ast.walk(node) if isinstance(part, ast.Name))


class Calls(ast.NodeTransformer):
    """Turns each operator into a call to the `Interpreter`, which is named `run`."""

    def __init__(self):
        self.masked = set()  # the nodes whose value goes straight to a mask

    def call(self, method, node, *arguments):
        nodes = [each if isinstance(each, ast.AST) else ast.Constant(each) for each in arguments]
        function = ast.Attribute(ast.Name("run", ast.Load()), method, ast.Load())
        return ast.copy_location(ast.Call(function, [ast.Constant(node.lineno), *nodes], []), node)

    def operation(self, node, name, *operands):
        is_masked = node in self.masked and name in MODULAR
        if is_masked:
            self.masked.update(operands[:1] if name == "LShift" else operands)
        return self.call("operate", node, name, is_masked, *map(self.visit, operands))

    def visit_BinOp(self, node):
        if is_literal(node):
            return node
        name = type(node.op).__name__
        if (name, ast.unparse(node.right)) in MASKS:
            self.masked.add(node.left)
        if name == "Pow" and isinstance(node.right, ast.Constant):
            return self.call("multiply_out", node, self.visit(node.left), node.right)
        if name == "Pow" and ast.unparse(node.left) == "2":
            return self.call("power_of_two", node, self.visit(node.right))
        return self.operation(node, name, node.left, node.right)

    def visit_UnaryOp(self, node):
        if is_literal(node) or isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return self.operation(node, type(node.op).__name__, node.operand)

    def visit_Call(self, node):
        if (name := ast.unparse(node.func)) in OPERATORS:
            return self.operation(node, name, *node.args)
        return self.generic_visit(node)

    def visit_Compare(self, node):
        if is_literal(node) or isinstance(node.ops[0], ast.IsNot):
            return node
        names = tuple(COMPARISONS[type(each).__name__] for each in node.ops)
        operands = [self.later(operand) for operand in (node.left, *node.comparators)]
        return self.call("compare", node, names, *operands)

    def visit_Subscript(self, node):
        self.generic_visit(node)
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if isinstance(indices[0], ast.UnaryOp):
            indices[0] = ast.Call(ast.Name("FromEnd", ast.Load()), [indices[0]], [])
            node.slice = node.slice if len(indices) > 1 else indices[0]
        return node

    def visit_Assign(self, node):
        if ast.unparse(node.targets[0]) == HASH:
            self.masked.add(node.value)
        return self.generic_visit(node)

    def visit_AugAssign(self, node):
        name = type(node.op).__name__
        if isinstance(node.target, ast.Name):
            value = self.operation(node, name, ast.Name(node.target.id, ast.Load()), node.value)
            return ast.copy_location(ast.Assign([node.target], value), node)
        target = self.visit(node.target)
        update = self.call("update", node, name, target.value, target.slice, self.later(node.value))
        return ast.copy_location(ast.Expr(update), node)

    def later(self, node):
        return ast.Lambda(ast.arguments([], [], None, [], [], None, []), self.visit(node))


def instrumented(text, file):
    return compile(ast.fix_missing_locations(Calls().visit(ast.parse(text))), file, "exec")


class Interpreter:
    """One run. It notes each line on which a kernel would be right to raise `OverflowError`."""

    def __init__(self, code):
        self.counts = Counter()
        self.too_large = set()
        casts = {name: partial(cast, np.dtype(name)) for name in INTEGERS + FLOATS}
        self.names = {"run": self, "FromEnd": FromEnd, "kernel": lambda function: function}
        self.names |= {"min": partial(self.extreme, "lt"), "max": partial(self.extreme, "gt")}
        self.names["zip"] = self.zip
        self.names["np"] = SimpleNamespace(
            **casts,
            full=lambda n, x, to: Elements(np.full(n, to(x), *to.args)),
            zeros_like=lambda a: Elements(np.zeros_like(a.array)),
        )
        exec(code, self.names)

    def main(self, *args):
        given = [Elements(a) if np.ndim(a) else np.asarray(a).item() for a in args]
        results = self.names["main"](*given)
        return tuple(each.array if isinstance(each, Elements) else each for each in results)

    def operate(self, line, name, is_masked, *operands):
        function, on_integers, on_floats = OPERATORS[name]
        integers = [operand for operand in operands if isinstance(operand, int)]
        self.counts.update((on_integers if len(integers) == len(operands) else on_floats).split())
        result = function(*operands)
        if isinstance(result, int):
            if result.bit_length() > 10_000:
                raise TooLong
            bits = 64 if all(fits(integer, 64) for integer in integers) else 128
            if not is_masked and not fits(result, 64 if name == "Pow" else bits):
                self.too_large.add(line)
        return result

    def multiply_out(self, line, base, exponent):
        product = base
        for bit in f"{exponent:b}"[1:]:
            product = self.operate(line, "Mult", False, product, product)
            if bit == "1":
                product = self.operate(line, "Mult", False, product, base)
        if abs(product) == math.inf and math.isfinite(base):
            raise OverflowError
        return product

    def power_of_two(self, line, exponent):
        return 2**exponent if exponent < 0 else self.operate(line, "LShift", False, 1, exponent)

    def update(self, line, name, array, index, operand):
        array[index] = self.operate(line, name, False, array[index], operand())

    def holds(self, name, x, y):
        self.counts["compare" if float in (type(x), type(y)) else "int_compare"] += 1
        return getattr(operator, name)(x, y)

    def compare(self, line, names, first, *others):
        x = first()
        for name, other in zip(names, others, strict=True):
            if not self.holds(name, x, x := other()):
                return False
        return True

    def zip(self, one, other):
        return ((one[k], other[k]) for k in range(self.extreme("lt", len(one), len(other))))

    def extreme(self, name, best, *others):
        for other in others:
            best = other if self.holds(name, other, best) else best
        return best


class Rounding(Interpreter):
    """A run of a float program in a format, with its overflows counted by line."""

    def __init__(self, code):
        super().__init__(code)
        self.overflows = Counter()

    def main(self, u, out, x, y):
        line = self.names["main"].__code__.co_firstlineno + 1  # after the decorator
        return super().main(u, out, self.rounded(line, x), self.rounded(line, y))

    def operate(self, line, name, is_masked, *operands):
        operands = [self.rounded(line, operand) for operand in operands]
        super().operate(line, name, is_masked, *operands)  # for Python's errors
        return self.result(line, name, operands)


class InNumPy(Rounding):
    def __init__(self, code, format):
        super().__init__(code)
        self.type = np.dtype(format).type

    def watching(self, line, function, *operands):
        """NumPy itself says whether a result overflows."""
        with np.errstate(all="ignore", over="call", call=lambda *_: self.overflows.update([line])):
            return float(function(*operands))

    def rounded(self, line, number):
        return self.watching(line, np.float64(number).astype, self.type)

    def result(self, line, name, operands):
        function = np.sqrt if name == "math.sqrt" else OPERATORS[name][0]
        return self.watching(line, function, *map(self.type, operands))


class InFractions(Rounding):
    def __init__(self, code, format):
        super().__init__(code)
        whole, fraction = map(int, format[1:].split("."))
        self.scale = 2**fraction
        self.limit = 2 ** (whole + fraction - 1)

    def rounded(self, line, number):
        if isinstance(number, int):  # fixed point takes an integer operand as it is
            return number
        steps = round(Fraction(number) * self.scale)
        saturated = min(max(steps, -self.limit), self.limit - 1)
        if saturated != steps:
            self.overflows[line] += 1
        return saturated / self.scale

    def result(self, line, name, operands):
        exact = [Fraction(operand) for operand in operands]
        if name != "math.sqrt":
            return self.rounded(line, OPERATORS[name][0](*exact))
        # The root of a whole number is never halfway between two.
        twice = math.isqrt(int(4 * exact[0] * self.scale**2))
        return self.rounded(line, Fraction((twice + 1) // 2, self.scale))
