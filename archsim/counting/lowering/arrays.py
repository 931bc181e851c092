"""Subscripts, elements, and arrays that a kernel makes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from archsim.counting.formats import FLOAT64, FLOATING_POINT
from archsim.counting.lowering import integers, numbers, rounding, short_words
from archsim.counting.lowering.builder import Builder, literal
from archsim.counting.lowering.junctions import Junction
from archsim.counting.lowering.values import (
    Array,
    Float,
    Int,
    Number,
    Pointer,
    Value,
    assembled,
    word_types,
)
from archsim.counting.values import (
    ELEMENTS,
    MAX_ELEMENTS,
    ArrayType,
    IntType,
    RecordType,
    ResidentType,
)

HEADER_BYTES = 16  # before the elements of a new array: see `allocate` in runtime.ll


class Slice(NamedTuple):
    """The refs of the parts of a slice that were written."""

    start: str | None
    stop: str | None
    step: str | None


def word_of_element(b: Builder, dtype: np.dtype[Any]) -> str:
    """Return LLVM's type for an element in memory."""
    dtype = b.held(dtype)
    return {"float32": "float", "float64": "double"}.get(dtype.name, f"i{8 * dtype.itemsize}")


def strides_of(b: Builder, array: Array) -> tuple[str, ...]:
    if array.type.dense:
        return *array.strides[:-1], str(b.held(array.type.dtype).itemsize)
    return array.strides


def part(b: Builder, array: Array, indices: Sequence[str | Slice], kind: ArrayType) -> Array:
    """Return the view, or the element's place, at some slices and indices that are in range."""
    data = array.data
    shape: list[str] = []
    strides: list[str] = []
    all_strides = strides_of(b, array)
    for index, length, stride in zip(indices, array.shape, all_strides, strict=False):
        if isinstance(index, Slice):
            first, count = _clipped(b, index, length)
            shape.append(count)
            strides.append(b.op(f"mul i64 {stride}, {index.step}") if index.step else stride)
            data = b.op(f"getelementptr i8, ptr {data}, i64 {b.op(f'mul i64 {first}, {stride}')}")
        elif stride.isdigit():
            data = b.op(f"getelementptr [{stride} x i8], ptr {data}, i64 {index}")
        else:
            offset = b.op(f"mul nsw i64 {index}, {stride}")
            data = b.op(f"getelementptr i8, ptr {data}, i64 {offset}")
    rest = slice(len(indices), None)
    return Array(
        kind, array.owner, data, (*shape, *array.shape[rest]), (*strides, *all_strides[rest])
    )


def _clipped(b: Builder, written: Slice, length: str) -> tuple[str, str]:
    """Return the first index of a slice and the number that it has, by Python's rules."""
    step = written.step or "1"
    if written.step:
        b.raise_if(b.op(f"icmp eq i64 {step}, 0"), ValueError, "slice step cannot be zero")
    backwards = b.op(f"icmp slt i64 {step}, 0")
    lowest = b.op(f"sext i1 {backwards} to i64")
    highest = b.op(f"add i64 {length}, {lowest}")

    def clip(bound: str | None, forwards_default: str, backwards_default: str) -> str:
        if bound is None:
            return b.select(backwards, "i64", backwards_default, forwards_default)
        from_end = b.op(f"add i64 {bound}, {length}")
        above = b.call("i64", "llvm.smax.i64", f"i64 {from_end}", f"i64 {lowest}")
        below = b.call("i64", "llvm.smin.i64", f"i64 {bound}", f"i64 {highest}")
        return b.select(b.op(f"icmp slt i64 {bound}, 0"), "i64", above, below)

    start = clip(written.start, lowest, highest)
    return start, trips(b, start, clip(written.stop, highest, lowest), step)


def trips(b: Builder, start: str, stop: str, step: str) -> str:
    """Return the length of a range, as an unsigned number."""
    backwards = b.op(f"icmp slt i64 {step}, 0")
    low = b.select(backwards, "i64", stop, start)
    high = b.select(backwards, "i64", start, stop)
    size = b.select(backwards, "i64", b.op(f"sub i64 0, {step}"), step)
    span = b.op(f"sub i64 {b.op(f'sub i64 {high}, {low}')}, 1")
    count = b.op(f"add i64 {b.op(f'udiv i64 {span}, {size}')}, 1")
    return b.select(b.op(f"icmp slt i64 {low}, {high}"), "i64", count, "0")


def size(b: Builder, array: Array) -> str:
    total, *others = array.shape
    for length in others:
        total = b.op(f"mul i64 {total}, {length}")
    return total


def field(b: Builder, record: Pointer, name: str) -> Array:
    """Return the place of a record's field."""
    assert isinstance(record.type, RecordType)
    fields = record.type.dtype.fields
    assert fields
    dtype, offset, *_ = fields[name]
    data = b.op(f"getelementptr i8, ptr {record.ref}, i64 {offset}")
    return Array(ArrayType(dtype, row_shape=()), "null", data, shape=(), strides=())


