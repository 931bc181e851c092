"""Lower the expressions of a typed program, and its calls to others."""

import ast
from collections.abc import Callable, Sequence

from archsim.counting import language as lang
from archsim.counting.inference import Typing, constant_slice, multiplications
from archsim.counting.lowering import arrays, integers, numbers, rounding, short_words
from archsim.counting.lowering.builder import GAVE_NONE, SUCCEEDED, Builder, Module
from archsim.counting.lowering.junctions import Junction, converted
from archsim.counting.lowering.values import (
    Array,
    Float,
    Int,
    Nothing,
    Number,
    Pointer,
    Tuple,
    Value,
    assembled,
    integer,
    typed_words,
    word_types,
    words,
)
from archsim.counting.tally import Tally
from archsim.counting.values import (
    INT32,
    LENGTH,
    ArrayType,
    IntType,
    RecordType,
    TupleType,
    Type,
    type_of_constant,
)

NameOf = Callable[[Typing, Tally | None], str]  # gives a callee's function, lowered if need be


def result_word(result: Type) -> str:
    """Return LLVM's type for what a function returns."""
    return "{" + ", ".join(["i32", *word_types(result)]) + "}"


def call(
    b: Builder, name: str, result: Type, counts: str, arguments: Sequence[Value]
) -> tuple[str, Value]:
    """Call a lowered function, and return its status and its result."""
    passed = [f"ptr {counts}", "ptr %extras", "ptr %arena"]
    passed += [word for argument in arguments for word in typed_words(argument)]
    word = result_word(result)
    returned = b.op(f"call {word} {name}({', '.join(passed)})")
    positions = range(1 + len(word_types(result)))
    status, *refs = (b.op(f"extractvalue {word} {returned}, {position}") for position in positions)
    return status, assembled(result, iter(refs))


