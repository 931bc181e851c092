"""The function that Python calls: it unpacks objects, runs a kernel, and packs the result.

It is a built-in function of the counts' array and the kernel's arguments, whose types the caller
has checked. Its `self` is a tuple: None, the address of any resident, then the class and the
message of each error in turn.
It reads arrays through the buffer protocol, so it knows nothing of how NumPy lays out its objects.
"""

from collections.abc import Sequence

from archsim.counting.formats import FLOAT64, Format
from archsim.counting.inference import Typing
from archsim.counting.lowering import arrays, integers
from archsim.counting.lowering.builder import GAVE_NONE, RAISED, SUCCEEDED, Module
from archsim.counting.lowering.expressions import call
from archsim.counting.lowering.functions import Functions
from archsim.counting.lowering.junctions import converted
from archsim.counting.lowering.values import (
    Array,
    Float,
    Int,
    Mixed,
    Nothing,
    Pointer,
    Tuple,
    Value,
)
from archsim.counting.tally import Tally
from archsim.counting.values import (
    INT64,
    NONE,
    ArrayType,
    FloatType,
    IntType,
    ResidentType,
    TupleType,
    Type,
    Words,
)

PY_BUFFER = "{ptr, ptr, i64, i64, i32, i32, ptr, ptr, ptr, ptr, ptr}"
BUFFER_FIELDS = {"data": 0, "shape": 7, "strides": 8}
PYBUF_STRIDES = 0x18


def lower(
    tally: Tally, format: Format, words: Words, name: str, lanes: Sequence[Type | None] | None
) -> Module:
    """Return a module whose function of this name runs a kernel.

    If `lanes` is given, it has the type of the array of results, and then that of the array that
    holds each argument for every lane, or None if the argument is the same in all. The function
    then takes the results after the counts, which have a row for each lane.
    """
    entry = _Entry(Module(format, words), tally.typing, tally)
    if lanes:
        return entry.finish(name, entry.run_lanes(lanes))
    counts, _, _ = entry.buffer(entry.argument(0), ndim=0)
    return entry.finish(name, entry.run_once(counts, first=1))


def lower_uncounted(typing: Typing, name: str) -> Module:
    """Return a module whose function of this name takes no counts, and runs a plain function."""
    entry = _Entry(Module(FLOAT64), typing, tally=None)
    b = entry.b
    is_wrong = b.op(f"icmp ne i64 %count, {len(typing.arguments) - 1}")
    b.raise_if(is_wrong, TypeError, "this is the wrong number of arguments")
    return entry.finish(name, entry.run_once("null", first=-1))