def resident_item(b: Builder, resident: Pointer, name: str) -> Value:
    """Return an item of a resident's state, which cannot move during a call."""
    assert isinstance(resident.type, ResidentType)
    names, items = resident.type
    position = names.index(name)
    first = sum(len(word_types(item)) for item in items[:position])
    refs = []
    for offset, word in enumerate(word_types(items[position]), first):
        address = b.op(f"getelementptr i64, ptr {resident.ref}, i64 {offset}")
        refs.append(b.op(f"load {word}, ptr {address}, !invariant.load !{{}}"))
    return assembled(items[position], iter(refs))


def load(b: Builder, place: Array) -> Int | Float:
    """Return an element as Python's number of the same value."""
    dtype = place.type.dtype
    word = word_of_element(b, dtype)
    ref = b.op(f"load {word}, ptr {place.data}, align 1")  # NumPy's arrays need not be aligned
    element = ELEMENTS[dtype]
    if not isinstance(element, IntType):
        if word == "float":
            ref = b.op(f"fpext float {ref} to double")
        return Float(rounding.from_half(b, ref) if word == "i16" else ref)
    if element.boolean:
        return numbers.flag(b, b.op(f"icmp ne i8 {ref}, 0"), element)
    loaded = Int(element, ref)
    if word == loaded.word:
        return loaded
    extend = "sext" if element.low < 0 else "zext"
    return Int(element, b.op(f"{extend} {word} {ref} to {loaded.word}"))


def rounded_load(b: Builder, place: Array) -> Int | Float:
    """Return an element, with a float rounded to the format."""
    loaded = load(b, place)
    return Float(rounding.rounded(b, loaded.ref)) if isinstance(loaded, Float) else loaded


def unpacked(b: Builder, row: Array, length: int) -> Sequence[Value]:
    """Return the elements of a row, or fail unless it has so many."""
    differs = b.op(f"icmp ne i64 {row.shape[0]}, {length}")
    b.raise_if(differs, ValueError, f"this row does not have {length} elements")
    return [rounded_load(b, part(b, row, [str(index)], row.type)) for index in range(length)]


def cast(b: Builder, x: Number, dtype: np.dtype[Any]) -> Int | Float:
    """Return the number that an element would hold, or fail if it is too large for an integer."""
    element = ELEMENTS[dtype]
    if not isinstance(element, IntType):
        ref = numbers.as_float(b, x)
        return Float(rounding.to_floating_point(b, ref, FLOATING_POINT[b.held(dtype).name]))
    if element.boolean:
        return numbers.flag(b, numbers.truth(b, x), element)
    return numbers.as_integer(b, x, element, _misfit(dtype))


def _misfit(dtype: np.dtype[Any]) -> str:
    limits = np.iinfo(dtype)
    return f"this number is outside {dtype.name}'s range of {limits.min} to {limits.max}"


def encoded(b: Builder, x: Number, dtype: np.dtype[Any]) -> str:
    """Return a number as an element in memory, after its type."""
    word = word_of_element(b, dtype)
    element = cast(b, x, dtype)
    ref = element.ref
    if isinstance(element, Int):
        short_words.check(b, element, short_words.EITHER)
        if element.word != word:
            ref = b.op(f"trunc {element.word} {ref} to {word}")
    elif word == "i16":
        ref = rounding.to_half(b, ref)
    elif word == "float":
        ref = b.op(f"fptrunc double {ref} to float")
    return f"{word} {ref}"


def store(b: Builder, place: Array, x: Number) -> None:
    """Put a number in one element, or in every element of an array."""
    element = encoded(b, x, place.type.dtype)
    with _each_element(b, place) as (inner,):
        b.do(f"store {element}, ptr {inner.data}, align 1")


def store_or_skip(b: Builder, place: Array, x: Int) -> tuple[str, str]:
    """Put an integer in an element if it fits. Return a flag of any that did not, and a status."""
    old = load(b, place)
    assert isinstance(old, Int)
    x = integers.exact(b, x)
    is_outside = "false" if x.type.within(old.type) else integers.outside(b, x, old.type)
    new = b.select(is_outside, old.word, old.ref, integers.resized(b, x, old.word))
    store(b, place, Int(old.type, new))
    flag = b.slot("i1", initial="false")
    earlier = b.op(f"load i1, ptr {flag}")
    b.do(f"store i1 {b.op(f'or i1 {earlier}, {is_outside}')}, ptr {flag}")
    return flag, b.error(OverflowError, _misfit(place.type.dtype))


@contextmanager
def _each_element(b: Builder, *arrays: Array) -> Iterator[list[Array]]:
    """Run the code of a `with` block at each place in some arrays of one shape."""
    with ExitStack() as loops:
        indices = [loops.enter_context(b.repeat(length)) for length in arrays[0].shape]
        yield [part(b, array, indices, array.type) if indices else array for array in arrays]


