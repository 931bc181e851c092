"""Reduce a function's syntax to the small language, or refuse what cannot be put in it."""

import ast
import builtins
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from archsim.counting import constants, library
from archsim.counting import language as lang
from archsim.counting.sources import MISSING, Source
from archsim.counting.values import ELEMENTS

MAX_UNROLLED_TRIPS = 256  # of all the loops of one kernel, since more are slow to compile
ADAPTERS: list[object] = [enumerate, zip, reversed]  # that make one iterable from others

KNOWABLE = type, FunctionType, BuiltinFunctionType, np.ufunc, type(np.zeros_like)  # callables

OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.UAdd: "+",
    ast.USub: "-",
    ast.Invert: "~",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def reduce(source: Source) -> lang.Program:
    """Return a kernel, and each that it calls, in the small language."""
    return _program(source, {})


def _program(source: Source, programs: dict[Source, lang.Program | None]) -> lang.Program:
    """`programs` has those that are done, and None for the callers, which are under way."""
    if source in programs:
        done = programs[source]
        return done or source.refuse(source.line, "recursion cannot be counted: write a loop")
    programs[source] = None
    reducer = _Statements(source, programs)
    reducer.program.body = reducer.suite(source.tree.body)
    programs[source] = reducer.program
    return reducer.program