class Expressions:
    """Lowers the expressions of one program, given the values of its variables."""

    def __init__(
        self, module: Module, name_of: NameOf, typing: Typing, tally: Tally | None
    ) -> None:
        self.name_of = name_of
        self.tally = tally
        self.typing = typing
        self.types = typing.types
        self.b = module.builder(typing.program.source)
        self.b.is_counted = tally is not None
        self.variables: dict[str, Value] = {}
        self.kept: dict[lang.Kept, Value] = {}
        doubtful = sorted(set(self.typing.doubtful.values()))
        self.is_set = {name: self.b.slot("i1", initial="false") for name in doubtful}
        self.counted_ahead: set[int] = set()  # blocks whose loop counts its trips before it starts

    def count_start(self, node: lang.Node) -> None:
        """Count the block that begins at a node, if one does."""
        if self.tally:
            self.count(self.tally.starts.get(node))

    def count(self, block: int | None, amount: str = "1") -> None:
        assert self.tally
        if block is None or block in self.tally.second_arms or block in self.counted_ahead:
            return
        self.b.count("%counts", block, amount)

    def count_elements(self, node: lang.Node, filled: Array) -> None:
        if self.tally:
            self.count(self.tally.per_element[node], arrays.size(self.b, filled))

    def value(self, node: lang.Expression) -> Value:
        b = self.b
        self.count_start(node)
        outer = b.line
        b.line = node.line
        value = converted(b, self._value(node), self.types[node])
        b.line = outer
        return value

    def number(self, node: lang.Expression) -> Number:
        return numbers.as_number(self.value(node))

    def whole(self, node: lang.Expression) -> Int:
        """Return an integer in 64 bits."""
        value = self.value(node)
        assert isinstance(value, Int)
        return integers.narrow(self.b, value)

    def limit(self, node: lang.Expression) -> Int:
        """Return the start, the stop or the step of a range or a slice."""
        value = self.whole(node)
        short_words.check(self.b, value, INT32)
        return value

    def _value(self, node: lang.Expression) -> Value:
        b = self.b
        result = self.types[node]
        match node:
            case lang.Variable(name):
                if node in self.typing.doubtful:
                    is_unset = b.negated(b.op(f"load i1, ptr {self.is_set[name]}"))
                    b.raise_if(is_unset, UnboundLocalError, f"`{name}` has not been given a value")
                return self.variables[name]
            case lang.Constant(constant):
                return self.constant(constant)
            case lang.Binary(operator, left, right):
                return self.operation(node, operator, self.number(left), right)
            case lang.Subscript(owner):
                return self.subscript(node, self.value(owner))
            case lang.Compare() | lang.IsNone() | lang.Unary("not"):
                return numbers.flag(b, self.outcome(node), result)
            case lang.Unary(operator, operand):
                return numbers.unary(b, operator, self.number(operand), result)
            case lang.Tuple(items):
                assert isinstance(result, TupleType)
                return Tuple(result, tuple(map(self.value, items)))
            case lang.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case lang.Kept(inner):
                self.kept[node] = self.value(inner)
                return self.kept[node]
            case lang.Reused(kept):
                return self.kept[kept]
            case lang.Logical():
                return self.logical(node)
            case lang.Conditional():
                return self.conditional(node)
            case lang.Cast(dtype, operand):
                cast = arrays.cast(b, self.number(operand), dtype)
                return Float(rounding.rounded(b, cast.ref)) if isinstance(cast, Float) else cast
            case lang.Call("len", [sized]):
                return self.length(self.value(sized))
            case lang.Call(function, arguments, raises):
                operands = [self.number(argument) for argument in arguments]
                return numbers.library_call(b, function, operands, result, raises)
            case lang.Allocation():
                return self.allocation(node)
        assert isinstance(node, lang.KernelCall)
        return self.kernel_call(node, is_used=True)

    def constant(self, constant: object) -> Value:
        kind = type_of_constant(constant)
        match constant, kind:
            case int(), IntType():
                return Int(kind, str(int(constant)))
            case float(), _:
                return Float(rounding.constant(self.b, constant))
            case tuple(), TupleType():
                return Tuple(kind, tuple(map(self.constant, constant)))
        return Nothing()

    def operation(self, node: lang.Node, operator: str, x: Number, right: lang.Expression) -> Value:
        y = self.number(right)
        if operator != "**":
            return numbers.binary(self.b, operator, x, y, self.types[node])
        by_squaring = multiplications(right, x.type) is not None
        return numbers.power(self.b, x, y, self.types[node], by_squaring)

    def outcome(self, node: lang.Expression) -> str:
        """Return whether a comparison or a negation holds."""
        b = self.b
        match node:
            case lang.Compare(operator, left, right):
                return numbers.compare(b, operator, self.number(left), self.number(right))
            case lang.IsNone(operand):
                self.value(operand)
                return "true" if self.typing.decided(node) else "false"
        assert isinstance(node, lang.Unary)
        return b.negated(numbers.truth(b, self.number(node.operand)))

    def test(self, node: lang.Expression, then: str, otherwise: str) -> None:
        """Jump to one of two blocks, by the truth of an expression."""
        b = self.b
        if node not in self.types:
            b.end("unreachable")
        elif isinstance(node, lang.Logical):
            self.count_start(node)
            for operand in node.operands[:-1]:
                more = b.name()
                self.test(operand, *((more, otherwise) if node.operator == "and" else (then, more)))
                b.start(more)
                if self.typing.decided(operand) == (node.operator == "or"):
                    return b.end("unreachable")
            self.test(node.operands[-1], then, otherwise)
        elif isinstance(node, lang.Compare):
            self.count_start(node)
            outer = b.line
            b.line = node.line
            b.branch(self.outcome(node), then, otherwise)
            b.line = outer
        else:
            b.branch(numbers.truth(b, self.number(node)), then, otherwise)

    def logical(self, node: lang.Logical) -> Value:
        b = self.b
        after = Junction(b, {"result": self.types[node]})
        *firsts, last = (operand for operand in node.operands if operand in self.types)
        for operand in firsts:
            value = self.number(operand)
            more, done = b.name(), b.name()
            ways = (more, done) if node.operator == "and" else (done, more)
            b.branch(numbers.truth(b, value), *ways)
            b.start(done)
            after.arrive({"result": value})
            b.start(more)
        after.arrive({"result": self.value(last)})
        return after.open()["result"]

    def conditional(self, node: lang.Conditional) -> Value:
        b = self.b
        after = Junction(b, {"result": self.types[node]})
        labels = b.name(), b.name()
        self.test(node.test, *labels)
        for label, arm in zip(labels, (node.then, node.otherwise), strict=True):
            b.start(label)
            if arm in self.types:
                after.arrive({"result": self.value(arm)})
            b.end("unreachable")
        return after.open()["result"]

    def length(self, sized: Value) -> Int:
        if isinstance(sized, Tuple):
            return integer(len(sized.items))
        assert isinstance(sized, Array)
        return Int(LENGTH, sized.shape[0])

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Tuple):
            return owner.items[owner.type.names.index(name)]
        if isinstance(owner, Pointer):
            if isinstance(owner.type, RecordType):
                place = arrays.field(self.b, owner, name)
                if place.type.dtype.names:
                    return Pointer(RecordType(place.type.dtype), place.data)
                return arrays.load(self.b, place)
            return arrays.resident_item(self.b, owner, name)
        assert isinstance(owner, Array)
        if name == "shape":
            lengths = tuple(Int(LENGTH, length) for length in owner.shape)
            return Tuple(TupleType((LENGTH,) * len(lengths)), lengths)
        return (
            Int(LENGTH, arrays.size(self.b, owner)) if name == "size" else integer(len(owner.shape))
        )

    def subscript(self, node: lang.Subscript, owner: Value) -> Value:
        if isinstance(owner, Tuple):
            return self.item(node, owner)
        place = self.place(node, owner)
        if isinstance(record := self.types[node], RecordType):
            return Pointer(record, place.data)
        return place if place.shape else arrays.rounded_load(self.b, place)

    def place(self, node: lang.Subscript | lang.Attribute, owner: Value) -> Array:
        """Return the view, or the place of the element or the field, that a node names."""
        if isinstance(node, lang.Attribute):
            assert isinstance(owner, Pointer)
            return arrays.field(self.b, owner, node.name)
        assert isinstance(owner, Array)
        indices: list[str | arrays.Slice] = []
        for index, length in zip(node.indices, owner.shape, strict=False):
            if isinstance(index, lang.Slice):
                written = index.start, index.stop, index.step
                refs = [self.limit(part).ref if part else None for part in written]
                indices.append(arrays.Slice(*refs))
                continue
            ref = self.whole(index).ref
            # One that has been worked out is far more often a mistake than a count from the end.
            if isinstance(index, lang.Constant) and index.value < 0:
                ref = self.b.op(f"add i64 {length}, {ref}")
            self.check_index(node, ref, length)
            indices.append(ref)
        kind = self.types[node]
        return arrays.part(
            self.b, owner, indices, kind if isinstance(kind, ArrayType) else owner.type
        )

    def check_index(self, node: lang.Subscript, index: str, length: str) -> None:
        """One unsigned comparison also catches a negative index."""
        reason = f"index out of range in {ast.unparse(node.syntax)}"
        self.b.raise_if(self.b.op(f"icmp uge i64 {index}, {length}"), IndexError, reason)

    def item(self, node: lang.Subscript, owner: Tuple) -> Value:
        b = self.b
        result = self.types[node]
        count = len(owner.items)
        (index,) = node.indices
        if isinstance(index, lang.Slice):
            assert isinstance(result, TupleType)
            return Tuple(result, owner.items[constant_slice(index) or slice(0)])
        if isinstance(index, lang.Constant) and -count <= index.value < count:
            return owner.items[int(index.value)]
        ref = self.whole(index).ref
        ref = b.select(b.op(f"icmp slt i64 {ref}, 0"), "i64", b.op(f"add i64 {ref}, {count}"), ref)
        self.check_index(node, ref, str(count))
        # Each word of the item comes from a table of that word of every item.
        items = [words(converted(b, item, result)) for item in owner.items]
        chosen = []
        for word, *refs in zip(word_types(result), *items, strict=True):
            address = b.op(f"getelementptr {word}, ptr {b.table(word, refs)}, i64 {ref}")
            chosen.append(b.op(f"load {word}, ptr {address}"))
        return assembled(result, iter(chosen))

    def allocation(self, node: lang.Allocation) -> Array:
        b = self.b
        kind = self.types[node]
        assert isinstance(kind, ArrayType)
        given = self.value(node.shape)
        fill = (
            self.number(node.fill) if node.fill else integer(int(node.function.startswith("ones")))
        )
        if node.dtype_of:
            self.value(node.dtype_of)
        if isinstance(given, Array):
            shape = list(given.shape)
        else:
            written = given.items if isinstance(given, Tuple) else (given,)
            shape = arrays.lengths(b, [length for length in written if isinstance(length, Int)])
        made = arrays.allocate(b, kind, shape, site=node)
        if not node.function.startswith("empty"):
            arrays.store(b, arrays.flattened(b, made), fill)
            self.count_elements(node, made)
        return made

    def kernel_call(self, node: lang.KernelCall, is_used: bool) -> Value:
        b = self.b
        typing = self.typing.callees[node]
        tally, first_counter = self.tally.callees[node] if self.tally else (None, 0)
        given = {name: self.value(argument) for name, argument in node.arguments.items()}
        parameters = zip(node.program.source.parameters, typing.arguments, strict=True)
        arguments = [converted(b, given[name], wanted) for name, wanted in parameters]
        counts = b.op(f"getelementptr i64, ptr %counts, i64 {first_counter}")
        name = self.name_of(typing, tally)
        status, result = call(b, name, typing.result, counts, arguments)
        if typing.may_give_none:
            reason = f"{node.program.source.name} returned None, where a value is needed"
            instead = b.error(TypeError, reason) if is_used else str(SUCCEEDED)
            status = b.select(b.op(f"icmp eq i32 {status}, {GAVE_NONE}"), "i32", instead, status)
        b.fail_if(b.op(f"icmp ne i32 {status}, {SUCCEEDED}"), status)
        return result
