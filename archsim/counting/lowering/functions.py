"""Lower the statements of a typed program, as one function.

Its function takes its counters, the module's extra ones, the arena of new arrays, and the words of
its arguments. It returns a status and the words of its result. With no tally, it counts nothing.
"""

from collections.abc import Iterator, Sequence

from archsim.counting import language as lang
from archsim.counting import library
from archsim.counting.inference import Typing, is_endless
from archsim.counting.lowering import arrays, integers, numbers, rounding, short_words
from archsim.counting.lowering.builder import GAVE_NONE, RAISED, SUCCEEDED, Builder, Module
from archsim.counting.lowering.expressions import Expressions, result_word
from archsim.counting.lowering.junctions import Junction, LoopTop, converted
from archsim.counting.lowering.loops import Sum, closing_store, sums_of
from archsim.counting.lowering.values import (
    Array,
    Float,
    Int,
    Mixed,
    Nothing,
    Number,
    Tuple,
    Value,
    assembled,
    blank,
    integer,
    owners,
    typed_words,
    words,
)
from archsim.counting.tally import Tally
from archsim.counting.values import (
    ELEMENTS,
    INT32,
    INT64,
    NONE,
    IntType,
    signature,
)

TRIPS_BETWEEN_POLLS = 2**20
PAST_THE_END = IntType(INT32.low - 1, INT32.high + 1)  # of a range: its stop and one more step


class Functions:
    """The functions of one module. Calls whose arguments have the same types share one."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.names: dict[object, str] = {}

    def name(self, typing: Typing, tally: Tally | None, is_outermost: bool = False) -> str:
        """Return the name of a program's function, which is lowered if it has not been."""
        key = typing.program, tuple(map(signature, typing.arguments)), typing.masked
        if key not in self.names:
            self.names[key] = f"@kernel{len(self.names)}"
            _Function(self, typing, tally).define(self.names[key], is_outermost)
        return self.names[key]


