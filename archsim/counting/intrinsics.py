"""Array access and counter output for compiled kernels.

Numba's own subscripts wrap a negative index, name no line when they fail, and leave narrow
elements narrow, so that one byte minus another wraps. These do none of that.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

from archsim.counting.library import MAX_TRIPS

TRIPS_BETWEEN_POLLS = 2**20
COUNTERS = types.CPointer(types.int64)


def _checked(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, list[Any]]:
    """Emit the bounds checks. One unsigned comparison also catches a negative index."""
    array_type, index_type, message = signature.args[:3]
    array = context.make_array(array_type)(context, builder, values[0])
    indices = [
        context.cast(builder, index, given, types.intp)
        for index, given in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    for index, length in zip(indices, cgutils.unpack_tuple(builder, array.shape), strict=False):
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
            context.call_conv.return_user_exc(builder, IndexError, (message.literal_value,))
    return array, indices


def _load(_: Any, owner: Any, index: Any, message: Any) -> Any:
    """Return an element widened to 64 bits, or a row as a view."""
    if len(index) < owner.ndim:
        result = owner.copy(
            ndim=owner.ndim - len(index), layout="C" if owner.layout == "C" else "A"
        )
    else:
        kinds = {types.Float: types.float64, types.Boolean: types.boolean}
        result = kinds.get(type(owner.dtype), types.int64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, indices = _checked(context, builder, signature, values)
        if isinstance(result, types.Array):
            unsigned = types.UniTuple(types.uintp, len(indices))
            view = context.get_function(operator.getitem, result(owner, unsigned))
            return view(builder, (values[0], context.make_tuple(builder, unsigned, indices)))
        pointer = cgutils.get_item_pointer(context, builder, owner, array, indices)
        element = context.unpack_value(builder, owner.dtype, pointer)
        return context.cast(builder, element, owner.dtype, result)

    return result(owner, index, message), emit


def _store(_: Any, owner: Any, index: Any, message: Any, value: Any) -> Any:
    if not owner.mutable:
        raise TypingError("this array is read-only")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, indices = _checked(context, builder, signature, values)
        pointer = cgutils.get_item_pointer(context, builder, owner, array, indices)
        element = context.cast(builder, values[3], value, owner.dtype)
        context.pack_value(builder, owner.dtype, element, pointer)
        return context.get_dummy_value()

    return types.none(owner, index, message, value), emit


def _add(builder: Any, counters: Any, block: Any, amount: Any) -> None:
    pointer = cgutils.gep(builder, counters, block)
    builder.store(builder.add(builder.load(pointer), amount), pointer)


def _new_counters(_: Any, blocks: Any) -> Any:
    """Put a call's counters on its stack, from where LLVM lifts them into registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = context.get_constant(types.int64, 0)
        zeros = cgutils.pack_array(builder, [zero] * blocks.literal_value)
        return cgutils.gep(builder, cgutils.alloca_once_value(builder, zeros), 0, 0)

    return COUNTERS(blocks), emit


def _advance(_: Any, counters: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _add(builder, values[0], values[1], context.get_constant(types.int64, 1))
        return context.get_dummy_value()

    return types.none(counters, types.intp), emit


def _poll(_: Any, counters: Any, block: Any, message: Any) -> Any:
    """Now and then in a while loop, let Ctrl-C in, and stop a loop that seems to be endless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        trips = builder.load(cgutils.gep(builder, values[0], values[1]))
        due = cgutils.is_null(builder, builder.and_(trips, trips.type(TRIPS_BETWEEN_POLLS - 1)))
        with cgutils.if_unlikely(builder, due):
            check = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(ir.IntType(32), []), "PyErr_CheckSignals"
            )
            with builder.if_then(cgutils.is_not_null(builder, builder.call(check, []))):
                context.call_conv.return_exc(builder)
            with builder.if_then(builder.icmp_signed(">", trips, trips.type(MAX_TRIPS))):
                context.call_conv.return_user_exc(builder, RuntimeError, (message.literal_value,))
        return context.get_dummy_value()

    return types.none(counters, types.intp, message), emit


def _require(_: Any, is_set: Any, message: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with cgutils.if_unlikely(builder, builder.not_(values[0])):
            context.call_conv.return_user_exc(builder, UnboundLocalError, (message.literal_value,))
        return context.get_dummy_value()

    return types.none(types.boolean, message), emit


def _filled(_: Any, counters: Any, block: Any, array: Any) -> Any:
    """Count a block once for each element of a new array, and return the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        elements = context.make_array(array)(context, builder, values[2]).nitems
        _add(builder, values[0], values[1], elements)
        return impl_ret_borrowed(context, builder, array, values[2])

    return array(counters, types.intp, array), emit


def _write_out(_: Any, counts: Any, offset: Any, counters: Any, blocks: Any) -> Any:
    """Add a call's counters to the array of counts."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(
            context.make_array(counts)(context, builder, values[0]).data, [values[1]]
        )
        for block in range(blocks.literal_value):
            _add(builder, first, block, builder.load(cgutils.gep(builder, values[2], block)))
        return context.get_dummy_value()

    return types.none(counts, types.intp, counters, blocks), emit


def _plain(_: Any, value: Any) -> Any:
    """Forget that a value is a literal, or Numba compiles a callee again for each one."""
    plain = types.unliteral(value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return impl_ret_borrowed(context, builder, plain, values[0])

    return plain(plain), emit


NAMESPACE = {
    "_plain": intrinsic(_plain),
    "_load": intrinsic(prefer_literal=True)(_load),
    "_store": intrinsic(prefer_literal=True)(_store),
    "_new_counters": intrinsic(prefer_literal=True)(_new_counters),
    "_advance": intrinsic(_advance),
    "_poll": intrinsic(prefer_literal=True)(_poll),
    "_require": intrinsic(prefer_literal=True)(_require),
    "_filled": intrinsic(_filled),
    "_write_out": intrinsic(prefer_literal=True)(_write_out),
}
