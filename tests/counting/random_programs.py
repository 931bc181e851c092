"""Write random kernels, and arguments for them.

Every operator has an operand that is not a constant, or else two literals, and a loop's limit is
simple or a call. So what is counted is what runs, with no need to know what the compiler folds.
"""

import math
import random

import numpy as np

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
EDGES = [2**bits + step for bits in (7, 8, 15, 16, 31, 32, 53, 62, 63, 64) for step in (-1, 0, 1)]
SPECIALS = [0.0, -0.0, math.inf, -math.inf, math.nan, 5e-324, 1e308, -1e308, 2.0**53, -(2.0**63)]
SPECIALS += [2.0**63, 2.0**64, 65504.0, 65520.0, 6e-8, 0.5, 1.5, 2.5, -0.5, 255.5]
MASKS = ["& 0xFF", "& 0xFFFFFFFF", "& 0xFFFFFFFFFFFFFFFF", "% 2**16", "% 2**64"]
FUNCTIONS = ["sqrt", "exp", "log", "log2", "log1p", "sin", "tan", "acos", "cosh", "tanh", "fabs"]
COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
EXTRAS = ["slices", "keywords", "casts", "unrolling", "powers", "large", "from_end"]
PARAMETERS = "a, b, u, m, i, j, x, y"  # two integer arrays, a float array, a matrix, four numbers


