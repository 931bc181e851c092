"""The arrays among the arguments of `start`. Nodes share none, and the workload sees their writes.

`note` takes a snapshot of each array as its actor is started. As the run begins, `deal` gives a
node the array itself if that is safe: no other node has any part of it, and it is as it was.
Otherwise the node gets a copy of the snapshot, and `hand_back` writes what the node changed into
the original after the run. The containers round a copy are copied too, and handed back likewise.
"""

import copy
import dataclasses
import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from archsim.counting import Array, owner_of
from archsim.engine.channels import Channel
from archsim.engine.payloads import IMMUTABLE
from archsim.engine.processes import Process
from archsim.errors import InputError

# A large argument that is given to thousands of nodes must not cost its size times their number.
# Effort is measured in bytes that are compared or copied.
ITEM_EFFORT = 2**8  # of looking at one item of a container
ARRAY_EFFORT = 2**14  # of handling an array, apart from its bytes
WORTH_REMEMBERING = 2**12  # that an argument has no arrays
SMALL = 2**16  # arrays of no more effort are always looked at, and always copied
MAX_LOOKING = 2**27  # at an argument that has not changed; after that, it is checked only once more
MAX_COPYING = 2**30  # of one array for all nodes; after that, they get one that is read-only
MIN_LAZY_ITEMS = 2**6
MAX_EAGER_ITEMS = 2**13  # of one container for all nodes; after that, each is copied on first use

_HOLDS_NO_ARRAY = IMMUTABLE | {Channel}


class _Snapshot:
    """An array, or a container that holds some, as it was when an actor was started."""

    __slots__ = "content", "effort", "inner", "nodes", "original"

    def __init__(self, original: Any, content: Any, inner: dict[Any, "_Snapshot"], effort: int):
        self.original = original
        self.content = content  # a copy of the array, or the container's items by key
        self.inner = inner  # the snapshots of those items that have one
        self.effort = effort
        self.nodes: set[int] = set()  # the places that it was given to; see `Gifts._spread`


@dataclasses.dataclass(slots=True)
class _Look:
    """The last look at an argument."""

    value: Any  # which keeps its `id` from being used again
    snapshot: _Snapshot | None
    spent: int = 0  # on finding it unchanged
    is_trusted: bool = False  # whether it has since been given with no look