class _Expressions:
    """Reduces the expressions of one function."""

    def __init__(self, source: Source, programs: dict[Source, lang.Program | None]) -> None:
        self.source = source
        self.programs = programs
        self.program = lang.Program(source)
        code = source.function.__code__
        self.locals = {*code.co_varnames, *code.co_cellvars}
        self.constants: dict[str, Any] = {}  # the variables of the loops that are being unrolled

    def refuse(self, node: ast.expr | ast.stmt, reason: str) -> NoReturn:
        self.source.refuse(node.lineno, reason)

    def uncountable(self, node: ast.expr | ast.stmt) -> NoReturn:
        text = ast.unparse(node).splitlines()[0]
        self.refuse(node, f"`{text}` cannot be counted: write it with loops over single elements")

    def operator(self, node: ast.expr | ast.stmt, operator: ast.AST) -> str:
        symbol = OPERATORS.get(type(operator)) or self.uncountable(node)
        self.program.masks |= symbol in ("&", "%")
        return symbol

    def outside(self, node: ast.expr) -> object:
        """Return the value of a dotted name from outside, or MISSING for anything else."""
        attributes: list[str] = []
        root = node
        while isinstance(root, ast.Attribute):
            attributes.insert(0, root.attr)
            root = root.value
        if not isinstance(root, ast.Name) or root.id in self.locals:
            return MISSING
        path = root.id, *attributes
        value = self.program.outside[path] = self.source.lookup(path)
        if value is MISSING:
            self.refuse(node, f"`{ast.unparse(node)}` is not defined")
        return value

    def constant(self, node: ast.expr, value: object) -> lang.Constant:
        plain = constants.plain(value)
        if plain is MISSING:
            hint = "use it by a dotted name" if isinstance(value, ModuleType) else "pass it in"
            self.refuse(node, f"`{ast.unparse(node)}` is not a number or a tuple of them: {hint}")
        return lang.Constant(plain, line=node.lineno)

    def optional(self, node: ast.expr | None) -> lang.Expression | None:
        return self.expression(node) if node else None

    def expression(self, node: ast.expr) -> lang.Expression:
        return constants.folded(self._unfolded(node), thoroughly=bool(self.constants))

    def _unfolded(self, node: ast.expr) -> lang.Expression:
        line = node.lineno
        match node:
            case ast.Name(name) if name in self.constants:
                return lang.Constant(self.constants[name], line=line)
            case ast.Name(name) if name in self.locals:
                return lang.Variable(name, line=line)
            case ast.Name():
                return self.constant(node, self.outside(node))
            case ast.Constant(value):
                return self.constant(node, value)
            case ast.BinOp(left, operator, right):
                symbol = self.operator(node, operator)
                return lang.Binary(symbol, self.expression(left), self.expression(right), line=line)
            case ast.Subscript():
                return self.subscript(node)
            case ast.Attribute(owner, name):
                if (outside := self.outside(node)) is not MISSING:
                    return self.constant(node, outside)
                return lang.Attribute(self.expression(owner), name, line=line)
            case ast.Tuple(items):
                return lang.Tuple([self.expression(item) for item in items], line=line)
            case ast.UnaryOp(sign, operand):
                return lang.Unary(self.operator(node, sign), self.expression(operand), line=line)
            case ast.BoolOp(word, operands):
                reduced = [self.expression(operand) for operand in operands]
                return lang.Logical(self.operator(node, word), reduced, line=line)
            case ast.Compare(operand, [ast.Is() | ast.IsNot() as test], [ast.Constant(None)]):
                return lang.IsNone(self.expression(operand), isinstance(test, ast.IsNot), line=line)
            case ast.Compare():
                return self.comparison(node)
            case ast.IfExp(condition, then, otherwise):
                return lang.Conditional(
                    *map(self.expression, (condition, then, otherwise)), line=line
                )
            case ast.Call():
                return self.call(node)
        self.uncountable(node)

    def subscript(self, node: ast.Subscript) -> lang.Subscript:
        indices: list[lang.Expression | lang.Slice] = []
        for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            if isinstance(index, ast.Slice):
                start, stop, step = map(self.optional, (index.lower, index.upper, index.step))
                indices.append(lang.Slice(start, stop, step))
            else:
                indices.append(self.expression(index))
        return lang.Subscript(self.expression(node.value), indices, node, line=node.lineno)

    def comparison(self, node: ast.Compare) -> lang.Expression:
        line = node.lineno
        left = self.expression(node.left)
        links: list[lang.Expression] = []
        for operator, written in zip(node.ops, node.comparators, strict=True):
            right = self.expression(written)
            again: lang.Expression | None = None
            if isinstance(right, lang.Variable | lang.Constant):
                again = self.expression(written)
            elif written is not node.comparators[-1]:
                right = lang.Kept(right, line=line)
                again = lang.Reused(right, line=line)
            link = lang.Compare(self.operator(node, operator), left, right, line=line)
            links.append(constants.folded(link, thoroughly=bool(self.constants)))
            left = again or right
        return lang.Logical("and", links, line=line) if len(links) > 1 else links[0]

    def call(self, node: ast.Call) -> lang.Expression:
        function = self.outside(node.func)
        line = node.lineno
        callee = getattr(function, "source", None)
        known = function if isinstance(function, KNOWABLE) else None
        is_own = isinstance(function, FunctionType) and known not in (
            *library.ALLOCATORS,
            *library.OF_BITS,
        )
        if known and is_own and self.source.is_plain:
            callee = Source.plain(known)
        if isinstance(callee, Source):
            return self.kernel_call(node, callee)
        if known in library.ALLOCATORS:
            return self.allocation(node, function)
        is_cast = isinstance(known, type) and issubclass(known, np.generic)
        is_power = known in (pow, math.pow)
        if not (is_cast or is_power or known in library.PYTHON or known in library.NUMPY):
            hint = "decorate it with @kernel" if is_own else f"a kernel may call {library.SUMMARY}"
            self.refuse(node, f"a call to `{ast.unparse(node.func)}` cannot be counted: {hint}")
        if node.keywords:
            self.refuse(node, f"give `{ast.unparse(node.func)}` its arguments by position")
        match node.args:
            case [ast.Constant(str(text))] if known is float:
                try:
                    return lang.Constant(float(text), line=line)
                except ValueError as error:
                    self.refuse(node, str(error))
            case [operand] if is_cast:
                return lang.Cast(self.dtype(node, known), self.expression(operand), line=line)
            case [base, exponent] if is_power:
                reduced = self.expression(base)
                if known is math.pow:
                    reduced = constants.folded(lang.Call("float", [reduced], line=line), True)
                return lang.Binary("**", reduced, self.expression(exponent), line=line)
            case _ if is_cast or is_power:
                self.refuse(node, f"`{ast.unparse(node)}` cannot be counted with these arguments")
        name = library.PYTHON.get(known) or library.NUMPY[known]
        arguments = [self.expression(argument) for argument in node.args]
        return lang.Call(name, arguments, raises=known in library.PYTHON, line=line)

    def kernel_call(self, node: ast.Call, callee: Source) -> lang.KernelCall:
        program = _program(callee, self.programs)
        self.program.callees.append(program)
        self.program.masks |= program.masks
        if not all(keyword.arg for keyword in node.keywords):
            self.uncountable(node)
        keywords = {keyword.arg or "": keyword.value for keyword in node.keywords}
        try:
            callee.signature.bind(*node.args, **keywords)
        except TypeError as error:
            self.refuse(node, f"in this call to {callee.name}, {error}")
        written = dict(zip(callee.parameters, node.args, strict=False)) | keywords
        arguments = {name: self.expression(argument) for name, argument in written.items()}
        for name, parameter in callee.signature.parameters.items():
            if name not in arguments:
                default = constants.plain(parameter.default)
                if default is MISSING:
                    self.refuse(node, f"the default of `{name}` is not a number: pass it in")
                arguments[name] = lang.Constant(default, line=node.lineno)
        return lang.KernelCall(program, arguments, line=node.lineno)

    def allocation(self, node: ast.Call, function: Any) -> lang.Allocation:
        parameters = library.ALLOCATORS[function]
        given = dict(zip(parameters, node.args, strict=False))
        given |= {keyword.arg or "": keyword.value for keyword in node.keywords}
        is_complete = {*parameters[:-1]} <= given.keys() <= {*parameters}
        if not is_complete or len(given) != len(node.args) + len(node.keywords):
            self.refuse(node, f"in a kernel, np.{function.__name__} takes {', '.join(parameters)}")
        dtype = dtype_of = None
        match given.get("dtype"):
            case ast.Attribute(array, "dtype") if self.outside(array) is MISSING:
                dtype_of = self.expression(array)
            case ast.Constant(str(name)):
                dtype = self.dtype(node, name)
            case ast.expr() as written:
                dtype = self.dtype(node, self.outside(written))
        return lang.Allocation(
            function=function.__name__,
            shape=self.expression(given[parameters[0]]),
            fill=self.optional(given.get("fill_value")),
            dtype=dtype,
            dtype_of=dtype_of,
            line=node.lineno,
        )

    def dtype(self, node: ast.expr, given: Any) -> np.dtype[Any]:
        """Return the element type that a class, a dtype or a name stands for."""
        if isinstance(given, type | str | np.dtype):
            with suppress(SyntaxError, TypeError, ValueError):
                if np.dtype(given) in ELEMENTS:
                    return np.dtype(given)
        self.refuse(node, "name a type of real number, such as `np.int64` or `np.float32`")