class _Entry:
    def __init__(self, module: Module, typing: Typing, tally: Tally | None) -> None:
        self.b = module.builder(typing.program.source)
        self.typing = typing
        self.blocks = len(tally.blocks) if tally else 0
        self.kernel = Functions(module).name(typing, tally, is_outermost=True)
        self.is_trusting = tally is not None  # that the caller has checked the arguments' types
        self.view = self.b.slot(PY_BUFFER)
        self.b.opening += ["%arena = alloca ptr", "store ptr null, ptr %arena"]

    def argument(self, position: int) -> str:
        """Return an argument. The resident counts as the one before the first."""
        if position < 0:
            return self.item("%self", 1)
        address = self.b.op(f"getelementptr ptr, ptr %arguments, i64 {position}")
        return self.b.op(f"load ptr, ptr {address}")

    def run(self, counts: str, arguments: Sequence[Value]) -> tuple[str, Value]:
        """Call the kernel, and return its status and its result."""
        self.b.do(f"%extras = getelementptr i64, ptr {counts}, i64 {self.blocks}")
        return call(self.b, self.kernel, self.typing.result, counts, arguments)

    def run_once(self, counts: str, first: int) -> str:
        """Run the kernel on the arguments from the first, and return its result as an object."""
        b = self.b
        kinds = enumerate(self.typing.arguments, first)
        arguments = [self.unpacked(self.argument(position), kind) for position, kind in kinds]
        if not self.is_trusting:
            b.fail_if(b.op(f"icmp ne ptr {b.call('ptr', 'PyErr_Occurred')}, null"), str(RAISED))
        status, result = self.run(counts, arguments)

        def packed() -> str:
            b.fail_if(b.op(f"icmp ne i32 {status}, {SUCCEEDED}"), status)
            return self.packed(result)

        if not self.typing.may_give_none:
            return packed()
        gave_none = b.op(f"icmp eq i32 {status}, {GAVE_NONE}")
        return b.unless(gave_none, "ptr", lambda: self.packed(Nothing()), packed)

    def run_lanes(self, lanes: Sequence[Type | None]) -> str:
        b = self.b
        counts, (count,), (stride,) = self.buffer(self.argument(0), ndim=1)
        shared = (NONE, *self.typing.arguments)
        given = [
            self.unpacked(self.argument(position), shared[position - 1] if each is None else each)
            for position, each in enumerate(lanes, 1)
        ]
        results, *arguments = given
        assert isinstance(results, Array)
        with b.repeat(count) as lane:
            for position, kind in enumerate(self.typing.arguments):
                if lanes[position + 1] is not None:
                    arguments[position] = self.entry_of(arguments[position], lane, kind)
            row = b.op(f"getelementptr i8, ptr {counts}, i64 {b.op(f'mul i64 {lane}, {stride}')}")
            status, result = self.run(row, arguments)
            none = b.error(TypeError, "it returned None in one lane, and has a number for others")
            b.fail_if(b.op(f"icmp eq i32 {status}, {GAVE_NONE}"), none)
            b.fail_if(b.op(f"icmp ne i32 {status}, {SUCCEEDED}"), status)
            if isinstance(result, Mixed):
                result = Float(result.ref)
            if isinstance(result, Int | Float):
                arrays.store(b, arrays.part(b, results, [lane], results.type), result)
            self.free_arrays()
        return self.packed(Nothing())

    def entry_of(self, whole: Value, lane: str, kind: Type) -> Value:
        """Return one lane's part of an array."""
        assert isinstance(whole, Array)
        place = arrays.part(
            self.b, whole, [lane], kind if isinstance(kind, ArrayType) else whole.type
        )
        return place if place.shape else converted(self.b, arrays.load(self.b, place), kind)

    def free_arrays(self) -> None:
        if self.typing.allocating:
            arrays.collect(self.b, "null", [])

    def finish(self, name: str, result: str) -> Module:
        b = self.b
        self.free_arrays()
        b.end(f"ret ptr {result}")
        if status := b.failure():
            self.free_arrays()
            with b.rarely(b.op(f"icmp sgt i32 {status}, 0")):
                first = b.op(f"shl i64 {b.op(f'zext i32 {status} to i64')}, 1")
                positions = first, b.op(f"add i64 {first}, 1")
                error = [self.item("%self", position) for position in positions]
                b.call("void", "PyErr_SetObject", *(f"ptr {part}" for part in error))
            b.end("ret ptr null")
        b.define(f"ptr @{name}(ptr %self, ptr %arguments, i64 %count)")
        return b.module

    def item(self, items: str, position: int | str) -> str:
        return self.b.call("ptr", "PyTuple_GetItem", f"ptr {items}", f"i64 {position}")

    def buffer(self, owner: str, ndim: int) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """Return the address of an object's memory, and its first lengths and strides."""
        b = self.b
        view = f"ptr {self.view}"
        outcome = b.call("i32", "PyObject_GetBuffer", f"ptr {owner}", view, f"i32 {PYBUF_STRIDES}")
        b.fail_if(b.op(f"icmp ne i32 {outcome}, 0"), str(RAISED))

        def field(name: str) -> str:
            address = b.op(f"getelementptr {PY_BUFFER}, {view}, i32 0, i32 {BUFFER_FIELDS[name]}")
            return b.op(f"load ptr, ptr {address}")

        def numbers_at(first: str) -> tuple[str, ...]:
            places = [b.op(f"getelementptr i64, ptr {first}, i64 {axis}") for axis in range(ndim)]
            return tuple(b.op(f"load i64, ptr {place}") for place in places)

        found = field("data"), numbers_at(field("shape")), numbers_at(field("strides"))
        b.call("void", "PyBuffer_Release", view)  # the caller keeps the object alive
        return found

    def unpacked(self, given: str, kind: Type) -> Value:
        b = self.b
        match kind:
            case IntType() if kind.boolean:
                is_true = b.call("i32", "PyObject_IsTrue", f"ptr {given}")
                return Int(kind, b.op(f"zext i32 {is_true} to i64"))
            case IntType() if kind.is_wide:
                whole = b.call("ptr", "PyNumber_Index", f"ptr {given}")
                return Int(kind, b.call("i128", "unbox", f"ptr {whole}"))
            case IntType():
                return Int(kind, b.call("i64", "PyLong_AsLongLong", f"ptr {given}"))
            case FloatType():
                return Float(b.call("double", "PyFloat_AsDouble", f"ptr {given}"))
            case ArrayType():
                data, shape, strides = self.buffer(given, kind.ndim)
                return Array(kind, given, data, shape, strides)
            case TupleType(items):
                unpacked = [
                    self.unpacked(self.item(given, k), item) for k, item in enumerate(items)
                ]
                return Tuple(kind, tuple(unpacked))
            case ResidentType():
                return Pointer(kind, b.call("ptr", "PyLong_AsVoidPtr", f"ptr {given}"))
        return Nothing()

    def packed(self, value: Value) -> str:
        """Return a new object. An array is a tuple of its owner, offset, shape and strides."""
        b = self.b
        match value:
            case Int() if value.type.boolean:
                return b.call("ptr", "PyBool_FromLong", f"i64 {value.ref}")
            case Int() if value.type.is_wide:
                return b.call("ptr", "box", f"i128 {integers.exact(b, value).ref}")
            case Int():
                return b.call("ptr", "PyLong_FromLongLong", f"i64 {value.ref}")
            case Float():
                return b.call("ptr", "PyFloat_FromDouble", f"double {value.ref}")
            case Mixed(_, ref, is_integer, whole):
                return b.unless(
                    is_integer, "ptr", lambda: self.packed(whole), lambda: self.packed(Float(ref))
                )
            case Tuple():
                return self.tuple_of([self.packed(item) for item in value.items])
            case Array():
                start, _, _ = self.buffer(value.owner, ndim=0)
                first, origin = (b.op(f"ptrtoint ptr {ref} to i64") for ref in (value.data, start))
                offset = b.op(f"sub i64 {first}, {origin}")
                refs = offset, *value.shape, *arrays.strides_of(b, value)
                places = [self.packed(Int(INT64, ref)) for ref in refs]
                return self.tuple_of([self.borrowed(value.owner), *places])
        return self.borrowed(self.item("%self", 0))

    def borrowed(self, given: str) -> str:
        self.b.call("void", "Py_IncRef", f"ptr {given}")
        return given

    def tuple_of(self, items: Sequence[str]) -> str:
        b = self.b
        made = b.call("ptr", "PyTuple_New", f"i64 {len(items)}")
        b.fail_if(b.op(f"icmp eq ptr {made}, null"), str(RAISED))
        for position, item in enumerate(items):
            b.call("i32", "PyTuple_SetItem", f"ptr {made}", f"i64 {position}", f"ptr {item}")
        return made