class Gifts:
    """What the actors of one run were given."""

    def __init__(self) -> None:
        self._looks: dict[int, _Look] = {}  # by `id`
        self._given: list[tuple[Process, _Snapshot]] = []
        self._hands: dict[int, _Hand] = {}  # by place
        self._is_checking = False
        self._inside: set[int] = set()  # the containers that are being looked into

    def note(self, process: Process, values: tuple[Any, ...]) -> None:
        """Take snapshots of the arrays among a process's function and arguments."""
        snapshot, _ = self._look_inside(values, None)
        if snapshot:
            snapshot.nodes.add(process.node.place)
            self._given.append((process, snapshot))

    def _look(self, value: Any) -> tuple[_Snapshot | None, int]:
        """Return a value's snapshot, which is the last one if that still holds, and its effort."""
        last = self._looks.get(id(value))
        if last and last.spent > MAX_LOOKING and not self._is_checking:
            last.is_trusted = True
            return last.snapshot, ITEM_EFFORT
        before = last.snapshot if last else None
        if isinstance(value, np.ndarray):
            effort = ARRAY_EFFORT + value.nbytes
            is_same = before and _is_same(before.content, value)
            snapshot = before if is_same else _Snapshot(value, _copied(value), {}, effort)
        else:
            snapshot, effort = self._look_inside(value, before)
        if last and snapshot is before:
            if effort > SMALL or not snapshot:
                last.spent += effort
        elif snapshot or effort > WORTH_REMEMBERING:
            self._looks[id(value)] = _Look(value, snapshot)
        return snapshot, effort

    def _look_inside(self, value: Any, before: _Snapshot | None) -> tuple[_Snapshot | None, int]:
        if type(value) is list and _HOLDS_NO_ARRAY.issuperset(map(type, value)):
            return None, ITEM_EFFORT * len(value)  # the commonest, and so set apart
        items = _items_of(value)
        if not items or id(value) in self._inside:
            return None, 0
        self._inside.add(id(value))
        effort = ITEM_EFFORT * len(items)
        inner = {}
        for key, item in items.items():
            if type(item) not in _HOLDS_NO_ARRAY:
                snapshot, more = self._look(item)
                effort += more
                if snapshot:
                    inner[key] = snapshot
        self._inside.remove(id(value))
        if not inner:
            return None, effort
        if before and before.inner == inner and _are_identical(before.content, items):
            return before, effort
        return _Snapshot(value, items, inner, effort), effort

    def deal(self) -> dict[Process, tuple[Any, ...]]:
        """Return the function and the arguments of each process that was given an array."""
        self._check_trusted()
        self._looks.clear()
        snapshots = self._spread()
        arrays = [each for each in snapshots if not each.inner]
        places: dict[int, set[int]] = defaultdict(set)  # up to two that have part of each owner
        for snapshot in arrays:
            places[id(_memory_of(snapshot.original))].update(islice(snapshot.nodes, 2))
        stale = {each for each in arrays if not _is_same(each.content, each.original)}
        shared = {each for each in arrays if len(places[id(_memory_of(each.original))]) > 1}
        unsafe = stale | shared
        for snapshot in snapshots:
            if not snapshot.inner and snapshot not in unsafe:
                snapshot.content = None  # it will not be needed, and may be large
            elif snapshot.inner and (
                not unsafe.isdisjoint(snapshot.inner.values())
                or not _are_identical(snapshot.content, _items_of(snapshot.original))
            ):
                unsafe.add(snapshot)

        dealt = {}
        for process, snapshot in self._given:
            place = process.node.place
            if place not in self._hands:
                self._hands[place] = _Hand(unsafe, stale)
            self._hands[place].expect(snapshot)
        for process, snapshot in self._given:
            dealt[process] = self._hands[process.node.place].get(snapshot)
        self._given.clear()
        return dealt

    def _check_trusted(self) -> None:
        self._is_checking = True
        for look in [look for look in self._looks.values() if look.is_trusted]:
            snapshot, _ = self._look(look.value)
            if snapshot is not look.snapshot:
                raise InputError(
                    f"a large {type(look.value).__name__} was given to many actors and then "
                    "changed before the run: give each actor a copy, or only its own part"
                )

    def _spread(self) -> list[_Snapshot]:
        """Tell each snapshot its places, and return them all, with each before its containers."""
        ordered: dict[_Snapshot, None] = {}

        def visit(snapshot: _Snapshot) -> None:
            if snapshot not in ordered:
                for inner in snapshot.inner.values():
                    visit(inner)
                ordered[snapshot] = None

        for _, snapshot in self._given:
            visit(snapshot)
        borrowed: set[_Snapshot] = set()  # those that have a container's own set
        for snapshot in reversed(ordered):
            for inner in snapshot.inner.values():
                if not inner.nodes:
                    inner.nodes = snapshot.nodes
                    borrowed.add(inner)
                elif inner.nodes is not snapshot.nodes:
                    if inner in borrowed:
                        inner.nodes = set(inner.nodes)
                        borrowed.remove(inner)
                    inner.nodes |= snapshot.nodes
        return list(ordered)

    def place(self, process: Process) -> None:
        """Count the arrays that only this process's node was given as held by it from the start."""
        hand = self._hands.get(process.node.place)
        if hand and hand.own and process.node.lanes == 1:
            needed = process.node.holdings.add([each for each in hand.own if _is_numeric(each)])
            hand.own.clear()
            if needed > process.node.held:
                process.node.need(needed)

    def hand_back(self) -> None:
        """Write what each node changed in its copies into the originals, in the nodes' order."""
        for _, hand in sorted(self._hands.items()):
            hand.hand_back()
        self._hands.clear()


