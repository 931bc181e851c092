"""A machine as the engine sees it: processors at the vertices of a topology, and a tick."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple, Self

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.hardware.catalogue import NotedValue
from archsim.hardware.links import Link
from archsim.hardware.processors import Messages, Processor
from archsim.hardware.quantities import Quantity
from archsim.hardware.topologies import SWITCH, Moves, Topology

MAX_TICKS_A_SECOND = 10**15
TICKS_IN_A_ROUNDED_TIME = 10**6  # if the tick can be so short
MIN_TICKS_IN_A_ROUNDED_TIME = 1000


class Attachment(NamedTuple):
    """A node outside the topology, on a link of its own: a host, or a port of a cell array."""

    name: str
    vertex: int
    link: Link
    processor: Processor


@dataclass(frozen=True)
class Cells:
    """The parts from which a mapping lays out arrays of small processors.

    On a machine that has cells, the topology's nodes are controllers and the attachments are ports.
    """

    processor: Processor
    wire: Link


@dataclass(frozen=True)
class Machine:
    """Processors joined by links. `archsim.machine` makes one, and a workload has `system.machine`.

    Nodes are numbered from 0: first those of the `topology`, and then any host or ports. `root` is
    the node on which input starts and answers end: the host, or else node 0.
    `topology.neighbours(node)` lists the nodes that are one link away.
    """

    name: str
    description: str
    topology: Topology
    processor: Processor  # of every node that is not in `mixed`; its clock is the reference
    link: Link
    switching: Literal["store-and-forward", "cut-through"]
    mixed: dict[int, Processor] = field(default_factory=dict)
    attachments: dict[int, Attachment] = field(default_factory=dict)  # numbered after the nodes
    root: int = 0
    cells: Cells | None = None
    figures: tuple[NotedValue, ...] = ()
    ticks_a_second: int = field(init=False)

    def __post_init__(self) -> None:
        self._check_links()
        times = self._times()
        object.__setattr__(self, "ticks_a_second", _tick_rate(times))
        given = [figure for figure in self.figures if figure.key != "tick"]
        object.__setattr__(self, "figures", (*given, *self._roundings(times)))

    @property
    def size(self) -> int:
        """The number of nodes, with any host or ports."""
        return self.topology.nodes + len(self.attachments)

    @property
    def processors(self) -> range:
        """The nodes that are processors, which is all but the ports of an array of cells."""
        return range(self.topology.nodes if self.cells else self.size)

    @property
    def workers(self) -> list[int]:
        """Every node but a host or a port, in an order that keeps consecutive ones close."""
        return self.topology.chain()

    @property
    def models(self) -> list[Processor | Link]:
        """The description of each kind of processor and link that the machine has."""
        exceptions = {id(processor): processor for processor in self.mixed.values()}
        models: list[Processor | Link] = [self.processor, self.link, *exceptions.values()]
        models += [attachment.processor for attachment in self.attachments.values()]
        models += [attachment.link for attachment in self.attachments.values()]
        if self.cells:
            models += [self.cells.processor, self.cells.wire]
        return models

    @functools.cached_property
    def clock(self) -> Fraction:
        """The reference clock in hertz, by which a result counts its cycles."""
        return self.processor.clock.value

    def node_name(self, node: int) -> str:
        """Return what reports and errors call a node, such as "node 3" or "host"."""
        if node == SWITCH:
            return "switch"
        if node in self.attachments:
            return self.attachments[node].name
        if self.cells:
            return f"controller {node}"
        names = self.topology.names
        return f"node {names[node] if names else node}"

    def processor_at(self, node: int) -> Processor:
        """Return a node's `Processor`."""
        if node in self.attachments:
            return self.attachments[node].processor
        return self.mixed.get(node, self.processor)

    def link_between(self, a: int, b: int) -> Link:
        """Return the description of the link that joins two neighbours."""
        attachment = self.attachments.get(a) or self.attachments.get(b)
        return attachment.link if attachment else self.link

    def edges(self) -> Iterator[tuple[int, int]]:
        """Yield the two ends of each link, once. A switch is -1."""
        yield from self.topology.edges()
        yield from ((node, attachment.vertex) for node, attachment in self.attachments.items())

    def route(self, source: int, target: int) -> list[int]:
        """Return the nodes that a message visits, both ends included. A switch is -1."""
        if source == target:
            return [source]
        if source in self.attachments:
            return [source, *self.route(self.attachments[source].vertex, target)]
        if target in self.attachments:
            return [*self.route(source, self.attachments[target].vertex), target]
        if SWITCH in (source, target):
            return [source, target]
        return self.topology.route(source, target)

    def moves(self, sources: Array, targets: Array) -> Moves:
        """Return the `route` from each of some nodes to its target, all at once."""
        if not self.attachments:
            return self.topology.moves(sources, targets)
        vertex_of = np.arange(self.size)
        for node, attachment in self.attachments.items():
            vertex_of[node] = attachment.vertex
        entries = vertex_of[sources]
        exits = vertex_of[targets]
        has_switch = (entries == SWITCH) | (exits == SWITCH)
        routed = np.flatnonzero(~has_switch)
        within = self.topology.moves(entries[routed], exits[routed])

        def hops(starts: Array, ends: Array, wanted: Array) -> Moves:
            route = np.flatnonzero(wanted & (starts != ends))
            return Moves(route, (ends - starts)[route], np.ones_like(route))

        parts = [
            hops(sources, entries, sources != targets),
            hops(entries, exits, has_switch),
            within._replace(route=routed[within.route]),
            hops(exits, targets, sources != targets),
        ]
        joined = Moves(*map(np.concatenate, zip(*parts, strict=True)))
        order = joined.route.argsort(kind="stable")
        return Moves(*(column[order] for column in joined))

    def ticks(self, seconds: Fraction) -> int:
        """Return a clock's period or a link's time in ticks. `figures` notes any rounding."""
        return round(seconds * self.ticks_a_second)

    def with_free_links(self) -> Self:
        """Return this machine with messages that cost no time, on the wire or the processor."""
        return self._with_parts(
            lambda processor: processor.changed(messages=Messages()), lambda _: Link(model="free")
        )

    def with_faster_processors(self, factor: int) -> Self:
        """Return this machine with every clock multiplied, and its links as they were."""

        def faster(processor: Processor) -> Processor:
            clock = Quantity(factor * processor.clock.value, "Hz", f"{factor} × {processor.clock}")
            return processor.changed(clock=clock)

        return self._with_parts(faster, lambda link: link.in_seconds(self.clock))

    def _with_parts(
        self, new_processor: Callable[[Processor], Processor], new_link: Callable[[Link], Link]
    ) -> Self:
        """Return a copy in which every processor and every link has been through a function."""
        attachments = {
            node: old._replace(link=new_link(old.link), processor=new_processor(old.processor))
            for node, old in self.attachments.items()
        }
        cells = self.cells
        if cells:
            cells = replace(
                cells, processor=new_processor(cells.processor), wire=new_link(cells.wire)
            )
        return replace(
            self,
            processor=new_processor(self.processor),
            link=new_link(self.link),
            mixed={node: new_processor(old) for node, old in self.mixed.items()},
            attachments=attachments,
            cells=cells,
        )

    def _times(self) -> dict[Fraction, str]:
        """Return what has each clock period and link time. The reference clock's comes first."""
        times: dict[Fraction, str] = {}
        for model in self.models:
            if isinstance(model, Processor):
                times.setdefault(1 / model.clock.value, f"the period of {model.clock}")
            else:
                for name, time in model.timing(self.clock)._asdict().items():
                    times.setdefault(time, f"a link's {name.replace('_', ' ')} time")
        return times

    def _roundings(self, times: dict[Fraction, str]) -> list[NotedValue]:
        """Return a note of the times that are not whole ticks, if there are any."""
        errors = {
            owner: abs(self.ticks(time) / (time * self.ticks_a_second) - 1)
            for time, owner in times.items()
            if (time * self.ticks_a_second).denominator > 1
        }
        if not errors:
            return []
        note = (
            "No tick of a femtosecond or more divides all of the machine's times. These are "
            f"rounded to whole ticks, by at most {float(max(errors.values())):.1e} of their "
            f"length: {', '.join(errors)}."
        )
        return [NotedValue("tick", f"{1 / self.ticks_a_second:.3g} s", "assumption", note)]

    def _check_links(self) -> None:
        """Refuse a node that needs more links than its processor has."""
        attached = Counter(attachment.vertex for attachment in self.attachments.values())
        # A large topology is slow to walk, so its ordinary nodes are checked only if one may fail.
        to_check = {*self.mixed, *attached} - {SWITCH}
        limit = self.processor.links
        if limit != "unlimited" and self.topology.max_links() > limit:
            to_check.update(range(self.topology.nodes))
        for node in sorted(to_check):
            processor = self.processor_at(node)
            needed = len(self.topology.neighbours(node)) + attached[node]
            if processor.links != "unlimited" and needed > processor.links:
                to_host = ", one of them to the host" if attached[node] else ""
                raise InputError(
                    f"this {self.topology.name} needs {needed} links at {self.node_name(node)}"
                    f"{to_host}, and a {processor.model} has {processor.links}"
                )


def _tick_rate(times: dict[Fraction, str]) -> int:
    """Return the least rate at which each time is a whole tick count, if that is not too high.

    Otherwise the first times stay whole, and the rate is high enough to round the others finely.
    """
    rate = 1
    rounded = []
    for time in times:
        if math.lcm(rate, time.denominator) <= MAX_TICKS_A_SECOND:
            rate = math.lcm(rate, time.denominator)
        else:
            rounded.append(time)
    if not rounded:
        return rate
    shortest = min(rounded)
    wanted = math.ceil(TICKS_IN_A_ROUNDED_TIME / (shortest * rate))
    rate *= min(wanted, MAX_TICKS_A_SECOND // rate)
    if shortest * rate < MIN_TICKS_IN_A_ROUNDED_TIME:
        raise InputError(
            f"{times[shortest]} is too short to be counted in ticks of a femtosecond or more"
        )
    return rate