class Program:
    """The text of a kernel `main` and a kernel `inner` that it calls, and the types it takes.

    Each program has only some `extras`, so that one of them cannot hide the faults of another.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.extras = [each for each in EXTRAS if self.chance(0.6)]
        self.extras += ["mixing"] * self.chance(0.3)  # a program with it cannot be counted
        self.dtypes = [self.pick(*INTEGERS), self.pick(*INTEGERS, "bool"), self.pick(*FLOATS)]
        self.dtypes.append(self.pick(*INTEGERS, *FLOATS))
        self.scalar = self.pick(*INTEGERS)
        self.takes_int = self.chance(0.2)  # Python's own, whose size decides its type
        self.is_strided = self.chance(0.3)
        self.names = 0
        self.counters = []  # the variables of the enclosing loops
        self.constants = []  # those of the unrolled ones
        self.may_call = False
        self.text = self.function("inner", "k=3, z=0.5, extra=None" * self.has("keywords"), 2)
        self.may_call = True
        self.text += self.function("main", "", 5)

    def has(self, extra):
        return extra in self.extras

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def form(self, forms, depth):
        """Return one of some forms, each `{field}` of it filled by the method of that name."""
        writer = self

        class Fields(dict):
            def __missing__(self, name):
                return getattr(writer, name)(depth - 1)

        return self.pick(*forms).format_map(Fields())

    def new_name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def literal(self, _=0):
        if self.constants and self.chance(0.5):
            return self.pick("{}", "({} * 2)").format(self.pick(*self.constants))
        if self.chance(0.1):
            edge = self.pick(*(edge for edge in EDGES if self.has("large") or edge < 2**63))
            return f"({self.pick(edge, -edge)})"
        return self.pick("1", "2", "3", "5", "8", "100", "(-1)", "(-7)", "(3 * 4)")

    def decimal(self, _=0):
        return self.pick("0.5", "2.0", "0.1", "(-3.25)", "1e10", "(1 / 3)")

    def index(self, depth):
        forms = ["0", "1", "2", "{whole} % 3", "{whole} % 3", *self.counters]
        forms += ["-1", "-3"] * self.has("from_end")
        return self.form(["{whole} % 7 - 1"] if self.chance(0.03) else forms, min(depth, 1))

    def column(self, _=0):
        return self.pick("0", "1", "2", "j % 3")

    def element(self, depth):
        forms = ["a[{index}]", "b[{index}]"]
        if self.dtypes[3] in INTEGERS:
            forms += ["m[{index}, {column}]", "m[{index}][{column}]"]
        return self.form(forms, depth)

    def whole(self, depth):
        if depth <= 0:
            return self.form(["i", "j", "k", "{element}", "{element}", *self.counters], 0)
        operator = self.pick("+", "-", "*", "+", "-", "*", "//", "%", "&", "|", "^")
        forms = [f"({{whole}} {operator} {{whole}})"] * 5
        forms += [f"({{whole}} {operator} {{literal}})", f"({{literal}} {operator} {{whole}})"] * 2
        forms += ["({whole} << {distance})", "({whole} >> {distance})", "{masked}", "{masked}"]
        forms += ["(-{whole})", "(~int({whole}))", "abs({whole})", "{element}", "len(a)"]
        forms += ["min({whole}, {whole})", "max({whole}, {literal}, {whole})", "int({test})"]
        forms += ["({whole} if {test} else {literal})", "({whole} or {whole})"]
        forms += [self.pick("int", "round", "math.floor", "math.ceil") + "({real})"]
        forms += ["(int({whole}), int({whole}), 7)[{index}]"]
        forms += [f"({{test}} {self.pick(*'+-&|^')} {{test}})"]
        forms += [
            f"({{modular}} {self.pick('% 1000003', '& {whole}', '% {whole}', '>> 32 & 255')})"
        ]
        if self.has("casts"):
            forms += [f"np.{self.pick(*INTEGERS)}({self.pick('{whole}', '{masked}', '{real}')})"]
        if self.has("powers"):
            forms += [self.pick("({whole} ** 2)", "({whole} ** 5)", "(2 ** ({whole} % 70))")]
            forms += ["({whole} ** ({whole} % 40))"]
        if self.has("slices"):
            forms += ["len(a[{part}])"]
        return self.form(forms, depth)

    def distance(self, depth):
        forms = ["1", "7", "31", "({whole} % 9)", "({whole} % 67 - 1)"]
        return self.form(forms + ["64"] * self.has("large"), min(depth, 1))

    def modular(self, depth):
        """Return arithmetic whose low bits need only the low bits of its operands."""
        if depth <= 0:
            return self.whole(0)
        forms = [f"({{modular}} {operator} {{modular}})" for operator in "+-*^|*"]
        forms += ["({modular} << {distance})", "({modular} * {literal})", "(-{modular})"]
        forms += ["({modular} * 0x9E3779B97F4A7C15)"] * self.has("large")
        return self.form(forms, depth)

    def mask(self, _=0):
        return self.pick(*(MASKS if self.has("large") else MASKS[:2]))

    def masked(self, depth):
        return self.form(["({modular} {mask})"], depth + 2)

    def real(self, depth):
        if depth <= 0:
            forms = ["x", "y", "z", "u[{index}]"]
            return self.form(forms + ["m[{index}, {column}]"] * (self.dtypes[3] in FLOATS), 0)
        operator = self.pick("+", "-", "*", "/", "+", "-", "*", "/", "//", "%")
        forms = [f"({{real}} {operator} {other})" for other in ("{real}", "{number}", "{decimal}")]
        forms += [f"({{number}} {operator} {{real}})"]
        forms *= 2
        forms += ["({whole} / {whole})", "float({number})", "(-{real})", "abs({real})"]
        forms += ["min({real}, {real})", "max({real}, {decimal})", "math.atan2({real}, {number})"]
        forms += ["({real} if {test} else {real})", f"math.{self.pick(*FUNCTIONS)}({{number}})"]
        forms += [self.pick("({real} ** 2)", "({real} ** 3)", "(abs({real}) ** {real})")]
        forms += ["np.sqrt({real})"]
        if self.has("casts"):
            forms += [f"np.{self.pick(*FLOATS)}({{real}})"]
        return self.form(forms, depth)

    def number(self, depth):
        """Return an integer or a float or, with `mixing`, what is either as the run decides."""
        forms = ["{whole}", "{real}"]
        if self.has("mixing"):
            forms += ["w", "w"]
        if self.has("mixing") and depth > 0:
            forms += [f"({{number}} {self.pick('+', '-', '*', '/', '//', '%')} {{number}})"] * 3
            forms += ["({number} if {test} else {number})", "max({number}, {number})"]
            forms += ["abs({number})", "(-{number})", "({number} and {number})"]
            forms += ["(2 ** -({whole} % 5))", "({number} ** 2)"]
        return self.form(forms, depth + (not self.has("mixing")))

    def test(self, depth):
        first, second = self.pick(*COMPARISONS), self.pick(*COMPARISONS)
        forms = [f"({{whole}} {first} {{whole}})", f"({{whole}} {first} {{literal}})"]
        forms += [f"({{number}} {first} {{real}})", f"({{real}} {first} {{whole}})"]
        if depth > 0:
            forms += ["({test} and {test})", "({test} or {test} or {test})", "(not {test})"]
            forms += [f"({{whole}} {first} {{number}} {second} {{real}})", "({whole} & 1)"]
            forms += ["math.isnan({real})"]
        return self.form(forms, depth)

    def part(self, _=0):
        start, stop = (self.pick("", "", "1", "-2", "9", "i % 9 - 4", "j % 3") for _ in range(2))
        return f"{start}:{stop}:{self.pick('', '', '2', '-1', '-2', 'j % 4 - 1')}"

    def call(self, depth):
        forms = [
            "inner(a, b, u, m, {whole}, j, {real}, y)",
            "inner(b, a, u, m, i, {literal}, y, x)",
        ]
        if self.has("keywords"):
            forms += ["inner(a, b, u, m, i, j, z={real}, y={real}, x=x, k={whole})"]
            forms += ["inner(a, b, u, m, i, j, x, y, extra={whole})"]
        return self.form(forms, depth)

    def simple_statement(self):
        forms = [
            f"{self.pick('i', 'j', 'k')} = {{whole}}",
            f"{self.pick('x', 'y', 'z')} = {{real}}",
        ]
        forms += [f"{self.pick('i', 'k')} {self.pick(*'+-*^|&%', '//')}= {{whole}}"]
        forms += [f"{self.pick('x', 'z', 'u[{index}]')} {self.pick(*'+-*/')}= {{real}}"]
        forms += ["{element} = {whole} % 100", "{element} = {number}", "u[{index}] = {number}"]
        forms += [f"{{element}} {self.pick(*'+-^&')}= {{whole}}", "m[{index}, {column}] = {masked}"]
        forms += ["i, x, j = j, {real}, {whole}", "h = h * {literal} + {modular}", "k = h {mask}"]
        forms += [
            self.pick(f"u = np.full(4, {{real}}, np.{self.dtypes[2]})", "a = np.zeros_like(a)")
        ]
        forms += ["u, v = v, u", *["k, z, v = {call}"] * 2 * self.may_call]
        forms += [self.pick("t = u; x = t[1]", "t = (i, a); j = t[1][0]", "t = {whole}; k = t")]
        if self.has("mixing"):
            forms += ["w = {number}", "w += {number}"]
        if self.has("slices"):
            forms += ["u[{part}] = {number}", "u[1:] = u[:-1]", "u[::-1] = u", "a = a[::-1]"]
            forms += ["a[:3] = b[-3:]", "m[{index}] = m[:, {column}]", "u[:3] = m[{index}]"]
            forms += ["m[{part}, {part}] = {whole} % 100", "m = m[::-1, ::-1]"]
            forms += ["i, j, k = a[2:]", "u[2], u[0], x, u[1] = u"]
            forms += [f"v = np.full(9, {{real}}, np.{self.dtypes[2]})[7:0:-2]"]
        return self.form(forms, self.pick(2, 2, 3))

    def suite(self, length, depth, in_loop):
        return [line for _ in range(length) for line in self.statement(depth, in_loop)]

    def block(self, heading, depth, in_loop, first=()):
        body = [*first, *self.suite(self.pick(1, 2), depth - 1, in_loop)]
        return [heading, *(f"    {line}" for line in body)]

    def statement(self, depth, in_loop):
        if self.chance(0.25 if in_loop else 0.04):
            jumps = ["break", "continue"] * 3 * in_loop + [self.result] * 2 + ["raise KeyError"]
            return [f"if {self.test(1)}:", f"    {self.pick(*jumps)}"]
        if depth <= 0 or self.chance(0.5):
            return [self.simple_statement()]
        if self.chance(0.25):
            return self.inner_loop()
        if self.chance(0.6):
            return self.loop(depth)
        lines = self.block(f"if {self.test(2)}:", depth, in_loop)
        for heading in f"elif {self.test(1)}:", "else:":
            lines += self.block(heading, depth, in_loop) if self.chance(0.4) else []
        return lines

    def inner_loop(self):
        """Return a loop of sums and a store, whose checks the compiler may move to its end."""
        forms = ["i += a[n0]", "k -= a[n0] * b[n0]", "j = j + {whole} % 100", "i = i - b[n0]"]
        forms += ["if {test}: k += 1", "if a[n0] > 9: break", "x = {real}"]
        stores = ["a[n0] = {whole}", "b[n0] += a[n0]", "a[n0] = a[n0 - 1] * b[n0]", "k += b[n0]"]
        body = [self.form(each, 2) for each in [forms] * self.pick(0, 1, 2) + [stores]]
        return ["for n0 in range(1, len(a)):", *(f"    {line}" for line in body)]

    def loop(self, depth):
        if self.has("unrolling") and self.chance(0.3):
            c = self.new_name("c")
            self.constants.append(c)
            first = self.block(f"if {c} > 1:", depth, True) if self.chance(0.5) else []
            lines = self.block(f"for {c} in {self.pick('(2, -3)', 'TAPS')}:", depth, True, first)
            self.constants.pop()
            return lines + [f"k = {c}"] * self.chance(0.3)
        n = self.new_name("n")
        before, first = [], []
        headings = ["range(3)", "range(len(m) - 1, -1, -1)", "range(int({whole} % 4))"]
        headings += ["range(0, 3, {whole} % 3 + 1)"]
        heading = f"for {n} in {self.form(headings, 1)}:"
        if self.chance(0.2):
            before, heading, first = [f"{n} = -1"], f"while {n} < 2:", [f"{n} += 1"]
        elif self.chance(0.3):
            forms = ["enumerate(a)", "enumerate(b)", *["enumerate(a[{part}])"] * self.has("slices")]
            heading = f"for {n}, j in {self.form(forms, 1)}:"
        elif self.chance(0.2):
            heading = f"for {n}, (k, y) in enumerate(zip(b, v)):"
        self.counters.append(n)
        lines = self.block(heading, depth, True, first)
        self.counters.pop()
        return before + lines

    def function(self, name, defaults, length):
        self.result = f"return i ^ (h & 0xFF), x, {self.pick('u', 'v')}"
        if name == "main":
            self.result = f"return i, j, k, x, y, z, w, h {self.mask()}, a, u, v, m"
            for left, right in ("x", "u[0]"), ("y", "i"), ("j", "a[0]"):
                self.result += f", {left} {self.pick(*COMPARISONS)} {right}"
        lines = ["w = 0", "h = 17", "v = u"]
        if self.chance(0.3):  # if the first array were freed too soon, the second would overlay it
            made = f"np.full(4, {{}}, np.{self.dtypes[2]})"
            lines += [f"v = {made.format('y')}", f"t = {made.format('x')}"]
        lines += ["if extra is not None:", "    k += extra"] if defaults else ["k = 3", "z = 0.5"]
        lines += [*self.suite(length, 2, in_loop=False), self.result]
        heading = f"def {name}({PARAMETERS}, {defaults}):"
        return "\n    ".join([f"\n\n@kernel\n{heading}", *lines]) + "\n"

    def arguments(self, seed):
        """Return arguments of the program's types. Some runs have no extreme value, some many."""
        draw = random.Random(seed)
        wildness = draw.choice([0, 0, 0.1, 0.5])

        def value(dtype):
            is_wild = draw.random() < wildness
            if dtype == "bool":
                return draw.random() < 0.7
            if dtype in FLOATS:
                return draw.choice(SPECIALS) if is_wild else draw.uniform(-3, 9)
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            wild = [0, -1, low, high, draw.randint(low, high), *draw.sample(EDGES, 2)]
            number = draw.choice(wild) * draw.choice([1, -1]) if is_wild else draw.randint(-4, 20)
            return min(max(number, low), high)

        def array(dtype, *shape):
            with np.errstate(over="ignore"):
                made = np.array([value(dtype) for _ in range(math.prod(shape))], dtype)
            return (made.repeat(2)[::-2] if self.is_strided else made).reshape(shape)

        arrays = map(array, self.dtypes[:3], (5, 5, 4))
        second_type = int if self.takes_int else np.dtype(self.scalar).type
        integers = np.int64(value("int64")), second_type(value(self.scalar))
        return *arrays, array(self.dtypes[3], 3, 3), *integers, value("float64"), value("float64")


def float_program(seed):
    """Return the text of a kernel that has only the operations that a format rounds exactly."""
    draw = random.Random(seed)

    def operand(depth):
        return operation(depth) if depth > 0 else draw.choice(["x", "y", "u[n]", "u[0]"])

    def operation(depth):
        x, y = (operand(depth - draw.randint(1, 2)) for _ in range(2))
        operator = draw.choice("+-*/")
        other = draw.choice(["0.1", "0.75", "1000.0", "3", "70000", "n"])
        forms = [f"({x} {operator} {y})"] * 4 + [f"({x} {operator} {other})"] * 2
        return draw.choice([*forms, f"(-{x})", f"math.sqrt(abs({x}))"])

    targets = [draw.choice(["x", "y", "out[n, 0]"]) for _ in range(3)] + ["out[n, 1]"]
    lines = [f"        {target} = {operation(draw.randint(1, 2))}\n" for target in targets]
    heading = "@kernel\ndef main(u, out, x, y):\n    for n in range(len(u)):\n"
    return heading + "".join(lines) + "    return x, y\n"