class _Hand:
    """One node's copies. Its actors share them, as they share its memory."""

    def __init__(self, unsafe: set[_Snapshot], stale: set[_Snapshot]) -> None:
        self.unsafe = unsafe
        self.stale = stale
        self.copies: dict[_Snapshot, Any] = {}
        self.own: list[Array] = []  # the arrays that no other node was given
        self.views: dict[int, dict[_Snapshot, None]] = defaultdict(dict)  # to copy, by owner

    def expect(self, snapshot: _Snapshot) -> None:
        """Note the arrays that will be copied, so that those which overlap can go on doing so."""
        if not snapshot.inner:
            if snapshot in self.unsafe and snapshot not in self.stale:
                self.views[id(_memory_of(snapshot.original))][snapshot] = None
        elif not _is_copied_on_use(snapshot):
            for inner in snapshot.inner.values():
                self.expect(inner)

    def get(self, snapshot: _Snapshot) -> Any:
        """Return what the node has in place of an array or a container."""
        if snapshot not in self.copies:
            make = self._container if snapshot.inner else self._array
            self.copies[snapshot] = make(snapshot)
        return self.copies[snapshot]

    def _array(self, snapshot: _Snapshot) -> Array:
        array: Array = snapshot.original
        if snapshot in self.unsafe:
            is_vast = (
                snapshot.effort > SMALL and snapshot.effort * len(snapshot.nodes) > MAX_COPYING
            )
            if (is_vast and len(snapshot.nodes) > 1) or not array.flags.writeable:
                snapshot.content.flags.writeable = False
                array = snapshot.content
            else:
                self._copy_overlapping(self.views.pop(id(_memory_of(array)), {}))
                is_made = snapshot in self.copies
                array = self.copies[snapshot] if is_made else snapshot.content.copy(order="K")
        if len(snapshot.nodes) == 1:
            self.own.append(array)
        return array

    def _copy_overlapping(self, views: Mapping[_Snapshot, None]) -> None:
        """If some views of one array may overlap, copy them as views of one new array."""
        if len(views) < 2:
            return
        bounds = sorted(byte_bounds(each.original) for each in views)
        if all(one[1] <= other[0] for one, other in pairwise(bounds)):
            return
        first = bounds[0][0]
        memory = np.empty(max(end for _, end in bounds) - first, np.uint8)
        for snapshot in views:
            array = snapshot.original
            if array.flags.writeable and type(array) is np.ndarray and _is_numeric(array):
                offset = array.ctypes.data - first
                view = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
                view[...] = snapshot.content
                self.copies[snapshot] = view

    def _container(self, snapshot: _Snapshot) -> Any:
        if snapshot in self.unsafe and _is_copied_on_use(snapshot):
            kind = _LazyMapping if isinstance(snapshot.original, dict) else _LazySequence
            return kind(snapshot, self.get)
        items = snapshot.content | {key: self.get(inner) for key, inner in snapshot.inner.items()}
        return _rebuilt(snapshot.original, items) if snapshot in self.unsafe else snapshot.original

    def hand_back(self) -> None:
        for snapshot, own in self.copies.items():
            original = snapshot.original
            if own is original or own is snapshot.content:
                continue
            if not snapshot.inner:
                if not _is_same(snapshot.content, own) and own.shape == original.shape:
                    np.copyto(original, own, where=_differences(snapshot.content, own))
            elif isinstance(own, _Lazy):
                for key, item in own.replaced.items():
                    original[key] = item
            elif not isinstance(own, tuple | functools.partial):
                dealt = {key: self.copies[inner] for key, inner in snapshot.inner.items()}
                _apply_changes(original, before=snapshot.content | dealt, after=_items_of(own))


def _is_copied_on_use(snapshot: _Snapshot) -> bool:
    is_long = len(snapshot.inner) > MIN_LAZY_ITEMS and len(snapshot.nodes) > 1
    is_plain = type(snapshot.original) in (list, tuple, dict)
    return is_plain and is_long and len(snapshot.inner) * len(snapshot.nodes) > MAX_EAGER_ITEMS


class _Lazy:
    """A long container that many nodes were given. Each copies an item when it first uses it."""

    def __init__(self, snapshot: _Snapshot, copy_of: Callable[[_Snapshot], Any]) -> None:
        self._snapshot = snapshot
        self._copy_of = copy_of
        self.replaced: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self._snapshot.content)

    def _item(self, key: Any) -> Any:
        if key in self.replaced:
            return self.replaced[key]
        inner = self._snapshot.inner.get(key)
        return self._copy_of(inner) if inner else self._snapshot.content[key]


