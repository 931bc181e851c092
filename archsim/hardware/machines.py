"""A machine as the engine sees it: processors at the vertices of a topology, and a tick."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple, Self

from archsim.errors import InputError
from archsim.hardware.catalogue import Figure
from archsim.hardware.links import Link
from archsim.hardware.processors import Messages, Processor
from archsim.hardware.quantities import Quantity
from archsim.hardware.topologies import SWITCH, Topology

MAX_TICKS_A_SECOND = 10**15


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
    name: str
    description: str
    topology: Topology
    processor: Processor  # of every node that is not in `mixed`; its clock is the reference
    link: Link
    switching: Literal["store-and-forward", "cut-through"]
    mixed: dict[int, Processor] = field(default_factory=dict)
    attachments: dict[int, Attachment] = field(default_factory=dict)  # numbered after the nodes
    cells: Cells | None = None
    figures: tuple[Figure, ...] = ()

    def __post_init__(self) -> None:
        self._check_links()
        self.ticks_a_second  # noqa: B018 (refuses clocks that have no common tick)

    @property
    def size(self) -> int:
        """The number of nodes, attachments included."""
        return self.topology.nodes + len(self.attachments)

    @functools.cached_property
    def root(self) -> int:
        """The node on which input starts and answers end: the host, or else node 0."""
        return next((node for node, a in self.attachments.items() if a.name == "host"), 0)

    @property
    def processors(self) -> range:
        """The nodes that are processors, which a cell array's ports are not."""
        return range(self.topology.nodes if self.cells else self.size)

    @property
    def models(self) -> list[Processor | Link]:
        """Each processor and link that the machine has."""
        attached = [*(a.processor for a in self.attachments.values())]
        links = [attachment.link for attachment in self.attachments.values()]
        cells = (self.cells.processor, self.cells.wire) if self.cells else ()
        mixed = {id(processor): processor for processor in self.mixed.values()}
        return [self.processor, self.link, *mixed.values(), *attached, *links, *cells]

    @property
    def workers(self) -> list[int]:
        """The topology's nodes, from node 0, in an order that keeps consecutive ones close."""
        return self.topology.chain()

    @functools.cached_property
    def clock(self) -> Fraction:
        return self.processor.clock.value

    def node_name(self, node: int) -> str:
        if node in self.attachments:
            return self.attachments[node].name
        if self.cells and node != SWITCH:
            return f"controller {node}"
        names = self.topology.names
        return "switch" if node == SWITCH else f"node {names[node] if names else node}"

    def processor_at(self, node: int) -> Processor:
        if node in self.attachments:
            return self.attachments[node].processor
        return self.mixed.get(node, self.processor)

    def link_between(self, a: int, b: int) -> Link:
        attachment = self.attachments.get(a) or self.attachments.get(b)
        return attachment.link if attachment else self.link

    def edges(self) -> Iterator[tuple[int, int]]:
        yield from self.topology.edges()
        yield from ((node, attachment.vertex) for node, attachment in self.attachments.items())

    def route(self, source: int, target: int) -> list[int]:
        """Return the vertices that a message visits, both ends included."""
        if source == target:
            return [source]
        if source in self.attachments:
            return [source, *self.route(self.attachments[source].vertex, target)]
        if target in self.attachments:
            return [*self.route(source, self.attachments[target].vertex), target]
        return (
            [source, target] if SWITCH in (source, target) else self.topology.route(source, target)
        )

    @functools.cached_property
    def ticks_a_second(self) -> int:
        """The least rate at which every clock period and link time is a whole number of ticks."""
        processors = [model for model in self.models if isinstance(model, Processor)]
        links = [model for model in self.models if isinstance(model, Link)]
        times = [(f"the clock of {p.model}, {p.clock},", 1 / p.clock.value) for p in processors]
        times += [(f"link {k.model}", time) for k in links for time in k.timing(self.clock)]
        rate = 1
        for what, time in times:
            if (rate := math.lcm(rate, time.denominator)) > MAX_TICKS_A_SECOND:
                raise InputError(
                    f"{what} has no tick of a femtosecond or more in common with the rest of "
                    "the machine: write its figures with fewer digits"
                )
        return rate

    def _check_links(self) -> None:
        attached = Counter(attachment.vertex for attachment in self.attachments.values())
        suspects = {*self.mixed, *attached} - {SWITCH}
        if (
            self.processor.links != "unlimited"
            and self.topology.most_links() > self.processor.links
        ):
            suspects.update(range(self.topology.nodes))
        for node in sorted(suspects):
            processor = self.processor_at(node)
            needed = len(self.topology.neighbours(node)) + attached[node]
            if processor.links != "unlimited" and needed > processor.links:
                raise InputError(
                    f"this {self.topology.name} needs {needed} links at {self.node_name(node)}"
                    f"{', one of them to the host' * attached[node]}, "
                    f"and a {processor.model} has {processor.links}"
                )

    def with_free_links(self) -> Self:
        """Return this machine with messages that cost no time, on the wire or the processor."""
        return self._mapped(lambda p: p.changed(messages=Messages()), lambda _: Link(model="free"))

    def with_faster_processors(self, factor: int) -> Self:
        """Return this machine with every clock multiplied, and its links as they were."""

        def faster(processor: Processor) -> Processor:
            clock = processor.clock
            return processor.changed(
                clock=Quantity(factor * clock.value, "Hz", f"{factor} × {clock}")
            )

        return self._mapped(faster, lambda link: link.in_seconds(self.clock))

    def _mapped(
        self, processor: Callable[[Processor], Processor], link: Callable[[Link], Link]
    ) -> Self:
        cells = self.cells
        return replace(
            self,
            processor=processor(self.processor),
            link=link(self.link),
            mixed={node: processor(old) for node, old in self.mixed.items()},
            attachments={
                node: old._replace(link=link(old.link), processor=processor(old.processor))
                for node, old in self.attachments.items()
            },
            cells=cells
            and replace(cells, processor=processor(cells.processor), wire=link(cells.wire)),
        )