def copy(b: Builder, target: Array, source: Array) -> None:
    """Copy an array's elements into another. If the two overlap, all are read first."""
    for one, other in zip(target.shape, source.shape, strict=True):
        b.raise_if(b.op(f"icmp ne i64 {one}, {other}"), ValueError, "the two shapes differ")
    dtype = target.type.dtype
    is_unchanged = source.type.dtype == dtype and (dtype.kind != "f" or b.format == FLOAT64)
    if is_unchanged and len(target.shape) == 1 and target.type.dense and source.type.dense:
        _move_row(b, target, source)
        return
    after = Junction(b, {})
    may_fail = not is_unchanged and not b.is_target  # and must then leave the target as it was
    with b.rarely("true" if may_fail else _overlap(b, target, source)):
        between = allocate(b, target.type._replace(dense=True), target.shape, site=(b, b.line))
        _copy_each(b, between, source)
        word = word_of_element(b, dtype)
        with _each_element(b, target, between) as (to, origin):
            element = b.op(f"load {word}, ptr {origin.data}, align 1")
            b.do(f"store {word} {element}, ptr {to.data}, align 1")
        after.arrive({})
    _copy_each(b, target, source)
    after.arrive({})
    after.open()


def _copy_each(b: Builder, target: Array, source: Array) -> None:
    with _each_element(b, target, source) as (to, origin):
        store(b, to, rounded_load(b, origin))


def _overlap(b: Builder, one: Array, other: Array) -> str:
    """Return whether the spans of two arrays' addresses meet."""
    spans = []
    for array in one, other:
        low = b.op(f"ptrtoint ptr {array.data} to i64")
        high = b.op(f"add i64 {low}, {b.held(array.type.dtype).itemsize}")
        for length, stride in zip(array.shape, strides_of(b, array), strict=True):
            reach = b.op(f"mul i64 {b.op(f'sub i64 {length}, 1')}, {stride}")
            is_down = b.op(f"icmp slt i64 {reach}, 0")
            low = b.op(f"add i64 {low}, {b.select(is_down, 'i64', reach, '0')}")
            high = b.op(f"add i64 {high}, {b.select(is_down, 'i64', '0', reach)}")
        spans.append((low, high))
    (low, high), (other_low, other_high) = spans
    return b.both(
        b.op(f"icmp ult i64 {low}, {other_high}"), b.op(f"icmp ult i64 {other_low}, {high}")
    )


def _move_row(b: Builder, target: Array, source: Array) -> None:
    """Copy a dense row, from whichever end is safe if the two overlap."""
    (length,) = target.shape
    if not b.is_target:
        count = b.op(f"mul i64 {length}, {target.type.dtype.itemsize}")
        places = f"ptr {target.data}", f"ptr {source.data}"
        b.call("void", "llvm.memmove.p0.p0.i64", *places, f"i64 {count}", "i1 false")
        return
    backwards = b.op(f"icmp ugt ptr {target.data}, {source.data}")
    first = b.select(backwards, "i64", b.op(f"sub i64 {length}, 1"), "0")
    step = b.select(backwards, "i64", "-1", "1")
    with b.repeat(length) as trip:
        index = b.op(f"add i64 {first}, {b.op(f'mul i64 {trip}, {step}')}")
        to, origin = (part(b, array, [index], array.type) for array in (target, source))
        store(b, to, load(b, origin))


def lengths(b: Builder, written: Sequence[Int]) -> list[str]:
    """Return the shape of a new array, or fail if there can be no such array."""
    shape = [integers.narrow(b, length).ref for length in written]
    elements = "1.0"
    for length in shape:
        b.raise_if(b.op(f"icmp slt i64 {length}, 0"), ValueError, "a length cannot be negative")
        factor = b.call("i64", "llvm.smax.i64", f"i64 {length}", "i64 1")
        elements = b.op(f"fmul double {elements}, {b.op(f'sitofp i64 {factor} to double')}")
    is_too_large = b.op(f"fcmp ogt double {elements}, {literal(MAX_ELEMENTS)}")
    b.raise_if(is_too_large, MemoryError, "this array is too large")
    return shape


def allocate(b: Builder, kind: ArrayType, shape: Sequence[str], site: object) -> Array:
    """Return a new array, whose memory belongs to the call's arena. `site` is what makes it."""
    strides = [str(b.held(kind.dtype).itemsize)]
    for length in reversed(shape):
        strides.insert(0, b.op(f"mul i64 {strides[0]}, {length}"))
    header = b.call("ptr", "allocate", "ptr %arena", f"i64 {strides[0]}")
    b.raise_if(b.op(f"icmp eq ptr {header}, null"), MemoryError, "this array is too large")
    owner = b.op(f"load ptr, ptr {b.op(f'getelementptr ptr, ptr {header}, i64 1')}")
    data = b.op(f"getelementptr i8, ptr {header}, i64 {HEADER_BYTES}")
    made = Array(kind, owner, data, tuple(shape), tuple(strides[1:]))
    if b.is_counted:
        b.note_allocation(site, kind.dtype.str, size(b, made))
    return made


def flattened(b: Builder, made: Array) -> Array:
    """Return a new array as one row."""
    return made._replace(shape=(size(b, made),), strides=made.strides[-1:])


def collect(b: Builder, mark: str, owners: Sequence[str]) -> None:
    """Free the arrays that were made since a mark, except those of these owners."""
    kept = b.table("ptr", owners)
    b.call("void", "collect", "ptr %arena", f"ptr {mark}", f"ptr {kept}", f"i64 {len(owners)}")