class _Statements(_Expressions):
    """Reduces the statements of one function."""

    def __init__(self, source: Source, programs: dict[Source, lang.Program | None]) -> None:
        super().__init__(source, programs)
        self.serials = itertools.count()
        self.enclosing: list[lang.Statement] = []
        # For each enclosing loop, what `break` and `continue` name.
        self.loops: list[tuple[lang.Labelled, lang.Labelled]] = []
        self.tables: dict[str, tuple[Any, ...]] = {}  # locals that hold one constant tuple for good
        self.unrolled_trips = 0
        self.read_later: dict[ast.For, set[str]] = {}

    def suite(self, statements: list[ast.stmt]) -> list[lang.Statement]:
        reduced = [new for statement in statements for new in self.statement(statement)]
        return reduced or [lang.Pass(line=statements[0].lineno)]

    @contextmanager
    def inside(self, statement: lang.Statement) -> Iterator[None]:
        self.enclosing.append(statement)
        yield
        self.enclosing.pop()

    def statement(self, node: ast.stmt) -> list[lang.Statement]:
        line = node.lineno
        match node:
            case ast.Assign(targets, value):
                return [self.assignment(node, targets, value)]
            case ast.AnnAssign(target, _, ast.expr() as value):
                return [self.assignment(node, [target], value)]
            case ast.AugAssign(target, operator, value):
                place = self.target(target)
                assert isinstance(place, lang.Variable | lang.Subscript | lang.Attribute)
                symbol = self.operator(node, operator)
                return [lang.Update(place, symbol, self.expression(value), line=line)]
            case ast.Pass() | ast.AnnAssign() | ast.Expr(ast.Constant()):
                return [lang.Pass(line=line)]
            case ast.Expr(value):
                return [lang.Evaluate(self.expression(value), line=line)]
            case ast.If():
                return self.branch(node)
            case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
                self.refuse(node, "the else of a loop cannot be counted")
            case ast.For():
                return self.for_loop(node)
            case ast.While(test, body):
                loop = lang.While(self.expression(test), label=next(self.serials), line=line)
                return [self.with_body(loop, body)]
            case ast.Break() | ast.Continue():
                return [self.jump(node)]
            case ast.Return(returned):
                for statement in self.enclosing:
                    statement.may_leave = True
                result = self.optional(returned) or lang.Constant(None, line=line)
                return [lang.Return(result, line=line, may_leave=True)]
            case ast.Assert(test, text):
                message = self.source.place(line)
                if isinstance(text, ast.Constant) and isinstance(text.value, str):
                    message += f": {text.value}"
                fails = lang.Raise("AssertionError", message, line=line)
                return [lang.If(self.expression(test), [lang.Pass(line=line)], [fails], line=line)]
            case ast.Raise():
                return [self.raising(node)]
        self.uncountable(node)

    def target(self, node: ast.expr) -> lang.Expression:
        match node:
            case ast.Name(name):
                return lang.Variable(name, line=node.lineno)
            case ast.Subscript():
                return self.subscript(node)
            case ast.Attribute(owner, name) if self.outside(owner) is MISSING:
                return lang.Attribute(self.expression(owner), name, line=node.lineno)
            case ast.Tuple(items) | ast.List(items):
                return lang.Tuple([self.target(item) for item in items], line=node.lineno)
        self.refuse(node, f"a kernel cannot assign to `{ast.unparse(node)}`")

    def assignment(self, node: ast.stmt, targets: list[ast.expr], value: ast.expr) -> lang.Assign:
        reduced = self.expression(value)
        match targets, constants.value_of(reduced):
            case [ast.Name(name)], tuple() as table if not self.enclosing:
                if name not in self.source.parameters and _stores(self.source.tree)[name] == 1:
                    self.tables[name] = table
        return lang.Assign([self.target(target) for target in targets], reduced, line=node.lineno)

    def branch(self, node: ast.If) -> list[lang.Statement]:
        test = self.expression(node.test)
        if self.constants and isinstance(test, lang.Constant):
            taken = node.body if test.value else node.orelse
            return self.suite(taken) if taken else []
        branch = lang.If(test, line=node.lineno)
        with self.inside(branch):
            branch.then = self.suite(node.body)
            branch.otherwise = self.suite(node.orelse or [ast.Pass(lineno=node.lineno)])
        return [branch]

    def raising(self, node: ast.Raise) -> lang.Raise:
        rule = "a kernel raises a built-in exception with a fixed message"
        match node.exc:
            case ast.Call(ast.Name() as named, [ast.Constant(str(message))], []):
                pass
            case ast.Call(ast.Name() as named, [], []) | (ast.Name() as named):
                message = self.source.place(node.lineno)
            case _:
                self.refuse(node, rule)
        exception = self.outside(named)
        is_exception = isinstance(exception, type) and issubclass(exception, Exception)
        if not is_exception or exception is not getattr(builtins, named.id, None):
            self.refuse(node, rule)
        return lang.Raise(named.id, message, line=node.lineno)

    def jump(self, node: ast.Break | ast.Continue) -> lang.Jump:
        whole, trip = self.loops[-1]
        target = whole if isinstance(node, ast.Break) else trip
        to_end = isinstance(node, ast.Break) or isinstance(target, lang.Section)
        target.is_broken |= to_end
        for statement in self.enclosing[self.enclosing.index(target) + 1 :]:
            statement.may_leave = True
        return lang.Jump(target.label, to_end, line=node.lineno, may_leave=True)

    def with_body(
        self, trip: lang.Labelled, body: list[ast.stmt], whole: lang.Labelled | None = None
    ) -> lang.Labelled:
        """Add a body to a loop, or to one trip of the `whole` of an unrolled loop."""
        self.loops.append((whole or trip, trip))
        with self.inside(trip):
            trip.body += self.suite(body)
        self.loops.pop()
        return trip

    def for_loop(self, node: ast.For) -> list[lang.Statement]:
        line = node.lineno
        items = self.constant_items(node.iter)
        if items is not None and self.unrolled_trips + len(items) <= MAX_UNROLLED_TRIPS:
            return self.unrolled(node, items)
        label = next(self.serials)
        if (limits := self.range_limits(node.iter)) is not None:
            if not isinstance(node.target, ast.Name):
                self.refuse(node, "a range gives single numbers, which cannot be unpacked")
            loop = lang.For(node.target.id, *limits, label=label, line=line)
            return [self.with_body(loop, node.body)]

        # A loop over elements becomes one over their positions.
        position = f"position {label}"
        held: list[lang.Statement] = []
        element, length = self.element(node.iter, position, held)
        loop = lang.For(position, None, length, None, label=label, line=line)
        loop.body = [lang.Assign([self.target(node.target)], element, line=line)]
        return [*held, self.with_body(loop, node.body)]

    def iterator(self, node: ast.expr) -> tuple[Any, list[ast.expr], dict[str | None, ast.expr]]:
        """Return the function that an iterable calls, if any, with its arguments and keywords."""
        if not isinstance(node, ast.Call):
            return None, [], {}
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        function = self.outside(node.func)
        if function is enumerate and len(node.args) == 2 and not keywords:
            return function, node.args[:1], {"start": node.args[1]}
        return function if isinstance(function, type) else None, node.args, keywords

    def range_limits(
        self, node: ast.expr
    ) -> tuple[lang.Expression | None, lang.Expression, lang.Expression | None] | None:
        """Return the start, stop and step of a range, or None for any other iterable."""
        function, arguments, keywords = self.iterator(node)
        if function is not range or keywords or not 1 <= len(arguments) <= 3:
            return None
        match [self.expression(argument) for argument in arguments]:
            case [stop]:
                return None, stop, None
            case [start, stop]:
                return start, stop, None
            case limits:
                return limits[0], limits[1], limits[2]

    def element(
        self, items: ast.expr, position: str, held: list[lang.Statement]
    ) -> tuple[lang.Expression, lang.Expression]:
        """Return an iterable's element at a position, and its length. `held` comes first."""
        line = items.lineno

        def hold(value: ast.expr) -> str:
            name = f"items {next(self.serials)}"
            variable = lang.Variable(name, line=line)
            held.append(lang.Assign([variable], self.expression(value), line=line))
            return name

        index: lang.Expression = lang.Variable(position, line=line)
        function, arguments, keywords = self.iterator(items)
        if function is enumerate and len(arguments) == 1 and keywords.keys() <= {"start"}:
            element, length = self.element(arguments[0], position, held)
            if keywords:
                start = lang.Variable(hold(keywords["start"]), line=line)
                index = lang.Binary("+", index, start, line=line)
            return lang.Tuple([index, element], line=line), length
        if function is zip and arguments and keywords.keys() <= {"strict"}:
            pairs = [self.element(argument, position, held) for argument in arguments]
            elements, lengths = map(list, zip(*pairs, strict=True))
            shortest = "same_length" if self.is_strict(items, keywords) else "min"
            length = lang.Call(shortest, lengths, line=line) if len(lengths) > 1 else lengths[0]
            return lang.Tuple(elements, line=line), length
        if function is range or function in ADAPTERS:
            self.refuse(items, "count this loop with a plain range, as in range(9, -1, -1)")
        name = hold(items)
        length = lang.Call("len", [lang.Variable(name, line=line)], line=line)
        return lang.Subscript(lang.Variable(name, line=line), [index], items, line=line), length

    def is_strict(self, node: ast.expr, keywords: dict[str | None, ast.expr]) -> bool:
        strict = constants.value_of(self.expression(keywords["strict"])) if keywords else False
        if strict is MISSING:
            self.refuse(node, "the `strict` of zip is True or False")
        return bool(strict)

    def constant_items(self, node: ast.expr) -> list[Any] | None:
        """Return what a loop runs over, if it is a constant tuple or is made from such."""
        function, arguments, keywords = self.iterator(node)
        if function not in ADAPTERS:
            if function is range:
                return None
            if isinstance(node, ast.Name) and node.id in self.tables:
                return list(self.tables[node.id])
            value = constants.value_of(self.expression(node))
            return list(value) if isinstance(value, tuple) else None
        inner = [self.constant_items(argument) for argument in arguments]
        options = {str(key): constants.value_of(self.expression(v)) for key, v in keywords.items()}
        if None in inner or MISSING in options.values():
            return None
        try:
            return list(function(*inner, **options))
        except (TypeError, ValueError) as error:
            self.refuse(node, str(error))

    def unrolled(self, node: ast.For, items: list[Any]) -> list[lang.Statement]:
        """Return a copy of a loop's body for each item, with the item built in as a constant."""
        line = node.lineno
        self.unrolled_trips += len(items)
        changed = {name for statement in node.body for name in _stores(statement)}
        if node not in self.read_later:
            self.read_later[node] = _read_outside(self.source.tree, node)
        outer = self.constants
        whole = lang.Section(label=next(self.serials), line=line)
        with self.inside(whole):
            for item in items:
                trip = lang.Section(label=next(self.serials), line=line)
                self.constants = dict(outer)
                for name, value in self.unpacked(node.target, item):
                    if name not in changed:
                        self.constants[name] = value
                    if name in changed or name in self.read_later[node]:
                        variable = lang.Variable(name, line=line)
                        constant = lang.Constant(value, line=line)
                        trip.body.append(lang.Assign([variable], constant, line=line))
                self.with_body(trip, node.body, whole)
                whole.body += [trip] if trip.is_broken else trip.body
        self.constants = outer
        return [whole] if whole.is_broken else whole.body

    def unpacked(self, target: ast.expr, item: Any) -> Iterator[tuple[str, Any]]:
        """Yield each name of a loop's target, with its part of a constant item."""
        match target:
            case ast.Name(name):
                yield name, item
            case ast.Tuple(targets) | ast.List(targets) if isinstance(item, tuple) and len(
                item
            ) == len(targets):
                for inner, part in zip(targets, item, strict=True):
                    yield from self.unpacked(inner, part)
            case _:
                self.refuse(target, f"{item} cannot be assigned to `{ast.unparse(target)}`")


def _stores(tree: ast.AST) -> Counter[str]:
    """Return how many places in some syntax assign to each name."""
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return Counter(name.id for name in names if isinstance(name.ctx, ast.Store))


def _read_outside(tree: ast.AST, loop: ast.For) -> set[str]:
    """Return the names that may be read with a value that a loop has left in them."""
    match tree:
        case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
            own = {name}
        case ast.For() if tree is loop or loop not in ast.walk(tree):
            inside = {name for part in tree.body for name in _read_outside(part, loop)}
            return _read_outside(tree.iter, loop) | (inside - _stores(tree.target).keys())
        case _:
            own = set()
    return own.union(*(_read_outside(child, loop) for child in ast.iter_child_nodes(tree)))
