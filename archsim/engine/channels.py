"""Channels as a workload holds them. Values pass through here, and the core times their sizes."""

from collections import deque
from typing import Any, Self

import numpy as np

from archsim.counting import Array
from archsim.engine.core.steps import RECEIVE, SEND
from archsim.engine.nodes import Node
from archsim.engine.payloads import END, WORD_BITS, copied
from archsim.engine.runtime import PAUSE, Core


class Inbox:
    """Something that can be received from, and so iterated over until it is closed."""

    __slots__ = ()

    async def receive(self) -> Any: ...

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        value = await self.receive()
        if value is END:
            raise StopAsyncIteration
        return value


class Channel(Inbox):
    """A one-way connection from one actor to another, which `System.channel` makes.

    Each end belongs to the first actor that uses it. `async for value in channel` receives values
    until the sender closes the channel.
    """

    # `_values` has what has been sent and not received. A number is there as it is, and anything
    # else as a tuple: a copy, the arrays in that copy, and the bytes of the rest of it.
    __slots__ = "_core", "_name", "_number", "_source", "_target", "_values"

    def __init__(
        self, core: Core, number: int, source: Node, target: Node, capacity: int, name: str
    ) -> None:
        self._core = core
        self._number = number
        self._source = source
        self._target = target
        self._name = name
        self._values: Any = deque() if capacity else []  # a deque is large, and slow to make

    async def send(self, value: Any) -> None:
        """Send a copy of a number, array or text, or a tuple, list, dict or dataclass of them.

        This returns when the value has been received or, if the channel has a capacity, as soon as
        there is room for it.
        """
        if type(value) is int and value.bit_length() <= WORD_BITS:
            self._values.append(value)
            size = self._source.sizes.int_bytes
        else:
            size = self._put(value)
        if self._core.perform(SEND, self._number, size):
            await PAUSE

    async def receive(self) -> Any:
        """Wait for the next value, and return it. It is `END` if the sender has called `close`."""
        if self._core.perform(RECEIVE, self._number, 0):
            await PAUSE
        value = self._values[0]
        del self._values[0]
        return unpacked(self._target, value) if type(value) is tuple else value

    async def close(self) -> None:
        """Send `END`, which finishes the receiver's `async for` loop."""
        await self.send(END)

    def _put(self, value: Any) -> int:
        """Queue a copy of a value for the receiver, and return its size."""
        node = self._source
        sizes = node.sizes
        if type(value) is float:
            self._values.append(value)
            return sizes.float_bytes
        if type(value) is np.ndarray:
            size = value.size * sizes.element[value.dtype]
            needed = node.holdings.add((value,))
            copy = value.copy()
            self._values.append((copy, (copy,), 0))
        else:
            arrays: list[Array] = []
            rest = sizes.apart_from_arrays(value, arrays)
            size = rest + sizes.of_arrays(arrays)
            needed = rest + node.holdings.add(arrays)
            copies: list[Array] = []
            self._values.append((copied(value, copies), copies, rest))
        if needed > node.held:
            node.need(needed)
        return size

    def __repr__(self) -> str:
        return f"<channel {name_of(self)}>"


def unpacked(node: Node, packed: tuple[Any, Any, int]) -> Any:
    """Return a value that has arrived at a node, which now holds it."""
    value, arrays, rest = packed
    needed = node.holdings.add(arrays) + rest
    if needed > node.held:
        node.need(needed)
    return value


def all_unpacked(node: Node, values: list[Any]) -> list[Any]:
    """Return values that have arrived at a node together."""
    arrays = []
    rest = 0
    for position, packed in enumerate(values):
        if type(packed) is tuple:
            values[position], own_arrays, own_rest = packed
            arrays += own_arrays
            rest += own_rest
    return unpacked(node, (values, arrays, rest))  # type: ignore[no-any-return]


def name_of(channel: Channel) -> str:
    """Return the name that a channel was given, or else that of its route."""
    if not channel._name:
        channel._name = f"{channel._source.name} → {channel._target.name}"
    return channel._name


def number_of(channel: Channel) -> int:
    """Return a channel's row in the core."""
    return channel._number


def unreceived(channel: Channel) -> int:
    """Return how many messages have been sent on a channel and not received."""
    return len(channel._values)