class _Function(Expressions):
    """Lowers the statements of one program."""

    def __init__(self, functions: Functions, typing: Typing, tally: Tally | None) -> None:
        super().__init__(functions.module, functions.name, typing, tally)
        self.exit = Junction(self.b, {"status": INT64, "result": self.typing.result})
        self.ends: dict[int, Junction] = {}  # by label
        self.next_trips: dict[int, Junction] = {}
        self.closing_store: lang.Subscript | None = None  # of the loop under way
        self.misfits: dict[lang.Expression, tuple[str, str]] = {}
        self.sums: dict[lang.Statement, Sum] = {}
        self.mark = "null"  # the last array that was made before this call

    def define(self, name: str, is_outermost: bool) -> None:
        b = self.b
        typing = self.typing
        self.is_outermost = is_outermost
        parameters = ["ptr noalias %counts", "ptr noalias %extras", "ptr %arena"]
        for parameter, kind in zip(b.source.parameters, typing.arguments, strict=True):
            argument = assembled(kind, iter(lambda: f"%{b.name()}", None))
            parameters += typed_words(argument)
            self.bind(parameter, self.rounded(argument) if is_outermost else argument)
        if typing.allocating:
            self.mark = b.op("load ptr, ptr %arena")
        self.suite(typing.program.body)
        if typing.can_reach_end:
            self.leave(Nothing())
        b.end("unreachable")

        word = result_word(typing.result)
        if returned := self.exit.open():
            if self.tally:
                self.write_counters(self.tally)
            (status,) = words(returned["status"])
            fields = [f"i32 {b.op(f'trunc i64 {status} to i32')}", *typed_words(returned["result"])]
            b.end(f"ret {word} {self.structure(word, fields)}")
        if failure := b.failure():
            b.end(f"ret {word} {self.structure(word, [f'i32 {failure}'])}")
        b.define(f"internal {word} {name}({', '.join(parameters)})")

    def rounded(self, argument: Value) -> Value:
        """Return an argument from Python, with its floats rounded to the format."""
        if isinstance(argument, Tuple):
            return argument._replace(items=tuple(map(self.rounded, argument.items)))
        if isinstance(argument, Float):
            return Float(rounding.rounded(self.b, argument.ref))
        return argument

    def structure(self, word: str, fields: Sequence[str]) -> str:
        ref = "zeroinitializer"
        for position, field in enumerate(fields):
            ref = self.b.op(f"insertvalue {word} {ref}, {field}, {position}")
        return ref

    def write_counters(self, tally: Tally) -> None:
        """Add this call's counters to the arrays of them."""
        b = self.b
        totals = {place: b.op(f"load i64, ptr {slot}") for place, slot in b.counters.items()}
        for block, blocks in sorted(tally.second_arms.items()):
            tests, firsts = (totals.get(("%counts", other), "0") for other in blocks)
            totals["%counts", block] = b.op(f"sub i64 {tests}, {firsts}")
        for (array, index), total in totals.items():
            b.add_to(b.op(f"getelementptr i64, ptr {array}, i64 {index}"), total)

    def leave(self, result: Value) -> None:
        if isinstance(result, Nothing) and self.typing.result != NONE:
            self.exit.arrive({"status": integer(GAVE_NONE), "result": blank(self.typing.result)})
        else:
            self.exit.arrive({"status": integer(SUCCEEDED), "result": result})

    def bind(self, name: str, value: Value) -> None:
        self.variables[name] = value
        if name in self.is_set:
            self.b.do(f"store i1 true, ptr {self.is_set[name]}")

    def suite(self, statements: list[lang.Statement]) -> None:
        b = self.b
        for statement in statements:
            if statement not in self.typing.reached or not b.block:
                return b.end("unreachable")
            b.line = statement.line
            self.count_start(statement)
            if not isinstance(statement, lang.While):
                self.free_arrays_before(statement)
            self.statement(statement)
        if b.block and self.tally:
            self.count(self.tally.ends.get(statements[-1]))

    def free_arrays_before(self, statement: lang.Statement) -> None:
        """Between statements, only variables hold arrays. Free the rest before more are made."""
        if statement in self.typing.allocating:
            held = [owner for value in self.variables.values() for owner in owners(value)]
            arrays.collect(self.b, self.mark, list(dict.fromkeys(held)))

    def statement(self, node: lang.Statement) -> None:
        b = self.b
        match node:
            case _ if each := self.sums.get(node):
                total = self.variables[each.name]
                assert isinstance(total, Int)
                operands = f"{total.ref}, {self.whole(each.term).ref}"
                ref = b.op(f"{integers.INSTRUCTIONS[each.operator]} nsw i64 {operands}")
                self.bind(each.name, total._replace(ref=ref))
            case lang.Assign(targets, expression):
                value = self.value(expression)
                for target in targets:
                    self.assign(target, value)
            case lang.Update(lang.Subscript() | lang.Attribute() as target, operator, operand):
                place = self.place(target, self.value(target.owner))
                new = self.operation(node, operator, arrays.rounded_load(b, place), operand)
                self.store(target, place, numbers.as_number(new))
            case lang.Update(target, operator, operand):
                new = self.operation(node, operator, self.number(target), operand)
                self.assign(target, converted(b, new, self.types[node]))
            case lang.Evaluate(lang.KernelCall() as expression):
                self.kernel_call(expression, is_used=False)
            case lang.Evaluate(expression):
                self.value(expression)
            case lang.If():
                self.branch(node)
            case lang.For():
                self.for_loop(node)
            case lang.While():
                self.while_loop(node)
            case lang.Section(label=label):
                self.ends[label] = self.junction(node)
                self.suite(node.body)
                self.ends[label].arrive(self.variables)
                self.variables = self.ends[label].open()
            case lang.Jump(label, to_end):
                (self.ends if to_end else self.next_trips)[label].arrive(self.variables)
            case lang.Return(expression):
                value = self.value(expression)
                if self.is_outermost:
                    _check_result(b, value)
                self.leave(value)
            case lang.Raise(exception, message):
                b.fail(b.status(exception, message))

    def assign(self, target: lang.Expression, value: Value) -> None:
        match target:
            case lang.Variable(name):
                self.bind(name, value)
            case lang.Tuple(targets):
                assert isinstance(value, Tuple | Array)
                items = (
                    arrays.unpacked(self.b, value, len(targets))
                    if isinstance(value, Array)
                    else value.items
                )
                for inner, item in zip(targets, items, strict=True):
                    self.assign(inner, item)
            case lang.Subscript(owner) | lang.Attribute(owner):
                place = self.place(target, self.value(owner))
                if isinstance(value, Array):
                    arrays.copy(self.b, place, value)
                else:
                    self.store(target, place, numbers.as_number(value))
                if place.shape:
                    self.count_elements(target, place)

    def store(self, target: lang.Expression, place: Array, x: Number) -> None:
        b = self.b
        element = ELEMENTS[place.type.dtype]
        may_not_fit = isinstance(x, Int) and isinstance(element, IntType) and not element.boolean
        if target is self.closing_store and may_not_fit and not place.shape:
            assert isinstance(x, Int)
            self.misfits[target] = arrays.store_or_skip(b, place, x)
        else:
            arrays.store(b, place, x)

    def junction(self, node: lang.Statement) -> Junction:
        """Return a place where the paths through a statement meet."""
        meeting = self.typing.meetings.get(node)
        return Junction(self.b, meeting.types if meeting else {})

    def branch(self, node: lang.If) -> None:
        b = self.b
        after = self.junction(node)
        labels = b.name(), b.name()
        self.test(node.test, *labels)
        before = self.variables
        for label, arm in zip(labels, (node.then, node.otherwise), strict=True):
            b.start(label)
            self.variables = dict(before)
            self.suite(arm)
            after.arrive(self.variables)
        self.variables = after.open()

    def enter_loop(self, node: lang.For | lang.While, own: dict[str, Value]) -> LoopTop:
        """Start the top of a loop. `own` has the first values of what steps it."""
        types = self.typing.meetings[node].types | dict.fromkeys(own, INT64)
        top = LoopTop(self.b, types)
        self.variables = top.enter(self.variables | own, changing={*_assigned(node), *own})
        self.ends[node.label] = self.junction(node)
        self.next_trips[node.label] = self.junction(node)
        return top

    def run_trip(self, node: lang.For | lang.While, inside: str, outside: str) -> None:
        """Lower the ways on from a loop's test, and open the block that ends a trip."""
        b = self.b
        b.start(outside)
        if is_endless(node):
            b.end("unreachable")
        self.ends[node.label].arrive(self.variables)
        b.start(inside)
        if isinstance(node, lang.For):
            (counter,) = words(self.variables.pop(" counter"))
            self.variables.pop(" left", None)
            self.bind(node.name, assembled(self.types[node], iter([counter])))
        elif self.tally:
            self.poll(self.tally.starts[node.test])
        self.suite(node.body)
        self.next_trips[node.label].arrive(self.variables)
        self.variables = self.next_trips[node.label].open()

    def for_loop(self, node: lang.For) -> None:
        b = self.b
        start = self.limit(node.start).ref if node.start else "0"
        stop = self.limit(node.stop).ref
        step = self.limit(node.step).ref if node.step else "1"
        if node.step:
            b.raise_if(b.op(f"icmp eq i64 {step}, 0"), ValueError, "range() step must not be zero")
        trips = arrays.trips(b, start, stop, step)
        if self.tally and not node.is_broken and not node.may_leave:
            first_block = self.tally.starts[node.body[0]]
            self.count(first_block, trips)
            self.counted_ahead.add(first_block)

        closing = self.closing_store = None if b.is_target else closing_store(node)
        sums = [] if b.is_target else sums_of(node, self.typing)
        before = [self.start_sum(each, trips) for each in sums]

        # A longer step could take the counter past the largest integer. The host counts the trips,
        # and checks that a core need not.
        is_unit = step in ("1", "-1")
        if not is_unit:
            short_words.check(b, Int(INT64, b.op(f"add i64 {stop}, {step}")), PAST_THE_END)
        is_compared = is_unit or b.is_target
        own: dict[str, Value] = {" counter": Int(INT64, start)}
        if not is_compared:
            own[" left"] = Int(INT64, trips)
        top = self.enter_loop(node, own)
        (counter,) = words(self.variables[" counter"])
        if is_compared:
            goes_on = self.is_before(node, counter, stop, step)
        else:
            (left,) = words(self.variables[" left"])
            goes_on = b.op(f"icmp ne i64 {left}, 0")
        inside, outside = b.name(), b.name()
        b.branch(goes_on, inside, outside)
        self.run_trip(node, inside, outside)
        if b.block:
            add = "add nsw" if is_compared else "add"
            self.variables[" counter"] = Int(INT64, b.op(f"{add} i64 {counter}, {step}"))
            if not is_compared:
                self.variables[" left"] = Int(INT64, b.op(f"sub i64 {left}, 1"))
        self.leave_loop(node, top)
        if closing in self.misfits:
            flag, status = self.misfits[closing]
            b.fail_if(b.op(f"load i1, ptr {flag}"), status)
        for each, old in zip(sums, before, strict=True):
            self.finish_sum(each, old)

    def is_before(self, node: lang.For, counter: str, stop: str, step: str) -> str:
        """Return whether a loop's counter has yet to reach its stop, from either side."""
        b = self.b
        steps = self.types[node.step] if node.step else None
        if not isinstance(steps, IntType) or steps.low >= 0:
            return b.op(f"icmp slt i64 {counter}, {stop}")
        if steps.high < 0:
            return b.op(f"icmp sgt i64 {counter}, {stop}")
        sign = b.op(f"sext i1 {b.op(f'icmp slt i64 {step}, 0')} to i64")
        left, right = (b.op(f"xor i64 {ref}, {sign}") for ref in (counter, stop))
        return b.op(f"icmp slt i64 {left}, {right}")

    def start_sum(self, each: Sum, trips: str) -> Number:
        """Set a loop's sum to 0, and return its old value."""
        b = self.b
        reason = f"`{each.name}` may grow too large for 64 bits in so long a loop: use floats"
        b.raise_if(b.op(f"icmp ugt i64 {trips}, {each.max_trips}"), OverflowError, reason)
        self.sums[each.statement] = each
        old = numbers.as_number(self.variables[each.name])
        self.variables[each.name] = integer(0)
        return old

    def finish_sum(self, each: Sum, old: Number) -> None:
        self.b.line = each.statement.line
        added = numbers.as_number(self.variables[each.name])
        self.variables[each.name] = numbers.binary(self.b, "+", old, added, added.type)

    def while_loop(self, node: lang.While) -> None:
        top = self.enter_loop(node, {})
        self.free_arrays_before(node)
        inside, outside = self.b.name(), self.b.name()
        self.test(node.test, inside, outside)
        self.run_trip(node, inside, outside)
        self.leave_loop(node, top)

    def leave_loop(self, node: lang.For | lang.While, top: LoopTop) -> None:
        top.arrive(self.variables)
        top.close()
        self.variables = self.ends[node.label].open()

    def poll(self, test: int) -> None:
        """Now and then in a while loop, let Ctrl-C in, and stop a loop that seems to be endless."""
        b = self.b
        trips = b.count("%counts", test, "0")
        since_poll = b.op(f"and i64 {trips}, {TRIPS_BETWEEN_POLLS - 1}")
        with b.rarely(b.op(f"icmp eq i64 {since_poll}, 0")):
            b.fail_if(b.op(f"icmp ne i32 {b.call('i32', 'PyErr_CheckSignals')}, 0"), str(RAISED))
            reason = f"this loop went round {library.MAX_TRIPS:,} times, and may never end"
            b.raise_if(b.op(f"icmp sgt i64 {trips}, {library.MAX_TRIPS}"), RuntimeError, reason)


def _check_result(b: Builder, value: Value) -> None:
    match value:
        case (Int() as whole) | Mixed(integer=whole):
            short_words.check(b, whole, short_words.EITHER)
        case Tuple():
            for item in value.items:
                _check_result(b, item)


def _assigned(node: lang.Node) -> Iterator[str]:
    """Yield the variables to which a statement assigns, or that a target names."""
    inner: Sequence[lang.Node] = ()
    match node:
        case lang.Variable(name) | lang.Update(lang.Variable(name)):
            yield name
        case lang.Assign(inner) | lang.Tuple(inner) | lang.Labelled(body=inner):
            if isinstance(node, lang.For):
                yield node.name
        case lang.If(_, then, otherwise):
            inner = then + otherwise
    for part in inner:
        yield from _assigned(part)