class _LazySequence(_Lazy, Sequence[Any]):
    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return list(map(self._item, chosen)) if isinstance(index, slice) else self._item(chosen)

    def __setitem__(self, index: int, item: Any) -> None:
        self.replaced[range(len(self))[operator.index(index)]] = item

    def __deepcopy__(self, memo: dict[int, Any]) -> list[Any]:
        return copy.deepcopy(list(self), memo)


class _LazyMapping(_Lazy, Mapping[Any, Any]):
    def __getitem__(self, key: Any) -> Any:
        return self._item(key)

    def __iter__(self) -> Iterator[Any]:
        yield from self._snapshot.content | self.replaced

    def __len__(self) -> int:
        return (
            len(self._snapshot.content.keys() | self.replaced)
            if self.replaced
            else super().__len__()
        )

    def __setitem__(self, key: Any, item: Any) -> None:
        self.replaced[key] = item

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        return copy.deepcopy(dict(self), memo)


def _items_of(value: Any) -> dict[Any, Any]:
    """Return what a container holds, by key. Any other object holds nothing that is looked at."""
    if isinstance(value, (tuple, list)):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return dict(value)
    if type(value) is functools.partial:
        return {None: value.func, **dict(enumerate(value.args)), **value.keywords}
    if hasattr(type(value), "__dataclass_fields__"):
        names = [
            *(field.name for field in dataclasses.fields(value)),
            *getattr(value, "__dict__", ()),
        ]
        return {name: getattr(value, name) for name in names if hasattr(value, name)}
    return {}


def _rebuilt(original: Any, items: dict[Any, Any]) -> Any:
    """Return a container like another, with these items."""
    if isinstance(original, tuple):
        return tuple.__new__(type(original), items.values())
    if isinstance(original, functools.partial):
        args = [item for key, item in items.items() if isinstance(key, int)]
        keywords = {key: item for key, item in items.items() if isinstance(key, str)}
        return functools.partial(items[None], *args, **keywords)
    new = copy.copy(original)
    if isinstance(new, list):
        new[:] = items.values()
    else:
        _apply_changes(new, before=_items_of(new), after=items)
    return new


def _apply_changes(container: Any, before: dict[Any, Any], after: dict[Any, Any]) -> None:
    """Do to a container what was done to a copy of it."""
    changed = {key: item for key, item in after.items() if before.get(key, before) is not item}
    removed = [key for key in before if key not in after]
    if isinstance(container, list):
        for index, item in changed.items():
            if index < min(len(before), len(container)):
                container[index] = item
            else:
                container.append(item)
        if removed:
            del container[removed[0] : len(before)]
    elif isinstance(container, dict):
        for key in removed:
            container.pop(key, None)
        for key, item in changed.items():
            container[key] = item
    else:
        for name, item in changed.items():
            object.__setattr__(container, name, item)  # which a frozen dataclass allows


def _are_identical(one: dict[Any, Any], other: dict[Any, Any]) -> bool:
    return len(one) == len(other) and all(other.get(key, one) is item for key, item in one.items())


def _memory_of(array: Array) -> object:
    """Return what an array's elements belong to: an array, or a buffer that it was made from."""
    owner = owner_of(array)
    return owner if owner.base is None else getattr(owner.base, "obj", owner.base)


def _copied(array: Array) -> Array:
    """Return a copy. One of a sliding window or a broadcast repeats no element, as they do not."""
    if array.flags.writeable or not _is_numeric(array):
        return array.copy(order="K")
    first, end = byte_bounds(array)
    if array.nbytes <= end - first:
        return array.copy(order="K")
    memory = np.empty(end - first, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - first, array.strides)
    copy[...] = array
    return copy


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biufc"


def _is_same(one: Array, other: Array) -> bool:
    if one.shape != other.shape or one.dtype != other.dtype:
        return False
    if one.nbytes <= SMALL:
        return one.tobytes() == other.tobytes()
    return not _differences(one, other).any()


def _differences(one: Array, other: Array) -> Array:
    """Return where two arrays differ in any bit, so that a NaN is the same as itself."""
    if one.dtype.hasobject:
        return np.asarray(np.frompyfunc(operator.is_not, 2, 1)(one, other), bool)
    bits = np.dtype(f"{'u' if one.itemsize in (1, 2, 4, 8) else 'V'}{one.itemsize}")
    return np.asarray(np.asarray(one).view(bits) != np.asarray(other).view(bits))
